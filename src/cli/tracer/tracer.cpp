// The library that is preloaded into nvcc and all that it runs, to list what went into a build.
// A compiler's own list has only the headers that it found. This one also has libraries, option
// files, the tools themselves, and every place where a file was sought in vain.

#include "cli/tracer/tracer.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstdlib>
#include <cstring>

#include "support/fingerprint.h"

namespace warpglass::cli {
namespace {

using Path = std::array<char, PATH_MAX>;

Path target_of(const char* link) {
  Path target{};
  return ::readlink(link, target.data(), target.size() - 1) > 0 ? target : Path{};
}

Path path_of_folder(int folder) {
  Path link{"/proc/self/cwd"};
  if (folder != AT_FDCWD) std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", folder);
  return target_of(link.data());
}

/// The fingerprint is taken before the file is read, so a change at any later time shows.
void note(const char* path, int folder = AT_FDCWD) {
  const char* trace = std::getenv(kTraceVariable);
  if (trace == nullptr || path == nullptr || *path == '\0') return;
  const int saved_errno = errno;
  struct stat status{};
  const bool exists = ::fstatat(folder, path, &status, 0) == 0;
  const bool is_relative = *path != '/';
  std::array<char, 3 * PATH_MAX> entry;
  const int size = 1 + std::snprintf(entry.data(), entry.size(), "%s %s%s%.*s",
                                     fingerprint_of(exists ? &status : nullptr).data(),
                                     is_relative ? path_of_folder(folder).data() : "",
                                     is_relative ? "/" : "", PATH_MAX, path);
  const int file = ::syscall(SYS_openat, AT_FDCWD, trace, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (::write(file, entry.data(), size) != size) ::unlink(trace);
  ::close(file);
  errno = saved_errno;
}

int open_noted(int folder, const char* path, int flags, va_list rest) {
  if ((flags & O_ACCMODE) == O_RDONLY) note(path, folder);
  const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  return ::syscall(SYS_openat, folder, path, flags, creates ? va_arg(rest, mode_t) : 0);
}

[[gnu::constructor]] void note_own_program() { note(target_of("/proc/self/exe").data()); }

}  // namespace

// Each takes the place of a function of the C library, under both of that function's names.
#define REPLACES(name, name64, result, function, ...)                                        \
  [[gnu::visibility("default")]] result function(__VA_ARGS__) __asm__(name);                 \
  [[gnu::visibility("default"), gnu::alias(name)]] result function##64(__VA_ARGS__) __asm__( \
      name64);                                                                               \
  result function(__VA_ARGS__)

REPLACES("open", "open64", int, traced_open, const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int file = open_noted(AT_FDCWD, path, flags, rest);
  va_end(rest);
  return file;
}

REPLACES("openat", "openat64", int, traced_openat, int folder, const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int file = open_noted(folder, path, flags, rest);
  va_end(rest);
  return file;
}

REPLACES("__open_2", "__open64_2", int, traced_fortified_open, const char* path, int flags) {
  return traced_open(path, flags);
}

REPLACES("fopen", "fopen64", FILE*, traced_fopen, const char* path, const char* mode) {
  if (*mode == 'r') note(path);
  return reinterpret_cast<decltype(&::fopen)>(::dlsym(RTLD_NEXT, "fopen"))(path, mode);
}

REPLACES("stat", "stat64", int, traced_stat, const char* path, struct stat* status) {
  note(path);
  return ::fstatat(AT_FDCWD, path, status, 0);
}

REPLACES("__xstat", "__xstat64", int, traced_old_stat, int /*version*/, const char* path,
         struct stat* status) {
  return traced_stat(path, status);
}

[[gnu::visibility("default")]] int traced_access(const char* path, int mode) __asm__("access");
int traced_access(const char* path, int mode) {
  note(path);
  return ::faccessat(AT_FDCWD, path, mode, 0);
}

}  // namespace warpglass::cli
