#include "exec/arithmetic/families.h"
#include "exec/arithmetic/float_formats.h"
#include "exec/arithmetic/relation.h"
#include "exec/lanewise.h"

namespace warpglass::exec::arithmetic {
namespace {

using ptx::Opcode;
using ptx::Type;

/// Compares registers of any type; the rarer forms of `set` and `setp` all go through this.
class Comparison {
 public:
  Comparison(Decoder& decoder, Type type)
      : relation_(decoder), type_(type), flushes_(is_float(type) && decoder.take("ftz")) {
    if (const auto choice = decoder.take_one_of({"and", "or", "xor"})) {
      combination_ = static_cast<Combination>(*choice + 1);
    }
  }

  const Relation& relation() const { return relation_; }
  bool flushes() const { return flushes_; }
  bool combines() const { return combination_ != Combination::None; }

  /// The results for `p|q`: the comparison and its opposite, or those of a packed type's halves.
  std::tuple<bool, bool> operator()(uint64_t a, uint64_t b, bool other) const {
    const bool first = holds(a, b);
    const bool second = is_packed(type_) ? holds(a >> 16, b >> 16) : !first;
    return {combine(first, other), combine(second, other)};
  }

 private:
  enum class Combination { None, And, Or, Xor };

  float as_float(uint32_t bits) const {
    const FloatFormat format = format_of(type_);
    if (flushes_) bits = format.flush(bits);
    return type_ == Type::F32 ? to_float(bits) : widen(format, bits);
  }

  bool holds(uint64_t a, uint64_t b) const {
    if (type_ == Type::F64) return relation_.holds(to_double(a), to_double(b));
    if (is_float(type_)) return relation_.holds(as_float(a), as_float(b));
    const unsigned bits = bits_of(type_);
    if (is_signed(type_)) return relation_.holds(extend(a, bits, true), extend(b, bits, true));
    return relation_.holds<uint64_t>(extend(a, bits, false), extend(b, bits, false));
  }

  bool combine(bool result, bool other) const {
    if (combination_ == Combination::And) return result && other;
    if (combination_ == Combination::Or) return result || other;
    return combination_ == Combination::Xor ? result != other : result;
  }

  Relation relation_;
  Type type_;
  bool flushes_;
  Combination combination_ = Combination::None;
};

/// `finish` makes the instruction's result from the comparison's two.
template <class Finish>
Handler compare_lanewise(Decoder& decoder, const Comparison& compare, Type type, Finish finish) {
  const auto make = [&]<class T>(T) {
    if (compare.combines()) {
      return lanewise(decoder, [=](T a, T b, bool other) { return finish(compare(a, b, other)); });
    }
    return lanewise(decoder, [=](T a, T b) { return finish(compare(a, b, false)); });
  };
  return bits_of(type) == 64 ? make(uint64_t{}) : make(uint32_t{});
}

Handler decode_setp(Decoder& decoder) {
  const Type type = decoder.type();
  const Comparison compare(decoder, type);
  const bool is_plain = !compare.combines() && decoder.operand(0).members().size() == 1;
  const Relation relation = compare.relation();
  if (is_plain && type == Type::F32) {
    return vectorised(decoder, [relation, flush = Flush(compare.flushes())](float a, float b) {
      return relation.holds(flush(a), flush(b));
    });
  }
  if (is_plain && (type == Type::F64 || is_integer(type))) {
    return for_type<uint16_t, int16_t, uint32_t, int32_t, uint64_t, int64_t, double>(
        decoder, type, [&]<class T>(T) {
          return vectorised(decoder, [relation](T a, T b) { return relation.holds(a, b); });
        });
  }
  return compare_lanewise(decoder, compare, type, [](std::tuple<bool, bool> both) { return both; });
}

Handler decode_set(Decoder& decoder) {
  const Type result = decoder.type(0);
  const Type source = decoder.type(1);
  const Comparison compare(decoder, source);
  if (is_float(result)) decoder.take("ftz");
  const bool in_halves = is_packed(source);
  const uint32_t all_ones = in_halves ? 0xffff : UINT32_MAX;
  const uint32_t truth = is_float(result) ? format_of(result).one() : all_ones;
  return compare_lanewise(decoder, compare, source, [=](std::tuple<bool, bool> both) {
    const auto [first, second] = both;
    return (first ? truth : 0) | (in_halves && second ? truth << 16 : 0);
  });
}

Handler decode_slct(Decoder& decoder) {
  return for_word(decoder, decoder.type(0), [&]<class T>(T) {
    if (decoder.type(1) == Type::S32) {
      return lanewise(decoder, [](T a, T b, int32_t c) { return c >= 0 ? a : b; });
    }
    return lanewise(decoder, [flush = Flush(decoder.take("ftz"))](T a, T b, float c) {
      return flush(c) >= 0 ? a : b;
    });
  });
}

Handler decode_testp(Decoder& decoder) {
  constexpr unsigned kNormal = 1 << FP_NORMAL | 1 << FP_ZERO;
  constexpr unsigned kFinite = kNormal | 1 << FP_SUBNORMAL;
  static constexpr std::array<unsigned, 6> kClasses = {
      kFinite,     1 << FP_INFINITE, kFinite | 1 << FP_INFINITE,
      1 << FP_NAN, kNormal,          1 << FP_SUBNORMAL};
  const auto test =
      decoder.take_one_of({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  if (!test) decoder.refuse("it names no class of number");
  return for_type<float, double>(decoder, decoder.type(), [&]<class T>(T) {
    return lanewise(decoder, [classes = kClasses[*test]](T a) {
      return (classes >> std::fpclassify(a) & 1) != 0;
    });
  });
}

}  // namespace

Handler decode_comparison(Decoder& decoder) {
  return decoder.opcode() == Opcode::Setp ? decode_setp(decoder) : decode_set(decoder);
}

Handler decode_selection(Decoder& decoder) {
  if (decoder.opcode() == Opcode::Slct) return decode_slct(decoder);
  if (decoder.opcode() == Opcode::Testp) return decode_testp(decoder);
  return for_word(decoder, decoder.type(), [&]<class T>(T) {
    return vectorised(decoder, [](T a, T b, bool c) { return c ? a : b; });
  });
}

}  // namespace warpglass::exec::arithmetic
