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

/// By the logarithm of a stride: a bit for every byte of a line that is a multiple of it.
inline constexpr auto kMultiples = [] {
  std::array<ByteMask, 8> masks{};
  for (unsigned shift = 0; shift < masks.size(); ++shift) {
    for (unsigned byte = 0; byte < kLineBytes; byte += 1U << shift)
      masks[shift] |= ByteMask{1} << byte;
  }
  return masks;
}();

/// Visits the address of each line of a run, having given the record the bytes that it has there
/// and, if it is strided, their lanes.
template <class Visit>
[[gnu::always_inline]] inline void for_each_line(const Run& run, uint32_t lane_bytes,
                                                 Record& record, Visit visit) {
  const unsigned shift = std::countr_zero(run.stride | kLineBytes);
  ByteMask pattern = ~ByteMask{0};
  if (run.stride > lane_bytes)
    pattern = kMultiples[shift] * mask_of_bytes(run.address & (run.stride - 1), lane_bytes);
  record.stride_code = run.stride != 0 ? shift + 1 : 0;
  const uint64_t origin =
      (run.address & -uint64_t{run.stride}) - uint64_t{exec::first_lane(run.lanes)} * run.stride;
  const uint64_t end = run.address + run.span;
  for (uint64_t start = run.address; start < end;) {
    const uint64_t line = start & -uint64_t{kLineBytes};
    record.bytes = pattern & mask_of_bytes(start - line, std::min(end, line + kLineBytes) - start);
    if (run.stride != 0) record.lanes_or_origin = static_cast<uint32_t>(origin - line);
    visit(line);
    start = line + kLineBytes;
  }
}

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
