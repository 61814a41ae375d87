#pragma once

#include <string>
#include <vector>

#include "device/code.h"
#include "support/error.h"

namespace warpglass::api {

/// Code that the GPU itself would not load.
struct RefusedCode : Error {
  RefusedCode(int status, const std::string& why) : Error(why), status(status) {}
  int status;
};

/// Begins the PTX text that the linker gives a program in place of a cubin. The assembler's options
/// follow on the same line.
inline constexpr std::string_view kLinkedMark = "// Linked by Warpglass, for ptxas ";

/// The code that this GPU would run, in PTX text, a cubin, a fat binary, or nvcc's wrapper around
/// one. Throws RefusedCode if there is none, and Unsupported, naming the flag to add, if it has no
/// PTX.
device::Code code_in(const void* image);

/// Whether an image is PTX text, which no compiler or linker has checked.
bool is_text(const void* image);

/// The PTX of the fat binaries in a host object or an archive.
std::vector<std::string> units_in_host_code(const std::string& bytes);

}  // namespace warpglass::api
