// What a block's warps wait for, from the executor's events to the moments of timing.

#include <bit>
#include <utility>

#include "exec/movement/mbarrier.h"
#include "timing/executed_feed.h"

namespace warpglass::timing {
namespace {

/// A cluster's barrier has no time limit, but only the executor can tell that it will never end.
constexpr Cycle kLongestSleep = 10'000'000;

}  // namespace

void ExecutedFeed::link(std::span<Feed* const> feeds) {
  const auto cluster = std::make_shared<Cluster>();
  std::vector<exec::Block*> blocks;
  for (Feed* const feed : feeds) {
    auto& member = *static_cast<ExecutedFeed*>(feed);
    member.cluster_ = cluster;
    member.cluster_phases_seen_ = 0;
    blocks.push_back(member.block_.get());
  }
  cluster->blocks.link(blocks);
}

void ExecutedFeed::on_barrier_arrival(exec::Warp& warp, const exec::Op& op, unsigned barrier) {
  uint32_t& open = open_meetings_[barrier];
  if (open == Visit::kNoMeeting) {
    if (spare_meetings_.empty()) {
      spare_meetings_.push_back(meetings_.size());
      meetings_.emplace_back();
    }
    open = spare_meetings_.back();
    spare_meetings_.pop_back();
  }
  for (Stream& stream : streams_of(warp.index())) {
    stream.is_open = false;
    if ((warp.live_lanes() & stream.lanes) == 0) continue;
    Visit& arrival = add_visit(stream, site_of(op).block);
    arrival.meeting = open;
    arrival.waits = !site_of(op).only_arrives;
    ++meetings_[open].absent;
  }
  visited_ = machine::kNoBlock;
}

void ExecutedFeed::on_barrier_release(exec::Block& /*block*/, unsigned barrier,
                                      uint32_t /*arrived*/, uint32_t /*released*/) {
  const uint32_t meeting = std::exchange(open_meetings_[barrier], Visit::kNoMeeting);
  if (meeting == Visit::kNoMeeting) return;
  meetings_[meeting].is_closed = true;
  release_if_complete(meeting);
}

void ExecutedFeed::arrive(uint32_t index, const Visit& visit) {
  Meeting& meeting = meetings_[visit.meeting];
  --meeting.absent;
  meeting.latest = std::max(meeting.latest, now_);
  if (visit.waits) streams[index].held_at = visit.meeting;
  release_if_complete(visit.meeting);
}

void ExecutedFeed::release_if_complete(uint32_t id) {
  Meeting& meeting = meetings_[id];
  if (!meeting.is_closed || meeting.absent != 0) return;
  const Cycle moment = std::max(meeting.latest, now_) + gpu_.unit.barrier_latency.count();
  for (Stream& stream : streams) {
    if (stream.held_at != id) continue;
    stream.held_at = Visit::kNoMeeting;
    stream.released_at = moment;
    released.push_back(&stream - streams.data());
  }
  meeting.is_closed = false;
  meeting.latest = 0;
  spare_meetings_.push_back(id);
}

void ExecutedFeed::add_signal(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes,
                              Signal signal) {
  const machine::Site& site = site_of(op);
  for (Stream& stream : streams_of(warp.index())) {
    const auto index = footprint_of(stream, site, lanes);
    if (!index) continue;
    if (!site.traits.awaits) signal.phase->add_part();
    signal.footprint = *index;
    stream.signals.insert(std::ranges::upper_bound(stream.signals, *index, {}, &Signal::footprint),
                          signal);
  }
}

void ExecutedFeed::on_mbarrier(exec::Warp& warp, const exec::Op& op,
                               const exec::MbarrierEvent& event) {
  auto& owner = *static_cast<ExecutedFeed*>(event.owner.observer());
  Phases& phases = owner.mbarriers_[event.address];
  if (is_among(event.signal, ptx::Signal::Initialise, ptx::Signal::Invalidate)) {
    phases = {};
  } else if (op.instruction->effects().tests_mbarrier()) {
    if (event.is_phase_over && phases.last) add_signal(warp, op, event.lanes, {phases.last});
  } else {
    add_signal(warp, op, event.lanes,
               {.phase = phases.current,
                .is_remote = &owner != this,
                .follows_copies = event.signal == ptx::Signal::ArriveAfterCopies});
    if (!event.is_phase_over) return;
    end_phase(phases);
    owner.wake_sleepers();
  }
}

void ExecutedFeed::on_cluster_arrival(exec::Warp& warp, const exec::Op& op) {
  if (!cluster_) cluster_ = std::make_shared<Cluster>();  // The block is a cluster of its own.
  add_signal(warp, op, warp.live_lanes(), {cluster_->phases.current});
}

/// Every running block of the cluster is told, and the first ends the phase.
void ExecutedFeed::on_cluster_phase_end(exec::Block& /*block*/) {
  if (cluster_ && cluster_phases_seen_++ == cluster_->ended_phases) {
    ++cluster_->ended_phases;
    end_phase(cluster_->phases);
  }
  wake_sleepers();
}

void ExecutedFeed::on_cluster_wait_passed(exec::Warp& warp, const exec::Op& op) {
  if (cluster_ && cluster_->phases.last)
    add_signal(warp, op, warp.live_lanes(), {cluster_->phases.last});
}

void ExecutedFeed::end_phase(Phases& phases) {
  phases.last = std::exchange(phases.current, std::make_shared<Completion>());
  phases.last->close();
}

/// Each looks again, and goes back to sleep if its own phase is not over.
void ExecutedFeed::wake_sleepers() {
  for (const unsigned warp : std::exchange(sleepers_, {})) {
    for (const Stream& stream : streams_of(warp)) wake(&stream - streams.data());
  }
}

/// A warp whose wait would fail sleeps, unless it has other lanes that could run meanwhile.
bool ExecutedFeed::suspends(unsigned index) {
  Progress& progress = progress_[index];
  exec::Warp& warp = block_->warp(index);
  const bool is_late = progress.deadline != 0 && now_ >= progress.deadline;
  if (is_late || std::ranges::count_if(warp.paths(), &exec::Path::can_run) > 1 ||
      !exec::movement::would_wait(warp, *progress.wait))
    return false;
  const bool is_gate = progress.wait->flow == exec::Flow::Gate;
  if (progress.deadline == 0)
    progress.deadline = now_ + (is_gate ? kLongestSleep : gpu_.unit.mbarrier_timeout.count());
  if (std::ranges::count(sleepers_, index) == 0) sleepers_.push_back(index);
  return true;
}

}  // namespace warpglass::timing
