// Compares each access with the history of the lines that it touches.

#include "check/races/pruning.h"
#include "check/races/race_checker.h"

namespace warpglass::check {
namespace {

using exec::AccessKind;
using exec::LaneMask;

/// A line with more records than this keeps only the later of two that have been reported.
constexpr uint32_t kMostRacingRecords = 256;

}  // namespace

bool RaceChecker::are_both_strong(const Record& earlier, const Semantics& ours,
                                  const Semantics& theirs) const {
  if (ours.is_weak() || theirs.is_weak()) return false;
  if (ours.strength == Strength::Volatile && theirs.strength == Strength::Volatile) return false;
  const Reach reach = std::min(ours.reach, theirs.reach);
  return reach >= kDeviceReach || reach >= distance_to(earlier.block);
}

bool RaceChecker::is_wholly_ordered(const Record& earlier, const Probe& probe) const {
  const bool is_same_thread = !earlier.is_asynchronous() && earlier.has_lanes_of(probe.record) &&
                              (earlier.stride_code != 0 || (probe.lanes & (probe.lanes - 1)) == 0);
  return is_same_thread ||
         order_.orders_whole(earlier, probe.is_shared(), probe.warp.index(), probe.lanes);
}

bool RaceChecker::is_ordered(const Record& earlier, unsigned its_lane, const Probe& probe,
                             unsigned lane) const {
  const unsigned warp = probe.warp.index();
  if (order_.orders(earlier, its_lane, warp, lane)) return true;
  if (launch_.work().holds(earlier.block)) return false;
  const Timeline::Work* work = launch_.timeline().work_of(earlier.block);
  return work == nullptr ||
         launch_.timeline().implies(order_.knowledge_of(warp, lane).all, work->id);
}

/// Whether some lane's access to the byte happens before what `lane` does.
bool RaceChecker::is_ordered_at(const Record& earlier, const Probe& probe, unsigned byte,
                                unsigned lane) const {
  if (order_.orders_whole(earlier, probe.is_shared(), probe.warp.index(), exec::lane_bit(lane)))
    return true;
  for (const unsigned its_lane : exec::each_lane(earlier.lanes_at(byte))) {
    if (is_ordered(earlier, its_lane, probe, lane)) return true;
  }
  return false;
}

/// A strong write precedes whatever follows a strong read that saw it, or a later value.
bool RaceChecker::is_witnessed(const Clash& clash, const Probe& probe, const Line& line) const {
  const Record& write = clash.earlier;
  const Semantics& written = context_.sites[write.site].semantics;
  if (!written.writes() || written.is_weak()) return false;
  for (const Record* read = line.records + line.size; read-- != &write;) {
    const Semantics& seen = context_.sites[read->site].semantics;
    if (!seen.observes || (read->bytes >> clash.byte & 1) == 0) continue;
    if (seen.strength == Strength::Volatile && written.strength == Strength::Volatile) continue;
    const Reach reach = std::min(seen.reach, written.reach);
    const bool is_in_scope =
        reach >= kDeviceReach || read->block == write.block ||
        (reach == kClusterReach && launch_.share_cluster(read->block, write.block));
    if (!is_in_scope) continue;
    Record later = *read;
    // The lanes of one atomic take their turns in order.
    if (read == &write && later.stride_code == 0)
      later.lanes_or_origin &= exec::kAllLanes << clash.its_lane;
    if (is_ordered_at(later, probe, clash.byte, clash.lane)) return true;
  }
  return false;
}

std::optional<RaceChecker::Clash> RaceChecker::find_clash(const Record& earlier, const Probe& probe,
                                                          const Line* witnesses) const {
  if (is_wholly_ordered(earlier, probe)) return std::nullopt;
  const unsigned warp = probe.warp.index();
  for (ByteMask rest = earlier.bytes & probe.record.bytes; rest != 0;) {
    const unsigned byte = first_byte(rest);
    rest &= ~(earlier.bytes_beside(byte) & probe.record.bytes_beside(byte));
    for (const unsigned lane : exec::each_lane(probe.lanes_at(byte))) {
      if (order_.orders_whole(earlier, probe.is_shared(), warp, exec::lane_bit(lane))) continue;
      for (const unsigned its_lane : exec::each_lane(earlier.lanes_at(byte))) {
        const Clash clash{earlier, its_lane, lane, byte};
        if (!is_ordered(earlier, its_lane, probe, lane) &&
            (witnesses == nullptr || !is_witnessed(clash, probe, *witnesses)))
          return clash;
      }
    }
  }
  return std::nullopt;
}

/// Whether a store replaces its own thread's read of what was there before, which no barrier has
/// yet put ahead of the other threads.
bool RaceChecker::replaces_open_read(const Probe& probe, const Line& line) const {
  ByteMask read = 0;
  ByteMask written = 0;
  for (const uint32_t index : replaced_) {
    const Record& earlier = line.records[index];
    const Semantics& theirs = context_.sites[earlier.site].semantics;
    if (order_.orders_whole(earlier, probe.is_shared(), probe.warp.index(), probe.lanes)) continue;
    (theirs.writes() && !theirs.follows_read ? written : read) |= earlier.bytes;
  }
  return (read & ~written & probe.record.bytes) != 0;
}

void RaceChecker::compare(Probe& probe, Line& line) {
  const Semantics& ours = probe.semantics;
  uint32_t end = ours.writes() ? line.size : line.writes_end;
  if (!ours.is_weak() && !ours.is_narrow()) end = std::min(end, line.weak_end);
  // A weak write races with all that an access before it would, and so replaces that.
  const bool replaces = ours.writes() && ours.is_weak();
  replaced_.clear();
  std::optional<SiteId> reported;
  for (uint32_t index = end; index-- > line.dormant;) {
    const Record& earlier = line.records[index];
    const ByteMask overlap = earlier.bytes & probe.record.bytes;
    if (overlap == 0) continue;
    const Semantics& theirs = context_.sites[earlier.site].semantics;
    if ((!ours.writes() && !theirs.writes()) || are_both_strong(earlier, ours, theirs)) continue;
    const std::optional<Clash> clash = find_clash(earlier, probe, &line);
    if (clash && std::exchange(reported, SiteId{earlier.site}) != earlier.site)
      judge(probe, *clash, line);
    if (!clash && ours.is_non_coherent && launch_.work().holds(earlier.block)) {
      const unsigned byte = first_byte(overlap);
      report_stale_read(probe, {earlier, exec::first_lane(earlier.lanes_at(byte)),
                                exec::first_lane(probe.lanes_at(byte)), byte});
    }
    if (clash ? ours.writes() && line.size > kMostRacingRecords : replaces)
      replaced_.push_back(index);
  }
  if (replaced_.empty()) return;
  if (ours.kind == AccessKind::Store && replaces_open_read(probe, line))
    probe.record.site = context_.sites.form_after_read(probe.record.site);
  for (const uint32_t index : replaced_) line.records[index].bytes &= ~probe.record.bytes;
  line.tidy(context_.sites);
}

[[gnu::always_inline]] inline void RaceChecker::access_line(Probe& probe) {
  const Semantics& semantics = probe.semantics;
  History& history = probe.history();
  const uint32_t epoch = probe.is_shared() ? probe.owner.shared_epoch_ : launch_.work().first_block;
  Line& line = history.line(probe.is_shared() ? probe.line_address / kLineBytes
                                              : probe.shadow->history.index_of(probe.line_address),
                            epoch);
  if (line.epoch != epoch) [[unlikely]] {
    probe.is_shared() ? start_shared_epoch(line)
                      : start_launch_epoch(line, launch_, context_.sites);
    line.epoch = epoch;
  }
  const Record& record = probe.record;
  if (((semantics.writes() ? line.written | line.read : line.written) & record.bytes) != 0)
    compare(probe, line);
  if (probe.access == nullptr && semantics.is_asynchronous && !semantics.writes())
    require_proxy_fence(probe, line);
  if (!semantics.writes() && !semantics.observes && (record.bytes & ~line.closed) == 0) return;
  if (probe.leaves_no_record) return;

  const uint32_t warp_tag = record.warp_tag();
  if (line.size > line.dormant && line.last_warp == warp_tag) {
    Record& last = line.records[line.size - 1];
    if (last.site == record.site && last.time == record.time && last.has_lanes_of(record)) {
      last.bytes |= record.bytes;
      return line.sum_up(line.size - 1, record.bytes, semantics);
    }
  }
  if (line.size == line.capacity()) make_room(probe, line);
  line.last_warp = warp_tag;
  line.records[line.size] = record;
  line.sum_up(line.size++, record.bytes, semantics);
}

void RaceChecker::access_run(Probe& probe, const Run& run) {
  Record& record = probe.record;
  probe.lanes = run.lanes;
  if (!probe.is_shared()) {
    Shadow& shadow = *probe.shadow;
    shadow.prepare_for(launch_);
    shadow.history.note_use(run.address, run.address + run.span);
    if (!shadow.history.concurrent().empty()) [[unlikely]]
      compare_with_transfers(probe, run);
  }
  const uint64_t end = run.address + run.span;
  const uint32_t bytes = run.stride != 0 ? probe.lane_bytes : 0;
  if (probe.semantics.writes() && probe.semantics.is_weak() && !probe.history().flags.empty()) {
    const uint32_t step = run.stride != bytes ? run.stride : run.span;
    for (uint64_t address = run.address; address < end; address += step)
      probe.history().erase_flags(address, run.stride != bytes ? bytes : run.span);
  }

  if (!probe.has_own_lanes) record.lanes_or_origin = run.lanes;
  for_each_line(run, probe.lane_bytes, record, [&](uint64_t address) {
    probe.line_address = address;
    if (run.stride == 0 && probe.semantics.kind == AccessKind::Store &&
        (run.lanes & (run.lanes - 1)) != 0)
      judge_lanes_of_one_store(probe);
    access_line(probe);
  });
}

void RaceChecker::compare_with_transfers(const Probe& probe, const Run& run) {
  if (probe.semantics.is_flag) return;
  const uint64_t bytes = probe.access != nullptr ? probe.access->bytes : run.span;
  for (const Transfer& other : probe.shadow->history.concurrent()) {
    if (!(other.writes || probe.semantics.writes()) || !other.box.overlaps(run.address, run.span))
      continue;
    for (const unsigned lane : exec::each_lane(run.lanes)) {
      const uint64_t address =
          run.address + uint64_t{lane - exec::first_lane(run.lanes)} * run.stride;
      const VectorClock& known = order_.knowledge_of(probe.warp.index(), lane).all;
      if (!other.box.overlaps(address, bytes) || launch_.timeline().implies(known, other.work))
        continue;
      const auto rival = reinterpret_cast<uintptr_t>(other.event.get());
      context_.findings.add({Kind::Race, &probe.op, rival}, [&] {
        return race_between_streams(
            context_.event(probe.warp, probe.op, lane, context_.sites[probe.record.site].action()),
            *other.event, *probe.shadow, address);
      });
    }
  }
}

}  // namespace warpglass::check
