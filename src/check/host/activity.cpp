#include "check/host/activity.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cinttypes>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>

namespace warpglass::check {
namespace {

std::string first_line_of(const std::filesystem::path& file) {
  std::ifstream stream(file);
  std::string line;
  std::getline(stream, line);
  return line;
}

/// The line holds "running", or the number of a system call and its arguments.
bool will_go_on(const std::string& call) {
  if (call.empty()) return false;
  int number = 0;
  uint64_t time_limit = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-*): the text is the kernel's own.
  const int count = std::sscanf(call.c_str(), "%d %*x %*x %*x %" SCNx64, &number, &time_limit);
  return count != 2 || number != SYS_futex || time_limit != 0;
}

}  // namespace

bool is_host_running() {
  const std::string own = std::to_string(::syscall(SYS_gettid));
  std::error_code error;
  for (std::filesystem::directory_iterator thread("/proc/self/task", error), end;
       !error && thread != end; thread.increment(error)) {
    const std::filesystem::path& folder = thread->path();
    if (folder.filename() != own && first_line_of(folder / "comm") != kOwnThreadName &&
        will_go_on(first_line_of(folder / "syscall")))
      return true;
  }
  return false;
}

}  // namespace warpglass::check
