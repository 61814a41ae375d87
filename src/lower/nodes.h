#pragma once

#include <vector>

#include "lower/steps.h"

namespace warpglass::lower {

/// One machine operation of a span, before it has its place in the schedule.
struct Node {
  Operation operation;
  std::string_view name;
  const ptx::Instruction* origin = nullptr;
  std::vector<uint32_t> inputs;          ///< Nodes whose results it needs.
  std::vector<uint32_t> after;           ///< Nodes that it must merely follow.
  std::vector<ptx::RegisterId> imports;  ///< Registers set before the span.
  std::vector<ptx::RegisterId> exports;
  unsigned latency = 1;  ///< As the compiler assumes it.
  bool sets_scoreboard = false;
  unsigned loaded_registers = 0;
  std::vector<Value> operands;  ///< Those of arithmetic that are read from the register file.

  unsigned slots = 0;                 ///< How much of a bundle it fills; 0 if it issues alone.
  bool is_half = false;               ///< A 16-bit operation that can share its lanes with another.
  ptx::RegisterId home = ptx::kNone;  ///< A register that it must write in that register's bank.
};

/// Expands steps into machine operations, in an order in which inputs come first.
/// The routine's sites, from `first_site` on, must have their footprints.
std::vector<Node> expand_steps(const Context& context, const Span& span,
                               const std::vector<Step>& steps, uint32_t first_site,
                               Program& program);

/// A node's place: `joins` says that it issues together with the one before it.
struct Placement {
  uint32_t node = 0;
  bool joins = false;
  unsigned slots = 0;  ///< A bit for each slot of the bundle that it takes.
};

/// Orders nodes as a compiler would: the critical path first, and loads as early as they can be
/// with no more than `registers` holding their results.
std::vector<Placement> schedule_nodes(const gpu::Description& gpu, const std::vector<Node>& nodes,
                                      unsigned registers);

/// The cycles from a producer's issue until `consumer` may issue.
unsigned latency_between(const gpu::Description& gpu, const Node& producer, const Node& consumer);

}  // namespace warpglass::lower
