// Decides whether two accesses that nothing orders do harm, and words the finding.

#include <fmt/core.h>

#include <ranges>

#include "check/races/race_checker.h"
#include "exec/movement/load_store.h"

namespace warpglass::check {
namespace {

using exec::AccessKind;

constexpr const char* kSameValue = "both store the same value";

bool is_plain_store(const exec::Op& op) {
  return op.instruction->opcode() == ptx::Opcode::St &&
         op.instruction->effects().signal == ptx::Signal::None;
}

/// Byte `offset` of what a lane's `st` stores.
std::byte stored_byte(const exec::Warp& warp, const exec::Op& op, unsigned lane, uint64_t offset) {
  const auto& transfer = op.details_as<exec::movement::Transfer>();
  const uint32_t bytes = transfer.element_bytes;
  return warp.lanes<std::byte>(
      transfer.registers[offset / bytes])[lane * std::max(bytes, 4U) + offset % bytes];
}

bool store_the_same(const exec::Warp& warp, const exec::Op& op, uint32_t bytes, unsigned lane,
                    unsigned other_lane) {
  for (uint32_t offset = 0; offset < bytes; ++offset) {
    if (stored_byte(warp, op, lane, offset) != stored_byte(warp, op, other_lane, offset))
      return false;
  }
  return true;
}

const char* how_to_await(Channel channel) {
  switch (channel) {
    case Channel::Products: return "wait for the product with wgmma.wait_group first";
    case Channel::Mbarriers: return "wait for this phase of the copy's mbarrier first";
    case Channel::BulkReads:
    case Channel::BulkWrites:
      return "commit the copy and wait for it with cp.async.bulk.wait_group";
    default: return "wait for the asynchronous copy first";
  }
}

}  // namespace

/// Whether the probe leaves the bytes that it has in common with a record as they are.
bool RaceChecker::stores_same_value(const Probe& probe, const Record& earlier) const {
  if (!is_plain_store(probe.op) || earlier.is_asynchronous()) return false;
  const ValidAccess& access = *probe.access;
  for (ByteMask rest = earlier.bytes & probe.record.bytes; rest != 0; rest &= rest - 1) {
    const uint64_t address = probe.line_address + first_byte(rest);
    const unsigned lane = exec::first_lane(probe.lanes_at(first_byte(rest)));
    std::byte theirs =
        probe.is_shared() ? probe.owner.block_->shared()[address] : *probe.shadow->host_of(address);
    // Memory does not yet show what an earlier lane of this very instruction stores.
    const unsigned other = exec::first_lane(earlier.lanes_at(first_byte(rest)));
    if (earlier.block == order_.serial() && earlier.warp == probe.warp.index() && other < lane &&
        exec::has_lane(access.lanes, other) && access.addresses[other] == access.addresses[lane])
      theirs = stored_byte(probe.warp, probe.op, other, address - access.addresses[lane]);
    if (stored_byte(probe.warp, probe.op, lane, address - access.addresses[lane]) != theirs)
      return false;
  }
  return true;
}

/// Whether the reader follows a store of the same value as the one that it races with.
bool RaceChecker::reads_agreed_value(const Probe& probe, const Clash& clash,
                                     const Line& line) const {
  bool follows_one = false;
  bool has_passed_rival = false;
  for (const Record& record : line.all() | std::views::reverse) {
    const Semantics& semantics = context_.sites[record.site].semantics;
    if (!semantics.writes() || (record.bytes >> clash.byte & 1) == 0) continue;
    follows_one = follows_one || is_ordered_at(record, probe, clash.byte, clash.lane);
    has_passed_rival |= &record == &clash.earlier;
    if (follows_one && has_passed_rival) return semantics.kind == AccessKind::Store;
    if (!semantics.is_agreed) return false;
  }
  return false;
}

void RaceChecker::judge_lanes_of_one_store(Probe& probe) {
  const unsigned first = exec::first_lane(probe.lanes);
  Clash clash{probe.record, first, exec::first_lane(probe.lanes & (probe.lanes - 1)),
              first_byte(probe.record.bytes)};
  if (probe.semantics.strength == Strength::Strong || !is_plain_store(probe.op)) return;
  for (const unsigned lane : exec::each_lane(probe.lanes)) {
    if (store_the_same(probe.warp, probe.op, probe.access->bytes, first, lane)) continue;
    clash.lane = lane;
    return report(probe, clash);
  }
  report(probe, clash, kSameValue);
}

void RaceChecker::judge(Probe& probe, const Clash& clash, const Line& line) {
  const Record& earlier = clash.earlier;
  const Site& their_site = context_.sites[earlier.site];
  const Site& our_site = context_.sites[probe.record.site];
  const Semantics& theirs = their_site.semantics;
  const Semantics& ours = probe.semantics;
  const bool is_same_warp = earlier.block == order_.serial() && !earlier.is_asynchronous() &&
                            earlier.warp == probe.warp.index();
  if (is_same_warp && ours.is_by_whole_warp && theirs.is_by_whole_warp) return;
  if (probe.access == nullptr && repeats_copy_ && ours.writes() &&
      earlier.site == probe.record.site && earlier.actor().block == probe.record.block &&
      earlier.warp == probe.record.warp && earlier.time == probe.record.time)
    return report(probe, clash, kSameValue);
  const auto is_look_before = [](const Site& look, const Site& atomic) {
    return look.semantics.precedes_conditional && atomic.semantics.is_conditional &&
           look.place.kernel == atomic.place.kernel;
  };
  if (is_look_before(our_site, their_site) || is_look_before(their_site, our_site))
    return report(probe, clash, "the read only decides whether to try the atomic");
  if (earlier.block != order_.serial() && !theirs.writes() &&
      earlier.time < barriers_passed_.time_of(earlier.actor()))
    return report(probe, clash, "a relaxed flag shows that the reader has passed a barrier since");

  const Commit& shuffle = warps_[probe.warp.index()].shuffle;
  if (is_same_warp && !theirs.writes() && earlier.time < shuffle.time &&
      exec::has_lane(shuffle.lanes, clash.lane) && exec::has_lane(shuffle.lanes, clash.its_lane) &&
      context_.code.feeds_shuffle(their_site.place))
    return report(probe, clash, "the value that was read has gone into a shuffle since");

  // Threads that each work a value out, store it and read it back do each other no harm.
  const auto is_store_by_reader = [&](const Record& record) {
    return record.block == earlier.block && record.warp == earlier.warp &&
           (record.bytes >> clash.byte & 1) != 0 &&
           context_.sites[record.site].semantics.kind == AccessKind::Store;
  };
  if (ours.kind == AccessKind::Store && !theirs.follows_read && stores_same_value(probe, earlier) &&
      (theirs.kind == AccessKind::Store ||
       (!theirs.writes() && std::ranges::any_of(line.all(), is_store_by_reader)))) {
    if (theirs.writes()) report(probe, clash, kSameValue);
    probe.record.site = context_.sites.agreed_form_of(probe.record.site);
    return;
  }
  if (!ours.writes() && theirs.kind == AccessKind::Store && reads_agreed_value(probe, clash, line))
    return;
  const bool is_lockstep = is_same_warp &&
                           (clash.its_lane ^ clash.lane) < context_.lockstep_lanes &&
                           earlier.site != probe.record.site;
  report(probe, clash, is_lockstep ? "on this GPU the two threads run in step" : nullptr);
}

std::string RaceChecker::advise(const Probe& probe, const Record& earlier) const {
  const Site& theirs = context_.sites[earlier.site];
  if (earlier.is_asynchronous()) return how_to_await(earlier.actor().channel);
  if (probe.semantics.is_asynchronous && !theirs.semantics.writes())
    return "let every reader finish, by a barrier or an mbarrier, before the copy is issued";
  if (!theirs.semantics.is_weak() && !probe.semantics.is_weak() &&
      (theirs.semantics.is_narrow() || probe.semantics.is_narrow()))
    return "give the atomics a scope that holds both threads, such as that of the device";
  if (theirs.place == context_.sites[probe.record.site].place) {
    return "if threads update one place, use an atomic; if one reads what another writes, read it "
           "first and put a barrier between; inside a lock, call __threadfence() after taking it "
           "and before releasing it";
  }
  switch (distance_to(earlier.block)) {
    case kBlockReach:
      return earlier.warp != probe.warp.index()
                 ? "put __syncthreads() between the two"
                 : "put __syncwarp() or __syncthreads() between the two; the lanes of a warp need "
                   "not run in step, and a vote or a shuffle orders no memory";
    case kClusterReach: return "put the cluster's sync() between the two";
    default:
      return "blocks are ordered only by the end of a kernel, or by a flag that is set after "
             "__threadfence()";
  }
}

/// All but the message and the advice.
Finding RaceChecker::describe(const Probe& probe, const Clash& clash) const {
  return {.event = context_.event(probe.warp, probe.op, clash.lane,
                                  context_.sites[probe.record.site].action()),
          .other = launch_.timeline().event_of(clash.earlier, clash.its_lane, context_.sites),
          .message = context_.describe(probe.is_shared() ? ptx::Space::Shared : ptx::Space::Global,
                                       probe.shadow, probe.line_address + clash.byte),
          .allocation = probe.is_shared() ? nullptr : probe.shadow->description};
}

void RaceChecker::report(const Probe& probe, const Clash& clash, const char* why_harmless) {
  const Record& earlier = clash.earlier;
  const uintptr_t variant = uintptr_t{earlier.site} << 2 | (why_harmless != nullptr ? 1 : 0);
  context_.findings.add({Kind::Race, &probe.op, variant}, [&] {
    Finding finding = describe(probe, clash);
    const char* whose = "by another block";
    if (earlier.is_asynchronous()) {
      whose = "that may not have ended";
    } else if (earlier.block == order_.serial()) {
      whose =
          earlier.warp == probe.warp.index() ? "by a thread of the same warp" : "by another warp";
    }
    finding.advice = advise(probe, earlier);
    if (!launch_.work().holds(earlier.block)) {
      const Timeline::Work& work = *launch_.timeline().work_of(earlier.block);
      if (work.is_parent &&
          launch_.after().released().time_of({work.first_block, Channel::Work, 0}) != 0) {
        whose = "by the grid that launched this one";
        finding.advice =
            "make that access before the launch, and before a __syncthreads() if another thread "
            "launches; or launch into cudaStreamTailLaunch";
      } else if (launch_.order().after.includes(work.id)) {
        whose = "by the launch that this one may overlap";
        finding.advice = "call cudaGridDependencySynchronize() first";
      } else {
        finding = race_between_streams(finding.event, *finding.other, *probe.shadow,
                                       probe.line_address + clash.byte);
        whose = nullptr;
      }
    }
    if (whose != nullptr) {
      finding.message = fmt::format("{} at {} races with {} {}", finding.event.action,
                                    finding.message, with_article(finding.other->action), whose);
    }
    if (why_harmless != nullptr) {
      finding.is_note = true;
      finding.message += fmt::format(", but {}", why_harmless);
      finding.advice.clear();
    }
    return finding;
  });
}

void RaceChecker::report_stale_read(const Probe& probe, const Clash& clash) {
  const bool needs_proxy_fence = probe.semantics.is_asynchronous;
  context_.findings.add({Kind::Race, &probe.op, uintptr_t{clash.earlier.site} << 2 | 2}, [&] {
    Finding finding = describe(probe, clash);
    finding.message = fmt::format(
        "{} at {} may miss {}, since {}", finding.event.action, finding.message,
        with_article(finding.other->action),
        needs_proxy_fence ? "no proxy fence lies between them"
                          : "it goes through a cache that the kernel's own writes do not update");
    finding.advice =
        probe.is_tensor_map
            ? "acquire the tensor map with fence.proxy.tensormap::generic.acquire first"
        : needs_proxy_fence
            ? "let the writers execute fence.proxy.async, for this kind of memory, before the "
              "barrier"
            : "read data that the kernel changes without __ldg, a texture or a const "
              "__restrict__ pointer";
    return finding;
  });
}

}  // namespace warpglass::check
