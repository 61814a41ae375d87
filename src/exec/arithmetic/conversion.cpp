#include "exec/arithmetic/families.h"
#include "exec/arithmetic/rounding.h"
#include "exec/lanewise.h"

namespace warpglass::exec::arithmetic {
namespace {

using ptx::Type;

/// Cuts a value to an integer type and extends it again.
template <class T>
class Extension {
 public:
  explicit Extension(Type type)
      : mask_(low_mask<T>(bits_of(type))), sign_(T{is_signed(type)} << (bits_of(type) - 1)) {}
  T operator()(T value) const { return ((value & mask_) ^ sign_) - sign_; }

 private:
  T mask_;
  T sign_;
};

template <class Make>
Handler for_words(Decoder& decoder, Make make) {
  return for_word(decoder, decoder.type(0), [&]<class To>(To to) {
    return for_word(decoder, decoder.type(1), [&](auto from) { return make(to, from); });
  });
}

Int128 integer_value(uint64_t bits, Type type) {
  const int64_t value = extend(bits, bits_of(type), is_signed(type));
  return is_signed(type) ? Int128{value} : Int128{static_cast<uint64_t>(value)};
}

Handler integer_to_integer(Decoder& decoder, Type to, Type from) {
  const bool saturates = decoder.take("sat");
  return for_words(decoder, [&]<class To, class From>(To, From) {
    if (saturates) {
      return lanewise(decoder, [=](From a) {
        return static_cast<To>(clamp_to_bits(integer_value(a, from), bits_of(to), is_signed(to)));
      });
    }
    return vectorised(decoder, [read = Extension<To>(bits_of(from) < bits_of(to) ? from : to),
                                write = Extension<To>(to)](From a) { return write(read(a)); });
  });
}

Handler pack_integers(Decoder& decoder) {
  const unsigned bits = bits_of(decoder.type());
  if (!decoder.take("sat") || bits == 0 || bits > 16) decoder.refuse();
  const auto pack = [bits, is_signed = ptx::is_signed(decoder.type())](int32_t a, int32_t b) {
    const auto field = [&](int32_t value) {
      return clamp_to_bits(value, bits, is_signed) & low_mask<uint32_t>(bits);
    };
    return field(a) << bits | field(b);
  };
  if (bits == 16) return lanewise(decoder, pack);
  return lanewise(decoder,
                  [=](int32_t a, int32_t b, uint32_t c) { return c << 2 * bits | pack(a, b); });
}

template <class Float>
Float round_to_integer(Float value, Rounding rounding) {
  Float result = std::rint(value);
  result = rounding == Rounding::Zero ? std::trunc(value) : result;
  result = rounding == Rounding::Down ? std::floor(value) : result;
  return rounding == Rounding::Up ? std::ceil(value) : result;
}

/// From a float or a double to an integer type that is stored in a T. It always saturates.
template <class T, class Float>
class ToInteger {
 public:
  ToInteger(Type type, Rounding rounding)
      : rounding_(rounding),
        highest_(low_mask<Word<T>>(bits_of(type) - is_signed(type))),
        lowest_(is_signed(type) ? ~highest_ : 0),
        too_high_(std::ldexp(1.0, static_cast<int>(bits_of(type) - is_signed(type)))) {
    if (sizeof(T) == 8 || sizeof(Float) == 8) nan_ = is_signed(type) ? lowest_ : highest_ / 2 + 1;
  }

  T operator()(Float value) const {
    const Float rounded = round_to_integer(value, rounding_);
    const Float above_lowest = rounded > lowest_ ? rounded : lowest_;
    const auto fitted = static_cast<T>(above_lowest < too_high_ ? above_lowest : 0);
    const T result = rounded >= too_high_ ? highest_ : fitted;
    return std::isnan(value) ? nan_ : result;
  }

 private:
  Rounding rounding_;
  T highest_;
  T lowest_;
  T nan_ = 0;
  Float too_high_;
};

template <class T>
Handler float_to_integer(Decoder& decoder, Type to, Type from, Rounding rounding) {
  if (from == Type::F64) {
    return vectorised_if<std::is_signed_v<T>>(
        decoder, [convert = ToInteger<T, double>(to, rounding)](double a) { return convert(a); });
  }
  const ToInteger<T, float> convert(to, rounding);
  if (from == Type::F32) {
    return vectorised_if < sizeof(T) == 4 > (decoder, [convert, flush = Flush(decoder.take("ftz"))](
                                                          float a) { return convert(flush(a)); });
  }
  return lanewise(decoder, [=](uint32_t a) { return convert(widen(format_of(from), a)); });
}

Handler float_to_integer(Decoder& decoder, Type to, Type from) {
  const auto rounding = take_integer_rounding(decoder);
  if (!rounding) decoder.refuse("it needs .rni, .rzi, .rmi or .rpi");
  decoder.take("sat");
  if (to == Type::U64) return float_to_integer<uint64_t>(decoder, to, from, *rounding);
  if (to == Type::S64) return float_to_integer<int64_t>(decoder, to, from, *rounding);
  if (to == Type::U32) return float_to_integer<uint32_t>(decoder, to, from, *rounding);
  return float_to_integer<int32_t>(decoder, to, from, *rounding);
}

template <class Float>
Handler integer_to_host_float(Decoder& decoder, Type from) {
  if (bits_of(from) < 32 || from == Type::S32) {
    return vectorised(decoder, [read = Extension<uint32_t>(from)](uint32_t a) {
      return static_cast<Float>(static_cast<int32_t>(read(a)));
    });
  }
  return for_type<uint32_t, int64_t, uint64_t>(decoder, from, [&]<class T>(T) {
    return vectorised_if < sizeof(T) == 4 > (decoder, [](T a) {
                                          // The host's sequence for an unsigned zero gives -0 when
                                          // it rounds down.
                                          const auto result = static_cast<Float>(a);
                                          return std::is_signed_v<T> ? result : std::abs(result);
                                        });
  });
}

Handler integer_to_float(Decoder& decoder, Type to, Type from) {
  const Rounding rounding = take_rounding(decoder).value_or(Rounding::Nearest);
  const bool saturates = decoder.take("sat");
  decoder.take("ftz");
  if (to == Type::F32 || to == Type::F64) {
    const Handler handler =
        with_rounding(decoder, rounding,
                      to == Type::F32 ? integer_to_host_float<float>(decoder, from)
                                      : integer_to_host_float<double>(decoder, from));
    return saturates ? with_saturation(decoder, handler) : handler;
  }
  return for_word(decoder, from, [&]<class From>(From) {
    return lanewise(decoder, [=](From a) {
      const Int128 value = integer_value(a, from);
      const auto low = static_cast<uint32_t>(value);
      const double sum = sum_rounded_to_odd(static_cast<double>(value - low), low);
      return narrow(format_of(to), saturates ? saturate(sum) : sum, rounding);
    });
  });
}

/// Any conversion between floating-point types, of one element at a time.
class FloatConversion {
 public:
  FloatConversion(Decoder& decoder, Type to, Type from)
      : to_(to),
        from_(from),
        rounding_(take_rounding(decoder).value_or(Rounding::Nearest)),
        to_integer_(take_integer_rounding(decoder)),
        flushes_(decoder.take("ftz")),
        saturates_(decoder.take("sat")),
        rectifies_(decoder.take("relu")),
        stays_finite_(decoder.take("satfinite")) {}

  Rounding rounding() const { return rounding_; }
  std::optional<Rounding> to_integer() const { return to_integer_; }
  bool flushes() const { return flushes_; }
  bool saturates() const { return saturates_; }
  bool has_limits() const { return rectifies_ || stays_finite_; }

  uint64_t operator()(uint64_t bits) const {
    if (to_ == Type::TF32 && rounding_ == Rounding::NearestAway) return round_away_to_tf32(bits);
    double value = read(bits);
    if (to_integer_) value = round_to_integer(value, *to_integer_);
    if (saturates_) value = saturate(value);
    if (rectifies_ && value <= 0) value = 0;
    return to_ == Type::F64 ? to_bits(propagate_nan(value, value)) : write(value);
  }

 private:
  double read(uint64_t bits) const {
    if (from_ == Type::F64) return to_double(bits);
    const float value = from_ == Type::F32 ? to_float(bits) : widen(format_of(from_), bits);
    return flushes_ && to_ != Type::F16 ? canonical(Flush(true)(value)) : value;
  }

  uint32_t write(double value) const {
    const FloatFormat format = format_of(to_);
    if (format.exponent_bits < kE4M3.exponent_bits) return write_finite(format, value);
    uint32_t result = narrow(format, value, rounding_);
    const uint32_t sign = std::signbit(value) ? format.sign() : 0;
    if (std::isnan(value) && from_ == Type::F64) {
      const uint64_t payload = to_bits(quieted(value)) >> (52 - format.fraction_bits);
      return sign | format.infinity() | (payload & format.nan());
    }
    if (stays_finite_ && !std::isnan(value) && result == (sign | format.infinity())) --result;
    if (flushes_ && to_ == Type::F32) {
      result = to_bits(
          Flush(true).result(to_float(result), to_float(narrow(format, 2 * value, rounding_))));
    }
    return to_ == Type::TF32 ? result << kTf32Padding : result;
  }

  /// To a format with no infinity and no NaN. A NaN becomes its greatest number.
  uint32_t write_finite(FloatFormat format, double value) const {
    const double greatest = widen(format, format.nan());
    return narrow(format, std::isnan(value) ? greatest : std::clamp(value, -greatest, greatest),
                  rounding_);
  }

  /// The hardware does this one with integer instructions, which treat a NaN as any large number.
  uint32_t round_away_to_tf32(uint32_t bits) const {
    constexpr uint32_t kUnit = 1U << kTf32Padding;
    if (std::isfinite(to_float(bits))) bits += kUnit / 2;
    bits &= -kUnit;
    return stays_finite_ && !std::isfinite(to_float(bits)) ? bits - kUnit : bits;
  }

  static constexpr unsigned kTf32Padding = 32 - kTensorFloat.bits();

  Type to_;
  Type from_;
  Rounding rounding_;
  std::optional<Rounding> to_integer_;
  bool flushes_;
  bool saturates_;
  bool rectifies_;
  bool stays_finite_;
};

template <class Float>
Handler within_one_type(Decoder& decoder, const FloatConversion& conversion) {
  const Flush flush(conversion.flushes());
  if (const auto rounding = conversion.to_integer()) {
    return vectorised(decoder, [flush, rounding = *rounding](Float a) {
      const Float result = round_to_integer(flush(a), rounding);
      if constexpr (sizeof(Float) == 4) return canonical(result);
      if constexpr (sizeof(Float) == 8) return propagate_nan(result, a);
    });
  }
  if (sizeof(Float) == 4 && conversion.flushes()) {
    return vectorised(decoder, [flush](float a) { return canonical(flush(a)); });
  }
  return vectorised(decoder, [](Word<Float> a) { return a; });
}

/// The conversions that ordinary programs are full of. Null for any other.
Handler common_float_conversion(Decoder& decoder, const FloatConversion& conversion, Type to,
                                Type from) {
  if (conversion.has_limits()) return nullptr;
  const Rounding rounding = conversion.rounding();
  if (to == from && (to == Type::F32 || to == Type::F64)) {
    const Handler handler = to == Type::F32 ? within_one_type<float>(decoder, conversion)
                                            : within_one_type<double>(decoder, conversion);
    return conversion.saturates() ? with_saturation(decoder, handler) : handler;
  }
  if (conversion.saturates() || conversion.flushes() || conversion.to_integer()) return nullptr;
  if (to == Type::F64 && from == Type::F32) {
    return vectorised(decoder, [](float a) { return double{a}; });
  }
  if (to == Type::F32 && from == Type::F64) {
    return with_rounding(decoder, rounding,
                         vectorised(decoder, [](double a) { return static_cast<float>(a); }));
  }
  if (to == Type::F32 && from == Type::F16) {
    return vectorised(decoder, [](uint32_t a) { return canonical(widen(kHalf, a)); });
  }
  if (to == Type::F32 && from == Type::BF16) {
    return vectorised(decoder, [](uint32_t a) { return a << 16; });
  }
  const FloatFormat format = format_of(to);
  if (from != Type::F32 || format.bits() != 16) return nullptr;
  if (!is_packed(to))
    return vectorised(decoder, [=](float a) { return narrow(format, a, rounding); });
  return vectorised(decoder, [=](float a, float b) {
    return narrow(format, a, rounding) << 16 | narrow(format, b, rounding);
  });
}

/// To and from `.ue8m0x2`: pairs of unsigned powers of two, whose last value is NaN.
Handler convert_scales(Decoder& decoder, Type to, Type from) {
  constexpr uint32_t kNan = 0xff;
  if (to == Type::BF16x2 && decoder.take("rn")) {
    return lanewise(decoder, [](uint32_t pair) {
      const auto widened = [](uint32_t scale) {
        return scale == kNan ? kBfloat.nan()
                             : std::max(scale << kBfloat.fraction_bits, kBfloat.least_normal() / 2);
      };
      return widened(pair >> 8 & kNan) << 16 | widened(pair & kNan);
    });
  }
  const auto direction = decoder.take_one_of({"rz", "rp"});
  if (!direction || !is_among(from, Type::F32, Type::BF16x2))
    decoder.refuse("it cannot convert between these types");
  const auto narrowed = [rounds_up = *direction == 1,
                         limit = decoder.take("satfinite") ? kNan - 1 : kNan](uint32_t single) {
    const uint32_t magnitude = single & kSingle.nan();
    if (magnitude > kSingle.infinity()) return kNan;
    // The least scale is half the least normal float.
    const bool is_above =
        magnitude % kSingle.least_normal() != 0 && magnitude > kSingle.least_normal() / 2;
    return std::min((magnitude >> kSingle.fraction_bits) + (rounds_up && is_above ? 1 : 0), limit);
  };
  if (from == Type::F32)
    return lanewise(decoder,
                    [=](uint32_t a, uint32_t b) { return narrowed(a) << 8 | narrowed(b); });
  return lanewise(decoder,
                  [=](uint32_t a) { return narrowed(a & 0xffff'0000) << 8 | narrowed(a << 16); });
}

Handler float_to_float(Decoder& decoder, Type to, Type from) {
  if (to == Type::UE8M0x2 || from == Type::UE8M0x2) return convert_scales(decoder, to, from);
  const FloatConversion convert(decoder, to, from);
  if (const Handler handler = common_float_conversion(decoder, convert, to, from)) return handler;
  if (is_packed(to)) {
    const auto pair = [convert, bits = bits_of(to) / 2](uint32_t upper, uint32_t lower) {
      return static_cast<uint32_t>(convert(upper) << bits | convert(lower));
    };
    if (!is_packed(from)) return lanewise(decoder, pair);
    return lanewise(decoder,
                    [pair, bits = bits_of(from) / 2](uint32_t a) { return pair(a >> bits, a); });
  }
  return for_words(decoder, [&]<class To, class From>(To, From) {
    return lanewise(decoder, [convert](From a) { return static_cast<To>(convert(a)); });
  });
}

}  // namespace

Handler decode_conversion(Decoder& decoder) {
  if (decoder.take("pack")) return pack_integers(decoder);
  const Type to = decoder.type(0);
  const Type from = decoder.type(1);
  for (const Type type : {to, from}) {
    using enum Type;
    if (is_among(type, F32x2, E3M2, E2M3, E2M1, UE8M0, UE4M3))
      decoder.refuse("it cannot convert between these types");
  }
  if (is_integer(to) && is_integer(from)) return integer_to_integer(decoder, to, from);
  if (is_float(to) && is_float(from)) return float_to_float(decoder, to, from);
  if (!is_packed(to) && !is_packed(from)) {
    if (is_integer(to) && is_float(from)) return float_to_integer(decoder, to, from);
    if (is_float(to) && is_integer(from)) return integer_to_float(decoder, to, from);
  }
  decoder.refuse("it cannot convert between these types");
}

}  // namespace warpglass::exec::arithmetic
