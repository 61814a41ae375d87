// Expanding steps into the operations of one machine.

#include <algorithm>
#include <cmath>
#include <utility>

#include "lower/placement.h"

namespace warpglass::lower {
namespace {

using gpu::Executor;
using gpu::PipeKind;
using machine::kGlobalPort;
using machine::kSharedPort;
using ptx::Space;

/// How many earlier stores a load is compared with before it simply follows one.
constexpr size_t kStoresCompared = 16;

bool multiplies(Executor executor) {
  return is_among(executor, Executor::Multiply, Executor::WideMultiply, Executor::HighMultiply);
}

unsigned access_bytes(const ptx::Instruction& instruction) {
  return ptx::bytes_of(instruction.type()) * instruction.mnemonic->vector_size;
}

bool may_alias(const Step& access, const Step& store) {
  const ptx::Instruction& first = *access.instruction;
  const ptx::Instruction& second = *store.instruction;
  const Space space = first.space();
  const Space other = second.space();
  if (space != other && space != Space::Generic && other != Space::Generic) return false;
  if (is_among(ptx::Caching::ReadOnly, first.effects().caching, second.effects().caching))
    return false;
  if (access.base != store.base || access.base == kConstant) return true;
  if (first.effects().polls() || second.effects().polls()) return true;
  const int64_t distance = access.offset - store.offset;
  return distance < access_bytes(second) && -distance < access_bytes(first);
}

/// Where a value comes from.
struct Origins {
  std::vector<uint32_t> nodes;
  std::vector<ptx::RegisterId> imports;
};

class Expander {
 public:
  Expander(const Context& context, const std::vector<Step>& steps, uint32_t first_site,
           Program& program)
      : context_(context),
        gpu_(context.gpu),
        steps_(steps),
        first_site_(first_site),
        program_(program),
        placer_(gpu_, program),
        results_(steps.size()),
        is_expanded_(steps.size()),
        is_used_(steps.size()) {
    for (const Step& step : steps) {
      if (step.is_needed) count_fixed_work(step.recipe);
      for (const Value source : step.sources) {
        if (step.is_needed && source < kFromOutside) is_used_[source] = true;
      }
    }
  }

  std::vector<Node> expand(const Span& span) {
    const auto first_spill =
        std::ranges::lower_bound(context_.spills, span.begin, {}, &Spill::position);
    spills_ = {first_spill, context_.spills.end()};
    const bool is_entry = span.begin == 0 && context_.routine.code.is_kernel;
    const unsigned extra = (is_entry ? gpu_.compiler.prologue_instructions : 0) +
                           (span.reconverges ? gpu_.compiler.reconvergence_instructions : 0);
    nodes_.resize(extra, {.name = recipe_named("warp.other", gpu_).front().name,
                          .origin = &context_.at(span.begin)});
    for (Value index = 0; index < steps_.size(); ++index) {
      if (steps_[index].is_needed) expand_step(index);
    }
    return std::move(nodes_);
  }

 private:
  /// The work that only one of the two integer pipes can do. The rest goes to even them out.
  void count_fixed_work(Recipe recipe) {
    for (const gpu::Ingredient& each : recipe) {
      if (each.executor == Executor::Integer) integer_surplus_ += 1;
      if (multiplies(each.executor)) integer_surplus_ -= 1;
      if (each.executor == Executor::Fp32) integer_surplus_ -= gpu_.compiler.fp32_on_multiplier;
    }
  }

  void note_operands(Node& node, const Step& step) const {
    for (const Value source : step.sources) {
      if (source < kFromOutside && steps_[source].is_constant) continue;
      const Uniform uniformity = source >= kFromOutside
                                     ? context_.facts[source - kFromOutside].uniformity
                                     : context_.facts.uniformity(*steps_[source].instruction);
      if (uniformity != Uniform::InLaunch && std::ranges::count(node.operands, source) == 0) {
        node.operands.push_back(source);
      }
    }
  }

  void expand_step(Value index) {
    if (is_expanded_[index]) return;
    is_expanded_[index] = true;
    const Step& step = steps_[index];
    Origins inputs;
    for (const Value source : step.sources) {
      if (source >= kFromOutside) {
        inputs.imports.push_back(source - kFromOutside);
        continue;
      }
      expand_step(source);  // A merged load may come later than one that it stands for.
      const Origins& more = results_[source];
      inputs.nodes.insert(inputs.nodes.end(), more.nodes.begin(), more.nodes.end());
      inputs.imports.insert(inputs.imports.end(), more.imports.begin(), more.imports.end());
    }
    if (!step.is_constant) add_spills(step, inputs);
    remove_repeats(inputs.nodes);
    remove_repeats(inputs.imports);
    Origins result = add_recipe(step, std::move(inputs));
    step.instruction->for_each_written([&](ptx::RegisterId id) {
      if (!context_.facts[id].is_guard || step.recipe.empty() || step.is_constant) return;
      for (const uint32_t node : result.nodes) placer_.make_guard(nodes_[node]);
    });
    if (step.action != Action::Compute) result = {.nodes = {add_action(index, result)}};
    for (const uint32_t node : result.nodes) {
      Node& producer = nodes_[node];
      producer.exports.insert(producer.exports.end(), step.escapes.begin(), step.escapes.end());
      if (result.nodes.size() == 1 && !step.escapes.empty()) producer.home = step.escapes.front();
    }
    results_[index] = std::move(result);
  }

  /// Saves and restores the registers that the allocator moves up to this step.
  void add_spills(const Step& step, Origins& inputs) {
    if (step.copy > spills_copy_) next_spill_ = 0;
    spills_copy_ = std::max(spills_copy_, step.copy);
    for (; next_spill_ < spills_.size() && spills_[next_spill_].position <= step.position;
         ++next_spill_) {
      const Spill& spill = spills_[next_spill_];
      Node& node = add_node(step, {}, spill.restores ? "ld.local" : "st.local");
      const uint32_t id = nodes_.size() - 1;
      placer_.place_in_memory_path(node, spill.restores ? Action::Load : Action::Store,
                                   kGlobalPort);
      node.operation.traits = {.local = true, .spills = true};
      node.operation.spill_place = spill.place;
      node.sets_scoreboard = spill.restores;
      node.loaded_registers = spill.restores ? 1 : 0;
      node.latency = spill.restores ? gpu_.l1.latency.count() : 1;
      if (last_save_ != ptx::kNone) node.after.push_back(last_save_);
      if (spill.restores) {
        inputs.nodes.push_back(id);
      } else {
        if (id > 0) node.after.push_back(id - 1);
        last_save_ = id;
      }
    }
  }

  static void remove_repeats(std::vector<uint32_t>& list) {
    std::ranges::sort(list);
    list.erase(std::unique(list.begin(), list.end()), list.end());
  }

  Node& add_node(const Step& step, const Origins& inputs, std::string_view name) {
    Node& node = nodes_.emplace_back();
    node.name = name;
    node.origin = step.instruction;
    node.inputs = inputs.nodes;
    node.imports = inputs.imports;
    return node;
  }

  Origins add_recipe(const Step& step, Origins inputs) {
    if (step.recipe.empty()) return inputs;
    Origins stage;
    for (const gpu::Ingredient& ingredient : step.recipe) {
      if (ingredient.starts_stage) inputs = std::exchange(stage, {});
      const size_t first = nodes_.size();
      add_ingredient(step, ingredient, inputs);
      for (size_t node = first; node < nodes_.size(); ++node) stage.nodes.push_back(node);
    }
    return stage;
  }

  void add_ingredient(const Step& step, const gpu::Ingredient& ingredient, const Origins& inputs) {
    Node& node = add_node(step, inputs, ingredient.name);
    if (is_one(step.recipe, Executor::Fp32) || is_one(step.recipe, Executor::Fp64))
      note_operands(node, step);
    const Executor executor = ingredient.executor;
    if (executor == Executor::Matrix) return place_matrix_instructions(node, step);
    if (executor == Executor::Exchange) return place_exchange(node, step);
    if (multiplies(executor) ||
        is_among(executor, Executor::Integer, Executor::IntegerOrMultiply)) {
      place_integer(node, step, executor);
    } else {
      placer_.place_on(node, executor);
    }
    if (ingredient.is_guard) placer_.make_guard(node);
  }

  /// A large product takes several, which are copies of the last node.
  void place_matrix_instructions(Node& node, const Step& step) {
    const double work = matrix_work(*step.instruction, gpu_);
    const double count = std::max(std::ceil(work / gpu_.compiler.matrix_instruction), 1.0);
    placer_.place(node, PipeKind::Matrix, work / count / gpu::kWarpSize);
    nodes_.insert(nodes_.end(), static_cast<size_t>(count) - 1, Node(node));
  }

  /// Exchanges keep their order, as lanes must meet at each in turn.
  void place_exchange(Node& node, const Step& step) {
    placer_.place_in_memory_path(node, Action::Exchange, kSharedPort);
    if (step.instruction->opcode() == ptx::Opcode::Mov) return;
    node.operation.traits.shuffles = true;
    const uint32_t previous = std::exchange(last_exchange_, nodes_.size() - 1);
    if (previous != ptx::kNone) node.after.push_back(previous);
  }

  void place_integer(Node& node, const Step& step, Executor executor) {
    const ptx::Instruction& instruction = *step.instruction;
    if (gpu_.compiler.scalar_loads && !ptx::is_float(instruction.type()) &&
        context_.facts.uniformity(instruction) != Uniform::Nowhere) {
      return placer_.place(node, PipeKind::Scalar, 1);
    }
    bool on_multiplier = multiplies(executor);
    if (executor == Executor::IntegerOrMultiply && gpu_.compiler.balances_integer_pipes) {
      on_multiplier = integer_surplus_ >= 0;
      integer_surplus_ += on_multiplier ? -1 : 1;
    }
    const bool is_half = gpu_.compiler.packed_int16 && ptx::bits_of(instruction.type()) == 16;
    placer_.place(node, on_multiplier && !is_half ? PipeKind::Multiply : PipeKind::Integer,
                  is_among(executor, Executor::WideMultiply, Executor::HighMultiply) ? 2 : 1);
    if (executor == Executor::HighMultiply) node.latency += node.operation.occupancy;
    node.is_half = is_half;
  }

  uint32_t add_action(Value index, const Origins& inputs) {
    const Step& step = steps_[index];
    const ptx::Instruction& instruction = *step.instruction;
    const uint32_t id = nodes_.size();
    Node& node = add_node(step, inputs, instruction.mnemonic->text);
    Operation& operation = node.operation;
    placer_.place_action(node, step);
    if (!step.has_footprint()) {
      follow_all_accesses(id);
      return id;
    }
    unsigned registers = 0;
    instruction.for_each_written([&](ptx::RegisterId written) {
      registers += ptx::bits_of(context_.routine.code.registers[written]) > 32 ? 2 : 1;
    });
    placer_.set_result(node, is_used_[index] || !step.escapes.empty() || step.traits.retries,
                       std::max(registers, step.merged_bytes / 4U));
    // Only so many predicates can be live, each until its load's result is used.
    if (node.sets_scoreboard && step.is_predicated)
      node.loaded_registers =
          std::max(node.loaded_registers, gpu_.compiler.predicated_load_registers);
    const bool is_constant = step.action == Action::ConstantLoad;
    if (is_constant && step.traits.is_uniform && gpu_.unit.operand_cache > Bytes(0)) {
      node.latency = 1;
      node.loaded_registers = 0;
    }
    const machine::Site& site = program_.map.sites[first_site_ + step.position];
    if (site.access != machine::kNoAccess)
      operation.access = step.copy * program_.blocks[site.block].accesses + site.access;
    if (is_among(step.action, Action::Mbarrier, Action::ClusterBarrier)) {
      follow_all_accesses(id);
    } else if (!is_constant && step.action != Action::Texture) {
      order_access(id, step);
    }
    return id;
  }

  /// Fences and the like keep every access on its side of them.
  void follow_all_accesses(uint32_t id) {
    for (const Access& access : accesses_) nodes_[id].after.push_back(access.node);
    if (last_fence_ != ptx::kNone) nodes_[id].after.push_back(last_fence_);
    accesses_.clear();
    last_fence_ = id;
  }

  void order_access(uint32_t id, const Step& step) {
    std::vector<uint32_t>& after = nodes_[id].after;
    if (last_fence_ != ptx::kNone) after.push_back(last_fence_);
    const bool writes = step.action != Action::Load || step.instruction->effects().polls();
    size_t stores = 0;
    for (auto earlier = accesses_.rbegin(); earlier != accesses_.rend(); ++earlier) {
      if (!writes && !earlier->writes) continue;
      stores += earlier->writes ? 1 : 0;
      const bool is_last = stores == kStoresCompared;
      if (is_last || may_alias(step, *earlier->step)) after.push_back(earlier->node);
      if (is_last) break;
    }
    accesses_.push_back({id, &step, writes});
  }

  struct Access {
    uint32_t node;
    const Step* step;
    bool writes;
  };

  const Context& context_;
  const gpu::Description& gpu_;
  const std::vector<Step>& steps_;
  uint32_t first_site_;
  Program& program_;
  Placer placer_;
  std::vector<Node> nodes_;
  std::vector<Origins> results_;
  std::vector<bool> is_expanded_;
  std::vector<bool> is_used_;
  std::vector<Access> accesses_;
  std::span<const Spill> spills_;  ///< From the start of the span on.
  size_t next_spill_ = 0;
  uint16_t spills_copy_ = 0;
  uint32_t last_save_ = ptx::kNone;
  uint32_t last_exchange_ = ptx::kNone;
  uint32_t last_fence_ = ptx::kNone;
  double integer_surplus_ = 0;  ///< Instructions on the integer pipe less those on the multiplier.
};

}  // namespace

std::vector<Node> expand_steps(const Context& context, const Span& span,
                               const std::vector<Step>& steps, uint32_t first_site,
                               Program& program) {
  return Expander(context, steps, first_site, program).expand(span);
}

}  // namespace warpglass::lower
