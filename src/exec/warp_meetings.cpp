// Lanes that wait for each other, at a warp's `*.sync` instructions and at the block's barriers.

#include <algorithm>
#include <cstring>

#include "exec/barrier.h"
#include "exec/block.h"
#include "exec/warp.h"

namespace warpglass::exec {
namespace {

void copy_lanes(std::byte* to, const std::byte* from, Width width, LaneMask lanes,
                LaneMask flip = 0) {
  if (width == Width::Predicate) {
    auto& bits = *reinterpret_cast<LaneMask*>(to);
    bits = (bits & ~lanes) | ((*reinterpret_cast<const LaneMask*>(from) ^ flip) & lanes);
    return;
  }
  const size_t bytes = lane_bytes(width);
  for (const unsigned lane : each_lane(lanes))
    std::memcpy(to + lane * bytes, from + lane * bytes, bytes);
}

template <class T>
T value_in(const Path& path, Slot slot, unsigned lane) {
  return reinterpret_cast<const T*>(slot.locate(path.frame->registers.data()))[lane];
}

/// Since Volta, lanes also meet at different instructions of the same kind.
bool can_meet(const Path& path, const Op& op) {
  if (path.state != Path::State::AtCollective) return false;
  return op.aligned ? path.op == &op : path.op->instruction->mnemonic == op.instruction->mnemonic;
}

}  // namespace

LaneMask Warp::members_of(const Path& path, unsigned lane) const {
  return (value_in<uint32_t>(path, path.op->members, lane) | lane_bit(lane)) & live_;
}

bool Warp::has_all_members(const Op& op, LaneMask lanes) const {
  if (lanes == live_) return true;
  LaneMask wanted = 0;
  for (const unsigned lane : each_lane(lanes)) wanted |= this->lanes<uint32_t>(op.members)[lane];
  return (wanted & live_ & ~lanes) == 0;
}

void Warp::resolve_collectives() {
  for (size_t i = 0; i < paths_.size();) {
    const bool resolved =
        paths_[i].state == Path::State::AtCollective && resolve_collective(*paths_[i].op);
    i = resolved ? 0 : i + 1;
  }
}

/// Runs the groups of lanes that wait at such an instruction, name each other and are complete.
bool Warp::resolve_collective(const Op& op) {
  PerLane<LaneMask> members{};
  LaneMask waiting = 0;
  for (const Path& path : paths_) {
    if (!can_meet(path, op)) continue;
    waiting |= path.lanes;
    for (const unsigned lane : each_lane(path.lanes)) members[lane] = members_of(path, lane);
  }
  LaneMask complete = 0;
  while (waiting != 0) {
    const LaneMask group = members[first_lane(waiting)];
    LaneMask agreeing = 0;
    for (const unsigned lane : each_lane(waiting))
      agreeing |= members[lane] == group ? lane_bit(lane) : 0;
    if (agreeing == group) complete |= group;
    waiting &= ~agreeing;
  }
  if (complete != 0) release_lanes(op, complete);
  return complete != 0;
}

/// No lane can run, and some wait for lanes that wait elsewhere. PTX leaves that undefined, but
/// programs that do it tend to work on the hardware, so the earliest lanes go ahead alone.
bool Warp::break_stalemate() {
  const Path* earliest = nullptr;
  for (const Path& path : paths_) {
    if (path.state != Path::State::AtCollective) continue;
    if (earliest == nullptr || path.op->position < earliest->op->position) earliest = &path;
  }
  if (earliest != nullptr) release_lanes(*earliest->op, earliest->lanes);
  return earliest != nullptr;
}

void Warp::release_lanes(const Op& op, LaneMask lanes) {
  std::vector<Path> parties;
  for (Path& path : paths_) {
    if ((path.lanes & lanes) == 0) continue;
    parties.push_back({path.frame, path.op, path.lanes & lanes});
    path.lanes &= ~lanes;
  }
  std::erase_if(paths_, [](const Path& path) { return path.lanes == 0; });

  active_ = lanes;
  enter(*parties.front().frame);
  if (observer_ != nullptr) observer_->on_lanes_meet(*this, *parties.front().op, lanes);
  if (parties.size() > 1 && !op.aligned) {
    run_collective(parties, lanes);
  } else {
    for (const Path& party : parties) {
      enter(*party.frame);
      party.op->handler(*this, *party.op, party.lanes);
    }
  }
  for (const Path& party : parties) {
    enter(*party.frame);
    if (observer_ != nullptr) observer_->after_instruction(*this, *party.op, party.lanes);
    add_path({party.frame, party.op + 1, party.lanes});
  }
}

/// Each party has its own operands, so they are gathered into one set for the handler.
void Warp::run_collective(const std::vector<Path>& parties, LaneMask lanes) {
  constexpr uint32_t kStride = slot_bytes(Width::Bits64);
  alignas(64) std::array<std::byte, kStride*(Op::kMaxSlots + 1)> staging{};
  Op staged = *parties.front().op;
  staged.negated_slots = 0;
  staged.members = Slot::in_frame(kStride * Op::kMaxSlots);
  for (size_t i = 0; i < staged.slot_count; ++i) staged.slots[i] = Slot::in_frame(kStride * i);

  for (const Path& party : parties) {
    std::byte* const registers = party.frame->registers.data();
    const Op& op = *party.op;
    copy_lanes(staged.members.locate(staging.data()), op.members.locate(registers), Width::Bits32,
               party.lanes);
    for (size_t i = op.destination_count; i < op.slot_count; ++i) {
      copy_lanes(&staging[kStride * i], op.slots[i].locate(registers), op.widths[i], party.lanes,
                 -LaneMask{op.negated_slots >> i & 1U});
    }
  }
  registers_ = staging.data();
  staged.handler(*this, staged, lanes);
  for (const Path& party : parties) {
    enter(*party.frame);
    const Op& op = *party.op;
    for (size_t i = 0; i < op.destination_count; ++i) {
      copy_lanes(op.slots[i].locate(registers_), &staging[kStride * i], op.widths[i], party.lanes);
    }
  }
}

/// Every live lane waits at a barrier instruction. True unless they only announce their arrival.
bool Warp::arrive_at_barrier() {
  const auto number_of = [](const Path& path) {
    return value_in<uint32_t>(path, path.op->details_as<BarrierDetails>().number,
                              first_lane(path.lanes));
  };
  const Path first = paths_.front();
  const Op& op = *first.op;
  const auto& details = op.details_as<BarrierDetails>();
  const uint32_t number = number_of(first);
  const auto threads = value_in<uint32_t>(first, details.threads, first_lane(first.lanes));
  if (number >= Block::kBarriers || threads % kWarpSize != 0) {
    fault(FaultKind::IllegalInstruction, op, first_lane(first.lanes),
          fmt::format("barrier {} for {} threads: a block has {} barriers, which count whole warps",
                      number, threads, Block::kBarriers));
  }
  Block::Barrier& barrier = block_->barriers_[number];
  barrier_lanes_ = 0;
  for (const Path& path : paths_) {
    if (paths_.size() > 1 && (path.op->flow == Flow::Gate || number_of(path) != number)) continue;
    barrier_lanes_ |= path.lanes;
    if (!path.op->details_as<BarrierDetails>().reduces()) continue;
    enter(*path.frame);
    barrier.true_count += std::popcount(predicate(*path.op, 1) & path.lanes);
    barrier.thread_count += std::popcount(path.lanes);
  }
  enter(*first.frame);
  if (observer_ != nullptr) observer_->on_barrier_arrival(*this, op, number);

  const uint32_t warp_bit = 1U << index_;
  const bool waits = details.kind != BarrierDetails::Kind::Arrive;
  barrier.arrived |= warp_bit;
  ++barrier.arrivals;
  barrier.expected_arrivals = threads / kWarpSize;
  if (waits) {
    barrier.waiting |= warp_bit;
    block_->stuck_warps_ |= warp_bit;
    at_barrier_ = true;
  } else {
    leave_barrier(0, 0);
  }
  block_->release_if_complete(number);
  return waits;
}

void Warp::leave_barrier(uint32_t true_count, uint32_t thread_count) {
  using Kind = BarrierDetails::Kind;
  at_barrier_ = false;
  catch_up_rank_ = 0;
  for (Path& path : paths_) {
    if ((path.lanes & barrier_lanes_) == 0) continue;
    const Op& op = *path.op++;
    path.state = Path::State::Ready;
    if (!op.details_as<BarrierDetails>().reduces()) continue;
    const Kind kind = op.details_as<BarrierDetails>().kind;
    enter(*path.frame);
    if (kind == Kind::Count) {
      for (const unsigned lane : each_lane(path.lanes))
        lanes<uint32_t>(op.slots[0])[lane] = true_count;
    } else {
      const bool holds = kind == Kind::All ? true_count == thread_count : true_count != 0;
      set_predicate(op.slots[0], holds ? kAllLanes : 0, path.lanes);
    }
  }
}

}  // namespace warpglass::exec
