#include "native/background.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace warpglass::native {
namespace {

class Queue {
 public:
  void add(std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    if (is_closed_) return;
    jobs_.push_back(std::move(job));
    if (!std::exchange(is_busy_, true)) std::thread(&Queue::drain, this).detach();
  }

  void close() {
    std::unique_lock lock(mutex_);
    is_closed_ = true;
    idle_.wait(lock, [this] { return !is_busy_ || may_be_abandoned_; });
  }

  void allow_exit() {
    const std::lock_guard lock(mutex_);
    may_be_abandoned_ = true;
    idle_.notify_all();
  }

  void delay_exit() {
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [this] { return !is_closed_; });
    may_be_abandoned_ = false;
  }

 private:
  void drain();

  std::mutex mutex_;
  std::condition_variable idle_;
  std::vector<std::function<void()>> jobs_;
  bool is_busy_ = false;
  bool may_be_abandoned_ = false;
  bool is_closed_ = false;
};

thread_local bool is_in_background = false;

Queue& queue() {
  static Queue* current = [] {
    pthread_atfork(nullptr, nullptr, [] { current = new Queue; });
    return new Queue;
  }();
  return *current;
}

void Queue::drain() {
  // The host program's signals belong to its own threads.
  sigset_t signals;
  sigfillset(&signals);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  is_in_background = true;
  std::unique_lock lock(mutex_);
  while (!jobs_.empty() && !is_closed_) {
    std::function<void()> job = std::move(jobs_.back());
    jobs_.pop_back();
    lock.unlock();
    job();
    job = nullptr;
    lock.lock();
  }
  is_busy_ = false;
  idle_.notify_all();
}

/// `exit` destroys its thread's objects before any static one. That thread is
/// nearly always the first, which loads this code; `atexit` serves for the others.
struct CloseOnExit {
  CloseOnExit() {
    std::atexit([] { queue().close(); });
  }
  ~CloseOnExit() {
    if (syscall(SYS_gettid) == getpid()) queue().close();
  }
};
[[maybe_unused]] const bool kClosesOnExit = [] {
  thread_local const CloseOnExit guard;
  return true;
}();

}  // namespace

void run_in_background(std::function<void()> job) { queue().add(std::move(job)); }

void without_delaying_exit(const std::function<void()>& work) {
  if (!is_in_background) return work();
  queue().allow_exit();
  try {
    work();
  } catch (...) {
    queue().delay_exit();
    throw;
  }
  queue().delay_exit();
}

}  // namespace warpglass::native
