// `tensormap.replace` and `tensormap.cp_fenceproxy`.

#include <algorithm>
#include <cstring>

#include "exec/movement/bulk.h"
#include "exec/movement/lane_loops.h"
#include "exec/movement/movement.h"
#include "exec/tensor/tensor_map.h"

namespace warpglass::exec::movement {
namespace {

using ptx::Space;

/// The op's one slot is the new value.
struct Replacement {
  AddressOperand map;
  size_t offset = 0;
  size_t bytes = 0;
  uint64_t bias = 0;  ///< Taken from the value.
};

/// Shows it to an observer, and returns null if that turns it away.
std::byte* reach(Warp& warp, const Op& op, AccessKind kind, unsigned lane, Space space,
                 Range range) {
  if (space == Space::Generic) {
    space = space_of(range.address);
    range.address -= window_of(space);
  }
  if (range.address % TensorMap::kAlignment != 0) {
    warp.fault(FaultKind::MisalignedAddress, op, lane,
               fmt::format("tensor map at {:#x}, which is no multiple of {}", range.address,
                           TensorMap::kAlignment));
  }
  if (space == Space::Shared) {
    const Block::SharedPlace place = warp.block().locate_shared(range.address, false);
    if (!show_shared(warp, op, kind, lane, place, range.bytes)) return nullptr;
    return resolve_shared(warp, op, place.owner, kind, lane, {place.offset, range.bytes});
  }
  if (warp.observer() != nullptr &&
      !warp.observer()->on_range_access(warp, op, {space, kind, lane, std::span(&range, 1)}))
    return nullptr;
  return resolve_range(warp, op, space, kind, lane, range.address, range.bytes);
}

void replace(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& [map, offset, bytes, bias] = op.details_as<Replacement>();
  const PerLane<uint64_t> addresses = addresses_of(warp, map);
  for (const unsigned lane : each_lane(lanes)) {
    const uint64_t value = read_lane(warp, op, 0, lane) - bias;
    std::byte* const host =
        reach(warp, op, AccessKind::Store, lane, map.space, {addresses[lane], TensorMap::kBytes});
    if (host != nullptr) std::memcpy(host + offset, &value, bytes);
  }
}

struct Publication {
  AddressOperand to;
  AddressOperand from;
};

void publish(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& [to, from] = op.details_as<Publication>();
  const unsigned lane = first_lane(lanes);
  const std::byte* const source = reach(warp, op, AccessKind::Load, lane, from.space,
                                        {addresses_of(warp, from)[lane], TensorMap::kBytes});
  if (source == nullptr) return;
  std::byte* const target = reach(warp, op, AccessKind::Store, lane, to.space,
                                  {addresses_of(warp, to)[lane], TensorMap::kBytes});
  if (target != nullptr) std::memmove(target, source, TensorMap::kBytes);
}

Handler decode_publication(Decoder& decoder) {
  decoder.take("tensormap::generic");
  decoder.take("sync");
  decoder.take("aligned");
  take_ordering(decoder);
  decoder.expect_operands(3);
  if (decoder.literal(2) != TensorMap::kBytes) decoder.refuse("a tensor map has 128 bytes");
  const AddressOperand to = decoder.address(decoder.operand(0), decoder.take_space());
  decoder.set_details(Publication{to, decoder.address(decoder.operand(1), decoder.take_space())});
  decoder.synchronise_whole_warp();
  return publish;
}

struct Field {
  std::string_view name;
  size_t offset;
  size_t bytes;
  size_t count = 1;
  uint64_t bias = 0;
  uint64_t choices = 0;  ///< If it takes a constant, how many there are.
};

constexpr auto kFields = std::to_array<Field>({
    {"global_address", offsetof(TensorMap, address), 8},
    {"rank", offsetof(TensorMap, last_dimension), 1},
    {"box_dim", offsetof(TensorMap, box), 4, 5},
    {"global_dim", offsetof(TensorMap, last_indices), 4, 5, 1},
    {"global_stride", offsetof(TensorMap, strides), 8, 4},
    {"element_stride", offsetof(TensorMap, steps), 1, 5},
    {"elemtype", offsetof(TensorMap, element), 1, 1, 0, 16},
    {"interleave_layout", offsetof(TensorMap, interleave), 1, 1, 0, 3},
    {"swizzle_mode", offsetof(TensorMap, swizzle), 1, 1, 0, 4},
    {"swizzle_atomicity", offsetof(TensorMap, atom), 1, 1, 0, 4},
    {"fill_mode", offsetof(TensorMap, fills_with_nan), 1, 1, 0, 2},
});

}  // namespace

Handler decode_tensor_map_edit(Decoder& decoder) {
  if (decoder.take("cp_fenceproxy")) return decode_publication(decoder);
  const auto* const field =
      std::ranges::find_if(kFields, [&](const Field& each) { return decoder.take(each.name); });
  if (!decoder.take("replace") || field == kFields.end()) decoder.refuse("it names no field");
  decoder.take("tile");
  decoder.take("b1024");
  const bool is_indexed = field->count > 1;
  decoder.expect_operands(is_indexed ? 3 : 2);
  const uint64_t index = is_indexed ? decoder.literal(1) : 0;
  if (index >= TensorMap::kMostDimensions) decoder.refuse("a tensor has at most five dimensions");
  if (field->choices != 0 && static_cast<uint64_t>(decoder.literal(1)) >= field->choices)
    decoder.refuse("the field has no such value");
  decoder.bind_source(decoder.instruction().operands.back(), width_of(decoder.type()));
  // The last dimension has no stride to replace.
  decoder.set_details(Replacement{decoder.address(decoder.operand(0), decoder.take_space()),
                                  field->offset + index * field->bytes,
                                  index < field->count ? field->bytes : 0, field->bias});
  return replace;
}

}  // namespace warpglass::exec::movement
