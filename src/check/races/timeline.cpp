#include "check/races/timeline.h"

#include <algorithm>
#include <ranges>

#include "support/among.h"

namespace warpglass::check {

const Timeline::Work& Timeline::add(const WorkOrder& order, const exec::Launch& launch) {
  const exec::Dim3 grid = launch.grid;
  if (next_block_ + grid.count() > UINT32_MAX || order.id.number >= UINT32_MAX)
    fail<Unsupported>("check can follow {} blocks or copies in one process", UINT32_MAX);
  last_found_ = nullptr;
  while (!works_.empty() && order.settled.includes(works_.front().id)) works_.pop_front();
  while (!tokens_.empty() && work_of(tokens_.front().actor.block) == nullptr) tokens_.pop_front();
  const auto first =
      static_cast<BlockSerial>(std::exchange(next_block_, next_block_ + grid.count()));
  return works_.emplace_back(Work{first, order.id, order.after_at_start.value_or(order.after), grid,
                                  launch.block, launch.runtime != nullptr,
                                  launch.memory != nullptr ? launch.memory->device() : 0});
}

const Timeline::Work* Timeline::work_of(BlockSerial block) const {
  const Work* work = last_found_.load(std::memory_order_relaxed);
  if (work != nullptr && work->holds(block)) return work;
  if (works_.empty() || block < works_.front().first_block) return nullptr;
  work = &*std::prev(std::ranges::upper_bound(works_, block, {}, &Work::first_block));
  last_found_.store(work, std::memory_order_relaxed);
  return work;
}

Event Timeline::event_of(const Record& record, unsigned lane, const Sites& sites) const {
  const Work& work = *work_of(record.block);
  const Site& site = sites[record.site];
  Event event{site.place, site.action(), work.grid.position_of(record.block - work.first_block)};
  event.device = work.device;
  if (!is_among(record.actor().channel, Channel::Products, Channel::Mbarriers))
    event.thread = work.block.position_of(record.warp * exec::kWarpSize + lane);
  return event;
}

VectorClock Timeline::make_token(const Work& work, unsigned number, const Precedence& precedence) {
  const Actor actor{work.first_block, Channel::Work, number};
  tokens_.push_back({actor, precedence});
  VectorClock token = VectorClock::of_warp(actor, 1);
  token.join(precedence.released());
  return token;
}

bool Timeline::implies(const VectorClock& clock, WorkId work) const {
  return !clock.is_empty() &&
         std::ranges::any_of(tokens_ | std::views::reverse, [&](const Token& token) {
           return clock.time_of(token.actor) != 0 && token.precedence.includes(work);
         });
}

Precedence Timeline::resolve(const VectorClock& clock) const {
  Precedence precedence;
  if (clock.is_empty()) return precedence;
  precedence.add_released(clock);
  for (const Token& token : tokens_) {
    if (clock.time_of(token.actor) != 0) precedence.add(token.precedence);
  }
  return precedence;
}

LaunchOrder::LaunchOrder(Timeline& timeline, const exec::Launch& launch, WorkOrder& order)
    : timeline_(timeline),
      order_(order),
      work_(timeline.add(order, launch)),
      cluster_(launch.cluster) {
  if (order.after_at_start) wait_token_ = timeline.make_token(work_, 1, order.after);
}

const VectorClock& LaunchOrder::start_token() {
  if (start_token_.is_empty()) start_token_ = timeline_.make_token(work_, 0, after());
  return start_token_;
}

bool LaunchOrder::share_cluster(BlockSerial a, BlockSerial b) const {
  const auto cluster_of = [&](BlockSerial block) {
    const exec::Dim3 position = work_.grid.position_of(block - work_.first_block);
    return exec::Dim3{position.x / cluster_.x, position.y / cluster_.y, position.z / cluster_.z};
  };
  return work_.holds(a) && work_.holds(b) && cluster_of(a) == cluster_of(b);
}

bool LaunchOrder::is_orphan(const Record& record) const {
  if (!work_.holds(record.block)) return false;
  const auto found = last_releases_.find(record.block);
  return found == last_releases_.end() ||
         (!record.is_asynchronous() && record.time >= found->second);
}

void LaunchOrder::close(BlockSerial block, Time last_release) {
  if (last_release == 0) {
    last_releases_.erase(block);
  } else {
    last_releases_[block] = last_release;
  }
}

}  // namespace warpglass::check
