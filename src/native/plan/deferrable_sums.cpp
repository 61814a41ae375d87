// Many kernels end by adding each block's results to a few totals. Host threads that did so with
// atomics would spend their time passing those cache lines back and forth.

#include "exec/address_map.h"
#include "native/plan/plan.h"

namespace warpglass::native {
namespace {

bool is_blind_sum(const Plan& plan, uint32_t position) {
  const ptx::Instruction& instruction = plan.code.body[position];
  const Step& step = plan.steps[position];
  bool result_is_read = false;
  instruction.for_each_written(
      [&](ptx::RegisterId id) { result_is_read |= plan.registers[id].is_read; });
  return step.method == Method::Atomic && step.space == ptx::Space::Global && !result_is_read &&
         instruction.effects().update == ptx::Update::Add && !ptx::is_float(instruction.type()) &&
         ptx::bits_of(instruction.type()) == 32 && !instruction.effects().releases() &&
         instruction.effects().scope != ptx::Scope::System;
}

/// Whether it might touch a total, or tell another thread that the total is up to date.
bool may_observe(const Plan& plan, uint32_t position) {
  const Step& step = plan.steps[position];
  switch (step.method) {
    case Method::Load:
    case Method::Store:
    case Method::Atomic: return exec::window_of(step.space) == 0 && !is_blind_sum(plan, position);
    case Method::Interpret:
    case Method::HandOver: return true;
    default: return false;
  }
}

}  // namespace

void find_deferrable_sums(Plan& plan) {
  uint32_t first = plan.steps.size();
  while (first > 0 && !may_observe(plan, first - 1)) --first;
  // A loop may lead back from there to something that does observe.
  for (const ptx::Loop& loop : plan.graph.loops) {
    if (plan.graph.blocks[loop.header].begin < first)
      first = std::max(first, plan.graph.blocks[loop.latch].end);
  }
  for (uint32_t position = first; position < plan.steps.size(); ++position) {
    plan.defers_sums |= plan.steps[position].may_be_deferred = is_blind_sum(plan, position);
  }
}

}  // namespace warpglass::native
