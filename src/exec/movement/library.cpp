// The functions that a GPU's driver supplies to kernels.

#include <cstdio>
#include <cstring>

#include "exec/block.h"
#include "exec/call.h"
#include "exec/movement/movement.h"
#include "exec/movement/printf.h"

namespace warpglass::exec::movement {
namespace {

/// One thread's call.
class Invocation {
 public:
  Invocation(Warp& warp, const Op& op, unsigned lane)
      : warp_(warp), op_(op), details_(op.details_as<CallDetails>()), lane_(lane) {}

  uint64_t argument(size_t index) const {
    const Place& place = details_.arguments[index];
    uint64_t value = 0;
    std::memcpy(&value, place.locate(warp_, warp_.frame(), lane_),
                std::min<size_t>(place.bytes, sizeof value));
    return value;
  }

  void set_result(uint64_t value) const {
    for (const Place& place : details_.results) {
      std::memcpy(place.locate(warp_, warp_.frame(), lane_), &value,
                  std::min<size_t>(place.bytes, sizeof value));
    }
  }

  uint64_t read(uint64_t address, unsigned bytes) const {
    uint64_t value = 0;
    std::memcpy(
        &value,
        resolve_range(warp_, op_, ptx::Space::Generic, AccessKind::Load, lane_, address, bytes),
        bytes);
    return value;
  }

  std::string string_at(uint64_t address) const {
    std::string text;
    while (const char next = static_cast<char>(read(address++, 1))) text += next;
    return text;
  }

 private:
  Warp& warp_;
  const Op& op_;
  const CallDetails& details_;
  unsigned lane_;
};

void print(Warp& warp, const Op& op, LaneMask lanes) {
  std::string text;
  for (const unsigned lane : each_lane(lanes)) {
    const Invocation call(warp, op, lane);
    if (call.argument(0) == 0) {
      call.set_result(-1);
      continue;
    }
    const uint64_t pack = call.argument(1);
    // A format that asks for more than it was given prints rubbish on a GPU, but does not fault.
    const auto read = [&](uint64_t offset, unsigned bytes) -> uint64_t {
      try {
        return call.read(pack + offset, bytes);
      } catch (const Fault&) {
        return 0;
      }
    };
    const Printed printed =
        format_printf(call.string_at(call.argument(0)),
                      {read, [&](uint64_t address) { return call.string_at(address); }});
    text += printed.text;
    call.set_result(printed.arguments_used);
  }
  const Controls& controls = *warp.block().launch().controls;
  if (controls.print) return controls.print(text);
  std::fwrite(text.data(), 1, text.size(), stdout);
}

void allocate(Warp& warp, const Op& op, LaneMask lanes) {
  for (const unsigned lane : each_lane(lanes)) {
    const Invocation call(warp, op, lane);
    const AllocationRef allocation = warp.block().launch().memory->allocate(
        Bytes(call.argument(0)), MemoryKind::Heap, "malloc in a kernel");
    call.set_result(allocation ? allocation->address : 0);
  }
}

/// Returns null for a greater alignment than allocations happen to have.
void allocate_aligned(Warp& warp, const Op& op, LaneMask lanes) {
  Memory& memory = *warp.block().launch().memory;
  for (const unsigned lane : each_lane(lanes)) {
    const Invocation call(warp, op, lane);
    const AllocationRef allocation =
        memory.allocate(Bytes(call.argument(0)), MemoryKind::Heap, "malloc in a kernel");
    const bool is_aligned = allocation && (allocation->address & (call.argument(1) - 1)) == 0;
    if (allocation && !is_aligned) memory.free(allocation->address);
    call.set_result(is_aligned ? allocation->address : 0);
  }
}

void release(Warp& warp, const Op& op, LaneMask lanes) {
  Memory& memory = *warp.block().launch().memory;
  for (const unsigned lane : each_lane(lanes)) {
    const DeviceAddress address = Invocation(warp, op, lane).argument(0);
    if (address == 0) continue;
    const AllocationRef allocation = memory.find(address);
    if (!allocation || allocation->kind != MemoryKind::Heap || !memory.free(address)) {
      warp.fault(
          FaultKind::IllegalAddress, op, lane,
          fmt::format(
              "free of {:#x}, which malloc did not return or which was freed before: it is {}",
              address, memory.describe(address)));
    }
    warp.block().forget_allocation(address);
  }
}

void fail_assertion(Warp& warp, const Op& op, LaneMask lanes) {
  const Invocation call(warp, op, first_lane(lanes));
  warp.fault(FaultKind::Assertion, op, first_lane(lanes),
             fmt::format("{}:{}: {}: Assertion `{}` failed.", call.string_at(call.argument(1)),
                         static_cast<uint32_t>(call.argument(2)), call.string_at(call.argument(3)),
                         call.string_at(call.argument(0))));
}

void call_pure_virtual(Warp& warp, const Op& op, LaneMask lanes) {
  warp.fault(FaultKind::InvalidCall, op, first_lane(lanes), "call to a pure virtual function");
}

}  // namespace

Handler library_function(std::string_view name, size_t argument_count) {
  struct Entry {
    std::string_view name;
    size_t argument_count;
    Handler handler;
  };
  static constexpr auto kEntries = std::to_array<Entry>({
      {"vprintf", 2, print},
      {"malloc", 1, allocate},
      {"__nv_aligned_device_malloc", 2, allocate_aligned},
      {"__cuda_syscall_aligned_malloc", 2, allocate_aligned},
      {"free", 1, release},
      {"__assertfail", 5, fail_assertion},
      {"__cxa_pure_virtual", 0, call_pure_virtual},
  });
  for (const Entry& entry : kEntries) {
    if (entry.name == name && entry.argument_count == argument_count) return entry.handler;
  }
  return nullptr;
}

}  // namespace warpglass::exec::movement
