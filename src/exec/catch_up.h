#pragma once

#include <cstdint>
#include <deque>

namespace warpglass::exec {

class Kernel;
struct Routine;

/// At most this many catch-ups follow each other with no barrier between them.
inline constexpr uint8_t kMostCatchUpRanks = 8;

/// A warp here runs far ahead of the others, which on a GPU it does not. Many kernels count on
/// that, and overwrite shared memory with no barrier after the last read of it. So between each
/// load from shared memory and a store that may follow it unguarded, this marks an instruction
/// before which the other warps catch up.
///
/// A mark's rank counts the marks since the last barrier. A warp gives way once at each rank
/// between two barriers, and the warps at the lowest rank go on first.
void place_catch_ups(std::deque<Routine>& routines, const Kernel& kernel);

}  // namespace warpglass::exec
