// Estimating the registers that a compiler gives each thread.

#include <algorithm>
#include <climits>

#include "lower/lower.h"
#include "lower/pressure.h"

namespace warpglass::lower {
namespace {

/// The most registers that the loads of one block fill, once a short loop has been unrolled.
unsigned most_loaded(const Facts& facts, const gpu::Compiler& compiler) {
  const exec::Routine& routine = facts.routine();
  unsigned most = 0;
  for (ptx::BlockId id = 0; id < routine.graph.blocks.size(); ++id) {
    const ptx::BasicBlock& block = routine.graph.blocks[id];
    unsigned loaded = 0;
    for (uint32_t position = block.begin; position < block.end; ++position) {
      const ptx::Instruction& instruction = routine.code.body[position];
      const bool is_load =
          instruction.opcode() == ptx::Opcode::Ld && instruction.space() != ptx::Space::Param;
      if (!is_load && instruction.opcode() != ptx::Opcode::Tex) continue;
      if (compiler.scalar_loads && facts.uniformity(instruction) != Uniform::Nowhere) continue;
      instruction.for_each_written([&](ptx::RegisterId written) {
        loaded += divide_rounding_up(ptx::bits_of(routine.code.registers[written]), 32);
      });
    }
    const bool is_loop = std::ranges::count(block.successors, id) != 0;
    most = std::max(most, loaded * (is_loop ? compiler.unrolled_copies : 1));
  }
  return most;
}

}  // namespace

unsigned register_limit(const exec::Kernel& kernel, const gpu::Description& gpu) {
  const ptx::Function& entry = kernel.entry();
  unsigned most = std::min(gpu.limits.registers_per_thread, entry.max_registers.value_or(UINT_MAX));
  if (const auto bound = entry.required_threads ? entry.required_threads : entry.max_threads) {
    const uint64_t threads =
        uint64_t{(*bound)[0]} * (*bound)[1] * (*bound)[2] * entry.min_blocks_per_unit.value_or(1);
    const uint64_t share = gpu.registers_per_unit() / std::max<uint64_t>(threads, 1);
    const unsigned granule = std::min<uint64_t>(gpu.unit.register_granule, std::max(share, 1UL));
    most = std::min<uint64_t>(most, share / granule * granule);
  }
  return std::max(most, 1U);
}

unsigned estimate_registers(const exec::Kernel& kernel, const gpu::Description& gpu) {
  const gpu::Compiler& compiler = gpu.compiler;
  unsigned registers = compiler.fewest_registers;
  for (const exec::Routine& routine : kernel.routines()) {
    const Facts facts(kernel, routine);
    const unsigned needed = Pressure(routine, facts, compiler).peak() + compiler.spare_registers;
    const unsigned with_hoisting =
        std::min(needed + most_loaded(facts, compiler), compiler.free_registers);
    registers = std::max({registers, needed, with_hoisting});
  }
  return std::min(registers, register_limit(kernel, gpu));
}

}  // namespace warpglass::lower
