#include "device/launch_filter.h"

#include <fmt/format.h>

#include <array>

#include "support/error.h"
#include "support/text.h"

namespace warpglass::device {
namespace {

/// Accepts Nsight Compute's prefix, and the \d that people know from other dialects.
std::string as_posix(std::string pattern) {
  constexpr std::string_view kPrefix = "regex:";
  if (pattern.starts_with(kPrefix)) pattern.erase(0, kPrefix.size());
  for (size_t at = 0; (at = pattern.find("\\d", at)) != std::string::npos;) {
    pattern.replace(at, 2, "[0-9]");
  }
  return pattern;
}

/// Nsight Compute writes "domain@outer/inner/".
std::string between_slashes(std::string_view range) {
  if (const size_t at = range.find('@'); at != std::string::npos) range.remove_prefix(at + 1);
  return fmt::format("/{}{}", range, range.empty() || range.ends_with('/') ? "" : "/");
}

}  // namespace

LaunchFilter::LaunchFilter(const Settings& settings)
    : range_(between_slashes(settings.range)),
      to_skip_(settings.launch_skip),
      to_time_(settings.launch_count) {
  const std::string pattern = as_posix(settings.kernel_pattern);
  if (const int error = ::regcomp(&pattern_, pattern.c_str(), REG_EXTENDED | REG_NOSUB)) {
    std::array<char, 128> cause{};
    ::regerror(error, &pattern_, cause.data(), cause.size());
    fail("\"{}\" is not a regular expression: {}", settings.kernel_pattern, cause.data());
  }
}

bool LaunchFilter::is_marked(const Marks& marks) const {
  const std::string open = fmt::format("/{}/", fmt::join(marks.ranges, "/"));
  return marks.is_profiling && marks.trial != Trial::Tuning &&
         open.find(range_) != std::string::npos;
}

bool LaunchFilter::matches(const std::string& name) const {
  return ::regexec(&pattern_, name.c_str(), 0, nullptr, 0) == 0;
}

bool LaunchFilter::selects_call(const std::string& function, const Marks& marks) const {
  return is_marked(marks) && matches(function) && to_skip_ == 0 && to_time_ > 0;
}

bool LaunchFilter::selects(const std::string& symbol, const Marks& marks) {
  if (!is_marked(marks)) return false;
  // Parameter types are left out, so that "int" does not select every kernel that takes one.
  const std::string signature = demangle(symbol);
  if (!matches(plain_function_name(symbol)) &&
      !matches(signature.substr(0, signature.rfind('(')))) {
    return false;
  }
  if (to_skip_ > 0) {
    --to_skip_;
    return false;
  }
  if (to_time_ == 0) return false;
  --to_time_;
  return true;
}

}  // namespace warpglass::device
