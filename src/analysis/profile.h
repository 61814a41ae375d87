#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/occupancy.h"
#include "timing/stall.h"

namespace warpglass::analysis {

using timing::kStallKinds;
using timing::Stall;

enum class Limiter : uint8_t {
  Dram,
  L2,
  L1,
  Shared,
  Texture,
  Atomics,
  Fp32,
  Fp64,
  Integer,
  Special,
  Matrix,
  Issue,
  Latency,
  Barrier,
  Launch,
  Crossbar,
  HostLink,
};
inline constexpr size_t kLimiterKinds = 17;
inline constexpr std::array<std::string_view, kLimiterKinds> kLimiterNames = {
    "dram",    "l2",      "l1",      "shared",   "texture",  "atomics",
    "fp32",    "fp64",    "integer", "special",  "matrix",   "issue",
    "latency", "barrier", "launch",  "crossbar", "host_link"};

constexpr std::string_view name_of(Limiter limiter) {
  return kLimiterNames[static_cast<size_t>(limiter)];
}

struct LineProfile {
  std::string file;  ///< Empty if the program has no line information.
  unsigned line = 0;
  double share = 0;  ///< Of all warp time.
  Stall main_stall = Stall::Issued;
};

struct PtxLineProfile {
  unsigned ptx_line = 0;
  double share = 0;
  Stall main_stall = Stall::Issued;
};

/// One machine instruction that was issued, in the order of the code.
struct InstructionProfile {
  std::string text;
  unsigned ptx_line = 0;
  double executions = 0;
  double share = 0;  ///< Of all warp time: its own turns, and the waits that it caused.
  Stall main_stall = Stall::Issued;
  double active_lanes = 0;
  // For each execution.
  double sectors = 0;
  double conflicts = 0;
  uint32_t operation = 0;  ///< As the timeline numbers it.
};

/// Something to try, in a sentence.
struct Advice {
  std::string kind;  ///< One word, such as "conflicts".
  std::string text;
  std::string file;  ///< Empty if it concerns the launch as a whole.
  unsigned line = 0;
  double speedup = 1;
  bool is_timed = false;  ///< The launch was timed again without that cost.
};

struct Counter {
  std::string name;    ///< The key in JSON and the column in CSV, as "global_load_sectors".
  std::string metric;  ///< Nsight Compute's name for it, if it has one.
  double value = 0;
};

/// Everything that timing found out about one launch.
struct LaunchProfile {
  Nanoseconds time;  ///< With the launch's fixed cost.
  Cycles cycles;
  Megahertz clock;  ///< Below the description's if the load lowered it.
  Joules energy;

  bool is_from_listing = false;
  double expected_error = 0;  ///< Relative to `time`; nine launches in ten are within it.
  double active_lanes = 0;    ///< The mean of an instruction.
  bool sampled = false;
  double timed_fraction = 1;  ///< Of the blocks.
  double sampling_error = 0;  ///< An estimate, relative to `time`.
  bool reused = false;        ///< Copied from an identical earlier launch.

  Limiter limiter = Limiter::Latency;
  std::string explanation;                   ///< The limiter in a plain sentence.
  std::array<double, kStallKinds> stalls{};  ///< Shares of warp time; they sum to 1.
  /// The same for the producers and the consumers of a pipeline, if the kernel has them.
  std::map<timing::Role, std::array<double, kStallKinds>> role_stalls;
  std::array<double, kLimiterKinds> utilisation{};  ///< How busy each resource was, from 0 to 1.
  std::vector<LineProfile> lines;                   ///< Costliest first.
  std::vector<PtxLineProfile> ptx_lines;            ///< In the order of the text.
  std::vector<InstructionProfile> instructions;     ///< If there is a timeline.
  std::vector<timing::TimelineRun> timeline;  ///< Of the first unit, if `Options::timeline` asks.
  std::vector<timing::LineSample> samples;    ///< The same.
  std::vector<Advice> advice;                 ///< Most promising first.
  std::vector<std::string> notes;             ///< How operations that the GPU lacks were timed.

  gpu::Occupancy occupancy;  ///< What the launch's resources allow.
  double achieved_occupancy = 0;
  double gpu_share = 1;   ///< What it denies to a kernel on another stream: room, or a resource.
  Bytes dram_traffic;     ///< Read plus written.
  Bytes requested_bytes;  ///< What threads loaded from and stored to global memory.
  gpu::PipeKind main_pipe = gpu::PipeKind::Fp32;  ///< The pipe that did most floating-point work.
  double flops = 0;  ///< Operations on `main_pipe`, a multiply-add counting twice.

  /// Every counter, starting with the counter columns of workloads/reference/h100.csv.
  std::vector<Counter> counters;

  /// The value of a counter. Fails if there is none of that name.
  double counter(std::string_view name) const;
};

}  // namespace warpglass::analysis
