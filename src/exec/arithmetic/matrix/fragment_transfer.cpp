#include <cstring>

#include "exec/arithmetic/families.h"
#include "exec/arithmetic/matrix/fragment.h"
#include "exec/movement/lane_loops.h"
#include "exec/window.h"

// `wmma.load` and `wmma.store`. Memory is accessed as the hardware's code does it, four lanes to a
// line and a register's worth each; a layout that needs transposing is shuffled afterwards.

namespace warpglass::exec::arithmetic {
namespace {

using ptx::Type;

constexpr unsigned kMaxFragmentBytes = 8 * sizeof(uint64_t) * kWarpSize;
/// Whole lines are copied so much at a time.
constexpr unsigned kStepBytes = 16;

/// Where the lanes of one access lie in the matrix.
struct Sweep {
  PerLane<uint32_t> lines;
  PerLane<uint32_t> offsets;
  PerLane<uint32_t> packed_offsets;  ///< With no gap between the lines.
};

struct Transfer {
  AddressOperand address;
  Slot stride;
  unsigned stride_bits = 0;  ///< What each unit of the stride counts.
  std::vector<Slot> registers;
  unsigned register_bytes = 0;

  std::vector<Sweep> sweeps;
  unsigned lines = 0;
  unsigned line_bytes = 0;
  unsigned access_bytes = 0;

  /// Registers are filled piece by piece from the matrix, packed with no gap between its lines.
  /// These are the pieces' offsets there, in the order of the registers' own bytes.
  std::vector<uint16_t> pieces;
  unsigned piece_bytes = 0;
};

/// A copy whose size the compiler knows is a single move.
template <class Body>
void with_constant_size(unsigned bytes, Body body) {
  switch (bytes) {
    case 1: return body(std::integral_constant<size_t, 1>{});
    case 2: return body(std::integral_constant<size_t, 2>{});
    case 4: return body(std::integral_constant<size_t, 4>{});
    default: return body(std::integral_constant<size_t, 8>{});
  }
}

template <AccessKind kKind>
void copy(std::byte* nearer_registers, std::byte* nearer_memory, size_t bytes) {
  if (kKind == AccessKind::Load) std::memcpy(nearer_registers, nearer_memory, bytes);
  if (kKind == AccessKind::Store) std::memcpy(nearer_memory, nearer_registers, bytes);
}

/// Where the matrix starts on the host, if all of it lies aligned in one window, its lines apart.
std::byte* locate_whole(Warp& warp, const Op& op, AccessKind kind, const PerLane<uint64_t>& starts,
                        uint64_t line_pitch) {
  const auto& transfer = op.details_as<Transfer>();
  uint64_t strays = (starts[0] | line_pitch) & (transfer.access_bytes - 1);
  for (const uint64_t start : starts) strays |= start ^ starts[0];
  if (strays != 0 || line_pitch < transfer.line_bytes || line_pitch > UINT32_MAX) return nullptr;
  const bool is_generic = transfer.address.space == ptx::Space::Generic;
  const ptx::Space space = is_generic ? space_of(starts[0]) : transfer.address.space;
  const uint64_t address = starts[0] - (is_generic ? window_of(space) : 0);
  const Window window = window_around(warp, op, space, kind, address);
  const uint64_t offset = address - window.start;
  const uint64_t span = (transfer.lines - 1) * line_pitch + transfer.line_bytes;
  const bool fits =
      window.lane_stride == 0 && offset < window.bytes && span <= window.bytes - offset;
  return fits ? window.host + offset : nullptr;
}

template <AccessKind kKind>
void copy_lines(const Transfer& transfer, std::byte* matrix, std::byte* memory, uint64_t pitch) {
  const unsigned line_bytes = transfer.line_bytes;
  for (unsigned left = transfer.lines; left != 0; --left, matrix += line_bytes, memory += pitch) {
    for (unsigned offset = 0; offset < line_bytes; offset += kStepBytes)
      copy<kKind>(matrix + offset, memory + offset, kStepBytes);
  }
}

template <AccessKind kKind>
void access_memory(Warp& warp, const Op& op, LaneMask lanes, std::byte* matrix) {
  const auto& transfer = op.details_as<Transfer>();
  const PerLane<uint64_t> starts = addresses_of(warp, transfer.address);
  const int64_t stride = warp.lanes<int32_t>(transfer.stride)[first_lane(lanes)];
  const uint64_t line_pitch = stride * transfer.stride_bits / 8;
  if (warp.observer() == nullptr && lanes == kAllLanes && transfer.line_bytes % kStepBytes == 0) {
    if (std::byte* memory = locate_whole(warp, op, kKind, starts, line_pitch))
      return copy_lines<kKind>(transfer, matrix, memory, line_pitch);
  }
  for (const Sweep& sweep : transfer.sweeps) {
    PerLane<uint64_t> addresses;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      addresses[lane] = starts[lane] + sweep.lines[lane] * line_pitch + sweep.offsets[lane];
    }
    const PerLane<std::byte*> memory =
        resolve(warp, op, transfer.address.space, kKind, addresses, lanes, transfer.access_bytes);
    with_constant_size(transfer.access_bytes, [&](auto bytes) {
      for (const unsigned lane : each_lane(lanes))
        copy<kKind>(matrix + sweep.packed_offsets[lane], memory[lane], bytes);
    });
  }
}

template <AccessKind kKind>
void access_registers(const Warp& warp, const Transfer& transfer, std::byte* matrix) {
  with_constant_size(transfer.piece_bytes, [&](auto bytes) {
    const size_t count = transfer.register_bytes * kWarpSize / bytes;
    const size_t distinct = transfer.pieces.size() / count;
    for (size_t index = 0; index < transfer.registers.size(); ++index) {
      auto* const values = warp.lanes<std::byte>(transfer.registers[index]);
      if (kKind == AccessKind::Load && index >= distinct) {
        std::memmove(values, warp.lanes<std::byte>(transfer.registers[index % distinct]),
                     count * bytes);
        continue;
      }
      const uint16_t* pieces = &transfer.pieces[index % distinct * count];
#pragma GCC unroll 8
      for (size_t i = 0; i < count; ++i) copy<kKind>(values + i * bytes, matrix + pieces[i], bytes);
    }
  });
}

void load(Warp& warp, const Op& op, LaneMask lanes) {
  std::array<std::byte, kMaxFragmentBytes> matrix;
  if (lanes != kAllLanes) matrix.fill({});
  access_memory<AccessKind::Load>(warp, op, lanes, matrix.data());
  access_registers<AccessKind::Load>(warp, op.details_as<Transfer>(), matrix.data());
}

void store(Warp& warp, const Op& op, LaneMask lanes) {
  std::array<std::byte, kMaxFragmentBytes> matrix;
  access_registers<AccessKind::Store>(warp, op.details_as<Transfer>(), matrix.data());
  access_memory<AccessKind::Store>(warp, op, lanes, matrix.data());
}

void plan_sweeps(Transfer& transfer, unsigned preferred_bytes) {
  const unsigned lines = transfer.lines;
  const unsigned lines_at_once = std::min(lines, 8U);
  const unsigned lanes_per_line = kWarpSize / lines_at_once;
  transfer.access_bytes = std::min(preferred_bytes, transfer.line_bytes / lanes_per_line);
  const unsigned span = lanes_per_line * transfer.access_bytes;
  for (unsigned offset = 0; offset < transfer.line_bytes; offset += span) {
    for (unsigned line = 0; line < lines; line += lines_at_once) {
      Sweep& sweep = transfer.sweeps.emplace_back();
      for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        sweep.lines[lane] = line + lane / lanes_per_line;
        sweep.offsets[lane] = offset + lane % lanes_per_line * transfer.access_bytes;
        sweep.packed_offsets[lane] = sweep.lines[lane] * transfer.line_bytes + sweep.offsets[lane];
      }
    }
  }
}

void plan_pieces(Decoder& decoder, Transfer& transfer, const Fragment& fragment, Layout layout) {
  const auto bit_offset = [&](Cell cell) {
    const bool by_rows = layout == Layout::RowMajor;
    return (by_rows ? cell.row : cell.column) * transfer.line_bytes * 8 +
           (by_rows ? cell.column : cell.row) * fragment.element_bits;
  };
  const unsigned per_register = fragment.per_register();
  const bool is_whole =
      per_register == 1 || bit_offset(fragment.cells[kWarpSize]) ==
                               bit_offset(fragment.cells[0]) + fragment.element_bits;
  if (!is_whole && fragment.element_bits < 8) decoder.refuse("this type has only one layout");
  transfer.piece_bytes = is_whole ? transfer.register_bytes : fragment.element_bits / 8;
  for (unsigned index = 0; index < fragment.registers(); ++index) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      for (unsigned i = 0; i < (is_whole ? 1 : per_register); ++i) {
        const Cell cell = fragment.cells[(index * per_register + i) * kWarpSize + lane];
        transfer.pieces.push_back(bit_offset(cell) / 8);
      }
    }
  }
}

}  // namespace

Handler decode_fragment_transfer(Decoder& decoder) {
  const bool stores = decoder.take("store");
  if (!stores && !decoder.take("load")) decoder.refuse();
  const Role role = decoder.take("a") ? Role::A : decoder.take("b") ? Role::B : Role::Accumulator;
  decoder.take(stores ? "d" : "c");
  const Layout layout = take_layout(decoder);
  const Type type = decoder.type();
  const Fragment fragment = fragment_of(decoder, role, take_shape(decoder), type);
  const bool has_copies = role != Role::Accumulator && type == Type::F16;
  const size_t count = has_copies ? kWmmaHalfRegisters : fragment.registers();
  if (fragment.registers() > kWmmaHalfRegisters)
    decoder.refuse("its shape and type do not go together");

  const bool by_rows = layout == Layout::RowMajor;
  const unsigned line_bits = (by_rows ? fragment.columns : fragment.rows) * fragment.element_bits;
  const bool has_stride = decoder.operand_count() != 2;
  decoder.expect_operands(has_stride ? 3 : 2);
  Transfer transfer{
      .address = decoder.address(decoder.operand(stores ? 0 : 1), decoder.take_space()),
      .stride = has_stride ? decoder.source(decoder.operand(2), Width::Bits32)
                           : decoder.constant(line_bits / bits_of(type), Width::Bits32),
      .stride_bits = bits_of(type),
      .registers = stores ? decoder.sources(decoder.operand(1), fragment.width(), count)
                          : decoder.destinations(decoder.operand(0), fragment.width(), count),
      .register_bytes = static_cast<unsigned>(lane_bytes(fragment.width())),
      .lines = by_rows ? fragment.rows : fragment.columns,
      .line_bytes = line_bits / 8};
  plan_pieces(decoder, transfer, fragment, layout);
  const bool in_pairs = role == Role::Accumulator && fragment.element_bits == 32;
  plan_sweeps(transfer, in_pairs ? 8 : transfer.register_bytes);
  decoder.set_details(std::move(transfer));
  return stores ? movement::for_this_host<store>() : movement::for_this_host<load>();
}

}  // namespace warpglass::exec::arithmetic
