#pragma once

#include "device/runner.h"

namespace warpglass::device {

/// Runs a host function under the runner that `make_checking_runner` made.
void check_host_function(Runner& runner, const check::WorkOrder& order, bool is_transparent,
                         const std::function<void()>& function);

}  // namespace warpglass::device
