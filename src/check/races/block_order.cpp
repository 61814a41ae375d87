#include "check/races/block_order.h"

#include <algorithm>
#include <utility>

#include "support/among.h"

namespace warpglass::check {

using exec::kAllLanes;
using exec::LaneMask;

void BlockOrder::Outlook::join(const Outlook& other) {
  known.join(other.known);
  for (size_t reach = 0; reach < observed.size(); ++reach)
    observed[reach].join(other.observed[reach]);
  for (size_t reach = 0; reach < fenced.size(); ++reach) fenced[reach].join(other.fenced[reach]);
}

void BlockOrder::start(BlockSerial serial, const VectorClock& known_to_all) {
  serial_ = serial;
  now_ = shared_barrier_ = global_barrier_ = 0;
  for (Warp& warp : warps_) {
    warp.meeting_time = 0;
    if (!is_plain_) warp.groups.assign(1, {});
    warp.groups.front().known.all = known_to_all;
  }
  is_plain_ = known_to_all.is_empty();
  has_fenced_ = false;
}

Time BlockOrder::tick() {
  if (++now_ == UINT32_MAX)
    fail<Unsupported>("check can follow {} synchronisations in one block", now_ - 1);
  return now_;
}

template <class Visit>
void BlockOrder::change(unsigned warp, LaneMask lanes, Visit visit) {
  is_plain_ = false;
  std::vector<Group>& groups = warps_[warp].groups;
  for (size_t index = 0, count = groups.size(); index < count; ++index) {
    if ((groups[index].lanes & lanes) == 0) continue;
    if (const LaneMask others = groups[index].lanes & ~lanes) {
      groups.push_back(groups[index]);
      groups.back().lanes = others;
      groups[index].lanes &= lanes;
    }
    visit(groups[index]);
  }
}

bool BlockOrder::is_known_to_all(const Record& earlier, unsigned warp, LaneMask lanes) const {
  return std::ranges::all_of(warps_[warp].groups, [&](const Group& group) {
    return (group.lanes & lanes) == 0 || earlier.time < group.known.all.time_of(earlier.actor());
  });
}

const Knowledge& BlockOrder::knowledge_of(unsigned warp, unsigned lane) const {
  const auto holds = [&](const Group& group) { return exec::has_lane(group.lanes, lane); };
  return std::ranges::find_if(warps_[warp].groups, holds)->known;
}

bool BlockOrder::orders(const Record& earlier, unsigned its_lane, unsigned warp,
                        unsigned lane) const {
  if (earlier.block == serial_ && !earlier.is_asynchronous() && earlier.warp == warp &&
      its_lane == lane)
    return true;
  return !is_plain_ &&
         earlier.time < knowledge_of(warp, lane).all.time_of(earlier.actor(), its_lane);
}

VectorClock BlockOrder::pooled_knowledge() const {
  VectorClock clock;
  for (const Warp& warp : warps_) {
    for (const Group& group : warp.groups) clock.join(group.known.all);
  }
  return clock;
}

VectorClock BlockOrder::barriers_of(unsigned warp) const {
  VectorClock clock = VectorClock::of_block(serial_, global_barrier_);
  if (warps_[warp].meeting_time > global_barrier_)
    clock.join(VectorClock::of_warp({serial_, Channel::Threads, warp}, warps_[warp].meeting_time));
  return clock;
}

BlockOrder::Outlook BlockOrder::pool(unsigned warp, LaneMask lanes) const {
  Outlook outlook;
  for (const Group& group : warps_[warp].groups) {
    if ((group.lanes & lanes) == 0) continue;
    outlook.join(group);
    for (size_t reach = 0; reach < group.fenced.size(); ++reach) {
      if (group.fence_times[reach] == 0) continue;
      outlook.fenced[reach].all.join(VectorClock::of_lanes(
          {serial_, Channel::Threads, warp}, group.lanes & lanes, group.fence_times[reach]));
    }
  }
  return outlook;
}

void BlockOrder::synchronise_lanes(const exec::Warp& warp, LaneMask lanes) {
  Warp& own = warps_[warp.index()];
  const bool is_whole = lanes == warp.live_lanes();
  if (is_whole) {
    own.meeting_time = tick();
    if (own.groups.size() == 1 && own.groups.front().fence_times == Outlook{}.fence_times) return;
    lanes = kAllLanes;
  }
  Group met{pool(warp.index(), lanes), lanes};
  if (!is_whole) {
    met.known.all.join(
        VectorClock::of_lanes({serial_, Channel::Threads, warp.index()}, lanes, tick()));
  }
  std::erase_if(own.groups, [&](Group& group) { return (group.lanes & ~lanes) == 0; });
  for (Group& group : own.groups) group.lanes &= ~lanes;
  own.groups.push_back(std::move(met));
  is_plain_ = false;
}

void BlockOrder::synchronise_block(ptx::Fenced fenced) {
  using enum ptx::Fenced;
  if (is_among(fenced, All, Shared)) shared_barrier_ = tick();
  if (is_among(fenced, All, Global)) global_barrier_ = tick();
  if (is_plain_) return;
  Group all;
  for (unsigned warp = 0; warp < warps_.size(); ++warp) all.join(pool(warp, kAllLanes));
  for (Warp& warp : warps_) warp.groups.assign(1, all);
}

BlockOrder::Outlook BlockOrder::bring(const exec::Warp& warp) {
  Outlook outlook = pool(warp.index(), warp.live_lanes());
  outlook.known = snapshot(warp.index(), warp.live_lanes());
  return outlook;
}

void BlockOrder::take(unsigned warp, const Outlook& outlook) {
  Group met{pool(warp, kAllLanes)};
  met.join(outlook);
  warps_[warp].groups.assign(1, met);
  is_plain_ = false;
  has_fenced_ |= !met.fenced[kBlockReach].is_empty();
}

Knowledge BlockOrder::snapshot(unsigned warp, LaneMask lanes) {
  Knowledge knowledge{barriers_of(warp)};
  knowledge.all.join(VectorClock::of_lanes({serial_, Channel::Threads, warp}, lanes, tick()));
  for (const Group& group : warps_[warp].groups) {
    if ((group.lanes & lanes) != 0) knowledge.join(group.known);
  }
  return knowledge;
}

Knowledge BlockOrder::fenced(unsigned warp, LaneMask lanes, Reach reach) const {
  Knowledge knowledge;
  for (const Group& group : warps_[warp].groups) {
    if ((group.lanes & lanes) == 0) continue;
    knowledge.join(group.fenced[reach]);
    if (group.fence_times[reach] == 0) continue;
    knowledge.all.join(VectorClock::of_lanes({serial_, Channel::Threads, warp}, group.lanes & lanes,
                                             group.fence_times[reach]));
  }
  return knowledge;
}

void BlockOrder::acquire(const exec::Warp& warp, LaneMask lanes, const Knowledge& knowledge) {
  if (knowledge.is_empty()) return;
  change(warp.index(), lanes == warp.live_lanes() ? kAllLanes : lanes,
         [&](Group& group) { group.known.join(knowledge); });
}

void BlockOrder::observe(const exec::Warp& warp, LaneMask lanes, Reach reach,
                         const Knowledge& knowledge) {
  if (knowledge.is_empty()) return;
  change(warp.index(), lanes == warp.live_lanes() ? kAllLanes : lanes,
         [&](Group& group) { group.observed[reach].join(knowledge); });
}

void BlockOrder::fence(unsigned warp, LaneMask lanes, const ptx::Effects& fence) {
  const Reach furthest = reach_of(fence.scope);
  const Time now = tick();
  const VectorClock barriers = barriers_of(warp);
  has_fenced_ |= fence.releases();
  change(warp, lanes, [&](Group& group) {
    for (Reach reach = 0; fence.acquires() && reach <= std::min(furthest, kDeviceReach); ++reach)
      group.known.join(std::exchange(group.observed[reach], {}));
    if (!fence.releases()) return;
    Knowledge readied = group.known;
    readied.all.join(barriers);
    for (Reach reach = 0; reach <= furthest; ++reach) {
      group.fenced[reach] = readied;
      group.fence_times[reach] = now;
    }
  });
}

void BlockOrder::fence_proxy(const exec::Warp& warp, LaneMask lanes, ptx::Space space) {
  const VectorClock before = snapshot(warp.index(), lanes).all;
  change(warp.index(), lanes, [&](Group& group) {
    if (space != ptx::Space::Global) group.known.proxied_in_shared.join(before);
    if (space != ptx::Space::Shared) group.known.proxied_in_global.join(before);
  });
}

}  // namespace warpglass::check
