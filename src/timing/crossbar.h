#pragma once

#include <vector>

#include "timing/memory_system.h"
#include "timing/options.h"

namespace warpglass::timing {

class MemoryPath;

/// Takes one quantum's requests from the units to the memory system, in order of (departure, unit).
/// It deals the memory system's banks to a few shards, each of which one thread serves.
class Crossbar {
 public:
  Crossbar(MemorySystem& memory, const Options& options, size_t units);

  /// Takes the requests that leave before `end`, and counts them. Units may do this side by side.
  size_t take(uint32_t unit, MemoryPath& path, Cycle end);
  /// Answers all `count` that it has taken.
  void serve(size_t count, Cycle start, Cycle end);

 private:
  struct alignas(64) Outbox {
    std::vector<Request> requests;
  };

  struct alignas(64) Shard {
    std::vector<Outbox> outboxes;  ///< For each unit.
    std::vector<const Request*> in_order;
    std::vector<uint32_t> starts;  ///< Of each cycle's requests, while they are sorted.
  };

  void serve(Shard& shard, Cycle start, Cycle end);

  MemorySystem& memory_;
  const Options& options_;
  std::vector<Shard> shards_;
  std::vector<uint8_t> shard_of_slice_;
};

}  // namespace warpglass::timing
