#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <memory_resource>
#include <vector>

#include "machine/program.h"
#include "timing/coalescer.h"
#include "timing/completion.h"
#include "timing/relief.h"
#include "timing/statistics.h"

// What a unit is told of a block: the machine blocks that each wave visits, and what it touches.

namespace warpglass::timing {

/// What one memory instruction of one wave touched.
struct Footprint {
  uint32_t first_line = 0;  ///< Indexes `Stream::lines`.
  uint32_t bytes = 0;
  uint16_t line_count = 0;
  uint16_t l1_passes = 0;
  uint16_t shared_passes = 0;
  uint16_t conflicts = 0;
  uint16_t remote_sectors = 0;  ///< Of other units' shared memory.
  bool reads_map = false;
  bool writes_global = false;  ///< Of a bulk copy.
};

/// A phase that an instruction adds to or waits for.
struct Signal {
  Completion::Ref phase;
  uint32_t footprint = 0;  ///< Indexes `Stream::footprints`.
  bool is_remote = false;
  bool follows_copies = false;  ///< It counts only when the wave's small copies are done.
};

/// One pass of some lanes through a block, or their arrival at a barrier.
struct Visit {
  static constexpr uint32_t kNoMeeting = UINT32_MAX;

  machine::BlockId block = 0;
  uint32_t first_footprint = 0;
  uint32_t first_line = 0;
  uint16_t copies = 1;            ///< Consecutive iterations of a loop that the compiler unrolls.
  bool waits = false;             ///< At its barrier.
  bool gains_lanes = false;       ///< It takes up some that the visit before it had left.
  uint32_t meeting = kNoMeeting;  ///< Set for an arrival.
  exec::LaneMask lanes = 0;
};

/// The visits of up to 32 lanes that have been executed but not yet timed.
/// A wave keeps pointers into its lists, which may grow meanwhile. So their memory must not be used
/// again before the launch ends.
struct Stream {
  explicit Stream(std::pmr::memory_resource* memory)
      : visits(memory), footprints(memory), lines(memory) {}

  uint32_t next = 0;
  uint32_t settled = 0;  ///< Of the visits before this, only an arrival concerns the feed.
  uint32_t held_at = Visit::kNoMeeting;
  bool is_open = false;  ///< Its last visit is still being recorded.
  Cycle released_at = 0;
  std::pmr::vector<Visit> visits;
  std::pmr::vector<Footprint> footprints;
  LineList lines;
  exec::LaneMask lanes = 0;
  exec::LaneMask last_active = 0;
  Cycle wakes_at = 0;           ///< At the latest, if it is suspended.
  std::vector<Signal> signals;  ///< In the order of their footprints.

  bool is_held() const { return held_at != Visit::kNoMeeting; }
  bool has_visit() const { return next < visits.size(); }
  bool has_settled_visit() const {
    return next < settled && !is_held() && visits[next].meeting == Visit::kNoMeeting;
  }
  std::span<const Signal> signals_of(uint32_t footprint) const {
    return std::ranges::equal_range(signals, footprint, {}, &Signal::footprint);
  }
};

/// Supplies the visits of one resident block after another, as streams: one for each warp or, on a
/// machine with narrower waves, for each part of one.
class Feed {
 public:
  enum class Supply {
    Visit,
    Held,       ///< At a barrier, until it is among the `released`.
    Suspended,  ///< Until `wakes_at`, or until `wake` is called for it.
    Later,      ///< Nothing can be said yet.
    Finished,
  };

  explicit Feed(std::pmr::memory_resource* memory) : streams(memory), released(memory) {}
  virtual ~Feed() = default;

  /// Blocks are counted cluster by cluster.
  virtual void start(uint64_t block, uint32_t unit) = 0;
  /// Joins feeds, of which this is the first, before they start the blocks of one cluster.
  virtual void link(std::span<Feed* const> /*feeds*/) {}
  /// Makes the stream's next visit available if it can, taking any barrier on the way. Its earlier
  /// visits must be over, and it would reach a barrier at `now`.
  virtual Supply supply(size_t stream, Cycle now, UnitCounts& counts) = 0;

  std::pmr::vector<Stream> streams;
  /// The streams that barriers have let go since the unit last cleared this.
  std::pmr::vector<uint32_t> released;
  /// Set by the unit.
  std::function<void(uint32_t stream)> wake;
};

class Journal;
class LineSampler;

/// What the units of one launch share.
struct LaunchContext {
  const machine::Program& program;
  const gpu::Description& gpu;
  Coalescer coalescer;
  Journal* journal = nullptr;
  const Relief* relief =
      nullptr;  ///< Set for a rehearsal, which makes no store that it cannot undo.
  /// The number tells the chip's resident blocks apart, and is the unit's own modulo `gpu.units`.
  std::function<std::unique_ptr<Feed>(uint32_t number, std::pmr::memory_resource*)> make_feed;
  std::pmr::memory_resource* memory = std::pmr::get_default_resource();
  bool has_cold_caches = true;
  LineSampler* sampler = nullptr;  ///< For the first unit, if it is watched.
};

}  // namespace warpglass::timing
