#pragma once

#include <optional>
#include <string>

#include "device/device.h"

// What a GPU asks of a launch's configuration, whether the host or a kernel makes it.

namespace warpglass::api {

struct Objection {
  int status;
  std::string why;
  /// The grid or the block has a size that no kernel may have.
  bool is_impossible_size = false;
};

/// To its grid, its block or its shared memory.
std::optional<Objection> objection_to(const device::KernelCall& call);

/// The size that the kernel was compiled for, or that its attributes have been given.
std::optional<exec::Dim3> required_cluster(const device::Function& function);
/// The most blocks that the GPU allows in a cluster of this kernel.
unsigned largest_cluster(const device::Function& function);

/// Sets the call's cluster, from the kernel's own and the one that the launch asks for.
std::optional<Objection> settle_cluster(device::KernelCall& call, std::optional<exec::Dim3> wanted);

}  // namespace warpglass::api
