#pragma once

#include "check/races/vector_clock.h"

namespace warpglass::check {

/// The accesses that happen before some point.
struct Knowledge {
  VectorClock all;
  /// Those among them that a proxy fence has also put before the asynchronous proxy's.
  VectorClock proxied;

  bool is_empty() const { return all.is_empty(); }
  void join(const Knowledge& other) {
    all.join(other.all);
    proxied.join(other.proxied);
  }
};

}  // namespace warpglass::check
