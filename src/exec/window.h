#pragma once

#include "exec/block.h"

namespace warpglass::exec {

/// A run of addresses of one state space that may be accessed, and where they are on the host.
struct Window {
  uint64_t start = 0;
  uint64_t bytes = 0;
  std::byte* host = nullptr;
  uint32_t lane_stride = 0;  ///< In local memory, each lane has its own.
};

/// A block's shared memory, by offsets.
inline Window shared_window(Block& block) {
  return {block.shared_start(), block.shared_end() - block.shared_start(),
          block.shared() + block.shared_start()};
}

/// The window that holds `address` if any does, but never another block's. `space` is not Generic.
inline Window window_around(Warp& warp, const Op& op, ptx::Space space, AccessKind kind,
                            uint64_t address) {
  Block& block = warp.block();
  const bool loads = kind == AccessKind::Load;
  switch (space) {
    case ptx::Space::Shared: {
      Window window = shared_window(block);
      window.start += block.shared_base();
      return window;
    }
    case ptx::Space::Local:
    case ptx::Space::Argument:
      return {0, warp.frame().stack_top, warp.stack(0), warp.stack_stride()};
    case ptx::Space::Param: {
      const std::vector<std::byte>& parameters = block.launch().parameters;
      return {0, loads ? parameters.size() : 0, const_cast<std::byte*>(parameters.data())};
    }
    default: {
      const Site& site = block.site(op);
      if (address - site.address >= site.loadable_bytes && !block.move_site(op, address)) return {};
      return {site.address, loads ? site.loadable_bytes : site.storable_bytes, site.host};
    }
  }
}

}  // namespace warpglass::exec
