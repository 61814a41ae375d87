#pragma once

#include <map>

#include "records/launch.h"
#include "records/list.h"

namespace warpglass::records {

/// The launches of one kernel, summed.
struct Kernel {
  struct Line {
    CostlyLine place;
    Nanoseconds time;
  };

  Launch longest;  ///< It speaks for them all.
  size_t launches = 0;
  size_t reused = 0;
  Nanoseconds time;
  std::map<std::string, Nanoseconds> time_by_limiter;
  std::map<std::string, Line> lines;  ///< By their text, since edits move line numbers.
};

enum class Grouping {
  BySymbol,
  ByName,  ///< A template's instances count as one, as they differ between builds and GPUs.
  // One of PyTorch's templates does many operations, and many instances do each one.
  ByLabelOrSymbol,
  ByLabelOrName,
};

/// What the launches of one group have in common.
const std::string& key_of(const Launch& launch, Grouping grouping);

/// The costliest first.
std::vector<Kernel> kernels_of(const List<Launch>& launches, Grouping grouping);

}  // namespace warpglass::records
