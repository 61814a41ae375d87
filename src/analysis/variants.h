#pragma once

#include <functional>

#include "analysis/timed_launch.h"
#include "ptx/instruction.h"
#include "timing/simulator.h"

// Launches with one cost taken away. They are timed, and their results are thrown away.

namespace warpglass::analysis {

/// Is given the index of an operation.
using OperationFilter = std::function<bool(size_t)>;

timing::Variant unchanged(const TimedLaunch& timed);
timing::Variant with_ideal_accesses(const TimedLaunch& timed, const OperationFilter& chosen);
timing::Variant without_operations(const TimedLaunch& timed, const OperationFilter& chosen);
timing::Variant in_single_precision(const TimedLaunch& timed);
/// Compiled afresh, so that loads may move past where those instructions were.
timing::Variant without_instructions(const TimedLaunch& timed,
                                     const std::vector<const ptx::Instruction*>& instructions);

}  // namespace warpglass::analysis
