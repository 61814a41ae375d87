// The loads and stores of a segment, and the checks that go in its prologue.

#include "exec/address_map.h"
#include "native/jit/lane_access.h"
#include "native/jit/segment.h"

namespace warpglass::native {
namespace {

using exec::kWarpSize;
using Kind = ptx::Operand::Kind;
using ptx::Space;

/// Up to this many elements apart, lanes are served by whole vectors and a shuffle.
constexpr int64_t kWidestPitch = 4;
/// Larger offsets could overflow the arithmetic of a check.
constexpr int64_t kGreatestOffset = int64_t{1} << 40;
const llvm::Align kUnaligned(1);

bool is_on_stack(Space space) { return exec::window_of(space) == exec::kLocalWindow; }

/// How many elements lie from one lane to the next, or zero if they are better gathered.
unsigned pitch_of(const Shape& shape, uint32_t element_bytes, unsigned count) {
  if (shape.is_per_lane() || shape.stride <= 0) return 0;
  const int64_t pitch = shape.stride / element_bytes;
  return pitch <= std::max<int64_t>(kWidestPitch, count) ? pitch : 0;
}

}  // namespace

const ptx::Operand& Segment::address_operand() const {
  return instruction().operands[instruction().has_destination() ? 1 : 0];
}

bool Segment::reads_fixed_parameter() const {
  const uint64_t bytes =
      uint64_t{ptx::bytes_of(instruction().type())} * instruction().mnemonic->vector_size;
  const uint64_t offset = step().immediate.value + address_operand().value;
  return step().space == Space::Param && address_operand().elements[0].is(Kind::Variable) &&
         offset % bytes == 0 && offset < plan_.code.parameter_bytes &&
         offset + bytes <= plan_.code.parameter_bytes;
}

Segment::Window Segment::window(bool loads) {
  llvm::Type* const number = builder_.getInt64Ty();
  llvm::Type* const pointer = builder_.getPtrTy();
  llvm::Value* const zero = builder_.getInt64(0);
  if (is_on_stack(step().space)) {
    return {zero, builder_.getInt64(plan_.code.frame_bytes),
            shop_.load_fixed(pointer, shop_.member_for_warp(offsetof(Context, stacks), pointer))};
  }
  if (step().space == Space::Param) {
    return {zero, builder_.getInt64(plan_.code.parameter_bytes),
            shop_.pointer_member(offsetof(Context, parameters))};
  }
  if (step().space == Space::Shared) {
    return {builder_.getInt64(plan_.shared_start),
            shop_.load_fixed(number, shop_.member(offsetof(Context, shared_bytes))),
            shop_.advance(shop_.pointer_member(offsetof(Context, shared)), plan_.shared_start)};
  }
  const auto field = [&](llvm::Type* type, size_t offset) {
    return builder_.CreateLoad(type, shop_.advance(shop_.pointer_member(offsetof(Context, sites)),
                                                   step().site * sizeof(exec::Site) + offset));
  };
  return {field(number, offsetof(exec::Site, address)),
          field(number, loads ? offsetof(exec::Site, loadable_bytes)
                              : offsetof(exec::Site, storable_bytes)),
          field(pointer, offsetof(exec::Site, host))};
}

Segment::Places Segment::locate_lanes(const Value& address, uint32_t bytes, bool loads,
                                      llvm::Value* executing) {
  ++gathers_;
  const Window within = window(loads);
  llvm::Value* lanes = values_.expand(address);
  // Small spaces ignore the upper half of an address.
  if (exec::window_of(step().space) != 0) {
    lanes = builder_.CreateTrunc(lanes, Values::vector_of(builder_.getInt32Ty()));
  } else if (address.element_type()->isIntegerTy(32)) {
    fails_ = builder_.getTrue();
  }
  const auto splat = [&](llvm::Value* scalar) {
    return builder_.CreateVectorSplat(
        kWarpSize, builder_.CreateTrunc(scalar, lanes->getType()->getScalarType()));
  };
  llvm::Value* const displacement = builder_.getInt64(address_operand().value);
  llvm::Value* offsets =
      builder_.CreateAdd(lanes, splat(builder_.CreateSub(displacement, within.start)));
  llvm::Value* const last = builder_.CreateSub(within.bytes, builder_.getInt64(bytes));
  llvm::Value* const strays =
      builder_.CreateOr(builder_.CreateICmpUGT(offsets, splat(last)),
                        builder_.CreateIsNotNull(builder_.CreateAnd(offsets, bytes - 1)));
  llvm::Value* const is_unfit =
      builder_.CreateOr(builder_.CreateIsNeg(last),
                        builder_.CreateIsNotNull(builder_.CreateAnd(within.start, bytes - 1)));
  fails_ = builder_.CreateOr(
      builder_.CreateOr(values_.any(builder_.CreateAnd(strays, executing)), is_unfit), fails_);
  if (is_on_stack(step().space)) {
    llvm::Type* const word = builder_.getInt32Ty();
    llvm::Value* const stride =
        splat(shop_.load_fixed(word, shop_.member(offsetof(Context, stack_stride))));
    offsets = builder_.CreateAdd(
        offsets, builder_.CreateMul(stride, Values::constants(word, kWarpSize,
                                                              [](unsigned lane) { return lane; })));
  }
  return {.shape = Shape::per_lane(), .host = within.host, .offsets = offsets};
}

Segment::Places Segment::locate(uint32_t bytes, bool loads, llvm::Value* executing) {
  const ptx::Operand& base = address_operand().elements[0];
  int64_t displacement = address_operand().value;
  const exec::Width width =
      base.is(Kind::Register) ? plan_.registers[base.index].width : exec::Width::Bits64;
  Value address = base.is(Kind::Variable) ? Value::uniform(immediate()) : read(base, width);
  const Shape shape = address.shape;
  if (shape.is_per_lane() || shape.stride % bytes != 0 || is_on_stack(step().space) ||
      displacement > kGreatestOffset || displacement < -kGreatestOffset) {
    return locate_lanes(address, bytes, loads, executing);
  }
  if (displacement % bytes != 0) {
    for (llvm::Value*& part : address.parts)
      part = builder_.CreateAdd(part, integer_like(part, displacement));
    displacement = 0;
  }
  auto group = std::ranges::find_if(groups_, [&](const AccessGroup& other) {
    return other.address.parts == address.parts && other.address.rooms == address.rooms &&
           other.address.shape == shape && other.executing == executing &&
           other.space == step().space && other.loads == loads;
  });
  if (group == groups_.end()) {
    const Window within = window(loads);
    group = groups_.insert(group, {address,
                                   executing,
                                   step().space,
                                   loads,
                                   within.bytes,
                                   {},
                                   {},
                                   displacement,
                                   displacement,
                                   1});
    for (llvm::Value* part : address.parts) {
      group->offsets.push_back(
          builder_.CreateSub(builder_.CreateSExt(part, builder_.getInt64Ty()), within.start));
      group->hosts.push_back(builder_.CreatePtrAdd(within.host, group->offsets.back()));
    }
  }
  group->lowest = std::min(group->lowest, displacement);
  group->highest = std::max(group->highest, displacement + bytes);
  group->alignment = std::max(group->alignment, bytes);
  Places places{.shape = shape};
  for (llvm::Value* host : group->hosts) places.bases.push_back(shop_.advance(host, displacement));
  return places;
}

/// The quick test is of whole rows. Only the exact one leaves out the lanes that do not run.
llvm::Value* Segment::groups_fail(bool is_exact) {
  llvm::Value* terms = builder_.getInt64(0);
  for (const AccessGroup& group : groups_)
    terms = builder_.CreateOr(check_group(group, is_exact), terms);
  return builder_.CreateOr(builder_.CreateIsNeg(terms), fails_);
}

/// Fetches what lies just beyond an access, which the next blocks along x will most likely want. In
/// a loop that is for the next warp instead: a grid-stride loop leaps too far for the host's own
/// prefetcher, and each warp runs all its rounds before the next starts.
void Segment::prefetch(const AccessGroup& group) {
  constexpr int64_t kBlocksAhead = 2;
  const int64_t stride = group.address.shape.stride;
  const bool is_in_loop = plan_.graph.blocks[plan_.graph.block_of[begin_]].loop != ptx::kNone;
  // Loops in a block of several rows mostly reuse what is in the cache.
  const bool streams = plan_.block.y == 1 ? stride <= 16 : !is_in_loop;
  if (!streams || stride <= 0 || exec::window_of(group.space) != 0) return;
  const int64_t ahead = stride * (is_in_loop ? kWarpSize : kBlocksAhead * plan_.block.x);
  for (llvm::Value* host : group.hosts) {
    for (int64_t line = 0; line < std::min<int64_t>(stride * plan_.rows.width, 512); line += 64) {
      builder_.CreateIntrinsic(
          llvm::Intrinsic::prefetch, {host->getType()},
          {shop_.advance(host, group.lowest + ahead + line), builder_.getInt32(group.loads ? 0 : 1),
           builder_.getInt32(3), builder_.getInt32(1)});
    }
  }
}

/// Every term is negative if its test fails, so that one sign settles them all.
llvm::Value* Segment::check_group(const AccessGroup& group, bool is_exact) {
  const Shape& shape = group.address.shape;
  const unsigned parts = shape.is_flat() ? group.offsets.size() : plan_.rows.count;
  const auto widen = [&](llvm::Value* value) {
    return builder_.CreateZExt(value, builder_.getInt64Ty());
  };
  const auto times = [&](llvm::Value* value, int64_t factor) {
    return builder_.CreateMul(value, builder_.getInt64(factor));
  };
  llvm::Value* all_terms = builder_.getInt64(0);
  for (unsigned part = 0; part < parts; ++part) {
    llvm::Value* const bits = values_.part_bits(
        is_exact ? group.executing : llvm::Constant::getAllOnesValue(mask_->getType()), part,
        parts);
    llvm::Value* const first = widen(values_.lowest_lane(bits));
    llvm::Value* const last = widen(values_.highest_lane(bits));
    const auto offset_of = [&](llvm::Value* lane, int64_t displacement) {
      llvm::Value* const base = group.offsets[part % group.offsets.size()];
      return builder_.CreateAdd(
          base, builder_.CreateAdd(times(lane, shape.stride), builder_.getInt64(displacement)));
    };
    llvm::Value* const low = offset_of(shape.stride < 0 ? last : first, group.lowest);
    llvm::Value* const high = offset_of(shape.stride < 0 ? first : last, group.highest);
    llvm::Value* terms =
        builder_.CreateOr(builder_.CreateOr(low, high), builder_.CreateSub(group.limit, high));
    terms = builder_.CreateOr(terms, builder_.CreateNeg(widen(builder_.CreateAnd(
                                         group.address.base(part), group.alignment - 1))));
    if (shape.wrap != 0) {
      llvm::Value* const distance = builder_.CreateSub(builder_.getInt64(shape.anchor(plan_.rows)),
                                                       shape.wrap_step > 0 ? first : last);
      terms = builder_.CreateOr(terms, builder_.CreateSub(widen(group.address.room(part)),
                                                          times(distance, shape.wrap_step)));
    }
    if (parts > 1 || group.executing != mask_)
      terms = builder_.CreateSelect(builder_.CreateIsNotNull(bits), terms, builder_.getInt64(0));
    all_terms = builder_.CreateOr(terms, all_terms);
  }
  return all_terms;
}

/// A scalar access has no mask, so where none of its lanes runs it is sent somewhere harmless.
llvm::Value* Segment::pointer_or_scratch(llvm::Value* pointer, llvm::Value* executing,
                                         unsigned part, unsigned parts) {
  if (parts == 1 && executing == mask_) return pointer;
  return builder_.CreateSelect(builder_.CreateIsNotNull(values_.part_bits(executing, part, parts)),
                               pointer, shop_.scratch(2));
}

llvm::Value* Segment::lane_pointers(const Places& places, unsigned row, int64_t displacement) {
  if (places.shape.is_per_lane())
    return builder_.CreatePtrAdd(shop_.advance(places.host, displacement),
                                 values_.row_of(places.offsets, row));
  llvm::Value* const offsets =
      Values::constants(builder_.getInt32Ty(), plan_.rows.width,
                        [&](unsigned lane) { return lane * places.shape.stride; });
  return builder_.CreatePtrAdd(shop_.advance(places.bases[row % places.bases.size()], displacement),
                               offsets);
}

LanePlaces Segment::lane_places(const Places& places) {
  if (places.shape.is_per_lane()) return {places.host, places.offsets};
  llvm::Type* const number = builder_.getInt64Ty();
  Value offsets{.shape = {.spread = places.shape.spread, .stride = places.shape.stride}};
  llvm::Value* const first = builder_.CreatePtrToInt(places.bases[0], number);
  for (llvm::Value* base : places.bases) {
    offsets.parts.push_back(base == places.bases[0]
                                ? builder_.getInt64(0)
                                : builder_.CreateSub(builder_.CreatePtrToInt(base, number), first));
  }
  return {places.bases[0], values_.expand(offsets)};
}

/// The mask of a vector in which each lane of a row has `pitch` elements and uses the first
/// `count`.
llvm::Value* Segment::spread_mask(llvm::Value* executing, unsigned row, unsigned pitch,
                                  unsigned count) {
  llvm::Value* const lanes = values_.row_of(executing, row);
  if (pitch == 1) return lanes;
  llvm::SmallVector<int, kWarpSize> owners;
  for (unsigned i = 0; i < plan_.rows.width * pitch; ++i)
    owners.push_back(i % pitch < count ? i / pitch : plan_.rows.width);
  return builder_.CreateShuffleVector(lanes, llvm::Constant::getNullValue(lanes->getType()),
                                      owners);
}

void Segment::load() {
  const std::span<const ptx::Operand> results = instruction().operands[0].members();
  const uint32_t bytes = ptx::bytes_of(instruction().type());
  llvm::Type* const element = builder_.getIntNTy(8 * bytes);
  const auto deliver = [&](size_t index, Value value) {
    for (llvm::Value*& part : value.parts) {
      part = builder_.CreateIntCast(part,
                                    part->getType()->getWithNewBitWidth(std::max(8 * bytes, 32U)),
                                    ptx::is_signed(instruction().type()));
    }
    write(results[index], value);
  };
  if (reads_fixed_parameter()) {
    llvm::Value* const first = shop_.advance(shop_.pointer_member(offsetof(Context, parameters)),
                                             step().immediate.value + address_operand().value);
    for (size_t i = 0; i < results.size(); ++i)
      deliver(i, Value::uniform(shop_.load_fixed(element, shop_.advance(first, i * bytes))));
    return;
  }
  work_in(false);
  llvm::Value* const executing = executing_lanes();
  const Places places = locate(bytes * results.size(), true, executing);
  work_in(true);

  std::vector<Value> loaded(results.size(), Value{.shape = {.spread = places.shape.spread}});
  if (!places.shape.is_per_lane() && places.shape.stride == 0) {
    for (unsigned part = 0; part < places.bases.size(); ++part) {
      llvm::Value* const first =
          pointer_or_scratch(places.bases[part], executing, part, places.bases.size());
      for (size_t i = 0; i < results.size(); ++i)
        loaded[i].parts.push_back(
            builder_.CreateAlignedLoad(element, shop_.advance(first, i * bytes), kUnaligned));
    }
    for (size_t i = 0; i < results.size(); ++i) deliver(i, loaded[i]);
    return;
  }
  const unsigned width = plan_.rows.width;
  const unsigned pitch = pitch_of(places.shape, bytes, results.size());
  if (pitch == 0 && !shop_.has_avx512()) {
    const auto vectors = load_each_lane(
        shop_, spare_idle_lanes(shop_, lane_places(places), executing), element, results.size());
    for (size_t i = 0; i < results.size(); ++i) deliver(i, Value::per_lane(vectors[i]));
    return;
  }
  llvm::Type* const fetched = Values::vector_of(element, width * std::max(pitch, 1U));
  llvm::Value* const zeros = llvm::Constant::getNullValue(fetched);
  for (unsigned row = 0; row < plan_.rows.count; ++row) {
    llvm::Value* const whole =
        pitch == 0 ? nullptr
                   : builder_.CreateMaskedLoad(
                         fetched, places.bases[row % places.bases.size()], kUnaligned,
                         spread_mask(executing, row, pitch, results.size()), zeros);
    for (size_t i = 0; i < results.size(); ++i) {
      llvm::SmallVector<int, kWarpSize> picks;
      for (unsigned lane = 0; lane < width; ++lane) picks.push_back(lane * pitch + i);
      loaded[i].parts.push_back(
          pitch != 0
              ? builder_.CreateShuffleVector(whole, picks)
              : builder_.CreateMaskedGather(fetched, lane_pointers(places, row, i * bytes),
                                            kUnaligned, values_.row_of(executing, row), zeros));
    }
  }
  for (size_t i = 0; i < results.size(); ++i)
    deliver(i, Value::per_lane(values_.join_rows(loaded[i].parts)));
}

void Segment::store() {
  const std::span<const ptx::Operand> sources = instruction().operands[1].members();
  const uint32_t bytes = ptx::bytes_of(instruction().type());
  llvm::Type* const element = builder_.getIntNTy(8 * bytes);
  work_in(false);
  llvm::Value* const executing = executing_lanes();
  const Places places = locate(bytes * sources.size(), false, executing);
  work_in(true);
  has_effects_ = true;

  llvm::SmallVector<llvm::Value*, 4> vectors;
  for (const ptx::Operand& source : sources) {
    vectors.push_back(
        builder_.CreateTrunc(values_.expand(read(source, exec::width_of(instruction().type()))),
                             Values::vector_of(element)));
  }
  if (!places.shape.is_per_lane() && places.shape.stride == 0) {
    // As in the interpreter, the highest lane has the last word.
    const unsigned parts = places.bases.size();
    for (unsigned part = 0; part < parts; ++part) {
      llvm::Value* const first = pointer_or_scratch(places.bases[part], executing, part, parts);
      llvm::Value* const column = builder_.CreateAnd(
          values_.highest_lane(values_.part_bits(executing, part, parts)), kWarpSize / parts - 1);
      llvm::Value* const lane =
          builder_.CreateAdd(column, builder_.getInt32(part * plan_.rows.width));
      for (size_t i = 0; i < vectors.size(); ++i) {
        builder_.CreateAlignedStore(builder_.CreateExtractElement(vectors[i], lane),
                                    shop_.advance(first, i * bytes), kUnaligned);
      }
    }
    return;
  }
  const unsigned pitch = pitch_of(places.shape, bytes, vectors.size());
  if (pitch != 0 && shop_.has_avx512()) return store_rows(places, pitch, vectors, executing);
  if (pitch == vectors.size()) {
    return shop_.by_fullness(
        executing,
        [&] {
          store_rows(places, pitch, vectors, llvm::Constant::getAllOnesValue(mask_->getType()));
        },
        [&] { store_rows(places, pitch, vectors, executing); });
  }
  if (!shop_.has_avx512())
    return store_each_lane(shop_, spare_idle_lanes(shop_, lane_places(places), executing), vectors);
  for (unsigned row = 0; row < plan_.rows.count; ++row) {
    for (size_t i = 0; i < vectors.size(); ++i) {
      builder_.CreateMaskedScatter(values_.row_of(vectors[i], row),
                                   lane_pointers(places, row, i * bytes), kUnaligned,
                                   values_.row_of(executing, row));
    }
  }
}

void Segment::store_rows(const Places& places, unsigned pitch, llvm::ArrayRef<llvm::Value*> vectors,
                         llvm::Value* executing) {
  llvm::SmallVector<int, kWarpSize> picks;
  for (unsigned i = 0; i < plan_.rows.width * pitch; ++i)
    picks.push_back(i % pitch % vectors.size() * plan_.rows.width + i / pitch);
  for (unsigned row = 0; row < plan_.rows.count; ++row) {
    llvm::SmallVector<llvm::Value*, 4> own;
    for (llvm::Value* vector : vectors) own.push_back(values_.row_of(vector, row));
    llvm::Value* const interleaved = builder_.CreateShuffleVector(values_.join_rows(own), picks);
    llvm::Value* const place = places.bases[row % places.bases.size()];
    llvm::Value* const mask = spread_mask(executing, row, pitch, own.size());
    if (shop_.has_avx512() || is_all_lanes(mask)) {
      builder_.CreateMaskedStore(interleaved, place, kUnaligned, mask);
    } else {
      store_occupied_pieces(shop_, interleaved, place, mask);
    }
  }
}

}  // namespace warpglass::native
