#pragma once

#include <cstdint>
#include <span>

// A chip's state does not fit in the host's caches, and every quantum goes through all of it. So
// most of the time of simulating goes on waiting for memory, unless it is asked for early.

namespace warpglass::timing {

inline constexpr size_t kHostLineBytes = 64;

/// The place need not be one that could be read.
inline void prefetch_from(const void* place, size_t bytes = 1) {
  for (size_t offset = 0; offset < bytes; offset += kHostLineBytes) {
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(place) + offset));
    // GCC drops the calls of a function that only prefetches, as having no effect.
    asm volatile("");
  }
}

template <class List>
void prefetch_all(const List& list) {
  prefetch_from(std::data(list), std::span(list).size_bytes());
}

}  // namespace warpglass::timing
