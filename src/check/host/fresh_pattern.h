#pragma once

#include <functional>

#include "exec/memory.h"

// The host's stores are not seen. So new pinned and managed memory, whose contents CUDA leaves
// undefined, starts as a pattern, and what still shows the pattern has not been written.

namespace warpglass::check {

/// For an allocation that nothing has used yet. It takes no memory but that of the pattern.
void lay_fresh_pattern(const exec::Allocation& allocation);

/// Calls `visit(offset, bytes)` for the parts of a written page that count as written. A program
/// may store what the pattern holds, so wherever that is likely, bytes count that may not have
/// been.
void for_each_written_part(const exec::Allocation& allocation, uint64_t offset_of_page,
                           const std::function<void(uint64_t, uint64_t)>& visit);

}  // namespace warpglass::check
