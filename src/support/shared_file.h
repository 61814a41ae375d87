#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "support/descriptor.h"

namespace warpglass {

/// A file in memory that other processes of the user can open. It is in no folder, so it goes with
/// the last process that holds it, however that ends.
class SharedFile {
 public:
  /// Plain data, to be sent to another process. It serves for as long as this object lives.
  struct Name {
    int32_t process = 0;
    int32_t descriptor = 0;
    uint64_t token = 0;  ///< Random, and never 0.
  };

  /// Of zeros. Writing beyond its end makes it longer.
  static SharedFile create(uint64_t bytes);
  /// Nothing if there is no such file any more.
  static std::optional<SharedFile> open(const Name& name);

  int descriptor() const { return file_.get(); }
  Name name() const;

  /// Its first bytes. The mapping may outlive this object.
  std::shared_ptr<void> map(uint64_t bytes) const;
  void write(uint64_t offset, const void* source, uint64_t bytes) const;
  void read(uint64_t offset, void* destination, uint64_t bytes) const;
  /// Gives the pages of a range back to the system.
  void discard(uint64_t offset, uint64_t bytes) const;

 private:
  SharedFile(Descriptor file, uint64_t token) : file_(std::move(file)), token_(token) {}

  Descriptor file_;
  uint64_t token_;
};

/// The name that `memfd_create` was given for one of a process's descriptors, or else nothing.
std::string memory_file_label(int process, int descriptor);

/// False too for one that has ended and has not been waited for.
bool is_running(int process);

}  // namespace warpglass
