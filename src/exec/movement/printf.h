#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace warpglass::exec::movement {

/// Where a device `printf` finds its arguments, which are packed with natural alignment.
struct PrintfArguments {
  /// The 4 or 8 bytes at this offset in the pack.
  std::function<uint64_t(uint64_t offset, unsigned bytes)> read;
  std::function<std::string(uint64_t address)> string_at;
};

struct Printed {
  std::string text;
  int arguments_used = 0;  ///< What the device's `printf` returns.
};

/// Formats as C does. OpenCL's vector conversions (`%v4hlf`) are understood too.
Printed format_printf(std::string_view format, const PrintfArguments& arguments);

}  // namespace warpglass::exec::movement
