#pragma once

#include <functional>
#include <string_view>

#include "support/units.h"

namespace warpglass::timing {

class Coprocessor;

/// A request that leaves a unit for the L2.
struct TracedRequest {
  Cycles cycle;
  unsigned unit = 0;
  std::string_view kind;  ///< "read", "write" or "atomic".
  uint64_t address = 0;   ///< Physical, a multiple of 128.
  unsigned sectors = 0;   ///< A bit for each 32 bytes.
  Cycles latency;
};

struct Options {
  bool sample = true;                ///< Time only some blocks of a long launch.
  int64_t long_launch = 16'000'000;  ///< In machine instructions.
  bool cold_caches = true;           ///< Empty the caches before each launch.
  unsigned threads = 1;
  Cycles timeline;  ///< For how long to record the first unit's waves.
  /// Called on the launching thread for every request, in order.
  std::function<void(const TracedRequest&)> on_request;
  /// Called now and then on the launching thread with the share of blocks finished. May throw.
  std::function<void(double)> on_progress;
  /// If set, gives each unit a coprocessor to fill its `slots` with blocks. Turn `sample` off.
  std::function<Coprocessor&(unsigned unit, unsigned slots)> coprocessor_of;
};

}  // namespace warpglass::timing
