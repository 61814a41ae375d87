#pragma once

#include <memory>
#include <vector>

#include "timing/arena.h"
#include "timing/dram.h"
#include "timing/request.h"
#include "timing/statistics.h"

namespace warpglass::timing {

/// Everything beyond the units: cluster caches, the L2's slices, any L3, and DRAM.
///
/// A request books every resource on its way at the moment of its departure, and is answered
/// after the longest of those queues plus the latency of the level that served it. Bookings thus
/// come in order of time, and no request needs to be visited twice.
class MemorySystem {
 public:
  explicit MemorySystem(const gpu::Description& gpu);

  /// Restarts time and the counters; the caches keep their contents unless `is_cold`. Cycles
  /// are those of `clock`.
  void start_launch(bool is_cold, Megahertz clock);

  /// Banks share nothing, so each may be served by a thread of its own.
  unsigned banks() const { return clusters_.empty() ? slices() / gpu_.l2.partitions : 1; }
  unsigned slices() const { return gpu_.l2.slices; }
  unsigned bank_of(unsigned slice) const { return slice / gpu_.l2.partitions % banks(); }

  /// Finds the request's slice and tag.
  void route(Request& request) const;
  /// Has the host fetch what serving it will read.
  void prefetch(const Request& request) const;
  /// Returns its answer. A bank's requests must come routed, and in order of departure.
  Cycle serve(const Request& request);

  /// No request is answered sooner than this after it departs.
  Cycle least_latency() const;
  /// When the last write was accepted.
  Cycle drained_at() const;
  MemoryCounts counts() const;

 private:
  static constexpr size_t kChangedWords = 31;

  struct Level {
    Cache cache;
    Resource port;
    Cycle latest_fill = 0;
    uint64_t sectors = 0;
    uint64_t hits = 0;

    void count(Sectors wanted, Sectors valid) {
      sectors += count_of(wanted);
      hits += count_of(wanted & valid);
    }
  };

  struct alignas(64) Slice {
    Level l2;
    Level l3;
    DramChannel channel;
    Resource write_port;
    Resource far_link;  ///< Carries this slice's data to the other partitions.
    Resource atomic_unit;
    std::array<Resource, kChangedWords> changed_words;  ///< By a hash of an atomic's addresses.
    Cycle drained_at = 0;
  };

  /// Where an address lives.
  struct Place {
    Slice& home;
    Slice& near;   ///< The slice that keeps a copy for the asking unit, perhaps `home` itself.
    uint32_t tag;  ///< Numbers the lines of `home`.
    bool is_far() const { return &home != &near; }
  };

  /// A read that is on its way.
  struct Pending {
    uint64_t address : 60 = 0;
    uint64_t sectors : 4 = 0;
    Cycle answer = 0;  ///< On the clock that never restarts.
  };

  Cycle read_merged(const Request& request);
  size_t pending_place(const Request& request) const;
  unsigned near_slice(const Request& request) const;
  Place locate(const Request& request);
  Cycle cross_host_link(const Request& request);
  Cycle read_through_cluster(const Request& request);
  Cycle read(const Request& request);
  Cycle write(const Request& request);
  Cycle update(const Request& request);

  unsigned turns_for(Sectors sectors) const;
  double turns_to_write(const LineAccess& line) const;

  // Each returns a delay from `now`, beyond the latency of a hit in the L2.
  Cycle take_turns(Slice& slice, Sectors sectors, double cost, Cycle now);
  Cycle take_write(Slice& slice, const LineAccess& line, Cycle now);
  Cycle cross(const Place& place, Sectors sectors, Cycle now);
  Cycle read_home(const Place& place, Sectors sectors, Cycle now);
  Cycle read_below(Slice& slice, uint32_t tag, Sectors sectors, Cycle now);
  Cycle write_back(Slice& slice, uint32_t tag, const Cache::Line& line, Cycle now);
  Cycle make_dirty(Slice& slice, Cache::Line& line, Sectors sectors, Cycle now);
  Cache::Line& use(Slice& slice, uint32_t tag, Cycle now, Cycle& delay);

  uint32_t row_of(uint32_t tag) const { return tag / lines_per_row_; }
  Cycle time_to_fill(const Cache::Line& line, Cycle now) const;
  void set_fill(Level& level, Cache::Line& line, Cycle now, Cycle delay);

  const gpu::Description& gpu_;
  std::shared_ptr<Arena> arena_ = std::make_shared<Arena>();  ///< A copy does not use it.
  std::vector<Slice> slices_;
  std::vector<Level> clusters_;
  /// For each slice, a hash of the address and each group of units.
  std::pmr::vector<Pending> pending_{arena_.get()};
  uint32_t pending_each_;
  Resource from_host_;
  Resource to_host_;
  double cycles_per_nanosecond_ = 0;
  uint32_t lines_per_row_;
  unsigned most_dirty_lines_;
  double turn_cycles_ = 0;
  uint64_t host_bytes_ = 0;
  Cycle epoch_ = 0;  ///< Of this launch, on a clock that never restarts.
};

}  // namespace warpglass::timing
