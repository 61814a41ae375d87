// Preloaded under --virtual-time. It shifts the clocks that a program reads by an offset that the
// simulator keeps: the time spent simulating comes off, and the simulated time goes on.

#include <dlfcn.h>
#include <sys/time.h>

#include <atomic>
#include <ctime>

#include "api/preload/hooks.h"
#include "device/virtual_time.h"

namespace {

constexpr int64_t kNanosecondsPerSecond = 1'000'000'000;
constexpr int64_t kNanosecondsPerMicrosecond = 1000;

std::atomic<int64_t> offset = 0;
thread_local bool reads_real_time = false;

int read_real(clockid_t clock, timespec* now) {
  static const auto real =
      reinterpret_cast<int (*)(clockid_t, timespec*)>(::dlsym(RTLD_NEXT, "clock_gettime"));
  return real(clock, now);
}

int64_t nanoseconds_of(const timespec& time) {
  return time.tv_sec * kNanosecondsPerSecond + time.tv_nsec;
}

bool measures_elapsed_time(clockid_t clock) {
  return clock >= 0 && clock != CLOCK_PROCESS_CPUTIME_ID && clock != CLOCK_THREAD_CPUTIME_ID;
}

}  // namespace

extern "C" {
__attribute__((visibility("default"))) warpglass::device::HostClocks warpglass_host_clocks{
    [](int64_t nanoseconds) { offset += nanoseconds; },
    [](bool is_real) { reads_real_time = is_real; }};
}

WARPGLASS_EXPORT int clock_gettime(clockid_t clock, timespec* now) noexcept {
  const int status = read_real(clock, now);
  if (status != 0 || reads_real_time || !measures_elapsed_time(clock)) return status;
  const int64_t shifted = nanoseconds_of(*now) + offset;
  *now = {shifted / kNanosecondsPerSecond, shifted % kNanosecondsPerSecond};
  return 0;
}

// Versions of the C library declare it with different types, so it gets its name in another way.
WARPGLASS_EXPORT int time_of_day(timeval* now) noexcept asm("gettimeofday");

int time_of_day(timeval* now) noexcept {
  timespec exact{};
  const int status = clock_gettime(CLOCK_REALTIME, &exact);
  *now = {exact.tv_sec, exact.tv_nsec / kNanosecondsPerMicrosecond};
  return status;
}

/// A host spins while it waits for a GPU, so its processor time follows the elapsed time.
WARPGLASS_EXPORT clock_t clock() noexcept {
  const auto now = [] {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return nanoseconds_of(time);
  };
  static const int64_t first = now();
  return (now() - first) / (kNanosecondsPerSecond / CLOCKS_PER_SEC);
}
