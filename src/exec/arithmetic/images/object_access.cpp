#include "exec/arithmetic/images/object_access.h"

#include <cstring>

#include "exec/arithmetic/families.h"
#include "exec/block.h"

namespace warpglass::exec::arithmetic {
namespace {

using Kind = ptx::Operand::Kind;

Geometry take_geometry(Decoder& decoder) {
  static constexpr std::array<Geometry, 7> kGeometries = {
      {{1}, {2}, {3}, {1, true}, {2, true}, {3, false, true}, {3, true, true}}};
  const auto choice = decoder.take_one_of({"1d", "2d", "3d", "a1d", "a2d", "cube", "acube"});
  if (!choice) decoder.refuse("CUDA has no multisampled or other such geometry");
  return kGeometries[*choice];
}

bool is_valid(const ImageObject& object) {
  const Image& image = object.image;
  return object.signature == ImageObject::kSignature && image.type <= ChannelType::F32 &&
         std::has_single_bit(image.channels) && image.channels <= 4 && image.level_count >= 1 &&
         image.level_count <= Image::kMaxLevels && image.layers >= 1;
}

}  // namespace

Slot decode_handle(Decoder& decoder, const ptx::Operand& operand) {
  if (!operand.is(Kind::Address) || operand.elements.empty() ||
      !operand.elements[0].is(Kind::Register)) {
    decoder.refuse("use a texture or surface object; CUDA 12 removed references");
  }
  const ptx::Operand handle{.kind = Kind::Address, .elements = {operand.elements[0]}};
  const AddressOperand address = decoder.address(handle, ptx::Space::Global);
  if (address.width != Width::Bits64) decoder.refuse("a handle has 64 bits");
  return address.base;
}

std::array<Slot, 3> decode_vector(Decoder& decoder, std::span<const ptx::Operand> members,
                                  unsigned count) {
  if (members.size() < count) decoder.refuse("a coordinate is missing");
  std::array<Slot, 3> slots;
  for (unsigned axis = 0; axis < slots.size(); ++axis) {
    slots[axis] = axis < count ? decoder.source(members[axis], Width::Bits32)
                               : decoder.constant(0, Width::Bits32);
  }
  return slots;
}

ImageOperand decode_image_operand(Decoder& decoder, const ptx::Operand& operand) {
  ImageOperand image{.geometry = take_geometry(decoder), .object = decode_handle(decoder, operand)};
  const std::vector<ptx::Operand>& parts = operand.elements;
  if (parts.size() < 2 || parts.size() > 3) decoder.refuse("its coordinates are missing");
  image.has_own_sampler = parts.size() == 3;
  image.sampler = image.has_own_sampler ? decoder.source(parts[1], Width::Bits64) : image.object;
  const unsigned layers = image.geometry.is_layered ? 1 : 0;
  image.layer = decode_vector(decoder, parts.back().members(), layers)[0];
  image.coordinates =
      decode_vector(decoder, parts.back().members().subspan(layers), image.geometry.rank);
  return image;
}

ImageObject object_at(Warp& warp, const Op& op, Slot handle, unsigned lane) {
  const uint64_t address = warp.lanes<uint64_t>(handle)[lane];
  const Allocation* allocation = warp.block().find_allocation(address);
  if (allocation != nullptr && allocation->contains(address, sizeof(ImageObject))) {
    ImageObject object;
    std::memcpy(&object, allocation->host + (address - allocation->address), sizeof object);
    if (is_valid(object)) return object;
  }
  warp.fault(
      FaultKind::IllegalAddress, op, lane,
      fmt::format("{:#x} is no texture or surface object, or it has been destroyed", address));
}

LaneMask lanes_sharing(const Warp& warp, Slot handle, LaneMask lanes) {
  const auto* handles = warp.lanes<uint64_t>(handle);
  uint64_t differences = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) differences |= handles[lane] ^ handles[0];
  if (differences == 0) return lanes;
  LaneMask sharing = 0;
  for (const unsigned lane : each_lane(lanes)) {
    if (handles[lane] == handles[first_lane(lanes)]) sharing |= lane_bit(lane);
  }
  return sharing;
}

Handler decode_image_query(Decoder& decoder) {
  const auto axis = decoder.take_one_of({"width", "height", "depth"});
  if (!axis) decoder.refuse("an object can be asked only for its width, height and depth");
  const bool has_level = decoder.take("level");
  decoder.expect_operands(has_level ? 3 : 2);
  decoder.bind_destination(decoder.operand(0), Width::Bits32);
  decoder.bind_slot(decode_handle(decoder, decoder.operand(1)), Width::Bits64, false);
  decoder.bind_source(has_level ? decoder.operand(2) : ptx::Operand::of_integer(0), Width::Bits32);
  decoder.set_details(static_cast<unsigned>(*axis));
  return [](Warp& warp, const Op& op, LaneMask lanes) {
    for (const unsigned lane : each_lane(lanes)) {
      const Image image = object_at(warp, op, op.slots[1], lane).image;
      const uint32_t level = warp.lanes<uint32_t>(op.slots[2])[lane];
      warp.lanes<uint32_t>(op.slots[0])[lane] =
          level < image.level_count ? image.size_at(level, op.details_as<unsigned>()) : 0;
    }
  };
}

}  // namespace warpglass::exec::arithmetic
