#include "exec/arithmetic/matrix/tensor_core.h"

#include <span>

#include "exec/arithmetic/matrix/factors.h"
#include "exec/vector_path.h"

// An H100 multiplies exactly, without normalising. It aligns the products and the accumulator to
// the largest exponent among them, cuts each to 25 fraction bits (13 for the 8-bit floats of
// `wgmma`) and adds them. The sum is then truncated to f32, or rounded to f16.

namespace warpglass::exec::arithmetic {
namespace {

using ptx::Type;

constexpr int32_t kLeastAlignment = -133;
constexpr int32_t kBias = 127;
constexpr int32_t kLeastHalfExponent = -14;
constexpr float kGreatestHalf = 65504;

/// Sixteen rows of eight columns: for each column, the upper rows and the lower.
using Sums = std::array<std::array<Floats, 2>, kTileLines>;

struct Summation {
  int32_t fraction_bits;
  bool in_halves;

  /// The bits of a float that the sum keeps.
  int32_t kept_bits() const { return fraction_bits < 23 ? -(1 << (23 - fraction_bits)) : -1; }
};

/// One element, whatever its terms are.
[[gnu::noinline]] float sum_exactly(const Rows& a, const Columns& b, Summation summation,
                                    unsigned column, unsigned half, unsigned lane, float addend) {
  const int32_t least = summation.in_halves ? kLeastHalfExponent : 1 - kBias;
  const int32_t field = static_cast<int32_t>(to_bits(addend) >> 23 & 0xff);
  int32_t largest = addend == 0 ? kLeastAlignment : std::max(field - kBias, least);
  std::array<double, Steps::kMost + 1> terms{addend};
  size_t count = 1;
  double plain_sum = addend;
  for (unsigned step = 0; step < a.count; ++step) {
    const auto exponent = static_cast<int16_t>(a.steps[step].exponents[lane] >> 16 * half);
    if (exponent == kAbsentExponent) continue;
    largest = std::max(largest, exponent + b.exponent(step, column));
    plain_sum += terms[count++] = double{a.steps[step].values[half][lane]} * b.value(step, column);
  }
  if (!std::isfinite(plain_sum)) return canonical(static_cast<float>(plain_sum));

  const double scale = std::ldexp(1.0, summation.fraction_bits - largest);
  double sum = 0;
  for (size_t i = 0; i < count; ++i) sum += std::trunc(terms[i] * scale);
  sum /= scale;
  if (summation.in_halves) return widen(kHalf, narrow(kHalf, sum)) + 0.0F;
  if (std::abs(sum) >= 0x1p128)
    return static_cast<float>(sum * std::numeric_limits<double>::infinity());
  const auto nearest = static_cast<float>(sum);
  const uint32_t bits = to_bits(nearest) - (std::abs(double{nearest}) > std::abs(sum) ? 1 : 0);
  return to_float(bits & static_cast<uint32_t>(summation.kept_bits())) + 0.0F;
}

/// How eight elements are aligned. Single precision serves for all but the extremes of its range.
struct Alignment {
  static constexpr int32_t kLeast = -90;
  static constexpr int32_t kGreatest = 120;

  Floats scale;  ///< From a term to units of the last aligned bit.
  Floats addend;
  Ints is_extreme;  ///< In its sign.

  void set(Summation summation, Ints among_products, Floats sum_so_far) {
    addend = sum_so_far;
    const Ints magnitude = as_ints(addend) & INT32_MAX;
    Ints own = (magnitude >> 23) - kBias;
    if (summation.in_halves) own = greater_of(own, Ints{} + kLeastHalfExponent);
    const Ints largest = greater_of(among_products, own + ((magnitude == 0) & kZeroExponent));
    const Ints bounded = greater_of(largest, Ints{} + kLeast);
    const Ints has_terms = largest > kZeroExponent / 2;
    is_extreme = (has_terms & (largest < kLeast)) | (largest > kGreatest);
    scale = as_floats(shifted_up(kBias + summation.fraction_bits - bounded, 23));
  }
};

/// The value of `products` units and the addend, in the accumulator's format.
Floats conclude(Summation summation, Alignment& alignment, Ints products) {
  // Sixteen products just fit in 32 bits; with the addend they may not.
  const Ints aligned = truncated(alignment.addend * alignment.scale);
  const auto total =
      reinterpret_cast<Ints>(reinterpret_cast<Words>(products) + reinterpret_cast<Words>(aligned));
  const Ints sign = total >> 31;
  const auto magnitude =
      reinterpret_cast<Ints>(reinterpret_cast<Words>(total ^ sign) - reinterpret_cast<Words>(sign));
  alignment.is_extreme |= ((total ^ products) & (total ^ aligned)) | magnitude;
  // Without the bit below its first 24, a number rounds towards zero.
  const Floats cut = to_floats(magnitude & ~(magnitude >> 24));
  const Floats unit = as_floats((2 * kBias << 23) - as_ints(alignment.scale));
  if (!summation.in_halves)
    return as_floats((as_ints(cut * unit) & summation.kept_bits()) | (total & INT32_MIN));

  const Floats odd = as_floats(as_ints(cut) | ((truncated(cut) != magnitude) & 1)) * unit;
  // Adding a number whose last place is that of the f16 rounds to it.
  const Ints binade = greater_of(as_ints(odd) & 0x7f80'0000, Ints{} + ((kBias - 14) << 23));
  const Floats large = as_floats(binade + (13 << 23));
  const Floats rounded = (odd + large) - large;
  alignment.is_extreme |= ~(rounded <= kGreatestHalf);
  return as_floats(as_ints(rounded) | (total & INT32_MIN)) + 0.0F;
}

/// For each column, the largest exponent among the products of each row.
std::array<Shorts, kTileLines> largest_exponents(const Rows& a, const Columns& b) {
  std::array<Shorts, kTileLines> largest;
#pragma GCC unroll 8
  for (Shorts& column : largest) column = Shorts{} + kAbsentExponent;
  for (unsigned step = 0; step < a.count; ++step) {
    const auto rows = reinterpret_cast<Shorts>(a.steps[step].exponents);
    const int32_t* const columns = &b.exponents[step / kLineWords][step % kLineWords];
#pragma GCC unroll 8
    for (size_t column = 0; column < kTileLines; ++column) {
      const Shorts sums = rows + reinterpret_cast<Shorts>(Ints{} + columns[column * kLineWords]);
      const Shorts so_far = largest[column];
      largest[column] = sums > so_far ? sums : so_far;
    }
  }
  return largest;
}

void accumulate(const Rows& a, const Columns& b, Summation summation, Sums& sums) {
  const std::array<Shorts, kTileLines> exponents = largest_exponents(a, b);
  std::array<std::array<Alignment, 2>, kTileLines> alignments;
#pragma GCC unroll 16
  for (size_t i = 0; i < 2 * kTileLines; ++i) {
    const Ints among_products = Rows::half_of(reinterpret_cast<Ints>(exponents[i / 2]), i % 2);
    alignments[i / 2][i % 2].set(summation, among_products, sums[i / 2][i % 2]);
  }
  Ints any_extreme{};
  for (size_t first = 0; first < kTileLines; first += 2) {
    std::array<Words, 4> products{};
    // Unrolled any further, the loop would not fit in the host's registers.
#pragma GCC unroll 1
    for (size_t step = 0; step < a.count; step += 2) {
      const float* const factors =
          &b.values[step / kLineWords][first * kLineWords + step % kLineWords];
#pragma GCC unroll 8
      for (size_t i = 0; i < 2 * products.size(); ++i) {
        const size_t column = i / 2 % 2;
        const Floats exact =
            a.steps[step + i / 4].values[i % 2] * factors[column * kLineWords + i / 4];
        products[i % 4] +=
            reinterpret_cast<Words>(truncated(exact * alignments[first + column][i % 2].scale));
      }
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < products.size(); ++i) {
      Alignment& alignment = alignments[first + i / 2][i % 2];
      sums[first + i / 2][i % 2] =
          conclude(summation, alignment, reinterpret_cast<Ints>(products[i]));
      any_extreme |= alignment.is_extreme;
    }
  }
  const auto signs = std::bit_cast<std::array<uint64_t, 4>>(any_extreme & INT32_MIN);
  if ((signs[0] | signs[1] | signs[2] | signs[3]) == 0) [[likely]]
    return;
  for (unsigned i = 0; i < 2 * kTileLines * kTileLines; ++i) {
    const unsigned column = i / 16;
    const unsigned half = i / 8 % 2;
    if (alignments[column][half].is_extreme[i % 8] >= 0) continue;
    sums[column][half][i % 8] =
        sum_exactly(a, b, summation, column, half, i % 8, alignments[column][half].addend[i % 8]);
  }
}

unsigned registers_of_sums(Type type) { return type == Type::F16 ? 2 : 4; }

/// Integers keep their bits.
void read_sums(Type type, const uint32_t* const* tiles, Sums& sums) {
#pragma GCC unroll 4
  for (size_t index = 0; index < registers_of_sums(type); ++index) {
    const Quad words = transposed(load_tile(tiles[index]));
#pragma GCC unroll 4
    for (size_t word = 0; word < kLineWords; ++word) {
      if (type != Type::F16) {
        sums[2 * word + index % 2][index / 2] = as_floats(words[word]);
        continue;
      }
      for (unsigned element = 0; element < 2; ++element) {
        sums[2 * word + element][index] = Unpacker(kHalf).unpack<true>(words[word], element).values;
      }
    }
  }
}

Ints narrowed(Floats values) {
  const auto singles = std::bit_cast<std::array<float, kTileLines>>(values);
  std::array<uint32_t, kTileLines> halves;
  for (size_t i = 0; i < kTileLines; ++i) halves[i] = narrow(kHalf, singles[i]);
  return std::bit_cast<Ints>(halves);
}

void write_sums(Type type, const Sums& sums, uint32_t* const* tiles) {
#pragma GCC unroll 4
  for (size_t index = 0; index < registers_of_sums(type); ++index) {
    Quad words;
#pragma GCC unroll 4
    for (size_t word = 0; word < kLineWords; ++word) {
      words[word] = type == Type::F16 ? Rows::paired(narrowed(sums[2 * word][index]),
                                                     narrowed(sums[2 * word + 1][index]))
                                      : as_ints(sums[2 * word + index % 2][index / 2]);
    }
    const Quad quarters = transposed(words);
#pragma GCC unroll 4
    for (size_t i = 0; i < kLineWords; ++i) store(tiles[index] + 8 * i, quarters[i]);
  }
}

/// Calls `add(a, b, sums)` for each eight columns, where `a` is one Rows for each part of the
/// product.
template <bool kIsFloat, class Add>
void for_each_tile(const TileProduct& product, const TileOperands& operands, const Add& add) {
  const Unpacker from_a(product.a_type, product);
  const Unpacker from_b(product.b_type, product);
  std::array<Rows, 4> rows;
  Rows* a = rows.data();
  a->unpack<kIsFloat>(from_a, operands, product.depth_tiles / (product.is_sparse ? 2 : 1),
                      product.negates);
  if (product.is_sparse) {
    a[1].expand(*a, from_a.per_word(), operands.metadata, product.selector);
    ++a;
  }
  if (product.split_run != 0) {
    for (unsigned turn = 0; turn < 2; ++turn)
      a[1 + turn].select(*a, from_a.per_word(), product.split_run, turn);
    ++a;
  }
  Columns b;
  for (size_t tile = 0; tile < product.column_tiles; ++tile) {
    b.unpack<kIsFloat>(from_b, operands.b + tile * product.depth_tiles, product.depth_tiles);
    Sums sums;
    if (operands.c != nullptr) {
      read_sums(product.c_type, operands.c + tile * registers_of_sums(product.c_type), sums);
    } else {
#pragma GCC unroll 8
      for (auto& column : sums) column[0] = column[1] = Floats{};
    }
    add(std::span<const Rows>(a, product.split_run != 0 ? 2 : 1), b, sums);
    write_sums(product.d_type, sums, operands.d + tile * registers_of_sums(product.d_type));
  }
}

void add_afterwards(Type type, const Sums& products, Sums& sums) {
  for (size_t i = 0; i < 2 * kTileLines; ++i) {
    Floats& sum = sums[i / 2][i % 2];
    for (unsigned lane = 0; lane < kTileLines; ++lane) {
      const float product = products[i / 2][i % 2][lane];
      sum[lane] = canonical((type == Type::F16 ? widen(kHalf, narrow(kHalf, product)) : product) +
                            sum[lane]);
    }
  }
}

void multiply_floats(const TileProduct& product, const TileOperands& operands) {
  const Summation summation{static_cast<int32_t>(product.fraction_bits),
                            product.c_type == Type::F16 && product.d_type == Type::F16};
  for_each_tile<true>(
      product, operands, [&](std::span<const Rows> a, const Columns& b, Sums& sums) {
        Sums from_zero;
        if (product.is_made_of_halves) from_zero = {};
        for (const Rows& part : a)
          accumulate(part, b, summation, product.is_made_of_halves ? from_zero : sums);
        if (product.is_made_of_halves) add_afterwards(product.d_type, from_zero, sums);
      });
}

bool is_common(const TileProduct& product) {
  return is_among(product.a_type, Type::F16, Type::BF16, Type::TF32) &&
         product.c_type == Type::F32 && product.d_type == Type::F32 && product.depth_tiles == 2 &&
         !product.is_sparse;
}

/// The same, with what the compiler can know of the common forms.
template <Type kFactor, bool kUsesF16c = false>
void multiply_common(const TileProduct& product, const TileOperands& operands) {
  multiply_floats({.a_type = kFactor,
                   .b_type = kFactor,
                   .c_type = Type::F32,
                   .d_type = Type::F32,
                   .depth_tiles = 2,
                   .column_tiles = product.column_tiles,
                   .negates = product.negates,
                   .may_use_f16c = kUsesF16c},
                  operands);
}

Ints add_integers(Ints sum, Ints term, bool saturates) {
  const auto total =
      reinterpret_cast<Ints>(reinterpret_cast<Words>(sum) + reinterpret_cast<Words>(term));
  const Ints overflows = ((total ^ sum) & (total ^ term) & (saturates ? -1 : 0)) >> 31;
  return (total & ~overflows) | ((sum >> 31 ^ INT32_MAX) & overflows);
}

/// The sum of one instruction's products of bytes is exact in single precision.
void multiply_integers(const TileProduct& product, const TileOperands& operands) {
  for_each_tile<false>(
      product, operands, [&](std::span<const Rows> a, const Columns& b, Sums& sums) {
        for (size_t first = 0; first < kTileLines; first += 4) {
          std::array<Floats, 8> products{};
          for (unsigned step = 0; step < a[0].count; ++step) {
#pragma GCC unroll 8
            for (size_t i = 0; i < products.size(); ++i)
              products[i] += a[0].steps[step].values[i % 2] * b.value(step, first + i / 2);
          }
#pragma GCC unroll 8
          for (size_t i = 0; i < products.size(); ++i) {
            Floats& sum = sums[first + i / 2][i % 2];
            sum = as_floats(add_integers(as_ints(sum), truncated(products[i]), product.saturates));
          }
        }
      });
}

void multiply_bits(const TileProduct& product, const TileOperands& operands) {
  constexpr size_t kRegisters = 4;
  for (size_t index = 0; index < kRegisters * product.column_tiles; ++index) {
    for (size_t lane = 0; lane < kWarpSize; ++lane) {
      const size_t row = lane / kLineWords;
      const size_t column = 2 * (lane % kLineWords) + index % 2;
      uint32_t sum = operands.c != nullptr ? operands.c[index][lane] : 0;
      for (size_t word = 0; word < size_t{product.depth_tiles} * kLineWords; ++word) {
        const size_t tile = word / kLineWords;
        const uint32_t a =
            operands.a[2 * tile + index / 2 % 2][row * kLineWords + word % kLineWords];
        const uint32_t b = operands.b[index / kRegisters * product.depth_tiles + tile]
                                     [column * kLineWords + word % kLineWords];
        sum += std::popcount(product.counts_differences ? a ^ b : a & b);
      }
      operands.d[index][lane] = sum;
    }
  }
}

/// The vectors have eight lanes on every host, so AVX-512 has nothing to add.
template <MultiplyTiles kMultiply>
MultiplyTiles for_this_host() {
#ifdef __x86_64__
  if (vector_path() != VectorPath::Portable) return OnVectorPath<kMultiply>::avx2;
#endif
  return kMultiply;
}

}  // namespace

MultiplyTiles tile_multiplier(const TileProduct& product) {
  const Type factor = product.a_type;
  if (is_common(product) && factor == Type::BF16)
    return for_this_host<multiply_common<Type::BF16>>();
#ifdef __x86_64__
  if (is_common(product) && factor == Type::F16 && vector_path() != VectorPath::Portable)
    return OnVectorPath<multiply_common<Type::F16, true>>::avx2;
#endif
  if (is_common(product) && factor == Type::TF32 && product.split_run == 0)
    return for_this_host<multiply_common<Type::TF32>>();
  if (factor == Type::B1) return for_this_host<multiply_bits>();
  return is_float(factor) ? for_this_host<multiply_floats>() : for_this_host<multiply_integers>();
}

}  // namespace warpglass::exec::arithmetic
