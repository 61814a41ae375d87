#include "timing/chip.h"

#include <atomic>
#include <bit>
#include <exception>
#include <numeric>

#include "support/error.h"
#include "support/workers.h"

namespace warpglass::timing {
namespace {

/// A quantum with less work than this is over before another thread could wake.
constexpr int64_t kParallelInstructions = 500;
constexpr uint64_t kParallelBlocks = 32;
constexpr int64_t kInstructionsWorthSharing = 50'000;
constexpr int64_t kInstructionsBetweenReports = 1 << 18;
constexpr Cycle kCyclesBetweenReports = 250'000;
constexpr Cycle kShortestBlockQuantum = 64;

unsigned count_scoreboards(const machine::Program& program) {
  machine::ScoreboardSet used = 0;
  for (const machine::Operation& operation : program.operations)
    used |= operation.waits | machine::set_of(operation.scoreboard);
  return std::bit_width(used);
}

}  // namespace

Chip::Chip(const LaunchContext& context, const exec::Launch& launch, const gpu::BlockNeeds& needs,
           MemorySystem& memory, const Options& options)
    : total_blocks_(launch.grid.count()),
      gpu_(context.gpu),
      memory_(memory),
      options_(options),
      occupancy_(gpu::occupancy(gpu_, needs)),
      cluster_size_(launch.cluster.count()),
      resident_blocks_(cluster_size_ == 1
                           ? gpu_.units * occupancy_.blocks_per_unit
                           : gpu::clusters_that_fit(gpu_, needs, cluster_size_) * cluster_size_),
      unit_count_(cluster_size_ > 1 ? gpu_.units : std::min<uint64_t>(gpu_.units, total_blocks_)),
      crossbar_(memory, options, unit_count_),
      units_(context.memory) {
  if (resident_blocks_ == 0)
    fail("{} has no room for a cluster of {} such blocks", gpu_.name, cluster_size_);
  const uint64_t blocks = launch.grid.count();
  const uint32_t units = unit_count_;
  const unsigned scoreboards = count_scoreboards(context.program);
  for (uint32_t index = 0; index < units; ++index) {
    units_.emplace_back(context, index, occupancy_, gpu::shared_allocation(gpu_, needs.shared),
                        scoreboards);
    if (!options.coprocessor_of) continue;
    units_.back().attach(options.coprocessor_of(index, occupancy_.blocks_per_unit));
    has_more_blocks_ = false;
  }
  if (cluster_size_ > 1) {
    placer_.emplace(gpu_, gpu::clustered_blocks_per_unit(gpu_, needs), cluster_size_);
    for (const unsigned count : gpu::unit_groups(gpu_))
      team_starts_.push_back(team_starts_.back() + count);
  } else {
    team_starts_.resize(units + 1);
    std::iota(team_starts_.begin(), team_starts_.end(), 0);
    for (uint64_t place = 0; place < std::min(blocks, resident_blocks()); ++place) {
      vacancies_.push_back(
          {0, static_cast<uint32_t>(place / units), static_cast<uint32_t>(place % units)});
    }
  }
  // Only one thread can give atomics the same order on every run.
  const bool is_serial = context.program.depends_on_order || launch.controls->counts_instructions();
  threads_ = is_serial ? 1 : std::clamp<size_t>(options.threads, 1, team_starts_.size() - 1);
  counts_.resize(threads_);
  for (UnitCounts& counts : counts_) {
    counts.thread = &counts - counts_.data();
    counts.operations.resize(context.program.operations.size());
    counts.blocks.resize(context.program.blocks.size());
  }
}

Measurement Chip::run(BlockSource& source) {
  Measurement result;
  if (options_.timeline > Cycles(0)) {
    units_.front().record_timeline(options_.timeline.count(), result.timeline);
  }
  Cycle quantum = std::min({memory_.least_latency(), kLongestQuantum,
                            std::max(gpu_.launch.block_latency.count(), kShortestBlockQuantum)});
  if (placer_) {
    const gpu::UnitNetwork& network = gpu_.unit_network;
    quantum = std::min({quantum, network.latency.count() / 2, network.barrier_latency.count()});
  }
  int64_t next_report = kInstructionsBetweenReports;
  Cycle latest_report = kCyclesBetweenReports;
  for (Cycle start = 0, answered_until = 0; start != kNever;) {
    const Cycle end = start + quantum;
    const uint64_t running = running_blocks_;
    placer_ ? dispatch_clusters(source, start, end) : dispatch(source, start, end);
    const size_t requests = advance_units(answered_until, end, running_blocks_ - running);
    crossbar_.serve(requests, start, end);
    collect_vacancies(source);
    answered_until = end;
    start = requests == 0 ? std::max(end, next_event()) : end;
    if (options_.on_progress && (instructions_ >= next_report || end >= latest_report)) {
      latest_report = end + kCyclesBetweenReports;
      next_report = instructions_ + kInstructionsBetweenReports;
      options_.on_progress(static_cast<double>(finished_blocks_) /
                           static_cast<double>(total_blocks_));
    }
  }
  if (running_blocks_ != 0) fail("timing stalled with {} blocks unfinished", running_blocks_);

  for (const Unit& unit : units_)
    finished_at_ = std::max(finished_at_, unit.coprocessor_finished_at());
  result.cycles = static_cast<double>(std::max(finished_at_, memory_.drained_at()));
  result.counts = counts();
  for (const Unit& unit : units_) unit.add_load(result.load);
  result.memory = memory_.counts();
  // Freeing thousands of warps is worth sharing out too.
  const unsigned step = instructions_ < kInstructionsWorthSharing ? 1 : threads_;
  run_on_workers(step, [&](unsigned thread) {
    for (size_t index = thread * units_.size() / step; index < (thread + 1) * units_.size() / step;
         ++index)
      units_[index].drop_blocks();
  });
  return result;
}

UnitCounts Chip::counts() const {
  UnitCounts total;
  for (const UnitCounts& counts : counts_) total.add(counts);
  return total;
}

Cycle Chip::next_event() {
  Cycle next = has_more_blocks_ && !vacancies_.empty() ? vacancies_.front().since : kNever;
  if (has_more_blocks_ && placer_) next = placer_->next_room();
  for (Unit& unit : units_) {
    next = std::min(next, unit.next_event());
    for (const MemoryPath& path : unit.paths()) next = std::min(next, path.next_departure());
  }
  return next;
}

void Chip::dispatch(BlockSource& source, Cycle start, Cycle end) {
  for (; has_more_blocks_ && !vacancies_.empty(); vacancies_.pop_front()) {
    const Unit::Vacancy& vacancy = vacancies_.front();
    const unsigned units = source.units_in_use().value_or(gpu_.units);
    if (vacancy.unit >= units) continue;
    const Cycle moment = std::max({vacancy.since, dispatcher_.free_at(), start});
    if (moment >= end) return;
    const std::optional<uint64_t> block = source.next(*this, moment);
    has_more_blocks_ = block.has_value();
    if (!block) return;
    dispatcher_.reserve(moment, gpu_.units / (units * gpu_.launch.blocks_per_clock));
    units_[vacancy.unit].assign(vacancy.residence, *block, moment);
    ++running_blocks_;
  }
}

void Chip::dispatch_clusters(BlockSource& source, Cycle start, Cycle end) {
  while (has_more_blocks_) {
    const Cycle moment = std::max({placer_->next_room(), dispatcher_.free_at(), start});
    if (moment >= end) return;
    const std::optional<uint64_t> first = source.next(*this, moment);
    has_more_blocks_ = first.has_value();
    if (!first) return;
    // A source deals in whole clusters, so the other blocks follow the first.
    for (unsigned rank = 1; rank < cluster_size_; ++rank) source.next(*this, moment);
    dispatcher_.reserve(
        moment, cluster_size_ / gpu_.launch.blocks_per_clock + gpu_.unit_network.launch_interval);
    const std::vector<ClusterPlacer::Place> places = placer_->take();
    std::vector<Feed*> feeds;
    feeds.reserve(places.size());
    for (const ClusterPlacer::Place& place : places)
      feeds.push_back(&units_[place.unit].feed_of(place.residence));
    feeds.front()->link(feeds);
    for (unsigned rank = 0; rank < cluster_size_; ++rank) {
      feeds[rank]->start(*first + rank, places[rank].unit);
      units_[places[rank].unit].assign_started(places[rank].residence, *first + rank, moment);
    }
    running_blocks_ += cluster_size_;
  }
}

size_t Chip::advance_team(size_t team, Cycle answered_until, Cycle end, UnitCounts& counts) {
  for (uint32_t unit = team_starts_[team]; unit < team_starts_[team + 1]; ++unit)
    units_[unit].begin_quantum(answered_until, end, counts);
  size_t requests = 0;
  for (uint32_t unit = team_starts_[team]; unit < team_starts_[team + 1]; ++unit) {
    units_[unit].run_quantum();
    for (MemoryPath& path : units_[unit].paths()) requests += crossbar_.take(unit, path, end);
  }
  return requests;
}

size_t Chip::advance_units(Cycle answered_until, Cycle end, uint64_t blocks_dispatched) {
  const size_t teams = team_starts_.size() - 1;
  const bool is_light =
      recent_instructions_ < kParallelInstructions && blocks_dispatched < kParallelBlocks;
  std::atomic<size_t> requests = 0;
  if (threads_ == 1 || is_light) {
    size_t own = 0;
    for (size_t team = 0; team < teams; ++team)
      own += advance_team(team, answered_until, end, counts_.front());
    requests = own;
  } else {
    // Each thread starts on its own share, so that a unit tends to stay in one core's cache.
    std::vector<std::atomic<bool>> is_taken(teams);
    std::vector<std::exception_ptr> faults(teams);
    run_on_workers(threads_, [&](unsigned thread) {
      const size_t share_end = (thread + 1) * teams / threads_;
      const size_t share_start = thread * teams / threads_;
      size_t own = 0;
      const auto take = [&](size_t index) {
        if (is_taken[index].load(std::memory_order_relaxed) ||
            is_taken[index].exchange(true, std::memory_order_relaxed))
          return;
        try {
          own += advance_team(index, answered_until, end, counts_[thread]);
        } catch (...) {
          faults[index] = std::current_exception();
        }
      };
      for (size_t index = share_start; index < share_end; ++index) take(index);
      for (size_t back = 1; back <= teams; ++back) {
        take((share_start + teams - back) % teams);
      }
      requests += own;
    });
    for (const std::exception_ptr& fault : faults) {
      if (fault) std::rethrow_exception(fault);
    }
  }
  int64_t total = 0;
  for (const UnitCounts& counts : counts_) total += counts.instructions;
  recent_instructions_ = total - std::exchange(instructions_, total);
  return requests;
}

/// A block's shared memory may be reached until its whole cluster has ended.
void Chip::vacate_cluster(const Unit::Vacancy& vacancy) {
  const uint64_t cluster = vacancy.block / cluster_size_;
  std::vector<ClusterPlacer::Place>& places = ending_clusters_[cluster];
  places.push_back({vacancy.unit, vacancy.residence, vacancy.since});
  if (places.size() < cluster_size_) return;
  const Cycle end = std::ranges::max(places, {}, &ClusterPlacer::Place::since).since;
  for (ClusterPlacer::Place& place : places) place.since = end;
  placer_->give_back(places);
  ending_clusters_.erase(cluster);
}

void Chip::collect_vacancies(BlockSource& source) {
  const size_t known = vacancies_.size();
  for (Unit& unit : units_) {
    for (Unit::Vacancy vacancy : unit.vacancies()) {
      source.on_finish(vacancy.block, vacancy.instructions);
      --running_blocks_;
      ++finished_blocks_;
      finished_at_ = std::max(finished_at_, vacancy.since);
      vacancy.since += gpu_.launch.block_latency.count();
      placer_ ? vacate_cluster(vacancy) : vacancies_.push_back(vacancy);
    }
    unit.vacancies().clear();
  }
  std::stable_sort(vacancies_.begin() + known, vacancies_.end(),
                   [](const auto& one, const auto& other) { return one.since < other.since; });
}

}  // namespace warpglass::timing
