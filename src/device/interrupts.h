#pragma once

// Puts off the death of a program by Ctrl-C, or the like, until a running kernel has said which
// line it is on. Signals belong to the whole process, so this state does too.

namespace warpglass::device {

/// Catches those ending signals that the program has left to their default action, or stops that.
void catch_interrupts(bool catches);

/// The signal that was caught, or 0.
int caught_interrupt();

/// Ends the process as the caught signal would have.
[[noreturn]] void die_of_interrupt();

}  // namespace warpglass::device
