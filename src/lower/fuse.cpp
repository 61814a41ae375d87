// Joining steps that a machine does in one instruction.

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <tuple>

#include "lower/steps.h"

namespace warpglass::lower {
namespace {

using ptx::Opcode;
using Kind = ptx::Operand::Kind;

constexpr unsigned kWidestConstantZeros = 3;  ///< A load of constants reads up to 8 bytes.
constexpr unsigned kScalarLoadZeros = 4;      ///< A scalar unit reads 16, from any word on.

bool is_logic(Opcode opcode) {
  return opcode == Opcode::And || opcode == Opcode::Or || opcode == Opcode::Xor ||
         opcode == Opcode::Not;
}

bool is_add(Opcode opcode) { return opcode == Opcode::Add || opcode == Opcode::Sub; }

bool gives_whole_product(const ptx::Instruction& instruction) {
  return instruction.effects().arithmetic.part == ptx::Arithmetic::Part::Wide;
}

/// The recipe of `consumer` if it also does the work of `producer`.
std::optional<Recipe> fused_recipe(const Context& context, const Step& consumer,
                                   const Step& producer, bool is_only_use) {
  const ptx::Instruction& outer = *consumer.instruction;
  const ptx::Instruction& inner = *producer.instruction;
  const auto named = [&](std::string_view name) { return recipe_named(name, context.gpu); };
  if (ptx::is_float(outer.type()) || outer.effects().arithmetic.writes_carry) return std::nullopt;
  if (outer.type() == ptx::Type::Pred) {
    const bool joins =
        inner.opcode() == Opcode::Setp && is_only_use && context.gpu.compiler.address_bits == 0;
    return joins ? std::optional(producer.recipe) : std::nullopt;
  }
  if (ptx::is_float(inner.type())) return std::nullopt;
  const gpu::Compiler& compiler = context.gpu.compiler;
  const bool is_wide =
      ptx::bits_of(outer.type()) == 64 && !context.facts.is_narrowed(outer, compiler);
  const bool three_inputs = compiler.three_input_integer;
  // A compiler that works on halves has no instruction that joins two steps of 64 bits, but this.
  if (compiler.address_bits != 0 && (is_wide || !three_inputs)) {
    const bool is_mad = is_only_use && outer.opcode() == Opcode::Add &&
                        producer.recipe.data() == named("i32.mul_wide").data();
    return is_mad ? std::optional(named("i32.mad_wide")) : std::nullopt;
  }
  if (compiler.address_bits != 0 && inner.opcode() == Opcode::Mul) {
    const bool shifts = producer.recipe.data() == named("i32.shift_by_constant").data();
    return shifts && outer.opcode() == Opcode::Add ? std::optional(consumer.recipe) : std::nullopt;
  }
  if (outer.opcode() == Opcode::Add && inner.opcode() == Opcode::Mul) {
    // Address arithmetic folds even when the product is shared.
    if (is_wide && is_only_use && context.facts.constant(outer.operands[2])) {
      // The addend must be in registers.
      return named(gives_whole_product(inner) ? "fused.mad_wide_constant"
                                              : "fused.mad_64_constant");
    }
    const bool is_shift = is_one(producer.recipe, gpu::Executor::Integer);
    const bool is_product = !is_shift || three_inputs;
    if (is_product && (is_only_use || (three_inputs && (gives_whole_product(inner) || !is_wide))))
      return is_wide && is_shift ? named("fused.shift_add_64") : producer.recipe;
  }
  if (!three_inputs) return std::nullopt;
  const bool shifts = (inner.opcode() == Opcode::Shl || inner.opcode() == Opcode::Shr) &&
                      context.facts.constant(inner.operands[2]);
  if (outer.opcode() == Opcode::Add && shifts && (is_only_use || inner.opcode() == Opcode::Shl)) {
    return is_wide ? named("fused.shift_add_64") : consumer.recipe;
  }
  if (outer.opcode() == Opcode::Add && is_wide && inner.opcode() == Opcode::Cvt)
    return named("fused.shift_add_64");
  if (!is_only_use) return std::nullopt;
  const bool bounds = outer.opcode() == Opcode::Min || outer.opcode() == Opcode::Max;
  if (bounds && !is_wide && inner.opcode() == Opcode::Add &&
      context.gpu.compute_capability() >= context.gpu.compiler.add_min_max_from)
    return named("fused.add_min_max");
  if (is_add(outer.opcode()) && is_add(inner.opcode()))
    return named(is_wide ? "fused.three_adds_64" : "fused.three_adds");
  if (is_logic(outer.opcode()) && is_logic(inner.opcode())) return consumer.recipe;
  const bool tests_zero = outer.opcode() == Opcode::Setp &&
                          outer.effects().arithmetic.tests_equality &&
                          context.facts.constant(outer.operands[2]) == 0;
  if (tests_zero && is_logic(inner.opcode()) && !is_wide) return named("fused.test_bits");
  return std::nullopt;
}

bool is_arithmetic(const Step& step) {
  return step.action == Action::Compute && !step.recipe.empty() && !step.is_constant &&
         step.instruction->address() == nullptr;
}

/// A 64-bit add of a product from an earlier span is cheaper done as a multiply-add again.
bool adds_earlier_product(const Context& context, const Step& step) {
  if (step.instruction->opcode() != Opcode::Add || !context.gpu.compiler.balances_integer_pipes)
    return false;
  return std::ranges::any_of(step.sources, [&](Value source) {
    if (source < kFromOutside) return false;
    const RegisterFacts& facts = context.facts[source - kFromOutside];
    return facts.definitions == 1 && context.at(facts.definition).opcode() == Opcode::Mul &&
           gives_whole_product(context.at(facts.definition)) &&
           step.recipe.data() == recipe_named("i64.add", context.gpu).data();
  });
}

void fuse_arithmetic(const Context& context, std::vector<Step>& steps) {
  std::vector<unsigned> uses(steps.size());
  for (size_t index = 0; index < steps.size(); ++index) {
    uses[index] += steps[index].escapes.size();
    for (const Value source : steps[index].sources) {
      if (source < kFromOutside) ++uses[source];
    }
  }
  for (Step& step : steps) {
    if (!is_arithmetic(step)) continue;
    for (size_t i = step.sources.size(); i-- > 0 && !step.is_fused;) {
      const Value source = step.sources[i];
      if (source >= kFromOutside || !is_arithmetic(steps[source])) continue;
      const Step& producer = steps[source];
      if (producer.is_fused) continue;
      const auto recipe = fused_recipe(context, step, producer, uses[source] == 1);
      if (!recipe) continue;
      step.recipe = *recipe;
      step.is_fused = true;
      step.sources.erase(step.sources.begin() + i);
      step.sources.insert(step.sources.end(), producer.sources.begin(), producer.sources.end());
    }
    if (!step.is_fused && adds_earlier_product(context, step)) {
      step.recipe = recipe_named("i32.mul_wide", context.gpu);
      step.is_fused = true;
    }
  }
}

/// Loads from shared or constant memory with one base and one width, by offset.
using Neighbours = std::map<int64_t, Value>;

/// Makes each aligned run of `bytes` one load, issued where the first of them was.
void merge_runs(std::vector<Step>& steps, Neighbours& loads, unsigned width, unsigned bytes) {
  for (auto next = loads.begin(); next != loads.end();) {
    const auto [offset, leader] = *next++;
    bool is_whole = offset % bytes == 0;
    for (unsigned at = width; at < bytes; at += width) is_whole &= loads.contains(offset + at);
    if (!is_whole) continue;
    steps[leader].merged_bytes = bytes;
    for (unsigned at = width; at < bytes; at += width) {
      Step& follower = steps[loads[offset + at]];
      follower.action = Action::Compute;
      follower.sources = {leader};
      loads.erase(offset + at);
    }
    next = loads.erase(loads.find(offset));
  }
}

void merge_loads(const gpu::Compiler& compiler, std::vector<Step>& steps) {
  // Keyed by stores so far, base, variable, width and alignment.
  using Key = std::tuple<unsigned, Value, uint32_t, unsigned, unsigned>;
  const unsigned widest_zeros = std::bit_width(compiler.widest_shared_load.count()) - 1;
  std::map<Key, Neighbours> groups;
  unsigned stores = 0;
  for (Value index = 0; index < steps.size(); ++index) {
    const Step& step = steps[index];
    const ptx::Instruction& instruction = *step.instruction;
    const bool is_constant = step.action == Action::ConstantLoad;
    const bool is_shared = instruction.space() == ptx::Space::Shared;
    if (!is_constant && !(is_shared && step.has_footprint())) continue;
    if (instruction.opcode() != Opcode::Ld || instruction.effects().polls()) {
      ++stores;
      continue;
    }
    const ptx::Operand& address = *instruction.address();
    const ptx::Operand& base = address.elements.front();
    const unsigned width = ptx::bytes_of(instruction.type()) * instruction.mnemonic->vector_size;
    if (width < 4 || step.is_predicated) continue;
    unsigned zeros = std::min(step.base_zeros, is_constant ? kWidestConstantZeros : widest_zeros);
    if (is_constant && compiler.scalar_loads) zeros = kScalarLoadZeros;
    const Key key{stores, step.base, base.is(Kind::Variable) ? base.index : ptx::kNone, width,
                  zeros};
    groups[key].emplace(step.offset, index);
  }
  for (auto& [key, loads] : groups) {
    const unsigned width = std::get<3>(key);
    const uint64_t alignment = uint64_t{1} << std::get<4>(key);
    for (const unsigned bytes : {16U, 8U}) {
      if (bytes > width && bytes <= alignment) merge_runs(steps, loads, width, bytes);
    }
  }
}

void mark_needed(std::vector<Step>& steps) {
  std::vector<Value> pending;
  for (Value index = 0; index < steps.size(); ++index) {
    Step& step = steps[index];
    const bool is_plain_load = step.action == Action::Load && !step.instruction->effects().polls();
    const bool has_effect = step.action != Action::Compute && !is_plain_load;
    step.is_needed |=
        has_effect || !step.escapes.empty() || step.instruction->effects().arithmetic.writes_carry;
    if (step.is_needed) pending.push_back(index);
  }
  while (!pending.empty()) {
    const Value index = pending.back();
    pending.pop_back();
    for (const Value source : steps[index].sources) {
      if (source >= kFromOutside || steps[source].is_needed) continue;
      steps[source].is_needed = true;
      pending.push_back(source);
    }
  }
}

}  // namespace

void fuse_steps(const Context& context, std::vector<Step>& steps) {
  fuse_arithmetic(context, steps);
  merge_loads(context.gpu.compiler, steps);
  mark_needed(steps);
}

}  // namespace warpglass::lower
