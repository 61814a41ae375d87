// An API cannot see whether its caller looks at a status, but the caller's machine code shows it:
// on every path from the call, the register is either read or lost.

#include "api/entry/result_use.h"

#include <algorithm>
#include <memory>
#include <set>
#include <vector>

#include "api/entry/capstone.h"

namespace warpglass::api {
namespace {

constexpr size_t kMostInstructions = 2000;

/// What one instruction means for the result.
struct Step {
  bool may_read = false;
  bool returns = false;
  std::vector<uint64_t> successors;  ///< Those that the result lives to reach.
};

bool holds_result(std::span<const uint16_t> registers) {
  return std::ranges::any_of(registers, [](uint16_t one) {
    return one == X86_REG_RAX || one == X86_REG_EAX || one == X86_REG_AX || one == X86_REG_AL;
  });
}

/// Such as `xor eax, eax`, whose result does not depend on what it reads.
bool ignores_its_input(const cs_insn& instruction) {
  const cs_x86_op* operands = instruction.detail->x86.operands;
  switch (instruction.id) {
    case X86_INS_NOP: return true;
    case X86_INS_OR:
      return operands[0].type == X86_OP_REG && operands[1].type == X86_OP_IMM &&
             static_cast<int32_t>(operands[1].imm) == -1;
    case X86_INS_XOR:
    case X86_INS_SUB:
    case X86_INS_SBB:
      return operands[0].type == X86_OP_REG && operands[1].type == X86_OP_REG &&
             operands[0].reg == operands[1].reg;
    default: return false;
  }
}

class Decoder : Disassembler {
 public:
  Step step_at(uint64_t address) {
    uint64_t next = address;
    cs_regs read{};
    cs_regs written{};
    uint8_t reads = 0;
    uint8_t writes = 0;
    if (!decode(next) ||
        registers_(handle(), &instruction(), read, &reads, written, &writes) != CS_ERR_OK ||
        (holds_result({read, reads}) && !ignores_its_input(instruction())))
      return {.may_read = true};

    const unsigned id = instruction().id;
    const bool is_dead_end = id == X86_INS_UD2 || id == X86_INS_HLT || id == X86_INS_INT3;
    if (is_in(CS_GRP_RET)) return {.returns = true};
    if (is_dead_end || is_in(CS_GRP_CALL) || holds_result({written, writes})) return {};
    return is_in(CS_GRP_JUMP) ? jump(next) : Step{.successors = {next}};
  }

 private:
  Step jump(uint64_t next) const {
    const cs_x86_op& target = operands().front();
    const bool calls_library = target.type == X86_OP_MEM && target.mem.base == X86_REG_RIP;
    if (target.type != X86_OP_IMM) return {.may_read = !calls_library};
    Step step{.successors = {static_cast<uint64_t>(target.imm)}};
    if (instruction().id != X86_INS_JMP) step.successors.push_back(next);
    return step;
  }

  decltype(&cs_regs_access) registers_ = CAPSTONE(cs_regs_access);
};

}  // namespace

bool discards_result(std::span<const void* const> returns) {
  Decoder decoder;
  for (const void* start : returns) {
    bool reaches_caller = false;
    std::set<uint64_t> seen;
    for (std::vector pending{reinterpret_cast<uint64_t>(start)}; !pending.empty();) {
      const uint64_t address = pending.back();
      pending.pop_back();
      if (!seen.insert(address).second) continue;
      const Step step = decoder.step_at(address);
      if (step.may_read || seen.size() > kMostInstructions) return false;
      reaches_caller |= step.returns;
      pending.insert(pending.end(), step.successors.begin(), step.successors.end());
    }
    if (!reaches_caller) return true;
  }
  return false;
}

}  // namespace warpglass::api
