#pragma once

#include <memory>

#include "gpu/occupancy.h"
#include "machine/program.h"
#include "timing/options.h"
#include "timing/statistics.h"

namespace warpglass::exec {
struct Launch;
}

namespace warpglass::timing {

class MemorySystem;

/// The timing model of one device. It keeps the caches' contents from launch to launch.
class Simulator {
 public:
  Simulator(gpu::Description gpu, Options options);
  ~Simulator();

  /// Executes the whole launch, exactly as an untimed run would, and times it. `epoch` is what the
  /// clock reads as it begins.
  Measurement time_launch(const exec::Launch& launch, const machine::Program& program,
                          const gpu::BlockNeeds& needs, Cycles epoch);

  const gpu::Description& gpu() const { return gpu_; }
  const Options& options() const { return options_; }

 private:
  gpu::Description gpu_;
  Options options_;
  std::unique_ptr<MemorySystem> memory_;
};

enum class Direction { HostToDevice, DeviceToHost, DeviceToDevice };

/// `pinned` says whether the host's side is page-locked.
Nanoseconds time_transfer(const gpu::Description& gpu, Direction direction, Bytes size,
                          bool pinned);

}  // namespace warpglass::timing
