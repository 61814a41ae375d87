// The instructions of a segment that touch no memory.

#include "exec/movement/special_registers.h"
#include "native/jit/segment.h"

namespace warpglass::native {
namespace {

using exec::kWarpSize;
using exec::Width;
using exec::movement::ShuffleMode;
using ptx::Special;
using ptx::Type;

llvm::Value* to_type(Builder& builder, llvm::Value* bits, Type type) {
  llvm::Type* const stored = bits->getType();
  if (type == Type::F32)
    return builder.CreateBitCast(bits, stored->getWithNewType(builder.getFloatTy()));
  if (type == Type::F64)
    return builder.CreateBitCast(bits, stored->getWithNewType(builder.getDoubleTy()));
  return builder.CreateTrunc(bits, stored->getWithNewBitWidth(ptx::bits_of(type)));
}

llvm::Value* to_bits(Builder& builder, llvm::Value* value) {
  llvm::Type* const type = value->getType();
  return builder.CreateBitCast(
      value, type->getWithNewType(builder.getIntNTy(type->getScalarSizeInBits())));
}

}  // namespace

/// The plan gives a result a stride only where applying the meaning to the bases gives its bases.
Value Segment::apply(const Meaning& meaning) {
  Value result{.shape = step().result};
  std::vector<Value> sources;
  for (const ptx::Operand& operand : std::span(instruction().operands).subspan(1)) {
    for (const ptx::Operand& member : operand.members()) {
      const Type type = meaning.sources[sources.size()];
      Value source = read(member, exec::width_of(type));
      if (meaning.passes_nan_on && !instruction().is_guarded()) {
        std::erase_if(open_nans_, [&](const Value& open) { return open.parts == source.parts; });
      }
      if (result.shape.is_per_lane()) source = Value::per_lane(values_.expand(source));
      if (sources.size() < meaning.widened_sources)
        source = values_.widen(source, ptx::is_signed(type));
      sources.push_back(std::move(source));
    }
  }
  for (unsigned row = 0; row < result.shape.base_count(plan_.rows); ++row) {
    llvm::SmallVector<llvm::Value*, 4> typed;
    llvm::Value* room = nullptr;
    for (size_t i = 0; i < sources.size(); ++i) {
      llvm::Value* const base = sources[i].base(row);
      typed.push_back(i < meaning.widened_sources ? base
                                                  : to_type(builder_, base, meaning.sources[i]));
      if (!sources[i].rooms.empty()) room = sources[i].room(row);
    }
    result.parts.push_back(to_bits(builder_, meaning.emit(builder_, typed)));
    if (result.shape.wrap != 0) result.rooms.push_back(room);
  }
  if (meaning.leaves_nan_open) open_nans_.push_back(result);
  return result;
}

/// The lanes of a row that counts up, as in `i < n`, split at one point, which scalar code finds.
bool Segment::compare_by_rows() {
  using Predicate = llvm::CmpInst::Predicate;
  const auto& operands = instruction().operands;
  if (instruction().opcode() != ptx::Opcode::Setp || ptx::is_float(instruction().type()) ||
      ptx::bits_of(instruction().type()) != 32)
    return false;
  // Such a row starts on a multiple of its width, so that it cannot wrap around.
  const auto counts_up = [&](const ptx::Operand& operand) {
    const Shape shape = plan_.shape_of(operand);
    return !shape.is_per_lane() && shape.stride == 1 && shape.wrap == 0 &&
           shape.zero_bits >= std::countr_zero(plan_.rows.width);
  };
  const size_t counter = counts_up(operands[1]) ? 1 : 2;
  if (!counts_up(operands[counter]) || !plan_.shape_of(operands[3 - counter]).is_flat())
    return false;
  Predicate relation = *relation_of(instruction());
  if (counter == 2) relation = llvm::CmpInst::getSwappedPredicate(relation);

  const Value first = read(operands[counter], Width::Bits32);
  const Value bound = read(operands[3 - counter], Width::Bits32);
  const auto widen = [&](llvm::Value* value) {
    return builder_.CreateIntCast(value, builder_.getInt64Ty(), llvm::CmpInst::isSigned(relation));
  };
  const auto lowest_lanes = [&](llvm::Value* count) {
    count = builder_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, count, builder_.getInt64(0));
    count = builder_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, count,
                                           builder_.getInt64(plan_.rows.width));
    return builder_.CreateNot(builder_.CreateShl(builder_.getInt64(-1), count));
  };
  llvm::Value* bits = builder_.getInt64(0);
  for (unsigned row = 0; row < plan_.rows.count; ++row) {
    llvm::Value* const gap = builder_.CreateSub(widen(bound.base(row)), widen(first.base(row)));
    llvm::Value* const below = lowest_lanes(gap);
    llvm::Value* const up_to = lowest_lanes(builder_.CreateAdd(gap, builder_.getInt64(1)));
    llvm::Value* const own = llvm::ICmpInst::isEquality(relation) ? builder_.CreateXor(below, up_to)
                             : llvm::ICmpInst::isLT(relation) || llvm::ICmpInst::isGE(relation)
                                 ? below
                                 : up_to;
    bits = builder_.CreateOr(builder_.CreateShl(own, uint64_t{row} * plan_.rows.width), bits);
  }
  bits = builder_.CreateTrunc(bits, builder_.getInt32Ty());
  const bool is_opposite = relation == Predicate::ICMP_NE || llvm::ICmpInst::isGE(relation) ||
                           llvm::ICmpInst::isGT(relation);
  write(operands[0],
        Value::per_lane(values_.mask_of(is_opposite ? builder_.CreateNot(bits) : bits)));
  return true;
}

void Segment::compute() {
  if (compare_by_rows()) return;
  const std::span<const ptx::Operand> destinations = instruction().operands[0].members();
  std::vector<Value> results(destinations.size());
  for (size_t i = 0; i < destinations.size(); ++i)
    results[i] = apply(*meaning_of(shop_, instruction(), i));
  for (size_t i = 0; i < destinations.size(); ++i) write(destinations[i], results[i]);
}

llvm::Value* Segment::immediate() {
  const Immediate& number = step().immediate;
  if (!number.launch_constant) return builder_.getInt64(number.value);
  llvm::Value* const table = shop_.pointer_member(offsetof(Context, launch_constants));
  llvm::Value* const place =
      builder_.CreateConstGEP1_32(builder_.getInt64Ty(), table, *number.launch_constant);
  return builder_.CreateAdd(shop_.load_fixed(builder_.getInt64Ty(), place),
                            builder_.getInt64(number.value));
}

void Segment::read_special() {
  const ptx::Operand& source = instruction().operands[1];
  const auto special = static_cast<Special>(source.index);
  const int64_t axis = source.value;
  llvm::Type* const word = builder_.getInt32Ty();
  const auto thread_ids = [&](unsigned lane, llvm::Type* type) {
    llvm::Value* const index =
        builder_.CreateAdd(builder_.CreateMul(shop_.warp, builder_.getInt32(3 * kWarpSize)),
                           builder_.getInt32(axis * kWarpSize + lane));
    return shop_.load_fixed(
        type, builder_.CreateGEP(word, shop_.pointer_member(offsetof(Context, thread_ids)), index));
  };
  const auto base_at = [&](unsigned lane) -> llvm::Value* {
    if (special == Special::Laneid) return builder_.getInt32(lane);
    if (special == Special::Warpid) return shop_.warp;
    if (special == Special::Ctaid)
      return shop_.load_fixed(
          word, shop_.member(offsetof(Context, block_position) + axis * sizeof(uint32_t)));
    const exec::Dim3 block = plan_.block;
    const uint32_t threads_per_step = axis == 0 ? 1 : axis == 1 ? block.x : block.x * block.y;
    llvm::Value* const thread = builder_.CreateNUWAdd(
        builder_.CreateNUWMul(shop_.warp, builder_.getInt32(kWarpSize)), builder_.getInt32(lane));
    llvm::Value* const steps = builder_.CreateUDiv(thread, builder_.getInt32(threads_per_step));
    return threads_per_step * block[axis] == block.count() && block[axis] > 1
               ? steps
               : builder_.CreateURem(steps, builder_.getInt32(block[axis]));
  };
  Value value{.shape = step().result};
  if (!value.shape.is_per_lane()) {
    for (unsigned row = 0; row < value.shape.base_count(plan_.rows); ++row)
      value.parts.push_back(base_at(row * plan_.rows.width));
  } else if (special == Special::Tid) {
    value.parts = {thread_ids(0, Values::vector_of(word))};
  } else {
    value.parts = {Values::constants(word, kWarpSize, [&](unsigned lane) {
      return *exec::movement::value_for_lane(special, lane);
    })};
  }
  write(instruction().operands[0], value);
}

/// As `shuffle_source` has it, for a distance that is known only at run time.
void Segment::shuffle_through_memory(ShuffleMode mode, int32_t control) {
  constexpr int32_t kLaneMask = kWarpSize - 1;
  const auto& operands = instruction().operands;
  const int32_t segment = control >> 8 & kLaneMask;
  llvm::Type* const word = builder_.getInt32Ty();
  llvm::Value* const own = Values::constants(word, kWarpSize, [](unsigned lane) { return lane; });
  llvm::Value* const distance =
      builder_.CreateAnd(values_.expand(read(operands[2], Width::Bits32)), kLaneMask);
  llvm::Value* const first = builder_.CreateAnd(own, segment);
  llvm::Value* const bound = builder_.CreateOr(first, control & kLaneMask & ~segment);
  llvm::Value* const asked =
      mode == ShuffleMode::Up     ? builder_.CreateSub(own, distance)
      : mode == ShuffleMode::Down ? builder_.CreateAdd(own, distance)
      : mode == ShuffleMode::Butterfly
          ? builder_.CreateXor(own, distance)
          : builder_.CreateOr(first, builder_.CreateAnd(distance, kLaneMask & ~segment));
  llvm::Value* const is_in_range = mode == ShuffleMode::Up ? builder_.CreateICmpSGE(asked, bound)
                                                           : builder_.CreateICmpSLE(asked, bound);
  llvm::Value* const copy = shop_.scratch(1);
  builder_.CreateStore(values_.expand(read(operands[1], Width::Bits32)), copy)
      ->setAlignment(llvm::Align(64));
  llvm::Value* const offsets =
      builder_.CreateShl(builder_.CreateSelect(is_in_range, asked, own), 2);
  const std::span<const ptx::Operand> results = operands[0].members();
  write(results[0], Value::per_lane(load_each_lane(shop_, {copy, offsets}, word, 1)[0]));
  if (results.size() > 1) write(results[1], Value::per_lane(is_in_range));
}

void Segment::shuffle() {
  const auto& operands = instruction().operands;
  const ShuffleMode mode = instruction().has("up")     ? ShuffleMode::Up
                           : instruction().has("down") ? ShuffleMode::Down
                           : instruction().has("bfly") ? ShuffleMode::Butterfly
                                                       : ShuffleMode::Index;
  if (!plan_.constant_of(operands[2]))
    return shuffle_through_memory(mode, *plan_.constant_of(operands[3]));
  llvm::SmallVector<int, kWarpSize> sources;
  exec::LaneMask in_range = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const auto source = exec::movement::shuffle_source(mode, lane, *plan_.constant_of(operands[2]),
                                                       *plan_.constant_of(operands[3]));
    sources.push_back(source.lane);
    in_range |= source.is_in_range ? exec::lane_bit(lane) : 0;
  }
  const std::span<const ptx::Operand> results = operands[0].members();
  write(results[0], Value::per_lane(builder_.CreateShuffleVector(
                        values_.expand(read(operands[1], Width::Bits32)), sources)));
  if (results.size() > 1)
    write(results[1], Value::per_lane(values_.mask_of(builder_.getInt32(in_range))));
}

void Segment::vote() {
  const ptx::Operand& result = instruction().operands[0];
  llvm::Value* const voters = values_.bits_of(executing_lanes());
  if (instruction().opcode() == ptx::Opcode::Activemask)
    return write(result, Value::uniform(voters));
  llvm::Value* const ayes = builder_.CreateAnd(
      values_.bits_of(values_.expand(read(instruction().operands[1], Width::Predicate))), voters);
  llvm::Value* const all = builder_.CreateICmpEQ(ayes, voters);
  llvm::Value* outcome = ayes;
  if (instruction().has("all")) outcome = all;
  if (instruction().has("any")) outcome = builder_.CreateIsNotNull(ayes);
  if (instruction().has("uni")) outcome = builder_.CreateOr(all, builder_.CreateIsNull(ayes));
  write(result, Value::uniform(outcome));
}

}  // namespace warpglass::native
