#include "analysis/habits.h"

#include <algorithm>
#include <map>
#include <set>

#include "exec/kernel.h"

namespace warpglass::analysis {
namespace {

using Address = std::pair<ptx::RegisterId, int64_t>;

std::optional<Address> plain_global_address(const ptx::Instruction& instruction) {
  const bool is_plain = is_among(instruction.kind(), ptx::Class::Load, ptx::Class::Store) &&
                        is_among(instruction.space(), ptx::Space::Global, ptx::Space::Generic) &&
                        instruction.effects().order == ptx::Order::Weak;
  const ptx::Operand* address = is_plain ? instruction.address() : nullptr;
  if (address == nullptr || !address->elements.front().is(ptx::Operand::Kind::Register))
    return std::nullopt;
  return Address(address->elements.front().index, address->value);
}

void add_accumulators(std::span<const ptx::Instruction> loop,
                      std::map<unsigned, Accumulator>& by_line) {
  std::set<ptx::RegisterId> changing;
  for (const ptx::Instruction& instruction : loop)
    instruction.for_each_written([&](ptx::RegisterId id) { changing.insert(id); });
  std::map<Address, unsigned> lines;
  for (const ptx::Class kind : {ptx::Class::Store, ptx::Class::Load}) {
    for (const ptx::Instruction& instruction : loop) {
      const std::optional<Address> address = plain_global_address(instruction);
      if (!address || instruction.kind() != kind || changing.contains(address->first)) continue;
      if (kind == ptx::Class::Store) lines.emplace(*address, instruction.source.line);
      if (lines.contains(*address)) by_line[lines[*address]].push_back(&instruction);
    }
  }
}

}  // namespace

std::vector<Accumulator> find_accumulators(const exec::Kernel& kernel) {
  std::map<unsigned, Accumulator> by_line;
  for (const exec::Routine& routine : kernel.routines()) {
    const std::span<const ptx::Instruction> body = routine.code.body;
    for (const ptx::Loop& loop : routine.graph.loops) {
      const uint32_t begin = routine.graph.blocks[loop.header].begin;
      const uint32_t end = routine.graph.blocks[loop.latch].end;
      if (begin < end) add_accumulators(body.subspan(begin, end - begin), by_line);
    }
  }
  std::vector<Accumulator> all;
  all.reserve(by_line.size());
  for (auto& [line, accumulator] : by_line) all.push_back(std::move(accumulator));
  return all;
}

bool strides_over_grid(const exec::Kernel& kernel) {
  using Kind = ptx::Operand::Kind;
  const exec::Routine& entry = kernel.routines().front();
  std::vector<bool> is_from_grid(entry.code.registers.size());
  for (uint32_t position = 0; position < entry.code.body.size(); ++position) {
    const ptx::Instruction& instruction = entry.code.body[position];
    bool reads_grid = std::ranges::any_of(instruction.operands, [](const ptx::Operand& operand) {
      return operand.is(Kind::Special) &&
             static_cast<ptx::Special>(operand.index) == ptx::Special::Nctaid;
    });
    instruction.for_each_read([&](ptx::RegisterId id) { reads_grid |= is_from_grid[id]; });
    if (!reads_grid || instruction.kind() != ptx::Class::Compute) continue;
    const bool is_in_loop = entry.graph.blocks[entry.graph.block_of[position]].loop != ptx::kNone;
    if (is_in_loop && instruction.opcode() == ptx::Opcode::Add) return true;
    instruction.for_each_written([&](ptx::RegisterId id) { is_from_grid[id] = true; });
  }
  return false;
}

bool changes_precision(const ptx::Instruction& instruction) {
  return instruction.opcode() == ptx::Opcode::Cvt &&
         std::minmax({ptx::bits_of(instruction.type(0)), ptx::bits_of(instruction.type(1))}) ==
             std::pair(32U, 64U) &&
         ptx::is_float(instruction.type(0)) && ptx::is_float(instruction.type(1));
}

const ptx::Instruction* find_stray_double(const exec::Kernel& kernel) {
  const ptx::Instruction* found = nullptr;
  for (const exec::Routine& routine : kernel.routines()) {
    for (const ptx::Instruction& instruction : routine.code.body) {
      const bool is_double = instruction.type() == ptx::Type::F64;
      if (is_double && instruction.address() != nullptr) return nullptr;
      if (is_double && found == nullptr && changes_precision(instruction)) found = &instruction;
    }
  }
  return found;
}

}  // namespace warpglass::analysis
