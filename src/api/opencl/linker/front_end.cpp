#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/Utils.h>
#include <llvm/Support/TargetSelect.h>

#include <algorithm>
#include <string_view>

#include "api/opencl/linker/linker.h"

namespace warpglass::api::opencl {

int run_front_end(std::vector<const char*> words) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  words.front() = "clang";
  // An invocation is made as if only to check the syntax, and so with no word on its output.
  std::erase(words, std::string_view("-c"));
  const auto flag = std::ranges::find(words, std::string_view("-o"));
  if (words.end() - flag < 2) return 1;
  const std::string output = flag[1];
  words.erase(flag, flag + 2);
  std::shared_ptr<clang::CompilerInvocation> invocation = clang::createInvocation(words);
  if (invocation == nullptr) return 1;
  invocation->getFrontendOpts().OutputFile = output;
  clang::CompilerInstance compiler;
  compiler.setInvocation(std::move(invocation));
  compiler.createDiagnostics();
  clang::EmitBCAction action;
  return compiler.ExecuteAction(action) ? 0 : 1;
}

}  // namespace warpglass::api::opencl
