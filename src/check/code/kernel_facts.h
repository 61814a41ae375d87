#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "check/code/speculation.h"
#include "check/site.h"

namespace warpglass::check {

/// What can be told from a kernel's code alone. It is worked out once, however often that runs.
/// Any thread may ask.
class KernelFacts {
 public:
  explicit KernelFacts(const exec::Kernel& kernel);
  static KernelFacts& of(const exec::Kernel& kernel);

  const DataFlow& flow_of(const exec::Op& op);
  /// `extent` is how far apart two threads that access this memory can be.
  Semantics semantics_of(const exec::Op& op, exec::AccessKind kind, Reach extent);
  /// Null unless some lanes may drop what this instruction loads.
  const Speculation* speculation_of(const exec::Op& op);

  /// Whether every load at a place gives its value to a shuffle.
  bool feeds_shuffle(const Place& place);

  /// Whether it has strong accesses or fences that reach less than the device.
  bool has_narrow_scopes = false;
  bool has_asynchronous_accesses = false;
  bool uses_async_proxy = false;
  /// Learnt from a launch: its blocks are not worth trying as transactions.
  bool needs_order = false;

 private:
  DataFlow::Fate fate_of(const exec::Op& op);
  bool watches_flag(const exec::Op& load);

  const exec::Kernel& kernel_;
  std::recursive_mutex mutex_;
  std::vector<std::unique_ptr<DataFlow>> flows_;
  std::vector<const exec::Op*> volatile_loads_;
  std::vector<const exec::Op*> conditional_atomics_;
  std::map<Place, bool> feeds_shuffle_;
  std::map<const exec::Op*, DataFlow::Fate> fates_;
  std::map<const exec::Op*, std::optional<Speculation>> speculations_;
};

}  // namespace warpglass::check
