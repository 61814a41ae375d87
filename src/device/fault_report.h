#pragma once

#include "device/session/session.h"
#include "exec/fault.h"

namespace warpglass::device {

/// Tells the user and the command line what ended a launch early. If it was a bound, or a signal
/// that the program does not handle, this ends the process.
void report_fault(Session& session, const exec::Fault& fault);

}  // namespace warpglass::device
