#pragma once

#include "timing/coalescer.h"
#include "timing/cycle.h"

namespace warpglass::timing {

enum class RequestKind : uint8_t { Read, Write, Atomic, FloatAtomic };

/// What a unit asks of the memory system, for one line.
struct Request {
  LineAccess line;
  Cycle departure = 0;
  Cycle* answer = nullptr;  ///< For when its data can be used, or its write is acknowledged.
  // Where its address lives, once it has been routed.
  uint32_t tag = 0;
  uint16_t slice = 0;
  uint16_t unit = 0;
  uint16_t wave = 0;  ///< Of a store.
  RequestKind kind = RequestKind::Read;
  bool is_uncached = false;  ///< Not even the L2 keeps it.
  bool is_coherent = false;  ///< It must see the other units' writes, so only the L2 may serve it.
};

}  // namespace warpglass::timing
