#pragma once

#include <llvm/IR/IRBuilder.h>

#include "native/plan/plan.h"

namespace warpglass::native {

using Builder = llvm::IRBuilder<>;

/// What a register holds, in generated code. Floating-point values are held as their bits.
struct Value {
  Shape shape;
  /// One vector of all the lanes, or else the bases, and then their rooms if the shape may wrap.
  llvm::SmallVector<llvm::Value*, 4> parts;
  llvm::SmallVector<llvm::Value*, 4> rooms;
  bool is_late = false;  ///< It is known only after its segment's checks have passed.

  static Value uniform(llvm::Value* scalar) { return {Shape::uniform(), {scalar}}; }
  static Value per_lane(llvm::Value* vector) { return {Shape::per_lane(), {vector}}; }

  llvm::Value* base(unsigned row) const { return parts[row % parts.size()]; }
  llvm::Value* room(unsigned row) const { return rooms[row % rooms.size()]; }
  llvm::Type* element_type() const { return parts[0]->getType()->getScalarType(); }
};

/// Generates the code that changes values from shape to shape. A mask is a vector of 32 bits.
class Values {
 public:
  Values(Builder& builder, Rows rows) : builder_(builder), rows_(rows) {}

  llvm::Type* element_type(exec::Width width) const;
  static llvm::FixedVectorType* vector_of(llvm::Type* element, unsigned count = exec::kWarpSize);
  /// `count` integers of this type, of which number `i` is `element(i)`.
  static llvm::Constant* constants(llvm::Type* type, unsigned count,
                                   llvm::function_ref<int64_t(unsigned)> element);

  llvm::Value* mask_of(llvm::Value* bits);
  llvm::Value* bits_of(llvm::Value* mask);
  llvm::Value* any(llvm::Value* mask);
  /// The bits of one of `count` equal parts of a mask, shifted down.
  llvm::Value* part_bits(llvm::Value* mask, unsigned part, unsigned count);
  /// The numbers of the lowest and highest set bits, which mean nothing if there is none.
  llvm::Value* lowest_lane(llvm::Value* bits);
  llvm::Value* highest_lane(llvm::Value* bits);
  llvm::Value* row_of(llvm::Value* vector, unsigned row);
  llvm::Value* join_rows(llvm::ArrayRef<llvm::Value*> rows);

  /// The vector of all its lanes.
  llvm::Value* expand(const Value& value);
  /// To a shape that is at least as general.
  Value convert(const Value& value, const Shape& shape);
  /// From the vector of a value that is known to be flat on the lanes of `mask`.
  Value narrow(llvm::Value* vector, const Shape& shape, llvm::Value* mask);
  Value widen(const Value& value, bool is_signed);
  Value select(const Value& condition, const Value& chosen, const Value& otherwise,
               const Shape& shape);
  Value with_canonical_nan(Value value);

  /// In the layout that `Register::saved_offset` points to.
  Value load(llvm::Value* place, const Shape& shape, exec::Width width);
  void store(llvm::Value* place, const Value& value);

 private:
  llvm::Value* spread_rows(llvm::ArrayRef<llvm::Value*> scalars);

  Builder& builder_;
  Rows rows_;
};

inline unsigned lane_count(llvm::Type* vector) {
  return llvm::cast<llvm::FixedVectorType>(vector)->getNumElements();
}

/// Whether a mask is known, before the code runs, to hold every lane.
inline bool is_all_lanes(llvm::Value* mask) {
  return llvm::isa<llvm::Constant>(mask) && llvm::cast<llvm::Constant>(mask)->isAllOnesValue();
}

/// Gives any NaN among floats, or among the bits of floats, the GPU's own bits.
llvm::Value* canonical_nan(Builder& builder, llvm::Value* value);

}  // namespace warpglass::native
