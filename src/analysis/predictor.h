#pragma once

#include <functional>
#include <map>
#include <optional>

#include "analysis/adviser.h"

namespace warpglass::exec {
class Kernel;
}

namespace warpglass::analysis {

/// What nvdisasm prints for a kernel.
struct Listing {
  std::string text;
  std::string why_absent;  ///< If the text is empty.
};
using ListingSource = std::function<Listing()>;

/// Lowers, times and explains the launches of one device, and reuses times that repeat.
class Predictor {
 public:
  Predictor(gpu::Description gpu, timing::Options options, Retiming retiming = Retiming::None);

  /// Executes the whole launch, exactly as an untimed run would, and times it.
  /// `registers` is per thread; 0 leaves it to the GPU's compiler. `listing` is asked once for a
  /// kernel, if the description has the GPU timed from listings.
  LaunchProfile time_launch(const exec::Launch& launch, unsigned registers = 0,
                            const ListingSource& listing = {});

  const gpu::Description& gpu() const { return simulator_.gpu(); }

 private:
  /// Of the launches of one kernel with the same sizes and arguments.
  struct History {
    LaunchProfile profile;
    unsigned repeats = 0;
    unsigned reuses = 0;
    std::optional<uint64_t> steering;  ///< The digest of the launch of `profile`.
  };

  const machine::Program& program_of(const exec::Kernel& kernel, unsigned registers,
                                     const ListingSource& listing) const;
  LaunchProfile simulate(const exec::Launch& launch, const machine::Program& program,
                         unsigned registers, History& history);
  bool may_reuse(const exec::Launch& launch, History& history) const;

  timing::Simulator simulator_;
  Retiming retiming_;
  uint64_t serial_;
  Cycles elapsed_;
  std::map<std::string, History> histories_;
  std::map<std::string, Adviser> advisers_;  ///< By kernel and sizes.
};

}  // namespace warpglass::analysis
