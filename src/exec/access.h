#pragma once

#include <cstddef>

#include "exec/address_map.h"
#include "exec/block.h"
#include "exec/observer.h"
#include "exec/warp.h"

// The one way by which an instruction reaches memory: observed, then checked, then translated.

namespace warpglass::exec {

/// A decoded `[base + offset]`.
struct AddressOperand {
  Slot base;
  Width width = Width::Bits64;
  int64_t offset = 0;
  ptx::Space space = ptx::Space::Generic;
  bool in_frame = false;  ///< It names a variable on the stack, so the frame's base is added.
  bool in_block = false;  ///< It names a shared variable, so `Block::shared_base` is added.
};

/// What is added to the operand's base.
inline uint64_t displacement_of(const Warp& warp, const AddressOperand& operand) {
  return operand.offset + (operand.in_frame ? warp.frame().stack_base : 0) +
         (operand.in_block ? warp.block().shared_base() : 0);
}

/// It is inline so that it is compiled for its caller's vector path.
inline PerLane<uint64_t> addresses_of(const Warp& warp, const AddressOperand& operand) {
  const uint64_t offset = displacement_of(warp, operand);
  PerLane<uint64_t> addresses;
  if (operand.width == Width::Bits32) {
    const uint32_t* const bases = warp.lanes<uint32_t>(operand.base);
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      addresses[lane] = static_cast<uint32_t>(bases[lane] + offset);
    return addresses;
  }
  // The hardware ignores the upper half of an address in a small space.
  const uint64_t kept = window_of(operand.space) != 0 ? UINT32_MAX : UINT64_MAX;
  const uint64_t* const bases = warp.lanes<uint64_t>(operand.base);
  for (unsigned lane = 0; lane < kWarpSize; ++lane) addresses[lane] = (bases[lane] + offset) & kept;
  return addresses;
}

inline constexpr uint32_t kMaxAccessBytes = 128;

/// Where on the host each of `lanes` finds its `bytes` (at most kMaxAccessBytes), valid until the
/// next call. Faults if an address is out of bounds or no multiple of `alignment`, which by default
/// is `bytes`.
PerLane<std::byte*> resolve(Warp& warp, const Op& op, ptx::Space space, AccessKind kind,
                            const PerLane<uint64_t>& addresses, LaneMask lanes, uint32_t bytes,
                            uint32_t alignment = 0);

/// Where the lanes that an observer turned away load zeros from, or store to.
std::byte* scratch_for(AccessKind kind);

/// The second half of `resolve`, for an access that the observer has already seen.
void resolve_unobserved(Warp& warp, const Op& op, const Access& access, uint32_t alignment,
                        PerLane<std::byte*>& hosts);

/// The same checks for one lane's range of any length, unobserved. Null is never returned.
std::byte* resolve_range(Warp& warp, const Op& op, ptx::Space space, AccessKind kind, unsigned lane,
                         uint64_t address, uint64_t bytes);
/// Likewise for a range of offsets in a block's shared memory.
std::byte* resolve_shared(Warp& warp, const Op& op, Block& owner, AccessKind kind, unsigned lane,
                          Range range);

}  // namespace warpglass::exec
