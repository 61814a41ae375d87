#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// The special function unit evaluates a quadratic on one of 64 or 128 segments of its argument.

namespace warpglass::exec::arithmetic {

/// The slope and the curve count in parts of 2^40 of one, the constant in parts of 2^26.
struct Segment {
  int32_t constant;
  int32_t slope;
  int32_t curve;
};

/// A number between zero and two.
struct Interpolated {
  static constexpr int kUpperBits = 26;
  static constexpr int kLowerBits = 14;

  int32_t upper;
  int32_t lower;  ///< The fraction bits after those of `upper`.
};

template <size_t kSegments>
class Interpolator {
 public:
  consteval Interpolator(int32_t bias, const Segment (&segments)[kSegments]) : bias_(bias) {
    for (const Segment& segment : segments) {
      while (!fits_curve(segment.curve >> curve_shift_)) ++curve_shift_;
    }
    for (size_t i = 0; i < kSegments; ++i) {
      const int32_t curve = segments[i].curve >> curve_shift_;
      if (curve << curve_shift_ != segments[i].curve) throw "a curve has too many digits";
      entries_[i] = {segments[i].constant,
                     segments[i].slope << kCurveBits | (curve & ((1 << kCurveBits) - 1))};
    }
  }

  /// `position` is a segment's index followed by 17 bits of offset.
  Interpolated operator()(int32_t position) const {
    const int32_t index = position >> kOffsetBits;
    const int32_t terms = entries_[index].terms;
    const int32_t offset = position & ((1 << kOffsetBits) - 1);
    const int32_t slope = terms >> kCurveBits;
    const int32_t curve = terms << (32 - kCurveBits) >> (32 - kCurveBits) << curve_shift_;
    // The sum has 41 bits, so it is carried up in two steps of seven.
    const int32_t low = slope * (offset & 127) + curve * truncated_square(offset) + bias_;
    const int32_t middle = slope * (offset >> 7) + (low >> 7);
    return {entries_[index].constant + (middle >> 7), (middle & 127) << 7 | (low & 127)};
  }

 private:
  static constexpr int kOffsetBits = 17;
  static constexpr int kCurveBits = 13;

  static constexpr bool fits_curve(int32_t curve) {
    return curve >= -(1 << (kCurveBits - 1)) && curve < 1 << (kCurveBits - 1);
  }

  /// The square over 2^19. The squarer leaves out every partial product that is less than that.
  static int32_t truncated_square(int32_t offset) {
    // In 16 bits, so that a host's vector holds twice as many.
    const auto coarse = static_cast<uint16_t>(offset >> 2);
    const auto fine = static_cast<uint16_t>(coarse << 2);
    const auto cross = [&](int bit) {
      const auto factor = static_cast<uint16_t>(fine & 1 << bit);
      return static_cast<uint16_t>(uint32_t{coarse} * factor >> 16);
    };
    const auto upper = static_cast<uint16_t>(coarse >> 7);
    return static_cast<uint16_t>((static_cast<uint16_t>(upper * upper) >> 1) + cross(2) + cross(3) +
                                 cross(4) + cross(5) + cross(6) + cross(7) + cross(8));
  }

  /// A lookup is the slowest step, so a slope and a curve share a word, next to their constant.
  struct Entry {
    int32_t constant;
    int32_t terms;
  };
  std::array<Entry, kSegments> entries_{};
  int32_t bias_;
  int32_t curve_shift_ = 0;
};

}  // namespace warpglass::exec::arithmetic
