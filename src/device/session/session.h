#pragma once

#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "device/session/records.h"
#include "device/session/settings.h"

namespace warpglass::device {

/// One process's link to the command line above it, if there is one. Any thread may call it.
class Session {
 public:
  struct Setup {
    Settings settings;
    std::string directory;  ///< Empty outside the command line.
  };

  /// The defaults, unless the process runs under the command line.
  static Setup from_environment();

  explicit Session(Setup setup) : setup_(std::move(setup)) {}

  const Settings& settings() const { return setup_.settings; }
  const std::string& directory() const { return setup_.directory; }

  /// Adds `entry` to the list called `list` in the merged document, such as "launches".
  void append_record(std::string_view list, const Json& entry) const;

  /// These tell the user now, and record it. A message that this process gave before is dropped.
  void report_problem(Outcome outcome, const std::string& message);
  /// For something that leaves the outcome as it is.
  void warn(const std::string& message);

 private:
  bool is_first_time(const std::string& message);
  /// True if the user saw it.
  bool say(const std::string& message) const;

  const Setup setup_;
  std::mutex mutex_;
  std::set<std::string> said_;
};

}  // namespace warpglass::device
