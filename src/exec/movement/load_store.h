#pragma once

#include <vector>

#include "exec/access.h"

namespace warpglass::exec::movement {

/// The details of `ld` and `st`.
struct Transfer {
  AddressOperand address;
  std::vector<Slot> registers;  ///< One for each element.
  uint32_t element_bytes = 0;
  bool is_signed = false;
  /// Volatile, relaxed, acquire or release: other host threads may touch it at the same time.
  bool is_ordered = false;

  uint32_t bytes() const { return element_bytes * registers.size(); }
};

}  // namespace warpglass::exec::movement
