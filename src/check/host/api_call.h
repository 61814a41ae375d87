#pragma once

namespace warpglass::check {

/// Lives for as long as a thread of the program is in an API call. It is made before any lock is
/// taken, and outlasts them all. Unless work is being checked, it does nothing.
class ApiCall {
 public:
  ApiCall();
  ApiCall(const ApiCall&) = delete;
  ~ApiCall();

  static bool is_in_progress();
};

}  // namespace warpglass::check
