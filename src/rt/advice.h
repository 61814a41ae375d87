#pragma once

#include "rt/study.h"

namespace warpglass::rt {

/// What masks do for one mesh that has alpha.
struct MeshAdvice {
  std::string name;
  uint64_t triangles = 0;        ///< Those with alpha.
  std::vector<AnyHitWork> work;  ///< For each of the study's renderings.
  Mode best = Mode::None;
  std::string text;  ///< Empty unless the study compares modes.
};

/// Those with the most any-hit work come first.
std::vector<MeshAdvice> advise(const Study& study);

}  // namespace warpglass::rt
