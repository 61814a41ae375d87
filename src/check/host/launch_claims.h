#pragma once

#include <list>

#include "check/host/host.h"
#include "check/races/transfers.h"

namespace warpglass::check {

/// One launch's dealings with the memory that the host can reach.
class LaunchClaims {
 public:
  LaunchClaims(LaunchOrder& order, const Sites& sites)
      : order_(order), sites_(sites), host_(order.order().host) {
    if (host_ != nullptr) while_running_.emplace(*host_, 0, 0);
  }

  /// Before the launch first uses the allocation.
  void add(const exec::AllocationRef& allocation, AllocationHistory& history);

  // Nothing shows when the host reads a flag, so it counts as having done so at once.
  void post_flag(const exec::Allocation& allocation);
  void release(const exec::Allocation& allocation, const VectorClock& released);

  /// The launch has run to its end, and claims what it has accessed and not released.
  void finish();

 private:
  struct Buffer {
    Buffer(Host& host, exec::AllocationRef used, AllocationHistory& its_history, uint64_t address)
        : allocation(std::move(used)),
          history(its_history),
          on_host(address),
          truce(host, address, allocation->size) {}

    exec::AllocationRef allocation;
    AllocationHistory& history;
    uint64_t on_host;  ///< The allocation's address, or that of the host's copy.
    Host::Truce truce;
  };

  void claim(const Buffer& buffer);
  void claim_page(const Buffer& buffer, const std::shared_ptr<const Host::Claim>& claim,
                  uint64_t page, const Host::PageMask& bytes);

  LaunchOrder& order_;
  const Sites& sites_;
  Host* host_;
  std::optional<Host::Truce> while_running_;  ///< Of no bytes: it keeps a watch from beginning.
  std::list<Buffer> buffers_;
  VectorClock released_;
  bool has_posted_flag_ = false;
};

}  // namespace warpglass::check
