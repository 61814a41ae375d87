#pragma once

#include <functional>

namespace warpglass::device {

/// Starts a thread that takes none of the program's signals, and that nobody joins.
void start_thread(std::function<void()> body);

}  // namespace warpglass::device
