#include "check/host/store_trace.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <utility>

#include "check/host/pages.h"
#include "check/host/stepping.h"

namespace warpglass::check {
namespace {

/// These bound what tracing adds to a run, and to each function.
constexpr int64_t kStepsAtFirst = 50'000;
constexpr int64_t kStepsForEachFunction = 4;
constexpr int64_t kFewestStepsWorthTrying = 200;
constexpr int64_t kMostStepsInOneFunction = 20'000;
constexpr size_t kMostRanges = 256;
constexpr uint64_t kRedZoneBytes = 128;

struct Trace {
  const StoreForms& forms;
  uint64_t end_of_stack;
  int64_t steps_left;
  std::vector<exec::Range> stores;  ///< It has its room beforehand.
  const StoreForm* last_form = nullptr;
  std::atomic<bool> has_returned = false;
  std::atomic<bool> is_cut_short = false;

  bool add(const StoreForm& form, exec::Range range) {
    if (std::exchange(last_form, &form) == &form &&
        stores.back().address + stores.back().bytes == range.address) {
      stores.back().bytes += range.bytes;
      return true;
    }
    // The last range must be this form's.
    std::erase_if(stores, [&](exec::Range earlier) {
      return earlier.address == range.address && earlier.bytes == range.bytes;
    });
    if (stores.size() == kMostRanges) return false;
    stores.push_back(range);
    return true;
  }

  bool see(const greg_t* registers) {
    const auto found = forms.find(registers[REG_RIP]);
    if (found == forms.end()) return true;
    const auto value_of = [&](int name) -> uint64_t {
      return name != StoreForm::kNoRegister ? registers[name] : 0;
    };
    const StoreForm& form = found->second;
    const exec::Range range{
        value_of(form.base) + value_of(form.index) * form.scale + form.displacement,
        form.bytes + value_of(form.length)};
    const bool is_own =
        range.address >= value_of(REG_RSP) - kRedZoneBytes && range.address < end_of_stack;
    return is_own || range.bytes == 0 || add(form, range);
  }
};

Trace* current_trace = nullptr;

bool step(const ucontext_t& context) {
  Trace& trace = *current_trace;
  if (trace.has_returned) return false;
  trace.is_cut_short = --trace.steps_left < 0 || !trace.see(context.uc_mcontext.gregs);
  return !trace.is_cut_short;
}

}  // namespace

std::optional<std::vector<exec::Range>> trace_stores(const StoreForms& forms,
                                                     const std::function<void()>& function) {
  static int64_t steps_left = kStepsAtFirst;
  steps_left += kStepsForEachFunction;
  if (steps_left < kFewestStepsWorthTrying || !signal_habits() || !catch_steps(step)) {
    function();
    return std::nullopt;
  }
  const int64_t allowed = std::min(steps_left, kMostStepsInOneFunction);
  // A thread's own variables lie between its stack and its descriptor.
  Trace trace{forms, ::pthread_self() + kPageBytes, allowed};
  trace.stores.reserve(kMostRanges);
  current_trace = &trace;

  sigset_t steps{};
  sigset_t earlier{};
  ::sigemptyset(&steps);
  ::sigaddset(&steps, SIGTRAP);
  ::pthread_sigmask(SIG_UNBLOCK, &steps, &earlier);
  start_stepping();
  function();
  trace.has_returned = true;
  ::pthread_sigmask(SIG_SETMASK, &earlier, nullptr);

  steps_left -= allowed - trace.steps_left;
  if (trace.is_cut_short) return std::nullopt;
  return std::move(trace.stores);
}

}  // namespace warpglass::check
