// How barriers, fences and flags order a block's accesses.

#include "check/races/race_checker.h"

#include <unordered_set>

#include "check/transactions/transaction.h"
#include "exec/barrier.h"

namespace warpglass::check {

using exec::AccessKind;
using exec::LaneMask;
using ptx::Class;

namespace {

constexpr size_t kMostQuietAccesses = 1 << 15;

/// A gather's lines are far apart, and the host's caches miss them all. This overlaps the misses.
void prefetch_lines(AllocationHistory& history, const Runs& runs) {
  for (const Run& run : runs) {
    const Line* line = history.place_of(history.index_of(run.address));
    __builtin_prefetch(&line->written);
    __builtin_prefetch(&line->epoch);
  }
}

/// The blocks of a launch that have let the next one start.
struct Triggers {
  std::unordered_set<BlockSerial> blocks;
};

}  // namespace

RaceChecker::RaceChecker(LaunchContext& context)
    : context_(context),
      launch_(context.order),
      peers_(context.shared<Peers<RaceChecker>>()),
      runtime_(dynamic_cast<ParentRuntime*>(context.launch.runtime)),
      order_(context.warps_per_block()),
      warps_(context.warps_per_block()),
      shared_(context.shared_bytes()) {}

void RaceChecker::on_block_start(exec::Block& block) {
  if (std::exchange(block_, &block) != &block) peers_.add(block, *this);
  const auto serial = static_cast<BlockSerial>(launch_.work().first_block + block.index());
  order_.start(serial, launch_.after().released());
  if (context_.transaction == nullptr) launch_.open(serial);
  ++shared_epoch_;
  forget_shared_accesses();
  shared_.flags.clear();
  for (WarpState& warp : warps_) {
    warp.copies.clear();
    warp.bulk_copies.clear();
    warp.products = 0;
    warp.shuffle = {};
  }
  for (auto& arrivals : arrivals_) arrivals.reset();
  barriers_passed_ = {};
  last_release_ = 0;
  if (!mbarriers_.empty()) mbarriers_.clear();
  has_exited_ = false;
  cluster_arrived_.reset();
  cluster_completed_.reset();
  before_arrivals_ = before_last_phase_ = before_exit_ = before_tensor_maps_ = {};
}

void RaceChecker::forget_shared_accesses() {
  shared_.forget_before(shared_epoch_);
  quiet_accesses_.clear();
  is_quiet_ = !context_.has_clusters() && !context_.code.has_asynchronous_accesses;
}

bool RaceChecker::keeps_quiet(const Probe& probe) {
  const Semantics& semantics = probe.semantics;
  const Class kind = probe.op.instruction->kind();
  const bool is_read = kind == Class::Load && !semantics.writes() && semantics.is_weak() &&
                       probe.access->speculation == nullptr;
  const bool is_update = kind == Class::Atomic && semantics.strength == Strength::Strong &&
                         !semantics.releases && !order_.has_fenced() && shared_.flags.empty();
  if (quiet_accesses_.empty()) are_quiet_updates_ = is_update;
  if (!(are_quiet_updates_ ? is_update : is_read) || quiet_accesses_.size() > kMostQuietAccesses) {
    record_quiet_accesses(probe);
    return false;
  }
  for (const Run& run : probe.access->runs) {
    quiet_accesses_.push_back({run, probe.record.site, probe.record.time,
                               static_cast<uint16_t>(probe.record.warp),
                               static_cast<uint16_t>(probe.lane_bytes)});
  }
  return true;
}

/// They clash with nothing, so nobody asks for their instructions.
void RaceChecker::record_quiet_accesses(const Probe& probe) {
  is_quiet_ = false;
  for (const QuietAccess& quiet : quiet_accesses_) {
    Probe late{.warp = block_->warp(quiet.warp),
               .op = probe.op,
               .semantics = context_.sites[quiet.site].semantics,
               .shadow = nullptr,
               .owner = *this,
               .access = nullptr,
               .record = {.block = order_.serial(),
                          .time = quiet.time,
                          .site = quiet.site,
                          .warp = quiet.warp},
               .is_late = true,
               .lane_bytes = quiet.lane_bytes};
    access_run(late, quiet.run);
  }
}

void RaceChecker::on_block_end(exec::Block& block) {
  has_exited_ = true;
  close_block(block);
}

Reach RaceChecker::distance_to(BlockSerial block) const {
  if (block == order_.serial()) return kBlockReach;
  const auto is_it = [&](const exec::Block* other) {
    return launch_.work().first_block + other->index() == block;
  };
  return std::ranges::any_of(block_->cluster().blocks(), is_it) ? kClusterReach : kDeviceReach;
}

void RaceChecker::acquire_flag(const Probe& probe, LaneMask lanes, const Flag& flag) {
  const auto learn = [&](Reach reach, const Knowledge& knowledge) {
    probe.semantics.acquires ? order_.acquire(probe.warp, lanes, knowledge)
                             : order_.observe(probe.warp, lanes, reach, knowledge);
  };
  if (!probe.is_shared() && !launch_.work().holds(flag.writer)) {
    const Timeline::Work* writer = launch_.timeline().work_of(flag.writer);
    if (writer == nullptr || launch_.after().includes(writer->id)) return;
    if (!probe.semantics.is_narrow()) launch_.acquired.join(flag.to_device.all);
  }
  if (!probe.semantics.is_narrow()) learn(kDeviceReach, flag.to_device);
  if (flag.to_near.empty()) return;
  for (Reach reach = 0; reach <= std::min(probe.semantics.reach, kClusterReach); ++reach) {
    const RaceChecker& first = reach == kBlockReach ? *this : first_of_cluster();
    const auto found = flag.to_near.find({reach, first.order_.serial()});
    if (found != flag.to_near.end()) learn(reach, found->second);
  }
}

/// A small kernel may be there only to tell another stream that the work before it has ended, which
/// takes no fence.
bool RaceChecker::is_signal(const Probe& probe) const {
  return probe.semantics.is_flag && !probe.semantics.is_narrow() && !probe.is_shared() &&
         context_.launch.grid.count() == 1;
}

void RaceChecker::release_flag(const Probe& probe, LaneMask lanes, uint64_t address) {
  const Semantics& semantics = probe.semantics;
  const unsigned warp = probe.warp.index();
  const Knowledge own = semantics.releases ? order_.snapshot(warp, lanes) : Knowledge{};
  const auto released = [&](Reach reach) {
    return semantics.releases ? own : order_.fenced(warp, lanes, reach);
  };
  Flag& flag = probe.history().flags[address];
  if (!probe.is_shared() && flag.writer != 0 && !launch_.work().holds(flag.writer)) {
    // The start token stands for all that precedes the launch.
    const Timeline::Work* writer = launch_.timeline().work_of(flag.writer);
    if (writer == nullptr || launch_.after().includes(writer->id)) flag = {};
  }
  flag.writer = order_.serial();
  flag.bytes = probe.access->bytes;
  if (context_.code.has_narrow_scopes) {
    flag.to_near[{kBlockReach, order_.serial()}].join(released(kBlockReach));
    if (semantics.reach >= kClusterReach)
      flag.to_near[{kClusterReach, first_of_cluster().order_.serial()}].join(
          released(kClusterReach));
  }
  Knowledge widely = semantics.is_narrow() ? Knowledge{} : released(kDeviceReach);
  if (widely.is_empty() && !is_signal(probe)) return;
  if (probe.is_shared()) return flag.to_device.join(widely);
  last_release_ = std::max<Time>(order_.now(), 1);
  widely.all.join(launch_.start_token());
  flag.to_device.join(widely);

  const bool reaches_host = semantics.releases
                                ? probe.op.instruction->effects().scope == ptx::Scope::System
                                : !released(kSystemReach).is_empty();
  if (reaches_host) context_.host_memory.release(probe.shadow->allocation, flag.to_device.all);
}

/// A relaxed flag publishes no data, but still shows that its block has finished reading. In-place
/// algorithms with look-back, Thrust's among them, rely on that.
void RaceChecker::relay_barriers(const ValidAccess& access) {
  auto& passed = launch_.barriers_passed;
  if (access.kind == AccessKind::Store) {
    if (order_.barrier_time(false) == 0) return;
    barriers_passed_.join(VectorClock::of_block(order_.serial(), order_.barrier_time(false)));
    passed[access.addresses[exec::first_lane(access.lanes)]] = barriers_passed_;
  } else if (access.kind == AccessKind::Load && !passed.empty()) {
    for (const unsigned lane : exec::each_lane(access.lanes)) {
      const auto found = passed.find(access.addresses[lane]);
      if (found != passed.end()) barriers_passed_.join(found->second);
    }
  }
}

void RaceChecker::release_to_children(const exec::Warp& warp, const exec::Op& op, LaneMask lanes) {
  // Only the driver's functions are called with no change of flow.
  if (op.instruction->kind() != Class::Call || op.flow != exec::Flow::Next) return;
  for (const unsigned lane : exec::each_lane(lanes)) {
    Precedence past = launch_.after();
    past.add_released(order_.snapshot(warp.index(), exec::lane_bit(lane)).all);
    past.add_released(launch_.start_token());
    runtime_->set_past_of_caller(lane, std::move(past));
    last_release_ = order_.now();
  }
}

void RaceChecker::access_strongly(Probe& probe, const Run& run) {
  const Semantics& semantics = probe.semantics;
  const bool may_release =
      semantics.writes() && (semantics.releases || order_.has_fenced() || is_signal(probe));
  std::map<uint64_t, Flag>& flags = probe.history().flags;
  if (!may_release && flags.empty()) return access_run(probe, run);

  // Lanes take their turns in order, and each learns only what it reads.
  const uint32_t bytes = probe.access->bytes;
  const bool is_one_turn = run.stride == 0 && !may_release;
  for (LaneMask rest = run.lanes; rest != 0;) {
    const LaneMask lanes = is_one_turn ? rest : rest & -rest;
    const uint64_t address = probe.access->addresses[exec::first_lane(lanes)];
    rest &= ~lanes;
    if (semantics.kind == AccessKind::Store) probe.history().erase_flags(address, bytes);
    for (auto flag = flags.lower_bound(address);
         semantics.observes && flag != flags.end() && flag->first < address + bytes; ++flag)
      acquire_flag(probe, lanes, flag->second);
    access_run(probe, {address, 0, bytes, lanes});
    if (may_release) release_flag(probe, lanes, address);
  }
}

void RaceChecker::on_access(exec::Warp& warp, const exec::Op& op, const ValidAccess& access) {
  if ((access.shadow == nullptr && access.space != ptx::Space::Shared) || access.is_stray) return;
  const Semantics& semantics = context_.sites[access.site].semantics;
  const ptx::Effects& effects = op.instruction->effects();
  Probe probe{
      warp,
      op,
      semantics,
      access.shadow,
      owner_of(access.owner),
      &access,
      {.block = order_.serial(), .time = order_.now(), .site = access.site, .warp = warp.index()}};
  if (context_.transaction != nullptr && !probe.is_shared()) {
    if (access.speculation != nullptr &&
        (access.speculation->dropping_lanes(warp, scratch_frame_) & access.lanes) != 0)
      throw Abort{};
    return context_.transaction->add(warp, op, access, probe.record, order_);
  }
  if (is_quiet_ && probe.is_shared() && keeps_quiet(probe)) return;
  if (probe.owner.has_exited_) return report_use_after_exit(probe, exec::first_lane(access.lanes));
  if (&probe.owner != this) require_start_of_owner(probe, exec::first_lane(access.lanes));
  if (semantics.is_asynchronous && effects.signal == ptx::Signal::CompleteBytes) {
    // A bulk copy shows its data as ranges, and only its mbarrier here.
    if (effects.kind == Class::Copy) return;
    for (const unsigned lane : exec::each_lane(access.lanes)) {
      const exec::Range range{access.addresses[lane], access.bytes};
      const auto is_own = [&](const Counted& other) { return other.lane == lane; };
      if (std::ranges::none_of(counted_, is_own))
        counted_.push_back({access.shadow, &probe.owner, access.site, lane, range});
    }
    return;
  }
  if (semantics.is_asynchronous) give_channel(probe);
  if (access.shadow != nullptr && access.runs.end() - access.runs.begin() > 2)
    prefetch_lines(access.shadow->history, access.runs);
  probe.leaves_no_record = effects.kind == Class::Mbarrier &&
                           !is_among(effects.signal, ptx::Signal::Initialise, ptx::Signal::Arrive);

  if (!semantics.is_weak() && effects.kind != Class::Mbarrier) {
    if (access.shadow != nullptr) relay_barriers(access);
    if (access.shadow != nullptr && semantics.writes() && semantics.is_flag)
      context_.host_memory.post_flag(access.shadow->allocation);
    for (const Run& run : access.runs) access_strongly(probe, run);
    return;
  }
  const LaneMask dropping =
      access.speculation != nullptr ? access.speculation->dropping_lanes(warp, scratch_frame_) : 0;
  for (const Run& run : access.runs) {
    if ((run.lanes & dropping) == 0) [[likely]] {
      access_run(probe, run);
      continue;
    }
    for (const unsigned lane : exec::each_lane(run.lanes & ~dropping))
      access_run(probe, {access.addresses[lane], 0, access.bytes, exec::lane_bit(lane)});
  }
}

void RaceChecker::follow(exec::Warp& warp, const exec::Op& op, LaneMask lanes) {
  const ptx::Effects& effects = op.instruction->effects();
  switch (effects.kind) {
    case Class::Load:
      // No lane has its part of a matrix until all have read theirs.
      if (effects.meeting == ptx::Meeting::Aligned) order_.synchronise_lanes(warp, lanes);
      break;
    case Class::Store:
      // The whole warp publishes a tensor map.
      if (effects.proxy == ptx::Proxy::TensorMap) order_.synchronise_lanes(warp, lanes);
      break;
    case Class::Fence:
      if (effects.proxy == ptx::Proxy::TensorMap && effects.acquires())
        before_tensor_maps_.join(order_.snapshot(warp.index(), lanes).all);
      if (effects.proxy == ptx::Proxy::Generic) order_.fence(warp.index(), lanes, effects);
      if (effects.proxy == ptx::Proxy::Async)
        order_.fence_proxy(warp, lanes, op.instruction->space());
      break;
    case Class::Commit: commit(warp, effects.group, lanes); break;
    case Class::AwaitAll: commit(warp, effects.group, lanes); [[fallthrough]];
    case Class::AwaitGroup: await(warp, *op.instruction, lanes); break;
    case Class::Hint:
      if (lanes == 0 || !launch_.order().after_at_start) break;
      if (effects.releases_later_launch())
        context_.shared<Triggers>().blocks.insert(order_.serial());
      if (!effects.awaits_earlier_launch()) break;
      order_.acquire(warp, lanes, {launch_.wait_token()});
      // The next launch needs every block's trigger, so it now follows all that this one waited
      // for.
      if (!context_.shared<Triggers>().blocks.contains(order_.serial()))
        launch_.order().after_at_start = launch_.order().after;
      break;
    default: break;
  }
  counted_.clear();
  last_source_ = {};
}

void RaceChecker::note_masks(const exec::Warp& warp, const exec::Op& op, LaneMask lanes) {
  if (op.instruction->kind() != Class::WarpBarrier) return;
  for (const unsigned lane : exec::each_lane(lanes))
    warps_[warp.index()].masks[lane] = warp.lanes<LaneMask>(op.members)[lane];
}

void RaceChecker::on_lanes_meet(exec::Warp& warp, const exec::Op& op, LaneMask lanes) {
  const Class kind = op.instruction->kind();
  if (kind == Class::Exchange) warps_[warp.index()].shuffle = {lanes, order_.tick()};
  // A vote or a shuffle orders no memory, and neither does meeting to load a matrix.
  if (is_among(kind, Class::Exchange, Class::Load)) return;
  if (kind != Class::WarpBarrier) return order_.synchronise_lanes(warp, lanes);
  // Several groups may meet at once, each with its own mask.
  while (lanes != 0) {
    const unsigned first = exec::first_lane(lanes);
    const LaneMask group = (warps_[warp.index()].masks[first] | exec::lane_bit(first)) & lanes;
    order_.synchronise_lanes(warp, group);
    lanes &= ~group;
  }
}

void RaceChecker::on_barrier_arrival(exec::Warp& warp, const exec::Op& op, unsigned barrier) {
  const auto& details = op.details_as<exec::BarrierDetails>();
  const uint32_t threads =
      warp.lanes<uint32_t>(details.threads)[exec::first_lane(warp.paths().front().lanes)];
  fenced_[barrier] = op.instruction->fenced;
  if (threads == 0) return;
  if (!arrivals_[barrier]) arrivals_[barrier].emplace();
  arrivals_[barrier]->join(order_.bring(warp));
}

void RaceChecker::on_barrier_release(exec::Block& block, unsigned barrier, uint32_t /*arrived*/,
                                     uint32_t released) {
  if (const auto arrivals = std::exchange(arrivals_[barrier], std::nullopt);
      arrivals && std::popcount(released) != static_cast<int>(block.warp_count())) {
    for (const unsigned warp : exec::each_lane(released)) order_.take(warp, *arrivals);
    return;
  }
  const Time before = order_.barrier_time(true);
  order_.synchronise_block(fenced_[barrier]);
  // Another block of the cluster may not know of this barrier.
  if (order_.barrier_time(true) == before || context_.has_clusters()) return;
  ++shared_epoch_;
  if (context_.code.has_asynchronous_accesses) {
    known_at_barrier_ = order_.knowledge_of(0, 0);
  } else {
    forget_shared_accesses();
  }
}

}  // namespace warpglass::check
