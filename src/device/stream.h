#pragma once

#include <vector>

#include "device/task.h"

namespace warpglass::device {

/// Work that runs in the order of its submission.
struct Stream {
  uint64_t id = 0;
  unsigned device = 0;
  TaskRef last;
  std::vector<TaskRef> awaited;  ///< What the next piece of work must also wait for.

  /// A host that gets far ahead of this task waits for it, as it does when a GPU's queue is full.
  TaskRef milestone;
  unsigned tasks_since_milestone = 0;
};

}  // namespace warpglass::device
