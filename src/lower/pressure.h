#pragma once

#include <vector>

#include "gpu/description.h"
#include "lower/facts.h"

namespace warpglass::lower {

/// The move of one register to or from local memory, just before an instruction.
struct Spill {
  uint32_t position = 0;
  uint16_t place = 0;  ///< Among the thread's spilled registers.
  bool restores = false;
};

/// The 32-bit registers that a routine needs at each instruction, in the order of its code.
class Pressure {
 public:
  Pressure(const exec::Routine& routine, const Facts& facts, const gpu::Compiler& compiler);

  /// With the few that every thread keeps for its stack and the like.
  unsigned peak() const;
  /// How many of `registers` the instructions in a range have left for the results of its loads.
  unsigned room_for_loads(uint32_t begin, uint32_t end, unsigned registers) const;
  /// What must move for the rest to fit, in order. Unless `is_capped`, the compiler chose the
  /// number of registers itself, and is trusted to have found a way round all but a large shortage.
  std::vector<Spill> choose_spills(unsigned registers, bool is_capped) const;

 private:
  unsigned words_of(ptx::RegisterId id) const;

  const exec::Routine& routine_;
  const Facts& facts_;
  const gpu::Compiler& compiler_;
  std::vector<unsigned> live_;    ///< Before each instruction.
  std::vector<unsigned> loaded_;  ///< Those of them that a load in the same block wrote.
};

}  // namespace warpglass::lower
