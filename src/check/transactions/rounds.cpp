#include "check/transactions/rounds.h"

#include <chrono>

#include "check/block_observer.h"
#include "check/transactions/commit.h"
#include "check/transactions/transaction.h"
#include "support/workers.h"

namespace warpglass::check {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr uint64_t kFewestBlocks = 4;
/// A round is long enough to repay its waits, and short enough for its logs to stay in the caches.
constexpr auto kBatchTime = 100us;
constexpr unsigned kBatchesForThread = 12;
constexpr uint64_t kLargestBatch = 256;
constexpr size_t kMostEntriesForThread = size_t{1} << 16;
/// How long a block may loop, and how many times as long as the first of its round.
constexpr auto kLeastPatience = 200ms;
constexpr int kPatienceFactor = 8;

/// Like Abort, but the block may try again, as the first of the next round.
struct Postponement {};

bool may_be_independent(const LaunchContext& context) {
  const exec::Launch& launch = context.launch;
  return launch.grid.count() >= kFewestBlocks && !context.code.needs_order &&
         !context.has_clusters() && !launch.cooperative && launch.runtime == nullptr &&
         !launch.kernel->has_waiting_loop() && !context.order.order().after_at_start &&
         !launch.controls->counts_instructions();
}

/// What one thread checks blocks with.
class Worker {
 public:
  Worker(LaunchContext& whole, std::function<void()> on_long_loop)
      : transaction_(whole.sites),
        context_(whole, {findings_, sources_, transaction_, std::move(on_long_loop)}),
        observer_(make_block_observer(context_)),
        block_(whole.launch, observer_.get()) {}

  void run(uint64_t index, Log& log) {
    transaction_.begin(log);
    block_.start(index, index % context_.launch.machine.units);
    while (!block_.run()) {
    }
    if (findings_.has_pending()) throw Abort{};
    transaction_.end();
  }

 private:
  Findings findings_{nullptr};
  Sources sources_;
  Transaction transaction_;
  LaunchContext context_;
  std::unique_ptr<exec::Observer> observer_;
  exec::Block block_;
};

class Rounds {
 public:
  explicit Rounds(LaunchContext& context)
      : context_(context),
        blocks_(context.launch.grid.count()),
        threads_(context.threads),
        logs_(std::min<uint64_t>(threads_.size() * kBatchesForThread, blocks_),
              Log{.shards = std::vector<Log::Shard>(threads_.size())}) {}

  uint64_t committed() const { return first_; }

  /// False if it was the last.
  bool run_next() {
    next_batch_ = 0;
    end_ = blocks_;
    aborted_ = UINT64_MAX;
    first_time_ = Clock::duration::max();
    start_ = Clock::now();
    run_on_workers(static_cast<unsigned>(threads_.size()),
                   [this](unsigned index) { work(threads_[index]); });
    const size_t batches = std::min(next_batch_.load(), logs_.size());
    const uint64_t executed = std::min(end_.load(), first_ + batches * batch_);
    choose_batch((Clock::now() - start_) * threads_.size(), executed - first_);

    const BlockSerial origin = context_.order.work().first_block;
    const auto end = static_cast<BlockSerial>(origin + executed);
    first_ = commit(context_, std::span(logs_).first(batches), end) - origin;
    return first_ == executed && first_ != aborted_ && first_ != blocks_;
  }

 private:
  struct alignas(64) Thread {
    std::unique_ptr<Worker> worker;
    uint64_t block = 0;
    std::optional<Clock::time_point> looping_since;
  };

  void choose_batch(Clock::duration spent, uint64_t blocks) {
    const Clock::duration each = spent / std::max<uint64_t>(blocks, 1) + 1ns;
    const uint64_t share = (blocks_ - first_) / logs_.size() + 1;
    batch_ = std::clamp<uint64_t>(kBatchTime / each, 1, std::min(share, kLargestBatch));
  }

  void work(Thread& thread) {
    for (size_t entries = 0; entries < kMostEntriesForThread;) {
      const size_t batch = next_batch_++;
      if (batch >= logs_.size()) return;
      Log& log = logs_[batch];
      log.clear();
      const uint64_t start = first_ + batch * batch_;
      for (thread.block = start; thread.block < start + batch_; ++thread.block) {
        if (thread.block >= end_.load(std::memory_order_relaxed) || !run_block(thread, log)) return;
      }
      entries += log.size();
    }
  }

  bool run_block(Thread& thread, Log& log) {
    bool may_try_again = false;
    try {
      if (!thread.worker)
        thread.worker = std::make_unique<Worker>(context_, [&] { on_long_loop(thread); });
      thread.looping_since.reset();
      thread.worker->run(thread.block, log);
      if (thread.block == first_) first_time_ = Clock::now() - start_;
      return true;
    } catch (const Postponement&) {
      may_try_again = true;
    } catch (...) {  // NOLINT(bugprone-empty-catch): a fault recurs when the block runs in order.
    }
    thread.worker = nullptr;
    const std::lock_guard lock(mutex_);
    end_ = std::min(end_.load(), thread.block);
    if (!may_try_again) aborted_ = std::min(aborted_, thread.block);
    return false;
  }

  /// A block that races with one before it has not seen that one's writes, and so may never end.
  void on_long_loop(Thread& thread) const {
    if (thread.block >= end_) throw Postponement{};
    const Clock::time_point now = Clock::now();
    if (!thread.looping_since) thread.looping_since = now;
    if ((now - *thread.looping_since - kLeastPatience) / kPatienceFactor > first_time_.load())
      throw Postponement{};
  }

  LaunchContext& context_;
  const uint64_t blocks_;
  std::vector<Thread> threads_;
  std::vector<Log> logs_;  ///< One for each batch of the round.
  uint64_t first_ = 0;     ///< Of the round.
  uint64_t batch_ = 1;     ///< In blocks.
  Clock::time_point start_;

  alignas(64) std::atomic<size_t> next_batch_ = 0;
  alignas(64) std::atomic<uint64_t> end_ = 0;
  /// What the first block of the round took. Until it has ended, no other is postponed.
  std::atomic<Clock::duration> first_time_;
  std::mutex mutex_;
  uint64_t aborted_ = 0;
};

}  // namespace

uint64_t run_transactions(LaunchContext& context,
                          const std::function<void(uint64_t)>& on_progress) {
  if (!may_be_independent(context)) return 0;
  context.launch.kernel->require_supported();
  Rounds rounds(context);
  while (rounds.run_next()) {
    if (on_progress) on_progress(rounds.committed());
  }
  // Its later launches would most likely get no further.
  context.code.needs_order = rounds.committed() < context.launch.grid.count() / 2;
  return rounds.committed();
}

}  // namespace warpglass::check
