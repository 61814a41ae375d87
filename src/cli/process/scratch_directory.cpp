#include "cli/process/scratch_directory.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cstring>
#include <filesystem>

#include "support/error.h"

namespace warpglass::cli {
namespace {

std::string temporary_files() {
  std::error_code error;
  const auto path = std::filesystem::temp_directory_path(error);
  return error ? "/tmp" : std::filesystem::absolute(path).string();
}

}  // namespace

ScratchDirectory::ScratchDirectory() : ScratchDirectory(temporary_files()) {}

ScratchDirectory::ScratchDirectory(const std::string& parent)
    : path_(parent + "/warpglass-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) {
    fail("cannot make a folder in {}: {}", parent, std::strerror(errno));
  }
  hold_ = Descriptor(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  ::flock(hold_.get(), LOCK_SH);
}

ScratchDirectory::~ScratchDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace warpglass::cli
