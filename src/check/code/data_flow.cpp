#include "check/code/data_flow.h"

#include <algorithm>
#include <set>

#include "support/among.h"

namespace warpglass::check {

using ptx::Class;

namespace {

bool is_address(const ptx::Instruction& access, ptx::RegisterId id) {
  const ptx::Operand* address = access.address();
  return address != nullptr && address->elements[0].is(ptx::Operand::Kind::Register) &&
         address->elements[0].index == id;
}

}  // namespace

DataFlow::DataFlow(const exec::Routine& routine)
    : routine_(routine),
      writers_(routine.code.registers.size()),
      readers_(routine.code.registers.size()) {
  for (uint32_t position = 0; position < routine.code.body.size(); ++position) {
    at(position).for_each_written([&](ptx::RegisterId id) { writers_[id].push_back(position); });
    at(position).for_each_read([&](ptx::RegisterId id) { readers_[id].push_back(position); });
  }
}

bool DataFlow::is_in_loop(uint32_t position) const {
  return routine_.graph.blocks[routine_.graph.block_of[position]].loop != ptx::kNone;
}

bool DataFlow::leaves_loop_around(uint32_t branch, uint32_t position) const {
  const ptx::FlowGraph& graph = routine_.graph;
  const ptx::BlockId block = graph.block_of[branch];
  for (uint32_t id = graph.blocks[graph.block_of[position]].loop; id != ptx::kNone;
       id = graph.loops[id].parent) {
    const auto is_outside = [&loop = graph.loops[id]](ptx::BlockId other) {
      return other < loop.header || other > loop.latch;
    };
    if (is_outside(block)) continue;
    if (at(branch).kind() == Class::Exit ||
        std::ranges::any_of(graph.blocks[block].successors, is_outside))
      return true;
  }
  return false;
}

DataFlow::Fate DataFlow::fate_of(uint32_t position) const {
  Fate fate;
  using Value = std::pair<ptx::RegisterId, bool>;  // And whether it is more than a decision.
  std::set<Value> seen;
  std::vector<Value> pending;
  const auto follow_results = [&](uint32_t writer, bool is_data) {
    at(writer).for_each_written([&](ptx::RegisterId id) {
      const Value value{id, is_data && routine_.code.registers[id] != ptx::Type::Pred};
      if (seen.insert(value).second) pending.push_back(value);
    });
  };
  for (follow_results(position, true); !pending.empty();) {
    const auto [id, is_data] = pending.back();
    pending.pop_back();
    for (const ptx::Operand& result : routine_.code.results)
      fate.escapes |= result.is(ptx::Operand::Kind::Register) && result.index == id;
    for (const uint32_t reader : readers_[id]) {
      const ptx::Instruction& use = at(reader);
      fate.is_used = true;
      if (use.ends_block()) {
        fate.ends_loop |= leaves_loop_around(reader, position);
      } else if (use.kind() == Class::Call || is_among(use.space(), ptx::Space::Local,
                                                       ptx::Space::Argument, ptx::Space::Param)) {
        fate.escapes = true;
      } else if (use.effects().update == ptx::Update::CompareAndSwap) {
        fate.feeds_atomic |= is_data;
      } else if (use.effects().accesses_memory()) {
        fate.is_data |= is_data;
        fate.is_stored |= is_data && use.kind() == Class::Store && !is_address(use, id);
      } else {
        fate.feeds_shuffle |=
            is_data && is_among(use.opcode(), ptx::Opcode::Shfl, ptx::Opcode::Redux);
        follow_results(reader, is_data);
      }
    }
  }
  fate.is_used |= fate.escapes;
  return fate;
}

}  // namespace warpglass::check
