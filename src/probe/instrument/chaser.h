#pragma once

#include "probe/instrument/measurements.h"

namespace warpglass::probe {

/// How a load reaches memory. `Pointer` is the vector path with no arithmetic between loads.
enum class Path { Vector, Scalar, Texture, Pointer };

/// Times chains of loads, of which each gives the place of the next.
class Chaser {
 public:
  Chaser(const Bench& bench, const MemoryBench& memory, Path path);

  /// The largest footprint that this path can address; zero if the device lacks the path.
  Bytes reach() const { return reach_; }

  /// One step of a scattered chain with a node every `spacing` bytes.
  Nanoseconds at(Bytes footprint, Bytes spacing) const;
  /// One step straight through memory that has just been driven out of the first cache.
  Nanoseconds with_stride(Bytes stride, Bytes footprint, Bytes line) const;
  /// One step through what an earlier launch has read. Only a cache of the whole chip keeps that.
  Nanoseconds after_another_launch() const;

 private:
  struct Chain {
    uint32_t nodes;
    uint32_t multiplier;  ///< Scatters them.
    Bytes spacing;
  };

  static Chain scattered(Bytes footprint, Bytes spacing);
  void link(const Chain& chain, uint32_t links) const;
  Nanoseconds chase(const Chain& chain, uint32_t rounds, uint32_t first_warm,
                    uint32_t warm_steps) const;

  const Bench& bench_;
  const MemoryBench& memory_;
  Path path_;
  Bytes reach_;
  Buffer source_;
  Kernel link_;
  Kernel chase_;
};

/// One step of a chain in shared memory.
Nanoseconds shared_latency(const Bench& bench, const MemoryBench& memory);

/// What a load from untouched memory takes beyond a hit. Call it before any other chase.
Nanoseconds cost_of_missing_all(const Bench& bench, const MemoryBench& memory);

}  // namespace warpglass::probe
