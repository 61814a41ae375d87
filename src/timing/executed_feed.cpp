#include "timing/executed_feed.h"

#include <bit>
#include <cmath>
#include <utility>

#include "exec/kernel.h"
#include "timing/journal.h"
#include "timing/line_samples.h"

namespace warpglass::timing {
namespace {

using exec::kWarpSize;
using exec::LaneMask;

/// A warp runs ahead by about this many machine operations.
constexpr size_t kRunAhead = 128;
/// A warp that catches up with another runs at most this far.
constexpr size_t kLongestCatchUp = 4096;
constexpr size_t kUsualLength = 8;  ///< Of a stream's lists.
/// Visits that a narrow wave may lag behind the others of its warp before they wait for it.
constexpr size_t kLongestBacklog = 256;

/// Drops the visits that are over.
void compact(Stream& stream) {
  if (!stream.has_visit()) {
    stream.visits.clear();
    stream.footprints.clear();
    stream.lines.clear();
    stream.signals.clear();
    stream.next = 0;
    return;
  }
  if (stream.next < kLongestBacklog) return;
  const Visit first = stream.visits[stream.next];
  const auto drop = [](auto& list, size_t count) {
    list.erase(list.begin(), list.begin() + count);
  };
  drop(stream.visits, std::exchange(stream.next, 0));
  drop(stream.footprints, first.first_footprint);
  drop(stream.lines, first.first_line);
  std::erase_if(stream.signals,
                [&](const Signal& signal) { return signal.footprint < first.first_footprint; });
  for (Signal& signal : stream.signals) signal.footprint -= first.first_footprint;
  for (Visit& visit : stream.visits) {
    visit.first_footprint -= first.first_footprint;
    visit.first_line -= first.first_line;
  }
  for (Footprint& footprint : stream.footprints) footprint.first_line -= first.first_line;
}

template <class Float>
bool has_unusual_operand(const exec::Warp& warp, const exec::Op& op, LaneMask lanes) {
  for (unsigned slot = op.destination_count; slot < op.slot_count; ++slot) {
    const Float* values = warp.lanes<Float>(op.slots[slot]);
    for (const unsigned lane : exec::each_lane(lanes)) {
      if (!std::isnormal(values[lane])) return true;
    }
  }
  return false;
}

}  // namespace

Visit& ExecutedFeed::add_visit(Stream& stream, machine::BlockId block) {
  return stream.visits.emplace_back(Visit{block, static_cast<uint32_t>(stream.footprints.size()),
                                          static_cast<uint32_t>(stream.lines.size())});
}

ExecutedFeed::ExecutedFeed(const LaunchContext& context, const exec::Launch& launch, Cycle epoch,
                           uint32_t number)
    : gpu_(context.gpu),
      program_(context.program),
      journal_(context.journal),
      relief_(context.relief),
      sampler_(number % context.gpu.units == 0 ? context.sampler : nullptr),
      epoch_(epoch),
      number_(number),
      block_(launch, this),
      recorder_(context, block_, number),
      streams_per_warp_(std::max(kWarpSize / context.gpu.unit.wave_width, 1U)),
      progress_(block_.warp_count()) {
  const unsigned width = kWarpSize / streams_per_warp_;
  streams.resize(divide_rounding_up(launch.block.count(), width));
  for (size_t index = 0; index < streams.size(); ++index) {
    streams[index].visits.reserve(kUsualLength);
    streams[index].footprints.reserve(kUsualLength);
    streams[index].lines.reserve(kUsualLength);
    streams[index].lanes = ((uint64_t{1} << width) - 1) << index % streams_per_warp_ * width;
  }
}

void ExecutedFeed::start(uint64_t block, uint32_t unit) {
  open_meetings_.fill(Visit::kNoMeeting);
  mbarriers_.clear();
  sleepers_.clear();
  meetings_.clear();
  spare_meetings_.clear();
  std::ranges::fill(progress_, Progress{});
  for (Stream& stream : streams) {
    stream.released_at = 0;
    stream.last_active = stream.lanes;
  }
  const exec::Launch& launch = block_.launch();
  const uint64_t size = launch.cluster.count();
  block_.start(size == 1 ? block : launch.block_at(block / size, block % size), unit,
               number_ / gpu_.units);
}

std::span<Stream> ExecutedFeed::streams_of(unsigned warp) {
  const size_t first = size_t{warp} * streams_per_warp_;
  return {&streams[first], std::min<size_t>(streams_per_warp_, streams.size() - first)};
}

Feed::Supply ExecutedFeed::supply(size_t index, Cycle now, UnitCounts& counts) {
  Stream& stream = streams[index];
  counts_ = &counts;
  now_ = now;
  const unsigned warp = index >> std::countr_zero(streams_per_warp_);
  while (!stream.is_held) {
    if (progress_[warp].rank != 0 && stream.next + 1 == stream.visits.size()) advance(index);
    compact(stream);
    if (!stream.has_visit()) {
      if ((block_.warp(warp).live_lanes() & stream.lanes) == 0) return Supply::Finished;
      for (const Stream& sibling : streams_of(warp)) {
        if (sibling.visits.size() - sibling.next > kLongestBacklog) return Supply::Later;
      }
      if (progress_[warp].wait != nullptr && suspends(warp)) {
        stream.wakes_at = progress_[warp].deadline;
        return Supply::Suspended;
      }
      const bool has_finished = advance(index) == exec::WarpStatus::Finished;
      if (!stream.has_visit() && progress_[warp].wait != nullptr) continue;
      if (!stream.has_visit()) return has_finished ? Supply::Finished : Supply::Later;
    }
    const Visit& visit = stream.visits[stream.next];
    if (visit.meeting == Visit::kNoMeeting) return Supply::Visit;
    ++stream.next;
    arrive(index, visit);
  }
  return Supply::Held;
}

exec::WarpStatus ExecutedFeed::advance(size_t index) {
  const unsigned warp = index >> std::countr_zero(streams_per_warp_);
  exec::WarpStatus status = run_warp(warp, &streams[index]);
  while (status == exec::WarpStatus::GaveWay) {
    let_others_catch_up(warp);
    status = run_warp(warp, &streams[index]);
  }
  return status;
}

exec::WarpStatus ExecutedFeed::run_warp(unsigned warp, Stream* wanted) {
  Progress& progress = progress_[warp];
  wanted_ = wanted;
  visited_ = std::exchange(progress, {}).block;
  recorded_ = 0;
  const exec::WarpStatus status = block_.advance(warp);
  recorder_.finish();
  if (status == exec::WarpStatus::GaveWay) {
    const uint8_t rank = block_.warp(warp).paths().front().op->catch_up_rank;
    progress = {.rank = rank, .block = visited_};
    return status;
  }
  for (Stream& stream : streams_of(warp)) stream.is_open = false;
  return status;
}

/// They only execute early: their visits are timed when they would have been anyway.
void ExecutedFeed::let_others_catch_up(unsigned leader) {
  for (unsigned warp = 0; warp < progress_.size(); ++warp) {
    const auto is_behind = [&] {
      const Progress& progress = progress_[warp];
      return !progress.awaits_its_time && progress.rank < progress_[leader].rank;
    };
    const Stream& first = streams_of(warp).front();
    if (first.visits.size() - first.next > kLongestBacklog) continue;
    while (is_behind() && run_warp(warp, nullptr) == exec::WarpStatus::GaveWay) {
    }
  }
}

bool ExecutedFeed::pause_before(exec::Warp& warp, const exec::Op& op) {
  const machine::Site& site = site_of(op);
  if (!site.starts_block) return false;
  if (site.may_suspend) {
    progress_[warp.index()] = {.awaits_its_time = true, .wait = &op};
    return true;
  }
  const machine::Block& block = program_.blocks[site.block];
  const Stream& stream = wanted_ != nullptr ? *wanted_ : streams_of(warp.index()).front();
  const bool fills_group =
      site.block == visited_ && stream.is_open && stream.visits.back().copies < block.copies;
  const bool must_wait = block.just_in_time && (program_.reads_clock || program_.depends_on_order ||
                                                block_.launch().kernel->has_waiting_loop());
  bool pauses = !fills_group && (recorded_ >= kLongestCatchUp || must_wait);
  if (wanted_ != nullptr) {
    pauses = wanted_->has_visit() ? !fills_group && (recorded_ >= kRunAhead || block.just_in_time)
                                  : recorded_ > kRunAhead * kLongestBacklog;
  }
  progress_[warp.index()].awaits_its_time = pauses && must_wait;
  return pauses;
}

void ExecutedFeed::before_instruction(exec::Warp& warp, const exec::Op& op, LaneMask active,
                                      LaneMask executing) {
  const machine::Site& site = site_of(op);
  if (site.starts_block || site.block != visited_) begin_visit(warp.index(), site.block, active);
  if (sampler_ != nullptr) [[unlikely]]
    sampler_->see_lanes(op, executing);
  if (site.slow_path != machine::kNoBlock) [[unlikely]]
    visit_slow_path(warp, op, executing);
  if (site.flops != 0) {
    const int64_t lanes = executing == exec::kAllLanes ? kWarpSize : std::popcount(executing);
    counts_->flops[static_cast<size_t>(site.flops_pipe)] += site.flops * lanes;
  }
}

/// A block is issued as one line, so the slow path goes before the block that calls it.
void ExecutedFeed::visit_slow_path(const exec::Warp& warp, const exec::Op& op, LaneMask executing) {
  const bool is_double = op.instruction->type() == ptx::Type::F64;
  if (!(is_double ? has_unusual_operand<double> : has_unusual_operand<float>)(warp, op, executing))
    return;
  const machine::BlockId id = site_of(op).slow_path;
  for (Stream& stream : streams_of(warp.index())) {
    if (!stream.is_open || !stream.has_visit()) continue;
    const Visit& caller = stream.visits.back();
    const Visit slow{.block = id,
                     .first_footprint = caller.first_footprint,
                     .first_line = caller.first_line,
                     .lanes = caller.lanes};
    counts_->blocks[id].lanes += std::popcount(slow.lanes);
    ++counts_->blocks[id].passes;
    stream.visits.insert(stream.visits.end() - 1, slow);
  }
}

bool ExecutedFeed::is_relieved(unsigned warp, machine::BlockId id, LaneMask active) {
  if (warp >= relief_->timed_warps) return true;
  if (!relief_->regroups_lanes || program_.blocks[id].accesses != 0) return false;
  ungrouped_lanes_.resize(program_.blocks.size());
  unsigned& lanes = ungrouped_lanes_[id];
  lanes += std::popcount(active);
  if (lanes < kWarpSize) return true;
  lanes -= kWarpSize;
  return false;
}

void ExecutedFeed::begin_visit(unsigned warp, machine::BlockId id, LaneMask active) {
  const machine::Block& block = program_.blocks[id];
  visited_ = id;
  recorded_ += block.once.size() + 1;
  const bool is_absent = block.is_absent || (relief_ != nullptr && is_relieved(warp, id, active));
  for (Stream& stream : streams_of(warp)) {
    const bool visits = (active & stream.lanes) != 0 && !is_absent;
    const bool was_open = std::exchange(stream.is_open, visits);
    if (!stream.is_open) continue;
    if (was_open && stream.visits.back().block == id &&
        stream.visits.back().copies < block.copies) {
      ++stream.visits.back().copies;
    } else {
      add_visit(stream, id).gains_lanes = (active & stream.lanes & ~stream.last_active) != 0;
    }
    stream.visits.back().lanes = active & stream.lanes;
    stream.last_active = active;
    counts_->blocks[id].lanes += std::popcount(active & stream.lanes);
    ++counts_->blocks[id].passes;
    if (block.accesses != 0) stream.footprints.resize(stream.footprints.size() + block.accesses);
  }
}

std::optional<uint32_t> ExecutedFeed::footprint_of(const Stream& stream, const machine::Site& site,
                                                   LaneMask lanes) const {
  if (site.access == machine::kNoAccess || site.block != visited_ || !stream.is_open ||
      (lanes & stream.lanes) == 0)
    return std::nullopt;
  return stream.footprints.size() - program_.blocks[visited_].accesses + site.access;
}

void ExecutedFeed::require_kept(bool is_kept) const {
  if (!is_kept && relief_ != nullptr) fail("a rehearsal's store could not be undone");
}

LaneMask ExecutedFeed::on_access(exec::Warp& warp, const exec::Op& op, const exec::Access& access) {
  const machine::Site& site = site_of(op);
  if (journal_ != nullptr && access.kind != exec::AccessKind::Load &&
      access.space == ptx::Space::Global)
    require_kept(journal_->keep(block_, access));
  // A copy's count of bytes on its mbarrier comes with the data.
  if (op.instruction->effects().is_bulk) return access.lanes;
  if (sampler_ != nullptr) [[unlikely]]
    sampler_->see_access(op, access);
  for (Stream& stream : streams_of(warp.index())) {
    if (const auto index = footprint_of(stream, site, access.lanes))
      recorder_.record(site, access, warp.index(), stream, *index);
  }
  return access.lanes;
}

bool ExecutedFeed::on_range_access(exec::Warp& warp, const exec::Op& op,
                                   const exec::RangeAccess& access) {
  if (journal_ != nullptr && access.kind != exec::AccessKind::Load &&
      access.space == ptx::Space::Global) {
    for (const exec::Range& range : access.ranges)
      require_kept(journal_->keep(block_, range.address, range.bytes));
  }
  for (Stream& stream : streams_of(warp.index())) {
    if (const auto index = footprint_of(stream, site_of(op), exec::lane_bit(access.lane)))
      recorder_.record(access, stream, *index);
  }
  return true;
}

std::optional<Cycles> ExecutedFeed::clock(exec::Warp& /*warp*/) { return Cycles(epoch_ + now_); }

}  // namespace warpglass::timing
