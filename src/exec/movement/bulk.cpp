// `cp.async.bulk` and `cp.reduce.async.bulk` on plain ranges, and `st.bulk`.

#include "exec/movement/bulk.h"

#include "exec/movement/indivisible.h"
#include "exec/movement/lane_loops.h"
#include "exec/movement/movement.h"

namespace warpglass::exec::movement {
namespace {

using ptx::Space;

/// The op's one slot is the number of bytes.
struct BulkCopy {
  AddressOperand to;
  AddressOperand from;
  std::optional<Delivery> delivery;
  Reduction reduction;
  std::optional<Slot> byte_mask;  ///< `.cp_mask`: which of each 16 bytes are written.
};

/// One end of a copy.
class Extent {
 public:
  Extent(Warp& warp, const Op& op, AccessKind kind, unsigned lane, uint64_t address, Block* owner)
      : warp_(warp), op_(op), kind_(kind), lane_(lane), address_(address), owner_(owner) {}

  bool show(uint64_t bytes) const {
    if (owner_ != nullptr) return show_shared(warp_, op_, kind_, lane_, {*owner_, address_}, bytes);
    const std::array<Range, 1> ranges{{{address_, bytes}}};
    return warp_.observer() == nullptr ||
           warp_.observer()->on_range_access(warp_, op_, {Space::Global, kind_, lane_, ranges});
  }

  std::byte* chunk(uint64_t offset) const {
    return owner_ != nullptr
               ? resolve_shared(warp_, op_, *owner_, kind_, lane_, {address_ + offset, kWideBytes})
               : resolve_range(warp_, op_, Space::Global, kind_, lane_, address_ + offset,
                               kWideBytes);
  }

 private:
  Warp& warp_;
  const Op& op_;
  AccessKind kind_;
  unsigned lane_;
  uint64_t address_;
  Block* owner_;  ///< Null in global memory.
};

void copy_for_lane(Warp& warp, const Op& op, unsigned lane, uint64_t to, uint64_t from) {
  const auto& copy = op.details_as<BulkCopy>();
  const uint64_t bytes = read_lane(warp, op, 0, lane);
  if ((to | from | bytes) % kWideBytes != 0) {
    warp.fault(FaultKind::MisalignedAddress, op, lane,
               fmt::format("bulk copy of {} bytes from {:#x} to {:#x}, which must all be multiples "
                           "of {}",
                           bytes, from, to, kWideBytes));
  }
  const bool is_from_shared = copy.from.space == Space::Shared;
  const Extent source(warp, op, AccessKind::Load, lane,
                      is_from_shared ? warp.block().locate_shared(from, false).offset : from,
                      is_from_shared ? &warp.block() : nullptr);
  const bool may_read = source.show(bytes);
  const auto write = [&](uint64_t address, Block* owner) {
    const Extent target(warp, op, copy.reduction.kind(), lane, address, owner);
    if (!may_read || !target.show(bytes)) return;
    for (uint64_t done = 0; done < bytes; done += kWideBytes) {
      const std::byte* const read = source.chunk(done);
      std::byte* const written = target.chunk(done);
      if (!copy.byte_mask) {
        copy.reduction.apply(written, read, kWideBytes);
        continue;
      }
      for (const unsigned byte : each_lane(warp.lanes<uint32_t>(*copy.byte_mask)[lane] & 0xffff))
        written[byte] = read[byte];
    }
  };
  if (!copy.delivery) return write(to, nullptr);
  copy.delivery->deliver(warp, op, lane, to, bytes,
                         [&](Block::SharedPlace place) { write(place.offset, &place.owner); });
}

void copy_bulk(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& copy = op.details_as<BulkCopy>();
  const PerLane<uint64_t> targets = addresses_of(warp, copy.to);
  const PerLane<uint64_t> sources = addresses_of(warp, copy.from);
  for (const unsigned lane : each_lane(lanes))
    copy_for_lane(warp, op, lane, targets[lane], sources[lane]);
}

void clear_bulk(Warp& warp, const Op& op, LaneMask lanes) {
  constexpr uint64_t kUnitBytes = 8;
  const auto& operand = op.details_as<AddressOperand>();
  const PerLane<uint64_t> addresses = addresses_of(warp, operand);
  for (const unsigned lane : each_lane(lanes)) {
    const uint64_t bytes = read_lane(warp, op, 0, lane);
    const uint64_t address =
        addresses[lane] - (operand.space == Space::Generic ? kSharedWindow : 0);
    if ((address | bytes) % kUnitBytes != 0) {
      warp.fault(FaultKind::MisalignedAddress, op, lane,
                 fmt::format("st.bulk of {} bytes at {:#x}, which must be multiples of {}", bytes,
                             address, kUnitBytes));
    }
    const Block::SharedPlace place = warp.block().locate_shared(address, false);
    if (!show_shared(warp, op, AccessKind::Store, lane, place, bytes)) continue;
    std::fill_n(
        resolve_shared(warp, op, place.owner, AccessKind::Store, lane, {place.offset, bytes}),
        bytes, std::byte{0});
  }
}

}  // namespace

std::optional<Delivery> Delivery::decode(Decoder& decoder, size_t barrier, size_t mask) {
  if (decoder.take("bulk_group")) return std::nullopt;
  if (!decoder.take("mbarrier::complete_tx::bytes"))
    decoder.refuse("it needs an mbarrier or .bulk_group");
  decoder.take("cta_group::1");
  Delivery delivery;
  delivery.barrier = decoder.address(decoder.operand(barrier), Space::Shared);
  if (decoder.take("multicast::cluster"))
    delivery.blocks = decoder.source(decoder.operand(mask), Width::Bits32);
  return delivery;
}

uint32_t Delivery::ranks(Warp& warp, const Op& op, unsigned lane) const {
  const uint32_t mask = warp.lanes<uint32_t>(*blocks)[lane] & 0xffff;
  const uint64_t size = warp.block().launch().cluster.count();
  if (static_cast<uint64_t>(std::bit_width(mask)) > size) {
    warp.fault(FaultKind::IllegalInstruction, op, lane,
               fmt::format("multicast to the blocks {:#x} of a cluster of {}", mask, size));
  }
  return mask;
}

bool show_shared(Warp& warp, const Op& op, AccessKind kind, unsigned lane, Block::SharedPlace place,
                 uint64_t bytes) {
  if (warp.observer() == nullptr) return true;
  const std::array<Range, 1> ranges{{{place.offset, bytes}}};
  Block* const owner = &place.owner == &warp.block() ? nullptr : &place.owner;
  return warp.observer()->on_range_access(warp, op, {Space::Shared, kind, lane, ranges, owner});
}

void Reduction::apply(std::byte* target, const std::byte* source, size_t bytes) const {
  if (update == nullptr) {
    std::memmove(target, source, bytes);
    return;
  }
  const Space adder = keeps_subnormals ? Space::Shared : Space::Global;
  for (size_t done = 0; done < bytes; done += element_bytes) {
    with_atomic(target + done, element_bytes, [&](auto shared) {
      auto old = shared.load();
      decltype(old) operand;
      std::memcpy(&operand, source + done, sizeof operand);
      while (!shared.compare_exchange_weak(old, update(old, operand, adder))) {
      }
    });
  }
}

Handler decode_bulk_copy(Decoder& decoder) {
  BulkCopy copy;
  copy.to = decoder.address(decoder.operand(0), decoder.take_space());
  copy.from = decoder.address(decoder.operand(1), decoder.take_space());
  copy.delivery = Delivery::decode(decoder, 3, 4);
  const bool is_to_shared = copy.to.space == Space::Shared;
  const bool is_from_shared = copy.from.space == Space::Shared;
  if (copy.delivery.has_value() != is_to_shared ||
      (!is_to_shared && (copy.to.space != Space::Global || !is_from_shared)) ||
      (!is_from_shared && copy.from.space != Space::Global))
    decoder.refuse("it cannot copy between these spaces in this way");
  if (decoder.take("reduce")) {
    copy.reduction = {arithmetic::decode_atomic_update(decoder), ptx::bytes_of(decoder.type()),
                      decoder.type() == ptx::Type::F32};
  } else if (decoder.take("cp_mask")) {
    copy.byte_mask = decoder.source(decoder.instruction().operands.back(), Width::Bits32);
  }
  decoder.bind_source(decoder.operand(2), Width::Bits32);
  decoder.set_details(copy);
  return copy_bulk;
}

Handler decode_bulk_store(Decoder& decoder) {
  decoder.take("weak");
  decoder.expect_operands(3);
  if (decoder.literal(2) != 0) decoder.refuse("it stores only zeros");
  decoder.set_details(decoder.address(decoder.operand(0), decoder.take_space()));
  decoder.bind_source(decoder.operand(1), decoder.width_of(decoder.operand(1), Width::Bits64));
  return clear_bulk;
}

}  // namespace warpglass::exec::movement
