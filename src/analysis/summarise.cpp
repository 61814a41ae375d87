// From what the simulation counted to the figures of a profile.

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "analysis/timed_launch.h"
#include "support/error.h"

namespace warpglass::analysis {
namespace {

using machine::Action;
using machine::Operation;
using StallCycles = std::array<int64_t, kStallKinds>;

double total_of(const StallCycles& cycles) {
  return static_cast<double>(std::accumulate(cycles.begin(), cycles.end(), int64_t{0}));
}

Stall main_of(const StallCycles& cycles) {
  return static_cast<Stall>(std::ranges::max_element(cycles) - cycles.begin());
}

double percent(double part, double whole) { return whole == 0 ? 0 : 100 * part / whole; }

/// Returns the cycles of all timed waves together.
double add_stalls_and_lines(const TimedLaunch& timed, LaunchProfile& profile) {
  StallCycles all{};
  std::map<std::pair<std::string, unsigned>, StallCycles> by_line;
  std::map<unsigned, StallCycles> by_ptx_line;
  for (size_t index = 0; index < timed.program.operations.size(); ++index) {
    const OperationCounts& counts = timed.measurement.counts.operations[index];
    if (counts.executions() == 0) continue;
    const unsigned ptx_line = timed.program.origins[index].ptx_line;
    for (StallCycles* sum : {&all, &by_line[timed.place_of(index)], &by_ptx_line[ptx_line]}) {
      for (size_t stall = 0; stall < kStallKinds; ++stall) (*sum)[stall] += counts.cycles[stall];
    }
  }
  const double total = std::max(total_of(all), 1.0);
  for (size_t stall = 0; stall < kStallKinds; ++stall) {
    profile.stalls[stall] = static_cast<double>(all[stall]) / total;
  }
  for (const timing::Role role : {timing::Role::Producer, timing::Role::Consumer}) {
    const StallCycles& cycles = timed.measurement.counts.role_cycles[static_cast<size_t>(role)];
    for (size_t stall = 0; stall < kStallKinds && total_of(cycles) > 0; ++stall)
      profile.role_stalls[role][stall] = static_cast<double>(cycles[stall]) / total_of(cycles);
  }
  for (const auto& [place, cycles] : by_line) {
    profile.lines.push_back({place.first, place.second, total_of(cycles) / total, main_of(cycles)});
  }
  std::ranges::stable_sort(profile.lines, std::greater(), &LineProfile::share);
  for (const auto& [line, cycles] : by_ptx_line) {
    profile.ptx_lines.push_back({line, total_of(cycles) / total, main_of(cycles)});
  }
  return total;
}

void add_instructions(const TimedLaunch& timed, double wave_cycles, LaunchProfile& profile) {
  const Measurement& measured = timed.measurement;
  double lanes = 0;
  for (machine::BlockId id = 0; id < timed.program.blocks.size(); ++id) {
    const timing::BlockCounts& visits = measured.counts.blocks[id];
    if (visits.passes == 0) continue;
    const double streams = std::max(timed.gpu.unit.wave_width / gpu::kWarpSize, 1U);
    const double active =
        streams * static_cast<double>(visits.lanes) / static_cast<double>(visits.passes);
    for (const machine::Schedule schedule :
         {timed.program.blocks[id].unrolled, timed.program.blocks[id].once}) {
      for (uint32_t index = schedule.begin; index < schedule.end; ++index) {
        const OperationCounts& counts = measured.counts.operations[index];
        const auto executions = static_cast<double>(counts.executions());
        lanes += executions * active;
        if (executions == 0 || measured.timeline.empty()) continue;
        const machine::Origin& origin = timed.program.origins[index];
        profile.instructions.push_back(
            {origin.text, origin.ptx_line, executions * measured.scale,
             total_of(counts.cycles) / wave_cycles, main_of(counts.cycles), active,
             static_cast<double>(counts.sectors) / executions,
             static_cast<double>(counts.bank_conflicts) / executions, index});
      }
    }
  }
  profile.active_lanes = lanes / std::max(static_cast<double>(measured.counts.instructions), 1.0);
}

void add_counters(const TimedLaunch& timed, LaunchProfile& profile) {
  const Measurement& measured = timed.measurement;
  const timing::MemoryCounts& memory = measured.memory;
  const auto total = [&](int64_t OperationCounts::* field) {
    return timed.sum(
        [&](const Operation&, const OperationCounts& counts) { return counts.*field; });
  };
  const auto sectors = [&](Action action, bool is_local) {
    return timed.sum([&](const Operation& operation, const OperationCounts& counts) {
      return operation.action == action && operation.traits.local == is_local ? counts.sectors : 0;
    });
  };
  const auto instructions = [&](Action action) {
    return timed.sum([&](const Operation& operation, const OperationCounts& counts) {
      const bool is_global = operation.port == machine::kGlobalPort && !operation.traits.local;
      return operation.action == action && is_global ? counts.executions() : 0;
    });
  };
  const auto scaled = [&](int64_t count) { return static_cast<double>(count) * measured.scale; };
  // clang-format off
  profile.counters = {
      {"registers", "launch__registers_per_thread", static_cast<double>(timed.needs.registers_per_thread)},
      {"sass_warp_instructions", "smsp__inst_executed.sum", scaled(measured.counts.instructions)},
      {"achieved_occupancy_pct", "sm__warps_active.avg.pct_of_peak_sustained_active", 100 * profile.achieved_occupancy},
      {"global_load_sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", sectors(Action::Load, false) + sectors(Action::AsyncCopy, false)},
      {"global_store_sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum", sectors(Action::Store, false)},
      {"shared_wavefronts", "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum", total(&OperationCounts::shared_passes)},
      {"shared_bank_conflicts", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", total(&OperationCounts::bank_conflicts)},
      {"l1_hit_pct", "l1tex__t_sector_hit_rate.pct", percent(scaled(measured.counts.l1_hits), total(&OperationCounts::sectors))},
      {"l2_hit_pct", "lts__t_sector_hit_rate.pct", percent(memory.l2_hits, memory.l2_sectors)},
      {"dram_read_bytes", "dram__bytes_read.sum", memory.dram_read_bytes},
      {"dram_write_bytes", "dram__bytes_write.sum", memory.dram_write_bytes},
      {"global_load_instructions", "smsp__inst_executed_op_global_ld.sum", instructions(Action::Load)},
      {"global_store_instructions", "smsp__inst_executed_op_global_st.sum", instructions(Action::Store)},
      {"local_load_sectors", "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum", sectors(Action::Load, true)},
      {"local_store_sectors", "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum", sectors(Action::Store, true)},
      {"global_atomic_sectors", "", sectors(Action::Atomic, false)},
      {"texture_sectors", "l1tex__t_sectors_pipe_tex_mem_texture.sum", sectors(Action::Texture, false)},
      {"l2_sectors", "lts__t_sectors.sum", memory.l2_sectors},
      {"cluster_cache_hit_pct", "", percent(memory.cluster_hits, memory.cluster_sectors)},
      {"l3_hit_pct", "", percent(memory.l3_hits, memory.l3_sectors)},
      {"host_link_bytes", "", memory.host_bytes},
      {"dram_rows_opened", "", memory.rows_opened},
      {"active_cycles", "sm__cycles_active.sum", measured.load.active * measured.scale},
      {"kernel_cycles", "", measured.cycles}};
  // clang-format on
  for (size_t pipe = 0; pipe < gpu::kPipeKinds; ++pipe) {
    const double count = timed.sum([&](const Operation& operation, const OperationCounts& counts) {
      const bool is_on_pipe =
          machine::is_pipe(operation.port) && static_cast<size_t>(operation.pipe) == pipe;
      return is_on_pipe ? counts.executions() : 0;
    });
    profile.counters.push_back({fmt::format("{}_instructions", gpu::kPipeNames[pipe]), "", count});
  }
  const double filled = timed.sum([](const Operation& operation, const OperationCounts& counts) {
    return operation.filled * counts.executions();
  });
  const double bundles = timed.sum([](const Operation& operation, const OperationCounts& counts) {
    return operation.filled != 0 ? counts.executions() : 0;
  });
  profile.counters.push_back(
      {"slots_filled_pct", "", percent(filled, bundles * timed.gpu.unit.slots)});
  for (Counter& counter : profile.counters) {
    if (!counter.name.ends_with("_pct")) counter.value = std::round(counter.value);
  }
  profile.requested_bytes = Bytes(static_cast<uint64_t>(
      timed.sum([](const Operation& operation, const OperationCounts& counts) {
        return operation.traits.local || operation.action == Action::ConstantLoad ? 0
                                                                                  : counts.bytes;
      })));
}

}  // namespace

std::pair<std::string, unsigned> TimedLaunch::place_of(size_t operation) const {
  const machine::Origin& origin = program.origins[operation];
  if (origin.file == machine::Origin::kNoFile) return {"", origin.ptx_line};
  return {program.files[origin.file], origin.line};
}

double LaunchProfile::counter(std::string_view name) const {
  const auto found = std::ranges::find(counters, name, &Counter::name);
  if (found == counters.end()) fail("there is no counter named '{}'", name);
  return found->value;
}

LaunchProfile summarise(const TimedLaunch& timed) {
  const Measurement& measured = timed.measurement;
  LaunchProfile profile;
  profile.time = measured.time;
  profile.clock = measured.clock;
  profile.cycles = Cycles(std::llround(profile.time.count() * profile.clock.count() / 1e3));
  profile.energy = measured.energy;
  profile.sampled = measured.timed_fraction < 1;
  profile.timed_fraction = measured.timed_fraction;
  profile.sampling_error = measured.sampling_error;
  profile.timeline = measured.timeline;
  profile.samples = measured.samples;
  profile.notes.assign(timed.program.notes.begin(), timed.program.notes.end());
  profile.dram_traffic = Bytes(
      static_cast<uint64_t>(measured.memory.dram_read_bytes + measured.memory.dram_write_bytes));
  const auto* most = std::ranges::max_element(measured.counts.flops);
  profile.main_pipe = static_cast<gpu::PipeKind>(most - measured.counts.flops.begin());
  profile.flops = static_cast<double>(*most) * measured.scale;

  const double wave_cycles = add_stalls_and_lines(timed, profile);
  profile.occupancy = gpu::occupancy(timed.gpu, timed.needs);
  profile.achieved_occupancy =
      std::min(wave_cycles / std::max(measured.load.active, 1.0) / timed.gpu.waves_per_unit(), 1.0);
  profile.is_from_listing = timed.program.is_from_listing;
  add_instructions(timed, wave_cycles, profile);
  add_counters(timed, profile);
  return profile;
}

}  // namespace warpglass::analysis
