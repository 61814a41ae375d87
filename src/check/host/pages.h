#pragma once

#include <functional>

#include "exec/memory.h"

namespace warpglass::check {

inline constexpr uint64_t kPageBytes = 4096;

/// Whether the host can reach it, and its pages were fresh and hold nothing else.
bool has_own_pages(const exec::Allocation& allocation);

/// Calls `visit(start, bytes)` for the parts of a range whose pages anyone has read or written. If
/// the system does not say, that is all of it.
void for_each_touched_run(uint64_t start, uint64_t bytes,
                          const std::function<void(uint64_t, uint64_t)>& visit);

bool is_mapped(uint64_t page);

}  // namespace warpglass::check
