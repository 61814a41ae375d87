#include "device/thread.h"

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

namespace warpglass::device {

void start_thread(std::function<void()> body) {
  sigset_t blocked{};
  sigset_t previous{};
  sigfillset(&blocked);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, signal);
  ::pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  std::thread(std::move(body)).detach();
  ::pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

}  // namespace warpglass::device
