// The life of a unit's blocks and waves. issue.cpp has what happens in a cycle.

#include "timing/unit.h"

#include "timing/prefetch.h"

namespace warpglass::timing {
namespace {

/// How soon a wave asks again when its warp could not be advanced.
constexpr Cycle kRetryCycles = 16;
constexpr size_t kFirstBytes = 64 << 10;

std::vector<MemoryPath> make_paths(const gpu::Description& gpu, uint16_t unit, Bytes shared_in_use,
                                   std::pmr::memory_resource* memory) {
  std::vector<MemoryPath> paths;
  paths.reserve(gpu.shared.ports);
  while (paths.size() < gpu.shared.ports) paths.emplace_back(gpu, unit, shared_in_use, memory);
  return paths;
}

}  // namespace

Unit::Unit(const LaunchContext& context, uint32_t index, const gpu::Occupancy& occupancy,
           Bytes shared_per_block, unsigned scoreboards)
    : memory_(kFirstBytes, context.memory),
      context_(context),
      gpu_(context.gpu),
      program_(context.program),
      policy_(scheduler_policy(gpu_.unit.scheduler_policy)),
      index_(index),
      waves_per_block_(occupancy.waves_per_block),
      scoreboards_each_(scoreboards),
      schedulers_(&memory_),
      paths_(make_paths(gpu_, index, shared_per_block * occupancy.blocks_per_unit, &memory_)),
      copy_engine_(gpu_, paths_.front(), answers_),
      residents_(occupancy.blocks_per_unit, &memory_),
      waves_(&memory_),
      scoreboards_(&memory_),
      code_(gpu_, 2 * program_.blocks.size(), context.has_cold_caches) {
  nothing_->close();
  waves_.reserve(size_t{occupancy.blocks_per_unit} * waves_per_block_);
  scoreboards_.reserve(waves_.capacity() * scoreboards);
  schedulers_.reserve(gpu_.unit.schedulers);
  while (schedulers_.size() < gpu_.unit.schedulers) {
    const auto queue = [&] {
      return Queue{std::pmr::vector<Cycle>(gpu_.unit.memory_queue, &memory_)};
    };
    schedulers_.push_back({.queues = {queue(), queue()}});
  }
  for (size_t i = 0; i < schedulers_.size(); ++i) {
    schedulers_[i].path = &paths_[i * paths_.size() / schedulers_.size()];
    schedulers_[i].operand_lines.assign(
        divide_rounding_up(gpu_.unit.operand_cache.count(), gpu_.unit.operand_line.count()),
        UINT64_MAX);
  }
}

void Unit::assign(uint32_t residence, uint64_t block, Cycle moment) {
  residents_[residence].block = block;
  arrivals_.push_back({moment, residence, false});
}

void Unit::assign_started(uint32_t residence, uint64_t block, Cycle moment) {
  assign(residence, block, moment);
  arrivals_.back().is_started = true;
}

Feed& Unit::feed_of(uint32_t residence) {
  std::unique_ptr<Feed>& feed = residents_[residence].feed;
  if (!feed) {
    feed = context_.make_feed(residence * gpu_.units + index_, &memory_);
    feed->wake = [this, residence](uint32_t stream) { wake_suspended(residence, stream); };
  }
  return *feed;
}

void Unit::record_timeline(Cycle until, std::vector<TimelineRun>& runs) {
  timeline_ = &runs;
  timeline_end_ = until;
}

Cycle Unit::next_event() const {
  Cycle next = copy_engine_.next_event();
  if (!arrivals_.empty()) next = std::min(next, arrivals_.front().moment);
  for (const Scheduler& scheduler : schedulers_) next = std::min(next, scheduler.next);
  return coprocessor_ == nullptr ? next : std::min(next, coprocessor_->next_event());
}

void Unit::begin_quantum(Cycle answered_until, Cycle end, UnitCounts& counts) {
  counts_ = &counts;
  now_ = quantum_start_ = answered_until;
  quantum_end_ = end;
  prefetch_all(schedulers_);
  prefetch_all(waves_);
  for (Scheduler& scheduler : schedulers_) scheduler.table.look_ahead_to(end);
  for (MemoryPath& path : paths_) {
    path.for_each_listener([&](MemoryPath::Listener listener) {
      if (listener.scoreboard < scoreboards_each_)
        prefetch_from(&scoreboards_[size_t{listener.id} * scoreboards_each_ + listener.scoreboard]);
    });
    path.collect_answers(
        [&](MemoryPath::Listener listener, Cycle answer) { hear_answer(listener, answer); });
  }
  prefetch_waves();
}

void Unit::prefetch_waves() const {
  for (const Wave& wave : waves_) {
    if (wave.ready >= quantum_end_ || wave.streams == nullptr) continue;
    prefetch_from(wave.next_footprint, 2 * kHostLineBytes);
    prefetch_from(wave.next_line, 2 * kHostLineBytes);
    prefetch_from(wave.next_visit);
    prefetch_from(wave.streams, 2 * kHostLineBytes);
    prefetch_from(wave.scoreboards, 2 * kHostLineBytes);
  }
}

void Unit::run_quantum() {
  const Cycle end = quantum_end_;
  for (Cycle now = next_event(); now < end; now = next_event()) {
    now_ = now;
    if (copy_engine_.next_event() <= now) copy_engine_.step(now, end);
    if (coprocessor_ != nullptr) coprocessor_->step(*this, now);
    while (!arrivals_.empty() && arrivals_.front().moment <= now) {
      start_block(arrivals_.front(), now);
      arrivals_.pop_front();
    }
    issue_from(now);
  }
  now_ = end;
}

Coprocessor::Access Unit::access_for_coprocessor(machine::Action action, uint64_t address,
                                                 unsigned bytes, uint16_t asker, Cycle now) {
  constexpr unsigned kLaneBytes = 16;
  const unsigned lanes = bytes / kLaneBytes;
  exec::PerLane<uint64_t> addresses{};
  for (unsigned lane = 0; lane < lanes; ++lane) addresses[lane] = address + lane * kLaneBytes;
  coprocessor_lines_.clear();
  context_.coalescer.coalesce({addresses, (1U << lanes) - 1, kLaneBytes}, coprocessor_lines_);

  MemoryPath& path = paths_.front();
  if (!path.has_room(coprocessor_lines_.size())) return {.done = quantum_end_};
  // The launch's counters are about its kernel's own accesses.
  OperationCounts uncounted;
  int64_t uncounted_hits = 0;
  const MemoryPath::Timing timing =
      path.access({.action = action}, {.l1_passes = 1}, coprocessor_lines_, now,
                  {asker, MemoryPath::kCoprocessorScoreboard}, uncounted, uncounted_hits);
  return {true, timing.done, timing.unanswered};
}

void Unit::hear_answer(MemoryPath::Listener listener, Cycle answer) {
  if (listener.scoreboard == MemoryPath::kCoprocessorScoreboard)
    return coprocessor_->on_answer(listener.id, answer);
  if (listener.scoreboard == MemoryPath::kCompletionScoreboard)
    return answers_.hear(listener, answer);
  Wave& wave = waves_[listener.id];
  wave.scoreboards[listener.scoreboard].delay_until(answer);
  if (--wave.scoreboards[listener.scoreboard].answers_due != 0) return;
  wave.unanswered_scoreboards &= ~machine::set_of(listener.scoreboard);
  if (wave.ready != kNever) return;
  if (wave.operation != nullptr) {
    prepare(wave);
  } else {
    set_ready(wave, quantum_start_, machine::kNoPort);
  }
}

/// In CU mode a block keeps to one half of the schedulers.
unsigned Unit::emptiest_scheduler(uint32_t residence) {
  const unsigned count = schedulers_.size() / gpu_.partitions_per_unit();
  const unsigned first = residence % gpu_.partitions_per_unit() * count;
  unsigned best = first + next_scheduler_ % count;
  for (unsigned i = 1; i < count; ++i) {
    const unsigned other = first + (next_scheduler_ + i) % count;
    if (schedulers_[other].table.size() < schedulers_[best].table.size()) best = other;
  }
  next_scheduler_ = best + 1;
  return best;
}

void Unit::start_block(const Arrival& arrival, Cycle now) {
  const uint32_t residence = arrival.residence;
  Resident& resident = residents_[residence];
  if (!arrival.is_started) feed_of(residence).start(resident.block, index_);
  resident.live_waves = waves_per_block_;
  resident.instructions = 0;
  if (resident_blocks_++ == 0) active_since_ = now;
  waves_.resize(std::max<size_t>(waves_.size(), (residence + 1) * waves_per_block_));
  scoreboards_.resize(waves_.size() * scoreboards_each_);

  const size_t streams_each = divide_rounding_up(gpu_.unit.wave_width, gpu::kWarpSize);
  for (unsigned i = 0; i < waves_per_block_; ++i) {
    const unsigned id = residence * waves_per_block_ + i;
    const Cycle start = wave_launcher_.reserve(now, gpu_.launch.wave_interval);
    // The moments of an earlier wave's scoreboards are all in the past, so they can stay.
    Wave& wave = waves_[id];
    wave.operation = nullptr;
    wave.block = machine::kNoBlock;
    wave.residence = residence;
    wave.role = Role::Other;
    wave.outstanding = nullptr;
    wave.scoreboards = scoreboards_.data() + size_t{id} * scoreboards_each_;
    wave.first_stream = i * streams_each;
    wave.streams = &resident.feed->streams[wave.first_stream];
    wave.stream_count = std::min(streams_each, resident.feed->streams.size() - wave.first_stream);
    wave.last_issue = wave.arrival = start;
    wave.scheduler = emptiest_scheduler(residence);
    Scheduler& scheduler = schedulers_[wave.scheduler];
    wave.position = scheduler.table.add();
    scheduler.waves[wave.position] = id;
    set_ready(wave, start, machine::kNoPort);
  }
}

/// Gives a wave that has issued its whole schedule the next one, or leaves it waiting.
void Unit::fetch(Wave& wave, Cycle now) {
  if (wave.iterations_left > 0) {
    --wave.iterations_left;
    wave.access_offset += program_.blocks[wave.block].accesses;
    return enter(wave, wave.block, false, now);
  }
  wave.operation = nullptr;
  wave.is_suspended = false;
  if (wave.stream_count == 1 && wave.streams->has_settled_visit()) {
    wave.visiting = 1;
    return begin_visit(wave, now);
  }
  Feed& feed = *residents_[wave.residence].feed;
  bool is_held = false;
  Cycle retry = kNever;
  uint32_t lowest = machine::kNoBlock;
  wave.visiting = 0;
  for (unsigned i = 0; i < wave.stream_count; ++i) {
    const Feed::Supply supply =
        feed.supply(wave.first_stream + i, std::max(now, wave.arrival), *counts_);
    is_held |= supply == Feed::Supply::Held;
    if (supply == Feed::Supply::Later) retry = now + kRetryCycles;
    if (supply == Feed::Supply::Suspended) {
      wave.is_suspended = true;
      wave.entry_reason = Stall::Mbarrier;
      retry = std::min(retry, wave.streams[i].wakes_at);
    }
    if (supply != Feed::Supply::Visit) continue;
    // Two warps in one wave go through the code together, lowest address first.
    const Stream& stream = wave.streams[i];
    const uint32_t block = stream.visits[stream.next].block;
    if (block < lowest) wave.visiting = 0;
    lowest = std::min(lowest, block);
    if (block == lowest) wave.visiting |= 1U << i;
  }
  // Its second stream may just have completed the barrier that held its first.
  const bool has_missed_release = is_held && std::ranges::count(feed.released, wave.first_stream);
  const uint32_t residence = wave.residence;
  if (has_missed_release) {
    set_ready(wave, now, machine::kNoPort);
  } else if (wave.visiting != 0) {
    begin_visit(wave, now);
  } else if (retry != kNever) {
    set_ready(wave, retry, machine::kNoPort);
  } else if (is_held || wave.unanswered_scoreboards != 0 || !may_retire(wave)) {
    set_ready(wave, kNever, machine::kNoPort);
  } else {
    retire(wave, now);
  }
  if (!feed.released.empty()) wake_released(residence);
}

void Unit::wake_released(uint32_t residence) {
  Feed& feed = *residents_[residence].feed;
  const unsigned streams_each = divide_rounding_up(gpu_.unit.wave_width, gpu::kWarpSize);
  for (const uint32_t stream : feed.released) {
    Wave& wave = waves_[residence * waves_per_block_ + stream / streams_each];
    if (wave.operation != nullptr || wave.ready != kNever) continue;
    set_ready(wave, feed.streams[stream].released_at, machine::kNoPort);
  }
  feed.released.clear();
}

void Unit::wake_suspended(uint32_t residence, uint32_t stream) {
  const unsigned streams_each = divide_rounding_up(gpu_.unit.wave_width, gpu::kWarpSize);
  Wave& wave = waves_[residence * waves_per_block_ + stream / streams_each];
  if (wave.is_suspended && wave.operation == nullptr)
    set_ready(wave, std::min(wave.ready, now_), machine::kNoPort);
}

void Unit::begin_visit(Wave& wave, Cycle now) {
  uint32_t id = 0;
  Cycle released = 0;
  unsigned copies = 0;
  bool gains_lanes = false;
  wave.lanes = 0;
  for (unsigned i = 0; i < wave.stream_count; ++i) {
    if ((wave.visiting >> i & 1) == 0) continue;
    Stream& stream = wave.streams[i];
    const Visit& visit = stream.visits[stream.next++];
    id = visit.block;
    gains_lanes |= visit.gains_lanes;
    wave.lanes |= uint64_t{visit.lanes} << i * gpu::kWarpSize;
    wave.first_footprint[i] = visit.first_footprint;
    wave.touched[i] = {stream.footprints.data() + visit.first_footprint, stream.lines.data()};
    wave.next_footprint = wave.touched[i].footprints;
    wave.next_line = stream.lines.data() + visit.first_line;
    wave.next_visit = &visit + 1;
    prefetch_from(wave.next_footprint, 2 * kHostLineBytes);
    prefetch_from(wave.next_line, 2 * kHostLineBytes);
    prefetch_from(wave.next_visit, 2 * kHostLineBytes);
    wave.footprints[i] = visit.copies * program_.blocks[id].accesses;
    copies = std::max<unsigned>(copies, visit.copies);
    released = std::max(released, stream.released_at);
  }
  const machine::Block& block = program_.blocks[id];
  const bool is_unrolled = copies > 1 && copies == block.copies;
  wave.iterations_left = is_unrolled ? 0 : copies - 1;
  wave.access_offset = 0;
  if (released > wave.entry) {
    wave.entry = released;
    wave.entry_reason = Stall::Barrier;
  }
  if (gains_lanes) {
    const Cycles delay = gpu_.unit.branch_latency + gpu_.unit.reconvergence_latency;
    if (gpu_.unit.reconvergence_latency > Cycles(0) &&
        wave.last_issue + delay.count() > wave.entry) {
      wave.entry = wave.last_issue + delay.count();
      wave.entry_reason = Stall::Branch;
    }
  }
  enter(wave, id, is_unrolled, now);
}

void Unit::enter(Wave& wave, machine::BlockId id, bool is_unrolled, Cycle now) {
  const machine::Block& block = program_.blocks[id];
  const machine::Schedule schedule = is_unrolled ? block.unrolled : block.once;
  const auto delay_until = [&](Cycle moment, Stall reason) {
    if (moment <= wave.entry) return;
    wave.entry = moment;
    wave.entry_reason = reason;
  };
  const Cycle branch = gpu_.unit.branch_latency.count();
  const bool is_jump = wave.block != machine::kNoBlock && id != program_.blocks[wave.block].next;
  if (is_jump) {
    delay_until(wave.last_issue + branch, Stall::Branch);
  } else if (wave.ended_on_branch) {
    const double cycles = static_cast<double>(branch) * gpu_.unit.untaken_branch_share;
    delay_until(wave.last_issue + static_cast<Cycle>(cycles), Stall::Branch);
  }
  delay_until(wave.fetched, Stall::Fetch);
  delay_until(now, wave.entry_reason);
  // Code streams in while it runs, so a wave feels the fetch only as it leaves the block.
  wave.fetched = code_.fetch(2 * id + (is_unrolled ? 1 : 0), schedule.size(), wave.entry, is_jump);
  wave.block = id;
  residents_[wave.residence].instructions += schedule.size();
  wave.ended_on_branch = false;
  if (schedule.begin == schedule.end) {
    wave.operation = nullptr;
    return set_ready(wave, std::max(now, wave.entry), machine::kNoPort);
  }
  wave.operation = &program_.operations[schedule.begin];
  wave.end = wave.operation + schedule.size();
  prepare(wave);
}

void Unit::retire(Wave& wave, Cycle now) {
  Scheduler& scheduler = schedulers_[wave.scheduler];
  scheduler.table.remove(wave.position);
  for (unsigned position = wave.position; position < scheduler.table.size(); ++position) {
    scheduler.waves[position] = scheduler.waves[position + 1];
    waves_[scheduler.waves[position]].position = position;
  }
  if (scheduler.last > wave.position) --scheduler.last;
  wave.ready = now;
  wave.streams = nullptr;

  Resident& resident = residents_[wave.residence];
  resident.finished_at = std::max({resident.finished_at, now + 1, wave.fetched, wave.stores_done});
  if (--resident.live_waves != 0) return;
  if (coprocessor_ != nullptr) {
    coprocessor_->on_vacancy(wave.residence, resident.finished_at);
    coprocessor_finished_at_ = std::max(coprocessor_finished_at_, resident.finished_at);
  } else {
    vacancies_.push_back(
        {resident.finished_at, wave.residence, index_, resident.block, resident.instructions});
  }
  if (--resident_blocks_ == 0) active_cycles_ += now + 1 - active_since_;
}

void Unit::add_load(UnitLoad& load) const {
  for (const MemoryPath& path : paths_) path.add_load(load);
  load.copy_engine += copy_engine_.busy();
  load.barrier += barrier_unit_.busy();
  load.active += static_cast<double>(active_cycles_);
}

}  // namespace warpglass::timing
