#include "device/system.h"

#include <utility>

#include "gpu/load.h"

namespace warpglass::device {

System::System(Session::Setup setup)
    : session_(std::move(setup)),
      markers_(session_.settings().profiles_from_start),
      watchdog_(std::make_unique<Watchdog>(session_)),
      tasks_(std::make_unique<TaskGraph>(mutex_, session_.settings().mode, markers_, clock_)) {}

void System::load_gpu() {
  std::call_once(gpu_is_loaded_, [this] {
    const Settings& settings = session_.settings();
    timed_gpu_ = settings.gpu.empty() ? gpu::load(kDefaultGpu) : gpu::from_text(settings.gpu);
    gpu_ = as_seen(*timed_gpu_, settings);
  });
}

const gpu::Description& System::gpu() {
  load_gpu();
  return *gpu_;
}

const gpu::Description& System::timed_gpu() {
  load_gpu();
  return *timed_gpu_;
}

Device& System::device() {
  if (device_ == nullptr) device_ = std::make_unique<Device>(*this);
  return *device_;
}

void System::restart_in_child() {
  session_.restart_in_child();
  tasks_->abandon();
  // The old ones cannot be destroyed, since the parent's threads were waiting in them.
  std::ignore = watchdog_.release();
  std::ignore = tasks_.release();
  watchdog_ = std::make_unique<Watchdog>(session_);
  tasks_ = std::make_unique<TaskGraph>(mutex_, session_.settings().mode, markers_, clock_);
  if (device_) device_->restart_in_child();
}

void System::shut_down() {
  if (device_) device_->shut_down();
}

}  // namespace warpglass::device
