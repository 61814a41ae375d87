#include "device/system.h"

#include <utility>

#include "check/host/host.h"
#include "gpu/load.h"
#include "support/error.h"

namespace warpglass::device {

System::System(Session::Setup setup)
    : session_(std::move(setup)),
      markers_(session_.settings().profiles_from_start),
      watchdog_(std::make_unique<Watchdog>(session_)),
      tasks_(std::make_unique<TaskGraph>(mutex_, session_.settings(), markers_, clock_)) {}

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

Device& System::device(unsigned index) {
  std::unique_ptr<Device>& made = devices_.at(index);
  if (made == nullptr)
    made = index == 0 ? std::make_unique<Device>(*this) : std::make_unique<Device>(device(), index);
  return *made;
}

/// What is found from here on is news again.
void System::settle() {
  if (devices_[0] == nullptr) return;
  devices_[0]->synchronise();
  devices_[0]->runner().close_account();
  if (check::Host* host = tasks_->checked_host()) host->forget_findings();
}

void System::follow_mode(Mode earlier) {
  const Mode mode = session_.settings().mode;
  if (mode == earlier) return;
  tasks_->set_mode(mode);
  if (devices_[0]) devices_[0]->follow_mode();
}

void System::begin_excerpt(const std::string& directory, std::optional<Mode> mode,
                           bool answers_for_problems) {
  const Mode earlier = session_.settings().mode;
  if (earlier != Mode::Run && mode.value_or(earlier) != earlier)
    fail("launches cannot be both timed and checked; start the program with `warpglass run`");
  settle();
  session_.begin_excerpt(directory, mode.value_or(earlier), answers_for_problems);
  follow_mode(earlier);
}

void System::end_excerpt() {
  const Mode earlier = session_.settings().mode;
  settle();
  session_.end_excerpt();
  follow_mode(earlier);
}

void System::forget_fault() {
  for (const auto& device : devices_) {
    if (device) device->forget_fault();
  }
}

void System::restart_in_child() {
  session_.restart_in_child();
  tasks_->abandon();
  // The old ones cannot be destroyed, since the parent's threads were waiting in them.
  std::ignore = watchdog_.release();
  std::ignore = tasks_.release();
  watchdog_ = std::make_unique<Watchdog>(session_);
  tasks_ = std::make_unique<TaskGraph>(mutex_, session_.settings(), markers_, clock_);
  if (devices_[0]) devices_[0]->restart_in_child();
}

void System::shut_down() {
  if (devices_[0]) devices_[0]->shut_down();
}

}  // namespace warpglass::device
