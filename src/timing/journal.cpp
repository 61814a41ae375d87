#include "timing/journal.h"

#include <algorithm>

#include "exec/kernel.h"

namespace warpglass::timing {

bool can_be_undone(const exec::Kernel& kernel) {
  const auto leaves_a_trace = [](const exec::Op& op) {
    // A call with a handler is to the runtime: printf, malloc and the like.
    const bool calls_out =
        op.instruction->kind() == ptx::Class::Call && op.flow != exec::Flow::Call;
    const ptx::Effects& effects = op.instruction->effects();
    const bool signals =
        effects.kind == ptx::Class::Fence ||
        (op.instruction->address() != nullptr && op.instruction->space() != ptx::Space::Shared &&
         !is_among(effects.order, ptx::Order::Weak, ptx::Order::Unstated));
    return calls_out || signals ||
           is_among(op.instruction->opcode(), ptx::Opcode::Sust, ptx::Opcode::Sured);
  };
  return !kernel.has_waiting_loop() && !kernel.uses_device_runtime() &&
         std::ranges::none_of(kernel.routines(), [&](const exec::Routine& routine) {
           return std::ranges::any_of(routine.ops, leaves_a_trace);
         });
}

bool Journal::keep(exec::Block& block, exec::DeviceAddress address, uint64_t bytes) {
  if (!is_whole_) return false;
  const exec::Allocation* allocation = block.find_allocation(address);
  // The host may be polling its own memory, and other addresses or processes may share the pages.
  if (allocation == nullptr || !allocation->contains(address, bytes) || allocation->is_shared ||
      !is_among(allocation->kind, exec::MemoryKind::Device, exec::MemoryKind::Managed))
    return is_whole_ = false;
  std::byte* place = allocation->host + (address - allocation->address);
  for (std::byte* const end = place + bytes; place != end;) {
    const auto number = reinterpret_cast<uintptr_t>(place);
    std::byte* const start = place - number % kPageBytes;
    Shard& shard = shards_[number / kPageBytes % shards_.size()];
    const std::lock_guard lock(shard.mutex);
    if (shard.pages.size() * shards_.size() > most_pages_) return is_whole_ = false;
    Page& page = shard.pages[start];
    const auto first = static_cast<size_t>(place - start);
    const size_t count = std::min<size_t>(end - place, kPageBytes - first);
    const auto stored = std::bitset<kPageBytes>().set() >> (kPageBytes - count) << first;
    if ((page.is_kept & stored).none()) {
      std::copy_n(place, count, &page.bytes[first]);
    } else if ((page.is_kept & stored) != stored) {
      for (size_t offset = first; offset < first + count; ++offset) {
        if (!page.is_kept[offset]) page.bytes[offset] = start[offset];
      }
    }
    page.is_kept |= stored;
    place += count;
  }
  return true;
}

bool Journal::keep(exec::Block& block, const exec::Access& access) {
  exec::Range run{};
  for (const unsigned lane : exec::each_lane(access.lanes)) {
    if (access.addresses[lane] != run.address + run.bytes) {
      if (run.bytes != 0 && !keep(block, run.address, run.bytes)) return false;
      run = {access.addresses[lane], 0};
    }
    run.bytes += access.bytes;
  }
  return run.bytes == 0 || keep(block, run.address, run.bytes);
}

void Journal::exchange() {
  for (Shard& shard : shards_) {
    for (auto& [start, page] : shard.pages) {
      if (page.is_kept.all()) {
        std::swap_ranges(page.bytes.begin(), page.bytes.end(), start);
        continue;
      }
      for (size_t offset = 0; offset < kPageBytes; ++offset) {
        if (page.is_kept[offset]) std::swap(page.bytes[offset], start[offset]);
      }
    }
  }
}

}  // namespace warpglass::timing
