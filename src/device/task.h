#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "check/precedence.h"
#include "device/marks.h"
#include "support/units.h"

namespace warpglass::device {

struct Task;
class Line;

/// Null stands for no task, which is always done.
using TaskRef = std::shared_ptr<Task>;

/// Where the host stood when it submitted a task.
struct Origin {
  Nanoseconds host_time;
  Marks marks;            ///< Only under `profile`.
  exec::CallStack calls;  ///< Only under `check`, like the next.
  check::Precedence awaited_by_host;
};

/// What a task does once its dependencies are done. At most one of the three functions is set, and
/// none may throw.
struct Work {
  /// Whether `run` may wait for the host or for other work. One that may gets a thread of its own.
  enum class Waits { Never, Briefly, PerhapsForEver };

  /// By programmatic dependent launch, one that starts early may overlap a launch just before it.
  enum class Overlap { None, Launch, StartsEarly };

  /// Called without the mutex. Returns the simulated time from the task's `begin` to its end.
  std::function<Nanoseconds(Task& task)> run;
  /// Asked after each task that ends, which it is given, and now and then with null. Once the wait
  /// is over it returns the task that ended it, or null if that is not known.
  std::function<std::optional<TaskRef>(const TaskRef& just_ended)> poll;
  /// Submits more tasks and returns the last. It is called again when that is done, until it
  /// returns null.
  std::function<TaskRef()> unfold;

  uint64_t stream = 0;
  /// If set, `run` takes its turn there.
  Line* line = nullptr;
  Waits waits = Waits::Never;
  Overlap overlap = Overlap::None;
  std::shared_ptr<const void> kept;  ///< Let go of when the task is done.

  bool may_wait() const { return waits != Waits::Never; }
};

struct Task : std::enable_shared_from_this<Task> {
  uint64_t number = 0;  ///< In the order of submission.
  bool is_done = false;
  Nanoseconds begin;     ///< On the simulated clock: the earliest that its dependencies allow.
  Nanoseconds end;       ///< Once it is done.
  Nanoseconds real_end;  ///< On the host's clock.

  std::shared_ptr<Origin> origin;
  /// Only under `check`. Once the task is done, `after` includes the task itself, and for a
  /// launch `after_at_start` is all the rest.
  std::unique_ptr<check::WorkOrder> order;

  Work work;
  unsigned unfinished_dependencies = 0;
  std::vector<TaskRef> dependents;
  /// The queue of the thread that is submitting it, for as long as that thread would run it.
  std::deque<TaskRef>* submitter = nullptr;
};

/// Stands for work of another process, which has ended at this simulated time.
inline TaskRef ended_at(Nanoseconds time) {
  auto task = std::make_shared<Task>();
  task->is_done = true;
  task->end = time;
  return task;
}

inline bool is_done(const TaskRef& task) { return task == nullptr || task->is_done; }

}  // namespace warpglass::device
