#include "timing/power.h"

#include <algorithm>

namespace warpglass::timing {
namespace {

constexpr int kBisections = 20;

OperatingPoint operating_point(const gpu::Description& gpu, const Activity& activity,
                               Megahertz clock) {
  const gpu::Power& power = gpu.power;
  const double stretch = activity.dram_share + (1 - activity.dram_share) * (gpu.clock / clock);
  const Nanoseconds time(activity.cycles * 1e3 / gpu.clock.count() * stretch);
  // Switching costs C V² each time. Energies for each event are given at the full voltage.
  const double volts = volts_at(gpu, clock);
  const double event_picojoules = activity.lane_operations * power.lane_picojoules +
                                  activity.l1_bytes * power.l1_picojoules_per_byte +
                                  activity.l2_bytes * power.l2_picojoules_per_byte;
  const double farads = activity.unit_cycles * power.unit_nanofarads * 1e-9 +
                        event_picojoules * 1e-12 / (power.volts * power.volts);
  return {
      clock, time,
      Joules(farads * volts * volts + activity.dram_bytes * power.dram_picojoules_per_byte * 1e-12 +
             power.idle_watts * time.count() * 1e-9)};
}

}  // namespace

double volts_at(const gpu::Description& gpu, Megahertz clock) {
  const gpu::Power& power = gpu.power;
  const Megahertz full = power.full_clock > Megahertz(0) ? power.full_clock : gpu.clock;
  const double share = std::max(clock / full, 0.5);  // Below that the voltage is at its floor.
  return power.volts - (power.volts - power.volts_at_half_clock) * 2 * (1 - share);
}

OperatingPoint settle_clock(const gpu::Description& gpu, const Activity& activity) {
  const auto is_within_limit = [&](const OperatingPoint& point) {
    return point.energy.count() <= gpu.power.limit_watts * point.time.count() * 1e-9;
  };
  const OperatingPoint full = operating_point(gpu, activity, gpu.clock);
  if (gpu.hold_clock || gpu.power.limit_watts == 0 || full.time < gpu.power.reaction ||
      is_within_limit(full)) {
    return full;
  }
  Megahertz low = gpu.clock * gpu.power.lowest_clock_share;
  Megahertz high = gpu.clock;
  for (int step = 0; step < kBisections; ++step) {
    const Megahertz middle = (low + high) / 2;
    (is_within_limit(operating_point(gpu, activity, middle)) ? low : high) = middle;
  }
  return operating_point(gpu, activity, low);
}

}  // namespace warpglass::timing
