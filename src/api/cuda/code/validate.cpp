#include "api/cuda/code/validate.h"

#include <cuda.h>

#include "api/cuda/code/image.h"
#include "support/text.h"

namespace warpglass::api {
namespace {

constexpr unsigned kNewestMajorVersion = 9;
constexpr uint64_t kConstantBytes = 65'536;
constexpr unsigned kFirstWithLargeParameters = 81;
constexpr uint32_t kOldParameterBytes = 4352;
constexpr uint32_t kParameterBytes = 32'764;

/// Those of the device runtime count, as they are refused where a kernel needs them.
bool is_provided_by_driver(std::string_view name) {
  return name.starts_with("__") || name.starts_with("cuda") || name == "vprintf" ||
         name == "malloc" || name == "free";
}

std::string undefined_in(const ptx::Module& program, const ptx::Operand& operand) {
  if (operand.is(ptx::Operand::Kind::Function)) {
    const ptx::Function& function = program.functions[operand.index];
    const bool is_prototype = function.name.empty();
    if (!function.is_defined && !is_prototype && !is_provided_by_driver(function.name))
      return function.name;
  }
  if (operand.is(ptx::Operand::Kind::Variable)) {
    const ptx::Variable& variable = program.variables[operand.index];
    const bool needs_storage =
        variable.space == ptx::Space::Global || variable.space == ptx::Space::Const;
    if (needs_storage && !variable.is_defined) return variable.name;
  }
  for (const ptx::Operand& element : operand.elements) {
    if (std::string name = undefined_in(program, element); !name.empty()) return name;
  }
  return {};
}

}  // namespace

void check_resources(const ptx::Module& program) {
  if (program.version / 10 > kNewestMajorVersion) {
    throw RefusedCode(CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
                      fmt::format("PTX {} is newer than the driver", program.version / 10));
  }
  uint64_t constant_bytes = 0;
  for (const ptx::Variable& variable : program.variables) {
    if (variable.space == ptx::Space::Const) constant_bytes += variable.bytes;
  }
  if (constant_bytes > kConstantBytes) {
    throw RefusedCode(CUDA_ERROR_INVALID_PTX,
                      fmt::format("it has {} bytes of constant memory, and the limit is {}",
                                  constant_bytes, kConstantBytes));
  }
  const uint32_t most =
      program.version < kFirstWithLargeParameters ? kOldParameterBytes : kParameterBytes;
  for (const ptx::Function& function : program.functions) {
    if (!function.is_kernel || function.parameter_bytes <= most) continue;
    throw RefusedCode(
        CUDA_ERROR_INVALID_PTX,
        fmt::format("{} has {} bytes of parameters, and the limit is {}",
                    plain_function_name(function.name), function.parameter_bytes, most));
  }
}

std::string find_undefined(const ptx::Module& program) {
  for (const ptx::Function& function : program.functions) {
    for (const ptx::Instruction& instruction : function.body) {
      for (const ptx::Operand& operand : instruction.operands) {
        if (const std::string name = undefined_in(program, operand); !name.empty())
          return demangle(name);
      }
    }
  }
  return {};
}

}  // namespace warpglass::api
