#include "native/jit/mask_bits.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "exec/lanes.h"

namespace warpglass::native {
namespace {

bool is_mask(const llvm::Value* value) {
  const auto* const type = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return type != nullptr && type->isIntOrIntVectorTy(1) &&
         type->getNumElements() == exec::kWarpSize;
}

class Rewriting {
 public:
  explicit Rewriting(llvm::Function& function)
      : function_(function), builder_(function.getContext()) {}

  void run() {
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal<llvm::Function*>(&function_)) {
      for (llvm::Instruction& instruction : *block) {
        if (!is_mask(&instruction)) continue;
        if (llvm::Value* const bits = compute_as_bits(instruction)) bits_[&instruction] = bits;
      }
    }
    for (const auto& [mask, bits] : bits_) {
      if (auto* phi = llvm::dyn_cast<llvm::PHINode>(mask)) complete(*phi);
    }
    for (const auto& [mask, bits] : bits_) replace_uses(*mask, bits);
    for (const auto& [mask, bits] : bits_)
      mask->replaceAllUsesWith(llvm::PoisonValue::get(mask->getType()));
    for (const auto& [mask, bits] : bits_) mask->eraseFromParent();
  }

 private:
  /// Null if the mask comes from a comparison of vectors.
  llvm::Value* bits_of(llvm::Value* mask) {
    if (auto* constant = llvm::dyn_cast<llvm::Constant>(mask)) {
      return llvm::ConstantFoldCastOperand(llvm::Instruction::BitCast, constant,
                                           builder_.getInt32Ty(),
                                           function_.getParent()->getDataLayout());
    }
    return bits_.lookup(llvm::dyn_cast<llvm::Instruction>(mask));
  }

  llvm::Value* packed(llvm::Value* mask) {
    llvm::Value* const bits = bits_of(mask);
    return bits != nullptr ? bits : builder_.CreateBitCast(mask, builder_.getInt32Ty());
  }

  llvm::Value* compute_as_bits(llvm::Instruction& mask) {
    builder_.SetInsertPoint(&mask);
    if (llvm::isa<llvm::BitCastInst>(mask))
      return builder_.CreateBitCast(mask.getOperand(0), builder_.getInt32Ty());
    if (llvm::isa<llvm::PHINode>(mask)) return builder_.CreatePHI(builder_.getInt32Ty(), 0);
    if (!mask.isBitwiseLogicOp()) return nullptr;
    const auto is_rewritten = [&](llvm::Value* operand) {
      return bits_.contains(llvm::dyn_cast<llvm::Instruction>(operand));
    };
    if (llvm::none_of(mask.operands(), is_rewritten)) return nullptr;
    return builder_.CreateBinOp(static_cast<llvm::Instruction::BinaryOps>(mask.getOpcode()),
                                packed(mask.getOperand(0)), packed(mask.getOperand(1)));
  }

  void complete(llvm::PHINode& mask) {
    auto* const phi = llvm::cast<llvm::PHINode>(bits_of(&mask));
    for (llvm::BasicBlock* from : mask.blocks()) {
      builder_.SetInsertPoint(from->getTerminator());
      const int earlier = phi->getBasicBlockIndex(from);
      phi->addIncoming(earlier >= 0 ? phi->getIncomingValue(earlier)
                                    : packed(mask.getIncomingValueForBlock(from)),
                       from);
    }
  }

  llvm::Value* spread(llvm::Value* bits) {
    std::array<uint32_t, exec::kWarpSize> lane_bits;
    for (unsigned lane = 0; lane < exec::kWarpSize; ++lane) lane_bits[lane] = exec::lane_bit(lane);
    llvm::Value* const own = llvm::ConstantDataVector::get(builder_.getContext(), lane_bits);
    return builder_.CreateICmpEQ(
        builder_.CreateAnd(builder_.CreateVectorSplat(exec::kWarpSize, bits), own), own);
  }

  void replace_uses(llvm::Instruction& mask, llvm::Value* bits) {
    llvm::DenseMap<llvm::BasicBlock*, llvm::Value*> spread_in;
    for (llvm::Use& use : llvm::make_early_inc_range(mask.uses())) {
      auto* const user = llvm::cast<llvm::Instruction>(use.getUser());
      if (bits_.contains(user)) continue;
      if (llvm::isa<llvm::BitCastInst>(user) && user->getType() == bits->getType()) {
        user->setOperand(0, bits);
        continue;
      }
      const auto* const phi = llvm::dyn_cast<llvm::PHINode>(user);
      llvm::BasicBlock* const block =
          phi != nullptr ? phi->getIncomingBlock(use) : user->getParent();
      llvm::Value*& vector = spread_in[block];
      if (vector == nullptr) {
        const bool is_made_here = block == mask.getParent() && !llvm::isa<llvm::PHINode>(mask);
        builder_.SetInsertPoint(block,
                                is_made_here ? mask.getIterator() : block->getFirstInsertionPt());
        vector = spread(bits);
      }
      use.set(vector);
    }
  }

  llvm::Function& function_;
  llvm::IRBuilder<> builder_;
  llvm::MapVector<llvm::Instruction*, llvm::Value*> bits_;
};

}  // namespace

void keep_masks_as_bits(llvm::Function& function) { Rewriting(function).run(); }

}  // namespace warpglass::native
