#include <algorithm>
#include <string_view>

#include "exec/arithmetic/families.h"
#include "exec/arithmetic/host_types.h"
#include "exec/arithmetic/relation.h"
#include "exec/lanewise.h"

// Since Volta, ptxas builds the scalar video instructions from ordinary ones, and in a few corners
// departs from the manual. Where it does, this follows the GPU, and a comment says so.

namespace warpglass::exec::arithmetic {
namespace {

using ptx::Opcode;

std::string_view selector_of(const ptx::Operand& operand) { return operand.selector.data(); }

/// The byte, half or whole of a register that a scalar video operand names.
struct Part {
  Part(Decoder& decoder, size_t operand, ptx::Type type) : is_signed(ptx::is_signed(type)) {
    const std::string_view selector = selector_of(decoder.operand(operand));
    if (selector.empty()) return;
    bits = selector[0] == 'b' ? 8 : 16;
    shift = bits * static_cast<unsigned>(selector.back() - '0');
    if (selector.size() != 2 || shift >= 32) decoder.refuse("an operand's selector is not valid");
  }

  int64_t read(uint32_t word) const { return extend(word >> shift, bits, is_signed); }
  uint32_t merge(uint32_t value, uint32_t word) const {
    const uint32_t mask = low_mask<uint32_t>(bits) << shift;
    // On the GPU, `.h1` takes the upper half of the value.
    return (word & ~mask) | ((bits == 16 ? value : value << shift) & mask);
  }

  bool is_signed;
  unsigned bits = 32;
  unsigned shift = 0;
};

bool compares(Opcode opcode) {
  return opcode == Opcode::Vset || opcode == Opcode::Vset2 || opcode == Opcode::Vset4;
}

/// The type of operand `index`. A comparison names none for its result, which takes that of `a`.
ptx::Type operand_type(const Decoder& decoder, size_t index) {
  return decoder.type(compares(decoder.opcode()) && index > 0 ? index - 1 : index);
}

/// The first operation of any video instruction but `vmad`, on values that cannot overflow.
class Primary {
 public:
  explicit Primary(Decoder& decoder) : opcode_(decoder.opcode()) {
    if (compares(opcode_)) relation_.emplace(decoder);
    if (opcode_ == Opcode::Vshl || opcode_ == Opcode::Vshr) {
      wraps_ = decoder.take_one_of({"clamp", "wrap"}) == 1;
    }
  }

  int64_t operator()(int64_t a, int64_t b) const {
    using enum Opcode;
    // clang-format off
    switch (opcode_) {
      case Vadd: case Vadd2: case Vadd4: return a + b;
      case Vsub: case Vsub2: case Vsub4: return a - b;
      case Vabsdiff: case Vabsdiff2: case Vabsdiff4: return std::abs(a - b);
      case Vmin: case Vmin2: case Vmin4: return std::min(a, b);
      case Vmax: case Vmax2: case Vmax4: return std::max(a, b);
      case Vavrg2: case Vavrg4: return (a + b + (a + b >= 0 ? 1 : 0)) >> 1;
      case Vshl: return a << shift_count(b);
      case Vshr: return a >> shift_count(b);
      default: return relation_->holds(a, b) ? 1 : 0;
    }
    // clang-format on
  }

 private:
  int64_t shift_count(int64_t b) const { return wraps_ ? b & 31 : std::min<int64_t>(b, 32); }

  Opcode opcode_;
  std::optional<Relation> relation_;
  bool wraps_ = false;
};

/// `.sat` as the GPU does it. Shifts saturate to a word. Other results saturate a byte or a half
/// upwards if they are negative, and an unsigned word only downwards.
int64_t saturate_scalar(Opcode opcode, const Part& result, int64_t value) {
  if (opcode == Opcode::Vshl || opcode == Opcode::Vshr) {
    return extend(clamp_to_bits(extend(value, 34, true), 32, result.is_signed), 32, true);
  }
  if (result.bits < 32) {
    return static_cast<int64_t>(
        std::min<uint64_t>(value, low_mask<uint32_t>(result.bits - result.is_signed)));
  }
  return result.is_signed ? clamp_to_bits(value, 32, true) : std::max<int64_t>(value, 0);
}

Handler decode_multiply_add(Decoder& decoder) {
  const Part a_part(decoder, 1, decoder.type(1));
  const Part b_part(decoder, 2, decoder.type(2));
  const bool negates_product = decoder.operand(1).negated != decoder.operand(2).negated;
  const bool negates_addend = decoder.operand(3).negated;
  const bool is_signed = a_part.is_signed || b_part.is_signed || negates_product || negates_addend;
  const int plus_one = decoder.take("po") ? 1 : 0;
  const bool saturates = decoder.take("sat");
  const int shift = decoder.take("shr7") ? 7 : decoder.take("shr15") ? 15 : 0;
  return lanewise(decoder, [=](uint32_t a, uint32_t b, uint32_t c) {
    // On the GPU, whole words count as signed here, whatever their type.
    const int64_t product = extend(a_part.read(a), 32, true) * extend(b_part.read(b), 32, true);
    const int64_t addend = extend(c, 32, true);
    const int64_t sum =
        (negates_product ? -product : product) + (negates_addend ? -addend : addend) + plus_one;
    const int64_t result = is_signed ? sum >> shift : static_cast<uint64_t>(sum) >> shift;
    return static_cast<uint32_t>(saturates ? clamp_to_bits(result, 32, is_signed) : result);
  });
}

/// For each lane of a packed operand, lowest first, its index among the lanes of `a` and `b`.
std::array<unsigned, 4> lane_sources(Decoder& decoder, size_t operand, unsigned lanes) {
  const std::string_view selector = selector_of(decoder.operand(operand));
  if (!selector.empty() && selector.size() != lanes + 1) {
    decoder.refuse("an operand's selector is not valid");
  }
  std::array<unsigned, 4> sources{};
  for (unsigned lane = 0; lane < lanes; ++lane) {
    sources[lane] = selector.empty() ? (operand - 1) * lanes + lane : selector[lanes - lane] - '0';
    if (sources[lane] >= 2 * lanes) decoder.refuse("an operand's selector is not valid");
  }
  return sources;
}

}  // namespace

Handler decode_scalar_video(Decoder& decoder) {
  if (decoder.opcode() == Opcode::Vmad) return decode_multiply_add(decoder);
  const Part result(decoder, 0, operand_type(decoder, 0));
  const auto compute = [result, a_part = Part(decoder, 1, operand_type(decoder, 1)),
                        b_part = Part(decoder, 2, operand_type(decoder, 2)),
                        primary = Primary(decoder), opcode = decoder.opcode(),
                        saturates = decoder.take("sat")](uint32_t a, uint32_t b) {
    const int64_t value = primary(a_part.read(a), b_part.read(b));
    return saturates ? saturate_scalar(opcode, result, value) : value;
  };
  if (decoder.operand_count() == 3) {
    return lanewise(decoder, [=](uint32_t a, uint32_t b) -> uint32_t { return compute(a, b); });
  }
  enum Secondary { Add, Min, Max, Merge };
  const size_t secondary = decoder.take_one_of({"add", "min", "max"}).value_or(Merge);
  const bool is_sum = decoder.opcode() == Opcode::Vadd || decoder.opcode() == Opcode::Vsub;
  return lanewise(decoder, [=](uint32_t a, uint32_t b, uint32_t c) -> uint32_t {
    // On the GPU, a sum is cut to a signed word here, and an unsigned result compares as such.
    const int64_t value = is_sum ? extend(compute(a, b), 32, true) : compute(a, b);
    const int64_t other = extend(c, 32, result.is_signed);
    const bool is_less = result.is_signed ? value < other : static_cast<uint64_t>(value) < c;
    switch (secondary) {
      case Add: return value + other;
      case Min: return is_less ? value : other;
      case Max: return is_less ? other : value;
      default: return result.merge(value, c);
    }
  });
}

Handler decode_packed_video(Decoder& decoder) {
  const unsigned lanes = name_of(decoder.opcode()).back() - '0';
  const unsigned bits = 32 / lanes;
  const std::string_view written = selector_of(decoder.operand(0));
  std::array<bool, 4> is_written{};
  for (unsigned lane = 0; lane < lanes; ++lane) {
    is_written[lane] = written.empty() || written.find('0' + lane) != std::string_view::npos;
  }
  const std::array sources = {lane_sources(decoder, 1, lanes), lane_sources(decoder, 2, lanes)};
  const std::array signs = {is_signed(operand_type(decoder, 0)),
                            is_signed(operand_type(decoder, 1)),
                            is_signed(operand_type(decoder, 2))};
  const Primary primary(decoder);
  const bool saturates = decoder.take("sat");
  const bool accumulates = decoder.take("add");
  return lanewise(decoder, [=](uint32_t a, uint32_t b, uint32_t c) {
    const uint64_t both = uint64_t{b} << 32 | a;
    for (unsigned lane = 0; lane < lanes; ++lane) {
      if (!is_written[lane]) continue;
      int64_t value = primary(extend(both >> bits * sources[0][lane], bits, signs[1]),
                              extend(both >> bits * sources[1][lane], bits, signs[2]));
      if (saturates) value = clamp_to_bits(value, bits, signs[0]);
      const uint32_t mask = low_mask<uint32_t>(bits) << bits * lane;
      c = accumulates ? c + value : (c & ~mask) | (value << bits * lane & mask);
    }
    return c;
  });
}

}  // namespace warpglass::exec::arithmetic
