#pragma once

#include "exec/kernel.h"

namespace warpglass::check {

/// Whether the clock that is read at `position` only decides how long a waiting loop sleeps, as in
/// libcu++'s back-off, so that no amount of time will end the wait.
bool only_paces_sleep(const exec::Routine& routine, uint32_t position);

}  // namespace warpglass::check
