#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "cli/process/held_signals.h"
#include "cli/process/keeper.h"
#include "device/session/ledger.h"
#include "support/process.h"
#include "support/units.h"

namespace warpglass::cli {

using Seconds = std::chrono::duration<double>;

/// --timeout and --max-memory.
struct Bounds {
  std::optional<Seconds> timeout;
  std::optional<Bytes> max_memory;
};

struct Job {
  std::vector<std::string> words;  ///< The first is the path of an executable.
  Environment environment;         ///< Set on top of this process's own.
  std::string output_file;         ///< Takes standard output and error, if named.
  bool output_to_stderr = false;   ///< Keeps standard output free for a report.
  bool without_input = false;
  device::Ledger* ledger = nullptr;  ///< Where stop requests are exchanged, if anywhere.
  std::string litter;                ///< A folder to remove if this process is killed.
  Bounds bounds;
};

struct JobEnd {
  int exit_status = 0;  ///< As a shell would report it.
  int signal = 0;       ///< The signal that ended it, if one did.
  std::string limit;    ///< The bound that stopped it, in words, if one did.
  int interrupt = 0;    ///< A signal that asked this process to end meanwhile, if one did.
};

/// Runs a job to its end and passes signals on to it. If it has bounds, or a signal comes, no
/// process below this one is left.
JobEnd supervise(const Job& job);

/// For a job that is only a step of a command: throws Interrupted if a signal ends it, or comes.
JobEnd supervise_helper(const Job& job);

/// Starts a job and leaves it, with its bounds, to the caller, which holds signals.
KeptProgram start(const Job& job, const HeldSignals& signals);

/// Waits until no other process has the lock on this file, which is made if need be. It is held
/// while the result is open. Returns nothing if the bounds' time runs out first.
std::optional<Descriptor> wait_for_lock(const std::string& path, const Bounds& bounds = {});

/// The end of a job that was stopped by `--timeout`.
JobEnd timed_out(Seconds timeout);

/// Ends this process by `signal`, so that its parent sees what the job's parent would have.
[[noreturn]] void die_by_signal(int signal);

}  // namespace warpglass::cli
