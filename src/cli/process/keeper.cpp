#include "cli/process/keeper.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "cli/process/descendants.h"
#include "support/error.h"

namespace warpglass::cli {
namespace {

/// The keeper gets it from its parent, or when that dies.
int clear_up_signal() { return SIGRTMIN; }

void tell(int pipe, const void* data, size_t size) {
  // Nobody listens once the parent has died.
  [[maybe_unused]] const ssize_t written = ::write(pipe, data, size);
}

/// Returns when the program has ended, or is to be killed.
std::optional<int> wait_for(pid_t program, pid_t parent, const sigset_t& signals) {
  while (::getppid() == parent) {
    int status = 0;
    for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == program) return status;
    }
    const int signal = ::sigwaitinfo(&signals, nullptr);
    if (signal == clear_up_signal()) break;
    // Whoever signals the program's parent means Warpglass.
    if (signal > 0 && signal != SIGCHLD) ::kill(parent, signal);
  }
  return std::nullopt;
}

void keep(const Invocation& invocation, const std::string& litter, pid_t parent, int news) {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int signal :
       {clear_up_signal(), SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2})
    ::sigaddset(&signals, signal);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  ::prctl(PR_SET_NAME, kKeeperName);
  ::prctl(PR_SET_PDEATHSIG, clear_up_signal());
  adopt_orphans();

  pid_t program = 0;
  try {
    program = start_process(invocation);
  } catch (const Error& error) {
    tell(news, &program, sizeof program);
    return tell(news, error.what(), std::strlen(error.what()));
  }
  ::setpgid(0, 0);  // A signal that kills the whole group must spare the keeper.
  tell(news, &program, sizeof program);

  const std::optional<int> status = wait_for(program, parent, signals);
  // What killed the program may be about to kill the parent too.
  if (!status || exit_status_of(*status) == kSignalStatusBase + SIGKILL) kill_descendants();
  if (status) tell(news, &*status, sizeof *status);
  if (::getppid() == parent) return;
  kill_descendants();
  std::error_code ignored;
  if (!litter.empty()) std::filesystem::remove_all(litter, ignored);
}

}  // namespace

KeptProgram::KeptProgram(const Invocation& invocation, const std::string& litter) {
  adopt_orphans();
  std::fflush(nullptr);
  const pid_t parent = ::getpid();
  std::array<int, 2> pipe{};
  keeper_ = ::pipe2(pipe.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
  if (keeper_ < 0) fail("cannot start {}: {}", invocation.words[0], std::strerror(errno));
  if (keeper_ == 0) {
    keep(invocation, litter, parent, pipe[1]);
    ::_exit(EXIT_SUCCESS);
  }
  ::close(pipe[1]);
  news_ = Descriptor(pipe[0]);
  if (::read(news_.get(), &program_, sizeof program_) > 0 && program_ != 0) return;
  std::string cause(PIPE_BUF, '\0');
  cause.resize(std::max<ssize_t>(::read(news_.get(), cause.data(), cause.size()), 0));
  ::waitpid(keeper_, nullptr, 0);
  if (cause.empty()) fail("cannot start {}: it was killed", invocation.words[0]);
  throw Error(cause);
}

std::optional<int> KeptProgram::poll() {
  if (!status_ && ::waitpid(keeper_, nullptr, WNOHANG) != 0) {
    int status = 0;
    status_ = ::read(news_.get(), &status, sizeof status) > 0 ? status : W_EXITCODE(0, SIGKILL);
  }
  return status_;
}

void KeptProgram::kill() const {
  const bool is_still_ours = !status_ && ::waitpid(keeper_, nullptr, WNOHANG) == 0;
  if (is_still_ours) ::kill(keeper_, clear_up_signal());
}

}  // namespace warpglass::cli
