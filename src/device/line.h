#pragma once

#include <deque>
#include <map>
#include <set>

#include "device/task.h"

namespace warpglass::device {

/// The tasks of one engine, which runs one at a time. It takes them in the order of submission, so
/// that times and findings repeat; the task graph decides when one may pass those ahead of it.
class Line {
 public:
  void join(const Task& task) { not_started_.insert(task.number); }
  void make_ready(TaskRef task) { ready_.emplace(task->number, std::move(task)); }

  /// The earliest task that could start now, or null.
  const Task* candidate() const {
    return holder_ == nullptr && !ready_.empty() ? ready_.begin()->second.get() : nullptr;
  }
  bool is_first(const Task& task) const { return *not_started_.begin() == task.number; }

  TaskRef start_candidate() {
    TaskRef task = std::move(ready_.extract(ready_.begin()).mapped());
    not_started_.erase(task->number);
    holder_ = task.get();
    return task;
  }
  void release() { holder_ = nullptr; }

  /// A task that has released the engine is to have it again when `resume_one` comes to it.
  void rejoin(const Task& task) { suspended_.push_back(&task); }
  bool resume_one() {
    if (holder_ != nullptr || suspended_.empty()) return false;
    holder_ = suspended_.front();
    suspended_.pop_front();
    return true;
  }
  bool is_held_by(const Task& task) const { return holder_ == &task; }
  bool is_busy() const { return holder_ != nullptr; }
  bool will_soon_be_free() const { return holder_ != nullptr && !holder_->work.may_wait(); }

 private:
  std::set<uint64_t> not_started_;
  std::map<uint64_t, TaskRef> ready_;
  std::deque<const Task*> suspended_;
  const Task* holder_ = nullptr;
};

}  // namespace warpglass::device
