#include <algorithm>
#include <array>

#include "exec/arithmetic/families.h"
#include "exec/arithmetic/host_types.h"
#include "exec/lanewise.h"

namespace warpglass::exec::arithmetic {
namespace {

using ptx::Opcode;
using ptx::Type;

Handler decode_predicate_logic(Decoder& decoder) {
  switch (decoder.opcode()) {
    case Opcode::And: return maskwise(decoder, [](LaneMask a, LaneMask b) { return a & b; });
    case Opcode::Or: return maskwise(decoder, [](LaneMask a, LaneMask b) { return a | b; });
    case Opcode::Xor: return maskwise(decoder, [](LaneMask a, LaneMask b) { return a ^ b; });
    case Opcode::Not: return maskwise(decoder, [](LaneMask a) { return ~a; });
    default: decoder.refuse("it has no form for predicates");
  }
}

template <class T>
Handler decode_word_logic(Decoder& decoder) {
  switch (decoder.opcode()) {
    case Opcode::And: return vectorised(decoder, [](T a, T b) { return a & b; });
    case Opcode::Or: return vectorised(decoder, [](T a, T b) { return a | b; });
    case Opcode::Xor: return vectorised(decoder, [](T a, T b) { return a ^ b; });
    case Opcode::Not: return vectorised(decoder, [](T a) { return ~a; });
    case Opcode::Shl:
      return vectorised(decoder, [](T a, uint32_t count) {
        const T shifted = a << (T{count} % kBits<T>);
        return T{count} < kBits<T> ? shifted : 0;
      });
    case Opcode::Cnot:
      return lanewise(decoder, [mask = low_mask<T>(bits_of(decoder.type()))](T a) {
        return T{(a & mask) == 0};
      });
    default: decoder.refuse();
  }
}

Handler decode_shift_right(Decoder& decoder) {
  return for_integer(decoder, [&]<class T>(T) {
    using Extended = std::conditional_t<sizeof(T) == 2, Wide<T>, T>;
    return vectorised(decoder, [](T a, uint32_t count) {
      const Word<T> wide_count = count;
      const Extended shifted = Extended{a} >> std::min<Word<T>>(wide_count, kBits<Extended> - 1);
      return std::is_signed_v<T> || wide_count < kBits<Extended> ? shifted : 0;
    });
  });
}

/// Shifts the 64 bits of `high` and `low`, and keeps the half that the bits move towards.
Handler decode_funnel_shift(Decoder& decoder) {
  const auto direction = decoder.take_one_of({"l", "r"});
  const auto mode = decoder.take_one_of({"clamp", "wrap"});
  if (!direction || !mode) decoder.refuse("it needs .l or .r, and .clamp or .wrap");
  const uint32_t count_mask = *mode == 0 ? UINT32_MAX : 31;
  if (*direction == 0) {
    return vectorised(decoder, [count_mask](uint32_t low, uint32_t high, uint32_t count) {
      const uint32_t shifted = high << (count & 31) | low >> 1 >> (~count & 31);
      return (count & count_mask) < 32 ? shifted : low;
    });
  }
  return vectorised(decoder, [count_mask](uint32_t low, uint32_t high, uint32_t count) {
    const uint32_t shifted = low >> (count & 31) | high << 1 << (~count & 31);
    return (count & count_mask) < 32 ? shifted : high;
  });
}

/// Any function of three bits, applied to each position of three words.
class TruthTable {
 public:
  explicit TruthTable(uint32_t table) : table_(table) {}

  uint32_t operator()(uint32_t a, uint32_t b, uint32_t c) const {
    const auto by_c = [&](unsigned row) { return choose(c, entry(row + 1), entry(row)); };
    return choose(a, choose(b, by_c(6), by_c(4)), choose(b, by_c(2), by_c(0)));
  }

 private:
  static uint32_t choose(uint32_t mask, uint32_t set, uint32_t clear) {
    return (set & mask) | (clear & ~mask);
  }
  uint32_t entry(unsigned row) const { return -(table_ >> row & 1); }

  uint32_t table_;
};

Handler decode_lop3(Decoder& decoder) {
  const TruthTable table(decoder.literal(4));
  const auto combination = decoder.take_one_of({"and", "or"});
  if (!combination) {
    return vectorised(decoder, [table](uint32_t a, uint32_t b, uint32_t c, uint32_t /*table*/) {
      return table(a, b, c);
    });
  }
  return lanewise(decoder, [table, is_and = *combination == 0](uint32_t a, uint32_t b, uint32_t c,
                                                               uint32_t /*table*/, bool other) {
    const uint32_t result = table(a, b, c);
    return std::tuple(result, is_and ? result != 0 && other : result != 0 || other);
  });
}

}  // namespace

Handler decode_logic(Decoder& decoder) {
  if (decoder.type() == Type::Pred) return decode_predicate_logic(decoder);
  if (decoder.opcode() == Opcode::Shr) return decode_shift_right(decoder);
  if (decoder.opcode() == Opcode::Shf) return decode_funnel_shift(decoder);
  if (decoder.opcode() == Opcode::Lop3) return decode_lop3(decoder);
  return for_word(decoder, decoder.type(),
                  [&]<class T>(T) { return decode_word_logic<T>(decoder); });
}

}  // namespace warpglass::exec::arithmetic
