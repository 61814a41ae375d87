#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "device/session/json.h"

// The command line makes a session folder. Every process below it appends records to one file
// there, a line of JSON each, and the command line merges them when the program has ended.

namespace warpglass::device {

inline constexpr const char* kSessionVariable = "WARPGLASS_SESSION";

/// How a run ended. Where several apply, the latest in this list is reported.
enum class Outcome { kOk, kFailed, kFindings, kFault, kUnsupported, kLimit };

std::string_view name_of(Outcome outcome);

/// An object that holds each list that any process appended to.
Json merge_records(const std::string& session_directory);

/// JSON as text, in which bytes that are not UTF-8 become replacement characters.
std::string to_text(const Json& value, int indent = -1);

/// Device and inode of standard error.
std::string identify_error_stream();

/// A request, from either side, that the whole session stop.
struct StopRequest {
  int exit_status = 0;
  std::string reason;
};

void request_stop(const std::string& session_directory, const StopRequest& request);
void withdraw_stop(const std::string& session_directory);
std::optional<StopRequest> find_stop_request(const std::string& session_directory);

inline constexpr int kLimitExitStatus = 124;

}  // namespace warpglass::device
