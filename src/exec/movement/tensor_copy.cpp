// `cp.async.bulk.tensor` and `cp.reduce.async.bulk.tensor`.

#include "exec/arithmetic/float_formats.h"
#include "exec/movement/bulk.h"
#include "exec/movement/indivisible.h"
#include "exec/movement/lane_loops.h"
#include "exec/movement/movement.h"
#include "exec/tensor/box.h"
#include "exec/window.h"

namespace warpglass::exec::movement {
namespace {

using Element = TensorMap::Element;
using ptx::Space;
using ptx::Type;

constexpr uint32_t kSharedAlignment = 128;
constexpr size_t kLongestRow = 2048;
/// Every two bytes outside the tensor, if the map asks for NaNs.
constexpr uint16_t kNanFill = 0x7ff7;

struct TensorCopy {
  AddressOperand map;
  AddressOperand shared;
  TensorMode mode = TensorMode::Tile;
  unsigned rank = 0;
  std::vector<Slot> coordinates;
  std::vector<Slot> offsets;
  std::optional<Delivery> delivery;  ///< Of a load.
  std::optional<arithmetic::AtomicOperation> reduction;
};

Type type_of(Element element) {
  using enum Type;
  constexpr std::array kTypes = {None, None, U32,  S32, U64, S64,  F16,  F32,
                                 F32,  F64,  BF16, F32, F32, None, None, None};
  return kTypes[static_cast<size_t>(element)];
}

/// The copy engine lacks some of the atomics on integers.
bool has_reduction(Element element, arithmetic::AtomicOperation operation) {
  using enum arithmetic::AtomicOperation;
  if (is_among(operation, Increment, Decrement)) return element == Element::U32;
  return element != Element::S64 || is_among(operation, Min, Max);
}

void round_to_tf32(std::span<std::byte> bytes) {
  using namespace arithmetic;
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(float)) {
    float value = 0;
    std::memcpy(&value, &bytes[offset], sizeof value);
    const uint32_t rounded = narrow(kTensorFloat, value) << (32 - kTensorFloat.bits());
    std::memcpy(&bytes[offset], &rounded, sizeof rounded);
  }
}

/// One thread's copy.
class Transfer {
 public:
  Transfer(Warp& warp, const Op& op, unsigned lane)
      : warp_(warp),
        op_(op),
        copy_(op.details_as<TensorCopy>()),
        lane_(lane),
        may_read_map_(read_map()) {}

  void run() {
    const uint64_t address = addresses_of(warp_, copy_.shared)[lane_];
    if (address % kSharedAlignment != 0) {
      warp_.fault(FaultKind::MisalignedAddress, op_, lane_,
                  fmt::format("tensor copy at shared address {:#x}, which is no multiple of {}",
                              address, kSharedAlignment));
    }
    if (!may_read_map_) return;
    const Box box(map_, checked_place(), !copy_.delivery);
    shared_row_bytes_ = map_.is_padded() ? map_.box[0] : box.row_bytes();
    // A row that is narrower than the swizzle still takes its whole width.
    pitch_ = std::max(shared_row_bytes_, map_.is_interleaved() ? 0 : map_.swizzle_span());
    if (!copy_.delivery) return store(box, warp_.block().locate_shared(address, false));
    const bool may_read = show_global(box, AccessKind::Load);
    copy_.delivery->deliver(warp_, op_, lane_, address, box.rows().size() * box.row_bytes(),
                            [&](Block::SharedPlace place) {
                              if (may_read) load(box, place);
                            });
  }

 private:
  bool read_map() {
    uint64_t address = addresses_of(warp_, copy_.map)[lane_];
    Space space = copy_.map.space;
    if (space == Space::Generic) {
      space = space_of(address);
      address -= window_of(space);
    }
    if (!is_among(space, Space::Global, Space::Const, Space::Param)) {
      warp_.fault(FaultKind::IllegalAddress, op_, lane_,
                  fmt::format("tensor map in {} memory: it must be a __grid_constant__ parameter, "
                              "or in constant or global memory",
                              ptx::name_of(space)));
    }
    if (space != Space::Param && address % TensorMap::kAlignment != 0) {
      warp_.fault(FaultKind::MisalignedAddress, op_, lane_,
                  fmt::format("tensor map at {:#x}, which is no multiple of {}", address,
                              TensorMap::kAlignment));
    }
    const std::array<Range, 1> ranges{{{address, sizeof map_}}};
    if (warp_.observer() != nullptr &&
        !warp_.observer()->on_range_access(warp_, op_,
                                           {space, AccessKind::Load, lane_, ranges, nullptr, true}))
      return false;
    const std::byte* const host =
        resolve_range(warp_, op_, space, AccessKind::Load, lane_, address, sizeof map_);
    std::copy_n(host, sizeof map_, reinterpret_cast<std::byte*>(&map_));
    return true;
  }

  BoxPlace checked_place() const {
    BoxPlace place{.mode = copy_.mode};
    for (size_t i = 0; i < copy_.coordinates.size(); ++i)
      place.coordinates[i] = warp_.lanes<int32_t>(copy_.coordinates[i])[lane_];
    for (size_t i = 0; i < copy_.offsets.size(); ++i)
      place.offsets[i] = warp_.lanes<uint32_t>(copy_.offsets[i])[lane_];
    if (const char* why = objection_to(map_, place, copy_.rank, !copy_.delivery))
      warp_.fault(FaultKind::IllegalInstruction, op_, lane_, fmt::format("tensor copy: {}", why));
    if (const char* what = lacking()) {
      throw Unsupported(
          warp_.describe(op_, lane_, fmt::format("a tensor copy {} is not supported", what)));
    }
    return place;
  }

  const char* lacking() const {
    if (map_.atom == TensorMap::Atom::Bytes32Flipped) return "whose swizzle flips 8 bytes";
    if (map_.is_padded() && !copy_.delivery) return "that stores padded elements";
    const bool is_plain = copy_.mode == TensorMode::Tile && !map_.is_padded();
    return map_.is_interleaved() && !is_plain ? "of this kind from an interleaved tensor" : nullptr;
  }

  bool show_global(const Box& box, AccessKind kind) const {
    if (warp_.observer() == nullptr) return true;
    std::vector<Range> ranges;
    for (const Box::Row& row : box.rows()) {
      if (row.begin >= row.end) continue;
      const uint64_t start = row.address + row.begin;
      if (ranges.empty() || ranges.back().address + ranges.back().bytes != start)
        ranges.push_back({start, 0});
      ranges.back().bytes += row.end - row.begin;
    }
    return warp_.observer()->on_range_access(warp_, op_, {Space::Global, kind, lane_, ranges});
  }

  /// The owner's shared memory, or null if an observer turns the access away.
  std::byte* reach(const Box& box, Block::SharedPlace place, AccessKind kind) const {
    const uint64_t bytes = box.rows().size() * pitch_;
    if (!show_shared(warp_, op_, kind, lane_, place, bytes)) return nullptr;
    return resolve_shared(warp_, op_, place.owner, kind, lane_, {place.offset, bytes}) -
           place.offset;
  }

  /// The pattern follows the address, and so repeats every 1024 bytes or sooner.
  uint64_t swizzled(uint64_t offset) const {
    const unsigned atom_shift = map_.atom == TensorMap::Atom::Bytes16   ? 4
                                : map_.atom == TensorMap::Atom::Bytes32 ? 5
                                                                        : 6;
    return offset ^ (offset >> 7 << atom_shift & (map_.swizzle_span() - kWideBytes));
  }

  /// Where the part of a row that is inside the tensor starts, if one allocation holds it all.
  std::byte* whole(const Box::Row& row, AccessKind kind) const {
    const uint64_t address = row.address + row.begin;
    const Window window = window_around(warp_, op_, Space::Global, kind, address);
    const uint64_t offset = address - window.start;
    return offset < window.bytes && row.end - row.begin <= window.bytes - offset
               ? window.host + offset
               : nullptr;
  }

  /// Calls `visit(offset, host, bytes)` for each 16 bytes of that part.
  template <class Visit>
  void for_each_chunk(const Box::Row& row, AccessKind kind, const Visit& visit) const {
    std::byte* const start = row.begin < row.end ? whole(row, kind) : nullptr;
    for (uint32_t offset = row.begin; offset < row.end; offset += kWideBytes) {
      const size_t bytes = std::min<size_t>(kWideBytes, row.end - offset);
      visit(offset,
            start != nullptr ? start + (offset - row.begin)
                             : resolve_range(warp_, op_, Space::Global, kind, lane_,
                                             row.address + offset, bytes),
            bytes);
    }
  }

  /// The row as it is to appear, but for swizzling and padding.
  const std::byte* fetch(const Box& box, const Box::Row& row) {
    const bool rounds = is_among(map_.element, Element::TF32, Element::TF32Flushed);
    if (row.begin == 0 && row.end == box.row_bytes() && !rounds) {
      if (const std::byte* const host = whole(row, AccessKind::Load)) return host;
    }
    std::fill_n(staging_.begin(), box.row_bytes() / 2, map_.fills_with_nan != 0 ? kNanFill : 0);
    const auto bytes = std::as_writable_bytes(std::span(staging_));
    for_each_chunk(row, AccessKind::Load,
                   [&](uint32_t offset, const std::byte* host, size_t count) {
                     std::memcpy(&bytes[offset], host, count);
                     if (rounds) round_to_tf32(bytes.subspan(offset, count));
                   });
    return bytes.data();
  }

  void load(const Box& box, Block::SharedPlace place) {
    std::byte* const shared = reach(box, place, AccessKind::Store);
    if (shared == nullptr) return;
    const size_t used = map_.is_padded() ? 2 * map_.element_bits() : kWideBytes;
    uint64_t offset = place.offset;
    for (const Box::Row& row : box.rows()) {
      const std::byte* source = fetch(box, row);
      for (uint32_t done = 0; done < shared_row_bytes_; done += kWideBytes, source += used) {
        std::byte* const target = shared + swizzled(offset + done);
        used == kWideBytes ? std::memcpy(target, source, kWideBytes)
                           : std::memcpy(target, source, used);
      }
      offset += pitch_;
    }
  }

  Reduction reduction() const {
    if (!copy_.reduction) return {};
    const arithmetic::AtomicUpdate update =
        arithmetic::atomic_update(*copy_.reduction, type_of(map_.element));
    if (update == nullptr || !has_reduction(map_.element, *copy_.reduction)) {
      warp_.fault(FaultKind::IllegalInstruction, op_, lane_,
                  "tensor copy: there is no such reduction for the type of its tensor map");
    }
    return {update, map_.element_bits() / 8, is_among(map_.element, Element::F32, Element::TF32)};
  }

  void store(const Box& box, Block::SharedPlace place) const {
    const Reduction combine = reduction();
    const std::byte* const shared = reach(box, place, AccessKind::Load);
    if (shared == nullptr || !show_global(box, combine.kind())) return;
    uint64_t offset = place.offset;
    for (const Box::Row& row : box.rows()) {
      for_each_chunk(row, combine.kind(), [&](uint32_t done, std::byte* target, size_t bytes) {
        combine.apply(target, shared + swizzled(offset + done), bytes);
      });
      offset += pitch_;
    }
  }

  Warp& warp_;
  const Op& op_;
  const TensorCopy& copy_;
  const unsigned lane_;
  TensorMap map_;
  const bool may_read_map_;
  uint32_t shared_row_bytes_ = 0;
  uint32_t pitch_ = 0;  ///< From one row to the next, in shared memory.
  std::array<uint16_t, kLongestRow / 2> staging_;
};

void copy_tensor(Warp& warp, const Op& op, LaneMask lanes) {
  for (const unsigned lane : each_lane(lanes)) Transfer(warp, op, lane).run();
}

}  // namespace

Handler decode_tensor_copy(Decoder& decoder) {
  TensorCopy copy;
  const auto dimensions = decoder.take_one_of({"1d", "2d", "3d", "4d", "5d"});
  if (!dimensions) decoder.refuse("it needs a number of dimensions");
  copy.rank = *dimensions + 1;
  const Space to = decoder.take_space();
  const Space from = decoder.take_space();
  const bool loads = to == Space::Shared;
  if ((loads ? from : to) != Space::Global || (!loads && from != Space::Shared))
    decoder.refuse("it copies between global and shared memory");
  decoder.take("tile");
  if (decoder.take(loads ? "im2col" : "im2col_no_offs")) copy.mode = TensorMode::Im2col;
  if (decoder.take(loads ? "tile::gather4" : "tile::scatter4")) copy.mode = TensorMode::FourRows;
  if (copy.mode == TensorMode::Im2col ? copy.rank < 3
                                      : copy.mode == TensorMode::FourRows && copy.rank != 2)
    decoder.refuse("its mode does not suit its number of dimensions");

  const bool has_offsets = loads && copy.mode == TensorMode::Im2col;
  if (has_offsets) copy.offsets = decoder.sources(decoder.operand(3), Width::Bits32, copy.rank - 2);
  copy.delivery = Delivery::decode(decoder, 2, has_offsets ? 4 : 3);
  if (copy.delivery.has_value() != loads) decoder.refuse("only a load has an mbarrier");
  if (!loads && decoder.take("reduce")) copy.reduction = arithmetic::take_atomic_operation(decoder);

  copy.shared = decoder.address(decoder.operand(loads ? 0 : 1), Space::Shared);
  ptx::Operand tensor = decoder.operand(loads ? 1 : 0);
  if (tensor.elements.size() != 2) decoder.refuse("it needs a tensor map and coordinates");
  copy.coordinates = decoder.sources(tensor.elements[1], Width::Bits32,
                                     copy.mode == TensorMode::FourRows ? 5 : copy.rank);
  tensor.elements.pop_back();
  copy.map = decoder.address(tensor, Space::Generic);
  decoder.set_details(std::move(copy));
  return copy_tensor;
}

}  // namespace warpglass::exec::movement
