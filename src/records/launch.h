#pragma once

#include <array>
#include <optional>
#include <tuple>

#include "records/fields.h"
#include "support/units.h"

// What `profile` records. docs/reports.md and timing/profile.h say what the figures mean.

namespace warpglass::records {

using Dim3 = std::array<uint32_t, 3>;

/// Where and when a piece of work ran.
struct Placement {
  int64_t process = 0;  ///< Its id at first; in a report, its number from 0.
  unsigned device = 0;
  uint64_t stream = 0;
  Nanoseconds start;

  static void fields(auto& self, auto&& visit) {
    visit("process", self.process, kAlways);
    visit("device", self.device, kAdded);
    visit("stream", self.stream, kAlways);
    visit("start_ns", self.start, kAlways);
  }
};

struct Occupancy {
  unsigned blocks_per_unit = 0;
  unsigned waves_per_unit = 0;
  double fraction = 0;
  std::string limiter;
  double achieved = 0;

  static void fields(auto& self, auto&& visit) {
    visit("blocks_per_unit", self.blocks_per_unit, kAlways);
    visit("waves_per_unit", self.waves_per_unit, kAlways);
    visit("fraction", self.fraction, kAlways);
    visit("limiter", self.limiter, kAlways);
    visit("achieved", self.achieved, kAlways);
  }
};

struct CostlyLine {
  std::string file;
  unsigned line = 0;
  double share = 0;
  std::string stall;
  std::optional<std::string> text;  ///< If the command line could read the file.

  static void fields(auto& self, auto&& visit) {
    visit("file", self.file, kAlways);
    visit("line", self.line, kAlways);
    visit("share", self.share, kAlways);
    visit("stall", self.stall, kAlways);
    visit("text", self.text, kIfSet);
  }
};

struct Advice {
  std::string text;
  std::string file;
  unsigned line = 0;
  double speedup = 1;

  static void fields(auto& self, auto&& visit) {
    visit("text", self.text, kAlways);
    visit("file", self.file, kAlways);
    visit("line", self.line, kAlways);
    visit("speedup", self.speedup, kAlways);
  }
};

struct Launch {
  std::string kernel;  ///< The plain name.
  std::string name;    ///< With namespaces, template arguments and parameters.
  std::string symbol;
  Dim3 grid{};
  Dim3 block{};
  unsigned registers = 0;
  Bytes shared;
  Nanoseconds time;
  Cycles cycles;
  Megahertz clock;
  Joules energy;
  bool sampled = false;
  double timed_fraction = 1;
  double sampling_error = 0;
  bool reused = false;
  Occupancy occupancy;
  Bytes dram_traffic;
  Bytes requested;
  double flops = 0;
  std::string main_pipe;
  std::string limiter;
  std::string explanation;
  Named<double> stalls;
  Named<double> utilisation;
  std::vector<CostlyLine> lines;
  std::vector<Advice> advice;
  std::vector<std::string> notes;
  Named<double> counters;
  Placement placement;
  std::string nvtx_ranges;
  unsigned ptx_target = 0;       ///< Of the PTX that ran: 90 for sm_90.
  bool is_other_target = false;  ///< The GPU's own code was built from other PTX.

  static void fields(auto& self, auto&& visit) {
    visit("kernel", self.kernel, kAlways);
    visit("name", self.name, kAlways);
    visit("symbol", self.symbol, kAlways);
    visit("grid", self.grid, kAlways);
    visit("block", self.block, kAlways);
    visit("registers", self.registers, kAlways);
    visit("shared_bytes", self.shared, kAlways);
    visit("time_ns", self.time, kAlways);
    visit("cycles", self.cycles, kAlways);
    visit("clock_mhz", self.clock, kAlways);
    visit("energy_j", self.energy, kAlways);
    visit("sampled", self.sampled, kAlways);
    visit("timed_fraction", self.timed_fraction, kAlways);
    visit("sampling_error", self.sampling_error, kAlways);
    visit("reused", self.reused, kAlways);
    visit("occupancy", self.occupancy, kAlways);
    visit("dram_bytes", self.dram_traffic, kAlways);
    visit("requested_bytes", self.requested, kAlways);
    visit("flops", self.flops, kAlways);
    visit("main_pipe", self.main_pipe, kAlways);
    visit("limiter", self.limiter, kAlways);
    visit("explanation", self.explanation, kAlways);
    visit("stalls", self.stalls, kAlways);
    visit("utilisation", self.utilisation, kAlways);
    visit("lines", self.lines, kAlways);
    visit("advice", self.advice, kAlways);
    visit("notes", self.notes, kAlways);
    visit("", self.counters, kSpread);
    Placement::fields(self.placement, visit);
    visit("nvtx_ranges", self.nvtx_ranges, kAlways);
    visit("ptx_target", self.ptx_target, kAdded);
    visit("other_target", self.is_other_target, kAdded);
  }
};

struct Transfer {
  std::string direction;
  Bytes bytes;
  Nanoseconds time;
  bool pinned = false;
  Placement placement;

  static void fields(auto& self, auto&& visit) {
    visit("direction", self.direction, kAlways);
    visit("bytes", self.bytes, kAlways);
    visit("time_ns", self.time, kAlways);
    visit("pinned", self.pinned, kAlways);
    Placement::fields(self.placement, visit);
  }
};

struct PtxLine {
  unsigned ptx_line = 0;
  std::string text;
  std::string file;
  unsigned line = 0;
  double share = 0;

  static void fields(auto& self, auto&& visit) {
    visit("ptx_line", self.ptx_line, kAlways);
    visit("text", self.text, kAlways);
    visit("file", self.file, kAlways);
    visit("line", self.line, kAlways);
    visit("share", self.share, kAlways);
  }
};

/// What the HTML report draws of a kernel, and is too bulky to keep for every launch.
struct Details {
  /// The occupancy that each amount of a resource would give.
  using Curve = std::vector<std::pair<uint64_t, double>>;
  /// A wave, a first cycle, a number of cycles, how they were spent, and on which line of PTX.
  using Span = std::tuple<unsigned, Cycles, Cycles, std::string, unsigned>;

  std::string symbol;
  std::vector<PtxLine> ptx;
  Named<Curve> occupancy;
  std::vector<Span> waves;

  static void fields(auto& self, auto&& visit) {
    visit("symbol", self.symbol, kAlways);
    visit("ptx", self.ptx, kAlways);
    visit("occupancy", self.occupancy, kAlways);
    visit("waves", self.waves, kAlways);
  }
};

}  // namespace warpglass::records
