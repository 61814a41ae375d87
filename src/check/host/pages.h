#pragma once

#include <array>
#include <functional>

#include "exec/memory.h"

namespace warpglass::check {

inline constexpr uint64_t kPageBytes = 4096;

/// Whether the host can reach it, and its pages were fresh and hold nothing else.
bool has_own_pages(const exec::Allocation& allocation);

/// Visits the pages of a range that anyone has written or, unless they hold the fresh pattern,
/// read. If the system does not say, that is all of them.
void for_each_touched_page(uint64_t start, uint64_t bytes,
                           const std::function<void(uint64_t)>& visit);

using PageCopy = std::array<std::byte, kPageBytes>;

/// Unlike `memcpy`, which a sanitizer replaces, it may read between the heap's blocks.
void read_page(uint64_t page, PageCopy& copy);

bool is_mapped(uint64_t page);

}  // namespace warpglass::check
