#include "native/jit/workshop.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/MDBuilder.h>

namespace warpglass::native {
namespace {

/// Whether one basic block writes it on every way to a read.
bool is_written_before_read(llvm::AllocaInst& variable, const llvm::DominatorTree& tree) {
  llvm::SmallVector<llvm::Instruction*> accesses;
  for (llvm::User* user : variable.users()) {
    if (!llvm::isa<llvm::GetElementPtrInst>(user)) {
      accesses.push_back(llvm::cast<llvm::Instruction>(user));
      continue;
    }
    for (llvm::User* indirect : user->users())
      accesses.push_back(llvm::cast<llvm::Instruction>(indirect));
  }
  const auto store = llvm::find_if(accesses, llvm::IsaPred<llvm::StoreInst>);
  return store != accesses.end() && llvm::all_of(accesses, [&](llvm::Instruction* access) {
           return llvm::isa<llvm::StoreInst>(access) || tree.dominates(*store, access);
         });
}

}  // namespace

Workshop::Workshop(const Plan& plan, llvm::Function* function)
    : plan(plan),
      function(function),
      builder(function->getContext()),
      values(builder, plan.rows),
      registers_(plan.registers.size()) {
  builder.SetInsertPoint(new_block("entry"));
}

llvm::BasicBlock* Workshop::new_block(const char* name) {
  return llvm::BasicBlock::Create(function->getContext(), name, function);
}

void Workshop::branch_unless_rare(llvm::Value* is_usual, llvm::BasicBlock* usual,
                                  llvm::BasicBlock* rare) {
  builder.CreateCondBr(is_usual, usual, rare,
                       llvm::MDBuilder(function->getContext()).createLikelyBranchWeights());
}

void Workshop::by_fullness(llvm::Value* mask, llvm::function_ref<void()> when_full,
                           llvm::function_ref<void()> otherwise) {
  if (is_all_lanes(mask)) return when_full();
  llvm::BasicBlock* const full = new_block("full");
  llvm::BasicBlock* const partial = new_block("partial");
  llvm::BasicBlock* const after = new_block("after");
  branch_unless_rare(builder.CreateICmpEQ(values.bits_of(mask), builder.getInt32(exec::kAllLanes)),
                     full, partial);
  for (const auto& [block, generate] :
       {std::pair(full, when_full), std::pair(partial, otherwise)}) {
    builder.SetInsertPoint(block);
    generate();
    builder.CreateBr(after);
  }
  builder.SetInsertPoint(after);
}

llvm::AllocaInst* Workshop::new_variable(llvm::Type* type) {
  return Builder(&function->getEntryBlock(), function->getEntryBlock().begin()).CreateAlloca(type);
}

llvm::Value* Workshop::member_for_warp(size_t offset, llvm::Type* type) {
  return builder.CreateGEP(type, member(offset), builder.CreateZExt(warp, builder.getInt64Ty()));
}

llvm::Value* Workshop::load_fixed(llvm::Type* type, llvm::Value* place) {
  llvm::LoadInst* const load = builder.CreateAlignedLoad(type, place, llvm::Align(1));
  load->setMetadata(llvm::LLVMContext::MD_invariant_load,
                    llvm::MDNode::get(function->getContext(), {}));
  return load;
}

llvm::AllocaInst* Workshop::variable_of(ptx::RegisterId id) {
  if (registers_[id] != nullptr) return registers_[id];
  const Register& reg = plan.registers[id];
  llvm::Type* const bases =
      llvm::ArrayType::get(builder.getInt64Ty(), 2 * uint64_t{reg.shape.base_count(plan.rows)});
  return registers_[id] = new_variable(
             reg.shape.is_per_lane() ? Values::vector_of(values.element_type(reg.width)) : bases);
}

Value Workshop::read_register(ptx::RegisterId id) {
  const Register& reg = plan.registers[id];
  if (reg.constant) return Value::uniform(builder.getInt32(*reg.constant));
  if (reg.crosses_blocks) return values.load(variable_of(id), reg.shape, reg.width);
  const auto found = local_values_.find(id);
  return found != local_values_.end() ? found->second : zero_of(id);
}

void Workshop::write_register(ptx::RegisterId id, const Value& value) {
  if (plan.registers[id].constant) return;
  if (plan.registers[id].crosses_blocks) return values.store(variable_of(id), value);
  (local_values_[id] = value).is_late = false;
}

Value Workshop::zero_of(ptx::RegisterId id) {
  const Register& reg = plan.registers[id];
  return values.convert(
      Value::uniform(llvm::Constant::getNullValue(values.element_type(reg.width))), reg.shape);
}

void Workshop::clear_registers(llvm::BasicBlock* turn) {
  const llvm::DominatorTree tree(*function);
  builder.SetInsertPoint(turn->getTerminator());
  for (ptx::RegisterId id = 0; id < registers_.size(); ++id) {
    // LLVM promotes a variable with one store at once, and searches the whole function for others.
    if (registers_[id] != nullptr && !is_written_before_read(*registers_[id], tree))
      write_register(id, zero_of(id));
  }
}

}  // namespace warpglass::native
