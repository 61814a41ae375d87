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
/// One of a timeless launch runs on until it has this many visits, footprints and lines in hand.
constexpr size_t kMostRecords = 192;
/// A warp that catches up with another runs at most this far.
constexpr size_t kLongestCatchUp = 4096;
constexpr size_t kUsualLength = 4;  ///< Of a stream's lists.
/// Visits that a narrow wave may lag behind the others of its warp before they wait for it.
constexpr size_t kLongestBacklog = 256;

/// Drops the visits that are over.
void compact(Stream& stream) {
  if (!stream.has_visit()) {
    stream.visits.clear();
    stream.footprints.clear();
    stream.lines.clear();
    stream.signals.clear();
    stream.next = stream.settled = 0;
    return;
  }
  if (stream.next < kLongestBacklog) return;
  const Visit first = stream.visits[stream.next];
  const auto drop = [](auto& list, size_t count) {
    list.erase(list.begin(), list.begin() + count);
  };
  stream.settled = 0;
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

size_t count_records(const Stream& stream) {
  return stream.visits.size() + stream.footprints.size() + stream.lines.size();
}

bool is_timeless(const machine::Program& program, const exec::Launch& launch) {
  const auto signals = [](const machine::Site& site) {
    return site.may_suspend || site.traits.signals || site.traits.awaits;
  };
  return launch.cluster.count() == 1 && !launch.kernel->has_waiting_loop() &&
         std::ranges::none_of(program.blocks, &machine::Block::just_in_time) &&
         std::ranges::none_of(program.map.sites, signals);
}

}  // namespace

Execution::Execution(const LaunchContext& context, const exec::Launch& launch, Cycle epoch,
                     unsigned threads)
    : launch(launch),
      epoch(epoch),
      watchlist(*launch.kernel, context.program, context.sampler != nullptr),
      is_timeless(timing::is_timeless(context.program, launch)),
      threads(std::max(threads, 1U)) {}

Visit& ExecutedFeed::add_visit(Stream& stream, machine::BlockId block) {
  return stream.visits.emplace_back(Visit{block, static_cast<uint32_t>(stream.footprints.size()),
                                          static_cast<uint32_t>(stream.lines.size())});
}

ExecutedFeed::ExecutedFeed(const LaunchContext& context, Execution& execution, uint32_t number,
                           std::pmr::memory_resource* memory)
    : Feed(memory),
      gpu_(context.gpu),
      program_(context.program),
      journal_(context.journal),
      relief_(context.relief),
      sampler_(number % context.gpu.units == 0 ? context.sampler : nullptr),
      execution_(execution),
      number_(number),
      recorder_(context, number),
      streams_per_warp_(std::max(kWarpSize / context.gpu.unit.wave_width, 1U)),
      progress_(divide_rounding_up(execution.launch.block.count(), kWarpSize), memory),
      meetings_(memory),
      spare_meetings_(memory) {
  if (!execution.is_timeless)
    block_ = std::make_unique<exec::Block>(execution.launch, as_observer());
  const unsigned width = kWarpSize / streams_per_warp_;
  const size_t count = divide_rounding_up(execution.launch.block.count(), width);
  streams.reserve(count);
  for (size_t index = 0; index < count; ++index) {
    streams.emplace_back(memory);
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
    compact(stream);
    stream.released_at = 0;
    stream.last_active = stream.lanes;
  }
  const uint64_t size = execution_.launch.cluster.count();
  index_ = size == 1 ? block : execution_.launch.block_at(block / size, block % size);
  unit_ = unit;
  stage_ = Stage::Due;
  if (!execution_.is_timeless) start_execution();
}

void ExecutedFeed::start_execution() {
  block_->start(index_, unit_, number_ / gpu_.units);
  stage_ = Stage::Running;
}

/// Most blocks are short enough to be recorded whole, and then need no state of their own.
void ExecutedFeed::run_ahead() {
  std::unique_ptr<exec::Block>& lent = execution_.threads[counts_->thread].block;
  std::swap(block_, lent);
  if (!block_) block_ = std::make_unique<exec::Block>(execution_.launch, as_observer());
  block_->pass_to(*this);
  start_execution();
  stage_ = Stage::Ahead;
  while (!block_->finished()) {
    for (const unsigned warp : exec::each_lane(block_->warps_to_run())) {
      if (!is_among(run_warp(warp, nullptr), exec::WarpStatus::Paused, exec::WarpStatus::Yielded))
        continue;
      stage_ = Stage::Running;
      return;
    }
  }
  std::swap(block_, lent);
  stage_ = Stage::Recorded;
}

bool ExecutedFeed::has_live_lanes(unsigned warp, const Stream& stream) const {
  return stage_ == Stage::Running && (block_->warp(warp).live_lanes() & stream.lanes) != 0;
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
  if (stage_ == Stage::Due) run_ahead();
  while (!stream.is_held()) {
    if (progress_[warp].rank != 0 && stream.next + 1 == stream.visits.size()) advance(index);
    compact(stream);
    if (!stream.has_visit()) {
      if (!has_live_lanes(warp, stream)) return Supply::Finished;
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
  recorder_.begin(*block_, execution_.threads[counts_->thread].banks);
  const exec::WarpStatus status = block_->advance(warp);
  recorder_.finish();
  if (status == exec::WarpStatus::GaveWay) {
    const uint8_t rank = block_->warp(warp).paths().front().op->catch_up_rank;
    progress = {.rank = rank, .block = visited_};
    return status;
  }
  for (Stream& stream : streams_of(warp)) {
    stream.is_open = false;
    // Beyond that it is time to drop some.
    stream.settled = std::min(stream.visits.size(), kLongestBacklog);
  }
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

const uint8_t* ExecutedFeed::quiet_ops(uint32_t routine) const {
  return &execution_.watchlist.is_quiet[program_.map.first_site[routine]];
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
  if (stage_ == Stage::Ahead ||
      (execution_.is_timeless && wanted_ != nullptr && stream.has_visit()))
    return !fills_group && (count_records(stream) >= kMostRecords || recorded_ >= kLongestCatchUp);
  const bool must_wait = block.just_in_time && (program_.reads_clock || program_.depends_on_order ||
                                                execution_.launch.kernel->has_waiting_loop());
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
  const Watchlist::Flops& flops = execution_.watchlist.flops[&site - program_.map.sites.data()];
  if ((flops.own | flops.following) == 0) return;
  counts_->flops[static_cast<size_t>(flops.pipe)] +=
      int64_t{flops.own} * count_lanes(executing) + int64_t{flops.following} * count_lanes(active);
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
    counts_->blocks[id].lanes += count_lanes(active & stream.lanes);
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
    require_kept(journal_->keep(*block_, access));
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
      require_kept(journal_->keep(*block_, range.address, range.bytes));
  }
  for (Stream& stream : streams_of(warp.index())) {
    if (const auto index = footprint_of(stream, site_of(op), exec::lane_bit(access.lane)))
      recorder_.record(access, stream, *index);
  }
  return true;
}

std::optional<Cycles> ExecutedFeed::clock(exec::Warp& /*warp*/) {
  return Cycles(execution_.epoch + now_);
}

}  // namespace warpglass::timing
