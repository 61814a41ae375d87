// `cp.async`, and the way to the other copies. A copy is made when it is issued, which is one of
// the orders that PTX allows, so waiting for one has nothing to do.

#include "exec/movement/lane_loops.h"
#include "exec/movement/movement.h"

namespace warpglass::exec::movement {
namespace {

/// The op's one slot is the number of bytes to read, or a predicate: read none.
struct Copy {
  AddressOperand to;
  AddressOperand from;
  uint32_t bytes = 0;
};

template <uint32_t kBytes>
void copy_small(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& copy = op.details_as<Copy>();
  PerLane<uint32_t> sizes;
  if (op.widths[0] == Width::Predicate) {
    const LaneMask reading = ~warp.predicate(op, 0);
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      sizes[lane] = lane_flag<uint32_t>(reading, lane) & kBytes;
  } else {
    std::copy_n(warp.lanes<uint32_t>(op.slots[0]), kWarpSize, sizes.begin());
  }
  LaneMask whole = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    whole |= lanewise_detail::kLaneBits[lane] & -static_cast<LaneMask>(sizes[lane] >= kBytes);
  whole &= lanes;
  const PerLane<uint64_t> addresses = addresses_of(warp, copy.from);
  PerLane<std::byte*> sources =
      whole != 0 ? resolve(warp, op, copy.from.space, AccessKind::Load, addresses, whole, kBytes)
                 : PerLane<std::byte*>{};
  for (const unsigned lane : each_lane(lanes & ~whole)) {
    if (sizes[lane] == 0) continue;
    sources[lane] = resolve(warp, op, copy.from.space, AccessKind::Load, addresses, lane_bit(lane),
                            sizes[lane], copy.bytes)[lane];
  }
  const auto targets = resolve(warp, op, copy.to.space, AccessKind::Store,
                               addresses_of(warp, copy.to), lanes, copy.bytes);
  for (const unsigned lane : each_lane(whole)) std::memmove(targets[lane], sources[lane], kBytes);
  for (const unsigned lane : each_lane(lanes & ~whole)) {
    std::fill(std::copy_n(sources[lane], sizes[lane], targets[lane]), targets[lane] + copy.bytes,
              std::byte{0});
  }
}

}  // namespace

Handler decode_copy(Decoder& decoder) {
  if (decoder.take_one_of({"commit_group", "wait_group", "wait_all", "prefetch"})) {
    decoder.take_prefixed("");
    return do_nothing;
  }
  decoder.take("async");
  if (decoder.take("mbarrier")) return decode_arrival_after_copies(decoder);
  const bool has_policy = decoder.instruction().has("L2::cache_hint");
  take_cache_hints(decoder);
  if (decoder.take("bulk"))
    return decoder.take("tensor") ? decode_tensor_copy(decoder) : decode_bulk_copy(decoder);

  Copy copy;
  copy.to = decoder.address(decoder.operand(0), decoder.take_space());
  copy.from = decoder.address(decoder.operand(1), decoder.take_space());
  copy.bytes = decoder.literal(2);
  if (copy.bytes != 4 && copy.bytes != 8 && copy.bytes != 16)
    decoder.refuse("it copies 4, 8 or 16 bytes");
  const ptx::Operand& size =
      decoder.operand(decoder.operand_count() > (has_policy ? 4 : 3) ? 3 : 2);
  const bool is_predicate = decoder.width_of(size, Width::Bits32) == Width::Predicate;
  decoder.bind_source(size, is_predicate ? Width::Predicate : Width::Bits32);
  decoder.set_details(copy);
  return copy.bytes == 4 ? copy_small<4> : copy.bytes == 8 ? copy_small<8> : copy_small<16>;
}

}  // namespace warpglass::exec::movement
