#pragma once

namespace warpglass::cli {

/// Names the file to which the tracer adds, for each path that a compiler looks at, its
/// fingerprint, a space, the path and a zero byte. The tracer removes the file if it cannot.
inline constexpr const char* kTraceVariable = "WARPGLASS_BUILD_TRACE";

}  // namespace warpglass::cli
