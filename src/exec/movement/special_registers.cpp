#include "exec/movement/special_registers.h"

#include <chrono>

#include "exec/address_map.h"
#include "exec/block.h"
#include "exec/kernel.h"
#include "exec/movement/lane_loops.h"
#include "exec/movement/movement.h"

namespace warpglass::exec::movement {
namespace {

using ptx::Special;

Nanoseconds host_time() {
  return Nanoseconds(
      std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now().time_since_epoch())
          .count());
}

Cycles clock_of(Warp& warp) {
  if (warp.observer() != nullptr) {
    if (const auto simulated = warp.observer()->clock(warp)) return *simulated;
  }
  return Cycles(static_cast<int64_t>(host_time().count() *
                                     warp.block().launch().machine.clock.count() / 1e3));
}

uint64_t timer_of(Warp& warp) {
  return static_cast<uint64_t>(
      duration_of(clock_of(warp), warp.block().launch().machine.clock).count());
}

const ptx::Operand& register_of(const Op& op) { return op.instruction->operands[1]; }

uint64_t value_for_warp(Warp& warp, Special special, size_t axis) {
  const Block& block = warp.block();
  const Dim3& cluster = block.launch().cluster;
  switch (special) {
    case Special::Ctaid: return axis < 3 ? block.position()[axis] : 0;
    case Special::Clusterid: return axis < 3 ? block.position()[axis] / cluster[axis] : 0;
    case Special::ClusterCtaid: return axis < 3 ? block.position()[axis] % cluster[axis] : 0;
    case Special::ClusterCtarank: return block.rank();
    case Special::Warpid: return block.slot() * block.warp_count() + warp.index();
    case Special::Smid: return block.unit();
    case Special::Clock:
    case Special::Clock64: return clock_of(warp).count();
    case Special::ClockHi: return clock_of(warp).count() >> 32;
    case Special::Globaltimer:
    case Special::GlobaltimerLo: return timer_of(warp);
    case Special::GlobaltimerHi: return timer_of(warp) >> 32;
    default: return *value_for_launch(block.launch(), special, axis);
  }
}

void read_uniform(Warp& warp, const Op& op, LaneMask lanes) {
  broadcast(warp, op, lanes,
            value_for_warp(warp, static_cast<Special>(register_of(op).index), op.offset));
}

void read_thread_id(Warp& warp, const Op& op, LaneMask lanes) {
  const uint32_t* const ids = warp.block().thread_ids(warp.index(), op.offset);
  write_lanes(warp.lanes<uint32_t>(op.slots[0]), lanes, [ids](unsigned lane) { return ids[lane]; });
}

void read_lane_register(Warp& warp, const Op& op, LaneMask lanes) {
  const auto special = static_cast<Special>(register_of(op).index);
  for (const unsigned lane : each_lane(lanes))
    write_lane(warp, op, 0, lane, *value_for_lane(special, lane));
}

}  // namespace

std::optional<uint32_t> value_for_lane(Special special, unsigned lane) {
  const LaneMask below = lane_bit(lane) - 1;
  switch (special) {
    case Special::Laneid: return lane;
    case Special::LanemaskEq: return lane_bit(lane);
    case Special::LanemaskLt: return below;
    case Special::LanemaskLe: return below | lane_bit(lane);
    case Special::LanemaskGe: return ~below;
    case Special::LanemaskGt: return ~below & ~lane_bit(lane);
    default: return std::nullopt;
  }
}

std::optional<uint64_t> value_for_launch(const Launch& launch, Special special, size_t axis) {
  constexpr uint64_t kSharedGranule = 128;
  const uint64_t shared =
      round_up((launch.kernel->static_shared() + launch.dynamic_shared).count(), kSharedGranule);
  switch (special) {
    case Special::Ntid: return axis < 3 ? launch.block[axis] : 0;
    case Special::Nctaid: return axis < 3 ? launch.grid[axis] : 0;
    case Special::Nclusterid: return axis < 3 ? launch.clusters()[axis] : 0;
    case Special::Nwarpid: return launch.machine.warps_per_unit;
    case Special::Nsmid: return launch.machine.units;
    case Special::Gridid: return launch.id;
    case Special::Envreg: return launch.environment[axis % launch.environment.size()];
    case Special::TotalSmemSize: return shared;
    case Special::AggrSmemSize: return shared + kReservedSharedBytes;
    case Special::DynamicSmemSize: return launch.dynamic_shared.count();
    case Special::ReservedSmemOffsetEnd:
    case Special::ReservedSmemOffsetCap: return kReservedSharedBytes;
    case Special::ClusterNctaid: return axis < 3 ? launch.cluster[axis] : 0;
    case Special::ClusterNctarank: return launch.cluster.count();
    case Special::IsExplicitCluster: return launch.has_explicit_cluster ? 1 : 0;
    case Special::ReservedSmemOffsetBegin:
    case Special::ReservedSmemOffset:
    case Special::CurrentGraphExec:
    case Special::Pm: return 0;
    default: return std::nullopt;
  }
}

Handler decode_special_register(Decoder& decoder) {
  const ptx::Operand& source = decoder.operand(1);
  const auto special = static_cast<Special>(source.index);
  const Width width = width_of(decoder.type());
  decoder.bind_destination(decoder.operand(0), width);
  decoder.op().offset = source.value;
  if (width == Width::Predicate && special == Special::IsExplicitCluster) {
    return [](Warp& warp, const Op& op, LaneMask lanes) {
      const bool is_explicit = warp.block().launch().has_explicit_cluster;
      warp.set_predicate(op.slots[0], is_explicit ? kAllLanes : 0, lanes);
    };
  }
  if (width != Width::Bits32 && (width != Width::Bits64 || special == Special::Tid)) {
    decoder.refuse("its type does not suit the special register");
  }
  if (special == Special::Tid) {
    if (source.value >= 3) decoder.refuse("%tid has three dimensions");
    return for_this_host<read_thread_id>();
  }
  return value_for_lane(special, 0) ? read_lane_register : for_this_host<read_uniform>();
}

}  // namespace warpglass::exec::movement
