#pragma once

namespace warpglass::check {

/// Whether a thread of the program may yet do something: it computes, sleeps or awaits input,
/// rather than wait for another thread or for the GPU with no limit. False if that cannot be told.
bool is_host_running();

/// Whether each other thread of the program waits, with no limit, for a wake-up from within it.
bool are_other_threads_parked();

/// Of the program's.
unsigned count_other_threads();

}  // namespace warpglass::check
