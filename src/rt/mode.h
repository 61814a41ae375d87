#pragma once

#include <array>
#include <string_view>

namespace warpglass::rt {

/// Who reads the opacity masks.
enum class Mode {
  None,      ///< Nobody: every hit gets an alpha test.
  Software,  ///< The any-hit shader.
  Stoc1,     ///< The unit, at 4 pieces a triangle.
  Stoc3,     ///< The unit, at 64 pieces a triangle and then in the full mask.
};

inline constexpr std::array kModes = {Mode::None, Mode::Software, Mode::Stoc1, Mode::Stoc3};

constexpr std::string_view name_of(Mode mode) {
  return std::array{"none", "software", "stoc1", "stoc3"}[static_cast<size_t>(mode)];
}

constexpr bool culls_in_hardware(Mode mode) { return mode == Mode::Stoc1 || mode == Mode::Stoc3; }

}  // namespace warpglass::rt
