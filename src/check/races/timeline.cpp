#include "check/races/timeline.h"

#include <fmt/core.h>

#include <algorithm>

namespace warpglass::check {
namespace {

/// Bounds the work for a program that never synchronises.
constexpr size_t kMostHostAccesses = 1024;

}  // namespace

void Timeline::start_launch(const exec::Launch& launch, const WorkOrder& order) {
  order_ = order;
  barriers_passed.clear();
  if (next_block_ + launch.grid.count() > UINT32_MAX) {
    fail<Unsupported>("check can follow {} blocks in one process", UINT32_MAX);
  }
  const auto drop_settled = [&](std::deque<Launch>& launches) {
    while (!launches.empty() && order.settled.includes(launches.front().work)) launches.pop_front();
  };
  drop_settled(launches_);
  first_concurrent_block_ = next_block_;
  for (auto& [stream, launches] : by_stream_) {
    drop_settled(launches);
    const auto concurrent = std::ranges::partition_point(
        launches, [&](const Launch& earlier) { return order.after.includes(earlier.work); });
    if (concurrent != launches.end())
      first_concurrent_block_ = std::min(first_concurrent_block_, concurrent->first_block);
  }
  std::erase_if(by_stream_, [](const auto& entry) { return entry.second.empty(); });
  if (first_concurrent_block_ == next_block_) flags.clear();

  current_ = {static_cast<BlockSerial>(next_block_), order.id, launch.grid, launch.block};
  launches_.push_back(current_);
  by_stream_[order.id.stream].push_back(current_);
  next_block_ += launch.grid.count();
}

Timeline::Running Timeline::suspend() {
  return {current_, order_, first_concurrent_block_, std::move(barriers_passed)};
}

void Timeline::resume(Running running) {
  current_ = running.launch;
  order_ = std::move(running.order);
  first_concurrent_block_ = running.first_concurrent_block;
  barriers_passed = std::move(running.barriers_passed);
}

const Timeline::Launch& Timeline::launch_of(BlockSerial block) const {
  return *std::prev(std::ranges::upper_bound(launches_, block, {}, &Launch::first_block));
}

bool Timeline::precedes(BlockSerial block, const Precedence& precedence) const {
  return launches_.empty() || block < launches_.front().first_block ||
         precedence.includes(launch_of(block).work);
}

Event Timeline::event_of(const Stamp& stamp, const Sites& sites) const {
  const Launch& launch = launch_of(stamp.block);
  const Site& site = sites[stamp.site];
  return {site.place, site.action(), launch.grid.position_of(stamp.block - launch.first_block),
          launch.block.position_of(stamp.thread)};
}

void Timeline::prepare_anew(AllocationHistory& history) const {
  // No later access can race with those that the host has waited for. Starting afresh costs page
  // faults, so it is worth it only for the memory of a large allocation.
  std::erase_if(history.last_launch_by_stream, [&](const auto& entry) {
    return order_.settled.includes({entry.first, entry.second});
  });
  if (history.last_launch_by_stream.empty()) history.clear_if_large();

  history.prepared_for = order_.id.number;
  history.last_launch_by_stream[order_.id.stream] = order_.id.number;
  history.concurrent.clear();
  for (const HostAccess& access : history.host_accesses) {
    if (!order_.after.includes(access.work)) history.concurrent.push_back(access);
  }
}

std::optional<Stamp> Timeline::find_concurrent_kernel_access(AllocationHistory& history,
                                                             const HostAccess& access,
                                                             const Precedence& after,
                                                             const Sites& sites) const {
  const auto precedes_access = [&](const auto& entry) {
    return after.includes({entry.first, entry.second});
  };
  if (std::ranges::all_of(history.last_launch_by_stream, precedes_access)) return std::nullopt;
  for (ZeroedArray<Stamp>* stamps :
       {&history.writes, &history.first_others, &history.second_others}) {
    if (stamps->is_untouched()) continue;
    for (uint64_t word = access.offset / kWordBytes;
         word < History::words(access.offset + access.bytes); ++word) {
      const Stamp stamp = stamps->data()[word];
      if (stamp.block == 0) continue;
      const Semantics& semantics = sites[stamp.site].semantics;
      // A kernel that polls or posts a flag may mean to meet a copy.
      if (semantics.scope != Scope::None || (!access.writes && !semantics.writes())) continue;
      const uint64_t first_byte = word * kWordBytes + std::countr_zero(stamp.byte_mask);
      if (access.overlaps(first_byte, std::popcount(stamp.byte_mask)) &&
          !precedes(stamp.block, after))
        return stamp;
    }
  }
  return std::nullopt;
}

void Timeline::access_from_host(Shadow& shadow, const HostAccess& access, const WorkOrder& order,
                                const Sites& sites, Findings& findings) const {
  AllocationHistory& history = shadow.history;
  const auto report = [&](const Event& earlier) {
    findings.add({Kind::Race, access.event.get(), 0}, [&] {
      return race_between_streams(*access.event, earlier, shadow, access.offset);
    });
  };
  std::erase_if(history.host_accesses,
                [&](const HostAccess& earlier) { return order.settled.includes(earlier.work); });
  for (const HostAccess& earlier : history.host_accesses) {
    const bool conflicts =
        (access.writes || earlier.writes) && earlier.overlaps(access.offset, access.bytes);
    if (conflicts && earlier.work.number != access.work.number &&
        !order.after.includes(earlier.work))
      report(*earlier.event);
  }
  if (const auto stamp = find_concurrent_kernel_access(history, access, order.after, sites))
    report(event_of(*stamp, sites));
  if (history.host_accesses.size() == kMostHostAccesses) history.host_accesses.pop_front();
  history.host_accesses.push_back(access);
}

Finding race_between_streams(Event later, Event earlier, const Shadow& shadow, uint64_t offset) {
  std::string message =
      fmt::format("{} at byte {} of {} races with a {} in another stream", later.action, offset,
                  describe(shadow.allocation), earlier.action);
  return {.event = std::move(later),
          .other = std::move(earlier),
          .message = std::move(message),
          .advice =
              "order the two with cudaStreamWaitEvent or cudaStreamSynchronize, or use one stream",
          .allocation = shadow.owner.lock()};
}

}  // namespace warpglass::check
