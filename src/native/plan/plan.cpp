#include "native/plan/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "exec/address_map.h"

namespace warpglass::native {
namespace {

bool is_one_dimensional(exec::Dim3 block) { return block.y == 1 && block.z == 1; }

/// Narrower rows would cost more scalar instructions than the vector ones that they save.
constexpr unsigned kNarrowestRow = 8;

Rows rows_of(exec::Dim3 block) {
  if (is_one_dimensional(block) || block.x % kNarrowestRow != 0) return {};
  const unsigned width = std::min(1U << std::countr_zero(block.x), exec::kWarpSize);
  return {width, exec::kWarpSize / width};
}

/// Roughly the host's instructions for the plan's loads and stores, with loops counted eight times.
double cost_of_accesses(const Plan& plan) {
  constexpr double kPerLane = 64;
  constexpr double kPerRow = 6;
  double total = 0;
  for (uint32_t position = 0; position < plan.steps.size(); ++position) {
    const Step& step = plan.steps[position];
    if (step.method != Method::Load && step.method != Method::Store) continue;
    const ptx::Instruction& instruction = plan.code.body[position];
    const ptx::Operand& address = instruction.operands[step.method == Method::Load ? 1 : 0];
    const Shape shape = plan.shape_of(address.elements[0]);
    const bool is_scattered = shape.is_per_lane() || shape.stride > 16 || shape.stride < 0;
    const unsigned pieces = shape.stride == 0 ? shape.base_count(plan.rows) : plan.rows.count;
    double cost = (is_scattered ? kPerLane : kPerRow * pieces) * instruction.mnemonic->vector_size;
    for (uint32_t loop = plan.graph.blocks[plan.graph.block_of[position]].loop; loop != ptx::kNone;
         loop = plan.graph.loops[loop].parent) {
      cost *= 8;
    }
    total += cost;
  }
  return total;
}

/// Many kernels split a thread's number into a row and a column themselves. Rows of that width turn
/// their scattered accesses into plain ones.
void find_shapes_with_best_rows(Plan& plan) {
  const std::vector<Register> untouched = plan.registers;
  const auto analyse = [&](unsigned width) {
    plan.rows = {width, exec::kWarpSize / width};
    plan.registers = untouched;
    plan.stages.assign(plan.stages.size(), {});
    find_shapes_and_stages(plan);
    return cost_of_accesses(plan);
  };
  // Each halving also doubles the scalar arithmetic, so it has to gain clearly.
  constexpr double kWorthwhile = 0.75;
  unsigned best = plan.rows.width;
  double least_cost = analyse(best);
  for (unsigned width = best / 2; width >= kNarrowestRow && plan.rows_follow_thread_ids;
       width /= 2) {
    const double cost = analyse(width);
    if (cost >= kWorthwhile * least_cost) continue;
    best = width;
    least_cost = cost;
  }
  if (plan.rows.width != best) analyse(best);
}

/// Native code can stop, or give way to the interpreter, only between basic blocks.
std::vector<uint32_t> stopping_points(const std::vector<Step>& steps) {
  std::vector<uint32_t> positions;
  for (uint32_t position = 0; position < steps.size(); ++position) {
    const Step& step = steps[position];
    const bool stands_alone = step.method == Method::Barrier || step.method == Method::HandOver;
    if (stands_alone || step.is_collective || step.catch_up_rank != 0)
      positions.push_back(position);
    if (stands_alone) positions.push_back(position + 1);
  }
  return positions;
}

void lay_out_saved_registers(Plan& plan) {
  for (const auto& live : plan.liveness.live_in) {
    for (const ptx::RegisterId id : live) plan.registers[id].crosses_blocks = true;
  }
  // Vectors first, so that they stay aligned.
  for (const bool vectors : {true, false}) {
    for (ptx::RegisterId id = 0; id < plan.registers.size(); ++id) {
      Register& reg = plan.registers[id];
      const bool is_vector = reg.shape.is_per_lane() && reg.width != exec::Width::Predicate;
      if (!reg.crosses_blocks || is_vector != vectors) continue;
      reg.saved_offset = plan.saved_bytes;
      plan.saved_bytes += is_vector ? exec::slot_bytes(reg.width)
                                    : 2 * kSavedPartBytes * reg.shape.base_count(plan.rows);
    }
  }
  size_t masks = 0;
  for (const ptx::BlockId id : plan.catch_ups)
    masks = std::max(masks, 1 + plan.stages[id].waiting.size());
  plan.saved_masks_offset = plan.saved_bytes;
  plan.saved_bytes = round_up(plan.saved_bytes + masks * sizeof(exec::LaneMask), 64);
}

/// What has not changed since the last barrier is still saved from then.
void find_changed_registers(Plan& plan, ptx::BlockId stop) {
  std::vector<bool> is_written(plan.registers.size());
  std::vector<bool> is_visited(plan.stages.size());
  std::vector<ptx::BlockId> pending = plan.graph.blocks[stop].predecessors;
  for (const ptx::BlockId other : plan.stages[stop].waiting_within()) {
    const std::vector<ptx::BlockId>& before = plan.graph.blocks[other].predecessors;
    pending.insert(pending.end(), before.begin(), before.end());
  }
  bool follows_start = stop == 0;
  while (!pending.empty()) {
    const ptx::BlockId id = pending.back();
    pending.pop_back();
    const ptx::BasicBlock& block = plan.graph.blocks[id];
    if (is_visited[id] || plan.steps[block.begin].method == Method::Barrier) continue;
    is_visited[id] = true;
    follows_start |= id == 0;
    for (uint32_t position = block.begin; position < block.end; ++position) {
      plan.code.body[position].for_each_written(
          [&](ptx::RegisterId reg) { is_written[reg] = true; });
    }
    pending.insert(pending.end(), block.predecessors.begin(), block.predecessors.end());
  }
  for (const ptx::RegisterId reg : plan.live_around(stop)) {
    if (is_written[reg] || follows_start) plan.stages[stop].changed.push_back(reg);
  }
}

void describe(std::string& text, const ptx::Operand& operand) {
  fmt::format_to(std::back_inserter(text), "({} {} {} {} {}", static_cast<int>(operand.kind),
                 operand.negated, operand.selector.data(), operand.index, operand.value);
  for (const ptx::Operand& element : operand.elements) describe(text, element);
  text += ')';
}

}  // namespace

Plan::Plan(const exec::Kernel& kernel, exec::Dim3 block)
    : code(kernel.entry()),
      block(block),
      rows(rows_of(block)),
      rows_follow_thread_ids(is_one_dimensional(block) || block.x % kNarrowestRow == 0),
      registers(describe_registers(kernel.routines().front(), block)),
      steps(choose_methods(kernel, *this)),
      graph(code, stopping_points(steps)),
      liveness(code, graph),
      stages(graph.blocks.size()),
      shared_start(kernel.uses_reserved_shared() ? 0 : exec::kReservedSharedBytes) {
  find_shapes_with_best_rows(*this);
  find_nan_uses(*this);
  if (!kernel.has_waiting_loop()) find_deferrable_sums(*this);
  for (ptx::BlockId id = 0; id < stages.size(); ++id) {
    const Step& first = steps[graph.blocks[id].begin];
    if (!stages[id].is_reached || (first.method != Method::Barrier && first.catch_up_rank == 0))
      continue;
    (first.method == Method::Barrier ? barriers : catch_ups).push_back(id);
    reduces_at_barriers |=
        first.method == Method::Barrier && code.body[graph.blocks[id].begin].has_destination();
    find_changed_registers(*this, id);
  }
  lay_out_saved_registers(*this);
}

std::vector<ptx::RegisterId> Plan::live_around(ptx::BlockId block) const {
  std::set<ptx::RegisterId> live(liveness.live_in[block].begin(), liveness.live_in[block].end());
  for (const ptx::BlockId other : stages[block].waiting_within())
    live.insert(liveness.live_in[other].begin(), liveness.live_in[other].end());
  return {live.begin(), live.end()};
}

std::string Plan::fingerprint() const {
  std::string text = fmt::format("{} {} {} {} {} {} {}\n", defers_sums, shared_start, block.x,
                                 block.y, block.z, code.parameter_bytes, code.frame_bytes);
  const auto out = std::back_inserter(text);
  for (const Register& reg : registers)
    fmt::format_to(out, "{} {},", static_cast<int>(reg.width), reg.slot);
  for (size_t position = 0; position < steps.size(); ++position) {
    const ptx::Instruction& instruction = code.body[position];
    const Step& step = steps[position];
    fmt::format_to(out, "\n{} {} {} {} {} {} {} {} {}", step.catch_up_rank, instruction.guard,
                   instruction.guard_negated, instruction.mnemonic->text,
                   static_cast<int>(step.method), static_cast<int>(step.space), step.site,
                   step.closes_waiting_loop, step.immediate.value);
    for (const ptx::Operand& operand : instruction.operands) describe(text, operand);
  }
  return text;
}

std::optional<uint64_t> Plan::constant_of(const ptx::Operand& operand) const {
  if (operand.is(ptx::Operand::Kind::Integer)) return operand.value;
  return operand.is(ptx::Operand::Kind::Register) ? registers[operand.index].constant
                                                  : std::nullopt;
}

Shape Plan::shape_of(const ptx::Operand& operand) const {
  if (operand.is(ptx::Operand::Kind::Register)) return registers[operand.index].shape;
  return operand.is(ptx::Operand::Kind::Integer) ? scaled(Shape::uniform(), operand.value, 64)
                                                 : Shape::uniform();
}

Shape Plan::guard_shape(const ptx::Instruction& instruction) const {
  return instruction.is_guarded() ? registers[instruction.guard].shape : Shape::uniform();
}

bool Plan::is_needed_elsewhere(ptx::BlockId block, ptx::RegisterId id) const {
  return std::ranges::any_of(stages[block].waiting_within(), [&](ptx::BlockId other) {
    return std::ranges::binary_search(liveness.live_in[other], id);
  });
}

}  // namespace warpglass::native
