#pragma once

#include <vector>

#include "gpu/description.h"
#include "lower/facts.h"
#include "lower/pressure.h"
#include "machine/program.h"

namespace warpglass::lower {

using machine::Action;
using machine::Operation;
using machine::Program;

/// A routine, and what is known about it.
struct Context {
  const exec::Routine& routine;
  const Facts& facts;
  const gpu::Description& gpu;
  std::span<const Spill> spills;
  std::span<const ptx::Instruction* const> left_out;

  const ptx::Instruction& at(uint32_t position) const { return routine.code.body[position]; }
};

/// The instructions of one machine block. Only the last may be a branch that is really made.
struct Span {
  uint32_t begin = 0;
  uint32_t end = 0;
  unsigned copies = 1;       ///< How many times the compiler unrolls it.
  bool is_loop = false;      ///< It branches back to its own start.
  bool reconverges = false;  ///< Lanes that diverged meet at its start.
  bool keeps_branch = true;  ///< False if its last instruction only leaves a predicated arm.
};

/// Cuts a routine into spans, predicating short arms and choosing loops to unroll.
std::vector<Span> find_spans(const Context& context);

/// Whether a wave sleeps at it until the phase of an mbarrier or of its cluster's barrier is over.
inline bool may_suspend(const ptx::Instruction& instruction) {
  return instruction.effects().signal == ptx::Signal::Wait;
}

/// These hold however a compiler arranges the code, because the executor must be able to stop
/// there.
inline bool starts_machine_block(const ptx::Instruction& instruction) {
  return instruction.reads_clock() || may_suspend(instruction);
}

inline bool ends_machine_block(const ptx::Instruction& instruction) {
  const bool awaits_products = instruction.kind() == ptx::Class::AwaitGroup &&
                               instruction.effects().group == ptx::Group::Products;
  return is_among(instruction.kind(), ptx::Class::BlockBarrier, ptx::Class::Call) ||
         awaits_products;
}

}  // namespace warpglass::lower
