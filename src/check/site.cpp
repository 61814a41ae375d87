#include "check/site.h"

#include <fmt/core.h>

#include "support/error.h"

namespace warpglass::check {

Reach reach_of(ptx::Scope scope) {
  switch (scope) {
    case ptx::Scope::Block: return kBlockReach;
    case ptx::Scope::Cluster: return kClusterReach;
    case ptx::Scope::Device: return kDeviceReach;
    case ptx::Scope::System: break;
  }
  return kSystemReach;
}

std::string Site::action() const {
  constexpr std::array kNouns = {"read", "write", "atomic update"};
  const char* manner = semantics.is_asynchronous ? "asynchronous "
                       : semantics.is_volatile   ? "volatile "
                                                 : "";
  return fmt::format("{}{}{}", bytes != 0 ? fmt::format("{}-byte ", bytes) : "", manner,
                     kNouns[static_cast<size_t>(semantics.kind)]);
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

}  // namespace warpglass::check
