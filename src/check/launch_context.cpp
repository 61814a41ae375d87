#include "check/launch_context.h"

#include <fmt/core.h>

#include "exec/grid.h"
#include "support/text.h"

namespace warpglass::check {

LaunchContext::LaunchContext(const exec::Launch& checked, const Surroundings& surroundings,
                             Records& records)
    : common_(std::make_shared<Common>(checked, surroundings.order, records)),
      launch(checked),
      threads(exec::threads_worth_using(checked, checked.clusters().count())),
      arguments(surroundings.arguments),
      let_others_run(surroundings.let_others_run),
      lockstep_lanes(records.lockstep_lanes),
      findings(records.findings),
      sites(records.sites),
      sources(records.sources),
      code(KernelFacts::of(kernel())) {}

LaunchContext::LaunchContext(const LaunchContext& whole, const Isolation& isolation)
    : common_(whole.common_),
      transaction(&isolation.transaction),
      launch(whole.launch),
      threads(whole.threads),
      arguments(whole.arguments),
      let_others_run(isolation.on_long_loop),
      lockstep_lanes(whole.lockstep_lanes),
      findings(isolation.findings),
      sites(whole.sites),
      sources(isolation.sources),
      code(whole.code) {}

Shadow& LaunchContext::shadow_of(const exec::Allocation& allocation) {
  Shadow*& known = known_shadows_[allocation.id];
  if (known != nullptr) return *known;
  const std::lock_guard lock(common_->mutex);
  Shadow*& shadow = common_->used[allocation.id];
  if (shadow == nullptr) {
    const exec::AllocationRef owner = launch.memory->find(allocation.address);
    if (!owner) fail("{} was freed while a kernel was using it", check::describe(allocation));
    shadow = &common_->shadows.of(owner);
    host_memory.add(owner, shadow->history);
    shadow->note_host_writes(allocation.address, allocation.size);
    if (transaction != nullptr) {
      shadow->number_in_launch = common_->used.size() - 1;
      shadow->prepare_for(order);
      shadow->history.share_among(threads);
      shadow->marks.share();
    }
  }
  known = shadow;
  return *shadow;
}

Event LaunchContext::event(const exec::Warp& warp, const exec::Op& op, unsigned lane,
                           std::string action) const {
  return {place_of(kernel(), *op.instruction), std::move(action), warp.block().position(),
          launch.block.position_of(warp.index() * exec::kWarpSize + lane), launch.memory->device()};
}

const exec::SharedVariable* LaunchContext::shared_variable_at(uint64_t address) const {
  const exec::SharedVariable* nearest = nullptr;
  for (const exec::SharedVariable& variable : kernel().shared_variables()) {
    if (variable.address <= address && (nearest == nullptr || variable.address > nearest->address))
      nearest = &variable;
  }
  return nearest;
}

uint64_t LaunchContext::size_of(const exec::SharedVariable& variable) const {
  return variable.bytes != 0 ? variable.bytes : launch.dynamic_shared.count();
}

std::string LaunchContext::describe(const exec::SharedVariable& variable) const {
  std::string name = demangle(kernel().program().variables[variable.variable].name);
  for (const std::string_view scope : {"::", "_$_"}) {  // Of C++ and of OpenCL C.
    if (const size_t at = name.rfind(scope); at != std::string::npos)
      name.erase(0, at + scope.size());
  }
  return fmt::format("the {}-byte {}shared variable {}", size_of(variable),
                     variable.bytes == 0 ? "dynamic " : "", name);
}

std::string LaunchContext::describe(ptx::Space space, const Shadow* shadow,
                                    uint64_t address) const {
  if (shadow != nullptr) {
    const exec::Allocation& allocation = shadow->allocation;
    return fmt::format("byte {} of {}", address - allocation.address, check::describe(allocation));
  }
  if (space != ptx::Space::Shared) return "the thread's local memory";
  const exec::SharedVariable* variable = shared_variable_at(address);
  if (variable == nullptr || address - variable->address >= size_of(*variable))
    return fmt::format("shared address {:#x}", address);
  return fmt::format("byte {} of {}", address - variable->address, describe(*variable));
}

}  // namespace warpglass::check
