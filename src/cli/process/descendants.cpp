#include "cli/process/descendants.h"

#include <dirent.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <fstream>
#include <map>
#include <sstream>
#include <thread>
#include <vector>

#include "support/process.h"

namespace warpglass::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeToClearUp = 1s;

struct Process {
  pid_t id = 0;
  bool is_keeper = false;
  bool is_kept = false;  ///< It is a keeper, or is below one.
};

std::multimap<pid_t, Process> children_by_parent() {
  std::multimap<pid_t, Process> children;
  DIR* folder = ::opendir("/proc");
  if (folder == nullptr) return children;
  const std::string keeper = fmt::format("({})", kKeeperName);
  while (const dirent* entry = ::readdir(folder)) {
    const pid_t process = std::strtol(entry->d_name, nullptr, 10);
    std::string line;
    if (process == 0 ||
        !std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), line, '\0'))
      continue;
    // The name, in parentheses, may itself hold spaces and parentheses.
    std::istringstream fields(line.substr(line.rfind(')') + 1));
    char state = 0;
    pid_t parent = 0;
    fields >> state >> parent;
    children.emplace(parent, Process{process, line.find(keeper) != std::string::npos});
  }
  ::closedir(folder);
  return children;
}

std::vector<Process> descendants() {
  const auto children = children_by_parent();
  std::vector<Process> found{{::getpid()}};
  for (size_t next = 0; next < found.size(); ++next) {
    const auto [first, last] = children.equal_range(found[next].id);
    for (auto child = first; child != last; ++child) {
      Process process = child->second;
      process.is_kept = process.is_keeper || found[next].is_kept;
      found.push_back(process);
    }
  }
  found.erase(found.begin());
  return found;
}

Bytes resident_memory(pid_t process) {
  uint64_t mapped = 0;
  uint64_t resident = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process)) >> mapped >> resident;
  return Bytes(resident * ::sysconf(_SC_PAGESIZE));
}

/// With each shared page divided among its users. This is much slower to ask for.
Bytes proportional_memory(pid_t process) {
  std::ifstream file(fmt::format("/proc/{}/smaps_rollup", process));
  uint64_t kibibytes = 0;
  for (std::string word; file >> word;) {
    if (word == "Pss:" && file >> kibibytes) return kKiB * kibibytes;
  }
  return resident_memory(process);
}

}  // namespace

void adopt_orphans() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }

bool has_descendants() {
  pid_t ended = 0;
  while ((ended = ::waitpid(-1, nullptr, WNOHANG)) > 0) continue;
  return ended == 0;
}

bool descendants_hold_more_than(Bytes limit) {
  const std::vector<Process> processes = descendants();
  const auto total = [&](Bytes (*measure)(pid_t)) {
    Bytes sum;
    for (const Process& process : processes) {
      if (!process.is_keeper) sum += measure(process.id);
    }
    return sum;
  };
  return total(resident_memory) > limit && total(proportional_memory) > limit;
}

void kill_descendants() {
  const auto end_of_patience = std::chrono::steady_clock::now() + kTimeToClearUp;
  // One may fork between the listing and the signal, so go on until none can be signalled.
  for (bool are_any_left = true; are_any_left && has_descendants();
       std::this_thread::sleep_for(2ms)) {
    const bool is_patient = std::chrono::steady_clock::now() < end_of_patience;
    are_any_left = false;
    for (const Process& process : descendants())
      are_any_left |= (is_patient && process.is_kept) || ::kill(process.id, SIGKILL) == 0;
  }
}

}  // namespace warpglass::cli
