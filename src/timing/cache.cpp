#include "timing/cache.h"

#include <bit>

#include "timing/prefetch.h"

namespace warpglass::timing {
namespace {

constexpr uint32_t kNoTag = UINT32_MAX;
constexpr size_t kAbsent = SIZE_MAX;

/// Ranks are kept as signed words in the same order, which are quicker to compare.
constexpr uint32_t kSignBit = 1U << 31;
constexpr int32_t kept(uint32_t rank) { return static_cast<int32_t>(rank ^ kSignBit); }

}  // namespace

Cache::Cache(const gpu::Cache& figures, Bytes capacity, std::pmr::memory_resource* memory)
    : policy_(&replacement_policy(figures.replacement)),
      ways_(figures.ways),
      rows_each_(divide_rounding_up(ways_, kRowWays)),
      sets_(capacity.count() / figures.line.count() / ways_),
      set_epochs_(memory),
      tags_(memory),
      ranks_(memory),
      lines_(memory) {
  if (capacity > Bytes(0)) sets_ = std::max(sets_, 1U);
}

void Cache::allocate() {
  const auto filled = [](int32_t value) {
    const Words part = Words{} + value;
    return Row{{part, part, part, part}};
  };
  first_epoch_ = epoch_;
  set_epochs_.assign(sets_, epoch_);
  tags_.assign(size_t{sets_} * rows_each_, filled(static_cast<int32_t>(kNoTag)));
  // The ways that only fill a set's last row are never the ones to evict.
  ranks_.assign(tags_.size(), filled(kept(ways_ % kRowWays == 0 ? 0 : UINT32_MAX)));
  lines_.resize(tags_.size() * kRowWays);
  for (uint32_t set = 0; ways_ % kRowWays != 0 && set < sets_; ++set) empty_set(set);
}

void Cache::empty_set(uint32_t set) {
  set_epochs_[set] = epoch_;
  const size_t first = size_t{set} * rows_each_ * kRowWays;
  for (size_t way = first; way < first + ways_; ++way) {
    Cache::set(tags_, way, static_cast<int32_t>(kNoTag));
    Cache::set(ranks_, way, kept(0));
  }
  std::fill_n(&lines_[first], ways_, Line{});
}

inline void Cache::prefetch_set(size_t first_row) const {
  prefetch_from(&tags_[first_row]);
  prefetch_from(&ranks_[first_row]);
  prefetch_all(std::span(lines_).subspan(first_row * kRowWays, kRowWays));
}

inline size_t Cache::find(const Rows& rows, size_t first_row, int32_t value) const {
  for (size_t row = first_row; row < first_row + rows_each_; ++row) {
    if (const uint32_t ways = rows[row].find(value)) return row * kRowWays + std::countr_zero(ways);
  }
  return kAbsent;
}

Cache::Line* Cache::peek(uint32_t tag) {
  tag = std::min(tag, kNoTag - 1);
  const size_t way = find(tags_, open_set(tag), static_cast<int32_t>(tag));
  return way != kAbsent ? &lines_[way] : nullptr;
}

Cache::Lookup Cache::use(uint32_t tag) {
  tag = std::min(tag, kNoTag - 1);
  const size_t first_row = open_set(tag);
  prefetch_set(first_row);
  ++uses_;
  if (const size_t way = find(tags_, first_row, static_cast<int32_t>(tag)); way != kAbsent) {
    set(ranks_, way, kept(policy_->rank(at(ranks_, way) ^ kSignBit, uses_, false)));
    return {lines_[way], {}, kNoTag};
  }
  Words lowest = ranks_[first_row].parts[0];
  for (size_t row = first_row; row < first_row + rows_each_; ++row) {
    const auto& parts = ranks_[row].parts;
    lowest = least(lowest, least(least(parts[0], parts[1]), least(parts[2], parts[3])));
  }
  const size_t victim = find(ranks_, first_row, least_element(lowest));
  const Lookup miss{lines_[victim], lines_[victim], static_cast<uint32_t>(at(tags_, victim))};
  set(tags_, victim, static_cast<int32_t>(tag));
  set(ranks_, victim, kept(policy_->rank(0, uses_, true)));
  lines_[victim] = {};
  return miss;
}

void Cache::prefetch(uint32_t tag) const {
  if (tags_.empty()) return;
  const uint32_t set = spread(tag, sets_);
  prefetch_from(&set_epochs_[set]);
  prefetch_set(size_t{set} * rows_each_);
}

Cache::Line* Cache::surplus_dirty_line(const Line& line, unsigned most) {
  const size_t own = &line - lines_.data();
  const size_t first = own - own % (size_t{rows_each_} * kRowWays);
  uint64_t dirty = 0;
  unsigned count = 0;
  for (unsigned way = 0; way < ways_; ++way) {
    const bool is_dirty = lines_[first + way].dirty != 0;
    dirty |= uint64_t{is_dirty} << way;
    count += unsigned{is_dirty};
  }
  if (count <= most) return nullptr;
  size_t oldest = own;
  for (; dirty != 0; dirty &= dirty - 1) {
    const size_t way = first + std::countr_zero(dirty);
    oldest = at(ranks_, way) < at(ranks_, oldest) ? way : oldest;
  }
  return &lines_[oldest];
}

}  // namespace warpglass::timing
