#include "support/workers.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "support/thread.h"

namespace warpglass {
namespace {

/// Waking a thread takes about this long, so it is worth as much to stay awake.
constexpr std::chrono::microseconds kLongestSpin{60};

template <class Condition>
void spin_until(std::unique_lock<std::mutex>& lock, const Condition& holds) {
  lock.unlock();
  const auto deadline = std::chrono::steady_clock::now() + kLongestSpin;
  while (!holds() && std::chrono::steady_clock::now() < deadline) {
  }
  lock.lock();
}

struct Job {
  const std::function<void(unsigned)>& work;
  std::atomic<unsigned> unfinished = 0;
  std::exception_ptr failure;
};

/// It has a page to itself: `check` may protect those of the heap while these threads go to sleep.
class alignas(4096) Pool {
 public:
  void run(unsigned count, const std::function<void(unsigned)>& work) {
    Job job{work, count};
    std::unique_lock lock(mutex_);
    for (unsigned index = 1; index < count; ++index) queue_.emplace_back(&job, index);
    for (; idle_ < queue_.size(); ++idle_) start_thread([this] { serve(); });
    ++jobs_begun_;
    queued_.notify_all();
    perform(job, 0, lock);
    // It is quicker to do a part than to wait for a thread that has yet to wake.
    for (auto part = find_part(job); part != queue_.end(); part = find_part(job)) {
      const unsigned index = part->second;
      queue_.erase(part);
      perform(job, index, lock);
    }
    if (count <= cores_) spin_until(lock, [&] { return job.unfinished == 0; });
    finished_.wait(lock, [&] { return job.unfinished == 0; });
    if (job.failure) std::rethrow_exception(job.failure);
  }

 private:
  using Queue = std::deque<std::pair<Job*, unsigned>>;

  Queue::iterator find_part(const Job& job) {
    return std::ranges::find(queue_, &job, &Queue::value_type::first);
  }

  static void perform(Job& job, unsigned index, std::unique_lock<std::mutex>& lock) {
    std::exception_ptr failure;
    lock.unlock();
    try {
      job.work(index);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    if (!job.failure) job.failure = std::move(failure);
    failure = nullptr;
    --job.unfinished;
  }

  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    for (;;) {
      queued_.wait(lock, [&] { return !queue_.empty(); });
      const auto [job, index] = queue_.front();
      queue_.pop_front();
      --idle_;
      perform(*job, index, lock);
      ++idle_;
      finished_.notify_all();
      if (!queue_.empty() || idle_ >= cores_) continue;
      spin_until(lock, [this, known = jobs_begun_.load()] { return jobs_begun_ != known; });
    }
  }

  std::mutex mutex_;
  std::condition_variable queued_;
  std::condition_variable finished_;
  Queue queue_;
  std::atomic<unsigned> jobs_begun_ = 0;
  const unsigned cores_ = available_cores();
  size_t idle_ = 0;
};

/// Never destroyed: programs launch kernels from their own static destructors.
Pool& pool() {
  static Pool* current = [] {
    // A forked child has none of the parent's threads, so it starts afresh.
    pthread_atfork(nullptr, nullptr, [] { current = new Pool; });
    return new Pool;
  }();
  return *current;
}

}  // namespace

unsigned available_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1U, std::thread::hardware_concurrency());
}

void run_on_workers(unsigned count, const std::function<void(unsigned)>& work) {
  if (count <= 1) return work(0);
  pool().run(count, work);
}

}  // namespace warpglass
