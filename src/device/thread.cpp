#include "device/thread.h"

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

#include "check/host/activity.h"

namespace warpglass::device {

void start_thread(std::function<void()> body) {
  sigset_t blocked{};
  sigset_t previous{};
  sigfillset(&blocked);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, signal);
  ::pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  std::thread([body = std::move(body)] {
    ::pthread_setname_np(::pthread_self(), check::kOwnThreadName);
    body();
  }).detach();
  ::pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

void run_as_host(const std::function<void()>& function) {
  ::pthread_setname_np(::pthread_self(), "warpglass-host");
  function();
  ::pthread_setname_np(::pthread_self(), check::kOwnThreadName);
}

}  // namespace warpglass::device
