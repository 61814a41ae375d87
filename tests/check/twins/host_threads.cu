// The host's races on part of a page, while other threads of the program are at work.
// needs: protection keys

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "twins.h"

volatile int sink;

/// Reads from a file into the start of a page for as long as it lives, in a way that nothing but
/// the system can see, and with every signal blocked.
class Loader {
 public:
  explicit Loader(int* words) : thread_([this, words] { load(words); }) { await_a_read(); }
  ~Loader() {
    is_done_ = true;
    thread_.join();
  }
  void await_a_read() const {
    for (const int first = reads_; reads_ < first + 2;) {
    }
  }

 private:
  void load(int* words) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    const int zeros = open("/dev/zero", O_RDONLY);
    for (; !is_done_; ++reads_) {
      words[5] = 5;
      if (syscall(SYS_read, zeros, words, 400) != 400 || words[5] != 0) std::abort();
    }
  }

  std::atomic<bool> is_done_ = false;
  std::atomic<int> reads_ = 0;
  std::thread thread_;
};

TWINS(word_read_early_beside_a_busy_thread) {
  int *words = pinned(1024), *data = counting(1);
  const Loader loader(words);
  nothing<<<1, 1>>>();
  cudaMemcpyAsync(words + 100, data, 4, cudaMemcpyDefault);  // finds race
  sink = words[101];
  loader.await_a_read();
  if (!kBug) cudaDeviceSynchronize();
  sink = words[100];  // finds race
}

TWINS(word_read_early_after_waking_a_thread) {
  int *words = pinned(1024), *data = counting(1);
  std::mutex mutex;
  std::condition_variable wake;
  bool is_due = false;
  std::thread worker([&] {
    std::unique_lock lock(mutex);
    wake.wait(lock, [&] { return is_due; });
    Loader{words};
  });
  usleep(20'000);
  nothing<<<1, 1>>>();
  cudaMemcpyAsync(words + 100, data, 4, cudaMemcpyDefault);  // finds race
  (std::lock_guard(mutex)), is_due = true;
  wake.notify_one();
  worker.join();
  if (!kBug) cudaDeviceSynchronize();
  sink = words[100];  // finds race
}

// A thread must not inherit what closes the page to its maker, whoever has ended that one's watch.
TWINS(word_read_early_beside_a_thread_made_during_a_watch) {
  int *words = pinned(1024), *data = counting(1);
  std::atomic<int> stage = 0;
  std::thread other([&] {
    while (stage != 1) {
    }
    cudaDeviceSynchronize();
    stage = 2;
  });
  cudaMemcpyAsync(words + 100, data, 4, cudaMemcpyDefault);
  for (stage = 1; stage != 2;) {
  }
  const Loader loader(words);
  other.join();
  nothing<<<1, 1>>>();
  cudaMemcpyAsync(words + 100, data, 4, cudaMemcpyDefault);  // finds race
  loader.await_a_read();
  sink = words[kBug ? 100 : 101];  // finds race
}
