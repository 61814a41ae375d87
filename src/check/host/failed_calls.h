#pragma once

// A system call that meets a guard fails with EFAULT, and raises no signal. Where no watch has
// shown the call beforehand, as in a thread that only writes files, its failure does.

namespace warpglass::check {

/// Routes the loaded objects' calls of `read`, `fwrite` and their like through functions that tell
/// the Host of such failures. It is quick unless an object is new. No lock may be held.
void notice_failed_calls();

}  // namespace warpglass::check
