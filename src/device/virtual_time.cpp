#include "device/virtual_time.h"

#include <dlfcn.h>

#include <chrono>

namespace warpglass::device {

Nanoseconds real_time() {
  const std::chrono::duration<double, std::nano> now =
      std::chrono::steady_clock::now().time_since_epoch();
  return Nanoseconds(now.count());
}

HostClock::HostClock()
    : clocks_(static_cast<const HostClocks*>(::dlsym(RTLD_DEFAULT, "warpglass_host_clocks"))) {
  // The program is not to find the failure of this lookup as its own.
  if (clocks_ == nullptr) ::dlerror();
}

void HostClock::advance(Nanoseconds time) const {
  if (clocks_ != nullptr) clocks_->shift(static_cast<int64_t>(time.count()));
}

void HostClock::use_real_time_on_this_thread() const {
  if (clocks_ != nullptr) clocks_->set_real(true);
}

void HostClock::change_pauses(int change) {
  const std::lock_guard lock(mutex_);
  const Nanoseconds now = real_time();
  if (pauses_ > 0) advance(paused_until_ - now);
  paused_until_ = now;
  pauses_ += change;
}

HostClock::Pause::Pause(HostClock& clock) : clock_(clock) {
  if (clock_.clocks_ == nullptr) return;
  clock_.clocks_->set_real(true);
  clock_.change_pauses(1);
}

HostClock::Pause::~Pause() {
  if (clock_.clocks_ == nullptr) return;
  clock_.change_pauses(-1);
  clock_.clocks_->set_real(false);
}

}  // namespace warpglass::device
