#include "native/jit/lane_access.h"

#include <llvm/Analysis/VectorUtils.h>

namespace warpglass::native {
namespace {

using exec::kWarpSize;

const llvm::Align kUnaligned(1);
constexpr unsigned kHostVectorBits = 256;

/// Going through memory takes one load a lane, where extracting takes two or three instructions.
class Unpacked {
 public:
  Unpacked(Workshop& shop, llvm::Value* vector, size_t scratch)
      : builder_(shop.builder), vector_(vector), copy_(shop.scratch(scratch)) {
    if (!llvm::isa<llvm::Constant>(vector)) builder_.CreateAlignedStore(vector, copy_, kUnaligned);
  }

  llvm::Value* operator[](unsigned lane) const {
    if (llvm::isa<llvm::Constant>(vector_)) return builder_.CreateExtractElement(vector_, lane);
    llvm::Type* const type = vector_->getType()->getScalarType();
    return builder_.CreateLoad(type, builder_.CreateConstGEP1_32(type, copy_, lane));
  }

 private:
  Builder& builder_;
  llvm::Value* vector_;
  llvm::Value* copy_;
};

}  // namespace

LanePlaces spare_idle_lanes(Workshop& shop, LanePlaces places, llvm::Value* executing) {
  if (is_all_lanes(executing)) return places;
  Builder& builder = shop.builder;
  llvm::Type* const number = builder.getInt64Ty();
  llvm::Value* const harmless = builder.CreateSub(builder.CreatePtrToInt(shop.scratch(2), number),
                                                  builder.CreatePtrToInt(places.base, number));
  return {places.base, builder.CreateSelect(
                           executing, builder.CreateSExt(places.offsets, Values::vector_of(number)),
                           builder.CreateVectorSplat(kWarpSize, harmless))};
}

llvm::SmallVector<llvm::Value*, 4> load_each_lane(Workshop& shop, LanePlaces places,
                                                  llvm::Type* element, unsigned count) {
  Builder& builder = shop.builder;
  const Unpacked offsets(shop, places.offsets, 0);
  llvm::Type* const type = places.offsets->getType()->getWithNewType(element);
  llvm::SmallVector<llvm::Value*, 4> vectors(count, llvm::PoisonValue::get(type));
  for (unsigned lane = 0; lane < lane_count(type); ++lane) {
    llvm::Value* const first = builder.CreatePtrAdd(places.base, offsets[lane]);
    for (unsigned i = 0; i < count; ++i) {
      llvm::Value* const own = builder.CreateAlignedLoad(
          element, builder.CreateConstGEP1_32(element, first, i), kUnaligned);
      vectors[i] = builder.CreateInsertElement(vectors[i], own, lane);
    }
  }
  return vectors;
}

void store_each_lane(Workshop& shop, LanePlaces places, llvm::ArrayRef<llvm::Value*> vectors) {
  Builder& builder = shop.builder;
  const Unpacked offsets(shop, places.offsets, 0);
  for (unsigned i = 0; i < vectors.size(); ++i) {
    const Unpacked values(shop, vectors[i], 1);
    llvm::Value* const base =
        builder.CreateConstGEP1_32(vectors[i]->getType()->getScalarType(), places.base, i);
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      builder.CreateAlignedStore(values[lane], builder.CreatePtrAdd(base, offsets[lane]),
                                 kUnaligned);
  }
}

void store_occupied_pieces(Workshop& shop, llvm::Value* vector, llvm::Value* place,
                           llvm::Value* mask) {
  Builder& builder = shop.builder;
  const auto* const type = llvm::cast<llvm::FixedVectorType>(vector->getType());
  const unsigned length = type->getNumElements();
  const unsigned piece = std::min(kHostVectorBits / type->getScalarSizeInBits(), length);
  llvm::Value* const bits = builder.CreateBitCast(mask, builder.getIntNTy(length));
  for (unsigned first = 0; first < length; first += piece) {
    const unsigned count = std::min(piece, length - first);
    llvm::Value* const own_bits =
        builder.CreateTrunc(builder.CreateLShr(bits, first), builder.getIntNTy(count));
    llvm::BasicBlock* const occupied = shop.new_block("occupied");
    llvm::BasicBlock* const next = shop.new_block("next_piece");
    builder.CreateCondBr(builder.CreateIsNotNull(own_bits), occupied, next);
    builder.SetInsertPoint(occupied);
    builder.CreateMaskedStore(
        builder.CreateShuffleVector(vector, llvm::createSequentialMask(first, count, 0)),
        builder.CreateConstGEP1_32(type->getElementType(), place, first), kUnaligned,
        builder.CreateBitCast(own_bits, Values::vector_of(builder.getInt1Ty(), count)));
    builder.CreateBr(next);
    builder.SetInsertPoint(next);
  }
}

}  // namespace warpglass::native
