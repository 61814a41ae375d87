#pragma once

#include "support/units.h"

namespace warpglass::cli {

/// Makes orphans below this process become its children, so that none can slip away.
void adopt_orphans();

bool has_descendants();

/// Whether the processes below this one have more than `limit` resident. A page that several of
/// them share counts once.
bool descendants_hold_more_than(Bytes limit);

/// Kills every process below this one and waits until all are gone. A keeper is first given a
/// moment to clear up after itself.
void kill_descendants();

}  // namespace warpglass::cli
