#pragma once

#include <optional>
#include <string>

#include "support/descriptor.h"
#include "support/process.h"

namespace warpglass::cli {

/// A program that runs below a keeper: a process that outlives this one only to kill everything
/// that the program started. So not even SIGKILL leaves anything running.
class KeptProgram {
 public:
  /// In that case the keeper also removes the folder `litter`, if one is named. Signals must be
  /// held. Fails if the program cannot be started.
  KeptProgram(const Invocation& invocation, const std::string& litter);

  pid_t pid() const { return program_; }

  /// Its status as `waitpid` gives it, once it has ended.
  std::optional<int> poll();

  /// Has the keeper kill it, with all that it started, and end.
  void kill() const;

 private:
  pid_t keeper_ = 0;
  pid_t program_ = 0;
  Descriptor news_;  ///< From the keeper: the program's id, and later its status.
  std::optional<int> status_;
};

}  // namespace warpglass::cli
