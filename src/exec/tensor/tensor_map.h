#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace warpglass::exec {

/// What the 128 bytes of a `CUtensorMap` hold. They are opaque, so the layout is Warpglass's own,
/// but it keeps what programs rely on all the same: the address comes first, and zeros are a tiled
/// map that `tensormap.replace` can fill in.
struct TensorMap {
  static constexpr unsigned kBytes = 128;
  static constexpr unsigned kAlignment = 64;
  static constexpr unsigned kMostDimensions = 5;

  /// Numbered as `tensormap.replace` numbers them, like the next three.
  // clang-format off
  enum class Element : uint8_t {
    U8, U16, U32, S32, U64, S64, F16, F32, F32Flushed, F64, BF16, TF32, TF32Flushed,
    Nibbles, PaddedNibbles, PaddedSixes,
  };
  // clang-format on
  enum class Interleave : uint8_t { None, Bytes16, Bytes32 };
  enum class Swizzle : uint8_t { None, Bytes32, Bytes64, Bytes128 };
  /// What a swizzle moves as one.
  enum class Atom : uint8_t { Bytes16, Bytes32, Bytes32Flipped, Bytes64 };

  template <class T, size_t kFewer = 0>
  using PerDimension = std::array<T, kMostDimensions - kFewer>;

  uint64_t address = 0;
  uint32_t unused = 0;  ///< CUTLASS clears one of these bits, to work around a driver's fault.
  uint8_t last_dimension = 0;
  Element element = Element::U8;
  Interleave interleave = Interleave::None;
  Swizzle swizzle = Swizzle::None;
  PerDimension<uint64_t, 1> strides{};  ///< In bytes, of the dimensions after the first.
  PerDimension<uint32_t> last_indices{};
  /// For im2col, the channels of a pixel and then the number of pixels.
  PerDimension<uint32_t> box{};
  PerDimension<uint8_t> steps{};
  Atom atom = Atom::Bytes16;
  uint8_t fills_with_nan = 0;
  uint8_t is_im2col = 0;
  /// What im2col adds to the first and the last index of the dimensions between channel and image.
  PerDimension<int16_t, 2> lower_corner{};
  PerDimension<int16_t, 2> upper_corner{};
  uint16_t l2_promotion_bytes = 0;
  std::array<uint8_t, 18> spare{};

  unsigned rank() const { return last_dimension + 1U; }
  int64_t size(size_t dimension) const { return int64_t{last_indices[dimension]} + 1; }
  /// In global memory.
  unsigned element_bits() const {
    constexpr std::array<uint8_t, 16> kBits = {8,  16, 32, 32, 64, 64, 16, 32,
                                               32, 64, 16, 32, 32, 4,  4,  6};
    return kBits[static_cast<size_t>(element) % kBits.size()];
  }
  bool is_interleaved() const { return interleave != Interleave::None; }
  /// Whether each 16 elements take 16 bytes of shared memory, though they do not fill them.
  bool is_padded() const {
    return element == Element::PaddedNibbles || element == Element::PaddedSixes;
  }
  /// The bytes within which 16-byte chunks change places.
  unsigned swizzle_span() const { return 16U << static_cast<unsigned>(swizzle); }
};
static_assert(sizeof(TensorMap) == TensorMap::kBytes);

}  // namespace warpglass::exec
