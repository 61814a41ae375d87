#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <mutex>

// Accesses to global memory that blocks on other host threads may make at the same time.

namespace warpglass::exec::movement {

inline constexpr size_t kWideBytes = 16;

/// Hosts have no portable 16-byte atomics, so every indivisible access of that size takes a lock.
/// CUB relies on them: it publishes a flag and a 64-bit value in one store.
inline std::unique_lock<std::mutex> lock_wide(const std::byte* host) {
  static std::array<std::mutex, 64> locks;
  return std::unique_lock(locks[reinterpret_cast<uintptr_t>(host) / kWideBytes % locks.size()]);
}

/// Calls `use` with a `std::atomic_ref` to the 1, 2, 4 or 8 bytes at `host`.
template <class Use>
void with_atomic(std::byte* host, size_t bytes, const Use& use) {
  switch (bytes) {
    case 1: return use(std::atomic_ref(*reinterpret_cast<uint8_t*>(host)));
    case 2: return use(std::atomic_ref(*reinterpret_cast<uint16_t*>(host)));
    case 4: return use(std::atomic_ref(*reinterpret_cast<uint32_t*>(host)));
    default: return use(std::atomic_ref(*reinterpret_cast<uint64_t*>(host)));
  }
}

inline void load_indivisibly(std::byte* copy, std::byte* host, size_t bytes) {
  const auto lock = bytes >= kWideBytes ? lock_wide(host) : std::unique_lock<std::mutex>();
  for (size_t done = 0; done < bytes; done += sizeof(uint64_t)) {
    with_atomic(host + done, bytes, [&](auto shared) {
      const auto value = shared.load(std::memory_order_acquire);
      std::memcpy(copy + done, &value, sizeof value);
    });
  }
}

inline void store_indivisibly(std::byte* host, const std::byte* copy, size_t bytes) {
  const auto lock = bytes >= kWideBytes ? lock_wide(host) : std::unique_lock<std::mutex>();
  for (size_t done = 0; done < bytes; done += sizeof(uint64_t)) {
    with_atomic(host + done, bytes, [&](auto shared) {
      typename decltype(shared)::value_type value;
      std::memcpy(&value, copy + done, sizeof value);
      shared.store(value, std::memory_order_release);
    });
  }
}

}  // namespace warpglass::exec::movement
