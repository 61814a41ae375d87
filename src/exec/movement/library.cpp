// The functions that a GPU's driver supplies to kernels.

#include <cstdio>
#include <cstring>

#include "exec/block.h"
#include "exec/invocation.h"
#include "exec/movement/movement.h"
#include "exec/movement/printf.h"

namespace warpglass::exec::movement {
namespace {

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

void call_device_runtime(Warp& warp, const Op& op, LaneMask lanes) {
  const Launch& launch = warp.block().launch();
  const std::string& symbol =
      launch.kernel->program().functions[op.instruction->operands[1].index].name;
  if (launch.runtime == nullptr)
    throw Unsupported(warp.describe(op, first_lane(lanes), symbol + " needs CUDA's runtime"));
  for (const unsigned lane : each_lane(lanes))
    launch.runtime->call(device_runtime_name(symbol), Invocation(warp, op, lane));
}

}  // namespace

std::string_view device_runtime_name(std::string_view symbol) {
  constexpr std::string_view kPrefix = "__cudaCDP2";
  if (symbol.starts_with(kPrefix)) return symbol.substr(kPrefix.size());
  // These are the two that the manual gives to programs written in PTX.
  const bool is_plain = symbol == "cudaLaunchDevice" || symbol == "cudaGetParameterBuffer";
  return is_plain ? symbol.substr(sizeof "cuda" - 1) : std::string_view();
}

Handler library_function(std::string_view name, size_t argument_count) {
  if (!device_runtime_name(name).empty()) return call_device_runtime;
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
