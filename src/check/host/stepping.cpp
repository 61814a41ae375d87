#include "check/host/stepping.h"

#include <dlfcn.h>
#include <fcntl.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "support/among.h"
#include "support/descriptor.h"

namespace warpglass::check {
namespace {

constexpr greg_t kTrapFlag = 0x100;
constexpr int kDecimal = 10;
constexpr int kHexadecimal = 16;

std::atomic<Stepper> current_stepper = nullptr;

void on_step(int signal, siginfo_t* info, void* interrupted) {
  if (info->si_code != TRAP_TRACE) return die_of(signal);
  auto& context = *static_cast<ucontext_t*>(interrupted);
  if (!current_stepper.load()(context)) context.uc_mcontext.gregs[REG_EFL] &= ~kTrapFlag;
}

constexpr uint64_t bit_of(int signal) { return uint64_t{1} << (signal - 1); }

}  // namespace

std::optional<SignalHabits> signal_habits() {
  static const bool is_sanitised = ::dlsym(RTLD_DEFAULT, "__tsan_init") != nullptr;
  const Descriptor file(::open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC));
  std::array<char, 4096> status{};
  if (is_sanitised || ::read(file.get(), status.data(), status.size() - 1) <= 0)
    return std::nullopt;
  const auto field = [&](const char* name, int base) {
    const char* found = std::strstr(status.data(), name);
    return found != nullptr ? std::strtoull(found + std::strlen(name), nullptr, base) : UINT64_MAX;
  };
  if (field("\nTracerPid:", kDecimal) != 0) return std::nullopt;

  constexpr uint64_t kOurs = bit_of(SIGSEGV) | bit_of(SIGTRAP) | bit_of(SIGSYS);
  SignalHabits habits{.blocks_ours = (field("\nSigBlk:", kHexadecimal) & kOurs) != 0,
                      .threads = static_cast<unsigned>(field("\nThreads:", kDecimal))};
  const uint64_t caught = field("\nSigCgt:", kHexadecimal) & ~kOurs;
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action{};
    // The C library refuses to show the handlers that it keeps for itself.
    if ((caught & bit_of(signal)) == 0 || ::sigaction(signal, nullptr, &action) != 0) continue;
    habits.has_handlers |= !is_among(signal, SIGBUS, SIGFPE, SIGILL, SIGABRT);
    for (const int ours : {SIGSEGV, SIGTRAP, SIGSYS})
      habits.blocks_ours |= ::sigismember(&action.sa_mask, ours) != 0;
  }
  return habits;
}

bool take_signal(int signal, SignalHandler handler) {
  struct sigaction action{};
  if (::sigaction(signal, nullptr, &action) != 0) return false;
  if (action.sa_handler != SIG_DFL) return action.sa_sigaction == handler;
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  ::sigfillset(&action.sa_mask);
  ::sigdelset(&action.sa_mask, SIGSEGV);
  return ::sigaction(signal, &action, nullptr) == 0;
}

void die_of(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

bool catch_steps(Stepper stepper) {
  current_stepper = stepper;
  return take_signal(SIGTRAP, on_step);
}

void start_stepping() {
  // The flags go below the red zone.
  asm volatile("lea -128(%%rsp), %%rsp; pushfq; orq %0, (%%rsp); popfq; lea 128(%%rsp), %%rsp"
               :
               : "i"(kTrapFlag)
               : "cc", "memory");
}

void start_stepping(ucontext_t& context) { context.uc_mcontext.gregs[REG_EFL] |= kTrapFlag; }

}  // namespace warpglass::check
