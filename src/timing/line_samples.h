#pragma once

#include <map>

#include "exec/observer.h"
#include "timing/coalescer.h"
#include "timing/stall.h"

namespace warpglass::timing {

/// The sample of one access. A global one's addresses count from the line of the lowest.
AccessSample sample_of(const gpu::Description& gpu, const exec::Access& access);

/// Looks at the first executions of each line of PTX, for the pictures of its lanes and addresses.
/// Only one host thread may use it at a time.
class LineSampler {
 public:
  explicit LineSampler(const gpu::Description& gpu) : gpu_(gpu) {}

  void see_lanes(const exec::Op& op, exec::LaneMask executing);
  void see_access(const exec::Op& op, const exec::Access& access);

  /// In the order of the text.
  std::vector<LineSample> samples() const;

 private:
  struct Watched {
    LineSample sample;
    unsigned executions = 0;
  };

  const gpu::Description& gpu_;
  std::map<unsigned, Watched> lines_;
};

}  // namespace warpglass::timing
