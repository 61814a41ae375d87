#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Support/JSON.h>

namespace warpglass::api::opencl {

inline bool is_kernel(const llvm::Function& function) {
  return function.getCallingConv() == llvm::CallingConv::SPIR_KERNEL && !function.isDeclaration();
}

/// What the API has to know of each kernel and its arguments.
llvm::json::Array describe_kernels(const llvm::Module& module);

/// Rewrites calls of `printf` to PTX's `vprintf`, which takes the arguments packed in memory.
void lower_printf(llvm::Module& module);

/// Compiles one file to bitcode as `clang` would. Only a portable build has it.
int run_front_end(std::vector<const char*> words);

}  // namespace warpglass::api::opencl
