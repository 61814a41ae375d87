#pragma once

#include <optional>

#include "records/fields.h"
#include "records/outcome.h"
#include "support/units.h"

// What every command that runs a program records.

namespace warpglass::records {

struct Problem {
  /// What it makes of the run, but for kFailed: a call that was refused leaves that to the program.
  Outcome outcome = Outcome::Failed;
  std::string message;
  bool is_shown = false;  ///< Whether the user has seen it.

  static void fields(auto& self, auto&& visit) {
    visit("outcome", self.outcome, Always);
    visit("message", self.message, Always);
    visit("is_shown", self.is_shown, Internal);
  }
};

/// It leaves the outcome as it is.
struct Warning {
  std::string message;
  bool is_shown = false;

  static void fields(auto& self, auto&& visit) {
    visit("message", self.message, Always);
    visit("is_shown", self.is_shown, Internal);
  }
};

/// One of the program's processes, under `run`.
struct Process {
  Nanoseconds host_kernel_time;

  static void fields(auto& self, auto&& visit) {
    visit("host_kernel_time_ns", self.host_kernel_time, Always);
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
    visit("name", self.name, Always);
    visit("title", self.title, Always);
    visit("architecture", self.architecture, Always);
    visit("units", self.units, Always);
    visit("clock_mhz", self.clock, Always);
    visit("wave_width", self.wave_width, Always);
    visit("fp32_lanes", self.fp32_lanes, Always);
    visit("memory_bytes", self.memory, Always);
    visit("dram_bandwidth", self.dram_bandwidth, Always);
    visit("host_bandwidth", self.host_bandwidth, Always);
    visit("confidence", self.confidence, Always);
    visit("note", self.note, Always);
    visit("peak_flops", self.peak_flops, Always);
  }
};

struct Run {
  Outcome outcome = Outcome::Failed;
  std::optional<int> exit_status;  ///< Absent if a run of a comparison left no result.
  std::vector<std::string> command;
  std::string gpu;
  Device device;
  std::vector<Problem> problems;
  std::vector<Warning> warnings;
  std::vector<Process> processes;

  static void fields(auto& self, auto&& visit) {
    visit("outcome", self.outcome, Always);
    visit("exit_status", self.exit_status, IfSet);
    visit("command", self.command, IfSet);
    visit("gpu", self.gpu, Always);
    visit("device", self.device, Always);
    visit("problems", self.problems, Always);
    visit("warnings", self.warnings, Added);
    visit("processes", self.processes, IfSet);
  }
};

}  // namespace warpglass::records
