#include "exec/overruns.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "exec/access.h"
#include "exec/address_map.h"
#include "exec/block.h"
#include "exec/kernel.h"

namespace warpglass::exec {
namespace {

using ptx::Space;

constexpr uint64_t kPageBytes = 2ULL << 20;
constexpr uint64_t kHostPageBytes = 4096;
/// Allocations of up to half a page are packed into pages, at multiples of this.
constexpr uint64_t kPackingBytes = 512;
/// Even after an allocation that fills its last page there is nearly always another page.
constexpr uint64_t kLeastReachAfter = 64ULL << 10;
/// An allocation of this size has addresses of its own, below those of earlier ones.
constexpr uint64_t kRangeBytes = 32ULL << 20;
/// What the driver keeps above a thread's first frame.
constexpr int64_t kBytesAboveStack = 1104;

bool is_variable(const Allocation& allocation) { return allocation.label.starts_with("variable "); }

/// Whether the two are packed into the same pages.
bool are_alike(const Allocation& one, const Allocation& other) {
  return one.kind == other.kind && one.device == other.device;
}

bool has_other(const Memory& memory, const Allocation& allocation, bool is_later) {
  return std::ranges::any_of(memory.allocations(), [&](const AllocationRef& other) {
    return are_alike(*other, allocation) && !is_variable(*other) &&
           (is_later ? other->id > allocation.id : other->id < allocation.id);
  });
}

/// Whether mapped memory goes on to this offset from an allocation's start.
bool is_followed_to(const Memory& memory, const Allocation& allocation, uint64_t offset) {
  const uint64_t pages = round_up(allocation.size, kPageBytes);
  if (offset < pages) return true;
  const bool ends_range = pages % kRangeBytes == 0 && !has_other(memory, allocation, false);
  return !ends_range && offset < allocation.size + kLeastReachAfter;
}

/// Whether as much mapped memory as this lies before the allocation. The first of a kind starts a
/// page with none before it, and later ones follow. A module's variables lie in any order.
bool is_preceded_by(const Memory& memory, const Allocation& allocation, uint64_t bytes) {
  if (allocation.size >= kRangeBytes) return has_other(memory, allocation, true);
  if (allocation.kind == MemoryKind::Heap || allocation.size > kPageBytes) return true;
  const bool starts_page = allocation.size > kPageBytes / 2;
  uint64_t preceding = 0;
  for (const AllocationRef& other : memory.allocations()) {
    const bool may_precede =
        is_variable(allocation) ? other->id != allocation.id : other->id < allocation.id;
    if (!may_precede || !are_alike(*other, allocation) ||
        is_variable(*other) != is_variable(allocation))
      continue;
    preceding += round_up(other->padded_size, starts_page ? kPageBytes : kPackingBytes);
    if (preceding >= bytes) return true;
  }
  return false;
}

/// A GPU maps whole pages of registered memory, but the rest of them is the host program's.
std::byte* place_beside_registered(const Memory& memory, const Overrun& overrun) {
  const uint64_t page = overrun.address / kHostPageBytes;
  for (const AllocationRef& other : memory.allocations()) {
    if (other->kind != MemoryKind::Registered || page < other->address / kHostPageBytes ||
        page > (other->address + other->size - 1) / kHostPageBytes)
      continue;
    const bool is_allowed = overrun.kind == AccessKind::Load || !other->read_only;
    if (!is_allowed) return nullptr;
    // A load that starts inside must still see the bytes that are there.
    const bool starts_inside =
        overrun.kind == AccessKind::Load && other->contains(overrun.address, 1);
    return starts_inside ? other->host + (overrun.address - other->address)
                         : scratch_for(overrun.kind);
  }
  return nullptr;
}

std::byte* place_beside_allocation(Memory& memory, const Overrun& overrun) {
  AllocationRef owner = memory.find(overrun.address);
  if (!owner) owner = memory.find_beside(overrun.address);
  if (!owner || owner->kind == MemoryKind::Registered)
    return place_beside_registered(memory, overrun);
  if (owner->kind == MemoryKind::Mapped || (owner->read_only && overrun.kind != AccessKind::Load))
    return nullptr;
  const uint64_t offset = overrun.address - owner->address;
  if (offset < owner->padded_size) {
    return offset + overrun.bytes <= owner->padded_size ? owner->host + offset
                                                        : scratch_for(overrun.kind);
  }
  const bool is_mapped = overrun.address < owner->address ? is_preceded_by(memory, *owner, -offset)
                                                          : is_followed_to(memory, *owner, offset);
  return is_mapped ? memory.guard_bytes(*owner, overrun.address) : nullptr;
}

/// A GPU's stack grows downwards, so the part of it that is unused lies before a frame.
std::byte* place_beside_stack(Warp& warp, const Overrun& overrun) {
  const auto address = static_cast<int32_t>(overrun.address);
  const int64_t top = warp.frame().stack_top;
  const auto limit = static_cast<int64_t>(warp.block().launch().stack_limit.count());
  const int64_t end = address + static_cast<int64_t>(overrun.bytes);
  if (address < std::min<int64_t>(top - limit, 0) || end > top + kBytesAboveStack) return nullptr;
  if (address >= 0 && end <= warp.stack_stride()) return warp.stack(overrun.lane) + address;
  return warp.block().beside_stack(warp.index() * kWarpSize + overrun.lane, address);
}

struct WarnedLines {
  std::mutex mutex;
  std::set<ptx::SourceLine> lines;
};

}  // namespace

std::byte* place_for(Warp& warp, const Op& op, const Overrun& overrun) {
  Block& block = warp.block();
  if (overrun.space == Space::Global && only_completes_word(warp, op, overrun)) {
    const Allocation& owner = *block.find_allocation(overrun.address);
    const bool is_allowed = overrun.kind == AccessKind::Load || !owner.read_only;
    return is_allowed ? owner.host + (overrun.address - owner.address) : nullptr;
  }
  // A generic address just before the stack is outside its window.
  if (overrun.space == Space::Global && kLocalWindow - overrun.address < kPageBytes)
    return place_beside_stack(warp, overrun);
  switch (overrun.space) {
    case Space::Shared:
      return overrun.address + overrun.bytes <= block.padded_shared_end()
                 ? block.shared() + overrun.address
                 : nullptr;
    case Space::Local:
    case Space::Argument: return place_beside_stack(warp, overrun);
    // No address is too far for a load from a bank of constants.
    case Space::Param:
      return overrun.kind == AccessKind::Load ? scratch_for(overrun.kind) : nullptr;
    case Space::Const: {
      std::byte* const host = place_beside_allocation(*block.launch().memory, overrun);
      return host != nullptr ? host : scratch_for(overrun.kind);
    }
    default: return place_beside_allocation(*block.launch().memory, overrun);
  }
}

bool only_completes_word(Warp& warp, const Op& op, const Overrun& overrun) {
  if (!op.may_be_widened) return false;
  Block& block = warp.block();
  if (overrun.space == Space::Shared)
    return overrun.address >= block.shared_start() && overrun.address < block.shared_end();
  const Allocation* const owner =
      window_of(overrun.space) == 0 ? block.find_allocation(overrun.address) : nullptr;
  return owner != nullptr && owner->contains(overrun.address, 1);
}

bool is_first_overrun_of_line(const Warp& warp, const Op& op) {
  const ptx::Instruction& instruction = *op.instruction;
  const bool has_source = instruction.source.file != ptx::kNone;
  auto& warned = warp.block().launch().kernel->original().attachment<WarnedLines>();
  const std::lock_guard lock(warned.mutex);
  return warned.lines
      .insert(has_source ? instruction.source : ptx::SourceLine{.line = instruction.ptx_line})
      .second;
}

}  // namespace warpglass::exec
