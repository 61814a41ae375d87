#pragma once

#include "exec/launch.h"

namespace warpglass::exec {

/// How many of the host's threads are worth waking for so many of a launch's clusters.
unsigned threads_worth_using(const Launch& launch, uint64_t clusters);

}  // namespace warpglass::exec
