#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

// A mask of level L cuts its triangle into 4^L pieces, which Vulkan calls micro-triangles. The
// baker, the unit and the shaders all number them with this file.

namespace warpglass::rt {

inline constexpr unsigned kFinestLevel = 12;

/// As Vulkan numbers them. The last two need an alpha test, and say which result is likelier.
enum class Opacity : uint8_t { Transparent, Opaque, UnknownTransparent, UnknownOpaque };

constexpr bool is_known(Opacity state) {
  return state == Opacity::Transparent || state == Opacity::Opaque;
}

constexpr uint32_t pieces_at(unsigned level) { return 1U << 2 * level; }

inline constexpr uint32_t kPiecesPerByte = 4;

constexpr uint32_t mask_bytes_at(unsigned level) {
  return std::max(pieces_at(level) / kPiecesPerByte, 1U);
}

constexpr Opacity state_at(const uint8_t* mask, uint32_t piece) {
  return static_cast<Opacity>(mask[piece / kPiecesPerByte] >> 2 * (piece % kPiecesPerByte) & 3);
}

/// A triangle's four pieces in order, given the function that finds an edge's middle.
template <class Point, class Middle>
constexpr std::array<std::array<Point, 3>, 4> split(const std::array<Point, 3>& corners,
                                                    Middle&& middle) {
  const auto& [a, b, c] = corners;
  const Point ab = middle(a, b);
  const Point bc = middle(b, c);
  const Point ca = middle(c, a);
  return {{{a, ab, ca}, {ca, bc, ab}, {ab, b, bc}, {bc, ca, c}}};
}

/// Moves bit n to place 2n.
constexpr uint32_t space_out(uint32_t bits) {
  bits = (bits | bits << 8) & 0x00ff00ff;
  bits = (bits | bits << 4) & 0x0f0f0f0f;
  bits = (bits | bits << 2) & 0x33333333;
  return (bits | bits << 1) & 0x55555555;
}

/// The piece at barycentric coordinates (u, v), which are not negative. It gives what repeated
/// `split`s would, with one base-4 digit for each, but works on all the digits at once.
constexpr uint32_t piece_at(float u, float v, unsigned level) {
  // Each barycentric coordinate picks a strip of pieces.
  const uint32_t last = (1U << level) - 1;
  const float along_u = u * static_cast<float>(last + 1);
  const float along_v = v * static_cast<float>(last + 1);
  const uint32_t v_strip = std::min(static_cast<uint32_t>(along_v), last);
  const uint32_t u_strip = std::min(static_cast<uint32_t>(along_u), last - v_strip);
  const uint32_t room = last - u_strip - v_strip;
  const float excess =
      (along_u - static_cast<float>(u_strip)) + (along_v - static_cast<float>(v_strip));
  const uint32_t w_strip = room != 0 && excess >= 1 ? room - 1 : room;

  // A digit is odd where the u and w strips have the same bit, and then 3 if v's differs.
  const uint32_t odd = ~(u_strip ^ w_strip) & last;
  const uint32_t threes = odd & (u_strip ^ v_strip);
  // Each 3 exchanges the meanings of 0 and 2 in all later digits.
  uint32_t exchanged = threes;
  for (unsigned shift = 1; shift < kFinestLevel; shift *= 2) exchanged ^= exchanged >> shift;
  const uint32_t twos = ~odd & (u_strip ^ exchanged);
  return space_out(odd) | space_out(twos | threes) << 1;
}

}  // namespace warpglass::rt
