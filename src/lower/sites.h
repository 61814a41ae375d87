#pragma once

#include "lower/steps.h"

// The map from PTX to a machine program, for whichever producer chooses its blocks.

namespace warpglass::lower {

/// Adds the site of the next PTX instruction to the program's last block.
void add_site(const ptx::Instruction& instruction, const Facts& facts, bool starts_block,
              Program& program);

void give_footprint(const Step& step, machine::Site& site, machine::Block& block);

/// Sets the successors of the block of these positions. The routine must have all its sites.
void link_block(const exec::Routine& routine, uint32_t begin, uint32_t end, Program& program);

}  // namespace warpglass::lower
