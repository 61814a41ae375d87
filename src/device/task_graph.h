#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <span>
#include <thread>

#include "device/line.h"
#include "device/session/settings.h"
#include "device/task.h"
#include "device/virtual_time.h"

namespace warpglass::device {

/// Releases a mutex for a scope.
class Unlocked {
 public:
  explicit Unlocked(std::mutex& mutex) : mutex_(mutex) { mutex_.unlock(); }
  Unlocked(const Unlocked&) = delete;
  ~Unlocked() { mutex_.lock(); }

 private:
  std::mutex& mutex_;
};

/// All the work of a process, and the one order that it obeys in every mode.
///
/// Most tasks run at once on the thread that submits them, which is quick. One that may wait for
/// the host or for other work gets a thread of its own, so that the wait ends as it would on a GPU.
/// Functions are called with the mutex held, unless they say otherwise; it is released while work
/// runs and while a thread waits. A task graph is never destroyed, since its threads go on.
class TaskGraph {
 public:
  TaskGraph(std::mutex& mutex, const Settings& settings, const Markers& markers, HostClock& clock);

  /// For the tasks that are yet to be added. All others must be done.
  void set_mode(Mode mode);
  /// Null unless work has been checked.
  check::Host* checked_host() const { return host_; }

  /// Tasks are added within one of these. None starts before the outermost ends, so the caller can
  /// first make them known to other threads.
  class Submission {
   public:
    explicit Submission(TaskGraph& graph) : graph_(graph) { ++graph_.open_submissions_; }
    Submission(const Submission&) = delete;
    ~Submission() { graph_.close_submission(); }

   private:
    TaskGraph& graph_;
  };

  TaskRef add(Work work, std::span<const TaskRef> dependencies);
  Line& add_line() { return lines_.emplace_back(); }
  bool is_submitting() const { return open_submissions_ > 0; }

  /// For running work that seems to wait for other work: lets that have its line for a turn, or
  /// for as long as `meanwhile` runs. Called without the mutex.
  void yield(const Task& task, const std::function<void()>& meanwhile = {});

  /// Blocks until the task is done. The host's simulated time and its order then follow the task.
  void wait_for(TaskRef task);
  void wait_for_all();
  /// Blocks like `wait_for`, but the host has learnt nothing by it.
  void wait_for_room(TaskRef task);
  /// The same, but false if it has given up.
  bool wait_for_room(TaskRef task, std::chrono::milliseconds patience);
  /// Waits for a moment at which no work runs. False if some may wait for ever, and stands still.
  bool wait_until_idle();
  /// Whether the thread is waiting for a task while no work runs.
  bool is_stuck(std::thread::id thread) const;
  /// Waits for all the work that can end by itself. False if some is left: behind a wait for a
  /// value, or because work that may wait for ever has long made no progress.
  bool drain();
  /// Running work calls this, without the mutex, when it has got further.
  void note_progress() { ++progress_; }

  /// The simulated time that the host has reached. With several devices, a thread goes by its own
  /// waits and the main thread's, so that one that drives or watches another device delays nothing.
  Nanoseconds host_time() const;

  /// In a forked child, which has none of the threads that ran the parent's tasks.
  void abandon();

 private:
  using Clock = std::chrono::steady_clock;

  void close_submission();
  const std::shared_ptr<Origin>& origin_for(const Work& work);
  void depend(const TaskRef& task, const TaskRef& dependency);

  void advance(const TaskRef& just_ended);
  void begin(const TaskRef& task);
  void unfold(const TaskRef& task);
  void finish(const TaskRef& task);
  void poll(const TaskRef& just_ended);
  void serve_lines();
  void make_runnable(TaskRef task);
  void run(const TaskRef& task);
  void conclude(const TaskRef& task);

  bool has_work_for_worker() const;
  void wake_threads();
  void serve();
  void watch();
  void advance_host_to(Nanoseconds time);

  template <class Condition>
  void wait_until(std::condition_variable& signal, Condition condition);

  std::mutex& mutex_;
  Mode mode_;
  const Markers& markers_;
  HostClock& clock_;

  uint64_t tasks_added_ = 0;
  uint64_t tasks_run_ = 0;
  std::map<uint64_t, TaskRef> unfinished_;
  std::deque<TaskRef> ready_;  ///< Their dependencies are done, and they have yet to be looked at.
  std::vector<TaskRef> polling_;
  std::vector<Work> retired_;

  unsigned open_submissions_ = 0;
  std::vector<TaskRef> submitted_;
  std::shared_ptr<Origin> origin_;
  bool origin_is_complete_ = false;

  std::list<Line> lines_;
  /// Running tasks that are in no line, such as host functions, and that have not yet outlasted
  /// `patience_`. What waits for them keeps its place in line.
  std::set<uint64_t> brief_tasks_;
  std::optional<Clock::time_point> held_up_since_;
  Clock::duration patience_;

  std::deque<TaskRef> may_wait_;  ///< For the workers, like the next.
  std::deque<TaskRef> never_wait_;
  size_t running_ = 0;  ///< With those that are queued to run.
  size_t running_perhaps_for_ever_ = 0;
  std::atomic<uint64_t> progress_ = 0;
  size_t idle_workers_ = 0;
  size_t computing_workers_ = 0;
  bool has_watcher_ = false;
  std::condition_variable task_done_;
  std::condition_variable work_for_workers_;
  std::condition_variable work_for_watcher_;

  std::multiset<std::thread::id> waiting_threads_;
  const bool threads_keep_own_time_;
  Nanoseconds main_thread_time_;
  Nanoseconds host_time_;
  Nanoseconds latest_end_;
  check::Host* host_ = nullptr;  ///< Only under `check`.
};

}  // namespace warpglass::device
