#include "gpu/validate.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>

#include "gpu/thread_id.h"
#include "support/text.h"

namespace warpglass::gpu {
namespace {

// The timing core's own bounds.
constexpr double kMostUnits = 4096;
constexpr double kMostSchedulers = 16;
constexpr double kMostWavesPerScheduler = 32;
constexpr double kMostTokens = 32;
constexpr double kMostBanks = 64;
constexpr double kMostSectorsPerLine = 4;
constexpr double kLongestLatency = 30'000;
constexpr double kMostAddedInstructions = 1024;
constexpr double kLongestUnrolling = 1 << 16;
/// The model keeps a few words for each line of each cache.
constexpr uint64_t kMostCacheLines = 1 << 25;
/// The largest number that a description can be written with.
constexpr double kMostBandwidth = 1 << 24;
constexpr double kAny = 1e15;
constexpr double kTiny = 1e-3;

std::map<std::string, std::vector<std::string>>& choices() {
  static std::map<std::string, std::vector<std::string>> by_kind;
  return by_kind;
}

class Checker {
 public:
  void require(bool holds, std::vector<std::string> keys, std::string cause) {
    if (!holds && !flaw) flaw = Flaw{std::move(keys), std::move(cause)};
  }

  /// `causes` are other keys whose setting can put this one out of range.
  void range(const std::string& key, double value, double least, double most,
             std::vector<std::string> causes = {}) {
    causes.push_back(key);
    require(value >= least, causes,
            fmt::format("{} is {}, but must be at least {}", key, value, least));
    require(value <= most, causes,
            fmt::format("{} is {}, but must be at most {}", key, value, most));
  }

  template <class Tag, class Number>
  void range(const std::string& key, Quantity<Tag, Number> value, double least, double most,
             std::vector<std::string> causes = {}) {
    range(key, static_cast<double>(value.count()), least, most, std::move(causes));
  }

  void power_of_two(const std::string& key, uint64_t value, double least, double most) {
    range(key, static_cast<double>(value), least, most);
    require(std::has_single_bit(value), {key},
            fmt::format("{} is {}, but must be a power of two", key, value));
  }

  void divides(const std::string& part_key, uint64_t part, const std::string& key, uint64_t whole) {
    require(part != 0 && whole % part == 0, {key, part_key},
            fmt::format("{} ({}) is not a multiple of {} ({})", key, whole, part_key, part));
  }

  void choice(const std::string& key, const std::string& word, const std::string& kind) {
    const auto offered = choices().find(kind);
    if (offered == choices().end()) return;
    require(std::ranges::count(offered->second, word) != 0, {key},
            fmt::format("{} is \"{}\", but must be one of {}", key, word,
                        fmt::join(offered->second, ", ")));
  }

  std::optional<Flaw> flaw;
};

void check_unit(Checker& check, const Description& gpu) {
  const Unit& unit = gpu.unit;
  check.range("unit.schedulers", unit.schedulers, 1, kMostSchedulers);
  check.power_of_two("unit.wave_width", unit.wave_width, 1, 2 * kWarpSize);
  check.range("unit.waves_per_scheduler", unit.waves_per_scheduler, 1, kMostWavesPerScheduler);
  check.choice("unit.scheduler_policy", unit.scheduler_policy, "scheduler");
  check.range("unit.blocks", unit.blocks, 1, 512);
  check.range("unit.register_file", unit.register_file, 64, 1 << 24);
  check.range("unit.register_granule", unit.register_granule, 1, 1024);
  check.range("unit.issue_interval", unit.issue_interval, 1, 64);
  check.range("unit.wave_issue_interval", unit.wave_issue_interval, 1, 256);
  check.range("unit.branch_latency", unit.branch_latency, 1, kLongestLatency);
  check.range("unit.barrier_latency", unit.barrier_latency, 1, kLongestLatency);
  check.range("unit.predicate_latency", unit.predicate_latency, 0, kLongestLatency);
  check.range("path.fence_latency", gpu.path.fence_latency, 0, kLongestLatency);
  check.range("path.texture_latency", gpu.path.texture_latency, 0, kLongestLatency);
  check.range("path.sampler_latency", gpu.path.sampler_latency, 0, kLongestLatency);
  check.range("unit.memory_queue", unit.memory_queue, 1, 256);
  check.range("unit.memory_issue_interval", unit.memory_issue_interval, 1, 256);
  check.range("unit.tokens", unit.tokens, 0, kMostTokens);
  check.range("unit.counters", unit.counters, 0, kMostTokens);
  check.range("unit.slots", unit.slots, 1, 8);
  check.range("unit.clause_switch", unit.clause_switch, 0, kLongestLatency);
  check.divides("mode", gpu.partitions_per_unit(), "unit.schedulers", unit.schedulers);
  check.range("limits.threads_per_block", gpu.limits.threads_per_block, 1, 1024);
  check.range("limits.registers_per_thread", gpu.limits.registers_per_thread, 8, 1024);
  check.range("limits.block_depth", gpu.limits.block_depth, 1, 1024);
  check.range("unit.min_registers", unit.min_registers, 0, 1024);
}

void check_compiler(Checker& check, const Compiler& compiler) {
  check.range("compiler.prologue_instructions", compiler.prologue_instructions, 0,
              kMostAddedInstructions);
  check.range("compiler.reconvergence_instructions", compiler.reconvergence_instructions, 0,
              kMostAddedInstructions);
  check.range("compiler.unrolled_instructions", compiler.unrolled_instructions, 0,
              kLongestUnrolling);
}

void check_topology(Checker& check, const Description& gpu) {
  const auto limits = thread_id_limits(gpu);
  if (!limits || check.flaw) return;
  const auto fits = [&](std::vector<std::string> keys, uint64_t count, unsigned most,
                        std::string_view what) {
    keys.emplace_back("unit.thread_id");
    check.require(count <= most, std::move(keys),
                  fmt::format("{}'s sr0 cannot encode {} {}; the most is {}", gpu.unit.thread_id,
                              count, what, most));
  };
  fits({"units_per_cluster"}, gpu.units_per_cluster, limits->cores_per_slice, "cores in a slice");
  fits({"units", "units_per_cluster"}, divide_rounding_up(gpu.units, gpu.units_per_cluster),
       limits->slices, "slices (units / units_per_cluster)");
  fits({"unit.schedulers"}, gpu.unit.schedulers, limits->engines_per_core, "engines in a core");
  fits({"unit.waves_per_scheduler"}, gpu.unit.waves_per_scheduler, limits->threads_per_engine,
       "threads in an engine");
}

void check_pipes(Checker& check, const Description& gpu) {
  for (size_t kind = 0; kind < kPipeKinds; ++kind) {
    const Pipe& pipe = gpu.pipes[kind];
    const bool essential = PipeKind(kind) == PipeKind::Fp32 || PipeKind(kind) == PipeKind::Integer;
    check.range(fmt::format("pipe.{}.emulation_cost", kPipeNames[kind]), pipe.emulation_cost, kTiny,
                1000);
    if (pipe.rate == 0 && !essential) continue;
    check.range(fmt::format("pipe.{}.rate", kPipeNames[kind]), pipe.rate, 0.05, kAny);
    check.range(fmt::format("pipe.{}.latency", kPipeNames[kind]), pipe.latency, 1, 1000);
  }
}

void check_cache(Checker& check, const std::string& name, const Cache& cache) {
  const uint64_t line = cache.line.count();
  check.power_of_two(name + ".line", line, 32, 128);
  check.power_of_two(name + ".sector", cache.sector.count(), line / kMostSectorsPerLine, line);
  check.choice(name + ".replacement", cache.replacement, "replacement");
  check.range(name + ".ways", cache.ways, 1, 64);
  check.range(name + ".size", cache.size, 0, 4.0 * kGiB.count());
  if (cache.size == Bytes(0) || check.flaw) return;
  check.require(cache.size.count() % (line * cache.ways) == 0,
                {name + ".size", name + ".ways", name + ".line"},
                fmt::format("{}.size ({}) does not divide into sets of {} lines of {} B", name,
                            format_bytes(cache.size), cache.ways, line));
  check.range(name + ".latency", cache.latency, 1, kLongestLatency, {name + ".size"});
  check.range(name + ".bytes_per_clock", cache.bytes_per_clock, 1, kAny, {name + ".size"});
}

void check_unit_memory(Checker& check, const Description& gpu) {
  const SharedMemory& shared = gpu.shared;
  check.range("shared.banks", shared.banks, 1, kMostBanks);
  check.range("shared.size", shared.size, 0, 1 << 24);
  check.range("shared.granule", shared.granule, 1, kAny);
  check.range("shared.carve_step", shared.carve_step, 1, 1 << 24);
  check.power_of_two("shared.lanes_per_pass", shared.lanes_per_pass, 1, kWarpSize);
  check.range("shared.pass_interval", shared.pass_interval, 1, 64);
  check.range("shared.latency", shared.latency, 1, kLongestLatency);
  check.divides("shared.ports", shared.ports, "unit.schedulers", gpu.unit.schedulers);
  check.require(!shared.carved_from_l1 || gpu.l1.size > shared.size, {"l1.size", "shared.size"},
                "l1.size must exceed shared.size, which is carved from it");
  check.power_of_two("path.tags_per_clock", gpu.path.tags_per_clock, 1, 32);
  check.range("path.requests_in_flight", gpu.path.requests_in_flight, 1, 4096);
  check.range("path.read_bytes_per_clock", gpu.path.read_bytes_per_clock, 1, kAny);
  check.range("path.write_bytes_per_clock", gpu.path.write_bytes_per_clock, 1, kAny);
  check.range("path.write_buffer", gpu.path.write_buffer, 0, 256);
  check.range("path.texels_per_clock", gpu.path.texels_per_clock, 0.05, kAny);
  check.range("l1.bytes_per_clock", gpu.l1.bytes_per_clock, 1, kAny);
  check.range("l1.size", gpu.l1.size, 0, 1 << 26);
  check_cache(check, "l1", gpu.l1);
  check.range("tlb.entries", gpu.tlb.entries, 0, 4096);
  check.power_of_two("tlb.page", gpu.tlb.page.count(), 4096, kAny);
  check.range("tlb.miss_latency", gpu.tlb.miss_latency, 0, kLongestLatency);
  check.range("tlb.miss_interval", gpu.tlb.miss_interval, 0, kLongestLatency);
  check.range("unit.operand_cache", gpu.unit.operand_cache, 0, 1 << 16);
  check_cache(check, "constant_cache", gpu.constant_cache);
}

void check_peer_link(Checker& check, const PeerLink& peer) {
  check.require(peer.kind == "nvlink" || peer.kind == "pcie" || peer.kind == "host", {"peer.kind"},
                fmt::format("peer.kind is \"{}\", but must be nvlink, pcie or host", peer.kind));
  if (peer.kind == "nvlink")
    check.range("peer.bandwidth", peer.bandwidth, kTiny, kMostBandwidth, {"peer.kind"});
  check.range("peer.efficiency", peer.efficiency, 0.01, 1);
  check.range("peer.collective_efficiency", peer.collective_efficiency, 0, 1);
}

void check_error_weights(Checker& check, const ErrorWeights& weight) {
  check.range("error_weight.launch", weight.launch, 0.01, 100);
  check.range("error_weight.memory", weight.memory, 0.01, 100);
  check.range("error_weight.contention", weight.contention, 0.01, 100);
  check.range("error_weight.other", weight.other, 0.01, 100);
  check.range("error_weight.estimated_code", weight.estimated_code, 0, 10);
}

void check_cache_lines(Checker& check, const Description& gpu) {
  const auto limit = [&](const std::string& name, const Cache& cache, uint64_t copies) {
    if (check.flaw) return;
    const uint64_t lines = cache.size.count() / cache.line.count() * copies;
    check.require(lines <= kMostCacheLines, {name + ".size", name + ".line", "units"},
                  fmt::format("{}.size ({}) gives the chip {} such lines, and the most is {}", name,
                              format_bytes(cache.size), lines, kMostCacheLines));
  };
  if (check.flaw) return;
  limit("l1", gpu.l1, gpu.units);
  limit("constant_cache", gpu.constant_cache, gpu.units);
  limit("cluster_cache", gpu.cluster_cache, divide_rounding_up(gpu.units, gpu.units_per_cluster));
  limit("l2", gpu.l2, 1);
  limit("l3", gpu.l3, 1);
}

void check_chip_memory(Checker& check, const Description& gpu) {
  check_cache(check, "cluster_cache", gpu.cluster_cache);
  check_cache(check, "l2", gpu.l2);
  check_cache(check, "l3", gpu.l3);
  check.range("l2.latency", gpu.l2.latency, 1, kLongestLatency);
  check.range("l2.bytes_per_clock", gpu.l2.bytes_per_clock, 1, kAny);
  check.range("l2.slices", gpu.l2.slices, 1, 1024);
  check.divides("l2.partitions", gpu.l2.partitions, "l2.slices", gpu.l2.slices);
  check.power_of_two("l2.fetch", gpu.l2.fetch.count(), 32, 128);
  check.power_of_two("l2.request", gpu.l2.request.count(), 32, 128);
  check.range("l2.dirty_share", gpu.l2.dirty_share, 0, 1);
  check.range("l2.atomic_interval", gpu.l2.atomic_interval, kTiny, kLongestLatency);
  check.range("l2.float_atomic_interval", gpu.l2.float_atomic_interval, 0, kLongestLatency);
  check.range("dram.size", gpu.dram.size, kMiB.count(), 1024.0 * kGiB.count());
  check.range("dram.listed", gpu.dram.listed, 0.5, 1);
  check.range("dram.usable", gpu.dram.usable, 0.5, 1);
  check.range("dram.context_share", gpu.dram.context_share, 0, 0.25);
  check.range("dram.bandwidth", gpu.dram.bandwidth, 0.1, kMostBandwidth, {"dram.pins", "dram.mhz"});
  check.range("dram.efficiency", gpu.dram.efficiency, 0.01, 1);
  check.range("dram.latency", gpu.dram.latency, 0, kLongestLatency);
  check.range("dram.banks", gpu.dram.banks, 1, 1024);
  check.power_of_two("dram.row", gpu.dram.row.count(), 128, 1 << 16);
}

void check_fitted_figures(Checker& check, const Description& gpu) {
  check.range("limits.cluster_blocks", gpu.limits.cluster_blocks, 0, 16);
  check.range("limits.clustered_blocks_per_unit", gpu.limits.clustered_blocks_per_unit, 1, 1024);
  check.range("limits.cluster_blocks_optin", gpu.limits.cluster_blocks_optin, 0, 16);
  check.range("unit.untaken_branch_share", gpu.unit.untaken_branch_share, 0, 1);
  check.range("unit.operand_line", gpu.unit.operand_line, 4, 4096);
  check.range("unit.mbarrier_timeout", gpu.unit.mbarrier_timeout, 1, kLongestLatency);
  check.range("compiler.unrolled_copies", gpu.compiler.unrolled_copies, 1, 4);
  const unsigned address_bits = gpu.compiler.address_bits;
  check.require(address_bits == 0 || address_bits == 32 || address_bits == 64,
                {"compiler.address_bits"}, "compiler.address_bits must be 0, 32 or 64");
  check.range("compiler.parameter_load", gpu.compiler.parameter_load, 0, 64);
  check.range("compiler.widest_shared_load", gpu.compiler.widest_shared_load, 4, 16);
  check.range("compiler.predicated_blocks", gpu.compiler.predicated_blocks, 0, 16);
  check.range("compiler.predicated_load_registers", gpu.compiler.predicated_load_registers, 0, 64);
  check.range("compiler.longest_fixed_latency", gpu.compiler.longest_fixed_latency, 0,
              kLongestLatency);
  check.range("compiler.matrix_instruction", gpu.compiler.matrix_instruction, 64, 1 << 20);
  check.range("compiler.matrix_fp64_cost", gpu.compiler.matrix_fp64_cost, 1, 1024);
  check.range("compiler.fp32_on_multiplier", gpu.compiler.fp32_on_multiplier, 0, 1);
  check.range("compiler.add_min_max_from", gpu.compiler.add_min_max_from, 0, 1000);
  check.range("compiler.reserved_registers", gpu.compiler.reserved_registers, 0, 7);
  check.range("compiler.spare_registers", gpu.compiler.spare_registers, 0, 64);
  check.range("compiler.fewest_registers", gpu.compiler.fewest_registers, 1, 1024);
  check.range("compiler.free_registers", gpu.compiler.free_registers, 0, 1024);
  check.range("compiler.avoidable_spill_share", gpu.compiler.avoidable_spill_share, 0, 1);
  check.range("shared.retry_passes", gpu.shared.retry_passes, 1, 16);
  check.range("path.miss_queue", gpu.path.miss_queue, 0, kLongestLatency);
  check.range("path.join_window", gpu.path.join_window, 0, kLongestLatency);
  check.range("instruction_cache.cold_interval", gpu.instruction_cache.cold_interval, 0, 1000);
  check.range("path.masked_write_cycles", gpu.path.masked_write_cycles, 0, 64);
  check.range("l2.masked_sector_cost", gpu.l2.masked_sector_cost, 0, 16);
  check.range("dram.copy_efficiency", gpu.dram.copy_efficiency, 0.01, 1);
  check.range("dram.write_batch", gpu.dram.write_batch, 32, 1 << 20);
  check.range("dram.highest_contended_load", gpu.dram.highest_contended_load, 0, 0.99);
  check.range("power.lowest_clock_share", gpu.power.lowest_clock_share, 0.01, 1);
  check.range("copy_engine.latency", gpu.copy_engine.latency, 0, kLongestLatency);
  check.range("copy_engine.interval", gpu.copy_engine.interval, 0, kLongestLatency);
  check.range("copy_engine.bytes_per_clock", gpu.copy_engine.bytes_per_clock, 1, kAny);
  check.range("unit_network.latency", gpu.unit_network.latency, 2, kLongestLatency);
  check.range("unit_network.bytes_per_clock", gpu.unit_network.bytes_per_clock, 1, kAny);
  check.range("unit_network.barrier_latency", gpu.unit_network.barrier_latency, 1, kLongestLatency);
  check.range("warpgroup.latency", gpu.warpgroup.latency, 0, kLongestLatency);
  check.range("warpgroup.queue", gpu.warpgroup.queue, 1, 64);
  check.range("copy_engine.issue", gpu.copy_engine.issue, 0, kLongestLatency);
  check.range("copy_engine.map_latency", gpu.copy_engine.map_latency, 0, kLongestLatency);
  check.range("unit_network.fence_interval", gpu.unit_network.fence_interval, 0, kLongestLatency);
  check.range("unit_network.atomic_cost", gpu.unit_network.atomic_cost, 0, 64);
  check.range("unit_network.launch_interval", gpu.unit_network.launch_interval, 0, kLongestLatency);
  if (gpu.warpgroup.rate != 0) check.range("warpgroup.rate", gpu.warpgroup.rate, 1, kAny);
  if (gpu.warpgroup.clock != Megahertz(0))
    check.range("warpgroup.mhz", gpu.warpgroup.clock, 1, 100'000);
  check.require(gpu.unit_network.groups.find_first_not_of("0123456789 ") == std::string::npos,
                {"unit_network.groups"}, "unit_network.groups must be numbers with spaces between");
}

}  // namespace

void offer_choices(const std::string& kind, std::vector<std::string> words) {
  choices()[kind] = std::move(words);
}

std::optional<Flaw> find_flaw(const Description& description) {
  Checker check;
  check.range("expected_error", description.expected_error, 0, 10);
  check.range("units", description.units, 1, kMostUnits);
  check.range("units_per_cluster", description.units_per_cluster, 1, kMostUnits);
  check.range("clock.mhz", description.clock, 1, 100'000);
  check_unit(check, description);
  check_compiler(check, description.compiler);
  check_fitted_figures(check, description);
  check_topology(check, description);
  check_pipes(check, description);
  check_unit_memory(check, description);
  check_chip_memory(check, description);
  check_cache_lines(check, description);
  check.range("host.pcie_generation", description.host.pcie_generation, 0, 7);
  check.range("host.bandwidth", description.host.bandwidth, kTiny, kMostBandwidth,
              {"host.pcie_generation", "host.lanes"});
  check.range("host.efficiency", description.host.efficiency, 0.01, 1);
  check.range("libraries.matrix_efficiency", description.libraries.matrix_efficiency, 0.01, 1);
  check.range("libraries.vector_efficiency", description.libraries.vector_efficiency, 0.01, 1);
  check.range("libraries.memory_efficiency", description.libraries.memory_efficiency, 0.01, 1);
  check.range("libraries.cache_efficiency", description.libraries.cache_efficiency, 0.01, 1);
  check.range("libraries.unaligned_efficiency", description.libraries.unaligned_efficiency, 0.01,
              1);
  check.range("libraries.convolution_efficiency", description.libraries.convolution_efficiency,
              0.01, 1);
  check.range("libraries.gradient_efficiency", description.libraries.gradient_efficiency, 0.01, 1);
  check.range("libraries.layout_efficiency", description.libraries.layout_efficiency, 0.01, 1);
  check.range("libraries.overlap_norm", description.libraries.overlap_norm, 1, 16);
  check.range("libraries.inferred_per_clock", description.libraries.inferred_per_clock, 0.01, 1024);
  check.range("libraries.resident_per_clock", description.libraries.resident_per_clock, 0.01, 1024);
  check_error_weights(check, description.error_weight);
  check_peer_link(check, description.peer);
  check.range("launch.blocks_per_clock", description.launch.blocks_per_clock, kTiny, kAny);
  if (description.power.full_clock != Megahertz(0))
    check.range("power.full_clock", description.power.full_clock, 1, 100'000);
  check.range("power.volts", description.power.volts, 0.1, 10);
  check.range("power.volts_at_half_clock", description.power.volts_at_half_clock, 0.1, 10);
  return check.flaw;
}

}  // namespace warpglass::gpu
