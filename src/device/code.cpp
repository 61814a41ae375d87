#include "device/code.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <sstream>

#include "support/cache.h"
#include "support/process.h"
#include "support/text.h"

namespace warpglass::device {
namespace {

using ptx::Opcode;

bool is_empty(const ptx::Function& kernel) {
  return std::ranges::all_of(kernel.body, [](const ptx::Instruction& instruction) {
    const Opcode opcode = instruction.opcode();
    return opcode == Opcode::Ret || opcode == Opcode::Exit || opcode == Opcode::Mov ||
           opcode == Opcode::Cvta ||
           (opcode == Opcode::Ld && instruction.mnemonic->space == ptx::Space::Param);
  });
}

bool fails_assertion(const ptx::Module& program, const ptx::Instruction& call) {
  return std::ranges::any_of(call.operands, [&](const ptx::Operand& operand) {
    return operand.is(ptx::Operand::Kind::Function) &&
           program.functions[operand.index].name == "__assertfail";
  });
}

/// Whether it traps or fails an assertion before any thread could take another way.
bool always_fails(const ptx::Module& program, const ptx::Function& kernel) {
  for (const ptx::Instruction& instruction : kernel.body) {
    const Opcode opcode = instruction.opcode();
    const bool fails = opcode == Opcode::Trap || opcode == Opcode::Brkpt ||
                       (opcode == Opcode::Call && fails_assertion(program, instruction));
    if (fails) return instruction.guard == ptx::kNone;
    if (instruction.ends_block()) return false;
  }
  return false;
}

/// ptxas reports "Used 32 registers" for the kernel, after naming it.
std::optional<unsigned> registers_in_report(std::string_view report, const std::string& kernel) {
  constexpr std::string_view kLead = "Used ";
  const size_t place = report.find(kLead, report.find(fmt::format("'{}'", kernel)));
  if (place == std::string_view::npos) return std::nullopt;
  unsigned registers = 0;
  std::from_chars(report.begin() + place + kLead.size(), report.end(), registers);
  return registers;
}

std::string assemble(std::vector<std::string> command, const std::string& text) {
  const Descriptor input(::memfd_create("ptx", MFD_CLOEXEC));
  const std::string path = fmt::format("/proc/{}/fd/{}", ::getpid(), input.get());
  std::ofstream(path) << text;
  command.push_back(path);
  const ToolResult result = run_tool(command);
  return result.exit_status == 0 ? result.output + result.errors : "";
}

}  // namespace

std::string describe_other_target(const Code& code, const ptx::Module& program) {
  return fmt::format(
      "the GPU would run code for sm_{0}, but the program holds PTX only for compute_{1}. Use "
      "--capability {2} so that the program chooses its kernels for that, or build it with "
      "-arch=sm_{0}",
      code.cubin->target.name(), ptx::target_of_text(code.ptx.front()).name(),
      ptx::capability_text(program.target));
}

const char* evident_difference(const ptx::Module& program, const ptx::Function& kernel,
                               const ptx::Cubin::Kernel& compiled) {
  if (compiled.parameter_bytes != kernel.parameter_bytes) return "it takes other parameters";
  if (is_empty(kernel) && !compiled.is_empty) return "its PTX is empty";
  if (!is_empty(kernel) && compiled.is_empty) return "the GPU's code for it is empty";
  return always_fails(program, kernel) ? "its PTX only fails" : nullptr;
}

std::optional<unsigned> count_registers(const Code& code, const ptx::Function& kernel) {
  const std::optional<std::string> assembler = find_on_path("ptxas");
  if (code.assembler_capability == 0 || !assembler) return std::nullopt;
  const std::string& text = code.ptx.at(kernel.unit);
  const ptx::Target target{code.assembler_capability, ptx::target_of_text(text).features};
  std::vector<std::string> command{*assembler, "--gpu-name", "sm_" + target.name(), "--verbose",
                                   "--entry",  kernel.name,  "--output-file",       "/dev/null"};
  if (code.ptx.size() > 1) command.emplace_back("--compile-only");
  std::istringstream options(ptx::write_assembler_options(code.options));
  for (std::string word; options >> word;) command.push_back(word);

  const Cache cache("registers");
  std::string key = fingerprint(*assembler) + digest(text);
  for (const std::string& word : command) key += ' ' + word;
  std::optional<std::string> report = cache.read(digest(key));
  if (!report) {
    report = assemble(command, text);
    if (!report->empty()) cache.write(digest(key), *report);
  }
  return registers_in_report(*report, kernel.name);
}

}  // namespace warpglass::device
