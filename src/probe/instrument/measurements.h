#pragma once

#include <nlohmann/json.hpp>

#include "probe/instrument/bench.h"

namespace warpglass::probe {

using Json = nlohmann::ordered_json;

struct Point {
  double x;
  double y;
};
using Curve = std::vector<Point>;

/// A stretch of the latency curve over which one level of the memory answers.
struct Level {
  Nanoseconds latency;
  Bytes last_footprint;
  /// "l2" is the first that the whole chip shares, with "l1" and "cluster" before it, and "level3"
  /// and so on after it. The last is "dram".
  std::string name;
};

/// One run of the probe: what it has found so far, on which later measurements build.
struct Survey {
  /// Shows a terminal what is being measured.
  void announce(const std::string& step) const;
  void add_curve(const std::string& name, const char* x_label, const char* y_label,
                 const Curve& curve);

  const Bench& bench;
  Json results;
  Megahertz clock;
  unsigned units = 0;
  std::vector<Level> levels;  ///< The last is DRAM.
};

// arithmetic.cpp
void find_clock_and_units(Survey& survey);
void measure_clock_under_load(Survey& survey);
void measure_rates(Survey& survey);
Megahertz clock_with(const Bench& bench, unsigned groups);
double results_per_nanosecond(const Bench& bench, std::string_view name, unsigned chains,
                              unsigned units);

/// What the memory kernels share.
struct MemoryBench {
  explicit MemoryBench(const Bench& bench);

  Program program;
  Bytes size;                        ///< A power of two.
  Bytes longest_sweep = kMiB * 256;  ///< More than the last cache holds.
  Buffer data;
  Buffer out;
};

// latency.cpp
enum class Detail { Levels, Caches, Curves };
void measure_latencies(Survey& survey, const MemoryBench& memory, Detail detail);

// bandwidth.cpp. Bandwidths are in GB/s.
void find_banks(Survey& survey, const MemoryBench& memory);
void measure_bandwidths(Survey& survey, const MemoryBench& memory);
double shared_bandwidth(const Bench& bench, const MemoryBench& memory, unsigned groups,
                        unsigned stride);
double write_bandwidth(const Bench& bench, const MemoryBench& memory, unsigned units);
double upload_bandwidth(const Bench& bench, const MemoryBench& memory);
Nanoseconds launch_time(const Bench& bench, const MemoryBench& memory);

/// Reads global memory. The sizes of the caches tell it how long to warm them; zero is none.
class Reader {
 public:
  Reader(const Bench& bench, const MemoryBench& memory, unsigned units, Bytes first_cache,
         Bytes last_cache);

  /// Zero units stands for one work-group.
  double gigabytes_per_second(Bytes footprint, unsigned units, uint64_t fewest_rounds = 8);

 private:
  uint64_t bytes_per_round() const;
  uint32_t fresh_start(uint32_t rounds);
  Nanoseconds sweep(Bytes footprint, size_t groups, uint32_t rounds, uint32_t first) const;

  const Bench& bench_;
  const MemoryBench& memory_;
  unsigned units_;
  Bytes first_cache_;
  Bytes last_cache_;
  Kernel kernel_;
  uint32_t cursor_ = 0;
  bool is_flushed_ = false;
};

// answers.cpp
Json answer_questions(const Bench& bench, const Json& request);

}  // namespace warpglass::probe
