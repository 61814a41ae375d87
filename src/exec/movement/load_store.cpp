// `ld` and `st`. Most warps touch one window, at one address or at consecutive ones; that is found
// with a few vector operations and checked once. Anything else goes lane by lane through `resolve`.

#include "exec/movement/load_store.h"

#include "exec/address_map.h"
#include "exec/kernel.h"
#include "exec/movement/bulk.h"
#include "exec/movement/indivisible.h"
#include "exec/movement/lane_loops.h"
#include "exec/movement/movement.h"
#include "exec/window.h"

namespace warpglass::exec::movement {
namespace {

using ptx::Space;

template <class Element>
using Register = std::conditional_t<sizeof(Element) == 8, uint64_t, uint32_t>;

template <class Element>
Register<Element> read_element(const std::byte* host) {
  Element value;
  std::memcpy(&value, host, sizeof value);
  return value;  // NOLINT(bugprone-signed-char-misuse): a signed load extends its sign
}

template <class Element>
void write_element(std::byte* host, Register<Element> value) {
  std::memcpy(host, &value, sizeof(Element));
}

/// Where a warp's lanes are on the host. Lanes that take no part are given another lane's place.
struct Pattern {
  enum class Shape { Uniform, Consecutive, Scattered };

  Shape shape;
  std::byte* first;                       ///< Lane 0's place.
  alignas(64) PerLane<std::byte*> hosts;  ///< Only if Scattered.
};

/// False if the lanes do not all fall, aligned, into one window.
template <class Address>
bool find_pattern(Warp& warp, const Op& op, LaneMask lanes, AccessKind kind, Pattern& pattern) {
  const auto& transfer = op.details_as<Transfer>();
  const Address* const bases = warp.lanes<Address>(transfer.address.base);
  const Address bytes = transfer.bytes();
  const Address leader = bases[first_lane(lanes)];
  Address address = leader + transfer.address.offset;
  if (transfer.address.in_frame || transfer.address.in_block)
    address = leader + displacement_of(warp, transfer.address);
  Space space = transfer.address.space;
  if (space == Space::Generic) {
    space = space_of(address);
    address -= window_of(space);
  }
  const Window window = window_around(warp, op, space, kind, address);
  const uint64_t offset = address - window.start;
  if (window.bytes < bytes || offset > window.bytes - bytes || (address & (bytes - 1)) != 0)
    return false;
  pattern.first = window.host + offset;

  if (window.lane_stride == 0 && lanes == kAllLanes) {
    const unsigned shift = std::countr_zero(bytes);
    Address strays = 0;
    if (bases[1] == leader) {
      for (unsigned lane = 0; lane < kWarpSize; ++lane) strays |= bases[lane] - leader;
      pattern.shape = Pattern::Shape::Uniform;
    } else {
      for (Address lane = 0; lane < kWarpSize; ++lane)
        strays |= bases[lane] - leader - (lane << shift);
      strays |= offset + uint64_t{kWarpSize} * bytes > window.bytes;
      pattern.shape = Pattern::Shape::Consecutive;
    }
    if (strays == 0) return true;
  }

  const uint64_t last = window.bytes - bytes;
  // Each reduction keeps to one width, or GCC 14 does not vectorise the loop.
  Address distances = 0;
  uint64_t signs = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const Address distance = (bases[lane] - leader) & lane_flag<Address>(lanes, lane);
    const uint64_t own = offset + static_cast<std::make_signed_t<Address>>(distance);
    distances |= distance;
    signs |= own | (last - own);
    pattern.hosts[lane] = reinterpret_cast<std::byte*>(reinterpret_cast<uintptr_t>(window.host) +
                                                       own + uint64_t{lane * window.lane_stride});
  }
  pattern.shape = Pattern::Shape::Scattered;
  return (distances & (bytes - 1)) == 0 && signs >> 63 == 0;
}

[[gnu::noinline]] void resolve_lanes(Warp& warp, const Op& op, LaneMask lanes, AccessKind kind,
                                     Pattern& pattern) {
  const auto& transfer = op.details_as<Transfer>();
  pattern.shape = Pattern::Shape::Scattered;
  pattern.hosts = resolve(warp, op, transfer.address.space, kind,
                          addresses_of(warp, transfer.address), lanes, transfer.bytes());
  for (const unsigned lane : each_lane(~lanes))
    pattern.hosts[lane] = pattern.hosts[first_lane(lanes)];
}

using Locator = void (*)(Warp&, const Op&, LaneMask, AccessKind, Pattern&);

void locate(Warp& warp, const Op& op, LaneMask lanes, AccessKind kind, Pattern& pattern) {
  const auto& transfer = op.details_as<Transfer>();
  const Space space = transfer.address.space;
  const bool may_carry_rank = space == Space::Shared && warp.block().launch().cluster.count() > 1;
  if (warp.observer() != nullptr && (space == Space::Generic || may_carry_rank))
    return resolve_lanes(warp, op, lanes, kind, pattern);
  const bool is_found = transfer.address.width == Width::Bits32
                            ? find_pattern<uint32_t>(warp, op, lanes, kind, pattern)
                            : find_pattern<uint64_t>(warp, op, lanes, kind, pattern);
  if (warp.observer() == nullptr) {
    if (!is_found) resolve_lanes(warp, op, lanes, kind, pattern);
    return;
  }
  const PerLane<uint64_t> addresses = addresses_of(warp, transfer.address);
  Access access{space, kind, transfer.bytes(), lanes, addresses};
  if (is_found && pattern.shape != Pattern::Shape::Scattered)
    access.stride = pattern.shape == Pattern::Shape::Uniform ? 0 : access.bytes;
  const LaneMask allowed = lanes & warp.observer()->on_access(warp, op, access);
  if (is_found && allowed == lanes) return;
  pattern.shape = Pattern::Shape::Scattered;
  pattern.hosts.fill(scratch_for(kind));
  resolve_unobserved(warp, op, {space, kind, transfer.bytes(), allowed, addresses},
                     transfer.bytes(), pattern.hosts);
}

// `locate` is the same for every element type, so each instruction set has one copy of it.
[[gnu::flatten, gnu::noinline]] void locate_portable(Warp& warp, const Op& op, LaneMask lanes,
                                                     AccessKind kind, Pattern& pattern) {
  locate(warp, op, lanes, kind, pattern);
}
#ifdef __x86_64__
[[WARPGLASS_AVX2, gnu::flatten, gnu::noinline]] void locate_avx2(Warp& warp, const Op& op,
                                                                 LaneMask lanes, AccessKind kind,
                                                                 Pattern& pattern) {
  locate(warp, op, lanes, kind, pattern);
}
[[WARPGLASS_AVX512, gnu::flatten, gnu::noinline]] void locate_avx512(Warp& warp, const Op& op,
                                                                     LaneMask lanes,
                                                                     AccessKind kind,
                                                                     Pattern& pattern) {
  locate(warp, op, lanes, kind, pattern);
}
#endif

struct LocatedTransfer : Transfer {
  Locator locate = locate_portable;
  AddressOperand barrier;  ///< Of `st.async`.
};

template <class Element, size_t kCount>
void load(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& transfer = op.details_as<LocatedTransfer>();
  Pattern pattern;
  transfer.locate(warp, op, lanes, AccessKind::Load, pattern);
  for (size_t i = 0; i < kCount; ++i) {
    auto* const results = warp.lanes<Register<Element>>(transfer.registers[i]);
    const std::byte* const first = pattern.first + i * sizeof(Element);
    if (pattern.shape == Pattern::Shape::Uniform) {
      write_lanes(results, kAllLanes,
                  [value = read_element<Element>(first)](unsigned) { return value; });
    } else if (pattern.shape == Pattern::Shape::Consecutive) {
      write_lanes(results, kAllLanes, [first](size_t lane) {
        return read_element<Element>(first + lane * kCount * sizeof(Element));
      });
    } else {
      write_lanes(results, lanes, [&](unsigned lane) {
        return read_element<Element>(pattern.hosts[lane] + i * sizeof(Element));
      });
    }
  }
}

template <class Element, size_t kCount>
void store(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& transfer = op.details_as<LocatedTransfer>();
  Pattern pattern;
  transfer.locate(warp, op, lanes, AccessKind::Store, pattern);
  std::array<const Register<Element>*, kCount> values;
  for (size_t i = 0; i < kCount; ++i)
    values[i] = warp.lanes<Register<Element>>(transfer.registers[i]);
  const auto store_lane = [values](std::byte* host, size_t lane) {
    for (size_t i = 0; i < kCount; ++i)
      write_element<Element>(host + i * sizeof(Element), values[i][lane]);
  };
  if (pattern.shape == Pattern::Shape::Uniform) {
    store_lane(pattern.first, kWarpSize - 1);
  } else if (pattern.shape == Pattern::Shape::Consecutive) {
    std::byte* const first = pattern.first;
#pragma GCC ivdep
    for (size_t lane = 0; lane < kWarpSize; ++lane)
      store_lane(first + lane * kCount * sizeof(Element), lane);
  } else {
    for (const unsigned lane : each_lane(lanes)) store_lane(pattern.hosts[lane], lane);
  }
}

/// Ordered accesses, and the shapes that are too rare for a loop of their own.
template <AccessKind kKind>
void transfer_by_lane(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& transfer = op.details_as<Transfer>();
  const uint32_t bytes = transfer.element_bytes;
  const auto hosts = resolve(warp, op, transfer.address.space, kKind,
                             addresses_of(warp, transfer.address), lanes, transfer.bytes());
  for (const unsigned lane : each_lane(lanes)) {
    alignas(16) std::array<std::byte, kMaxAccessBytes> copy;
    std::byte* const packed = transfer.is_ordered ? copy.data() : hosts[lane];
    if (kKind == AccessKind::Load && transfer.is_ordered)
      load_indivisibly(packed, hosts[lane], transfer.bytes());
    for (size_t i = 0; i < transfer.registers.size(); ++i) {
      std::byte* const storage =
          warp.lanes<std::byte>(transfer.registers[i]) + size_t{lane} * std::max(bytes, 4U);
      const std::byte* const element = packed + i * bytes;
      if constexpr (kKind == AccessKind::Store) {
        std::memcpy(packed + i * bytes, storage, bytes);
      } else if (bytes == 1) {
        write_element<uint32_t>(storage, transfer.is_signed ? read_element<int8_t>(element)
                                                            : read_element<uint8_t>(element));
      } else if (bytes == 2) {
        write_element<uint32_t>(storage, transfer.is_signed ? read_element<int16_t>(element)
                                                            : read_element<uint16_t>(element));
      } else {
        std::memcpy(storage, element, bytes);
      }
    }
    if (kKind == AccessKind::Store && transfer.is_ordered)
      store_indivisibly(hosts[lane], packed, transfer.bytes());
  }
}

void store_and_signal(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& transfer = op.details_as<LocatedTransfer>();
  transfer_by_lane<AccessKind::Store>(warp, op, lanes);
  complete_each(warp, op, lanes, transfer.barrier, transfer.bytes());
}

template <class Element, size_t kCount>
Handler handler_for(AccessKind kind) {
  using Unsigned = std::make_unsigned_t<Element>;
  return kind == AccessKind::Load ? for_this_host<load<Element, kCount>>()
                                  : for_this_host<store<Unsigned, kCount>>();
}

/// Null for a rare shape.
Handler vectorised_transfer(const Transfer& transfer, AccessKind kind) {
  const size_t count = transfer.registers.size();
  const bool extends_sign = transfer.is_signed;
  switch (transfer.element_bytes) {
    case 1:
      if (count == 1)
        return extends_sign ? handler_for<int8_t, 1>(kind) : handler_for<uint8_t, 1>(kind);
      return count == 4 && !extends_sign ? handler_for<uint8_t, 4>(kind) : nullptr;
    case 2:
      if (count == 1)
        return extends_sign ? handler_for<int16_t, 1>(kind) : handler_for<uint16_t, 1>(kind);
      return nullptr;
    case 4:
      if (count == 1) return handler_for<uint32_t, 1>(kind);
      return count == 2   ? handler_for<uint32_t, 2>(kind)
             : count == 4 ? handler_for<uint32_t, 4>(kind)
                          : nullptr;
    case 8:
      return count == 1   ? handler_for<uint64_t, 1>(kind)
             : count == 2 ? handler_for<uint64_t, 2>(kind)
                          : nullptr;
    default: return nullptr;
  }
}

template <class Element>
void load_parameter(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& transfer = op.details_as<Transfer>();
  const uint64_t offset = *warp.lanes<uint64_t>(transfer.address.base) + transfer.address.offset;
  const auto value = read_element<Element>(warp.block().launch().parameters.data() + offset);
  write_lanes(warp.lanes<Register<Element>>(transfer.registers[0]), lanes,
              [value](unsigned) { return value; });
}

/// A word of a kernel's parameters that is named outright cannot be amiss, and nothing can change
/// it, so no observer is told. Short kernels make more such loads than any other. Null for the
/// rest.
Handler fixed_parameter_load(const Decoder& decoder, const Transfer& transfer) {
  const ptx::Operand& base = decoder.operand(1).elements.front();
  if (transfer.address.space != Space::Param || !base.is(ptx::Operand::Kind::Variable) ||
      transfer.registers.size() != 1)
    return nullptr;
  const uint64_t offset = decoder.kernel().address_of(base.index) + transfer.address.offset;
  const uint64_t end = decoder.routine().code.parameter_bytes;
  if (offset % transfer.bytes() != 0 || offset >= end || offset + transfer.bytes() > end)
    return nullptr;
  if (transfer.bytes() == sizeof(uint32_t)) return for_this_host<load_parameter<uint32_t>>();
  return transfer.bytes() == sizeof(uint64_t) ? for_this_host<load_parameter<uint64_t>>() : nullptr;
}

Handler decode_transfer(Decoder& decoder, AccessKind kind) {
  const bool loads = kind == AccessKind::Load;
  if (!loads) decoder.take("async");
  LocatedTransfer transfer;
  // Older releases of CUB watch a flag and its 64-bit value through `ld.cg` and `st.cg`.
  const bool is_tagged_value = decoder.instruction().has("cg") && decoder.instruction().has("v2") &&
                               decoder.type() == ptx::Type::U64;
  transfer.is_ordered = take_ordering(decoder) || is_tagged_value;
  take_cache_hints(decoder);
  decoder.take("nc");
  decoder.take_one_of({"v2", "v4", "v8"});
  const Space space = decoder.take_space();
  const Width width = width_of(decoder.type());
  if (width == Width::Predicate || decoder.type() == ptx::Type::None)
    decoder.refuse("it needs a type with a size");
  if (!loads && space == Space::Const) decoder.refuse("constant memory is read-only");

  const size_t count = decoder.instruction().mnemonic->vector_size;
  transfer.element_bytes = ptx::bytes_of(decoder.type());
  transfer.is_signed = ptx::is_signed(decoder.type());
  transfer.address = decoder.address(decoder.operand(loads ? 1 : 0), space);
  transfer.registers = loads ? decoder.destinations(decoder.operand(0), width, count)
                             : decoder.sources(decoder.operand(1), width, count);
#ifdef __x86_64__
  if (vector_path() == VectorPath::Avx2) transfer.locate = locate_avx2;
  if (vector_path() == VectorPath::Avx512) transfer.locate = locate_avx512;
#endif
  // Only global memory is shared between host threads.
  transfer.is_ordered &= window_of(transfer.address.space) == 0;
  if (!loads && decoder.take("mbarrier::complete_tx::bytes")) {
    transfer.barrier = decoder.address(decoder.operand(2), space);
    decoder.set_details(std::move(transfer));
    return store_and_signal;
  }
  Handler quick = loads ? fixed_parameter_load(decoder, transfer) : nullptr;
  if (quick == nullptr && !transfer.is_ordered) quick = vectorised_transfer(transfer, kind);
  decoder.set_details(std::move(transfer));
  if (quick != nullptr) return quick;
  return loads ? transfer_by_lane<AccessKind::Load> : transfer_by_lane<AccessKind::Store>;
}

}  // namespace

Handler decode_load(Decoder& decoder) { return decode_transfer(decoder, AccessKind::Load); }

Handler decode_store(Decoder& decoder) {
  return decoder.take("bulk") ? decode_bulk_store(decoder)
                              : decode_transfer(decoder, AccessKind::Store);
}

}  // namespace warpglass::exec::movement
