#include "check/shadow.h"

#include <fmt/core.h>

#include "check/host/fresh_pattern.h"
#include "check/host/pages.h"

namespace warpglass::check {
namespace {

bool starts_unwritten(const exec::Allocation& allocation) {
  using enum exec::MemoryKind;
  return !is_variable(allocation) &&
         (is_among(allocation.kind, Device, Heap) || has_own_pages(allocation));
}

}  // namespace

Shadow::Shadow(const exec::AllocationRef& shadowed)
    : description(without_bytes(*shadowed)),
      marks(allocation.size, !starts_unwritten(allocation)),
      history(allocation) {
  // A change of access rights replaces the allocation, but not its bytes.
  backing = shadowed->backing ? std::shared_ptr<const void>(shadowed->backing) : shadowed;
}

void Shadow::note_host_writes(uint64_t start, uint64_t bytes) {
  if (!has_own_pages(allocation) || marks.are_defined(start - allocation.address, bytes)) return;
  for_each_touched_page(start, bytes, [&](uint64_t page) {
    const uint64_t offset = page - allocation.address;
    // A page that is guarded against reads has been written in full, and so is passed over.
    if (marks.are_defined(offset, std::min(kPageBytes, allocation.size - offset))) return;
    for_each_written_part(allocation, offset,
                          [&](uint64_t first, uint64_t count) { marks.define(first, count); });
  });
}

Shadow& Shadows::of(const exec::AllocationRef& allocation) {
  std::unique_ptr<Shadow>& shadow = by_id_[allocation->id];
  if (!shadow) {
    shadow = std::make_unique<Shadow>(allocation);
    bytes_since_tidy_ += allocation->size;
  }
  // Another process's stores are not seen.
  if (allocation->is_shared && !shadow->marks.is_complete())
    shadow->marks.define(0, allocation->size);
  return *shadow;
}

void Shadows::tidy() {
  constexpr uint64_t kBytesWorthAVisit = 4096;
  if (bytes_since_tidy_ < kBytesWorthAVisit * by_id_.size() &&
      by_id_.size() <= 2 * count_after_tidy_)
    return;
  std::erase_if(by_id_, [](const auto& entry) { return entry.second->backing.expired(); });
  bytes_since_tidy_ = 0;
  count_after_tidy_ = by_id_.size();
}

bool is_variable(const exec::Allocation& allocation) {
  return allocation.label.starts_with("variable ");
}

std::string describe(const exec::Allocation& allocation) {
  if (is_variable(allocation))
    return fmt::format("the {}-byte {}", allocation.size, allocation.label);
  return fmt::format("a {}-byte allocation ({})", allocation.size, allocation.label);
}

}  // namespace warpglass::check
