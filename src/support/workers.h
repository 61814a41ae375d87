#pragma once

#include <functional>

namespace warpglass {

/// The number of cores that this process may use.
unsigned available_cores();

/// Calls `work(0)` on this thread and `work(1)` to `work(count - 1)` on threads of a shared pool,
/// all at the same time, and waits for them. A part that has not begun when this thread is free may
/// run here too. The first exception is rethrown.
/// Calls may overlap and nest, and the pool survives `fork`.
void run_on_workers(unsigned count, const std::function<void(unsigned)>& work);

}  // namespace warpglass
