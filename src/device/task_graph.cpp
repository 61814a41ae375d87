#include "device/task_graph.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <thread>
#include <utility>

#include "check/host/host.h"
#include "support/thread.h"

namespace warpglass::device {
namespace {

using namespace std::chrono_literals;

/// How long a host function may keep independent work waiting in line. Each time that one runs out
/// of it, the next gets half, so that a program which relies on overtaking soon pays little.
constexpr auto kFirstPatience = 64ms;
constexpr auto kLeastPatience = 500us;
constexpr auto kPollInterval = 100us;
/// A wait for another process can be long, and that process needs the cores.
constexpr unsigned kQuickPolls = 200;
constexpr auto kSlowPollInterval = 2ms;
constexpr auto kPatienceForIdle = 1s;
/// A GPU ends its kernels when their program exits. Here they may finish, unless they stand still.
constexpr auto kPatienceAtExit = 5s;
/// Each launch already uses every core.
constexpr size_t kMostComputingWorkers = 2;

thread_local bool is_worker = false;
thread_local Nanoseconds thread_time;

TaskRef take_first(std::deque<TaskRef>& tasks) {
  TaskRef first = std::move(tasks.front());
  tasks.pop_front();
  return first;
}

void inherit(Task& task, const Task& done) {
  task.begin = std::max(task.begin, done.end);
  if (!task.order || !done.order) return;
  task.order->after.add(done.order->after);
  if (!task.order->after_at_start) return;
  const bool overlaps = done.order->after_at_start && done.order->id.stream == task.work.stream;
  task.order->after_at_start->add(overlaps ? *done.order->after_at_start : done.order->after);
}

}  // namespace

TaskGraph::TaskGraph(std::mutex& mutex, const Settings& settings, const Markers& markers,
                     HostClock& clock)
    : mutex_(mutex),
      mode_(settings.mode),
      markers_(markers),
      clock_(clock),
      patience_(kFirstPatience),
      threads_keep_own_time_(settings.devices > 1) {
  set_mode(mode_);
}

void TaskGraph::set_mode(Mode mode) {
  mode_ = mode;
  if (mode == Mode::Check && host_ == nullptr) host_ = new check::Host;
}

template <class Condition>
void TaskGraph::wait_until(std::condition_variable& signal, Condition condition) {
  std::unique_lock lock(mutex_, std::adopt_lock);
  signal.wait(lock, condition);
  lock.release();
}

const std::shared_ptr<Origin>& TaskGraph::origin_for(const Work& work) {
  if (origin_ == nullptr) {
    origin_ = std::make_shared<Origin>(Origin{.host_time = host_time()});
    if (host_ != nullptr) origin_->awaited_by_host = host_->knowledge();
    origin_is_complete_ = false;
  }
  // These are slow to find, and a task that only marks a place has no use for them.
  if ((work.run || work.unfold) && !std::exchange(origin_is_complete_, true)) {
    if (mode_ == Mode::Profile) origin_->marks = markers_.current();
    if (mode_ == Mode::Check) origin_->calls = exec::current_call_stack();
  }
  return origin_;
}

TaskRef TaskGraph::add(Work work, std::span<const TaskRef> dependencies) {
  auto task = std::make_shared<Task>();
  task->number = tasks_added_++;
  task->origin = origin_for(work);
  task->begin = task->origin->host_time;
  if (mode_ == Mode::Check) {
    task->order = std::make_unique<check::WorkOrder>();
    task->order->after = task->origin->awaited_by_host;
    if (work.overlap == Work::Overlap::StartsEarly)
      task->order->after_at_start = task->order->after;
  }
  task->work = std::move(work);
  if (task->work.line != nullptr) task->work.line->join(*task);
  for (const TaskRef& dependency : dependencies) depend(task, dependency);
  if (task->unfinished_dependencies == 0) ready_.push_back(task);
  unfinished_.emplace_hint(unfinished_.end(), task->number, task);
  submitted_.push_back(task);
  return task;
}

void TaskGraph::depend(const TaskRef& task, const TaskRef& dependency) {
  if (dependency == nullptr) return;
  if (dependency->is_done) return inherit(*task, *dependency);
  dependency->dependents.push_back(task);
  ++task->unfinished_dependencies;
}

void TaskGraph::close_submission() {
  if (--open_submissions_ > 0) return;
  origin_ = nullptr;
  const std::vector<TaskRef> own = std::exchange(submitted_, {});
  std::deque<TaskRef> runnable;
  for (const TaskRef& task : own) {
    if (!task->work.may_wait()) task->submitter = &runnable;
  }
  advance(nullptr);
  while (!runnable.empty()) {
    const TaskRef task = take_first(runnable);
    run(task);
    conclude(task);
  }
  for (const TaskRef& task : own) task->submitter = nullptr;
  if (mode_ != Mode::Check || is_worker) return;

  // Only work that has run has a claim on the host's memory, so the host must not get ahead of it,
  // unless the work may be waiting for the host.
  const auto may_go_on = [&] {
    return std::ranges::all_of(own, is_done) ||
           (brief_tasks_.empty() && std::ranges::none_of(lines_, &Line::will_soon_be_free));
  };
  std::unique_lock lock(mutex_, std::adopt_lock);
  while (!task_done_.wait_for(lock, patience_, may_go_on)) {
    // A launch says when it waits, by yielding. A host function can only be given some time.
    const auto is_in_no_line = [&](uint64_t number) {
      return unfinished_.at(number)->work.line == nullptr;
    };
    if (std::erase_if(brief_tasks_, is_in_no_line) == 0) continue;
    patience_ = std::max<Clock::duration>(patience_ / 2, kLeastPatience);
    advance(nullptr);
  }
  lock.release();
}

/// Does all that has become possible, short of running work.
void TaskGraph::advance(const TaskRef& just_ended) {
  if (just_ended) poll(just_ended);
  while (!ready_.empty()) begin(take_first(ready_));
  serve_lines();
  wake_threads();
  // Last, since the destructors of what the work held may submit tasks.
  std::exchange(retired_, {});
}

void TaskGraph::begin(const TaskRef& task) {
  Work& work = task->work;
  if (work.unfold) return unfold(task);
  if (work.poll) {
    const std::optional<TaskRef> ender = work.poll(nullptr);
    if (!ender) return polling_.push_back(task);
    if (*ender) inherit(*task, **ender);
  }
  if (!work.run) {
    task->end = task->begin;
    return finish(task);
  }
  if (work.line != nullptr) return work.line->make_ready(task);
  if (!lines_.empty()) brief_tasks_.insert(task->number);
  make_runnable(task);
}

void TaskGraph::unfold(const TaskRef& task) {
  // The new tasks count as submitted with this one, whatever the host has done since.
  ++open_submissions_;
  origin_ = task->origin;
  origin_is_complete_ = true;
  const TaskRef last = task->work.unfold();
  for (const TaskRef& added : std::exchange(submitted_, {})) {
    added->begin = std::max(added->begin, task->begin);
    if (!added->order) continue;
    const check::Precedence before = task->order->after_at_start.value_or(task->order->after);
    added->order->after.add(before);
    if (added->order->after_at_start) added->order->after_at_start->add(before);
  }
  origin_ = nullptr;
  --open_submissions_;

  if (task->order) task->order->after_at_start.reset();
  if (last == nullptr) task->work.unfold = nullptr;
  depend(task, last);
  if (task->unfinished_dependencies == 0) ready_.push_back(task);
}

void TaskGraph::finish(const TaskRef& task) {
  task->real_end = real_time();
  task->is_done = true;
  task->origin = nullptr;
  retired_.push_back(std::exchange(task->work, {}));
  latest_end_ = std::max(latest_end_, task->end);
  unfinished_.erase(task->number);
  for (TaskRef& dependent : std::exchange(task->dependents, {})) {
    inherit(*dependent, *task);
    if (--dependent->unfinished_dependencies == 0) ready_.push_back(std::move(dependent));
  }
  task_done_.notify_all();
}

void TaskGraph::poll(const TaskRef& just_ended) {
  std::erase_if(polling_, [&](const TaskRef& task) {
    const std::optional<TaskRef> ender = task->work.poll(just_ended);
    if (!ender) return false;
    if (*ender) {
      inherit(*task, **ender);
    } else {
      task->begin = std::max(task->begin, host_time_);
    }
    task->work.poll = nullptr;
    ready_.push_back(task);
    return true;
  });
}

void TaskGraph::serve_lines() {
  Line* held_up = nullptr;
  for (Line& line : lines_) {
    const Task* candidate = line.candidate();
    if (candidate == nullptr) continue;
    if (line.is_first(*candidate)) {
      make_runnable(line.start_candidate());
    } else if (held_up == nullptr || candidate->number < held_up->candidate()->number) {
      held_up = &line;
    }
  }
  // A task passes those ahead of it only when nothing that is running will soon let them start.
  const bool may_pass = held_up != nullptr && std::ranges::none_of(lines_, &Line::is_busy);
  if (may_pass && brief_tasks_.empty()) make_runnable(held_up->start_candidate());
  if (held_up == nullptr || brief_tasks_.empty()) {
    held_up_since_.reset();
  } else if (!held_up_since_) {
    held_up_since_ = Clock::now();
  }
  for (Line& line : lines_) {
    if (line.resume_one()) task_done_.notify_all();
  }
}

void TaskGraph::make_runnable(TaskRef task) {
  ++running_;
  note_progress();
  if (task->work.waits == Work::Waits::PerhapsForEver) ++running_perhaps_for_ever_;
  if (const auto& order = task->order) {
    order->id = {task->work.stream, tasks_run_};
    // The host had waited for this much before it submitted any work that is still to run.
    order->settled = unfinished_.begin()->second->origin->awaited_by_host;
    order->host = host_;
    order->submitted_by = task->origin->calls;
    // Under `check` a launch is brief too, until it yields.
    if (task->work.may_wait()) brief_tasks_.insert(task->number);
  }
  ++tasks_run_;
  auto& queue = task->submitter != nullptr ? *task->submitter
                : task->work.may_wait()    ? may_wait_
                                           : never_wait_;
  queue.push_back(std::move(task));
}

void TaskGraph::run(const TaskRef& task) {
  const Nanoseconds duration = [&] {
    const Unlocked unlocked(mutex_);
    return task->work.run(*task);
  }();
  task->end = task->begin + duration;
}

void TaskGraph::conclude(const TaskRef& task) {
  --running_;
  if (task->work.waits == Work::Waits::PerhapsForEver) --running_perhaps_for_ever_;
  if (task->work.line != nullptr) task->work.line->release();
  brief_tasks_.erase(task->number);
  if (task->order) {
    check::WorkOrder& order = *task->order;
    order = {.id = order.id,
             .after = std::move(order.after),
             .after_at_start = std::move(order.after_at_start)};
    if (task->work.overlap == Work::Overlap::Launch) order.after_at_start = order.after;
    order.after.add(order.id);
  }
  finish(task);
  advance(task);
}

void TaskGraph::yield(const Task& task, const std::function<void()>& meanwhile) {
  Line& line = *task.work.line;
  std::exception_ptr failure;
  const std::lock_guard lock(mutex_);
  line.release();
  if (brief_tasks_.erase(task.number) != 0) task_done_.notify_all();
  if (meanwhile) {
    brief_tasks_.insert(task.number);
    advance(nullptr);
    try {
      const Unlocked unlocked(mutex_);
      meanwhile();
    } catch (...) {
      failure = std::current_exception();
    }
  }
  line.rejoin(task);
  advance(nullptr);
  brief_tasks_.erase(task.number);
  wait_until(task_done_, [&] { return line.is_held_by(task); });
  if (failure) std::rethrow_exception(failure);
}

bool TaskGraph::has_work_for_worker() const {
  return !may_wait_.empty() || (!never_wait_.empty() && computing_workers_ < kMostComputingWorkers);
}

void TaskGraph::wake_threads() {
  const size_t wanted =
      may_wait_.size() + std::min(never_wait_.size(), kMostComputingWorkers - computing_workers_);
  for (; idle_workers_ < wanted; ++idle_workers_) start_thread([this] { serve(); });
  for (size_t i = 0; i < wanted; ++i) work_for_workers_.notify_one();

  if (polling_.empty() && !held_up_since_) return;
  if (!std::exchange(has_watcher_, true)) start_thread([this] { watch(); });
  work_for_watcher_.notify_one();
}

void TaskGraph::serve() {
  is_worker = true;
  clock_.use_real_time_on_this_thread();
  const std::lock_guard lock(mutex_);
  while (true) {
    wait_until(work_for_workers_, [this] { return has_work_for_worker(); });
    const size_t computes = may_wait_.empty() ? 1 : 0;
    const TaskRef task = take_first(may_wait_.empty() ? never_wait_ : may_wait_);
    --idle_workers_;
    computing_workers_ += computes;
    run(task);
    computing_workers_ -= computes;
    ++idle_workers_;
    conclude(task);
  }
}

/// Notices what no task's end announces: a store by the host, and a host function that lingers.
void TaskGraph::watch() {
  is_worker = true;
  clock_.use_real_time_on_this_thread();
  const std::lock_guard lock(mutex_);
  uint64_t tasks_seen = 0;
  unsigned idle_polls = 0;
  while (true) {
    wait_until(work_for_watcher_, [this] { return !polling_.empty() || held_up_since_; });
    const uint64_t tasks = tasks_added_ + tasks_run_;
    idle_polls = std::exchange(tasks_seen, tasks) == tasks ? idle_polls + 1 : 0;
    {
      const Unlocked unlocked(mutex_);
      std::this_thread::sleep_for(idle_polls < kQuickPolls ? kPollInterval : kSlowPollInterval);
    }
    // A running task that cannot wait announces its stores when it ends, and so gets the credit.
    if (std::ranges::none_of(lines_, &Line::will_soon_be_free)) poll(nullptr);
    if (held_up_since_ && Clock::now() - *held_up_since_ >= patience_) {
      brief_tasks_.clear();
      patience_ = std::max<Clock::duration>(patience_ / 2, kLeastPatience);
    }
    advance(nullptr);
  }
}

Nanoseconds TaskGraph::host_time() const {
  return threads_keep_own_time_ ? std::max(thread_time, main_thread_time_) : host_time_;
}

void TaskGraph::advance_host_to(Nanoseconds time) {
  if (threads_keep_own_time_ && time > thread_time) {
    thread_time = time;
    if (::syscall(SYS_gettid) == ::getpid()) main_thread_time_ = time;
  }
  if (time <= host_time_) return;
  clock_.advance(time - host_time_);
  host_time_ = time;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): its owner may let go during the wait.
void TaskGraph::wait_for_room(TaskRef task) {
  if (!is_worker) wait_until(task_done_, [&] { return is_done(task); });
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): likewise.
bool TaskGraph::wait_for_room(TaskRef task, std::chrono::milliseconds patience) {
  if (is_worker) return true;
  std::unique_lock lock(mutex_, std::adopt_lock);
  const bool has_ended = task_done_.wait_for(lock, patience, [&] { return is_done(task); });
  lock.release();
  return has_ended;
}

bool TaskGraph::wait_until_idle() {
  std::unique_lock lock(mutex_, std::adopt_lock);
  for (uint64_t progress = progress_;
       !task_done_.wait_for(lock, kPatienceForIdle, [this] { return running_ == 0; });) {
    if (std::exchange(progress, progress_) == progress_ && running_ == running_perhaps_for_ever_)
      break;
  }
  lock.release();
  return running_ == 0;
}

bool TaskGraph::is_stuck(std::thread::id thread) const {
  return running_ == 0 && waiting_threads_.contains(thread);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): likewise.
void TaskGraph::wait_for(TaskRef task) {
  if (task == nullptr) return;
  if (!task->is_done) {
    const auto waiter = waiting_threads_.insert(std::this_thread::get_id());
    wait_until(task_done_, [&] { return task->is_done; });
    waiting_threads_.erase(waiter);
  }
  advance_host_to(task->end);
  if (task->order) host_->learn(task->order->after);
}

void TaskGraph::wait_for_all() {
  if (is_worker) return;  // A host function that exits the program cannot wait for itself.
  // Work that other threads submit meanwhile is not waited for.
  const auto submitted = unfinished_;
  check::Precedence all_that_began;
  all_that_began.add_all_before(tasks_run_);
  for (const TaskRef& task : submitted | std::views::values) wait_for(task);
  advance_host_to(latest_end_);
  if (host_ != nullptr) host_->learn(all_that_began);
}

bool TaskGraph::drain() {
  if (host_ != nullptr) host_->leave();
  if (is_worker) return true;
  do {
    const uint64_t progress = progress_;
    std::unique_lock lock(mutex_, std::adopt_lock);
    const bool is_idle =
        task_done_.wait_for(lock, kPatienceAtExit, [this] { return running_ == 0; });
    lock.release();
    if (!is_idle && progress == progress_ && running_ == running_perhaps_for_ever_) return false;
    poll(nullptr);
    advance(nullptr);
  } while (running_ > 0);
  return unfinished_.empty();
}

void TaskGraph::abandon() {
  for (const TaskRef& task : unfinished_ | std::views::values) task->is_done = true;
}

}  // namespace warpglass::device
