// Drops the records that add nothing. One record covers another if every access that would race
// with the other would also race with it.

#include "check/races/pruning.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "check/races/race_checker.h"

namespace warpglass::check {
namespace {

/// A shorter list is not worth pruning before it grows.
constexpr uint32_t kFewRecords = 4;
/// Shared memory's lists end at the next barrier.
constexpr uint32_t kFewSharedRecords = 64;
constexpr uint32_t kManyRecords = 256;

/// The bytes of some records, by what those records race with.
class Cover {
 public:
  void add(ByteMask bytes, const Semantics& semantics) {
    if (semantics.is_look()) {
      looks_ |= bytes;
      return;
    }
    for (size_t strength = static_cast<size_t>(semantics.strength); strength < kStrengths;
         ++strength) {
      if (semantics.writes()) writes_[strength] |= bytes;
      // Whoever sees a strong write follows it, but not the reads before it.
      if (!semantics.writes() || semantics.is_weak()) reads_[strength] |= bytes;
    }
  }

  /// The bytes in which a record of this kind is covered.
  ByteMask of(const Semantics& semantics) const {
    const Strength strength = semantics.is_narrow() ? Strength::Weak : semantics.strength;
    return (semantics.writes() ? writes_ : reads_)[static_cast<size_t>(strength)] |
           (semantics.is_look() ? looks_ : 0);
  }

 private:
  ByteMask looks_ = 0;
  std::array<ByteMask, kStrengths> writes_{};
  std::array<ByteMask, kStrengths> reads_{};
};

/// Of two like accesses by the same threads, the later covers the earlier.
void drop_repeats(std::span<Record> records, const Sites& sites) {
  const auto hash = [](const Record* record) {
    constexpr uint64_t kMixer = 0x9e37'79b9'7f4a'7c15;
    const uint64_t bytes = first_byte(record->bytes);
    return ((record->block * kMixer + record->lanes_or_origin) * kMixer + record->warp) * kMixer +
           bytes;
  };
  const auto are_alike = [](const Record* a, const Record* b) {
    return a->bytes == b->bytes && a->site == b->site && a->has_lanes_of(*b);
  };
  std::unordered_set<const Record*, decltype(hash), decltype(are_alike)> seen(records.size());
  for (Record& record : records | std::views::reverse) {
    const Semantics& semantics = sites[record.site].semantics;
    if (record.bytes != 0 && !semantics.observes && !seen.insert(&record).second) record.bytes = 0;
  }
}

}  // namespace

void start_launch_epoch(Line& line, const LaunchOrder& launch, const Sites& sites) {
  const Timeline& timeline = launch.timeline();
  const Timeline::Work* latest = nullptr;
  Cover by_latest;
  uint32_t concurrent = 0;
  for (Record& record : line.all() | std::views::reverse) {
    const Timeline::Work* work = timeline.work_of(record.block);
    if (work == nullptr || launch.order().settled.includes(work->id)) {
      record.bytes = 0;
      continue;
    }
    const Semantics& semantics = sites[record.site].semantics;
    if (latest == nullptr) latest = work;
    if (work == latest && !launch.work().holds(record.block)) {
      by_latest.add(record.bytes, semantics);
    } else if (latest->after.includes(work->id)) {
      record.bytes &= ~by_latest.of(semantics);
    }
    concurrent += launch.after().includes(work->id) ? 0 : 1;
  }
  line.dormant = line.size;
  if (concurrent != 0) {
    const auto precedes = [&](const Record& record) {
      return record.bytes == 0 || launch.after().includes(timeline.work_of(record.block)->id);
    };
    const auto first_active =
        std::stable_partition(line.records, line.records + line.size, precedes);
    line.dormant = static_cast<uint32_t>(first_active - line.records);
  }
  line.closed = 0;
  line.tidy(sites);
}

/// After a barrier, there remain the asynchronous accesses that nobody had waited for, and,
/// dormant, the writes that the asynchronous proxy may not yet see.
void RaceChecker::start_shared_epoch(Line& line) const {
  ByteMask overwritten = 0;
  bool has_flights = false;
  for (Record& record : line.all() | std::views::reverse) {
    const bool writes = context_.sites[record.site].semantics.writes();
    const ByteMask bytes = record.bytes;
    if (record.is_asynchronous()) {
      record.bytes = record.unknown_bytes(known_at_barrier_.all);
      has_flights |= record.bytes != 0;
    } else if (writes && context_.code.uses_async_proxy) {
      record.bytes = record.unknown_bytes(known_at_barrier_.proxied_in_shared) & ~overwritten;
    } else {
      record.bytes = 0;
    }
    if (writes) overwritten |= bytes;
  }
  line.dormant = has_flights ? 0 : line.size;
  if (has_flights && context_.code.uses_async_proxy) {
    const auto is_over = [](const Record& record) { return !record.is_asynchronous(); };
    line.dormant = static_cast<uint32_t>(
        std::stable_partition(line.records, line.records + line.size, is_over) - line.records);
  }
  line.tidy(context_.sites);
}

void RaceChecker::make_room(const Probe& probe, Line& line) {
  if (line.size < (probe.is_shared() ? kFewSharedRecords : kFewRecords))
    return probe.history().resize(line, std::max(2 * line.capacity(), probe.is_shared() ? 4U : 1U));

  const Sites& sites = context_.sites;
  const std::span<Record> active = line.all().subspan(line.dormant);
  const auto first_strong_write = std::ranges::find_if(active, [&](const Record& record) {
    return sites[record.site].semantics.writes() && !sites[record.site].semantics.is_weak();
  });
  // An access of narrow scope tells one block's strong accesses from another's.
  const bool are_scopes_alike =
      !context_.code.has_narrow_scopes || (probe.is_shared() && !context_.has_clusters());
  const Time barrier = order_.barrier_time(probe.is_shared());
  Cover by_orphans;
  Cover by_observers;
  Cover since_barrier;
  Cover by_probe;
  if (!probe.is_late && (probe.semantics.is_weak() || are_scopes_alike))
    by_probe.add(probe.record.bytes, probe.semantics);
  for (auto record = active.end(); record != active.begin();) {
    --record;
    const Semantics& semantics = sites[record->site].semantics;
    const ByteMask bytes = record->bytes;
    const bool is_own = record->block == order_.serial() && !record->is_asynchronous();
    const bool is_orphan = !is_own && !probe.is_shared() && launch_.is_orphan(*record);
    const bool is_witness = semantics.observes && !is_orphan && first_strong_write < record &&
                            !(semantics.writes() && are_scopes_alike);
    if (!is_witness) {
      if (launch_.work().holds(record->block)) record->bytes &= ~by_orphans.of(semantics);
      if (is_own && record->time < barrier) record->bytes &= ~since_barrier.of(semantics);
      record->bytes &= ~by_observers.of(semantics);
      if ((record->bytes & by_probe.of(semantics)) != 0 && !find_clash(*record, probe, nullptr))
        record->bytes &= ~by_probe.of(semantics);
    }
    if (is_orphan) {
      Semantics remains = semantics;
      if (semantics.reach == kBlockReach) remains.strength = Strength::Weak;
      by_orphans.add(bytes, remains);
      if (remains.is_weak() && !remains.is_look()) line.closed |= bytes;
    }
    if (!semantics.is_weak() && !are_scopes_alike) continue;
    if (is_own && record->time >= barrier) since_barrier.add(bytes, semantics);
    // An atomic whose result is used has seen every strong write before it.
    if (semantics.observes && semantics.writes())
      by_observers.add(bytes, {.kind = exec::AccessKind::Store, .strength = Strength::Volatile});
  }
  if (active.size() >= kManyRecords) drop_repeats(active, sites);
  line.tidy(sites);
  // Pruning pays for itself only if the list then has room for as many again.
  uint32_t capacity = line.capacity();
  if (2 * line.size > capacity) capacity *= 2;
  while (capacity > kManyRecords && capacity > 8 * line.size) capacity /= 2;
  if (capacity != line.capacity()) probe.history().resize(line, capacity);
}

}  // namespace warpglass::check
