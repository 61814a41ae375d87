// What the Python module calls, to have a stretch of its own process timed or checked. Each
// function returns null, or a message that lasts until the thread's next call.

#include "api/cuda/context.h"
#include "api/entry/own_stack.h"
#include "api/entry/refused_work.h"
#include "api/preload/hooks.h"

namespace warpglass::api {
namespace {

const char* message_of(const std::function<void()>& action) {
  thread_local std::string message;
  message.clear();
  const std::lock_guard lock(the_system().mutex());
  call_on_own_stack([&] {
    try {
      action();
    } catch (const std::exception& error) {
      message = error.what();
    }
  });
  return message.empty() ? nullptr : message.c_str();
}

std::optional<device::Mode> mode_named(std::string_view name) {
  if (name.empty()) return std::nullopt;
  return name == "profile" ? device::Mode::Profile : device::Mode::Check;
}

}  // namespace

/// `mode` is "profile", "check", or empty for the one in force.
WARPGLASS_EXPORT const char* warpglass_begin_excerpt(const char* directory, const char* mode,
                                                     bool answers_for_problems) {
  return message_of([&] {
    the_system().begin_excerpt(directory, mode_named(mode), answers_for_problems);
    forget_unread_errors();
  });
}

WARPGLASS_EXPORT const char* warpglass_end_excerpt() {
  return message_of([] { the_system().end_excerpt(); });
}

/// Clears a fault and this thread's last error, so that the next test starts well.
WARPGLASS_EXPORT const char* warpglass_recover() {
  return message_of([] {
    forget_fault();
    last_runtime_status() = 0;
  });
}

}  // namespace warpglass::api
