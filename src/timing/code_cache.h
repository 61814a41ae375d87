#pragma once

#include <vector>

#include "gpu/description.h"
#include "timing/cycle.h"

namespace warpglass::timing {

/// A unit's instruction caches, which keep whole schedules and drop the oldest first.
class CodeCache {
 public:
  /// `is_cold` says that the L2 has none of the code as the launch begins.
  CodeCache(const gpu::Description& gpu, size_t schedules, bool is_cold)
      : gpu_(gpu),
        entries_(schedules),
        preloaded_(is_cold && gpu.instruction_cache.preloaded != 0 ? gpu.instruction_cache.preloaded
                                                                   : UINT64_MAX) {}

  /// Returns when the last of the schedule's `length` instructions is there.
  Cycle fetch(size_t schedule, unsigned length, Cycle now, bool is_jump) {
    const gpu::InstructionCache& sizes = gpu_.instruction_cache;
    Entry& entry = entries_[schedule];
    const bool is_first = entry.arrival == kNever;
    const auto has_left = [&](unsigned size) {
      return !is_first && size != 0 && fetched_ - entry.fetched_before > size;
    };
    // Waves that come while it is still arriving follow the same stream.
    if (!is_first && (entry.arrival > now || !has_left(sizes.size))) return entry.arrival;
    const double interval =
        has_left(sizes.outer_size) ? sizes.outer_miss_interval : gpu_.launch.fetch_interval;
    // Fetching runs ahead in a straight line, so a jump to new code starts it again.
    const Cycle restart = is_first && is_jump ? gpu_.launch.fetch_latency.count() : 0;
    const uint64_t near = is_first ? std::min<uint64_t>(length, preloaded_) : length;
    if (is_first) preloaded_ -= near;
    port_.reserve(now + restart, static_cast<double>(near) * interval +
                                     static_cast<double>(length - near) * sizes.cold_interval);
    entry = {port_.free_at(), fetched_};
    fetched_ += length;
    return entry.arrival;
  }

 private:
  struct Entry {
    Cycle arrival = kNever;
    uint64_t fetched_before = 0;
  };

  const gpu::Description& gpu_;
  std::vector<Entry> entries_;
  uint64_t preloaded_;  ///< How many more new instructions the L2 has.
  Resource port_;
  uint64_t fetched_ = 0;  ///< Instructions so far.
};

}  // namespace warpglass::timing
