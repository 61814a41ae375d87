#pragma once

#include <vector>

#include "ptx/instruction.h"

// Costly habits that a kernel's PTX shows by itself.

namespace warpglass::exec {
class Kernel;
}

namespace warpglass::analysis {

/// The stores and loads, a store first, of a word of global memory that a loop keeps updating.
using Accumulator = std::vector<const ptx::Instruction*>;

/// One for each source line that stores such words.
std::vector<Accumulator> find_accumulators(const exec::Kernel& kernel);

/// Whether one of its loops steps by the size of the grid, so that any grid does the same work.
bool strides_over_grid(const exec::Kernel& kernel);

/// Whether it converts between single and double precision.
bool changes_precision(const ptx::Instruction& instruction);

/// A conversion to double precision, if the kernel has one but loads and stores no doubles.
const ptx::Instruction* find_stray_double(const exec::Kernel& kernel);

}  // namespace warpglass::analysis
