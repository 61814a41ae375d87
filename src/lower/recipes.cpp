#include "lower/recipes.h"

#include <algorithm>
#include <bit>

namespace warpglass::lower {
namespace {

using ptx::Opcode;
using ptx::Type;
using Kind = ptx::Operand::Kind;
using Name = std::string_view;
using Part = ptx::Arithmetic::Part;

constexpr unsigned kWarpsOfWarpgroup = 4;

bool is_wide(Type type) { return ptx::bits_of(type) == 64; }

bool compares(const ptx::Instruction& instruction) {
  return ptx::family_of(instruction.opcode()) == ptx::Family::Comparison;
}

Name fp64_name(const ptx::Instruction& instruction, const gpu::Description& gpu) {
  const ptx::Arithmetic& arithmetic = instruction.effects().arithmetic;
  switch (instruction.opcode()) {
    case Opcode::Neg:
    case Opcode::Abs: return "f64.negate";
    case Opcode::Add:
    case Opcode::Sub: return "f64.add";
    case Opcode::Mul: return "f64.mul";
    case Opcode::Mad:
    case Opcode::Fma:
      return gpu.compiler.fuses_fp64 || !instruction.is_contracted ? "f64.fma" : "f64.unfused_fma";
    case Opcode::Div: return "f64.div";
    case Opcode::Rcp: return arithmetic.is_approximate ? "f64.rcp_fast" : "f64.rcp";
    case Opcode::Sqrt: return "f64.sqrt";
    case Opcode::Rsqrt: return arithmetic.flushes ? "f64.rsqrt_fast" : "f64.rsqrt";
    case Opcode::Min:
    case Opcode::Max: return "f64.min_max";
    case Opcode::Copysign: return "f64.copysign";
    default: return "f64.other";
  }
}

Name fp32_name(const ptx::Instruction& instruction) {
  const ptx::Arithmetic& arithmetic = instruction.effects().arithmetic;
  // Unless it may flush them, a special function scales subnormal operands before and after.
  const Name special = arithmetic.flushes ? "f32.special" : "f32.special_scaled";
  switch (instruction.opcode()) {
    case Opcode::Neg:
    case Opcode::Abs: return "f32.negate";
    case Opcode::Add:
    case Opcode::Sub: return "f32.add";
    case Opcode::Mul: return "f32.mul";
    case Opcode::Mad:
    case Opcode::Fma: return "f32.fma";
    case Opcode::Div:
      if (!arithmetic.is_approximate) return "f32.div";
      return arithmetic.flushes && instruction.has("approx") ? "f32.div_fast" : "f32.div_scaled";
    case Opcode::Rcp: return arithmetic.is_approximate ? special : "f32.rcp";
    case Opcode::Sqrt: return arithmetic.is_approximate ? special : "f32.sqrt";
    case Opcode::Sin:
    case Opcode::Cos: return "f32.sine";
    case Opcode::Tanh: return "f32.special";
    default:
      return arithmetic.is_slow ? special : compares(instruction) ? "f32.compare" : "f32.other";
  }
}

Name half_name(const ptx::Instruction& instruction) {
  const Opcode opcode = instruction.opcode();
  if (instruction.effects().arithmetic.is_slow)
    return ptx::bits_of(instruction.type()) == 32 ? "f16.special_pair" : "f16.special";
  if (is_among(opcode, Opcode::Neg, Opcode::Abs)) return "f16.negate";
  if (is_among(opcode, Opcode::Add, Opcode::Sub)) return "f16.add";
  return opcode == Opcode::Mul ? "f16.mul" : "f16.other";
}

/// A narrow value sits in a whole register, whose upper bits only a load is sure to have cleared.
bool needs_mask(const ptx::Operand& operand, const Facts& facts) {
  if (!operand.is(Kind::Register)) return false;
  const RegisterFacts& known = facts[operand.index];
  return known.is_unpacked || !(known.is_loaded || known.constant);
}

Name division_name(const ptx::Instruction& instruction, const Facts& facts) {
  const bool wide = is_wide(instruction.type());
  const bool is_signed = ptx::is_signed(instruction.type());
  if (const auto divisor = facts.constant(instruction.operands[2])) {
    if (std::has_single_bit<uint64_t>(*divisor) && !is_signed)
      return wide ? "i64.shift" : "i32.shift";
    return wide ? "i64.div_by_constant" : "i32.div_by_constant";
  }
  return wide ? "i64.div" : is_signed ? "i32.div_signed" : "i32.div_unsigned";
}

/// Whether it is a 64-bit copy of a narrower integer.
bool is_widened(const ptx::Operand& operand, const Facts& facts) {
  if (!operand.is(Kind::Register) || facts[operand.index].definitions != 1) return false;
  const ptx::Instruction& definition = facts.routine().code.body[facts[operand.index].definition];
  return definition.opcode() == Opcode::Cvt && !is_wide(definition.type(1));
}

Name product_name(const ptx::Instruction& instruction, const Facts& facts,
                  const gpu::Description& gpu) {
  const Part part = instruction.effects().arithmetic.part;
  const bool adds = instruction.opcode() != Opcode::Mul;
  const bool is_narrowed = part != Part::High && facts.is_narrowed(instruction, gpu.compiler);
  const auto factor = facts.constant(instruction.operands[2]);
  const bool shifts = factor && std::has_single_bit<uint64_t>(*factor);
  if (is_narrowed && shifts) return adds ? "i32.shift_add" : "i32.shift_by_constant";
  if (is_narrowed) return adds ? "i32.mad" : "i32.mul";
  const bool sees_halves = gpu.compiler.address_bits != 0;
  if (sees_halves && is_wide(instruction.type()) && part != Part::High &&
      is_widened(instruction.operands[1], facts) && is_widened(instruction.operands[2], facts))
    return adds ? "i32.mad_wide" : "i32.mul_wide";
  if (is_wide(instruction.type())) return part == Part::High ? "i64.mul_high" : "i64.mul";
  if (ptx::bits_of(instruction.type()) == 16) {
    const bool masks = part == Part::Wide && needs_mask(instruction.operands[1], facts);
    return masks ? "i16.mul_masked" : "i32.mul";
  }
  if (part == Part::High) return "i32.mul_high";
  if (part != Part::Wide) return adds ? "i32.mad" : "i32.mul";
  if (shifts && sees_halves && !adds && !ptx::is_signed(instruction.type())) return "i64.shift";
  if (shifts && !gpu.compiler.balances_integer_pipes) return adds ? "i64.scale_add" : "i64.scale";
  return adds ? "i32.mad_wide" : "i32.mul_wide";
}

Name wide_integer_name(const ptx::Instruction& instruction, const gpu::Description& gpu) {
  switch (instruction.opcode()) {
    case Opcode::Add:
    case Opcode::Sub:
    case Opcode::Addc:
    case Opcode::Subc:
    case Opcode::Neg: return gpu.unit.slot_banks ? "i64.add_across_banks" : "i64.add";
    case Opcode::Min:
    case Opcode::Max:
    case Opcode::Abs: return "i64.min_max";
    case Opcode::Shl:
    case Opcode::Shr: return "i64.shift";
    case Opcode::Popc: return "i64.count_bits";
    case Opcode::Clz:
    case Opcode::Bfind: return "i64.leading_zeros";
    case Opcode::Brev: return "i64.reverse";
    case Opcode::Bfe:
    case Opcode::Bfi: return "i64.bit_field";
    default: return compares(instruction) ? "i64.compare" : "i64.other";
  }
}

bool shifts_by_a_word(const ptx::Instruction& instruction, const Facts& facts) {
  return instruction.opcode() == Opcode::Shl && facts.constant(instruction.operands[2]) == 32;
}

/// Each half of a 64-bit integer is a register, so to choose among halves takes no instruction.
bool only_moves_halves(const ptx::Instruction& instruction, const Facts& facts) {
  if (instruction.opcode() == Opcode::And)
    return facts.constant(instruction.operands[2]) == UINT32_MAX;
  if (instruction.opcode() != Opcode::Or) return shifts_by_a_word(instruction, facts);
  return std::ranges::any_of(instruction.sources(), [&](const ptx::Operand& source) {
    return source.is(Kind::Register) && facts.trailing_zeros(source) >= 32;
  });
}

/// Whether it adds an offset to a pointer of the whole launch, only to make an address.
bool adds_base(const ptx::Instruction& instruction, const Facts& facts) {
  if (instruction.opcode() != Opcode::Add || facts.uniformity(instruction) != Uniform::Nowhere ||
      facts[instruction.operands[0].index].upper_half != UpperHalf::Addresses)
    return false;
  return std::ranges::any_of(instruction.sources(), [&](const ptx::Operand& source) {
    return source.is(Kind::Register) && facts[source.index].parameter != ptx::kNone;
  });
}

Name integer_name(const ptx::Instruction& instruction, const Facts& facts,
                  const gpu::Description& gpu) {
  const Opcode opcode = instruction.opcode();
  if (is_among(opcode, Opcode::Div, Opcode::Rem)) return division_name(instruction, facts);
  if (is_among(opcode, Opcode::Mul, Opcode::Mad, Opcode::Madc))
    return product_name(instruction, facts, gpu);
  if (is_among(opcode, Opcode::Mul24, Opcode::Mad24)) return "i32.mul_24";
  if (is_among(opcode, Opcode::Dp2a, Opcode::Dp4a)) return "i32.dot";
  if (is_wide(instruction.type()) && gpu.compiler.address_bits != 0) {
    if (only_moves_halves(instruction, facts)) return "move.free";
    // LLVM widens a sum of two words by adding them in the upper half, and shifting that down.
    if (opcode == Opcode::Add && facts.trailing_zeros(instruction.operands[1]) >= 32 &&
        facts.trailing_zeros(instruction.operands[2]) >= 32)
      return "i32.add";
    if (gpu.compiler.adds_base && adds_base(instruction, facts)) return "move.free";
  }
  if (is_wide(instruction.type()) && !facts.is_narrowed(instruction, gpu.compiler))
    return wide_integer_name(instruction, gpu);
  if (ptx::bits_of(instruction.type()) == 16 && gpu.compiler.masks_int16) return "i16.masked";
  switch (opcode) {
    case Opcode::Add:
    case Opcode::Sub:
    case Opcode::Addc:
    case Opcode::Neg: return "i32.add";
    case Opcode::Subc: return "i32.add_with_borrow";
    case Opcode::Shl:
      return facts.constant(instruction.operands[2]) ? "i32.shift_by_constant" : "i32.shift";
    case Opcode::Shr:
    case Opcode::Shf: return "i32.shift";
    case Opcode::Min:
    case Opcode::Max: return "i32.min_max";
    case Opcode::Popc:
    case Opcode::Brev:
    case Opcode::Bfind: return "i32.count_bits";
    case Opcode::Clz: return "i32.leading_zeros";
    case Opcode::Bfe:
    case Opcode::Bfi: return "i32.bit_field";
    default: break;
  }
  if (ptx::family_of(opcode) == ptx::Family::Logic) return "i32.logic";
  return compares(instruction) ? "i32.compare" : "i32.other";
}

Name conversion_name(const ptx::Instruction& instruction, const Facts& facts,
                     const gpu::Description& gpu) {
  const ptx::Arithmetic& arithmetic = instruction.effects().arithmetic;
  const Type to = instruction.type(0);
  const Type from = instruction.type(1);
  if (!ptx::is_float(to) && !ptx::is_float(from)) {
    if (arithmetic.saturates) return "convert.saturate";
    if (ptx::bits_of(to) <= ptx::bits_of(from)) return "convert.free";
    if (ptx::bits_of(from) == 32 && facts.is_narrowed(instruction, gpu.compiler))
      return "convert.free";
    const bool masks = ptx::bits_of(from) < 32 && needs_mask(instruction.operands[1], facts);
    return ptx::is_signed(from) || masks ? "convert.extend" : "convert.free";
  }
  if (is_wide(to) || is_wide(from) || !ptx::is_float(to)) return "convert.slow";
  if (to == Type::F32 && from == Type::F32)
    return arithmetic.rounds_to_integer ? "convert.round" : "convert.clamp";
  if (to == Type::F32 && is_half(from)) return "convert.from_half";
  if (ptx::bits_of(from) == 32) return "convert.from_word";
  const ptx::Operand& source = instruction.operands[1];
  const bool is_unpacked = source.is(Kind::Register) && facts[source.index].is_unpacked;
  return is_unpacked ? "convert.from_unpacked" : "convert.slow";
}

Name move_name(const ptx::Instruction& instruction, const Facts& facts,
               const gpu::Description& gpu) {
  const ptx::Operand& target = instruction.operands[0];
  const ptx::Operand& source = instruction.operands[1];
  const bool has_operands = gpu.compiler.constant_operands;
  if (source.is(Kind::Special)) {
    const auto special = static_cast<ptx::Special>(source.index);
    const bool is_id = is_among(special, ptx::Special::Tid, ptx::Special::Ctaid);
    if (gpu.compiler.preloads_ids && (is_id || has_operands)) return "move.free";
    if (facts.uniformity(source) == Uniform::InLaunch)
      return has_operands ? "move.free" : "move.scalar";
    if (has_operands) return "move.register";
    if (special == ptx::Special::Tid) return "move.thread_id";
    return special == ptx::Special::Ctaid && loads_constants(gpu) ? "move.constant" : "move.scalar";
  }
  if (source.is(Kind::Variable)) return has_operands ? "move.free" : "move.variable";
  if (source.is(Kind::Vector)) return is_wide(instruction.type()) ? "move.free" : "move.pack";
  if (!target.is(Kind::Register) || facts[target.index].constant) return "move.free";
  return facts.constant(source) ? "move.register" : "move.free";
}

Name name_of_recipe(const ptx::Instruction& instruction, const Facts& facts,
                    const gpu::Description& gpu) {
  const Type type = instruction.type(instruction.opcode() == Opcode::Set ? 1 : 0);
  if (instruction.kind() == ptx::Class::Product) return "warp.product";
  switch (instruction.opcode()) {
    case Opcode::Mov: return move_name(instruction, facts, gpu);
    case Opcode::Cvt: return conversion_name(instruction, facts, gpu);
    case Opcode::Cvta:
      return instruction.space() == ptx::Space::Global ? "move.free" : "move.register";
    case Opcode::Selp:
    case Opcode::Slct: return is_wide(type) ? "i64.select" : "i32.select";
    case Opcode::Shfl:
    case Opcode::Movmatrix: return "warp.shuffle";
    case Opcode::Redux: return "warp.redux";
    case Opcode::Match: return "warp.match";
    case Opcode::Vote: return "warp.vote";
    case Opcode::Not:
      if (type == Type::Pred) return "move.free";
      break;
    default: break;
  }
  if (type == Type::None) return "warp.other";
  if (type == Type::F64) return fp64_name(instruction, gpu);
  if (is_half(type)) return half_name(instruction);
  return ptx::is_float(type) ? fp32_name(instruction) : integer_name(instruction, facts, gpu);
}

/// Types are those of D, A, B and C, except that an FP16 `wmma` names only D's and C's.
Type factor_type(const ptx::Instruction& product) {
  return product.type(2) != Type::None ? product.type(1) : Type::F16;
}

}  // namespace

Recipe recipe_of(const ptx::Instruction& instruction, const Facts& facts,
                 const gpu::Description& gpu) {
  return recipe_named(name_of_recipe(instruction, facts, gpu), gpu);
}

bool has_slow_path(const ptx::Instruction& instruction, const Facts& facts,
                   const gpu::Description& gpu) {
  if (!instruction.effects().arithmetic.is_slow) return false;
  const Recipe recipe = recipe_of(instruction, facts, gpu);
  return !recipe.empty() && recipe.back().executor == gpu::Executor::Branch;
}

uint32_t matrix_multiply_adds(const ptx::Instruction& instruction) {
  const ptx::Effects& effects = instruction.effects();
  if (effects.kind != ptx::Class::Product || !effects.matrix) return 0;
  const unsigned warps = effects.group == ptx::Group::Products ? kWarpsOfWarpgroup : 1;
  return effects.matrix->multiply_adds() / warps;
}

double matrix_work(const ptx::Instruction& instruction, const gpu::Description& gpu) {
  const Type input = factor_type(instruction);
  const double cost =
      input == Type::F64 ? gpu.compiler.matrix_fp64_cost : ptx::bits_of(input) / 16.0;
  const bool skips = instruction.effects().matrix->is_sparse && gpu.compiler.sparse_matrices;
  return matrix_multiply_adds(instruction) * cost / (skips ? 2 : 1);
}

Bytes shared_operand_bytes(const ptx::Instruction& instruction) {
  const ptx::MatrixShape shape = *instruction.effects().matrix;
  const bool has_a_in_registers = instruction.operands[1].is(Kind::Vector);
  const unsigned a = has_a_in_registers ? 0 : shape.m * shape.k / (shape.is_sparse ? 2 : 1);
  const uint64_t bits = uint64_t{a + shape.n * shape.k} * ptx::bits_of(factor_type(instruction));
  return Bytes(bits / 8 / kWarpsOfWarpgroup);
}

}  // namespace warpglass::lower
