#include "check/host/activity.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "support/thread.h"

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

bool is_parked(const std::string& call) {
  int number = 0;
  unsigned operation = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-*): likewise.
  const int count = std::sscanf(call.c_str(), "%d %*x %x", &number, &operation);
  return count == 2 && !will_go_on(call) && (operation & FUTEX_PRIVATE_FLAG) != 0;
}

/// Their folders in /proc. Empty if those cannot be listed.
std::optional<std::vector<std::filesystem::path>> other_threads() {
  const std::string own = std::to_string(::syscall(SYS_gettid));
  std::vector<std::filesystem::path> folders;
  std::error_code error;
  for (std::filesystem::directory_iterator thread("/proc/self/task", error), end;
       !error && thread != end; thread.increment(error)) {
    const std::filesystem::path& folder = thread->path();
    if (folder.filename() != own && first_line_of(folder / "comm") != kOwnThreadName)
      folders.push_back(folder);
  }
  if (error) return std::nullopt;
  return folders;
}

}  // namespace

bool is_host_running() {
  const auto threads = other_threads();
  return threads && std::ranges::any_of(*threads, [](const std::filesystem::path& folder) {
           return will_go_on(first_line_of(folder / "syscall"));
         });
}

bool are_other_threads_parked() {
  const auto threads = other_threads();
  const auto are_parked = [&] {
    return std::ranges::all_of(*threads, [](const std::filesystem::path& folder) {
      return is_parked(first_line_of(folder / "syscall"));
    });
  };
  // One may wake another that has been looked at already, and then park.
  return threads && are_parked() && (threads->size() < 2 || are_parked());
}

unsigned count_other_threads() {
  const auto threads = other_threads();
  return threads ? threads->size() : 0;
}

}  // namespace warpglass::check
