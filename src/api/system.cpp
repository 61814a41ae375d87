#include "api/system.h"

#include <pthread.h>

#include "api/host_faults.h"

namespace warpglass::api {
namespace {

std::atomic<device::System*> made_system = nullptr;

void restart_in_child() {
  the_system().restart_in_child();
  the_system().mutex().unlock();
}

device::System* make_system() {
  made_system = new device::System(device::Session::from_environment());
  ::pthread_atfork([] { the_system().mutex().lock(); }, [] { the_system().mutex().unlock(); },
                   restart_in_child);
  return made_system;
}

/// This runs after the program's own destructors, which may still free memory.
[[gnu::destructor]] void shut_down() {
  if (device::System* system = made_system) system->shut_down();
}

}  // namespace

device::System& the_system() {
  static device::System& system = *make_system();
  return system;
}

device::Device& device_at(unsigned index) {
  static device::Device& first = []() -> device::Device& {
    device::Device& made = the_system().device();
    explain_host_faults(made.memory());
    return made;
  }();
  return index == 0 ? first : the_system().device(index);
}

unsigned& selected_device() {
  thread_local unsigned index = 0;
  return index;
}

std::string describe_address(exec::DeviceAddress address) {
  const exec::AllocationRef allocation = device_at(0).memory().find_even_if_barred(address);
  return device_at(allocation ? allocation->device : 0).memory().describe(address);
}

}  // namespace warpglass::api
