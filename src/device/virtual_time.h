#pragma once

#include <cstdint>
#include <mutex>

#include "support/units.h"

namespace warpglass::device {

/// What the preloaded library exports under the name `warpglass_host_clocks`.
struct HostClocks {
  void (*shift)(int64_t nanoseconds);
  /// Whether the calling thread reads the real clocks.
  void (*set_real)(bool is_real);
};

/// The host's own monotonic clock.
Nanoseconds real_time();

/// The program's clocks, which a preloaded library shifts under --virtual-time. Without that
/// library nothing here has an effect. Any thread may call it.
class HostClock {
 public:
  HostClock();

  void advance(Nanoseconds time) const;
  void use_real_time_on_this_thread() const;

  /// Keeps the time that the simulator itself takes off the program's clocks.
  class Pause {
   public:
    explicit Pause(HostClock& clock);
    Pause(const Pause&) = delete;
    ~Pause();

   private:
    HostClock& clock_;
  };

 private:
  void change_pauses(int change);

  const HostClocks* clocks_;
  // Calls from several threads overlap, and the time that they share is taken off only once.
  std::mutex mutex_;
  int pauses_ = 0;
  Nanoseconds paused_until_;
};

}  // namespace warpglass::device
