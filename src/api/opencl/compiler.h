#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "api/opencl/object.h"

// From OpenCL C to PTX. clang makes LLVM bitcode of a source, and our linker does the rest. Both
// are programs of their own, so that no source can crash the user's, and LLVM stays out of it.

namespace warpglass::api::opencl {

struct ArgumentInfo {
  enum class Kind { Value, Buffer, Local, Image, Sampler };

  Kind kind = Kind::Value;
  size_t bytes = 0;
  std::string name;
  std::string type_name;
  cl_kernel_arg_address_qualifier address_space = 0;
  cl_kernel_arg_access_qualifier access = 0;
  cl_kernel_arg_type_qualifier qualifiers = 0;
};

struct KernelInfo {
  std::string name;
  std::vector<ArgumentInfo> arguments;
  std::array<size_t, 3> required_size{};  ///< Zeros if any will do.
  std::string attributes;
};

struct Executable {
  std::string ptx;
  std::vector<KernelInfo> kernels;
};

/// Thrown with the log of a compilation that failed.
struct BuildFailure {
  std::string log;
};

/// clang's flags for a program's options; nothing if one is not an option of OpenCL's.
std::optional<std::vector<std::string>> translate_options(std::string_view options, bool links);

/// Returns bitcode, and adds any warnings to `log`. `headers` maps names to their text.
std::string compile_source(const std::string& source, const std::vector<std::string>& flags,
                           const std::map<std::string, std::string>& headers, std::string& log);
std::string link_bitcode(const std::vector<std::string>& parts);
Executable make_executable(const std::string& bitcode);

}  // namespace warpglass::api::opencl
