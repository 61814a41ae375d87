// An atomic may rightly meet undefined bits: it may set bits one by one, or work on a byte or two
// by way of the whole word around them.

#include <algorithm>
#include <bit>

#include "check/values/value_checker.h"

namespace warpglass::check {
namespace {

using ptx::Update;

constexpr const char* kOperandUse = "an atomic operation uses it";
constexpr const char* kMemoryUse = "an atomic operation builds on it";

template <class Marks>
Mark worst_of(const Marks& marks) {
  Mark found;
  for (const Mark mark : marks) found = worse(found, mark);
  return found;
}

}  // namespace

void ValueChecker::on_atomic(exec::Warp& warp, const exec::Op& op, const ValidAccess& access,
                             unsigned lane) {
  const ptx::Instruction& instruction = *op.instruction;
  const ptx::Effects& effects = instruction.effects();
  Marks old{};
  const bool meets_marks = !access.is_stray && read_marks(warp, op, access, lane, old);
  const bool is_plain = effects.kind == ptx::Class::Atomic && !effects.addresses.mbarrier &&
                        effects.proxy == ptx::Proxy::Generic && access.bytes <= sizeof(uint64_t) &&
                        instruction.mnemonic->vector_size == 1;
  if (!is_plain) {
    if (meets_marks) report(warp, op, lane, worst_of(old), kMemoryUse);
    instruction.for_each_read([&](ptx::RegisterId id) {
      require_defined(warp, op, id, exec::lane_bit(lane), kOperandUse);
    });
    return write_marks(warp, op, access, lane, nullptr);
  }

  const ptx::Operand& operand = instruction.operands[*effects.addresses.written + 1];
  const bool swaps = effects.update == Update::CompareAndSwap;
  Marks stored{};
  if (swaps || effects.update == Update::Exchange) {
    marks_of(warp, swaps ? instruction.operands.back() : operand, access.bytes, lane, stored);
    if (const Mark mark = worst_of(stored); mark.is_computed) {
      report(warp, op, lane, mark, kOperandUse);
      stored = {};
    }
    // A loop that swaps in what it has read compares the neighbours' bits only with themselves.
    const bool compares_what_it_read = swaps && taints_of(warp).bits_of(operand, lane) != 0;
    const bool is_wholly_undefined = std::ranges::all_of(
        std::span(old).first(access.bytes), [](Mark mark) { return mark.bits == 0xff; });
    if (compares_what_it_read) {
      taints_of(warp).clear(operand.index, exec::lane_bit(lane));
    } else if (swaps && is_wholly_undefined) {
      report(warp, op, lane, worst_of(old), kMemoryUse);
    }
  } else {
    if (operand.is(ptx::Operand::Kind::Register))
      require_defined(warp, op, operand.index, exec::lane_bit(lane), kOperandUse);
    if (!meets_marks) return;
    const uint64_t value = value_of(operand, warp.frame(), lane);
    const bool clears = instruction.has("and");
    stored = old;
    if (clears || instruction.has("or")) {
      if (clears && access.shadow != nullptr) access.shadow->has_cleared_bits = true;
      for (uint32_t i = 0; i < access.bytes; ++i) {
        stored[i].bits &= (clears ? value : ~value) >> 8 * i & 0xff;
        stored[i].is_set_by_bits = 1;
        if (stored[i].bits == 0) stored[i] = {};
      }
    } else if (const size_t lowest = value != 0 ? std::countr_zero(value) / 8 : 0;
               effects.update != Update::Add || is_float(instruction.type()) ||
               lowest >= access.bytes || old[lowest]) {
      report(warp, op, lane, worst_of(old), kMemoryUse);
      return write_marks(warp, op, access, lane, nullptr);
    }
  }
  write_marks(warp, op, access, lane, &stored);
  if (!meets_marks || swaps) return;
  begin(warp, op).loading |= exec::lane_bit(lane);
  pending_.loaded[lane] = old;
}

}  // namespace warpglass::check
