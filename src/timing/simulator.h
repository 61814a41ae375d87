#pragma once

#include <memory>
#include <optional>

#include "gpu/occupancy.h"
#include "machine/program.h"
#include "timing/options.h"
#include "timing/relief.h"
#include "timing/statistics.h"

namespace warpglass::exec {
struct Launch;
}

namespace warpglass::timing {

class Arena;
class MemorySystem;

/// A launch as it would be after some change to its kernel.
struct Variant {
  machine::Program program;
  gpu::BlockNeeds needs;
  Relief relief;
};

/// Times a variant on the data that the launch began with, and leaves no trace. It may fail.
using Rehearsal = std::function<std::optional<Nanoseconds>(const Variant&)>;

/// A look at a launch before it ends, if what it has stored can be undone.
struct Review {
  std::function<void(const Measurement&, const Rehearsal&)> look;
  Bytes most_stored;
};

/// The timing model of one device. It keeps the caches' contents from launch to launch.
class Simulator {
 public:
  Simulator(gpu::Description gpu, Options options);
  ~Simulator();

  /// Executes the whole launch, exactly as an untimed run would, and times it. `epoch` is what the
  /// clock reads as it begins.
  Measurement time_launch(const exec::Launch& launch, const machine::Program& program,
                          const gpu::BlockNeeds& needs, Cycles epoch, const Review& review = {});

  const gpu::Description& gpu() const { return gpu_; }
  const Options& options() const { return options_; }

 private:
  std::optional<Nanoseconds> rehearse(const exec::Launch& launch, const Variant& variant,
                                      MemorySystem& memory, Bytes most_stored) const;

  gpu::Description gpu_;
  Options options_;
  std::unique_ptr<MemorySystem> memory_;
  std::unique_ptr<Arena> arena_;  ///< For the chip of the launch that is being timed.
};

enum class Direction { HostToDevice, DeviceToHost, DeviceToDevice };

/// `pinned` says whether the host's side is page-locked.
Nanoseconds time_transfer(const gpu::Description& gpu, Direction direction, Bytes size,
                          bool pinned);

/// What a kernel loses while this much managed memory moves to it, page fault by page fault.
Nanoseconds time_faults(const gpu::Description& gpu, Bytes size);

}  // namespace warpglass::timing
