#include "support/shared_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <random>

#include "support/error.h"

namespace warpglass {
namespace {

std::string label_of(uint64_t token) { return fmt::format("warpglass-{:x}", token); }

std::string path_of(int process, int descriptor) {
  return fmt::format("/proc/{}/fd/{}", process, descriptor);
}

[[noreturn]] void fail_to(const char* action) {
  fail("cannot {} memory that processes share: {}", action, std::strerror(errno));
}

}  // namespace

SharedFile SharedFile::create(uint64_t bytes) {
  std::random_device random;
  const uint64_t token = uint64_t{random()} << 32 | random() | 1;
  Descriptor file(::memfd_create(label_of(token).c_str(), MFD_CLOEXEC));
  if (!file || ::ftruncate(file.get(), static_cast<off_t>(bytes)) != 0) fail_to("make");
  return {std::move(file), token};
}

std::optional<SharedFile> SharedFile::open(const Name& name) {
  // The number may have gone to another file, before it is opened or meanwhile.
  if (memory_file_label(name.process, name.descriptor) != label_of(name.token)) return std::nullopt;
  Descriptor file(::open(path_of(name.process, name.descriptor).c_str(), O_RDWR | O_CLOEXEC));
  if (!file && errno != ENOENT) fail_to("open");
  if (memory_file_label(::getpid(), file.get()) != label_of(name.token)) return std::nullopt;
  return SharedFile(std::move(file), name.token);
}

SharedFile::Name SharedFile::name() const { return {::getpid(), file_.get(), token_}; }

std::shared_ptr<void> SharedFile::map(uint64_t bytes) const {
  void* start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (start == MAP_FAILED) fail_to("map");
  return {start, [bytes](void* mapping) { ::munmap(mapping, bytes); }};
}

void SharedFile::write(uint64_t offset, const void* source, uint64_t bytes) const {
  for (uint64_t done = 0; done < bytes;) {
    const ssize_t more = ::pwrite(file_.get(), static_cast<const char*>(source) + done,
                                  bytes - done, static_cast<off_t>(offset + done));
    if (more <= 0) fail_to("write");
    done += more;
  }
}

void SharedFile::read(uint64_t offset, void* destination, uint64_t bytes) const {
  for (uint64_t done = 0; done < bytes;) {
    const ssize_t more = ::pread(file_.get(), static_cast<char*>(destination) + done, bytes - done,
                                 static_cast<off_t>(offset + done));
    if (more <= 0) fail_to("read");
    done += more;
  }
}

void SharedFile::discard(uint64_t offset, uint64_t bytes) const {
  ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
              static_cast<off_t>(bytes));
}

std::string memory_file_label(int process, int descriptor) {
  constexpr std::string_view kPrefix = "/memfd:";
  std::array<char, 128> target{};
  if (::readlink(path_of(process, descriptor).c_str(), target.data(), target.size() - 1) < 0)
    return {};
  const std::string text = target.data();
  if (!text.starts_with(kPrefix)) return {};
  return text.substr(kPrefix.size(), text.find(' ') - kPrefix.size());
}

bool is_running(int process) {
  const Descriptor file(
      ::open(fmt::format("/proc/{}/stat", process).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return errno != ENOENT && errno != ESRCH;
  std::array<char, 128> text{};
  if (::read(file.get(), text.data(), text.size() - 1) <= 0) return false;
  const char* name_end = std::strrchr(text.data(), ')');
  return name_end != nullptr && name_end[2] != 'Z' && name_end[2] != 'X';
}

}  // namespace warpglass
