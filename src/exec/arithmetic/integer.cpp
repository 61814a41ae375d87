#include <algorithm>

#include "exec/arithmetic/families.h"
#include "exec/arithmetic/host_types.h"
#include "exec/lanewise.h"

namespace warpglass::exec::arithmetic {
namespace {

using ptx::Opcode;
using ptx::Type;

enum class Product { Low, High, Whole };

Product take_product(Decoder& decoder) {
  const auto part = decoder.take_one_of({"lo", "hi", "wide"});
  if (!part) decoder.refuse("it needs .lo, .hi or .wide");
  return static_cast<Product>(*part);
}

int32_t saturate_to_word(int64_t value) { return clamp_to_bits(value, 32, true); }

template <class T>
T wrapping_sum(T a, T b) {
  return static_cast<T>(static_cast<Word<T>>(a) + static_cast<Word<T>>(b));
}

template <class T>
T wrapping_difference(T a, T b) {
  return static_cast<T>(static_cast<Word<T>>(a) - static_cast<Word<T>>(b));
}

template <class Make>
Handler for_widening(Decoder& decoder, Make make) {
  return for_type<uint16_t, int16_t, uint32_t, int32_t>(decoder, decoder.type(), make);
}

Handler decode_sum(Decoder& decoder) {
  const bool subtracts = decoder.opcode() == Opcode::Sub;
  if (decoder.type() == Type::S32 && decoder.take("sat")) {
    return lanewise(decoder, [subtracts](int32_t a, int32_t b) {
      return saturate_to_word(subtracts ? int64_t{a} - b : int64_t{a} + b);
    });
  }
  return for_word(decoder, decoder.type(), [&]<class T>(T) {
    return subtracts ? vectorised(decoder, [](T a, T b) { return a - b; })
                     : vectorised(decoder, [](T a, T b) { return a + b; });
  });
}

Handler decode_mul(Decoder& decoder) {
  const Product part = take_product(decoder);
  if (part == Product::Low) {
    return for_word(decoder, decoder.type(), [&]<class T>(T) {
      return vectorised(decoder, [](T a, T b) { return a * b; });
    });
  }
  if (part == Product::High) {
    return for_integer(decoder, [&]<class T>(T) {
      return vectorised_if < sizeof(T) ==
             4 > (decoder, [](T a, T b) { return high_product(a, b); });
    });
  }
  return for_widening(decoder, [&]<class T>(T) {
    return vectorised(decoder, [](T a, T b) { return Wide<T>{a} * b; });
  });
}

Handler decode_mad(Decoder& decoder) {
  const Product part = take_product(decoder);
  if (part == Product::Low) {
    return for_word(decoder, decoder.type(), [&]<class T>(T) {
      return vectorised(decoder, [](T a, T b, T c) { return a * b + c; });
    });
  }
  if (part == Product::Whole) {
    return for_widening(decoder, [&]<class T>(T) {
      return vectorised_if < sizeof(T) ==
             4 > (decoder, [](T a, T b, Wide<T> c) { return wrapping_sum(Wide<T>{a} * b, c); });
    });
  }
  if (decoder.type() == Type::S32 && decoder.take("sat")) {
    return lanewise(decoder, [](int32_t a, int32_t b, int32_t c) {
      return saturate_to_word(int64_t{high_product(a, b)} + c);
    });
  }
  return for_integer(decoder, [&]<class T>(T) {
    return lanewise(decoder, [](T a, T b, T c) { return wrapping_sum(high_product(a, b), c); });
  });
}

Handler decode_24_bit_product(Decoder& decoder) {
  const Product part = take_product(decoder);
  if (part == Product::Whole) decoder.refuse("it needs .lo or .hi");
  return for_type<uint32_t, int32_t>(decoder, decoder.type(), [&]<class T>(T) {
    const auto product = [shift = part == Product::High ? 16 : 0](T a, T b) {
      constexpr bool kSigned = std::is_signed_v<T>;
      return static_cast<T>(extend(a, 24, kSigned) * extend(b, 24, kSigned) >> shift);
    };
    if (decoder.opcode() == Opcode::Mul24) return vectorised(decoder, product);
    const bool saturates = std::is_signed_v<T> && part == Product::High && decoder.take("sat");
    return lanewise(decoder, [=](T a, T b, T c) {
      const int64_t sum = int64_t{product(a, b)} + c;
      return static_cast<T>(saturates ? saturate_to_word(sum) : sum);
    });
  });
}

/// For a divisor other than zero.
template <class T>
T quotient(T a, T b) {
  // The least integer over -1 does not fit, and the host would trap.
  const bool negates = std::is_signed_v<T> && b == static_cast<T>(-1);
  const T divisor = negates || b == 0 ? T{1} : b;
  // Hosts divide vectors only in floating point, and a double is precise enough for 32 bits.
  const T result = sizeof(T) == 8 ? a / divisor : static_cast<T>(1.0 * a / divisor);
  return negates ? wrapping_difference(T{0}, a) : result;
}

/// Division by zero gives all ones, as the hardware's routine does.
Handler decode_division(Decoder& decoder) {
  return for_integer(decoder, [&]<class T>(T) {
    static constexpr auto kAllOnes = static_cast<T>(-1);
    if (decoder.opcode() == Opcode::Div) {
      return vectorised_if < sizeof(T) == 4 > (decoder, [](T a, T b) {
                                            const T result = quotient(a, b);
                                            return b == 0 ? kAllOnes : result;
                                          });
    }
    return vectorised_if < sizeof(T) ==
           4 > (decoder, [](T a, T b) {
             const auto whole = static_cast<T>(static_cast<Word<T>>(quotient(a, b)) * b);
             return b == 0 ? kAllOnes : wrapping_difference(a, whole);
           });
  });
}

Handler decode_extreme(Decoder& decoder) {
  const bool is_max = decoder.opcode() == Opcode::Max;
  if (decoder.type() == Type::S32 && decoder.take("relu")) {
    return lanewise(decoder, [is_max](int32_t a, int32_t b) {
      return std::max(is_max ? std::max(a, b) : std::min(a, b), 0);
    });
  }
  return for_integer(decoder, [&]<class T>(T) {
    return is_max ? vectorised_if<sizeof(T) >= 4>(decoder, [](T a, T b) { return a > b ? a : b; })
                  : vectorised_if<sizeof(T) >= 4>(decoder, [](T a, T b) { return a < b ? a : b; });
  });
}

Handler decode_sign(Decoder& decoder) {
  if (decoder.opcode() == Opcode::Neg) {
    return for_word(decoder, decoder.type(),
                    [&]<class T>(T) { return vectorised(decoder, [](T a) { return -a; }); });
  }
  return for_type<int16_t, int32_t, int64_t>(decoder, decoder.type(), [&]<class T>(T) {
    return vectorised_if < sizeof(T) ==
           4 > (decoder, [](T a) { return a < 0 ? wrapping_difference(T{0}, a) : a; });
  });
}

Handler decode_sad(Decoder& decoder) {
  return for_integer(decoder, [&]<class T>(T) {
    return vectorised_if < sizeof(T) ==
           4 > (decoder, [](T a, T b, T c) {
             return wrapping_sum(c, a < b ? wrapping_difference(b, a) : wrapping_difference(a, b));
           });
  });
}

/// Element `index` of a word, whose sign bit is `sign`, or zero if it has none.
template <unsigned kElementBits>
uint32_t element(uint32_t word, unsigned index, uint32_t sign) {
  return ((word >> (index * kElementBits) & low_mask<uint32_t>(kElementBits)) ^ sign) - sign;
}

Handler decode_dot_product(Decoder& decoder) {
  const uint32_t a_signed = is_signed(decoder.type(0));
  const uint32_t b_sign = is_signed(decoder.type(1)) ? 0x80 : 0;
  if (decoder.opcode() == Opcode::Dp4a) {
    return vectorised(decoder,
                      [a_sign = a_signed << 7, b_sign](uint32_t a, uint32_t b, uint32_t c) {
                        const auto term = [&](unsigned i) {
                          return element<8>(a, i, a_sign) * element<8>(b, i, b_sign);
                        };
                        return c + term(0) + term(1) + term(2) + term(3);
                      });
  }
  const unsigned first = take_product(decoder) == Product::High ? 2 : 0;
  return vectorised(decoder, [=, a_sign = a_signed << 15](uint32_t a, uint32_t b, uint32_t c) {
    return c + element<16>(a, 0, a_sign) * element<8>(b, first, b_sign) +
           element<16>(a, 1, a_sign) * element<8>(b, first + 1, b_sign);
  });
}

Handler decode_packed(Decoder& decoder) {
  const Opcode opcode = decoder.opcode();
  if (opcode != Opcode::Add && opcode != Opcode::Min && opcode != Opcode::Max) decoder.refuse();
  const uint32_t sign = is_signed(decoder.type()) ? 0x8000 : 0;
  const int32_t floor = opcode != Opcode::Add && decoder.take("relu") ? 0 : INT32_MIN;
  return vectorised(decoder, [=](uint32_t a, uint32_t b) {
    const auto half = [&](unsigned index) {
      const auto x = static_cast<int32_t>(element<16>(a, index, sign));
      const auto y = static_cast<int32_t>(element<16>(b, index, sign));
      const int32_t extreme = opcode == Opcode::Min ? std::min(x, y) : std::max(x, y);
      return static_cast<uint32_t>(opcode == Opcode::Add ? x + y : std::max(extreme, floor));
    };
    return (half(0) & 0xffff) | half(1) << 16;
  });
}

}  // namespace

Handler decode_integer(Decoder& decoder) {
  if (is_packed(decoder.type())) return decode_packed(decoder);
  switch (decoder.opcode()) {
    case Opcode::Add:
    case Opcode::Sub: return decode_sum(decoder);
    case Opcode::Mul: return decode_mul(decoder);
    case Opcode::Mad: return decode_mad(decoder);
    case Opcode::Mul24:
    case Opcode::Mad24: return decode_24_bit_product(decoder);
    case Opcode::Div:
    case Opcode::Rem: return decode_division(decoder);
    case Opcode::Min:
    case Opcode::Max: return decode_extreme(decoder);
    case Opcode::Abs:
    case Opcode::Neg: return decode_sign(decoder);
    case Opcode::Sad: return decode_sad(decoder);
    case Opcode::Dp2a:
    case Opcode::Dp4a: return decode_dot_product(decoder);
    default: decoder.refuse("it has no form for this type");
  }
}

}  // namespace warpglass::exec::arithmetic
