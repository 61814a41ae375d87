#pragma once

#include <ucontext.h>

#include <optional>

// A protection key closes pages to one thread and leaves them open to the others, system calls
// included. Every thread starts with access to ours, as the preloaded library takes it before any
// is made.

namespace warpglass::check {

/// Empty if the processor or the system has none.
std::optional<int> page_key();

// These are for the calling thread.
void deny_key(int key);
void allow_key(int key);
/// From a signal handler, for the code that it interrupted.
void allow_key(int key, ucontext_t& context);

}  // namespace warpglass::check
