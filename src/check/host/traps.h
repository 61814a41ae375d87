#pragma once

#include <cstdint>

#include "exec/memory.h"

namespace warpglass::check {

/// An access to a page whose protection forbids it.
struct Trap {
  uint64_t address;
  bool writes;
  const void* instruction;

  struct Width {
    unsigned least_bytes = 1;
    bool is_vector = false;
  };
  /// As far as the instruction's first bytes tell.
  Width width() const;
  bool is_in_simulator() const;
  /// The instruction, and the calls that led to it. Only for the thread that was trapped.
  exec::CallStack calls() const;
};

/// Puts `handle` ahead of whichever handler of SIGSEGV the program has now, which gets the signals
/// that it returns false for. False if that cannot be done. Calls must not overlap.
bool catch_traps(bool (*handle)(const Trap&));

}  // namespace warpglass::check
