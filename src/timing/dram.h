#pragma once

#include <vector>

#include "gpu/description.h"
#include "timing/cycle.h"

namespace warpglass::timing {

/// One channel of DRAM: a data bus, and banks that each keep one row open.
class DramChannel {
 public:
  /// Its cycles are those of `clock`.
  DramChannel(const gpu::Description& gpu, Megahertz clock);

  /// Returns how long after `now` the data is there, with the channel's latency.
  Cycle read(uint32_t row, unsigned bytes, Cycle now);
  /// Returns how long after `now` the channel has room for more.
  Cycle write(uint32_t row, unsigned bytes, Cycle now);

  double busy() const { return std::max(bus_.busy(), activations_.busy()); }

  uint64_t read_bytes = 0;
  uint64_t written_bytes = 0;
  uint64_t rows_opened = 0;

 private:
  Cycle open(uint32_t row, Cycle now);
  Cycle contention_delay(uint32_t row, Cycle now);
  Cycle refresh_delay(uint32_t row, Cycle moment) const;

  double cycles_per_byte_;
  double activate_;
  double turnaround_;
  double contention_;
  double highest_load_;
  uint64_t write_batch_bytes_;
  unsigned burst_bytes_;
  Cycle latency_;
  Cycle refresh_;
  Cycle refresh_period_;
  Resource bus_;
  Resource activations_;
  std::vector<uint32_t> open_rows_;
  double load_ = 0;  ///< The share of recent time for which it was busy.
  double busy_at_review_ = 0;
  Cycle reviewed_at_ = 0;
  unsigned queued_write_bytes_ = 0;
  bool has_read_since_writes_ = false;
};

}  // namespace warpglass::timing
