#include "native/runner.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "exec/barrier.h"
#include "exec/float_environment.h"
#include "exec/movement/special_registers.h"

namespace warpglass::native {
namespace {

template <class T>
T read(const std::byte* place) {
  T value;
  std::memcpy(&value, place, sizeof value);
  return value;
}

/// One lane of a register as compiled code saved it.
uint64_t saved_lane(const Register& reg, Rows rows, const std::byte* saved, unsigned lane) {
  const Shape& shape = reg.shape;
  const bool is_wide = reg.width == exec::Width::Bits64;
  if (shape.is_per_lane()) {
    if (reg.width == exec::Width::Predicate)
      return exec::has_lane(read<exec::LaneMask>(saved), lane);
    return is_wide ? read<uint64_t>(saved + lane * sizeof(uint64_t))
                   : read<uint32_t>(saved + lane * sizeof(uint32_t));
  }
  const int64_t column = lane % rows.width;
  const std::byte* const base =
      saved + size_t{lane / rows.width % shape.base_count(rows)} * kSavedPartBytes;
  if (reg.width == exec::Width::Predicate) return read<uint8_t>(base) & 1;
  const uint64_t value =
      (is_wide ? read<uint64_t>(base) : read<uint32_t>(base)) + column * shape.stride;
  if (shape.wrap == 0) return value;
  const auto room = read<uint32_t>(base + size_t{shape.base_count(rows)} * kSavedPartBytes);
  return (shape.anchor(rows) - column) * shape.wrap_step > room ? value + shape.wrap : value;
}

exec::LaneMask saved_predicate(const Register& reg, Rows rows, const std::byte* saved) {
  if (reg.shape.is_per_lane()) return read<exec::LaneMask>(saved);
  exec::LaneMask lanes = 0;
  for (unsigned lane = 0; lane < exec::kWarpSize; lane += rows.width) {
    if (saved_lane(reg, rows, saved, lane) != 0)
      lanes |= exec::kAllLanes >> (exec::kWarpSize - rows.width) << lane;
  }
  return lanes;
}

/// Gives every lane of a predicate or a 32-bit register the same value.
void save_uniform(const Register& reg, Rows rows, std::byte* saved, uint32_t value) {
  if (reg.shape.is_per_lane() && reg.width == exec::Width::Predicate) {
    const exec::LaneMask lanes = value != 0 ? exec::kAllLanes : 0;
    std::memcpy(saved, &lanes, sizeof lanes);
    return;
  }
  const size_t count = reg.shape.is_per_lane() ? exec::kWarpSize : reg.shape.base_count(rows);
  const size_t pitch = reg.shape.is_per_lane() ? sizeof value : kSavedPartBytes;
  for (size_t part = 0; part < count; ++part)
    std::memcpy(saved + part * pitch, &value, sizeof value);
}

}  // namespace

Runner::Runner(const Plan& plan, BlockFunction function, const exec::Launch& launch)
    : Context{},
      plan_(plan),
      function_(function),
      arrival_masks_(plan.stages.size()),
      saved_registers_(size_t{plan.saved_bytes} * plan.warp_count()) {
  for (const ptx::Operand& operand : plan.launch_constants) {
    constant_values_.push_back(
        operand.is(ptx::Operand::Kind::Variable)
            ? launch.kernel->address_of(operand.index)
            : *exec::movement::value_for_launch(launch, static_cast<ptx::Special>(operand.index),
                                                operand.value));
  }
  // The blocks of a cooperative launch are sure to wait for ones that have not started.
  patience_rounds = launch.cooperative ? 1U << 7 : 1U << 14;
  interpret = interpret_range;
  reduce = reduce_at_barrier;
  parameters = launch.parameters.data();
  launch_constants = constant_values_.data();
  stop = &launch.controls->stop;
  saved = saved_registers_.data();
  arrivals = arrival_masks_.data();
  if (plan.defers_sums) sums_.assign(kDeferredSums, {&unused_total_, 0});
  deferred_sums = sums_.data();
}

Runner::~Runner() {
  for (const DeferredSum& deferred : sums_) {
    if (deferred.sum != 0) std::atomic_ref(*deferred.total) += deferred.sum;
  }
}

void Runner::attach(exec::Block& block) {
  block_ = &block;
  sites = block.sites();
  thread_ids = block.thread_ids(0, 0);
  shared = block.shared();
  shared_bytes = block.shared_end() - block.shared_start();
  // Calls may have left some warps with larger stacks than others.
  stack_stride = 0;
  for (unsigned index = 0; index < block.warp_count(); ++index) {
    stack_stride = std::max(stack_stride, block.warp(index).stack_stride());
  }
  for (unsigned index = 0; index < block.warp_count(); ++index) {
    exec::Warp& each = block.warp(index);
    each.grow_stacks(stack_stride);
    frames[index] = each.frame().registers.data();
    stacks[index] = each.stack(0);
  }
}

bool Runner::run(exec::Block& block) {
  if (block_ != &block) attach(block);
  block_position = {block.position().x, block.position().y, block.position().z};
  states.fill(kAtStart);
  due = UINT32_MAX;
  giving_way.fill(0);
  Outcome outcome;
  {
    const exec::DefaultFloatEnvironment ieee;
    outcome = function_(this);
  }
  if (outcome == Outcome::Finished) return true;
  if (outcome == Outcome::Failed) std::rethrow_exception(failure_);
  if (outcome == Outcome::Stopped) {
    const exec::Warp& stopped = block.warp(warp);
    stopped.fault(exec::FaultKind::Stopped,
                  stopped.frame().routine->ops[plan_.graph.blocks[basic_block].end - 1], 0,
                  "stopped");
  }
  hand_over();
  block_ = nullptr;
  return false;
}

// Exceptions cannot pass through compiled code.
bool Runner::interpret_range(Context* context, uint32_t warp, uint32_t begin, uint32_t end,
                             exec::LaneMask lanes) {
  auto& runner = *static_cast<Runner*>(context);
  try {
    runner.block_->warp(warp).interpret(begin, end, lanes);
    return true;
  } catch (...) {
    runner.failure_ = std::current_exception();
    return false;
  }
}

const exec::Op* Runner::reduction_of(unsigned index) const {
  if (states[index] == kFinished) return nullptr;
  const uint32_t position = plan_.graph.blocks[plan_.barriers[states[index] - 1]].begin;
  const exec::Op& op = block_->launch().kernel->routines().front().ops[position];
  return op.details_as<exec::BarrierDetails>().reduces() ? &op : nullptr;
}

void Runner::reduce_at_barrier(Context* context) {
  using Kind = exec::BarrierDetails::Kind;
  const auto& runner = *static_cast<Runner*>(context);
  const Plan& plan = runner.plan_;
  uint32_t ayes = 0;
  uint32_t voters = 0;
  for (unsigned index = 0; index < plan.warp_count(); ++index) {
    const exec::Op* const op = runner.reduction_of(index);
    if (op == nullptr) continue;
    const ptx::Operand& vote = op->instruction->operands.back();
    const Register& reg = plan.registers[vote.index];
    const exec::LaneMask set = saved_predicate(reg, plan.rows, runner.saved_register(index, reg));
    ayes += std::popcount((vote.negated ? ~set : set) & runner.live[index]);
    voters += std::popcount(runner.live[index]);
  }
  for (unsigned index = 0; index < plan.warp_count(); ++index) {
    const exec::Op* const op = runner.reduction_of(index);
    if (op == nullptr) continue;
    const Register& reg = plan.registers[op->instruction->operands[0].index];
    const Kind kind = op->details_as<exec::BarrierDetails>().kind;
    const bool holds = kind == Kind::All ? ayes == voters : ayes != 0;
    if (reg.crosses_blocks) {
      save_uniform(reg, plan.rows, runner.saved_register(index, reg),
                   kind == Kind::Count ? ayes : uint32_t{holds});
    }
  }
}

/// Puts the registers that these lanes need at a basic block into the interpreter's frame.
exec::Block::Resumption Runner::restore(unsigned index, ptx::BlockId block, exec::LaneMask lanes) {
  constexpr uint32_t kCanonicalNan = 0x7fff'ffff;
  const exec::Warp& target = block_->warp(index);
  for (const ptx::RegisterId id : plan_.liveness.live_in[block]) {
    const Register& reg = plan_.registers[id];
    if (reg.stays_in_frame()) continue;
    const exec::Slot slot = exec::Slot::in_frame(reg.slot);
    for (const unsigned lane : exec::each_lane(lanes)) {
      const uint64_t value = saved_lane(reg, plan_.rows, saved_register(index, reg), lane);
      if (reg.width == exec::Width::Predicate) {
        target.set_predicate(slot, value != 0 ? exec::kAllLanes : 0, exec::lane_bit(lane));
      } else if (reg.width == exec::Width::Bits64) {
        target.lanes<uint64_t>(slot)[lane] = value;
      } else {
        const bool is_nan = reg.any_nan_is_canonical &&
                            std::isnan(std::bit_cast<float>(static_cast<uint32_t>(value)));
        target.lanes<uint32_t>(slot)[lane] = is_nan ? kCanonicalNan : value;
      }
    }
  }
  return {plan_.graph.blocks[block].begin, lanes};
}

void Runner::hand_over() {
  for (unsigned index = 0; index < block_->warp_count(); ++index) {
    std::vector<exec::Block::Resumption> paths;
    if (index == warp) {
      paths.push_back(restore(index, basic_block, arrivals[basic_block]));
      for (const ptx::BlockId other : plan_.stages[basic_block].waiting)
        paths.push_back(restore(index, other, arrivals[other]));
    } else if (states[index] == kAtStart) {
      continue;
    } else if (states[index] != kFinished && states[index] > plan_.barriers.size()) {
      const ptx::BlockId stop = plan_.catch_ups[states[index] - 1 - plan_.barriers.size()];
      const auto* lanes = reinterpret_cast<const exec::LaneMask*>(
          saved + size_t{index} * plan_.saved_bytes + plan_.saved_masks_offset);
      paths.push_back(restore(index, stop, *lanes));
      for (const ptx::BlockId other : plan_.stages[stop].waiting_within())
        paths.push_back(restore(index, other, *++lanes));
    } else if (states[index] != kFinished) {
      // Only the warps whose turn is still to come have passed their barrier.
      const ptx::BlockId barrier = plan_.barriers[states[index] - 1];
      const bool has_passed = index > warp && exec::has_lane(due, index);
      paths.push_back(restore(index, has_passed ? barrier + 1 : barrier, live[index]));
    }
    block_->resume(index, paths);
  }
}

}  // namespace warpglass::native
