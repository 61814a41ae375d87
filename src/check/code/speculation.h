#pragma once

#include <optional>

#include "check/code/data_flow.h"
#include "exec/warp.h"

// The compiler turns `c ? shared : 0` into a load by every thread and a selection. The threads for
// which the source has no load drop what they read, and theirs is no race.

namespace warpglass::check {

/// Says which lanes drop the result of one load.
class Speculation {
 public:
  /// Empty unless it is certain that the result goes unused whenever some predicate has some value.
  static std::optional<Speculation> of(const DataFlow& flow, uint32_t load);

  /// For a warp that is making the load. `scratch` is a frame that it may overwrite.
  exec::LaneMask dropping_lanes(exec::Warp& warp, exec::Frame& scratch) const;

 private:
  bool add_to_slice(const DataFlow& flow, uint32_t load, ptx::RegisterId id);
  std::optional<bool> value_of(const DataFlow& flow, ptx::RegisterId id) const;
  bool is_dropped(const DataFlow& flow, uint32_t load) const;

  ptx::RegisterId predicate_ = 0;
  bool drops_if_ = false;
  /// The predicate may come after the load. Then these instructions compute it from those inputs.
  std::vector<uint32_t> slice_;
  std::vector<ptx::RegisterId> inputs_;
};

}  // namespace warpglass::check
