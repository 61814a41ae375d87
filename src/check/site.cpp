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

Sites::Sites() { by_id_.reserve(size_t{1} << kIdBits); }

SiteId Sites::intern(const Site& site) {
  const std::lock_guard lock(mutex_);
  if (const auto found = ids_.find(site); found != ids_.end()) return found->second;
  if ((by_id_.size() + 1) >> kIdBits != 0) {
    fail<Unsupported>(
        "check can follow {} memory instructions in one process; check fewer kernels at a time",
        1U << kIdBits);
  }
  const auto entry = ids_.emplace(site, by_id_.size()).first;
  by_id_.push_back(&entry->first);
  if (site.semantics.kind == exec::AccessKind::Store && !site.semantics.follows_read) {
    Site after_read = site;
    after_read.semantics.follows_read = true;
    by_id_.push_back(&ids_.try_emplace(after_read, by_id_.size()).first->first);
  }
  return entry->second;
}

SiteId Sites::agreed_form_of(SiteId id) {
  const std::lock_guard lock(mutex_);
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
