#include "timing/watchlist.h"

#include "exec/kernel.h"

namespace warpglass::timing {

Watchlist::Watchlist(const exec::Kernel& kernel, const machine::Program& program, bool watches_all)
    : is_quiet(program.map.sites.size()), flops(is_quiet.size()) {
  for (const exec::Routine& routine : kernel.routines()) {
    size_t leader = 0;
    for (const exec::Op& op : routine.ops) {
      const size_t index = program.map.first_site[op.routine] + op.position;
      const machine::Site& site = program.map.sites[index];
      Flops& run = flops[leader];
      const bool has_flops = run.own + run.following != 0;
      const bool joins_flops = site.flops == 0 || (!op.instruction->is_guarded() &&
                                                   (!has_flops || run.pipe == site.flops_pipe));
      is_quiet[index] = !watches_all && routine.keeps_lanes_until(op) && !site.starts_block &&
                        site.block == program.map.sites[leader].block &&
                        site.slow_path == machine::kNoBlock && joins_flops;
      if (!is_quiet[index]) {
        flops[leader = index] = {.own = site.flops, .pipe = site.flops_pipe};
      } else if (site.flops != 0) {
        run.following += site.flops;
        run.pipe = site.flops_pipe;
      }
    }
  }
}

}  // namespace warpglass::timing
