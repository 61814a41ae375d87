// Widens a function of one lane, from borrowed/instructions.cpp, into code for a whole warp.
// Its branches become selects, so every one of its instructions runs for every lane.

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/KnownBits.h>

#include "native/jit/lane_access.h"
#include "native/jit/meanings.h"
#include "support/error.h"

namespace warpglass::native {
namespace {

/// At a time. A whole warp's temporaries would not fit in the host's registers.
constexpr uint64_t kLanes = 16;

class Widening {
 public:
  Widening(Workshop& shop, llvm::Function& function, Sources sources)
      : shop_(shop), builder_(shop.builder), function_(function), model_(sources[0]->getType()) {
    for (unsigned i = 0; i < sources.size(); ++i) copies_[function.getArg(i)] = sources[i];
  }

  llvm::Value* run() {
    llvm::Value* result = nullptr;
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal<llvm::Function*>(&function_)) {
      llvm::Value*& is_reached = reached_[block];
      is_reached = wide(builder_.getInt1(block->isEntryBlock()));
      for (llvm::BasicBlock* from : llvm::predecessors(block))
        is_reached = builder_.CreateOr(is_reached, takes_edge(from, block));
      for (llvm::Instruction& instruction : *block) {
        if (llvm::isa<llvm::ReturnInst>(instruction)) result = wide(instruction.getOperand(0));
        if (instruction.isTerminator() || instruction.getType()->isPointerTy() ||
            instruction.getType()->isVoidTy())
          continue;
        llvm::Value* const copy = widen(instruction);
        copies_[&instruction] = copy;
      }
    }
    return result;
  }

 private:
  [[noreturn]] void refuse() const {
    fail("{} is too intricate to widen", function_.getName().str());
  }

  llvm::Value* wide(llvm::Value* value) {
    if (!llvm::isa<llvm::Constant>(value)) return copies_.lookup(value);
    return model_->isVectorTy() ? builder_.CreateVectorSplat(lane_count(model_), value) : value;
  }

  llvm::Value* takes_edge(llvm::BasicBlock* from, llvm::BasicBlock* to) {
    const auto* const branch = llvm::dyn_cast<llvm::BranchInst>(from->getTerminator());
    if (branch == nullptr || !reached_.contains(from)) refuse();
    if (branch->isUnconditional()) return reached_[from];
    llvm::Value* const holds = wide(branch->getCondition());
    return builder_.CreateLogicalAnd(
        reached_[from], branch->getSuccessor(0) == to ? holds : builder_.CreateNot(holds));
  }

  llvm::Value* widen(llvm::Instruction& instruction) {
    if (auto* phi = llvm::dyn_cast<llvm::PHINode>(&instruction)) {
      llvm::Value* merged = wide(phi->getIncomingValue(0));
      for (unsigned i = 1; i < phi->getNumIncomingValues(); ++i) {
        merged = builder_.CreateSelect(takes_edge(phi->getIncomingBlock(i), phi->getParent()),
                                       wide(phi->getIncomingValue(i)), merged);
      }
      return merged;
    }
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) return look_up(*load);
    llvm::Type* const type = model_->getWithNewType(instruction.getType());
    if (auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) {
      if (call->getIntrinsicID() == llvm::Intrinsic::not_intrinsic) refuse();
      llvm::SmallVector<llvm::Value*, 3> arguments;
      for (unsigned i = 0; i < call->arg_size(); ++i) {
        arguments.push_back(call->paramHasAttr(i, llvm::Attribute::ImmArg)
                                ? call->getArgOperand(i)
                                : wide(call->getArgOperand(i)));
      }
      return builder_.CreateIntrinsic(type, call->getIntrinsicID(), arguments);
    }
    llvm::Instruction* const copy = instruction.clone();
    for (llvm::Use& operand : copy->operands()) operand.set(wide(operand));
    copy->mutateType(type);
    copy->dropUnknownNonDebugMetadata();
    return builder_.Insert(copy);
  }

  /// A load must be of a word from a constant table, at one variable index.
  llvm::Value* look_up(llvm::LoadInst& load) {
    const llvm::DataLayout& layout = function_.getParent()->getDataLayout();
    llvm::MapVector<llvm::Value*, llvm::APInt> indices;
    llvm::APInt offset(64, 0);
    llvm::Value* base = load.getPointerOperand();
    while (auto* step = llvm::dyn_cast<llvm::GEPOperator>(base)) {
      step->collectOffset(layout, 64, indices, offset);
      base = step->getPointerOperand();
    }
    auto* const table = llvm::dyn_cast<llvm::GlobalVariable>(base);
    if (table == nullptr || indices.size() != 1 || !load.getType()->isIntegerTy(32)) refuse();
    const auto& [index, scale] = indices.front();
    const uint64_t entries = llvm::computeKnownBits(index, layout).getMaxValue().getZExtValue() + 1;
    if (entries > kMostEntries || !std::has_single_bit(entries)) refuse();

    llvm::Type* const word = builder_.getInt32Ty();
    llvm::Value* const position = builder_.CreateFreeze(
        builder_.CreateZExtOrTrunc(wide(index), model_->getWithNewType(word)));
    if (model_->isVectorTy() && shop_.has_avx512()) {
      const auto entry = [&, scale = scale](uint64_t number) {
        return llvm::cast<llvm::ConstantInt>(
                   llvm::ConstantFoldLoadFromConstPtr(table, word,
                                                      offset + scale * (number % entries), layout))
            ->getSExtValue();
      };
      return permute(position, 0, entries, entry);
    }
    llvm::Value* const distance = builder_.CreateMul(builder_.CreateAnd(position, entries - 1),
                                                     integer_like(position, scale.getSExtValue()));
    if (!model_->isVectorTy()) {
      llvm::Value* const start = builder_.CreatePtrAdd(table, builder_.getInt(offset));
      return builder_.CreateLoad(word, builder_.CreatePtrAdd(start, distance));
    }
    // Entries are pairs of words, and one load a lane serves both.
    if (scale != sizeof(uint64_t) || offset.uge(scale)) refuse();
    llvm::Value*& pairs = pairs_[{table, index}];
    if (pairs == nullptr) {
      pairs = builder_.CreateBitCast(
          load_each_lane(shop_, {table, distance}, builder_.getInt64Ty(), 1)[0],
          Values::vector_of(word, 2 * lane_count(model_)));
    }
    return builder_.CreateShuffleVector(
        pairs, llvm::createStrideMask(offset.isZero() ? 0 : 1, 2, lane_count(model_)));
  }

  /// One permutation looks through two vectors of entries, several times faster than a gather.
  llvm::Value* permute(llvm::Value* position, uint64_t first, uint64_t count,
                       llvm::function_ref<int64_t(uint64_t)> entry) {
    if (count > 2 * kLanes) {
      llvm::Value* const lower = permute(position, first, count / 2, entry);
      llvm::Value* const upper = permute(position, first + count / 2, count / 2, entry);
      return builder_.CreateSelect(builder_.CreateIsNull(builder_.CreateAnd(position, count / 2)),
                                   lower, upper);
    }
    const auto entries_from = [&](uint64_t start) {
      return Values::constants(builder_.getInt32Ty(), kLanes,
                               [&](unsigned i) { return entry(start + i); });
    };
    return builder_.CreateIntrinsic(llvm::Intrinsic::x86_avx512_vpermi2var_d_512, {},
                                    {entries_from(first), position, entries_from(first + kLanes)});
  }

  static constexpr uint64_t kMostEntries = 256;

  Workshop& shop_;
  Builder& builder_;
  llvm::Function& function_;
  llvm::Type* const model_;  ///< A scalar or a vector, as every copy is to be.
  llvm::DenseMap<llvm::Value*, llvm::Value*> copies_;
  std::map<llvm::BasicBlock*, llvm::Value*> reached_;
  std::map<std::pair<llvm::Value*, llvm::Value*>, llvm::Value*> pairs_;  ///< By table and index.
};

llvm::Value* apply(Workshop& shop, llvm::Function& function, Sources sources) {
  const auto widen = [&](Sources piece) { return Widening(shop, function, piece).run(); };
  return sources[0]->getType()->isVectorTy() ? in_pieces(shop.builder, sources, kLanes, widen)
                                             : widen(sources);
}

llvm::Value* apply_with_shortcut(Workshop& shop, llvm::Function& function, Sources sources) {
  const auto relative = [&](const char* suffix) {
    return function.getParent()->getFunction(function.getName().str() + suffix);
  };
  llvm::Function* const shortcut = relative(" shortcut");
  if (shortcut == nullptr || !sources[0]->getType()->isVectorTy())
    return apply(shop, function, sources);
  llvm::AllocaInst* const result = shop.new_variable(sources[0]->getType());
  shop.by_fullness(
      Widening(shop, *relative(" allows shortcut"), sources).run(),
      [&] { shop.builder.CreateStore(apply(shop, *shortcut, sources), result); },
      [&] { shop.builder.CreateStore(apply(shop, function, sources), result); });
  return shop.read(result);
}

}  // namespace

std::optional<Meaning> borrowed_meaning(Workshop& shop, const ptx::Instruction& instruction) {
  llvm::Function* const function =
      shop.function->getParent()->getFunction(instruction.mnemonic->text);
  if (function == nullptr) return std::nullopt;
  return Meaning{std::vector(function->arg_size(), ptx::Type::F32),
                 [function, &shop, &instruction](Builder& b, Sources x) {
                   llvm::SmallVector<llvm::Value*, 3> sources(x);
                   for (size_t i = 0; i < sources.size(); ++i) {
                     if (instruction.operands[i + 1].negated) sources[i] = b.CreateFNeg(sources[i]);
                   }
                   return apply_with_shortcut(shop, *function, sources);
                 }};
}

}  // namespace warpglass::native
