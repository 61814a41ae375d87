#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ptx/cubin.h"
#include "ptx/module.h"

namespace warpglass::device {

/// The code of one module.
struct Code {
  std::vector<std::string> ptx;  ///< To be linked together.
  /// The one that the GPU would run, if it would not assemble PTX.
  std::optional<ptx::Cubin> cubin;
  /// Whether the cubin was built from other PTX than this, which is missing.
  bool is_other_target = false;
  ptx::AssemblerOptions options;
  /// The compute capability that ptxas assembles it for; 0 if ptxas is not its compiler.
  unsigned assembler_capability = 0;
};

/// For code of another target: says what is missing, and what the user can do.
std::string describe_other_target(const Code& code, const ptx::Module& program);

/// For code of another target: why a kernel evidently is not the cubin's, or null if it may be.
const char* evident_difference(const ptx::Module& program, const ptx::Function& kernel,
                               const ptx::Cubin::Kernel& compiled);

}  // namespace warpglass::device
