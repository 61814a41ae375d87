#pragma once

#include <vector>

#include "machine/program.h"

namespace warpglass::exec {
class Kernel;
}

namespace warpglass::timing {

/// Which of a kernel's instructions a feed must be told of. The others run with the lanes of the
/// last one that it was told of, in the same machine block. Both lists follow `PtxMap::sites`.
struct Watchlist {
  /// The arithmetic of an instruction and of the quiet ones that follow it, for each lane.
  struct Flops {
    uint32_t own = 0;
    uint32_t following = 0;
    gpu::PipeKind pipe{};
  };

  Watchlist(const exec::Kernel& kernel, const machine::Program& program, bool watches_all);

  std::vector<uint8_t> is_quiet;
  std::vector<Flops> flops;
};

}  // namespace warpglass::timing
