#include "exec/decoder.h"

#include <algorithm>

#include "exec/kernel.h"
#include "ptx/type_lists.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::exec {

using Kind = ptx::Operand::Kind;
using ptx::Space;

Decoder::Decoder(Kernel& kernel, const Routine& routine, Op& op)
    : kernel_(kernel),
      routine_(routine),
      op_(op),
      taken_(op.instruction->mnemonic->modifiers.size()) {}

bool Decoder::take(std::string_view modifier) { return take_one_of({modifier}).has_value(); }

std::optional<size_t> Decoder::take_one_of(std::initializer_list<std::string_view> choices) {
  const std::vector<std::string>& modifiers = instruction().mnemonic->modifiers;
  for (size_t i = 0; i < modifiers.size(); ++i) {
    const auto* choice = std::ranges::find(choices, modifiers[i]);
    if (taken_[i] || choice == choices.end()) continue;
    taken_[i] = true;
    return choice - choices.begin();
  }
  return std::nullopt;
}

void Decoder::take_prefixed(std::string_view prefix) {
  const std::vector<std::string>& modifiers = instruction().mnemonic->modifiers;
  for (size_t i = 0; i < modifiers.size(); ++i) {
    if (modifiers[i].starts_with(prefix)) taken_[i] = true;
  }
}

Space Decoder::take_space() {
  // `Effects::reaches_cluster` tells the two kinds of shared memory apart.
  const auto choice = take_one_of({"global", "shared", "shared::cta", "shared::cluster", "local",
                                   "const", "param", "param::entry", "param::func"});
  constexpr std::array kSpaces = {Space::Global, Space::Shared, Space::Shared,
                                  Space::Shared, Space::Local,  Space::Const,
                                  Space::Param,  Space::Param,  Space::Param};
  return choice ? kSpaces[*choice] : Space::Generic;
}

const ptx::Operand& Decoder::operand(size_t index) const {
  if (index >= operand_count()) refuse("an operand is missing");
  return instruction().operands[index];
}

void Decoder::expect_operands(size_t count) const {
  if (operand_count() != count) refuse(fmt::format("it takes {} operands", count));
}

int64_t Decoder::literal(size_t index) const {
  if (!operand(index).is(Kind::Integer))
    refuse(fmt::format("operand {} must be a constant", index + 1));
  return operand(index).value;
}

Width Decoder::width_of(const ptx::Operand& operand, Width otherwise) const {
  return operand.is(Kind::Register) ? exec::width_of(routine_.code.registers[operand.index])
                                    : otherwise;
}

Slot Decoder::constant(uint64_t bits, Width width) {
  if (width == Width::Bits128) refuse("a 128-bit operand must be a register");
  if (width == Width::Predicate) bits = bits != 0 ? kAllLanes : 0;
  if (width != Width::Bits64) bits = bits << 32 | static_cast<uint32_t>(bits);
  const auto [entry, is_new] = kernel_.constants_.try_emplace({width, bits});
  if (is_new) entry->second.lanes.fill(bits);
  return Slot::constant(entry->second.lanes.data());
}

Slot Decoder::source(const ptx::Operand& operand, Width width) {
  if (operand.is(Kind::Vector) && operand.elements.size() == 1)
    return source(operand.elements[0], width);
  if (operand.is_literal()) return constant(operand.bits(lane_bytes(width)), width);
  if (!operand.is(Kind::Register)) refuse("an operand must be a register or a constant");
  if (width_of(operand, width) != width) refuse("a register's size does not suit the instruction");
  return routine_.slots[operand.index];
}

Slot Decoder::destination(const ptx::Operand& operand, Width width) {
  if (operand.is(Kind::Vector) && operand.elements.size() == 1)
    return destination(operand.elements[0], width);
  if (operand.is(Kind::Sink)) return Slot::in_frame(routine_.discard_offset);
  if (!operand.is(Kind::Register)) refuse("its result must go to a register");
  return source(operand, width);
}

std::vector<Slot> Decoder::sources(const ptx::Operand& operand, Width width, size_t count) {
  if (operand.members().size() != count)
    refuse(fmt::format("a vector must have {} elements", count));
  std::vector<Slot> slots;
  for (const ptx::Operand& member : operand.members()) slots.push_back(source(member, width));
  return slots;
}

std::vector<Slot> Decoder::destinations(const ptx::Operand& operand, Width width, size_t count) {
  if (operand.members().size() != count)
    refuse(fmt::format("a vector must have {} elements", count));
  std::vector<Slot> slots;
  for (const ptx::Operand& member : operand.members()) slots.push_back(destination(member, width));
  return slots;
}

AddressOperand Decoder::address(const ptx::Operand& operand, Space space) {
  if (!operand.is(Kind::Address) || operand.elements.size() != 1)
    refuse("an operand must be an address");
  op_.site = kernel_.memory_sites_++;
  const ptx::Operand& base = operand.elements.front();
  if (base.is(Kind::Variable)) {
    const Space home = kernel_.program().variables[base.index].space;
    const bool is_argument =
        home == Space::Argument && (space == Space::Param || space == Space::Local);
    if (space != home && space != Space::Generic && !is_argument) {
      refuse(fmt::format("the variable is in the {} state space", ptx::name_of(home)));
    }
    return {.base = constant(kernel_.address_of(base.index), Width::Bits64),
            .offset = operand.value,
            .space = home,
            .in_frame = home == Space::Local || home == Space::Argument,
            .in_block = home == Space::Shared};
  }
  if (space == Space::Param && !routine_.code.is_kernel && !instruction().has("param::entry")) {
    space = Space::Argument;
  }
  const Width width =
      width_of(base, Width::Bits64) == Width::Bits32 ? Width::Bits32 : Width::Bits64;
  return {.base = source(base, width), .width = width, .offset = operand.value, .space = space};
}

void Decoder::bind_slot(Slot slot, Width width, bool is_destination) {
  if (op_.slot_count == Op::kMaxSlots) refuse("it has too many operands");
  op_.widths[op_.slot_count] = width;
  op_.slots[op_.slot_count++] = slot;
  if (is_destination) ++op_.destination_count;
}

void Decoder::bind_destination(const ptx::Operand& operand, Width width) {
  bind_slot(destination(operand, width), width, true);
}

void Decoder::bind_source(const ptx::Operand& operand, Width width) {
  bind_slot(source(operand, width), width, false);
  if (operand.negated && width == Width::Predicate) op_.negated_slots |= 1U << (op_.slot_count - 1);
}

void Decoder::bind_all(Shape destinations, Shape sources) {
  const std::span<const ptx::Operand> results = operand(0).members();
  std::vector<const ptx::Operand*> inputs;
  for (size_t i = 1; i < operand_count(); ++i) {
    for (const ptx::Operand& member : operand(i).members()) inputs.push_back(&member);
  }
  size_t bound = 0;
  for (const std::optional<Width>& width : destinations) {
    if (!width) {
      bind_slot(kCarrySlot, Width::Predicate, true);
    } else {
      bind_destination(bound < results.size() ? results[bound] : ptx::Operand{}, *width);
      ++bound;
    }
  }
  if (bound < results.size()) refuse("it has too many results");
  bound = 0;
  for (const std::optional<Width>& width : sources) {
    if (!width) {
      bind_slot(kCarrySlot, Width::Predicate, false);
    } else {
      if (bound == inputs.size()) refuse("an operand is missing");
      bind_source(*inputs[bound++], *width);
    }
  }
  if (bound < inputs.size()) refuse("it has too many operands");
}

void Decoder::synchronise(const ptx::Operand& member_mask) {
  op_.flow = Flow::Collective;
  op_.members = source(member_mask, Width::Bits32);
}

void Decoder::synchronise_whole_warp() {
  synchronise(ptx::Operand::of_integer(kAllLanes));
  op_.aligned = true;
}

void Decoder::note_device_runtime() { kernel_.uses_device_runtime_ = true; }

void Decoder::refuse(std::string_view why) const {
  const ptx::Instruction& refused = instruction();
  std::string place = kernel_.program().place_of(refused);
  if (refused.source.file != ptx::kNone) place += fmt::format(", PTX line {}", refused.ptx_line);
  fail<Unsupported>("kernel {} cannot run: '{}' ({}) is not supported{}{}",
                    plain_function_name(kernel_.name()), refused.mnemonic->text, place,
                    why.empty() ? "" : ": ", why);
}

void Decoder::finish() const {
  if (!ptx::has_known_types(*instruction().mnemonic)) refuse("it cannot have these types");
  const auto left = std::find(taken_.begin(), taken_.end(), false);
  if (left == taken_.end()) return;
  refuse(fmt::format("it has the modifier '.{}'",
                     instruction().mnemonic->modifiers[left - taken_.begin()]));
}

}  // namespace warpglass::exec
