#pragma once

#include "check/host/host.h"
#include "check/host/store_trace.h"

// A host function orders only its own stream, unless it tells the rest of the program that it has
// run. One whose code calls nothing unknown can do that only by what it stores. Those stores are
// traced, and the host learns of the function's stream when it reads one of them.

namespace warpglass::check {

/// Lives on the thread that runs one, for as long as it does.
class HostFunction {
 public:
  /// Unless it `is_transparent`, it counts as having told the host at once.
  HostFunction(const WorkOrder& order, bool is_transparent);
  HostFunction(const HostFunction&) = delete;
  ~HostFunction();

  /// Runs a transparent function, which stores by these instructions alone.
  static void run(const StoreForms& forms, const std::function<void()>& function);

  /// Those that were traced.
  const std::vector<exec::Range>& stores() const { return stores_; }

 private:
  Host::Visit visit_;
  std::vector<exec::Range> stores_;
};

}  // namespace warpglass::check
