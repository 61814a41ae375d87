#include "check/host/api_call.h"

#include <atomic>
#include <cerrno>

#include "check/host/failed_calls.h"
#include "check/host/host.h"

namespace warpglass::check {
namespace {

std::atomic<unsigned> calls_in_progress = 0;

}  // namespace

ApiCall::ApiCall() {
  ++calls_in_progress;
  if (Host* host = Host::of_process()) host->enter_call();
}

ApiCall::~ApiCall() {
  --calls_in_progress;
  Host* host = Host::of_process();
  if (host == nullptr) return;
  const int saved_errno = errno;
  if (host->has_claims()) notice_failed_calls();
  const bool is_watched = host->leave_call();
  errno = saved_errno;
  if (is_watched) close_watched_pages();
}

bool ApiCall::is_in_progress() { return calls_in_progress != 0; }

}  // namespace warpglass::check
