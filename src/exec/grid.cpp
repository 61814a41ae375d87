// Runs a launch's clusters of blocks on the host's threads.

#include "exec/grid.h"

#include <algorithm>
#include <exception>
#include <mutex>
#include <thread>

#include "exec/block.h"
#include "exec/invocation.h"
#include "exec/kernel.h"
#include "exec/launch.h"
#include "support/workers.h"

namespace warpglass::exec {
namespace {

/// Below this many warp instructions, waking another thread costs more than it saves.
constexpr uint64_t kLeastWorkToShare = 10'000;
constexpr uint64_t kLargestBatch = 64;
/// After this many rounds in which blocks only poll, more are started: they may be what is awaited.
constexpr unsigned kPatienceRounds = 4;

/// Blocks that poll while their mbarriers turn over are at work, unless it goes on for this long.
constexpr unsigned kPatienceRoundsAtWork = 1U << 14;

/// One cluster's state. It serves for cluster after cluster.
class Resident {
 public:
  Resident(const Launch& launch, const RunOptions& options) {
    std::vector<Block*> members;
    for (uint64_t rank = 0; rank < launch.cluster.count(); ++rank) {
      observers_.push_back(options.make_observer ? options.make_observer() : nullptr);
      blocks_.push_back(std::make_unique<Block>(launch, observers_.back().get()));
      members.push_back(blocks_.back().get());
    }
    cluster_.link(members);
  }

  void start(const Launch& launch, uint64_t index) {
    index_ = index;
    for (unsigned rank = 0; rank < blocks_.size(); ++rank) {
      blocks_[rank]->start(launch.block_at(index, rank),
                           (index * blocks_.size() + rank) % launch.machine.units);
    }
  }

  /// Gives each block a turn. True once all have finished.
  bool run() {
    is_polling_ = has_signalled_ = false;
    for (const auto& block : blocks_) block->run();
    for (const auto& block : blocks_) {
      is_polling_ |= !block->finished() && block->is_polling();
      has_signalled_ |= block->has_signalled();
    }
    return cluster_.finished();
  }

  uint64_t index() const { return index_; }
  Block& first_block() { return *blocks_.front(); }
  bool is_polling() const { return is_polling_; }
  bool has_signalled() const { return has_signalled_; }

 private:
  std::vector<std::unique_ptr<Observer>> observers_;
  std::vector<std::unique_ptr<Block>> blocks_;
  Cluster cluster_;
  uint64_t index_ = 0;
  bool is_polling_ = false;
  bool has_signalled_ = false;
};

class GridRun {
 public:
  GridRun(const Launch& launch, const RunOptions& options)
      : launch_(launch),
        options_(options),
        cluster_blocks_(launch.cluster.count()),
        next_(options.first_block / cluster_blocks_),
        end_(std::min(options.end_block, launch.grid.count()) / cluster_blocks_) {}

  void run() {
    if (next_ >= end_) return;
    const uint64_t clusters = end_ - next_;
    const unsigned threads = options_.in_order ? 1 : threads_worth_using(launch_, clusters);
    // A block that waits for the one before it must not queue behind a whole batch.
    const bool takes_batches = !launch_.kernel->has_waiting_loop();
    batch_ = takes_batches
                 ? std::clamp<uint64_t>(clusters / (32 * uint64_t{threads}), 1, kLargestBatch)
                 : 1;
    run_on_workers(threads, [this](unsigned) { work(); });
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  /// One thread's share: the clusters that it is running, and the rest of the batch that it took.
  struct Worker {
    std::vector<std::unique_ptr<Resident>> running;
    std::vector<std::unique_ptr<Resident>> idle;
    std::unique_ptr<Accelerator> accelerator;
    uint64_t next = 0;
    uint64_t end = 0;
  };

  bool admit(Worker& worker) {
    if (worker.next == worker.end) {
      if (next_.load(std::memory_order_relaxed) >= end_) return false;
      worker.next = std::min(next_.fetch_add(batch_), end_);
      worker.end = std::min(worker.next + batch_, end_);
      if (options_.on_progress)
        options_.on_progress(worker.next * cluster_blocks_ - options_.first_block);
    }
    if (worker.next == worker.end || worker.next > failed_cluster_.load(std::memory_order_relaxed))
      return false;
    if (worker.idle.empty()) worker.idle.push_back(std::make_unique<Resident>(launch_, options_));
    Resident& resident = *worker.idle.back();
    resident.start(launch_, worker.next++);
    if (worker.accelerator && accelerate(*worker.accelerator, resident.first_block())) return true;
    worker.running.push_back(std::move(worker.idle.back()));
    worker.idle.pop_back();
    return true;
  }

  bool accelerate(Accelerator& accelerator, Block& block) {
    try {
      return !launch_.controls->stop.load(std::memory_order_relaxed) && accelerator.run(block);
    } catch (...) {
      fail_at(block.index());
      return true;
    }
  }

  /// True if the cluster is done with, because it has finished, has failed or no longer matters.
  bool run_turn(Resident& resident) {
    try {
      if (resident.run()) return true;
    } catch (...) {
      fail_at(resident.index());
      return true;
    }
    const uint64_t failed = failed_cluster_.load(std::memory_order_relaxed);
    return failed != UINT64_MAX && (resident.index() > failed || resident.is_polling());
  }

  void fail_at(uint64_t cluster) {
    const std::lock_guard lock(mutex_);
    if (cluster >= failed_cluster_) return;
    failed_cluster_ = cluster;
    failure_ = std::current_exception();
  }

  void work() try {
    Worker worker;
    if (options_.make_accelerator && cluster_blocks_ == 1)
      worker.accelerator = options_.make_accelerator();
    unsigned polling_rounds = 0;
    unsigned idle_rounds = 0;
    while (!worker.running.empty() || admit(worker)) {
      bool all_poll = !worker.running.empty();
      bool some_work = false;
      for (size_t i = 0; i < worker.running.size();) {
        const bool is_done = run_turn(*worker.running[i]);
        all_poll &= !is_done && worker.running[i]->is_polling();
        some_work |= worker.running[i]->has_signalled();
        if (!is_done) {
          ++i;
          continue;
        }
        worker.idle.push_back(std::move(worker.running[i]));
        worker.running.erase(worker.running.begin() + static_cast<ptrdiff_t>(i));
      }
      polling_rounds = all_poll ? polling_rounds + 1 : 0;
      idle_rounds = all_poll && !some_work ? idle_rounds + 1 : 0;
      if (idle_rounds < (launch_.cooperative ? 1 : kPatienceRounds) &&
          polling_rounds < kPatienceRoundsAtWork)
        continue;
      polling_rounds = idle_rounds = 0;
      if (launch_.runtime != nullptr) launch_.runtime->start_children();
      // On a busy host this is slow, and with one thread no other can be running the awaited block.
      if (!options_.in_order) std::this_thread::yield();
      const size_t wanted = std::min<size_t>(2 * worker.running.size(),
                                             launch_.machine.resident_blocks / cluster_blocks_);
      while (worker.running.size() < wanted && admit(worker)) {
      }
    }
  } catch (...) {
    fail_at(0);
  }

  const Launch& launch_;
  const RunOptions& options_;
  const uint64_t cluster_blocks_;
  std::atomic<uint64_t> next_;  ///< In clusters, like the next three.
  const uint64_t end_;
  uint64_t batch_ = 1;
  alignas(64) std::atomic<uint64_t> failed_cluster_ = UINT64_MAX;
  std::mutex mutex_;
  std::exception_ptr failure_;
};

}  // namespace

unsigned threads_worth_using(const Launch& launch, uint64_t clusters) {
  const uint64_t blocks = clusters * launch.cluster.count();
  const Routine& entry = launch.kernel->routines().front();
  const bool is_small =
      launch.kernel->routines().size() == 1 && entry.graph.loops.empty() &&
      blocks <= kLeastWorkToShare &&
      blocks * divide_rounding_up(launch.block.count(), kWarpSize) * entry.ops.size() <
          kLeastWorkToShare;
  return is_small ? 1 : std::min<uint64_t>(clusters, launch.controls->usable_threads());
}

void run_grid(const Launch& launch, const RunOptions& options) {
  launch.kernel->require_supported();
  GridRun(launch, options).run();
}

}  // namespace warpglass::exec
