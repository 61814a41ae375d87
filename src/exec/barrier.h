#pragma once

#include <cstdint>

#include "exec/op.h"

namespace warpglass::exec {

/// The details of a Flow::Barrier. A reduction has its result and its predicate in the op's slots.
struct BarrierDetails {
  enum class Kind : uint8_t { Sync, Arrive, Count, All, Any };

  Kind kind = Kind::Sync;
  Slot number;
  Slot threads;  ///< Zero for the whole block.

  bool reduces() const { return is_among(kind, Kind::Count, Kind::All, Kind::Any); }
};

}  // namespace warpglass::exec
