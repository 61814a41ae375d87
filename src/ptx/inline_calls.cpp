#include "ptx/inline_calls.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "ptx/prepare.h"

namespace warpglass::ptx {
namespace {

using Kind = Operand::Kind;

/// A function gains at most this many instructions, since each takes time to compile.
constexpr size_t kMostGrowth = 4096;

/// How a function uses one of its `.param` variables.
struct Uses {
  /// The bytes of the widest element at each offset.
  std::map<int64_t, unsigned> loads;
  std::map<int64_t, unsigned> stores;
  unsigned calls = 0;
  bool is_irregular = false;  ///< Its address is taken, or a store does not fit a register.
};
using UsesByVariable = std::map<VariableId, Uses>;

/// The variable that an `ld.param` or `st.param` names.
std::optional<VariableId> transferred_variable(const Module& module,
                                               const Instruction& instruction) {
  if (!is_among(instruction.opcode(), Opcode::Ld, Opcode::St)) return std::nullopt;
  const Operand& base = instruction.address()->elements.front();
  if (!base.is(Kind::Variable) || module.variables[base.index].space != Space::Argument)
    return std::nullopt;
  return base.index;
}

std::span<const Operand> transferred_values(const Instruction& transfer) {
  return transfer.operands[transfer.opcode() == Opcode::Ld ? 0 : 1].members();
}

void note_transfer(const Instruction& transfer, const Variable& variable, Uses& uses) {
  const bool loads = transfer.opcode() == Opcode::Ld;
  const unsigned bytes = bytes_of(transfer.type());
  int64_t offset = transfer.address()->value;
  for (const Operand& value : transferred_values(transfer)) {
    unsigned& widest = (loads ? uses.loads : uses.stores)[offset];
    const bool is_movable = value.is(Kind::Register) || value.is(Kind::Integer) ||
                            (value.is_literal() && bytes >= sizeof(uint32_t));
    uses.is_irregular |= !is_movable || bytes > sizeof(uint64_t) || offset < 0 ||
                         offset % bytes != 0 ||
                         static_cast<uint64_t>(offset) + bytes > variable.bytes ||
                         (!loads && widest != 0 && widest != bytes);
    widest = std::max(widest, bytes);
    offset += bytes;
  }
}

void note_mentions(const Module& module, const Operand& operand, bool is_in_call,
                   UsesByVariable& uses) {
  if (operand.is(Kind::Variable) && module.variables[operand.index].space == Space::Argument) {
    ++uses[operand.index].calls;
    uses[operand.index].is_irregular |= !is_in_call;
  }
  for (const Operand& element : operand.elements) note_mentions(module, element, is_in_call, uses);
}

UsesByVariable find_uses(const Module& module, const Function& function) {
  UsesByVariable uses;
  for (const Instruction& instruction : function.body) {
    if (const auto id = transferred_variable(module, instruction)) {
      note_transfer(instruction, module.variables[*id], uses[*id]);
      continue;
    }
    for (const Operand& operand : instruction.operands)
      note_mentions(module, operand, instruction.opcode() == Opcode::Call, uses);
  }
  return uses;
}

/// Whether each load finds all its bytes at the start of one store, so that a register can
/// stand for that.
bool can_pass_in_registers(const Uses& writer, const Uses& reader) {
  if (writer.is_irregular || reader.is_irregular || !writer.loads.empty() ||
      !reader.stores.empty() || writer.calls + reader.calls != 1)
    return false;
  int64_t end = 0;
  for (const auto& [offset, bytes] : writer.stores) {
    if (offset < end) return false;
    end = offset + bytes;
  }
  return std::ranges::all_of(reader.loads, [&](const auto& load) {
    const auto store = writer.stores.find(load.first);
    return store != writer.stores.end() && store->second >= load.second;
  });
}

void renumber_registers(Operand& operand, RegisterId first) {
  if (operand.is(Kind::Register)) operand.index += first;
  for (Operand& element : operand.elements) renumber_registers(element, first);
}

Instruction branch_from(const Instruction& place, uint32_t target) {
  Instruction branch = place;
  branch.mnemonic = mnemonic_named("bra");
  branch.operands = {Operand::of_label(target)};
  return branch;
}

struct Callee {
  Function code;  ///< With no call left in it.
  UsesByVariable uses;
};

/// Prepares each callee once.
class Callees {
 public:
  explicit Callees(const Module& module) : module_(module) {}
  /// Null if it cannot be inlined.
  const Callee* find(FunctionId id);

 private:
  const Module& module_;
  std::map<FunctionId, std::optional<Callee>> known_;
};

/// Rewrites one function.
class Inliner {
 public:
  Inliner(const Module& module, const Function& caller, Callees& callees)
      : module_(module), caller_(caller), callees_(callees), uses_(find_uses(module, caller)) {}

  std::optional<Function> run() {
    choose_calls();
    if (chosen_.empty()) return std::nullopt;
    result_ = caller_;
    result_.body.clear();
    for (const auto& [position, callee] : chosen_) give_registers(caller_.body[position], *callee);

    std::vector<uint32_t> moved_to;
    std::vector<size_t> own;
    for (const Instruction& instruction : caller_.body) {
      const auto call = chosen_.find(moved_to.size());
      moved_to.push_back(result_.body.size());
      if (call != chosen_.end()) {
        append_callee(instruction, *call->second);
      } else {
        if (instruction.ends_block()) own.push_back(result_.body.size());
        append(instruction);
      }
    }
    for (const size_t position : own)
      result_.body[position].for_each_label([&](uint32_t& target) { target = moved_to[target]; });
    order_blocks(result_);
    return std::move(result_);
  }

 private:
  using Pieces = std::map<int64_t, RegisterId>;  ///< Of a variable, by offset.

  /// Visits each of the call's variables with the callee's, and whether it is an argument.
  template <class Visit>
  static void for_each_pair(const Instruction& call, const Callee& callee, const Visit& visit) {
    for (size_t i = 0; i < callee.code.parameters.size(); ++i)
      visit(call.operands[2].elements[i], callee.code.parameters[i], true);
    for (size_t i = 0; i < callee.code.results.size(); ++i)
      visit(call.operands[0].elements[i], callee.code.results[i], false);
  }

  static const Uses& uses_of(const Callee& callee, const Operand& variable) {
    static const Uses kNoUses;
    const auto found = callee.uses.find(variable.index);
    return found != callee.uses.end() ? found->second : kNoUses;
  }

  bool fits(const Instruction& call, const Callee& callee) {
    if (call.operands[2].elements.size() != callee.code.parameters.size() ||
        call.operands[0].elements.size() != callee.code.results.size())
      return false;
    bool all_fit = true;
    for_each_pair(call, callee, [&](const Operand& ours, const Operand& theirs, bool is_argument) {
      all_fit = all_fit && ours.is(Kind::Variable) && theirs.is(Kind::Variable) &&
                (is_argument ? can_pass_in_registers(uses_[ours.index], uses_of(callee, theirs))
                             : can_pass_in_registers(uses_of(callee, theirs), uses_[ours.index]));
    });
    return all_fit;
  }

  void choose_calls() {
    size_t growth = 0;
    for (size_t position = 0; position < caller_.body.size(); ++position) {
      const Instruction& call = caller_.body[position];
      if (call.opcode() != Opcode::Call || !call.operands[1].is(Kind::Function)) continue;
      const Callee* const callee = callees_.find(call.operands[1].index);
      if (callee == nullptr || growth + callee->code.body.size() > kMostGrowth ||
          !fits(call, *callee))
        continue;
      growth += callee->code.body.size();
      chosen_[position] = callee;
    }
  }

  void give_registers(const Instruction& call, const Callee& callee) {
    for_each_pair(call, callee, [&](const Operand& ours, const Operand& theirs, bool is_argument) {
      Pieces& pieces = pieces_[ours.index];
      for (const auto& [offset, bytes] :
           (is_argument ? uses_[ours.index] : uses_of(callee, theirs)).stores)
        pieces[offset] = result_.add_register(bytes == sizeof(uint64_t) ? Type::B64 : Type::B32);
    });
  }

  std::string move_for(const Instruction& transfer, RegisterId piece) const {
    const unsigned bits = bits_of(transfer.type());
    const unsigned held = bits_of(result_.registers[piece]);
    if (bits == held || transfer.opcode() == Opcode::St) return fmt::format("mov.b{}", held);
    return fmt::format("cvt.{0}32.{0}{1}", is_signed(transfer.type()) ? 's' : 'u', bits);
  }

  /// Turns a transfer of an inlined call's variable into moves.
  void append(const Instruction& instruction) {
    const auto variable = transferred_variable(module_, instruction);
    const auto pieces = variable ? pieces_.find(*variable) : pieces_.end();
    if (pieces == pieces_.end()) return result_.body.push_back(instruction);
    const auto add = [&](const std::string& mnemonic, const Operand& to, const Operand& from) {
      Instruction& move = result_.body.emplace_back(instruction);
      move.mnemonic = mnemonic_named(mnemonic);
      move.operands = {to, from};
    };
    int64_t offset = instruction.address()->value;
    for (const Operand& value : transferred_values(instruction)) {
      Operand piece = Operand::of_register(pieces->second.at(offset));
      offset += bytes_of(instruction.type());
      if (instruction.opcode() == Opcode::St) {
        add(move_for(instruction, piece.index), piece, value);
        continue;
      }
      if (bits_of(instruction.type()) < 64 && result_.registers[piece.index] == Type::B64) {
        const Operand lower = Operand::of_register(result_.add_register(Type::B32));
        add("cvt.u32.u64", lower, piece);
        piece = lower;
      }
      add(move_for(instruction, piece.index), value, piece);
    }
  }

  void append_callee(const Instruction& call, const Callee& callee) {
    for_each_pair(call, callee, [&](const Operand& ours, const Operand& theirs, bool) {
      pieces_[theirs.index] = pieces_[ours.index];
    });
    const size_t start = result_.body.size();
    const auto end = static_cast<uint32_t>(callee.code.body.size());
    if (call.is_guarded()) {
      result_.body.push_back(branch_from(call, end));
      result_.body.back().guard_negated = !call.guard_negated;
    }
    const auto first = static_cast<RegisterId>(result_.registers.size());
    for (const Type type : callee.code.registers) result_.add_register(type);
    std::vector<uint32_t> moved_to;
    for (Instruction instruction : callee.code.body) {
      moved_to.push_back(result_.body.size());
      if (instruction.is_guarded()) instruction.guard += first;
      for (Operand& operand : instruction.operands) renumber_registers(operand, first);
      append(instruction.opcode() == Opcode::Ret ? branch_from(instruction, end) : instruction);
    }
    moved_to.push_back(result_.body.size());
    for (Instruction& instruction : std::span(result_.body).subspan(start))
      instruction.for_each_label([&](uint32_t& target) { target = moved_to[target]; });
  }

  const Module& module_;
  const Function& caller_;
  Callees& callees_;
  UsesByVariable uses_;
  std::map<size_t, const Callee*> chosen_;  ///< By the position of the call.
  std::map<VariableId, Pieces> pieces_;
  Function result_;
};

bool needs_stack(const Callee& callee) {
  const auto uses_stack = [](const Instruction& instruction) {
    return is_among(family_of(instruction.opcode()), Family::Call, Family::Stack);
  };
  std::set<VariableId> passed;
  for (const auto* list : {&callee.code.parameters, &callee.code.results}) {
    for (const Operand& variable : *list) passed.insert(variable.index);
  }
  return std::ranges::any_of(callee.code.body, uses_stack) ||
         std::ranges::any_of(callee.uses,
                             [&](const auto& entry) { return !passed.contains(entry.first); });
}

const Callee* Callees::find(FunctionId id) {
  // A recursive call finds the entry still empty.
  const auto [entry, is_new] = known_.try_emplace(id);
  const Function& function = module_.functions[id];
  constexpr size_t kMostCallees = 256;  // It also bounds how deep this recurses.
  if (is_new && known_.size() <= kMostCallees && function.is_defined && !function.is_kernel &&
      function.local_bytes == 0 && function.body.size() <= kMostGrowth) {
    Callee callee{prepare(module_, function)};
    if (auto flat = Inliner(module_, callee.code, *this).run()) callee.code = std::move(*flat);
    callee.uses = find_uses(module_, callee.code);
    if (!needs_stack(callee)) entry->second = std::move(callee);
  }
  return entry->second ? &*entry->second : nullptr;
}

}  // namespace

std::optional<Function> inline_calls(const Module& module, const Function& prepared) {
  Callees callees(module);
  return Inliner(module, prepared, callees).run();
}

}  // namespace warpglass::ptx
