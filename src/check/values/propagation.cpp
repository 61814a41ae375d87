#include "check/values/propagation.h"

#include <bit>

#include "support/among.h"

namespace warpglass::check {
namespace {

using exec::LaneMask;
using ptx::Class;
using ptx::Opcode;
using ptx::Type;

enum class Rule : uint8_t {
  Bits,        ///< Each bit that differs between the runs.
  Sum,         ///< Those, which show how far a carry can go, and the operands' own.
  LowProduct,  ///< Every bit from the lowest of those.
  Bytes,       ///< Each byte, half or register that differs.
  Halves,
  Registers,
  // These need no runs.
  Comparison,
  Packed,  ///< Each half, if that half of an operand has undefined bits.
  Whole,
};

/// More undefined operands than this are varied only all together.
constexpr size_t kMostVariedApart = 3;

bool is_packed(Type type) { return type != Type::None && ptx::name_of(type).ends_with("x2"); }

Rule rule_of(const ptx::Instruction& instruction) {
  using enum Opcode;
  const Opcode opcode = instruction.opcode();
  const Type type = instruction.type();
  const ptx::Arithmetic& arithmetic = instruction.effects().arithmetic;
  if (Propagation::only_moves(instruction) || is_among(opcode, Xor, Not, Brev, Vote))
    return Rule::Bits;
  if (instruction.kind() == Class::Product) return is_half(type) ? Rule::Halves : Rule::Registers;
  if (instruction.kind() == Class::Exchange || is_among(opcode, Dp4a, Dp2a)) return Rule::Registers;
  if (opcode == Cvt) {
    const bool packs =
        is_packed(type) || is_packed(instruction.type(1)) || instruction.operands.size() > 2;
    return packs ? Rule::Bytes : Rule::Whole;
  }
  if (ptx::name_of(opcode).starts_with('v')) return Rule::Bytes;  // A video instruction.
  if (is_packed(type) || is_packed(instruction.type(1))) return Rule::Packed;
  if (is_float(type) || arithmetic.saturates) return Rule::Whole;
  if (opcode == Setp && instruction.operands.size() == 3) return Rule::Comparison;
  if (is_among(opcode, Add, Sub, Neg, Cvta)) return Rule::Sum;
  const bool is_low = is_among(opcode, Mul, Mad) && arithmetic.part != ptx::Arithmetic::Part::High;
  return is_low ? Rule::LowProduct : Rule::Whole;
}

/// The first operand that says where bits go, rather than what they are.
size_t first_control_operand(Opcode opcode) {
  using enum Opcode;
  if (is_among(opcode, Shl, Shr, Bfe, Shfl)) return 2;
  return is_among(opcode, Shf, Bfi, Prmt) ? 3 : SIZE_MAX;
}

void flip(std::span<std::byte* const> bytes) {
  for (std::byte* byte : bytes) *byte = ~*byte;
}

/// Sets all of each aligned field that has a bit set.
uint64_t widen(uint64_t bits, unsigned field_bits) {
  const uint64_t field = ~uint64_t{0} >> (64 - field_bits);
  for (unsigned first = 0; first < 64; first += field_bits) {
    if ((bits >> first & field) != 0) bits |= field << first;
  }
  return bits;
}

/// Whether the defined bits of two integers settle how they compare.
bool is_settled(const ptx::Instruction& comparison, exec::Frame& frame, const FrameTaints& taints,
                unsigned lane) {
  const unsigned width = bits_of(comparison.type());
  const uint64_t all = ~uint64_t{0} >> (64 - width);
  const uint64_t sign = is_signed(comparison.type()) ? uint64_t{1} << (width - 1) : 0;
  const uint64_t a = (value_of(comparison.operands[1], frame, lane) ^ sign) & all;
  const uint64_t b = (value_of(comparison.operands[2], frame, lane) ^ sign) & all;
  const uint64_t of_a = taints.bits_of(comparison.operands[1], lane) & all;
  const uint64_t of_b = taints.bits_of(comparison.operands[2], lane) & all;
  if ((of_a | of_b) == 0) return true;
  if (comparison.effects().arithmetic.tests_equality) return ((a ^ b) & ~(of_a | of_b)) != 0;
  return (a | of_a) < (b & ~of_b) || (b | of_b) < (a & ~of_a);
}

}  // namespace

bool Propagation::only_moves(const ptx::Instruction& instruction) {
  using enum Opcode;
  const Opcode opcode = instruction.opcode();
  if (opcode == Cvt) {
    return !is_float(instruction.type(0)) && !is_float(instruction.type(1)) &&
           !instruction.effects().arithmetic.saturates;
  }
  return is_among(opcode, And, Bfe, Bfi, Lop3, Mov, Movmatrix, Or, Prmt, Selp, Shf, Shfl, Shl,
                  Shr) ||
         instruction.kind() == Class::Load;
}

bool Propagation::is_steered(const ptx::Instruction& instruction, const FrameTaints& taints,
                             unsigned lane) {
  for (size_t index = first_control_operand(instruction.opcode());
       index < instruction.operands.size(); ++index) {
    if (taints.bits_of(instruction.operands[index], lane) != 0) return true;
  }
  return false;
}

bool Propagation::leaves_shifted(const ptx::Instruction& instruction, bool was_shifted) {
  using enum Opcode;
  const auto& operands = instruction.operands;
  switch (instruction.opcode()) {
    case Shl:
    case Shr:
    case Bfe: return true;
    // A rotation. Of two registers, it is how unaligned data are copied.
    case Shf: return operands[1].kind != operands[2].kind || operands[1].index == operands[2].index;
    case Cvt: return was_shifted && bits_of(instruction.type(0)) >= bits_of(instruction.type(1));
    case Mov: return was_shifted && operands[0].members().size() == operands[1].members().size();
    case Or:
    case Lop3:
    case Bfi:
    case Prmt: return false;
    default: return was_shifted;
  }
}

void Propagation::list_results(const exec::Op& op) {
  if (results_.empty())
    op.instruction->for_each_written([&](ptx::RegisterId id) { results_.push_back({id, {}}); });
}

template <class Vary>
void Propagation::replay(exec::Warp& warp, const exec::Op& op, LaneMask lanes, unsigned count,
                         Vary vary) {
  exec::Frame& real = warp.frame();
  frame_.routine = real.routine;
  frame_.stack_base = real.stack_base;
  frame_.stack_top = real.stack_top;
  frame_.registers.grow_to(real.routine->register_bytes);
  list_results(op);
  first_values_.resize(std::max(first_values_.size(), results_.size()));
  for (unsigned index = 0; index < count; ++index) {
    std::memcpy(exec::kCarrySlot.locate(frame_.registers.data()),
                warp.lanes<LaneMask>(exec::kCarrySlot), sizeof(LaneMask));
    op.instruction->for_each_read(
        [&](ptx::RegisterId id) { Register(id, frame_).copy_from(Register(id, real)); });
    vary(index);
    is_replaying_ = true;
    warp.enter(frame_);
    op.handler(warp, op, lanes);
    warp.enter(real);
    is_replaying_ = false;
    for (size_t which = 0; which < results_.size(); ++which) {
      const Register result(results_[which].id, frame_);
      for (const unsigned lane : exec::each_lane(lanes)) {
        if (index == 0) first_values_[which][lane] = result.read(lane);
        results_[which].bits[lane] |= result.read(lane) ^ first_values_[which][lane];
      }
    }
  }
}

void Propagation::replay_extremes(exec::Warp& warp, const exec::Op& op, LaneMask lanes,
                                  const FrameTaints& taints) {
  std::vector<ptx::RegisterId> varied;
  op.instruction->for_each_read([&](ptx::RegisterId id) {
    if ((taints.lanes_of(id) & lanes) != 0 && std::ranges::count(varied, id) == 0)
      varied.push_back(id);
  });
  const bool varies_apart = varied.size() <= kMostVariedApart;
  const unsigned runs = varies_apart ? 1U << varied.size() : 2;
  // All ones and all zeros are no extremes of a signed number, so these get each run twice.
  const bool compares =
      op.instruction->opcode() == Opcode::Redux || rule_of(*op.instruction) == Rule::Bytes;
  replay(warp, op, lanes, compares ? 2 * runs : runs, [&](unsigned run) {
    constexpr uint64_t kSigns = 0x8080'8080'8080'8080;
    const unsigned index = run % runs;
    for (size_t which = 0; which < varied.size(); ++which) {
      const Register operand(varied[which], frame_);
      const bool sets = (varies_apart ? index >> which & 1 : index) != 0;
      for (const unsigned lane : exec::each_lane(taints.lanes_of(varied[which]))) {
        const uint64_t bits = taints[varied[which]].bits[lane];
        const uint64_t extreme = (sets ? ~uint64_t{0} : 0) ^ (run < runs ? 0 : kSigns);
        operand.write(lane, (operand.read(lane) & ~bits) | (extreme & bits));
      }
    }
  });
}

void Propagation::follow(exec::Warp& warp, const exec::Op& op, LaneMask lanes,
                         const FrameTaints& taints, LaneMask carried) {
  const ptx::Instruction& instruction = *op.instruction;
  const Rule rule = rule_of(instruction);
  list_results(op);
  if (!is_among(rule, Rule::Comparison, Rule::Packed, Rule::Whole))
    replay_extremes(warp, op, lanes, taints);

  for (const unsigned lane : exec::each_lane(lanes)) {
    uint64_t own = 0;  // Of all the lane's operands.
    instruction.for_each_read([&](ptx::RegisterId id) { own |= taints.bits_of(id, lane); });
    const bool is_whole =
        exec::has_lane(carried, lane) || (own != 0 && is_steered(instruction, taints, lane));
    for (size_t which = 0; which < results_.size(); ++which) {
      uint64_t& bits = results_[which].bits[lane];
      if ((bits | own) == 0 && !is_whole) continue;
      const uint64_t all = Register(results_[which].id, warp.frame()).all_bits();
      switch (is_whole ? Rule::Whole : rule) {
        case Rule::Bits: break;
        case Rule::Sum: bits |= own; break;
        case Rule::LowProduct:
          if (instruction.operands.size() > 3)
            bits |= taints.bits_of(instruction.operands[3], lane);
          bits |= -bits;
          break;
        case Rule::Bytes: bits = widen(bits, 8); break;
        case Rule::Halves: bits = widen(bits, 16); break;
        case Rule::Registers: bits = widen(bits, 64); break;
        case Rule::Comparison:
          bits = is_settled(instruction, warp.frame(), taints, lane) ? 0 : all;
          break;
        case Rule::Packed: {
          const Type type = instruction.type(is_packed(instruction.type()) ? 0 : 1);
          const unsigned half = bits_of(type) / 2;
          // A comparison gives a predicate for each half.
          bits = widen(own, half) >> (all == 1 ? which * half : 0);
          break;
        }
        case Rule::Whole: bits = all; break;
      }
      bits &= all;
    }
  }
}

void Propagation::follow_absent_lanes(exec::Warp& warp, const exec::Op& op, LaneMask lanes) {
  replay(warp, op, lanes, 2, [&](unsigned index) {
    const Register value(op.instruction->operands[1].index, frame_);
    for (const unsigned lane : exec::each_lane(~lanes)) value.write(lane, -uint64_t{index});
  });
}

void Propagation::follow_memory(exec::Warp& warp, const exec::Op& op, LaneMask lanes,
                                std::span<std::byte* const> undefined) {
  replay(warp, op, lanes, 2, [&](unsigned /*index*/) { flip(undefined); });
  if (op.instruction->effects().proxy != ptx::Proxy::Texture) return;
  for (Result& result : results_) {
    const uint64_t all = Register(result.id, warp.frame()).all_bits();
    for (uint64_t& bits : result.bits) bits = widen(bits, 64) & all;
  }
}

std::vector<uint8_t> Propagation::follow_store(exec::Warp& warp, const exec::Op& op, LaneMask lanes,
                                               const FrameTaints& taints,
                                               std::span<std::byte* const> undefined,
                                               std::span<const std::span<std::byte>> written) {
  std::vector<std::byte> real;
  for (const std::span<std::byte> bytes : written)
    real.insert(real.end(), bytes.begin(), bytes.end());
  std::vector<uint8_t> changes(real.size());
  // Both runs start from what the real one left, so that a reduction adds to the same.
  for (const bool flips : {false, true}) {
    replay(warp, op, lanes, 1, [&](unsigned /*index*/) {
      if (!flips) return;
      flip(undefined);
      op.instruction->for_each_read([&](ptx::RegisterId id) {
        const Register from(id, warp.frame());
        for (const unsigned lane : exec::each_lane(taints.lanes_of(id)))
          Register(id, frame_).write(lane, from.read(lane) ^ taints[id].bits[lane]);
      });
    });
    size_t index = 0;
    for (const std::span<std::byte> bytes : written) {
      for (const std::byte byte : bytes) changes[index++] ^= static_cast<uint8_t>(byte);
    }
    index = 0;
    for (const std::span<std::byte> bytes : written) {
      for (std::byte& byte : bytes) byte = real[index++];
    }
  }
  flip(undefined);
  return changes;
}

}  // namespace warpglass::check
