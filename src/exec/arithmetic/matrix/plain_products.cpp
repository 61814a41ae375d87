#include "exec/arithmetic/matrix/plain_products.h"

#include "exec/arithmetic/float_formats.h"
#include "exec/arithmetic/rounding.h"
#include "exec/movement/lane_loops.h"

namespace warpglass::exec::arithmetic {
namespace {

using ptx::Type;

constexpr unsigned kSide = 32;
constexpr unsigned kMostDepth = 128;

/// The bits of the elements. `a[k][m]` times `b[k][n]` is added to `c[n][m]`, so that neighbouring
/// rows of the result make a vector.
template <class Bits>
using Matrix = std::array<std::array<Bits, kSide>, kMostDepth * sizeof(uint32_t) / sizeof(Bits)>;

/// A fragment's registers, and where each of its elements goes in a Matrix.
struct Operand {
  std::vector<Slot> registers;
  std::vector<Cell> places;
  unsigned element_bits = 0;

  Operand(Decoder& decoder, size_t index, const Fragment& layout)
      : registers(
            index == 0
                ? decoder.destinations(decoder.operand(0), layout.width(), layout.registers())
                : decoder.sources(decoder.operand(index), layout.width(), layout.registers())),
        element_bits(layout.element_bits) {
    const bool is_b = index == 2;
    for (const Cell cell : layout.cells)
      places.push_back(is_b ? cell : Cell{cell.column, cell.row});
  }

  template <class Bits>
  void read(const Warp& warp, Matrix<Bits>& matrix) const {
    const Cell* place = places.data();
    for (const Slot slot : registers) {
      const Bits* const lanes = warp.lanes<Bits>(slot);
      for (unsigned shift = 0; shift < kBits<Bits>; shift += element_bits) {
        for (unsigned lane = 0; lane < kWarpSize; ++lane, ++place)
          matrix[place->row][place->column] = lanes[lane] >> shift & low_mask<Bits>(element_bits);
      }
    }
  }

  template <class Bits>
  void write(const Warp& warp, const Matrix<Bits>& matrix, LaneMask written) const {
    const Cell* place = places.data();
    for (const Slot slot : registers) {
      PerLane<Bits> words{};
      for (unsigned shift = 0; shift < kBits<Bits>; shift += element_bits) {
        for (unsigned lane = 0; lane < kWarpSize; ++lane, ++place)
          words[lane] |= matrix[place->row][place->column] << shift;
      }
      movement::write_lanes(warp.lanes<Bits>(slot), written,
                            [&](unsigned lane) { return words[lane]; });
    }
  }
};

/// Where the scale factors of A or B are. The op's slots hold them, their byte and their thread.
struct Scaling {
  Type type = Type::None;
  unsigned per_line = 0;
};

struct Product {
  Shape shape;
  Operand d, a, b, c;
  std::array<Type, 4> types;  ///< In the same order.
  std::optional<Slot> metadata;
  Scaling scaling;
};

template <class Bits>
struct Matrices {
  alignas(64) Matrix<Bits> a;
  alignas(64) Matrix<Bits> b;
  alignas(64) Matrix<Bits> c;

  Matrices(const Warp& warp, const Product& product) {
    product.a.read(warp, a);
    product.b.read(warp, b);
    product.c.read(warp, c);
  }
};

[[gnu::noinline]] void multiply_doubles_with_nans(Warp& warp, const Op& op, LaneMask lanes) {
  constexpr unsigned kRows = 8;
  const auto& product = op.details_as<Product>();
  Matrices<uint64_t> matrices(warp, product);
  for (unsigned column = 0; column < product.shape.n; ++column) {
    for (unsigned row = 0; row < product.shape.m; row += kRows) {
      std::array<uint64_t, kRows> sums;
      std::copy_n(&matrices.c[column][row], kRows, sums.begin());
      for (unsigned k = 0; k < product.shape.k; ++k) {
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
  product.d.write(warp, matrices.c, lanes);
}

/// A register of A has four values of k for each of eight rows, and one of B the same for eight
/// columns. Two registers of C have the even and the odd columns of those rows.
void multiply_doubles(Warp& warp, const Op& op, LaneMask lanes) {
  constexpr size_t kRows = 8;
  constexpr size_t kDepth = 4;
  const auto& product = op.details_as<Product>();
  const size_t halves = product.shape.m / kRows;
  std::array<PerLane<double>, 4> sums;
  uint64_t nans = 0;
  for (size_t index = 0; index < 2 * halves; ++index) {
    PerLane<double> sum;
    std::memcpy(&sum, warp.lanes<double>(product.c.registers[index]), sizeof sum);
    for (size_t tile = 0; tile < product.b.registers.size(); ++tile) {
      const double* const a = warp.lanes<double>(product.a.registers[tile * halves + index / 2]);
      const double* const b = warp.lanes<double>(product.b.registers[tile]) + index % 2 * kDepth;
#pragma GCC unroll 4
      for (size_t k = 0; k < kDepth; ++k) {
        const std::array columns{b[k], b[8 + k], b[16 + k], b[24 + k]};
#pragma GCC unroll 32
        for (size_t lane = 0; lane < kWarpSize; ++lane)
          sum[lane] = std::fma(a[lane / 4 * kDepth + k], columns[lane % 4], sum[lane]);
      }
    }
    for (const double value : sum) nans |= uint64_t{std::isnan(value)};
    sums[index] = sum;
  }
  if (nans != 0) return multiply_doubles_with_nans(warp, op, lanes);
  for (size_t index = 0; index < 2 * halves; ++index) {
    movement::write_lanes(warp.lanes<uint64_t>(product.d.registers[index]), lanes,
                          [&](unsigned lane) { return to_bits(sums[index][lane]); });
  }
}

float read_sum(Type type, uint32_t bits) {
  return type == Type::F16 ? widen(kHalf, bits) : to_float(bits);
}

template <class Float>
uint32_t write_sum(Type type, Float sum) {
  return type == Type::F16 ? narrow(kHalf, sum) : to_bits(canonical(static_cast<float>(sum)));
}

/// The four 8 × 8 blocks on the diagonal.
void multiply_quad_pairs(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& product = op.details_as<Product>();
  Matrices<uint32_t> matrices(warp, product);
  for (unsigned column = 0; column < kSide; ++column) {
    for (unsigned row = column / 8 * 8; row < column / 8 * 8 + 8; ++row) {
      float sum = product.types[0] == Type::F16 ? -0.0F : 0.0F;
      for (unsigned k = 0; k < product.shape.k; ++k)
        sum += widen(kHalf, matrices.a[k][row]) * widen(kHalf, matrices.b[k][column]);
      uint32_t& c = matrices.c[column][row];
      c = write_sum(product.types[0], sum + read_sum(product.types[3], c));
    }
  }
  product.d.write(warp, matrices.c, lanes);
}

/// In a byte of its own, e2m1 lies two bits up.
double narrow_value(Type type, unsigned container_bits, uint32_t bits) {
  return widen(format_of(type), type == Type::E2M1 && container_bits == 8 ? bits >> 2 : bits);
}

/// The factor of a row of A or a column of B, in one block along k.
double scale_of(const Warp& warp, const Op& op, bool is_b, unsigned line, unsigned block) {
  const Scaling& scaling = op.details_as<Product>().scaling;
  if (scaling.per_line == 0) return 1;
  const auto word = [&](size_t slot, unsigned lane) {
    return warp.lanes<uint32_t>(op.slots[(is_b ? 3 : 0) + slot])[lane];
  };
  const unsigned thread = is_b ? word(2, 0) % 4 : word(2, 0) % 2 * 2 + line / 8;
  const uint32_t bits = word(0, line % 8 * 4 + thread) >> 8 * ((word(1, 0) + block) % 4) & 0xff;
  if (scaling.type == Type::UE4M3) return widen(kE4M3, bits & kE4M3.nan());
  return bits == 0xff ? std::numeric_limits<double>::quiet_NaN()
                      : std::ldexp(1.0, static_cast<int>(bits) - 127);
}

/// The k of a row's stored element. Two bits pick a byte among four, which may hold two elements.
unsigned sparse_k(const uint32_t* metadata, unsigned element_bits, unsigned row, unsigned stored) {
  const unsigned per_byte = 8 / element_bits;
  const unsigned byte = stored / per_byte;
  const unsigned index = metadata[row % 8 * 4 + byte / 16 * 2 + row / 8] >> 2 * (byte % 16) & 3;
  return (byte / 2 * 4 + index) * per_byte + stored % per_byte;
}

/// PTX leaves the order and the rounding of the sum open. This one is made in double precision.
void multiply_narrow(Warp& warp, const Op& op, LaneMask lanes) {
  constexpr unsigned kColumns = 8;
  const auto& product = op.details_as<Product>();
  Matrices<uint32_t> matrices(warp, product);
  const unsigned bits = product.a.element_bits;
  const unsigned block_depth = product.shape.k / std::max(product.scaling.per_line, 1U);
  std::array<std::array<double, kColumns>, kMostDepth> b;
  for (unsigned column = 0; column < kColumns; ++column) {
    for (unsigned first = 0; first < product.shape.k; first += block_depth) {
      const double scale = scale_of(warp, op, true, column, first / block_depth);
      for (unsigned k = first; k < first + block_depth; ++k)
        b[k][column] = narrow_value(product.types[2], bits, matrices.b[k][column]) * scale;
    }
  }
  const uint32_t* const metadata =
      product.metadata ? warp.lanes<uint32_t>(*product.metadata) : nullptr;
  const unsigned density = metadata != nullptr ? 2 : 1;
  for (unsigned row = 0; row < product.shape.m; ++row) {
    std::array<double, kColumns> sums;
    for (unsigned column = 0; column < kColumns; ++column)
      sums[column] = read_sum(product.types[3], matrices.c[column][row]);
    for (unsigned first = 0; first < product.shape.k; first += block_depth) {
      const double scale = scale_of(warp, op, false, row, first / block_depth);
      for (unsigned stored = first / density; stored < (first + block_depth) / density; ++stored) {
        const double a = narrow_value(product.types[1], bits, matrices.a[stored][row]) * scale;
        const auto& line = b[metadata != nullptr ? sparse_k(metadata, bits, row, stored) : stored];
        for (unsigned column = 0; column < kColumns; ++column) sums[column] += a * line[column];
      }
    }
    for (unsigned column = 0; column < kColumns; ++column)
      matrices.c[column][row] = write_sum(product.types[0], sums[column]);
  }
  product.d.write(warp, matrices.c, lanes);
}

std::array<Type, 4> types_of(const Decoder& decoder) {
  return {decoder.type(0), decoder.type(1), decoder.type(2), decoder.type(3)};
}

template <class Place>
Product bind_operands(Decoder& decoder, Shape shape, const Place& fragment) {
  return {shape,
          {decoder, 0, fragment(Role::Accumulator, 0)},
          {decoder, 1, fragment(Role::A, 1)},
          {decoder, 2, fragment(Role::B, 2)},
          {decoder, 3, fragment(Role::Accumulator, 3)},
          types_of(decoder)};
}

enum class Kind { Unscaled, Bytes, Nibbles, NvidiaNibbles };

Scaling take_scaling(Decoder& decoder, Kind kind, size_t first_operand) {
  const auto size = decoder.take_one_of({"scale_vec::1X", "scale_vec::2X", "scale_vec::4X"});
  const Scaling scaling{decoder.type(4), size ? 1U << *size : kind == Kind::Bytes ? 1U : 2U};
  const bool is_known =
      kind == Kind::NvidiaNibbles
          ? size && scaling.per_line > 1 &&
                (scaling.type == Type::UE8M0 || (scaling.type == Type::UE4M3 && *size == 2))
          : scaling.type == Type::UE8M0 && scaling.per_line == (kind == Kind::Bytes ? 1U : 2U);
  if (!decoder.take("block_scale") || !is_known)
    decoder.refuse("its kind does not go with its scale factors");
  for (const size_t index : {first_operand, first_operand + 2}) {
    decoder.bind_source(decoder.operand(index), Width::Bits32);
    if (decoder.operand(index + 1).members().size() != 2)
      decoder.refuse("a scale factor needs a byte and a thread");
    for (const ptx::Operand& selector : decoder.operand(index + 1).members())
      decoder.bind_source(selector, Width::Bits32);
  }
  return scaling;
}

}  // namespace

Handler decode_double_product(Decoder& decoder, Shape shape) {
  decoder.set_details(bind_operands(decoder, shape, [&](Role role, size_t /*index*/) {
    return fragment_of(decoder, role, shape, Type::F64);
  }));
  if (shape.n != 8 || shape.m > 16) decoder.refuse("its shape and types do not go together");
  const Rounding rounding = take_rounding(decoder).value_or(Rounding::Nearest);
  return with_rounding(decoder, rounding, movement::for_this_host<multiply_doubles>());
}

Handler decode_quad_pair_products(Decoder& decoder, std::array<Layout, 2> layouts) {
  decoder.set_details(bind_operands(decoder, {8, 8, 4}, [&](Role role, size_t index) {
    return quad_pair_fragment(role, layouts[role == Role::B ? 1 : 0], decoder.type(index));
  }));
  return multiply_quad_pairs;
}

Handler decode_narrow_product(Decoder& decoder, Shape shape, bool is_sparse) {
  using enum Type;
  const auto choice =
      decoder.take_one_of({"kind::f8f6f4", "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4"});
  if (!choice) return nullptr;
  const auto kind = static_cast<Kind>(*choice);
  const Type container = is_among(kind, Kind::Unscaled, Kind::Bytes) ? U8 : U4;
  const auto is_factor = [&](Type type) {
    return type == E2M1 || (container == U8 && is_among(type, E4M3, E5M2, E3M2, E2M3));
  };
  const auto [d, a, b, c] = types_of(decoder);
  if (shape.m != 16 || shape.n != 8 || shape.k * bits_of(container) != (is_sparse ? 512U : 256U) ||
      !is_factor(a) || !is_factor(b) || c != d ||
      (d != F32 && (d != F16 || kind != Kind::Unscaled)))
    decoder.refuse("its shape and types do not go together");

  Product product = bind_operands(decoder, shape, [&](Role role, size_t /*index*/) {
    Shape stored = shape;
    if (is_sparse && role == Role::A) stored.k /= 2;
    return fragment_of(decoder, role, stored, role == Role::Accumulator ? d : container);
  });
  const size_t operands = is_sparse ? 6 : 4;
  if (is_sparse) {
    product.metadata = decoder.source(decoder.operand(4), Width::Bits32);
    if (decoder.literal(5) != 0) decoder.refuse("its sparsity selector is out of range");
  }
  if (kind != Kind::Unscaled) product.scaling = take_scaling(decoder, kind, operands);
  decoder.expect_operands(operands + (kind != Kind::Unscaled ? 4 : 0));
  decoder.set_details(std::move(product));
  return movement::for_this_host<multiply_narrow>();
}

}  // namespace warpglass::exec::arithmetic
