// One cycle of one scheduler: choosing a wave, issuing its operation, and accounting for its wait.

#include <bit>
#include <utility>

#include "timing/prefetch.h"
#include "timing/unit.h"

namespace warpglass::timing {
namespace {

using machine::Action;
using machine::Operation;
using machine::ScoreboardSet;

/// Spilled registers lie above any allocation and any stack.
constexpr uint64_t kSpillSpace = uint64_t{7} << 36;

}  // namespace

void Unit::set_ready(Wave& wave, Cycle moment, machine::Port port) {
  Scheduler& scheduler = schedulers_[wave.scheduler];
  wave.ready = moment;
  scheduler.table.set(wave.position, moment, port);
  scheduler.next = std::min(scheduler.next, std::max(moment, scheduler.free_at));
}

/// Works out when the wave's next operation has its operands, and what it waits for until then.
void Unit::prepare(Wave& wave) {
  const Operation& operation = *wave.operation;
  Cycle ready = wave.last_issue + operation.delay;
  wave.reason = Stall::Dependence;
  wave.blamed = index_of(operation);
  if (wave.entry > ready) {
    ready = wave.entry;
    wave.reason = wave.entry_reason;
    if (wave.entry_reason != Stall::Fetch && !operation.traits.awaits) wave.blamed = wave.previous;
  }
  ScoreboardSet waits = operation.waits;
  const ScoreboardSet own =
      operation.needs_free_scoreboard ? machine::set_of(operation.scoreboard) & ~waits : 0;
  waits |= own;
  if (operation.action == Action::AwaitGroups || operation.traits.awaits) [[unlikely]] {
    if (!knows_awaited(wave)) return set_ready(wave, kNever, operation.port);
    // A wave that slept until the executor ended the phase was waiting for the same thing.
    const Completion& awaited = *wave.work().awaited;
    if (awaited.moment() > ready || wave.reason == Stall::Mbarrier) wave.reason = awaited.cause();
    ready = std::max(ready, awaited.moment());
  }
  if ((waits & wave.unanswered_scoreboards) != 0) return set_ready(wave, kNever, operation.port);
  for (; waits != 0; waits &= waits - 1) {
    const Scoreboard& scoreboard = wave.scoreboards[std::countr_zero(waits)];
    if (scoreboard.ready <= ready) continue;
    ready = scoreboard.ready;
    wave.blamed = scoreboard.setter;
    wave.reason = (waits & -waits) == own ? Stall::Tokens : scoreboard.cause;
  }
  if (operation.switches_clause) ready += gpu_.unit.clause_switch.count();
  set_ready(wave, ready, operation.port);
}

/// Goes on for as long as nothing but the schedulers has anything to do.
[[gnu::flatten]] void Unit::issue_from(Cycle now) {
  const Cycle until = coprocessor_ != nullptr ? now
                      : arrivals_.empty()     ? quantum_end_
                                              : std::min(quantum_end_, arrivals_.front().moment);
  do {
    now_ = now;
    for (Scheduler& scheduler : schedulers_) {
      if (scheduler.next <= now) step(scheduler, now);
    }
    now = kNever;
    for (const Scheduler& scheduler : schedulers_) now = std::min(now, scheduler.next);
  } while (now < std::min(until, copy_engine_.next_event()));
}

void Unit::step(Scheduler& scheduler, Cycle now) {
  const uint32_t able = scheduler.table.able_at(now);
  if (able == 0) {
    scheduler.next = scheduler.table.earliest();
    return;
  }
  // A greedy policy is left no choice if the last wave can go on.
  const uint32_t same = able & uint32_t{policy_.is_greedy} << scheduler.last;
  const unsigned chosen = policy_.choose(same | (able & -uint32_t{same == 0}), scheduler.last);
  Wave& wave = waves_[scheduler.waves[chosen]];
  scheduler.next = now;
  if (wave.operation == nullptr) return fetch(wave, now);
  scheduler.last = chosen;
  issue(scheduler, wave, now);
}

void Unit::issue(Scheduler& scheduler, Wave& wave, Cycle now) {
  const Operation& operation = *wave.operation;
  OperationCounts& counts = counts_->operations[index_of(operation)];
  const Cycle port_free = scheduler.table.port_free(operation.port);
  wave.entry = 0;
  if (operation.action == Action::Compute) {
    compute(scheduler, wave, now);
  } else if (!perform(scheduler, wave, counts, now)) {
    return;
  }
  account(wave, counts, port_free, now);
  wave.last_issue = now;
  wave.previous = index_of(operation);
  if (operation.scoreboard != machine::kNoScoreboard)
    wave.scoreboards[operation.scoreboard].setter = wave.previous;
  ++counts_->instructions;
  scheduler.next = scheduler.free_at = std::max(scheduler.free_at, now + operation.issue);
  if (++wave.operation != wave.end) {
    prepare(wave);
  } else {
    fetch(wave, now);
  }
}

/// Any operation but arithmetic. False if it cannot issue after all.
bool Unit::perform(Scheduler& scheduler, Wave& wave, OperationCounts& counts, Cycle now) {
  const Operation& operation = *wave.operation;
  switch (operation.action) {
    case Action::AwaitGroups: wave.work().awaited = nullptr; break;
    case Action::Product: start_product(scheduler, wave, counts, now); break;
    case Action::BulkCopy: start_bulk_copy(wave, counts, now); break;
    case Action::Branch: wave.ended_on_branch = true; break;
    case Action::Barrier:
      wave.arrival = std::max(
          wave.shared_done,
          barrier_unit_.reserve(now, static_cast<double>(gpu_.unit.barrier_interval.count())));
      break;
    case Action::Control:
    case Action::Fence:
      wave.entry = now + operation.latency;
      wave.entry_reason = operation.action == Action::Fence ? Stall::Memory : Stall::Branch;
      break;
    case Action::Commit: wave.groups_of(operation.group).commit(); break;
    default: return access_memory(scheduler, wave, counts, now);
  }
  return true;
}

void Unit::compute(Scheduler& scheduler, Wave& wave, Cycle now) {
  const Operation& operation = *wave.operation;
  if (operation.port == machine::kNoPort) return;
  scheduler.table.hold_port(operation.port, now + operation.occupancy);
  if (gpu_.pipes[operation.port].pooled) {
    for (Scheduler& other : schedulers_)
      other.table.hold_port(operation.port, now + operation.occupancy);
  }
  if (operation.scoreboard == machine::kNoScoreboard) return;
  Scoreboard& scoreboard = wave.scoreboards[operation.scoreboard];
  scoreboard.delay_until(now + operation.latency);
  if (scoreboard.answers_due == 0) scoreboard.cause = Stall::Dependence;
}

/// A constant that the scheduler does not have at hand stops all its waves.
void Unit::read_operand(Scheduler& scheduler, const LineAccess& line, Cycle now) {
  if (scheduler.operand_lines.empty()) return;
  const uint64_t window = line.address - line.address % kWindowBytes;
  const uint64_t number =
      (window + std::countr_zero(line.words) * sizeof(uint32_t)) / gpu_.unit.operand_line.count();
  if (std::exchange(scheduler.operand_lines[number % scheduler.operand_lines.size()], number) !=
      number) {
    scheduler.free_at = now + gpu_.unit.operand_miss.count();
  }
}

/// Only the timing knows of a spill: each of a wave's spilled registers has a row of its own.
std::span<const LineAccess> Unit::locate_spill(const Wave& wave, Footprint& footprint) {
  constexpr unsigned kWordBytes = sizeof(uint32_t);
  const unsigned lanes = std::min(gpu_.unit.wave_width, gpu::kWarpSize);
  const uint64_t number = (&wave - waves_.data()) * gpu_.units + index_;
  const uint64_t row = number * program_.spilled_registers + wave.operation->spill_place;
  spill_lines_.clear();
  for (unsigned word = 0; word < std::max<unsigned>(wave.operation->spill_words, 1); ++word) {
    exec::PerLane<uint64_t> addresses{};
    for (unsigned lane = 0; lane < lanes; ++lane)
      addresses[lane] = kSpillSpace + ((row + word) * lanes + lane) * kWordBytes;
    const size_t first = spill_lines_.size();
    const Lanes all{addresses, exec::kAllLanes >> (gpu::kWarpSize - lanes), kWordBytes};
    context_.coalescer.coalesce(all, spill_lines_);
    footprint.l1_passes +=
        context_.coalescer.l1_passes(all, std::span(spill_lines_).subspan(first));
    footprint.bytes += lanes * kWordBytes;
  }
  return spill_lines_;
}

/// False if the path has no room, and the scheduler's like accesses must wait.
[[gnu::noinline]] bool Unit::access_memory(Scheduler& scheduler, Wave& wave,
                                           OperationCounts& counts, Cycle now) {
  const Operation& operation = *wave.operation;
  MemoryPath& path = *scheduler.path;
  const uint8_t scoreboard = operation.scoreboard;
  Cycle accepted = now;
  bool has_begun = false;
  for (unsigned i = 0; i < wave.stream_count; ++i) {
    if ((wave.visiting >> i & 1) == 0) continue;
    const unsigned access = wave.access_offset + operation.access;
    Footprint footprint;
    std::span<const LineAccess> lines;
    if (access < wave.footprints[i]) {
      footprint = wave.touched[i].footprints[access];
      lines = {wave.touched[i].lines + footprint.first_line, footprint.line_count};
      wave.next_footprint = &wave.touched[i].footprints[access] + 1;
      prefetch_from(wave.next_footprint, 3 * kHostLineBytes);
      if (!lines.empty()) {
        wave.next_line = std::to_address(lines.end());
        prefetch_from(wave.next_line, 3 * kHostLineBytes);
      }
    } else if (operation.traits.spills) {
      lines = locate_spill(wave, footprint);
    }
    if (!std::exchange(has_begun, true) && !lines.empty() && !path.has_room(lines.size())) {
      if (operation.port == machine::kNoPort) {
        set_ready(wave, quantum_end_, operation.port);
      } else {
        scheduler.table.hold_port(operation.port, quantum_end_);
      }
      return false;
    }
    const bool is_copy = operation.action == Action::AsyncCopy;
    const MemoryPath::Listener listener =
        is_copy ? answers_.listen(wave.groups_of(machine::Group::Copies).open(), Stall::Memory)
                : MemoryPath::Listener{static_cast<uint32_t>(&wave - waves_.data()), scoreboard};
    const MemoryPath::Timing timing =
        path.access(operation, footprint, lines, now, listener, counts, counts_->l1_hits);
    if (is_copy) {
      answers_.expect(listener, timing.unanswered + 1);
      answers_.hear(listener, timing.done);
    }
    if (operation.action == Action::ConstantLoad && operation.traits.is_uniform && !lines.empty())
      read_operand(scheduler, lines.front(), now);
    accepted = std::max(accepted, timing.accepted);
    if (footprint.shared_passes != 0 && !timing.went_far) wave.shared_done = timing.accepted;
    if (operation.action == Action::Store && timing.went_far) wave.stores_done = timing.done;
    if (operation.traits.retries) {
      wave.entry = timing.done;
      wave.entry_reason = Stall::Shared;
    }
    if (scoreboard == machine::kNoScoreboard) continue;
    const ScoreboardSet bit = machine::set_of(scoreboard);
    wave.scoreboards[scoreboard].delay_until(timing.done);
    wave.scoreboards[scoreboard].answers_due += timing.unanswered;
    if (timing.unanswered != 0) wave.unanswered_scoreboards |= bit;
    const bool is_shared =
        footprint.shared_passes != 0 || operation.traits.shuffles || footprint.remote_sectors != 0;
    wave.scoreboards[scoreboard].cause = timing.went_far ? Stall::Memory
                                         : is_shared     ? Stall::Shared
                                                         : Stall::Dependence;
  }
  if (operation.traits.awaits) {
    wave.work().awaited = nullptr;
  } else if (operation.traits.signals) {
    signal_phases(wave, accepted + gpu_.shared.latency.count());
  }
  if (operation.port == machine::kNoPort) return true;
  Queue& queue = scheduler.queues[operation.port - machine::kGlobalPort];
  queue.leaving[queue.oldest] = accepted;
  if (++queue.oldest == queue.leaving.size()) queue.oldest = 0;
  scheduler.table.hold_port(operation.port, std::max(now + gpu_.unit.memory_issue_interval.count(),
                                                     queue.leaving[queue.oldest]));
  return true;
}

[[gnu::noinline]] void Unit::note_span(const Wave& wave, Stall stall, uint32_t charged, Cycle from,
                                       Cycle until) {
  if (until == from) return;
  if (wave.role != Role::Other)
    counts_->role_cycles[static_cast<size_t>(wave.role)][static_cast<size_t>(stall)] +=
        until - from;
  if (from >= timeline_end_) return;
  timeline_->push_back(run_of(wave, stall, from));
  timeline_->back().ptx_line = program_.origins[charged].ptx_line;
  timeline_->back().length = Cycles(std::min(until, timeline_end_) - from);
}

/// Gives every cycle since the wave last issued one reason. A wait is charged to the operation
/// that it was for, and the rest to the one that it now issues.
void Unit::account(const Wave& wave, OperationCounts& counts, Cycle port_free, Cycle now) {
  const Operation& operation = *wave.operation;
  const Cycle clause = operation.switches_clause ? gpu_.unit.clause_switch.count() : 0;
  const Cycle from = std::min(wave.last_issue + 1, now);
  const Cycle had_operands = std::max(from, wave.ready - clause);
  const Cycle had_clause = std::max(had_operands, wave.ready);
  const Cycle had_port = std::max(had_clause, port_free);
  const Stall queue = machine::is_pipe(operation.port) ? Stall::PipeBusy : Stall::MemoryQueue;
  const auto for_each_span = [&](const auto& visit) {
    visit(wave.reason, counts_->operations[wave.blamed], from, had_operands);
    visit(Stall::Clause, counts, had_operands, had_clause);
    visit(queue, counts, had_clause, had_port);
    visit(Stall::NotSelected, counts, had_port, std::max(had_port, now));
    visit(Stall::Issued, counts, now, now + 1);
  };
  for_each_span([](Stall stall, OperationCounts& charged, Cycle begin, Cycle end) {
    charged.cycles[static_cast<size_t>(stall)] += end - begin;
  });
  if (wave.role == Role::Other && from >= timeline_end_) [[likely]]
    return;
  for_each_span([&](Stall stall, const OperationCounts& charged, Cycle begin, Cycle end) {
    note_span(wave, stall, &charged - counts_->operations.data(), begin, end);
  });
}

TimelineRun Unit::run_of(const Wave& wave, Stall stall, Cycle from) const {
  return {.wave = static_cast<unsigned>(&wave - waves_.data()),
          .start = Cycles(from),
          .stall = stall,
          .ptx_line = program_.origins[index_of(*wave.operation)].ptx_line,
          .operation = index_of(*wave.operation),
          .lanes = wave.lanes};
}

}  // namespace warpglass::timing
