#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/descriptor.h"

namespace warpglass {

/// One kind of cached results. Each file or folder in its `cache_directory` is an entry. Beyond
/// $WARPGLASS_CACHE_SIZE (default 1 GiB) or 10,000 entries, those that were used longest ago go.
class Cache {
 public:
  explicit Cache(std::string_view kind);

  std::string path_of(std::string_view name) const;

  /// What `write` stored, unless it is absent or damaged.
  std::optional<std::string> read(std::string_view name) const;
  /// A cache only saves time, so a failure to write is no error.
  void write(std::string_view name, std::string_view contents) const;

  /// Stores an entry that others read as a plain file, and returns its path. This can fail.
  std::string write_plain(std::string_view name, std::string_view contents) const;
  /// The path of such an entry, if it is there.
  std::optional<std::string> find_plain(std::string_view name) const;

  /// Makes an entry that is a folder, if need be. It is not removed while the result is open.
  Descriptor hold_folder(std::string_view name) const;

  /// Enforces the bounds. Writing does so by itself; call it after filling a folder.
  void trim() const;

 private:
  std::string folder_;
};

/// Changes whenever the file does, or another takes its place.
std::string fingerprint(const std::string& path);

}  // namespace warpglass
