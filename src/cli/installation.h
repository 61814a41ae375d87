#pragma once

#include <optional>
#include <string>

#include "support/process.h"

namespace warpglass::cli {

std::string own_executable();

/// The folder above bin/: the build folder, or the prefix that Warpglass was installed under.
std::string installation_prefix();

/// Holds the simulator's library, the preloaded ones and the stand-ins for NVIDIA's.
std::string library_directory();

/// Holds the lessons and the parts of the HTML report.
std::string shared_directory();

/// The one on PATH or under $CUDA_HOME, else the one that `make` installed.
std::optional<std::string> find_toolkit_program(const std::string& name);
std::string how_to_get_nvdisasm();

/// $WARPGLASS_NVCC comes before all those.
std::optional<std::string> find_nvcc();
std::string how_to_get_nvcc();

}  // namespace warpglass::cli
