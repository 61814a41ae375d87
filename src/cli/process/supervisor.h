#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/process/held_signals.h"
#include "support/process.h"
#include "support/units.h"

namespace warpglass::cli {

using Seconds = std::chrono::duration<double>;

struct Job {
  std::vector<std::string> words;  ///< The first is the path of an executable.
  Environment environment;         ///< Set on top of this process's own.
  std::string output_file;         ///< Takes standard output and error, if named.
  bool output_to_stderr = false;   ///< Keeps standard output free for a report.
  bool without_input = false;
  std::string session_directory;  ///< Where stop requests are exchanged, if anywhere.
  std::optional<Seconds> timeout;
  std::optional<Bytes> max_memory;
};

struct JobEnd {
  int exit_status = 0;  ///< As a shell would report it.
  int signal = 0;       ///< The signal that ended it, if one did.
  std::string limit;    ///< The bound that stopped it, in words, if one did.
};

/// Runs a job to its end and passes signals on to it. If a signal or a bound stops the job, no
/// process below this one is left.
JobEnd supervise(const Job& job);

/// Starts a job and leaves it, with its bounds, to the caller.
pid_t start(const Job& job, const HeldSignals& signals);

/// Ends this process by `signal`, so that its parent sees what the job's parent would have.
[[noreturn]] void die_by_signal(int signal);

}  // namespace warpglass::cli
