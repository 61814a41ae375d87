#include "device/interrupts.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <initializer_list>

#include "support/process.h"

namespace warpglass::device {
namespace {

std::atomic<pid_t> catching_process = 0;
std::atomic<int> caught_signal = 0;

void on_interrupt(int signal) {
  // A forked child inherits the handler, and the program may have saved it and put it back later.
  if (catching_process == ::getpid()) {
    caught_signal = signal;
    return;
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void replace_handler(int signal, void (*from)(int), void (*to)(int)) {
  struct sigaction earlier{};
  ::sigaction(signal, nullptr, &earlier);
  if (earlier.sa_handler != from) return;
  struct sigaction action{};
  action.sa_handler = to;
  action.sa_flags = SA_RESTART;
  ::sigaction(signal, &action, &earlier);
  const bool program_came_between = earlier.sa_handler != from;
  if (program_came_between) ::sigaction(signal, &earlier, nullptr);
}

}  // namespace

void catch_interrupts(bool catches) {
  const pid_t process = catches ? ::getpid() : 0;
  if (catching_process.exchange(process) == process) return;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    catches ? replace_handler(signal, SIG_DFL, on_interrupt)
            : replace_handler(signal, on_interrupt, SIG_DFL);
  }
}

int caught_interrupt() { return caught_signal; }

void die_of_interrupt() {
  const int signal = caught_signal;
  sigset_t only{};
  ::sigemptyset(&only);
  ::sigaddset(&only, signal);
  std::signal(signal, SIG_DFL);
  ::pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(signal);
  ::_exit(kSignalStatusBase + signal);
}

}  // namespace warpglass::device
