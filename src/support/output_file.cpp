#include "support/output_file.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include <cstring>
#include <filesystem>
#include <random>
#include <sstream>

#include "support/error.h"

namespace warpglass {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBufferBytes = 256 << 10;
constexpr int kMostLinks = 40;
constexpr mode_t kNewFileMode = 0666;
constexpr mode_t kPrivateMode = 0600;

std::string folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

/// Where a path's links lead, though nothing may be there yet. Empty if one of them is the
/// kernel's name for an open descriptor.
std::string follow_links(fs::path path) {
  std::error_code ignored;
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, ignored); ++links) {
    struct statfs system{};
    if (::statfs(folder_of(path).c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
      return {};
    path = path.parent_path() / fs::read_symlink(path, ignored);
  }
  return path;
}

std::string unused_name_beside(const std::string& path) {
  std::random_device random;
  return fmt::format("{}/.warpglass-{:08x}{:08x}.tmp", folder_of(path), random(), random());
}

/// An access control list is one of them.
bool copy_attributes(const std::string& path, int file) {
  ::fremovexattr(file, "system.posix_acl_access");  // The folder's default.
  std::string names(XATTR_LIST_MAX, '\0');
  names.resize(std::max<ssize_t>(::listxattr(path.c_str(), names.data(), names.size()), 0));
  std::istringstream list(names);
  std::string value(XATTR_SIZE_MAX, '\0');
  for (std::string name; std::getline(list, name, '\0');) {
    const ssize_t size = ::getxattr(path.c_str(), name.c_str(), value.data(), value.size());
    if (size < 0 || ::fsetxattr(file, name.c_str(), value.data(), size, 0) != 0) return false;
  }
  return true;
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  struct stat status{};
  const bool exists = ::stat(path_.c_str(), &status) == 0;
  require(exists ? ::access(path_.c_str(), W_OK) == 0 : errno == ENOENT);
  if (!exists || S_ISREG(status.st_mode)) target_ = follow_links(path_);
  if (target_.empty()) {
    file_ = Descriptor(::open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  } else {
    open_draft();
  }
  require(static_cast<bool>(file_));
}

OutputFile::~OutputFile() {
  if (!draft_.empty()) ::unlink(draft_.c_str());
}

void OutputFile::open_draft() {
  const bool replaces = ::access(target_.c_str(), F_OK) == 0;
  const mode_t mode = replaces ? kPrivateMode : kNewFileMode;
  // A draft with no name leaves nothing behind, however this process ends.
  file_ = Descriptor(::open(folder_of(target_).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode));
  if (!file_ && (errno == EOPNOTSUPP || errno == EISDIR)) {
    draft_ = unused_name_beside(target_);
    file_ = Descriptor(::open(draft_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  }
  const bool only_the_file_is_ours = !file_ && replaces && (errno == EACCES || errno == EROFS);
  if (only_the_file_is_ours) file_ = Descriptor(::memfd_create("draft", MFD_CLOEXEC));
}

void OutputFile::write(std::string_view text) {
  buffer_ += text;
  if (buffer_.size() >= kBufferBytes) flush();
}

void OutputFile::flush() {
  for (std::string_view rest = buffer_; !rest.empty();) {
    const ssize_t written = ::write(file_.get(), rest.data(), rest.size());
    require(written >= 0 || errno == EINTR);
    rest.remove_prefix(std::max<ssize_t>(written, 0));
  }
  buffer_.clear();
}

void OutputFile::commit() {
  flush();
  // A network file system reports a failed write only when a descriptor is closed.
  require(::close(::fcntl(file_.get(), F_DUPFD_CLOEXEC, 0)) == 0);
  if (!target_.empty() && !rename_draft()) copy_draft();
}

/// False if a new file cannot be all that the earlier one was.
bool OutputFile::rename_draft() {
  struct stat earlier{};
  const bool replaces = ::stat(target_.c_str(), &earlier) == 0;
  if (replaces &&
      (earlier.st_nlink > 1 || ::fchown(file_.get(), earlier.st_uid, earlier.st_gid) != 0 ||
       !copy_attributes(target_, file_.get()) ||
       ::fchmod(file_.get(), earlier.st_mode & ALLPERMS) != 0)) {
    return false;
  }
  bool has_name = !draft_.empty();
  if (!has_name) {
    draft_ = unused_name_beside(target_);
    has_name = ::linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", file_.get()).c_str(), AT_FDCWD,
                        draft_.c_str(), AT_SYMLINK_FOLLOW) == 0;
  }
  const bool is_renamed = has_name && ::rename(draft_.c_str(), target_.c_str()) == 0;
  require(is_renamed || replaces);
  if (is_renamed) draft_.clear();
  return is_renamed;
}

void OutputFile::copy_draft() {
  const Descriptor target(::open(target_.c_str(), O_WRONLY | O_CLOEXEC));
  require(static_cast<bool>(target));
  const off_t size = ::lseek(file_.get(), 0, SEEK_END);
  // With the room claimed first, a full disk still leaves the earlier contents.
  require(size == 0 || ::fallocate(target.get(), FALLOC_FL_KEEP_SIZE, 0, size) == 0 ||
          errno == EOPNOTSUPP);
  for (off_t copied = 0; copied < size;)
    require(::sendfile(target.get(), file_.get(), &copied, size - copied) > 0);
  require(::ftruncate(target.get(), size) == 0);
}

void OutputFile::require(bool succeeded) const {
  if (!succeeded) fail("cannot write {}: {}", path_, std::strerror(errno));
}

}  // namespace warpglass
