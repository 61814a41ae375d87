#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "gpu/occupancy.h"
#include "timing/code_cache.h"
#include "timing/coprocessor.h"
#include "timing/copy_engine.h"
#include "timing/memory_path.h"
#include "timing/policies.h"
#include "timing/ready_table.h"
#include "timing/wave.h"

namespace warpglass::timing {

/// One SM, WGP or Xe core: its resident blocks, schedulers, pipes and paths to memory.
/// Within a quantum only the units of a cluster share anything, so others may advance on threads of
/// their own.
class Unit {
 public:
  /// A residence, which is the room for one block, that has become free.
  struct Vacancy {
    Cycle since = 0;
    uint32_t residence = 0;
    uint32_t unit = 0;
    uint64_t block = 0;  ///< The one that left it.
    int64_t instructions = 0;
  };

  Unit(const LaunchContext& context, uint32_t index, const gpu::Occupancy& occupancy,
       Bytes shared_per_block, unsigned scoreboards);
  Unit(const Unit&) = delete;
  Unit& operator=(const Unit&) = delete;

  /// Has a block start in a free residence. Moments must not decrease from call to call.
  void assign(uint32_t residence, uint64_t block, Cycle moment);
  /// The same for a block of a cluster, whose feed the caller has linked and started.
  void assign_started(uint32_t residence, uint64_t block, Cycle moment);
  Feed& feed_of(uint32_t residence);

  /// Takes in the answers to requests that left before `answered_until`. They may wake the waves of
  /// the other units of a cluster, so each of those must have begun before any of them runs.
  void begin_quantum(Cycle answered_until, Cycle end, UnitCounts& counts);
  /// Runs until just before the quantum's end.
  void run_quantum();

  void attach(Coprocessor& coprocessor) { coprocessor_ = &coprocessor; }
  /// Loads or stores up to 128 bytes at a physical address. Both are multiples of 16.
  Coprocessor::Access access_for_coprocessor(machine::Action action, uint64_t address,
                                             unsigned bytes, uint16_t asker, Cycle now);
  /// When the last of its coprocessor's blocks ended.
  Cycle coprocessor_finished_at() const { return coprocessor_finished_at_; }

  /// When it next has anything to do.
  Cycle next_event() const;
  std::vector<Vacancy>& vacancies() { return vacancies_; }
  std::vector<MemoryPath>& paths() { return paths_; }
  void drop_blocks() { residents_.clear(); }
  void add_load(UnitLoad& load) const;
  void record_timeline(Cycle until, std::vector<TimelineRun>& runs);

 private:
  /// The last few memory instructions of a scheduler, by when each leaves its queue.
  struct Queue {
    std::pmr::vector<Cycle> leaving;
    size_t oldest = 0;
  };

  struct Scheduler {
    Cycle next = kNever;  ///< No wave can issue before this.
    Cycle free_at = 0;
    unsigned last = 0;
    std::array<uint16_t, ReadyTable::kMostWaves> waves{};  ///< Oldest first.
    ReadyTable table;
    std::array<Queue, 2> queues;  ///< For global and for shared memory.
    Resource tensor_core;         ///< For asynchronous products.
    MemoryPath* path = nullptr;
    std::vector<uint64_t> operand_lines;  ///< Its cache of constants, mapped directly.
  };

  struct Resident {
    std::unique_ptr<Feed> feed;
    uint64_t block = 0;
    unsigned live_waves = 0;
    Cycle finished_at = 0;
    int64_t instructions = 0;
  };

  struct Arrival {
    Cycle moment;
    uint32_t residence;
    bool is_started;
  };

  // Blocks and the visits of their waves: unit.cpp
  void start_block(const Arrival& arrival, Cycle now);
  unsigned emptiest_scheduler(uint32_t residence);
  void fetch(Wave& wave, Cycle now);
  void begin_visit(Wave& wave, Cycle now);
  void enter(Wave& wave, machine::BlockId id, bool is_unrolled, Cycle now);
  void wake_released(uint32_t residence);
  void wake_suspended(uint32_t residence, uint32_t stream);
  void retire(Wave& wave, Cycle now);
  void prefetch_waves() const;
  void hear_answer(MemoryPath::Listener listener, Cycle answer);

  // Issue: issue.cpp
  void issue_from(Cycle now);
  void step(Scheduler& scheduler, Cycle now);
  void issue(Scheduler& scheduler, Wave& wave, Cycle now);
  bool perform(Scheduler& scheduler, Wave& wave, OperationCounts& counts, Cycle now);
  bool access_memory(Scheduler& scheduler, Wave& wave, OperationCounts& counts, Cycle now);
  std::span<const LineAccess> locate_spill(const Wave& wave, Footprint& footprint);
  void read_operand(Scheduler& scheduler, const LineAccess& line, Cycle now);
  void compute(Scheduler& scheduler, Wave& wave, Cycle now);
  void account(const Wave& wave, OperationCounts& counts, Cycle port_free, Cycle now);
  /// Adds cycles to the counts of the wave's role, and to the timeline.
  void note_span(const Wave& wave, Stall stall, uint32_t charged, Cycle from, Cycle until);
  TimelineRun run_of(const Wave& wave, Stall stall, Cycle from) const;
  uint32_t index_of(const machine::Operation& operation) const {
    return &operation - program_.operations.data();
  }
  void prepare(Wave& wave);
  void set_ready(Wave& wave, Cycle moment, machine::Port port);

  // Copies, products and phases: asynchronous.cpp
  template <class Visit>
  void for_each_signal(const Wave& wave, const Visit& visit) const;
  Completion::Ref awaited_by(Wave& wave) const;
  bool knows_awaited(Wave& wave);
  bool may_retire(Wave& wave);
  void signal_phases(Wave& wave, Cycle moment);
  void start_bulk_copy(Wave& wave, OperationCounts& counts, Cycle now);
  void start_product(Scheduler& scheduler, Wave& wave, OperationCounts& counts, Cycle now);
  void note_flight(TimelineRun run, Cycle until);

  std::pmr::monotonic_buffer_resource memory_;  ///< Keeps the unit's state together.
  const LaunchContext& context_;
  const gpu::Description& gpu_;
  const machine::Program& program_;
  const SchedulerPolicy& policy_;
  uint32_t index_;
  unsigned waves_per_block_;
  unsigned scoreboards_each_;
  std::pmr::vector<Scheduler> schedulers_;
  std::vector<MemoryPath> paths_;
  Answers answers_;
  CopyEngine copy_engine_;
  const Completion::Ref nothing_ = std::make_shared<Completion>();  ///< Known from the start.
  std::pmr::vector<Resident> residents_;
  std::pmr::vector<Wave> waves_;
  std::pmr::vector<Scoreboard> scoreboards_;
  std::deque<Arrival> arrivals_;
  std::vector<Vacancy> vacancies_;
  CodeCache code_;
  LineList spill_lines_;
  Resource wave_launcher_;
  Resource barrier_unit_;
  Resource fence_unit_;
  unsigned next_scheduler_ = 0;
  unsigned resident_blocks_ = 0;
  Cycle active_since_ = 0;
  Cycle active_cycles_ = 0;

  Coprocessor* coprocessor_ = nullptr;
  Cycle coprocessor_finished_at_ = 0;
  LineList coprocessor_lines_;

  UnitCounts* counts_ = nullptr;
  Cycle now_ = 0;
  Cycle quantum_start_ = 0;
  Cycle quantum_end_ = 0;
  std::vector<TimelineRun>* timeline_ = nullptr;
  Cycle timeline_end_ = 0;
};

}  // namespace warpglass::timing
