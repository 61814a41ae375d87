// Gives each PTX register a slot. Sharing slots keeps a warp's registers in the host's first cache.

#include <algorithm>
#include <queue>

#include "exec/kernel.h"

namespace warpglass::exec {
namespace {

constexpr uint32_t kLineBytes = 64;

/// Hands out the slots of one frame, and takes them back.
class SlotPool {
 public:
  uint32_t take(Width width) {
    std::vector<uint32_t>& spare = spare_[static_cast<size_t>(width)];
    if (spare.empty()) {
      const uint32_t end = bytes_ + std::max<uint32_t>(slot_bytes(width), kLineBytes);
      for (; bytes_ < end; bytes_ += slot_bytes(width)) spare.push_back(bytes_);
    }
    const uint32_t offset = spare.back();
    spare.pop_back();
    return offset;
  }
  void give_back(Width width, uint32_t offset) {
    spare_[static_cast<size_t>(width)].push_back(offset);
  }
  uint32_t bytes() const { return bytes_; }

 private:
  std::array<std::vector<uint32_t>, 4> spare_;
  uint32_t bytes_ = kLineBytes;  ///< The first line holds kFalseSlot and kCarrySlot.
};

}  // namespace

Width width_of(ptx::Type type) {
  if (type == ptx::Type::Pred) return Width::Predicate;
  const unsigned bits = ptx::bits_of(type);
  return bits <= 32 ? Width::Bits32 : bits == 64 ? Width::Bits64 : Width::Bits128;
}

Routine::Routine(ptx::FunctionId id, ptx::Function prepared)
    : function(id),
      code(std::move(prepared)),
      graph(code),
      liveness(code, graph),
      slots(code.registers.size()) {
  std::vector<ptx::RegisterId> by_start;
  for (ptx::RegisterId reg = 0; reg < slots.size(); ++reg) {
    if (liveness.ranges[reg].first != ptx::kNone) by_start.push_back(reg);
  }
  std::ranges::stable_sort(by_start, {},
                           [&](ptx::RegisterId reg) { return liveness.ranges[reg].first; });

  SlotPool pool;
  using Ending = std::pair<uint32_t, ptx::RegisterId>;
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> in_use;
  for (const ptx::RegisterId reg : by_start) {
    const ptx::Liveness::Range& range = liveness.ranges[reg];
    // Strictly earlier, so that a destination never shares a slot with a different source.
    for (; !in_use.empty() && in_use.top().first < range.first; in_use.pop()) {
      const ptx::RegisterId ended = in_use.top().second;
      pool.give_back(width_of(code.registers[ended]), slots[ended].offset());
    }
    slots[reg] = Slot::in_frame(pool.take(width_of(code.registers[reg])));
    in_use.emplace(range.last, reg);
  }
  discard_offset = pool.bytes();
  register_bytes = discard_offset + slot_bytes(Width::Bits128);
}

bool Routine::keeps_lanes_until(const Op& op) const {
  return op.position != graph.blocks[graph.block_of[op.position]].begin &&
         ops[op.position - 1].flow == Flow::Next;
}

}  // namespace warpglass::exec
