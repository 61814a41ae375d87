// Ranks that wait for one that has gone, or for each other.

#include <fmt/format.h>

#include "api/nccl/communicator.h"

namespace warpglass::api::nccl {
namespace {

constexpr double kNanosecondsPerSecond = 1e9;
constexpr Nanoseconds kInterval{0.05 * kNanosecondsPerSecond};
/// A rank that has not called itself stuck for this long is taken to be free.
constexpr Nanoseconds kStale{0.5 * kNanosecondsPerSecond};
constexpr Nanoseconds kUntilDeadlock{3 * kNanosecondsPerSecond};
constexpr Nanoseconds kUntilWarning{60 * kNanosecondsPerSecond};
constexpr double kDefaultTimeoutSeconds = 1800;

double timeout_seconds() {
  const char* text = std::getenv("WARPGLASS_NCCL_TIMEOUT");
  const double seconds = text != nullptr ? std::strtod(text, nullptr) : 0;
  return seconds > 0 ? seconds : kDefaultTimeoutSeconds;
}

const char* cause_of_absence(const Seat& seat) {
  switch (seat.state.load()) {
    case Seat::State::Present:
      return is_running(seat.process) ? nullptr : "whose process has ended";
    case Seat::State::Left: return "which has destroyed or aborted its communicator";
    case Seat::State::Failed: return "which has failed";
    default: return nullptr;
  }
}

bool is_stuck(const Communicator& communicator) {
  const device::TaskGraph& tasks = the_system().tasks();
  return tasks.is_stuck(communicator.last_caller) || tasks.is_stuck(communicator.maker);
}

/// The latest moment at which some rank could still have ended the wait. Ranks pass it on to those
/// that wait for them, so it stands still only if all that are waited for are stuck too.
Nanoseconds share_last_hope(const Communicator& waiter, const std::vector<int>& awaited,
                            Nanoseconds began, Nanoseconds now) {
  static Nanoseconds hope;
  hope = std::max(hope, is_stuck(waiter) ? began : now);
  for (const int rank : awaited) {
    const Seat& seat = waiter.board->seat(rank);
    hope = std::max(hope, now - seat.stuck_at.load() > kStale ? now : seat.free_at.load());
  }
  for (const auto& [handle, own] : Communicators::all()) {
    if (!own->board || !is_stuck(*own)) continue;
    own->seat().free_at = hope;
    own->seat().stuck_at = now;
  }
  return hope;
}

}  // namespace

bool Vigil::is_due() const { return device::real_time() - asked_ >= kInterval; }

std::string Vigil::objection(const Communicator& waiter, const std::vector<int>& awaited,
                             const std::string& what) {
  const Nanoseconds now = asked_ = device::real_time();
  const std::string start =
      fmt::format("rank {} of {} waited in {} for", waiter.rank, waiter.ranks, what);
  for (const int rank : awaited) {
    if (const char* cause = cause_of_absence(waiter.board->seat(rank)))
      return fmt::format("{} rank {}, {}", start, rank, cause);
  }
  const std::string wait =
      fmt::format("{} rank{} {}", start, awaited.size() > 1 ? "s" : "", fmt::join(awaited, ", "));
  if (now - share_last_hope(waiter, awaited, began_, now) > kUntilDeadlock)
    return wait + ", and every rank that could end the wait was waiting too";
  if (now - began_ > Nanoseconds(timeout_seconds() * kNanosecondsPerSecond))
    return fmt::format("{}, and gave up after {} s (WARPGLASS_NCCL_TIMEOUT)", wait,
                       timeout_seconds());
  if (now - began_ > kUntilWarning) the_session().warn("for over a minute, " + wait);
  return {};
}

}  // namespace warpglass::api::nccl
