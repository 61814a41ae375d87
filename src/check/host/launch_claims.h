#pragma once

#include <list>

#include "check/host/host.h"
#include "check/races/transfers.h"

namespace warpglass::check {

/// One launch's dealings with the memory that the host can reach.
class LaunchClaims {
 public:
  LaunchClaims(LaunchOrder& order, const Sites& sites)
      : order_(order), sites_(sites), host_(order.order().host) {}

  /// Before the launch first uses the allocation.
  void add(const exec::AllocationRef& allocation, AllocationHistory& history);

  // Nothing shows when the host reads a flag, so it counts as having done so at once.
  void post_flag(const exec::Allocation& allocation);
  void release(const exec::Allocation& allocation, const VectorClock& released);

  /// The launch has run to its end, and claims what it has accessed and not released.
  void finish();

 private:
  struct Buffer {
    Buffer(Host& host, exec::AllocationRef used, AllocationHistory& its_history)
        : allocation(std::move(used)),
          history(its_history),
          truce(host, allocation->address, allocation->size) {}

    exec::AllocationRef allocation;
    AllocationHistory& history;
    Host::Truce truce;
  };

  void claim(const Buffer& buffer);

  LaunchOrder& order_;
  const Sites& sites_;
  Host* host_;
  std::list<Buffer> buffers_;
  VectorClock released_;
  bool has_posted_flag_ = false;
};

}  // namespace warpglass::check
