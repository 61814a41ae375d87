#pragma once

#include "records/finding.h"
#include "records/launch.h"
#include "records/list.h"
#include "records/run.h"

// What `profile`, `check` and `compare` report. Every form of report is drawn from one of these.

namespace warpglass::records {

struct GrownLine {
  std::string file;
  unsigned line = 0;
  std::string text;
  Nanoseconds added;

  static void fields(auto& self, auto&& visit) {
    visit("file", self.file, Always);
    visit("line", self.line, Always);
    visit("text", self.text, Always);
    visit("added_ns", self.added, Always);
  }
};

struct Regression {
  std::string kernel;
  Nanoseconds baseline;
  Nanoseconds time;
  std::vector<GrownLine> lines;

  static void fields(auto& self, auto&& visit) {
    visit("kernel", self.kernel, Always);
    visit("baseline_ns", self.baseline, Always);
    visit("time_ns", self.time, Always);
    visit("lines", self.lines, Always);
  }
};

/// A kernel as a baseline had it.
struct BaselineKernel {
  uint64_t launches = 0;
  Nanoseconds time;
  Launch longest;

  static void fields(auto& self, auto&& visit) {
    visit("launches", self.launches, Always);
    visit("time_ns", self.time, Always);
    visit("longest", self.longest, Always);
  }
};

/// The launches and library calls of one range, operator or line, summed.
struct Total {
  std::string name;
  Nanoseconds time;
  uint64_t count = 0;

  static void fields(auto& self, auto&& visit) {
    visit("name", self.name, Always);
    visit("time_ns", self.time, Always);
    visit("count", self.count, Always);
  }
};

struct Profile : Run {
  List<Launch> launches;
  List<Transfer> transfers;
  Named<uint64_t> not_simulated;  ///< How often each such function was called.
  std::vector<Details> details;
  Named<std::vector<std::string>> sources;  ///< The lines of each file, if there are details.
  Nanoseconds kernel_time;
  Nanoseconds transfer_time;
  std::optional<std::vector<Regression>> regressions;
  std::vector<BaselineKernel> baseline;
  List<LibraryCall> library_calls;
  Nanoseconds library_time;
  Nanoseconds gpu_time;  ///< Zero in files from earlier releases, unlike `total_time`.
  // The costliest first.
  std::vector<Total> ranges;  ///< By NVTX range and, for work outside any, by operator.
  std::vector<Total> operators;
  std::vector<Total> python_lines;
  PeakMemory peak_memory;

  Nanoseconds total_time() const { return kernel_time + library_time; }

  static void fields(auto& self, auto&& visit) {
    Run::fields(self, visit);
    visit("launches", self.launches, Always);
    visit("transfers", self.transfers, Always);
    visit("not_simulated", self.not_simulated, Always);
    visit("details", self.details, IfSet);
    visit("sources", self.sources, IfSet);
    visit("kernel_time_ns", self.kernel_time, Always);
    visit("transfer_time_ns", self.transfer_time, Always);
    visit("regressions", self.regressions, IfSet);
    visit("baseline", self.baseline, IfSet);
    visit("library_calls", self.library_calls, Added);
    visit("library_time_ns", self.library_time, Added);
    visit("gpu_time_ns", self.gpu_time, Added);
    visit("ranges", self.ranges, Added);
    visit("operators", self.operators, Added);
    visit("python_lines", self.python_lines, Added);
    visit("peak_memory", self.peak_memory, Added);
  }
};

struct Check : Run {
  uint64_t launches_checked = 0;
  std::vector<Finding> findings;
  std::vector<Finding> notes;
  uint64_t suppressed = 0;

  static void fields(auto& self, auto&& visit) {
    Run::fields(self, visit);
    visit("launches_checked", self.launches_checked, Always);
    visit("findings", self.findings, Always);
    visit("notes", self.notes, Always);
    visit("suppressed", self.suppressed, Always);
  }
};

struct ComparedRun : Profile {
  Named<std::string> set;
  std::string error;  ///< Why its time cannot be held against the others', if so.

  static void fields(auto& self, auto&& visit) {
    visit("set", self.set, Always);
    // A run that left no result was saved without most of a profile.
    Profile::fields(self, [&](const char* key, auto& field, Presence presence) {
      visit(key, field, presence == Always ? Added : presence);
    });
    visit("error", self.error, IfSet);
  }
};

struct Comparison {
  Outcome outcome = Outcome::Failed;
  std::vector<std::string> command;
  std::vector<ComparedRun> runs;

  static void fields(auto& self, auto&& visit) {
    visit("outcome", self.outcome, Always);
    visit("command", self.command, Always);
    visit("runs", self.runs, Always);
  }
};

}  // namespace warpglass::records
