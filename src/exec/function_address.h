#pragma once

#include <functional>
#include <string_view>

#include "exec/address_map.h"
#include "ptx/module.h"

namespace warpglass::exec {

/// The lower half says which function it is. The upper half depends on its name, so that an address
/// from another module is not taken for whichever function has that number here.
inline uint64_t function_address(const ptx::Module& program, ptx::FunctionId id) {
  constexpr uint64_t kWindows = 0x7000;
  const uint64_t window = std::hash<std::string_view>{}(program.functions[id].name) % kWindows;
  return kFunctionWindow + window * kWindowBytes + id * kFunctionSpacing;
}

}  // namespace warpglass::exec
