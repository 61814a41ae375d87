// `wgmma`. Each warp computes its sixteen rows when it issues the instruction, which is one of the
// orders that PTX allows.

#include <algorithm>
#include <cstring>

#include "exec/arithmetic/families.h"
#include "exec/arithmetic/matrix/tensor_core.h"
#include "exec/arithmetic/matrix/tile.h"
#include "exec/block.h"
#include "exec/movement/movement.h"

namespace warpglass::exec::arithmetic {
namespace {

using ptx::Type;

constexpr size_t kLineBytes = 16;
constexpr size_t kMostColumnTiles = 32;
constexpr size_t kMostDepthTiles = 4;
constexpr size_t kTilesOfA = 4;

struct alignas(64) Tile {
  PerLane<uint32_t> words;
};

/// Where a matrix descriptor says that an operand's tiles are.
class SharedLayout {
 public:
  SharedLayout(uint64_t descriptor, bool is_transposed)
      : start_(field(descriptor, 0)),
        leading_(field(descriptor, 16)),
        stride_(field(descriptor, 32)),
        span_(descriptor >> 62 == 0 ? kLineBytes : 256U >> (descriptor >> 62)),
        base_offset_(descriptor >> 49 & 7),
        is_transposed_(is_transposed) {}

  /// The first line of the tile that is so far along M or N, and along K, before it is swizzled.
  uint32_t corner(uint32_t across, uint32_t deep) const {
    if (span_ == kLineBytes) return start_ + across * stride_ + deep * leading_;
    const uint32_t along = (is_transposed_ ? across : deep) * kLineBytes;
    return start_ + along % span_ + along / span_ * leading_ +
           (is_transposed_ ? deep : across) * stride_;
  }

  uint32_t line(uint32_t corner, uint32_t index) const {
    const uint32_t address = corner + index * span_;
    return (address ^ (((address >> 7) - base_offset_) << 4 & (span_ - kLineBytes))) & kReach;
  }

  /// If so, a line runs along M or N, and not along K.
  bool is_transposed() const { return is_transposed_; }

 private:
  static constexpr uint32_t kReach = 0x3'ffff;
  static uint32_t field(uint64_t descriptor, unsigned shift) {
    return descriptor >> shift << 4 & kReach;
  }

  uint32_t start_;
  uint32_t leading_;
  uint32_t stride_;
  uint32_t span_;  ///< Of the swizzle, and from one line of a tile to the next.
  uint32_t base_offset_;
  bool is_transposed_;
};

/// The part of an operand that one warp reads.
struct Panel {
  SharedLayout layout;
  uint32_t first_across;
  uint32_t tiles_across;
  uint32_t tiles_deep;

  template <class Visit>
  void for_each_line(const Visit& visit) const {
    for (uint32_t across = 0; across < tiles_across; ++across) {
      for (uint32_t deep = 0; deep < tiles_deep; ++deep) {
        const uint32_t corner = layout.corner(first_across + across, deep);
#pragma GCC unroll 8
        for (uint32_t line = 0; line < kTileLines; ++line)
          visit(across * tiles_deep + deep, line, layout.line(corner, line));
      }
    }
  }

  /// In ascending order, with neighbours joined.
  std::vector<Range> ranges() const {
    std::vector<uint32_t> lines;
    lines.reserve(size_t{tiles_across} * tiles_deep * kTileLines);
    for_each_line([&](size_t, size_t, uint32_t address) { lines.push_back(address); });
    if (!std::ranges::is_sorted(lines)) std::ranges::sort(lines);
    std::vector<Range> joined;
    for (const uint32_t address : lines) {
      if (joined.empty() || address > joined.back().address + joined.back().bytes)
        joined.push_back({address, 0});
      joined.back().bytes = address + kLineBytes - joined.back().address;
    }
    return joined;
  }
};

/// The tiles come depth first. They are zero if an observer turns the access away.
void fetch(Warp& warp, const Op& op, const Panel& panel, Tile* tiles) {
  const size_t count = size_t{panel.tiles_across} * panel.tiles_deep;
  Observer* const observer = warp.observer();
  if (observer != nullptr &&
      !observer->on_range_access(warp, op,
                                 {ptx::Space::Shared, AccessKind::Load, 0, panel.ranges()})) {
    std::fill_n(tiles, count, Tile{});
    return;
  }
  Block& block = warp.block();
  const std::byte* const shared = block.shared();
  const uint32_t start = block.shared_start();
  const uint32_t room =
      std::max<uint32_t>(block.shared_end() - start, kLineBytes - 1) - kLineBytes + 1;
  panel.for_each_line([&](size_t tile, size_t line, uint32_t address) {
    const std::byte* source = shared + address;
    if (address - start >= room) [[unlikely]]
      source = resolve_shared(warp, op, block, AccessKind::Load, 0, {address, kLineBytes});
    std::memcpy(&tiles[tile].words[line * 4], source, kLineBytes);
  });
  if (!panel.layout.is_transposed()) return;
  for (Tile& tile : std::span(tiles, count)) transpose_tile(&tile, &tile);
}

/// The op's slots are the descriptor of B, whether to add to D, and then any descriptor of A.
struct WarpgroupProduct {
  TileProduct product;
  MultiplyTiles multiply = nullptr;
  std::vector<Slot> d;
  std::vector<Slot> a;  ///< Empty if A is in shared memory.
  Slot metadata;
  bool transposes_a = false;
  bool transposes_b = false;
};

void multiply(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& details = op.details_as<WarpgroupProduct>();
  const TileProduct& product = details.product;
  if (lanes != kAllLanes || (warp.index() | (kWarpgroupWarps - 1)) >= warp.block().warp_count()) {
    warp.fault(FaultKind::IllegalInstruction, op, first_lane(lanes),
               "wgmma needs all 128 threads of a warpgroup");
  }
  TileOperands operands{.metadata = warp.lanes<uint32_t>(details.metadata)};
  std::array<Tile, kTilesOfA> a;
  if (details.a.empty()) {
    const SharedLayout layout(*warp.lanes<uint64_t>(op.slots[2]), details.transposes_a);
    fetch(warp, op, {layout, 2 * (warp.index() % kWarpgroupWarps), 2, 2}, a.data());
    operands.a = {a[0].words.data(), a[2].words.data(), a[1].words.data(), a[3].words.data()};
  }
  for (size_t i = 0; i < details.a.size(); ++i) operands.a[i] = warp.lanes<uint32_t>(details.a[i]);

  std::array<Tile, kMostColumnTiles * kMostDepthTiles> b;
  const SharedLayout layout(*warp.lanes<uint64_t>(op.slots[0]), details.transposes_b);
  fetch(warp, op, {layout, 0, product.column_tiles, product.depth_tiles}, b.data());
  std::array<const uint32_t*, b.size()> b_tiles;
  for (size_t i = 0; i < size_t{product.column_tiles} * product.depth_tiles; ++i)
    b_tiles[i] = b[i].words.data();

  std::array<uint32_t*, 4 * kMostColumnTiles> d;
  for (size_t i = 0; i < details.d.size(); ++i) d[i] = warp.lanes<uint32_t>(details.d[i]);
  operands.b = b_tiles.data();
  operands.c = has_lane(warp.predicate(op, 1), 0) ? d.data() : nullptr;
  operands.d = d.data();
  details.multiply(product, operands);
}

bool types_go_together(Type d, Type a, Type b) {
  using enum Type;
  if (is_among(a, E4M3, E5M2)) return is_among(b, E4M3, E5M2) && is_among(d, F16, F32);
  if (is_among(a, S8, U8)) return is_among(b, S8, U8) && d == S32;
  if (a == F16) return b == F16 && is_among(d, F16, F32);
  return a == b && (is_among(a, BF16, TF32) ? d == F32 : a == B1 && d == S32);
}

TileProduct decode_shape_and_types(Decoder& decoder) {
  constexpr unsigned kFractionBitsOfBytes = 13;
  TileProduct product{.a_type = decoder.type(1),
                      .b_type = decoder.type(2),
                      .c_type = decoder.type(0),
                      .d_type = decoder.type(0),
                      .is_sparse = decoder.take("sp")};
  product.depth_tiles = product.is_sparse ? 4 : 2;
  const std::optional<ptx::MatrixShape> shape = decoder.instruction().effects().matrix;
  const unsigned bits = bits_of(product.a_type);
  if (!shape || !types_go_together(product.d_type, product.a_type, product.b_type) ||
      shape->n % kTileLines != 0 || shape->n == 0 || shape->n > kTileLines * kMostColumnTiles ||
      shape->k * bits != product.depth_tiles * kLineBytes * 8 || (bits == 1 && product.is_sparse) ||
      !decoder.take(fmt::format("m64n{}k{}", shape->n, shape->k))) {
    decoder.refuse("its shape and types do not go together");
  }
  product.column_tiles = shape->n / kTileLines;
  if (bits == 1 && !(decoder.take("and") && decoder.take("popc")))
    decoder.refuse("single bits need .and.popc");
  if (bits == 8 && is_float(product.a_type)) product.fraction_bits = kFractionBitsOfBytes;
  product.saturates = bits == 8 && !is_float(product.a_type) && decoder.take("satfinite");
  return product;
}

Handler decode_product(Decoder& decoder) {
  WarpgroupProduct details{.product = decode_shape_and_types(decoder)};
  TileProduct& product = details.product;
  details.multiply = tile_multiplier(product);
  details.d = decoder.destinations(decoder.operand(0), Width::Bits32,
                                   size_t{product.column_tiles} * bits_of(product.d_type) / 8);
  size_t next = 3;
  if (product.is_sparse) {
    details.metadata = decoder.source(decoder.operand(next++), Width::Bits32);
    product.selector = decoder.literal(next++);
    if (product.selector > (bits_of(product.a_type) == 8 ? 0U : 1U))
      decoder.refuse("its sparsity selector is out of range");
  }
  decoder.bind_source(decoder.operand(2), Width::Bits64);
  decoder.bind_source(decoder.operand(next++), Width::Predicate);
  const bool has_a_in_registers = decoder.operand(1).is(ptx::Operand::Kind::Vector);
  if (has_a_in_registers) {
    details.a = decoder.sources(decoder.operand(1), Width::Bits32, kTilesOfA);
  } else {
    decoder.bind_source(decoder.operand(1), Width::Bits64);
  }
  const auto take_flag = [&](int64_t off, int64_t on) {
    const int64_t value = decoder.literal(next++);
    if (value != off && value != on)
      decoder.refuse(fmt::format("operand {} must be {} or {}", next, off, on));
    return value == on;
  };
  if (is_float(product.a_type)) {
    product.negates = take_flag(1, -1);
    product.negates ^= take_flag(1, -1);
  }
  if (bits_of(product.a_type) == 16) {
    details.transposes_a = !has_a_in_registers && take_flag(0, 1);
    details.transposes_b = take_flag(0, 1);
  }
  decoder.expect_operands(next);
  decoder.set_details(std::move(details));
  return multiply;
}

}  // namespace

Handler decode_warpgroup(Decoder& decoder) {
  decoder.take("sync");
  decoder.take("aligned");
  if (decoder.take("wait_group")) {
    decoder.op().flow = Flow::Gate;
    decoder.op().offset = decoder.literal(0);
    if (decoder.op().offset < 0) decoder.refuse("its count must not be negative");
    return nullptr;
  }
  decoder.synchronise_whole_warp();
  if (decoder.take("mma_async")) return decode_product(decoder);
  decoder.expect_operands(0);
  if (decoder.take("commit_group"))
    return [](Warp& warp, const Op& /*op*/, LaneMask /*lanes*/) { warp.commit_products(); };
  if (!decoder.take("fence")) decoder.refuse();
  return movement::do_nothing;
}

}  // namespace warpglass::exec::arithmetic
