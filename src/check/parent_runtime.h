#pragma once

#include "check/precedence.h"
#include "exec/invocation.h"

namespace warpglass::check {

/// The runtime of a grid that launches others. A child follows what the thread that launched it had
/// done or knew of, and nothing else of the grid.
class ParentRuntime : public exec::DeviceRuntime {
 public:
  /// Tells what precedes the call that a lane is about to make.
  virtual void set_past_of_caller(unsigned lane, Precedence past) = 0;
};

}  // namespace warpglass::check
