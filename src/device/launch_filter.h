#pragma once

#include <regex.h>

#include <string>

#include "device/marks.h"
#include "device/session/settings.h"

namespace warpglass::device {

/// Chooses the launches to time, by `profile`'s options and the program's own marks.
class LaunchFilter {
 public:
  /// Fails if the pattern is malformed.
  explicit LaunchFilter(const Settings& settings);
  LaunchFilter(const LaunchFilter&) = delete;
  ~LaunchFilter() { ::regfree(&pattern_); }

  /// To be asked once for each launch, in order.
  bool selects(const std::string& symbol, const Marks& marks);
  /// Likewise for a library's function, which is timed if it comes among the launches that are.
  bool selects_call(const std::string& function, const Marks& marks) const;

 private:
  bool is_marked(const Marks& marks) const;
  bool matches(const std::string& name) const;

  regex_t pattern_{};
  std::string range_;  ///< Between slashes.
  uint64_t to_skip_;
  uint64_t to_time_;
};

}  // namespace warpglass::device
