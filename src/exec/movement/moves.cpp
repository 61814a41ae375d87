// `mov` in all its forms, and conversions between addresses.

#include "exec/address_map.h"
#include "exec/block.h"
#include "exec/function_address.h"
#include "exec/kernel.h"
#include "exec/movement/lane_loops.h"
#include "exec/movement/movement.h"

namespace warpglass::exec::movement {
namespace {

using Kind = ptx::Operand::Kind;
using ptx::Space;

/// The details of packing and unpacking.
struct Parts {
  size_t bytes;
};

void pack(Warp& warp, const Op& op, LaneMask lanes) {
  const size_t bytes = op.details_as<Parts>().bytes;
  for (const unsigned lane : each_lane(lanes)) {
    std::array<std::byte, lane_bytes(Width::Bits128)> whole{};
    for (size_t part = 1; part < op.slot_count; ++part) {
      std::memcpy(&whole[(part - 1) * bytes], lane_storage(warp, op, part, lane), bytes);
    }
    std::memcpy(lane_storage(warp, op, 0, lane), whole.data(), lane_bytes(op.widths[0]));
  }
}

void unpack(Warp& warp, const Op& op, LaneMask lanes) {
  const size_t bytes = op.details_as<Parts>().bytes;
  for (const unsigned lane : each_lane(lanes)) {
    std::array<std::byte, lane_bytes(Width::Bits128)> whole{};
    std::memcpy(whole.data(), lane_storage(warp, op, op.destination_count, lane),
                bytes * op.destination_count);
    for (size_t part = 0; part < op.destination_count; ++part) {
      std::memcpy(lane_storage(warp, op, part, lane), &whole[part * bytes], bytes);
    }
  }
}

template <class Whole>
void split_in_two(Warp& warp, const Op& op, LaneMask lanes) {
  constexpr unsigned kHalfBits = 4 * sizeof(Whole);
  PerLane<Whole> whole;
  std::memcpy(whole.data(), warp.lanes<Whole>(op.slots[2]), sizeof whole);
  write_lanes(warp.lanes<uint32_t>(op.slots[0]), lanes, [&](unsigned lane) { return whole[lane]; });
  write_lanes(warp.lanes<uint32_t>(op.slots[1]), lanes,
              [&](unsigned lane) { return whole[lane] >> kHalfBits; });
}

/// `mov.b128`, and `mov.v2` or `mov.v4` element by element.
void copy_each(Warp& warp, const Op& op, LaneMask lanes) {
  const size_t count = op.destination_count;
  const size_t bytes = lane_bytes(op.widths[0]);
  for (const unsigned lane : each_lane(lanes)) {
    std::array<std::array<std::byte, lane_bytes(Width::Bits128)>, Op::kMaxSlots> values{};
    for (size_t i = 0; i < count; ++i)
      std::memcpy(&values[i], lane_storage(warp, op, count + i, lane), bytes);
    for (size_t i = 0; i < count; ++i)
      std::memcpy(lane_storage(warp, op, i, lane), &values[i], bytes);
  }
}

Handler decode_packing(Decoder& decoder) {
  const std::span<const ptx::Operand> results = decoder.operand(0).members();
  const std::span<const ptx::Operand> sources = decoder.operand(1).members();
  const Width whole = width_of(decoder.type());
  if (whole == Width::Predicate) decoder.refuse();
  const size_t count = std::max(results.size(), sources.size());
  const bool is_elementwise = results.size() == sources.size();
  const size_t bytes = ptx::bytes_of(decoder.type()) / count;
  if (!is_elementwise &&
      (bytes == 0 || count == 3 || std::min(results.size(), sources.size()) != 1)) {
    decoder.refuse("its vectors do not fit its type");
  }
  if (sources.size() == 2 && results.size() == 1 && bytes == 4) {
    return vectorised(decoder,
                      [](uint32_t low, uint32_t high) { return uint64_t{high} << 32 | low; });
  }
  if (sources.size() == 2 && results.size() == 1 && bytes == 2) {
    return vectorised(decoder,
                      [](uint32_t low, uint32_t high) { return high << 16 | (low & 0xffffU); });
  }
  const Width part = bytes == 8 ? Width::Bits64 : Width::Bits32;
  for (const ptx::Operand& result : results)
    decoder.bind_destination(result, results.size() > sources.size() ? part : whole);
  for (const ptx::Operand& source : sources)
    decoder.bind_source(source, sources.size() > results.size() ? part : whole);
  if (is_elementwise) return copy_each;
  if (results.size() == 2 && bytes == 4) return for_this_host<split_in_two<uint64_t>>();
  if (results.size() == 2 && bytes == 2) return for_this_host<split_in_two<uint32_t>>();
  decoder.set_details(Parts{bytes});
  return results.size() == 1 ? pack : unpack;
}

void move_offset(Warp& warp, const Op& op, LaneMask lanes) {
  broadcast(warp, op, lanes, op.offset);
}

void move_stack_address(Warp& warp, const Op& op, LaneMask lanes) {
  broadcast(warp, op, lanes, op.offset + warp.frame().stack_base);
}

void move_shared_address(Warp& warp, const Op& op, LaneMask lanes) {
  broadcast(warp, op, lanes, op.offset + warp.block().shared_base());
}

Handler decode_address_of(Decoder& decoder, uint64_t window) {
  const ptx::Operand& symbol = decoder.operand(1);
  decoder.bind_destination(decoder.operand(0),
                           ptx::bits_of(decoder.type()) == 64 ? Width::Bits64 : Width::Bits32);
  if (symbol.is(Kind::Function)) {
    decoder.op().offset =
        static_cast<int64_t>(function_address(decoder.kernel().program(), symbol.index));
    return for_this_host<move_offset>();
  }
  decoder.op().offset =
      static_cast<int64_t>(window + decoder.kernel().address_of(symbol.index) + symbol.value);
  const Space home = decoder.kernel().program().variables[symbol.index].space;
  if (home == Space::Shared) return for_this_host<move_shared_address>();
  return window_of(home) == kLocalWindow ? for_this_host<move_stack_address>()
                                         : for_this_host<move_offset>();
}

Handler decode_plain_move(Decoder& decoder) {
  switch (width_of(decoder.type())) {
    case Width::Predicate: return maskwise(decoder, [](LaneMask value) { return value; });
    case Width::Bits32: return vectorised(decoder, [](uint32_t value) { return value; });
    case Width::Bits64: return vectorised(decoder, [](uint64_t value) { return value; });
    default: return decode_packing(decoder);
  }
}

void add_window(Warp& warp, const Op& op, LaneMask lanes) {
  const uint64_t* const offsets = warp.lanes<uint64_t>(op.slots[1]);
  const uint64_t window = op.offset;
  write_lanes(warp.lanes<uint64_t>(op.slots[0]), lanes,
              [=](unsigned lane) { return window + static_cast<uint32_t>(offsets[lane]); });
}

void test_own_shared(Warp& warp, const Op& op, LaneMask lanes) {
  const uint64_t start = kSharedWindow + warp.block().shared_base();
  const uint64_t* const addresses = warp.lanes<uint64_t>(op.slots[1]);
  LaneMask inside = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    inside |= addresses[lane] - start <= kSharedOffsetMask ? lane_bit(lane) : 0;
  warp.set_predicate(op.slots[0], inside, lanes);
}

}  // namespace

Handler decode_move(Decoder& decoder) {
  decoder.expect_operands(2);
  decoder.take_one_of({"v2", "v4"});
  const ptx::Operand& source = decoder.operand(1);
  if (source.is(Kind::Special)) return decode_special_register(decoder);
  if (source.is(Kind::Variable) || source.is(Kind::Function)) return decode_address_of(decoder, 0);
  if (source.members().size() > 1 || decoder.operand(0).members().size() > 1)
    return decode_packing(decoder);
  return decode_plain_move(decoder);
}

Handler decode_address_conversion(Decoder& decoder) {
  decoder.expect_operands(2);
  const bool from_generic = decoder.take("to");
  const uint64_t window = window_of(decoder.take_space());
  if (ptx::bits_of(decoder.type()) != 64) decoder.refuse("addresses have 64 bits");
  if (decoder.operand(1).is(Kind::Variable))
    return decode_address_of(decoder, from_generic ? 0 : window);
  if (window == 0) return decode_plain_move(decoder);
  decoder.bind_all({Width::Bits64}, {Width::Bits64});
  decoder.op().offset = from_generic ? 0 : static_cast<int64_t>(window);
  return for_this_host<add_window>();
}

Handler decode_space_test(Decoder& decoder) {
  const Space space = decoder.take_space();
  if (space == Space::Shared && !decoder.instruction().has("shared::cluster")) {
    decoder.bind_all({Width::Predicate}, {Width::Bits64});
    return test_own_shared;
  }
  if (space != Space::Const) {
    return lanewise(decoder, [space](uint64_t address) { return space_of(address) == space; });
  }
  decoder.bind_all({Width::Predicate}, {Width::Bits64});
  return [](Warp& warp, const Op& op, LaneMask lanes) {
    for (const unsigned lane : each_lane(lanes)) {
      const Allocation* allocation = warp.block().find_allocation(read_lane(warp, op, 1, lane));
      warp.set_predicate(op.slots[0],
                         allocation != nullptr && allocation->read_only ? kAllLanes : 0,
                         lane_bit(lane));
    }
  };
}

}  // namespace warpglass::exec::movement
