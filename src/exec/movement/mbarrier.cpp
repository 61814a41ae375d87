// `mbarrier`, and what other instructions do to one.

#include "exec/movement/mbarrier.h"

#include <utility>

#include "exec/movement/bulk.h"
#include "exec/movement/lane_loops.h"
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

/// An address, shared or generic, has the rank and the offset in its lower half.
Block::SharedPlace place_of(Warp& warp, const Op& op, uint64_t address) {
  return warp.block().locate_shared(static_cast<uint32_t>(address),
                                    op.instruction->effects().reaches_cluster);
}

/// Tells the observer of an instruction's lanes, those that do the same to one mbarrier together.
class Events {
 public:
  Events(Warp& warp, const Op& op)
      : warp_(warp), op_(op), tests_(op.instruction->effects().tests_mbarrier()) {}

  void add(uint64_t address, const std::byte* host, unsigned lane, bool is_phase_over) {
    if (is_phase_over && !tests_) warp_.block().note_signal();
    if (warp_.observer() == nullptr) return;
    if (host != host_ || (tests_ ? is_phase_over != is_phase_over_ : is_phase_over_)) flush();
    address_ = address;
    host_ = host;
    lanes_ |= lane_bit(lane);
    is_phase_over_ = is_phase_over;
  }

  void flush() {
    const LaneMask lanes = std::exchange(lanes_, 0);
    if (lanes == 0) return;
    const auto [owner, offset] = place_of(warp_, op_, address_);
    if (offset >= owner.shared_end() || host_ != owner.shared() + offset) return;  // Turned away.
    warp_.observer()->on_mbarrier(warp_, op_,
                                  {owner, static_cast<uint32_t>(offset),
                                   op_.instruction->effects().signal, lanes, is_phase_over_});
  }

 private:
  Warp& warp_;
  const Op& op_;
  const bool tests_;
  uint64_t address_ = 0;
  const std::byte* host_ = nullptr;
  LaneMask lanes_ = 0;
  bool is_phase_over_ = false;
};

void complete(Warp& warp, const Op& op, LaneMask lanes, Space space,
              const PerLane<uint64_t>& addresses, uint64_t bytes) {
  const auto hosts =
      resolve(warp, op, space, AccessKind::Atomic, addresses, lanes, sizeof(Mbarrier));
  Events events(warp, op);
  for (const unsigned lane : each_lane(lanes)) {
    auto& barrier = *reinterpret_cast<Mbarrier*>(hosts[lane]);
    const unsigned phase = barrier.phase;
    barrier.expect_bytes(-static_cast<int64_t>(bytes));
    events.add(addresses[lane], hosts[lane], lane, barrier.phase != phase);
  }
  events.flush();
}

void operate_on_barrier(Warp& warp, const Op& op, LaneMask lanes) {
  const auto& operation = op.details_as<BarrierOperation>();
  const bool initialises = operation.action == Action::Init;
  const PerLane<uint64_t> addresses = addresses_of(warp, operation.address);
  const auto hosts = resolve(warp, op, operation.address.space,
                             initialises ? AccessKind::Store : AccessKind::Atomic, addresses, lanes,
                             sizeof(Mbarrier));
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
    events.add(addresses[lane], hosts[lane], lane,
               is_over || (barrier.phase != phase && !is_reset));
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

}  // namespace

void complete_bytes(Warp& warp, const Op& op, unsigned lane, Space space, uint64_t address,
                    uint64_t bytes) {
  PerLane<uint64_t> addresses{};
  addresses[lane] = address;
  complete(warp, op, lane_bit(lane), space, addresses, bytes);
}

void complete_each(Warp& warp, const Op& op, LaneMask lanes, const AddressOperand& barrier,
                   uint64_t bytes) {
  complete(warp, op, lanes, barrier.space, addresses_of(warp, barrier), bytes);
}

bool would_wait(Warp& warp, const Op& op) {
  if (op.flow == Flow::Gate) return warp.is_held_at(op);
  if (op.handler != operate_on_barrier || !op.instruction->effects().tests_mbarrier()) return false;
  const auto& operation = op.details_as<BarrierOperation>();
  const LaneMask lanes =
      warp.active_lanes() & (warp.predicate(Slot::in_frame(op.guard)) ^ op.guard_flip);
  const PerLane<uint64_t> addresses = addresses_of(warp, operation.address);
  for (const unsigned lane : each_lane(lanes)) {
    const auto [owner, offset] = place_of(warp, op, addresses[lane]);
    if (offset + sizeof(Mbarrier) > owner.shared_end()) return false;
    Mbarrier barrier;
    std::memcpy(&barrier, owner.shared() + offset, sizeof barrier);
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

Handler decode_arrival_after_copies(Decoder& decoder) {
  decoder.take("arrive");
  decoder.bind_destination({}, Width::Bits64);
  // Without `.noinc` the barrier first expects one arrival more, which this one then supplies.
  const int64_t arrivals = decoder.take("noinc") ? 1 : 0;
  decoder.set_details(
      BarrierOperation{decoder.address(decoder.operand(0), decoder.take_space()), Action::Arrive});
  decoder.bind_source(ptx::Operand::of_integer(arrivals), Width::Bits32);
  return operate_on_barrier;
}

}  // namespace warpglass::exec::movement
