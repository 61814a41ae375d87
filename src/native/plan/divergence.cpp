// Finds registers' shapes and where lanes may wait. Each depends on the other: a branch on a value
// that differs between lanes leaves some waiting, and a register that is written while lanes that
// need it wait comes to differ between lanes. Both start at their best and only ever get worse.

#include <algorithm>

#include "exec/address_map.h"
#include "native/plan/plan.h"

namespace warpglass::native {
namespace {

using Kind = ptx::Operand::Kind;
using ptx::BlockId;
using ptx::Opcode;
using ptx::Special;
using ptx::Type;

bool is_word(Type type) {
  return type == Type::B32 || type == Type::U32 || type == Type::S32 || type == Type::B64 ||
         type == Type::U64 || type == Type::S64;
}

class ResultShapes {
 public:
  ResultShapes(const Plan& plan, uint32_t position)
      : plan_(plan), instruction_(plan.code.body[position]), step_(plan.steps[position]) {}

  Shape find() const {
    switch (step_.method) {
      case Method::Compute: return computed();
      case Method::Special: return of_special();
      case Method::Symbol:
        return step_.immediate.launch_constant
                   ? Shape::uniform()
                   : scaled(Shape::uniform(), step_.immediate.value, 64);
      case Method::Barrier:
      case Method::Vote: return Shape::uniform();
      case Method::Load: {
        // Equal local addresses are still different places, and a generic address may be a local
        // one.
        const Shape address = plan_.shape_of(instruction_.operands[1].elements[0]);
        const bool is_private = exec::window_of(step_.space) == exec::kLocalWindow ||
                                step_.space == ptx::Space::Generic;
        return address.is_flat() && !is_private ? Shape{.spread = address.spread}
                                                : Shape::per_lane();
      }
      default: return Shape::per_lane();
    }
  }

 private:
  Shape of_special() const {
    const ptx::Operand& source = instruction_.operands[1];
    const Rows rows = plan_.rows;
    const Spread by_row = rows.count > 1 ? Spread::Row : Spread::Warp;
    const Shape counting{.spread = by_row,
                         .zero_bits = static_cast<uint8_t>(std::countr_zero(rows.width)),
                         .stride = 1};
    switch (static_cast<Special>(source.index)) {
      case Special::Ctaid:
      case Special::Warpid: return Shape::uniform();
      case Special::Laneid: return counting;
      case Special::Tid:
        if (source.value > 0 && plan_.block[source.value] == 1) return Shape::uniform();
        if (!plan_.rows_follow_thread_ids) return Shape::per_lane();
        if (source.value > 0) return {.spread = by_row};
        return plan_.block.x == rows.width ? Shape{Spread::Warp, counting.zero_bits, 1} : counting;
      default: return Shape::per_lane();
    }
  }

  Shape operand(size_t index) const {
    const Shape shape = plan_.shape_of(instruction_.operands[index]);
    return instruction_.has("wide") && index < 3 ? widened(shape, plan_.rows) : shape;
  }

  std::optional<int64_t> constant(size_t index) const {
    const std::optional<uint64_t> value = plan_.constant_of(instruction_.operands[index]);
    if (!value || ptx::bits_of(instruction_.type()) == 64) return value;
    return ptx::is_signed(instruction_.type()) ? int64_t{static_cast<int32_t>(*value)}
                                               : int64_t{static_cast<uint32_t>(*value)};
  }

  Shape product(unsigned bits) const {
    if (const auto factor = constant(2)) return scaled(operand(1), *factor, bits);
    if (const auto factor = constant(1)) return scaled(operand(2), *factor, bits);
    if (!operand(1).is_flat() || !operand(2).is_flat()) return Shape::per_lane();
    Shape shape = sum_of(operand(1), operand(2), bits);
    shape.zero_bits = std::max(operand(1).zero_bits, operand(2).zero_bits);
    return shape;
  }

  Shape merger(size_t strided, size_t flat) const {
    const uint64_t possible_bits = constant(flat).value_or(int64_t{-1} << operand(flat).zero_bits);
    return merged(operand(strided), operand(flat), possible_bits, plan_.rows);
  }

  /// The instructions that keep a stride. Anything else is spread over lanes.
  Shape linear() const {
    const auto& modifiers = instruction_.mnemonic->modifiers;
    const auto& operands = instruction_.operands;
    const bool is_plain = std::ranges::all_of(modifiers, [](const std::string& modifier) {
      return modifier == "lo" || modifier == "wide" || modifier == "to" || modifier == "global" ||
             modifier == "const";
    });
    if (!is_plain || !std::ranges::all_of(instruction_.mnemonic->types, is_word) ||
        std::ranges::any_of(operands,
                            [](const ptx::Operand& each) { return !each.elements.empty(); })) {
      return Shape::per_lane();
    }
    const unsigned bits = instruction_.has("wide") ? 64 : ptx::bits_of(instruction_.type());
    switch (instruction_.opcode()) {
      case Opcode::Mov:
      case Opcode::Cvta: return operand(1);
      case Opcode::Add: return sum_of(operand(1), operand(2), bits);
      case Opcode::Sub: return sum_of(operand(1), scaled(operand(2), -1, bits), bits);
      case Opcode::Neg: return scaled(operand(1), -1, bits);
      case Opcode::Not: return sum_of(scaled(operand(1), -1, bits), Shape::uniform(), bits);
      case Opcode::Mul: return product(bits);
      case Opcode::Mad: return sum_of(product(bits), operand(3), bits);
      case Opcode::Cvt:
        return bits > ptx::bits_of(instruction_.type(1)) ? widened(operand(1), plan_.rows)
                                                         : scaled(operand(1), 1, bits);
      case Opcode::Or:
      case Opcode::Xor: return operand(1).is_flat() ? merger(2, 1) : merger(1, 2);
      default: break;
    }
    const auto count = operands.size() == 3 ? constant(2) : std::nullopt;
    if (!count) return Shape::per_lane();
    const bool is_shift = *count >= 0 && *count < bits;
    if (instruction_.opcode() == Opcode::And) return masked(operand(1), *count, plan_.rows);
    if (instruction_.opcode() == Opcode::Shl && is_shift)
      return scaled(operand(1), static_cast<int64_t>(uint64_t{1} << *count), bits);
    if (instruction_.opcode() == Opcode::Shr && is_shift)
      return shifted_right(operand(1), *count, plan_.rows);
    return Shape::per_lane();
  }

  Shape computed() const {
    const Shape shape = linear();
    if (!shape.is_per_lane()) return shape;
    Shape flat = Shape::uniform();
    for (const ptx::Operand& source : std::span(instruction_.operands).subspan(1)) {
      for (const ptx::Operand& member : source.members()) flat = join(flat, plan_.shape_of(member));
    }
    return flat.is_flat() ? flat : Shape::per_lane();
  }

  const Plan& plan_;
  const ptx::Instruction& instruction_;
  const Step& step_;
};

class Analysis {
 public:
  explicit Analysis(Plan& plan) : plan_(plan) {}

  void run() {
    for (BlockId id = 0; id < plan_.stages.size(); ++id) classify(id);
    plan_.stages[0].is_reached = true;
    plan_.stages[0].may_lack_lanes = plan_.block.count() % exec::kWarpSize != 0;
    do {
      changed_ = false;
      for (BlockId id = 0; id < plan_.stages.size(); ++id) {
        if (plan_.stages[id].is_reached) visit(id);
      }
    } while (changed_);
    for (Register& reg : plan_.registers) {
      if (reg.shape.spread == Spread::Unknown) reg.shape = Shape::per_lane();
    }
  }

 private:
  /// Where lanes are, at the moment when the next block is chosen.
  struct Situation {
    std::vector<BlockId> occupied;
    bool may_lack_lanes;
  };

  void classify(BlockId id) {
    const ptx::BasicBlock& block = plan_.graph.blocks[id];
    const Step& first = plan_.steps[block.begin];
    const ptx::Instruction& instruction = plan_.code.body[block.begin];
    Stage& stage = plan_.stages[id];
    stage.is_exit = first.method == Method::Exit && !instruction.is_guarded();
    const bool is_for_all =
        instruction.effects().meeting == ptx::Meeting::Aligned ||
        (first.is_collective &&
         static_cast<uint32_t>(plan_.constant_of(instruction.operands.back()).value_or(0)) ==
             exec::kAllLanes);
    stage.needs_whole_warp = first.method == Method::Barrier || (first.is_collective && is_for_all);
    if (plan_.steps[block.end - 1].closes_waiting_loop) {
      plan_.stages[plan_.graph.block_of[plan_.code.body[block.end - 1].operands[0].index]]
          .heads_waiting_loop = true;
    }
  }

  template <class T>
  void update(T& fact, const T& value) {
    changed_ |= fact != value;
    fact = value;
  }

  /// The earliest occupied block comes up next. `certain` is one that is known to have lanes.
  void go_on(Situation situation, BlockId certain = ptx::kNone) {
    std::vector<BlockId>& occupied = situation.occupied;
    if (occupied.empty()) return;
    const BlockId next = std::ranges::min(occupied);
    Stage& stage = plan_.stages[next];
    occupied.insert(occupied.end(), stage.waiting.begin(), stage.waiting.end());
    std::erase(occupied, next);
    std::ranges::sort(occupied);
    occupied.erase(std::unique(occupied.begin(), occupied.end()), occupied.end());
    update(stage.waiting, occupied);
    update(stage.is_reached, true);
    update(stage.may_be_empty, stage.may_be_empty || next != certain);
    update(stage.may_lack_lanes, stage.may_lack_lanes || situation.may_lack_lanes);
  }

  /// kNone stands for leaving the kernel.
  void send(Situation& situation, BlockId target, bool others_stay) const {
    if (target == ptx::kNone || plan_.stages[target].is_exit) {
      situation.may_lack_lanes |= others_stay || !situation.occupied.empty();
    } else {
      situation.occupied.push_back(target);
    }
  }

  void visit_instruction(BlockId block, uint32_t position) {
    const ptx::Instruction& instruction = plan_.code.body[position];
    if (!instruction.has_destination()) return;
    instruction.for_each_read([&](ptx::RegisterId id) {
      // It is read before anything has written it.
      if (plan_.registers[id].shape.spread == Spread::Unknown)
        update(plan_.registers[id].shape, Shape::per_lane());
    });
    Shape shape = plan_.steps[position].result = ResultShapes(plan_, position).find();
    shape.spread = std::max(shape.spread, plan_.guard_shape(instruction).spread);
    instruction.for_each_written([&](ptx::RegisterId id) {
      Shape& held = plan_.registers[id].shape;
      if (held.is_per_lane()) return;
      update(held, shape.is_per_lane() || plan_.is_needed_elsewhere(block, id) ? Shape::per_lane()
                                                                               : join(held, shape));
    });
  }

  void visit(BlockId id) {
    const Stage stage = plan_.stages[id];
    const ptx::BasicBlock& block = plan_.graph.blocks[id];
    if (stage.may_be_empty) go_on({stage.waiting, stage.may_lack_lanes});
    if (plan_.steps[block.begin].method == Method::HandOver) return;
    for (uint32_t position = block.begin; position < block.end; ++position)
      visit_instruction(id, position);

    const ptx::Instruction& last = plan_.code.body[block.end - 1];
    std::vector<BlockId> targets;
    if (last.ends_block()) {
      targets.push_back(last.opcode() == Opcode::Bra ? plan_.graph.block_of[last.operands[0].index]
                                                     : ptx::kNone);
    }
    if (!last.ends_block() || last.is_guarded()) targets.push_back(id + 1);

    const std::span<const BlockId> waiting = stage.waiting_within();
    const Situation before{{waiting.begin(), waiting.end()}, stage.may_lack_lanes};
    if (targets.size() == 2 && plan_.guard_shape(last).spread != Spread::Warp) {
      Situation after = before;
      for (const BlockId target : targets) send(after, target, true);
      return go_on(after);
    }
    for (const BlockId target : targets) {
      Situation after = before;
      send(after, target, false);
      go_on(after, target);
    }
  }

  Plan& plan_;
  bool changed_ = false;
};

}  // namespace

void find_shapes_and_stages(Plan& plan) { Analysis(plan).run(); }

}  // namespace warpglass::native
