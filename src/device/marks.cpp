#include "device/marks.h"

namespace warpglass::device {

Marks Markers::current() const {
  const std::lock_guard lock(mutex_);
  Marks marks{is_profiling_};
  for (const auto& [id, name] : started_) marks.ranges.push_back(name);
  const auto own = pushed_.find(std::this_thread::get_id());
  if (own != pushed_.end())
    marks.ranges.insert(marks.ranges.end(), own->second.begin(), own->second.end());
  return marks;
}

void Markers::set_profiling(bool is_on) {
  const std::lock_guard lock(mutex_);
  is_profiling_ = is_on;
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
