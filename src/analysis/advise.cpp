// Suggesting what to change, with the gain to expect.

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/timed_launch.h"
#include "timing/cache.h"

namespace warpglass::analysis {
namespace {

using machine::Action;

constexpr double kLeastSpeedup = 1.05;
constexpr size_t kMostAdvice = 4;

struct LineCounts {
  double shared_passes = 0;
  double conflicts = 0;
  double moved_bytes = 0;
  double used_bytes = 0;
  double local_bytes = 0;
  double spilled_bytes = 0;
  double atomics = 0;
};

class Adviser {
 public:
  Adviser(const TimedLaunch& timed, LaunchProfile& profile)
      : timed_(timed), gpu_(timed.gpu), profile_(profile) {}

  void advise() {
    count_by_line();
    for (const auto& [place, counts] : lines_) advise_on_line(place, counts);
    advise_on_spills();
    advise_on_parallelism();
    std::ranges::stable_sort(profile_.advice, std::greater(), &Advice::speedup);
    if (profile_.advice.size() > kMostAdvice) profile_.advice.resize(kMostAdvice);
  }

 private:
  using Place = std::pair<std::string, unsigned>;

  void count_by_line() {
    for (size_t index = 0; index < timed_.program.operations.size(); ++index) {
      const machine::Operation& operation = timed_.program.operations[index];
      const OperationCounts& counts = timed_.measurement.counts.operations[index];
      if (counts.shared_passes == 0 && counts.sectors == 0) continue;
      const double moved = static_cast<double>(counts.sectors) * timing::kSectorBytes;
      for (LineCounts* sum : {&all_, &lines_[timed_.place_of(index)]}) {
        sum->shared_passes += static_cast<double>(counts.shared_passes);
        sum->conflicts += static_cast<double>(counts.bank_conflicts);
        sum->moved_bytes += moved;
        const bool is_plain = !operation.traits.local && operation.action != Action::Atomic;
        sum->used_bytes += is_plain ? std::min(static_cast<double>(counts.bytes), moved) : moved;
        if (operation.traits.local) {
          (operation.traits.spills ? sum->spilled_bytes : sum->local_bytes) += moved;
        }
        if (operation.action == Action::Atomic) sum->atomics += moved;
      }
    }
  }

  /// The gain if `share` of the load on these resources went away, until another one limits.
  double speedup(std::initializer_list<Limiter> relieved, double share) const {
    double before = 0;
    double after = 0;
    for (size_t index = 0; index < kLimiterKinds; ++index) {
      const bool is_relieved = std::ranges::count(relieved, static_cast<Limiter>(index)) != 0;
      before = std::max(before, profile_.utilisation[index]);
      after = std::max(after, profile_.utilisation[index] * (is_relieved ? 1 - share : 1));
    }
    return with_overhead(1 - before + after);
  }

  /// The gain if the kernel itself took this share of its time.
  double with_overhead(double time_share) const {
    const double fixed = gpu_.launch.overhead / profile_.time;
    return 1 / (fixed + (1 - fixed) * std::max(time_share, 0.01));
  }

  void add(const Place& place, double gain, std::string text) {
    if (gain >= kLeastSpeedup) {
      profile_.advice.push_back({std::move(text), place.first, place.second, gain});
    }
  }

  void advise_on_line(const Place& place, const LineCounts& line) {
    if (line.conflicts > 0) {
      add(place, speedup({Limiter::Shared}, line.conflicts / all_.shared_passes),
          fmt::format(
              "Bank conflicts, {:.0f}-way on average: pad the array or change its indexing.",
              line.shared_passes / (line.shared_passes - line.conflicts)));
    }
    const auto memory_speedup = [&](double bytes) {
      // What misses the caches is wasted only if no neighbour uses it, so DRAM is relieved only
      // when it moves more than the threads asked for.
      const bool wastes_dram = profile_.dram_traffic > profile_.requested_bytes;
      const double share = bytes / all_.moved_bytes;
      return wastes_dram ? speedup({Limiter::L1, Limiter::L2, Limiter::Dram}, share)
                         : speedup({Limiter::L1, Limiter::L2}, share);
    };
    if (line.used_bytes < 0.75 * line.moved_bytes) {
      add(place, memory_speedup(line.moved_bytes - line.used_bytes),
          fmt::format("Uncoalesced access uses {:.0f}% of the bytes that it moves: give "
                      "neighbouring threads neighbouring addresses.",
                      100 * line.used_bytes / line.moved_bytes));
    }
    if (line.local_bytes > 0) {
      add(place, memory_speedup(line.local_bytes),
          "An array lives in local memory: index it with constants, or move it to shared memory.");
    }
    if (line.atomics > 0) {
      add(place, speedup({Limiter::Atomics, Limiter::L2}, line.atomics / all_.moved_bytes),
          "Atomics queue at the L2: combine within a warp or in shared memory first.");
    }
  }

  void advise_on_spills() {
    if (all_.spilled_bytes == 0) return;
    const double share = all_.spilled_bytes / all_.moved_bytes;
    add({}, speedup({Limiter::L1, Limiter::L2, Limiter::Dram}, share),
        fmt::format("About {} registers spill to local memory: loosen __launch_bounds__, or keep "
                    "fewer values alive.",
                    timed_.program.spilled_registers));
  }

  void advise_on_parallelism() {
    const double busiest = std::ranges::max(profile_.utilisation);
    const double blocks = static_cast<double>(timed_.launch.grid.count());
    const gpu::Occupancy& occupancy = profile_.occupancy;
    if (profile_.limiter == Limiter::Launch) {
      const double fixed = gpu_.launch.overhead / profile_.time;
      return add({}, 1 / std::max(1 - fixed, 0.1),
                 "Do more work in each launch and each block, or join this kernel with the next.");
    }
    if (blocks < gpu_.units) {
      const double shared_use =
          std::max(profile_.utilisation[static_cast<size_t>(Limiter::Dram)], blocks / gpu_.units);
      return add({}, with_overhead(shared_use),
                 fmt::format("{} of {} {}s have no block: launch more blocks.", gpu_.units - blocks,
                             gpu_.units, gpu_.unit.name));
    }
    const bool waits = profile_.limiter == Limiter::Latency || profile_.limiter == Limiter::Barrier;
    if (!waits) return;
    const double resident = std::min<double>(blocks / gpu_.units, occupancy.blocks_per_unit);
    const double fraction = resident * occupancy.waves_per_block / gpu_.waves_per_unit();
    constexpr std::array<std::string_view, 4> kCures = {
        "the block's size: choose one that divides a unit's waves",
        "the number of blocks: make them larger", "registers: use fewer, or set __launch_bounds__",
        "shared memory: use less for each block"};
    const std::string_view cure = resident < occupancy.blocks_per_unit
                                      ? "the grid's size: launch more threads"
                                      : kCures[static_cast<size_t>(occupancy.limiter)];
    add({}, with_overhead(std::max(busiest, fraction)),
        fmt::format("Occupancy is held at {:.0f}% by {}.", 100 * fraction, cure));
  }

  const TimedLaunch& timed_;
  const gpu::Description& gpu_;
  LaunchProfile& profile_;
  std::map<Place, LineCounts> lines_;
  LineCounts all_;
};

}  // namespace

void advise(const TimedLaunch& timed, LaunchProfile& profile) { Adviser(timed, profile).advise(); }

}  // namespace warpglass::analysis
