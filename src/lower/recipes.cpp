#include "lower/recipes.h"

#include <algorithm>
#include <bit>
#include <charconv>

// The long sequences have the length, mix and depth of those in ptxas listings.

namespace warpglass::lower {
namespace {

using ptx::Opcode;
using ptx::Type;
using Kind = ptx::Operand::Kind;

bool is_wide(Type type) { return ptx::bits_of(type) == 64; }

bool is_fast(const ptx::Instruction& instruction) {
  return instruction.has("approx") || instruction.has("full");
}

/// Without `.ftz`, a special function scales a subnormal operand before and after.
Recipe special_function(const ptx::Instruction& instruction) {
  return instruction.has("ftz") || is_half(instruction.type()) ? "s" : "p f s f";
}

Recipe fp64_recipe(const ptx::Instruction& instruction, const gpu::Description& gpu) {
  switch (instruction.opcode()) {
    case Opcode::Neg:
    case Opcode::Abs: return "";
    case Opcode::Div: return "sa d d d d d d d d f i iuub";
    case Opcode::Rcp: return is_fast(instruction) ? "sa" : "sa di d d d duub";
    case Opcode::Sqrt: return "sai daa di dd d da d duub";
    case Opcode::Rsqrt: return instruction.has("ftz") ? "sa" : "sa di d dd duub";
    case Opcode::Min:
    case Opcode::Max: return "d iii";
    case Opcode::Copysign: return "i";
    case Opcode::Fma: return gpu.compiler.fuses_fp64 || !instruction.is_contracted ? "d" : "d d";
    default: return "d";
  }
}

Recipe fp32_recipe(const ptx::Instruction& instruction) {
  switch (instruction.opcode()) {
    case Opcode::Neg:
    case Opcode::Abs: return "";
    case Opcode::Div:
      if (!is_fast(instruction)) return "ssa f f f f fuub";
      return instruction.has("ftz") && instruction.has("approx") ? "s f" : "p ff s f";
    case Opcode::Rcp:
      return is_fast(instruction) ? special_function(instruction) : "a i p su f f fuub";
    case Opcode::Sqrt:
      return is_fast(instruction) ? special_function(instruction) : "sa pu u ff f fb";
    case Opcode::Rsqrt:
    case Opcode::Ex2:
    case Opcode::Lg2: return special_function(instruction);
    case Opcode::Sin:
    case Opcode::Cos: return "f s";
    case Opcode::Tanh: return "s";
    case Opcode::Add:
    case Opcode::Sub:
    case Opcode::Mul:
    case Opcode::Mad:
    case Opcode::Fma: return "f";
    default: return "i";
  }
}

Recipe half_recipe(const ptx::Instruction& instruction) {
  switch (instruction.opcode()) {
    case Opcode::Neg:
    case Opcode::Abs: return "";
    case Opcode::Ex2:
    case Opcode::Tanh: return ptx::bits_of(instruction.type()) == 32 ? "ss i" : "s";
    default: return "h";
  }
}

/// A narrow value sits in a whole register, whose upper bits only a load is sure to have cleared.
bool needs_mask(const ptx::Operand& operand, const Facts& facts) {
  if (!operand.is(Kind::Register)) return false;
  const RegisterFacts& known = facts[operand.index];
  return known.is_unpacked || !(known.is_loaded || known.constant);
}

Recipe division_recipe(const ptx::Instruction& instruction, const Facts& facts) {
  const bool wide = is_wide(instruction.type());
  const bool is_signed = ptx::is_signed(instruction.type());
  if (const auto divisor = facts.constant(instruction.operands[2])) {
    if (std::has_single_bit<uint64_t>(*divisor) && !is_signed) return wide ? "ii" : "i";
    return wide ? "ww ww ai ii wm aa" : "g i i m";
  }
  if (wide) {
    return "aaaa u c s a c w mma ga wm gg aa wa mm ga wm gg aa ga wm gg a wa ma mia ai aaa iiii "
           "iaa iii iiiib";
  }
  return is_signed ? "ii c s a ca m g g ai m p aa p ai ii" : "cai s a ca m g g a m p aa p a i";
}

Recipe multiply_recipe(const ptx::Instruction& instruction, const Facts& facts,
                       const gpu::Description& gpu) {
  const auto factor = facts.constant(instruction.operands[2]);
  const bool shifts = factor && std::has_single_bit<uint64_t>(*factor);
  if (is_wide(instruction.type())) return instruction.has("hi") ? "ww wa wa" : "mw m a";
  if (ptx::bits_of(instruction.type()) == 16)
    return instruction.has("wide") && needs_mask(instruction.operands[1], facts) ? "i m" : "m";
  if (instruction.has("wide")) return shifts && !gpu.compiler.balances_integer_pipes ? "i" : "w";
  return instruction.has("hi") ? "g" : "m";
}

Recipe wide_integer_recipe(const ptx::Instruction& instruction, const gpu::Description& gpu) {
  switch (instruction.opcode()) {
    case Opcode::Add:
    case Opcode::Sub:
    case Opcode::Addc:
    case Opcode::Subc:
    case Opcode::Neg:
      // With write banks the carry is a value of its own, and must move to the high half's bank.
      return gpu.unit.slot_banks ? "iii i i" : "i a";
    case Opcode::Setp:
    case Opcode::Set: return "i i";
    case Opcode::Min:
    case Opcode::Max:
    case Opcode::Abs: return "i i ii";
    case Opcode::Popc: return "cc a";
    case Opcode::Clz:
    case Opcode::Bfind: return "cci a i";
    case Opcode::Brev: return "cc";
    case Opcode::Bfe:
    case Opcode::Bfi: return "ii ii";
    default: return "ii";
  }
}

Recipe integer_recipe(const ptx::Instruction& instruction, const Facts& facts,
                      const gpu::Description& gpu) {
  switch (instruction.opcode()) {
    case Opcode::Div:
    case Opcode::Rem: return division_recipe(instruction, facts);
    case Opcode::Mul:
    case Opcode::Mad:
    case Opcode::Madc: return multiply_recipe(instruction, facts, gpu);
    case Opcode::Mul24:
    case Opcode::Mad24: return "a";
    case Opcode::Dp2a:
    case Opcode::Dp4a: return "m";
    default: break;
  }
  if (is_wide(instruction.type())) return wide_integer_recipe(instruction, gpu);
  if (ptx::bits_of(instruction.type()) == 16 && gpu.compiler.masks_int16) return "i i";
  switch (instruction.opcode()) {
    case Opcode::Add:
    case Opcode::Sub:
    case Opcode::Addc:
    case Opcode::Neg: return "a";
    case Opcode::Shl: return facts.constant(instruction.operands[2]) ? "a" : "i";
    case Opcode::Popc:
    case Opcode::Brev:
    case Opcode::Bfind: return "c";
    case Opcode::Clz: return "c a";
    case Opcode::Bfe:
    case Opcode::Bfi: return "i i";
    default: return "i";
  }
}

Recipe conversion_recipe(const ptx::Instruction& instruction, const Facts& facts) {
  const Type to = instruction.type(0);
  const Type from = instruction.type(1);
  if (!ptx::is_float(to) && !ptx::is_float(from)) {
    if (instruction.has("sat")) return "i i";
    if (ptx::bits_of(to) <= ptx::bits_of(from)) return "";
    const bool masks = ptx::bits_of(from) < 32 && needs_mask(instruction.operands[1], facts);
    return ptx::is_signed(from) || masks ? "i" : "";
  }
  if (is_wide(to) || is_wide(from) || !ptx::is_float(to)) return "c";
  if (to == Type::F32 && from == Type::F32) {
    const bool rounds = std::ranges::any_of(instruction.mnemonic->modifiers,
                                            [](const auto& word) { return word.ends_with('i'); });
    return rounds ? "c" : "f";
  }
  if (to == Type::F32 && is_half(from)) return "h";
  if (ptx::bits_of(from) == 32) return "i";
  const ptx::Operand& source = instruction.operands[1];
  return source.is(Kind::Register) && facts[source.index].is_unpacked ? "i i" : "c";
}

Recipe move_recipe(const ptx::Instruction& instruction, const Facts& facts,
                   const gpu::Description& gpu) {
  const ptx::Operand& target = instruction.operands[0];
  const ptx::Operand& source = instruction.operands[1];
  const Recipe from_constant_bank = gpu.compiler.constant_operands ? "" : "u";
  if (source.is(Kind::Special)) {
    if (facts.scope(source) == Scope::Launch) return from_constant_bank;
    if (gpu.compiler.constant_operands) return "a";
    if (source.index == static_cast<uint32_t>(ptx::Special::Tid)) return "x";
    const bool is_block = source.index == static_cast<uint32_t>(ptx::Special::Ctaid);
    return is_block && loads_constants(gpu) ? "k" : "u";
  }
  if (source.is(Kind::Variable)) return gpu.compiler.constant_operands ? "" : "uu";
  if (source.is(Kind::Vector)) return is_wide(instruction.type()) ? "" : "i";
  if (!target.is(Kind::Register) || facts[target.index].constant) return "";
  return facts.constant(source) ? "a" : "";
}

}  // namespace

Recipe recipe_of(const ptx::Instruction& instruction, const Facts& facts,
                 const gpu::Description& gpu) {
  const Type type = instruction.type(instruction.opcode() == Opcode::Set ? 1 : 0);
  switch (instruction.opcode()) {
    case Opcode::Mov: return move_recipe(instruction, facts, gpu);
    case Opcode::Cvt: return conversion_recipe(instruction, facts);
    case Opcode::Cvta: return instruction.mnemonic->space == ptx::Space::Global ? "" : "a";
    case Opcode::Selp:
    case Opcode::Slct: return is_wide(type) ? "ii" : "i";
    case Opcode::Shfl:
    case Opcode::Movmatrix: return "x";
    case Opcode::Redux: return "x u a";
    case Opcode::Match: return "x x";
    case Opcode::Vote: return "i";
    case Opcode::Mma:
    case Opcode::Wmma: return "t";
    case Opcode::Not:
      if (type == Type::Pred) return "";
      break;
    default: break;
  }
  if (type == Type::None) return "u";
  if (type == Type::F64) return fp64_recipe(instruction, gpu);
  if (is_half(type)) return half_recipe(instruction);
  return ptx::is_float(type) ? fp32_recipe(instruction) : integer_recipe(instruction, facts, gpu);
}

bool has_slow_path(const ptx::Instruction& instruction, const Facts& facts,
                   const gpu::Description& gpu) {
  const Opcode opcode = instruction.opcode();
  const bool may_have = opcode == Opcode::Div || opcode == Opcode::Rem || opcode == Opcode::Rcp ||
                        opcode == Opcode::Sqrt || opcode == Opcode::Rsqrt;
  return may_have && recipe_of(instruction, facts, gpu).ends_with('b');
}

uint32_t matrix_multiply_adds(const ptx::Instruction& instruction) {
  const Opcode opcode = instruction.opcode();
  if (opcode != Opcode::Mma && !(opcode == Opcode::Wmma && instruction.has("mma"))) return 0;
  for (const std::string& word : instruction.mnemonic->modifiers) {
    // A shape is spelled like m16n8k16.
    uint32_t product = 1;
    unsigned dimensions = 0;
    for (const char* at = word.data(); at < word.data() + word.size(); ++dimensions) {
      uint16_t extent = 0;
      const auto [rest, error] = std::from_chars(at + 1, word.data() + word.size(), extent);
      if (error != std::errc()) break;
      product *= extent;
      at = rest;
    }
    if (dimensions == 3) return product;
  }
  return 0;
}

double matrix_work(const ptx::Instruction& instruction, const gpu::Description& gpu) {
  const std::vector<Type>& types = instruction.mnemonic->types;
  // Types are those of D, A, B and C, except that an FP16 `wmma` names only D's and C's.
  const Type input = types.size() > 2 ? types[1] : Type::F16;
  constexpr double kFp64Cost = 16;
  const double cost = input == Type::F64 ? kFp64Cost : ptx::bits_of(input) / 16.0;
  const bool is_sparse = std::ranges::any_of(
      instruction.mnemonic->modifiers, [](const auto& word) { return word.starts_with("sp"); });
  return matrix_multiply_adds(instruction) * cost /
         (is_sparse && gpu.compiler.sparse_matrices ? 2 : 1);
}

}  // namespace warpglass::lower
