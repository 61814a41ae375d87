#include "support/thread.h"

#include <pthread.h>
#include <sys/prctl.h>

#include <array>
#include <csignal>
#include <thread>
#include <utility>

namespace warpglass {

void start_thread(std::function<void()> body) {
  constexpr size_t kNameBytes = 16;
  sigset_t blocked{};
  sigset_t previous{};
  sigfillset(&blocked);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, signal);
  ::pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  // It has its name before it starts, so that it is never taken for one of the program's.
  std::array<char, kNameBytes> own_name{};
  ::prctl(PR_GET_NAME, own_name.data());
  ::prctl(PR_SET_NAME, kOwnThreadName);
  std::thread(std::move(body)).detach();
  ::prctl(PR_SET_NAME, own_name.data());
  ::pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

void run_as_host(const std::function<void()>& function) {
  ::pthread_setname_np(::pthread_self(), "warpglass-host");
  function();
  ::pthread_setname_np(::pthread_self(), kOwnThreadName);
}

}  // namespace warpglass
