#pragma once

#include <string_view>

#include "api/cuda/status.h"

// The closed libraries that Warpglass stands in for. Their bodies refuse with the driver's
// statuses, which each library's face translates.

namespace warpglass::api {

/// Null unless the function is one of theirs.
const Face* library_face_of(std::string_view function);

/// How the functions of a file such as "libcufft.so.12" start, or nothing if it is none of theirs.
std::string_view library_prefix_of(std::string_view file);

bool is_library_face(const Face* face);

/// Refuses with a status of the current library's own.
[[noreturn]] void refuse_as_library(int status);

/// Refuses what the real library does not support either.
inline void allow(bool holds) { require(holds, CUDA_ERROR_NOT_SUPPORTED); }

/// Refuses, naming the argument, if it is below `least`.
void require_at_least(const char* argument, int64_t value, int64_t least);

/// Fails, naming the call, for what the real library can do and its stand-in cannot.
[[noreturn]] void fail_lacking(std::string_view what);

}  // namespace warpglass::api
