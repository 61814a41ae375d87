// The cluster's barrier, and the start and end of a block, and so of its shared memory.

#include <fmt/core.h>

#include "check/races/race_checker.h"

namespace warpglass::check {
namespace {

constexpr const char* kClusterAdvice = "call the cluster's sync() before any of its blocks exits";

}  // namespace

RaceChecker& RaceChecker::first_of_cluster() {
  return owner_of(block_->cluster().blocks().front());
}

void RaceChecker::on_cluster_arrival(exec::Warp& warp, const exec::Op& op) {
  std::optional<BlockOrder::Outlook>& arrived = first_of_cluster().cluster_arrived_;
  if (!arrived) arrived.emplace();
  const BlockOrder::Outlook brought = order_.bring(warp);
  first_of_cluster().before_arrivals_.join(brought.known.all);
  if (op.instruction->effects().releases()) return arrived->join(brought);
  arrived->known.join(order_.fenced(warp.index(), warp.live_lanes(), kClusterReach));
}

void RaceChecker::on_cluster_phase_end(exec::Block& /*block*/) {
  cluster_completed_ = first_of_cluster().cluster_arrived_;
  before_last_phase_ = first_of_cluster().before_arrivals_;
}

void RaceChecker::on_cluster_wait_passed(exec::Warp& warp, const exec::Op& /*op*/) {
  if (cluster_completed_) order_.take(warp.index(), *cluster_completed_);
  before_exit_ = before_last_phase_;
}

void RaceChecker::close_block(exec::Block& block) {
  if (context_.has_clusters() || context_.code.uses_async_proxy) {
    VectorClock known = order_.pooled_knowledge();
    known.join(before_exit_);
    for (uint64_t address = 0; address < context_.shared_bytes(); address += kLineBytes) {
      const Line* line = shared_.find(address / kLineBytes);
      for (const Record& record : line != nullptr ? line->all() : std::span<Record>()) {
        // The hardware keeps a block until its threads' own small copies have ended.
        const bool is_own = record.block == order_.serial() &&
                            is_among(record.actor().channel, Channel::Threads, Channel::Copies);
        const ByteMask bytes = is_own ? 0 : record.unknown_bytes(known);
        if (bytes == 0) continue;
        report_use_at_exit(record, exec::first_lane(record.lanes_at(first_byte(bytes))),
                           address + first_byte(bytes));
      }
    }
  }
  if (context_.transaction != nullptr) return;
  if (!context_.has_clusters()) return launch_.close(order_.serial(), last_release_);
  // A block can also release its accesses by way of another in its cluster.
  const auto blocks = block.cluster().blocks();
  const auto has_exited = [&](const exec::Block* other) { return owner_of(other).has_exited_; };
  const auto has_released = [&](const exec::Block* other) {
    return owner_of(other).last_release_ != 0;
  };
  if (!std::ranges::all_of(blocks, has_exited) || std::ranges::any_of(blocks, has_released)) return;
  for (const exec::Block* other : blocks) launch_.close(owner_of(other).order_.serial(), 0);
}

void RaceChecker::require_start_of_owner(const Probe& probe, unsigned lane) {
  // A thread that has passed no barrier of the cluster may still have heard from the owner by a
  // flag.
  if (!before_exit_.is_empty() || !order_.knowledge_of(probe.warp.index(), lane).is_empty()) return;
  const Site& site = context_.sites[probe.record.site];
  context_.findings.add({Kind::Race, &site, 1}, [&] {
    return Finding{
        .event = context_.event(probe.warp, probe.op, lane, site.action()),
        .message = fmt::format("{} is to the shared memory of a block that may not have started",
                               site.action()),
        .advice = "call the cluster's sync() first"};
  });
}

void RaceChecker::report_use_at_exit(const Record& record, unsigned lane, uint64_t address) {
  context_.findings.add({Kind::Race, &context_.sites[record.site], 0}, [&] {
    Event event = launch_.timeline().event_of(record, lane, context_.sites);
    std::string message =
        fmt::format("{} at {} may not have ended when the block that owns that memory exits",
                    event.action, context_.describe(ptx::Space::Shared, nullptr, address));
    return Finding{
        .event = std::move(event),
        .message = std::move(message),
        .advice = record.is_asynchronous() ? "wait for it before the block exits" : kClusterAdvice};
  });
}

void RaceChecker::report_use_after_exit(const Probe& probe, unsigned lane) {
  const Site& site = context_.sites[probe.record.site];
  context_.findings.add({Kind::Race, &site, 0}, [&] {
    return Finding{.event = context_.event(probe.warp, probe.op, lane, site.action()),
                   .message = fmt::format("{} is to the shared memory of a block that has exited",
                                          site.action()),
                   .advice = kClusterAdvice};
  });
}

}  // namespace warpglass::check
