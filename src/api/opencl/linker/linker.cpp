// Links OpenCL programs' bitcode. Given the built-in functions too, it goes on to optimise, and
// writes the PTX and a description of the kernels as JSON.

#include "api/opencl/linker/linker.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Linker/Linker.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

namespace warpglass::api::opencl {
namespace {

constexpr const char* kTriple = "nvptx64-nvidia-nvcl";

[[noreturn]] void give_up(const llvm::Twine& message) {
  llvm::errs() << "error: " << message << "\n";
  std::exit(1);
}

std::unique_ptr<llvm::Module> load(const std::string& path, llvm::LLVMContext& context) {
  llvm::SMDiagnostic problem;
  std::unique_ptr<llvm::Module> module = llvm::getLazyIRFileModule(path, problem, context);
  if (!module) give_up(path + ": " + problem.getMessage());
  module->setTargetTriple(kTriple);
  return module;
}

void link(llvm::Module& program, std::unique_ptr<llvm::Module> part, unsigned flags) {
  if (llvm::Linker::linkModules(program, std::move(part), flags))
    give_up("the program cannot be linked");
}

/// As a GPU's compiler does, it inlines everything.
void prepare_functions(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    function.removeFnAttr("target-cpu");
    function.removeFnAttr("target-features");
    function.removeFnAttr(llvm::Attribute::OptimizeNone);
    function.removeFnAttr(llvm::Attribute::NoInline);
    function.addFnAttr(llvm::Attribute::AlwaysInline);
    function.setLinkage(is_kernel(function) ? llvm::GlobalValue::ExternalLinkage
                                            : llvm::GlobalValue::InternalLinkage);
  }
  for (llvm::GlobalVariable& variable : module.globals()) {
    if (!variable.isDeclaration() && !variable.getName().starts_with("llvm."))
      variable.setLinkage(llvm::GlobalValue::InternalLinkage);
  }
}

void optimise(llvm::Module& module, llvm::TargetMachine& target) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graph;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&target);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graph, modules);
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O3).run(module, modules);
}

/// The back end would leave a call to a function with no body, to fail only at a launch.
void require_definitions(const llvm::Module& module) {
  for (const llvm::GlobalObject& object : module.global_objects()) {
    if (!object.isDeclaration() || object.use_empty() || object.getName().starts_with("llvm.") ||
        object.getName() == "vprintf")
      continue;
    give_up("undefined reference to " + llvm::demangle(object.getName()));
  }
}

/// LLVM 19 may put a debugging label in the middle of a call. Nothing refers to those labels.
std::string without_debugging_labels(llvm::StringRef ptx) {
  std::string kept;
  for (const llvm::StringRef line : llvm::split(ptx, '\n')) {
    if (!line.starts_with("$L__tmp")) kept.append(line).push_back('\n');
  }
  return kept;
}

std::string make_ptx(llvm::Module& module) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  std::string problem;
  const std::unique_ptr<llvm::TargetMachine> target(
      llvm::TargetRegistry::lookupTarget(kTriple, problem)
          ->createTargetMachine(kTriple, "sm_75", "+ptx70", {}, std::nullopt));
  prepare_functions(module);
  optimise(module, *target);
  require_definitions(module);
  llvm::SmallString<0> ptx;
  llvm::raw_svector_ostream stream(ptx);
  {
    llvm::legacy::PassManager passes;
    target->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::AssemblyFile);
    passes.run(module);
  }
  return without_debugging_labels(ptx);
}

std::string as_utf8(const std::string& text) {
  return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
}

int run(int argc, char** argv) {
  llvm::cl::list<std::string> inputs(llvm::cl::Positional, llvm::cl::OneOrMore,
                                     llvm::cl::desc("BITCODE..."));
  llvm::cl::list<std::string> builtins("builtins", llvm::cl::desc("Of two, the first one's count"));
  llvm::cl::opt<std::string> output("o", llvm::cl::Required);
  llvm::cl::ParseCommandLineOptions(argc, argv);

  llvm::LLVMContext context;
  llvm::Module program("program", context);
  for (const std::string& input : inputs) link(program, load(input, context), llvm::Linker::None);
  llvm::json::Object executable;
  if (!builtins.empty()) {
    executable["kernels"] = describe_kernels(program);
    lower_printf(program);
    for (const std::string& library : builtins)
      link(program, load(library, context), llvm::Linker::LinkOnlyNeeded);
    executable["ptx"] = as_utf8(make_ptx(program));
  }
  llvm::Error failure = llvm::writeToOutput(output, [&](llvm::raw_ostream& stream) {
    if (builtins.empty()) {
      llvm::WriteBitcodeToFile(program, stream);
    } else {
      stream << llvm::json::Value(std::move(executable));
    }
    return llvm::Error::success();
  });
  if (failure) give_up(llvm::toString(std::move(failure)));
  return 0;
}

}  // namespace
}  // namespace warpglass::api::opencl

extern "C" [[gnu::visibility("default")]] int warpglass_link_opencl(int argc, char** argv) {
#ifdef WARPGLASS_HAS_FRONT_END
  if (argc > 1 && std::string_view(argv[1]) == "-clang")
    return warpglass::api::opencl::run_front_end({argv + 1, argv + argc});
#endif
  return warpglass::api::opencl::run(argc, argv);
}
