// One body serves a driver function, its runtime twin and their per-thread variants. To let it
// tell them apart whatever its signature, each name gets a numbered thunk, which notes the call in
// a thread-local variable and jumps to the body with all arguments untouched.

#include <array>
#include <atomic>

#include "api/entry/call.h"
#include "api/entry/entry_points.h"
#include "support/error.h"

#if !defined(__x86_64__)
#error "The CUDA entry points are written for x86-64."
#endif

#define THUNK_COUNT 16384
#define THUNK_SIZE 16
#define TEXT_OF(number) #number
#define TEXT(macro) TEXT_OF(macro)

// clang-format off
asm(".pushsection .text\n"
    ".balign " TEXT(THUNK_SIZE) "\n"
    "warpglass_thunks:\n"
    ".cfi_startproc\n"
    ".set number, 0\n"
    ".rept " TEXT(THUNK_COUNT) "\n"
    "  mov $number, %r11d\n"
    "  jmp.d32 1f\n"
    "  .balign " TEXT(THUNK_SIZE) "\n"
    "  .set number, number + 1\n"
    ".endr\n"
    "1:\n"
    ".irp saved, rdi, rsi, rdx, rcx, r8, r9, rax\n"
    "  push %\\saved\n"
    "  .cfi_adjust_cfa_offset 8\n"
    ".endr\n"
    // No function of the APIs takes more than four floating-point arguments.
    "  sub $32, %rsp\n"
    "  .cfi_adjust_cfa_offset 32\n"
    ".irp saved, 0, 1, 2, 3\n"
    "  movsd %xmm\\saved, 8*\\saved(%rsp)\n"
    ".endr\n"
    "  mov %r11d, %edi\n"
    "  mov 88(%rsp), %rsi\n"
    "  call warpglass_begin_call\n"
    "  mov %rax, %r11\n"
    ".irp saved, 0, 1, 2, 3\n"
    "  movsd 8*\\saved(%rsp), %xmm\\saved\n"
    ".endr\n"
    "  add $32, %rsp\n"
    "  .cfi_adjust_cfa_offset -32\n"
    ".irp saved, rax, r9, r8, rcx, rdx, rsi, rdi\n"
    "  pop %\\saved\n"
    "  .cfi_adjust_cfa_offset -8\n"
    ".endr\n"
    "  jmp *%r11\n"
    ".cfi_endproc\n"
    ".popsection\n");
// clang-format on

extern "C" __attribute__((visibility("hidden"))) char warpglass_thunks[];

namespace warpglass::api {
namespace {

std::array<const Call*, THUNK_COUNT> calls;
std::array<std::atomic<bool>, THUNK_COUNT> was_called;
std::atomic<unsigned> thunks_in_use;

thread_local const Call* active_call = nullptr;
thread_local const void* active_caller = nullptr;

}  // namespace

extern "C" void* warpglass_begin_call(unsigned number, const void* caller) {
  active_call = calls[number];
  active_caller = caller;
  if (!was_called[number].load(std::memory_order_relaxed)) {
    was_called[number] = true;
    note_first_call(*active_call);
  }
  return active_call->body;
}

const Call& current_call() { return *active_call; }
const void* current_caller() { return active_caller; }

void* make_thunk(const Call& call) {
  const unsigned number = thunks_in_use++;
  if (number >= calls.size()) fail("more than {} API functions were asked for", calls.size());
  calls[number] = new Call(call);  // A program may call it until the very end.
  return warpglass_thunks + number * THUNK_SIZE;
}

}  // namespace warpglass::api
