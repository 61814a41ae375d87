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
    visit("file", self.file, kAlways);
    visit("line", self.line, kAlways);
    visit("text", self.text, kAlways);
    visit("added_ns", self.added, kAlways);
  }
};

struct Regression {
  std::string kernel;
  Nanoseconds baseline;
  Nanoseconds time;
  std::vector<GrownLine> lines;

  static void fields(auto& self, auto&& visit) {
    visit("kernel", self.kernel, kAlways);
    visit("baseline_ns", self.baseline, kAlways);
    visit("time_ns", self.time, kAlways);
    visit("lines", self.lines, kAlways);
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

  static void fields(auto& self, auto&& visit) {
    Run::fields(self, visit);
    visit("launches", self.launches, kAlways);
    visit("transfers", self.transfers, kAlways);
    visit("not_simulated", self.not_simulated, kAlways);
    visit("details", self.details, kIfSet);
    visit("sources", self.sources, kIfSet);
    visit("kernel_time_ns", self.kernel_time, kAlways);
    visit("transfer_time_ns", self.transfer_time, kAlways);
    visit("regressions", self.regressions, kIfSet);
  }
};

struct Check : Run {
  uint64_t launches_checked = 0;
  std::vector<Finding> findings;
  std::vector<Finding> notes;
  uint64_t suppressed = 0;

  static void fields(auto& self, auto&& visit) {
    Run::fields(self, visit);
    visit("launches_checked", self.launches_checked, kAlways);
    visit("findings", self.findings, kAlways);
    visit("notes", self.notes, kAlways);
    visit("suppressed", self.suppressed, kAlways);
  }
};

struct ComparedRun : Profile {
  Named<std::string> set;
  std::string error;  ///< Why its time cannot be held against the others', if so.

  static void fields(auto& self, auto&& visit) {
    visit("set", self.set, kAlways);
    // A run that left no result was saved without most of a profile.
    Profile::fields(self, [&](const char* key, auto& field, Presence presence) {
      visit(key, field, presence == kAlways ? kAdded : presence);
    });
    visit("error", self.error, kIfSet);
  }
};

struct Comparison {
  Outcome outcome = Outcome::kFailed;
  std::vector<std::string> command;
  std::vector<ComparedRun> runs;

  static void fields(auto& self, auto&& visit) {
    visit("outcome", self.outcome, kAlways);
    visit("command", self.command, kAlways);
    visit("runs", self.runs, kAlways);
  }
};

}  // namespace warpglass::records
