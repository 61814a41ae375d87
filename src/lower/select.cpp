// Turning the instructions of a span into steps.

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "lower/steps.h"

namespace warpglass::lower {
namespace {

using ptx::Opcode;
using ptx::Space;
using Kind = ptx::Operand::Kind;

bool bypasses_l1(const ptx::Effects& effects) {
  return effects.caching == ptx::Caching::OnlyInL2 ||
         (effects.polls() && effects.scope != ptx::Scope::Block);
}

class Selector {
 public:
  Selector(const Context& context, const Span& span, unsigned copies)
      : context_(context), span_(span) {
    for (uint32_t position = span.begin; copies > 1 && position < span.end; ++position) {
      const ptx::Instruction& instruction = context.at(position);
      if (!is_induction_step(instruction, context.facts)) continue;
      counters_[instruction.operands[0].index].stride +=
          *context.facts.constant(instruction.operands[2]) * copies;
    }
  }

  void add_iteration(uint16_t copy, bool is_last) {
    for (uint32_t position = span_.begin; position < span_.end; ++position) {
      const ptx::Instruction& instruction = context_.at(position);
      if (position >= arms_end_) arm_guard_ = kConstant;
      const bool is_kept = position + 1 == span_.end && is_last && span_.keeps_branch;
      if (instruction.opcode() == Opcode::Bra && !is_kept) {
        enter_arm(instruction, position);
      } else if (is_last || !is_induction_step(instruction, context_.facts)) {
        add_step(position, copy);
        if (is_induction_step(instruction, context_.facts))
          counters_.erase(instruction.operands[0].index);
      } else {
        // Earlier iterations fold their increments into offsets.
        counters_[instruction.operands[0].index].ahead +=
            *context_.facts.constant(instruction.operands[2]);
      }
    }
  }

  Steps finish(const std::vector<bool>& crosses_spans) {
    Steps result;
    for (const auto& [id, value] : values_) {
      if (!crosses_spans[id] || value == kConstant) continue;
      if (value < kFromOutside) {
        steps_[value].escapes.push_back(id);
      } else {
        result.copies.emplace_back(id, value - kFromOutside);
      }
    }
    result.steps = std::move(steps_);
    return result;
  }

  void classify(Step& step) const {
    const ptx::Instruction& instruction = *step.instruction;
    if (std::ranges::count(context_.left_out, &instruction) != 0) return;
    const ptx::Operand* address = instruction.address();
    if (address != nullptr) locate(step, *address);
    step.traits.local = instruction.space() == Space::Local;
    const ptx::Effects& effects = instruction.effects();
    const Action action = action_of(instruction);
    const bool is_fragment = instruction.opcode() == Opcode::Wmma;
    step.traits.awaits = is_among(effects.signal, ptx::Signal::Test, ptx::Signal::Wait) ||
                         effects.kind == ptx::Class::AwaitAll;
    step.traits.signals = effects.signal != ptx::Signal::None && !step.traits.awaits;
    step.traits.reduces = effects.is_bulk && effects.update != ptx::Update::None;
    if (action == Action::Load && !effects.matrix) return classify_load(step, *address);
    if (action == Action::Store && !is_fragment) return classify_store(step);
    if (action == Action::Atomic) return classify_atomic(step, *address);
    step.action = action;
    step.traits.bypasses_l1 = effects.caching == ptx::Caching::OnlyInL2;
    step.traits.aggregated = action == Action::Mbarrier;
    // Four lanes share a row of a fragment, and read a word each unless it is of wide sums.
    step.traits.halves_sectors = is_fragment && !is_among(instruction.type(), ptx::Type::F32,
                                                          ptx::Type::S32, ptx::Type::F64);
    step.traits.gathers = is_fragment || action == Action::Texture;
    step.traits.is_indexed = action == Action::Texture && (instruction.opcode() == Opcode::Suld ||
                                                           instruction.type(1) == ptx::Type::S32);
    if (action == Action::Compute && !is_hoisted(step)) {
      step.recipe = recipe_of(instruction, context_.facts, context_.gpu);
    } else if (is_fragment) {
      step.recipe = named("move.fragment_address");
    } else if (action == Action::Branch) {
      const bool may_diverge = context_.facts.uniformity(instruction) == Uniform::Nowhere;
      step.recipe = named(may_diverge ? "control.divergent_branch" : "control.uniform_branch");
    }
  }

 private:
  enum class Constant { Pointer, Literal };

  Recipe named(std::string_view name) const { return recipe_named(name, context_.gpu); }

  Value value_of(ptx::RegisterId id) const {
    if (context_.facts[id].constant || is_reloaded(id)) return kConstant;
    const auto found = values_.find(id);
    return found == values_.end() ? kFromOutside + id : found->second;
  }

  /// A pointer that is loaded where it is used, rather than kept in registers.
  bool is_reloaded(ptx::RegisterId id) const {
    return context_.facts[id].parameter != ptx::kNone && loads_constants(context_.gpu);
  }

  /// Adds the instructions that put a step's constants in registers.
  void add_constants(Step& step) {
    if (!loads_constants(context_.gpu)) return;
    const ptx::Instruction& instruction = *step.instruction;
    instruction.for_each_read([&](ptx::RegisterId id) {
      // A loop that is one straight line has its pointers loaded before it.
      if (!is_reloaded(id) || (span_.is_loop && !step.is_predicated)) return;
      add_constant(step, {Constant::Pointer, context_.facts[id].parameter}, named("move.constant"));
    });
    if (!ptx::is_float(instruction.type()) || step.action != Action::Compute) return;
    // An instruction has room for one constant of 32 bits, which may be the top of a double.
    const bool is_double = instruction.type() == ptx::Type::F64;
    bool has_room = true;
    for (size_t index = instruction.operands.size(); index-- > 1;) {
      const int64_t bits = context_.facts.constant(instruction.operands[index]).value_or(0);
      const bool fits = !is_double || static_cast<uint32_t>(bits) == 0;
      if (bits == 0 || (fits && std::exchange(has_room, false))) continue;
      add_constant(step, {Constant::Literal, bits},
                   named(is_double ? "move.double_constant" : "move.register"));
    }
  }

  /// A span makes each constant once, but for those in predicated arms.
  void add_constant(Step& user, std::pair<Constant, int64_t> name, Recipe recipe) {
    const auto [known, is_new] = constants_.try_emplace({name, arm_guard_}, steps_.size());
    user.sources.push_back(known->second);
    if (!is_new) return;
    steps_.push_back({.instruction = user.instruction,
                      .position = user.position,
                      .copy = user.copy,
                      .recipe = recipe,
                      .is_constant = true});
  }

  /// Whether an earlier scalar load has brought this parameter too.
  bool shares_parameter_load(const Step& step) {
    const uint64_t widest = context_.gpu.compiler.parameter_load.count();
    if (widest == 0 || step.recipe.data() != named("move.scalar").data()) return false;
    const uint64_t bytes = ptx::bytes_of(step.instruction->type());
    const bool fits = bytes <= parameter_bytes_left_;
    parameter_bytes_left_ = (fits ? parameter_bytes_left_ : std::max(widest, bytes)) - bytes;
    return fits;
  }

  void enter_arm(const ptx::Instruction& branch, uint32_t position) {
    const uint32_t target = branch.operands[0].index;
    if (target <= position) return;
    if (branch.is_guarded()) arm_guard_ = value_of(branch.guard);
    arms_end_ = std::max(arms_end_, target);
  }

  void add_step(uint32_t position, uint16_t copy) {
    const ptx::Instruction& instruction = context_.at(position);
    Step step{.instruction = &instruction, .position = position, .copy = copy};
    instruction.for_each_read([&](ptx::RegisterId id) {
      if (value_of(id) != kConstant) step.sources.push_back(value_of(id));
    });
    step.is_predicated = instruction.is_guarded() || arm_guard_ != kConstant;
    classify(step);
    if (shares_parameter_load(step)) step.recipe = {};
    if (step.action != Action::Compute || !step.recipe.empty()) add_constants(step);
    const bool is_free = step.action == Action::Compute && step.recipe.empty();
    Value result = steps_.size();
    if (is_free && step.sources.size() <= 1) {
      result = step.sources.empty() ? kConstant : step.sources.front();
    } else {
      if (arm_guard_ != kConstant && step.has_footprint()) step.sources.push_back(arm_guard_);
      steps_.push_back(std::move(step));
    }
    // A product in flight is awaited by its group, not through its registers.
    if (instruction.effects().first_operand == ptx::Role::ReadAndWritten) return;
    const bool is_partial = instruction.is_guarded() || arm_guard_ != kConstant;
    instruction.for_each_written([&](ptx::RegisterId id) {
      const bool keeps_some = is_partial && context_.facts[id].definitions > 1;
      const Value value = keeps_some ? merge({result, value_of(id), arm_guard_}, position) : result;
      values_[id] = value;
    });
  }

  /// A value that costs nothing and is ready when all its parts are.
  Value merge(std::vector<Value> parts, uint32_t position) {
    std::erase(parts, kConstant);
    steps_.push_back({.instruction = &context_.at(position), .position = position});
    steps_.back().sources = std::move(parts);
    return steps_.size() - 1;
  }

  void locate(Step& step, const ptx::Operand& address) const {
    const ptx::Operand& base = address.elements.front();
    step.offset = address.value;
    step.base_zeros = context_.facts.trailing_zeros(base);
    if (!base.is(Kind::Register)) return;
    step.base = is_reloaded(base.index) ? kFromOutside + base.index : value_of(base.index);
    const auto counter = counters_.find(base.index);
    if (counter == counters_.end() || step.base < kFromOutside) return;
    step.offset += counter->second.ahead;
    step.base_zeros = std::min<unsigned>(context_.facts[base.index].starting_zeros,
                                         std::countr_zero<uint64_t>(counter->second.stride));
  }

  /// A variable's address is worked out before any loop that uses it.
  bool is_hoisted(const Step& step) const {
    const ptx::FlowGraph& graph = context_.routine.graph;
    return step.instruction->opcode() == Opcode::Mov &&
           step.instruction->operands[1].is(Kind::Variable) &&
           graph.blocks[graph.block_of[step.position]].loop != ptx::kNone;
  }

  void classify_load(Step& step, const ptx::Operand& address) const {
    const ptx::Instruction& instruction = *step.instruction;
    const gpu::Compiler& compiler = context_.gpu.compiler;
    // Only a module's own constants lie in the constant bank; OpenCL's constant arguments do not.
    const bool is_argument =
        instruction.space() == Space::Const && !context_.facts.names_variable(address);
    const Space space = is_argument ? Space::Global : instruction.space();
    const bool is_uniform = context_.facts.uniformity(address) != Uniform::Nowhere;
    if (space == Space::Argument) return;  // Arguments travel in registers.
    if (space == Space::Param || (space == Space::Const && step.base == kConstant)) {
      // One instruction reads two words of a table.
      const bool is_second_word =
          space == Space::Const && address.value % 8 != 0 && !step.is_predicated;
      const ptx::Operand& target = instruction.operands[0];
      const bool is_put_off = target.is(Kind::Register) && is_reloaded(target.index);
      if (compiler.constant_operands || is_second_word || is_put_off) return;
      // Scalar registers cannot be written under a predicate that differs among lanes.
      step.recipe = named(step.is_predicated && loads_constants(context_.gpu) ? "move.constant"
                                                                              : "move.scalar");
      return;
    }
    step.traits.bypasses_l1 = bypasses_l1(instruction.effects());
    const bool is_scalar =
        compiler.scalar_loads && is_uniform && space == Space::Global && !step.traits.bypasses_l1;
    step.traits.is_uniform = is_uniform;
    step.action = space == Space::Const || is_scalar ? Action::ConstantLoad : Action::Load;
    if (space == Space::Shared) step.recipe = named("move.shared_result");
  }

  void classify_store(Step& step) const {
    const ptx::Mnemonic& mnemonic = *step.instruction->mnemonic;
    if (mnemonic.space == Space::Argument) {
      step.recipe = named("move.register");
      step.is_needed = true;
      return;
    }
    step.action = Action::Store;
    // A message's data must lie in consecutive registers.
    const gpu::Description& gpu = context_.gpu;
    if (mnemonic.space != Space::Shared && !named("move.store_address").empty()) {
      step.recipe = named("move.store_address");
    } else if (gpu.compiler.message_payloads) {
      step.recipe = named("move.payload").first(mnemonic.vector_size);
    } else if (ptx::bits_of(mnemonic.type(0)) < 32) {
      step.recipe = named("move.payload").first(mnemonic.vector_size - 1);  // To pack it.
    }
  }

  void classify_atomic(Step& step, const ptx::Operand& address) const {
    const ptx::Instruction& instruction = *step.instruction;
    const gpu::Description& gpu = context_.gpu;
    step.action = Action::Atomic;
    step.traits.is_float = ptx::is_float(instruction.type());
    const bool is_shared = instruction.space() == Space::Shared;
    const ptx::Update update = instruction.effects().update;
    const bool combines = !is_among(update, ptx::Update::CompareAndSwap, ptx::Update::Exchange);
    const bool is_plain = !step.traits.is_float && ptx::bits_of(instruction.type()) <= 32;
    step.traits.retries = is_shared && combines && !is_plain && !gpu.shared.float_atomics;
    if (step.traits.retries) {
      step.recipe = named("atomic.retry");
      return;
    }
    if (!gpu.compiler.aggregates_atomics || step.traits.is_float || !combines) return;
    if (context_.facts.uniformity(address) != Uniform::Nowhere) {
      step.traits.aggregated = true;
      // A vote, a count and the choice of one lane, which then hands out the results.
      const bool is_read = is_result_read(instruction, context_.facts);
      step.recipe = named(is_read ? "atomic.aggregate_and_share" : "atomic.aggregate");
    } else if (is_shared && update == ptx::Update::Add) {
      step.traits.aggregated = context_.facts.constant(instruction.operands.back()) == 1;
    }
  }

  /// A register that an unrolled loop steps by a constant.
  struct Counter {
    int64_t stride = 0;  ///< Over all the copies.
    int64_t ahead = 0;   ///< The steps so far that were folded away.
  };

  const Context& context_;
  const Span& span_;
  std::vector<Step> steps_;
  std::map<ptx::RegisterId, Value> values_;
  std::map<ptx::RegisterId, Counter> counters_;
  std::map<std::pair<std::pair<Constant, int64_t>, Value>, Value> constants_;  ///< By name and arm.
  Value arm_guard_ = kConstant;  ///< The predicate of the arm that is being selected.
  uint32_t arms_end_ = 0;
  uint64_t parameter_bytes_left_ = 0;
};

}  // namespace

Action action_of(const ptx::Instruction& instruction) {
  using ptx::Class;
  const ptx::Effects& effects = instruction.effects();
  switch (effects.kind) {
    case Class::Compute:
    case Class::Query:
    case Class::Exchange:
    case Class::Hint: return Action::Compute;
    case Class::Product:
      return effects.group == ptx::Group::Products ? Action::Product : Action::Compute;
    case Class::Load: return effects.proxy == ptx::Proxy::Texture ? Action::Texture : Action::Load;
    case Class::Store: return Action::Store;
    case Class::Atomic: return Action::Atomic;
    case Class::Copy: return effects.is_bulk ? Action::BulkCopy : Action::AsyncCopy;
    case Class::Mbarrier: return Action::Mbarrier;
    case Class::Commit: return Action::Commit;
    case Class::AwaitGroup:
    case Class::AwaitAll: return Action::AwaitGroups;
    case Class::Fence: return Action::Fence;
    case Class::BlockBarrier: return Action::Barrier;
    case Class::ClusterBarrier: return Action::ClusterBarrier;
    case Class::Branch: return instruction.is_guarded() ? Action::Branch : Action::Control;
    case Class::WarpBarrier:
    case Class::Call:
    case Class::Exit:
    case Class::Sleep:
    case Class::Prefetch: break;
  }
  return Action::Control;
}

Step classify(const Context& context, uint32_t position) {
  const Span alone{position, position + 1};
  Step step{.instruction = &context.at(position), .position = position};
  Selector(context, alone, 1).classify(step);
  return step;
}

Steps select_steps(const Context& context, const Span& span, unsigned copies,
                   const std::vector<bool>& crosses_spans) {
  Selector selector(context, span, copies);
  for (unsigned copy = 0; copy < copies; ++copy) selector.add_iteration(copy, copy + 1 == copies);
  return selector.finish(crosses_spans);
}

}  // namespace warpglass::lower
