#pragma once

#include <vector>

#include "exec/kernel.h"

namespace warpglass::timing {

/// Which instructions of a kernel decide how much work it does: its branches, the addresses that
/// come from data, and all that those are computed from.
struct Steering {
  explicit Steering(const exec::Kernel& kernel);

  struct Role {
    bool is_needed = false;   ///< What it does matters to a branch or to a watched access.
    bool is_watched = false;  ///< An access whose pattern may differ from block to block.
    bool is_uneven = false;   ///< A branch that may go another way in each block.
  };
  std::vector<std::vector<Role>> roles;  ///< For each instruction of each routine.

  bool follows_data = false;          ///< Two launches with the same arguments may differ.
  bool has_uneven_loops = false;      ///< A branch in a loop depends on the block or on data.
  bool follows_atomics = false;       ///< A branch depends on what a global atomic returned,
  bool loops_follow_atomics = false;  ///< and it is a loop's, or leads round one.
  bool retries_atomics = false;       ///< A loop holds a global compare-and-swap.
};

/// Whether it is arithmetic that takes many times as long as the usual.
bool is_slow(const ptx::Instruction& instruction);

}  // namespace warpglass::timing
