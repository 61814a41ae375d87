#pragma once

#include <optional>
#include <string>

#include "analysis/predictor.h"
#include "device/code.h"

// What NVIDIA's own tools make of a kernel. Their answers are cached on disk.

namespace warpglass::device {

/// The registers that ptxas gives each thread of a kernel. None if ptxas is missing or fails.
std::optional<unsigned> count_registers(const Code& code, const ptx::Function& kernel);

analysis::Listing list_machine_code(const Code& code, const ptx::Function& kernel);

}  // namespace warpglass::device
