#include "support/process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <sstream>

#include "support/descriptor.h"
#include "support/error.h"

// The C library's other name for clone. Sanitizers take a call of the usual one for a fork.
extern "C" int __clone(int (*function)(void*), void* stack, int flags, void* argument, ...);

// Code that runs on a stack of its own, in the memory of its parent. It makes only plain system
// calls, which nothing in the program can have replaced.
#define IN_SHARED_MEMORY __attribute__((no_sanitize("address", "thread")))

namespace warpglass {
namespace {

using Words = std::vector<std::string>;

constexpr size_t kStackBytes = 64 << 10;
constexpr int kFirstFreeDescriptor = 3;
constexpr int kNotStartedStatus = 127;

/// A signal's action, as the kernel takes it.
struct KernelAction {
  void (*handler)(int);
  uint64_t rest[3];
};

/// All that a child needs until it has become the program. It may not allocate.
struct Plan {
  const char* path;
  char* const* arguments;
  char* const* variables;
  int streams[3];
  char* child_stack;
  long parent;
  int error = 0;
  int wait_status = 0;
};

IN_SHARED_MEMORY void die_with(long parent) {
  ::syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  if (::syscall(SYS_getppid) != parent) ::syscall(SYS_exit, kNotStartedStatus);
}

IN_SHARED_MEMORY void restore_default_action(int signal) {
  const KernelAction action{};
  ::syscall(SYS_rt_sigaction, signal, &action, nullptr, sizeof(uint64_t));
}

IN_SHARED_MEMORY void take_streams(Plan& plan) {
  for (int number = 0; number < kFirstFreeDescriptor; ++number) {
    if (plan.streams[number] >= 0) ::syscall(SYS_dup3, plan.streams[number], number, 0);
    plan.streams[number] = -1;
  }
}

IN_SHARED_MEMORY int become_program(void* argument) {
  Plan& plan = *static_cast<Plan*>(argument);
  die_with(plan.parent);
  take_streams(plan);
  for (int signal = 1; signal < NSIG; ++signal) {
    KernelAction action{};
    ::syscall(SYS_rt_sigaction, signal, nullptr, &action, sizeof(uint64_t));
    if (action.handler != SIG_IGN) restore_default_action(signal);
  }
  const uint64_t none = 0;
  ::syscall(SYS_rt_sigprocmask, SIG_SETMASK, &none, nullptr, sizeof none);
  ::syscall(SYS_execve, plan.path, plan.arguments, plan.variables);
  plan.error = errno;
  return kNotStartedStatus;
}

/// Returns once the child has become the program, or has failed to. Signals must be blocked.
IN_SHARED_MEMORY pid_t spawn(Plan& plan) {
  plan.parent = ::syscall(SYS_getpid);
  const pid_t child =
      ::__clone(become_program, plan.child_stack, CLONE_VM | CLONE_VFORK | SIGCHLD, &plan);
  if (child < 0) plan.error = errno;
  return child;
}

/// A process that executes a program always sends SIGCHLD to its parent. So a tool's parent is a
/// keeper, which executes none and can therefore end in silence.
IN_SHARED_MEMORY int keep_tool(void* argument) {
  Plan& plan = *static_cast<Plan*>(argument);
  die_with(plan.parent);
  ::syscall(SYS_prctl, PR_SET_NAME, kKeeperName);
  take_streams(plan);
  ::syscall(SYS_close_range, kFirstFreeDescriptor, ~0U, 0);
  restore_default_action(SIGCHLD);
  const pid_t child = spawn(plan);
  if (child > 0) ::syscall(SYS_wait4, child, &plan.wait_status, 0, nullptr);
  return 0;
}

class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  ~BlockedSignals() { ::pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

Words variables_with(const Environment& changes) {
  Words variables;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (!changes.contains({*entry, std::strcspn(*entry, "=")})) variables.emplace_back(*entry);
  }
  for (const auto& [name, value] : changes) variables.push_back(fmt::format("{}={}", name, value));
  return variables;
}

/// Owns what a plan points to.
class Preparation {
 public:
  explicit Preparation(const Invocation& invocation)
      : words_(invocation.words),
        variables_(variables_with(invocation.environment)),
        path_(find_on_path(words_.at(0)).value_or(words_[0])),
        arguments_(pointers_to(words_)),
        variable_pointers_(pointers_to(variables_)),
        stacks_(2 * kStackBytes) {
    if (path_.find('/') == std::string::npos) fail("cannot start {}: it is not on PATH", path_);
    plan = {path_.c_str(), arguments_.data(), variable_pointers_.data()};
    plan.child_stack = stacks_.data() + kStackBytes;
    plan.parent = ::getpid();
    // Copies above the standard streams cannot be overwritten while those are being set.
    const std::array given{invocation.input, invocation.output, invocation.errors};
    for (size_t i = 0; i < given.size(); ++i) {
      if (given[i] >= 0) {
        streams_[i] = Descriptor(::fcntl(given[i], F_DUPFD_CLOEXEC, kFirstFreeDescriptor));
        if (!streams_[i]) fail("cannot start {}: {}", path_, std::strerror(errno));
      }
      plan.streams[i] = streams_[i].get();
    }
  }

  char* keeper_stack() { return stacks_.data() + stacks_.size(); }

  [[noreturn]] void explain_failure() const {
    if (plan.error == ENOENT && ::access(plan.path, X_OK) == 0)
      fail("cannot start {}: the interpreter that it names is missing", path_);
    fail("cannot start {}: {}", path_, std::strerror(plan.error));
  }

  Plan plan{};

 private:
  Words words_;
  Words variables_;
  std::string path_;
  std::vector<char*> arguments_;
  std::vector<char*> variable_pointers_;
  std::vector<char> stacks_;
  std::array<Descriptor, 3> streams_;
};

Descriptor file_in_memory() {
  Descriptor file(::memfd_create("tool", MFD_CLOEXEC));
  if (!file) fail("cannot make a file for a tool's output: {}", std::strerror(errno));
  return file;
}

std::string contents_of(const Descriptor& file) {
  std::string contents(::lseek(file.get(), 0, SEEK_END), '\0');
  if (::pread(file.get(), contents.data(), contents.size(), 0) != std::ssize(contents))
    fail("cannot read a tool's output: {}", std::strerror(errno));
  return contents;
}

bool is_executable_file(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         ::access(path.c_str(), X_OK) == 0;
}

}  // namespace

pid_t start_process(const Invocation& invocation) {
  Preparation prepared(invocation);
  const BlockedSignals blocked;
  const pid_t child = spawn(prepared.plan);
  if (prepared.plan.error == 0) return child;
  if (child > 0) ::waitpid(child, nullptr, 0);
  prepared.explain_failure();
}

ToolResult run_tool(const Words& words, const Environment& environment) {
  const Descriptor input = file_in_memory();
  const Descriptor output = file_in_memory();
  const Descriptor errors = file_in_memory();
  Invocation invocation{words, environment, input.get(), output.get(), errors.get()};
  invocation.environment.try_emplace("LD_PRELOAD", "");
  Preparation prepared(invocation);
  Plan& plan = prepared.plan;
  plan.wait_status = SIGKILL;  // It stays so if the keeper is killed.

  pid_t keeper = 0;
  {
    const BlockedSignals blocked;
    keeper = ::__clone(keep_tool, prepared.keeper_stack(), CLONE_VM, &plan);
    if (keeper < 0) plan.error = errno;
  }
  while (keeper > 0 && ::syscall(SYS_wait4, keeper, nullptr, __WCLONE, nullptr) < 0 &&
         errno != ECHILD) {
  }
  if (plan.error != 0) prepared.explain_failure();
  return {exit_status_of(plan.wait_status), contents_of(output), contents_of(errors)};
}

std::optional<std::string> find_on_path(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    return is_executable_file(name) ? std::optional(name) : std::nullopt;
  }
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/usr/local/bin:/usr/bin:/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string candidate = fmt::format("{}/{}", folder.empty() ? "." : folder, name);
    if (is_executable_file(candidate)) return candidate;
  }
  return std::nullopt;
}

int exit_status_of(int wait_status) {
  return WIFSIGNALED(wait_status) ? kSignalStatusBase + WTERMSIG(wait_status)
                                  : WEXITSTATUS(wait_status);
}

}  // namespace warpglass
