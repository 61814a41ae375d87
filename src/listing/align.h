#pragma once

#include "listing/traces.h"

namespace warpglass::listing {

/// PTX instructions that become one machine block, and the machine's instructions for them.
struct Span {
  SiteId begin = 0;
  SiteId end = 0;
  bool is_loop = false;  ///< It branches back to its own start.
  unsigned loop_depth = 0;

  std::vector<Step> once;
  std::vector<Step> unrolled;
  unsigned copies = 1;
  std::optional<size_t> next;  ///< The span that its code falls through to.
};

/// Cuts the PTX where the listing still branches, and gives each part its instructions.
std::vector<Span> align(const exec::Kernel& kernel, const Lines& lines,
                        const std::vector<Trace>& traces);

}  // namespace warpglass::listing
