#include "exec/arithmetic/matrix/tensor_core.h"

#include <span>

#include "exec/arithmetic/float_formats.h"
#include "exec/vector_path.h"

// An H100 multiplies exactly, without normalising. It aligns the products and the accumulator to
// the largest exponent among them, cuts each to 25 fraction bits and adds them. The sum is then
// truncated to f32, or rounded to f16.

namespace warpglass::exec::arithmetic {
namespace {

using ptx::Type;

constexpr int32_t kAlignedFractionBits = 25;
constexpr int32_t kLeastAlignment = -133;
constexpr unsigned kVector = 16;
constexpr unsigned kMaxFloatDepth = 64;

// Exponents that stand for other things, chosen so that a product's says which applies.
constexpr int32_t kZeroExponent = -1000;
constexpr int32_t kNonFiniteExponent = 10'000;
constexpr int32_t kAbsentExponent = -100'000;

float power_of_two(int32_t exponent) { return to_float((exponent + kSingle.bias()) << 23); }

/// Numbers as the multipliers see them. A subnormal keeps its format's least exponent.
struct Unpacked {
  alignas(64) std::array<float, kVector> significands;
  alignas(64) std::array<int32_t, kVector> exponents;

  /// In place, and from wherever the elements are: a copy is made in narrower pieces than a vector,
  /// and the next load would wait for them. Those beyond `count` are taken as zero.
  void set(FloatFormat format, const uint32_t* elements, unsigned count = kVector) {
    const float unit = to_float(kSingle.one() - (format.fraction_bits << kSingle.fraction_bits));
#pragma GCC ivdep
    for (unsigned i = 0; i < kVector; ++i) {
      const uint32_t element = elements[i] & -static_cast<uint32_t>(i < count);
      const auto magnitude = static_cast<int32_t>(element & format.nan());
      const int32_t field = std::max(magnitude >> format.fraction_bits, 1);
      const int32_t digits = magnitude - ((field - 1) << format.fraction_bits);
      const uint32_t sign = element << (32 - format.bits()) & kSingle.sign();
      significands[i] = to_float(to_bits(static_cast<float>(digits) * unit) | sign);
      int32_t exponent =
          magnitude == 0 ? kZeroExponent : field - static_cast<int32_t>(format.bias());
      exponent =
          magnitude >= static_cast<int32_t>(format.infinity()) ? kNonFiniteExponent : exponent;
      exponents[i] = element == kAbsentElement ? kAbsentExponent : exponent;
    }
  }

  /// Good only for telling what a sum with an infinity or a NaN in it comes to.
  float class_of(unsigned i) const {
    if (exponents[i] != kNonFiniteExponent) return significands[i];
    const float infinity = std::numeric_limits<float>::infinity();
    return std::abs(significands[i]) == 1 ? significands[i] * infinity
                                          : std::numeric_limits<float>::quiet_NaN();
  }
};

/// Products of numbers with exponents up to this are exact in single precision, as all of f16's
/// are.
constexpr int32_t kModerateExponent = 40;

struct Factor {
  std::array<Unpacked, kMaxFloatDepth> lines;
  const Unpacked& operator[](unsigned k) const { return lines[k]; }

  /// If every number is zero or moderate, these say the same in a form that takes fewer steps.
  bool is_moderate = true;
  alignas(64) std::array<std::array<float, kVector>, kMaxFloatDepth> values;
  alignas(64) std::array<std::array<int16_t, kVector>, kMaxFloatDepth> short_exponents;

  void set(unsigned k, FloatFormat format, const uint32_t* elements, unsigned count) {
    Unpacked& line = lines[k];
    line.set(format, elements, count);
    int32_t extremes = 0;
    for (unsigned i = 0; i < kVector; ++i) {
      const int32_t exponent = std::max(line.exponents[i], kZeroExponent);
      const int32_t moderate = std::min(std::max(exponent, -kModerateExponent), kModerateExponent);
      extremes |= exponent == kZeroExponent ? 0 : exponent - moderate;
      values[k][i] = line.significands[i] * power_of_two(moderate);
      short_exponents[k][i] = static_cast<int16_t>(exponent);
    }
    is_moderate &= extremes == 0;
  }
};

/// A term in units of the last aligned bit, cut towards zero.
int32_t aligned(float significand, int32_t exponent, int32_t largest) {
  const int32_t shift = std::max(exponent - largest, -60) + kAlignedFractionBits;
  return static_cast<int32_t>(significand * power_of_two(shift));
}

void sum_non_finite(const Factor& a, const Factor& b, unsigned column,
                    const std::vector<uint8_t>& pass, const Unpacked& addend, FloatFormat format,
                    uint32_t* sums) {
  for (unsigned i = 0; i < kVector; ++i) {
    float sum = addend.class_of(i);
    for (const unsigned k : pass) {
      if (a[k].exponents[i] != kAbsentExponent) sum += a[k].class_of(i) * b[k].class_of(column);
    }
    if (!std::isfinite(sum))
      sums[i] = format == kHalf ? narrow(kHalf, sum) : to_bits(canonical(sum));
  }
}

using Integers = std::array<int32_t, kVector>;

/// Raises `largest` to the exponents of the products, and returns their sums aligned to it.
/// Sixteen products just fit in 32 bits; the addend would not as well.
Integers sum_products(const Factor& a, const Factor& b, unsigned column,
                      const std::vector<uint8_t>& pass, Integers& largest) {
  for (const unsigned k : pass) {
    const int32_t exponent = b[k].exponents[column];
    for (unsigned i = 0; i < kVector; ++i)
      largest[i] = std::max(largest[i], a[k].exponents[i] + exponent);
  }
  Integers products{};
  for (const unsigned k : pass) {
    const float significand = b[k].significands[column];
    const int32_t exponent = b[k].exponents[column];
    for (unsigned i = 0; i < kVector; ++i) {
      products[i] +=
          aligned(a[k].significands[i] * significand, a[k].exponents[i] + exponent, largest[i]);
    }
  }
  return products;
}

/// The same, twice as fast.
Integers sum_moderate_products(const Factor& a, const Factor& b, unsigned column,
                               const std::vector<uint8_t>& pass, Integers& largest) {
  using Shorts [[gnu::vector_size(kVector * sizeof(int16_t))]] = int16_t;
  Shorts among_products = Shorts{} + kZeroExponent;
  for (const unsigned k : pass) {
    Shorts exponents;
    std::memcpy(&exponents, &a.short_exponents[k], sizeof exponents);
    exponents += b.short_exponents[k][column];
    among_products = exponents > among_products ? exponents : among_products;
  }
  std::array<float, kVector> scales;
  for (unsigned i = 0; i < kVector; ++i) {
    largest[i] = std::max<int32_t>(largest[i], int16_t{among_products[i]});
    // Beyond these bounds the products are zero, or are all cut to zero.
    const int32_t bounded = std::min(std::max(largest[i], -2 * kModerateExponent), 150);
    scales[i] = power_of_two(kAlignedFractionBits - bounded);
  }
  Integers products{};
  for (const unsigned k : pass) {
    const float factor = b.values[k][column];
    for (unsigned i = 0; i < kVector; ++i)
      products[i] += static_cast<int32_t>(a.values[k][i] * factor * scales[i]);
  }
  return products;
}

uint32_t truncated_to_single(double value) {
  const auto nearest = static_cast<float>(value);
  return to_bits(nearest) - (std::abs(double{nearest}) > std::abs(value) ? 1 : 0);
}

/// One pass for sixteen rows of one column.
template <FloatFormat kFormat>
void accumulate(const Factor& a, const Factor& b, unsigned column, const std::vector<uint8_t>& pass,
                uint32_t* sums) {
  Unpacked addend;
  addend.set(kFormat, sums);
  Integers largest;
  for (unsigned i = 0; i < kVector; ++i)
    largest[i] = std::max(addend.exponents[i], kLeastAlignment);
  const Integers products = a.is_moderate && b.is_moderate
                                ? sum_moderate_products(a, b, column, pass, largest)
                                : sum_products(a, b, column, pass, largest);

  int32_t overall = 0;
  for (unsigned i = 0; i < kVector; ++i) {
    overall = std::max(overall, largest[i]);
    const double units =
        1.0 * products[i] + aligned(addend.significands[i], addend.exponents[i], largest[i]);
    const auto biased =
        static_cast<uint64_t>(std::min(largest[i], 300) - kAlignedFractionBits + 1023);
    double sum = units * to_double(biased << 52);
    sum = std::abs(sum) >= 0x1p128 ? sum * std::numeric_limits<double>::infinity() : sum;
    const uint32_t bits = kFormat == kHalf ? narrow(kHalf, sum) : truncated_to_single(sum);
    sums[i] = bits == kFormat.sign() ? 0 : bits;
  }
  if (overall > kNonFiniteExponent / 2) sum_non_finite(a, b, column, pass, addend, kFormat, sums);
}

bool is_8_bit(Type type) { return type == Type::E4M3 || type == Type::E5M2; }

void unpack(Type type, const Matrices<uint32_t>::Line* lines, unsigned first, unsigned count,
            unsigned depth, Factor& factor) {
  const FloatFormat format = format_of(type);
  for (unsigned k = 0; k < depth; ++k) {
    const uint32_t* const elements = &lines[k][first];
    if (!is_8_bit(type)) {
      factor.set(k, format, elements, count);
      continue;
    }
    std::array<uint32_t, kVector> halves;
    for (unsigned i = 0; i < kVector; ++i) {
      const float value =
          (elements[i] & 0x7f) == 0x7f ? to_float(kSingle.nan()) : widen(format, elements[i]);
      halves[i] = elements[i] == kAbsentElement ? kAbsentElement : narrow(kHalf, value);
    }
    factor.set(k, kHalf, halves.data(), count);
  }
}

float read_sum(Type type, uint32_t bits) {
  return type == Type::F16 ? widen(kHalf, bits) : to_float(bits);
}

uint32_t write_sum(Type type, float sum) {
  return type == Type::F16 ? narrow(kHalf, sum) : to_bits(canonical(sum));
}

void multiply_column(const Product& product, const Factor& a, const Factor& b, unsigned column,
                     uint32_t* results) {
  const bool in_halves = product.c_type == Type::F16 && product.d_type == Type::F16;
  // The compiler makes 8-bit products of f16 ones that start from zero, and adds C afterwards.
  const bool adds_last = is_8_bit(product.a_type);
  std::array<uint32_t, kVector> from_zero{};
  const std::span<uint32_t, kVector> sums(adds_last ? from_zero.data() : results, kVector);
  if (product.c_type == Type::F16 && !in_halves) {
    for (uint32_t& sum : sums) sum = to_bits(widen(kHalf, sum));
  }
  for (const std::vector<uint8_t>& pass : product.passes) {
    if (in_halves) {
      accumulate<kHalf>(a, b, column, pass, sums.data());
    } else {
      accumulate<kSingle>(a, b, column, pass, sums.data());
    }
  }
  if (product.d_type == Type::F16 && !in_halves) {
    for (uint32_t& sum : sums) sum = narrow(kHalf, to_float(sum));
  }
  if (adds_last) {
    for (unsigned i = 0; i < kVector; ++i) {
      results[i] = write_sum(
          product.d_type, read_sum(product.d_type, sums[i]) + read_sum(product.c_type, results[i]));
    }
  }
}

void multiply_floats(const Product& product, Matrices<uint32_t>& matrices) {
  Factor a;
  Factor b;
  unpack(product.b_type, matrices.b.data(), 0, product.columns, product.depth, b);
  for (unsigned row = 0; row < product.rows; row += kVector) {
    unpack(product.a_type, matrices.a.data(), row, kVector, product.depth, a);
    for (unsigned column = 0; column < product.columns; ++column) {
      multiply_column(product, a, b, column, &matrices.c[column][row]);
    }
  }
}

void multiply_integers(const Product& product, Matrices<uint32_t>& matrices) {
  constexpr unsigned kRows = 8;
  const auto sign_of = [](Type type) { return uint32_t{is_signed(type)} << (bits_of(type) - 1); };
  const uint32_t a_sign = sign_of(product.a_type);
  const uint32_t b_sign = sign_of(product.b_type);
  for (unsigned column = 0; column < product.columns; ++column) {
    for (unsigned row = 0; row < product.rows; row += kRows) {
      std::array<uint32_t, kRows> sums{};
      for (unsigned k = 0; k < product.depth; ++k) {
        const uint32_t b = (matrices.b[k][column] ^ b_sign) - b_sign;
        const uint32_t* a = &matrices.a[k][row];
        for (unsigned i = 0; i < kRows; ++i) sums[i] += ((a[i] ^ a_sign) - a_sign) * b;
      }
      for (unsigned i = 0; i < kRows; ++i) {
        uint32_t& c = matrices.c[column][row + i];
        const int64_t total = extend(c, 32, true) + extend(sums[i], 32, true);
        c = product.saturates ? clamp_to_bits(total, 32, true) : total;
      }
    }
  }
}

void multiply_doubles(const Product& product, Matrices<uint64_t>& matrices) {
  constexpr unsigned kRows = 8;
  for (unsigned column = 0; column < product.columns; ++column) {
    for (unsigned row = 0; row < product.rows; row += kRows) {
      std::array<uint64_t, kRows> sums;
      std::copy_n(&matrices.c[column][row], kRows, sums.begin());
      for (unsigned k = 0; k < product.depth; ++k) {
        const double b = to_double(matrices.b[k][column]);
        const uint64_t* const line = &matrices.a[k][row];
        for (unsigned i = 0; i < kRows; ++i) {
          const double a = to_double(line[i]);
          const double sum = to_double(sums[i]);
          sums[i] = to_bits(propagate_nan(std::fma(a, b, sum), b, sum, a));
        }
      }
      std::ranges::copy(sums, &matrices.c[column][row]);
    }
  }
}

}  // namespace

Multiply<uint64_t> double_multiplier() { return OnVectorPath<multiply_doubles>::choose(); }
Multiply<uint32_t> float_multiplier() { return OnVectorPath<multiply_floats>::choose(); }
Multiply<uint32_t> integer_multiplier() { return OnVectorPath<multiply_integers>::choose(); }

void multiply_bits(const Product& product, Matrices<uint32_t>& matrices) {
  for (unsigned column = 0; column < product.columns; ++column) {
    for (unsigned row = 0; row < product.rows; ++row) {
      for (unsigned k = 0; k < product.depth; ++k) {
        const uint32_t a = matrices.a[k][row];
        const uint32_t b = matrices.b[k][column];
        matrices.c[column][row] += std::popcount(product.counts_differences ? a ^ b : a & b);
      }
    }
  }
}

void multiply_quad_pairs(const Product& product, Matrices<uint32_t>& matrices) {
  for (unsigned column = 0; column < product.columns; ++column) {
    for (unsigned row = column / 8 * 8; row < column / 8 * 8 + 8; ++row) {
      float sum = product.d_type == Type::F16 ? -0.0F : 0.0F;
      for (unsigned k = 0; k < product.depth; ++k) {
        sum += widen(kHalf, matrices.a[k][row]) * widen(kHalf, matrices.b[k][column]);
      }
      uint32_t& c = matrices.c[column][row];
      c = write_sum(product.d_type, sum + read_sum(product.c_type, c));
    }
  }
}

}  // namespace warpglass::exec::arithmetic
