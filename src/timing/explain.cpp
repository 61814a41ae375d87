// Naming what limits a launch.

#include <fmt/core.h>

#include <algorithm>

#include "timing/findings.h"

namespace warpglass::timing {
namespace {

using gpu::PipeKind;
using lower::Operation;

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
void add_pipes(const Findings& findings, double unit_cycles, LaunchProfile& profile) {
  const gpu::Description& gpu = findings.gpu;
  std::array<std::array<double, kLimiterKinds>, gpu::kPipeKinds> busy{};
  for (size_t index = 0; index < findings.program.operations.size(); ++index) {
    const Operation& operation = findings.program.operations[index];
    if (operation.port >= lower::kGlobalPort) continue;
    const int64_t executions = findings.measurement.counts.operations[index].executions();
    busy[operation.port][at(limiter_of(operation.pipe))] +=
        static_cast<double>(executions * operation.occupancy) * findings.measurement.scale;
  }
  for (size_t port = 0; port < gpu::kPipeKinds; ++port) {
    double total = 0;
    for (const double cycles : busy[port]) total += cycles;
    const unsigned copies = gpu.pipes[port].pooled ? 1 : gpu.unit.schedulers;
    double& share = profile.utilisation[std::ranges::max_element(busy[port]) - busy[port].begin()];
    share = std::max(share, total / copies / unit_cycles);
  }
}

void add_utilisation(const Findings& findings, LaunchProfile& profile) {
  const gpu::Description& gpu = findings.gpu;
  const Measurement& measured = findings.measurement;
  const double cycles = std::max(measured.cycles, 1.0);
  const double blocks = static_cast<double>(findings.launch.grid.count());
  const double unit_cycles = cycles * std::min<double>(gpu.units, blocks);
  const auto of_units = [&](double busy) { return busy * measured.scale / unit_cycles; };
  auto& use = profile.utilisation;
  use[at(Limiter::Dram)] = measured.memory.dram_busy / cycles;
  use[at(Limiter::L2)] =
      std::max(measured.memory.l2_busy / cycles, of_units(measured.load.crossbar));
  use[at(Limiter::Atomics)] = measured.memory.atomic_busy / cycles;
  use[at(Limiter::L1)] = of_units(measured.load.l1);
  use[at(Limiter::Shared)] = of_units(measured.load.shared);
  if (gpu.shared.uses_l1_path) {
    const auto [less, more] = std::minmax(use[at(Limiter::L1)], use[at(Limiter::Shared)]);
    use[at(&more == &use[at(Limiter::L1)] ? Limiter::L1 : Limiter::Shared)] += less;
  }
  use[at(Limiter::Texture)] = of_units(measured.load.texture);
  use[at(Limiter::Barrier)] = of_units(measured.load.barrier);
  use[at(Limiter::Launch)] = blocks / gpu.launch.blocks_per_clock / cycles;
  use[at(Limiter::Issue)] = findings.sum([](const Operation& operation,
                                            const OperationCounts& counts) {
    return counts.executions() * operation.issue;
  }) / gpu.unit.schedulers / unit_cycles;
  add_pipes(findings, unit_cycles, profile);
  for (double& share : use) share = std::min(share, 1.0);
}

double stalled(const LaunchProfile& profile, Stall stall) {
  return profile.stalls[static_cast<size_t>(stall)];
}

/// The kind of arithmetic that takes nearly all the issue slots, if one does.
Limiter cause_of_issue(const Findings& findings) {
  std::array<double, kLimiterKinds> slots{};
  double total = 0;
  for (size_t index = 0; index < findings.program.operations.size(); ++index) {
    const Operation& operation = findings.program.operations[index];
    const auto taken = static_cast<double>(
        findings.measurement.counts.operations[index].executions() * operation.issue);
    total += taken;
    if (operation.port < lower::kGlobalPort) slots[at(limiter_of(operation.pipe))] += taken;
  }
  const auto* most = std::ranges::max_element(slots);
  return *most >= total * kPipeShareOfIssue ? static_cast<Limiter>(most - slots.begin())
                                            : Limiter::Issue;
}

Limiter choose_limiter(const Findings& findings, const LaunchProfile& profile) {
  if (findings.gpu.launch.overhead * 2 > profile.time) return Limiter::Launch;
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
  if (busiest == Limiter::L2 && use[at(Limiter::Dram)] >= kSaturated) return Limiter::Dram;
  return busiest == Limiter::Issue ? cause_of_issue(findings) : busiest;
}

std::string latency_sentence(const LaunchProfile& profile) {
  const size_t main =
      std::max_element(profile.stalls.begin() + 2, profile.stalls.end()) - profile.stalls.begin();
  constexpr std::array<std::string_view, kStallKinds> kCauses = {
      "",
      "",
      "waiting for earlier arithmetic",
      "waiting for memory",
      "waiting for shared memory",
      "waiting for a pipe",
      "queueing for memory",
      "at barriers",
      "on branches",
      "waiting for instructions",
      "switching between ALU and fetch clauses",
      "out of scoreboard tokens"};
  return fmt::format(
      "Too little work is in flight to hide latency: waves spend {:.0f}% of their time {}.",
      100 * profile.stalls[main], kCauses[main]);
}

std::string sentence_for(const Findings& findings, const LaunchProfile& profile) {
  const double busy = 100 * profile.utilisation[at(profile.limiter)];
  const auto is_busy = [&](std::string_view what) {
    return fmt::format("{} busy {:.0f}% of the time.", what, busy);
  };
  switch (profile.limiter) {
    case Limiter::Dram: return is_busy("DRAM bandwidth is the limit: its channels are");
    case Limiter::L2:
      return is_busy("Traffic to the L2 is the limit: its slices or the crossbar are");
    case Limiter::L1: return is_busy("The first cache's throughput is the limit: it is");
    case Limiter::Shared: return is_busy("Shared memory's throughput is the limit: its banks are");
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
  const double fixed = findings.gpu.launch.overhead / profile.time;
  if (fixed < 0.5) return is_busy("Blocks are too short: the unit that starts them is");
  return fmt::format("The launch is too small: its fixed cost is {:.0f}% of its time.",
                     100 * fixed);
}

double share_of_gpu(const Findings& findings, const LaunchProfile& profile) {
  const auto& use = profile.utilisation;
  const double blocks_per_unit =
      static_cast<double>(findings.launch.grid.count()) / findings.gpu.units;
  return std::min(
      1.0, std::max({blocks_per_unit / profile.occupancy.blocks_per_unit,
                     std::ranges::max(use) * std::min(blocks_per_unit, 1.0), use[at(Limiter::Dram)],
                     use[at(Limiter::Atomics)], findings.gpu.launch.overhead / profile.time}));
}

}  // namespace

void explain(const Findings& findings, LaunchProfile& profile) {
  add_utilisation(findings, profile);
  profile.limiter = choose_limiter(findings, profile);
  profile.gpu_share = share_of_gpu(findings, profile);
  profile.explanation = sentence_for(findings, profile);
  const gpu::Description& gpu = findings.gpu;
  // VLIW packs all arithmetic, but dual issue pairs only simple operations.
  const Limiter last_packed = gpu.unit.slot_banks ? Limiter::Latency : Limiter::Fp32;
  if (gpu.unit.slots > 1 && profile.limiter >= Limiter::Fp32 && profile.limiter <= last_packed) {
    profile.explanation +=
        fmt::format(" {} slots {:.0f}% full.", gpu.unit.slot_banks ? "VLIW" : "Dual-issue",
                    profile.counter("slots_filled_pct"));
  }
  if (profile.clock < gpu.clock) {
    profile.explanation += fmt::format(" The {:.0f} W power limit lowers the clock to {:.0f} MHz.",
                                       gpu.power.limit_watts, profile.clock.count());
  }
}

}  // namespace warpglass::timing
