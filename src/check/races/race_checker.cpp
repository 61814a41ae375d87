// How barriers, fences and flags order a block's accesses.

#include "check/races/race_checker.h"

#include "exec/address_map.h"
#include "exec/barrier.h"

namespace warpglass::check {

using exec::AccessKind;
using exec::LaneMask;

RaceChecker::RaceChecker(const LaunchContext& context, Timeline& timeline, unsigned lockstep_lanes)
    : context_(context),
      timeline_(timeline),
      lockstep_lanes_(lockstep_lanes),
      order_(context.warps_per_block()),
      shared_(context.shared_bytes()),
      flights_(context.warps_per_block()) {}

void RaceChecker::on_block_start(exec::Block& block) {
  order_.start(timeline_.current().first_block + block.index());
  barriers_passed_ = {};
  shared_flags_.clear();
  mbarriers_.clear();
  for (std::vector<Flight>& flights : flights_) flights.clear();
}

std::unordered_map<uint64_t, Flag>& RaceChecker::flags_of(const ValidAccess& access) {
  return access.shadow != nullptr ? timeline_.flags : shared_flags_;
}

void RaceChecker::acquire_flags(const exec::Warp& warp, const ValidAccess& access,
                                const Semantics& semantics) {
  const auto& flags = flags_of(access);
  if (flags.empty()) return;
  uint64_t previous = UINT64_MAX;
  for (const unsigned lane : exec::each_lane(access.lanes)) {
    if (std::exchange(previous, access.addresses[lane]) == access.addresses[lane]) continue;
    const auto found = flags.find(access.addresses[lane]);
    if (found == flags.end()) continue;
    const Flag& flag = found->second;
    VectorClock clock = semantics.scope == Scope::Device ? flag.released.to_device : VectorClock{};
    if (flag.block == order_.serial()) clock.join(flag.released.to_block);
    semantics.acquires ? order_.acquire(warp.index(), clock) : order_.observe(warp.index(), clock);
  }
}

void RaceChecker::release_flags(const exec::Warp& warp, const ValidAccess& access,
                                const Semantics& semantics) {
  Released released = order_.fenced(warp.index());
  if (semantics.releases)
    released.to_block = released.to_device = order_.snapshot(warp, access.lanes);
  if (semantics.scope == Scope::Block) released.to_device = {};
  // An atomic update adds to what earlier writers released; a store replaces it.
  const bool replaces = access.kind == AccessKind::Store;
  auto& flags = flags_of(access);
  if (released.is_empty() && (!replaces || flags.empty())) return;
  uint64_t previous = UINT64_MAX;
  for (const unsigned lane : exec::each_lane(access.lanes)) {
    if (std::exchange(previous, access.addresses[lane]) == access.addresses[lane]) continue;
    if (replaces) flags.erase(previous);
    if (released.is_empty()) continue;
    Flag& flag = flags[previous];
    if (std::exchange(flag.block, order_.serial()) != order_.serial()) flag.released.to_block = {};
    flag.released.to_block.join(released.to_block);
    flag.released.to_device.join(released.to_device);
  }
}

/// A relaxed flag publishes no data, but still shows that its block has finished reading. In-place
/// algorithms with look-back, Thrust's among them, rely on that.
void RaceChecker::relay_barriers(const ValidAccess& access) {
  auto& passed = timeline_.barriers_passed;
  if (access.kind == AccessKind::Store) {
    if (order_.barrier_time() == 0) return;
    barriers_passed_.join(VectorClock::of_block(order_.serial(), order_.barrier_time()));
    passed[access.addresses[exec::first_lane(access.lanes)]] = barriers_passed_;
  } else if (access.kind == AccessKind::Load && !passed.empty()) {
    for (const unsigned lane : exec::each_lane(access.lanes)) {
      const auto found = passed.find(access.addresses[lane]);
      if (found != passed.end()) barriers_passed_.join(found->second);
    }
  }
}

void RaceChecker::on_access(exec::Warp& warp, const exec::Op& op, const ValidAccess& access) {
  if (access.shadow == nullptr && access.space != ptx::Space::Shared) return;
  const Semantics& semantics = context_.sites[access.site].semantics;
  const bool is_mbarrier =
      op.instruction->effects().addresses.mbarrier &&
      (op.instruction->effects().kind == ptx::Class::Mbarrier ||
       (access.kind == AccessKind::Atomic && access.bytes == sizeof(uint64_t)));
  if (is_mbarrier) {
    for (const unsigned lane : exec::each_lane(access.lanes)) {
      if (touched_mbarriers_.empty() ||
          touched_mbarriers_.back().second != access.addresses[lane]) {
        touched_mbarriers_.emplace_back(0, access.addresses[lane]);
      }
      touched_mbarriers_.back().first |= exec::lane_bit(lane);
    }
  }
  const bool is_flag = semantics.scope != Scope::None && !is_mbarrier;
  if (is_flag && access.kind != AccessKind::Store) acquire_flags(warp, access, semantics);
  if (is_flag && access.shadow != nullptr && access.lanes != 0) relay_barriers(access);
  record(warp, op, access, semantics);
  if (is_flag && semantics.writes()) release_flags(warp, access, semantics);
  if (semantics.is_asynchronous) launch_flights(warp, access);
}

void RaceChecker::after_instruction(exec::Warp& warp, const exec::Op& op, LaneMask lanes) {
  const ptx::Instruction& instruction = *op.instruction;
  const ptx::Effects& effects = instruction.effects();
  if (effects.kind == ptx::Class::Fence && effects.proxy == ptx::Proxy::Generic)
    order_.fence(warp, lanes, scope_of(instruction));
  follow_copy_groups(warp, instruction, lanes);
  bulk_lane_.reset();
  if (!touched_mbarriers_.empty()) follow_mbarriers(warp, op);
}

void RaceChecker::on_lanes_meet(const exec::Warp& warp, const exec::PerLane<LaneMask>& masks,
                                LaneMask lanes) {
  // Several groups may meet at once, each with its own mask.
  while (lanes != 0) {
    const unsigned first = exec::first_lane(lanes);
    const LaneMask group = (masks[first] | exec::lane_bit(first)) & lanes;
    order_.synchronise_lanes(warp, group);
    lanes &= ~group;
  }
}

void RaceChecker::on_barrier_arrival(const exec::Warp& warp, const exec::Op& op, unsigned barrier) {
  const auto& details = op.details_as<exec::BarrierDetails>();
  const uint32_t threads =
      warp.lanes<uint32_t>(details.threads)[exec::first_lane(warp.paths().front().lanes)];
  is_partial_barrier_[barrier] = threads != 0;
  if (is_partial_barrier_[barrier]) order_.arrive(warp, barrier);
}

void RaceChecker::on_barrier_release(unsigned barrier, uint32_t waiting_warps) {
  is_partial_barrier_[barrier] ? order_.release_barrier(barrier, waiting_warps)
                               : order_.synchronise_block();
}

}  // namespace warpglass::check
