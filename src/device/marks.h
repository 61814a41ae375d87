#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "support/python_line.h"

namespace warpglass::device {

/// A benchmark's launches are always timed. Those of an autotuner are never reported.
enum class Trial : uint8_t { None, Benchmark, Tuning };

/// What the program has said about the work that it is submitting.
struct Marks {
  bool is_profiling = true;         ///< By `cudaProfilerStart` and `cudaProfilerStop`.
  std::vector<std::string> ranges;  ///< The open NVTX ranges, outermost first.
  Trial trial = Trial::None;
  std::string operator_name;
  const PythonLine* python_line = nullptr;
};

/// Keeps the marks of every thread. Any thread may call it.
class Markers {
 public:
  explicit Markers(bool is_profiling) : is_profiling_(is_profiling) {}

  /// For the calling thread.
  Marks current() const;

  void set_profiling(bool is_on);
  void set_trial(Trial trial);

  /// These nest, within one thread. Each returns the depth of the range, or -1 if there is none.
  int push_range(std::string name);
  int pop_range();

  /// These hold for all threads, and may overlap.
  uint64_t start_range(std::string name);
  void end_range(uint64_t id);

 private:
  mutable std::mutex mutex_;
  bool is_profiling_;
  Trial trial_ = Trial::None;
  uint64_t last_id_ = 0;
  std::map<uint64_t, std::string> started_;
  std::map<std::thread::id, std::vector<std::string>> pushed_;
  mutable Marks before_backward_;  ///< Of the latest work that was not autograd's.
};

}  // namespace warpglass::device
