#pragma once

#include <vector>

#include "exec/block.h"
#include "lower/program.h"
#include "timing/coalescer.h"
#include "timing/cycle.h"
#include "timing/statistics.h"

namespace warpglass::timing {

/// What one memory instruction of one wave touched.
struct Footprint {
  uint32_t first_line = 0;  ///< Indexes `Stream::lines`.
  uint16_t line_count = 0;
  uint16_t l1_passes = 0;
  uint16_t shared_passes = 0;
  uint16_t conflicts = 0;
  uint32_t bytes = 0;
};

/// One pass of some lanes through a region, or their arrival at a barrier.
struct Visit {
  uint32_t region = 0;
  uint32_t first_footprint = 0;
  uint32_t first_line = 0;
  uint16_t copies = 1;            ///< Consecutive iterations of a loop that the compiler unrolls.
  bool waits = false;             ///< At its barrier.
  bool gains_lanes = false;       ///< It takes up some that the visit before it had left.
  uint32_t meeting = ptx::kNone;  ///< Set for an arrival.
};

/// The visits of up to 32 lanes that have been executed but not yet timed.
struct Stream {
  exec::LaneMask lanes = 0;
  exec::LaneMask last_active = 0;
  std::vector<Visit> visits;
  std::vector<Footprint> footprints;
  std::vector<LineAccess> lines;
  size_t next = 0;
  bool is_open = false;  ///< Its last visit is still being recorded.
  bool is_held = false;  ///< At a barrier.
  Cycle released_at = 0;

  bool has_visit() const { return next < visits.size(); }
};

/// What every feed of a launch shares.
struct FeedContext {
  const exec::Launch& launch;
  const lower::Program& program;
  const gpu::Description& gpu;
  Coalescer coalescer;
  Cycle epoch = 0;  ///< What the clock reads as the launch begins.
};

/// Runs one resident block a little ahead of its timing, and regroups its warps as streams: one for
/// each warp or, on a machine with narrower waves, for each part of one.
class Feed final : private exec::Observer {
 public:
  enum class Supply { Visit, Held, Later, Finished };

  /// `slot` numbers the block among those resident on the chip, and places its stacks.
  Feed(const FeedContext& context, uint32_t slot);

  void start(uint64_t block, uint32_t unit);
  size_t stream_count() const { return streams_.size(); }
  Stream& stream(size_t index) { return streams_[index]; }

  /// Makes the stream's next visit available if it can, taking any barrier on the way. Its earlier
  /// visits must be over, and it would reach a barrier at `now`.
  Supply supply(size_t index, Cycle now, UnitCounts& counts);
  /// The streams that barriers have let go since the last call was cleared.
  std::vector<uint32_t>& released() { return released_; }

 private:
  /// One use of a barrier.
  struct Meeting {
    unsigned absent = 0;     ///< Streams whose arrival has been executed but not yet timed.
    bool is_closed = false;  ///< The executor has released it, so no more will be added.
    Cycle latest = 0;
    std::vector<uint32_t> waiting;
  };

  /// Where a warp's recording stands between two calls of the executor.
  struct Progress {
    /// Not 0 if it has given way. Its last visit may then be incomplete, and cannot be timed yet.
    uint8_t rank = 0;
    uint32_t region = ptx::kNone;  ///< That it gave way in.
    bool awaits_its_time = false;  ///< It has paused before a region that must not run early.
  };

  bool lets_warps_catch_up() const override { return true; }
  bool pause_before(exec::Warp& warp, const exec::Op& op) override;
  void before_instruction(exec::Warp& warp, const exec::Op& op, exec::LaneMask active,
                          exec::LaneMask executing) override;
  exec::LaneMask on_access(exec::Warp& warp, const exec::Op& op,
                           const exec::Access& access) override;
  void on_barrier_arrival(exec::Warp& warp, const exec::Op& op, unsigned barrier) override;
  void on_barrier_release(exec::Block& block, unsigned barrier, uint32_t arrived,
                          uint32_t released) override;
  std::optional<Cycles> clock(exec::Warp& warp) override;

  const lower::Site& site_of(const exec::Op& op) const;
  std::span<Stream> streams_of(unsigned warp);
  exec::WarpStatus advance(size_t index);
  exec::WarpStatus run_warp(unsigned warp, Stream* wanted);
  void let_others_catch_up(unsigned leader);
  void begin_visit(unsigned warp, uint32_t region, exec::LaneMask active);
  void record_shared(const lower::Site& site, const Lanes& lanes, exec::AccessKind kind,
                     Footprint& footprint);
  void record_contended_words(const Lanes& lanes, Stream& stream, Footprint& footprint) const;
  void record_global(const Lanes& lanes, const exec::Access& access, const lower::Site& site,
                     Stream& stream, Footprint& footprint);
  void record_local(const Lanes& lanes, unsigned warp, Stream& stream, Footprint& footprint) const;
  void finish_gathering();
  void arrive(uint32_t index, const Visit& visit);
  void release_if_complete(uint32_t meeting);

  const FeedContext& context_;
  const lower::Program& program_;
  exec::Block block_;
  uint32_t slot_;
  unsigned streams_per_warp_;
  std::vector<Stream> streams_;
  std::vector<Progress> progress_;  ///< For each warp.

  // While a warp advances.
  UnitCounts* counts_ = nullptr;
  Stream* wanted_ = nullptr;  ///< Null if it only catches up with another.
  Cycle now_ = 0;
  uint32_t region_ = ptx::kNone;
  size_t recorded_ = 0;  ///< Machine operations.
  std::vector<uint32_t> gathered_words_;
  std::pair<Stream*, size_t> gathering_{};  ///< Where they belong.
  const exec::Allocation* allocation_ = nullptr;

  std::array<uint32_t, exec::Block::kBarriers> open_meetings_{};
  std::vector<Meeting> meetings_;
  std::vector<uint32_t> spare_meetings_;
  std::vector<uint32_t> released_;
};

}  // namespace warpglass::timing
