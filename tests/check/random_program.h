#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "exec/lanes.h"

// Small kernels of loads, stores, atomics, fences and barriers, made from a seed.

namespace warpglass::check::testing {

enum class Action : uint8_t {
  Load,
  Store,
  Atomic,
  Reduction,  ///< An atomic with no result.
  Fence,
  Shuffle,
  WarpBarrier,
  BlockBarrier,
  NamedBarrier,  ///< For two of the warps.
  ClusterBarrier,
};
enum class Ordering : uint8_t { Weak, Unstated, Relaxed, Acquire, Release, Both };
enum class Memory : uint8_t { Global, Shared };

/// One instruction. A thread executes it if its block, its warp and its lane are each in the set.
struct Step {
  Action action{};
  Ordering ordering = Ordering::Weak;
  unsigned scope = 0;  ///< 0 for the block, 1 the cluster, 2 the device and 3 the system.
  uint32_t blocks = ~0U;
  uint32_t warps = ~0U;
  exec::LaneMask lanes = exec::kAllLanes;

  Memory memory = Memory::Global;
  unsigned bytes = 4;
  unsigned offset = 0;  ///< Of lane 0's access.
  unsigned stride = 0;
  uint32_t arriving_warps = 0;  ///< Those that do not wait at a named barrier.

  bool reads() const { return action == Action::Load || action == Action::Atomic; }
  bool writes() const { return action == Action::Store || updates(); }
  bool updates() const { return action == Action::Atomic || action == Action::Reduction; }
  bool is_strong() const { return ordering != Ordering::Weak; }
};

struct RandomProgram {
  static constexpr unsigned kWarps = 3;
  static constexpr unsigned kBufferWords = 1024;

  explicit RandomProgram(unsigned seed);

  /// The body of a kernel. Step `i` has the line `i + 1` of a source file.
  std::string ptx() const;

  unsigned blocks;
  unsigned cluster_blocks;
  std::vector<Step> steps;
};

}  // namespace warpglass::check::testing
