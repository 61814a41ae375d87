#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "ptx/liveness.h"
#include "ptx/prepare.h"

// ptxas fuses a product only within a basic block, and only while all its uses are sums; it looks
// through `mov` and `neg`. Each sum in turn takes a product that has no other use, or else a shared
// one, and its left operand before its right.

namespace warpglass::ptx {
namespace {

using Kind = Operand::Kind;

bool may_fuse(const Instruction& instruction) {
  const auto is_harmless = [&](const std::string& modifier) {
    return modifier == "ftz" || (modifier == "sat" && instruction.opcode() != Opcode::Mul);
  };
  return is_float(instruction.type()) && instruction.type(1) == Type::None &&
         instruction.operands.size() == 3 && instruction.operands[0].is(Kind::Register) &&
         std::ranges::all_of(instruction.mnemonic->modifiers, is_harmless);
}

bool is_product(const Instruction& instruction) {
  return instruction.opcode() == Opcode::Mul && !instruction.is_guarded() && may_fuse(instruction);
}

bool is_sum(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode();
  return (opcode == Opcode::Add || opcode == Opcode::Sub) && may_fuse(instruction);
}

/// Whether the result is the one source, or its negation.
bool relays(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode();
  const Type type = instruction.type();
  const bool negates = opcode == Opcode::Neg && is_float(type) && type != Type::BF16x2;
  return (opcode == Opcode::Mov || negates) && !instruction.is_guarded() &&
         instruction.operands.size() == 2 && instruction.operands[0].is(Kind::Register) &&
         instruction.operands[1].is(Kind::Register);
}

/// Whether ptxas drops it, before it fuses, if nothing reads its result.
bool is_removable(const Instruction& instruction) {
  using enum Opcode;
  const Opcode opcode = instruction.opcode();
  const bool is_arithmetic = opcode == Add || opcode == Sub || opcode == Mul || opcode == Fma ||
                             opcode == Neg || opcode == Abs || opcode == Min || opcode == Max;
  return opcode == Mov || (is_arithmetic && is_float(instruction.type()));
}

/// What takes the place of each instruction that changes.
using Replacements = std::map<uint32_t, std::vector<Instruction>>;

class BlockContraction {
 public:
  BlockContraction(Function& function, uint32_t begin, uint32_t end,
                   const std::unordered_set<RegisterId>& live_out)
      : function_(function) {
    const std::vector<bool> is_dead = find_dead(begin, end, live_out);
    for (uint32_t position = begin; position < end; ++position) {
      if (!is_dead[position - begin]) follow(position);
      function.body[position].for_each_written(
          [&](RegisterId id) { writes_[id].push_back(position); });
    }
    for (const auto& [id, value] : held_) {
      if (live_out.contains(id)) products_[value.product].is_needed = true;
    }
  }

  void fuse(Replacements& replacements) {
    // It foresees that a shared product will lose to one on its left that has no other use.
    for (const auto& [position, terms, fused_term] : sums_) {
      if (!terms[0] || !terms[1]) continue;
      const Product& left = products_[terms[0]->product];
      if (!left.is_needed && left.sums.size() == 1) products_[terms[1]->product].is_needed = true;
    }
    for (Sum& sum : sums_) choose_term(sum);
    for (const Product& product : products_) fuse(product, replacements);
  }

 private:
  struct Value {
    size_t product;
    bool negated;
  };
  struct Sum {
    uint32_t position;
    std::array<std::optional<Value>, 2> terms;
    std::optional<size_t> fused_term;
  };
  struct Product {
    uint32_t position;
    std::vector<uint32_t> relays;
    std::vector<size_t> sums;
    std::vector<size_t> fused_sums;
    bool is_needed = false;  ///< By something other than a sum that could absorb it.
  };

  std::vector<bool> find_dead(uint32_t begin, uint32_t end,
                              std::unordered_set<RegisterId> live) const {
    std::vector<bool> is_dead(end - begin);
    for (uint32_t position = end; position-- > begin;) {
      const Instruction& instruction = function_.body[position];
      bool is_read = !is_removable(instruction);
      instruction.for_each_written([&](RegisterId id) {
        is_read |= live.contains(id);
        if (!instruction.is_guarded()) live.erase(id);
      });
      is_dead[position - begin] = !is_read;
      if (is_read) instruction.for_each_read([&](RegisterId id) { live.insert(id); });
    }
    return is_dead;
  }

  std::optional<Value> value_of(const Operand& operand) const {
    const auto found = operand.is(Kind::Register) ? held_.find(operand.index) : held_.end();
    return found == held_.end() ? std::nullopt : std::optional(found->second);
  }

  void need(RegisterId id) {
    if (const auto value = value_of(Operand::of_register(id))) {
      products_[value->product].is_needed = true;
    }
  }

  void follow_sum(uint32_t position) {
    const Instruction& instruction = function_.body[position];
    const Sum sum{position, {value_of(instruction.operands[1]), value_of(instruction.operands[2])}};
    for (const auto& term : sum.terms) {
      if (!term) continue;
      Product& product = products_[term->product];
      const Instruction& multiply = function_.body[product.position];
      const bool is_repeated = !product.sums.empty() && product.sums.back() == sums_.size();
      product.is_needed |= is_repeated || multiply.type() != instruction.type() ||
                           multiply.has("ftz") != instruction.has("ftz");
      product.sums.push_back(sums_.size());
    }
    sums_.push_back(sum);
  }

  void follow(uint32_t position) {
    const Instruction& instruction = function_.body[position];
    std::optional<Value> result;
    if (!is_sum(instruction) && relays(instruction)) result = value_of(instruction.operands[1]);
    if (is_sum(instruction)) {
      follow_sum(position);
    } else if (result) {
      result->negated ^= instruction.opcode() == Opcode::Neg;
      products_[result->product].relays.push_back(position);
    } else {
      instruction.for_each_read([&](RegisterId id) { need(id); });
    }
    if (is_product(instruction)) {
      result = Value{products_.size(), false};
      products_.push_back({position});
    }
    instruction.for_each_written([&](RegisterId id) {
      if (instruction.is_guarded()) need(id);
      held_.erase(id);
      if (result) held_[id] = *result;
    });
  }

  void choose_term(Sum& sum) {
    for (const bool shared : {false, true}) {
      for (size_t side = 0; side < sum.terms.size(); ++side) {
        if (!sum.terms[side]) continue;
        Product& product = products_[sum.terms[side]->product];
        if (product.is_needed || (product.sums.size() > 1) != shared) continue;
        sum.fused_term = side;
        product.fused_sums.push_back(&sum - sums_.data());
        if (const auto& other = sum.terms[1 - side]) products_[other->product].is_needed = true;
        return;
      }
    }
  }

  /// Whether the operand is written between the product and its last use.
  bool is_overwritten(const Operand& factor, const Product& product) const {
    const auto found = factor.is(Kind::Register) ? writes_.find(factor.index) : writes_.end();
    if (found == writes_.end()) return false;
    const auto next =
        std::ranges::lower_bound(found->second, product.position + !product.is_needed);
    return next != found->second.end() && *next < sums_[product.fused_sums.back()].position;
  }

  void fuse(const Product& product, Replacements& replacements) {
    if (product.fused_sums.empty()) return;
    Instruction multiply = function_.body[product.position];
    std::vector<Instruction>& copies = replacements[product.position];
    for (Operand& factor : std::span(multiply.operands).subspan(1)) {
      if (!is_overwritten(factor, product)) continue;
      const Type type = function_.registers[factor.index];
      Instruction& copy = copies.emplace_back(multiply);
      copy.mnemonic = mnemonic_named("mov.b" + std::to_string(bits_of(type)));
      copy.operands = {Operand::of_register(function_.add_register(type)), factor};
      factor = copy.operands[0];
    }
    for (const size_t sum : product.fused_sums) {
      replacements[sums_[sum].position] = {fused(sums_[sum], multiply)};
    }
    if (product.is_needed) {
      copies.push_back(function_.body[product.position]);
    } else {
      for (const uint32_t relay : product.relays) replacements[relay] = {};
    }
  }

  Instruction fused(const Sum& sum, const Instruction& multiply) const {
    Instruction fma = function_.body[sum.position];
    const bool subtracts = fma.opcode() == Opcode::Sub;
    const bool is_left = sum.fused_term == 0;
    fma.mnemonic =
        mnemonic_named("fma.rn" + fma.mnemonic->text.substr(name_of(fma.opcode()).size()));
    fma.operands = {fma.operands[0], multiply.operands[1], multiply.operands[2],
                    fma.operands[is_left ? 2 : 1]};
    fma.operands[1].negated = sum.terms[is_left ? 0 : 1]->negated != (subtracts && !is_left);
    fma.operands[3].negated = subtracts && is_left;
    fma.is_contracted = true;
    return fma;
  }

  Function& function_;
  std::vector<Product> products_;
  std::vector<Sum> sums_;
  std::unordered_map<RegisterId, Value> held_;
  std::unordered_map<RegisterId, std::vector<uint32_t>> writes_;
};

void replace(Function& function, Replacements& replacements) {
  std::vector<Instruction> body;
  std::vector<uint32_t> moved_to;
  for (Instruction& instruction : function.body) {
    const auto found = replacements.find(moved_to.size());
    moved_to.push_back(body.size());
    if (found == replacements.end()) {
      body.push_back(std::move(instruction));
    } else {
      std::ranges::move(found->second, std::back_inserter(body));
    }
  }
  for (Instruction& instruction : body) {
    instruction.for_each_label([&](uint32_t& position) { position = moved_to[position]; });
  }
  function.body = std::move(body);
}

/// Whether control always passes from this block to the next, and gets there in no other way.
bool runs_into_next(const FlowGraph& graph, BlockId block) {
  const std::vector<BlockId>& successors = graph.blocks[block].successors;
  return successors.size() == 1 && successors[0] == block + 1 &&
         graph.blocks[block + 1].predecessors.size() == 1;
}

}  // namespace

void contract_multiply_adds(Function& function) {
  if (std::ranges::none_of(function.body, is_product)) return;
  const FlowGraph graph(function);
  const Liveness liveness(function, graph);
  Replacements replacements;
  for (BlockId block = 0; block < graph.blocks.size(); ++block) {
    const uint32_t begin = graph.blocks[block].begin;
    while (runs_into_next(graph, block)) ++block;
    const uint32_t end = graph.blocks[block].end;
    if (std::ranges::none_of(std::span(function.body).subspan(begin, end - begin), is_product)) {
      continue;
    }
    std::unordered_set<RegisterId> live_out;
    for (const BlockId next : graph.blocks[block].successors) {
      live_out.insert(liveness.live_in[next].begin(), liveness.live_in[next].end());
    }
    BlockContraction(function, begin, end, live_out).fuse(replacements);
  }
  replace(function, replacements);
}

}  // namespace warpglass::ptx
