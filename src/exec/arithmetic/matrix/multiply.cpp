#include <numeric>

#include "exec/arithmetic/families.h"
#include "exec/arithmetic/matrix/fragment.h"
#include "exec/arithmetic/matrix/tensor_core.h"
#include "exec/arithmetic/rounding.h"
#include "exec/movement/lane_loops.h"
#include "exec/warp.h"

// `mma`, `mma.sp` and `wmma.mma`: from registers to matrices and back.

namespace warpglass::exec::arithmetic {
namespace {

using ptx::Type;

constexpr unsigned kSide = Matrices<uint32_t>::kMaxSide;

/// A fragment's registers, and where each of its elements goes among the Matrices.
struct Operand {
  std::vector<Slot> registers;
  std::vector<uint16_t> places;
  unsigned element_bits = 0;
  unsigned padding_bits = 0;  ///< Those below a tf32, which are ignored.

  template <class Bits>
  void read(const Warp& warp, Bits* matrix) const {
    const uint16_t* place = places.data();
    const Bits mask = low_mask<Bits>(element_bits);
    for (const Slot slot : registers) {
      const Bits* lanes = warp.lanes<Bits>(slot);
      for (unsigned shift = padding_bits; shift < kBits<Bits>; shift += element_bits) {
        PerLane<Bits> elements;
        for (unsigned lane = 0; lane < kWarpSize; ++lane)
          elements[lane] = lanes[lane] >> shift & mask;
#pragma GCC unroll 32
        for (unsigned lane = 0; lane < kWarpSize; ++lane) matrix[place[lane]] = elements[lane];
        place += kWarpSize;
      }
    }
  }

  template <class Bits>
  void write(const Warp& warp, const Bits* matrix, LaneMask written) const {
    const uint16_t* place = places.data();
    for (const Slot slot : registers) {
      Bits* lanes = warp.lanes<Bits>(slot);
      if (element_bits == 16) {
        movement::write_lanes(lanes, written, [&](unsigned lane) {
          return matrix[place[lane]] | matrix[place[kWarpSize + lane]] << 16;
        });
      } else {
        movement::write_lanes(lanes, written, [&](unsigned lane) { return matrix[place[lane]]; });
      }
      place += kBits<Bits> / element_bits * kWarpSize;
    }
  }
};

/// Says which half of A's columns a sparse row holds.
struct Sparsity {
  Slot metadata;
  unsigned selector = 0;
};

template <class Bits>
struct Multiplication {
  Product product;
  Multiply<Bits> multiply = nullptr;
  Operand d, a, b, c;
  std::optional<Sparsity> sparsity;
};

/// Four bits describe each chunk of a row: two indices among its four bytes or halves.
uint32_t chunk_metadata(const uint32_t* metadata, unsigned selector, unsigned element_bits,
                        unsigned chunks, unsigned row, unsigned chunk) {
  const uint32_t* quad = metadata + row % 8 * 4 + selector * (chunks / 4);
  const unsigned lower = row / 8;
  if (element_bits >= 16) return quad[chunk / 4] >> (16 * lower + 4 * (chunk % 4)) & 15;
  return quad[chunk / 8 * 2 + lower] >> 4 * (chunk % 8) & 15;
}

unsigned chunk_depth(unsigned element_bits) {
  return element_bits == 32 ? 2 : element_bits == 4 ? 8 : 4;
}

void expand_sparse(const Warp& warp, const Multiplication<uint32_t>& details,
                   Matrices<uint32_t>& matrices) {
  const Product& product = details.product;
  const unsigned bits = details.a.element_bits;
  const unsigned depth = chunk_depth(bits);
  const unsigned chunks = product.depth / depth;
  const auto* metadata = warp.lanes<uint32_t>(details.sparsity->metadata);
  for (unsigned row = 0; row < product.rows; ++row) {
    // From the end, so that no stored element is overwritten before it has moved.
    for (unsigned chunk = chunks; chunk-- > 0;) {
      const uint32_t indices =
          chunk_metadata(metadata, details.sparsity->selector, bits, chunks, row, chunk);
      std::array<uint32_t, 8> spread{};
      if (is_float(product.a_type)) spread.fill(kAbsentElement);
      for (unsigned i = 0; i < depth / 2; ++i) {
        const unsigned index = indices >> 2 * (bits == 4 ? i / 2 : i) & 3;
        const unsigned k = bits == 32 ? index / 2 : bits == 4 ? 2 * index + i % 2 : index;
        spread[k] = matrices.a[chunk * depth / 2 + i][row];
      }
      for (unsigned k = 0; k < depth; ++k) matrices.a[chunk * depth + k][row] = spread[k];
    }
  }
}

template <class Bits>
void execute(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& details = op.details_as<Multiplication<Bits>>();
  Matrices<Bits> matrices;
  details.a.read(warp, reinterpret_cast<Bits*>(&matrices.a));
  details.b.read(warp, reinterpret_cast<Bits*>(&matrices.b));
  details.c.read(warp, reinterpret_cast<Bits*>(&matrices.c));
  if constexpr (sizeof(Bits) == 4) {
    if (details.sparsity) expand_sparse(warp, details, matrices);
  }
  details.multiply(details.product, matrices);
  details.d.write(warp, reinterpret_cast<const Bits*>(&matrices.c), lanes);
}

class MultiplyDecoder {
 public:
  explicit MultiplyDecoder(Decoder& decoder)
      : decoder_(decoder),
        is_wmma_(decoder.opcode() == ptx::Opcode::Wmma),
        is_sparse_(!is_wmma_ && decoder.take_one_of({"sp", "sp::ordered_metadata"})),
        shape_(take_shape(decoder)),
        layouts_{take_layout(decoder), take_layout(decoder)} {
    const bool names_factors = decoder.type(2) != Type::None;
    types_ = {decoder.type(0), names_factors ? decoder.type(1) : Type::F16,
              names_factors ? decoder.type(2) : Type::F16, decoder.type(names_factors ? 3 : 1)};
    decoder.expect_operands(is_sparse_ ? 6 : 4);
    check_types();
  }

  Handler decode() {
    if (types_[A] == Type::F64) {
      const Rounding rounding = take_rounding(decoder_).value_or(Rounding::Nearest);
      return with_rounding(decoder_, rounding, finish<uint64_t>(double_multiplier()));
    }
    if (types_[A] == Type::B1) return finish<uint32_t>(multiply_bits);
    if (!is_float(types_[A])) return finish<uint32_t>(integer_multiplier());
    return finish<uint32_t>(has_quad_pairs() ? multiply_quad_pairs : float_multiplier());
  }

 private:
  enum Index { D, A, B, C };

  bool has_quad_pairs() const { return shape_.m == 8 && shape_.k == 4 && types_[A] == Type::F16; }
  /// The hardware computes the transpose of a wide product, and so do the Matrices.
  bool is_transposed() const { return shape_.n > shape_.m; }

  void check_types() const {
    const Type a = types_[A];
    const auto can_hold_sum = [&](Type sum) {
      if (a == Type::F64) return sum == Type::F64;
      return is_float(a) ? sum == Type::F32 || sum == Type::F16 : sum == Type::S32;
    };
    const bool factors_match =
        bits_of(a) == bits_of(types_[B]) && is_float(a) == is_float(types_[B]);
    const bool is_factor = is_float(a) ? a != Type::F32 && !is_packed(a) : bits_of(a) <= 8;
    const bool is_tall = std::max(shape_.m, shape_.n) >= 16;
    const bool has_shape = is_sparse_
                               ? shape_.m == 16 && a != Type::F64 && a != Type::B1
                               : is_tall || !is_float(a) || a == Type::F64 || has_quad_pairs();
    if (!factors_match || !is_factor || !has_shape || !can_hold_sum(types_[C]) ||
        !can_hold_sum(types_[D])) {
      decoder_.refuse("its shape and types do not go together");
    }
  }

  Fragment fragment(Index index, Role role) const {
    if (has_quad_pairs()) return quad_pair_fragment(role, layouts_[index == B], types_[index]);
    Shape stored = shape_;
    if (is_sparse_ && index == A) stored.k /= 2;
    return fragment_of(decoder_, role, stored, types_[index]);
  }

  Operand bind(Index index) const {
    const Role role = index == A ? Role::A : index == B ? Role::B : Role::Accumulator;
    const Fragment layout = fragment(index, role);
    const bool has_copies = is_wmma_ && role != Role::Accumulator && types_[index] == Type::F16;
    const size_t count = has_copies ? kWmmaHalfRegisters : layout.registers();
    const ptx::Operand& vector = decoder_.operand(index);
    Operand operand{.registers = index == D ? decoder_.destinations(vector, layout.width(), count)
                                            : decoder_.sources(vector, layout.width(), count),
                    .element_bits = layout.element_bits,
                    .padding_bits = types_[index] == Type::TF32 ? 32 - kTensorFloat.bits() : 0};
    operand.registers.resize(layout.registers());
    const bool by_rows = role == Role::B || (role == Role::Accumulator && is_transposed());
    for (const Cell cell : layout.cells) {
      operand.places.push_back(by_rows ? cell.row * kSide + cell.column
                                       : cell.column * kSide + cell.row);
    }
    return operand;
  }

  /// Where the hardware has no instruction of the full depth, the compiler uses two.
  std::vector<std::vector<uint8_t>> passes() const {
    const bool is_8_bit = bits_of(types_[A]) == 8;
    const bool is_split = is_8_bit || (is_wmma_ && types_[A] == Type::TF32);
    const unsigned run = is_8_bit && !is_sparse_ ? 2 : 4;
    std::vector<std::vector<uint8_t>> passes(is_split ? 2 : 1);
    for (unsigned k = 0; k < shape_.k; ++k) passes[k / run % passes.size()].push_back(k);
    return passes;
  }

  Product product() const {
    Product product{.rows = has_quad_pairs() ? kSide : std::max(shape_.m, shape_.n),
                    .columns = has_quad_pairs() ? kSide : std::min(shape_.m, shape_.n),
                    .depth = types_[A] == Type::B1 ? shape_.k / 32 : shape_.k,
                    .a_type = types_[is_transposed() ? B : A],
                    .b_type = types_[is_transposed() ? A : B],
                    .c_type = types_[C],
                    .d_type = types_[D],
                    .passes = passes(),
                    .saturates = !is_float(types_[A]) && decoder_.take("satfinite")};
    if (types_[A] == Type::B1) {
      product.counts_differences = decoder_.take_one_of({"and", "xor"}) != 0;
      decoder_.take("popc");
    }
    return product;
  }

  Sparsity sparsity() const {
    const unsigned lanes_used = shape_.k / chunk_depth(bits_of(types_[A])) / 4;
    const auto selector = static_cast<uint64_t>(decoder_.literal(5));
    if (selector >= 4 / lanes_used) decoder_.refuse("its sparsity selector is out of range");
    return {decoder_.source(decoder_.operand(4), Width::Bits32), static_cast<unsigned>(selector)};
  }

  template <class Bits>
  Handler finish(Multiply<Bits> multiply) {
    Multiplication<Bits> details{product(), multiply, bind(D), bind(A), bind(B), bind(C)};
    if (is_transposed()) std::swap(details.a, details.b);
    if (is_sparse_) details.sparsity = sparsity();
    decoder_.set_details(std::move(details));
    return execute<Bits>;
  }

  Decoder& decoder_;
  bool is_wmma_;
  bool is_sparse_;
  Shape shape_;
  std::array<Layout, 2> layouts_;
  std::array<Type, 4> types_{};
};

}  // namespace

Handler decode_matrix_multiply(Decoder& decoder) { return MultiplyDecoder(decoder).decode(); }

}  // namespace warpglass::exec::arithmetic
