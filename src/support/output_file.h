#pragma once

#include <string>
#include <string_view>

#include "support/descriptor.h"

namespace warpglass {

/// A file that is written bit by bit, and takes the place of an earlier one only on `commit`. The
/// earlier one's mode, owner, attributes and links stay. A device, a pipe or an open stream such
/// as /dev/stdout is written directly. Every failure throws an Error that names the path.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view text);
  void commit();

 private:
  void open_draft();
  void flush();
  bool rename_draft();
  void copy_draft();
  void require(bool succeeded) const;

  std::string path_;
  std::string target_;  ///< Where its links lead; empty if it is written directly.
  std::string draft_;   ///< The draft's name, once it has one.
  Descriptor file_;
  std::string buffer_;
};

}  // namespace warpglass
