#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "records/finding.h"

namespace warpglass::report {

/// The program's source, to copy into a report so that it still shows once the files have changed.
class SourceFiles {
 public:
  using Lines = std::vector<std::string>;

  /// Line `number`, from 1, without its indentation.
  std::optional<std::string> text_at(const std::string& path, unsigned number);

  /// Gives the place its text, and the lines around it.
  void quote(records::Place& place);

  /// Every file that was asked for. One that cannot be read has no lines.
  const std::map<std::string, Lines>& all() const { return files_; }

 private:
  const Lines& lines_of(const std::string& path);

  std::map<std::string, Lines> files_;
};

}  // namespace warpglass::report
