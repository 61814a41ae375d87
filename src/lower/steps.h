#pragma once

#include <vector>

#include "lower/recipes.h"
#include "lower/spans.h"
#include "machine/program.h"

namespace warpglass::lower {

/// The result of a step of this span or, from kFromOutside on, a register set before it.
using Value = uint32_t;
inline constexpr Value kFromOutside = 1U << 31;
inline constexpr Value kConstant = UINT32_MAX;

/// One PTX instruction of a span, with registers renamed to the values that they hold.
struct Step {
  const ptx::Instruction* instruction = nullptr;
  uint32_t position = 0;
  uint16_t copy = 0;  ///< Which iteration of an unrolled loop it belongs to.
  Action action = Action::Compute;
  Recipe recipe;  ///< For a memory access, the arithmetic that comes before it.
  machine::Traits traits;
  std::vector<Value> sources;
  Value base = kConstant;  ///< Of its address.
  int64_t offset = 0;
  unsigned base_zeros = 0;   ///< Low bits of the base that are certain to be zero.
  bool is_fused = false;     ///< It has taken in the step that fed it.
  bool is_constant = false;  ///< It only makes a constant for its instruction.
  bool is_predicated = false;
  bool is_needed = false;
  uint8_t merged_bytes = 0;
  std::vector<ptx::RegisterId> escapes;  ///< Registers that carry its result out of the span.

  bool has_footprint() const { return machine::has_footprint(action); }
};

struct Steps {
  std::vector<Step> steps;
  /// Registers that leave the region as copies of ones that entered it, as (copy, original).
  std::vector<std::pair<ptx::RegisterId, ptx::RegisterId>> copies;
};

Action action_of(const ptx::Instruction& instruction);
/// The action, traits and recipe of one instruction, whatever is around it.
Step classify(const Context& context, uint32_t position);

/// The steps of `copies` iterations of a span. `crosses_spans` is indexed by register.
Steps select_steps(const Context& context, const Span& span, unsigned copies,
                   const std::vector<bool>& crosses_spans);

/// Joins steps that the machine does in one instruction, and marks those that are still needed.
void fuse_steps(const Context& context, std::vector<Step>& steps);

}  // namespace warpglass::lower
