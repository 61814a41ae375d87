#include "check/site.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/among.h"
#include "support/error.h"

namespace warpglass::check {
namespace {

using exec::AccessKind;
using ptx::Class;
using ptx::Order;

bool result_is_used(const exec::Routine& routine, const ptx::Instruction& instruction) {
  bool is_used = false;
  instruction.for_each_written([&](ptx::RegisterId id) {
    is_used |= routine.liveness.ranges[id].first != routine.liveness.ranges[id].last;
  });
  return is_used;
}

bool is_in_waiting_loop(const exec::Routine& routine, uint32_t position) {
  const ptx::FlowGraph& graph = routine.graph;
  const uint32_t loop = graph.blocks[graph.block_of[position]].loop;
  if (loop == ptx::kNone) return false;
  const auto first = routine.code.body.begin() + graph.blocks[graph.loops[loop].header].begin;
  const auto last = routine.code.body.begin() + graph.blocks[graph.loops[loop].latch].end;
  return std::none_of(first, last, [](const ptx::Instruction& step) {
    return step.effects().kind == Class::Store;
  });
}

Semantics semantics_of(const exec::Routine& routine, const exec::Op& op,
                       const exec::Access& access) {
  const ptx::Instruction& instruction = *op.instruction;
  const ptx::Effects& effects = instruction.effects();
  Semantics semantics{.kind = access.kind, .is_volatile = effects.order == Order::Volatile};
  const bool is_atomic = access.kind == AccessKind::Atomic;
  if (is_atomic || effects.is_strong()) {
    semantics.scope = scope_of(instruction);
    semantics.acquires = !is_among(effects.order, Order::Relaxed, Order::Release);
    semantics.releases = effects.releases();
    semantics.observes =
        is_atomic ? result_is_used(routine, instruction) : is_in_waiting_loop(routine, op.position);
    semantics.is_conditional = is_among(effects.update, ptx::Update::CompareAndSwap,
                                        ptx::Update::Exchange, ptx::Update::MinMax);
  }
  semantics.is_asynchronous =
      effects.kind == Class::Copy && access.space == ptx::Space::Shared && !is_atomic;
  return semantics;
}

}  // namespace

std::string Site::action() const {
  constexpr std::array kNouns = {"read", "write", "atomic update"};
  const char* manner = semantics.is_asynchronous ? "asynchronous "
                       : semantics.is_volatile   ? "volatile "
                                                 : "";
  return fmt::format("{}-byte {}{}", bytes, manner, kNouns[static_cast<size_t>(semantics.kind)]);
}

SiteId Sites::intern(const Site& site) {
  const auto [entry, is_new] = ids_.try_emplace(site, by_id_.size());
  if (is_new) by_id_.push_back(&entry->first);
  if (entry->second >> kIdBits != 0) {
    fail<Unsupported>(
        "check can follow {} memory instructions in one process; check fewer kernels at a time",
        1U << kIdBits);
  }
  return entry->second;
}

SiteId Sites::agreed_form_of(SiteId id) {
  const auto [entry, is_new] = agreed_forms_.try_emplace(id);
  if (is_new) {
    Site agreed = (*this)[id];
    agreed.semantics.is_agreed = true;
    entry->second = intern(agreed);
  }
  return entry->second;
}

Place place_of(const exec::Kernel& kernel, const ptx::Instruction& instruction) {
  if (instruction.source.file == ptx::kNone) return {kernel.name(), "", instruction.ptx_line};
  return {kernel.name(), kernel.program().files[instruction.source.file], instruction.source.line};
}

Site site_of(const exec::Kernel& kernel, const exec::Op& op, const exec::Access& access) {
  return {place_of(kernel, *op.instruction), op.instruction->ptx_line, access.bytes,
          semantics_of(kernel.routines()[op.routine], op, access)};
}

Scope scope_of(const ptx::Instruction& instruction) {
  // Every block is its own cluster.
  return is_among(instruction.effects().scope, ptx::Scope::Block, ptx::Scope::Cluster)
             ? Scope::Block
             : Scope::Device;
}

}  // namespace warpglass::check
