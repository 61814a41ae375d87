#include "check/host/watch.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <span>

#include "check/host/activity.h"
#include "check/host/pages.h"
#include "check/host/stepping.h"

namespace warpglass::check {
namespace {

// Syscall user dispatch, of Linux 5.11, which older headers lack.
constexpr int kSetDispatch = 59;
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
long call_kernel(long number, uint64_t first = 0, uint64_t second = 0, uint64_t third = 0) {
  asm volatile("syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third)
               : "rcx", "r11", "memory");
  return number;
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

/// Once the instruction or system call that found the pages open is done.
bool close_after_step(const ucontext_t& /*context*/) {
  if (state.phase != Phase::Open || !is_watched_thread()) return false;
  const Change change;
  if (state.phase != Phase::Open) return false;
  for (const PageRun& run : state.runs)
    call_kernel(SYS_mprotect, run.start, run.end - run.start, run.when_closed);
  state.is_protected = true;
  state.selector = kTrapCalls;
  // Another thread may have ended the watch, and be waiting to open the pages.
  Phase expected = Phase::Open;
  state.phase.compare_exchange_strong(expected, Phase::Closed);
  return false;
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
    call.is_plain() && !state.has_handlers ? step_or_lapse(context) : let_watch_lapse();
  } else {
    let_watch_lapse();
  }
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
         ::prctl(kSetDispatch, kDispatchOn, action.sa_restorer, kRestorerBytes, &state.selector) ==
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
  if (!are_other_threads_parked() || !choose_runs(pages) || !SignalStack::provide() ||
      !catch_steps(close_after_step) || !dispatch_system_calls())
    return false;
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

uint64_t watches_begun() { return state.count; }

void open_watched_pages() {
  if (state.count == 0) return;
  state.selector = kAllowCalls;
  const Change change;
  state.selector = kAllowCalls;  // The pages may have been closed in the meantime.
  Phase expected = Phase::Closed;
  state.phase.compare_exchange_strong(expected, Phase::Open);
  if (!state.is_protected) return;
  for (const PageRun& run : state.runs)
    call_kernel(SYS_mprotect, run.start, run.end - run.start, run.when_open);
  state.is_protected = false;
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
