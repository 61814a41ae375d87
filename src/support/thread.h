#pragma once

#include <functional>

namespace warpglass {

/// The simulator's own threads have this name, except while they run the program's functions.
inline constexpr const char* kOwnThreadName = "warpglass-task";

/// Starts a thread that takes none of the program's signals, and that nobody joins.
void start_thread(std::function<void()> body);

/// On such a thread: while the function runs, the thread counts as one of the program's.
void run_as_host(const std::function<void()>& function);

}  // namespace warpglass
