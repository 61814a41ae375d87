#pragma once

#include <deque>

#include "timing/memory_path.h"

namespace warpglass::timing {

/// Makes one unit's bulk copies in turn, a few lines at a time, while its waves go on.
class CopyEngine {
 public:
  CopyEngine(const gpu::Description& gpu, MemoryPath& path, Answers& answers)
      : gpu_(gpu), path_(path), answers_(answers) {}

  /// A copy to global memory is done once its source has been read.
  Completion::Ref start(const Footprint& footprint, std::span<const LineAccess> lines,
                        machine::Traits traits, Cycle now);

  Cycle next_event() const {
    return copies_.empty() ? kNever : std::max(next_, copies_.front().due);
  }
  /// It cannot hear from the memory system before `quantum_end`.
  void step(Cycle now, Cycle quantum_end);
  double busy() const { return port_.busy(); }

 private:
  struct Copy {
    Cycle due;
    RequestKind kind;
    std::vector<LineAccess> lines;
    unsigned remote_sectors;
    Completion::Ref done;
    size_t sent = 0;
  };

  const gpu::Description& gpu_;
  MemoryPath& path_;
  Answers& answers_;
  std::deque<Copy> copies_;
  Resource setup_;
  Resource port_;
  Cycle next_ = 0;
  bool has_map_ = false;
};

}  // namespace warpglass::timing
