#pragma once

#include <cstdio>
#include <string_view>

namespace warpglass::cli {

/// Writes to standard error. A command's work goes on even if nobody reads that any more.
inline void say(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace warpglass::cli
