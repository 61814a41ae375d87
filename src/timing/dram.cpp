#include "timing/dram.h"

#include <array>
#include <cmath>
#include <utility>

namespace warpglass::timing {
namespace {

constexpr Cycle kCyclesBetweenReviews = 512;

/// Equally likely values of an exponential distribution with a mean of 1.
const std::array<double, 64> kExponential = [] {
  std::array<double, 64> values{};
  for (size_t index = 0; index < values.size(); ++index) {
    values[index] = -std::log((static_cast<double>(index) + 0.5) / values.size());
  }
  return values;
}();

double cycles_of(Nanoseconds time, Megahertz clock) { return time.count() * clock.count() / 1e3; }

}  // namespace

DramChannel::DramChannel(const gpu::Description& gpu, Megahertz clock)
    : cycles_per_byte_(cycles_of(duration_of(Bytes(gpu.l2.slices), gpu.dram.bandwidth), clock) /
                       gpu.dram.efficiency),
      activate_(cycles_of(gpu.dram.activate, clock)),
      turnaround_(cycles_of(gpu.dram.turnaround, clock)),
      contention_(cycles_of(gpu.dram.contention, clock)),
      highest_load_(gpu.dram.highest_contended_load),
      write_batch_bytes_(gpu.dram.write_batch.count()),
      burst_bytes_(gpu.l2.fetch.count()),
      latency_(static_cast<Cycle>(cycles_of(gpu.dram.latency, clock))),
      refresh_(static_cast<Cycle>(cycles_of(gpu.dram.refresh, clock))),
      refresh_period_(static_cast<Cycle>(cycles_of(gpu.dram.refresh_interval, clock))),
      open_rows_(gpu.dram.banks, UINT32_MAX) {}

Cycle DramChannel::open(uint32_t row, Cycle now) {
  if (std::exchange(open_rows_[spread(row, open_rows_.size())], row) == row) return now;
  ++rows_opened;
  return activations_.reserve(now, activate_);
}

/// Bank conflicts and the controller's reordering are not simulated one by one. Together they delay
/// a read as a simple queue would at the channel's recent load.
Cycle DramChannel::contention_delay(uint32_t row, Cycle now) {
  if (now - reviewed_at_ >= kCyclesBetweenReviews) {
    const double work = busy() - std::exchange(busy_at_review_, busy());
    const double share = work / static_cast<double>(now - std::exchange(reviewed_at_, now));
    load_ = (load_ + std::min(share, 1.0)) / 2;
  }
  const double load = std::min(load_, highest_load_);
  const double luck = kExponential[scramble(row + reviewed_at_) % kExponential.size()];
  return static_cast<Cycle>(contention_ * load / (1 - load) * luck);
}

/// Banks are refreshed in turn; a read that finds its bank at it waits for the end.
Cycle DramChannel::refresh_delay(uint32_t row, Cycle moment) const {
  if (refresh_period_ == 0) return 0;
  const Cycle phase = (moment + scramble(row)) % refresh_period_;
  return std::max<Cycle>(refresh_ - phase, 0);
}

Cycle DramChannel::read(uint32_t row, unsigned bytes, Cycle now) {
  read_bytes += bytes;
  has_read_since_writes_ = true;
  const double duration = std::max(bytes, burst_bytes_) * cycles_per_byte_;
  const Cycle start = std::max(open(row, now), bus_.reserve(now, duration));
  return std::max(start - now, contention_delay(row, now)) + latency_ + refresh_delay(row, start);
}

Cycle DramChannel::write(uint32_t row, unsigned bytes, Cycle now) {
  written_bytes += bytes;
  queued_write_bytes_ += std::max(bytes, burst_bytes_);
  const Cycle opened = open(row, now);
  if (queued_write_bytes_ >= write_batch_bytes_) {
    const double turn = std::exchange(has_read_since_writes_, false) ? turnaround_ : 0;
    bus_.reserve(now, std::exchange(queued_write_bytes_, 0) * cycles_per_byte_ + turn);
  }
  return std::max(opened, bus_.free_at()) - now;
}

}  // namespace warpglass::timing
