// One cycle of one scheduler: choosing a wave, issuing its operation, and accounting for its wait.

#include <bit>
#include <utility>

#include "timing/unit.h"

namespace warpglass::timing {
namespace {

using lower::Action;
using lower::Operation;
using lower::TokenSet;

constexpr unsigned kCopyGroups = lower::kTokens - lower::kFirstCopyToken;
/// Spilled registers lie above any allocation and any stack.
constexpr uint64_t kSpillSpace = uint64_t{7} << 36;

TokenSet bit_of(unsigned token) { return TokenSet{1} << token; }

unsigned copy_token(unsigned group) { return lower::kFirstCopyToken + group % kCopyGroups; }

/// The tokens of all but the wave's newest `groups_left` groups of asynchronous copies.
TokenSet older_copies(const Wave& wave, unsigned groups_left) {
  TokenSet tokens = ~TokenSet{0} << lower::kFirstCopyToken;
  for (unsigned age = 1; age <= std::min(groups_left, kCopyGroups - 1); ++age) {
    tokens &= ~bit_of(copy_token(wave.copy_groups + kCopyGroups - age));
  }
  return tokens;
}

/// Special registers are read through the same path, but that is no wait for other lanes.
bool is_shuffle(const lower::Program& program, const Operation& operation) {
  return operation.action == Action::Exchange &&
         program.sites[operation.origin].instruction->opcode() != ptx::Opcode::Mov;
}

}  // namespace

void Unit::set_ready(Wave& wave, Cycle moment, lower::Port port) {
  Scheduler& scheduler = schedulers_[wave.scheduler];
  wave.ready = scheduler.ready[wave.position] = moment;
  scheduler.ports[wave.position] = port;
  scheduler.next = std::min(scheduler.next, std::max(moment, scheduler.free_at));
}

/// Works out when the wave's next operation has its operands, and what it waits for until then.
void Unit::prepare(Wave& wave) {
  const Operation& operation = *wave.operation;
  Cycle ready = wave.last_issue + operation.delay;
  wave.reason = Stall::Dependence;
  if (wave.entry > ready) {
    ready = wave.entry;
    wave.reason = wave.entry_reason;
  }
  TokenSet waits = operation.waits;
  const TokenSet own = operation.needs_free_token ? bit_of(operation.token) & ~waits : 0;
  waits |= own;
  if (operation.action == Action::AwaitCopies) waits |= older_copies(wave, operation.latency);
  if ((waits & wave.unanswered_tokens) != 0) return set_ready(wave, kNever, operation.port);
  for (; waits != 0; waits &= waits - 1) {
    const unsigned token = std::countr_zero(waits);
    if (wave.tokens[token].ready <= ready) continue;
    ready = wave.tokens[token].ready;
    const TokenSet bit = bit_of(token);
    wave.reason = bit == own                        ? Stall::Tokens
                  : (wave.memory_tokens & bit) != 0 ? Stall::Memory
                  : (wave.shared_tokens & bit) != 0 ? Stall::Shared
                                                    : Stall::Dependence;
  }
  if (operation.switches_clause) ready += gpu_.unit.clause_switch.count();
  set_ready(wave, ready, operation.port);
}

void Unit::step(Scheduler& scheduler, Cycle now) {
  const auto earliest = [&](unsigned position) {
    return std::max(scheduler.ready[position], scheduler.port_free[scheduler.ports[position]]);
  };
  unsigned chosen = scheduler.last;
  if (!policy_.is_greedy || chosen >= scheduler.count || earliest(chosen) > now) {
    uint32_t ready = 0;
    Cycle next = kNever;
    for (unsigned position = 0; position < scheduler.count; ++position) {
      const Cycle moment = earliest(position);
      ready |= uint32_t{moment <= now} << position;
      next = std::min(next, moment);
    }
    if (ready == 0) {
      scheduler.next = next;
      return;
    }
    chosen = policy_.choose(ready, scheduler.last);
  }
  Wave& wave = waves_[scheduler.waves[chosen]];
  scheduler.next = now;
  if (wave.operation == nullptr) return fetch(wave, now);
  scheduler.last = chosen;
  issue(scheduler, wave, now);
}

void Unit::issue(Scheduler& scheduler, Wave& wave, Cycle now) {
  const Operation& operation = *wave.operation;
  OperationCounts& counts = counts_->operations[&operation - program_.operations.data()];
  const Cycle port_free = scheduler.port_free[operation.port];
  wave.entry = 0;
  switch (operation.action) {
    case Action::Compute: compute(scheduler, wave, now); break;
    case Action::AwaitCopies: break;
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
    case Action::CommitCopies: ++wave.copy_groups; break;
    default:
      if (!access_memory(scheduler, wave, counts, now)) return;
  }
  account(wave, counts, port_free, now);
  wave.last_issue = now;
  ++counts_->instructions;
  ++residents_[wave.block].instructions;
  scheduler.next = scheduler.free_at = std::max(scheduler.free_at, now + operation.issue);
  if (++wave.operation != wave.end) {
    prepare(wave);
  } else {
    fetch(wave, now);
  }
}

void Unit::compute(Scheduler& scheduler, Wave& wave, Cycle now) {
  const Operation& operation = *wave.operation;
  if (operation.port == lower::kNoPort) return;
  scheduler.port_free[operation.port] = now + operation.occupancy;
  if (gpu_.pipes[operation.port].pooled) {
    for (Scheduler& other : schedulers_)
      other.port_free[operation.port] = now + operation.occupancy;
  }
  if (operation.token == lower::kNoToken) return;
  wave.tokens[operation.token].delay_until(now + operation.latency);
  const TokenSet stale = bit_of(operation.token) & ~wave.unanswered_tokens;
  wave.memory_tokens &= ~stale;
  wave.shared_tokens &= ~stale;
}

/// A constant that the scheduler does not have at hand stops all its waves.
void Unit::read_operand(Scheduler& scheduler, const LineAccess& line, Cycle now) {
  if (scheduler.operand_lines.empty()) return;
  const uint64_t window = line.address - line.address % kWindowBytes;
  const uint64_t number =
      (window + std::countr_zero(line.words) * sizeof(uint32_t)) / kOperandLineBytes;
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
  const uint64_t row = number * program_.spilled_registers + wave.operation->latency;
  exec::PerLane<uint64_t> addresses{};
  for (unsigned lane = 0; lane < lanes; ++lane) {
    addresses[lane] = kSpillSpace + (row * lanes + lane) * kWordBytes;
  }
  spill_lines_.clear();
  const Lanes all{addresses, exec::kAllLanes >> (gpu::kWarpSize - lanes), kWordBytes};
  context_.coalescer.coalesce(all, spill_lines_);
  footprint.l1_passes = context_.coalescer.l1_passes(all, spill_lines_);
  footprint.bytes = lanes * kWordBytes;
  return spill_lines_;
}

/// False if the path has no room, and the scheduler's like accesses must wait.
bool Unit::access_memory(Scheduler& scheduler, Wave& wave, OperationCounts& counts, Cycle now) {
  const Operation& operation = *wave.operation;
  MemoryPath& path = *scheduler.path;
  const unsigned token =
      operation.action == Action::AsyncCopy ? copy_token(wave.copy_groups) : operation.token;
  const MemoryPath::Listener listener{static_cast<uint16_t>(&wave - waves_.data()),
                                      static_cast<uint8_t>(token)};
  Cycle accepted = now;
  bool has_begun = false;
  for (unsigned i = 0; i < wave.stream_count; ++i) {
    if ((wave.visiting >> i & 1) == 0) continue;
    const Stream& stream = *wave.streams[i];
    const unsigned slot = wave.slot_offset + operation.slot;
    Footprint footprint;
    std::span<const LineAccess> lines;
    if (slot < wave.footprints[i]) {
      footprint = stream.footprints[wave.first_footprint[i] + slot];
      lines = {stream.lines.data() + footprint.first_line, footprint.line_count};
    } else if (operation.traits.spills) {
      lines = locate_spill(wave, footprint);
    }
    if (!std::exchange(has_begun, true) && !lines.empty() && !path.has_room(lines.size())) {
      if (operation.port == lower::kNoPort) {
        set_ready(wave, quantum_end_, operation.port);
      } else {
        scheduler.port_free[operation.port] = quantum_end_;
      }
      return false;
    }
    const MemoryPath::Timing timing =
        path.access(operation, footprint, lines, now, listener, counts, counts_->l1_hits);
    if (operation.action == Action::ConstantLoad && operation.traits.is_uniform && !lines.empty())
      read_operand(scheduler, lines.front(), now);
    accepted = std::max(accepted, timing.accepted);
    if (footprint.shared_passes != 0 && !timing.went_far) wave.shared_done = timing.accepted;
    if (operation.action == Action::Store && timing.went_far) wave.stores_done = timing.done;
    if (operation.traits.retries) {
      wave.entry = timing.done;
      wave.entry_reason = Stall::Shared;
    }
    if (token == lower::kNoToken) continue;
    const TokenSet bit = bit_of(token);
    wave.tokens[token].delay_until(timing.done);
    wave.tokens[token].answers_due += timing.unanswered;
    if (timing.unanswered != 0) wave.unanswered_tokens |= bit;
    wave.memory_tokens = timing.went_far ? wave.memory_tokens | bit : wave.memory_tokens & ~bit;
    const bool is_shared = footprint.shared_passes != 0 || is_shuffle(program_, operation);
    wave.shared_tokens = is_shared ? wave.shared_tokens | bit : wave.shared_tokens & ~bit;
  }
  if (operation.port == lower::kNoPort) return true;
  Queue& queue = scheduler.queues[operation.port - lower::kGlobalPort];
  queue.leaving[queue.oldest] = accepted;
  if (++queue.oldest == queue.leaving.size()) queue.oldest = 0;
  scheduler.port_free[operation.port] =
      std::max(now + gpu_.unit.memory_issue_interval.count(), queue.leaving[queue.oldest]);
  return true;
}

/// Gives every cycle since the wave last issued one reason, at the operation that it now issues.
void Unit::account(const Wave& wave, OperationCounts& counts, Cycle port_free, Cycle now) {
  const Operation& operation = *wave.operation;
  Cycle from = wave.last_issue + 1;
  const auto spend = [&](Stall stall, Cycle until) {
    if (until <= from) return;
    counts.cycles[static_cast<size_t>(stall)] += until - from;
    if (from < timeline_end_) note_run(wave, stall, from, until);
    from = until;
  };
  if (from < now) {
    const Cycle clause = operation.switches_clause ? gpu_.unit.clause_switch.count() : 0;
    spend(wave.reason, wave.ready - clause);
    spend(Stall::Clause, wave.ready);
    spend(operation.port < lower::kGlobalPort ? Stall::PipeBusy : Stall::MemoryQueue, port_free);
    spend(Stall::NotSelected, now);
  }
  from = now;
  spend(Stall::Issued, now + 1);
}

void Unit::note_run(const Wave& wave, Stall stall, Cycle from, Cycle until) {
  const unsigned line = program_.sites[wave.operation->origin].instruction->ptx_line;
  const Cycles length(std::min(until, timeline_end_) - from);
  timeline_->push_back(
      {static_cast<unsigned>(&wave - waves_.data()), Cycles(from), length, stall, line});
}

}  // namespace warpglass::timing
