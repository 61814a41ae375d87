#pragma once

#include <vector>

#include "exec/kernel.h"

namespace warpglass::check {

/// Where each register of a routine is written and read, whatever the path.
class DataFlow {
 public:
  explicit DataFlow(const exec::Routine& routine);

  const exec::Routine& routine() const { return routine_; }
  const ptx::Instruction& at(uint32_t position) const { return routine_.code.body[position]; }
  const std::vector<uint32_t>& writers_of(ptx::RegisterId id) const { return writers_[id]; }
  const std::vector<uint32_t>& readers_of(ptx::RegisterId id) const { return readers_[id]; }
  bool is_in_loop(uint32_t position) const;

  /// What may become of the result of an instruction.
  struct Fate {
    bool is_used = false;
    /// It is stored or is part of an address, other than by way of a comparison.
    bool is_data = false;
    bool is_stored = false;  ///< As the value of a plain store.
    /// It goes to the stack or to another function, where it is not followed.
    bool escapes = false;
    bool feeds_atomic = false;
    bool feeds_shuffle = false;
    /// It decides whether a loop around the instruction goes on.
    bool ends_loop = false;
  };
  Fate fate_of(uint32_t position) const;

 private:
  bool leaves_loop_around(uint32_t branch, uint32_t position) const;

  const exec::Routine& routine_;
  std::vector<std::vector<uint32_t>> writers_;
  std::vector<std::vector<uint32_t>> readers_;
};

}  // namespace warpglass::check
