#pragma once

#include <cmath>
#include <limits>

#include "exec/arithmetic/images/footprint.h"

// From one coordinate to texels and weights. `locate` has no branch on a value, so it vectorises.

namespace warpglass::exec::arithmetic {

inline constexpr unsigned kWeightBits = 8;
inline constexpr int32_t kBeyondEdge = -1;

/// Within plus and minus `limit`; a NaN gives zero.
inline int32_t floor_to_integer(double value, double limit) {
  const double bounded = std::abs(value) < limit ? value : std::copysign(limit, value);
  const double number = std::isnan(value) ? 0 : bounded;
  return static_cast<int32_t>(std::floor(number));
}

/// The texel at or before a coordinate, and how far towards the next one the coordinate lies.
struct Position {
  int32_t index = 0;
  int32_t fraction = 0;
};

class Axis {
 public:
  Axis(uint32_t size, AddressMode mode, bool normalized, bool filters, bool gathers)
      : size_(static_cast<int32_t>(std::clamp(size, 1U, kGreatestSize))),
        mode_(normalized || mode == AddressMode::Border ? mode : AddressMode::Clamp),
        fraction_mask_(filters ? kWeightUnit - 1 : 0) {
    if (filters && !gathers && mode_ == AddressMode::Clamp) {
      least_ = 0;
      greatest_ = (size_ - 1) * kWeightUnit;
    }
    if (!normalized) return;
    const int fraction_bits = size_ <= 1 << 13 ? 21 : size_ <= 1 << 16 ? 22 : 23;
    to_fixed_point_ = 1 << fraction_bits;
    to_half_weights_ = 2.0 * kWeightUnit * size_ / to_fixed_point_;
    reach_ = 16;
    if (mode == AddressMode::Wrap || mode == AddressMode::Mirror) repeats_beyond_ = reach_;
  }

  Position locate(float coordinate, int32_t offset) const {
    const int32_t halves = in_half_weights(coordinate) +
                           std::clamp(offset, -kGreatestOffset, kGreatestOffset) * 2 * kWeightUnit;
    const int32_t weights = std::min(std::max((halves - fraction_mask_) >> 1, least_), greatest_);
    return {weights >> kWeightBits, weights & fraction_mask_};
  }

  bool contains(int32_t index) const {
    return static_cast<uint32_t>(index) < static_cast<uint32_t>(size_);
  }

  int32_t texel_at(int32_t index) const {
    if (contains(index)) return index;
    if (mode_ == AddressMode::Border) return kBeyondEdge;
    if (mode_ == AddressMode::Clamp) return index < 0 ? 0 : size_ - 1;
    const int32_t period = mode_ == AddressMode::Wrap ? size_ : 2 * size_;
    const int32_t phase = (index % period + period) % period;
    return phase < size_ ? phase : period - 1 - phase;
  }

 private:
  // These keep half weights within 32 bits. No image that a sampler can read is as large.
  static constexpr uint32_t kGreatestSize = 1 << 21;
  static constexpr int32_t kGreatestOffset = 1 << 19;
  static constexpr double kGreatestHalves = 0x1.4p30;

  int32_t in_half_weights(float coordinate) const {
    const float magnitude = std::abs(coordinate);
    const float repeated = coordinate - 2 * std::trunc(coordinate / 2);
    float near = magnitude > reach_ ? std::copysign(reach_, coordinate) : coordinate;
    near = magnitude > repeats_beyond_ ? repeated : near;
    near = magnitude < std::numeric_limits<float>::min() ? 0 : near;
    return floor_to_integer(std::floor(near * to_fixed_point_) * to_half_weights_, kGreatestHalves);
  }

  int32_t size_;
  AddressMode mode_;
  /// Taking this many half weights off also moves from a texel's edge to its centre, and rounds.
  int32_t fraction_mask_;
  int32_t least_ = INT32_MIN;  ///< In weights, as is the greatest.
  int32_t greatest_ = INT32_MAX;
  double to_fixed_point_ = 2 * kWeightUnit;
  double to_half_weights_ = 1;
  float reach_ = std::numeric_limits<float>::infinity();
  float repeats_beyond_ = std::numeric_limits<float>::infinity();
};

inline AddressMode address_mode(const Sampler& sampler, Geometry geometry, unsigned axis) {
  const bool is_absent = axis == 1 && geometry.rank == 1 && geometry.is_layered;
  return is_absent ? AddressMode::Clamp : sampler.address_modes[axis];
}

inline uint32_t nearest_layer(uint32_t layer, uint32_t count) {
  return std::min(layer & 0xffff, std::max(count, 1U) - 1);
}

inline int32_t share_of(int32_t weight, int32_t fraction) {
  return (weight * fraction + kWeightUnit / 2) >> kWeightBits;
}

/// Divides a weight among a quad so that none of it is lost to rounding.
inline std::array<int32_t, 4> quad_weights(int32_t weight, int32_t across, int32_t down) {
  const int32_t right = share_of(weight, across);
  const int32_t upper_left = share_of(weight - right, kWeightUnit - down);
  const int32_t lower_right = share_of(right, down);
  return {upper_left, right - lower_right, weight - right - upper_left, lower_right};
}

}  // namespace warpglass::exec::arithmetic
