// `mbarrier` and the asynchronous copies. A copy is made when it is issued, which is one of the
// orders that PTX allows, so waiting for one has nothing to do.

#include <utility>

#include "exec/arithmetic/arithmetic.h"
#include "exec/block.h"
#include "exec/movement/indivisible.h"
#include "exec/movement/lane_loops.h"
#include "exec/movement/mbarrier.h"
#include "exec/movement/movement.h"

namespace warpglass::exec::movement {
namespace {

using ptx::Space;

enum class Action {
  Init,
  Invalidate,
  Arrive,
  ArriveAndDrop,
  ExpectBytes,
  CompleteBytes,
  Test,
  TestParity
};

/// Its result, if any, is the op's first slot, and its value the last.
struct BarrierOperation {
  AddressOperand address;
  Action action;
  bool value_counts_bytes = false;
};

bool has_left_phase(Mbarrier barrier, Action test, uint64_t state_or_parity) {
  if (test == Action::Test) return barrier.phase != std::bit_cast<Mbarrier>(state_or_parity).phase;
  return ((barrier.phase ^ state_or_parity) & 1) != 0;
}

/// Tells the observer of an instruction's lanes, those that do the same to one mbarrier together.
class Events {
 public:
  Events(Warp& warp, const Op& op) : warp_(warp), op_(op) {}

  void add(const std::byte* barrier, unsigned lane, bool is_phase_over) {
    const bool tests = op_.instruction->effects().tests_mbarrier();
    if (barrier != barrier_ || (tests ? is_phase_over != is_phase_over_ : is_phase_over_)) flush();
    barrier_ = barrier;
    lanes_ |= lane_bit(lane);
    is_phase_over_ = is_phase_over;
  }

  void flush() {
    const LaneMask lanes = std::exchange(lanes_, 0);
    if (lanes == 0 || warp_.observer() == nullptr) return;
    Block& block = warp_.block();
    const auto address = static_cast<uint64_t>(barrier_ - block.shared());
    if (address >= block.shared_end()) return;  // The access was turned away.
    warp_.observer()->on_mbarrier(warp_, op_,
                                  {block, static_cast<uint32_t>(address),
                                   op_.instruction->effects().signal, lanes, is_phase_over_});
  }

 private:
  Warp& warp_;
  const Op& op_;
  const std::byte* barrier_ = nullptr;
  LaneMask lanes_ = 0;
  bool is_phase_over_ = false;
};

void operate_on_barrier(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& operation = op.details_as<BarrierOperation>();
  const bool initialises = operation.action == Action::Init;
  const auto hosts = resolve(warp, op, operation.address.space,
                             initialises ? AccessKind::Store : AccessKind::Atomic,
                             addresses_of(warp, operation.address), lanes, sizeof(Mbarrier));
  Events events(warp, op);
  for (const unsigned lane : each_lane(lanes)) {
    Mbarrier barrier;
    std::memcpy(&barrier, hosts[lane], sizeof barrier);
    const unsigned phase = barrier.phase;
    bool is_over = false;
    const uint64_t value = read_lane(warp, op, op.slot_count - 1, lane);
    switch (operation.action) {
      case Action::Init:
        barrier = {};
        barrier.expected = barrier.pending = value;
        break;
      case Action::Invalidate: barrier = {}; break;
      case Action::ExpectBytes: barrier.pending_bytes += value; break;
      case Action::CompleteBytes: barrier.expect_bytes(-static_cast<int64_t>(value)); break;
      case Action::Arrive:
      case Action::ArriveAndDrop: {
        write_lane(warp, op, 0, lane, std::bit_cast<uint64_t>(barrier));
        const uint32_t arrivals = operation.value_counts_bytes ? 1 : value;
        if (operation.value_counts_bytes) barrier.pending_bytes += value;
        if (operation.action == Action::ArriveAndDrop) barrier.expected -= arrivals;
        barrier.arrive(arrivals);
        break;
      }
      case Action::Test:
      case Action::TestParity: {
        is_over = has_left_phase(barrier, operation.action, value);
        warp.set_predicate(op.slots[0], is_over ? kAllLanes : 0, lane_bit(lane));
        if (!is_over) warp.end_turn();
        break;
      }
    }
    std::memcpy(hosts[lane], &barrier, sizeof barrier);
    const bool is_reset = is_among(operation.action, Action::Init, Action::Invalidate);
    events.add(hosts[lane], lane, is_over || (barrier.phase != phase && !is_reset));
  }
  events.flush();
}

/// `value` is the index of an optional operand that defaults to 1.
Handler bind_barrier(Decoder& decoder, BarrierOperation operation, size_t address) {
  operation.address = decoder.address(decoder.operand(address), decoder.take_space());
  const bool has_value = decoder.operand_count() > address + 1;
  decoder.bind_source(has_value ? decoder.operand(address + 1) : ptx::Operand::of_integer(1),
                      operation.action == Action::Test ? Width::Bits64 : Width::Bits32);
  decoder.set_details(operation);
  return operate_on_barrier;
}

/// The op's one slot is the number of bytes to read, or for a small copy a predicate: read none.
struct Copy {
  AddressOperand to;
  AddressOperand from;
  uint32_t bytes = 0;
  std::optional<AddressOperand> barrier;
  arithmetic::AtomicUpdate update = nullptr;  ///< Of `cp.reduce`,
  uint32_t element_bytes = 0;                 ///< on elements of this size.
};

template <uint32_t kBytes>
void copy_small(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& copy = op.details_as<Copy>();
  PerLane<uint32_t> sizes;
  if (op.widths[0] == Width::Predicate) {
    const LaneMask reading = ~warp.predicate(op, 0);
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      sizes[lane] = lane_flag<uint32_t>(reading, lane) & kBytes;
  } else {
    std::copy_n(warp.lanes<uint32_t>(op.slots[0]), kWarpSize, sizes.begin());
  }
  LaneMask whole = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    whole |= lanewise_detail::kLaneBits[lane] & -static_cast<LaneMask>(sizes[lane] >= kBytes);
  whole &= lanes;
  const PerLane<uint64_t> addresses = addresses_of(warp, copy.from);
  PerLane<std::byte*> sources =
      whole != 0 ? resolve(warp, op, copy.from.space, AccessKind::Load, addresses, whole, kBytes)
                 : PerLane<std::byte*>{};
  for (const unsigned lane : each_lane(lanes & ~whole)) {
    if (sizes[lane] == 0) continue;
    sources[lane] = resolve(warp, op, copy.from.space, AccessKind::Load, addresses, lane_bit(lane),
                            sizes[lane], copy.bytes)[lane];
  }
  const auto targets = resolve(warp, op, copy.to.space, AccessKind::Store,
                               addresses_of(warp, copy.to), lanes, copy.bytes);
  for (const unsigned lane : each_lane(whole)) std::memmove(targets[lane], sources[lane], kBytes);
  for (const unsigned lane : each_lane(lanes & ~whole)) {
    std::fill(std::copy_n(sources[lane], sizes[lane], targets[lane]), targets[lane] + copy.bytes,
              std::byte{0});
  }
}

void reduce_into(std::byte* target, const std::byte* source, const Copy& copy) {
  for (size_t done = 0; done < kWideBytes; done += copy.element_bytes) {
    with_atomic(target + done, copy.element_bytes, [&](auto shared) {
      auto old = shared.load();
      decltype(old) operand;
      std::memcpy(&operand, source + done, sizeof operand);
      while (!shared.compare_exchange_weak(old, copy.update(old, operand, copy.to.space))) {
      }
    });
  }
}

void copy_range(Warp& warp, const Op& op, unsigned lane, uint64_t to, uint64_t from,
                uint64_t bytes) {
  const auto& copy = op.details_as<Copy>();
  if ((to | from) % kWideBytes != 0) {
    warp.fault(FaultKind::MisalignedAddress, op, lane,
               fmt::format("bulk copy from {:#x} to {:#x}, which must be multiples of {}", from, to,
                           kWideBytes));
  }
  const AccessKind kind = copy.update != nullptr ? AccessKind::Atomic : AccessKind::Store;
  if (Observer* const observer = warp.observer()) {
    const std::array<Range, 1> read{{{from, bytes}}};
    const std::array<Range, 1> written{{{to, bytes}}};
    if (!observer->on_range_access(warp, op, {copy.from.space, AccessKind::Load, lane, read}) ||
        !observer->on_range_access(warp, op, {copy.to.space, kind, lane, written}))
      return;
  }
  for (uint64_t done = 0; done < bytes; done += kWideBytes) {
    const std::byte* const source =
        resolve_range(warp, op, copy.from.space, AccessKind::Load, lane, from + done, kWideBytes);
    std::byte* const target =
        resolve_range(warp, op, copy.to.space, kind, lane, to + done, kWideBytes);
    if (copy.update != nullptr) {
      reduce_into(target, source, copy);
    } else {
      std::memmove(target, source, kWideBytes);
    }
  }
}

void copy_bulk(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& copy = op.details_as<Copy>();
  const PerLane<uint64_t> targets = addresses_of(warp, copy.to);
  const PerLane<uint64_t> sources = addresses_of(warp, copy.from);
  for (const unsigned lane : each_lane(lanes)) {
    const uint64_t bytes = read_lane(warp, op, 0, lane);
    if (bytes % kWideBytes != 0) {
      warp.fault(
          FaultKind::MisalignedAddress, op, lane,
          fmt::format("bulk copy of {} bytes, which is no multiple of {}", bytes, kWideBytes));
    }
    copy_range(warp, op, lane, targets[lane], sources[lane], bytes);
    if (!copy.barrier) continue;
    std::byte* const host =
        resolve(warp, op, copy.barrier->space, AccessKind::Atomic,
                addresses_of(warp, *copy.barrier), lane_bit(lane), sizeof(Mbarrier))[lane];
    auto& barrier = *reinterpret_cast<Mbarrier*>(host);
    const unsigned phase = barrier.phase;
    barrier.expect_bytes(-static_cast<int64_t>(bytes));
    Events events(warp, op);
    events.add(host, lane, barrier.phase != phase);
    events.flush();
  }
}

Handler decode_bulk_copy(Decoder& decoder, Copy copy) {
  decoder.take("bulk_group");
  if (decoder.take("mbarrier::complete_tx::bytes"))
    copy.barrier = decoder.address(decoder.operand(3), Space::Shared);
  if (decoder.take("reduce")) {
    copy.update = arithmetic::decode_atomic_update(decoder);
    copy.element_bytes = ptx::bytes_of(decoder.type());
  }
  decoder.bind_source(decoder.operand(2), Width::Bits32);
  decoder.set_details(copy);
  return copy_bulk;
}

}  // namespace

bool would_wait(Warp& warp, const Op& op) {
  if (op.flow == Flow::Gate) return warp.is_held_at(op);
  if (op.handler != operate_on_barrier) return false;
  const auto& operation = op.details_as<BarrierOperation>();
  const LaneMask lanes =
      warp.active_lanes() & (warp.predicate(Slot::in_frame(op.guard)) ^ op.guard_flip);
  const PerLane<uint64_t> addresses = addresses_of(warp, operation.address);
  Block& block = warp.block();
  for (const unsigned lane : each_lane(lanes)) {
    const uint32_t address = addresses[lane];
    if (uint64_t{address} + sizeof(Mbarrier) > block.shared_end()) return false;
    Mbarrier barrier;
    std::memcpy(&barrier, block.shared() + address, sizeof barrier);
    if (has_left_phase(barrier, operation.action, read_lane(warp, op, op.slot_count - 1, lane)))
      return false;
  }
  return lanes != 0;
}

Handler decode_mbarrier(Decoder& decoder) {
  take_ordering(decoder);
  if (decoder.take("pending_count")) {
    return lanewise(
        decoder, [](uint64_t state) -> uint32_t { return std::bit_cast<Mbarrier>(state).pending; });
  }
  if (decoder.take_one_of({"test_wait", "try_wait"})) {
    decoder.bind_destination(decoder.operand(0), Width::Predicate);
    return bind_barrier(decoder,
                        {.action = decoder.take("parity") ? Action::TestParity : Action::Test}, 1);
  }
  if (const auto drops = decoder.take_one_of({"arrive", "arrive_drop"})) {
    decoder.take("noComplete");
    const bool has_result = decoder.instruction().has_destination();
    decoder.bind_destination(has_result ? decoder.operand(0) : ptx::Operand{}, Width::Bits64);
    const Action action = *drops == 1 ? Action::ArriveAndDrop : Action::Arrive;
    return bind_barrier(decoder,
                        {.action = action, .value_counts_bytes = decoder.take("expect_tx")},
                        has_result ? 1 : 0);
  }
  const auto choice = decoder.take_one_of({"init", "inval", "expect_tx", "complete_tx"});
  if (!choice) decoder.refuse();
  constexpr std::array kActions = {Action::Init, Action::Invalidate, Action::ExpectBytes,
                                   Action::CompleteBytes};
  return bind_barrier(decoder, {.action = kActions[*choice]}, 0);
}

Handler decode_copy(Decoder& decoder) {
  if (decoder.take("tensor")) decoder.refuse("Warpglass has no tensor maps");
  if (decoder.take("multicast::cluster")) decoder.refuse("Warpglass has no thread block clusters");
  if (decoder.take_one_of({"commit_group", "wait_group", "wait_all", "prefetch"})) {
    decoder.take_prefixed("");
    return do_nothing;
  }
  decoder.take("async");
  if (decoder.take("mbarrier")) {
    decoder.take("arrive");
    decoder.bind_destination({}, Width::Bits64);
    // Without `.noinc` the barrier first expects one arrival more, which this one then supplies.
    const int64_t arrivals = decoder.take("noinc") ? 1 : 0;
    decoder.set_details(BarrierOperation{decoder.address(decoder.operand(0), decoder.take_space()),
                                         Action::Arrive});
    decoder.bind_source(ptx::Operand::of_integer(arrivals), Width::Bits32);
    return operate_on_barrier;
  }
  const bool has_policy = decoder.instruction().has("L2::cache_hint");
  take_cache_hints(decoder);
  Copy copy;
  copy.to = decoder.address(decoder.operand(0), decoder.take_space());
  copy.from = decoder.address(decoder.operand(1), decoder.take_space());
  if (decoder.take("bulk")) return decode_bulk_copy(decoder, copy);

  copy.bytes = decoder.literal(2);
  if (copy.bytes != 4 && copy.bytes != 8 && copy.bytes != 16)
    decoder.refuse("it copies 4, 8 or 16 bytes");
  const ptx::Operand& size =
      decoder.operand(decoder.operand_count() > (has_policy ? 4 : 3) ? 3 : 2);
  const bool is_predicate = decoder.width_of(size, Width::Bits32) == Width::Predicate;
  decoder.bind_source(size, is_predicate ? Width::Predicate : Width::Bits32);
  decoder.set_details(copy);
  return copy.bytes == 4 ? copy_small<4> : copy.bytes == 8 ? copy_small<8> : copy_small<16>;
}

}  // namespace warpglass::exec::movement
