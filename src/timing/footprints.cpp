#include "timing/footprints.h"

#include <bit>
#include <cmath>
#include <utility>

#include "exec/kernel.h"

namespace warpglass::timing {
namespace {

using exec::kWarpSize;

/// Stacks lie above any allocation, word by word across the lanes, as hardware interleaves them.
constexpr uint64_t kStackSpace = uint64_t{3} << 37;
constexpr unsigned kWordBytes = 4;

uint16_t add_up_to_limit(uint16_t count, uint64_t more) {
  return static_cast<uint16_t>(std::min<uint64_t>(count + more, UINT16_MAX));
}

/// Makes one request for the lower halves of a line's sectors, and one for the upper.
void split_sectors(LineList& lines, size_t first) {
  constexpr uint32_t kLowerHalves = 0x0f0f0f0f;
  for (size_t index = first, end = lines.size(); index < end; ++index) {
    LineAccess upper = lines[index];
    upper.words &= ~kLowerHalves;
    if (upper.words == 0 || upper.words == lines[index].words) continue;
    lines[index].words &= kLowerHalves;
    lines.push_back(upper);
  }
}

}  // namespace

void FootprintRecorder::record(const machine::Site& site, const exec::Access& access, unsigned warp,
                               Stream& stream, uint32_t index) {
  const unsigned bytes = site.merged_bytes != 0 ? site.merged_bytes : access.bytes;
  const Lanes lanes{access.addresses, access.lanes & stream.lanes, bytes, access.stride};
  Footprint& footprint = stream.footprints[index];
  const bool is_ideal = relief_ != nullptr && !relief_->ideal_sites.empty() &&
                        relief_->ideal_sites[&site - sites_.data()];
  if (access.owner != nullptr) return record_remote(lanes, access.kind, footprint);
  if (access.space == ptx::Space::Shared) {
    if (site.traits.gathers && gathering_ != std::pair(&stream, index)) {
      finish_gathering();
      gathering_ = {&stream, index};
    }
    record_shared(site, lanes, access.kind, footprint);
    if (site.traits.retries) record_contended_words(lanes, stream, footprint);
    if (is_ideal) footprint.shared_passes -= std::exchange(footprint.conflicts, 0);
    return;
  }
  if (footprint.line_count == 0) footprint.first_line = stream.lines.size();
  if (footprint.first_line + footprint.line_count != stream.lines.size()) return;
  if (access.space == ptx::Space::Local) {
    record_local(lanes, warp, stream, footprint);
  } else if (access.space == ptx::Space::Global || access.space == ptx::Space::Const) {
    record_global(lanes, access.kind, site, stream, footprint);
  }
  footprint.line_count = stream.lines.size() - footprint.first_line;
  footprint.bytes += bytes * count_lanes(lanes.mask);
  if (is_ideal && footprint.line_count != 0) make_ideal(access.kind, stream, footprint);
}

void FootprintRecorder::make_ideal(exec::AccessKind kind, Stream& stream, Footprint& footprint) {
  const std::span<LineAccess> lines = std::span(stream.lines).subspan(footprint.first_line);
  if (kind == exec::AccessKind::Atomic) {
    for (LineAccess& line : lines) line.repeats = line.most_repeats = 0;
    if (std::exchange(combined_block_, block_->index()) != block_->index()) return;
    footprint = {.shared_passes = 1};
    return stream.lines.resize(stream.lines.size() - lines.size());
  }
  // As if the array were transposed: the word that the lanes are at chooses among their lines, so
  // that a kernel which comes back for the other words still covers all of them.
  const size_t count = divide_rounding_up(footprint.bytes, kWindowBytes);
  if (count >= lines.size()) return;
  const size_t lane_words = std::max<size_t>(footprint.bytes / kWarpSize / kWordBytes, 1);
  const size_t first = std::countr_zero(lines.front().words) / lane_words * count % lines.size();
  std::ranges::rotate(lines, lines.begin() + static_cast<ptrdiff_t>(first));
  LineList whole;
  for (size_t index = 0; index < count; ++index) {
    const uint64_t start = lines[index].address - lines[index].address % kWindowBytes;
    coalescer_.add_range(
        start, std::min<uint64_t>(footprint.bytes - index * kWindowBytes, kWindowBytes), whole);
  }
  stream.lines.resize(footprint.first_line);
  stream.lines.insert(stream.lines.end(), whole.begin(), whole.end());
  footprint.line_count = whole.size();
  footprint.l1_passes = count;
}

void FootprintRecorder::record(const exec::RangeAccess& access, Stream& stream, uint32_t index) {
  Footprint& footprint = stream.footprints[index];
  if (access.is_tensor_map) {
    footprint.reads_map = true;
    return;
  }
  uint64_t bytes = 0;
  for (const exec::Range& range : access.ranges) bytes += range.bytes;
  if (access.owner != nullptr) {
    footprint.remote_sectors = add_up_to_limit(footprint.remote_sectors, bytes / kSectorBytes);
  }
  if (access.space == ptx::Space::Shared) {
    footprint.shared_passes =
        add_up_to_limit(footprint.shared_passes, divide_rounding_up(bytes, kWindowBytes));
  }
  if (access.space != ptx::Space::Global) return;
  if (footprint.line_count == 0) footprint.first_line = stream.lines.size();
  const size_t first = stream.lines.size();
  for (const exec::Range& range : access.ranges)
    coalescer_.add_range(range.address, range.bytes, stream.lines);
  make_physical(std::span(stream.lines).subspan(first));
  footprint.line_count = add_up_to_limit(0, stream.lines.size() - footprint.first_line);
  footprint.bytes += bytes;
  footprint.writes_global |= access.kind != exec::AccessKind::Load;
}

void FootprintRecorder::finish() {
  finish_gathering();
  allocation_ = nullptr;
}

void FootprintRecorder::record_remote(const Lanes& lanes, exec::AccessKind kind,
                                      Footprint& footprint) const {
  LineList lines;
  Coalescer::merge_lanes(lanes, kWindowBytes, lines);
  double sectors = 0;
  for (const LineAccess& line : lines) sectors += count_of(line.sectors);
  if (kind == exec::AccessKind::Atomic) sectors *= gpu_.unit_network.atomic_cost;
  footprint.remote_sectors = add_up_to_limit(footprint.remote_sectors, std::lround(sectors));
}

void FootprintRecorder::make_physical(std::span<LineAccess> lines) {
  for (LineAccess& line : lines) {
    const uint64_t address =
        line.address - line.address % kWindowBytes + std::countr_zero(line.words) * kWordBytes;
    if (allocation_ == nullptr || address - allocation_->address >= allocation_->padded_size) {
      allocation_ = block_->find_allocation(address);
    }
    // An access outside every allocation is about to fault.
    if (allocation_ == nullptr) continue;
    line.address += allocation_->physical - allocation_->address;
    line.is_on_host =
        is_among(allocation_->kind, exec::MemoryKind::Pinned, exec::MemoryKind::Registered);
  }
}

void FootprintRecorder::record_shared(const machine::Site& site, const Lanes& lanes,
                                      exec::AccessKind kind, Footprint& footprint) {
  if (site.traits.gathers) {
    for (const unsigned lane : exec::each_lane(lanes.mask)) {
      for (unsigned offset = 0; offset < lanes.bytes; offset += kWordBytes) {
        gathered_words_.push_back((lanes.addresses[lane] + offset) / kWordBytes);
      }
    }
    return;
  }
  const bool serialises = kind == exec::AccessKind::Atomic && !site.traits.aggregated;
  const BankPasses cost = banks_->passes(coalescer_, &site - sites_.data(), lanes, serialises);
  footprint.shared_passes += cost.passes;
  footprint.conflicts += cost.conflicts;
}

/// The words that a compare-and-swap loop changes, each with its further lanes.
void FootprintRecorder::record_contended_words(const Lanes& lanes, Stream& stream,
                                               Footprint& footprint) const {
  footprint.first_line = stream.lines.size();
  for (const unsigned lane : exec::each_lane(lanes.mask)) {
    const uint64_t address = uint64_t{number_} << 32 | lanes.addresses[lane];
    const auto words = std::span(stream.lines).subspan(footprint.first_line);
    const auto word = std::ranges::find(words, address, &LineAccess::address);
    if (word == words.end()) {
      stream.lines.push_back({address, lanes.bytes > kWordBytes ? 0b11U : 0b1U});
    } else {
      ++word->repeats;
    }
  }
  footprint.line_count = stream.lines.size() - footprint.first_line;
}

void FootprintRecorder::finish_gathering() {
  const auto [stream, index] = std::exchange(gathering_, {});
  if (stream == nullptr) return;
  const BankPasses cost = coalescer_.shared_passes(gathered_words_);
  stream->footprints[index].shared_passes = cost.passes;
  stream->footprints[index].conflicts = cost.conflicts;
  gathered_words_.clear();
}

void FootprintRecorder::record_global(const Lanes& lanes, exec::AccessKind kind,
                                      const machine::Site& site, Stream& stream,
                                      Footprint& footprint) {
  const size_t first = stream.lines.size();
  if (site.is_cached_apart) {
    const unsigned line = gpu_.constant_cache.line.count();
    Coalescer::merge_lanes(lanes, std::min(line, coalescer_.line_bytes()), stream.lines);
  } else {
    coalescer_.coalesce(lanes, stream.lines);
  }
  const std::span<LineAccess> lines = std::span(stream.lines).subspan(first);
  if (kind == exec::AccessKind::Atomic && !site.traits.aggregated) {
    coalescer_.count_repeats(lanes, lines);
  }
  make_physical(lines);
  // Only physical addresses are the same on every run.
  footprint.l1_passes += coalescer_.l1_passes(lanes, lines);
  if (site.traits.gathers) {
    Coalescer::merge_lines(stream.lines, footprint.first_line);
    if (site.traits.halves_sectors) split_sectors(stream.lines, footprint.first_line);
    footprint.l1_passes = stream.lines.size() - footprint.first_line;
  }
}

void FootprintRecorder::record_local(const Lanes& lanes, unsigned warp, Stream& stream,
                                     Footprint& footprint) const {
  const uint64_t stack = round_up(block_->launch().kernel->local_bytes().count() + 1, kWordBytes);
  const uint64_t base =
      kStackSpace + (uint64_t{number_} * block_->warp_count() + warp) * stack * kWarpSize;
  exec::PerLane<uint64_t> addresses{};
  for (unsigned offset = 0; offset < lanes.bytes; offset += kWordBytes) {
    for (const unsigned lane : exec::each_lane(lanes.mask)) {
      const uint64_t word = (lanes.addresses[lane] + offset) / kWordBytes;
      addresses[lane] = base + (word * kWarpSize + lane) * kWordBytes;
    }
    const Lanes words{addresses, lanes.mask, kWordBytes};
    const size_t first = stream.lines.size();
    coalescer_.coalesce(words, stream.lines);
    footprint.l1_passes += coalescer_.l1_passes(words, std::span(stream.lines).subspan(first));
  }
}

}  // namespace warpglass::timing
