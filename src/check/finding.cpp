#include "check/finding.h"

#include <utility>

namespace warpglass::check {

exec::AllocationRef without_bytes(const exec::Allocation& allocation) {
  auto description = std::make_shared<exec::Allocation>(allocation);
  description->backing = description->guard_backing = nullptr;
  return description;
}

std::string with_article(const std::string& action) {
  const bool starts_with_vowel = action.starts_with('8') || action.find_first_of("aeio") == 0;
  return (starts_with_vowel ? "an " : "a ") + action;
}

void Findings::flush() {
  recent_.clear();
  for (Finding& finding : std::exchange(pending_, {})) {
    if (finding.allocation) finding.allocation = without_bytes(*finding.allocation);
    const Identity identity{finding.kind, finding.is_note, finding.event.place,
                            finding.other ? finding.other->place : Place{}};
    const auto [known, is_new] = passed_on_.try_emplace(identity, finding);
    if (is_new) sink_(finding);
    known->second.count = is_new ? 0 : known->second.count + finding.count;
  }
}

void Findings::flush_repeats() {
  flush();
  for (auto& [identity, finding] : passed_on_) {
    if (finding.count > 0) sink_(finding);
    finding.count = 0;
  }
}

}  // namespace warpglass::check
