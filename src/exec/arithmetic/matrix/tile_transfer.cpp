#include <cstring>

#include "exec/arithmetic/families.h"
#include "exec/arithmetic/host_types.h"
#include "exec/warp.h"

// `ldmatrix`, `stmatrix` and `movmatrix`, on tiles of 8 × 8 halves. The 32 lanes of a register,
// read as one array, are such a tile in row-major order.

namespace warpglass::exec::arithmetic {
namespace {

constexpr unsigned kTileSide = 8;
using Row = std::array<uint16_t, kTileSide>;
using Tile = std::array<Row, kTileSide>;

struct TileTransfer {
  AddressOperand address;
  std::vector<Slot> registers;
  bool transposes;
};

Tile transposed(const Tile& tile) {
  Tile result;
  for (unsigned row = 0; row < kTileSide; ++row) {
    for (unsigned column = 0; column < kTileSide; ++column) result[column][row] = tile[row][column];
  }
  return result;
}

Tile read_tile(const Warp& warp, Slot slot) {
  Tile tile;
  std::memcpy(&tile, warp.lanes<uint32_t>(slot), sizeof tile);
  return tile;
}

void write_tile(const Warp& warp, Slot slot, const Tile& tile) {
  std::memcpy(warp.lanes<uint32_t>(slot), &tile, sizeof tile);
}

/// Each lane names one row, for as many lanes as there are rows.
template <AccessKind kKind>
void transfer_tiles(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& [address, registers, transposes] = op.details_as<TileTransfer>();
  const LaneMask naming = lanes & low_mask<LaneMask>(registers.size() * kTileSide);
  const PerLane<std::byte*> rows =
      resolve(warp, op, address.space, kKind, addresses_of(warp, address), naming, sizeof(Row));
  for (unsigned index = 0; index < registers.size(); ++index) {
    Tile tile = kKind == AccessKind::Store ? read_tile(warp, registers[index]) : Tile{};
    if (kKind == AccessKind::Store && transposes) tile = transposed(tile);
    for (const unsigned row : each_lane(naming >> index * kTileSide & 0xff)) {
      std::byte* const memory = rows[index * kTileSide + row];
      if (kKind == AccessKind::Load) std::memcpy(&tile[row], memory, sizeof(Row));
      if (kKind == AccessKind::Store) std::memcpy(memory, &tile[row], sizeof(Row));
    }
    if (kKind == AccessKind::Load)
      write_tile(warp, registers[index], transposes ? transposed(tile) : tile);
  }
}

}  // namespace

Handler decode_tile_transfer(Decoder& decoder) {
  if (!decoder.take("m8n8") || decoder.type() != ptx::Type::B16) {
    decoder.refuse("only tiles of .m8n8 and .b16 exist before sm_100");
  }
  const bool transposes = decoder.take("trans");
  if (decoder.opcode() == ptx::Opcode::Movmatrix) {
    decoder.bind_all({Width::Bits32}, {Width::Bits32});
    return [](Warp& warp, const Op& op, LaneMask /*lanes*/) {
      write_tile(warp, op.slots[0], transposed(read_tile(warp, op.slots[1])));
    };
  }
  decoder.expect_operands(2);
  const bool stores = decoder.opcode() == ptx::Opcode::Stmatrix;
  const size_t count = size_t{1} << decoder.take_one_of({"x1", "x2", "x4"}).value_or(0);
  decoder.set_details(
      TileTransfer{decoder.address(decoder.operand(stores ? 0 : 1), decoder.take_space()),
                   stores ? decoder.sources(decoder.operand(1), Width::Bits32, count)
                          : decoder.destinations(decoder.operand(0), Width::Bits32, count),
                   transposes});
  return stores ? transfer_tiles<AccessKind::Store> : transfer_tiles<AccessKind::Load>;
}

}  // namespace warpglass::exec::arithmetic
