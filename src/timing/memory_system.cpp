#include "timing/memory_system.h"

#include <bit>
#include <cmath>
#include <utility>

namespace warpglass::timing {
namespace {

/// Marks the tag of a line that is a copy of another partition's.
constexpr uint32_t kCopy = 1U << 31;
/// A fill that seems further off than this is an old one whose time has wrapped round.
constexpr uint32_t kLongestFill = 1U << 24;

constexpr uint32_t kPendingReads = 16384;

unsigned bytes_of(Sectors sectors) { return count_of(sectors) * kSectorBytes; }

}  // namespace

MemorySystem::MemorySystem(const gpu::Description& gpu)
    : gpu_(gpu),
      lines_per_row_(gpu.dram.row.count() / gpu.l2.line.count()),
      most_dirty_lines_(std::lround(gpu.l2.dirty_share * gpu.l2.ways)) {
  // The L3 keeps the L2's lines, slice for slice.
  gpu::Cache l3 = gpu.l3;
  l3.line = gpu.l2.line;
  slices_.assign(gpu.l2.slices, {{Cache(gpu.l2, gpu.l2.size / gpu.l2.slices)},
                                 {Cache(l3, l3.size / gpu.l2.slices)},
                                 DramChannel(gpu, gpu.clock)});
  if (gpu.cluster_cache.size > Bytes(0)) {
    clusters_.assign(divide_rounding_up(gpu.units, gpu.units_per_cluster),
                     {Cache(gpu.cluster_cache, gpu.cluster_cache.size)});
  }
}

void MemorySystem::start_launch(bool is_cold, Megahertz clock) {
  epoch_ += std::exchange(latest_fill_, 0) + 1;
  drained_at_ = 0;
  const double background = gpu_.l2.background_sectors;
  counts_ = {.l2_sectors = background, .l2_hits = background};
  from_host_ = to_host_ = {};
  pending_.assign(size_t{gpu_.l2.merging_groups} * kPendingReads, {});
  cycles_per_nanosecond_ = clock.count() / 1e3;
  const DramChannel idle(gpu_, clock);
  // The L2 keeps its own pace when the units slow down.
  turn_cycles_ = static_cast<double>(gpu_.l2.request.count()) * gpu_.l2.slices /
                 gpu_.l2.bytes_per_clock * (clock / gpu_.clock);
  for (Slice& slice : slices_) {
    slice.l2.port = slice.write_port = slice.l3.port = slice.far_link = {};
    slice.channel = idle;
    slice.atomic_busy = 0;
    slice.last_atomic = 0;
    if (!is_cold) continue;
    slice.l2.cache.clear();
    slice.l3.cache.clear();
  }
  for (Level& cluster : clusters_) {
    cluster.port = {};
    cluster.cache.clear();
  }
}

Cycle MemorySystem::least_latency() const {
  const Cycles l2 = gpu_.l2.latency;
  return (clusters_.empty() ? l2 : std::min(l2, gpu_.cluster_cache.latency)).count();
}

Cycle MemorySystem::time_to_fill(const Cache::Line& line, Cycle now) const {
  const uint32_t left = line.fill - static_cast<uint32_t>(epoch_ + now);
  return line.valid != 0 && left < kLongestFill ? left : 0;
}

void MemorySystem::set_fill(Cache::Line& line, Cycle now, Cycle delay) {
  const Cycle moment = now + std::max(delay, time_to_fill(line, now));
  line.fill = epoch_ + moment;
  latest_fill_ = std::max(latest_fill_, moment);
}

MemorySystem::Place MemorySystem::locate(const Request& request) {
  const gpu::L2& l2 = gpu_.l2;
  const uint64_t line = request.line.address >> std::countr_zero(l2.line.count());
  const uint32_t row = line >> std::countr_zero(lines_per_row_);
  const uint32_t home = spread(row, l2.slices);
  const uint32_t tag = row / l2.slices * lines_per_row_ + (line & (lines_per_row_ - 1));
  const uint32_t near =
      l2.partitions == 1 ? home : home - home % l2.partitions + request.unit % l2.partitions;
  return {slices_[home], slices_[near], tag & ~kCopy};
}

void MemorySystem::serve(Request& request) {
  Cycle latency = 0;
  if (request.line.is_on_host && gpu_.host.pcie_generation != 0) {
    latency = cross_host_link(request);
  } else if (request.kind == RequestKind::Read) {
    const bool may_stop_short = !clusters_.empty() && !request.is_coherent;
    latency = may_stop_short ? read_through_cluster(request) : read_merged(request);
  } else {
    latency = request.kind == RequestKind::Write ? write(request) : update(request);
    const Cycle travel = gpu_.l2.latency.count() + gpu_.l2.far_latency.count();
    drained_at_ = std::max(drained_at_, request.departure + latency - travel);
  }
  request.answer = request.departure + latency;
}

/// The L2 keeps none of the host's memory. Each request is a packet, with a header.
Cycle MemorySystem::cross_host_link(const Request& request) {
  const gpu::HostLink& link = gpu_.host;
  const Cycle now = request.departure;
  const Bytes packet = Bytes(bytes_of(request.line.sectors)) + link.packet_header;
  const double payload =
      kWindowBytes / static_cast<double>(kWindowBytes + link.packet_header.count());
  const double cycles = duration_of(packet, link.bandwidth * link.efficiency).count() * payload *
                        cycles_per_nanosecond_;
  Cycle start = now;
  if (request.kind != RequestKind::Write) start = from_host_.reserve(now, cycles);
  if (request.kind != RequestKind::Read) start = std::max(start, to_host_.reserve(now, cycles));
  counts_.l2_sectors += count_of(request.line.sectors);
  counts_.host_bytes += bytes_of(request.line.sectors);
  if (request.kind != RequestKind::Read) drained_at_ = std::max(drained_at_, start);
  const auto trip = static_cast<Cycle>(link.access_latency.count() * cycles_per_nanosecond_);
  return start - now + gpu_.l2.latency.count() + (request.kind == RequestKind::Write ? 0 : trip);
}

Cycle MemorySystem::read_through_cluster(const Request& request) {
  const gpu::Cache& figures = gpu_.cluster_cache;
  const Cycle now = request.departure;
  const Sectors sectors = request.line.sectors;
  Level& cluster = clusters_[request.unit / gpu_.units_per_cluster];
  Cache::Line& line = cluster.cache.use(request.line.address / figures.line.count()).line;
  const Cycle queue = cluster.port.reserve(now, bytes_of(sectors) / figures.bytes_per_clock) - now;
  counts_.cluster_sectors += count_of(sectors);
  counts_.cluster_hits += count_of(sectors & line.valid);
  if (const Sectors missing = widen(sectors & ~line.valid, figures.sector.count())) {
    Request onward = request;
    onward.line.sectors = missing;
    set_fill(line, now, read(onward));
    line.valid |= missing;
  }
  return std::max(queue + figures.latency.count(), time_to_fill(line, now));
}

/// A read joins one for the same sectors that another unit of its group still waits for.
Cycle MemorySystem::read_merged(const Request& request) {
  if (pending_.empty() || request.is_uncached) return read(request);
  const LineAccess& line = request.line;
  const uint32_t place = scramble(line.address / kWindowBytes) % kPendingReads;
  Pending& pending = pending_[request.unit % gpu_.l2.merging_groups * kPendingReads + place];
  const bool is_on_its_way = pending.address == line.address && pending.answer > request.departure;
  if (is_on_its_way && (line.sectors & ~pending.sectors) == 0)
    return std::max(pending.answer - request.departure, gpu_.l2.latency.count());
  const Cycle latency = read(request);
  pending = {line.address, request.departure + latency, line.sectors};
  return latency;
}

unsigned MemorySystem::turns_for(Sectors sectors) const {
  const uint64_t bytes = gpu_.l2.request.count();
  return bytes_of(widen(sectors, bytes)) >> std::countr_zero(bytes);
}

/// A write that leaves gaps in its sectors has a mask to apply to each.
double MemorySystem::turns_to_write(const LineAccess& line) const {
  const bool is_masked = whole_sectors(line.words) != line.sectors;
  return is_masked ? 1 + gpu_.l2.masked_sector_cost * (count_of(line.sectors) - 1)
                   : turns_for(line.sectors);
}

Cycle MemorySystem::take_turns(Slice& slice, Sectors sectors, double cost, Cycle now) {
  return slice.l2.port.reserve(now, turns_for(sectors) * cost * turn_cycles_) - now;
}

/// Reads wait for the words of a write, but not while its gaps are masked.
Cycle MemorySystem::take_write(Slice& slice, const LineAccess& line, Cycle now) {
  const double share =
      static_cast<double>(std::popcount(line.words) * sizeof(uint32_t)) / bytes_of(line.sectors);
  const double cycles = gpu_.l2.write_cost * turns_to_write(line) * turn_cycles_;
  return std::max(slice.write_port.reserve(now, cycles),
                  slice.l2.port.reserve(now, cycles * share)) -
         now;
}

Cycle MemorySystem::cross(const Place& place, Sectors sectors, Cycle now) {
  const double rate = gpu_.l2.far_bytes_per_clock / gpu_.l2.slices;
  return rate == 0 ? 0 : place.home.far_link.reserve(now, bytes_of(sectors) / rate) - now;
}

Cache::Line& MemorySystem::use(Slice& slice, uint32_t tag, Cycle now, Cycle& delay) {
  const Cache::Lookup found = slice.l2.cache.use(tag);
  if (found.evicted.dirty != 0) {
    delay = std::max(delay, write_back(slice, found.evicted_tag, found.evicted, now));
  }
  return found.line;
}

Cycle MemorySystem::read(const Request& request) {
  const Place place = locate(request);
  const Cycle now = request.departure;
  const Sectors sectors = request.line.sectors;
  Cycle delay = take_turns(place.near, sectors, 1, now);
  if (request.is_uncached) {
    delay = std::max(delay, read_below(place.home, place.tag, sectors, now));
  } else if (!place.is_far()) {
    delay = std::max(delay, read_home(place, sectors, now));
  } else {
    Cache::Line& copy = use(place.near, place.tag | kCopy, now, delay);
    counts_.l2_sectors += count_of(sectors);
    counts_.l2_hits += count_of(sectors & copy.valid);
    if (const Sectors missing = widen(sectors & ~copy.valid, gpu_.l2.sector.count())) {
      const Cycle far = std::max({take_turns(place.home, missing, 1, now),
                                  cross(place, missing, now), read_home(place, missing, now)});
      set_fill(copy, now, far + gpu_.l2.far_latency.count());
      take_turns(place.near, missing, gpu_.l2.fill_cost, now);
      copy.valid |= missing;
    }
    delay = std::max(delay, time_to_fill(copy, now));
  }
  return delay + gpu_.l2.latency.count();
}

Cycle MemorySystem::read_home(const Place& place, Sectors sectors, Cycle now) {
  counts_.l2_sectors += count_of(sectors);
  if (!place.home.l2.cache.exists()) return read_below(place.home, place.tag, sectors, now);
  Cycle delay = 0;
  Cache::Line& line = use(place.home, place.tag, now, delay);
  counts_.l2_hits += count_of(sectors & line.valid);
  const uint64_t fetch = std::min(std::max(gpu_.l2.fetch, gpu_.l2.sector), gpu_.l2.line).count();
  if (const Sectors missing = widen(sectors & ~line.valid, fetch) & ~line.valid) {
    set_fill(line, now, read_below(place.home, place.tag, missing, now));
    take_turns(place.home, missing, gpu_.l2.fill_cost, now);
    line.valid |= missing;
  }
  return std::max(delay, time_to_fill(line, now));
}

Cycle MemorySystem::read_below(Slice& slice, uint32_t tag, Sectors sectors, Cycle now) {
  if (!slice.l3.cache.exists()) return slice.channel.read(row_of(tag), bytes_of(sectors), now);
  const Cache::Lookup found = slice.l3.cache.use(tag);
  if (found.evicted.dirty != 0) {
    slice.channel.write(row_of(found.evicted_tag), bytes_of(found.evicted.dirty), now);
  }
  Cache::Line& line = found.line;
  const double rate = gpu_.l3.bytes_per_clock / gpu_.l2.slices;
  const Cycle queue = slice.l3.port.reserve(now, bytes_of(sectors) / rate) - now;
  counts_.l3_sectors += count_of(sectors);
  counts_.l3_hits += count_of(sectors & line.valid);
  if (const Sectors missing = sectors & ~line.valid) {
    set_fill(line, now, slice.channel.read(row_of(tag), bytes_of(missing), now));
    line.valid |= missing;
  }
  const Cycles beyond_l2 = std::max(gpu_.l3.latency - gpu_.l2.latency, Cycles(0));
  return std::max(queue, time_to_fill(line, now)) + beyond_l2.count();
}

Cycle MemorySystem::write_back(Slice& slice, uint32_t tag, const Cache::Line& line, Cycle now) {
  if (slice.l3.cache.exists()) {
    const Cache::Lookup found = slice.l3.cache.use(tag);
    if (found.line.valid == 0) set_fill(found.line, now, 0);
    found.line.valid |= line.dirty;
    found.line.dirty |= line.dirty;
    const double rate = gpu_.l3.bytes_per_clock / gpu_.l2.slices;
    const Cycle queue = slice.l3.port.reserve(now, bytes_of(line.dirty) / rate) - now;
    if (found.evicted.dirty == 0) return queue;
    return std::max(
        queue, slice.channel.write(row_of(found.evicted_tag), bytes_of(found.evicted.dirty), now));
  }
  // Memory with error correction is written in whole sectors, so the rest must be read first.
  if (const Sectors partial = line.dirty & ~line.valid) {
    slice.channel.read(row_of(tag), bytes_of(partial), now);
  }
  return slice.channel.write(row_of(tag), bytes_of(line.dirty), now);
}

/// Also cleans the set's oldest dirty line if there are too many.
Cycle MemorySystem::make_dirty(Slice& slice, Cache::Line& line, Sectors sectors, Cycle now) {
  const bool was_dirty = line.dirty != 0;
  line.dirty |= sectors;
  if (was_dirty || most_dirty_lines_ >= gpu_.l2.ways) return 0;
  Cache::Line* oldest = &line;
  unsigned dirty_lines = 0;
  for (Cache::Line& other : slice.l2.cache.set_of(line)) {
    if (other.dirty == 0) continue;
    ++dirty_lines;
    if (other.rank < oldest->rank) oldest = &other;
  }
  if (dirty_lines <= most_dirty_lines_) return 0;
  const Cycle delay = write_back(slice, slice.l2.cache.tag_of(*oldest), *oldest, now);
  oldest->valid |= std::exchange(oldest->dirty, 0);
  return delay;
}

Cycle MemorySystem::write(const Request& request) {
  const Place place = locate(request);
  const Cycle now = request.departure;
  const Sectors sectors = request.line.sectors;
  // Each partition that it passes counts a hit.
  const unsigned lookups = count_of(sectors) * (place.is_far() ? 2 : 1);
  counts_.l2_sectors += lookups;
  counts_.l2_hits += lookups;
  Cycle delay = take_write(place.home, request.line, now);
  if (place.is_far()) delay = std::max(delay, take_write(place.near, request.line, now));
  if (gpu_.l2.write_back && place.home.l2.cache.exists()) {
    Cache::Line& line = use(place.home, place.tag, now, delay);
    if (line.valid == 0) set_fill(line, now, 0);
    line.written_words |= request.line.words;
    line.valid |= whole_sectors(line.written_words);
    delay = std::max(delay, make_dirty(place.home, line, sectors, now));
  } else {
    const Cache::Line masked{.valid = sectors, .dirty = sectors};
    delay = std::max(delay, write_back(place.home, place.tag, masked, now));
  }
  return delay + (gpu_.l2.latency + (place.is_far() ? gpu_.l2.far_latency : Cycles(0))).count();
}

Cycle MemorySystem::update(const Request& request) {
  const Place place = locate(request);
  Slice& home = place.home;
  const Cycle now = request.departure;
  const Sectors sectors = request.line.sectors;
  // A slice changes a sector in each turn, but must finish with one before it changes it again.
  const uint64_t sector = request.line.address + sectors;
  const bool follows_itself =
      std::exchange(home.last_atomic, sector) == sector && count_of(sectors) == 1;
  const double interval = request.kind == RequestKind::FloatAtomic ? gpu_.l2.float_atomic_interval
                                                                   : gpu_.l2.atomic_interval;
  // The sectors of a line take turns, which hides the longer wait of floating-point sums.
  const double repeating = std::max(request.line.repeats * gpu_.l2.atomic_interval,
                                    request.line.most_repeats * interval);
  const double work = repeating + (follows_itself ? interval : count_of(sectors) * turn_cycles_);
  home.atomic_busy += work;
  Cycle delay = home.l2.port.reserve(now, work) - now;
  delay = std::max(delay, read_home(place, sectors, now));
  if (gpu_.l2.write_back && home.l2.cache.exists()) {
    delay = std::max(delay, make_dirty(home, *home.l2.cache.peek(place.tag), sectors, now));
  } else {
    write_back(home, place.tag, {.valid = sectors, .dirty = sectors}, now);
  }
  if (place.is_far()) {
    counts_.l2_sectors += count_of(sectors);
    counts_.l2_hits += count_of(sectors);
    delay = std::max(delay, take_turns(place.near, sectors, 1, now)) + gpu_.l2.far_latency.count();
  }
  return delay + gpu_.l2.latency.count();
}

MemoryCounts MemorySystem::counts() const {
  MemoryCounts counts = counts_;
  counts.host_busy = std::max(from_host_.busy(), to_host_.busy());
  const double share = 1.0 / static_cast<double>(slices_.size());
  for (const Slice& slice : slices_) {
    counts.dram_read_bytes += static_cast<double>(slice.channel.read_bytes);
    counts.dram_write_bytes += static_cast<double>(slice.channel.written_bytes);
    counts.rows_opened += static_cast<double>(slice.channel.rows_opened);
    counts.l2_busy += std::max({slice.l2.port.busy(), slice.write_port.busy(),
                                slice.far_link.busy(), slice.l3.port.busy()}) *
                      share;
    counts.dram_busy += slice.channel.busy() * share;
    counts.atomic_busy = std::max(counts.atomic_busy, slice.atomic_busy);
  }
  return counts;
}

}  // namespace warpglass::timing
