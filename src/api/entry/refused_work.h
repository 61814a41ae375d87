#pragma once

#include <string>

#include "records/finding.h"

// A launch or a copy that is refused leaves a program's work undone. That is the program's own
// affair only if it reads the error.

namespace warpglass::api {

struct RefusedWork {
  std::string call;
  int status = 0;
  std::string status_name;
  /// False for `kernel<<<...>>>()`, whose status the compiler's own code drops.
  bool returns_status = true;
  /// Whether `cudaGetLastError` can still return the status.
  bool is_last_error = false;
};

/// To be called inside the refused call, with the system's mutex.
void note_refused_work(const RefusedWork& refused);

/// This thread's unread errors are recorded anew if they recur.
void forget_unread_errors();

/// For work that a kernel asked for, whose thread has ended without reading the error.
void note_unread_error(const records::Finding& finding);

/// This thread has asked for its last error, and got `status`.
void note_last_error_read(int status);

}  // namespace warpglass::api
