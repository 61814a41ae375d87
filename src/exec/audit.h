#pragma once

#include <memory>

#include "exec/observer.h"

namespace warpglass::exec {

/// An observer that holds each instruction to its row of ptx/instruction_table.inc, for the tests.
/// It throws an Error if one writes a register or touches memory in a way that its row does not
/// say. What a row does not say is read holds rubbish meanwhile, so reading it spoils the results.
std::unique_ptr<Observer> make_auditor();

}  // namespace warpglass::exec
