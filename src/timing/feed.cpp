#include "timing/feed.h"

#include <bit>
#include <utility>

#include "exec/kernel.h"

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

/// Stacks lie above any allocation, word by word across the lanes, as hardware interleaves them.
constexpr uint64_t kStackSpace = uint64_t{3} << 37;
constexpr unsigned kWordBytes = 4;

/// Drops the visits that are over.
void compact(Stream& stream) {
  if (!stream.has_visit()) {
    stream.visits.clear();
    stream.footprints.clear();
    stream.lines.clear();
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
  for (Visit& visit : stream.visits) {
    visit.first_footprint -= first.first_footprint;
    visit.first_line -= first.first_line;
  }
  for (Footprint& footprint : stream.footprints) footprint.first_line -= first.first_line;
}

Visit& add_visit(Stream& stream, uint32_t region) {
  return stream.visits.emplace_back(Visit{region, static_cast<uint32_t>(stream.footprints.size()),
                                          static_cast<uint32_t>(stream.lines.size())});
}

}  // namespace

Feed::Feed(const FeedContext& context, uint32_t slot)
    : context_(context),
      program_(context.program),
      block_(context.launch, this),
      slot_(slot),
      streams_per_warp_(std::max(kWarpSize / context.gpu.unit.wave_width, 1U)),
      progress_(block_.warp_count()) {
  const unsigned width = kWarpSize / streams_per_warp_;
  streams_.resize(divide_rounding_up(context.launch.block.count(), width));
  for (size_t index = 0; index < streams_.size(); ++index) {
    streams_[index].visits.reserve(kUsualLength);
    streams_[index].footprints.reserve(kUsualLength);
    streams_[index].lines.reserve(kUsualLength);
    streams_[index].lanes = ((uint64_t{1} << width) - 1) << index % streams_per_warp_ * width;
  }
}

void Feed::start(uint64_t block, uint32_t unit) {
  open_meetings_.fill(ptx::kNone);
  meetings_.clear();
  spare_meetings_.clear();
  std::ranges::fill(progress_, Progress{});
  for (Stream& stream : streams_) {
    stream.released_at = 0;
    stream.last_active = stream.lanes;
  }
  block_.start(block, unit, slot_ / context_.gpu.units);
}

std::span<Stream> Feed::streams_of(unsigned warp) {
  const size_t first = size_t{warp} * streams_per_warp_;
  return {&streams_[first], std::min<size_t>(streams_per_warp_, streams_.size() - first)};
}

const lower::Site& Feed::site_of(const exec::Op& op) const {
  return program_.sites[program_.first_site[op.routine] + op.position];
}

Feed::Supply Feed::supply(size_t index, Cycle now, UnitCounts& counts) {
  Stream& stream = streams_[index];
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
      const bool has_finished = advance(index) == exec::WarpStatus::Finished;
      if (!stream.has_visit()) return has_finished ? Supply::Finished : Supply::Later;
    }
    const Visit& visit = stream.visits[stream.next];
    if (visit.meeting == ptx::kNone) return Supply::Visit;
    ++stream.next;
    arrive(index, visit);
  }
  return Supply::Held;
}

exec::WarpStatus Feed::advance(size_t index) {
  const unsigned warp = index >> std::countr_zero(streams_per_warp_);
  exec::WarpStatus status = run_warp(warp, &streams_[index]);
  while (status == exec::WarpStatus::GaveWay) {
    let_others_catch_up(warp);
    status = run_warp(warp, &streams_[index]);
  }
  return status;
}

exec::WarpStatus Feed::run_warp(unsigned warp, Stream* wanted) {
  Progress& progress = progress_[warp];
  wanted_ = wanted;
  region_ = std::exchange(progress, {}).region;
  recorded_ = 0;
  allocation_ = nullptr;
  const exec::WarpStatus status = block_.advance(warp);
  finish_gathering();
  if (status == exec::WarpStatus::GaveWay) {
    const uint8_t rank = block_.warp(warp).paths().front().op->catch_up_rank;
    progress = {.rank = rank, .region = region_};
    return status;
  }
  for (Stream& stream : streams_of(warp)) stream.is_open = false;
  return status;
}

/// They only execute early: their visits are timed when they would have been anyway.
void Feed::let_others_catch_up(unsigned leader) {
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

bool Feed::pause_before(exec::Warp& warp, const exec::Op& op) {
  const lower::Site& site = site_of(op);
  if (!site.starts_region) return false;
  const lower::Region& region = program_.regions[site.region];
  const Stream& stream = wanted_ != nullptr ? *wanted_ : streams_of(warp.index()).front();
  const bool fills_group =
      site.region == region_ && stream.is_open && stream.visits.back().copies < region.copies;
  const bool must_wait =
      region.just_in_time && (program_.reads_clock || program_.depends_on_order ||
                              context_.launch.kernel->has_waiting_loop());
  bool pauses = !fills_group && (recorded_ >= kLongestCatchUp || must_wait);
  if (wanted_ != nullptr) {
    pauses = wanted_->has_visit() ? !fills_group && (recorded_ >= kRunAhead || region.just_in_time)
                                  : recorded_ > kRunAhead * kLongestBacklog;
  }
  progress_[warp.index()].awaits_its_time = pauses && must_wait;
  return pauses;
}

void Feed::before_instruction(exec::Warp& warp, const exec::Op& op, LaneMask active,
                              LaneMask executing) {
  const lower::Site& site = site_of(op);
  if (site.starts_region || site.region != region_) begin_visit(warp.index(), site.region, active);
  if (site.flops != 0) {
    const int64_t lanes = executing == exec::kAllLanes ? kWarpSize : std::popcount(executing);
    counts_->flops[static_cast<size_t>(site.flops_pipe)] += site.flops * lanes;
  }
}

void Feed::begin_visit(unsigned warp, uint32_t id, LaneMask active) {
  const lower::Region& region = program_.regions[id];
  region_ = id;
  recorded_ += region.once.end - region.once.begin + 1;
  for (Stream& stream : streams_of(warp)) {
    const bool was_open = std::exchange(stream.is_open, (active & stream.lanes) != 0);
    if (!stream.is_open) continue;
    if (was_open && stream.visits.back().region == id &&
        stream.visits.back().copies < region.copies) {
      ++stream.visits.back().copies;
    } else {
      add_visit(stream, id).gains_lanes = (active & stream.lanes & ~stream.last_active) != 0;
    }
    stream.last_active = active;
    if (region.slots != 0) stream.footprints.resize(stream.footprints.size() + region.slots);
  }
}

LaneMask Feed::on_access(exec::Warp& warp, const exec::Op& op, const exec::Access& access) {
  const lower::Site& site = site_of(op);
  if (site.slot == lower::kNoSlot || site.region != region_) return access.lanes;
  const unsigned bytes = site.merged_bytes != 0 ? site.merged_bytes : access.bytes;
  for (Stream& stream : streams_of(warp.index())) {
    const Lanes lanes{access.addresses, access.lanes & stream.lanes, bytes};
    if (lanes.mask == 0 || !stream.is_open) continue;
    const size_t index = stream.footprints.size() - program_.regions[region_].slots + site.slot;
    Footprint& footprint = stream.footprints[index];
    if (access.space == ptx::Space::Shared) {
      if (site.traits.gathers && gathering_ != std::pair(&stream, index)) {
        finish_gathering();
        gathering_ = {&stream, index};
      }
      record_shared(site, lanes, access.kind, footprint);
      if (site.traits.retries) record_contended_words(lanes, stream, footprint);
      continue;
    }
    if (footprint.line_count == 0) footprint.first_line = stream.lines.size();
    if (footprint.first_line + footprint.line_count != stream.lines.size()) continue;
    if (access.space == ptx::Space::Local) {
      record_local(lanes, warp.index(), stream, footprint);
    } else if (access.space == ptx::Space::Global || access.space == ptx::Space::Const) {
      record_global(lanes, access, site, stream, footprint);
    }
    footprint.line_count = stream.lines.size() - footprint.first_line;
    footprint.bytes += bytes * std::popcount(lanes.mask);
  }
  return access.lanes;
}

void Feed::record_shared(const lower::Site& site, const Lanes& lanes, exec::AccessKind kind,
                         Footprint& footprint) {
  if (site.traits.gathers) {
    for (const unsigned lane : exec::each_lane(lanes.mask)) {
      for (unsigned offset = 0; offset < lanes.bytes; offset += kWordBytes) {
        gathered_words_.push_back((lanes.addresses[lane] + offset) / kWordBytes);
      }
    }
    return;
  }
  const bool serialises = kind == exec::AccessKind::Atomic && !site.traits.aggregated;
  const BankPasses cost = context_.coalescer.shared_passes(lanes, serialises);
  footprint.shared_passes += cost.passes;
  footprint.conflicts += cost.conflicts;
}

/// The words that a compare-and-swap loop changes, each with its further lanes.
void Feed::record_contended_words(const Lanes& lanes, Stream& stream, Footprint& footprint) const {
  footprint.first_line = stream.lines.size();
  for (const unsigned lane : exec::each_lane(lanes.mask)) {
    const uint64_t address = uint64_t{slot_} << 32 | lanes.addresses[lane];
    const auto words = std::span(stream.lines).subspan(footprint.first_line);
    const auto word = std::ranges::find(words, address, &LineAccess::address);
    if (word == words.end()) {
      stream.lines.push_back({address});
    } else {
      ++word->repeats;
    }
  }
  footprint.line_count = stream.lines.size() - footprint.first_line;
}

void Feed::finish_gathering() {
  const auto [stream, index] = std::exchange(gathering_, {});
  if (stream == nullptr) return;
  const BankPasses cost = context_.coalescer.shared_passes(gathered_words_);
  stream->footprints[index].shared_passes = cost.passes;
  stream->footprints[index].conflicts = cost.conflicts;
  gathered_words_.clear();
}

void Feed::record_global(const Lanes& lanes, const exec::Access& access, const lower::Site& site,
                         Stream& stream, Footprint& footprint) {
  const Coalescer& coalescer = context_.coalescer;
  const size_t first = stream.lines.size();
  if (site.is_cached_apart) {
    const unsigned line = context_.gpu.constant_cache.line.count();
    Coalescer::merge_lanes(lanes, std::min(line, coalescer.line_bytes()), stream.lines);
  } else {
    coalescer.coalesce(lanes, stream.lines);
  }
  const std::span<LineAccess> lines = std::span(stream.lines).subspan(first);
  if (access.kind == exec::AccessKind::Atomic && !site.traits.aggregated) {
    coalescer.count_repeats(lanes, lines);
  }
  for (LineAccess& line : lines) {
    const uint64_t address =
        line.address - line.address % kWindowBytes + std::countr_zero(line.words) * kWordBytes;
    if (allocation_ == nullptr || address - allocation_->address >= allocation_->padded_size) {
      allocation_ = block_.find_allocation(address);
    }
    // An access outside every allocation is about to fault.
    if (allocation_ != nullptr) line.address += allocation_->physical - allocation_->address;
  }
  // Only physical addresses are the same on every run.
  footprint.l1_passes += coalescer.l1_passes(lanes, lines);
  if (site.traits.gathers) {
    Coalescer::merge_lines(stream.lines, footprint.first_line);
    footprint.l1_passes = stream.lines.size() - footprint.first_line;
  }
}

void Feed::record_local(const Lanes& lanes, unsigned warp, Stream& stream,
                        Footprint& footprint) const {
  const uint64_t stack = round_up(context_.launch.kernel->local_bytes().count() + 1, kWordBytes);
  const uint64_t base =
      kStackSpace + (uint64_t{slot_} * block_.warp_count() + warp) * stack * kWarpSize;
  exec::PerLane<uint64_t> addresses{};
  for (unsigned offset = 0; offset < lanes.bytes; offset += kWordBytes) {
    for (const unsigned lane : exec::each_lane(lanes.mask)) {
      const uint64_t word = (lanes.addresses[lane] + offset) / kWordBytes;
      addresses[lane] = base + (word * kWarpSize + lane) * kWordBytes;
    }
    const Lanes words{addresses, lanes.mask, kWordBytes};
    const size_t first = stream.lines.size();
    context_.coalescer.coalesce(words, stream.lines);
    footprint.l1_passes +=
        context_.coalescer.l1_passes(words, std::span(stream.lines).subspan(first));
  }
}

void Feed::on_barrier_arrival(exec::Warp& warp, const exec::Op& op, unsigned barrier) {
  uint32_t& open = open_meetings_[barrier];
  if (open == ptx::kNone) {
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
    Visit& arrival = add_visit(stream, site_of(op).region);
    arrival.meeting = open;
    arrival.waits = !site_of(op).only_arrives;
    ++meetings_[open].absent;
  }
  region_ = ptx::kNone;
}

void Feed::on_barrier_release(exec::Block& /*block*/, unsigned barrier, uint32_t /*arrived*/,
                              uint32_t /*released*/) {
  const uint32_t meeting = std::exchange(open_meetings_[barrier], ptx::kNone);
  if (meeting == ptx::kNone) return;
  meetings_[meeting].is_closed = true;
  release_if_complete(meeting);
}

void Feed::arrive(uint32_t index, const Visit& visit) {
  Meeting& meeting = meetings_[visit.meeting];
  --meeting.absent;
  meeting.latest = std::max(meeting.latest, now_);
  if (visit.waits) {
    streams_[index].is_held = true;
    meeting.waiting.push_back(index);
  }
  release_if_complete(visit.meeting);
}

void Feed::release_if_complete(uint32_t id) {
  Meeting& meeting = meetings_[id];
  if (!meeting.is_closed || meeting.absent != 0) return;
  const Cycle moment = std::max(meeting.latest, now_) + context_.gpu.unit.barrier_latency.count();
  for (const uint32_t index : meeting.waiting) {
    streams_[index].is_held = false;
    streams_[index].released_at = moment;
    released_.push_back(index);
  }
  meeting.waiting.clear();
  meeting.is_closed = false;
  meeting.latest = 0;
  spare_meetings_.push_back(id);
}

std::optional<Cycles> Feed::clock(exec::Warp& /*warp*/) { return Cycles(context_.epoch + now_); }

}  // namespace warpglass::timing
