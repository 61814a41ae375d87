#pragma once

#include <algorithm>
#include <functional>
#include <memory>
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
struct Stream {
  exec::LaneMask lanes = 0;
  exec::LaneMask last_active = 0;
  std::vector<Visit> visits;
  std::vector<Footprint> footprints;
  std::vector<LineAccess> lines;
  std::vector<Signal> signals;  ///< In the order of their footprints.
  size_t next = 0;
  bool is_open = false;  ///< Its last visit is still being recorded.
  bool is_held = false;  ///< At a barrier.
  Cycle released_at = 0;
  Cycle wakes_at = 0;  ///< At the latest, if it is suspended.

  bool has_visit() const { return next < visits.size(); }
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

  virtual ~Feed() = default;

  /// Blocks are counted cluster by cluster.
  virtual void start(uint64_t block, uint32_t unit) = 0;
  /// Joins feeds, of which this is the first, before they start the blocks of one cluster.
  virtual void link(std::span<Feed* const> /*feeds*/) {}
  /// Makes the stream's next visit available if it can, taking any barrier on the way. Its earlier
  /// visits must be over, and it would reach a barrier at `now`.
  virtual Supply supply(size_t stream, Cycle now, UnitCounts& counts) = 0;

  std::vector<Stream> streams;
  /// The streams that barriers have let go since the unit last cleared this.
  std::vector<uint32_t> released;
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
  std::function<std::unique_ptr<Feed>(uint32_t number)> make_feed;
  LineSampler* sampler = nullptr;  ///< For the first unit, if it is watched.
};

}  // namespace warpglass::timing
