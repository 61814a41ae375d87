// The control flow of compiled code. Warps take turns, each running from where it was to its next
// barrier or catch-up. Within a warp, basic blocks come up in order and run for the lanes that have
// arrived.

#include "native/jit/block_function.h"

#include <set>

#include "native/jit/segment.h"

namespace warpglass::native {
namespace {

using ptx::BlockId;

class Generator {
 public:
  Generator(const Plan& plan, llvm::Function* function)
      : shop_(plan, function),
        plan_(plan),
        builder_(shop_.builder),
        values_(shop_.values),
        mask_type_(Values::vector_of(builder_.getInt1Ty())),
        no_lanes_(llvm::Constant::getNullValue(mask_type_)),
        all_lanes_(llvm::Constant::getAllOnesValue(mask_type_)) {}

  void generate() {
    warp_ = shop_.new_variable(builder_.getInt32Ty());
    someone_waits_ = shop_.new_variable(builder_.getInt1Ty());
    patience_ = shop_.new_variable(builder_.getInt32Ty());
    live_ = shop_.new_variable(mask_type_);
    rank_ = shop_.new_variable(builder_.getInt32Ty());
    ranks_giving_way_ = shop_.new_variable(builder_.getInt32Ty());
    builder_.CreateStore(builder_.getInt32(0), ranks_giving_way_);
    for (const Stage& stage : plan_.stages) {
      gates_.push_back(stage.is_reached ? shop_.new_block("gate") : nullptr);
      arrivals_.push_back(stage.is_reached ? shop_.new_variable(mask_type_) : nullptr);
    }
    llvm::BasicBlock* const turn = shop_.new_block("turn");
    warp_finished_ = shop_.new_block("warp_finished");
    next_warp_ = shop_.new_block("next_warp");
    builder_.CreateStore(builder_.getInt32(0), warp_);
    builder_.CreateStore(builder_.getFalse(), someone_waits_);
    builder_.CreateStore(
        shop_.load_fixed(builder_.getInt32Ty(), shop_.member(offsetof(Context, patience_rounds))),
        patience_);
    builder_.CreateBr(turn);

    builder_.SetInsertPoint(turn);
    shop_.warp = builder_.CreateAnd(shop_.read(warp_), std::bit_ceil(plan_.warp_count()) - 1);
    for (BlockId id = 0; id < plan_.stages.size(); ++id) {
      if (plan_.stages[id].is_reached) generate_block(id);
    }
    generate_turn(turn);
    generate_next_warp(turn);
    shop_.clear_registers(turn);
  }

 private:
  llvm::Value* state() {
    return shop_.member_for_warp(offsetof(Context, states), builder_.getInt32Ty());
  }
  llvm::Value* saved_live_lanes() {
    return shop_.member_for_warp(offsetof(Context, live), builder_.getInt32Ty());
  }

  llvm::Value* saved_at(uint32_t offset) {
    llvm::Value* const own =
        builder_.CreateMul(builder_.CreateZExt(shop_.warp, builder_.getInt64Ty()),
                           builder_.getInt64(plan_.saved_bytes));
    return shop_.advance(builder_.CreatePtrAdd(shop_.pointer_member(offsetof(Context, saved)), own),
                         offset);
  }
  llvm::Value* saved_register(ptx::RegisterId id) {
    return saved_at(plan_.registers[id].saved_offset);
  }
  llvm::Value* saved_mask(size_t index) {
    return saved_at(plan_.saved_masks_offset + index * sizeof(exec::LaneMask));
  }
  llvm::Value* load_mask(llvm::Value* place) {
    return builder_.CreateAlignedLoad(mask_type_, place, llvm::Align(4));
  }
  llvm::Value* giving_way_at(llvm::Value* rank) {
    return builder_.CreateGEP(builder_.getInt32Ty(), shop_.member(offsetof(Context, giving_way)),
                              rank);
  }
  uint8_t rank_of(BlockId id) const {
    return plan_.steps[plan_.graph.blocks[id].begin].catch_up_rank;
  }

  void restore(std::span<const ptx::RegisterId> registers) {
    for (const ptx::RegisterId id : registers) {
      const Register& reg = plan_.registers[id];
      if (!reg.stays_in_frame())
        shop_.write_register(id, values_.load(saved_register(id), reg.shape, reg.width));
    }
  }

  void save(ptx::RegisterId id) {
    const Register& reg = plan_.registers[id];
    if (!reg.stays_in_frame())
      values_.store(saved_register(id), values_.convert(shop_.read_register(id), reg.shape));
  }

  void generate_turn(llvm::BasicBlock* turn) {
    llvm::BasicBlock* const start = shop_.new_block("start");
    std::vector<llvm::BasicBlock*> resumptions;
    for (const BlockId barrier : plan_.barriers) {
      builder_.SetInsertPoint(resumptions.emplace_back(shop_.new_block("resume")));
      restore(plan_.liveness.live_in[barrier + 1]);
      enter(barrier + 1,
            plan_.stages[barrier].may_lack_lanes ? load_mask(saved_live_lanes()) : all_lanes_);
    }
    for (const BlockId stop : plan_.catch_ups) {
      builder_.SetInsertPoint(resumptions.emplace_back(shop_.new_block("caught_up")));
      resume_after_giving_way(stop);
    }
    builder_.SetInsertPoint(start);
    const unsigned stragglers = plan_.block.count() % exec::kWarpSize;
    llvm::Value* const is_partial =
        builder_.CreateICmpEQ(shop_.warp, builder_.getInt32(plan_.block.count() / exec::kWarpSize));
    enter(0, stragglers == 0 ? all_lanes_
                             : values_.mask_of(builder_.CreateSelect(
                                   is_partial, builder_.getInt32(exec::lane_bit(stragglers) - 1),
                                   builder_.getInt32(exec::kAllLanes))));

    builder_.SetInsertPoint(turn);
    for (llvm::AllocaInst* arrivals : arrivals_) {
      if (arrivals != nullptr) builder_.CreateStore(no_lanes_, arrivals);
    }
    if (resumptions.empty()) {
      builder_.CreateBr(start);
      return;
    }
    if (!plan_.catch_ups.empty()) builder_.CreateStore(builder_.getInt32(0), rank_);
    llvm::SwitchInst* const choice =
        builder_.CreateSwitch(builder_.CreateLoad(builder_.getInt32Ty(), state()), next_warp_);
    choice->addCase(builder_.getInt32(kAtStart), start);
    for (size_t i = 0; i < resumptions.size(); ++i)
      choice->addCase(builder_.getInt32(i + 1), resumptions[i]);
  }

  void enter(BlockId id, llvm::Value* live) {
    builder_.CreateStore(live, live_);
    if (id != 0 && plan_.stages[id].is_exit) return go_on({});
    builder_.CreateStore(live, arrivals_[id]);
    builder_.CreateBr(gates_[id]);
  }

  void generate_next_warp(llvm::BasicBlock* turn) {
    builder_.SetInsertPoint(warp_finished_);
    builder_.CreateStore(builder_.getInt32(kFinished), state());
    builder_.CreateBr(next_warp_);

    llvm::BasicBlock* const round_over = shop_.new_block("round_over");
    llvm::BasicBlock* const finished = shop_.new_block("finished");
    builder_.SetInsertPoint(next_warp_);
    llvm::Value* const next = next_warp_due();
    builder_.CreateStore(next, warp_);
    builder_.CreateCondBr(builder_.CreateICmpULT(next, builder_.getInt32(plan_.warp_count())), turn,
                          round_over);
    builder_.SetInsertPoint(round_over);
    builder_.CreateStore(builder_.getInt32(0), warp_);
    if (!plan_.catch_ups.empty()) choose_warps_due(turn);
    if (plan_.reduces_at_barriers) {
      builder_.CreateCall(llvm::FunctionType::get(builder_.getVoidTy(), builder_.getPtrTy(), false),
                          shop_.pointer_member(offsetof(Context, reduce)), shop_.member(0));
    }
    llvm::Value* const goes_on = shop_.read(someone_waits_);
    builder_.CreateStore(builder_.getFalse(), someone_waits_);
    builder_.CreateCondBr(goes_on, turn, finished);
    builder_.SetInsertPoint(finished);
    shop_.return_outcome(Outcome::Finished);
  }

  llvm::Value* lowest_bit(llvm::Value* bits) {
    return builder_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits, builder_.getFalse());
  }

  /// A number beyond the block's warps if the round is over.
  llvm::Value* next_warp_due() {
    if (plan_.catch_ups.empty()) return builder_.CreateAdd(shop_.read(warp_), builder_.getInt32(1));
    llvm::Value* const due =
        builder_.CreateLoad(builder_.getInt32Ty(), shop_.member(offsetof(Context, due)));
    llvm::Value* const later = builder_.CreateShl(builder_.getInt32(~1U), shop_.read(warp_));
    return lowest_bit(builder_.CreateAnd(due, later));
  }

  /// The next round is for the warps that gave way at the lowest rank. If none has, it is for all,
  /// and the builder is left where they leave their barrier.
  void choose_warps_due(llvm::BasicBlock* turn) {
    llvm::Value* const due = shop_.member(offsetof(Context, due));
    llvm::Value* const ranks = shop_.read(ranks_giving_way_);
    require(builder_.CreateIsNull(ranks), false, [&] {
      llvm::Value* const hindmost = giving_way_at(lowest_bit(ranks));
      llvm::Value* const warps = builder_.CreateLoad(builder_.getInt32Ty(), hindmost);
      builder_.CreateStore(warps, due);
      builder_.CreateStore(lowest_bit(warps), warp_);
      builder_.CreateStore(builder_.getInt32(0), hindmost);
      builder_.CreateStore(
          builder_.CreateAnd(ranks, builder_.CreateSub(ranks, builder_.getInt32(1))),
          ranks_giving_way_);
      builder_.CreateBr(turn);
    });
    builder_.CreateStore(builder_.getInt32(UINT32_MAX), due);
  }

  void give_way(BlockId id, llvm::Value* mask) {
    const Stage& stage = plan_.stages[id];
    for (const ptx::RegisterId reg : stage.changed) save(reg);
    size_t index = 0;
    builder_.CreateStore(values_.bits_of(mask), saved_mask(index));
    for (const BlockId other : stage.waiting_within())
      builder_.CreateStore(values_.bits_of(shop_.read(arrivals_[other])), saved_mask(++index));
    builder_.CreateStore(values_.bits_of(live_lanes(id)), saved_live_lanes());
    const size_t number = std::ranges::find(plan_.catch_ups, id) - plan_.catch_ups.begin();
    builder_.CreateStore(builder_.getInt32(plan_.barriers.size() + number + 1), state());

    const auto add_bit = [&](llvm::Value* place, llvm::Value* bit) {
      llvm::Value* const bits = builder_.CreateLoad(builder_.getInt32Ty(), place);
      builder_.CreateStore(builder_.CreateOr(bits, builder_.CreateShl(builder_.getInt32(1), bit)),
                           place);
    };
    llvm::Value* const rank = builder_.getInt32(rank_of(id));
    add_bit(giving_way_at(rank), shop_.warp);
    add_bit(ranks_giving_way_, rank);
    builder_.CreateBr(next_warp_);
  }

  void resume_after_giving_way(BlockId id) {
    restore(plan_.live_around(id));
    size_t index = 0;
    builder_.CreateStore(load_mask(saved_mask(index)), arrivals_[id]);
    for (const BlockId other : plan_.stages[id].waiting_within())
      builder_.CreateStore(load_mask(saved_mask(++index)), arrivals_[other]);
    builder_.CreateStore(load_mask(saved_live_lanes()), live_);
    builder_.CreateStore(builder_.getInt32(rank_of(id)), rank_);
    builder_.CreateBr(gates_[id]);
  }

  /// Continues in a new block if the condition holds, and has `otherwise` fill the other way.
  void require(llvm::Value* condition, bool is_usual, llvm::function_ref<void()> otherwise) {
    llvm::BasicBlock* const holds = shop_.new_block("holds");
    llvm::BasicBlock* const fails = shop_.new_block("fails");
    if (is_usual) {
      shop_.branch_unless_rare(condition, holds, fails);
    } else {
      builder_.CreateCondBr(condition, holds, fails);
    }
    builder_.SetInsertPoint(fails);
    otherwise();
    builder_.SetInsertPoint(holds);
  }

  /// To the earliest of the blocks at which lanes may be.
  void go_on(std::span<const BlockId> occupied) {
    builder_.CreateBr(occupied.empty() ? warp_finished_ : gates_[std::ranges::min(occupied)]);
  }

  void leave(BlockId id, Outcome outcome) {
    builder_.CreateStore(shop_.warp, shop_.member(offsetof(Context, warp)));
    builder_.CreateStore(builder_.getInt32(id), shop_.member(offsetof(Context, basic_block)));
    shop_.return_outcome(outcome);
  }

  void hand_over(BlockId id, llvm::Value* mask) {
    std::set<ptx::RegisterId> needed;
    const auto record = [&](BlockId block, llvm::Value* lanes) {
      needed.insert(plan_.liveness.live_in[block].begin(), plan_.liveness.live_in[block].end());
      llvm::Value* const table = shop_.pointer_member(offsetof(Context, arrivals));
      builder_.CreateStore(values_.bits_of(lanes),
                           builder_.CreateConstGEP1_32(builder_.getInt32Ty(), table, block));
    };
    record(id, mask);
    for (const BlockId other : plan_.stages[id].waiting)
      record(other, shop_.read(arrivals_[other]));
    for (const ptx::RegisterId reg : needed) save(reg);
    leave(id, Outcome::HandedOver);
  }

  llvm::Value* live_lanes(BlockId id) {
    return plan_.stages[id].may_lack_lanes ? shop_.read(live_) : all_lanes_;
  }

  /// Whether every live lane that the block's first instruction waits for is among `mask`.
  llvm::Value* has_all_members(BlockId id, llvm::Value* mask) {
    llvm::Value* const absent = values_.bits_of(builder_.CreateXor(live_lanes(id), mask));
    if (plan_.stages[id].needs_whole_warp) return builder_.CreateIsNull(absent);
    const ptx::Operand& named = plan_.code.body[plan_.graph.blocks[id].begin].operands.back();
    const Value members = named.is_literal() ? Value::uniform(builder_.getInt32(named.value))
                                             : shop_.read_register(named.index);
    llvm::Value* const awaited = builder_.CreateAnd(
        values_.expand(members), builder_.CreateVectorSplat(exec::kWarpSize, absent));
    return builder_.CreateNot(
        values_.any(builder_.CreateAnd(builder_.CreateIsNotNull(awaited), mask)));
  }

  /// Returns the lanes that run the block.
  llvm::Value* generate_gate(BlockId id) {
    const Stage& stage = plan_.stages[id];
    builder_.SetInsertPoint(gates_[id]);
    llvm::Value* const mask = stage.waiting.empty() ? live_lanes(id) : shop_.read(arrivals_[id]);
    builder_.CreateStore(no_lanes_, arrivals_[id]);
    if (stage.may_be_empty && mask != all_lanes_)
      require(values_.any(mask), false, [&] { go_on(stage.waiting); });

    llvm::Value* may_run = builder_.getTrue();
    if (stage.heads_waiting_loop) {
      llvm::Value* const patience = builder_.CreateSub(shop_.read(patience_), builder_.getInt32(1));
      builder_.CreateStore(patience, patience_);
      may_run = builder_.CreateIsNotNull(patience);
    }
    const bool meets =
        stage.needs_whole_warp || plan_.steps[plan_.graph.blocks[id].begin].is_collective;
    if (meets && !stage.waiting.empty())
      may_run = builder_.CreateAnd(may_run, has_all_members(id, mask));
    if (may_run != builder_.getTrue()) require(may_run, true, [&] { hand_over(id, mask); });
    llvm::Value* const running = stage.needs_whole_warp ? live_lanes(id) : mask;
    if (rank_of(id) != 0) {
      require(builder_.CreateICmpUGE(shop_.read(rank_), builder_.getInt32(rank_of(id))), false,
              [&] { give_way(id, running); });
    }
    return running;
  }

  void generate_block(BlockId id) {
    const ptx::BasicBlock& block = plan_.graph.blocks[id];
    shop_.forget_local_registers();
    llvm::Value* const mask = generate_gate(id);
    const Method ending = plan_.steps[block.end - 1].method;
    if (ending == Method::HandOver) return hand_over(id, mask);
    if (ending == Method::Barrier) return wait_at_barrier(id, mask);

    const uint32_t end =
        ending == Method::Branch || ending == Method::Exit ? block.end - 1 : block.end;
    for (uint32_t position = block.begin; position < end;) {
      Segment segment(shop_, position, mask);
      while (position < end && segment.add_next()) ++position;
      segment.finish();
    }
    generate_branch(id, mask);
  }

  void wait_at_barrier(BlockId id, llvm::Value* mask) {
    for (const ptx::RegisterId reg : plan_.stages[id].changed) save(reg);
    const size_t number = std::ranges::find(plan_.barriers, id) - plan_.barriers.begin();
    builder_.CreateStore(builder_.getInt32(number + 1), state());
    builder_.CreateStore(values_.bits_of(mask), saved_live_lanes());
    builder_.CreateStore(builder_.getTrue(), someone_waits_);
    builder_.CreateBr(next_warp_);
  }

  /// kNone stands for leaving the kernel.
  void send(llvm::Value* lanes, BlockId target, std::vector<BlockId>& occupied) {
    if (target == ptx::kNone || plan_.stages[target].is_exit) {
      builder_.CreateStore(builder_.CreateAnd(shop_.read(live_), builder_.CreateNot(lanes)), live_);
      return;
    }
    builder_.CreateStore(builder_.CreateOr(shop_.read(arrivals_[target]), lanes),
                         arrivals_[target]);
    occupied.push_back(target);
  }

  void stop_if_asked(BlockId id) {
    llvm::LoadInst* const flag =
        builder_.CreateLoad(builder_.getInt8Ty(), shop_.pointer_member(offsetof(Context, stop)));
    flag->setVolatile(true);
    require(builder_.CreateIsNull(flag), true, [&] { leave(id, Outcome::Stopped); });
  }

  void generate_branch(BlockId id, llvm::Value* mask) {
    const ptx::Instruction& last = plan_.code.body[plan_.graph.blocks[id].end - 1];
    const std::span<const BlockId> waiting = plan_.stages[id].waiting_within();
    std::vector<BlockId> occupied(waiting.begin(), waiting.end());
    const auto send_all = [&](BlockId target) {
      std::vector<BlockId> after = occupied;
      send(mask, target, after);
      go_on(after);
    };
    if (!last.ends_block()) return send_all(id + 1);
    const BlockId target = last.opcode() == ptx::Opcode::Bra
                               ? plan_.graph.block_of[last.operands[0].index]
                               : ptx::kNone;
    if (target <= id) stop_if_asked(id);
    if (!last.is_guarded()) return send_all(target);

    Value guard = shop_.read_register(last.guard);
    for (llvm::Value*& part : guard.parts)
      part = last.guard_negated ? builder_.CreateNot(part) : part;
    if (guard.shape.spread == Spread::Warp) {
      require(guard.base(0), false, [&] { send_all(id + 1); });
      return send_all(target);
    }
    llvm::Value* const taking = builder_.CreateAnd(values_.expand(guard), mask);
    send(taking, target, occupied);
    send(builder_.CreateXor(mask, taking), id + 1, occupied);
    go_on(occupied);
  }

  Workshop shop_;
  const Plan& plan_;
  Builder& builder_;
  Values& values_;
  llvm::Type* const mask_type_;
  llvm::Value* const no_lanes_;
  llvm::Value* const all_lanes_;

  llvm::AllocaInst* warp_ = nullptr;
  llvm::AllocaInst* someone_waits_ = nullptr;
  llvm::AllocaInst* patience_ = nullptr;
  llvm::AllocaInst* live_ = nullptr;
  llvm::AllocaInst* rank_ = nullptr;  ///< At which the warp gave way before this turn, or 0.
  llvm::AllocaInst* ranks_giving_way_ = nullptr;  ///< A bit for each at which some warp waits.
  std::vector<llvm::BasicBlock*> gates_;
  std::vector<llvm::AllocaInst*> arrivals_;
  llvm::BasicBlock* warp_finished_ = nullptr;
  llvm::BasicBlock* next_warp_ = nullptr;
};

}  // namespace

void generate_block_function(const Plan& plan, llvm::Function* function) {
  Generator(plan, function).generate();
}

}  // namespace warpglass::native
