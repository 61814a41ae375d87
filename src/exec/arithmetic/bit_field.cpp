#include <algorithm>
#include <array>
#include <bit>

#include "exec/arithmetic/families.h"
#include "exec/arithmetic/host_types.h"
#include "exec/lanewise.h"

namespace warpglass::exec::arithmetic {
namespace {

using ptx::Opcode;

constexpr uint32_t kNotFound = UINT32_MAX;

template <class Make>
Handler for_bits(Decoder& decoder, Make make) {
  return for_type<uint32_t, uint64_t>(decoder, decoder.type(), make);
}

template <class Make>
Handler for_whole_integer(Decoder& decoder, Make make) {
  return for_type<uint32_t, int32_t, uint64_t, int64_t>(decoder, decoder.type(), make);
}

/// Swaps each group of `width` bits with its neighbour.
template <class T>
T swap_groups(T value, unsigned width) {
  const T lower_groups = ~T{0} / ((T{1} << width) + 1);
  return (value & lower_groups) << width | (value >> width & lower_groups);
}

template <class T>
T reverse_bits(T value) {
  value = swap_groups(swap_groups(swap_groups(swap_groups(value, 1), 2), 4), 8);
  if constexpr (sizeof(T) == 8) value = swap_groups(value, 16);
  return std::rotl(value, kBits<T> / 2);
}

/// The 32-bit forms read only the low byte of a position or a length.
template <class T>
uint32_t field_bound(uint32_t operand) {
  return sizeof(T) == 4 ? operand & 0xff : std::min(operand, 0xffU);
}

template <class T>
T extract_field(T value, uint32_t position, uint32_t length) {
  using Bits = Word<T>;
  const uint32_t start = std::min(field_bound<T>(position), kBits<T>);
  const uint32_t end = std::min(start + field_bound<T>(length), kBits<T>);
  // Moving the field to the top and back down extends it as its type requires.
  const auto at_top = static_cast<T>(static_cast<Bits>(value) << (kBits<T> - end) % kBits<T>);
  const T field = at_top >> std::min(kBits<T> - (end - start), kBits<T> - 1);
  const bool is_empty = std::is_signed_v<T> ? field_bound<T>(length) == 0 : start == end;
  return is_empty ? 0 : field;
}

template <class T>
T insert_field(T field, T base, uint32_t position, uint32_t length) {
  const uint32_t start = field_bound<T>(position);
  const T mask = low_mask<T>(field_bound<T>(length)) << start % kBits<T>;
  const T merged = (base & ~mask) | (field << start % kBits<T> & mask);
  return start < kBits<T> ? merged : base;
}

Handler decode_bfind(Decoder& decoder) {
  const bool as_shift = decoder.take("shiftamt");
  return for_whole_integer(decoder, [&]<class T>(T) {
    return lanewise(decoder, [as_shift](T a) -> uint32_t {
      const auto bits = static_cast<Word<T>>(std::cmp_less(a, 0) ? ~a : a);
      if (bits == 0) return kNotFound;
      return as_shift ? std::countl_zero(bits) : std::bit_width(bits) - 1;
    });
  });
}

/// The position of the `offset`th set bit from `base`, counting down if `offset` is negative.
uint32_t find_nth_set(uint32_t mask, uint32_t base, int32_t offset) {
  if (offset == 0) return base < 32 && has_lane(mask, base) ? base : kNotFound;
  const int step = offset > 0 ? 1 : -1;
  for (uint32_t position = base; position < 32; position += step) {
    if (has_lane(mask, position)) offset -= step;
    if (offset == 0) return position;
  }
  return kNotFound;
}

/// What `.clamp` and `.wrap` keep of a bit count.
uint32_t take_count_mask(Decoder& decoder) {
  if (decoder.take("clamp")) return UINT32_MAX;
  if (decoder.take("wrap")) return 31;
  decoder.refuse("it needs .clamp or .wrap");
}

Handler decode_szext(Decoder& decoder) {
  return lanewise(decoder,
                  [mask = take_count_mask(decoder), is_signed = ptx::is_signed(decoder.type())](
                      uint32_t a, uint32_t count) -> uint32_t {
                    const uint32_t bits = std::min(count & mask, 32U);
                    return bits == 0 ? 0 : extend(a, bits, is_signed);
                  });
}

Handler decode_bmsk(Decoder& decoder) {
  return lanewise(decoder, [mask = take_count_mask(decoder)](uint32_t position, uint32_t length) {
    return (position & mask) < 32 ? low_mask<uint32_t>(length & mask) << (position & mask) : 0;
  });
}

/// Each nibble of `selectors` picks a byte of `high` and `low`; its top bit spreads the byte's
/// sign.
uint32_t permute(uint32_t low, uint32_t high, uint32_t selectors) {
  const auto byte = [&](unsigned index) {
    const uint32_t selector = selectors >> 4 * index;
    const uint32_t picked = ((selector & 4) != 0 ? high : low) >> 8 * (selector & 3);
    return (((selector & 8) != 0 ? -(picked >> 7 & 1) : picked) & 0xff) << 8 * index;
  };
  return byte(0) | byte(1) | byte(2) | byte(3);
}

Handler decode_prmt(Decoder& decoder) {
  static constexpr std::array<std::array<uint16_t, 4>, 6> kSelectors = {{
      {0x3210, 0x4321, 0x5432, 0x6543},
      {0x5670, 0x6701, 0x7012, 0x0123},
      {0x0000, 0x1111, 0x2222, 0x3333},
      {0x3210, 0x3211, 0x3222, 0x3333},
      {0x0000, 0x1110, 0x2210, 0x3210},
      {0x1010, 0x3232, 0x1010, 0x3232},
  }};
  if (const auto mode = decoder.take_one_of({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"})) {
    return lanewise(decoder, [selectors = kSelectors[*mode]](uint32_t a, uint32_t b, uint32_t c) {
      return permute(a, b, selectors[c & 3]);
    });
  }
  return vectorised(decoder, [](uint32_t a, uint32_t b, uint32_t c) { return permute(a, b, c); });
}

template <class T>
Handler decode_untyped(Decoder& decoder) {
  switch (decoder.opcode()) {
    case Opcode::Popc: return vectorised(decoder, [](T a) { return std::popcount(a); });
    case Opcode::Clz: return vectorised(decoder, [](T a) { return std::countl_zero(a); });
    case Opcode::Brev:
      return vectorised_if < sizeof(T) == 4 > (decoder, [](T a) { return reverse_bits(a); });
    case Opcode::Bfi:
      return vectorised_if < sizeof(T) ==
             4 > (decoder, [](T field, T base, uint32_t position, uint32_t length) {
               return insert_field(field, base, position, length);
             });
    default: decoder.refuse();
  }
}

}  // namespace

Handler decode_bit_field(Decoder& decoder) {
  switch (decoder.opcode()) {
    case Opcode::Bfe:
      return for_whole_integer(decoder, [&]<class T>(T) {
        return vectorised_if < sizeof(T) ==
               4 > (decoder, [](T a, uint32_t position, uint32_t length) {
                 return extract_field(a, position, length);
               });
      });
    case Opcode::Bfind: return decode_bfind(decoder);
    case Opcode::Bmsk: return decode_bmsk(decoder);
    case Opcode::Prmt: return decode_prmt(decoder);
    case Opcode::Szext: return decode_szext(decoder);
    case Opcode::Fns:
      return lanewise(decoder, [](uint32_t mask, uint32_t base, int32_t offset) {
        return find_nth_set(mask, base, offset);
      });
    default: return for_bits(decoder, [&]<class T>(T) { return decode_untyped<T>(decoder); });
  }
}

}  // namespace warpglass::exec::arithmetic
