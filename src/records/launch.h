#pragma once

#include <array>
#include <optional>
#include <tuple>

#include "records/fields.h"
#include "support/units.h"

// What `profile` records. docs/reports.md and analysis/profile.h say what the figures mean.

namespace warpglass::records {

using Dim3 = std::array<uint32_t, 3>;

/// Where and when a piece of work ran.
struct Placement {
  int64_t process = 0;  ///< Its id at first; in a report, its number from 0.
  unsigned device = 0;
  uint64_t stream = 0;
  Nanoseconds start;

  static void fields(auto& self, auto&& visit) {
    visit("process", self.process, Always);
    visit("device", self.device, Added);
    visit("stream", self.stream, Always);
    visit("start_ns", self.start, Always);
  }
};

/// What in the program asked for a piece of work.
struct Caller {
  std::string operator_name;
  std::string file;  ///< With `line`, in the user's own Python.
  unsigned line = 0;
  std::vector<std::string> ranges;

  static void fields(auto& self, auto&& visit) {
    visit("operator", self.operator_name, Added);
    visit("python_file", self.file, Added);
    visit("python_line", self.line, Added);
    visit("ranges", self.ranges, Internal);
  }
};

struct Occupancy {
  unsigned blocks_per_unit = 0;
  unsigned waves_per_unit = 0;
  double fraction = 0;
  std::string limiter;
  double achieved = 0;

  static void fields(auto& self, auto&& visit) {
    visit("blocks_per_unit", self.blocks_per_unit, Always);
    visit("waves_per_unit", self.waves_per_unit, Always);
    visit("fraction", self.fraction, Always);
    visit("limiter", self.limiter, Always);
    visit("achieved", self.achieved, Always);
  }
};

struct CostlyLine {
  std::string file;
  unsigned line = 0;
  double share = 0;
  std::string stall;
  std::optional<std::string> text;  ///< If the command line could read the file.

  static void fields(auto& self, auto&& visit) {
    visit("file", self.file, Always);
    visit("line", self.line, Always);
    visit("share", self.share, Always);
    visit("stall", self.stall, Always);
    visit("text", self.text, IfSet);
  }
};

struct Advice {
  std::string text;
  std::string file;
  unsigned line = 0;
  double speedup = 1;
  std::string kind;
  bool is_timed = false;

  static void fields(auto& self, auto&& visit) {
    visit("text", self.text, Always);
    visit("file", self.file, Always);
    visit("line", self.line, Always);
    visit("speedup", self.speedup, Always);
    visit("kind", self.kind, Added);
    visit("timed", self.is_timed, Added);
  }
};

struct Launch {
  std::string kernel;  ///< The plain name.
  std::string name;    ///< With namespaces, template arguments and parameters.
  std::string symbol;
  Dim3 grid{};
  Dim3 block{};
  Dim3 cluster{1, 1, 1};
  unsigned registers = 0;
  Bytes shared;
  Nanoseconds time;
  Cycles cycles;
  Megahertz clock;
  Joules energy;
  std::string code = "estimated";  ///< Or "listing".
  double expected_error = 0;
  double active_lanes = 0;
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
  Named<Named<double>> roles;
  Named<double> utilisation;
  std::vector<CostlyLine> lines;
  std::vector<Advice> advice;
  std::vector<std::string> notes;
  Named<double> counters;
  Placement placement;
  std::string nvtx_ranges;
  unsigned ptx_target = 0;       ///< Of the PTX that ran: 90 for sm_90.
  bool is_other_target = false;  ///< The GPU's own code was built from other PTX.
  std::string label;             ///< A name that keeps the operation, if `name` hides it.
  Caller caller;

  static void fields(auto& self, auto&& visit) {
    visit("kernel", self.kernel, Always);
    visit("name", self.name, Always);
    visit("symbol", self.symbol, Always);
    visit("grid", self.grid, Always);
    visit("block", self.block, Always);
    visit("registers", self.registers, Always);
    visit("shared_bytes", self.shared, Always);
    visit("time_ns", self.time, Always);
    visit("cycles", self.cycles, Always);
    visit("clock_mhz", self.clock, Always);
    visit("energy_j", self.energy, Always);
    visit("sampled", self.sampled, Always);
    visit("timed_fraction", self.timed_fraction, Always);
    visit("sampling_error", self.sampling_error, Always);
    visit("reused", self.reused, Always);
    visit("occupancy", self.occupancy, Always);
    visit("dram_bytes", self.dram_traffic, Always);
    visit("requested_bytes", self.requested, Always);
    visit("flops", self.flops, Always);
    visit("main_pipe", self.main_pipe, Always);
    visit("limiter", self.limiter, Always);
    visit("explanation", self.explanation, Always);
    visit("stalls", self.stalls, Always);
    visit("utilisation", self.utilisation, Always);
    visit("lines", self.lines, Always);
    visit("advice", self.advice, Always);
    visit("notes", self.notes, Always);
    visit("", self.counters, Spread);
    Placement::fields(self.placement, visit);
    visit("nvtx_ranges", self.nvtx_ranges, Always);
    visit("code", self.code, Added);
    visit("expected_error", self.expected_error, Added);
    visit("active_lanes", self.active_lanes, Added);
    visit("cluster", self.cluster, Added);
    visit("roles", self.roles, IfSet);
    visit("ptx_target", self.ptx_target, Added);
    visit("other_target", self.is_other_target, Added);
    visit("label", self.label, Added);
    Caller::fields(self.caller, visit);
  }
};

/// A call of a closed library, whose time is an estimate.
struct LibraryCall {
  std::string function;
  std::string shape;
  Nanoseconds time;
  double flops = 0;
  std::string limiter;
  Placement placement;
  std::string nvtx_ranges;
  Caller caller;
  Nanoseconds wait;  ///< For other ranks or for the link, before its start.

  static void fields(auto& self, auto&& visit) {
    visit("function", self.function, Always);
    visit("shape", self.shape, Always);
    visit("time_ns", self.time, Always);
    visit("wait_ns", self.wait, Added);
    visit("flops", self.flops, Always);
    visit("limiter", self.limiter, Always);
    Placement::fields(self.placement, visit);
    visit("nvtx_ranges", self.nvtx_ranges, Always);
    Caller::fields(self.caller, visit);
  }
};

/// The most device memory that one process has had in use, and the Python line that reached it.
struct PeakMemory {
  Bytes bytes;
  std::string file;
  unsigned line = 0;

  static void fields(auto& self, auto&& visit) {
    visit("bytes", self.bytes, Added);
    visit("python_file", self.file, Added);
    visit("python_line", self.line, Added);
  }
};

struct Transfer {
  std::string direction;
  Bytes bytes;
  Nanoseconds time;
  bool pinned = false;
  Placement placement;

  static void fields(auto& self, auto&& visit) {
    visit("direction", self.direction, Always);
    visit("bytes", self.bytes, Always);
    visit("time_ns", self.time, Always);
    visit("pinned", self.pinned, Always);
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
    visit("ptx_line", self.ptx_line, Always);
    visit("text", self.text, Always);
    visit("file", self.file, Always);
    visit("line", self.line, Always);
    visit("share", self.share, Always);
  }
};

struct MachineInstruction {
  std::string text;
  unsigned ptx_line = 0;
  double executions = 0;
  double share = 0;
  std::string stall;
  double active_lanes = 0;
  double sectors = 0;
  double conflicts = 0;

  static void fields(auto& self, auto&& visit) {
    visit("text", self.text, Always);
    visit("ptx_line", self.ptx_line, Always);
    visit("executions", self.executions, Always);
    visit("share", self.share, Always);
    visit("stall", self.stall, Always);
    visit("active_lanes", self.active_lanes, Always);
    visit("sectors", self.sectors, Always);
    visit("conflicts", self.conflicts, Always);
  }
};

/// What some warps did at one line of PTX: their lanes, and their costliest access.
struct LineSample {
  unsigned ptx_line = 0;
  std::vector<std::pair<uint32_t, unsigned>> masks;      ///< Each with how often it was seen.
  std::string space;                                     ///< "global", "shared", or empty.
  unsigned bytes = 0;                                    ///< For each lane.
  unsigned cost = 0;                                     ///< Sectors, or passes of the banks.
  std::vector<std::pair<unsigned, uint64_t>> addresses;  ///< By lane.

  static void fields(auto& self, auto&& visit) {
    visit("ptx_line", self.ptx_line, Always);
    visit("masks", self.masks, Always);
    visit("space", self.space, IfSet);
    visit("bytes", self.bytes, Always);
    visit("cost", self.cost, Always);
    visit("addresses", self.addresses, IfSet);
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
  std::vector<MachineInstruction> instructions;
  std::vector<Span> waves;
  std::vector<Span> in_flight;  ///< The copies and products that waves have started.
  std::vector<LineSample> samples;
  unsigned banks = 0;
  unsigned lanes_per_pass = 0;

  static void fields(auto& self, auto&& visit) {
    visit("symbol", self.symbol, Always);
    visit("ptx", self.ptx, Always);
    visit("occupancy", self.occupancy, Always);
    visit("waves", self.waves, Always);
    visit("instructions", self.instructions, Added);
    visit("in_flight", self.in_flight, Added);
    visit("samples", self.samples, Added);
    visit("banks", self.banks, Added);
    visit("lanes_per_pass", self.lanes_per_pass, Added);
  }
};

}  // namespace warpglass::records
