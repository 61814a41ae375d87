// Expanding steps into the operations of one machine.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "lower/nodes.h"

namespace warpglass::lower {
namespace {

using gpu::PipeKind;
using ptx::Space;

/// A slower pipe signals its results with a token, so that other work need not wait for it.
constexpr int64_t kLongestFixedLatency = 16;
/// The multiply-adds of one matrix instruction, for a whole warp.
constexpr double kMatrixInstruction = 2048;
constexpr unsigned kPredicateWeight = 4;
/// How many earlier stores a load is compared with before it simply follows one.
constexpr size_t kStoresCompared = 16;

/// What stands in for a pipe that a GPU lacks, and how many of its operations that takes.
std::pair<PipeKind, double> substitute_for(PipeKind kind) {
  switch (kind) {
    case PipeKind::Fp64: return {PipeKind::Fp32, 20};
    case PipeKind::Fp16: return {PipeKind::Fp32, 2};
    case PipeKind::Special: return {PipeKind::Fp32, 8};
    case PipeKind::Convert:
    case PipeKind::Matrix: return {PipeKind::Fp32, 1};
    default: return {PipeKind::Integer, 1};
  }
}

PipeKind host_of(const gpu::Description& gpu, PipeKind kind) {
  const auto* host = std::ranges::find(gpu::kPipeNames, gpu.pipe(kind).runs_on);
  return host == gpu::kPipeNames.end() ? kind : PipeKind(host - gpu::kPipeNames.begin());
}

unsigned access_bytes(const ptx::Instruction& instruction) {
  return ptx::bytes_of(instruction.type()) * instruction.mnemonic->vector_size;
}

bool may_alias(const Step& access, const Step& store) {
  const ptx::Instruction& first = *access.instruction;
  const ptx::Instruction& second = *store.instruction;
  const Space space = first.mnemonic->space;
  const Space other = second.mnemonic->space;
  if (space != other && space != Space::Generic && other != Space::Generic) return false;
  if (first.has("nc") || second.has("nc")) return false;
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
    nodes_.resize(extra, {.operation = {.origin = first_site_ + span.begin}});
    for (Value index = 0; index < steps_.size(); ++index) {
      if (steps_[index].is_needed) expand_step(index);
    }
    return std::move(nodes_);
  }

 private:
  /// The work that only one of the two integer pipes can do. The rest goes to even them out.
  void count_fixed_work(Recipe recipe) {
    for (const char letter : recipe) {
      if (letter == 'i' || letter == 'p') integer_surplus_ += 1;
      if (letter == 'm' || letter == 'w' || letter == 'g') integer_surplus_ -= 1;
      if (letter == 'f') integer_surplus_ -= 0.25;  // Some FP32 work also lands on the multiplier.
    }
  }

  void note_operands(Node& node, const Step& step) const {
    for (const Value source : step.sources) {
      if (source < kFromOutside && steps_[source].is_constant) continue;
      const Scope scope = source >= kFromOutside
                              ? context_.facts[source - kFromOutside].scope
                              : context_.facts.scope(*steps_[source].instruction);
      if (scope != Scope::Launch && std::ranges::count(node.operands, source) == 0) {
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
      for (const uint32_t node : result.nodes) make_guard(nodes_[node]);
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
      Node& node = add_node(step, {});
      const uint32_t id = nodes_.size() - 1;
      place_in_memory_path(node, spill.restores ? Action::Load : Action::Store, kGlobalPort);
      node.operation.traits = {.local = true, .spills = true};
      node.operation.latency = spill.place;
      node.sets_token = spill.restores;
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

  Node& add_node(const Step& step, const Origins& inputs) {
    Node& node = nodes_.emplace_back();
    node.operation.origin = first_site_ + step.position;
    node.inputs = inputs.nodes;
    node.imports = inputs.imports;
    return node;
  }

  Origins add_recipe(const Step& step, Origins inputs) {
    if (step.recipe.empty()) return inputs;
    Origins stage;
    for (const char letter : step.recipe) {
      if (letter == ' ') {
        inputs = std::exchange(stage, {});
        continue;
      }
      const size_t first = nodes_.size();
      add_letter(step, letter, inputs);
      for (size_t node = first; node < nodes_.size(); ++node) stage.nodes.push_back(node);
    }
    return stage;
  }

  void add_letter(const Step& step, char letter, const Origins& inputs) {
    if (letter == 't') {
      const double work = matrix_work(*step.instruction, gpu_);
      const double count = std::ceil(work / kMatrixInstruction);
      for (int i = 0; i < count; ++i) {
        place(add_node(step, inputs), PipeKind::Matrix, work / count / gpu::kWarpSize);
      }
      return;
    }
    Node& node = add_node(step, inputs);
    if (step.recipe == "f" || step.recipe == "d") note_operands(node, step);
    switch (letter) {
      case 'f': return place(node, PipeKind::Fp32, 1);
      case 'd': return place(node, PipeKind::Fp64, 1);
      case 'h': return place(node, PipeKind::Fp16, 2);
      case 's': return place(node, PipeKind::Special, 1);
      case 'c': return place(node, PipeKind::Convert, 1);
      case 'u': return place(node, PipeKind::Scalar, 1);
      case 'k':
        place_in_memory_path(node, Action::ConstantLoad, kNoPort);
        node.latency = gpu_.constant_cache.latency.count();
        return;
      case 'p': place_integer(node, step, 'i'); return make_guard(node);
      case 'x': return place_exchange(node, step);
      case 'b':
        node.inputs.clear();
        node.operation.action = Action::Control;
        node.operation.latency = gpu_.unit.branch_latency.count();
        return;
      default: return place_integer(node, step, letter);
    }
  }

  /// A predicate takes longer to reach the scheduler than to reach a pipe.
  void make_guard(Node& node) const {
    const Cycles latency = gpu_.unit.predicate_latency - gpu_.unit.forwarding_latency;
    node.latency = std::max<int64_t>(node.latency, latency.count());
  }

  /// Exchanges keep their order, as lanes must meet at each in turn.
  void place_exchange(Node& node, const Step& step) {
    place_in_memory_path(node, Action::Exchange, kSharedPort);
    if (step.instruction->opcode() == ptx::Opcode::Mov) return;
    const uint32_t previous = std::exchange(last_exchange_, nodes_.size() - 1);
    if (previous != ptx::kNone) node.after.push_back(previous);
  }

  void place_integer(Node& node, const Step& step, char letter) {
    const ptx::Instruction& instruction = *step.instruction;
    if (gpu_.compiler.scalar_loads && !ptx::is_float(instruction.type()) &&
        context_.facts.scope(instruction) != Scope::Thread) {
      return place(node, PipeKind::Scalar, 1);
    }
    bool multiplies = letter != 'i' && letter != 'a';
    if (letter == 'a' && gpu_.compiler.balances_integer_pipes) {
      multiplies = integer_surplus_ >= 0;
      integer_surplus_ += multiplies ? -1 : 1;
    }
    const bool is_half = gpu_.compiler.packed_int16 && ptx::bits_of(instruction.type()) == 16;
    place(node, multiplies && !is_half ? PipeKind::Multiply : PipeKind::Integer,
          letter == 'w' || letter == 'g' ? 2 : 1);
    if (letter == 'g') node.latency += node.operation.occupancy;
    node.is_half = is_half;
  }

  /// Puts a node on a pipe, from which it needs `results` for each lane.
  void place(Node& node, PipeKind kind, double results) {
    Operation& operation = node.operation;
    operation.pipe = kind;
    if (gpu_.pipe(kind).rate == 0) {
      const auto [substitute, factor] = substitute_for(kind);
      note_substitution(kind, substitute, factor);
      kind = substitute;
      results *= factor;
    }
    const gpu::Pipe& pipe = gpu_.pipe(kind);
    const double lanes = kind == PipeKind::Scalar ? 1 : gpu_.unit.wave_width;
    const double rate = pipe.rate / (pipe.pooled ? 1 : gpu_.unit.schedulers);
    double cycles = lanes * results / rate;
    const PipeKind host = host_of(gpu_, kind);
    if (gpu_.unit.slots > 1 && host == PipeKind::Fp32) {
      const double slot_cycles = lanes * gpu_.unit.schedulers / gpu_.pipe(host).rate;
      node.slots = std::clamp<unsigned>(std::ceil(cycles / slot_cycles), 1, gpu_.unit.slots);
      cycles = std::max(cycles, slot_cycles * gpu_.unit.slots);
    }
    operation.port = static_cast<Port>(host);
    operation.occupancy = std::min(std::ceil(cycles), 30'000.0);
    if (kind == PipeKind::Scalar && gpu_.compiler.scalar_loads) operation.issue = 0;
    node.latency = std::max<unsigned>(pipe.latency.count(), operation.occupancy);
    operation.latency = node.latency;
    node.sets_token = pipe.latency.count() > kLongestFixedLatency && kind != PipeKind::Matrix &&
                      node.slots == 0 && pipe.latency > gpu_.pipe(PipeKind::Fp32).latency;
  }

  void note_substitution(PipeKind missing, PipeKind substitute, double factor) {
    if (missing == PipeKind::Scalar || missing == PipeKind::Convert) return;
    program_.notes.insert(fmt::format("This GPU has no {} pipe: each result is timed as {} {}.",
                                      gpu::kPipeNames[static_cast<size_t>(missing)], factor,
                                      gpu::kPipeNames[static_cast<size_t>(substitute)]));
  }

  void place_in_memory_path(Node& node, Action action, Port port) const {
    node.operation.action = action;
    node.operation.port = port;
    node.sets_token = true;
    node.latency = (port == kGlobalPort ? gpu_.l2.latency : gpu_.shared.latency).count();
  }

  uint32_t add_action(Value index, const Origins& inputs) {
    const Step& step = steps_[index];
    const ptx::Instruction& instruction = *step.instruction;
    const uint32_t id = nodes_.size();
    Node& node = add_node(step, inputs);
    Operation& operation = node.operation;
    operation.action = step.action;
    if (!step.accesses_memory()) {
      if (instruction.has("wait_group")) operation.latency = instruction.operands[0].value;
      if (step.action == Action::Fence && !instruction.has("cta")) {
        operation.latency = gpu_.path.fence_latency.count();
      }
      follow_all_accesses(id);
      return id;
    }
    const bool is_shared =
        instruction.mnemonic->space == Space::Shared && step.action != Action::AsyncCopy;
    const bool is_constant = step.action == Action::ConstantLoad;
    place_in_memory_path(node, step.action,
                         is_constant ? kNoPort
                         : is_shared ? kSharedPort
                                     : kGlobalPort);
    node.sets_token = is_used_[index] || !step.escapes.empty() || step.traits.retries;
    if (node.sets_token) {
      instruction.for_each_written([&](ptx::RegisterId written) {
        node.loaded_registers +=
            ptx::bits_of(context_.routine.code.registers[written]) > 32 ? 2 : 1;
      });
      node.loaded_registers = std::max(node.loaded_registers, step.merged_bytes / 4U);
      // A wide result takes the register file's ports from arithmetic as it comes in.
      if (gpu_.unit.register_reads > 0 && !is_constant) {
        operation.issue +=
            static_cast<unsigned>(node.loaded_registers / std::max(gpu_.unit.register_reads, 1.0));
      }
      // Only so many predicates can be live, each until its load's result is used.
      if (step.is_predicated)
        node.loaded_registers = std::max(node.loaded_registers, kPredicateWeight);
      if (is_constant) node.latency = gpu_.constant_cache.latency.count();
      if (is_constant && step.traits.is_uniform && gpu_.unit.operand_cache > Bytes(0)) {
        node.latency = 1;
        node.loaded_registers = 0;
      }
    } else {
      node.latency = 1;
    }
    operation.traits = step.traits;
    const Site& site = program_.sites[operation.origin];
    if (site.slot != kNoSlot) {
      operation.slot = step.copy * program_.regions[site.region].slots + site.slot;
    }
    if (!is_constant && step.action != Action::Texture) order_access(id, step);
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
  std::vector<Node> nodes_;
  std::vector<Origins> results_;
  std::vector<bool> is_expanded_;
  std::vector<bool> is_used_;
  std::vector<Access> accesses_;
  std::span<const Spill> spills_;  ///< From the start of the region on.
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
