#pragma once

#include <bit>
#include <memory_resource>
#include <optional>
#include <span>
#include <vector>

#include "exec/lanes.h"
#include "gpu/description.h"
#include "timing/cache.h"

namespace warpglass::timing {

/// The part of an access that falls in one cache line.
struct LineAccess {
  uint64_t address = 0;
  uint32_t words = 0;  ///< A bit for each 4 bytes of its window.
  Sectors sectors = 0;
  // Of an atomic whose lanes share words.
  uint8_t repeats = 0;       ///< Further passes, summed over its sectors.
  uint8_t most_repeats = 0;  ///< Those of the sector that has most.
  bool is_on_host = false;
};

using LineList = std::pmr::vector<LineAccess>;

/// The addresses of one wave's access.
struct Lanes {
  const exec::PerLane<uint64_t>& addresses;
  exec::LaneMask mask;
  unsigned bytes;
  std::optional<uint32_t> stride;  ///< As in `exec::Access`.
};

struct BankPasses {
  unsigned passes = 0;
  unsigned conflicts = 0;  ///< Those that a better layout would save.
};

/// Works out what the addresses of an access cost in banks and in lines.
class Coalescer {
 public:
  explicit Coalescer(const gpu::Description& gpu);

  /// Lanes on one word are served together, unless `serialises`.
  BankPasses shared_passes(const Lanes& lanes, bool serialises) const;
  /// The same for any number of 4-byte words that are read or written as one.
  BankPasses shared_passes(std::vector<uint32_t>& words) const;
  unsigned l1_passes(const Lanes& lanes, std::span<const LineAccess> lines) const;

  /// Appends the lines that the lanes touch.
  void coalesce(const Lanes& lanes, LineList& lines) const;
  /// Appends the lines of a run of bytes.
  void add_range(uint64_t address, uint64_t bytes, LineList& lines) const;
  /// Like `coalesce` in lines of a given size, and by no stricter rule than that lanes share lines.
  static void merge_lanes(const Lanes& lanes, unsigned line_bytes, LineList& lines);
  /// Joins the entries from `first` on that name the same line.
  static void merge_lines(LineList& lines, size_t first);
  /// Sets `repeats` in the lines of an atomic.
  void count_repeats(const Lanes& lanes, std::span<LineAccess> lines) const;

  /// The smallest line on the way to memory, so that a request lies in one line of every cache.
  unsigned line_bytes() const { return line_bytes_; }

 private:
  void coalesce_strictly(const Lanes& lanes, LineList& lines) const;

  const gpu::Description& gpu_;
  unsigned line_bytes_;
  unsigned l1_banks_;
};

inline unsigned count_lanes(exec::LaneMask lanes) {
  return lanes == exec::kAllLanes ? exec::kWarpSize : std::popcount(lanes);
}

/// Whether a full warp touches consecutive elements.
bool is_contiguous(const Lanes& lanes);

}  // namespace warpglass::timing
