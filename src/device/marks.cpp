#include "device/marks.h"

#include "device/operators.h"

namespace warpglass::device {

Marks Markers::current() const {
  const Operator running = current_operator();
  const PythonLine* python_line = current_python_line();
  const std::lock_guard lock(mutex_);
  Marks marks{.is_profiling = is_profiling_,
              .trial = trial_,
              .operator_name = running.name,
              .python_line = python_line};
  if (running.is_backward) {
    // The thread that called `backward` made the first gradient just before.
    marks.ranges = before_backward_.ranges;
    if (python_line == nullptr) marks.python_line = before_backward_.python_line;
  } else {
    for (const auto& [id, name] : started_) marks.ranges.push_back(name);
  }
  const auto own = pushed_.find(std::this_thread::get_id());
  if (own != pushed_.end())
    marks.ranges.insert(marks.ranges.end(), own->second.begin(), own->second.end());
  if (!running.is_backward) before_backward_ = marks;
  return marks;
}

void Markers::set_profiling(bool is_on) {
  const std::lock_guard lock(mutex_);
  is_profiling_ = is_on;
}

void Markers::set_trial(Trial trial) {
  const std::lock_guard lock(mutex_);
  trial_ = trial;
}

int Markers::push_range(std::string name) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string>& stack = pushed_[std::this_thread::get_id()];
  stack.push_back(std::move(name));
  return static_cast<int>(stack.size()) - 1;
}

int Markers::pop_range() {
  const std::lock_guard lock(mutex_);
  const auto own = pushed_.find(std::this_thread::get_id());
  if (own == pushed_.end()) return -1;
  own->second.pop_back();
  const auto depth = static_cast<int>(own->second.size());
  if (depth == 0) pushed_.erase(own);
  return depth;
}

uint64_t Markers::start_range(std::string name) {
  const std::lock_guard lock(mutex_);
  started_[++last_id_] = std::move(name);
  return last_id_;
}

void Markers::end_range(uint64_t id) {
  const std::lock_guard lock(mutex_);
  started_.erase(id);
}

}  // namespace warpglass::device
