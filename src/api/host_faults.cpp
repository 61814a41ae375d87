#include "api/host_faults.h"

#include <fmt/core.h>

#include <csignal>

#include "api/system.h"
#include "device/host_place.h"

namespace warpglass::api {
namespace {

const exec::Memory* guarded_memory = nullptr;
struct sigaction earlier_action;

void on_segmentation_fault(int signal, siginfo_t* info, void* context) {
  const auto address = reinterpret_cast<exec::DeviceAddress>(info->si_addr);
  const bool is_ours = info->si_code > 0 && guarded_memory->is_device_address(address);
  if (is_ours) {
    // The fault is in the program's own code, not within the allocator, so allocating is safe.
    const std::string place = device::place_in_host_code();
    the_session().report_problem(
        device::Outcome::Fault,
        fmt::format("host code dereferenced the device pointer {:#x}, {}{}\n  Copy the data "
                    "with cudaMemcpy, or allocate it with cudaMallocManaged.",
                    address, describe_address(address), place.empty() ? "" : "\n  in " + place));
  }
  if ((earlier_action.sa_flags & SA_SIGINFO) != 0) {
    earlier_action.sa_sigaction(signal, info, context);
  } else {
    ::sigaction(signal, &earlier_action, nullptr);
    ::raise(signal);
  }
}

}  // namespace

void explain_host_faults(const exec::Memory& memory) {
  guarded_memory = &memory;
  struct sigaction action{};
  action.sa_sigaction = on_segmentation_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  ::sigaction(SIGSEGV, &action, &earlier_action);
}

}  // namespace warpglass::api
