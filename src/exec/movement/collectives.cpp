// Instructions that exchange values among the lanes of a warp. Their handlers run once the lanes
// have met, and may be given several groups at once, each with its own member mask.

#include <algorithm>

#include "exec/movement/lane_loops.h"
#include "exec/movement/movement.h"
#include "exec/movement/shuffle.h"

namespace warpglass::exec::movement {
namespace {

/// Calls `visit` with each group of lanes that name the same members.
template <class Visit>
void for_each_group(const Warp& warp, const Op& op, LaneMask lanes, const Visit& visit) {
  const uint32_t* const members = warp.lanes<uint32_t>(op.members);
  for (LaneMask rest = lanes; rest != 0;) {
    const LaneMask named = members[first_lane(rest)];
    LaneMask group = rest;
    if (!op.members.is_constant()) {
      for (const unsigned lane : each_lane(rest))
        group &= members[lane] == named ? kAllLanes : ~lane_bit(lane);
    }
    visit(group, named & lanes);
    rest &= ~group;
  }
}

/// Before sm_70 these instructions had no member mask, and involved whichever lanes were active.
void bind_members(Decoder& decoder, size_t operands_before_mask) {
  const bool synchronises = decoder.take("sync");
  decoder.expect_operands(operands_before_mask + (synchronises ? 1 : 0));
  if (synchronises) return decoder.synchronise(decoder.operand(operands_before_mask));
  decoder.op().members = decoder.constant(kAllLanes, Width::Bits32);
}

/// Binds `d` or `d|p`.
void bind_value_and_flag(Decoder& decoder) {
  const std::span<const ptx::Operand> results = decoder.operand(0).members();
  decoder.bind_destination(results[0], Width::Bits32);
  decoder.bind_destination(results.size() > 1 ? results[1] : ptx::Operand{}, Width::Predicate);
}

void fill(const Warp& warp, const Op& op, LaneMask lanes, uint32_t value) {
  write_lanes(warp.lanes<uint32_t>(op.slots[0]), lanes, [value](unsigned) { return value; });
}

template <ShuffleMode kMode>
void shuffle(Warp& warp, const Op& op, LaneMask lanes) {
  const uint32_t* const values = warp.lanes<uint32_t>(op.slots[2]);
  const int32_t* const distances = warp.lanes<int32_t>(op.slots[3]);
  const int32_t* const controls = warp.lanes<int32_t>(op.slots[4]);
  PerLane<uint32_t> results;
  LaneMask in_range = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const ShuffleSource source = shuffle_source(kMode, lane, distances[lane], controls[lane]);
    in_range |= lanewise_detail::kLaneBits[lane] & -LaneMask{source.is_in_range};
    results[lane] = values[source.lane];
  }
  write_lanes(warp.lanes<uint32_t>(op.slots[0]), lanes,
              [&](unsigned lane) { return results[lane]; });
  warp.set_predicate(op.slots[1], in_range, lanes);
}

enum class VoteMode { All, Any, Unanimous, Ballot };

void vote(Warp& warp, const Op& op, LaneMask lanes) {
  const auto mode = op.details_as<VoteMode>();
  const LaneMask ayes = warp.predicate(op, 1);
  for_each_group(warp, op, lanes, [&](LaneMask group, LaneMask voters) {
    if (mode == VoteMode::Ballot) return fill(warp, op, group, ayes & voters);
    const bool all = (ayes & voters) == voters;
    const bool any = (ayes & voters) != 0;
    const bool passes = mode == VoteMode::All ? all : mode == VoteMode::Any ? any : all || !any;
    warp.set_predicate(op.slots[0], passes ? kAllLanes : 0, group);
  });
}

template <bool kWantsAll>
void match(Warp& warp, const Op& op, LaneMask lanes) {
  PerLane<uint64_t> values{};
  for (const unsigned lane : each_lane(lanes)) values[lane] = read_lane(warp, op, 2, lane);
  for_each_group(warp, op, lanes, [&](LaneMask group, LaneMask members) {
    for (const unsigned lane : each_lane(group)) {
      LaneMask equal = 0;
      for (const unsigned other : each_lane(members))
        equal |= values[other] == values[lane] ? lane_bit(other) : 0;
      write_lane(warp, op, 0, lane, kWantsAll && equal != members ? 0 : equal);
      warp.set_predicate(op.slots[1], equal == members ? kAllLanes : 0, lane_bit(lane));
    }
  });
}

using Combine = uint32_t (*)(uint32_t, uint32_t);

void reduce(Warp& warp, const Op& op, LaneMask lanes) {
  const auto combine = op.details_as<Combine>();
  PerLane<uint32_t> values;
  std::copy_n(warp.lanes<uint32_t>(op.slots[1]), kWarpSize, values.begin());
  for_each_group(warp, op, lanes, [&](LaneMask group, LaneMask members) {
    members |= group;
    uint32_t total = values[first_lane(members)];
    for (const unsigned lane : each_lane(members & (members - 1)))
      total = combine(total, values[lane]);
    fill(warp, op, group, total);
  });
}

template <class T>
constexpr std::array<Combine, 6> kCombinations = {
    [](uint32_t a, uint32_t b) { return a + b; },
    [](uint32_t a, uint32_t b) -> uint32_t { return std::min<T>(a, b); },
    [](uint32_t a, uint32_t b) -> uint32_t { return std::max<T>(a, b); },
    [](uint32_t a, uint32_t b) { return a & b; },
    [](uint32_t a, uint32_t b) { return a | b; },
    [](uint32_t a, uint32_t b) { return a ^ b; },
};

void elect(Warp& warp, const Op& op, LaneMask lanes) {
  for_each_group(warp, op, lanes, [&](LaneMask group, LaneMask /*members*/) {
    fill(warp, op, group, first_lane(group));
    warp.set_predicate(op.slots[1], lane_bit(first_lane(group)), group);
  });
}

}  // namespace

Handler decode_shuffle(Decoder& decoder) {
  const auto mode = decoder.take_one_of({"up", "down", "bfly", "idx"});
  if (!mode) decoder.refuse("it needs a mode");
  bind_members(decoder, 4);
  bind_value_and_flag(decoder);
  for (size_t i = 1; i < 4; ++i) decoder.bind_source(decoder.operand(i), Width::Bits32);
  switch (static_cast<ShuffleMode>(*mode)) {
    case ShuffleMode::Up: return for_this_host<shuffle<ShuffleMode::Up>>();
    case ShuffleMode::Down: return for_this_host<shuffle<ShuffleMode::Down>>();
    case ShuffleMode::Butterfly: return for_this_host<shuffle<ShuffleMode::Butterfly>>();
    default: return for_this_host<shuffle<ShuffleMode::Index>>();
  }
}

Handler decode_vote(Decoder& decoder) {
  const auto choice = decoder.take_one_of({"all", "any", "uni", "ballot"});
  if (!choice) decoder.refuse("it needs a mode");
  const auto mode = static_cast<VoteMode>(*choice);
  bind_members(decoder, 2);
  decoder.bind_destination(decoder.operand(0),
                           mode == VoteMode::Ballot ? Width::Bits32 : Width::Predicate);
  decoder.bind_source(decoder.operand(1), Width::Predicate);
  decoder.set_details(mode);
  return vote;
}

Handler decode_match(Decoder& decoder) {
  const auto mode = decoder.take_one_of({"any", "all"});
  if (!mode) decoder.refuse("it needs a mode");
  bind_members(decoder, 2);
  bind_value_and_flag(decoder);
  decoder.bind_source(decoder.operand(1),
                      ptx::bits_of(decoder.type()) == 64 ? Width::Bits64 : Width::Bits32);
  return *mode == 0 ? match<false> : match<true>;
}

Handler decode_redux(Decoder& decoder) {
  const auto operation = decoder.take_one_of({"add", "min", "max", "and", "or", "xor"});
  if (!operation || ptx::is_float(decoder.type()))
    decoder.refuse("it needs an operation on integers");
  bind_members(decoder, 2);
  decoder.bind_destination(decoder.operand(0), Width::Bits32);
  decoder.bind_source(decoder.operand(1), Width::Bits32);
  decoder.set_details((ptx::is_signed(decoder.type()) ? kCombinations<int32_t>
                                                      : kCombinations<uint32_t>)[*operation]);
  return reduce;
}

Handler decode_elect(Decoder& decoder) {
  bind_members(decoder, 1);
  bind_value_and_flag(decoder);
  return elect;
}

Handler decode_active_mask(Decoder& decoder) {
  decoder.bind_all({Width::Bits32}, {});
  return [](Warp& warp, const Op& op, LaneMask lanes) { fill(warp, op, lanes, lanes); };
}

}  // namespace warpglass::exec::movement
