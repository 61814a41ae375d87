#include "check/host/watch.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <ranges>
#include <span>

#include "check/host/activity.h"
#include "check/host/page_key.h"
#include "check/host/pages.h"
#include "check/host/stepping.h"

namespace warpglass::check {
namespace {

// Syscall user dispatch, of Linux 5.11, which older headers lack.
constexpr int kSetDispatch = 59;
constexpr long kDispatchOff = 0;
constexpr long kDispatchOn = 1;
constexpr int kDispatchedCode = 2;
constexpr char kAllowCalls = 0;
constexpr char kTrapCalls = 1;
constexpr greg_t kSystemCallBytes = 2;
constexpr long kRestorerBytes = 16;

/// A step takes some microseconds. These bound what watching adds to a run, and to each API call.
constexpr int64_t kStepsAtFirst = 50'000;
constexpr int64_t kStepsForEachCall = 6;
constexpr int64_t kMostStepsInOneWatch = 10'000;

constexpr size_t kMostRuns = 64;
constexpr uint64_t kStackBytes = uint64_t{8} << 20;
constexpr size_t kSmallestSignalStack = 16 << 10;

struct PageRun {
  uint64_t start;
  uint64_t end;
  int when_closed;
  int when_open;
};

enum class Phase : uint8_t { Off, Open, Closed };

/// Any page of the heap may be among those that are watched, so none of this is there.
struct State {
  std::atomic<Phase> phase = Phase::Off;
  std::atomic<bool> is_protected = false;
  std::atomic<char> selector = kAllowCalls;
  /// The one thread that is denied the key keeps its system calls trapped even if another ends the
  /// watch, so that it comes to return the key.
  std::atomic<void*> denied_thread = nullptr;
  std::atomic<char> denied_selector = kAllowCalls;
  int key = 0;
  bool is_keyed = false;
  std::atomic<uint64_t> count = 0;
  std::atomic<long> changing_thread = 0;
  std::array<PageRun, kMostRuns> storage{};
  std::span<PageRun> runs;
  Watcher* watcher = nullptr;
  long thread = 0;
  bool has_handlers = false;
  int64_t steps_left = kStepsAtFirst;
  int64_t steps_kept_for_later = 0;
};
constinit State state;

/// Unlike libc's, it touches neither `errno` nor the dynamic linker's tables.
long call_kernel(long number, uint64_t first = 0, uint64_t second = 0, uint64_t third = 0,
                 uint64_t fourth = 0) {
  asm volatile("mov %4, %%r10; syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third), "r"(fourth)
               : "rcx", "r10", "r11", "memory");
  return number;
}

/// It makes no system call, which might be trapped.
bool is_denied_thread() { return state.denied_thread == __builtin_thread_pointer(); }
std::atomic<char>& own_selector() {
  return is_denied_thread() ? state.denied_selector : state.selector;
}

void protect_runs(bool are_closed) {
  for (const PageRun& run : state.runs) {
    const uint64_t bytes = run.end - run.start;
    if (state.is_keyed) {
      call_kernel(SYS_pkey_mprotect, run.start, bytes, run.when_open, are_closed ? state.key : 0);
    } else {
      call_kernel(SYS_mprotect, run.start, bytes, are_closed ? run.when_closed : run.when_open);
    }
  }
  state.is_protected = are_closed;
}

bool is_watched_thread() { return call_kernel(SYS_gettid) == state.thread; }

/// Keeps two threads from opening and closing the pages at once. The one that has it may yet be
/// trapped, on its own stack, and then has it in its handler too.
class Change {
 public:
  Change() {
    const long own = call_kernel(SYS_gettid);
    is_nested_ = state.changing_thread == own;
    for (long none = 0; !is_nested_ && !state.changing_thread.compare_exchange_weak(none, own);
         none = 0)
      call_kernel(SYS_sched_yield);
  }
  Change(const Change&) = delete;
  ~Change() {
    if (!is_nested_) state.changing_thread = 0;
  }

 private:
  bool is_nested_ = false;
};

void close_pages() {
  if (state.phase != Phase::Open || !is_watched_thread()) return;
  const Change change;
  if (state.phase != Phase::Open) return;
  protect_runs(true);
  own_selector() = kTrapCalls;
  // Another thread may have ended the watch, and be waiting to open the pages.
  Phase expected = Phase::Open;
  state.phase.compare_exchange_strong(expected, Phase::Closed);
}

/// Once the instruction or system call that found the pages open is done.
bool close_after_step(ucontext_t& context) {
  close_pages();
  return_key(context);
  return false;
}

/// Whether the calling thread is denied the key, and no longer has a watch.
bool owes_key() {
  if (!is_denied_thread()) return false;
  if (state.phase != Phase::Off && state.is_keyed) return false;
  state.denied_selector = kAllowCalls;
  return true;
}

void forget_denial() {
  call_kernel(SYS_prctl, kSetDispatch, kDispatchOff);
  state.denied_thread = nullptr;
}

void step_or_lapse(ucontext_t& context) {
  state.steps_left -= static_cast<int64_t>(std::max<size_t>(state.runs.size(), 1));
  if (state.steps_left < state.steps_kept_for_later) return let_watch_lapse();
  if (state.phase == Phase::Open) start_stepping(context);
}

void on_system_call(int signal, siginfo_t* info, void* interrupted) {
  open_watched_pages();
  if (info->si_code != kDispatchedCode) return die_of(signal);
  auto& context = *static_cast<ucontext_t*>(interrupted);
  greg_t* registers = context.uc_mcontext.gregs;
  registers[REG_RIP] -= kSystemCallBytes;  // The program makes the call again, itself.
  const int saved_errno = errno;
  if (state.phase == Phase::Open && is_watched_thread()) {
    SystemCall call{info->si_syscall, {}};
    std::ranges::transform(std::array{REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9},
                           call.arguments.begin(), [&](int name) { return registers[name]; });
    state.watcher->on_system_call(call,
                                  {0, false, reinterpret_cast<const void*>(registers[REG_RIP])});
    // A handler that ran during the call could do anything.
    const bool is_harmless = call.is_plain() || (state.is_keyed && call.number == SYS_futex);
    is_harmless && !state.has_handlers ? step_or_lapse(context) : let_watch_lapse();
  } else {
    let_watch_lapse();
  }
  return_key(context);
  errno = saved_errno;
}

/// The program's stack may be small, or be what is watched.
class SignalStack {
 public:
  SignalStack() = default;
  SignalStack(const SignalStack&) = delete;
  ~SignalStack() {
    has_ended_ = true;
    stack_t current{};
    if (memory_ == nullptr || ::sigaltstack(nullptr, &current) != 0) return;
    const stack_t none{.ss_flags = SS_DISABLE};
    if (current.ss_sp != memory_ || ::sigaltstack(&none, nullptr) == 0) ::munmap(memory_, kBytes);
  }

  /// Gives the calling thread one, unless it has one of its own.
  static bool provide() {
    stack_t current{};
    if (has_ended_ || ::sigaltstack(nullptr, &current) != 0) return false;
    if (current.ss_flags != SS_DISABLE)
      return current.ss_flags == 0 && current.ss_size >= kSmallestSignalStack;
    thread_local SignalStack own;
    if (own.memory_ == nullptr) {
      void* memory =
          ::mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (memory == MAP_FAILED) return false;
      own.memory_ = memory;
    }
    const stack_t stack{.ss_sp = own.memory_, .ss_size = kBytes};
    return ::sigaltstack(&stack, nullptr) == 0;
  }

 private:
  static constexpr size_t kBytes = size_t{1} << 20;
  static inline thread_local bool has_ended_ = false;

  void* memory_ = nullptr;
};

/// All but the one by which a signal handler returns.
bool dispatch_system_calls() {
  struct sigaction action{};
  return take_signal(SIGSYS, on_system_call) && ::sigaction(SIGSYS, nullptr, &action) == 0 &&
         ::prctl(kSetDispatch, kDispatchOn, action.sa_restorer, kRestorerBytes, &own_selector()) ==
             0;
}

/// The kernel writes to a thread's descriptor, and puts a handler's frame on its stack.
bool is_written_by_kernel(uint64_t page) {
  const auto is_near = [&](uint64_t address, uint64_t distance) {
    return page + distance > address && page < address + distance;
  };
  return is_near(::pthread_self(), kPageBytes) ||
         (state.has_handlers &&
          is_near(reinterpret_cast<uint64_t>(__builtin_frame_address(0)), kStackBytes));
}

bool choose_runs(const std::map<uint64_t, WatchedPage>& pages) {
  size_t count = 0;
  for (const auto& [address, page] : pages) {
    if (state.is_keyed && !page.may_be_keyed) continue;
    const PageRun run{address, address + kPageBytes, page.sees_reads ? PROT_NONE : PROT_READ,
                      page.is_writable ? PROT_READ | PROT_WRITE : PROT_READ};
    PageRun* last = count > 0 ? &state.storage[count - 1] : nullptr;
    const bool extends = last != nullptr && last->end == address &&
                         last->when_closed == run.when_closed && last->when_open == run.when_open;
    if (is_written_by_kernel(address) || (!extends && count == kMostRuns)) {
      if (page.is_needed) return false;
    } else if (extends) {
      last->end += kPageBytes;
    } else {
      state.storage[count++] = run;
    }
  }
  state.runs = std::span(state.storage).first(count);
  return true;
}

/// False if no kind of watch would be harmless.
bool choose_kind(const std::map<uint64_t, WatchedPage>& pages) {
  const auto all = std::views::values(pages);
  const bool has_key = page_key() && state.denied_thread == nullptr &&
                       std::ranges::none_of(all, &WatchedPage::is_needed);
  // A keyed watch outlasts the waking of another thread.
  const bool prefers_key =
      has_key && count_other_threads() != 0 && std::ranges::all_of(all, &WatchedPage::may_be_keyed);
  state.is_keyed = prefers_key || !are_other_threads_parked();
  state.key = page_key().value_or(0);
  return has_key || !state.is_keyed;
}

}  // namespace

bool may_afford_watch() {
  state.steps_left += kStepsForEachCall;
  return state.steps_left > 0;
}

bool begin_watch(Watcher& watcher, const std::map<uint64_t, WatchedPage>& pages) {
  const std::optional<SignalHabits> habits = signal_habits();
  if (!habits || habits->blocks_ours) return false;
  constexpr size_t kPagesForOneStep = 16;
  state.steps_left -= habits->threads + static_cast<int64_t>(pages.size() / kPagesForOneStep);
  state.has_handlers = habits->has_handlers;
  if (!choose_kind(pages) || !choose_runs(pages) || !SignalStack::provide() ||
      !catch_steps(close_after_step))
    return false;
  if (state.is_keyed) state.denied_thread = __builtin_thread_pointer();
  if (!dispatch_system_calls()) {
    return_key();
    return false;
  }
  if (state.is_keyed) deny_key(state.key);
  state.steps_kept_for_later = std::max<int64_t>(state.steps_left - kMostStepsInOneWatch, 0);
  state.watcher = &watcher;
  state.thread = call_kernel(SYS_gettid);
  ++state.count;
  state.phase = Phase::Open;
  return true;
}

void close_watched_pages() { start_stepping(); }

bool end_watch() {
  if (state.phase == Phase::Off && !state.is_protected) return false;
  // The phase comes first, so that a trap on the way closes nothing again.
  const bool was_on = state.phase.exchange(Phase::Off) != Phase::Off;
  open_watched_pages();
  return was_on;
}

void return_key() {
  if (!owes_key()) return;
  allow_key(state.key);
  forget_denial();
}

void return_key(ucontext_t& context) {
  if (!owes_key()) return;
  allow_key(state.key, context);
  forget_denial();
}

uint64_t watches_begun() { return state.count; }

void open_watched_pages() {
  if (state.count == 0) return;
  own_selector() = kAllowCalls;
  const Change change;
  own_selector() = kAllowCalls;  // The pages may have been closed in the meantime.
  Phase expected = Phase::Closed;
  state.phase.compare_exchange_strong(expected, Phase::Open);
  if (state.is_protected) protect_runs(false);
}

bool handle_watched(const Trap& trap, ucontext_t& context) {
  const auto holds = [&](const PageRun& run) {
    return run.start <= trap.address && trap.address < run.end &&
           (!trap.writes || (run.when_open & PROT_WRITE) != 0);
  };
  if (state.phase != Phase::Open || std::ranges::none_of(state.runs, holds)) return false;
  if (is_watched_thread()) {
    state.watcher->on_access(trap);
    step_or_lapse(context);
  } else {
    let_watch_lapse();
  }
  return true;
}

void let_watch_lapse() {
  if (end_watch()) state.watcher->on_lapse();
}

}  // namespace warpglass::check
