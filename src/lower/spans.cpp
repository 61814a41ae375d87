#include "lower/spans.h"

#include <algorithm>

#include "lower/recipes.h"

namespace warpglass::lower {
namespace {

using ptx::Opcode;
using Kind = ptx::Operand::Kind;

/// Keeps a span's footprints within 16 bits, however long a basic block is.
constexpr uint32_t kLongestSpan = 8192;

class SpanFinder {
 public:
  explicit SpanFinder(const Context& context)
      : context_(context), graph_(context.routine.graph), blocks_(graph_.blocks) {}

  std::vector<Span> find() {
    for (ptx::BlockId first = 0; first < blocks_.size();) {
      ptx::BlockId last = first;
      bool keeps_branch = true;
      while (last + 1 < blocks_.size()) {
        const ptx::BlockId join = join_after(last);
        if (join == ptx::kNone) break;
        keeps_branch = is_entered_only_from(join, last);
        last = keeps_branch ? join : join - 1;
        if (!keeps_branch) break;
      }
      add_spans(first, last, keeps_branch);
      first = last + 1;
    }
    return std::move(spans_);
  }

 private:
  const ptx::Instruction& last_of(ptx::BlockId block) const {
    return context_.at(blocks_[block].end - 1);
  }

  bool ends_span(const ptx::Instruction& instruction) const {
    return ends_machine_block(instruction) ||
           has_slow_path(instruction, context_.facts, context_.gpu);
  }

  bool only_exits(ptx::BlockId block) const {
    const ptx::Instruction& first = context_.at(blocks_[block].begin);
    return first.opcode() == Opcode::Ret || first.opcode() == Opcode::Exit;
  }

  bool is_entered_only_from(ptx::BlockId block, ptx::BlockId earliest) const {
    return std::ranges::all_of(blocks_[block].predecessors,
                               [&](ptx::BlockId from) { return from >= earliest && from < block; });
  }

  /// Roughly the machine instructions of a range, leaving out those that usually fold away.
  unsigned cost_of(uint32_t begin, uint32_t end) const {
    unsigned cost = 0;
    for (uint32_t position = begin; position < end; ++position) {
      const ptx::Instruction& instruction = context_.at(position);
      const Opcode opcode = instruction.opcode();
      const bool is_wide = instruction.effects().arithmetic.part == ptx::Arithmetic::Part::Wide;
      if (opcode == Opcode::Bra || opcode == Opcode::Shl || is_wide) continue;
      if (instruction.address() != nullptr || opcode == Opcode::Add) {
        ++cost;
        continue;
      }
      cost += recipe_of(instruction, context_.facts, context_.gpu).size();
    }
    return cost;
  }

  bool can_predicate(ptx::BlockId block) const {
    for (uint32_t position = blocks_[block].begin; position < blocks_[block].end; ++position) {
      const ptx::Instruction& instruction = context_.at(position);
      const bool leaves = instruction.ends_block() && instruction.opcode() != Opcode::Bra;
      if (leaves || ends_span(instruction) || starts_machine_block(instruction)) return false;
    }
    return cost_of(blocks_[block].begin, blocks_[block].end) <=
           context_.gpu.compiler.predicated_instructions;
  }

  /// Where all paths from `head` meet, if the arms between are worth predicating.
  ptx::BlockId join_after(ptx::BlockId head) const {
    const unsigned longest = context_.gpu.compiler.predicated_instructions;
    if (last_of(head).ends_block() && last_of(head).opcode() != Opcode::Bra) return ptx::kNone;
    ptx::BlockId join = head + 1;
    for (ptx::BlockId block = head; block < join; ++block) {
      const bool is_arm = block != head;
      if (is_arm && !(longest > 0 && is_entered_only_from(block, head) && can_predicate(block))) {
        return ptx::kNone;
      }
      for (const ptx::BlockId next : blocks_[block].successors) {
        if (next <= block || next > head + context_.gpu.compiler.predicated_blocks + 1)
          return ptx::kNone;
        join = std::max(join, next);
      }
    }
    const bool has_arms = join > head + 1;
    if (has_arms && only_exits(join)) return ptx::kNone;
    return cost_of(blocks_[head].end, blocks_[join].begin) <= 2 * longest ? join : ptx::kNone;
  }

  /// Whether a divergent branch outside any predicated arm leads to this block.
  bool reconverges_at(ptx::BlockId block, ptx::BlockId first_of_previous) const {
    if (only_exits(block)) return false;
    return std::ranges::any_of(blocks_[block].predecessors, [&](ptx::BlockId from) {
      const ptx::Instruction& branch = last_of(from);
      if (from >= block || branch.opcode() != Opcode::Bra) return false;
      if (from >= first_of_previous && from + 1 != block) return false;
      const uint32_t target = branch.operands[0].index;
      const bool skips = target == blocks_[block].begin && from + 1 != block;
      const bool leaves_loop = target < blocks_[from].end;
      return (skips || leaves_loop) && context_.facts.uniformity(branch) == Uniform::Nowhere;
    });
  }

  void add_spans(ptx::BlockId first, ptx::BlockId last, bool keeps_branch) {
    Span span{.begin = blocks_[first].begin, .reconverges = reconverges_at(first, previous_)};
    previous_ = first;
    const uint32_t end = blocks_[last].end;
    for (uint32_t position = span.begin + 1; position < end; ++position) {
      const bool too_long = position - span.begin >= kLongestSpan;
      if (ends_span(context_.at(position - 1)) || starts_machine_block(context_.at(position)) ||
          too_long) {
        span.end = position;
        spans_.push_back(span);
        span = {.begin = position};
      }
    }
    span.end = end;
    span.keeps_branch = keeps_branch;
    const ptx::Instruction& branch = context_.at(end - 1);
    span.is_loop = branch.opcode() == Opcode::Bra && branch.operands[0].index == span.begin;
    span.copies = span.is_loop ? copies_of(span) : 1;
    spans_.push_back(span);
  }

  /// The compiler unrolls a short loop whose trips it can count before it starts.
  unsigned copies_of(const Span& span) const {
    for (uint32_t position = span.begin; position < span.end; ++position) {
      const ptx::Instruction& instruction = context_.at(position);
      if (instruction.forbids_unrolling || starts_machine_block(instruction)) return 1;
    }
    if (!is_counted(span)) return 1;
    const unsigned cost = cost_of(span.begin, span.end);
    unsigned copies = context_.gpu.compiler.unrolled_copies;
    while (copies > 1 && copies * cost > context_.gpu.compiler.unrolled_instructions) copies /= 2;
    return copies;
  }

  bool is_counted(const Span& span) const {
    const auto last_writer = [&](ptx::RegisterId wanted) -> const ptx::Instruction* {
      for (uint32_t position = span.end; position-- > span.begin;) {
        bool writes = false;
        context_.at(position).for_each_written([&](ptx::RegisterId id) { writes |= id == wanted; });
        if (writes) return &context_.at(position);
      }
      return nullptr;
    };
    const ptx::Instruction* test = last_writer(context_.at(span.end - 1).guard);
    if (test == nullptr || test->opcode() != Opcode::Setp) return false;
    unsigned counters = 0;
    bool has_fixed_bound = true;
    test->for_each_read([&](ptx::RegisterId id) {
      const ptx::Instruction* writer = last_writer(id);
      if (writer == nullptr || context_.facts[id].constant) return;
      ++counters;
      has_fixed_bound &= is_induction_step(*writer, context_.facts);
    });
    return counters == 1 && has_fixed_bound;
  }

  const Context& context_;
  const ptx::FlowGraph& graph_;
  const std::vector<ptx::BasicBlock>& blocks_;
  std::vector<Span> spans_;
  ptx::BlockId previous_ = 0;
};

}  // namespace

std::vector<Span> find_spans(const Context& context) { return SpanFinder(context).find(); }

}  // namespace warpglass::lower
