#include "check/transactions/commit.h"

#include <cstring>
#include <ranges>

#include "check/races/pruning.h"
#include "exec/float_environment.h"
#include "exec/movement/atomics.h"
#include "support/workers.h"

namespace warpglass::check {
namespace {

/// Below this many entries for each, waking other threads costs more than it saves.
constexpr size_t kLeastEntriesForThread = 256;
constexpr size_t kPrefetchDistance = 8;

/// What a shard has to tell an allocation's shadow, which the other shards are using too.
struct Tally {
  Shadow* shadow = nullptr;
  uint64_t first_line = UINT64_MAX;
  uint64_t last_line = 0;
  uint64_t newly_defined = 0;
};

void write_bytes(std::byte* target, const std::byte* image, ByteMask bytes) {
  while (bytes != 0) {
    const unsigned first = first_byte(bytes);
    const ByteMask gaps = ~bytes >> first;
    const unsigned count = gaps != 0 ? first_byte(gaps) : kLineBytes - first;
    std::memcpy(target + first, image + first, count);
    bytes &= ~mask_of_bytes(first, count);
  }
}

/// Commits the lines of one shard.
class alignas(64) Committer {
 public:
  Committer(const LaunchContext& context, std::span<Log> logs, unsigned shard)
      : order_(context.order),
        sites_(context.sites),
        logs_(logs),
        shard_(shard),
        tallies_(context.shadows_used()) {}

  /// Returns the block that it stopped at.
  BlockSerial record(BlockSerial end) {
    for (Log& log : logs_) {
      const std::vector<uint32_t>& own = log.shards[shard_].uses;
      for (size_t position = 0; position < own.size(); ++position, ++recorded_) {
        if (position + kPrefetchDistance < own.size())
          prefetch_line(log.uses[own[position + kPrefetchDistance]]);
        LineUse& use = log.uses[own[position]];
        if (log.block_of(use) >= end) return end;
        if (!record(log, use)) return log.block_of(use);
      }
    }
    return end;
  }

  /// Takes back what it has recorded of the blocks from `end` on, and makes the others' writes.
  void finish(BlockSerial end) {
    const exec::DefaultFloatEnvironment ieee;
    std::vector<const LineUse*> too_late;
    for (const Log& log : logs_) {
      for (const uint32_t index : log.shards[shard_].uses) {
        if (recorded_ == 0) break;
        --recorded_;
        const LineUse& use = log.uses[index];
        log.block_of(use) < end ? write(log, use) : too_late.push_back(&use);
      }
      for (const Update& update : log.shards[shard_].updates) {
        if (update.block < end)
          exec::movement::reduce_global(*update.atomic, update.target, update.operand);
      }
    }
    for (const LineUse* use : too_late | std::views::reverse) undo(*use, end);
  }

  /// With no other shard at work.
  void tell_shadows() const {
    for (const Tally& tally : tallies_) {
      if (tally.shadow == nullptr) continue;
      const exec::Allocation& allocation = tally.shadow->allocation;
      tally.shadow->history.note_use(
          tally.first_line,
          std::min(tally.last_line + kLineBytes, allocation.address + allocation.size));
      tally.shadow->marks.count_as_defined(tally.newly_defined);
    }
  }

 private:
  static void prefetch_line(const LineUse& use) {
    AllocationHistory& history = use.shadow->history;
    const Line* line = history.place_of(history.index_of(use.address));
    __builtin_prefetch(&line->written, 1);
    __builtin_prefetch(&line->epoch, 1);
  }

  Line& line_of(const LineUse& use) const {
    AllocationHistory& history = use.shadow->history;
    const BlockSerial epoch = order_.work().first_block;
    Line& line = history.line(history.index_of(use.address), epoch);
    if (line.epoch != epoch) {
      start_launch_epoch(line, order_, sites_);
      line.epoch = epoch;
    }
    return line;
  }

  /// The bytes that this launch's atomics have been at already. Empty if anything else has.
  std::optional<ByteMask> updated_before(const Line& line, ByteMask bytes) const {
    ByteMask updated = 0;
    for (const Record& earlier : line.all().subspan(line.dormant)) {
      if ((earlier.bytes & bytes) == 0) continue;
      const Semantics& semantics = sites_[earlier.site].semantics;
      if (semantics.strength != Strength::Strong || semantics.is_narrow()) return std::nullopt;
      if (order_.work().holds(earlier.block)) updated |= earlier.bytes;
    }
    return updated;
  }

  /// False, with nothing recorded, if the use may race with what the line has seen. No block here
  /// releases anything, so one record for each byte races with all that the others would.
  bool record(const Log& log, LineUse& use) {
    Line& line = line_of(use);
    use.capacity_bits_before = line.capacity_bits;
    ByteMask writes = use.written;
    if (use.is_atomic) {
      const std::optional<ByteMask> updated = updated_before(line, writes);
      if (!updated) return false;
      writes &= ~*updated;
    } else if ((((use.read | writes) & line.written) | (writes & line.read)) != 0) {
      return false;
    }
    ByteMask reads = use.read & ~use.written & ~line.closed;
    line.closed |= reads;
    for (uint32_t index = use.last_touch; (reads | writes) != 0;
         index = log.touches[index].previous) {
      Record record = log.touches[index].record;
      const Semantics& semantics = sites_[record.site].semantics;
      ByteMask& wanted = semantics.writes() ? writes : reads;
      record.bytes &= wanted;
      if (record.bytes == 0) continue;
      wanted &= ~record.bytes;
      if (semantics.writes() && (record.bytes & use.read) != 0)
        record.site = sites_.form_after_read(record.site);
      if (line.size == line.capacity())
        use.shadow->history.resize(line, std::max(2 * line.capacity(), 1U), shard_);
      line.records[line.size] = record;
      line.sum_up(line.size++, record.bytes, semantics);
    }
    return true;
  }

  void undo(const LineUse& use, BlockSerial end) const {
    Line& line = line_of(use);
    while (line.size != 0 && line.records[line.size - 1].block >= end)
      line.closed &= ~line.records[--line.size].bytes;
    line.capacity_bits = use.capacity_bits_before;
    line.tidy(sites_);
  }

  void write(const Log& log, const LineUse& use) {
    Shadow& shadow = *use.shadow;
    Tally& tally = tallies_[shadow.number_in_launch];
    tally.shadow = &shadow;
    tally.first_line = std::min(tally.first_line, use.address);
    tally.last_line = std::max(tally.last_line, use.address);
    if (use.image == kNoIndex) return;
    write_bytes(shadow.host_of(use.address), log.images[use.image].data(), use.written);
    tally.newly_defined +=
        shadow.marks.define_in_line(use.address - shadow.allocation.address, use.written);
  }

  const LaunchOrder& order_;
  const Sites& sites_;
  std::span<Log> logs_;
  unsigned shard_;
  size_t recorded_ = 0;  ///< So many of its first uses.
  std::vector<Tally> tallies_;
};

}  // namespace

BlockSerial commit(LaunchContext& context, std::span<Log> logs, BlockSerial end) {
  const auto shards = static_cast<unsigned>(logs.front().shards.size());
  std::vector<Committer> committers;
  committers.reserve(shards);
  for (unsigned shard = 0; shard < shards; ++shard) committers.emplace_back(context, logs, shard);

  size_t entries = 0;
  for (const Log& log : logs) entries += log.size();
  const auto threads =
      static_cast<unsigned>(std::clamp<size_t>(entries / kLeastEntriesForThread, 1, shards));
  const auto for_each_shard = [&](const auto& work) {
    run_on_workers(threads, [&](unsigned thread) {
      for (unsigned shard = thread; shard < shards; shard += threads) work(shard);
    });
  };

  std::vector<BlockSerial> stops(shards);
  for_each_shard([&](unsigned shard) { stops[shard] = committers[shard].record(end); });
  const BlockSerial stop = std::ranges::min(stops);
  for_each_shard([&](unsigned shard) { committers[shard].finish(stop); });
  for (const Committer& committer : committers) committer.tell_shadows();
  return stop;
}

}  // namespace warpglass::check
