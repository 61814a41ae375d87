#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

// Texture and surface objects. The handle that a kernel is given is the device address of a copy
// of an ImageObject, so it needs no table, and even a forged one reaches only checked memory.

namespace warpglass::exec::arithmetic {

enum class ChannelType : uint8_t { U8, U16, U32, S8, S16, S32, F16, F32 };

constexpr uint32_t bytes_of(ChannelType type) {
  using enum ChannelType;
  return type == U8 || type == S8 ? 1 : type == U16 || type == S16 || type == F16 ? 2 : 4;
}

/// Texels in device memory: an array, a mipmapped array, or a range of linear or pitched memory.
struct Image {
  static constexpr uint32_t kMaxLevels = 18;

  /// Rows lie `row_pitch` bytes apart. Each slice, layer or face starts after the last one's rows.
  struct Level {
    uint64_t address = 0;
    uint64_t row_pitch = 0;
  };

  ChannelType type = ChannelType::U8;
  uint8_t channels = 1;  ///< 1, 2 or 4.
  uint8_t level_count = 1;
  /// In texels, at level 0. Each level halves those that exceed 1.
  std::array<uint32_t, 3> size = {1, 1, 1};
  uint32_t layers = 1;  ///< A cube map has six for each cube.
  std::array<Level, kMaxLevels> levels{};

  uint32_t texel_bytes() const { return bytes_of(type) * channels; }
  uint32_t size_at(uint32_t level, unsigned axis) const {
    return std::max(size[axis] >> level, 1U);
  }
};

/// In the order of both CUDA APIs' enumerations.
enum class AddressMode : uint8_t { Wrap, Clamp, Mirror, Border };

/// How a texture is read, as the program asked for it. Surfaces ignore it.
struct Sampler {
  std::array<AddressMode, 3> address_modes{};
  bool normalized_coordinates = false;
  bool filters_texels = false;
  bool filters_levels = false;
  bool reads_integers = false;  ///< Otherwise 8- and 16-bit integers are scaled to floats.
  bool is_srgb = false;
  bool is_seamless = false;  ///< Whether filtering crosses the edges of a cube's faces.
  bool is_anisotropic = false;
  float level_bias = 0;
  float min_level = 0;
  float max_level = 0;
  std::array<uint32_t, 4> border{};  ///< The bits of the border colour.
};

struct ImageObject {
  static constexpr uint64_t kSignature = 0x6567'616d'6967'7700;
  static constexpr uint32_t kPlainSwizzle = 0x3210;

  uint64_t signature = kSignature;
  Image image;
  Sampler sampler;
  /// A hexadecimal digit for each result, lowest first: the channel that it is. 4 is zero; 5 is
  /// one.
  uint32_t swizzle = kPlainSwizzle;
};

}  // namespace warpglass::exec::arithmetic
