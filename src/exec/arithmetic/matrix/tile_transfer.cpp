#include "exec/arithmetic/families.h"
#include "exec/arithmetic/host_types.h"
#include "exec/arithmetic/matrix/tile.h"
#include "exec/warp.h"

// `ldmatrix`, `stmatrix` and `movmatrix`.

namespace warpglass::exec::arithmetic {
namespace {

struct TileTransfer {
  AddressOperand address;
  std::vector<Slot> registers;
  bool transposes;
};

/// Each lane names one row, for as many lanes as there are rows.
template <AccessKind kKind>
void transfer_tiles(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& [address, registers, transposes] = op.details_as<TileTransfer>();
  const LaneMask naming = lanes & low_mask<LaneMask>(registers.size() * kTileLines);
  const PerLane<std::byte*> rows =
      resolve(warp, op, address.space, kKind, addresses_of(warp, address), naming, sizeof(Line));
  for (size_t index = 0; index < registers.size(); ++index) {
    PerLane<uint32_t> turned;
    Line* lines = reinterpret_cast<Line*>(warp.lanes<uint32_t>(registers[index]));
    if (kKind == AccessKind::Store && transposes) {
      transpose_tile(lines, turned.data());
      lines = reinterpret_cast<Line*>(turned.data());
    }
#pragma GCC unroll 8
    for (size_t line = 0; line < kTileLines; ++line) {
      const size_t lane = index * kTileLines + line;
      Line* const memory = has_lane(naming, lane) ? reinterpret_cast<Line*>(rows[lane]) : nullptr;
      if (kKind == AccessKind::Load) lines[line] = memory != nullptr ? *memory : Line{};
      if (kKind == AccessKind::Store && memory != nullptr) *memory = lines[line];
    }
    if (kKind == AccessKind::Load && transposes) transpose_tile(lines, lines);
  }
}

/// The forms on bytes, which came with sm_100. Rows in memory have 16 elements.
struct ByteTransfer {
  enum class Shape { M8n16, M16n16, M16n8 };

  AddressOperand address;
  std::vector<Slot> registers;
  Shape shape;
  unsigned element_bits;  ///< In memory, where they are packed at the start of the row.

  /// The row and the element that a byte of a lane's register stands for.
  std::pair<unsigned, unsigned> place(unsigned index, unsigned lane, unsigned byte) const {
    const unsigned line = lane / 4;
    const unsigned word = lane % 4;
    if (shape == Shape::M8n16) return {8 * index + line, 4 * word + byte};
    if (shape == Shape::M16n16) return {index / 2 * 16 + 4 * word + byte, line + index % 2 * 8};
    return {8 * index + 2 * word + byte % 2, line + byte / 2 * 8};
  }
};

template <AccessKind kKind>
void transfer_bytes(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& transfer = op.details_as<ByteTransfer>();
  const LaneMask naming = lanes & low_mask<LaneMask>(transfer.registers.size() * kTileLines);
  const PerLane<std::byte*> rows =
      resolve(warp, op, transfer.address.space, kKind, addresses_of(warp, transfer.address), naming,
              sizeof(Line));
  for (unsigned index = 0; index < transfer.registers.size(); ++index) {
    std::byte* const bytes = warp.lanes<std::byte>(transfer.registers[index]);
    for (unsigned i = 0; i < sizeof(PerLane<uint32_t>); ++i) {
      const auto [row, element] = transfer.place(index, i / 4, i % 4);
      if (!has_lane(naming, row) || !has_lane(lanes, i / 4)) continue;
      if constexpr (kKind == AccessKind::Store) {
        rows[row][element] = bytes[i];
      } else {
        const unsigned bit = element * transfer.element_bits;
        const unsigned last = (bit + transfer.element_bits - 1) / 8;
        const unsigned pair = std::to_integer<unsigned>(rows[row][bit / 8]) |
                              std::to_integer<unsigned>(rows[row][last]) << 8;
        bytes[i] =
            static_cast<std::byte>(pair >> bit % 8 & low_mask<unsigned>(transfer.element_bits));
      }
    }
  }
}

Handler decode_byte_transfer(Decoder& decoder) {
  using Shape = ByteTransfer::Shape;
  const bool stores = decoder.opcode() == ptx::Opcode::Stmatrix;
  const auto choice = decoder.take_one_of({"m8n16", "m16n16", "m16n8"});
  const auto shape = static_cast<Shape>(choice.value_or(0));
  const auto packing =
      decoder.take("b8x16") ? decoder.take_one_of({"b4x16_p64", "b6x16_p32"}) : std::nullopt;
  const size_t count = (shape == Shape::M16n16 ? size_t{2} : size_t{1})
                       << decoder.take_one_of({"x1", "x2", "x4"}).value_or(0);
  if (!choice || stores != (shape == Shape::M16n8) || decoder.opcode() == ptx::Opcode::Movmatrix ||
      decoder.take("trans") == (shape == Shape::M8n16) || count > 4 ||
      (packing ? stores : decoder.type() != ptx::Type::B8 || shape == Shape::M8n16))
    decoder.refuse("its shape and type do not go together");
  decoder.expect_operands(2);
  decoder.set_details(
      ByteTransfer{decoder.address(decoder.operand(stores ? 0 : 1), decoder.take_space()),
                   stores ? decoder.sources(decoder.operand(1), Width::Bits32, count)
                          : decoder.destinations(decoder.operand(0), Width::Bits32, count),
                   shape, packing ? 4 + 2 * static_cast<unsigned>(*packing) : 8});
  return stores ? transfer_bytes<AccessKind::Store> : transfer_bytes<AccessKind::Load>;
}

}  // namespace

Handler decode_tile_transfer(Decoder& decoder) {
  if (decoder.type() != ptx::Type::B16) return decode_byte_transfer(decoder);
  if (!decoder.take("m8n8")) decoder.refuse("its shape and type do not go together");
  const bool transposes = decoder.take("trans");
  if (decoder.opcode() == ptx::Opcode::Movmatrix) {
    decoder.bind_all({Width::Bits32}, {Width::Bits32});
    return [](Warp& warp, const Op& op, LaneMask /*lanes*/) {
      transpose_tile(warp.lanes<uint32_t>(op.slots[1]), warp.lanes<uint32_t>(op.slots[0]));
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
