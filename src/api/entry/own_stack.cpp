#include "api/entry/own_stack.h"

#include <sys/mman.h>
#include <xmmintrin.h>

#include <cfenv>
#include <optional>
#include <vector>

#include "support/units.h"

// The frame pointer keeps the caller's stack, so that a backtrace leads back to the program.
asm(R"(
.pushsection .text
warpglass_switch_stack:
  .cfi_startproc
  push %rbp
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset %rbp, 0
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdx, %rsp
  call *%rsi
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
.popsection
)");

extern "C" __attribute__((visibility("hidden"))) void warpglass_switch_stack(void* context,
                                                                             void (*body)(void*),
                                                                             char* top);

namespace warpglass::api {
namespace {

constexpr Bytes kStack = kMiB * 16;
constexpr Bytes kGuard = kKiB * 64;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kMaySwitch = false;  // The sanitizers follow only a thread's own stack.
#else
constexpr bool kMaySwitch = true;
#endif

/// A program may trap on floating-point exceptions, round in another way or flush denormals. The
/// threads that are started meanwhile inherit the defaults.
class DefaultArithmetic {
 public:
  DefaultArithmetic() {
    // Saving the whole environment takes longer than most calls do.
    if ((vector_state_ & ~_MM_EXCEPT_MASK) == _MM_MASK_MASK) return;
    std::fegetenv(&programs_.emplace());
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultArithmetic(const DefaultArithmetic&) = delete;
  ~DefaultArithmetic() {
    if (programs_) std::fesetenv(&*programs_);
    _mm_setcsr(vector_state_);
  }

 private:
  const unsigned vector_state_ = _mm_getcsr();
  std::optional<std::fenv_t> programs_;
};

/// Its top, or null if there is no room for one.
char* map_stack() {
  void* start = ::mmap(nullptr, kStack.count(), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  ::mprotect(start, kGuard.count(), PROT_NONE);
  return static_cast<char*>(start) + kStack.count();
}

}  // namespace

void call_on_own_stack(void (*body)(void*), void* context) {
  const DefaultArithmetic arithmetic;
  static auto& idle = *new std::vector<char*>;
  if (idle.empty()) {
    char* made = kMaySwitch ? map_stack() : nullptr;
    if (made == nullptr) return body(context);
    idle.push_back(made);
  }
  char* top = idle.back();
  idle.pop_back();
  warpglass_switch_stack(context, body, top);
  idle.push_back(top);
}

}  // namespace warpglass::api
