#pragma once

#include <optional>
#include <vector>

#include "exec/arithmetic/arithmetic.h"
#include "exec/block.h"
#include "exec/decoder.h"

// What the instructions that move data asynchronously have in common. Data moves when they are
// issued, which is one of the orders that PTX allows, so waiting for them has nothing to do.

namespace warpglass::exec::movement {

/// The same place in the block of another rank. The address may be shared or generic.
inline uint64_t in_block(uint64_t address, uint32_t rank) {
  constexpr uint64_t kRankBits = UINT32_MAX & ~kSharedOffsetMask;
  return (address & ~kRankBits) | (uint64_t{rank} << kSharedRankShift & kRankBits);
}

/// Counts bytes as having arrived, on the mbarrier at an address of this space.
void complete_bytes(Warp& warp, const Op& op, unsigned lane, ptx::Space space, uint64_t address,
                    uint64_t bytes);

/// The mbarrier of `st.async` or `red.async`, which every lane tells of its bytes.
void complete_each(Warp& warp, const Op& op, LaneMask lanes, const AddressOperand& barrier,
                   uint64_t bytes);

/// How a copy into shared memory tells that it is done, and where else it goes.
struct Delivery {
  AddressOperand barrier;
  std::optional<Slot> blocks;  ///< A bit for each rank, if it is a multicast.

  /// Takes the modifiers, the mbarrier and the mask. Null if the copy joins a bulk group instead.
  static std::optional<Delivery> decode(Decoder& decoder, size_t barrier, size_t mask);

  /// Calls `write(owner, offset)` for each destination, and tells its mbarrier of the bytes.
  template <class Write>
  void deliver(Warp& warp, const Op& op, unsigned lane, uint64_t address, uint64_t bytes,
               const Write& write) const {
    const uint64_t signalled = addresses_of(warp, barrier)[lane];
    if (!blocks) {
      write(warp.block().locate_shared(address, op.instruction->effects().reaches_cluster));
      return complete_bytes(warp, op, lane, ptx::Space::Shared, signalled, bytes);
    }
    for (const unsigned rank : each_lane(ranks(warp, op, lane))) {
      write(warp.block().locate_shared(in_block(address, rank), true));
      complete_bytes(warp, op, lane, ptx::Space::Shared, in_block(signalled, rank), bytes);
    }
  }

 private:
  uint32_t ranks(Warp& warp, const Op& op, unsigned lane) const;
};

/// Shows an observer, if there is one, a range of a block's shared memory. False if it says no.
bool show_shared(Warp& warp, const Op& op, AccessKind kind, unsigned lane, Block::SharedPlace place,
                 uint64_t bytes);

/// How `cp.reduce` combines elements.
struct Reduction {
  arithmetic::AtomicUpdate update = nullptr;  ///< Null for a plain copy.
  uint32_t element_bytes = 0;
  bool keeps_subnormals = false;  ///< Unlike `red` on floats in global memory.

  AccessKind kind() const { return update != nullptr ? AccessKind::Atomic : AccessKind::Store; }
  void apply(std::byte* target, const std::byte* source, size_t bytes) const;
};

}  // namespace warpglass::exec::movement
