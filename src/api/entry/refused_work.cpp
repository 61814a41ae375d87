#include "api/entry/refused_work.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <random>

#include "api/entry/result_use.h"
#include "api/system.h"
#include "device/host_place.h"
#include "records/entry.h"

namespace warpglass::api {
namespace {

/// The id of each unread error of a thread, by its status and the calls that led to it.
using UnreadErrors = std::map<std::pair<int, exec::CallStack>, uint64_t>;

/// Never destroyed, since programs call the API from their exit handlers.
thread_local UnreadErrors* unread_errors = nullptr;

/// OpenCL's loader only passes a status on.
bool is_below_the_program(const void* address) {
  Dl_info info{};
  if (::dladdr(address, &info) == 0) return false;
  const std::string_view name = ::basename(info.dli_fname);
  return name.starts_with("libwarpglass") || name.starts_with("libOpenCL.so");
}

exec::CallStack calls_of_program() {
  exec::CallStack calls = exec::current_call_stack();
  // A sanitizer puts a frame of its own first.
  const auto entry = std::ranges::find_if(calls, is_below_the_program);
  calls.erase(calls.begin(), std::find_if_not(entry, calls.end(), is_below_the_program));
  return calls;
}

bool is_status_dropped(const RefusedWork& refused, const exec::CallStack& calls) {
  try {
    return !refused.returns_status || discards_result(calls);
  } catch (const Error& error) {
    the_session().report_problem(device::Outcome::Unsupported, error.what());
    return false;
  }
}

records::Finding finding_of(const RefusedWork& refused, const exec::CallStack& calls) {
  return {.kind = std::string(records::kApiKind.name),
          .event = {.place = device::place_of(calls), .action = refused.call},
          .message = fmt::format("{} was refused with {}, and the program never read that error",
                                 refused.call, refused.status_name),
          .advice = refused.returns_status ? "check the status that the call returns"
                                           : "check cudaGetLastError() after the launch",
          .program = device::path_of_program()};
}

uint64_t make_id() {
  std::random_device random;
  return uint64_t{random()} << 32 | random();
}

}  // namespace

void note_refused_work(const RefusedWork& refused) {
  device::Session& session = the_session();
  // After a fault all work is refused, and the fault has been reported.
  if (session.directory().empty() || the_device().fault()) return;
  ++session.ledger().refused_work;
  const exec::CallStack calls = calls_of_program();
  const std::pair key(refused.is_last_error ? refused.status : 0, calls);
  if (unread_errors != nullptr && unread_errors->contains(key)) return;
  if (!is_status_dropped(refused, calls)) return;

  const uint64_t id = make_id();
  if (unread_errors == nullptr) unread_errors = new UnreadErrors;
  unread_errors->emplace(key, id);
  session.append(records::UnreadError{id, finding_of(refused, calls)});
}

void forget_unread_errors() {
  if (unread_errors != nullptr) unread_errors->clear();
}

void note_unread_error(const records::Finding& finding) {
  device::Session& session = the_session();
  if (session.directory().empty()) return;
  ++session.ledger().refused_work;
  session.append(records::UnreadError{make_id(), finding});
}

void note_last_error_read(int status) {
  if (status == 0 || unread_errors == nullptr) return;
  std::erase_if(*unread_errors, [&](const auto& error) {
    if (error.first.first != status) return false;
    the_session().append(records::ErrorRead{error.second});
    return true;
  });
}

}  // namespace warpglass::api
