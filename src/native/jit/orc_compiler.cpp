#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/ExecutionEngine/Orc/CompileUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>

#include <atomic>
#include <cstdlib>

#include "native/compiler.h"
#include "native/jit/block_function.h"
#include "native/jit/mask_bits.h"
#include "support/error.h"
#include "support/files.h"

// borrowed/embed.s
extern "C" [[gnu::visibility("hidden")]] const char borrowed_begin[], borrowed_end[];

namespace warpglass::native {
namespace {

llvm::StringRef borrowed_bitcode() {
  return {borrowed_begin, static_cast<size_t>(borrowed_end - borrowed_begin)};
}

constexpr const char* kEntryName = "run_block";

/// The generator has already vectorised, and nvcc has optimised, so tidying up is all that pays.
constexpr const char* kPasses =
    "globaldce,function(sroa,sccp,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,early-cse,"
    "simplifycfg,adce)";

void check(llvm::Error error) {
  if (error) fail("LLVM failed: {}", llvm::toString(std::move(error)));
}

template <class T>
T checked(llvm::Expected<T> result) {
  check(result.takeError());
  return std::move(*result);
}

std::unique_ptr<llvm::TargetMachine> make_target(exec::VectorPath path) {
  llvm::orc::JITTargetMachineBuilder target =
      checked(llvm::orc::JITTargetMachineBuilder::detectHost());
  if (path == exec::VectorPath::Avx2) target.getFeatures().AddFeature("avx512f", false);
  target.getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
  target.setRelocationModel(llvm::Reloc::PIC_).setCodeModel(llvm::CodeModel::Small);
  return checked(target.createTargetMachine());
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
  llvm::ModulePassManager passes;
  check(builder.parsePassPipeline(passes, kPasses));
  passes.run(module, modules);
}

/// On long basic blocks LLVM spends most of its time ordering instructions, which the processor
/// reorders anyway. Its only controls for that are command-line options.
void limit_scheduling() {
  for (const auto& [name, value] :
       {std::pair("disable-post-ra", "true"), std::pair("dag-maps-huge-region", "64")}) {
    if (llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name))
      option->addOccurrence(0, name, value);
  }
}

class OrcCompiler : public Compiler {
 public:
  OrcCompiler() {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    llvm::InitializeNativeTargetAsmParser();
    limit_scheduling();
    jit_ = checked(
        llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create());
  }

  std::string compile(const Plan& plan) override {
    const std::unique_ptr<llvm::TargetMachine> target = make_target(plan.vector_path);
    llvm::LLVMContext context;
    const std::unique_ptr<llvm::Module> owner =
        checked(llvm::parseBitcodeFile({borrowed_bitcode(), "kernel"}, context));
    llvm::Module& module = *owner;
    for (llvm::GlobalObject& borrowed : module.global_objects()) {
      borrowed.setComdat(nullptr);
      if (!borrowed.isDeclaration()) borrowed.setLinkage(llvm::GlobalValue::InternalLinkage);
    }
    module.setDataLayout(target->createDataLayout());
    module.setTargetTriple(target->getTargetTriple().str());
    auto* const type = llvm::FunctionType::get(llvm::Type::getInt32Ty(context),
                                               {llvm::PointerType::get(context, 0)}, false);
    llvm::Function* const function =
        llvm::Function::Create(type, llvm::Function::ExternalLinkage, kEntryName, module);
    function->setDoesNotThrow();
    function->addFnAttr("prefer-vector-width", "512");
    // Each turn starts with a switch, and processors predict branches better than jumps.
    function->addFnAttr("no-jump-tables", "true");
    // Left alone, LLVM spills vectors to slots that straddle cache lines.
    function->addFnAttr("stackrealign");
    function->addFnAttr(llvm::Attribute::getWithStackAlignment(context, llvm::Align(64)));
    function->addDereferenceableParamAttr(0, sizeof(Context));
    generate_block_function(plan, function);

    std::string text;
    llvm::raw_string_ostream stream(text);
    if (llvm::verifyFunction(*function, &stream))
      fail("the code generated for it is not valid: {}", text);
    optimise(module, *target);
    if (plan.vector_path == exec::VectorPath::Avx2) keep_masks_as_bits(*function);
    const char* const dump = std::getenv("WARPGLASS_NATIVE_DUMP");
    if (dump != nullptr) {
      module.print(stream, nullptr);
      write_file(fmt::format("{}/{}.ll", dump, plan.code.name.substr(0, 200)), text);
    }
    std::string object = checked(llvm::orc::SimpleCompiler(*target)(module))->getBuffer().str();
    if (dump != nullptr)
      write_file(fmt::format("{}/{}.o", dump, plan.code.name.substr(0, 200)), object);
    return object;
  }

  BlockFunction load(std::string_view object) override {
    llvm::Expected<llvm::orc::JITDylib&> library =
        jit_->createJITDylib(std::to_string(libraries_++));
    check(library.takeError());
    check(jit_->addObjectFile(*library, llvm::MemoryBuffer::getMemBufferCopy(object)));
    return checked(jit_->lookup(*library, kEntryName)).toPtr<BlockFunction>();
  }

 private:
  std::unique_ptr<llvm::orc::LLJIT> jit_;
  std::atomic<unsigned> libraries_ = 0;
};

}  // namespace
}  // namespace warpglass::native

extern "C" [[gnu::visibility("default")]] warpglass::native::Compiler* warpglass_make_compiler() {
  return new warpglass::native::OrcCompiler;
}
