#include "native/jit/meanings.h"

namespace warpglass::native {
namespace {

using llvm::Instruction;
using ptx::Opcode;
using ptx::Type;
namespace Intrinsic = llvm::Intrinsic;

unsigned width_of(llvm::Value* value) { return value->getType()->getScalarSizeInBits(); }

llvm::Value* resize(Builder& b, llvm::Value* value, unsigned bits, bool is_signed = false) {
  return b.CreateIntCast(value, value->getType()->getWithNewBitWidth(bits), is_signed);
}

Meaning binary(Type type, Instruction::BinaryOps operation) {
  return {{type, type},
          [operation](Builder& b, Sources x) { return b.CreateBinOp(operation, x[0], x[1]); }};
}

std::optional<Meaning> product(const ptx::Instruction& instruction) {
  const Type type = instruction.type();
  const unsigned bits = ptx::bits_of(type);
  const bool is_signed = ptx::is_signed(type);
  const bool is_high = instruction.has("hi");
  const bool is_wide = instruction.has("wide");
  if (!has_only(instruction, {"lo", "hi", "wide"})) return std::nullopt;
  Meaning meaning{{type, type}, [=](Builder& b, Sources x) {
                    const unsigned whole = is_high || is_wide ? 2 * bits : bits;
                    llvm::Value* result = b.CreateMul(resize(b, x[0], whole, is_signed),
                                                      resize(b, x[1], whole, is_signed));
                    if (is_high) result = resize(b, b.CreateLShr(result, bits), bits);
                    return x.size() == 3 ? b.CreateAdd(result, x[2]) : result;
                  }};
  if (instruction.opcode() == Opcode::Mad)
    meaning.sources.push_back(!is_wide ? type : bits == 32 ? Type::B64 : Type::B32);
  meaning.widened_sources = is_wide && bits == 32 ? 2 : 0;
  return meaning;
}

/// Division by zero gives all ones, and the least integer over -1 gives itself.
llvm::Value* divide(Builder& b, llvm::Value* dividend, llvm::Value* divisor, bool is_signed,
                    bool wants_remainder) {
  llvm::Value* const is_zero = b.CreateIsNull(divisor);
  llvm::Value* const negates = b.CreateICmpEQ(divisor, integer_like(divisor, is_signed ? -1 : 0));
  llvm::Value* const safe =
      b.CreateSelect(b.CreateOr(is_zero, negates), integer_like(divisor, 1), divisor);
  llvm::Value* quotient = nullptr;
  if (safe->getType()->isVectorTy() && !llvm::isa<llvm::Constant>(safe) && width_of(safe) <= 32) {
    // Hosts divide vectors only in floating point, and a double is precise enough for 32 bits.
    llvm::Type* const real = safe->getType()->getWithNewType(b.getDoubleTy());
    const auto to_real = is_signed ? Instruction::SIToFP : Instruction::UIToFP;
    quotient = b.CreateCast(
        is_signed ? Instruction::FPToSI : Instruction::FPToUI,
        b.CreateFDiv(b.CreateCast(to_real, dividend, real), b.CreateCast(to_real, safe, real)),
        safe->getType());
  } else {
    quotient = is_signed ? b.CreateSDiv(dividend, safe) : b.CreateUDiv(dividend, safe);
  }
  if (is_signed) quotient = b.CreateSelect(negates, b.CreateNeg(dividend), quotient);
  llvm::Value* const result =
      wants_remainder ? b.CreateSub(dividend, b.CreateMul(quotient, divisor)) : quotient;
  return b.CreateSelect(is_zero, integer_like(result, -1), result);
}

/// A count past the width shifts everything out.
llvm::Value* shift(Builder& b, Instruction::BinaryOps operation, llvm::Value* value,
                   llvm::Value* count) {
  llvm::Value* const most = integer_like(count, width_of(value) - 1);
  llvm::Value* const fits = b.CreateICmpULE(count, most);
  llvm::Value* const shifted = b.CreateBinOp(
      operation, value, resize(b, b.CreateSelect(fits, count, most), width_of(value)));
  return operation == Instruction::AShr ? shifted
                                        : b.CreateSelect(fits, shifted, integer_like(value, 0));
}

Meaning shifting(Type type, Instruction::BinaryOps operation) {
  return {{type, Type::U32},
          [operation](Builder& b, Sources x) { return shift(b, operation, x[0], x[1]); }};
}

Meaning funnel_shift(bool to_left, bool clamps) {
  return {{Type::B32, Type::B32, Type::U32}, [=](Builder& b, Sources x) -> llvm::Value* {
            llvm::Value* const shifted = b.CreateIntrinsic(
                to_left ? Intrinsic::fshl : Intrinsic::fshr, {x[0]->getType()}, {x[1], x[0], x[2]});
            if (!clamps) return shifted;
            return b.CreateSelect(b.CreateICmpULT(x[2], integer_like(x[2], 32)), shifted,
                                  x[to_left ? 0 : 1]);
          }};
}

Meaning truth_table(uint64_t table) {
  return {{Type::B32, Type::B32, Type::B32, Type::B32}, [table](Builder& b, Sources x) {
            llvm::Value* result = integer_like(x[0], 0);
            for (unsigned row = 0; row < 8; ++row) {
              if ((table >> row & 1) == 0) continue;
              const auto input = [&](unsigned index) {
                return (row >> (2 - index) & 1) != 0 ? x[index] : b.CreateNot(x[index]);
              };
              result = b.CreateOr(result, b.CreateAnd(b.CreateAnd(input(0), input(1)), input(2)));
            }
            return result;
          }};
}

/// `prmt` with a constant selector, which nvcc uses to pack and unpack bytes.
Meaning byte_permutation(uint64_t selector) {
  return {{Type::B32, Type::B32, Type::B32}, [selector](Builder& b, Sources x) {
            llvm::Value* result = integer_like(x[0], 0);
            for (uint64_t place = 0; place < 4; ++place) {
              const uint64_t choice = selector >> (4 * place);
              llvm::Value* const at_top = b.CreateShl(x[choice >> 2 & 1], 24 - 8 * (choice & 3));
              llvm::Value* const byte =
                  b.CreateLShr((choice & 8) != 0 ? b.CreateAShr(at_top, 31) : at_top, 24);
              result = b.CreateOr(result, b.CreateShl(byte, 8 * place));
            }
            return result;
          }};
}

Meaning unsigned_field(Type type) {
  return {{type, Type::U32, Type::U32}, [](Builder& b, Sources x) {
            llvm::Value* const beyond =
                shift(b, Instruction::Shl, integer_like(x[0], -1), b.CreateAnd(x[2], 0xff));
            return b.CreateAnd(shift(b, Instruction::LShr, x[0], b.CreateAnd(x[1], 0xff)),
                               b.CreateNot(beyond));
          }};
}

Meaning find_leading_bit(Type type, bool as_shift) {
  return {{type}, [=](Builder& b, Sources x) {
            const unsigned top = ptx::bits_of(type) - 1;
            llvm::Value* const bits =
                ptx::is_signed(type) ? b.CreateXor(x[0], b.CreateAShr(x[0], top)) : x[0];
            llvm::Value* const zeros =
                resize(b, b.CreateBinaryIntrinsic(Intrinsic::ctlz, bits, b.getFalse()), 32);
            return b.CreateSelect(b.CreateIsNull(bits), integer_like(zeros, -1),
                                  as_shift ? zeros : b.CreateSub(integer_like(zeros, top), zeros));
          }};
}

Meaning dot_product(bool first_is_signed, bool second_is_signed) {
  return {{Type::B32, Type::B32, Type::B32}, [=](Builder& b, Sources x) {
            llvm::Value* sum = x[2];
            for (uint64_t place = 0; place < 4; ++place) {
              const auto byte = [&](llvm::Value* word, bool is_signed) {
                return resize(b, resize(b, b.CreateLShr(word, 8 * place), 8), 32, is_signed);
              };
              sum = b.CreateAdd(
                  sum, b.CreateMul(byte(x[0], first_is_signed), byte(x[1], second_is_signed)));
            }
            return sum;
          }};
}

}  // namespace

std::optional<Meaning> integer_meaning(const ptx::Instruction& instruction) {
  const Opcode opcode = instruction.opcode();
  const Type type = instruction.type();
  const bool is_signed = ptx::is_signed(type);
  if (opcode == Opcode::Mul || opcode == Opcode::Mad) return product(instruction);
  if (opcode == Opcode::Shf) return funnel_shift(instruction.has("l"), instruction.has("clamp"));
  if (opcode == Opcode::Bfind) return find_leading_bit(type, instruction.has("shiftamt"));
  if (!has_only(instruction, {})) return std::nullopt;
  const ptx::Operand& last = instruction.operands.back();
  switch (opcode) {
    case Opcode::Add: return binary(type, Instruction::Add);
    case Opcode::Sub: return binary(type, Instruction::Sub);
    case Opcode::And: return binary(type, Instruction::And);
    case Opcode::Or: return binary(type, Instruction::Or);
    case Opcode::Xor: return binary(type, Instruction::Xor);
    case Opcode::Shl: return shifting(type, Instruction::Shl);
    case Opcode::Shr: return shifting(type, is_signed ? Instruction::AShr : Instruction::LShr);
    case Opcode::Not:
      return Meaning{{type}, [](Builder& b, Sources x) { return b.CreateNot(x[0]); }};
    case Opcode::Neg:
      return Meaning{{type}, [](Builder& b, Sources x) { return b.CreateNeg(x[0]); }};
    case Opcode::Abs:
      return Meaning{{type}, [](Builder& b, Sources x) {
                       return b.CreateBinaryIntrinsic(Intrinsic::abs, x[0], b.getFalse());
                     }};
    case Opcode::Min:
    case Opcode::Max: {
      const Intrinsic::ID extreme = opcode == Opcode::Min
                                        ? (is_signed ? Intrinsic::smin : Intrinsic::umin)
                                        : (is_signed ? Intrinsic::smax : Intrinsic::umax);
      return Meaning{{type, type}, [extreme](Builder& b, Sources x) {
                       return b.CreateBinaryIntrinsic(extreme, x[0], x[1]);
                     }};
    }
    case Opcode::Div:
    case Opcode::Rem:
      return Meaning{{type, type}, [=](Builder& b, Sources x) {
                       return divide(b, x[0], x[1], is_signed, opcode == Opcode::Rem);
                     }};
    case Opcode::Popc:
      return Meaning{{type}, [](Builder& b, Sources x) {
                       return resize(b, b.CreateUnaryIntrinsic(Intrinsic::ctpop, x[0]), 32);
                     }};
    case Opcode::Clz:
      return Meaning{{type}, [](Builder& b, Sources x) {
                       return resize(
                           b, b.CreateBinaryIntrinsic(Intrinsic::ctlz, x[0], b.getFalse()), 32);
                     }};
    case Opcode::Brev:
      return Meaning{{type}, [](Builder& b, Sources x) {
                       return b.CreateUnaryIntrinsic(Intrinsic::bitreverse, x[0]);
                     }};
    case Opcode::Dp4a: return dot_product(is_signed, ptx::is_signed(instruction.type(1)));
    case Opcode::Lop3: return truth_table(last.value);
    case Opcode::Bfe: return type == Type::U32 ? std::optional(unsigned_field(type)) : std::nullopt;
    case Opcode::Prmt:
      return last.is_literal() ? std::optional(byte_permutation(last.value)) : std::nullopt;
    default: return std::nullopt;
  }
}

}  // namespace warpglass::native
