#pragma once

#include "exec/observer.h"
#include "exec/warp.h"

// A GPU checks addresses only against whole pages, a block's share of shared memory and a thread's
// stack, so many programs with a small overrun work on it. The limits here are an H100's, as
// tests/e2e/programs/overruns/reach.cu measures them.

namespace warpglass::exec {

/// One lane's access that is not wholly inside an object. `space` is not Generic.
struct Overrun {
  ptx::Space space;
  AccessKind kind;
  unsigned lane;
  uint64_t address;
  uint64_t bytes;
};

/// Where on the host an overrun goes if a GPU would not notice it, else null. That is never in
/// another object, and what is stored there can be loaded again.
std::byte* place_for(Warp& warp, const Op& op, const Overrun& overrun);

/// Whether it only takes in the rest of a word of which the object holds the start, as an atomic on
/// an object's last bytes has to.
bool only_completes_word(Warp& warp, const Op& op, const Overrun& overrun);

/// True only the first time that it is asked about a line of a kernel.
bool is_first_overrun_of_line(const Warp& warp, const Op& op);

}  // namespace warpglass::exec
