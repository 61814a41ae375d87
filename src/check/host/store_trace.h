#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "exec/observer.h"

namespace warpglass::check {

/// How to tell, from the registers, what an instruction of the program is about to store to.
struct StoreForm {
  static constexpr int kNoRegister = -1;

  // Registers are numbered as in `ucontext_t`.
  int base = kNoRegister;
  int index = kNoRegister;
  int scale = 1;
  int64_t displacement = 0;
  uint64_t bytes = 0;
  int length = kNoRegister;  ///< Holds the number of bytes, at a call of `memcpy` or its like.
};

/// By the instruction's address.
using StoreForms = std::map<uint64_t, StoreForm>;

/// Runs a function a step at a time, and lists what these instructions store outside the thread's
/// stack. Empty if the function ran for too long, or could not be stepped. Calls must not overlap
/// each other or a watch.
std::optional<std::vector<exec::Range>> trace_stores(const StoreForms& forms,
                                                     const std::function<void()>& function);

}  // namespace warpglass::check
