#include "listing/opcodes.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <sstream>

namespace warpglass::listing {
namespace {

using gpu::Executor;
using machine::Action;

/// By the whole name or, failing that, by ever fewer of its words.
const std::map<std::string, Opcode, std::less<>>& table() {
  static const auto& opcodes = *[] {
    auto* all = new std::map<std::string, Opcode, std::less<>>;
    const auto add = [&](Opcode opcode, const std::string& names) {
      std::istringstream words(names);
      for (std::string name; words >> name;) (*all)[name] = opcode;
    };
    add({.executor = Executor::Fp32}, "FADD FMUL FFMA FADD32I FMUL32I FFMA32I FSWZADD");
    add({.executor = Executor::Fp64}, "DADD DMUL DFMA DSETP");
    add({.executor = Executor::Fp16}, "HADD2 HMUL2 HFMA2 HSET2 HSETP2 HMNMX2");
    add({.executor = Executor::Special}, "MUFU FCHK");
    add({.executor = Executor::Convert}, "I2F F2I F2F FRND POPC FLO BREV");
    add({.executor = Executor::Matrix}, "HMMA IMMA DMMA BMMA QMMA OMMA");
    add({.executor = Executor::Multiply}, "IMAD IDP VIADD");
    add({.executor = Executor::WideMultiply}, "IMAD.WIDE");
    add({.executor = Executor::HighMultiply}, "IMAD.HI");
    add({.executor = Executor::Scalar}, "R2UR VOTEU");
    add({.executor = Executor::Exchange}, "SHFL S2R S2UR MATCH REDUX MOVM B2R");
    add({.action = Action::ConstantLoad, .executor = Executor::ConstantLoad}, "LDC");
    add({.action = Action::ConstantLoad, .executor = Executor::Scalar}, "ULDC LDCU");
    add({.action = Action::Load}, "LD LDG LDS LDL LDSM");
    add({.action = Action::Store}, "ST STG STS STL STSM STAS SUST");
    add({.action = Action::Atomic}, "ATOM ATOMG ATOMS RED REDG REDAS SURED SUATOM");
    add({.action = Action::Texture}, "TEX TLD TLD4 TXD SULD");
    add({.action = Action::AsyncCopy}, "LDGSTS");
    add({.action = Action::BulkCopy}, "UBLKCP UBLKRED UTMALDG UTMASTG UTMAREDG");
    add({.action = Action::Product}, "HGMMA IGMMA QGMMA BGMMA");
    add({.action = Action::Commit}, "LDGDEPBAR UTMACMDFLUSH");
    add({.action = Action::AwaitGroups}, "DEPBAR WARPGROUP.DEPBAR");
    add({.action = Action::Mbarrier}, "SYNCS ARRIVES");
    add({.action = Action::ClusterBarrier}, "UCGABAR_ARV UCGABAR_WAIT");
    add({.action = Action::Barrier}, "BAR");
    add({.action = Action::Fence}, "MEMBAR");
    add({},
        "BRA BRX JMP JMX CALL RET EXIT BPT BREAK BSSY BSYNC BMOV WARPSYNC ENDCOLLECTIVE NOP YIELD "
        "NANOSLEEP ERRBAR CGAERRBAR CCTL CCTLL FENCE WARPGROUP USETMAXREG UTMACCTL UTMAPF "
        "UBLKPF ACQBULK PREEXIT PMTRIG");
    return all;
  }();
  return opcodes;
}

struct Mention {
  Register first = 0;
  unsigned count = 1;
  bool is_predicate = false;
  bool is_real = true;  ///< False for RZ and PT.
};

/// The registers in an operand such as `-|R3|.reuse` or `desc[UR8][R6.64+0x80]`.
std::vector<Mention> mentions_in(std::string_view operand) {
  constexpr Register kFirstPredicate = 2 * kVectorRegisters;
  std::vector<Mention> mentions;
  for (size_t at = 0; at < operand.size(); ++at) {
    const auto before = static_cast<unsigned char>(at == 0 ? ' ' : operand[at - 1]);
    if (std::isalnum(before) != 0 || before == '_' || before == '.') continue;
    std::string_view rest = operand.substr(at);
    const bool is_uniform = rest.starts_with('U');
    if (is_uniform) rest.remove_prefix(1);
    if (rest.size() < 2 || (rest[0] != 'R' && rest[0] != 'P')) continue;
    Mention mention{.is_predicate = rest[0] == 'P', .is_real = rest[1] != 'Z' && rest[1] != 'T'};
    const auto [end, error] = std::from_chars(rest.begin() + 1, rest.end(), mention.first);
    if (mention.is_real && (error != std::errc() || mention.first >= kVectorRegisters)) continue;
    if (mention.is_predicate) {
      mention.first = kFirstPredicate + mention.first % 16 + (is_uniform ? 16 : 0);
    } else if (is_uniform) {
      mention.first += kVectorRegisters;
    }
    if (std::string_view(end, rest.end()).starts_with(".64")) mention.count = 2;
    mentions.push_back(mention);
  }
  return mentions;
}

bool is_plain(const std::string& operand, bool predicate) {
  const std::vector<Mention> mentions = mentions_in(operand);
  return operand.find_first_of("[!") == std::string::npos && mentions.size() == 1 &&
         mentions.front().is_predicate == predicate;
}

/// Results come first: a register, with the predicates for its carries, or a predicate and another.
size_t result_count(const Instruction& instruction, const Opcode& opcode) {
  const std::vector<std::string>& operands = instruction.operands;
  const std::string_view name = instruction.opcode();
  const bool has_none = !opcode.executor && (!opcode.action || opcode.action == Action::Barrier);
  if (has_none || operands.empty()) return 0;
  const auto is_predicate = [&](size_t index) {
    return index < operands.size() && is_plain(operands[index], true);
  };
  if (opcode.action == Action::Texture && name != "SULD") return is_predicate(0) ? 3 : 2;
  if (is_predicate(0)) {
    const bool has_second =
        operands.size() > 1 && (is_predicate(1) || is_plain(operands[1], false));
    return has_second && name != "FCHK" ? 2 : 1;
  }
  if (!is_plain(operands[0], false)) return 0;
  if (!is_predicate(1)) return 1;
  return name.ends_with("IADD3") && is_predicate(2) ? 3 : 2;
}

/// How many registers its plain register operands take, as results or as sources.
unsigned width_of(const Instruction& instruction, const Opcode& opcode, bool is_result) {
  const std::string_view name = instruction.opcode();
  if (opcode.executor == Executor::Matrix) return is_result ? 4 : 2;
  if (opcode.executor == Executor::Fp64) return 2;
  if (opcode.action == Action::Texture) return 2;
  if (name == "LDSM" || name == "STSM")
    return instruction.has("4") ? 4 : instruction.has("2") ? 2 : 1;
  if (opcode.action) return std::max(access_bytes(instruction) / 4, 1U);
  const bool is_wide = instruction.has("WIDE") || (name == "CS2R" && !instruction.has("32")) ||
                       instruction.name.starts_with("I2F.F64") ||
                       instruction.name.starts_with("F2F.F64");
  return is_result && is_wide ? 2 : 1;
}

}  // namespace

Opcode opcode_of(const Instruction& instruction) {
  for (std::string_view name = instruction.name;; name = name.substr(0, name.rfind('.'))) {
    if (const auto found = table().find(name); found != table().end()) return found->second;
    if (name.find('.') == name.npos) break;
  }
  // Logic, shifts, comparisons, selections and moves: there are many, and more in each generation.
  return {.executor = instruction.name.starts_with('U') ? Executor::Scalar : Executor::Integer};
}

bool is_jump(const Instruction& instruction) {
  using namespace std::string_view_literals;
  return is_among(instruction.opcode(), "BRA"sv, "BRX"sv, "JMP"sv, "JMX"sv, "EXIT"sv, "RET"sv,
                  "BPT"sv);
}

bool is_conditional(const Instruction& instruction) {
  return !instruction.guard.empty() ||
         (instruction.opcode() == "BRA" && !instruction.operands.empty());
}

unsigned access_bytes(const Instruction& instruction) {
  if (instruction.has("128")) return 16;
  if (instruction.has("64") || instruction.has("F64")) return 8;
  if (instruction.has("U16") || instruction.has("S16")) return 2;
  return instruction.has("U8") || instruction.has("S8") ? 1 : 4;
}

RegisterUse registers_of(const Instruction& instruction) {
  const Opcode opcode = opcode_of(instruction);
  const size_t results = result_count(instruction, opcode);
  RegisterUse use;
  for (const Mention& guard : mentions_in(instruction.guard)) {
    if (guard.is_real) use.guard = guard.first;
  }
  for (size_t index = 0; index < instruction.operands.size(); ++index) {
    const std::string& operand = instruction.operands[index];
    const bool is_result = index < results;
    const bool is_address = operand.find('[') != std::string::npos;
    for (const Mention& mention : mentions_in(operand)) {
      if (!mention.is_real) continue;
      const unsigned count = mention.is_predicate || is_address
                                 ? mention.count
                                 : width_of(instruction, opcode, is_result);
      for (Register each = mention.first; each < mention.first + count; ++each)
        (is_result ? use.written : use.read).push_back(each);
      if (!is_result && mention.first < kVectorRegisters)
        use.operands.emplace_back(mention.first, operand.ends_with(".reuse"));
    }
  }
  return use;
}

}  // namespace warpglass::listing
