#pragma once

#include "check/races/vector_clock.h"

namespace warpglass::check {

/// The accesses that happen before some point.
struct Knowledge {
  VectorClock all;
  /// Those among them that a proxy fence has also put before the asynchronous proxy's. A fence
  /// may be for shared or for global memory alone.
  VectorClock proxied_in_shared;
  VectorClock proxied_in_global;

  bool is_empty() const { return all.is_empty(); }
  void join(const Knowledge& other) {
    all.join(other.all);
    proxied_in_shared.join(other.proxied_in_shared);
    proxied_in_global.join(other.proxied_in_global);
  }
};

}  // namespace warpglass::check
