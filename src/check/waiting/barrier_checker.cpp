#include "check/waiting/barrier_checker.h"

#include <fmt/core.h>

#include "check/waiting/early_returns.h"
#include "exec/barrier.h"

namespace warpglass::check {
namespace {

using exec::LaneMask;
using exec::Op;

constexpr const char* kBarrierAdvice =
    "move the barrier out of the condition or loop, so that every thread reaches it equally often";

/// The instruction itself, or the kernel's call that led to it.
const Op& in_kernel(const exec::Frame& innermost, const Op& op) {
  const Op* outermost = &op;
  for (const exec::Frame* frame = &innermost; frame->caller != nullptr; frame = frame->caller)
    outermost = frame->call;
  return *outermost;
}

/// `__syncthreads()`, cooperative groups' `sync` and their kin, as opposed to the barriers that PTX
/// lets threads reach anywhere.
bool must_be_uniform(const exec::Warp& warp, const Op& op, unsigned barrier) {
  const bool is_aligned = op.instruction->effects().meeting == ptx::Meeting::Aligned;
  const exec::Slot threads = op.details_as<exec::BarrierDetails>().threads;
  return (is_aligned || op.instruction->inlining.is_from_toolkit) && barrier == 0 &&
         threads.is_constant() && *warp.lanes<uint32_t>(threads) == 0;
}

/// The same for the compiler's copies of one barrier, reached through the same calls.
uint64_t call_site_of(const exec::Frame& innermost, const Op& barrier) {
  constexpr uint64_t kMixer = 0x9e37'79b9'7f4a'7c15;
  const auto own = [](const Op& op) -> uint64_t {
    const bool has_line = op.instruction->source.file != ptx::kNone;
    return has_line ? op.instruction->inlining.call_site : reinterpret_cast<uintptr_t>(&op);
  };
  uint64_t site = own(barrier);
  for (const exec::Frame* frame = &innermost; frame->caller != nullptr; frame = frame->caller)
    site = site * kMixer + own(*frame->call);
  return site;
}

bool reaches(const ptx::FlowGraph& graph, uint32_t from, uint32_t to) {
  if (graph.block_of[from] == graph.block_of[to] && from < to) return true;
  std::vector<bool> is_seen(graph.blocks.size());
  std::vector<ptx::BlockId> pending = graph.blocks[graph.block_of[from]].successors;
  while (!pending.empty()) {
    const ptx::BlockId block = pending.back();
    pending.pop_back();
    if (is_seen[block]) continue;
    is_seen[block] = true;
    pending.insert(pending.end(), graph.blocks[block].successors.begin(),
                   graph.blocks[block].successors.end());
  }
  return is_seen[graph.block_of[to]];
}

void doubt(Finding& finding) {
  finding.is_note = true;
  finding.message += ", unless they return early";
  finding.advice = "only the source can tell: build with -lineinfo, and leave it where it was";
}

}  // namespace

void BarrierChecker::on_block_start(exec::Block& /*block*/) {
  for (WarpState& warp : warps_) {
    warp.last_stores.fill(nullptr);
    warp.last_loads.fill(nullptr);
    warp.at_last_barrier = exec::kAllLanes;
  }
  arrivals_.fill({});
}

void BarrierChecker::on_access(exec::Warp& warp, const Op& op, const ValidAccess& made) {
  if (is_stack(made.space)) return;
  const LaneMask lanes = made.lanes;
  WarpState& state = warps_[warp.index()];
  exec::PerLane<const Op*>& last_accesses =
      op.instruction->opcode() == ptx::Opcode::St ? state.last_stores : state.last_loads;
  const Op* access = &in_kernel(warp.frame(), op);
  if (lanes == exec::kAllLanes) return last_accesses.fill(access);
  for (const unsigned lane : exec::each_lane(lanes)) last_accesses[lane] = access;
}

/// The compiler merges a store before an early `return` with a like one at the kernel's end, so
/// without the source a store proves nothing.
BarrierChecker::Verdict BarrierChecker::judge(const Op& waiting, const Op& later) const {
  const exec::Routine& kernel = context_.routine_of(waiting);
  if (later.position <= waiting.position ||
      !reaches(kernel.graph, waiting.position, later.position) ||
      reaches(kernel.graph, later.position, waiting.position))
    return Verdict::Returned;
  if (const auto returns = returns_early(context_.kernel().program(), kernel, waiting, later))
    return *returns ? Verdict::Returned : Verdict::Skipped;
  return later.instruction->opcode() == ptx::Opcode::St ? Verdict::Unknown : Verdict::Skipped;
}

std::optional<BarrierChecker::Skip> BarrierChecker::find_skipping_lane(const exec::Warp& warp,
                                                                       LaneMask exited,
                                                                       const Op& waiting) {
  const WarpState& state = warps_[warp.index()];
  for (const unsigned lane : exec::each_lane(exited)) {
    for (const Op* later : {state.last_loads[lane], state.last_stores[lane]}) {
      if (later == nullptr) continue;
      const auto [known, is_new] = verdicts_.try_emplace({&waiting, later});
      if (is_new) known->second = judge(waiting, *later);
      if (known->second != Verdict::Returned)
        return Skip{lane, later, known->second == Verdict::Skipped};
    }
  }
  return std::nullopt;
}

bool BarrierChecker::binds_all_threads(const Op& waiting) {
  const auto [known, is_new] = binding_barriers_.try_emplace(&waiting);
  if (is_new) {
    known->second =
        never_returns_before(context_.kernel().program(), context_.routine_of(waiting), waiting);
  }
  return known->second;
}

void BarrierChecker::report_mask(const exec::Warp& warp, const Op& op, unsigned lane,
                                 const char* fault, unsigned other_lane, bool is_certain) {
  context_.findings.add({Kind::Barrier, &op, 0}, [&] {
    const std::string name(ptx::name_of(op.instruction->opcode()));
    Finding finding{
        .event = context_.event(warp, op, lane, name + ".sync"),
        .message = fmt::format("lane {}'s mask {:#010x} {}", lane, warps_[warp.index()].masks[lane],
                               fmt::format(fmt::runtime(fault), other_lane)),
        .advice =
            "the mask must name exactly the lanes that make the call; get it with __ballot_sync "
            "before the branch"};
    if (!is_certain) doubt(finding);
    return finding;
  });
}

void BarrierChecker::before_collective(const exec::Warp& warp, const Op& op, LaneMask lanes) {
  WarpState& state = warps_[warp.index()];
  const uint32_t* masks = warp.lanes<uint32_t>(op.members);
  for (const unsigned lane : exec::each_lane(lanes)) {
    state.masks[lane] = masks[lane];
    state.collectives[lane] = &op;
    if (!exec::has_lane(masks[lane], lane))
      report_mask(warp, op, lane, "leaves out lane {}, itself", lane);
  }
}

void BarrierChecker::on_lanes_meet(exec::Warp& warp, const Op& op, LaneMask lanes) {
  if (op.flow != exec::Flow::Collective) return;
  const WarpState& state = warps_[warp.index()];
  LaneMask checked = 0;
  for (const unsigned lane : exec::each_lane(lanes)) {
    const Op& own = *state.collectives[lane];
    if (exec::has_lane(checked, lane)) continue;
    const LaneMask named = state.masks[lane];
    checked |= named;
    if (const LaneMask absent = named & warp.live_lanes() & ~lanes) {
      report_mask(warp, own, lane, "names lane {}, which waits elsewhere and never makes the call",
                  exec::first_lane(absent));
    }
    for (const unsigned other : exec::each_lane(named & lanes)) {
      if (((state.masks[other] ^ named) & warp.live_lanes()) != 0)
        report_mask(warp, own, lane, "names lane {}, which gives another mask", other);
    }
    const LaneMask exited = named & ~warp.live_lanes();
    if (const auto skipping = exited != 0
                                  ? find_skipping_lane(warp, exited, in_kernel(warp.frame(), op))
                                  : std::nullopt) {
      report_mask(warp, own, lane, "names lane {}, which branches around the call", skipping->lane,
                  skipping->is_certain);
    }
  }
}

void BarrierChecker::on_barrier_arrival(exec::Warp& warp, const Op& op, unsigned barrier) {
  if (!must_be_uniform(warp, op, barrier)) return;
  Arrival& first = arrivals_[barrier];
  for (const exec::Path& path : warp.paths()) {
    const unsigned lane = exec::first_lane(path.lanes);
    const uint64_t call_site = call_site_of(*path.frame, *path.op);
    if (first.op == nullptr)
      first = {path.op, &in_kernel(*path.frame, *path.op), &warp, lane, call_site};
    if (first.call_site == call_site) continue;
    context_.findings.add({Kind::Barrier, first.op, reinterpret_cast<uintptr_t>(path.op)}, [&] {
      return Finding{
          .event = context_.event(*first.warp, *first.op, first.lane, "barrier"),
          .other = context_.event(warp, *path.op, lane, "other barrier"),
          .message =
              "only part of the block reaches this barrier; other threads wait at another one",
          .advice = kBarrierAdvice};
    });
  }
}

void BarrierChecker::on_barrier_release(exec::Block& block, unsigned barrier, uint32_t /*arrived*/,
                                        uint32_t /*released*/) {
  const Arrival first = std::exchange(arrivals_[barrier], {});
  if (first.op == nullptr) return;
  for (unsigned index = 0; index < warps_.size(); ++index) {
    const exec::Warp& warp = block.warp(index);
    const LaneMask exited =
        std::exchange(warps_[index].at_last_barrier, warp.live_lanes()) & ~warp.live_lanes();
    if (exited == 0) continue;
    const auto skipping = find_skipping_lane(warp, exited, *first.in_kernel);
    const bool has_thread =
        index * exec::kWarpSize + exec::first_lane(exited) < context_.launch.block.count();
    if (!skipping && !(has_thread && binds_all_threads(*first.in_kernel))) continue;
    context_.findings.add({Kind::Barrier, first.op, 0}, [&] {
      Finding finding{
          .event = context_.event(*first.warp, *first.op, first.lane, "barrier"),
          .message = "only part of the block reaches this barrier; other threads go on without it",
          .advice = kBarrierAdvice};
      if (skipping) {
        finding.other =
            context_.event(warp, *skipping->access, skipping->lane, "access that skipped it");
        if (!skipping->is_certain) doubt(finding);
      }
      return finding;
    });
  }
}

}  // namespace warpglass::check
