#pragma once

#include <array>
#include <map>
#include <string>

#include "support/units.h"

namespace warpglass::gpu {

/// A CUDA warp is this wide on every GPU; a machine with another wave width regroups for timing.
inline constexpr unsigned kWarpSize = 32;

/// The kinds of arithmetic that have a rate and a latency of their own.
enum class PipeKind : uint8_t {
  Fp32,
  Fp64,
  Fp16,
  Integer,
  Multiply,  ///< 32-bit integer multiplication.
  Special,   ///< Reciprocals, roots, logarithms, sines.
  Convert,
  Matrix,  ///< Its rate counts FP16 multiply-adds.
  Scalar,  ///< Values that are the same in every lane; its rate counts instructions.
};
inline constexpr size_t kPipeKinds = 9;
inline constexpr std::array<const char*, kPipeKinds> kPipeNames = {
    "fp32", "fp64", "fp16", "integer", "multiply", "special", "convert", "matrix", "scalar"};

struct Pipe {
  double rate = 0;  ///< Results per clock per unit; 0 if the GPU lacks the pipe.
  Cycles latency;
  std::string runs_on;  ///< The pipe whose hardware it occupies, if not its own.
  bool pooled = false;  ///< One pipe serves all of a unit's schedulers.
  double emulation_cost = 1;
};

/// What the CUDA and OpenCL APIs report and enforce.
struct Limits {
  unsigned compute_major = 0;
  unsigned compute_minor = 0;
  unsigned threads_per_block = 1024;
  unsigned block_depth = 64;
  unsigned registers_per_thread = 255;
  Bytes shared_per_block = kKiB * 48;
  Bytes shared_per_block_optin;
  Bytes constant = kKiB * 64;
  bool cooperative_launch = true;
  unsigned cluster_blocks = 0;
  unsigned cluster_blocks_optin = 0;
  unsigned clustered_blocks_per_unit = 0;
};

/// One building block of the chip: an SM, a SIMD engine, a WGP or an Xe core.
struct Unit {
  std::string name = "SM";
  std::string thread_id;
  unsigned schedulers = 0;
  unsigned wave_width = kWarpSize;
  unsigned lockstep_lanes = 0;
  unsigned waves_per_scheduler = 0;
  unsigned blocks = 0;
  Bytes register_file;  ///< Per scheduler.
  unsigned register_granule = 1;
  unsigned min_registers = 0;
  std::string scheduler_policy = "greedy-oldest";
  Cycles issue_interval{1};
  Cycles wave_issue_interval{1};
  Cycles branch_latency{1};
  Cycles predicate_latency;
  Cycles reconvergence_latency;
  Cycles barrier_latency{1};
  Cycles barrier_interval;
  unsigned memory_queue = 8;
  Cycles memory_issue_interval{1};
  unsigned tokens = 0;
  unsigned token_pool = 0;
  unsigned counters = 0;
  double register_reads = 0;
  unsigned register_backlog = 0;
  Cycles forwarding_latency;
  Bytes operand_cache;
  Cycles operand_miss;
  Cycles constant_interval;
  unsigned slots = 1;
  bool slot_banks = false;
  Cycles clause_switch;
  double untaken_branch_share = 0;
  Bytes operand_line;
  Cycles mbarrier_timeout;
};

/// What the vendor's compiler can count on in the instruction set, and how it optimises.
struct Compiler {
  std::string recipes;
  bool listings = false;
  bool constant_operands = true;
  bool three_input_integer = false;
  bool balances_integer_pipes = false;
  bool packed_int16 = false;
  bool masks_int16 = false;
  bool aggregates_atomics = false;
  bool fuses_fp64 = true;
  bool sparse_matrices = false;
  bool scalar_loads = false;
  bool message_payloads = false;
  bool preloads_ids = false;
  bool adds_base = false;
  unsigned address_bits = 0;
  Bytes parameter_load;
  Bytes widest_shared_load{16};
  unsigned prologue_instructions = 0;
  unsigned reconvergence_instructions = 0;
  unsigned predicated_instructions = 0;
  unsigned unrolled_instructions = 0;
  unsigned unrolled_copies = 0;
  unsigned predicated_blocks = 0;
  unsigned predicated_load_registers = 0;
  Cycles longest_fixed_latency;
  unsigned matrix_instruction = 0;
  double matrix_fp64_cost = 0;
  double fp32_on_multiplier = 0;
  unsigned add_min_max_from = 0;
  unsigned reserved_registers = 0;
  unsigned spare_registers = 0;
  unsigned fewest_registers = 0;
  unsigned free_registers = 0;
  double avoidable_spill_share = 0;
};

struct SharedMemory {
  Bytes size;
  Bytes reserved_per_block;
  Bytes granule{1};
  unsigned banks = 0;
  unsigned lanes_per_pass = kWarpSize;
  Cycles pass_interval{1};
  unsigned ports = 1;
  Cycles latency;
  bool uses_l1_path = false;
  bool carved_from_l1 = false;
  Bytes carve_step{1};
  Bytes least_carve_out;
  bool float_atomics = false;
  unsigned retry_passes = 0;
};

/// A level that the GPU lacks has size 0.
struct Cache {
  Bytes size;
  Bytes line{128};
  Bytes sector{32};
  unsigned ways = 4;
  Cycles latency;  ///< Load to use on a hit, from the issuing wave's point of view.
  double bytes_per_clock = 0;
  std::string replacement = "lru";
};

/// The path from a unit's waves to its first cache and out to the crossbar.
struct LoadStorePath {
  unsigned tags_per_clock = 1;
  unsigned requests_in_flight = 256;
  double read_bytes_per_clock = 64;
  double write_bytes_per_clock = 32;
  unsigned write_buffer = 0;
  bool joins_only_hits = false;
  Cycles join_window;  ///< Zero if the stores of any waves join.
  bool strict_coalescing = false;
  bool caches_loads = true;
  Cycles fence_latency;
  Cycles texture_latency;
  Cycles sampler_latency;
  double texels_per_clock = 4;
  Cycles miss_queue;
  double masked_write_cycles = 0;
};

/// A unit's cache of address translations.
struct Tlb {
  unsigned entries = 0;  ///< Zero if translation is free.
  Bytes page = kMiB * 2;
  Cycles miss_latency;
  double miss_interval = 0;
};

/// A unit's caches of code. Their sizes count instructions; zero is no limit.
struct InstructionCache {
  unsigned size = 0;
  unsigned outer_size = 0;
  double outer_miss_interval = 0;
  unsigned preloaded = 0;
  double cold_interval = 0;
};

struct L2 : Cache {
  unsigned slices = 1;
  unsigned partitions = 1;
  Cycles far_latency;
  double far_bytes_per_clock = 0;
  Bytes fetch{32};
  bool write_back = true;
  Bytes request{64};
  double write_cost = 1;
  double fill_cost = 0;
  double dirty_share = 1;
  double atomic_interval = 1;
  double float_atomic_interval = 1;
  unsigned background_sectors = 0;
  unsigned merging_groups = 0;
  double masked_sector_cost = 0;
};

struct Dram {
  Bytes size;
  std::string kind;
  unsigned pins = 0;
  Megahertz clock;
  std::string signalling = "ddr";
  GigabytesPerSecond bandwidth;  ///< Derived from pins, clock and signalling unless given.
  double efficiency = 1;
  Nanoseconds latency;
  unsigned banks = 16;
  Bytes row = kKiB;
  Nanoseconds activate;
  Nanoseconds turnaround;
  Nanoseconds contention;
  Nanoseconds refresh;
  Nanoseconds refresh_interval;
  double copy_efficiency = 0;
  Bytes write_batch;
  double highest_contended_load = 0;
  // Shares of `size`.
  double listed = 1;
  double usable = 1;
  double context_share = 0;

  Bytes share(double fraction) const {
    constexpr uint64_t kPage = 64 << 10;
    const auto nearest = static_cast<uint64_t>(size.count() * fraction) + kPage / 2;
    return fraction == 1 ? size : Bytes(nearest / kPage * kPage);
  }
  /// What a program can allocate.
  Bytes allocatable() const { return share(usable - context_share); }
};

struct HostLink {
  unsigned pcie_generation = 0;  ///< 0 for a GPU that shares the host's memory.
  unsigned lanes = 16;
  GigabytesPerSecond bandwidth;  ///< Derived from generation and lanes unless given.
  double efficiency = 1;
  GigabytesPerSecond pageable_bandwidth;
  Nanoseconds access_latency;
  Bytes packet_header;
  GigabytesPerSecond fault_bandwidth;
  Nanoseconds fault_latency;
  Nanoseconds latency;
};

/// What joins a GPU to the others of its machine.
struct PeerLink {
  std::string kind = "pcie";
  GigabytesPerSecond bandwidth;  ///< The host link's unless given.
  double efficiency = 1;
  Nanoseconds latency;
  double collective_efficiency = 1;
  Nanoseconds collective_latency;
  Nanoseconds step_latency;
};

/// How near the vendor's libraries come to what the machine could do.
struct Libraries {
  Nanoseconds call_overhead;
  Nanoseconds kernel_overhead;
  Cycles tile_overhead;
  Cycles step_latency;
  double matrix_efficiency = 1;
  double vector_efficiency = 1;
  double memory_efficiency = 1;
  double cache_efficiency = 1;
  double unaligned_efficiency = 1;
  double convolution_efficiency = 1;
  double gradient_efficiency = 1;
  double layout_efficiency = 1;
  double overlap_norm = 1;
  double inferred_per_clock = 1;
  double resident_per_clock = 1;
};

/// How the predictions of some launches have fared, against those of all.
struct ErrorWeights {
  double launch = 1;
  double memory = 1;
  double contention = 1;
  double other = 1;
  double estimated_code = 0;
};

struct LaunchCosts {
  Nanoseconds overhead;
  double blocks_per_clock = 1;
  Cycles block_latency;
  double wave_interval = 1;
  double fetch_interval = 0;
  Cycles fetch_latency;
};

struct Power {
  double limit_watts = 0;
  Nanoseconds reaction;
  double idle_watts = 0;
  Megahertz full_clock;
  double volts = 1;
  double volts_at_half_clock = 1;
  double unit_nanofarads = 0;
  double lane_picojoules = 0;
  double l1_picojoules_per_byte = 0;
  double l2_picojoules_per_byte = 0;
  double dram_picojoules_per_byte = 0;
  double lowest_clock_share = 0;
};

/// What makes a unit's bulk and tensor copies: NVIDIA's tensor memory accelerator.
struct CopyEngine {
  Cycles latency;
  Cycles interval;
  Cycles issue;
  Cycles map_latency;
  double bytes_per_clock = 0;
};

/// What joins the units that can hold the blocks of one cluster: NVIDIA's GPC.
struct UnitNetwork {
  std::string groups;
  Cycles latency;
  double bytes_per_clock = 0;
  Cycles barrier_latency;
  Cycles fence_interval;
  double atomic_cost = 0;
  double launch_interval = 0;
};

/// Asynchronous matrix products of four warps: `wgmma`.
struct Warpgroup {
  double rate = 0;
  Cycles latency;
  unsigned queue = 0;
  Megahertz clock;
};

/// The ray tracing unit of one building block.
struct RayTracing {
  unsigned rays = 0;  ///< Zero if there is none.
  double box_tests = 0;
  double triangle_tests = 0;
  Bytes cache;
  Cycles step_latency{1};
  Cycles dispatch_wait;
  Cycles dispatch_latency;
  bool culls_opacity = false;
};

/// A GPU as data. keys.cpp says what each field means; docs/gpus.md is the manual.
struct Description {
  std::string name;   ///< As given to --gpu: "h100".
  std::string title;  ///< As sold: "NVIDIA H100 80GB HBM3".
  std::string vendor;
  std::string architecture;
  std::string confidence = "estimated";
  double expected_error = 0;
  std::string note;  ///< How far to trust it, and what is not modelled.
  unsigned units = 0;
  unsigned units_per_cluster = 1;
  std::string mode;  ///< "cu" or "wgp" on a GPU that has both, else empty.
  Megahertz clock;
  bool hold_clock = false;

  Limits limits;
  Unit unit;
  Compiler compiler;
  std::array<Pipe, kPipeKinds> pipes;
  SharedMemory shared;
  LoadStorePath path;
  CopyEngine copy_engine;
  UnitNetwork unit_network;
  Warpgroup warpgroup;
  Cache l1;
  Tlb tlb;
  InstructionCache instruction_cache;
  Cache constant_cache;
  Cache cluster_cache;
  L2 l2;
  Cache l3;
  Dram dram;
  HostLink host;
  PeerLink peer;
  Libraries libraries;
  ErrorWeights error_weight;
  LaunchCosts launch;
  Power power;
  RayTracing ray_tracing;

  /// Where each given figure comes from, by key.
  std::map<std::string, std::string> sources;

  const Pipe& pipe(PipeKind kind) const { return pipes[static_cast<size_t>(kind)]; }

  /// As nvcc writes it: 90 for sm_90.
  unsigned compute_capability() const { return limits.compute_major * 10 + limits.compute_minor; }
  unsigned waves_per_unit() const { return unit.schedulers * unit.waves_per_scheduler; }
  unsigned threads_per_unit() const { return waves_per_unit() * unit.wave_width; }
  unsigned registers_per_unit() const {
    return static_cast<unsigned>(unit.register_file.count() / sizeof(uint32_t)) * unit.schedulers;
  }
  /// In CU mode a block keeps to one half of a unit.
  unsigned partitions_per_unit() const { return mode == "cu" ? 2 : 1; }

  /// Results per clock of the whole chip.
  double lanes(PipeKind kind) const { return pipe(kind).rate * units; }
  unsigned fp32_lanes() const { return static_cast<unsigned>(lanes(PipeKind::Fp32)); }
  /// Operations a second, a multiply-add counting twice.
  double peak_flops(PipeKind kind) const { return 2 * lanes(kind) * clock.count() * 1e6; }
};

}  // namespace warpglass::gpu
