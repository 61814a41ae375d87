#pragma once

#include "listing/lines.h"

namespace warpglass::listing {

/// One instruction on the usual path.
struct Step {
  const Instruction* instruction = nullptr;
  /// Its own line's or else that of the step before; a subroutine's steps have that of their call.
  SiteId site = 0;
  std::optional<SiteId> counterpart;
  bool skips = false;  ///< It is a branch that is nearly always taken, round a slow path.
};

/// Instructions that are issued one after the other, without the slow paths that they skip and with
/// the assembler's subroutines that they always call.
struct Trace {
  std::vector<Step> steps;
  /// The PTX instruction that its last one stands for, if that is a conditional jump.
  std::optional<SiteId> decision;
  std::optional<size_t> next;  ///< The trace that it falls through to.
  unsigned loop_depth = 0;
};

/// One of the assembler's subroutines, which its callers skip unless an operand is unusual.
struct SlowPath {
  std::vector<SiteId> callers;
  std::vector<Step> steps;
};

struct Paths {
  /// In the order of the listing. A trace ends wherever a machine block must.
  std::vector<Trace> traces;
  std::map<std::string, SlowPath> slow_paths;  ///< By label.
};

Paths find_paths(const Text& text, const Lines& lines);

}  // namespace warpglass::listing
