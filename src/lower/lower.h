#pragma once

#include <span>

#include "machine/program.h"

namespace warpglass::ptx {
struct Instruction;
}

namespace warpglass::exec {
class Kernel;
}

namespace warpglass::lower {

/// The machine operations that this GPU's compiler would emit, given `registers` for each thread.
/// Lowering never changes a value: the executor still runs the PTX, with what is `left_out` too.
machine::Program lower(const exec::Kernel& kernel, const gpu::Description& gpu, unsigned registers,
                       std::span<const ptx::Instruction* const> left_out = {});

/// The most registers that the GPU and the kernel's launch bounds allow each thread.
unsigned register_limit(const exec::Kernel& kernel, const gpu::Description& gpu);

/// The registers that the compiler would give each thread, from the values live at once.
unsigned estimate_registers(const exec::Kernel& kernel, const gpu::Description& gpu);

}  // namespace warpglass::lower
