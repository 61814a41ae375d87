#include "analysis/variants.h"

#include <set>

#include "analysis/habits.h"
#include "exec/kernel.h"
#include "lower/lower.h"

namespace warpglass::analysis {
namespace {

/// What follows it keeps its distance from what came before.
void take_out(machine::Operation& operation) {
  operation = {
      .waits = operation.waits, .delay = static_cast<uint16_t>(operation.delay - 1), .issue = 0};
}

}  // namespace

timing::Variant unchanged(const TimedLaunch& timed) { return {timed.program, timed.needs}; }

timing::Variant with_ideal_accesses(const TimedLaunch& timed, const OperationFilter& chosen) {
  std::set<uint32_t> ptx_lines;
  for (size_t index = 0; index < timed.program.operations.size(); ++index) {
    if (chosen(index)) ptx_lines.insert(timed.program.origins[index].ptx_line);
  }
  timing::Variant variant = unchanged(timed);
  for (const exec::Routine& routine : timed.launch.kernel->routines()) {
    for (const exec::Op& op : routine.ops)
      variant.relief.ideal_sites.push_back(ptx_lines.contains(op.instruction->ptx_line));
  }
  return variant;
}

timing::Variant without_operations(const TimedLaunch& timed, const OperationFilter& chosen) {
  timing::Variant variant = unchanged(timed);
  for (size_t index = 0; index < timed.program.operations.size(); ++index) {
    if (chosen(index)) take_out(variant.program.operations[index]);
  }
  return variant;
}

timing::Variant in_single_precision(const TimedLaunch& timed) {
  std::set<uint32_t> conversions;
  for (const exec::Routine& routine : timed.launch.kernel->routines()) {
    for (const ptx::Instruction& instruction : routine.code.body) {
      if (changes_precision(instruction)) conversions.insert(instruction.ptx_line);
    }
  }
  timing::Variant variant = without_operations(timed, [&](size_t index) {
    return conversions.contains(timed.program.origins[index].ptx_line);
  });
  const gpu::Pipe& single = timed.gpu.pipes[static_cast<size_t>(gpu::PipeKind::Fp32)];
  for (machine::Operation& operation : variant.program.operations) {
    if (operation.pipe != gpu::PipeKind::Fp64 || !machine::is_pipe(operation.port)) continue;
    operation.pipe = gpu::PipeKind::Fp32;
    operation.port = static_cast<machine::Port>(gpu::PipeKind::Fp32);
    operation.occupancy = operation.issue = 1;
    operation.latency = static_cast<uint16_t>(single.latency.count());
  }
  return variant;
}

timing::Variant without_instructions(const TimedLaunch& timed,
                                     const std::vector<const ptx::Instruction*>& instructions) {
  const exec::Kernel& kernel = *timed.launch.kernel;
  gpu::BlockNeeds needs = timed.needs;
  // A compiler takes as many registers as cost no occupancy, to keep more loads in flight.
  needs.registers_per_thread =
      std::max(needs.registers_per_thread, timed.gpu.compiler.free_registers);
  return {lower::lower(kernel, timed.gpu, needs.registers_per_thread, instructions), needs};
}

}  // namespace warpglass::analysis
