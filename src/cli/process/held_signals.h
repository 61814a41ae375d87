#pragma once

#include <chrono>
#include <csignal>
#include <optional>

namespace warpglass::cli {

/// Thrown once a signal has ended a job, so that the command tidies up and ends the same way.
struct Interrupted {
  int signal;
};

/// While it lives, signals wait to be fetched instead of acting.
class HeldSignals {
 public:
  HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  ~HeldSignals();

  /// Waits a moment for a signal.
  std::optional<siginfo_t> poll() const;
  /// Likewise, but returns only one that asks this process to end, else 0.
  int poll_for_ending() const;
  /// The same, without waiting.
  int take_ending() const;

 private:
  sigset_t held_{};
  sigset_t previous_{};
};

/// Sleeps, unless a signal asks this process to end; it then throws Interrupted.
void pause_for(std::chrono::milliseconds time);

}  // namespace warpglass::cli
