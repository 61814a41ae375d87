#pragma once

#include "exec/launch.h"
#include "gpu/description.h"

// The time that data takes between GPUs. The figures are fitted to published ones.

namespace warpglass::device {

/// Whether one GPU can be given access to another's memory.
inline bool allows_peers(const gpu::Description& gpu) { return gpu.peer.kind != "host"; }

/// A copy that is not direct goes by way of the host's memory.
Nanoseconds time_peer_copy(const gpu::Description& gpu, Bytes size, bool is_direct);

/// How much of what a launch `touched` is likely to be on other devices: the share that their
/// allocations have of all those that its parameters point to.
Bytes estimate_peer_traffic(const exec::Launch& launch, Bytes touched);

/// What the calls of one group ask of a rank's link, which carries both ways at once.
class LinkLoad {
 public:
  explicit LinkLoad(const gpu::Description& gpu) : gpu_(gpu) {}

  /// Each takes `steps` turns round a ring.
  void send(Bytes size, unsigned steps = 1);
  void receive(Bytes size, unsigned steps = 1);
  void all_reduce(Bytes size, unsigned ranks);

  Nanoseconds time() const;

 private:
  const gpu::Description& gpu_;
  Nanoseconds sending_;
  Nanoseconds receiving_;
  unsigned steps_ = 0;
};

}  // namespace warpglass::device
