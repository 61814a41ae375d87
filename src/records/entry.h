#pragma once

#include <variant>

#include "records/finding.h"
#include "records/launch.h"
#include "records/run.h"

namespace warpglass::records {

/// A call of a library whose work was done, but not timed.
struct UntimedCall {
  std::string function;

  static void fields(auto& self, auto&& visit) { visit("function", self.function, kInternal); }
};

/// A launch or copy that was refused, and whose error the program has not read so far.
struct UnreadError {
  uint64_t id = 0;
  Finding finding;

  static void fields(auto& self, auto&& visit) {
    visit("id", self.id, kInternal);
    visit("finding", self.finding, kInternal);
  }
};

/// The program has now read the UnreadError with this id.
struct ErrorRead {
  uint64_t id = 0;

  static void fields(auto& self, auto&& visit) { visit("id", self.id, kInternal); }
};

/// Whatever a process tells the command line.
struct Entry : std::variant<Launch, Transfer, UntimedCall, Details, Finding, Problem, Warning,
                            Process, UnreadError, ErrorRead> {
  using variant::variant;
};

}  // namespace warpglass::records
