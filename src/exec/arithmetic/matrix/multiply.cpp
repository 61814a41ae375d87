// `mma`, `mma.sp` and `wmma.mma`.

#include "exec/arithmetic/families.h"
#include "exec/arithmetic/matrix/fragment.h"
#include "exec/arithmetic/matrix/plain_products.h"
#include "exec/arithmetic/matrix/tensor_core.h"
#include "exec/movement/lane_loops.h"
#include "exec/warp.h"

namespace warpglass::exec::arithmetic {
namespace {

using ptx::Type;

constexpr size_t kMostRegisters = 8;
constexpr unsigned kRowsOfTiles = 16;

/// A fragment is a list of tiles, in the order that a TileProduct takes them.
struct Multiplication {
  TileProduct product;
  MultiplyTiles multiply = nullptr;
  unsigned rows = 0;
  std::vector<Slot> d, a, b, c;
  Slot metadata;
  bool writes_directly = false;  ///< No register of D is needed after it has been written.
};

void multiply(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& details = op.details_as<Multiplication>();
  alignas(64) static constexpr PerLane<uint32_t> kZeros{};
  const auto tiles_of = [&](const std::vector<Slot>& slots) {
    std::array<const uint32_t*, kMostRegisters> tiles;
    tiles.fill(kZeros.data());  // A product of eight rows has these for the other eight.
    for (size_t i = 0; i < slots.size(); ++i) tiles[i] = warp.lanes<uint32_t>(slots[i]);
    return tiles;
  };
  const auto a = tiles_of(details.a);
  const auto b = tiles_of(details.b);
  const auto c = tiles_of(details.c);
  // Otherwise the results wait here, since any source may be among the destinations.
  alignas(64) std::array<PerLane<uint32_t>, kMostRegisters> results;
  std::array<uint32_t*, kMostRegisters> d;
  const bool is_direct = details.writes_directly && lanes == kAllLanes;
  for (size_t i = 0; i < d.size(); ++i)
    d[i] =
        is_direct && i < details.d.size() ? warp.lanes<uint32_t>(details.d[i]) : results[i].data();

  const size_t parts = divide_rounding_up(details.rows, kRowsOfTiles);
  for (size_t part = 0; part < parts; ++part) {
    TileOperands operands{.metadata = warp.lanes<uint32_t>(details.metadata),
                          .b = b.data(),
                          .c = &c[part * details.c.size() / 2],
                          .d = &d[part * details.d.size() / 2]};
    std::copy_n(&a[part * details.a.size() / 2], operands.a.size(), operands.a.begin());
    details.multiply(details.product, operands);
  }
  if (is_direct) return;
  for (size_t i = 0; i < details.d.size(); ++i) {
    movement::write_lanes(warp.lanes<uint32_t>(details.d[i]), lanes,
                          [&](unsigned lane) { return results[i][lane]; });
  }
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
  }

  Handler decode() {
    if (const Handler narrow = decode_narrow_product(decoder_, shape_, is_sparse_)) return narrow;
    decoder_.expect_operands(is_sparse_ ? 6 : 4);
    check_types();
    if (types_[A] == Type::F64) return decode_double_product(decoder_, shape_);
    if (has_quad_pairs()) return decode_quad_pair_products(decoder_, layouts_);

    Multiplication details{product(), nullptr, std::max(shape_.m, shape_.n), bind(D), bind(A),
                           bind(B),   bind(C)};
    details.multiply = tile_multiplier(details.product);
    // One tile is read in full before any of it is written.
    details.writes_directly = shape_.m * shape_.n <= kRowsOfTiles * 8 && types_[A] != Type::B1;
    if (is_transposed()) std::swap(details.a, details.b);
    if (is_sparse_) details.metadata = decoder_.source(decoder_.operand(4), Width::Bits32);
    decoder_.set_details(std::move(details));
    return movement::for_this_host<multiply>();
  }

 private:
  enum Index { D, A, B, C };

  bool has_quad_pairs() const { return shape_.m == 8 && shape_.k == 4 && types_[A] == Type::F16; }
  /// The hardware computes the transpose of a wide product.
  bool is_transposed() const { return shape_.n > shape_.m; }

  void check_types() const {
    const Type a = types_[A];
    const auto can_hold_sum = [&](Type sum) {
      if (a == Type::F64) return sum == Type::F64;
      return is_float(a) ? sum == Type::F32 || sum == Type::F16 : sum == Type::S32;
    };
    const auto is_factor = [](Type type) {
      using enum Type;
      return is_among(type, F16, BF16, TF32, F64, E4M3, E5M2, S8, U8, S4, U4, B1);
    };
    const bool factors_match =
        bits_of(a) == bits_of(types_[B]) && is_float(a) == is_float(types_[B]);
    const unsigned longer = std::max(shape_.m, shape_.n);
    const unsigned depth_bits = shape_.k * bits_of(a);
    const unsigned most_depth_bits = is_sparse_ ? 512 : longer == 8 ? 128 : 256;
    const bool has_depth =
        a == Type::F64 || (depth_bits <= most_depth_bits && (!is_sparse_ || depth_bits >= 256));
    const bool has_shape = is_sparse_
                               ? shape_.m == 16 && shape_.n == 8 && a != Type::F64 && a != Type::B1
                               : longer >= 16 || !is_float(a) || a == Type::F64 || has_quad_pairs();
    if (!factors_match || !is_factor(a) || !is_factor(types_[B]) || !has_shape || !has_depth ||
        !can_hold_sum(types_[C]) || !can_hold_sum(types_[D])) {
      decoder_.refuse("its shape and types do not go together");
    }
  }

  std::vector<Slot> bind(Index index) const {
    const Role role = index == A ? Role::A : index == B ? Role::B : Role::Accumulator;
    Shape stored = shape_;
    if (is_sparse_ && index == A) stored.k /= 2;
    const size_t used = fragment_of(decoder_, role, stored, types_[index]).registers();
    const bool has_copies = is_wmma_ && role != Role::Accumulator && types_[index] == Type::F16;
    const size_t count = has_copies ? kWmmaHalfRegisters : used;
    const ptx::Operand& vector = decoder_.operand(index);
    std::vector<Slot> slots = index == D ? decoder_.destinations(vector, Width::Bits32, count)
                                         : decoder_.sources(vector, Width::Bits32, count);
    slots.resize(used);
    return slots;
  }

  TileProduct product() const {
    constexpr unsigned kTileDepthBits = 128;
    TileProduct product{.a_type = types_[is_transposed() ? B : A],
                        .b_type = types_[is_transposed() ? A : B],
                        .c_type = types_[C],
                        .d_type = types_[D],
                        .depth_tiles = shape_.k * bits_of(types_[A]) / kTileDepthBits,
                        .column_tiles = std::min(shape_.m, shape_.n) / 8,
                        .is_sparse = is_sparse_,
                        .saturates = !is_float(types_[A]) && decoder_.take("satfinite")};
    if (is_sparse_) product.selector = take_selector(product.depth_tiles);
    // Where the hardware has no instruction of the full depth, the compiler uses two.
    product.is_made_of_halves = is_among(types_[A], Type::E4M3, Type::E5M2);
    if (product.is_made_of_halves) product.split_run = is_sparse_ ? 4 : 2;
    if (is_wmma_ && types_[A] == Type::TF32) product.split_run = 4;
    if (types_[A] == Type::B1) {
      product.counts_differences = decoder_.take_one_of({"and", "xor"}) != 0;
      decoder_.take("popc");
    }
    return product;
  }

  unsigned take_selector(unsigned depth_tiles) const {
    const unsigned lanes_used = bits_of(types_[A]) >= 16 ? depth_tiles / 2 : depth_tiles;
    const auto selector = static_cast<uint64_t>(decoder_.literal(5));
    if (selector >= 4 / lanes_used) decoder_.refuse("its sparsity selector is out of range");
    return selector;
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
