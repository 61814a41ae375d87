#include "device/watchdog.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <thread>
#include <utility>

#include "device/interrupts.h"
#include "support/text.h"
#include "support/thread.h"

namespace warpglass::device {
namespace {

constexpr std::chrono::milliseconds kTick{50};
constexpr unsigned kTicksToAnswer = 20;
constexpr unsigned kTicksBeforeProgress = 40;
constexpr unsigned kTicksBetweenUpdates = 5;
constexpr const char* kClearLine = "\r\033[K";

}  // namespace

Watchdog::Launch::Launch(Watchdog& watchdog, const std::string& symbol, exec::Controls& controls)
    : watchdog_(watchdog), symbol_(symbol), controls_(controls) {
  const std::lock_guard lock(watchdog_.mutex_);
  watchdog_.launches_.push_back(this);
  if (!watchdog_.session_.directory().empty() && !std::exchange(watchdog_.has_thread_, true))
    start_thread([&watchdog] { watchdog.watch(); });
}

Watchdog::Launch::~Launch() {
  const std::lock_guard lock(watchdog_.mutex_);
  std::erase(watchdog_.launches_, this);
  // A launch that ends by itself has no line to name.
  if (caught_interrupt() != 0 && std::uncaught_exceptions() == 0) die_of_interrupt();
  if (watchdog_.launches_.empty()) catch_interrupts(false);
  if (is_shown_) std::fputs(kClearLine, stderr);
}

void Watchdog::watch() {
  for (unsigned ticks_interrupted = 0;;) {
    std::this_thread::sleep_for(kTick);
    const std::lock_guard lock(mutex_);
    const bool is_interrupted = caught_interrupt() != 0;
    if (is_interrupted) {
      const bool is_none_to_answer = ticks_interrupted == 0 && launches_.empty();
      if (is_none_to_answer || ++ticks_interrupted > kTicksToAnswer) die_of_interrupt();
    }
    catch_interrupts(!launches_.empty());
    if (is_interrupted || session_.ledger().stop_request()) {
      for (Launch* launch : launches_) launch->controls_.stop = true;
    }
    if (!launches_.empty()) launches_.front()->show_progress();
  }
}

void Watchdog::Launch::show_progress() {
  ++ticks_;
  if (ticks_ < kTicksBeforeProgress || ticks_ % kTicksBetweenUpdates != 0) return;
  if (::tcgetpgrp(STDERR_FILENO) != ::getpgrp()) return;  // No terminal, or in its background.
  is_shown_ = true;
  fmt::print(stderr, "{}warpglass: {:.50} {:.0f}%", kClearLine, plain_function_name(symbol_),
             share_done * 100);
}

}  // namespace warpglass::device
