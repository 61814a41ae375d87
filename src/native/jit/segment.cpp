#include "native/jit/segment.h"

namespace warpglass::native {
namespace {

using exec::Width;
using Kind = ptx::Operand::Kind;

/// LLVM's time grows faster than the length of a basic block.
constexpr uint32_t kLongestSegment = 400;
/// The offsets of each gather take up vector registers from the prologue on.
constexpr unsigned kMostGathers = 8;

bool is_access(Method method) {
  return method == Method::Load || method == Method::Store || method == Method::Atomic;
}

}  // namespace

Segment::Segment(Workshop& shop, uint32_t begin, llvm::Value* mask)
    : shop_(shop),
      builder_(shop.builder),
      values_(shop.values),
      plan_(shop.plan),
      begin_(begin),
      end_(begin),
      mask_(mask),
      prologue_(builder_.GetInsertBlock()),
      body_start_(shop.new_block("body")),
      body_(body_start_),
      fails_(builder_.getFalse()) {}

void Segment::work_in(bool is_late) {
  works_late_ = is_late;
  builder_.SetInsertPoint(is_late ? body_ : prologue_);
}

bool Segment::is_late(ptx::RegisterId id) const {
  const auto found = written_.find(id);
  return found != written_.end() && found->second.is_late;
}

bool Segment::has_late_input() const {
  bool found = false;
  const auto look = [&](ptx::RegisterId id) { found |= is_late(id); };
  instruction().for_each_read(look);
  if (instruction().is_guarded()) instruction().for_each_written(look);
  return found;
}

bool Segment::fits(const std::optional<Meaning>& meaning) const {
  const Method method = step().method;
  if (end_ - begin_ >= kLongestSegment) return false;
  if (is_access(method)) {
    const ptx::Operand& base = address_operand().elements[0];
    if (base.is(Kind::Register) && is_late(base.index)) return false;
    if (instruction().is_guarded() && is_late(instruction().guard)) return false;
    // The interpreter can repeat a segment that met a NaN only if it has stored nothing.
    return gathers_ < kMostGathers && (method == Method::Load || open_nans_.empty());
  }
  if (meaning && meaning->leaves_nan_open) return !has_effects_;
  // Bases cannot be recovered from the interpreter's lanes, so they must be known before it runs.
  bool has_bases = false;
  instruction().for_each_written([&](ptx::RegisterId id) {
    has_bases |= !plan_.registers[id].shape.is_per_lane() && !plan_.registers[id].shape.is_flat();
  });
  return !has_bases || !has_late_input();
}

bool Segment::add_next() {
  const Method method = step().method;
  const std::optional<Meaning> meaning =
      method == Method::Compute ? meaning_of(shop_, instruction(), 0) : std::nullopt;
  const bool is_rare = method == Method::Interpret || (method == Method::Compute && !meaning);
  if (end_ == begin_) is_interpreted_ = is_rare;
  if (method != Method::Nothing && (is_rare != is_interpreted_ || (!is_rare && !fits(meaning))))
    return false;

  note_inputs();
  work_in(has_late_input() || (meaning && meaning->leaves_nan_open));
  if (is_rare) {
    instruction().for_each_written([&](ptx::RegisterId id) { written_[id] = {.is_late = true}; });
  } else {
    switch (method) {
      case Method::Compute: compute(); break;
      case Method::Special: read_special(); break;
      case Method::Symbol: write(instruction().operands[0], Value::uniform(immediate())); break;
      case Method::Load: load(); break;
      case Method::Store: store(); break;
      case Method::Atomic: update_atomically(); break;
      case Method::Shuffle: shuffle(); break;
      case Method::Vote: vote(); break;
      default: break;
    }
  }
  (works_late_ ? body_ : prologue_) = builder_.GetInsertBlock();
  ++end_;
  return true;
}

void Segment::note_inputs() {
  work_in(false);
  const auto note = [&](ptx::RegisterId id) {
    if (plan_.registers[id].stays_in_frame() || written_.contains(id) || inputs_.contains(id))
      return;
    inputs_[id] = shop_.read_register(id);
  };
  instruction().for_each_read(note);
  if (instruction().is_guarded()) instruction().for_each_written(note);
}

Value Segment::current(ptx::RegisterId id) {
  const auto found = written_.find(id);
  return found != written_.end() ? found->second : inputs_.at(id);
}

Value Segment::read(const ptx::Operand& operand, Width width) {
  if (operand.is(Kind::Vector)) return read(operand.elements[0], width);
  Value value;
  if (operand.is_literal()) {
    const uint64_t bits =
        width == Width::Predicate ? operand.value != 0 : operand.bits(exec::lane_bytes(width));
    value = Value::uniform(llvm::ConstantInt::get(values_.element_type(width), bits));
  } else {
    value = current(operand.index);
    if (plan_.registers[operand.index].any_nan_is_canonical &&
        !accepts_any_nan(plan_, instruction())) {
      value = values_.with_canonical_nan(value);
    }
  }
  if (width == Width::Predicate && operand.negated) {
    for (llvm::Value*& part : value.parts) part = builder_.CreateNot(part);
  }
  return value;
}

Value Segment::guard() {
  return read({.kind = Kind::Register,
               .negated = instruction().guard_negated,
               .index = instruction().guard},
              Width::Predicate);
}

llvm::Value* Segment::executing_lanes() {
  return instruction().is_guarded() ? builder_.CreateAnd(values_.expand(guard()), mask_) : mask_;
}

void Segment::write(const ptx::Operand& operand, Value value) {
  if (operand.is(Kind::Vector)) return write(operand.elements[0], std::move(value));
  if (!operand.is(Kind::Register)) return;
  const Register& reg = plan_.registers[operand.index];
  for (llvm::Value*& part : value.parts) {
    part = builder_.CreateZExtOrTrunc(
        part, part->getType()->getWithNewType(values_.element_type(reg.width)));
  }
  if (is_single_arithmetic(instruction()) && !reg.may_hold_any_nan())
    value = values_.with_canonical_nan(value);
  value = instruction().is_guarded()
              ? values_.select(guard(), value, current(operand.index), reg.shape)
              : values_.convert(value, reg.shape);
  value.is_late = works_late_;
  written_[operand.index] = std::move(value);
}

/// Within a segment the lanes that do not run hold anything. Here they get their own values back.
void Segment::commit(ptx::RegisterId id, const Value& value) {
  if (!plan_.is_needed_elsewhere(plan_.graph.block_of[begin_], id))
    return shop_.write_register(id, value);
  shop_.write_register(id, values_.select(Value::per_lane(mask_), value, shop_.read_register(id),
                                          Shape::per_lane()));
}

/// A late value is made both by the body and by the interpreter; they meet in `done`.
void Segment::deliver(ptx::RegisterId id, const Value& value, llvm::BasicBlock* done) {
  const auto [entry, is_first] = merged_.try_emplace(id, value);
  const auto merge = [&, is_first = is_first](auto& phis, const auto& incoming) {
    for (size_t i = 0; i < phis.size(); ++i) {
      if (is_first) phis[i] = Builder(done).CreatePHI(incoming[i]->getType(), 2);
      llvm::cast<llvm::PHINode>(phis[i])->addIncoming(incoming[i], builder_.GetInsertBlock());
    }
  };
  merge(entry->second.parts, value.parts);
  merge(entry->second.rooms, value.rooms);
}

void Segment::interpret(llvm::BasicBlock* done) {
  llvm::Type* const pointer = builder_.getPtrTy();
  llvm::Type* const word = builder_.getInt32Ty();
  llvm::Value* const frame =
      shop_.load_fixed(pointer, shop_.member_for_warp(offsetof(Context, frames), pointer));
  for (const auto& [id, value] : inputs_) {
    const Register& reg = plan_.registers[id];
    // The old value of a guarded write may never have existed, and then its slot is another's.
    if (reg.range.first > begin_) continue;
    const Value exact = reg.any_nan_is_canonical ? values_.with_canonical_nan(value) : value;
    values_.store(shop_.advance(frame, reg.slot), Value::per_lane(values_.expand(exact)));
  }
  auto* const type =
      llvm::FunctionType::get(builder_.getInt8Ty(), {pointer, word, word, word, word}, false);
  llvm::Value* const succeeded =
      builder_.CreateCall(type, shop_.pointer_member(offsetof(Context, interpret)),
                          {shop_.member(0), shop_.warp, builder_.getInt32(begin_),
                           builder_.getInt32(end_), values_.bits_of(mask_)});
  llvm::BasicBlock* const resumed = shop_.new_block("resumed");
  llvm::BasicBlock* const failed = shop_.new_block("failed");
  shop_.branch_unless_rare(builder_.CreateIsNotNull(succeeded), resumed, failed);
  builder_.SetInsertPoint(failed);
  shop_.return_outcome(Outcome::Failed);

  builder_.SetInsertPoint(resumed);
  for (const auto& [id, value] : written_) {
    const Register& reg = plan_.registers[id];
    if (!value.is_late) continue;
    const Value lanes = values_.load(shop_.advance(frame, reg.slot), Shape::per_lane(), reg.width);
    deliver(id, values_.narrow(lanes.parts[0], reg.shape, mask_), done);
  }
  builder_.CreateBr(done);
}

void Segment::finish() {
  std::erase_if(written_, [&](const auto& entry) {
    const Register& reg = plan_.registers[entry.first];
    return reg.range.last < end_ || reg.stays_in_frame();
  });
  llvm::BasicBlock* const done = shop_.new_block("done");
  work_in(false);
  if (is_interpreted_) {
    body_->eraseFromParent();
    interpret(done);
    return commit_all(done);
  }
  const bool has_checks = !groups_.empty() || fails_ != builder_.getFalse();
  llvm::BasicBlock* const fallback =
      has_checks || !open_nans_.empty() ? shop_.new_block("fallback") : nullptr;
  for (const AccessGroup& group : groups_) prefetch(group);
  const auto has_idle_lanes = [](const AccessGroup& group) {
    return !llvm::isa<llvm::Constant>(group.executing);
  };
  if (std::ranges::any_of(groups_, has_idle_lanes)) {
    llvm::BasicBlock* const closer_look = shop_.new_block("closer_look");
    shop_.branch_unless_rare(builder_.CreateNot(groups_fail(false)), body_start_, closer_look);
    builder_.SetInsertPoint(closer_look);
  }
  if (has_checks) {
    shop_.branch_unless_rare(builder_.CreateNot(groups_fail(true)), body_start_, fallback);
  } else {
    builder_.CreateBr(body_start_);
  }

  work_in(true);
  if (!open_nans_.empty()) {
    llvm::Value* nans = llvm::Constant::getNullValue(mask_->getType());
    for (Value open : open_nans_) {
      for (llvm::Value*& part : open.parts) {
        llvm::Value* const real =
            builder_.CreateBitCast(part, part->getType()->getWithNewType(builder_.getDoubleTy()));
        part = builder_.CreateFCmpUNO(real, real);
      }
      nans = builder_.CreateOr(values_.expand(open), nans);
    }
    llvm::BasicBlock* const settled = shop_.new_block("settled");
    shop_.branch_unless_rare(builder_.CreateNot(values_.any(builder_.CreateAnd(nans, mask_))),
                             settled, fallback);
    builder_.SetInsertPoint(settled);
  }
  for (const auto& [id, value] : written_) {
    if (value.is_late) deliver(id, value, done);
  }
  builder_.CreateBr(done);

  if (fallback != nullptr) {
    builder_.SetInsertPoint(fallback);
    interpret(done);
  }
  commit_all(done);
}

void Segment::commit_all(llvm::BasicBlock* done) {
  builder_.SetInsertPoint(done);
  for (const auto& [id, value] : written_) commit(id, value.is_late ? merged_.at(id) : value);
}

}  // namespace warpglass::native
