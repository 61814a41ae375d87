// The executor makes an asynchronous copy at once. Here it stays in flight until it is waited for.

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "check/races/race_checker.h"
#include "exec/movement/mbarrier.h"

namespace warpglass::check {
namespace {

using exec::kWarpSize;
using exec::LaneMask;

/// Moves the elements for which `matches` holds to the end of `to`.
template <class Element, class Matches>
void move_if(std::vector<Element>& from, std::vector<Element>& to, Matches matches) {
  std::ranges::copy_if(from, std::back_inserter(to), matches);
  std::erase_if(from, matches);
}

}  // namespace

void RaceChecker::launch_flights(const exec::Warp& warp, const ValidAccess& access) {
  for (const unsigned lane : exec::each_lane(access.lanes)) {
    flights_[warp.index()].push_back({static_cast<uint32_t>(access.addresses[lane]), access.bytes,
                                      warp.index() * kWarpSize + bulk_lane_.value_or(lane),
                                      order_.now(), bulk_lane_.has_value()});
  }
  order_.tick();
}

void RaceChecker::land(const Flight& flight, Time time) {
  for (ZeroedArray<Stamp>* stamps :
       {&shared_.writes, &shared_.first_others, &shared_.second_others}) {
    for (Stamp& stamp :
         std::span(stamps->data() + flight.address / kWordBytes, flight.bytes / kWordBytes)) {
      if (stamp.time == Stamp::kInFlight && stamp.thread == flight.thread) stamp.time = time;
    }
  }
}

void RaceChecker::follow_copy_groups(const exec::Warp& warp, const ptx::Instruction& instruction,
                                     LaneMask lanes) {
  const ptx::Effects& effects = instruction.effects();
  const bool commits = effects.kind == ptx::Class::Commit;
  const bool waits_for_all = effects.kind == ptx::Class::AwaitAll;
  if (!commits && !waits_for_all && effects.kind != ptx::Class::AwaitGroup) return;
  const auto is_meant = [&,
                         is_bulk = effects.group == ptx::Group::BulkCopies](const Flight& flight) {
    return flight.is_bulk == is_bulk && exec::has_lane(lanes, flight.thread % kWarpSize);
  };
  std::vector<Flight>& flights = flights_[warp.index()];
  if (commits) {
    for (Flight& flight : flights) flight.age += is_meant(flight) ? 1 : 0;
    return;
  }
  const int64_t groups_left =
      waits_for_all || instruction.operands.empty() ? -1 : instruction.operands[0].value;
  std::erase_if(flights, [&](const Flight& flight) {
    const bool is_done = is_meant(flight) && flight.age > groups_left;
    if (is_done) land(flight, order_.now());
    return is_done;
  });
}

void RaceChecker::follow_mbarriers(exec::Warp& warp, const exec::Op& op) {
  const ptx::Effects& effects = op.instruction->effects();
  for (const auto& [lanes, address] : std::exchange(touched_mbarriers_, {})) {
    Mbarrier& barrier = mbarriers_[address];
    if (effects.signal == ptx::Signal::Initialise) {
      barrier = {};
    } else if (effects.kind == ptx::Class::Copy ||
               effects.signal == ptx::Signal::ArriveAfterCopies) {
      move_if(flights_[warp.index()], barrier.arriving_flights,
              [&, lanes = lanes, is_bulk = effects.is_bulk](const Flight& flight) {
                const bool is_own = exec::has_lane(lanes, flight.thread % kWarpSize);
                return flight.is_bulk == is_bulk && (is_bulk ? flight.age == 0 : is_own);
              });
    } else if (effects.signal == ptx::Signal::Arrive) {
      barrier.arrived.join(order_.snapshot(warp, lanes));
    }

    exec::movement::Mbarrier state{};
    std::memcpy(&state, warp.block().shared() + address, sizeof state);
    if (std::exchange(barrier.phase, static_cast<unsigned>(state.phase)) != state.phase) {
      barrier.completed = barrier.arrived;
      move_if(barrier.arriving_flights, barrier.completed_flights,
              [](const Flight&) { return true; });
    }

    if (!effects.tests_mbarrier() || (warp.predicate(op.slots[0]) & lanes) == 0) continue;
    // Whoever sees the phase end may use what was copied, as if its issuer had made and released
    // it.
    std::map<unsigned, exec::PerLane<Time>> issuers;
    for (const Flight& flight : std::exchange(barrier.completed_flights, {})) {
      land(flight, flight.issued);
      Time& time = issuers[flight.thread / kWarpSize][flight.thread % kWarpSize];
      time = std::max(time, flight.issued + 1);
    }
    for (const auto& [issuer, times] : issuers)
      barrier.completed.join(VectorClock::of_lanes(order_.serial(), issuer, times.data()));
    barrier.arrived.join(barrier.completed);
    order_.acquire(warp.index(), barrier.completed);
  }
}

}  // namespace warpglass::check
