#include "exec/arithmetic/images/filter.h"

#include <cstring>

#include "exec/arithmetic/float_formats.h"
#include "exec/arithmetic/images/srgb.h"
#include "exec/vector_path.h"

namespace warpglass::exec::arithmetic {
namespace {

constexpr unsigned kAlpha = 3;
/// The fraction bits that the filter keeps of a quad's largest texel.
constexpr int32_t kKeptOfSingle = 27;
constexpr int32_t kKeptOfHalf = 14;
constexpr int32_t kKeptOfSrgb = 7;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

bool is_float(ChannelType type) { return is_among(type, ChannelType::F16, ChannelType::F32); }
bool is_signed(ChannelType type) {
  return is_among(type, ChannelType::S8, ChannelType::S16, ChannelType::S32);
}
unsigned bits_of(ChannelType type) { return 8 * bytes_of(type); }
/// For types of 8 and 16 bits.
auto integer_reader(ChannelType type) {
  const uint32_t sign = uint32_t{is_signed(type)} << (bits_of(type) - 1);
  return [sign, mask = low_mask<uint32_t>(bits_of(type))](uint32_t bits) {
    return static_cast<int32_t>(((bits & mask) ^ sign) - sign);
  };
}
/// The integer that stands for one.
float full_scale(ChannelType type) { return low_mask<uint32_t>(bits_of(type) - is_signed(type)); }

bool is_scaled(const ImageObject& object) {
  return !is_float(object.image.type) && bits_of(object.image.type) < 32 &&
         !object.sampler.reads_integers;
}

bool is_srgb(const ImageObject& object, unsigned channel) {
  return object.sampler.is_srgb && object.image.type == ChannelType::U8 && channel != kAlpha;
}

uint32_t from_half(uint32_t bits) { return to_bits(widen(kHalf, bits)); }

double power_of_two(int32_t exponent) {
  return to_double(static_cast<uint64_t>(exponent + 1023) << 52);
}

using Channel = PerLane<uint32_t>;

struct Sample {
  float value = 0;
  float aligned_as = value;
};

/// Weighted sums: whole numbers of units, each of two to the power of the exponent.
struct PartialSums {
  PerLane<double> units{};
  PerLane<int32_t> exponents;
};

/// The texels are aligned to the largest that has any weight, and cut towards zero.
/// `specials` gathers what a zero, an infinity or a NaN makes of the result: the last two prevail
/// even where their weight has been rounded to zero.
template <class Read>
PartialSums sum_quad(FloatFormat format, int32_t kept_bits, const Footprints& footprints,
                     unsigned first, const Read& read, PerLane<float>& specials) {
  std::array<PerLane<float>, 4> values;
  PartialSums sums;
  sums.exponents.fill(1 - static_cast<int32_t>(format.bias()) - kept_bits);
  for (unsigned corner = 0; corner < 4; ++corner) {
    const Footprints::Taps& taps = footprints.taps[first + corner];
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const Sample sample = read(first + corner, lane);
      const float special = sample.value * (std::abs(sample.value) == kInfinity ? 1.0F : 0.0F);
      specials[lane] += taps.is_used[lane] != 0 ? special : -0.0F;
      const uint32_t kept = taps.weights[lane] != 0 ? UINT32_MAX : 0;
      values[corner][lane] = to_float(to_bits(sample.value) & kept);
      const auto field = static_cast<int32_t>((to_bits(sample.aligned_as) & kept) >> 23 & 0xff);
      const int32_t exponent = field - static_cast<int32_t>(kSingle.bias()) - kept_bits;
      sums.exponents[lane] = std::max(exponent, int32_t{sums.exponents[lane]});
    }
  }
  for (unsigned corner = 0; corner < 4; ++corner) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      sums.units[lane] += std::trunc(values[corner][lane] * power_of_two(-sums.exponents[lane])) *
                          footprints.taps[first + corner].weights[lane];
    }
  }
  return sums;
}

template <FloatFormat kFormat>
float rounded_with_ties_away(double sum) {
  if (kFormat == kHalf) return widen(kHalf, narrow(kHalf, sum, Rounding::NearestAway));
  // No sum has a double's last bit, so setting it only breaks ties.
  return static_cast<float>(to_double(to_bits(sum) | 1));
}

template <FloatFormat kFormat, class Read>
void blend_floats(int32_t kept_bits, const Footprints& footprints, Channel& results,
                  const Read& read) {
  PerLane<float> specials;
  specials.fill(-0.0F);
  PartialSums sums = sum_quad(kFormat, kept_bits, footprints, 0, read, specials);
  for (unsigned first = 4; first < footprints.greatest_count; first += 4) {
    const PartialSums next = sum_quad(kFormat, kept_bits, footprints, first, read, specials);
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      // The accumulator's exponent moves in steps of four.
      const int32_t largest = std::max(sums.exponents[lane], next.exponents[lane]) + kept_bits;
      const int32_t exponent = first < footprints.counts[lane]
                                   ? ((largest + 3) & ~3) - 3 - kept_bits
                                   : sums.exponents[lane];
      const auto realigned = [&](const PartialSums& part) {
        return std::floor(part.units[lane] * power_of_two(part.exponents[lane] - exponent));
      };
      sums.units[lane] = realigned(sums) + realigned(next);
      sums.exponents[lane] = exponent;
    }
  }
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const double sum = sums.units[lane] * power_of_two(sums.exponents[lane]) / kWeightUnit;
    const float special = specials[lane];
    const float rounded = rounded_with_ties_away<kFormat>(sum);
    // A sum of nothing but zeros keeps their sign.
    const float finite = static_cast<float>(sums.units[lane]) != 0 ? rounded : special;
    const float result = special == 0 ? finite : special;
    results[lane] = kFormat == kHalf ? from_half(narrow(kHalf, result))
                                     : kSingle.flush(to_bits(canonical(result)));
  }
}

/// Scaled integers are filtered to sixteen bits.
void blend_integers(ChannelType type, const Footprints& footprints, const Texels* texels,
                    unsigned channel, Channel& results) {
  const auto integer = integer_reader(type);
  PerLane<int32_t> sums{};
  for (unsigned tap = 0; tap < footprints.greatest_count; ++tap) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      sums[lane] += integer(texels[tap][channel][lane]) * footprints.taps[tap].weights[lane];
  }
  if (type == ChannelType::S8) {
    for (int32_t& sum : sums) sum += ((sum >> 4) + (sum >> 12) + 4) >> 3;
  } else {
    const int32_t widening = type == ChannelType::U8 ? 0x101 : 1;
    for (int32_t& sum : sums) sum = (sum * widening + kWeightUnit / 2) >> 8;
  }
  const float scale = full_scale(is_signed(type) ? ChannelType::S16 : ChannelType::U16);
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    results[lane] = to_bits(std::max(static_cast<float>(sums[lane]) / scale, -1.0F));
}

/// The results for unfiltered texels.
void convert(const ImageObject& object, unsigned channel, const Channel& stored, Channel& results) {
  const ChannelType type = object.image.type;
  const auto apply = [&](auto conversion) {
    std::ranges::transform(stored, results.begin(), conversion);
  };
  if (bits_of(type) == 32) {
    results = stored;
  } else if (type == ChannelType::F16) {
    apply([](uint32_t bits) { return from_half(bits); });
  } else if (!is_scaled(object)) {
    apply(integer_reader(type));
  } else if (is_srgb(object, channel)) {
    apply([](uint32_t bits) { return to_bits(linear_from_srgb(bits)); });
  } else {
    apply([integer = integer_reader(type), scale = full_scale(type)](uint32_t bits) {
      return to_bits(std::max(static_cast<float>(integer(bits)) / scale, -1.0F));
    });
  }
}

void blend_channel(const ImageObject& object, const Footprints& footprints, const Texels* texels,
                   unsigned channel, Channel& results) {
  const ChannelType type = object.image.type;
  // The APIs refuse to filter plain integers; an object that asks for it anyway gets a texel.
  if (footprints.greatest_count == 1 || (!is_float(type) && !is_scaled(object))) {
    convert(object, channel, texels[0][channel], results);
  } else if (type == ChannelType::F32) {
    blend_floats<kSingle>(kKeptOfSingle, footprints, results, [&](unsigned tap, unsigned lane) {
      return Sample{to_float(kSingle.flush(texels[tap][channel][lane]))};
    });
  } else if (type == ChannelType::F16) {
    blend_floats<kHalf>(kKeptOfHalf, footprints, results, [&](unsigned tap, unsigned lane) {
      return Sample{widen(kHalf, texels[tap][channel][lane])};
    });
  } else if (is_srgb(object, channel)) {
    blend_floats<kHalf>(kKeptOfSrgb, footprints, results, [&](unsigned tap, unsigned lane) {
      // Each eight codes share an exponent.
      const uint8_t code = texels[tap][channel][lane];
      return Sample{linear_from_srgb(code), linear_from_srgb(code | 7)};
    });
  } else {
    blend_integers(type, footprints, texels, channel, results);
  }
}

void blend(const ImageObject& object, const Footprints& footprints, const Texels* texels,
           Texels& results) {
  for (unsigned channel = 0; channel < results.size(); ++channel) {
    Channel blended{};
    if (channel < object.image.channels)
      blend_channel(object, footprints, texels, channel, blended);
    results[channel] = blended;
  }
}

}  // namespace

void read_texels(const Image& image, const PerLane<std::byte*>& memory, LaneMask lanes,
                 Texels& texels) {
  const auto read = [&]<class Stored>(Stored value) {
    for (unsigned channel = 0; channel < image.channels; ++channel) {
      for (const unsigned lane : each_lane(lanes)) {
        std::memcpy(&value, memory[lane] + channel * sizeof value, sizeof value);
        texels[channel][lane] = value;
      }
    }
  };
  const unsigned bytes = bytes_of(image.type);
  bytes == 4 ? read(uint32_t{}) : bytes == 2 ? read(uint16_t{}) : read(uint8_t{});
}

uint32_t stored_channel(ChannelType type, uint32_t value) {
  if (type == ChannelType::F16) {
    const uint32_t nan =
        (value >> 16 & kHalf.sign()) | (value >> 13 & kHalf.nan()) | kHalf.least_normal() / 2;
    return std::isnan(to_float(value)) ? nan : narrow(kHalf, to_float(value), Rounding::Zero);
  }
  if (bits_of(type) == 32) return value;
  return clamp_to_bits(extend(value, 32, is_signed(type)), bits_of(type), is_signed(type));
}

Texel border_texel(const ImageObject& object) {
  const ChannelType type = object.image.type;
  Texel texel = object.sampler.border;
  for (uint32_t& channel : texel) {
    if (type == ChannelType::F16) channel = narrow(kHalf, to_float(channel));
    if (!is_scaled(object)) continue;
    const float value =
        is_signed(type) ? std::copysign(saturate(std::abs(to_float(channel))), to_float(channel))
                        : saturate(to_float(channel));
    channel = static_cast<int32_t>(std::ceil(value * full_scale(type) - 0.5F));
  }
  return texel;
}

Filter blending_filter() { return OnVectorPath<blend>::choose(); }

void gather(const ImageObject& object, const Texels* quad, unsigned channel, Texels& results) {
  // Counter-clockwise from the lower left.
  constexpr std::array kCorners = {2, 3, 1, 0};
  results = {};
  for (unsigned i = 0; i < kCorners.size() && channel < object.image.channels; ++i)
    convert(object, channel, quad[kCorners[i]][channel], results[i]);
}

}  // namespace warpglass::exec::arithmetic
