#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/Utils.h>
#include <llvm/Support/TargetSelect.h>

#include "api/opencl/linker/linker.h"

namespace warpglass::api::opencl {

int run_front_end(std::vector<const char*> words) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  words.front() = "clang";
  std::shared_ptr<clang::CompilerInvocation> invocation = clang::createInvocation(words);
  if (invocation == nullptr) return 1;
  clang::CompilerInstance compiler;
  compiler.setInvocation(std::move(invocation));
  compiler.createDiagnostics();
  clang::EmitBCAction action;
  return compiler.ExecuteAction(action) ? 0 : 1;
}

}  // namespace warpglass::api::opencl
