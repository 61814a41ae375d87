#pragma once

#include <string>
#include <vector>

#include "cli/process/supervisor.h"
#include "support/descriptor.h"

namespace warpglass::cli {

struct Executable {
  std::string path;
  Descriptor hold;  ///< If it is in the cache, this keeps it there.
};

/// Thrown if a bound or a signal stops the compiler.
struct BuildStopped {
  JobEnd end;
};

/// Builds a CUDA source file for `architecture` (90 for sm_90) or the nearest that nvcc has. The
/// result is reused until any file that the build read, or sought in vain, changes.
Executable compile_cuda(const std::string& source, unsigned architecture,
                        const std::vector<std::string>& user_flags, const Bounds& bounds);

/// Splits a command line into words as a shell would, but expands nothing.
std::vector<std::string> split_words(const std::string& line);

}  // namespace warpglass::cli
