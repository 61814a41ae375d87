#include "check/block_observer.h"

#include "check/waiting/clock_reads.h"
#include "support/among.h"

namespace warpglass::check {
namespace {

using exec::LaneMask;
using ptx::Opcode;

/// Those whose word is only partly there, as that of an atomic on the last byte of an object is.
LaneMask lanes_over_the_end(exec::Warp& warp, const ValidAccess& access) {
  if (access.shadow == nullptr && access.space != ptx::Space::Shared) return 0;
  const uint64_t end = access.shadow != nullptr
                           ? access.shadow->allocation.address + access.shadow->allocation.size
                           : warp.block().shared_end();
  LaneMask lanes = 0;
  for (const unsigned lane : exec::each_lane(access.lanes))
    lanes |= access.addresses[lane] + access.bytes > end ? exec::lane_bit(lane) : 0;
  return lanes;
}

}  // namespace

BlockObserver::BlockObserver(LaunchCheckers& launch)
    : launch_(launch),
      races_(launch.context, launch.timeline, launch.lockstep_lanes),
      values_(launch.context, launch.sources),
      barriers_(launch.context) {}

void BlockObserver::on_block_start(exec::Block& block) {
  races_.on_block_start(block);
  values_.on_block_start();
  barriers_.on_block_start();
  launch_.spins.on_block_start(block);
}

void BlockObserver::on_block_end(exec::Block& block) { launch_.spins.on_block_end(block); }

void BlockObserver::before_instruction(exec::Warp& warp, const exec::Op& op, LaneMask active,
                                       LaneMask executing) {
  values_.before_instruction(warp, op, active, executing);
  if (executing == 0) return;
  if (op.flow == exec::Flow::Collective) barriers_.before_collective(warp, op, executing);
  if (op.flow == exec::Flow::Branch && op.offset <= 0) launch_.spins.on_loop(warp, op, executing);
  if (op.instruction->effects().kind == ptx::Class::Copy) races_.before_copy(op, executing);
}

void BlockObserver::after_instruction(exec::Warp& warp, const exec::Op& op, LaneMask executing) {
  values_.after_instruction(warp, op, executing);
  using enum ptx::Class;
  const ptx::Class kind = op.instruction->effects().kind;
  if (kind == Call) return values_.on_library_call(warp, op, executing);
  if (kind == Compute && op.instruction->opcode() == Opcode::Mov && op.instruction->reads_clock())
    return launch_.spins.on_clock_read(op);
  if (is_among(kind, Copy, Commit, AwaitGroup, AwaitAll, Fence, Mbarrier))
    races_.after_instruction(warp, op, executing);
  launch_.spins.after_instruction();
}

LaunchCheckers::Facts& BlockObserver::facts_of(const exec::Op& op, const exec::Access& access) {
  std::vector<LaunchCheckers::Facts>& known = launch_.facts[op.site];
  for (LaunchCheckers::Facts& facts : known) {
    if (facts.op == &op && facts.space == access.space && facts.kind == access.kind &&
        facts.bytes == access.bytes)
      return facts;
  }
  const LaunchContext& context = launch_.context;
  // The last address of a bulk copy is its mbarrier's, which lies in another object than the data.
  const bool is_copys_barrier = op.instruction->effects().signal == ptx::Signal::CompleteBytes &&
                                access.kind == exec::AccessKind::Atomic;
  return known.emplace_back(LaunchCheckers::Facts{
      &op, access.space, access.kind, access.bytes,
      context.sites.intern(site_of(context.kernel(), op, access)),
      is_copys_barrier ? nullptr : launch_.bounds.object_of(op, access.space)});
}

void BlockObserver::pass_on(exec::Warp& warp, const exec::Op& op, const ValidAccess& access) {
  if (access.shadow != nullptr || access.space == ptx::Space::Shared) {
    races_.on_access(warp, op, access);
    barriers_.on_access(warp, op, access.lanes);
  }
  values_.on_access(warp, op, access);
  launch_.spins.before_access(warp, access);
}

LaneMask BlockObserver::on_access(exec::Warp& warp, const exec::Op& op,
                                  const exec::Access& access) {
  if (access.lanes == 0) return 0;
  LaunchCheckers::Facts& facts = facts_of(op, access);
  const LaneMask valid = launch_.bounds.check(warp, op, access, facts.site, facts.object);
  if (values_.is_replaying() || access.space == ptx::Space::Param) return valid;
  for (LaneMask rest = valid; rest != 0;) {
    ValidAccess part{
        {access.space, access.kind, access.bytes, rest, access.addresses}, nullptr, facts.site};
    if (is_in_allocation(access.space)) {
      const exec::Allocation& allocation =
          *warp.block().find_allocation(access.addresses[exec::first_lane(rest)]);
      if (std::exchange(facts.last_allocation_id, allocation.id) != allocation.id) {
        facts.last_shadow = &launch_.shadows.of(allocation, *launch_.context.launch.memory);
      }
      part.shadow = facts.last_shadow;
      for (const unsigned lane : exec::each_lane(facts.object == nullptr ? rest : 0)) {
        if (access.addresses[lane] - allocation.address >= allocation.size)
          part.lanes &= ~exec::lane_bit(lane);
      }
    }
    rest &= ~part.lanes;
    if (const LaneMask widened = op.may_be_widened ? lanes_over_the_end(warp, part) : 0) {
      pass_on(warp, op,
              {{part.space, part.kind, 1, widened, part.addresses}, part.shadow, part.site});
      part.lanes &= ~widened;
    }
    if (part.lanes != 0) pass_on(warp, op, part);
  }
  return valid;
}

void BlockObserver::on_lanes_meet(exec::Warp& warp, const exec::Op& op, LaneMask lanes) {
  const bool is_one_instruction = barriers_.on_lanes_meet(warp, op, lanes);
  races_.on_lanes_meet(warp, barriers_.masks_of(warp), lanes);
  if (op.instruction->opcode() == Opcode::Shfl && lanes != exec::kAllLanes && is_one_instruction)
    values_.on_partial_shuffle(warp, op, lanes);
}

void BlockObserver::on_barrier_arrival(exec::Warp& warp, const exec::Op& op, unsigned barrier) {
  barriers_.on_barrier_arrival(warp, op, barrier);
  races_.on_barrier_arrival(warp, op, barrier);
}

void BlockObserver::on_barrier_release(exec::Block& block, unsigned barrier, uint32_t /*arrived*/,
                                       uint32_t released) {
  barriers_.on_barrier_release(block, barrier);
  races_.on_barrier_release(barrier, released);
}

void BlockObserver::on_call(exec::Warp& warp, const exec::Op& call, LaneMask lanes) {
  values_.on_call(warp, call, lanes);
}

void BlockObserver::on_return(exec::Warp& warp, const exec::Op& call, LaneMask lanes) {
  values_.on_return(warp, call, lanes);
}

}  // namespace warpglass::check
