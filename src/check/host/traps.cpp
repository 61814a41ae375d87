#include "check/host/traps.h"

#include <dlfcn.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "check/host/watch.h"
#include "support/among.h"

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
    return;
  }
  sigset_t blocked{};
  ::sigorset(&blocked, &static_cast<ucontext_t*>(context)->uc_sigmask, &successor.sa_mask);
  if ((successor.sa_flags & SA_NODEFER) == 0) ::sigaddset(&blocked, signal);
  ::pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  if ((successor.sa_flags & SA_SIGINFO) != 0) {
    successor.sa_sigaction(signal, info, context);
  } else {
    successor.sa_handler(signal);
  }
}

template <size_t kLayer>
void on_signal(int signal, siginfo_t* info, void* context) {
  constexpr greg_t kWriteBit = 2;
  open_watched_pages();
  auto& interrupted = *static_cast<ucontext_t*>(context);
  const greg_t* registers = interrupted.uc_mcontext.gregs;
  const int saved_errno = errno;
  const Trap trap{reinterpret_cast<uint64_t>(info->si_addr), (registers[REG_ERR] & kWriteBit) != 0,
                  reinterpret_cast<const void*>(registers[REG_RIP])};
  const bool is_denied = info->si_code == SEGV_ACCERR;
  bool is_handled = is_denied && handle_watched(trap, interrupted);
  if (!is_handled) {
    is_handled = is_denied && trap_handler(trap);
    let_watch_lapse();
  }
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

Trap::Width Trap::width() const {
  constexpr uint8_t kEscape = 0x0f;
  constexpr uint8_t kMove = 0x8b;
  constexpr uint8_t kWideRex = 0x48;
  const auto* code = static_cast<const uint8_t*>(instruction);
  bool has_scalar_prefix = false;
  for (; is_among(*code, 0x66, 0x67, 0xf0, 0xf2, 0xf3, 0x2e, 0x3e); ++code)
    has_scalar_prefix |= is_among(*code, 0xf2, 0xf3);
  const bool is_quadword = (*code & 0xf8) == kWideRex;
  if ((*code & 0xf0) == 0x40) ++code;

  // The two forms of VEX, and EVEX, hold the prefix in two bits.
  const unsigned opcode_at = *code == 0xc5 ? 2 : *code == 0xc4 ? 3 : *code == 0x62 ? 4 : 0;
  if (opcode_at != 0) {
    has_scalar_prefix = (code[opcode_at == 2 ? 1 : 2] & 2) != 0;
  } else if (*code != kEscape) {
    return {is_quadword && *code == kMove ? 8U : 1U};
  }
  const uint8_t opcode = code[std::max(opcode_at, 1U)];
  // Scalar moves and arithmetic; comparisons; movd and movq; the integer instructions.
  const bool is_scalar =
      (has_scalar_prefix && (is_among(opcode, 0x10, 0x2a, 0x2c, 0x2d) || opcode >> 4 == 5)) ||
      is_among(opcode, 0x2e, 0x2f, 0x6e, 0x7e) ||
      (opcode_at == 0 && is_among(opcode >> 4, 0x4, 0xa, 0xb));
  return {.is_vector = !is_scalar};
}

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
  action.sa_flags = (action.sa_flags & (SA_NODEFER | SA_RESTART)) | SA_ONSTACK | SA_SIGINFO;
  // A handler that came in between could not be trapped.
  ::sigfillset(&action.sa_mask);
  ::sigdelset(&action.sa_mask, SIGSEGV);
  return ::sigaction(SIGSEGV, &action, nullptr) == 0;
}

}  // namespace warpglass::check
