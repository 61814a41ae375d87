#include "exec/catch_up.h"

#include <algorithm>

#include "exec/kernel.h"

namespace warpglass::exec {
namespace {

using Kind = ptx::Operand::Kind;
using ptx::Opcode;
using ptx::Space;

/// A bit for each shared variable. All dynamic ones have the same, and so may others.
using Variables = uint64_t;
constexpr Variables kAnyVariable = ~Variables{0};

/// How far back from a store a better place for its catch-up is looked for, in instructions.
constexpr uint32_t kFurthestHoist = 256;

bool is_barrier(const Op& op) {
  return op.flow == Flow::Barrier && op.instruction->effects().signal != ptx::Signal::Arrive;
}

bool names_shared(const ptx::Instruction& instruction) {
  return instruction.mnemonic->space == Space::Shared;
}

/// Which shared variables each instruction of a routine may load from and store to.
class SharedAccesses {
 public:
  SharedAccesses(const Kernel& kernel, const Routine& routine)
      : kernel_(kernel), origins_(routine.code.registers.size()) {
    for (bool changed = true; changed;) {
      changed = false;
      for (const ptx::Instruction& instruction : routine.code.body) {
        const Variables origin = origin_of_result(instruction, routine.code.is_kernel);
        instruction.for_each_written([&](ptx::RegisterId id) {
          changed |= (origin & ~origins_[id]) != 0;
          origins_[id] |= origin;
        });
      }
    }
  }

  Variables loaded_by(const Op& op) const {
    const ptx::Instruction& instruction = *op.instruction;
    const ptx::Effects& effects = instruction.effects();
    if (op.flow == Flow::Call) return kAnyVariable;
    if (effects.kind != ptx::Class::Load || effects.proxy != ptx::Proxy::Generic) return 0;
    return reached_by(instruction, instruction.operands[*effects.addresses.read]);
  }

  Variables stored_by(const Op& op) const {
    const ptx::Instruction& instruction = *op.instruction;
    const ptx::Effects& effects = instruction.effects();
    if (!effects.writes_memory() || effects.proxy == ptx::Proxy::Texture) return 0;
    return reached_by(instruction, instruction.operands[*effects.addresses.written]);
  }

 private:
  Variables origin_of(const ptx::Operand& operand) const {
    Variables origin = operand.is(Kind::Register) ? origins_[operand.index] : 0;
    for (const ptx::Operand& element : operand.elements) origin |= origin_of(element);
    if (!operand.is(Kind::Variable)) return origin;
    const std::vector<SharedVariable>& variables = kernel_.shared_variables();
    const auto found = std::ranges::find(variables, operand.index, &SharedVariable::variable);
    if (found == variables.end()) return 0;
    return found->bytes == 0 ? 1 : Variables{2} << (found - variables.begin()) % 63;
  }

  Variables origin_of_result(const ptx::Instruction& instruction, bool is_in_kernel) const {
    if (!instruction.has_destination()) return 0;
    if (instruction.opcode() == Opcode::Ld) {
      // A pointer to shared memory may be passed to a function, or be kept on the stack.
      const Space space = instruction.mnemonic->space;
      const bool is_own = space == Space::Local || space == Space::Generic ||
                          (space == Space::Param && !is_in_kernel);
      const bool may_be_pointer =
          ptx::bits_of(instruction.type()) == 64 && !ptx::is_float(instruction.type());
      return is_own && may_be_pointer && !kernel_.shared_variables().empty() ? kAnyVariable : 0;
    }
    Variables origin = 0;
    for (const ptx::Operand& source : std::span(instruction.operands).subspan(1)) {
      if (!source.is(Kind::Address)) origin |= origin_of(source);
    }
    return origin;
  }

  Variables reached_by(const ptx::Instruction& instruction, const ptx::Operand& address) const {
    const Variables origin = origin_of(address);
    if (names_shared(instruction)) return origin != 0 ? origin : kAnyVariable;
    return instruction.mnemonic->space == Space::Generic ? origin : 0;
  }

  const Kernel& kernel_;
  std::vector<Variables> origins_;  ///< For each register, the variables that it may point into.
};

class Placement {
 public:
  Placement(const Kernel& kernel, Routine& routine)
      : routine_(routine),
        ops_(routine.ops),
        accesses_(kernel, routine),
        depths_(ops_.size() + 1),
        earliest_sources_(ops_.size(), ptx::kNone),
        latches_(ops_.size()),
        is_marked_(ops_.size()) {
    for (const Op& op : ops_) {
      if (op.flow != Flow::Branch) continue;
      const uint32_t target = op.position + op.offset;
      if (op.offset > 0) {
        earliest_sources_[target] = std::min(earliest_sources_[target], op.position);
      } else {
        latches_[target] = op.position;
      }
      ++depths_[op.offset > 0 ? op.position + 1 : target];
      --depths_[op.offset > 0 ? target : op.position + 1];
    }
    for (size_t position = 1; position < depths_.size(); ++position)
      depths_[position] += depths_[position - 1];
  }

  void place() {
    // The second sweep knows what comes round each loop, and the last sees every mark.
    constexpr unsigned kSweeps = 3;
    std::vector<State> entries(routine_.graph.blocks.size());
    if (!routine_.code.is_kernel) entries[0] = {.follows_barrier = true, .loaded = kAnyVariable};
    for (unsigned sweep = 0; sweep < kSweeps; ++sweep) entries = this->sweep(std::move(entries));
  }

 private:
  struct State {
    /// Before its first barrier a warp can rely on nothing that another has stored.
    bool follows_barrier = false;
    Variables loaded = 0;  ///< Since the last barrier or mark.
    uint8_t rank = 0;

    void join(const State& other) {
      follows_barrier |= other.follows_barrier;
      loaded |= other.loaded;
      rank = std::max(rank, other.rank);
    }
  };

  /// Returns what the next sweep starts with: the routine's entry, and what goes round each loop.
  std::vector<State> sweep(std::vector<State> entries) {
    std::vector<State> next(entries.size());
    next[0] = entries[0];
    const std::vector<ptx::BasicBlock>& blocks = routine_.graph.blocks;
    for (ptx::BlockId id = 0; id < blocks.size(); ++id) {
      State state = entries[id];
      for (uint32_t position = blocks[id].begin; position < blocks[id].end; ++position) {
        const uint32_t marked = visit(position, state);
        if (marked >= blocks[id].begin) continue;
        // The mark lies in an earlier block, so what arms between the two carry on is out of date.
        for (ptx::BlockId arm = routine_.graph.block_of[marked]; arm < id; ++arm) {
          for (const ptx::BlockId later : blocks[arm].successors) {
            if (later > id) entries[later].loaded = 0;
          }
        }
      }
      for (const ptx::BlockId later : blocks[id].successors) {
        if (later > id) {
          entries[later].join(state);
          continue;
        }
        State round = state;
        const auto body = std::span(ops_).first(blocks[id].end).subspan(blocks[later].begin);
        if (std::ranges::none_of(body, is_barrier)) round.rank = 0;
        next[later].join(round);
      }
    }
    return next;
  }

  /// Returns the position of the mark that it has added, or kNone.
  uint32_t visit(uint32_t position, State& state) {
    const Op& op = ops_[position];
    uint32_t marked = ptx::kNone;
    if (!is_marked_[position] && (accesses_.stored_by(op) & state.loaded) != 0 &&
        state.rank < kMostCatchUpRanks) {
      marked = best_place_before(position);
      is_marked_[marked] = true;
    }
    if (marked != ptx::kNone || is_marked_[position]) {
      state.rank = std::min<uint8_t>(state.rank + 1, kMostCatchUpRanks);
      state.loaded = 0;
      ops_[std::min(marked, position)].catch_up_rank = state.rank;
    }
    if (is_barrier(op)) state = {.follows_barrier = true};
    state.follows_barrier |= op.flow == Flow::Call;
    if (state.follows_barrier) state.loaded |= accesses_.loaded_by(op);
    return marked;
  }

  bool separates(const Op& op) const { return is_barrier(op) || accesses_.loaded_by(op) != 0; }

  /// The place that is under the fewest branches and in the fewest loops, of those that every way
  /// from a load to the store passes. One mark there serves all the stores that are near.
  uint32_t best_place_before(uint32_t store) const {
    uint32_t best = store;
    uint32_t earliest_source = ptx::kNone;
    for (uint32_t position = store; position > 0 && store - position < kFurthestHoist;) {
      const auto rest_of_loop = std::span(ops_).first(std::max(latches_[position], store));
      if (std::ranges::any_of(rest_of_loop.subspan(store),
                              [&](const Op& op) { return separates(op); }))
        break;
      earliest_source = std::min(earliest_source, earliest_sources_[position]);
      if (separates(ops_[--position])) break;
      if (earliest_source >= position && depths_[position] < depths_[best]) best = position;
    }
    return best;
  }

  const Routine& routine_;
  std::vector<Op>& ops_;
  const SharedAccesses accesses_;
  // For each position.
  std::vector<int> depths_;                 ///< The branches that jump over it, either way.
  std::vector<uint32_t> earliest_sources_;  ///< Of the forward branches to it.
  std::vector<uint32_t> latches_;           ///< The backward branch to it, or 0.
  std::vector<bool> is_marked_;
};

}  // namespace

void place_catch_ups(std::deque<Routine>& routines, const Kernel& kernel) {
  const bool has_barrier = std::ranges::any_of(routines, [](const Routine& routine) {
    return std::ranges::any_of(routine.ops, is_barrier);
  });
  if (!has_barrier) return;
  for (Routine& routine : routines) Placement(kernel, routine).place();
}

}  // namespace warpglass::exec
