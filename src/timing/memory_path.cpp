#include "timing/memory_path.h"

#include <bit>
#include <utility>

namespace warpglass::timing {
namespace {

using machine::Action;

constexpr size_t kSwappedWords = 1024;

Bytes l1_capacity(const gpu::Description& gpu, Bytes shared_in_use) {
  if (!gpu.shared.carved_from_l1) return gpu.l1.size / gpu.shared.ports;
  const uint64_t step = gpu.shared.carve_step.count();
  const uint64_t wanted = shared_in_use.count();
  const Bytes taken(wanted <= step / 2 ? step / 2 : round_up(wanted, step));
  return (gpu.l1.size - std::min(taken, gpu.shared.size)) / gpu.shared.ports;
}

}  // namespace

MemoryPath::MemoryPath(const gpu::Description& gpu, uint16_t unit, Bytes shared_in_use,
                       std::pmr::memory_resource* memory)
    : gpu_(gpu),
      unit_(unit),
      l1_(gpu.l1, l1_capacity(gpu, shared_in_use), memory),
      constants_(gpu.constant_cache, gpu.constant_cache.size, memory),
      translated_pages_(gpu.tlb.entries, UINT32_MAX),
      in_flight_limit_(std::max(gpu.path.requests_in_flight / gpu.shared.ports, 1U)),
      requests_(memory),
      answers_(std::bit_ceil(std::max<size_t>(2 * in_flight_limit_ + 256, kLongestQuantum + 1)),
               memory),
      waits_(memory) {}

MemoryPath::Timing MemoryPath::access(const machine::Operation& operation,
                                      const Footprint& footprint, std::span<const LineAccess> lines,
                                      Cycle now, Listener listener, OperationCounts& counts,
                                      int64_t& hits) {
  Timing timing{.accepted = now, .done = now + 1};
  const Action action = operation.action;
  if (action == Action::Mbarrier) {
    // It does not queue behind the operands of products.
    timing.done = now + gpu_.shared.latency.count();
    ++counts.shared_passes;
  } else if (footprint.shared_passes != 0 || operation.port == machine::kSharedPort) {
    // An access that every lane skips still takes its turn.
    use_banks(operation, footprint, now, timing, counts);
  }
  if (footprint.remote_sectors != 0) {
    const Cycle arrival = cross_to_unit(footprint.remote_sectors, timing.accepted);
    timing.accepted = std::max(timing.accepted, network_.free_at());
    timing.done = std::max(timing.done, arrival + gpu_.unit_network.latency.count() / 2);
  }
  if (operation.traits.retries) swap_words(footprint, lines, timing);
  const auto constant_interval = static_cast<double>(gpu_.unit.constant_interval.count());
  if (action == Action::ConstantLoad && lines.empty()) {
    // Parameters, and constants at fixed addresses, always hit.
    timing.accepted = constant_port_.reserve(now, constant_interval);
    timing.done = timing.accepted + gpu_.constant_cache.latency.count();
  }
  if (lines.empty() || operation.traits.retries) return timing;

  timing.went_far = true;
  const bool is_constant = action == Action::ConstantLoad && constants_.exists();
  Cycle latency = gpu_.l1.latency.count();
  if (is_constant) {
    // It serves one address at a time.
    unsigned words = 0;
    for (const LineAccess& line : lines) words += std::popcount(line.words);
    const double cycles =
        words * std::max(sizeof(uint32_t) / gpu_.constant_cache.bytes_per_clock, constant_interval);
    const bool is_operand = operation.traits.is_uniform && gpu_.unit.operand_cache > Bytes(0);
    timing.accepted = is_operand ? now : constant_port_.reserve(now, cycles);
    latency = is_operand ? 1 : gpu_.constant_cache.latency.count() + static_cast<Cycle>(cycles);
  } else if (action != Action::AsyncCopy || !gpu_.shared.uses_l1_path) {
    // An asynchronous copy has had its passes: what it fetches goes straight into the banks.
    timing.accepted = data_path_.reserve(now, footprint.l1_passes);
    latency += footprint.l1_passes - 1;
  }
  if (action == Action::Texture) {
    const double texels = std::min(gpu_.unit.wave_width, gpu::kWarpSize) * gpu_.shared.ports;
    timing.accepted =
        std::max(timing.accepted, texture_unit_.reserve(now, texels / gpu_.path.texels_per_clock));
    const Cycles skipped = operation.traits.is_indexed ? gpu_.path.sampler_latency : Cycles(0);
    latency = std::max(latency, (gpu_.path.texture_latency - skipped).count());
  }
  timing.done = std::max(timing.done, timing.accepted + latency);

  const bool is_plain = !is_constant && action != Action::Texture;
  const bool is_coherent = operation.traits.bypasses_l1 || (is_plain && !gpu_.path.caches_loads);
  const bool is_cached = l1_.exists() && !is_coherent;
  Cache* const cache = is_constant ? &constants_ : is_cached ? &l1_ : nullptr;
  const bool may_join = action == Action::Store && continues_stores(listener.id, now);
  for (const LineAccess& line : lines) {
    unsigned found = 0;
    if (action == Action::Store) {
      found = write(line, listener.id, may_join, timing);
    } else if (action == Action::Atomic) {
      const auto kind = operation.traits.is_float ? RequestKind::FloatAtomic : RequestKind::Atomic;
      await(send(line, kind, true, timing), listener, timing);
    } else if (operation.traits.local && is_cached && has_written(line)) {
      found = count_of(line.sectors);
    } else {
      found = read(cache, is_constant ? gpu_.constant_cache : gpu_.l1, line, is_coherent, listener,
                   timing);
    }
    if (is_constant) continue;
    hits += found;
    counts.sectors += count_of(line.sectors);
  }
  counts.bytes += footprint.bytes;
  return timing;
}

MemoryPath::Timing MemoryPath::transfer(RequestKind kind, std::span<const LineAccess> lines,
                                        Cycle now, Listener listener) {
  unsigned bytes = 0;
  for (const LineAccess& line : lines) bytes += count_of(line.sectors) * kSectorBytes;
  Timing timing{.accepted = now,
                .done = read_operands(divide_rounding_up(bytes, kWindowBytes), now)};
  const size_t first = requests_.size();
  for (const LineAccess& line : lines) await(send(line, kind, true, timing), listener, timing);
  if (!lines.empty()) timing.accepted = requests_[first].departure;
  return timing;
}

Cycle MemoryPath::read_operands(unsigned passes, Cycle now) {
  const auto cycles = static_cast<double>(passes * gpu_.shared.pass_interval.count());
  Resource& resource = gpu_.shared.uses_l1_path ? data_path_ : banks_;
  resource.reserve(now, cycles);
  shared_busy_ += cycles;
  return resource.free_at();
}

Cycle MemoryPath::cross_to_unit(unsigned sectors, Cycle now) {
  const gpu::UnitNetwork& network = gpu_.unit_network;
  network_.reserve(now, sectors * kSectorBytes * gpu_.shared.ports / network.bytes_per_clock);
  return network_.free_at() + network.latency.count() / 2;
}

void MemoryPath::use_banks(const machine::Operation& operation, const Footprint& footprint,
                           Cycle now, Timing& timing, OperationCounts& counts) {
  const gpu::SharedMemory& shared = gpu_.shared;
  const unsigned rounds = std::max<unsigned>(footprint.shared_passes, 1);
  // Each round loads again for the lanes that are left, and they still conflict.
  const unsigned reloads = std::min(footprint.conflicts * rounds / 2, 2 * rounds);
  const unsigned passes =
      operation.traits.retries ? rounds * shared.retry_passes + reloads : rounds;
  const Cycle cycles = passes * shared.pass_interval.count();
  Resource& resource = shared.uses_l1_path ? data_path_ : banks_;
  timing.accepted = resource.reserve(now, static_cast<double>(cycles));
  const Cycle round_trips = operation.traits.retries ? 2 * rounds : 1;
  timing.done = timing.accepted + cycles - 1 + round_trips * shared.latency.count();
  shared_busy_ += static_cast<double>(cycles);
  counts.shared_passes += passes;
  counts.bank_conflicts += footprint.conflicts;
}

/// Of the waves that swap one word, only one succeeds in each round of a load and a swap.
void MemoryPath::swap_words(const Footprint& footprint, std::span<const LineAccess> words,
                            Timing& timing) {
  if (footprint.shared_passes == 0) return;
  swapped_words_.resize(kSwappedWords);
  for (const LineAccess& word : words) {
    // The swap takes a trip for each word of its value.
    const auto round =
        static_cast<double>((1 + std::popcount(word.words)) * gpu_.shared.latency.count());
    const uint32_t key = word.address / sizeof(uint32_t) + scramble(word.address >> 32);
    Resource& turns = swapped_words_[key % kSwappedWords];
    turns.reserve(timing.accepted, (word.repeats + 1) * round);
    timing.done = std::max(timing.done, turns.free_at());
  }
}

/// Returns when the request may go on.
Cycle MemoryPath::translate(uint64_t address, Cycle now) {
  if (translated_pages_.empty()) return now;
  const uint32_t page = address >> std::countr_zero(gpu_.tlb.page.count());
  if (std::exchange(translated_pages_[page % translated_pages_.size()], page) == page) return now;
  return translator_.reserve(now, gpu_.tlb.miss_interval) + gpu_.tlb.miss_latency.count();
}

/// Returns the sectors that hit.
unsigned MemoryPath::read(Cache* cache, const gpu::Cache& figures, LineAccess line,
                          bool is_coherent, Listener listener, Timing& timing) {
  if (cache == nullptr) {
    await(send(line, RequestKind::Read, is_coherent, timing), listener, timing);
    return 0;
  }
  Cache::Line& held = cache->use(line.address >> std::countr_zero(figures.line.count())).line;
  const Sectors found = line.sectors & held.valid;
  if (found != 0) await(held.fill, listener, timing);
  if (found != line.sectors) {
    line.sectors = widen(line.sectors & ~found, figures.sector.count());
    held.fill = send(line, RequestKind::Read, false, timing);
    held.valid |= line.sectors;
    await(held.fill, listener, timing);
  }
  return count_of(found);
}

/// No one else writes a thread's stack, so its own words serve even in a part-written sector.
bool MemoryPath::has_written(const LineAccess& line) {
  const uint32_t tag = line.address >> std::countr_zero(gpu_.l1.line.count());
  const Cache::Line* held = l1_.peek(tag);
  if (held == nullptr || (line.words & ~held->written_words) != 0) return false;
  l1_.use(tag);
  return true;
}

bool MemoryPath::continues_stores(uint32_t wave, Cycle now) {
  if (gpu_.path.join_window == Cycles(0)) return true;
  if (wave >= last_stores_.size()) last_stores_.resize(wave + 1, -kNever);
  const bool is_soon =
      now - std::exchange(last_stores_[wave], now) <= gpu_.path.join_window.count();
  return std::exchange(last_writer_, wave) == wave || is_soon;
}

/// Writes go through to the L2, and the first cache keeps what it has been given whole.
unsigned MemoryPath::write(const LineAccess& line, uint16_t wave, bool may_join, Timing& timing) {
  Cache::Line absent;
  Cache::Line& held = l1_.exists() && gpu_.l2.write_back
                          ? l1_.use(line.address >> std::countr_zero(gpu_.l1.line.count())).line
                          : absent;
  may_join &= !gpu_.path.joins_only_hits || (line.sectors & ~held.valid) == 0;
  if (!may_join || !join_waiting_write(line, wave, timing.accepted)) {
    send(line, RequestKind::Write, true, timing);
    requests_.back().wave = wave;
  }
  const Sectors found = line.sectors & (held.valid | held.dirty);
  held.dirty |= line.sectors;
  held.written_words |= line.words;
  held.valid |= whole_sectors(held.written_words);
  return count_of(found);
}

bool MemoryPath::join_waiting_write(const LineAccess& line, uint16_t wave, Cycle now) {
  unsigned looked_at = 0;
  for (auto waiting = requests_.rbegin(); waiting != requests_.rend(); ++waiting) {
    if (++looked_at > gpu_.path.write_buffer || waiting->departure < now) break;
    if (waiting->line.address != line.address) continue;
    if (waiting->kind != RequestKind::Write ||
        (gpu_.path.join_window > Cycles(0) && waiting->wave != wave))
      break;
    const double more =
        count_of(line.sectors & ~waiting->line.sectors) * kSectorBytes * gpu_.shared.ports;
    outward_.reserve(now, more / gpu_.path.write_bytes_per_clock);
    waiting->line.sectors |= line.sectors;
    waiting->line.words |= line.words;
    return true;
  }
  return false;
}

uint32_t MemoryPath::send(const LineAccess& line, RequestKind kind, bool is_coherent,
                          Timing& timing) {
  const gpu::LoadStorePath& path = gpu_.path;
  const uint32_t oldest = issued_ - in_flight_limit_;
  Cycle departure = translate(line.address, timing.accepted);
  if (issued_ > in_flight_limit_ && is_answered(oldest)) {
    departure = std::max(departure, answer_to(oldest));
  }
  const double bytes = count_of(line.sectors) * kSectorBytes * gpu_.shared.ports;
  double outward = 1;
  if (kind == RequestKind::Read) {
    departure = inward_.reserve(departure, bytes / path.read_bytes_per_clock);
  } else {
    // Unless it fills its sectors, a write also sends a mask, which a second sector hides.
    const bool is_masked = kind == RequestKind::Write && whole_sectors(line.words) != line.sectors;
    outward =
        std::max(bytes / path.write_bytes_per_clock, is_masked ? path.masked_write_cycles : 0.0);
  }
  departure = outward_.reserve(departure, outward);
  if (departure > timing.accepted + path.miss_queue.count()) {
    data_path_.hold_until(departure - path.miss_queue.count());
  }
  requests_.push_back({.line = line,
                       .departure = departure,
                       .unit = unit_,
                       .kind = kind,
                       .is_uncached = is_coherent && !path.caches_loads,
                       .is_coherent = is_coherent});
  return issued_++;
}

void MemoryPath::await(uint32_t request, Listener listener, Timing& timing) {
  if (listener.scoreboard == machine::kNoScoreboard) return;
  if (is_answered(request)) {
    timing.done = std::max(timing.done, answer_to(request));
  } else {
    waits_.push_back({request, listener});
    ++timing.unanswered;
  }
}

void MemoryPath::add_load(UnitLoad& load) const {
  const double share = 1.0 / gpu_.shared.ports;
  load.shared += shared_busy_ * share;
  const double borrowed = gpu_.shared.uses_l1_path ? shared_busy_ : 0;
  load.l1 += std::max(data_path_.busy() - borrowed, constant_port_.busy()) * share;
  load.crossbar += std::max(outward_.busy(), inward_.busy()) * share;
  load.network += network_.busy() * share;
  load.texture += texture_unit_.busy() * share;
}

MemoryPath::Listener Answers::listen(Completion::Ref completion, Stall cause) {
  if (spare_.empty()) {
    spare_.push_back(entries_.size());
    entries_.emplace_back();
  }
  const uint32_t id = spare_.back();
  spare_.pop_back();
  entries_[id] = {std::move(completion), cause};
  return {id, MemoryPath::kCompletionScoreboard};
}

void Answers::expect(MemoryPath::Listener listener, unsigned answers) {
  Entry& entry = entries_[listener.id];
  entry.completion->add_part();
  entry.due = answers + 1;
  hear(listener, 0);
}

void Answers::hear(MemoryPath::Listener listener, Cycle answer) {
  Entry& entry = entries_[listener.id];
  entry.latest = std::max(entry.latest, answer);
  if (--entry.due != 0) return;
  const Entry heard = std::exchange(entry, {});
  spare_.push_back(listener.id);
  heard.completion->end_part(heard.latest, heard.cause);
}

}  // namespace warpglass::timing
