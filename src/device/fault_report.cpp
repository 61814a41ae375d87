#include "device/fault_report.h"

#include <unistd.h>

#include <cstdio>

#include "device/host_place.h"
#include "device/interrupts.h"
#include "records/entry.h"
#include "support/text.h"

namespace warpglass::device {
namespace {

/// The lines of the message that name the kernel, the line and the thread.
std::string place_of(const exec::Fault& fault) {
  const std::string message = fault.what();
  return message.substr(std::min(message.find('\n'), message.size()));
}

void report_stop(Session& session, const exec::Fault& fault) {
  const std::optional<StopRequest> request = session.ledger().stop_request();
  const bool is_limit = request && request->exit_status == kLimitExitStatus;
  if (is_limit) std::fflush(stdout);
  session.report_problem(is_limit ? Outcome::Limit : Outcome::Incomplete,
                         (is_limit ? request->reason : "interrupted") + place_of(fault));
  session.ledger().is_stop_answered = true;
  if (is_limit) ::_exit(kLimitExitStatus);
  // Otherwise the program's own handler decides what happens next.
  if (caught_interrupt() != 0) die_of_interrupt();
}

records::Finding finding_of(const exec::Fault& fault) {
  return {.kind = std::string(records::kFaultKind.name),
          .event = {.kernel = plain_function_name(fault.kernel),
                    .place = {fault.file, fault.line},
                    .block = records::Dim3{fault.block.x, fault.block.y, fault.block.z},
                    .thread = records::Dim3{fault.thread.x, fault.thread.y, fault.thread.z}},
          .message = fault.cause.empty() ? fault.what() : fault.cause,
          .program = path_of_program()};
}

}  // namespace

void report_fault(Session& session, const exec::Fault& fault) {
  if (fault.kind == exec::FaultKind::InstructionLimit) {
    session.ledger().request_stop({kLimitExitStatus, "stopped by --max-instructions"});
    report_stop(session, fault);
  } else if (fault.kind == exec::FaultKind::Stopped) {
    report_stop(session, fault);
  } else if (session.settings().mode == Mode::Check) {
    session.append(finding_of(fault));
  } else {
    session.report_problem(Outcome::Fault, fault.what());
  }
}

}  // namespace warpglass::device
