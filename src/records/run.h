#pragma once

#include <optional>

#include "records/fields.h"
#include "records/outcome.h"
#include "support/units.h"

// What every command that runs a program records.

namespace warpglass::records {

struct Problem {
  /// What it makes of the run, but for kFailed: a call that was refused leaves that to the program.
  Outcome outcome = Outcome::kFailed;
  std::string message;
  bool is_shown = false;  ///< Whether the user has seen it.

  static void fields(auto& self, auto&& visit) {
    visit("outcome", self.outcome, kAlways);
    visit("message", self.message, kAlways);
    visit("is_shown", self.is_shown, kInternal);
  }
};

/// It leaves the outcome as it is.
struct Warning {
  std::string message;
  bool is_shown = false;

  static void fields(auto& self, auto&& visit) {
    visit("message", self.message, kAlways);
    visit("is_shown", self.is_shown, kInternal);
  }
};

/// One of the program's processes, under `run`.
struct Process {
  Nanoseconds host_kernel_time;

  static void fields(auto& self, auto&& visit) {
    visit("host_kernel_time_ns", self.host_kernel_time, kAlways);
  }
};

/// What a report needs to know of the GPU.
struct Device {
  std::string name;
  std::string title;
  std::string architecture;
  unsigned units = 0;
  Megahertz clock;
  unsigned wave_width = 0;
  uint64_t fp32_lanes = 0;
  Bytes memory;
  GigabytesPerSecond dram_bandwidth;
  GigabytesPerSecond host_bandwidth;
  std::string confidence;
  std::string note;
  Named<double> peak_flops;

  static void fields(auto& self, auto&& visit) {
    visit("name", self.name, kAlways);
    visit("title", self.title, kAlways);
    visit("architecture", self.architecture, kAlways);
    visit("units", self.units, kAlways);
    visit("clock_mhz", self.clock, kAlways);
    visit("wave_width", self.wave_width, kAlways);
    visit("fp32_lanes", self.fp32_lanes, kAlways);
    visit("memory_bytes", self.memory, kAlways);
    visit("dram_bandwidth", self.dram_bandwidth, kAlways);
    visit("host_bandwidth", self.host_bandwidth, kAlways);
    visit("confidence", self.confidence, kAlways);
    visit("note", self.note, kAlways);
    visit("peak_flops", self.peak_flops, kAlways);
  }
};

struct Run {
  Outcome outcome = Outcome::kFailed;
  std::optional<int> exit_status;  ///< Absent if a run of a comparison left no result.
  std::vector<std::string> command;
  std::string gpu;
  Device device;
  std::vector<Problem> problems;
  std::vector<Warning> warnings;
  std::vector<Process> processes;

  static void fields(auto& self, auto&& visit) {
    visit("outcome", self.outcome, kAlways);
    visit("exit_status", self.exit_status, kIfSet);
    visit("command", self.command, kIfSet);
    visit("gpu", self.gpu, kAlways);
    visit("device", self.device, kAlways);
    visit("problems", self.problems, kAlways);
    visit("warnings", self.warnings, kAdded);
    visit("processes", self.processes, kIfSet);
  }
};

}  // namespace warpglass::records
