// The operations that start asynchronous work, signal its end and wait for it.

#include <utility>

#include "timing/unit.h"

namespace warpglass::timing {

using machine::Action;
using machine::Operation;

template <class Visit>
void Unit::for_each_signal(const Wave& wave, const Visit& visit) const {
  const unsigned access = wave.access_offset + wave.operation->access;
  for (unsigned i = 0; i < wave.stream_count; ++i) {
    if ((wave.visiting >> i & 1) == 0 || access >= wave.footprints[i]) continue;
    for (const Signal& signal : wave.streams[i].signals_of(wave.first_footprint[i] + access))
      visit(signal);
  }
}

/// Null if it has nothing to wait for.
Completion::Ref Unit::awaited_by(Wave& wave) const {
  const Operation& operation = *wave.operation;
  if (operation.action == Action::AwaitGroups) {
    Groups& groups = wave.groups_of(operation.group);
    // `cp.async.wait_all` commits first.
    if (operation.traits.awaits) groups.commit();
    return groups.take_older(operation.groups_left);
  }
  auto phases = std::make_shared<Completion>();
  for_each_signal(wave, [&](const Signal& signal) {
    phases->add_part();
    signal.phase->end_part_of(phases);
  });
  phases->close();
  return phases;
}

/// False if the wave must sleep until it is known.
bool Unit::knows_awaited(Wave& wave) {
  Completion::Ref& awaited = wave.work().awaited;
  if (awaited) return awaited->is_known();
  awaited = awaited_by(wave);
  if (!awaited) awaited = nothing_;
  if (awaited->is_known()) return true;
  awaited->when_known([this, &wave](const Completion&) { prepare(wave); });
  return false;
}

/// False if it must first wait for its small copies, as they hold on to its registers.
bool Unit::may_retire(Wave& wave) {
  if (!wave.outstanding) return true;
  Completion::Ref& awaited = wave.outstanding->awaited;
  Groups& copies = wave.groups_of(machine::Group::Copies);
  if (!copies.is_empty()) {
    copies.commit();
    awaited = copies.take_older(0);
    if (awaited && !awaited->is_known()) {
      awaited->when_known(
          [this, &wave](const Completion&) { set_ready(wave, quantum_start_, machine::kNoPort); });
    }
  }
  return !awaited || awaited->is_known();
}

void Unit::signal_phases(Wave& wave, Cycle moment) {
  const bool is_cluster_barrier = wave.operation->action == Action::ClusterBarrier;
  const gpu::UnitNetwork& network = gpu_.unit_network;
  if (const Cycle fence = wave.operation->latency; fence != 0) {
    const auto interval = static_cast<double>(network.fence_interval.count());
    wave.entry = moment = fence_unit_.reserve(moment, interval) + fence;
    wave.entry_reason = Stall::Memory;
  }
  for_each_signal(wave, [&](const Signal& signal) {
    if (signal.follows_copies) {
      wave.groups_of(machine::Group::Copies).everything()->end_part_of(signal.phase);
    } else if (is_cluster_barrier) {
      signal.phase->end_part(moment + network.barrier_latency.count(), Stall::Barrier);
    } else {
      const Cycle travel = signal.is_remote ? network.latency.count() / 2 : 0;
      signal.phase->end_part(moment + travel, Stall::Mbarrier);
    }
  });
}

void Unit::start_bulk_copy(Wave& wave, OperationCounts& counts, Cycle now) {
  const Operation& operation = *wave.operation;
  const unsigned access = wave.access_offset + operation.access;
  for (unsigned i = 0; i < wave.stream_count; ++i) {
    if ((wave.visiting >> i & 1) == 0 || access >= wave.footprints[i]) continue;
    const Stream& stream = wave.streams[i];
    const uint32_t index = wave.first_footprint[i] + access;
    const Footprint& footprint = stream.footprints[index];
    const std::span<const Signal> signals = stream.signals_of(index);
    if (footprint.shared_passes == 0 && signals.empty()) continue;
    const std::span lines(stream.lines.data() + footprint.first_line, footprint.line_count);
    const Completion::Ref done = copy_engine_.start(footprint, lines, operation.traits, now);
    counts.bytes += footprint.bytes;
    wave.entry = now + gpu_.copy_engine.issue.count();
    wave.entry_reason = Stall::MemoryQueue;
    if (!footprint.writes_global && wave.role == Role::Other) wave.role = Role::Producer;
    for (const Signal& signal : signals) done->end_part_of(signal.phase);
    if (signals.empty()) {
      const Completion::Ref& group = wave.groups_of(machine::Group::BulkCopies).open();
      group->add_part();
      done->end_part_of(group);
    }
    if (now >= timeline_end_) continue;
    done->when_known([this, run = run_of(wave, Stall::BulkCopy, now)](const Completion& copy) {
      note_flight(run, copy.moment());
    });
  }
}

/// The tensor core takes products in turn, and reads their operands from shared memory meanwhile.
void Unit::start_product(Scheduler& scheduler, Wave& wave, OperationCounts& counts, Cycle now) {
  const Operation& operation = *wave.operation;
  const Cycle operands_read = scheduler.path->read_operands(operation.shared_passes, now);
  const Cycle start = scheduler.tensor_core.reserve(now, operation.occupancy);
  scheduler.tensor_core.hold_until(operands_read);
  const Cycle end = scheduler.tensor_core.free_at();
  counts.shared_passes += operation.shared_passes;
  wave.role = Role::Consumer;
  scheduler.table.hold_port(
      operation.port, end - static_cast<Cycle>(gpu_.warpgroup.queue - 1) * operation.occupancy);

  const Completion::Ref& group = wave.groups_of(machine::Group::Products).open();
  group->add_part();
  group->end_part(end + gpu_.warpgroup.latency.count(), Stall::Product);
  if (start < timeline_end_) note_flight(run_of(wave, Stall::Product, start), end);
}

void Unit::note_flight(TimelineRun run, Cycle until) {
  run.length = Cycles(std::min(until, timeline_end_)) - run.start;
  run.is_in_flight = true;
  timeline_->push_back(run);
}

}  // namespace warpglass::timing
