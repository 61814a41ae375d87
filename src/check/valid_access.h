#pragma once

#include <span>

#include "check/shadow.h"
#include "check/site.h"

namespace warpglass::check {

/// Neighbouring lanes whose addresses are all the same, or rise by a power of two. Most accesses
/// are one run, which is checked as a whole.
struct Run {
  uint64_t address;
  uint32_t stride;  ///< Zero, or from the size of the access to that of a line.
  uint32_t span;    ///< From its first byte to its last.
  exec::LaneMask lanes;
};

class Runs {
 public:
  explicit Runs(const exec::Access& access);

  const Run* begin() const { return runs_.data(); }
  const Run* end() const { return runs_.data() + count_; }

 private:
  exec::PerLane<Run> runs_;
  unsigned count_ = 0;
};

/// An access that lies within bounds, and in global memory within one allocation.
struct ValidAccess : exec::Access {
  const Runs& runs;
  Shadow* shadow;  ///< Null outside global and constant memory.
  SiteId site;
  const class Speculation* speculation = nullptr;
  /// It has been reported for leaving its object, and is made because it lands in another.
  bool is_stray = false;
};

/// Likewise, for ranges.
struct ValidRanges : exec::RangeAccess {
  Shadow* shadow;
  SiteId site;
};

}  // namespace warpglass::check
