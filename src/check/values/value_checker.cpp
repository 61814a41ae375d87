// Follows undefined values through registers.

#include "check/values/value_checker.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace warpglass::check {
namespace {

using exec::LaneMask;
using exec::Width;
using ptx::Opcode;
using OperandKind = ptx::Operand::Kind;

/// Where a register's lanes are, in one frame. Of a 128-bit register, only the lower half is
/// followed.
class Register {
 public:
  Register(const exec::Routine& routine, ptx::RegisterId id, exec::Frame& frame)
      : width_(exec::width_of(routine.code.registers[id])),
        bits_(std::min(bits_of(routine.code.registers[id]), 64U)),
        storage_(routine.slots[id].locate(frame.registers.data())) {}

  uint64_t all_bits() const { return ~uint64_t{0} >> (64 - bits_); }
  void copy_from(const Register& other) const {
    std::memcpy(storage_, other.storage_, exec::slot_bytes(width_));
  }

  uint64_t read(unsigned lane) const {
    if (width_ == Width::Predicate) return exec::has_lane(*at<LaneMask>(0), lane) ? 1 : 0;
    return (width_ == Width::Bits32 ? *at<uint32_t>(lane) : *at<uint64_t>(lane)) & all_bits();
  }

  void flip(unsigned lane, uint64_t bits) const {
    if (width_ == Width::Predicate) {
      *at<LaneMask>(0) ^= exec::lane_bit(lane);
    } else if (width_ == Width::Bits32) {
      *at<uint32_t>(lane) ^= bits;
    } else {
      *at<uint64_t>(lane) ^= bits;
    }
  }

 private:
  template <class T>
  T* at(unsigned lane) const {
    return reinterpret_cast<T*>(storage_ + lane * exec::lane_bytes(width_));
  }

  Width width_;
  unsigned bits_;
  std::byte* storage_;
};

/// Whether it only moves bits about, as copying a structure or setting a bit field does.
bool only_moves(const ptx::Instruction& instruction) {
  using enum Opcode;
  constexpr std::array kMoves = {And, Bfe,  Bfi,  Ldmatrix, Lop3, Mov, Movmatrix,
                                 Or,  Prmt, Selp, Shf,      Shfl, Shl, Shr};
  const Opcode opcode = instruction.opcode();
  if (opcode == Cvt) return !is_float(instruction.type(0)) && !is_float(instruction.type(1));
  return std::ranges::count(kMoves, opcode) != 0 || instruction.effects().kind == ptx::Class::Load;
}

/// Whether two runs may well agree although the result depends on the operand.
bool hides_dependence(const ptx::Instruction& instruction) {
  using enum Opcode;
  const Opcode opcode = instruction.opcode();
  return opcode == Setp || opcode == Set || opcode == Min || opcode == Max || opcode == Div ||
         (opcode == Cvt && is_float(instruction.type(1)));
}

bool has_address(const ptx::Instruction& instruction) {
  return std::ranges::any_of(instruction.operands, [](const ptx::Operand& operand) {
    return operand.is(OperandKind::Address);
  });
}

Mark worse(Mark a, Mark b) { return !a || b.is_computed > a.is_computed ? b : a; }

}  // namespace

ValueChecker::ValueChecker(const LaunchContext& context, Sources& sources)
    : context_(context),
      sources_(sources),
      warps_(context.warps_per_block()),
      shared_(context.shared_bytes()) {}

void ValueChecker::on_block_start() {
  std::fill(shared_.begin() + exec::kReservedSharedBytes, shared_.end(), Mark{Mark::kUnread});
  for (WarpState& warp : warps_) {
    if (std::exchange(warp.has_taints, false)) warp.frames.clear();
    for (std::vector<Mark>& stack : warp.stacks) stack.clear();
  }
  pending_.op = nullptr;
}

void ValueChecker::report(const exec::Warp& warp, const exec::Op& op, unsigned lane, Mark mark,
                          const char* use) {
  const Finding& due = sources_.finding_of(mark);
  context_.findings.add({due.kind, &sources_, uintptr_t{mark.source}}, [&] {
    Finding finding = due;
    finding.other = context_.event(warp, op, lane, "use");
    finding.message += fmt::format(", and {}", use);
    return finding;
  });
}

void ValueChecker::require_defined(exec::Warp& warp, const exec::Op& op, ptx::RegisterId id,
                                   LaneMask lanes, const char* use) {
  FrameTaints& taints = taints_of(warp);
  for (const unsigned lane : exec::each_lane(taints.lanes_of(id) & lanes))
    report(warp, op, lane, taints[id].marks[lane], use);
  taints.clear(id, lanes);
}

ValueChecker::Pending& ValueChecker::begin(const exec::Warp& warp, const exec::Op& op) {
  if (std::exchange(pending_.op, &op) == &op) return pending_;
  warps_[warp.index()].has_taints = true;
  pending_.marks.fill({});
  pending_.any = {};
  pending_.was_replayed = false;
  pending_.loading = 0;
  pending_.unwritten.clear();
  return pending_;
}

void ValueChecker::follow_operands(exec::Warp& warp, const exec::Op& op, LaneMask active,
                                   LaneMask executing) {
  const ptx::Instruction& instruction = *op.instruction;
  const FrameTaints& taints = taints_of(warp);
  pending_.op = nullptr;
  LaneMask tainted = 0;
  instruction.for_each_read([&](ptx::RegisterId id) { tainted |= taints.lanes_of(id); });
  if ((tainted & active) == 0) return;

  if (instruction.is_guarded())
    require_defined(warp, op, instruction.guard, active, "it decides a branch");
  for (const ptx::Operand& operand : instruction.operands) {
    if (!operand.is(OperandKind::Address) || !operand.elements.front().is(OperandKind::Register))
      continue;
    require_defined(warp, op, operand.elements.front().index, executing,
                    "it is used as an address");
  }
  const Opcode opcode = instruction.opcode();
  if (instruction.effects().kind == ptx::Class::Atomic || op.flow == exec::Flow::IndexedBranch) {
    const char* use = opcode == Opcode::Brx ? "it decides a branch" : "an atomic operation uses it";
    instruction.for_each_read(
        [&](ptx::RegisterId id) { require_defined(warp, op, id, executing, use); });
  }
  if (executing == 0 || opcode == Opcode::St || opcode == Opcode::Call) return;

  Pending& pending = begin(warp, op);
  instruction.for_each_read([&](ptx::RegisterId id) {
    for (const unsigned lane : exec::each_lane(taints.lanes_of(id) & executing)) {
      Mark mark = taints[id].marks[lane];
      // Choosing by an undefined condition is no mere copy.
      mark.is_computed |= warp.frame().routine->code.registers[id] == ptx::Type::Pred;
      pending.marks[lane] = worse(pending.marks[lane], mark);
      pending.any = worse(pending.any, mark);
    }
  });
  // Lanes that meet from different places lose their marks.
  const bool runs_now = op.flow == exec::Flow::Next ||
                        (op.flow == exec::Flow::Collective &&
                         (warp.lanes<uint32_t>(op.members)[exec::first_lane(executing)] &
                          warp.live_lanes() & ~executing) == 0);
  if (pending.any && runs_now && instruction.has_destination() && !has_address(instruction) &&
      opcode != Opcode::Alloca) {
    copy_operands(warp, op);
    replay(warp, op, executing);
  }
}

/// Fills the frame of the second run, with the undefined bits flipped.
void ValueChecker::copy_operands(exec::Warp& warp, const exec::Op& op) {
  exec::Frame& frame = warp.frame();
  const exec::Routine& routine = *frame.routine;
  const FrameTaints& taints = taints_of(warp);
  replay_frame_.routine = &routine;
  replay_frame_.stack_base = frame.stack_base;
  replay_frame_.stack_top = frame.stack_top;
  replay_frame_.registers.grow_to(routine.register_bytes);
  std::memcpy(exec::kCarrySlot.locate(replay_frame_.registers.data()),
              warp.lanes<LaneMask>(exec::kCarrySlot), sizeof(LaneMask));
  op.instruction->for_each_read([&](ptx::RegisterId id) {
    const Register copy(routine, id, replay_frame_);
    copy.copy_from(Register(routine, id, frame));
    for (const unsigned lane : exec::each_lane(taints.lanes_of(id)))
      copy.flip(lane, taints[id].bits[lane]);
  });
}

void ValueChecker::replay(exec::Warp& warp, const exec::Op& op, LaneMask lanes) {
  exec::Frame& frame = warp.frame();
  is_replaying_ = true;
  warp.enter(replay_frame_);
  op.handler(warp, op, lanes);
  warp.enter(frame);
  is_replaying_ = false;
  pending_.was_replayed = true;
}

void ValueChecker::on_partial_shuffle(exec::Warp& warp, const exec::Op& op, LaneMask lanes) {
  const ptx::Operand& value = op.instruction->operands[1];
  if (!value.is(OperandKind::Register)) return;
  Pending& pending = begin(warp, op);
  copy_operands(warp, op);
  const Register real(*warp.frame().routine, value.index, warp.frame());
  const Register copy(*warp.frame().routine, value.index, replay_frame_);
  for (const unsigned lane : exec::each_lane(~lanes))
    copy.flip(lane, copy.read(lane) ^ ~real.read(lane));
  replay(warp, op, lanes);
  Mark mark = sources_.mark_for(op, [&] {
    return Finding{
        .kind = Kind::Barrier,
        .event = context_.event(warp, op, exec::first_lane(lanes), "shuffle"),
        .message = fmt::format("a shuffle among lanes {:#010x} reads from a lane that takes no "
                               "part, so its value is undefined",
                               lanes),
        .advice =
            "let every lane that is read from take part, or ignore what comes from the others"};
  });
  mark.is_computed = 1;  // Unlike padding, it is not worth copying to global memory.
  pending.any = worse(pending.any, mark);
}

void ValueChecker::mark_differences(exec::Warp& warp, const exec::Op& op, LaneMask lanes) {
  const ptx::Instruction& instruction = *op.instruction;
  const exec::Routine& routine = *warp.frame().routine;
  FrameTaints& taints = taints_of(warp);
  const bool computes = !only_moves(instruction);
  const bool assumes_dependence = hides_dependence(instruction);
  instruction.for_each_written([&](ptx::RegisterId id) {
    const Register real(routine, id, warp.frame());
    const Register other(routine, id, replay_frame_);
    for (const unsigned lane : exec::each_lane(lanes)) {
      uint64_t bits = real.read(lane) ^ other.read(lane);
      if (bits == 0 && assumes_dependence && pending_.marks[lane]) bits = real.all_bits();
      if (bits == 0) continue;
      Mark mark = pending_.marks[lane] ? pending_.marks[lane] : pending_.any;
      mark.is_computed |= computes;
      taints.set(id, lane, bits, mark);
    }
  });
}

void ValueChecker::follow_results(exec::Warp& warp, const exec::Op& op, LaneMask lanes) {
  const bool is_pending = std::exchange(pending_.op, nullptr) == &op;
  if (is_pending && !pending_.unwritten.empty()) {
    const auto flip_memory = [&] {
      for (std::byte* byte : pending_.unwritten) *byte = ~*byte;
    };
    std::ranges::sort(pending_.unwritten);
    pending_.unwritten.erase(std::ranges::unique(pending_.unwritten).begin(),
                             pending_.unwritten.end());
    copy_operands(warp, op);
    flip_memory();
    replay(warp, op, lanes);
    flip_memory();
  }
  FrameTaints& taints = taints_of(warp);
  op.instruction->for_each_written([&](ptx::RegisterId id) { taints.clear(id, lanes); });
  if (is_pending && pending_.was_replayed) mark_differences(warp, op, lanes);
  if (is_pending && pending_.loading != 0 && op.instruction->opcode() == Opcode::Ld)
    mark_loaded(warp, op);
}

}  // namespace warpglass::check
