#include <optional>

#include "exec/arithmetic/families.h"
#include "exec/arithmetic/float_formats.h"
#include "exec/arithmetic/images/filter.h"
#include "exec/movement/lane_loops.h"
#include "support/error.h"

// `tex` and `tld4`.

namespace warpglass::exec::arithmetic {
namespace {

using Kind = ptx::Operand::Kind;
using ptx::Type;

enum class LevelSource { Base, Level, Gradients };

struct Fetch {
  ImageOperand image;
  bool has_integer_coordinates = false;
  LevelSource level_source = LevelSource::Base;
  Slot level;
  std::array<std::array<Slot, 3>, 2> gradients;
  std::array<Slot, 3> offset;
  bool has_offset = false;
  std::optional<size_t> gathered_channel;
  PlainPlanner plan_plainly = plain_planner();
  Filter filter = blending_filter();

  Type result_type{};
  std::vector<Slot> results;
  std::optional<Slot> is_resident;
};

template <class T>
std::array<T, 3> read_vector(const Warp& warp, const std::array<Slot, 3>& slots, unsigned lane) {
  const auto read = [&](unsigned axis) {
    return std::bit_cast<T>(warp.lanes<uint32_t>(slots[axis])[lane]);
  };
  return {read(0), read(1), read(2)};
}

Footprint plan_lane(const Warp& warp, const Fetch& fetch, const ImageObject& object,
                    unsigned lane) {
  Lookup lookup{.geometry = fetch.image.geometry,
                .position = read_vector<float>(warp, fetch.image.coordinates, lane),
                .offset = read_vector<int32_t>(warp, fetch.offset, lane),
                .layer = warp.lanes<uint32_t>(fetch.image.layer)[lane],
                .gathers = fetch.gathered_channel.has_value()};
  if (fetch.level_source == LevelSource::Level)
    lookup.level = fixed_level(warp.lanes<float>(fetch.level)[lane]);
  if (fetch.level_source == LevelSource::Gradients) {
    lookup.level = level_from_gradients(object.image, lookup,
                                        read_vector<float>(warp, fetch.gradients[0], lane),
                                        read_vector<float>(warp, fetch.gradients[1], lane));
  }
  Footprint footprint;
  find_footprint(object, lookup, footprint);
  return footprint;
}

void plan_by_lanes(const Warp& warp, const Fetch& fetch, const ImageObject& object, LaneMask lanes,
                   Footprints& footprints) {
  footprints.counts = {};
  for (const unsigned lane : each_lane(lanes)) {
    const Footprint own = plan_lane(warp, fetch, object, lane);
    footprints.counts[lane] = own.count;
    while (footprints.greatest_count < own.count) footprints.taps[footprints.greatest_count++] = {};
    for (unsigned tap = 0; tap < own.count; ++tap) {
      footprints.taps[tap].addresses[lane] = own.taps[tap].address;
      footprints.taps[tap].weights[lane] = own.taps[tap].weight;
      footprints.taps[tap].is_used[lane] = own.taps[tap].is_used;
    }
  }
}

void plan_by_index(const Warp& warp, const Fetch& fetch, const Image& image, LaneMask lanes,
                   Footprints& footprints) {
  footprints.greatest_count = 1;
  footprints.taps[0].addresses = {};
  for (const unsigned lane : each_lane(lanes)) {
    const auto index = [&](unsigned axis) {
      return static_cast<int32_t>(warp.lanes<uint32_t>(fetch.image.coordinates[axis])[lane] +
                                  warp.lanes<uint32_t>(fetch.offset[axis])[lane]);
    };
    footprints.taps[0].addresses[lane] = find_texel(
        image, {index(0), index(1), index(2)}, warp.lanes<uint32_t>(fetch.image.layer)[lane],
        warp.lanes<uint32_t>(fetch.level)[lane], fetch.level_source == LevelSource::Level);
  }
}

void plan(const Warp& warp, const Fetch& fetch, const ImageObject& object, LaneMask lanes,
          Footprints& footprints) {
  if (fetch.has_integer_coordinates)
    return plan_by_index(warp, fetch, object.image, lanes, footprints);
  if (fetch.level_source == LevelSource::Gradients && object.sampler.is_anisotropic)
    fail<Unsupported>("anisotropic filtering is not supported; set maxAnisotropy to 1");
  if (fetch.has_offset || fetch.image.geometry.is_cube || object.image.level_count > 1)
    return plan_by_lanes(warp, fetch, object, lanes, footprints);
  const auto along = [&](unsigned axis) {
    return warp.lanes<float>(fetch.image.coordinates[axis]);
  };
  fetch.plan_plainly(object,
                     {.geometry = fetch.image.geometry,
                      .coordinates = {along(0), along(1), along(2)},
                      .layers = warp.lanes<uint32_t>(fetch.image.layer),
                      .gathers = fetch.gathered_channel.has_value()},
                     footprints);
}

/// One access, by all the lanes whose tap is inside the image.
void read_tap(Warp& warp, const Op& op, const ImageObject& object, LaneMask lanes,
              const PerLane<uint64_t>& addresses, Texels& texels) {
  std::fill_n(texels.begin(), object.image.channels, PerLane<uint32_t>{});
  uint64_t any_is_special = 0;
  for (const uint64_t address : addresses) any_is_special |= (address - Tap::kOutside - 1) >> 63;
  if (any_is_special != 0) {
    const Texel border = border_texel(object);
    for (const unsigned lane : each_lane(lanes)) {
      if (addresses[lane] <= Tap::kOutside) lanes &= ~lane_bit(lane);
      if (addresses[lane] != Tap::kBorder) continue;
      for (unsigned channel = 0; channel < border.size(); ++channel)
        texels[channel][lane] = border[channel];
    }
  }
  if (lanes == 0) return;
  read_texels(object.image,
              resolve(warp, op, ptx::Space::Global, AccessKind::Load, addresses, lanes,
                      object.image.texel_bytes(), bytes_of(object.image.type)),
              lanes, texels);
}

void write_results(const Warp& warp, const Fetch& fetch, LaneMask lanes, Texels& results) {
  if (fetch.result_type == Type::F16 || fetch.result_type == Type::F16x2) {
    for (PerLane<uint32_t>& channel : results) {
      for (uint32_t& value : channel) value = narrow(kHalf, to_float(value));
    }
  }
  for (size_t i = 0; i < fetch.results.size(); ++i) {
    auto* const values = warp.lanes<uint32_t>(fetch.results[i]);
    if (fetch.result_type == Type::F16x2) {
      movement::write_lanes(values, lanes, [&](unsigned lane) {
        return results[2 * i][lane] | results[2 * i + 1][lane] << 16;
      });
    } else {
      movement::write_lanes(values, lanes, [&](unsigned lane) { return results[i][lane]; });
    }
  }
}

void swizzle(const ImageObject& object, Texels& results) {
  const bool is_integer = object.sampler.reads_integers && object.image.type != ChannelType::F16 &&
                          object.image.type != ChannelType::F32;
  const uint32_t one = is_integer ? 1 : std::bit_cast<uint32_t>(1.0F);
  const Texels stored = results;
  for (size_t i = 0; i < results.size(); ++i) {
    const uint32_t source = object.swizzle >> 4 * i & 0xf;
    if (source < stored.size()) {
      results[i] = stored[source];
    } else {
      results[i].fill(source == stored.size() ? 0 : one);
    }
  }
}

void execute(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& fetch = op.details_as<Fetch>();
  for (LaneMask rest = lanes; rest != 0;) {
    const LaneMask group =
        lanes_sharing(warp, fetch.image.sampler, lanes_sharing(warp, fetch.image.object, rest));
    rest &= ~group;
    ImageObject object = object_at(warp, op, fetch.image.object, first_lane(group));
    if (fetch.image.has_own_sampler)
      object.sampler = object_at(warp, op, fetch.image.sampler, first_lane(group)).sampler;

    Footprints footprints;
    plan(warp, fetch, object, group, footprints);
    std::array<Texels, kMaxTaps> texels;
    for (unsigned tap = 0; tap < footprints.greatest_count; ++tap)
      read_tap(warp, op, object, group, footprints.taps[tap].addresses, texels[tap]);
    Texels results;
    if (fetch.gathered_channel && footprints.greatest_count > 1) {
      gather(object, texels.data(), *fetch.gathered_channel, results);
    } else {
      fetch.filter(object, footprints, texels.data(), results);
    }
    if (object.swizzle != ImageObject::kPlainSwizzle) swizzle(object, results);
    write_results(warp, fetch, group, results);
  }
  if (fetch.is_resident) warp.set_predicate(*fetch.is_resident, kAllLanes, lanes);
}

}  // namespace

Handler decode_texture_fetch(Decoder& decoder) {
  Fetch fetch{.image = decode_image_operand(decoder, decoder.operand(1)),
              .has_integer_coordinates = decoder.type(1) == Type::S32,
              .level_source = static_cast<LevelSource>(
                  decoder.take_one_of({"base", "level", "grad"}).value_or(0)),
              .level = decoder.constant(0, Width::Bits32),
              .result_type = decoder.type(0)};
  if (decoder.opcode() == ptx::Opcode::Tld4) {
    fetch.gathered_channel = decoder.take_one_of({"r", "g", "b", "a"});
    if (!fetch.gathered_channel) decoder.refuse("it names no channel");
  }

  const unsigned rank = fetch.image.geometry.rank;
  size_t next = 2;
  if (fetch.level_source == LevelSource::Level)
    fetch.level = decoder.source(decoder.operand(next++), Width::Bits32);
  if (fetch.level_source == LevelSource::Gradients) {
    for (auto& gradient : fetch.gradients)
      gradient = decode_vector(decoder, decoder.operand(next++).members(), rank);
  }
  fetch.has_offset = next < decoder.operand_count() && decoder.operand(next).is(Kind::Vector);
  fetch.offset = fetch.has_offset ? decode_vector(decoder, decoder.operand(next++).members(), rank)
                                  : decode_vector(decoder, {}, 0);
  // What is left is a depth to compare with, which no CUDA sampler does.
  if (next + 1 < decoder.operand_count()) decoder.refuse("it has too many operands");

  const ptx::Operand& destination = decoder.operand(0);
  const bool has_predicate = destination.is(Kind::Pair);
  decoder.take_one_of({"v2", "v4"});
  fetch.results = decoder.destinations(has_predicate ? destination.elements[0] : destination,
                                       Width::Bits32, fetch.result_type == Type::F16x2 ? 2 : 4);
  if (has_predicate)
    fetch.is_resident = decoder.destination(destination.elements[1], Width::Predicate);
  decoder.set_details(std::move(fetch));
  return execute;
}

}  // namespace warpglass::exec::arithmetic
