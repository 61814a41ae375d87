#pragma once

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "exec/arithmetic/float_formats.h"
#include "exec/arithmetic/matrix/tensor_core.h"
#include "exec/arithmetic/matrix/tile.h"
#include "exec/lanes.h"
#include "exec/vector_path.h"

// The factors of a product, unpacked so that eight rows of the result make a vector.

namespace warpglass::exec::arithmetic {

inline constexpr unsigned kLineWords = 4;

using Floats [[gnu::vector_size(32)]] = float;
using Ints [[gnu::vector_size(32)]] = int32_t;
using Words [[gnu::vector_size(32)]] = uint32_t;
using Shorts [[gnu::vector_size(32)]] = int16_t;
using Quad = std::array<Ints, kLineWords>;

inline Floats as_floats(Ints bits) { return reinterpret_cast<Floats>(bits); }
inline Ints as_ints(Floats values) { return reinterpret_cast<Ints>(values); }
inline Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }
inline Ints truncated(Floats values) { return __builtin_convertvector(values, Ints); }
inline Ints greater_of(Ints a, Ints b) { return a > b ? a : b; }
inline Ints shifted_up(Ints bits, unsigned count) {
  return reinterpret_cast<Ints>(reinterpret_cast<Words>(bits) << count);
}

// `memcpy` would go in narrower pieces, and the next load would wait for them.
using AnywhereInts [[gnu::vector_size(32), gnu::may_alias, gnu::aligned(4)]] = int32_t;
inline void store(void* place, Ints bits) { *static_cast<AnywhereInts*>(place) = bits; }

inline Quad load_tile(const uint32_t* tile) {
  const auto* const quarters = reinterpret_cast<const AnywhereInts*>(tile);
  return {quarters[0], quarters[1], quarters[2], quarters[3]};
}

/// From a tile's quarters to one vector for each word of a line, and back. Such a vector has the
/// even lines first.
inline Quad transposed(const Quad& in) {
  const Ints low01 = __builtin_shufflevector(in[0], in[1], 0, 8, 1, 9, 4, 12, 5, 13);
  const Ints high01 = __builtin_shufflevector(in[0], in[1], 2, 10, 3, 11, 6, 14, 7, 15);
  const Ints low23 = __builtin_shufflevector(in[2], in[3], 0, 8, 1, 9, 4, 12, 5, 13);
  const Ints high23 = __builtin_shufflevector(in[2], in[3], 2, 10, 3, 11, 6, 14, 7, 15);
  return {__builtin_shufflevector(low01, low23, 0, 1, 8, 9, 4, 5, 12, 13),
          __builtin_shufflevector(low01, low23, 2, 3, 10, 11, 6, 7, 14, 15),
          __builtin_shufflevector(high01, high23, 0, 1, 8, 9, 4, 5, 12, 13),
          __builtin_shufflevector(high01, high23, 2, 3, 10, 11, 6, 7, 14, 15)};
}

// These are added to the exponents of such numbers, so that a product's says which applies.
inline constexpr int32_t kZeroExponent = -1024;
inline constexpr int32_t kNonFiniteExponent = 8192;
/// Of an element that a sparse matrix leaves out. Unlike a zero, it makes no NaN of an infinity.
inline constexpr int32_t kAbsentExponent = -2048;

/// Numbers as the multipliers see them: a subnormal keeps its format's least exponent.
struct Numbers {
  Floats values;
  Ints exponents;
};

#ifdef __x86_64__
/// One of the two f16 in each word.
[[WARPGLASS_AVX2]] inline void widen_by_f16c(const Ints& words, unsigned element, Floats& values) {
  const auto pairs = reinterpret_cast<Shorts>(words);
  const Shorts sorted =
      __builtin_shufflevector(pairs, pairs, 0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15);
  values = _mm256_cvtph_ps(reinterpret_cast<__m128i>(
      element == 0 ? __builtin_shufflevector(sorted, sorted, 0, 1, 2, 3, 4, 5, 6, 7)
                   : __builtin_shufflevector(sorted, sorted, 8, 9, 10, 11, 12, 13, 14, 15)));
}
#endif

/// Reads the elements of one type out of words.
class Unpacker {
 public:
  Unpacker(ptx::Type type, const TileProduct& product)
      : uses_f16c_(product.may_use_f16c && type == ptx::Type::F16),
        bits_(format_of(type).bits() == 16 ? 16 : ptx::bits_of(type)),
        is_signed_(is_among(type, ptx::Type::S8, ptx::Type::S4)),
        format_(format_of(type)),
        least_exponent_(
            1 - static_cast<int32_t>((product.is_made_of_halves ? kHalf : format_).bias())) {}

  explicit constexpr Unpacker(FloatFormat format)
      : bits_(format.bits()),
        is_signed_(true),
        format_(format),
        least_exponent_(1 - static_cast<int32_t>(format.bias())) {}

  unsigned per_word() const { return 32 / bits_; }

  template <bool kIsFloat>
  Numbers unpack(Ints words, unsigned element) const {
    const Ints top = shifted_up(words, 32 - bits_ * (element + 1));
    if (!kIsFloat) {
      const Ints kept = Ints{} + (is_signed_ ? -1 : (1 << bits_) - 1);
      return {to_floats(top >> (32 - bits_) & kept), Ints{}};
    }
    // Whatever lies below the format's bits is another element, or the part of tf32 that is cut.
    const Ints magnitude = top & static_cast<int32_t>(format_.nan() << (32 - format_.bits()));
    const Ints is_non_finite =
        magnitude > static_cast<int32_t>((format_.infinity() << (32 - format_.bits())) - 1);
    const Ints single = format_.exponent_bits == kSingle.exponent_bits
                            ? magnitude
                            : widened(magnitude) | (is_non_finite & 0x7f80'0000);
    const Ints exponents = greater_of((single >> 23) - 127, Ints{} + least_exponent_);
    Floats values = as_floats(single | (top & INT32_MIN));
#ifdef __x86_64__
    if (uses_f16c_) widen_by_f16c(words, element, values);
#endif
    return {values,
            exponents + ((magnitude == 0) & kZeroExponent) + (is_non_finite & kNonFiniteExponent)};
  }

  /// The exponents of two elements in each word, of a 16-bit type. It is twice as quick.
  Ints exponents_of_pairs(Ints words) const {
    const Shorts magnitudes = reinterpret_cast<Shorts>(words) & INT16_MAX;
    const Shorts fields = magnitudes >> format_.fraction_bits;
    const Shorts least = Shorts{} + 1;
    return reinterpret_cast<Ints>(
        (fields > least ? fields : least) - static_cast<int16_t>(format_.bias()) +
        ((magnitudes == 0) & kZeroExponent) +
        ((magnitudes > static_cast<int16_t>(format_.infinity() - 1)) & kNonFiniteExponent));
  }

 private:
  /// A subnormal is its fraction under the least normal exponent, less the implicit one.
  Ints widened(Ints magnitude) const {
    const auto rebias = static_cast<int32_t>((kSingle.bias() - format_.bias()) << 23);
    const Ints aligned = magnitude >> (kSingle.exponent_bits - format_.exponent_bits);
    const Ints implicit_one = (aligned < (1 << 23)) & (rebias + (1 << 23));
    return as_ints(as_floats(aligned + greater_of(implicit_one, Ints{} + rebias)) -
                   as_floats(implicit_one));
  }

  bool uses_f16c_ = false;
  unsigned bits_;
  bool is_signed_;
  FloatFormat format_;
  int32_t least_exponent_;
};

/// A sum's terms come in steps, in the order in which tiles yield them, which is not that of k.
struct Steps {
  static constexpr unsigned kMost = 128;

  unsigned per_word;

  unsigned k_of(unsigned step) const {
    const unsigned group = step / kLineWords;
    return (group / per_word * kLineWords + step % kLineWords) * per_word + group % per_word;
  }
  unsigned step_of(unsigned k) const {
    const unsigned word = k / per_word;
    return (word / kLineWords * per_word + k % per_word) * kLineWords + word % kLineWords;
  }
};

/// Sixteen rows of A, for each step.
struct Rows {
  struct Step {
    std::array<Floats, 2> values;  ///< The upper rows and the lower.
    Ints exponents;                ///< Those of the upper rows are in the low halves.
  };

  /// That half of each word of the two, side by side.
  static Ints halves_of(Ints upper, Ints lower, unsigned half) {
    const auto a = reinterpret_cast<Shorts>(half == 0 ? upper : upper >> 16);
    const auto b = reinterpret_cast<Shorts>(half == 0 ? shifted_up(lower, 16) : lower);
    return reinterpret_cast<Ints>(
        __builtin_shufflevector(a, b, 0, 17, 2, 19, 4, 21, 6, 23, 8, 25, 10, 27, 12, 29, 14, 31));
  }
  static Ints paired(Ints upper, Ints lower) { return halves_of(upper, lower, 0); }
  static Ints half_of(Ints pair, unsigned half) { return shifted_up(pair, 16 - 16 * half) >> 16; }
  static Step absent() { return {{}, paired(Ints{} + kAbsentExponent, Ints{} + kAbsentExponent)}; }

  unsigned count;
  std::array<Step, Steps::kMost> steps;

  template <bool kIsFloat>
  void unpack(const Unpacker& unpacker, const TileOperands& operands, unsigned depth_tiles,
              bool negates) {
    const Ints sign = Ints{} + (negates ? INT32_MIN : 0);
    const unsigned per_word = unpacker.per_word();
    count = 0;
    for (size_t tile = 0; tile < depth_tiles; ++tile) {
      const Quad upper = transposed(load_tile(operands.a[2 * tile]));
      const Quad lower = transposed(load_tile(operands.a[2 * tile + 1]));
#pragma GCC unroll 2
      for (unsigned element = 0; element < per_word; ++element) {
#pragma GCC unroll 4
        for (unsigned word = 0; word < kLineWords; ++word) {
          const Numbers first = unpacker.unpack<kIsFloat>(upper[word], element);
          const Numbers second = unpacker.unpack<kIsFloat>(lower[word], element);
          Step& step = steps[count++];
          step.values[0] = as_floats(as_ints(first.values) ^ sign);
          step.values[1] = as_floats(as_ints(second.values) ^ sign);
          step.exponents =
              per_word == 2
                  ? unpacker.exponents_of_pairs(halves_of(upper[word], lower[word], element))
                  : paired(first.exponents, second.exponents);
        }
      }
    }
  }

  /// Spreads a sparse matrix over twice the depth. Four bits describe each chunk of a row: two
  /// indices among its four bytes or halves.
  void expand(const Rows& stored, unsigned per_word, const uint32_t* metadata, unsigned selector) {
    const Steps order{per_word};
    const unsigned chunk_depth = per_word == 1 ? 2 : per_word == 8 ? 8 : 4;
    count = 2 * stored.count;
    const unsigned chunks = count / chunk_depth;
    const Quad words = transposed(load_tile(metadata));
    const Ints* const own = &words[selector * chunks / 4];
    for (unsigned chunk = 0; chunk < chunks; ++chunk) {
      const unsigned word = per_word <= 2 ? chunk / 4 : chunk / 8 * 2;
      const std::array<Ints, 2> indices =
          per_word <= 2
              ? std::array{own[word] >> 4 * (chunk % 4), own[word] >> (16 + 4 * (chunk % 4))}
              : std::array{own[word] >> 4 * (chunk % 8), own[word + 1] >> 4 * (chunk % 8)};
      for (unsigned k = 0; k < chunk_depth; ++k) {
        Step& step = steps[order.step_of(chunk * chunk_depth + k)] = absent();
        for (unsigned i = 0; i < chunk_depth / 2; ++i) {
          const auto is_here = [&](Ints bits) -> Ints {
            if (per_word == 1) return (bits >> 1 & 1) == static_cast<int32_t>(k);
            if (per_word != 8) return (bits >> 2 * i & 3) == static_cast<int32_t>(k);
            return 2 * (bits >> (i & 2) & 3) + static_cast<int32_t>(i % 2) ==
                   static_cast<int32_t>(k);
          };
          take(step, stored.steps[order.step_of(chunk * chunk_depth / 2 + i)], is_here(indices[0]),
               is_here(indices[1]));
        }
      }
    }
  }

  /// One of the two products that take turns at runs of k.
  void select(const Rows& all, unsigned per_word, unsigned run, unsigned turn) {
    count = all.count;
    for (unsigned step = 0; step < count; ++step)
      steps[step] = Steps{per_word}.k_of(step) / run % 2 == turn ? all.steps[step] : absent();
  }

 private:
  static void take(Step& step, const Step& other, Ints upper, Ints lower) {
    const auto blend = [](Ints mask, Ints taken, Ints kept) {
      return (taken & mask) | (kept & ~mask);
    };
    step.values[0] = as_floats(blend(upper, as_ints(other.values[0]), as_ints(step.values[0])));
    step.values[1] = as_floats(blend(lower, as_ints(other.values[1]), as_ints(step.values[1])));
    step.exponents = blend(paired(upper, lower), other.exponents, step.exponents);
  }
};

/// Eight columns of B. Four steps of them are as a tile has them.
struct Columns {
  alignas(64) std::array<PerLane<float>, Steps::kMost / kLineWords> values;
  /// Twice in each word, to go with the pairs of the Rows.
  alignas(64) std::array<PerLane<int32_t>, Steps::kMost / kLineWords> exponents;

  float value(unsigned step, unsigned column) const {
    return values[step / kLineWords][column * kLineWords + step % kLineWords];
  }
  int32_t exponent(unsigned step, unsigned column) const {
    return exponents[step / kLineWords][column * kLineWords + step % kLineWords] >> 16;
  }

  template <bool kIsFloat>
  void unpack(const Unpacker& unpacker, const uint32_t* const* tiles, unsigned depth_tiles) {
    const unsigned per_word = unpacker.per_word();
    size_t group = 0;
    for (size_t tile = 0; tile < depth_tiles; ++tile) {
      const Quad quarters = load_tile(tiles[tile]);
#pragma GCC unroll 2
      for (unsigned element = 0; element < per_word; ++element, ++group) {
#pragma GCC unroll 4
        for (size_t i = 0; i < kLineWords; ++i) {
          const Numbers numbers = unpacker.unpack<kIsFloat>(quarters[i], element);
          const bool is_paired = per_word == 2;
          const Ints own = is_paired ? unpacker.exponents_of_pairs(quarters[i]) : numbers.exponents;
          const Ints twice = Rows::halves_of(own, own, is_paired ? element : 0);
          store(&values[group][8 * i], as_ints(numbers.values));
          if (kIsFloat) store(&exponents[group][8 * i], twice);
        }
      }
    }
  }
};

}  // namespace warpglass::exec::arithmetic
