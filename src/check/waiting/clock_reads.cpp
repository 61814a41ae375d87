#include "check/waiting/clock_reads.h"

#include <algorithm>
#include <set>
#include <span>
#include <utility>

namespace warpglass::check {
namespace {

using Registers = std::set<ptx::RegisterId>;

bool reads_any(const ptx::Instruction& instruction, const Registers& registers) {
  bool reads = false;
  instruction.for_each_read([&](ptx::RegisterId id) { reads |= registers.contains(id); });
  return reads;
}

Registers computed_from(const ptx::Instruction& source, std::span<const ptx::Instruction> body) {
  Registers computed;
  const auto add = [&](ptx::RegisterId id) { computed.insert(id); };
  source.for_each_written(add);
  for (size_t known = 0; std::exchange(known, computed.size()) != computed.size();) {
    for (const ptx::Instruction& instruction : body) {
      if (reads_any(instruction, computed)) instruction.for_each_written(add);
    }
  }
  return computed;
}

}  // namespace

bool only_paces_sleep(const exec::Routine& routine, uint32_t position) {
  const ptx::FlowGraph& graph = routine.graph;
  const uint32_t loop = graph.blocks[graph.block_of[position]].loop;
  if (loop == ptx::kNone) return false;
  const uint32_t begin = graph.blocks[graph.loops[loop].header].begin;
  const uint32_t end = graph.blocks[graph.loops[loop].latch].end;
  const auto body = std::span(routine.code.body).subspan(begin, end - begin);
  const Registers timed = computed_from(routine.code.body[position], body);

  bool sleeps = false;
  for (const exec::Op& op : std::span(routine.ops).subspan(begin, end - begin)) {
    const ptx::Instruction& instruction = *op.instruction;
    if (!reads_any(instruction, timed)) continue;
    if (instruction.effects().kind == ptx::Class::Sleep) {
      sleeps = true;
    } else if (op.flow == exec::Flow::Branch) {
      const int64_t target = int64_t{op.position} + op.offset;
      if (target < begin || target >= end || op.position + 1 == end) return false;
    } else if (!instruction.has_destination()) {
      return false;
    }
  }
  return sleeps;
}

}  // namespace warpglass::check
