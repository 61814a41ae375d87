#pragma once

#include <map>
#include <mutex>

#include "exec/launch.h"
#include "exec/memory.h"

namespace warpglass::device {

/// How much of each managed allocation a GPU would hold. The host's own accesses cannot be seen, so
/// only a prefetch moves memory back to it.
class ManagedPages {
 public:
  /// Returns the bytes that had to move. With no device, they go to the host.
  Bytes prefetch(const exec::Allocation& allocation, Bytes size, std::optional<unsigned> to_device);

  /// Moves what the launch's parameters point to, but no more than it `touched`, and returns that.
  Bytes fault_in(const exec::Launch& launch, Bytes touched);

 private:
  /// One device at a time has some of an allocation.
  struct Held {
    unsigned device = 0;
    uint64_t bytes = 0;
  };

  std::mutex mutex_;
  std::map<uint64_t, Held> held_;  ///< By allocation.
};

}  // namespace warpglass::device
