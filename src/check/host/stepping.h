#pragma once

#include <ucontext.h>

#include <csignal>
#include <optional>

// Running the program's own code an instruction at a time, by the processor's trap flag.

namespace warpglass::check {

/// What the program has done about signals, as far as it bears on the calling thread.
struct SignalHabits {
  bool blocks_ours = false;   ///< SIGSEGV, SIGTRAP or SIGSYS, now or in one of its handlers.
  bool has_handlers = false;  ///< For signals that may come at any time.
  unsigned threads = 0;
};

/// Empty under a debugger or ThreadSanitizer, which would see our signals first.
std::optional<SignalHabits> signal_habits();

using SignalHandler = void (*)(int, siginfo_t*, void*);

/// Takes a signal that the program leaves at its default. False if it has a use for it.
bool take_signal(int signal, SignalHandler handler);
/// For such a handler, when a signal is not of our making.
void die_of(int signal);

/// Returns whether it wants another step. It runs in a signal handler.
using Stepper = bool (*)(const ucontext_t& after_step);

/// There is one stepper at a time, and it stays until it is replaced.
bool catch_steps(Stepper stepper);
void start_stepping();
/// From a signal handler, for the code that it interrupted.
void start_stepping(ucontext_t& context);

}  // namespace warpglass::check
