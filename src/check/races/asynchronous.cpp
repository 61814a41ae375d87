// The executor makes an asynchronous access at once. Here it belongs to a channel, and so precedes
// only what follows a wait for it.

#include <algorithm>
#include <ranges>

#include "check/races/race_checker.h"

namespace warpglass::check {
namespace {

using exec::kWarpSize;
using exec::LaneMask;
using ptx::Group;
using ptx::Signal;

/// An mbarrier stands in its block's channel as a thread would.
constexpr unsigned kMostMbarriers = kWarpSize * kWarpSize;

}  // namespace

RaceChecker::Mbarrier& RaceChecker::mbarrier_at(uint32_t address) {
  const auto number = static_cast<unsigned>(mbarriers_.size() % kMostMbarriers);
  return mbarriers_.try_emplace(address, Mbarrier{number}).first->second;
}

/// For work that is awaited by groups.
void RaceChecker::give_channel(Probe& probe) const {
  Channel channel = Channel::Copies;
  const Group group = probe.op.instruction->effects().group;
  if (group == Group::BulkCopies)
    channel = probe.semantics.writes() ? Channel::BulkWrites : Channel::BulkReads;
  if (group == Group::Products) {
    channel = Channel::Products;
    probe.record.warp = probe.warp.index() / exec::kWarpgroupWarps;
    probe.record.time = warps_[probe.warp.index()].products;
    probe.record.lanes_or_origin = 1;
    probe.has_own_lanes = true;
  }
  probe.record.channel = static_cast<uint32_t>(channel);
}

void RaceChecker::access_range(Probe& probe, exec::Range range, unsigned lane) {
  access_run(probe, {range.address, 0, static_cast<uint32_t>(range.bytes), exec::lane_bit(lane)});
}

void RaceChecker::on_range_access(exec::Warp& warp, const exec::Op& op, const ValidRanges& access) {
  Probe probe{
      warp,
      op,
      context_.sites[access.site].semantics,
      access.shadow,
      owner_of(access.owner),
      nullptr,
      {.block = order_.serial(), .time = order_.now(), .site = access.site, .warp = warp.index()}};
  if (probe.owner.has_exited_) return report_use_after_exit(probe, access.lane);
  if (&probe.owner != this) require_start_of_owner(probe, access.lane);
  if (access.is_tensor_map) {
    // No wait says when the map has been read, so only the writes before it count.
    probe.is_tensor_map = probe.leaves_no_record = true;
    for (const exec::Range range : access.ranges) access_range(probe, range, access.lane);
    return;
  }
  if (access.kind == exec::AccessKind::Load && !access.ranges.empty()) {
    const std::pair source(&op, access.ranges.front().address);
    repeats_copy_ = std::exchange(last_source_, source) == source;
  }
  if (op.instruction->effects().signal != Signal::CompleteBytes) {
    if (probe.semantics.is_asynchronous) give_channel(probe);
  } else if (probe.is_shared() || !context_.has_clusters()) {
    for (const exec::Range range : access.ranges)
      counted_.push_back({access.shadow, &probe.owner, access.site, access.lane, range});
    return;
  }
  // A multicast's source is free once any of its mbarriers says so. It counts as read at once.
  for (const exec::Range range : access.ranges) access_range(probe, range, access.lane);
}

void RaceChecker::count_on(exec::Warp& warp, const exec::Op& op, const exec::MbarrierEvent& event) {
  RaceChecker& owner = owner_of(&event.owner);
  const Mbarrier& barrier = owner.mbarrier_at(event.address);
  std::erase_if(counted_, [&](const Counted& access) {
    const Semantics& semantics = context_.sites[access.site].semantics;
    if (!exec::has_lane(event.lanes, access.lane) || (semantics.writes() && access.owner != &owner))
      return false;
    Probe probe{warp,
                op,
                semantics,
                access.shadow,
                *access.owner,
                nullptr,
                {.block = owner.order_.serial(),
                 .time = barrier.phase,
                 .lanes_or_origin = exec::lane_bit(barrier.number % kWarpSize),
                 .site = access.site,
                 .warp = barrier.number / kWarpSize,
                 .channel = static_cast<uint32_t>(Channel::Mbarriers)}};
    probe.has_own_lanes = true;
    access_range(probe, access.range, access.lane);
    return true;
  });
}

void RaceChecker::on_mbarrier(exec::Warp& warp, const exec::Op& op,
                              const exec::MbarrierEvent& event) {
  RaceChecker& owner = owner_of(&event.owner);
  Mbarrier& barrier = owner.mbarrier_at(event.address);
  const bool is_relaxed = op.instruction->effects().order == ptx::Order::Relaxed;
  switch (event.signal) {
    case Signal::Test:
    case Signal::Wait:
      if (!event.is_phase_over) return;
      return is_relaxed ? order_.observe(warp, event.lanes, kBlockReach, barrier.completed)
                        : order_.acquire(warp, event.lanes, barrier.completed);
    case Signal::Initialise: barrier.arrived = barrier.completed = {}; return;
    case Signal::Arrive:
      barrier.arrived.join(is_relaxed ? order_.fenced(warp.index(), event.lanes, kBlockReach)
                                      : order_.snapshot(warp.index(), event.lanes));
      break;
    case Signal::ArriveAfterCopies:
      barrier.arrived.join(order_.snapshot(warp.index(), event.lanes));
      barrier.arrived.all.join(VectorClock::of_lanes(
          {order_.serial(), Channel::Copies, warp.index()}, event.lanes, order_.tick()));
      break;
    case Signal::CompleteBytes: count_on(warp, op, event); break;
    default: break;
  }
  if (!event.is_phase_over) return;
  barrier.arrived.all.join(
      VectorClock::of_lanes({owner.order_.serial(), Channel::Mbarriers, barrier.number / kWarpSize},
                            exec::lane_bit(barrier.number % kWarpSize), ++barrier.phase));
  barrier.completed = barrier.arrived;
}

void RaceChecker::commit(const exec::Warp& warp, Group group, LaneMask lanes) {
  WarpState& state = warps_[warp.index()];
  if (group == Group::Products) {
    ++state.products;
  } else {
    (group == Group::Copies ? state.copies : state.bulk_copies).push_back({lanes, order_.tick()});
  }
}

void RaceChecker::await(const exec::Warp& warp, const ptx::Instruction& wait, LaneMask lanes) {
  WarpState& state = warps_[warp.index()];
  const ptx::Effects& effects = wait.effects();
  const auto left = static_cast<Time>(wait.operands.empty() ? 0 : wait.operands[0].value);
  if (effects.group == Group::Products) {
    const Actor warpgroup{order_.serial(), Channel::Products, warp.index() / exec::kWarpgroupWarps};
    if (state.products > left)
      order_.acquire(warp, lanes, {VectorClock::of_warp(warpgroup, state.products - left)});
    return;
  }
  std::vector<Commit>& commits = effects.group == Group::Copies ? state.copies : state.bulk_copies;
  // Each thread has groups of its own. Those that have committed alike are dealt with together.
  for (LaneMask rest = lanes; rest != 0;) {
    const unsigned lane = exec::first_lane(rest);
    LaneMask alike = rest;
    Time newer = 0;
    for (const Commit& commit : commits | std::views::reverse) {
      const bool is_own = exec::has_lane(commit.lanes, lane);
      alike &= is_own ? commit.lanes : ~commit.lanes;
      if (!is_own || newer++ != left) continue;
      const auto learn = [&](Channel channel) {
        order_.acquire(
            warp, alike,
            {VectorClock::of_lanes({order_.serial(), channel, warp.index()}, alike, commit.time)});
      };
      learn(effects.group == Group::Copies ? Channel::Copies : Channel::BulkReads);
      if (effects.group == Group::BulkCopies && !effects.awaits_only_reads)
        learn(Channel::BulkWrites);
      // The group just awaited stays, for a later wait that asks more of it.
      for (Commit& older : commits) {
        if (older.time < commit.time) older.lanes &= ~alike;
      }
      break;
    }
    rest &= ~alike;
  }
  std::erase_if(commits, [](const Commit& commit) { return commit.lanes == 0; });
}

/// The asynchronous proxy sees an ordinary write only after a proxy fence.
void RaceChecker::require_proxy_fence(const Probe& probe, const Line& line) {
  const unsigned lane = exec::first_lane(probe.lanes);
  const Knowledge& known = order_.knowledge_of(probe.warp.index(), lane);
  const VectorClock& fenced = probe.is_tensor_map ? before_tensor_maps_
                              : probe.is_shared() ? known.proxied_in_shared
                                                  : known.proxied_in_global;
  ByteMask rest = probe.record.bytes;
  for (uint32_t index = std::max(line.writes_end, line.dormant); index-- > 0 && rest != 0;) {
    Record write = line.records[index];
    write.bytes &= rest;
    if (write.bytes == 0 || !context_.sites[write.site].semantics.writes()) continue;
    rest &= ~write.bytes;
    if (write.is_asynchronous() || !launch_.work().holds(write.block)) continue;
    const ByteMask stale = write.unknown_bytes(fenced);
    if (stale == 0 || find_clash(write, probe, nullptr)) continue;
    const unsigned byte = first_byte(stale);
    report_stale_read(probe, {write, exec::first_lane(write.lanes_at(byte)), lane, byte});
  }
}

}  // namespace warpglass::check
