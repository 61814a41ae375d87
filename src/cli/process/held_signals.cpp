#include "cli/process/held_signals.h"

#include <algorithm>
#include <array>

namespace warpglass::cli {
namespace {

constexpr std::array kEndingSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT};
constexpr timespec kPollInterval{.tv_nsec = 20'000'000};

}  // namespace

HeldSignals::HeldSignals() {
  sigemptyset(&held_);
  for (const int signal : {SIGCHLD, SIGUSR1, SIGUSR2}) sigaddset(&held_, signal);
  for (const int signal : kEndingSignals) {
    struct sigaction action{};
    ::sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&held_, signal);  // As under nohup.
  }
  ::signal(SIGCHLD, SIG_DFL);
  ::sigprocmask(SIG_BLOCK, &held_, &previous_);
}

HeldSignals::~HeldSignals() { ::sigprocmask(SIG_SETMASK, &previous_, nullptr); }

std::optional<siginfo_t> HeldSignals::poll() const {
  siginfo_t info{};
  if (::sigtimedwait(&held_, &info, &kPollInterval) < 0) return std::nullopt;
  return info;
}

int HeldSignals::poll_for_ending() const {
  const auto signal = poll();
  return signal && std::ranges::count(kEndingSignals, signal->si_signo) > 0 ? signal->si_signo : 0;
}

int HeldSignals::take_ending() const {
  constexpr timespec kNoTime{};
  for (int signal = 0; (signal = ::sigtimedwait(&held_, nullptr, &kNoTime)) > 0;) {
    if (std::ranges::count(kEndingSignals, signal) > 0) return signal;
  }
  return 0;
}

void pause_for(std::chrono::milliseconds time) {
  const HeldSignals signals;
  for (const auto end = std::chrono::steady_clock::now() + time;
       std::chrono::steady_clock::now() < end;) {
    if (const int signal = signals.poll_for_ending()) throw Interrupted{signal};
  }
}

}  // namespace warpglass::cli
