#pragma once

#include <string>
#include <string_view>

namespace warpglass::api {

/// What must be there before a function's body can run.
enum class Needs {
  Nothing,
  Driver,   ///< cuInit has been called; the runtime does that by itself.
  Context,  ///< A context is current and no kernel has faulted in it.
};

/// The conventions of one library: what comes before a call, and how a failure is returned.
struct Face {
  void (*prepare)(Needs needs);
  /// Called while an exception is being handled; returns its status code.
  int (*status_of_exception)();
};

extern const Face kDriverFace;
extern const Face kRuntimeFace;
extern const Face kManagementFace;

/// The name under which a body was called. Several names share a body.
struct Call {
  std::string name;
  const Face* face = nullptr;
  Needs needs = Needs::Nothing;
  bool per_thread_stream = false;  ///< Stream 0 means the calling thread's own stream.
  void* body = nullptr;
  int toolkit = 0;  ///< The major version whose conventions the caller expects.
};

/// The API call that this thread is in.
const Call& current_call();

/// Where it was called from.
const void* current_caller();

inline bool called_through_runtime() { return current_call().face != &kDriverFace; }

/// Runs `body(context)` under the device's lock and returns the status for the caller.
int run_guarded(void (*body)(void*), void* context);

/// An address that, when called, makes `call` the current one and jumps to its body.
void* make_thunk(const Call& call);

}  // namespace warpglass::api
