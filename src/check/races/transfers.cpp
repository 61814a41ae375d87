// Races in which one side is a copy, a fill or a library call.

#include "check/races/transfers.h"

#include <fmt/core.h>

#include <algorithm>

#include "check/shadow.h"

namespace warpglass::check {
namespace {

/// Keeps a launch quick, however many streams that nobody waits for have come before it.
constexpr size_t kMostLaunchesToRevisit = 16;

bool overlap(const Box& a, const Box& b) {
  bool overlaps = false;
  if (b.overlaps(a.address, a.span()))
    a.for_each_row([&](uint64_t start, uint64_t bytes) { overlaps |= b.overlaps(start, bytes); });
  return overlaps;
}

}  // namespace

template <class Visit>
void AllocationHistory::for_each_concurrent(const Precedence& after, const Precedence& settled,
                                            Visit visit) {
  for (auto stream = transfers_.begin(); stream != transfers_.end();) {
    std::deque<Transfer>& transfers = stream->second;
    while (!transfers.empty() && settled.includes(transfers.front().work)) transfers.pop_front();
    for (auto next = transfers.rbegin(); next != transfers.rend() && !after.includes(next->work);
         ++next)
      visit(*next);
    stream = transfers.empty() ? transfers_.erase(stream) : std::next(stream);
  }
}

void AllocationHistory::prepare(const LaunchOrder& launch) {
  const Precedence& settled = launch.order().settled;
  if (std::ranges::all_of(last_launches_, [&](WorkId work) { return settled.includes(work); })) {
    forget_before(launch.work().first_block);
    last_launches_.clear();
    std::erase_if(flags, [&](const auto& entry) {
      const Timeline::Work* writer = launch.timeline().work_of(entry.second.writer);
      return writer == nullptr || settled.includes(writer->id);
    });
  }
  const auto revisited =
      static_cast<ptrdiff_t>(std::min(last_launches_.size(), kMostLaunchesToRevisit));
  last_launches_.erase(std::remove_if(last_launches_.end() - revisited, last_launches_.end(),
                                      [&](WorkId work) {
                                        return work.number == launch.work().id.number ||
                                               launch.after().includes(work);
                                      }),
                       last_launches_.end());
  last_launches_.push_back(launch.work().id);

  concurrent_.clear();
  for_each_concurrent(launch.after(), settled, [&](const Transfer& transfer) {
    // The zeroing of a cooperative launch's workspace is part of the launch.
    if (transfer.work.number != launch.work().id.number) concurrent_.push_back(transfer);
  });
}

std::optional<Event> AllocationHistory::find_rival_kernel(const Transfer& transfer,
                                                          const Precedence& after,
                                                          const Timeline& timeline,
                                                          const Sites& sites) {
  if (std::ranges::all_of(last_launches_, [&](WorkId work) { return after.includes(work); }))
    return std::nullopt;
  std::optional<Event> rival;
  const auto compare = [&](const Record& record, ByteMask bytes) {
    const Semantics& semantics = sites[record.site].semantics;
    if (semantics.is_flag || !(transfer.writes || semantics.writes())) return;
    const Timeline::Work* work = timeline.work_of(record.block);
    if (work == nullptr || after.includes(work->id) || timeline.implies(after.released(), work->id))
      return;
    bytes &= record.unknown_bytes(after.released());
    if (bytes != 0)
      rival =
          timeline.event_of(record, exec::first_lane(record.lanes_at(first_byte(bytes))), sites);
  };
  transfer.box.for_each_row([&](uint64_t start, uint64_t size) {
    for (const uint64_t end = start + size; start < end && !rival;) {
      const uint64_t count = std::min(end - start, kLineBytes - start % kLineBytes);
      const ByteMask bytes = mask_of_bytes(start % kLineBytes, count);
      if (const Line* line = find(index_of(start))) {
        for (const Record& record : line->all()) {
          if ((record.bytes & bytes) != 0) compare(record, record.bytes & bytes);
        }
      }
      start += count;
    }
  });
  return rival;
}

void AllocationHistory::add(const Transfer& transfer, const WorkOrder& order, const Shadow& shadow,
                            Timeline& timeline, const Sites& sites, Findings& findings) {
  const Box& box = transfer.box;
  const auto report = [&](const Event& earlier) {
    findings.add({Kind::Race, transfer.event.get(), 0}, [&] {
      return race_between_streams(*transfer.event, earlier, shadow, box.address);
    });
  };
  for_each_concurrent(order.after, order.settled, [&](const Transfer& earlier) {
    if ((transfer.writes || earlier.writes) && earlier.work.number != transfer.work.number &&
        overlap(box, earlier.box) && !timeline.implies(order.after.released(), earlier.work))
      report(*earlier.event);
  });
  if (const auto rival = find_rival_kernel(transfer, order.after, timeline, sites)) report(*rival);

  std::deque<Transfer>& own = transfers_[transfer.work.stream];
  if (!own.empty() && own.back().box == box && own.back().work.number < transfer.work.number &&
      (transfer.writes || !own.back().writes))
    own.pop_back();
  own.push_back(transfer);

  if (!transfer.writes) return;
  erase_flags(box.address, box.span());
  if (box.span() > kLongestFlag) return;
  // A kernel that sees the value follows this transfer, and all that it followed.
  const Timeline::Work& work = timeline.add(order);
  Precedence done = order.after;
  done.add(order.id);
  flags[box.address] = {.to_device = {timeline.make_token(work, 0, done)},
                        .writer = work.first_block,
                        .bytes = static_cast<uint32_t>(box.span())};
}

Precedence AllocationHistory::behind_value_at(uint64_t address, const Timeline& timeline,
                                              const Sites& sites) {
  const auto flag = flags.find(address);
  Precedence precedence =
      flag != flags.end() ? timeline.resolve(flag->second.to_device.all) : Precedence{};
  const Line* line = find(index_of(address));
  for (const Record& record : line != nullptr ? line->all() : std::span<Record>()) {
    const Timeline::Work* writer = timeline.work_of(record.block);
    if (writer != nullptr && sites[record.site].semantics.writes() &&
        (record.bytes >> address % kLineBytes & 1) != 0)
      precedence.add(writer->after);
  }
  return precedence;
}

void AllocationHistory::remove(WorkId work, const Box& box, bool writes) {
  std::deque<Transfer>& own = transfers_[work.stream];
  const auto found = std::ranges::find_if(own, [&](const Transfer& transfer) {
    return transfer.box == box && transfer.writes == writes;
  });
  if (found != own.end()) own.erase(found);
}

Finding race_between_streams(Event later, Event earlier, const Shadow& shadow, uint64_t address) {
  const bool is_mapped = earlier.action == kMapping;
  std::string ours;
  std::string theirs = is_mapped ? "" : " in another stream";
  if (!is_mapped && later.device && earlier.device && later.device != earlier.device) {
    ours = fmt::format(" on device {}", *later.device);
    theirs = fmt::format(" on device {}", *earlier.device);
  }
  std::string message =
      fmt::format("{}{} at byte {} of {} races with {}{}", later.action, ours,
                  address - shadow.allocation.address, describe(shadow.allocation),
                  with_article(earlier.action), theirs);
  return {.event = std::move(later),
          .other = std::move(earlier),
          .message = std::move(message),
          .advice = is_mapped ? "unmap the buffer first"
                              : "order the two with cudaStreamWaitEvent or cudaStreamSynchronize, "
                                "or use one stream",
          .allocation = shadow.description};
}

}  // namespace warpglass::check
