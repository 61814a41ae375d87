#pragma once

#include "exec/launch.h"

namespace warpglass::native {

/// As `exec::run_grid`, with the same results and faults, but through compiled code where
/// `Controls::engine` asks for it or where that pays. Observed or counted launches are interpreted.
void run_grid(const exec::Launch& launch, exec::RunOptions options = {});
/// The same for the blocks that have not run yet. The launch must have no clusters.
void finish_grid(const exec::Launch& launch, exec::RunOptions options,
                 const std::function<bool(uint64_t block)>& has_run);

/// If `Controls::engine` insists on native code, gets it now, so that a timed run leaves that out.
void prepare(const exec::Launch& launch);

}  // namespace warpglass::native
