#include "exec/arithmetic/families.h"
#include "exec/arithmetic/host_types.h"
#include "exec/lanewise.h"

// Extended-precision arithmetic. As in the hardware, a subtraction adds the complement, so the
// flag that it leaves is set when it did not borrow.

namespace warpglass::exec::arithmetic {
namespace {

using ptx::Opcode;

enum class Addends { Sum, Difference, LowProduct, HighProduct };

constexpr bool multiplies(Addends addends) {
  return is_among(addends, Addends::LowProduct, Addends::HighProduct);
}

struct Link {
  bool reads_carry;
  bool writes_carry;
};

template <class T, Addends kAddends>
void add_with_carry(Warp& warp, const Op& op, LaneMask lanes) {
  using Bits = Word<T>;
  constexpr bool kMultiplies = multiplies(kAddends);
  const auto& link = op.details_as<Link>();
  const size_t first = op.destination_count;
  const Bits* a = warp.lanes<Bits>(op.slots[first]);
  const Bits* b = warp.lanes<Bits>(op.slots[first + 1]);
  const Bits* addend = warp.lanes<Bits>(op.slots[first + 1 + kMultiplies]);
  const LaneMask no_carry = kAddends == Addends::Difference ? kAllLanes : 0;
  const LaneMask carry_in = link.reads_carry ? warp.predicate(kCarrySlot) : no_carry;

  Bits* results = warp.lanes<Bits>(op.slots[0]);
  LaneMask carry_out = 0;
  for (const unsigned lane : each_lane(lanes)) {
    Bits x = a[lane];
    if (kAddends == Addends::LowProduct) x *= b[lane];
    if (kAddends == Addends::HighProduct) x = high_product<T>(x, b[lane]);
    const Bits y = kAddends == Addends::Difference ? ~addend[lane] : addend[lane];
    const Wide<Bits> sum = Wide<Bits>{x} + y + has_lane(carry_in, lane);
    results[lane] = static_cast<Bits>(sum);
    carry_out |= static_cast<LaneMask>(sum >> kBits<Bits>) << lane;
  }
  if (link.writes_carry) warp.set_predicate(kCarrySlot, carry_out, lanes);
}

Addends take_addends(Decoder& decoder) {
  const Opcode opcode = decoder.opcode();
  if (opcode == Opcode::Add || opcode == Opcode::Addc) return Addends::Sum;
  if (opcode == Opcode::Sub || opcode == Opcode::Subc) return Addends::Difference;
  if (opcode != Opcode::Mad && opcode != Opcode::Madc) decoder.refuse("it has no carry");
  if (decoder.take("lo")) return Addends::LowProduct;
  if (decoder.take("hi")) return Addends::HighProduct;
  decoder.refuse("it needs .lo or .hi");
}

}  // namespace

Handler decode_carry(Decoder& decoder) {
  const Opcode opcode = decoder.opcode();
  const Addends addends = take_addends(decoder);
  const Link link{
      .reads_carry = opcode == Opcode::Addc || opcode == Opcode::Subc || opcode == Opcode::Madc,
      .writes_carry = decoder.take("cc")};
  decoder.set_details(link);

  const Width width = width_of(decoder.type());
  decoder.expect_operands(multiplies(addends) ? 4 : 3);
  decoder.bind_destination(decoder.operand(0), width);
  if (link.writes_carry) decoder.bind_slot(kCarrySlot, Width::Predicate, true);
  for (size_t i = 1; i < decoder.operand_count(); ++i)
    decoder.bind_source(decoder.operand(i), width);
  if (link.reads_carry) decoder.bind_slot(kCarrySlot, Width::Predicate, false);

  return for_type<uint32_t, int32_t, uint64_t, int64_t>(
      decoder, decoder.type(), [&]<class T>(T) -> Handler {
        if (addends == Addends::Sum) return add_with_carry<Word<T>, Addends::Sum>;
        if (addends == Addends::Difference) return add_with_carry<Word<T>, Addends::Difference>;
        if (addends == Addends::LowProduct) return add_with_carry<Word<T>, Addends::LowProduct>;
        return add_with_carry<T, Addends::HighProduct>;
      });
}

}  // namespace warpglass::exec::arithmetic
