// What might be changed in a kernel, with a first estimate of each gain.

#include "analysis/mends.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "analysis/habits.h"
#include "analysis/variants.h"
#include "exec/kernel.h"
#include "timing/cache.h"

namespace warpglass::analysis {
namespace {

using machine::Action;
using machine::Operation;
using Place = std::pair<std::string, unsigned>;

/// An access that uses less of what it moves, or a warp fewer of its lanes, is worth a word.
constexpr double kWastefulShare = 0.75;
/// Atomics that keep no slice of the L2 this busy are spread too widely to be combined.
constexpr double kContendedShare = 0.3;

/// What some operations add up to.
struct Tally {
  double shared_passes = 0;
  double conflicts = 0;
  double moved_bytes = 0;
  double used_bytes = 0;
  double executions = 0;
  double cycles = 0;  ///< Of the waves that issued them or waited for them.
  Place costliest;
  double most_cycles = 0;
};

class MendFinder {
 public:
  MendFinder(const TimedLaunch& timed, const LaunchProfile& profile)
      : timed_(timed),
        gpu_(timed.gpu),
        profile_(profile),
        all_(tally([](size_t) { return true; })) {}

  std::vector<Mend> find() {
    mend_conflicts();
    mend_coalescing();
    mend_atomics();
    mend_local_arrays();
    mend_spills();
    for (const Accumulator& accumulator : find_accumulators(*timed_.launch.kernel))
      mend_accumulator(accumulator);
    mend_precision();
    mend_divergence();
    mend_launch();
    if (!mend_small_grid()) mend_idle_units();
    mend_occupancy();
    std::ranges::stable_sort(mends_, std::greater(),
                             [](const Mend& mend) { return mend.advice.speedup; });
    return std::move(mends_);
  }

 private:
  const Operation& operation(size_t index) const { return timed_.program.operations[index]; }
  const OperationCounts& counts(size_t index) const {
    return timed_.measurement.counts.operations[index];
  }
  double stalled(Stall stall) const { return profile_.stalls[static_cast<size_t>(stall)]; }
  double use_of(Limiter limiter) const {
    return profile_.utilisation[static_cast<size_t>(limiter)];
  }

  Tally tally(const OperationFilter& chosen) const {
    Tally sum;
    std::map<Place, double> by_place;
    for (size_t index = 0; index < timed_.program.operations.size(); ++index) {
      const OperationCounts& own = counts(index);
      if (own.executions() == 0 || !chosen(index)) continue;
      const auto cycles = static_cast<double>(std::reduce(own.cycles.begin(), own.cycles.end()));
      sum.shared_passes += static_cast<double>(own.shared_passes);
      sum.conflicts += static_cast<double>(own.bank_conflicts);
      sum.moved_bytes += static_cast<double>(own.sectors * timing::kSectorBytes);
      sum.used_bytes += static_cast<double>(own.bytes);
      sum.executions += static_cast<double>(own.executions());
      sum.cycles += cycles;
      const Place place = timed_.place_of(index);
      by_place[place] += cycles;
      if (by_place[place] <= sum.most_cycles) continue;
      sum.most_cycles = by_place[place];
      sum.costliest = place;
    }
    return sum;
  }

  /// The gain if `share` of the load on these resources went away, until another one limits; or,
  /// while none does, if `waits` of the waves' time did.
  double gain(std::initializer_list<Limiter> relieved, double share, double waits) const {
    double before = 0;
    double after = 0;
    for (size_t index = 0; index < kLimiterKinds; ++index) {
      const bool is_relieved = std::ranges::count(relieved, static_cast<Limiter>(index)) != 0;
      before = std::max(before, profile_.utilisation[index]);
      after = std::max(after, profile_.utilisation[index] * (is_relieved ? 1 - share : 1));
    }
    return with_overhead(std::min(1 - before + after, std::max(after, 1 - waits)));
  }

  /// The gain if the kernel itself took this share of its time.
  double with_overhead(double time_share) const {
    const double fixed = gpu_.launch.overhead / profile_.time;
    return 1 / (fixed + (1 - fixed) * std::max(time_share, 0.01));
  }

  double memory_gain(const Tally& some, double wasted_share) const {
    const double share = wasted_share * some.moved_bytes / std::max(all_.moved_bytes, 1.0);
    const double waits = wasted_share * some.cycles / all_.cycles;
    // What misses the caches is wasted only if no neighbour uses it, so DRAM is relieved only
    // when it moves more than the threads asked for.
    return profile_.dram_traffic > profile_.requested_bytes
               ? gain({Limiter::L1, Limiter::L2, Limiter::Crossbar, Limiter::Dram}, share, waits)
               : gain({Limiter::L1, Limiter::L2, Limiter::Crossbar}, share, waits);
  }

  void add(std::string kind, const Place& place, double speedup, std::string text,
           std::function<timing::Variant()> make_variant = {}) {
    mends_.push_back({{std::move(kind), std::move(text), place.first, place.second, speedup},
                      std::move(make_variant)});
  }

  /// The finder is gone by the time that a variant is made, so the filter is worked out now.
  OperationFilter fixed(const OperationFilter& chosen) const {
    std::vector<bool> answers(timed_.program.operations.size());
    for (size_t index = 0; index < answers.size(); ++index) answers[index] = chosen(index);
    return [answers](size_t index) { return answers[index]; };
  }

  auto idealised(const OperationFilter& chosen) const {
    return [&timed = timed_, chosen = fixed(chosen)] { return with_ideal_accesses(timed, chosen); };
  }

  /// One layout is behind most of a kernel's conflicts, so they are mended together.
  void mend_conflicts() {
    const auto conflicts = [&](size_t index) { return counts(index).bank_conflicts != 0; };
    const Tally some = tally(conflicts);
    if (some.conflicts == 0) return;
    const double waits = some.cycles / all_.cycles * some.conflicts / some.shared_passes;
    add("conflicts", some.costliest,
        gain({Limiter::Shared, Limiter::L1}, some.conflicts / all_.shared_passes, waits),
        fmt::format("Bank conflicts, {:.0f}-way on average: pad the array or change its indexing.",
                    some.shared_passes / (some.shared_passes - some.conflicts)),
        idealised(conflicts));
  }

  void mend_coalescing() {
    const auto wastes = [&](size_t index) {
      const OperationCounts& own = counts(index);
      const bool is_plain =
          is_among(operation(index).action, Action::Load, Action::Store, Action::AsyncCopy) &&
          !operation(index).traits.local;
      // A few lanes must still take a whole sector.
      return is_plain && own.sectors > own.executions() &&
             static_cast<double>(own.bytes) <
                 kWastefulShare * static_cast<double>(own.sectors * timing::kSectorBytes);
    };
    const Tally some = tally(wastes);
    if (some.moved_bytes == 0) return;
    const double used = some.used_bytes / some.moved_bytes;
    add("coalescing", some.costliest, memory_gain(some, 1 - used),
        fmt::format("Uncoalesced access uses {:.0f}% of the bytes that it moves: give "
                    "neighbouring threads neighbouring addresses.",
                    100 * used),
        idealised(wastes));
  }

  void mend_atomics() {
    if (use_of(Limiter::Atomics) < kContendedShare) return;
    const auto is_global = [&](size_t index) {
      return operation(index).action == Action::Atomic && counts(index).sectors != 0;
    };
    const Tally some = tally(is_global);
    add("atomics", some.costliest,
        gain({Limiter::Atomics, Limiter::L2, Limiter::Crossbar}, 1, some.cycles / all_.cycles),
        "Atomics queue at the L2: combine within a warp or in shared memory first.",
        idealised(is_global));
  }

  void mend_local_arrays() {
    const auto is_array = [&](size_t index) {
      return operation(index).traits.local && !operation(index).traits.spills;
    };
    const Tally some = tally(is_array);
    if (some.moved_bytes == 0) return;
    add("local_array", some.costliest, memory_gain(some, 1),
        "An array lives in local memory: index it with constants, or move it to shared memory.",
        [&timed = timed_, chosen = fixed(is_array)] { return without_operations(timed, chosen); });
  }

  void mend_spills() {
    const auto spills = [&](size_t index) -> bool { return operation(index).traits.spills; };
    const Tally some = tally(spills);
    if (some.moved_bytes == 0) return;
    gpu::BlockNeeds needs = timed_.needs;
    needs.registers_per_thread =
        std::min(needs.registers_per_thread + timed_.program.spilled_registers,
                 gpu_.limits.registers_per_thread);
    if (gpu::occupancy(gpu_, needs).blocks_per_unit == 0) needs = timed_.needs;
    add("spills", {}, memory_gain(some, 1),
        fmt::format("About {} registers spill to local memory: loosen __launch_bounds__, or keep "
                    "fewer values alive.",
                    timed_.program.spilled_registers),
        [&timed = timed_, chosen = fixed(spills), needs] {
          timing::Variant variant = without_operations(timed, chosen);
          variant.needs = needs;
          return variant;
        });
  }

  void mend_accumulator(const Accumulator& accumulator) {
    std::set<uint32_t> lines;
    for (const ptx::Instruction* instruction : accumulator) lines.insert(instruction->ptx_line);
    const Tally some = tally([&](size_t index) {
      return operation(index).action == Action::Store &&
             lines.contains(timed_.program.origins[index].ptx_line);
    });
    // The word is stored once in any case.
    const double warps =
        static_cast<double>(timed_.launch.grid.count() * profile_.occupancy.waves_per_block);
    if (some.moved_bytes == 0 || some.executions * timed_.measurement.scale < 2 * warps) return;
    // The compiler cannot move loads past a store that may change them, so each waits alone.
    const double share = some.moved_bytes / all_.moved_bytes;
    const double waits =
        stalled(Stall::Memory) * (1 - 1.0 / std::max(gpu_.compiler.unrolled_copies, 1U));
    add("store_in_loop", some.costliest,
        gain({Limiter::L1, Limiter::L2, Limiter::Crossbar}, share, waits),
        "A sum is stored to global memory in every turn of the loop: keep it in a register, and "
        "store it once after the loop.",
        [&timed = timed_, accumulator] { return without_instructions(timed, accumulator); });
  }

  void mend_precision() {
    const ptx::Instruction* conversion = find_stray_double(*timed_.launch.kernel);
    const Tally some =
        tally([&](size_t index) { return operation(index).pipe == gpu::PipeKind::Fp64; });
    if (conversion == nullptr || some.executions == 0) return;
    add("precision", some.costliest,
        gain({Limiter::Fp64, Limiter::Special}, 1, some.cycles / all_.cycles),
        "Floats are worked on in double precision: write constants as 0.5f, and call sqrtf for "
        "sqrt.",
        [&timed = timed_] { return in_single_precision(timed); });
  }

  void mend_divergence() {
    const auto threads = static_cast<double>(timed_.launch.block.count());
    const double used = profile_.active_lanes * profile_.occupancy.waves_per_block / threads;
    if (used >= kWastefulShare) return;
    std::vector<bool> is_thin(timed_.program.operations.size());
    for (machine::BlockId id = 0; id < timed_.program.blocks.size(); ++id) {
      const timing::BlockCounts& visits = timed_.measurement.counts.blocks[id];
      const machine::Block& block = timed_.program.blocks[id];
      if (block.accesses != 0 ||
          static_cast<double>(visits.lanes) >=
              kWastefulShare * gpu::kWarpSize * static_cast<double>(visits.passes))
        continue;
      for (const machine::Schedule schedule : {block.once, block.unrolled})
        std::fill_n(is_thin.begin() + schedule.begin, schedule.size(), true);
    }
    const Tally some = tally([&](size_t index) -> bool { return is_thin[index]; });
    if (some.executions == 0) return;
    using enum Limiter;
    add("divergence", some.costliest,
        gain({Issue, Fp32, Fp64, Integer, Special}, (1 - used) * some.executions / all_.executions,
             (1 - used) * some.cycles / all_.cycles),
        fmt::format(
            "Divergence leaves {:.0f} of {} lanes active: give the threads of a warp the same "
            "branches and loop counts.",
            profile_.active_lanes, gpu_.unit.wave_width),
        [&timed = timed_] {
          timing::Variant variant = unchanged(timed);
          variant.relief.regroups_lanes = true;
          return variant;
        });
  }

  void mend_launch() {
    if (profile_.limiter != Limiter::Launch) return;
    const double fixed = gpu_.launch.overhead / profile_.time;
    const double speedup = std::max(1 / std::max(1 - fixed, 0.1), gain({Limiter::Launch}, 1, 0));
    add("launch", {}, speedup,
        "Do more work in each launch and each block, or join this kernel with the next.");
  }

  /// With more blocks, each thread of a grid-stride loop has fewer turns to wait through.
  bool mend_small_grid() {
    const exec::Launch& launch = timed_.launch;
    const auto blocks = static_cast<double>(launch.grid.count());
    const bool has_time_to_spare = profile_.limiter == Limiter::Latency || blocks < gpu_.units;
    if (!has_time_to_spare || launch.cooperative || !strides_over_grid(*launch.kernel))
      return false;
    const auto& visits = timed_.measurement.counts.blocks;
    const double turns =
        static_cast<double>(std::ranges::max(visits, {}, &timing::BlockCounts::passes).passes) /
        (blocks * profile_.occupancy.waves_per_block);
    const double room = gpu_.units * profile_.occupancy.blocks_per_unit / blocks;
    const double growth = std::min(turns, room);
    if (growth < 2) return false;
    using enum Limiter;
    const double busy = std::ranges::max(profile_.utilisation) * std::min(blocks / gpu_.units, 1.0);
    add("idle_units", {},
        with_overhead(std::max({1 / growth, busy, use_of(Dram), use_of(L2), use_of(Atomics)})),
        fmt::format("The kernel strides over a grid of {}, where the GPU holds {:.0f} blocks at "
                    "once: launch more blocks.",
                    launch.grid.count(), room * blocks));
    return true;
  }

  /// The same threads in more blocks no longer queue behind each other, but wait as long as ever.
  void mend_idle_units() {
    const uint64_t blocks = timed_.launch.grid.count();
    const auto warps =
        static_cast<unsigned>(divide_rounding_up(timed_.launch.block.count(), gpu::kWarpSize));
    const auto parts = static_cast<unsigned>(std::min<uint64_t>(gpu_.units / blocks, warps));
    if (parts < 2 || timed_.launch.cluster.count() > 1) return;
    const double queueing =
        stalled(Stall::NotSelected) + stalled(Stall::PipeBusy) + stalled(Stall::MemoryQueue);
    const double busy = std::ranges::max(profile_.utilisation);
    const double shared = std::max(use_of(Limiter::Dram), use_of(Limiter::Atomics));
    add("idle_units", {},
        with_overhead(std::max(1 - std::max(queueing, busy * busy) * (1 - 1.0 / parts), shared)),
        fmt::format("{} of {} {}s have no block: launch more blocks, of {} threads each.",
                    gpu_.units - blocks, gpu_.units, gpu_.unit.name,
                    divide_rounding_up(warps, parts) * gpu::kWarpSize),
        [&timed = timed_, kept = divide_rounding_up(warps, parts)] {
          timing::Variant variant = unchanged(timed);
          variant.relief.timed_warps = kept;
          return variant;
        });
    mends_.back().least_time = profile_.time / with_overhead(shared);
  }

  void mend_occupancy() {
    const gpu::Occupancy& occupancy = profile_.occupancy;
    const double blocks = static_cast<double>(timed_.launch.grid.count()) / gpu_.units;
    if (!is_among(profile_.limiter, Limiter::Latency, Limiter::Barrier) ||
        blocks <= occupancy.blocks_per_unit)
      return;
    gpu::BlockNeeds needs = timed_.needs;
    std::string_view cure;
    switch (occupancy.limiter) {
      case gpu::OccupancyLimiter::Waves:
        cure = "the block's size: choose one that divides a unit's waves";
        break;
      case gpu::OccupancyLimiter::Blocks: cure = "the number of blocks: make them larger"; break;
      case gpu::OccupancyLimiter::Registers:
        cure = "registers: use fewer, or set __launch_bounds__";
        needs.registers_per_thread /= 2;
        break;
      case gpu::OccupancyLimiter::Shared:
        cure = "shared memory: use less for each block";
        needs.shared = Bytes(0);
        break;
    }
    const double fraction = static_cast<double>(occupancy.waves_per_unit) / gpu_.waves_per_unit();
    const double least = std::max(
        {std::ranges::max(profile_.utilisation), fraction, occupancy.blocks_per_unit / blocks});
    add("occupancy", {}, with_overhead(least),
        fmt::format("Occupancy is held at {:.0f}% by {}.", 100 * fraction, cure));
    if (gpu::occupancy(gpu_, needs).blocks_per_unit == occupancy.blocks_per_unit) return;
    mends_.back().make_variant = [&timed = timed_, needs] {
      return timing::Variant{timed.program, needs};
    };
  }

  const TimedLaunch& timed_;
  const gpu::Description& gpu_;
  const LaunchProfile& profile_;
  const Tally all_;
  std::vector<Mend> mends_;
};

}  // namespace

std::vector<Mend> find_mends(const TimedLaunch& timed, const LaunchProfile& profile) {
  return MendFinder(timed, profile).find();
}

}  // namespace warpglass::analysis
