#include "gpu/keys.h"

#include <fmt/core.h>

#include "gpu/recipes.h"

namespace warpglass::gpu {
namespace {

using Keys = std::vector<Key>;

void append(Keys& keys, std::string_view section, std::initializer_list<Key> more) {
  for (const Key& key : more) {
    keys.push_back(key);
    if (!section.empty()) keys.back().name = fmt::format("{}.{}", section, key.name);
  }
}

// clang-format off
void add_chip(Keys& keys, Description& gpu) {
  append(keys, "", {
      {"name", &gpu.name, "short name"},
      {"title", &gpu.title, "product name"},
      {"vendor", &gpu.vendor, "maker"},
      {"architecture", &gpu.architecture, "generation"},
      {"confidence", &gpu.confidence, "how far to trust it", {"measured", "published", "estimated"}},
      {"expected_error", &gpu.expected_error, "share by which nine in ten predicted times are off at most; 0 to go by the confidence"},
      {"note", &gpu.note, "what to know before trusting it"},
      {"units", &gpu.units, "building blocks on the chip"},
      {"units_per_cluster", &gpu.units_per_cluster, "units that share a cluster cache"},
      {"mode", &gpu.mode, "whether a block keeps to half a unit", {"", "cu", "wgp"}},
      {"clock.mhz", &gpu.clock, "shader clock"},
      {"clock.hold", &gpu.hold_clock, "the power limit never lowers the clock"}});
}

void add_limits(Keys& keys, Limits& limits) {
  append(keys, "limits", {
      {"compute_major", &limits.compute_major, "CUDA compute capability, major"},
      {"compute_minor", &limits.compute_minor, "CUDA compute capability, minor"},
      {"threads_per_block", &limits.threads_per_block, "largest block"},
      {"block_depth", &limits.block_depth, "largest blockDim.z"},
      {"registers_per_thread", &limits.registers_per_thread, "32-bit registers a thread can name"},
      {"shared_per_block", &limits.shared_per_block, "shared memory of a block, by default"},
      {"shared_per_block_optin", &limits.shared_per_block_optin, "the same, on request"},
      {"constant", &limits.constant, "constant memory"},
      {"cluster_blocks", &limits.cluster_blocks, "largest cluster, from compute capability 9.0"},
      {"clustered_blocks_per_unit", &limits.clustered_blocks_per_unit, "resident blocks of clusters"},
      {"cluster_blocks_optin", &limits.cluster_blocks_optin, "the same, on request"},
      {"cooperative_launch", &limits.cooperative_launch, "a whole grid can synchronise"}});
}

void add_ray_tracing(Keys& keys, RayTracing& unit) {
  append(keys, "ray_tracing", {
      {"rays", &unit.rays, "rays in flight in a unit; 0 if it cannot trace"},
      {"box_tests", &unit.box_tests, "ray-box tests a clock"},
      {"triangle_tests", &unit.triangle_tests, "ray-triangle tests a clock"},
      {"cache", &unit.cache, "its own cache of the BVH"},
      {"step_latency", &unit.step_latency, "from a record's arrival to the next fetch"},
      {"dispatch_wait", &unit.dispatch_wait, "how long the dispatcher waits to fill a wave"},
      {"dispatch_latency", &unit.dispatch_latency, "to launch a shader and resume its rays"},
      {"culls_opacity", &unit.culls_opacity, "it reads sub-triangle opacity masks itself"}});
}

void add_unit(Keys& keys, Unit& unit) {
  append(keys, "unit", {
      {"name", &unit.name, "the vendor's word for a unit"},
      {"thread_id", &unit.thread_id, "the layout of Intel's register sr0", {"", "xe", "xe2", "xe3"}},
      {"schedulers", &unit.schedulers, "schedulers in a unit"},
      {"wave_width", &unit.wave_width, "threads in a wave"},
      {"lockstep_lanes", &unit.lockstep_lanes, "threads that may exchange data without a barrier"},
      {"waves_per_scheduler", &unit.waves_per_scheduler, "most resident waves"},
      {"blocks", &unit.blocks, "most resident blocks"},
      {"register_file", &unit.register_file, "registers of one scheduler"},
      {"register_granule", &unit.register_granule, "a thread's registers come in multiples of this"},
      {"min_registers", &unit.min_registers, "fewest registers that a thread is given"},
      {"scheduler_policy", &unit.scheduler_policy, "which ready wave issues"},
      {"issue_interval", &unit.issue_interval, "between instructions of one scheduler"},
      {"wave_issue_interval", &unit.wave_issue_interval, "between instructions of one wave"},
      {"branch_latency", &unit.branch_latency, "from a taken branch to its target"},
      {"predicate_latency", &unit.predicate_latency, "from a comparison to a branch on it"},
      {"reconvergence_latency", &unit.reconvergence_latency, "for a wave to take up lanes that had diverged"},
      {"barrier_interval", &unit.barrier_interval, "between arrivals at a unit's barriers"},
      {"barrier_latency", &unit.barrier_latency, "from the last arrival to release"},
      {"memory_queue", &unit.memory_queue, "memory instructions that a scheduler can queue"},
      {"memory_issue_interval", &unit.memory_issue_interval, "between memory instructions of a scheduler"},
      {"tokens", &unit.tokens, "scoreboard tokens of a wave, one a load in flight; 0 for counters"},
      {"token_pool", &unit.token_pool, "tokens that a scheduler's waves divide among them; 0 for enough"},
      {"counters", &unit.counters, "scoreboard counters that a wave's loads share; 0 for one each"},
      {"register_backlog", &unit.register_backlog, "reads that may wait for a bank of registers, in code from a listing"},
      {"register_reads", &unit.register_reads, "operands that a scheduler reads each cycle; 0 for enough"},
      {"forwarding_latency", &unit.forwarding_latency, "added when a result goes to another pipe"},
      {"operand_cache", &unit.operand_cache, "constants that a scheduler keeps at hand"},
      {"operand_miss", &unit.operand_miss, "a scheduler stands still this long for another"},
      {"constant_interval", &unit.constant_interval, "between a unit's loads of constants into vector registers"},
      {"slots", &unit.slots, "independent operations packed in one instruction"},
      {"slot_banks", &unit.slot_banks, "a slot writes only its own register bank"},
      {"untaken_branch_share", &unit.untaken_branch_share, "share of branch_latency that a branch costs if not taken"},
      {"operand_line", &unit.operand_line, "constants that a scheduler fetches together"},
      {"mbarrier_timeout", &unit.mbarrier_timeout, "longest wait in one mbarrier.try_wait"},
      {"clause_switch", &unit.clause_switch, "cost of changing between ALU and fetch clauses"}});
}

void add_compiler(Keys& keys, Compiler& compiler) {
  append(keys, "compiler", {
      {"recipes", &compiler.recipes, "whose instructions each PTX instruction becomes", compiler_names()},
      {"constant_operands", &compiler.constant_operands, "arithmetic reads constants directly"},
      {"three_input_integer", &compiler.three_input_integer, "adds, logic and shift-adds take three inputs"},
      {"balances_integer_pipes", &compiler.balances_integer_pipes, "adds and moves also use the multiplier"},
      {"packed_int16", &compiler.packed_int16, "two 16-bit integer operations share a lane"},
      {"masks_int16", &compiler.masks_int16, "a 16-bit result needs a mask after it"},
      {"aggregates_atomics", &compiler.aggregates_atomics, "a wave makes one integer atomic to a uniform address"},
      {"fuses_fp64", &compiler.fuses_fp64, "a*b+c in FP64 becomes one instruction"},
      {"sparse_matrices", &compiler.sparse_matrices, "a sparse product skips its zeros"},
      {"scalar_loads", &compiler.scalar_loads, "uniform loads use the constant cache"},
      {"message_payloads", &compiler.message_payloads, "a store's data is first moved into a payload"},
      {"preloads_ids", &compiler.preloads_ids, "a wave starts with its threads' and its block's numbers in registers"},
      {"adds_base", &compiler.adds_base, "an access adds a uniform base to each lane's offset by itself"},
      {"address_bits", &compiler.address_bits, "of global addresses, if it drops upper halves that nothing needs; else 0"},
      {"parameter_load", &compiler.parameter_load, "parameters that one scalar load reads; 0 for one each"},
      {"widest_shared_load", &compiler.widest_shared_load, "most that it makes of neighbouring loads from shared memory"},
      {"prologue_instructions", &compiler.prologue_instructions, "added to the start of every kernel"},
      {"reconvergence_instructions", &compiler.reconvergence_instructions, "spent where diverged lanes meet"},
      {"predicated_instructions", &compiler.predicated_instructions, "longest branch arm that is predicated"},
      {"unrolled_copies", &compiler.unrolled_copies, "most copies of an unrolled loop"},
      {"predicated_blocks", &compiler.predicated_blocks, "most basic blocks under one predicate"},
      {"predicated_load_registers", &compiler.predicated_load_registers, "what a predicated load in flight costs, in registers"},
      {"longest_fixed_latency", &compiler.longest_fixed_latency, "a slower pipe signals its results on a scoreboard"},
      {"matrix_instruction", &compiler.matrix_instruction, "FP16 multiply-adds of one matrix instruction, for a warp"},
      {"matrix_fp64_cost", &compiler.matrix_fp64_cost, "FP16 multiply-adds for one of FP64"},
      {"fp32_on_multiplier", &compiler.fp32_on_multiplier, "share of FP32 work that it counts on the multiplier"},
      {"add_min_max_from", &compiler.add_min_max_from, "first compute capability that adds and bounds in one instruction"},
      {"reserved_registers", &compiler.reserved_registers, "registers that a thread keeps for its stack and the like"},
      {"spare_registers", &compiler.spare_registers, "registers for forming addresses and aligning pairs"},
      {"fewest_registers", &compiler.fewest_registers, "fewest registers that it asks for"},
      {"free_registers", &compiler.free_registers, "it hoists loads until it uses this many"},
      {"avoidable_spill_share", &compiler.avoidable_spill_share, "share of live values that reordering and recomputing can save"},
      {"unrolled_instructions", &compiler.unrolled_instructions, "size up to which loops are unrolled"},
      // Last, so that a saved description sets it after the keys that turn it off.
      {"listings", &compiler.listings, "time what ptxas really makes; changing another key of the compiler turns it off"}});
}

void add_pipes(Keys& keys, Description& gpu) {
  std::vector<std::string> hosts(kPipeNames.begin(), kPipeNames.end());
  hosts.emplace_back();
  for (size_t kind = 0; kind < kPipeKinds; ++kind) {
    Pipe& pipe = gpu.pipes[kind];
    append(keys, fmt::format("pipe.{}", kPipeNames[kind]), {
        {"rate", &pipe.rate, "results per clock per unit"},
        {"latency", &pipe.latency, "until a dependent instruction issues"},
        {"runs_on", &pipe.runs_on, "the pipe whose hardware it occupies", hosts},
        {"emulation_cost", &pipe.emulation_cost, "with a rate of 0, the FP32 or integer results that stand in for one"},
        {"pooled", &pipe.pooled, "one pipe serves every scheduler"}});
  }
}

void add_shared(Keys& keys, SharedMemory& shared) {
  append(keys, "shared", {
      {"size", &shared.size, "shared memory of a unit"},
      {"reserved_per_block", &shared.reserved_per_block, "taken by the system"},
      {"granule", &shared.granule, "allocation step"},
      {"banks", &shared.banks, "banks of 4 bytes"},
      {"lanes_per_pass", &shared.lanes_per_pass, "lanes served together"},
      {"pass_interval", &shared.pass_interval, "length of one pass over the banks"},
      {"ports", &shared.ports, "independent sets of banks and first-level paths in a unit"},
      {"latency", &shared.latency, "load to use"},
      {"float_atomics", &shared.float_atomics, "floating-point atomics need no compare-and-swap loop"},
      {"retry_passes", &shared.retry_passes, "passes of one round of a compare-and-swap loop"},
      {"uses_l1_path", &shared.uses_l1_path, "shares its data path with the first cache"},
      {"carve_step", &shared.carve_step, "it is taken from the first cache in these steps, or half of one"},
      {"least_carve_out", &shared.least_carve_out, "the least that can be taken from the first cache"},
      {"carved_from_l1", &shared.carved_from_l1, "takes its capacity from the first cache"}});
}

void add_path(Keys& keys, LoadStorePath& path) {
  append(keys, "path", {
      {"tags_per_clock", &path.tags_per_clock, "lines looked up at once"},
      {"requests_in_flight", &path.requests_in_flight, "a unit's unanswered requests"},
      {"read_bytes_per_clock", &path.read_bytes_per_clock, "crossbar into a unit"},
      {"write_bytes_per_clock", &path.write_bytes_per_clock, "crossbar out of a unit"},
      {"write_buffer", &path.write_buffer, "waiting writes that a later one to the same line can join"},
      {"joins_only_hits", &path.joins_only_hits, "only if the first cache holds all that it changes"},
      {"join_window", &path.join_window, "if not 0, only a wave's own, which come in a row or within this many cycles"},
      {"strict_coalescing", &path.strict_coalescing, "only aligned, ordered half-warps coalesce"},
      {"caches_loads", &path.caches_loads, "plain loads are cached, not textures alone"},
      {"fence_latency", &path.fence_latency, "a device-wide fence"},
      {"texture_latency", &path.texture_latency, "a filtered fetch that hits"},
      {"sampler_latency", &path.sampler_latency, "the part of that which a fetch by index skips"},
      {"miss_queue", &path.miss_queue, "the first cache works on while its misses queue this long"},
      {"masked_write_cycles", &path.masked_write_cycles, "least crossbar time of a write that leaves gaps"},
      {"texels_per_clock", &path.texels_per_clock, "bilinear samples per clock per unit"}});
}

void add_asynchronous(Keys& keys, CopyEngine& engine, UnitNetwork& network, Warpgroup& products) {
  append(keys, "copy_engine", {
      {"latency", &engine.latency, "from a bulk copy's issue to its first request"},
      {"interval", &engine.interval, "between two bulk copies of a unit"},
      {"issue", &engine.issue, "for which a bulk copy holds up its wave"},
      {"map_latency", &engine.map_latency, "added to a unit's first tensor copy, which fetches its map"},
      {"bytes_per_clock", &engine.bytes_per_clock, "the most that it asks for"}});
  append(keys, "unit_network", {
      {"groups", &network.groups, "the units of each group that can hold a cluster, as in 16 18 16"},
      {"latency", &network.latency, "load to use, from another unit's shared memory"},
      {"bytes_per_clock", &network.bytes_per_clock, "between one unit and the rest of its group"},
      {"fence_interval", &network.fence_interval, "between a unit's signals that release memory to its cluster"},
      {"atomic_cost", &network.atomic_cost, "sectors that an atomic sends for each that it changes"},
      {"launch_interval", &network.launch_interval, "cycles to start a cluster, besides those of its blocks"},
      {"barrier_latency", &network.barrier_latency, "from a cluster's last arrival to release"}});
  append(keys, "warpgroup", {
      {"rate", &products.rate, "FP16 multiply-adds per clock per unit; 0 for the matrix pipe's"},
      {"latency", &products.latency, "from the end of a product to the end of a wait for it"},
      {"queue", &products.queue, "products that a scheduler can have in flight"},
      {"mhz", &products.clock, "the clock while every unit makes them; 0 if it does not fall"}});
}

void add_reach(Keys& keys, Tlb& tlb, InstructionCache& code) {
  append(keys, "tlb", {
      {"entries", &tlb.entries, "translations that a unit keeps; 0 if translating is free"},
      {"page", &tlb.page, "addresses under one translation"},
      {"miss_latency", &tlb.miss_latency, "added by a miss"},
      {"miss_interval", &tlb.miss_interval, "cycles between a unit's misses"}});
  append(keys, "instruction_cache", {
      {"size", &code.size, "instructions that a unit keeps; 0 for all"},
      {"outer_size", &code.outer_size, "the same in the cache behind it"},
      {"outer_miss_interval", &code.outer_miss_interval, "cycles to fetch an instruction that has left both"},
      {"preloaded", &code.preloaded, "instructions that a launch brings into the L2; 0 for all"},
      {"cold_interval", &code.cold_interval, "cycles to fetch each further one from DRAM"}});
}

void add_cache(Keys& keys, std::string_view section, Cache& cache, const std::string& owner) {
  append(keys, section, {
      {"size", &cache.size, "capacity, for " + owner},
      {"line", &cache.line, "bytes under one tag"},
      {"sector", &cache.sector, "bytes filled together"},
      {"ways", &cache.ways, "lines in a set"},
      {"latency", &cache.latency, "load to use on a hit"},
      {"bytes_per_clock", &cache.bytes_per_clock, "bandwidth, for " + owner},
      {"replacement", &cache.replacement, "which line is evicted"}});
}

void add_l2(Keys& keys, L2& l2) {
  add_cache(keys, "l2", l2, "the chip");
  append(keys, "l2", {
      {"slices", &l2.slices, "independent slices, each before one DRAM channel"},
      {"partitions", &l2.partitions, "halves of the chip that each keep a copy"},
      {"far_latency", &l2.far_latency, "added by the other partition"},
      {"far_bytes_per_clock", &l2.far_bytes_per_clock, "link between partitions, both ways"},
      {"fetch", &l2.fetch, "bytes read from DRAM on a miss"},
      {"write_back", &l2.write_back, "keeps written data"},
      {"request", &l2.request, "bytes that a slice serves in one turn"},
      {"write_cost", &l2.write_cost, "turns that a write takes for each of a read's"},
      {"masked_sector_cost", &l2.masked_sector_cost, "turns for each further sector of a write that leaves gaps"},
      {"fill_cost", &l2.fill_cost, "the same for filling a line that missed"},
      {"dirty_share", &l2.dirty_share, "share of a set that may hold unwritten data"},
      {"background_sectors", &l2.background_sectors, "hits that its counters show in any launch, which take no time"},
      {"merging_groups", &l2.merging_groups, "groups of units whose reads of one sector are joined on the way"},
      {"atomic_interval", &l2.atomic_interval, "cycles between integer atomics on one sector"},
      {"float_atomic_interval", &l2.float_atomic_interval, "the same for floating point"}});
}

void add_dram(Keys& keys, Dram& dram) {
  append(keys, "dram", {
      {"size", &dram.size, "device memory"},
      {"listed", &dram.listed, "share of the size that nvidia-smi lists"},
      {"usable", &dram.usable, "share of the size that a program sees"},
      {"context_share", &dram.context_share, "share of the size that a context takes"},
      {"kind", &dram.kind, "technology"},
      {"pins", &dram.pins, "data pins"},
      {"mhz", &dram.clock, "data clock"},
      {"signalling", &dram.signalling, "bits a pin a clock: 1, 2, 3 or 4", {"sdr", "ddr", "pam3", "pam4"}},
      {"bandwidth", &dram.bandwidth, "peak"},
      {"efficiency", &dram.efficiency, "share of time not lost to refresh"},
      {"latency", &dram.latency, "added to a miss in the last cache"},
      {"banks", &dram.banks, "banks of a channel"},
      {"row", &dram.row, "bytes in a bank's row"},
      {"activate", &dram.activate, "least time between two rows opened in a channel"},
      {"contention", &dram.contention, "mean wait for a bank when the channel is half busy"},
      {"refresh", &dram.refresh, "how long a refresh keeps a bank from answering"},
      {"refresh_interval", &dram.refresh_interval, "between two refreshes of a bank"},
      {"copy_efficiency", &dram.copy_efficiency, "share of the bandwidth that a copy within the GPU keeps"},
      {"write_batch", &dram.write_batch, "writes gathered before the bus turns round"},
      {"highest_contended_load", &dram.highest_contended_load, "load beyond which waits are for the bus, not for banks"},
      {"turnaround", &dram.turnaround, "channel time lost to a batch of writes"}});
}

void add_host_and_launch(Keys& keys, HostLink& host, LaunchCosts& launch) {
  append(keys, "host", {
      {"pcie_generation", &host.pcie_generation, "0 where memory is the host's"},
      {"lanes", &host.lanes, "PCIe lanes"},
      {"bandwidth", &host.bandwidth, "peak, one way"},
      {"efficiency", &host.efficiency, "share left by packet headers"},
      {"access_latency", &host.access_latency, "what the link adds to a kernel's load of pinned memory"},
      {"packet_header", &host.packet_header, "what it sends with each such access"},
      {"fault_bandwidth", &host.fault_bandwidth, "of managed memory that moves as a kernel first touches it"},
      {"fault_latency", &host.fault_latency, "before any of it has"},
      {"pageable_bandwidth", &host.pageable_bandwidth, "staging of memory that is not pinned"},
      {"latency", &host.latency, "fixed cost of a copy"}});
  append(keys, "launch", {
      {"overhead", &launch.overhead, "fixed cost of a launch"},
      {"blocks_per_clock", &launch.blocks_per_clock, "dispatch rate of the chip"},
      {"block_latency", &launch.block_latency, "from a block's end to its successor's start"},
      {"wave_interval", &launch.wave_interval, "cycles a unit takes to start a wave"},
      {"fetch_latency", &launch.fetch_latency, "after a jump to code that a unit has not run"},
      {"fetch_interval", &launch.fetch_interval, "cycles a unit takes to fetch an instruction that it lacks"}});
}

void add_libraries(Keys& keys, Libraries& libraries) {
  append(keys, "libraries", {
      {"call_overhead", &libraries.call_overhead, "what a library's main kernel adds to the cost of a launch"},
      {"kernel_overhead", &libraries.kernel_overhead, "the same for one that only streams"},
      {"tile_overhead", &libraries.tile_overhead, "to start and store a tile of 256 by 128"},
      {"step_latency", &libraries.step_latency, "to load one step of a tile's factors"},
      {"matrix_efficiency", &libraries.matrix_efficiency, "share of the tensor cores' rate in a product's loop"},
      {"vector_efficiency", &libraries.vector_efficiency, "the same for the other pipes"},
      {"memory_efficiency", &libraries.memory_efficiency, "share of the DRAM's bandwidth that a product gets"},
      {"cache_efficiency", &libraries.cache_efficiency, "share of a unit's rate of reading, when all read"},
      {"unaligned_efficiency", &libraries.unaligned_efficiency, "what is left if rows are not aligned to 16 bytes"},
      {"convolution_efficiency", &libraries.convolution_efficiency, "of a convolution, against a plain product"},
      {"gradient_efficiency", &libraries.gradient_efficiency, "of a filter's gradient, against the convolution"},
      {"layout_efficiency", &libraries.layout_efficiency, "share of the DRAM's bandwidth that a streaming kernel gets"},
      {"overlap_norm", &libraries.overlap_norm, "the norm under which a product's times of arithmetic and of memory add"},
      {"inferred_per_clock", &libraries.inferred_per_clock, "elements that a unit normalises with known statistics"},
      {"resident_per_clock", &libraries.resident_per_clock, "the same while it gathers them, if a channel fits in shared memory"}});
}

void add_error_weights(Keys& keys, ErrorWeights& weight) {
  append(keys, "error_weight", {
      {"launch", &weight.launch, "of expected_error, where the launch itself is the limiter"},
      {"memory", &weight.memory, "the same for latency and for DRAM"},
      {"contention", &weight.contention, "the same for atomics and for the host's link"},
      {"other", &weight.other, "the same for any other limiter"},
      {"estimated_code", &weight.estimated_code, "the error that estimating the machine code adds"}});
}

void add_peer(Keys& keys, PeerLink& peer) {
  append(keys, "peer", {
      {"kind", &peer.kind, "nvlink, pcie, or host where GPUs cannot reach each other's memory"},
      {"bandwidth", &peer.bandwidth, "peak, one way; with any kind but nvlink, the host link serves"},
      {"efficiency", &peer.efficiency, "share that a copy gets"},
      {"latency", &peer.latency, "fixed cost of a copy"},
      {"collective_efficiency", &peer.collective_efficiency, "an all-reduce's rate over a copy's where the switch adds; 0 if it cannot"},
      {"collective_latency", &peer.collective_latency, "fixed cost of a collective"},
      {"step_latency", &peer.step_latency, "what each step round the ring adds"}});
}

void add_power(Keys& keys, Power& power) {
  append(keys, "power", {
      {"limit_watts", &power.limit_watts, "the clock falls to stay under it; 0 for none"},
      {"reaction", &power.reaction, "a shorter launch ends before the clock can fall"},
      {"lowest_clock_share", &power.lowest_clock_share, "the clock falls no further than this share"},
      {"idle_watts", &power.idle_watts, "leakage and board"},
      {"full_clock", &power.full_clock, "the clock that needs the full voltage, if not the shader clock"},
      {"volts", &power.volts, "at the full clock"},
      {"volts_at_half_clock", &power.volts_at_half_clock, "the voltage curve's other point"},
      {"unit_nanofarads", &power.unit_nanofarads, "switched each cycle by a busy unit"},
      {"lane_picojoules", &power.lane_picojoules, "one instruction in one lane"},
      {"l1_picojoules_per_byte", &power.l1_picojoules_per_byte, "first cache and shared memory"},
      {"l2_picojoules_per_byte", &power.l2_picojoules_per_byte, "crossbar and L2"},
      {"dram_picojoules_per_byte", &power.dram_picojoules_per_byte, "DRAM and its pins"}});
}
// clang-format on

}  // namespace

std::vector<Key> keys_of(Description& description) {
  Keys keys;
  add_chip(keys, description);
  add_limits(keys, description.limits);
  add_unit(keys, description.unit);
  add_ray_tracing(keys, description.ray_tracing);
  add_compiler(keys, description.compiler);
  add_pipes(keys, description);
  add_shared(keys, description.shared);
  add_path(keys, description.path);
  add_asynchronous(keys, description.copy_engine, description.unit_network, description.warpgroup);
  add_cache(keys, "l1", description.l1, "a unit");
  add_reach(keys, description.tlb, description.instruction_cache);
  add_cache(keys, "constant_cache", description.constant_cache, "a unit");
  add_cache(keys, "cluster_cache", description.cluster_cache, "a cluster");
  add_l2(keys, description.l2);
  add_cache(keys, "l3", description.l3, "the chip");
  add_dram(keys, description.dram);
  add_host_and_launch(keys, description.host, description.launch);
  add_libraries(keys, description.libraries);
  add_error_weights(keys, description.error_weight);
  add_peer(keys, description.peer);
  add_power(keys, description.power);
  return keys;
}

std::vector<Figure> figures_of(const Description& description) {
  Description copy = description;
  std::vector<Figure> figures;
  for (const Key& key : keys_of(copy)) {
    const auto source = description.sources.find(key.name);
    if (source == description.sources.end()) continue;
    figures.push_back({key.name, key.value(), key.meaning, source->second});
  }
  return figures;
}

}  // namespace warpglass::gpu
