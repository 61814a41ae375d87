#include "cli/process/supervisor.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "cli/process/descendants.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How long a running kernel has to say which line it is on before everything is killed.
constexpr auto kTimeToAnswer = 1s;
/// How long a program has to act on a signal before a kernel that it waits for is stopped.
constexpr auto kTimeToHandleSignal = 500ms;
constexpr auto kPollInterval = 20ms;

class Supervisor {
 public:
  explicit Supervisor(const Job& job) : job_(job), program_(start(job, signals_)) {}

  JobEnd wait() {
    while (!has_ended() && end_.limit.empty()) {
      if (const auto signal = signals_.poll()) pass_on(*signal);
      enforce_bounds();
      interrupt_kernels();
    }
    // A signal to the whole group may have ended the program before it was fetched here.
    if (end_.interrupt == 0) end_.interrupt = signals_.take_ending();
    if (!end_.limit.empty()) {
      end_ = {device::kLimitExitStatus, 0, end_.limit};
      ask_for_line({device::kLimitExitStatus, end_.limit});
    } else if (end_.interrupt != 0) {
      ask_for_line(interruption());
    }
    const bool has_bounds = job_.bounds.timeout || job_.bounds.max_memory;
    if (has_bounds || end_.interrupt != 0 || end_.signal != 0 || !end_.limit.empty()) {
      program_.kill();
      kill_descendants();
    }
    return end_;
  }

 private:
  bool has_ended() {
    const std::optional<int> status = program_.poll();
    if (!status) return false;
    end_.signal = WIFSIGNALED(*status) ? WTERMSIG(*status) : 0;
    end_.exit_status = exit_status_of(*status);
    return true;
  }

  void pass_on(const siginfo_t& signal) {
    if (signal.si_signo == SIGCHLD) return;
    const bool terminal_told_everyone = signal.si_code == SI_KERNEL && signal.si_signo != SIGHUP;
    if (!terminal_told_everyone) ::kill(program_.pid(), signal.si_signo);
    if (signal.si_signo == SIGUSR1 || signal.si_signo == SIGUSR2) return;
    end_.interrupt = signal.si_signo;
    interrupt_kernels_at_ = Clock::now() + kTimeToHandleSignal;
  }

  void enforce_bounds() {
    const auto& [timeout, max_memory] = job_.bounds;
    const auto request = job_.ledger != nullptr ? job_.ledger->stop_request() : std::nullopt;
    if (request && request->exit_status == device::kLimitExitStatus) {
      end_.limit = request->reason;
    } else if (timeout && Clock::now() - started_ >= *timeout) {
      end_.limit = timed_out(*timeout).limit;
    } else if (max_memory && descendants_hold_more_than(*max_memory)) {
      end_.limit = fmt::format("stopped by --max-memory at {}", format_bytes(*max_memory));
    }
  }

  device::StopRequest interruption() const { return {kSignalStatusBase + end_.interrupt}; }

  /// Stops the kernels, and waits until one has said which line it was on.
  void ask_for_line(const device::StopRequest& request) const {
    if (job_.ledger == nullptr) return;
    job_.ledger->request_stop(request);
    const auto end = Clock::now() + kTimeToAnswer;
    while (job_.ledger->unfinished_work > 0 && !job_.ledger->is_stop_answered &&
           has_descendants() && Clock::now() < end)
      std::this_thread::sleep_for(kPollInterval);
  }

  /// An interpreter such as Python acts on a signal only once the call that it is in returns.
  /// The request is withdrawn again, since a program may handle the signal and carry on.
  void interrupt_kernels() {
    if (job_.ledger == nullptr || !interrupt_kernels_at_ || Clock::now() < *interrupt_kernels_at_)
      return;
    job_.ledger->request_stop(interruption());
    if (job_.ledger->unfinished_work > 0 && Clock::now() < *interrupt_kernels_at_ + kTimeToAnswer)
      return;
    job_.ledger->withdraw_stop();
    interrupt_kernels_at_.reset();
  }

  const Job& job_;
  const HeldSignals signals_;
  KeptProgram program_;
  const Clock::time_point started_ = Clock::now();
  std::optional<Clock::time_point> interrupt_kernels_at_;
  JobEnd end_;
};

}  // namespace

KeptProgram start(const Job& job, const HeldSignals& /*signals*/) {
  Invocation invocation{job.words, job.environment};
  const Descriptor input(job.without_input ? ::open("/dev/null", O_RDONLY | O_CLOEXEC) : -1);
  invocation.input = input.get();
  if (job.output_to_stderr) invocation.output = STDERR_FILENO;
  Descriptor output;
  if (!job.output_file.empty()) {
    output =
        Descriptor(::open(job.output_file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    if (!output) fail("cannot write {}: {}", job.output_file, std::strerror(errno));
    invocation.output = invocation.errors = output.get();
  }
  return {invocation, job.litter};
}

JobEnd supervise(const Job& job) { return Supervisor(job).wait(); }

JobEnd supervise_helper(const Job& job) {
  JobEnd end = supervise(job);
  if (end.interrupt != 0 || end.signal != 0)
    throw Interrupted{end.interrupt != 0 ? end.interrupt : end.signal};
  return end;
}

std::optional<Descriptor> wait_for_lock(const std::string& path, const Bounds& bounds) {
  Descriptor lock(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!lock) fail("cannot write {}: {}", path, std::strerror(errno));
  const Clock::time_point started = Clock::now();
  while (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (bounds.timeout && Clock::now() - started >= *bounds.timeout) return std::nullopt;
    pause_for(kPollInterval);
  }
  return lock;
}

JobEnd timed_out(Seconds timeout) {
  return {device::kLimitExitStatus, 0,
          fmt::format("stopped by --timeout after {:g} s", timeout.count())};
}

void die_by_signal(int signal) {
  std::fflush(nullptr);
  const rlimit no_core_dump{};
  ::setrlimit(RLIMIT_CORE, &no_core_dump);
  ::signal(signal, SIG_DFL);
  ::raise(signal);
  ::_exit(kSignalStatusBase + signal);
}

}  // namespace warpglass::cli
