#include "device/code.h"

#include <algorithm>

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

}  // namespace warpglass::device
