// Compares each access with the history of the words that it touches.

#include <fmt/core.h>

#include <cstring>

#include "check/races/race_checker.h"
#include "exec/movement/load_store.h"

namespace warpglass::check {
namespace {

using exec::AccessKind;
using exec::kWarpSize;

enum class Distance { SameWarp, SameBlock, OtherBlock };

Distance distance(const Stamp& a, const Stamp& b) {
  if (a.block != b.block) return Distance::OtherBlock;
  return (a.thread ^ b.thread) < kWarpSize ? Distance::SameWarp : Distance::SameBlock;
}

bool overlap(const Stamp& a, const Stamp& b) { return (a.byte_mask & b.byte_mask) != 0; }
bool hides(const Stamp& later, const Stamp& earlier) {
  return (earlier.byte_mask & ~later.byte_mask) == 0;
}

/// Byte `offset` of what a lane's `st` stores.
std::byte stored_byte(const exec::Warp& warp, const exec::Op& op, unsigned lane, uint64_t offset) {
  const auto& transfer = op.details_as<exec::movement::Transfer>();
  const uint32_t bytes = transfer.element_bytes;
  return warp.lanes<std::byte>(
      transfer.registers[offset / bytes])[lane * std::max(bytes, 4U) + offset % bytes];
}

}  // namespace

[[gnu::always_inline]] inline bool RaceChecker::is_ordered(const Stamp& earlier,
                                                           const Probe& probe) const {
  if (earlier.block != probe.stamp.block) {
    // Another block's accesses to this shared memory were to its own, which used to be here.
    if (probe.access.shadow == nullptr || earlier.block < timeline_.first_concurrent_block())
      return true;
    if (earlier.block < timeline_.current().first_block &&
        timeline_.precedes_current(earlier.block))
      return true;
  }
  return order_.orders(earlier, probe.stamp.thread);
}

/// A later atomic races with a plain write, but not with the atomic that has come after that write.
/// So the write must be kept for as long as some thread may not be ordered after it.
bool RaceChecker::outlasts(const Stamp& earlier, const Probe& probe) const {
  if (probe.access.shadow != nullptr
          ? earlier.block < timeline_.first_concurrent_block()
          : earlier.block != probe.stamp.block || earlier.time < order_.barrier_time())
    return false;
  const Semantics& theirs = context_.sites[earlier.site].semantics;
  return theirs.writes() && theirs.scope == Scope::None;
}

/// Keeps an access in place of one that it follows, or else keeps the two that lie furthest apart.
[[gnu::always_inline]] inline void RaceChecker::remember(const Probe& probe, const Stamp& stamp,
                                                         History& history, uint64_t word) {
  const auto replaces = [&](const Stamp& kept) {
    if (!hides(stamp, kept) || !is_ordered(kept, probe)) return false;
    if (probe.semantics.scope != Scope::None) return !outlasts(kept, probe);
    // `has_observed` needs the strong reads of this block.
    return kept.block != stamp.block || kept.site == stamp.site ||
           context_.sites[kept.site].semantics.scope == Scope::None;
  };
  Stamp& first = history.first_others.data()[word];
  if (replaces(first)) {
    first = stamp;
    return;
  }
  Stamp& second = history.second_others.data()[word];
  if (distance(stamp, first) >= distance(second, first) || probe.semantics.scope != Scope::None ||
      replaces(second))
    second = stamp;
}

[[gnu::always_inline]] inline void RaceChecker::visit_word(Probe& probe, History& history,
                                                           uint64_t word) {
  const auto compare = [&](const Stamp& earlier) {
    if (overlap(earlier, probe.stamp) && !is_ordered(earlier, probe)) [[unlikely]]
      judge(probe, earlier, history, word);
  };
  if (!probe.semantics.writes()) {
    if (!history.writes.is_untouched()) {
      compare(history.writes.data()[word]);
      if (history.others_hold_writes) {
        compare(history.first_others.data()[word]);
        compare(history.second_others.data()[word]);
      }
    }
    return remember(probe, probe.stamp, history, word);
  }

  Stamp& latest = history.writes.data()[word];
  compare(latest);
  if (!history.first_others.is_untouched() && history.first_others.data()[word].block != 0) {
    compare(history.first_others.data()[word]);
    if (!history.second_others.is_untouched()) compare(history.second_others.data()[word]);
  }
  const Stamp displaced = std::exchange(latest, probe.stamp);
  if (displaced.block == 0) return;
  const bool is_own = displaced.block == latest.block && displaced.thread == latest.thread;
  const bool is_outlasted = probe.semantics.scope != Scope::None && outlasts(displaced, probe) &&
                            is_ordered(displaced, probe);
  if (is_own && displaced.time == latest.time && !is_outlasted) {
    latest.byte_mask |= displaced.byte_mask;
  } else if (is_outlasted || !hides(latest, displaced) ||
             (probe.semantics.scope != Scope::None && !probe.semantics.observes &&
              !is_ordered(displaced, probe))) {
    // An atomic whose result is used has seen the write before it, and so follows it.
    history.others_hold_writes = true;
    remember(probe, displaced, history, word);
  }
}

void RaceChecker::record(exec::Warp& warp, const exec::Op& op, const ValidAccess& access,
                         const Semantics& semantics) {
  History& history = access.shadow != nullptr ? access.shadow->history : shared_;
  const uint64_t start = access.shadow != nullptr ? access.shadow->allocation.address : 0;
  if (access.shadow != nullptr) {
    timeline_.prepare(access.shadow->history);
    if (!access.shadow->history.concurrent.empty() && semantics.scope == Scope::None)
      compare_with_host(warp, op, access);
  }
  Probe probe{warp,
              op,
              access,
              semantics,
              0,
              0,
              {.block = order_.serial(),
               .time = semantics.is_asynchronous ? Stamp::kInFlight : order_.now()}};
  const unsigned last_lane = std::bit_width(access.lanes) - 1;
  for (const unsigned lane : exec::each_lane(access.lanes)) {
    const uint64_t address = access.addresses[lane];
    // Of neighbours that read the same place, the first and the last stand for all.
    if (access.kind == AccessKind::Load && lane > 0 && lane < last_lane &&
        (access.lanes >> (lane - 1) & 7) == 7 && access.addresses[lane - 1] == address &&
        access.addresses[lane + 1] == address) {
      continue;
    }
    probe.lane = lane;
    probe.stamp.thread = warp.index() * kWarpSize + bulk_lane_.value_or(lane);
    for (uint64_t offset = address - start, end = offset + access.bytes; offset < end;) {
      const uint64_t within = offset % kWordBytes;
      const uint64_t bytes = std::min(end - offset, kWordBytes - within);
      probe.address = start + offset - within;
      probe.stamp.byte_mask = ((1U << bytes) - 1) << within;
      probe.stamp.site = access.site;
      visit_word(probe, history, offset / kWordBytes);
      offset += bytes;
    }
  }
}

void RaceChecker::compare_with_host(const exec::Warp& warp, const exec::Op& op,
                                    const ValidAccess& access) {
  const Site& site = context_.sites[access.site];
  for (const HostAccess& other : access.shadow->history.concurrent) {
    if (!other.writes && !site.semantics.writes()) continue;
    for (const unsigned lane : exec::each_lane(access.lanes)) {
      const uint64_t offset = access.addresses[lane] - access.shadow->allocation.address;
      if (!other.overlaps(offset, access.bytes)) continue;
      context_.findings.add({Kind::Race, &op, reinterpret_cast<uintptr_t>(other.event.get())}, [&] {
        return race_between_streams(context_.event(warp, op, lane, site.action()), *other.event,
                                    *access.shadow, offset);
      });
    }
  }
}

/// Whether this thread follows a strong read of the word, and so the strong write that it saw.
bool RaceChecker::has_observed(const Probe& probe, History& history, uint64_t word) const {
  const auto is_observation = [&](const Stamp& other) {
    const Semantics& semantics = context_.sites[other.site].semantics;
    return other.block == probe.stamp.block && !semantics.writes() &&
           semantics.scope != Scope::None && is_ordered(other, probe);
  };
  return is_observation(history.first_others.data()[word]) ||
         is_observation(history.second_others.data()[word]);
}

bool RaceChecker::stores_same_value(const Probe& probe, const Stamp& earlier) const {
  if (probe.op.instruction->opcode() != ptx::Opcode::St) return false;
  const ValidAccess& access = probe.access;
  const uint64_t address = access.addresses[probe.lane];
  // Memory does not yet show what an earlier lane of this very instruction stores.
  const unsigned other_lane = earlier.thread % kWarpSize;
  const bool is_pending = distance(earlier, probe.stamp) == Distance::SameWarp &&
                          other_lane < probe.lane && exec::has_lane(access.lanes, other_lane) &&
                          access.addresses[other_lane] == address;
  const std::byte* memory =
      access.shadow != nullptr
          ? access.shadow->allocation.host + (address - access.shadow->allocation.address)
          : probe.warp.block().shared() + address;
  for (uint64_t offset = 0; offset < access.bytes; ++offset) {
    const std::byte theirs =
        is_pending ? stored_byte(probe.warp, probe.op, other_lane, offset) : memory[offset];
    if (stored_byte(probe.warp, probe.op, probe.lane, offset) != theirs) return false;
  }
  return true;
}

/// For two accesses to the same bytes that nothing orders.
void RaceChecker::judge(Probe& probe, const Stamp& earlier, History& history, uint64_t word) {
  const Site& their_site = context_.sites[earlier.site];
  const Semantics& theirs = their_site.semantics;
  const Semantics& ours = probe.semantics;
  if (!ours.writes() && !theirs.writes()) return;
  const Distance apart = distance(earlier, probe.stamp);
  const Scope shared_scope = std::min(ours.scope, theirs.scope);
  // `volatile` makes a flag of a variable, but does not keep a warp's lanes in step.
  const bool assumes_lockstep = ours.is_volatile && theirs.is_volatile &&
                                apart == Distance::SameWarp && probe.access.shadow == nullptr &&
                                ours.writes() != theirs.writes() &&
                                !(ours.writes() ? theirs : ours).observes;
  if (shared_scope >= (apart == Distance::OtherBlock ? Scope::Device : Scope::Block) &&
      !assumes_lockstep)
    return;
  const bool may_have_seen =
      theirs.writes() && theirs.scope != Scope::None && ours.scope == Scope::None;
  if (may_have_seen && has_observed(probe, history, word)) return;

  const Site& our_site = context_.sites[probe.access.site];
  const auto is_look_before = [](const Site& look, const Site& atomic) {
    return !look.semantics.writes() && atomic.semantics.is_conditional &&
           look.place.kernel == atomic.place.kernel && look.ptx_line < atomic.ptx_line;
  };
  if (is_look_before(our_site, their_site) || is_look_before(their_site, our_site)) {
    return report(probe, earlier, "the read only decides whether to try the atomic");
  }
  if (apart == Distance::OtherBlock && !theirs.writes() && !barriers_passed_.is_empty() &&
      barriers_passed_.covers(earlier.block, earlier.thread, earlier.time)) {
    return report(probe, earlier,
                  "a relaxed flag shows that the reader has passed a barrier since");
  }
  const Stamp& latest = history.writes.data()[word];
  const bool repeats_store =
      latest.block != 0 &&
      (context_.sites[latest.site].semantics.is_agreed || probe.stamp.site != probe.access.site);
  if (ours.kind == AccessKind::Store && (theirs.kind == AccessKind::Store || repeats_store) &&
      earlier.time != Stamp::kInFlight &&
      stores_same_value(probe, theirs.writes() ? earlier : latest)) {
    probe.stamp.site = context_.sites.agreed_form_of(probe.access.site);
    if (theirs.writes()) report(probe, earlier, "both store the same value");
    return;
  }
  // The reader is probably one of those that stored the value.
  if (theirs.is_agreed && !ours.writes() && apart == Distance::SameWarp) return;
  const bool is_lockstep = apart == Distance::SameWarp &&
                           (earlier.thread ^ probe.stamp.thread) < lockstep_lanes_ &&
                           earlier.site != probe.access.site;
  report(probe, earlier, is_lockstep ? "on this GPU the two threads run in step" : nullptr);
}

std::string RaceChecker::advise(const Probe& probe, const Stamp& earlier) const {
  const Semantics& theirs = context_.sites[earlier.site].semantics;
  const Distance apart = distance(earlier, probe.stamp);
  if (earlier.time == Stamp::kInFlight) return "wait for the asynchronous copy first";
  if (std::min(theirs.scope, probe.semantics.scope) == Scope::Block)
    return "give the atomics the scope of the device, not of the block";
  if (earlier.site == probe.access.site ||
      context_.sites[earlier.site].place == context_.sites[probe.access.site].place) {
    return "if threads update one place, use an atomic; if one reads what another writes, read it "
           "first and put a barrier between; inside a lock, call __threadfence() after taking it "
           "and before releasing it";
  }
  if (apart == Distance::SameWarp)
    return "put __syncwarp() or __syncthreads() between the two; the lanes of a warp need not run "
           "in step";
  if (apart == Distance::SameBlock) return "put __syncthreads() between the two";
  return "blocks are ordered only by the end of a kernel, or by a flag that is set after "
         "__threadfence()";
}

void RaceChecker::report(const Probe& probe, const Stamp& earlier, const char* why_harmless) {
  const uintptr_t variant = uintptr_t{earlier.site} << 1 | (why_harmless != nullptr ? 1 : 0);
  context_.findings.add({Kind::Race, &probe.op, variant}, [&] {
    Event later = context_.event(probe.warp, probe.op, probe.stamp.thread % kWarpSize,
                                 context_.sites[probe.access.site].action());
    Event other = timeline_.event_of(earlier, context_.sites);
    const Shadow* shadow = probe.access.shadow;
    const uint64_t address = probe.address + std::countr_zero(unsigned{probe.stamp.byte_mask});
    Finding finding;
    if (!timeline_.is_of_current(earlier.block)) {
      finding = race_between_streams(later, other, *shadow, address - shadow->allocation.address);
    } else {
      constexpr std::array kWho = {"a thread of the same warp", "another warp", "another block"};
      const std::string whose =
          earlier.time == Stamp::kInFlight
              ? "that may not have ended"
              : fmt::format("by {}", kWho[static_cast<size_t>(distance(earlier, probe.stamp))]);
      finding = {
          .event = later,
          .other = other,
          .message = fmt::format("{} at {} races with a {} {}", later.action,
                                 context_.describe(probe.access, address), other.action, whose),
          .advice = advise(probe, earlier),
          .allocation = shadow != nullptr ? shadow->owner.lock() : nullptr};
    }
    if (why_harmless != nullptr) {
      finding.is_note = true;
      finding.message += fmt::format(", but {}", why_harmless);
      finding.advice.clear();
    }
    return finding;
  });
}

}  // namespace warpglass::check
