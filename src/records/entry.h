#pragma once

#include <variant>

#include "records/finding.h"
#include "records/launch.h"
#include "records/run.h"

namespace warpglass::records {

/// A call of a library whose work was done, but not timed.
struct UntimedCall {
  std::string function;

  static void fields(auto& self, auto&& visit) { visit("function", self.function, Internal); }
};

/// A launch or copy that was refused, and whose error the program has not read so far.
struct UnreadError {
  uint64_t id = 0;
  Finding finding;

  static void fields(auto& self, auto&& visit) {
    visit("id", self.id, Internal);
    visit("finding", self.finding, Internal);
  }
};

/// The program has now read the UnreadError with this id.
struct ErrorRead {
  uint64_t id = 0;

  static void fields(auto& self, auto&& visit) { visit("id", self.id, Internal); }
};

/// Whatever a process tells the command line.
struct Entry : std::variant<Launch, Transfer, UntimedCall, Details, Finding, Problem, Warning,
                            Process, UnreadError, ErrorRead, LibraryCall, PeakMemory> {
  using variant::variant;
};

}  // namespace warpglass::records
