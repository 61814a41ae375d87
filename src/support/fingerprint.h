#pragma once

#include <sys/stat.h>

#include <array>
#include <cinttypes>
#include <cstdio>
#include <ctime>

// This needs only the C library, since the library that watches compilers uses it too.

namespace warpglass {

using Fingerprint = std::array<char, 112>;

/// One word for the state of a file, or for its absence if `status` is null.
inline Fingerprint fingerprint_of(const struct stat* status) {
  constexpr time_t kCoarsestTick = 2;
  if (status == nullptr) return {"absent"};
  if (!S_ISREG(status->st_mode)) return {"special"};
  // Where times are whole seconds, a file that has just changed can do so again unnoticed.
  timespec unsettled{};
  if (status->st_ctim.tv_nsec == 0 && std::time(nullptr) - status->st_ctim.tv_sec <= kCoarsestTick)
    ::clock_gettime(CLOCK_MONOTONIC, &unsettled);
  Fingerprint text{};
  std::snprintf(text.data(), text.size(), "%jx:%jx:%jx.%lx:%jx.%lx:%lx", uintmax_t{status->st_ino},
                intmax_t{status->st_size}, intmax_t{status->st_ctim.tv_sec},
                status->st_ctim.tv_nsec, intmax_t{status->st_mtim.tv_sec}, status->st_mtim.tv_nsec,
                unsettled.tv_nsec);
  return text;
}

}  // namespace warpglass
