// Naming what limits a launch.

#include <fmt/core.h>

#include <algorithm>

#include "analysis/timed_launch.h"

namespace warpglass::analysis {
namespace {

using gpu::PipeKind;
using machine::Operation;

/// A resource that is busy for less of the time than this is not what the launch waits for.
constexpr double kSaturated = 0.6;
/// Issue slots are always busy when a pipe is, so work that takes this share is named.
constexpr double kPipeShareOfIssue = 0.75;

constexpr size_t at(Limiter limiter) { return static_cast<size_t>(limiter); }

Limiter limiter_of(PipeKind pipe) {
  switch (pipe) {
    case PipeKind::Fp32:
    case PipeKind::Fp16: return Limiter::Fp32;
    case PipeKind::Fp64: return Limiter::Fp64;
    case PipeKind::Special:
    case PipeKind::Convert: return Limiter::Special;
    case PipeKind::Matrix: return Limiter::Matrix;
    case PipeKind::Scalar: return Limiter::Issue;
    default: return Limiter::Integer;
  }
}

/// Each port's load goes to the kind of work that takes most of it.
void add_pipes(const TimedLaunch& timed, double unit_cycles, LaunchProfile& profile) {
  const gpu::Description& gpu = timed.gpu;
  std::array<std::array<double, kLimiterKinds>, gpu::kPipeKinds> busy{};
  for (size_t index = 0; index < timed.program.operations.size(); ++index) {
    const Operation& operation = timed.program.operations[index];
    if (!machine::is_pipe(operation.port)) continue;
    const int64_t executions = timed.measurement.counts.operations[index].executions();
    busy[operation.port][at(limiter_of(operation.pipe))] +=
        static_cast<double>(executions * operation.occupancy) * timed.measurement.scale;
  }
  for (size_t port = 0; port < gpu::kPipeKinds; ++port) {
    double total = 0;
    for (const double cycles : busy[port]) total += cycles;
    const unsigned copies = gpu.pipes[port].pooled ? 1 : gpu.unit.schedulers;
    double& share = profile.utilisation[std::ranges::max_element(busy[port]) - busy[port].begin()];
    share = std::max(share, total / copies / unit_cycles);
  }
}

void add_utilisation(const TimedLaunch& timed, LaunchProfile& profile) {
  const gpu::Description& gpu = timed.gpu;
  const Measurement& measured = timed.measurement;
  const double cycles = std::max(measured.cycles, 1.0);
  const double blocks = static_cast<double>(timed.launch.grid.count());
  const double unit_cycles = cycles * std::min<double>(gpu.units, blocks);
  const auto of_units = [&](double busy) { return busy * measured.scale / unit_cycles; };
  auto& use = profile.utilisation;
  use[at(Limiter::Dram)] = measured.memory.dram_busy / cycles;
  use[at(Limiter::L2)] = measured.memory.l2_busy / cycles;
  use[at(Limiter::Crossbar)] =
      of_units(std::max(measured.load.crossbar, measured.load.copy_engine));
  use[at(Limiter::HostLink)] = measured.memory.host_busy / cycles;
  use[at(Limiter::Atomics)] = measured.memory.atomic_busy / cycles;
  use[at(Limiter::L1)] = of_units(measured.load.l1);
  use[at(Limiter::Shared)] = of_units(measured.load.shared);
  if (gpu.shared.uses_l1_path) {
    const auto [less, more] = std::minmax(use[at(Limiter::L1)], use[at(Limiter::Shared)]);
    use[at(&more == &use[at(Limiter::L1)] ? Limiter::L1 : Limiter::Shared)] += less;
  }
  use[at(Limiter::Shared)] = std::max(use[at(Limiter::Shared)], of_units(measured.load.network));
  use[at(Limiter::Texture)] = of_units(measured.load.texture);
  use[at(Limiter::Barrier)] = of_units(measured.load.barrier);
  use[at(Limiter::Launch)] = blocks / gpu.launch.blocks_per_clock / cycles;
  use[at(Limiter::Issue)] = timed.sum([](const Operation& operation,
                                         const OperationCounts& counts) {
    return counts.executions() * operation.issue;
  }) / gpu.unit.schedulers / unit_cycles;
  add_pipes(timed, unit_cycles, profile);
  for (double& share : use) share = std::min(share, 1.0);
}

double stalled(const LaunchProfile& profile, Stall stall) {
  return profile.stalls[static_cast<size_t>(stall)];
}

/// The kind of arithmetic that takes nearly all the issue slots, if one does.
Limiter cause_of_issue(const TimedLaunch& timed) {
  std::array<double, kLimiterKinds> slots{};
  double total = 0;
  for (size_t index = 0; index < timed.program.operations.size(); ++index) {
    const Operation& operation = timed.program.operations[index];
    const auto taken = static_cast<double>(timed.measurement.counts.operations[index].executions() *
                                           operation.issue);
    total += taken;
    if (machine::is_pipe(operation.port)) slots[at(limiter_of(operation.pipe))] += taken;
  }
  const auto* most = std::ranges::max_element(slots);
  return *most >= total * kPipeShareOfIssue ? static_cast<Limiter>(most - slots.begin())
                                            : Limiter::Issue;
}

Limiter choose_limiter(const TimedLaunch& timed, const LaunchProfile& profile) {
  if (timed.gpu.launch.overhead * 2 > profile.time) return Limiter::Launch;
  const auto& use = profile.utilisation;
  const auto busiest = static_cast<Limiter>(std::ranges::max_element(use) - use.begin());
  // Waves that mostly queue for something are not short of work to hide latency with.
  const double queueing = stalled(profile, Stall::NotSelected) + stalled(profile, Stall::PipeBusy) +
                          stalled(profile, Stall::MemoryQueue);
  if (use[at(busiest)] < kSaturated && queueing < 0.5) {
    const bool is_barrier = stalled(profile, Stall::Barrier) == std::ranges::max(profile.stalls);
    return is_barrier ? Limiter::Barrier : Limiter::Latency;
  }
  // While DRAM is saturated, its fills and write-backs are what keeps the L2 busy.
  if (is_among(busiest, Limiter::L2, Limiter::Crossbar) && use[at(Limiter::Dram)] >= kSaturated)
    return Limiter::Dram;
  if (busiest == Limiter::Crossbar) return Limiter::L2;
  return busiest == Limiter::Issue ? cause_of_issue(timed) : busiest;
}

/// Empty for time in which a wave is not waiting for anything to end.
std::string_view cause_of(Stall stall) {
  switch (stall) {
    case Stall::Issued:
    case Stall::NotSelected: break;
    case Stall::Dependence: return "waiting for earlier arithmetic";
    case Stall::Memory: return "waiting for memory";
    case Stall::Shared: return "waiting for shared memory";
    case Stall::PipeBusy: return "waiting for a pipe";
    case Stall::MemoryQueue: return "queueing for memory";
    case Stall::Barrier: return "at barriers";
    case Stall::Branch: return "on branches";
    case Stall::Fetch: return "waiting for instructions";
    case Stall::Clause: return "switching between ALU and fetch clauses";
    case Stall::Tokens: return "out of scoreboard tokens";
    case Stall::BulkCopy: return "waiting for bulk copies";
    case Stall::Product: return "waiting for matrix products";
    case Stall::Mbarrier: return "waiting for other waves at mbarriers";
  }
  return {};
}

/// "40% of their time waiting for memory"
std::string longest_wait(const std::array<double, kStallKinds>& shares) {
  auto main = static_cast<size_t>(Stall::Dependence);
  for (size_t stall = 0; stall < kStallKinds; ++stall) {
    if (!cause_of(static_cast<Stall>(stall)).empty() && shares[stall] > shares[main]) main = stall;
  }
  return fmt::format("{:.0f}% of their time {}", 100 * shares[main],
                     cause_of(static_cast<Stall>(main)));
}

std::string latency_sentence(const LaunchProfile& profile) {
  return fmt::format("Too little work is in flight to hide latency: waves spend {}.",
                     longest_wait(profile.stalls));
}

std::string pipeline_sentences(const TimedLaunch& timed, const LaunchProfile& profile) {
  std::string text;
  if (timed.program.has_products && profile.limiter != Limiter::Matrix) {
    text += fmt::format(" The tensor cores are busy {:.0f}% of the time.",
                        100 * profile.utilisation[at(Limiter::Matrix)]);
  }
  if (profile.role_stalls.size() < 2) return text;
  const auto& consumers = profile.role_stalls.at(timing::Role::Consumer);
  return text + fmt::format(
                    " Producers spend {}. Consumers spend {:.0f}% waiting for data, and {:.0f}% "
                    "for their products.",
                    longest_wait(profile.role_stalls.at(timing::Role::Producer)),
                    100 * (consumers[static_cast<size_t>(Stall::BulkCopy)] +
                           consumers[static_cast<size_t>(Stall::Mbarrier)]),
                    100 * consumers[static_cast<size_t>(Stall::Product)]);
}

std::string sentence_for(const TimedLaunch& timed, const LaunchProfile& profile) {
  const double busy = 100 * profile.utilisation[at(profile.limiter)];
  const auto is_busy = [&](std::string_view what) {
    return fmt::format("{} busy {:.0f}% of the time.", what, busy);
  };
  switch (profile.limiter) {
    case Limiter::Dram: return is_busy("DRAM bandwidth is the limit: its channels are");
    case Limiter::L2:
    case Limiter::Crossbar:
      if (100 * profile.utilisation[at(Limiter::Crossbar)] <= busy)
        return is_busy("Traffic to the L2 is the limit: its slices are");
      return fmt::format(
          "Traffic to the L2 is the limit: the crossbar's ports of the units with blocks are busy "
          "{:.0f}% of the time.",
          100 * profile.utilisation[at(Limiter::Crossbar)]);
    case Limiter::HostLink: return is_busy("The data is in the host's memory: the link to it is");
    case Limiter::L1: return is_busy("The first cache's throughput is the limit: it is");
    case Limiter::Shared:
      if (timed.measurement.load.network > timed.measurement.load.shared)
        return is_busy("Other blocks' shared memory is the limit: the network between units is");
      return is_busy("Shared memory's throughput is the limit: its banks are");
    case Limiter::Texture: return is_busy("Texture filtering is the limit: its units are");
    case Limiter::Atomics: return is_busy("Atomics queue at the L2: the hottest slice is");
    case Limiter::Fp32: return is_busy("FP32 or FP16 arithmetic is the limit: its pipe is");
    case Limiter::Fp64: return is_busy("FP64 arithmetic is the limit: its pipe is");
    case Limiter::Integer:
      return is_busy("Integer arithmetic and logic are the limit: their pipe is");
    case Limiter::Special:
      return is_busy("Special functions and conversions are the limit: their pipe is");
    case Limiter::Matrix: return is_busy("Matrix products are the limit: their pipe is");
    case Limiter::Issue:
      return is_busy("The number of instructions is the limit: the schedulers are");
    case Limiter::Latency: return latency_sentence(profile);
    case Limiter::Barrier:
      return fmt::format("Waves wait for each other: they spend {:.0f}% of their time at barriers.",
                         100 * stalled(profile, Stall::Barrier));
    case Limiter::Launch: break;
  }
  const double fixed = timed.gpu.launch.overhead / profile.time;
  if (fixed < 0.5) return is_busy("Blocks are too short: the unit that starts them is");
  return fmt::format("The launch is too small: its fixed cost is {:.0f}% of its time.",
                     100 * fixed);
}

double share_of_gpu(const TimedLaunch& timed, const LaunchProfile& profile) {
  const auto& use = profile.utilisation;
  const double blocks_per_unit = static_cast<double>(timed.launch.grid.count()) / timed.gpu.units;
  return std::min(
      1.0, std::max({blocks_per_unit / profile.occupancy.blocks_per_unit,
                     std::ranges::max(use) * std::min(blocks_per_unit, 1.0), use[at(Limiter::Dram)],
                     use[at(Limiter::Atomics)], timed.gpu.launch.overhead / profile.time}));
}

}  // namespace

void explain(const TimedLaunch& timed, LaunchProfile& profile) {
  add_utilisation(timed, profile);
  profile.limiter = choose_limiter(timed, profile);
  profile.gpu_share = share_of_gpu(timed, profile);
  const gpu::Description& gpu = timed.gpu;
  profile.explanation = sentence_for(timed, profile) + pipeline_sentences(timed, profile);
  if (const uint64_t blocks = timed.launch.grid.count(); 2 * blocks <= gpu.units)
    profile.explanation +=
        fmt::format(" Only {} of {} {}s have a block.", blocks, gpu.units, gpu.unit.name);
  // VLIW packs all arithmetic, but dual issue pairs only simple operations.
  using enum Limiter;
  const bool is_packed =
      profile.limiter == Fp32 || (gpu.unit.slot_banks && is_among(profile.limiter, Fp64, Integer,
                                                                  Special, Matrix, Issue, Latency));
  if (gpu.unit.slots > 1 && is_packed) {
    profile.explanation +=
        fmt::format(" {} slots {:.0f}% full.", gpu.unit.slot_banks ? "VLIW" : "Dual-issue",
                    profile.counter("slots_filled_pct"));
  }
  if (timed.program.has_products && profile.clock < gpu.clock &&
      profile.clock >= gpu.warpgroup.clock && gpu.warpgroup.clock > Megahertz(0)) {
    profile.explanation += fmt::format(" The tensor cores' load lowers the clock to {:.0f} MHz.",
                                       profile.clock.count());
  } else if (profile.clock < gpu.clock) {
    profile.explanation += fmt::format(" The {:.0f} W power limit lowers the clock to {:.0f} MHz.",
                                       gpu.power.limit_watts, profile.clock.count());
  }
}

}  // namespace warpglass::analysis
