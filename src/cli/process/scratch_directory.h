#pragma once

#include <string>

#include "support/descriptor.h"

namespace warpglass::cli {

/// A new private folder that goes, with all that it holds, when this object does.
class ScratchDirectory {
 public:
  /// Makes it among the temporary files.
  ScratchDirectory();
  explicit ScratchDirectory(const std::string& parent);
  ScratchDirectory(const ScratchDirectory&) = delete;
  ~ScratchDirectory();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  Descriptor hold_;  ///< If it is in a Cache, this keeps it there.
};

}  // namespace warpglass::cli
