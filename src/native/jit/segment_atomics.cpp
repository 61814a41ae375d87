// The atomics of a segment. exec/arithmetic/atomic_update.cpp has the same meanings.

#include "exec/arithmetic/float_formats.h"
#include "native/jit/segment.h"

namespace warpglass::native {

using Kind = ptx::Operand::Kind;
using ptx::Space;

namespace {

/// Generates a loop over the lanes of a mask, from the lowest up.
void for_each_lane(Workshop& shop, llvm::Value* mask,
                   llvm::function_ref<void(llvm::Value*)> generate) {
  Builder& builder = shop.builder;
  llvm::Value* const all = shop.values.bits_of(mask);
  llvm::BasicBlock* const before = builder.GetInsertBlock();
  llvm::BasicBlock* const loop = shop.new_block("each_lane");
  llvm::BasicBlock* const after = shop.new_block("lanes_done");
  builder.CreateCondBr(builder.CreateIsNotNull(all), loop, after);
  builder.SetInsertPoint(loop);
  llvm::PHINode* const rest = builder.CreatePHI(all->getType(), 2);
  generate(builder.CreateZExt(
      builder.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, rest, builder.getTrue()),
      builder.getInt64Ty()));
  llvm::Value* const remaining =
      builder.CreateAnd(rest, builder.CreateSub(rest, builder.getInt32(1)));
  rest->addIncoming(all, before);
  rest->addIncoming(remaining, builder.GetInsertBlock());
  builder.CreateCondBr(builder.CreateIsNotNull(remaining), loop, after);
  builder.SetInsertPoint(after);
}

llvm::Value* is_nan(Builder& builder, llvm::Value* real) {
  return builder.CreateFCmpUNO(real, real);
}

llvm::Value* add_singles(Builder& builder, llvm::Value* old, llvm::Value* operand, Space space) {
  const auto flushed = [&](llvm::Value* bits) {
    if (space == Space::Shared) return bits;
    return builder.CreateSelect(builder.CreateIsNull(builder.CreateAnd(bits, 0x7f80'0000)),
                                builder.CreateAnd(bits, 0x8000'0000), bits);
  };
  llvm::Value* const sum =
      builder.CreateFAdd(builder.CreateBitCast(flushed(old), builder.getFloatTy()),
                         builder.CreateBitCast(flushed(operand), builder.getFloatTy()));
  return builder.CreateSelect(is_nan(builder, sum), builder.getInt32(0x7fff'ffff),
                              flushed(builder.CreateBitCast(sum, builder.getInt32Ty())));
}

llvm::Value* add_doubles(Builder& builder, llvm::Value* old, llvm::Value* operand, Space space) {
  constexpr uint64_t kQuiet = uint64_t{1} << 51;
  llvm::Value* const a = builder.CreateBitCast(old, builder.getDoubleTy());
  llvm::Value* const b = builder.CreateBitCast(operand, builder.getDoubleTy());
  llvm::Value* const sum = builder.CreateFAdd(a, b);
  llvm::Value* const invalid = builder.getInt64(exec::arithmetic::kInvalidDouble);
  const auto either = [&](llvm::Value* real, llvm::Value* bits, llvm::Value* otherwise) {
    return builder.CreateSelect(is_nan(builder, real), bits, otherwise);
  };
  llvm::Value* const nan =
      space == Space::Shared ? builder.CreateOr(either(a, old, either(b, operand, invalid)), kQuiet)
                             : either(b, operand, either(a, old, invalid));
  return either(sum, nan, builder.CreateBitCast(sum, builder.getInt64Ty()));
}

llvm::Value* updated(Builder& builder, const ptx::Instruction& atomic, Space space,
                     llvm::Value* old, llvm::Value* operand, llvm::Value* replacement) {
  using llvm::Intrinsic::smax, llvm::Intrinsic::smin, llvm::Intrinsic::umax, llvm::Intrinsic::umin;
  const bool is_signed = ptx::is_signed(atomic.type());
  llvm::Value* const zero = llvm::ConstantInt::get(old->getType(), 0);
  llvm::Value* const one = llvm::ConstantInt::get(old->getType(), 1);
  if (atomic.has("exch")) return operand;
  if (atomic.has("cas"))
    return builder.CreateSelect(builder.CreateICmpEQ(old, operand), replacement, old);
  if (atomic.type() == ptx::Type::F32) return add_singles(builder, old, operand, space);
  if (atomic.type() == ptx::Type::F64) return add_doubles(builder, old, operand, space);
  if (atomic.has("add")) return builder.CreateAdd(old, operand);
  if (atomic.has("and")) return builder.CreateAnd(old, operand);
  if (atomic.has("or")) return builder.CreateOr(old, operand);
  if (atomic.has("xor")) return builder.CreateXor(old, operand);
  if (atomic.has("min"))
    return builder.CreateBinaryIntrinsic(is_signed ? smin : umin, old, operand);
  if (atomic.has("max"))
    return builder.CreateBinaryIntrinsic(is_signed ? smax : umax, old, operand);
  if (atomic.has("inc")) {
    return builder.CreateSelect(builder.CreateICmpUGE(old, operand), zero,
                                builder.CreateAdd(old, one));
  }
  return builder.CreateSelect(
      builder.CreateOr(builder.CreateIsNull(old), builder.CreateICmpUGT(old, operand)), operand,
      builder.CreateSub(old, one));
}

/// Returns the old value. It writes nothing that would change nothing.
llvm::Value* swap_until_done(Workshop& shop, llvm::Value* target, llvm::Type* type,
                             llvm::function_ref<llvm::Value*(llvm::Value*)> update) {
  constexpr auto kOrder = llvm::AtomicOrdering::SequentiallyConsistent;
  Builder& builder = shop.builder;
  llvm::BasicBlock* const look = shop.new_block("look");
  llvm::BasicBlock* const swap = shop.new_block("swap");
  llvm::BasicBlock* const done = shop.new_block("swapped");
  builder.CreateBr(look);
  builder.SetInsertPoint(look);
  llvm::LoadInst* const old = builder.CreateLoad(type, target);
  old->setAtomic(kOrder);
  llvm::Value* const next = update(old);
  builder.CreateCondBr(builder.CreateICmpEQ(next, old), done, swap);
  builder.SetInsertPoint(swap);
  llvm::Value* const outcome = builder.CreateAtomicCmpXchg(target, old, next, {}, kOrder, kOrder);
  shop.branch_unless_rare(builder.CreateExtractValue(outcome, 1), done, look);
  builder.SetInsertPoint(done);
  return old;
}

}  // namespace

void Segment::defer_sum(llvm::Value* total, llvm::Value* addend) {
  llvm::Type* const word = addend->getType();
  llvm::Value* const index = builder_.CreateAnd(
      builder_.CreateLShr(builder_.CreatePtrToInt(total, builder_.getInt64Ty()), 2),
      kDeferredSums - 1);
  llvm::Value* const entry =
      builder_.CreatePtrAdd(shop_.pointer_member(offsetof(Context, deferred_sums)),
                            builder_.CreateMul(index, builder_.getInt64(sizeof(DeferredSum))));
  llvm::Value* const sum = shop_.advance(entry, offsetof(DeferredSum, sum));
  llvm::Value* const occupant = builder_.CreateLoad(total->getType(), entry);
  llvm::BasicBlock* const evict = shop_.new_block("evict");
  llvm::BasicBlock* const add = shop_.new_block("add");
  builder_.CreateCondBr(builder_.CreateICmpEQ(occupant, total), add, evict);
  builder_.SetInsertPoint(evict);
  builder_.CreateAtomicRMW(llvm::AtomicRMWInst::Add, occupant, builder_.CreateLoad(word, sum), {},
                           llvm::AtomicOrdering::Monotonic);
  builder_.CreateStore(total, entry);
  builder_.CreateStore(builder_.getInt32(0), sum);
  builder_.CreateBr(add);
  builder_.SetInsertPoint(add);
  builder_.CreateStore(builder_.CreateAdd(builder_.CreateLoad(word, sum), addend), sum);
}

llvm::Value* Segment::update_at(llvm::Value* target, llvm::Value* operand,
                                llvm::Value* replacement) {
  const auto update = [&](llvm::Value* old) {
    return updated(builder_, instruction(), step().space, old, operand, replacement);
  };
  if (step().space == Space::Shared) {
    llvm::Value* const old = builder_.CreateLoad(operand->getType(), target);
    builder_.CreateStore(update(old), target);
    return old;
  }
  if (step().may_be_deferred) {
    defer_sum(target, operand);
    return nullptr;
  }
  if (instruction().has("add") && !ptx::is_float(instruction().type())) {
    return builder_.CreateAtomicRMW(llvm::AtomicRMWInst::Add, target, operand, {},
                                    llvm::AtomicOrdering::SequentiallyConsistent);
  }
  return swap_until_done(shop_, target, operand->getType(), update);
}

void Segment::update_atomically() {
  const bool has_result = instruction().has_destination();
  const exec::Width width = exec::width_of(instruction().type());
  llvm::Type* const element = values_.element_type(width);
  work_in(false);
  llvm::Value* const executing = executing_lanes();
  const Places places = locate(exec::lane_bytes(width), false, executing);
  work_in(true);
  has_effects_ = true;

  // The lanes take turns, over copies of their places and operands.
  const LanePlaces where = lane_places(places);
  const Value operand = read(instruction().operands[has_result ? 2 : 1], width);
  const bool is_uniform = operand.shape.is_flat() && operand.parts.size() == 1;
  const ptx::Operand& result = instruction().operands[0];
  const bool result_is_read = has_result && result.members()[0].is(Kind::Register) &&
                              plan_.registers[result.members()[0].index].is_read;
  builder_.CreateAlignedStore(where.offsets, shop_.scratch(0), llvm::Align(1));
  if (!is_uniform)
    builder_.CreateAlignedStore(values_.expand(operand), shop_.scratch(1), llvm::Align(1));
  const bool compares = instruction().has("cas");
  if (compares) {
    builder_.CreateAlignedStore(values_.expand(read(instruction().operands[3], width)),
                                shop_.scratch(3), llvm::Align(1));
  }

  const auto take_turn = [&](llvm::Value* lane) {
    const auto own = [&](llvm::Type* type, size_t index) {
      return builder_.CreateLoad(type, builder_.CreateGEP(type, shop_.scratch(index), lane));
    };
    llvm::Value* const old = update_at(
        builder_.CreatePtrAdd(where.base, own(where.offsets->getType()->getScalarType(), 0)),
        is_uniform ? operand.base(0) : own(element, 1), compares ? own(element, 3) : nullptr);
    if (result_is_read)
      builder_.CreateStore(old, builder_.CreateGEP(element, shop_.scratch(2), lane));
  };
  const auto in_a_loop = [&] { for_each_lane(shop_, executing, take_turn); };
  if (step().space == Space::Shared && instruction().has("add") &&
      !ptx::is_float(instruction().type())) {
    // Here a turn is so short that the loop would double it.
    shop_.by_fullness(
        executing,
        [&] {
          for (unsigned lane = 0; lane < exec::kWarpSize; ++lane)
            take_turn(builder_.getInt64(lane));
        },
        in_a_loop);
  } else {
    in_a_loop();
  }
  if (result_is_read) write(result, values_.load(shop_.scratch(2), Shape::per_lane(), width));
}

}  // namespace warpglass::native
