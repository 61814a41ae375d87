#include "check/host/host_function.h"

#include "check/host/activity.h"
#include "check/host/api_call.h"

namespace warpglass::check {
namespace {

thread_local HostFunction* running_function = nullptr;
std::atomic<bool> is_tracing = false;

}  // namespace

HostFunction::HostFunction(const WorkOrder& order, bool is_transparent)
    : visit_(*order.host, order) {
  running_function = this;
  if (!is_transparent) visit_.tell_host();
}

HostFunction::~HostFunction() { running_function = nullptr; }

void HostFunction::run(const StoreForms& forms, const std::function<void()>& function) {
  HostFunction* self = running_function;
  if (self == nullptr || forms.empty()) return function();
  // A thread that is not waiting in a call could see a store before that is watched.
  self->visit_.expect_stores();
  if (!ApiCall::is_in_progress() || count_other_threads() != 1 || is_tracing.exchange(true)) {
    self->visit_.tell_host();
    return function();
  }
  auto stores = trace_stores(forms, function);
  is_tracing = false;
  if (!stores) return self->visit_.tell_host();
  self->stores_ = std::move(*stores);
  self->visit_.post(self->stores_);
}

}  // namespace warpglass::check
