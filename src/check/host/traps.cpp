#include "check/host/traps.h"

#include <dlfcn.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

namespace warpglass::check {
namespace {

using Handler = void (*)(int, siginfo_t*, void*);

/// The program's handler may pass a signal on to ours, which was there before it. So each time that
/// ours goes in front it is another function, with a successor of its own, and no circle can form.
constexpr size_t kMostLayers = 6;
std::array<struct sigaction, kMostLayers> successors;
size_t layers = 0;
bool (*trap_handler)(const Trap&) = nullptr;

void pass_on(const struct sigaction& successor, int signal, siginfo_t* info, void* context) {
  const bool is_function = successor.sa_handler != SIG_DFL && successor.sa_handler != SIG_IGN;
  if (!is_function || (static_cast<unsigned>(successor.sa_flags) & SA_RESETHAND) != 0) {
    ::sigaction(signal, &successor, nullptr);
    // A fault comes again by itself.
    if (info->si_code <= 0) ::raise(signal);
  } else if ((successor.sa_flags & SA_SIGINFO) != 0) {
    successor.sa_sigaction(signal, info, context);
  } else {
    successor.sa_handler(signal);
  }
}

template <size_t kLayer>
void on_signal(int signal, siginfo_t* info, void* context) {
  constexpr greg_t kWriteBit = 2;
  const greg_t* registers = static_cast<const ucontext_t*>(context)->uc_mcontext.gregs;
  const int saved_errno = errno;
  const bool is_handled = info->si_code == SEGV_ACCERR &&
                          trap_handler({reinterpret_cast<uint64_t>(info->si_addr),
                                        (registers[REG_ERR] & kWriteBit) != 0,
                                        reinterpret_cast<const void*>(registers[REG_RIP])});
  errno = saved_errno;
  if (!is_handled) pass_on(successors[kLayer], signal, info, context);
}

constexpr std::array<Handler, kMostLayers> kHandlers = {on_signal<0>, on_signal<1>, on_signal<2>,
                                                        on_signal<3>, on_signal<4>, on_signal<5>};

const void* object_at(const void* address) {
  Dl_info info{};
  return ::dladdr(address, &info) != 0 ? info.dli_fbase : nullptr;
}

}  // namespace

bool Trap::is_in_simulator() const {
  return object_at(instruction) == object_at(reinterpret_cast<const void*>(&object_at));
}

exec::CallStack Trap::calls() const {
  exec::CallStack calls = exec::current_call_stack();
  const auto own = std::ranges::find(calls, instruction);
  calls.erase(calls.begin(), own == calls.end() ? own : std::next(own));
  // The others are return addresses, each just after its instruction's first byte at the least.
  calls.insert(calls.begin(), static_cast<const std::byte*>(instruction) + 1);
  return calls;
}

bool catch_traps(bool (*handle)(const Trap&)) {
  trap_handler = handle;
  struct sigaction action{};
  if (::sigaction(SIGSEGV, nullptr, &action) != 0) return false;
  if (std::ranges::count(kHandlers, action.sa_sigaction) != 0) return true;
  size_t layer = 0;
  while (layer < layers && successors[layer].sa_sigaction != action.sa_sigaction) ++layer;
  if (layer == kMostLayers) return false;
  layers = std::max(layers, layer + 1);
  successors[layer] = action;
  action.sa_sigaction = kHandlers[layer];
  action.sa_flags = (action.sa_flags & (SA_ONSTACK | SA_NODEFER | SA_RESTART)) | SA_SIGINFO;
  return ::sigaction(SIGSEGV, &action, nullptr) == 0;
}

}  // namespace warpglass::check
