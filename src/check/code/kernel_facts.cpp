#include "check/code/kernel_facts.h"

#include <algorithm>

#include "support/among.h"

namespace warpglass::check {
namespace {

using exec::AccessKind;
using ptx::Class;
using ptx::Order;
using ptx::Update;

bool is_conditional(const ptx::Effects& effects) {
  return is_among(effects.update, Update::CompareAndSwap, Update::Exchange, Update::MinMax);
}

bool is_asynchronous(const ptx::Effects& effects) {
  return effects.kind == Class::Copy || effects.proxy == ptx::Proxy::Async ||
         (effects.signal == ptx::Signal::CompleteBytes && effects.kind != Class::Mbarrier);
}

/// The compiler peels the first round off a waiting loop, and programmers do too.
bool are_alike(const ptx::Instruction& a, const ptx::Instruction& b) {
  const ptx::Operand& x = *a.address();
  const ptx::Operand& y = *b.address();
  const bool has_same_address = x.value == y.value && x.elements[0].kind == y.elements[0].kind &&
                                x.elements[0].index == y.elements[0].index;
  return has_same_address || (a.source.file != ptx::kNone && a.source == b.source) ||
         a.operands[0].members().front().index == b.operands[0].members().front().index;
}

}  // namespace

KernelFacts::KernelFacts(const exec::Kernel& kernel)
    : kernel_(kernel), flows_(kernel.routines().size()) {
  for (const exec::Routine& routine : kernel.routines()) {
    for (const exec::Op& op : routine.ops) {
      const ptx::Effects& effects = op.instruction->effects();
      if (effects.kind == Class::Load && effects.order == Order::Volatile)
        volatile_loads_.push_back(&op);
      if (is_conditional(effects)) conditional_atomics_.push_back(&op);
      has_narrow_scopes |=
          is_among(effects.kind, Class::Load, Class::Store, Class::Atomic, Class::Fence) &&
          reach_of(effects.scope) < kDeviceReach;
      has_asynchronous_accesses |= is_asynchronous(effects);
      uses_async_proxy |= effects.proxy == ptx::Proxy::Async;
    }
  }
}

KernelFacts& KernelFacts::of(const exec::Kernel& kernel) {
  auto& facts = kernel.attachment<std::optional<KernelFacts>>();
  if (!facts) facts.emplace(kernel);
  return *facts;
}

const DataFlow& KernelFacts::flow_of(const exec::Op& op) {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<DataFlow>& flow = flows_[op.routine];
  if (!flow) flow = std::make_unique<DataFlow>(kernel_.routines()[op.routine]);
  return *flow;
}

DataFlow::Fate KernelFacts::fate_of(const exec::Op& op) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = fates_.try_emplace(&op);
  if (is_new) entry->second = flow_of(op).fate_of(op.position);
  return entry->second;
}

bool KernelFacts::watches_flag(const exec::Op& load) {
  const DataFlow::Fate fate = fate_of(load);
  if (!fate.is_data || fate.ends_loop || fate.escapes || fate.feeds_atomic) return true;
  return std::ranges::any_of(volatile_loads_, [&](const exec::Op* other) {
    return other->routine == load.routine && are_alike(*other->instruction, *load.instruction) &&
           fate_of(*other).ends_loop;
  });
}

Semantics KernelFacts::semantics_of(const exec::Op& op, AccessKind kind, Reach extent) {
  const ptx::Effects& effects = op.instruction->effects();
  Semantics semantics{.kind = kind,
                      .is_volatile = effects.order == Order::Volatile,
                      .is_conditional = is_conditional(effects),
                      .is_asynchronous = is_asynchronous(effects),
                      .is_by_whole_warp = effects.meeting == ptx::Meeting::Aligned};
  if (kind == AccessKind::Load) {
    semantics.precedes_conditional = std::ranges::any_of(conditional_atomics_,
                                                         [&](const exec::Op* atomic) {
                                                           return atomic->routine != op.routine ||
                                                                  atomic->position > op.position;
                                                         }) &&
                                     (!fate_of(op).is_stored || fate_of(op).feeds_atomic);
    semantics.is_non_coherent =
        effects.caching == ptx::Caching::ReadOnly ||
        is_among(op.instruction->opcode(), ptx::Opcode::Tex, ptx::Opcode::Tld4);
  }
  // What an asynchronous access or an mbarrier's operation orders is followed through the mbarrier.
  if (semantics.is_asynchronous || effects.kind == Class::Mbarrier) {
    if (kind == AccessKind::Atomic) semantics.strength = Strength::Strong;
    return semantics;
  }
  if (!effects.is_strong()) return semantics;

  const bool is_data = semantics.is_volatile && (kind == AccessKind::Store || !watches_flag(op));
  const DataFlow::Fate fate = fate_of(op);
  const Reach reach = reach_of(effects.scope);
  semantics.strength = is_data ? Strength::Volatile : Strength::Strong;
  semantics.reach = reach >= std::min(extent, kDeviceReach) ? kSystemReach : reach;
  semantics.observes = fate.is_used || effects.acquires();
  semantics.acquires =
      semantics.observes && !is_among(effects.order, Order::Relaxed, Order::Release);
  semantics.releases = effects.releases();
  semantics.is_flag = kind == AccessKind::Atomic
                          ? fate.ends_loop || fate.escapes || effects.releases() ||
                                effects.update == Update::Exchange || reach == kSystemReach
                          : kind == AccessKind::Store || !is_data;
  return semantics;
}

bool KernelFacts::feeds_shuffle(const Place& place) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = feeds_shuffle_.try_emplace(place, true);
  if (!is_new) return entry->second;
  for (const exec::Routine& routine : kernel_.routines()) {
    for (const exec::Op& op : routine.ops) {
      const ptx::Instruction& load = *op.instruction;
      if (load.kind() == Class::Load &&
          is_among(load.space(), ptx::Space::Shared, ptx::Space::Global, ptx::Space::Generic) &&
          place_of(kernel_, load) == place)
        entry->second &= fate_of(op).feeds_shuffle;
    }
  }
  return entry->second;
}

const Speculation* KernelFacts::speculation_of(const exec::Op& op) {
  const ptx::Instruction& instruction = *op.instruction;
  if (instruction.opcode() != ptx::Opcode::Ld || instruction.effects().is_strong()) return nullptr;
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = speculations_.try_emplace(&op);
  if (is_new) entry->second = Speculation::of(flow_of(op), op.position);
  return entry->second ? &*entry->second : nullptr;
}

}  // namespace warpglass::check
