#include "timing/memory_system.h"

#include <bit>
#include <cmath>
#include <utility>

#include "timing/prefetch.h"

namespace warpglass::timing {
namespace {

/// Marks the tag of a line that is a copy of another partition's.
constexpr uint32_t kCopy = 1U << 31;
/// A fill that seems further off than this is an old one whose time has wrapped round.
constexpr uint32_t kLongestFill = 1U << 24;

constexpr uint32_t kPendingReads = 16384;  ///< Of a group of units, at least.

unsigned bytes_of(Sectors sectors) { return count_of(sectors) * kSectorBytes; }

}  // namespace

MemorySystem::MemorySystem(const gpu::Description& gpu)
    : gpu_(gpu),
      pending_each_(std::bit_ceil(divide_rounding_up(kPendingReads, gpu.l2.slices))),
      lines_per_row_(gpu.dram.row.count() / gpu.l2.line.count()),
      most_dirty_lines_(std::lround(gpu.l2.dirty_share * gpu.l2.ways)) {
  // The L3 keeps the L2's lines, slice for slice.
  gpu::Cache l3 = gpu.l3;
  l3.line = gpu.l2.line;
  slices_.reserve(gpu.l2.slices);
  for (unsigned slice = 0; slice < gpu.l2.slices; ++slice) {
    slices_.push_back({{Cache(gpu.l2, gpu.l2.size / gpu.l2.slices, arena_.get())},
                       {Cache(l3, l3.size / gpu.l2.slices, arena_.get())},
                       DramChannel(gpu, gpu.clock)});
  }
  pending_.resize(size_t{gpu.l2.slices} * pending_each_ * gpu.l2.merging_groups);
  if (gpu.cluster_cache.size > Bytes(0)) {
    clusters_.assign(divide_rounding_up(gpu.units, gpu.units_per_cluster),
                     {Cache(gpu.cluster_cache, gpu.cluster_cache.size)});
  }
}

void MemorySystem::start_launch(bool is_cold, Megahertz clock) {
  Cycle latest_fill = 0;
  const auto restart = [&](Level& level) {
    latest_fill = std::max(latest_fill, std::exchange(level.latest_fill, 0));
    level.port = {};
    level.sectors = level.hits = 0;
  };
  from_host_ = to_host_ = {};
  host_bytes_ = 0;
  cycles_per_nanosecond_ = clock.count() / 1e3;
  const DramChannel idle(gpu_, clock);
  // The L2 keeps its own pace when the units slow down.
  turn_cycles_ = static_cast<double>(gpu_.l2.request.count()) * gpu_.l2.slices /
                 gpu_.l2.bytes_per_clock * (clock / gpu_.clock);
  for (Slice& slice : slices_) {
    restart(slice.l2);
    restart(slice.l3);
    slice.write_port = slice.far_link = slice.atomic_unit = {};
    slice.drained_at = 0;
    slice.channel = idle;
    slice.changed_words = {};
    if (!is_cold) continue;
    slice.l2.cache.clear();
    slice.l3.cache.clear();
  }
  for (Level& cluster : clusters_) {
    restart(cluster);
    cluster.cache.clear();
  }
  epoch_ += latest_fill + 1;
}

Cycle MemorySystem::drained_at() const {
  Cycle moment = 0;
  for (const Slice& slice : slices_) moment = std::max(moment, slice.drained_at);
  return moment;
}

Cycle MemorySystem::least_latency() const {
  const Cycles l2 = gpu_.l2.latency;
  return (clusters_.empty() ? l2 : std::min(l2, gpu_.cluster_cache.latency)).count();
}

Cycle MemorySystem::time_to_fill(const Cache::Line& line, Cycle now) const {
  const uint32_t left = line.fill - static_cast<uint32_t>(epoch_ + now);
  return line.valid != 0 && left < kLongestFill ? left : 0;
}

void MemorySystem::set_fill(Level& level, Cache::Line& line, Cycle now, Cycle delay) {
  const Cycle moment = now + std::max(delay, time_to_fill(line, now));
  line.fill = epoch_ + moment;
  level.latest_fill = std::max(level.latest_fill, moment);
}

void MemorySystem::route(Request& request) const {
  const gpu::L2& l2 = gpu_.l2;
  const uint64_t line = request.line.address >> std::countr_zero(l2.line.count());
  const uint32_t row = line >> std::countr_zero(lines_per_row_);
  // There is one link to the host, which counts as a part of the first slice.
  const bool crosses_link = request.line.is_on_host && gpu_.host.pcie_generation != 0;
  request.slice = crosses_link ? 0 : spread(row, l2.slices);
  request.tag = (row / l2.slices * lines_per_row_ + (line & (lines_per_row_ - 1))) & ~kCopy;
}

unsigned MemorySystem::near_slice(const Request& request) const {
  const unsigned partitions = gpu_.l2.partitions;
  if (partitions == 1) return request.slice;
  return request.slice - request.slice % partitions + request.unit % partitions;
}

MemorySystem::Place MemorySystem::locate(const Request& request) {
  return {slices_[request.slice], slices_[near_slice(request)], request.tag};
}

size_t MemorySystem::pending_place(const Request& request) const {
  const unsigned groups = gpu_.l2.merging_groups;
  const uint32_t place = scramble(request.line.address / kWindowBytes) & (pending_each_ - 1);
  return (size_t{request.slice} * pending_each_ + place) * groups + request.unit % groups;
}

void MemorySystem::prefetch(const Request& request) const {
  slices_[request.slice].l2.cache.prefetch(request.tag);
  if (request.kind != RequestKind::Read) return;
  if (!pending_.empty()) prefetch_from(&pending_[pending_place(request)]);
  if (const unsigned near = near_slice(request); near != request.slice)
    slices_[near].l2.cache.prefetch(request.tag | kCopy);
}

Cycle MemorySystem::serve(const Request& request) {
  Cycle latency = 0;
  if (request.line.is_on_host && gpu_.host.pcie_generation != 0) {
    latency = cross_host_link(request);
  } else if (request.kind == RequestKind::Read) {
    const bool may_stop_short = !clusters_.empty() && !request.is_coherent;
    latency = may_stop_short ? read_through_cluster(request) : read_merged(request);
  } else {
    latency = request.kind == RequestKind::Write ? write(request) : update(request);
    const Cycle travel = gpu_.l2.latency.count() + gpu_.l2.far_latency.count();
    Cycle& drained_at = slices_[request.slice].drained_at;
    drained_at = std::max(drained_at, request.departure + latency - travel);
  }
  return request.departure + latency;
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
  Slice& first = slices_.front();
  first.l2.count(request.line.sectors, 0);
  host_bytes_ += bytes_of(request.line.sectors);
  if (request.kind != RequestKind::Read) first.drained_at = std::max(first.drained_at, start);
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
  cluster.count(sectors, line.valid);
  if (const Sectors missing = widen(sectors & ~line.valid, figures.sector.count())) {
    Request onward = request;
    onward.line.sectors = missing;
    set_fill(cluster, line, now, read(onward));
    line.valid |= missing;
  }
  return std::max(queue + figures.latency.count(), time_to_fill(line, now));
}

/// A read joins one for the same sectors that another unit of its group still waits for.
Cycle MemorySystem::read_merged(const Request& request) {
  if (pending_.empty() || request.is_uncached) return read(request);
  const LineAccess& line = request.line;
  Pending& pending = pending_[pending_place(request)];
  const Cycle time_left = pending.answer - epoch_ - request.departure;
  if (pending.address == line.address && time_left > 0 && (line.sectors & ~pending.sectors) == 0)
    return std::max(time_left, gpu_.l2.latency.count());
  const Cycle latency = read(request);
  pending = {line.address, line.sectors, epoch_ + request.departure + latency};
  Cycle& latest_fill = slices_[request.slice].l2.latest_fill;
  latest_fill = std::max(latest_fill, request.departure + latency);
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

/// Reads wait for a write's lookup and its words, but not while its gaps are masked.
Cycle MemorySystem::take_write(Slice& slice, const LineAccess& line, Cycle now) {
  const double share =
      static_cast<double>(std::popcount(line.words) * sizeof(uint32_t)) / bytes_of(line.sectors);
  const double cycles = gpu_.l2.write_cost * turns_to_write(line) * turn_cycles_;
  return std::max(slice.write_port.reserve(now, cycles),
                  slice.l2.port.reserve(now, std::max(cycles * share, turn_cycles_))) -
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
    place.near.l2.count(sectors, copy.valid);
    if (const Sectors missing = widen(sectors & ~copy.valid, gpu_.l2.sector.count())) {
      const Cycle far = std::max({take_turns(place.home, missing, 1, now),
                                  cross(place, missing, now), read_home(place, missing, now)});
      set_fill(place.near.l2, copy, now, far + gpu_.l2.far_latency.count());
      take_turns(place.near, missing, gpu_.l2.fill_cost, now);
      copy.valid |= missing;
    }
    delay = std::max(delay, time_to_fill(copy, now));
  }
  return delay + gpu_.l2.latency.count();
}

Cycle MemorySystem::read_home(const Place& place, Sectors sectors, Cycle now) {
  if (!place.home.l2.cache.exists()) {
    place.home.l2.count(sectors, 0);
    return read_below(place.home, place.tag, sectors, now);
  }
  Cycle delay = 0;
  Cache::Line& line = use(place.home, place.tag, now, delay);
  place.home.l2.count(sectors, line.valid);
  const uint64_t fetch = std::min(std::max(gpu_.l2.fetch, gpu_.l2.sector), gpu_.l2.line).count();
  if (const Sectors missing = widen(sectors & ~line.valid, fetch) & ~line.valid) {
    set_fill(place.home.l2, line, now, read_below(place.home, place.tag, missing, now));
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
  slice.l3.count(sectors, line.valid);
  if (const Sectors missing = sectors & ~line.valid) {
    set_fill(slice.l3, line, now, slice.channel.read(row_of(tag), bytes_of(missing), now));
    line.valid |= missing;
  }
  const Cycles beyond_l2 = std::max(gpu_.l3.latency - gpu_.l2.latency, Cycles(0));
  return std::max(queue, time_to_fill(line, now)) + beyond_l2.count();
}

Cycle MemorySystem::write_back(Slice& slice, uint32_t tag, const Cache::Line& line, Cycle now) {
  if (slice.l3.cache.exists()) {
    const Cache::Lookup found = slice.l3.cache.use(tag);
    if (found.line.valid == 0) set_fill(slice.l3, found.line, now, 0);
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
  Cache::Line* const oldest = slice.l2.cache.surplus_dirty_line(line, most_dirty_lines_);
  if (oldest == nullptr) return 0;
  const Cycle delay = write_back(slice, slice.l2.cache.tag_of(*oldest), *oldest, now);
  oldest->valid |= std::exchange(oldest->dirty, 0);
  return delay;
}

Cycle MemorySystem::write(const Request& request) {
  const Place place = locate(request);
  const Cycle now = request.departure;
  const Sectors sectors = request.line.sectors;
  // Each partition that it passes counts a hit.
  place.home.l2.count(sectors, sectors);
  if (place.is_far()) place.near.l2.count(sectors, sectors);
  Cycle delay = take_write(place.home, request.line, now);
  if (place.is_far()) delay = std::max(delay, take_write(place.near, request.line, now));
  if (gpu_.l2.write_back && place.home.l2.cache.exists()) {
    Cache::Line& line = use(place.home, place.tag, now, delay);
    if (line.valid == 0) set_fill(place.home.l2, line, now, 0);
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
  // A slice changes a sector in each turn, but must finish with a word before it changes it again.
  // Meanwhile it serves other requests.
  const LineAccess& line = request.line;
  const double interval = request.kind == RequestKind::FloatAtomic ? gpu_.l2.float_atomic_interval
                                                                   : gpu_.l2.atomic_interval;
  const double turns = count_of(sectors) * turn_cycles_;
  Resource& words = home.changed_words[scramble(place.tag + scramble(line.words)) % kChangedWords];
  Cycle delay =
      std::max({words.reserve(now, (line.most_repeats + 1) * interval),
                home.atomic_unit.reserve(now, line.repeats * gpu_.l2.atomic_interval + turns),
                home.l2.port.reserve(now, turns)}) -
      now;
  delay = std::max(delay, read_home(place, sectors, now));
  if (gpu_.l2.write_back && home.l2.cache.exists()) {
    delay = std::max(delay, make_dirty(home, *home.l2.cache.peek(place.tag), sectors, now));
  } else {
    write_back(home, place.tag, {.valid = sectors, .dirty = sectors}, now);
  }
  if (place.is_far()) {
    place.near.l2.count(sectors, sectors);
    delay = std::max(delay, take_turns(place.near, sectors, 1, now)) + gpu_.l2.far_latency.count();
  }
  return delay + gpu_.l2.latency.count();
}

MemoryCounts MemorySystem::counts() const {
  const double background = gpu_.l2.background_sectors;
  MemoryCounts counts{.l2_sectors = background, .l2_hits = background};
  const auto add = [](const Level& level, double& sectors, double& hits) {
    sectors += static_cast<double>(level.sectors);
    hits += static_cast<double>(level.hits);
  };
  for (const Level& cluster : clusters_) add(cluster, counts.cluster_sectors, counts.cluster_hits);
  counts.host_bytes = static_cast<double>(host_bytes_);
  counts.host_busy = std::max(from_host_.busy(), to_host_.busy());
  const double share = 1.0 / static_cast<double>(slices_.size());
  for (const Slice& slice : slices_) {
    add(slice.l2, counts.l2_sectors, counts.l2_hits);
    add(slice.l3, counts.l3_sectors, counts.l3_hits);
    counts.dram_read_bytes += static_cast<double>(slice.channel.read_bytes);
    counts.dram_write_bytes += static_cast<double>(slice.channel.written_bytes);
    counts.rows_opened += static_cast<double>(slice.channel.rows_opened);
    counts.l2_busy += std::max({slice.l2.port.busy(), slice.write_port.busy(),
                                slice.far_link.busy(), slice.l3.port.busy()}) *
                      share;
    counts.dram_busy += slice.channel.busy() * share;
    counts.atomic_busy = std::max(counts.atomic_busy, slice.atomic_unit.busy());
    for (const Resource& words : slice.changed_words)
      counts.atomic_busy = std::max(counts.atomic_busy, words.busy());
  }
  return counts;
}

}  // namespace warpglass::timing
