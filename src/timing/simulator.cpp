#include "timing/simulator.h"

#include <cmath>

#include "timing/executed_feed.h"
#include "timing/journal.h"
#include "timing/line_samples.h"
#include "timing/power.h"
#include "timing/sampling/sampler.h"

namespace warpglass::timing {
namespace {

Activity activity_of(const gpu::Description& gpu, const machine::Program& program,
                     const Measurement& measured) {
  using machine::Operation;
  const double lane_operations =
      measured.sum(program, [&](const Operation& operation, const OperationCounts& counts) {
        const bool is_vector =
            operation.port != machine::kNoPort && operation.pipe != gpu::PipeKind::Scalar;
        return counts.executions() *
               (is_vector ? gpu.unit.wave_width * std::max<int>(operation.filled, 1) : 1);
      });
  const double l1_bytes = measured.sum(program, [&](const Operation&, const auto& counts) {
    return counts.sectors * kSectorBytes +
           counts.shared_passes * gpu.shared.banks * sizeof(uint32_t);
  });
  const MemoryCounts& memory = measured.memory;
  return {.cycles = measured.cycles,
          .unit_cycles = measured.load.active * measured.scale,
          .lane_operations = lane_operations,
          .l1_bytes = l1_bytes,
          .l2_bytes = memory.l2_sectors * kSectorBytes,
          .dram_bytes = std::floor(memory.dram_read_bytes + memory.dram_write_bytes),
          .dram_share = std::min(memory.dram_busy / std::max(measured.cycles, 1.0), 1.0)};
}

/// Asynchronous products draw so much current that the clock falls, by how many units make them.
gpu::Description under_tensor_load(gpu::Description gpu, uint64_t blocks) {
  if (gpu.hold_clock || gpu.warpgroup.clock == Megahertz(0)) return gpu;
  if (gpu.power.full_clock == Megahertz(0)) gpu.power.full_clock = gpu.clock;
  const double share = std::min(static_cast<double>(blocks) / gpu.units, 1.0);
  gpu.clock -= (gpu.clock - std::min(gpu.clock, gpu.warpgroup.clock)) * share;
  return gpu;
}

/// One pass of a launch through the model.
class Pass {
 public:
  Pass(const gpu::Description& gpu, const exec::Launch& launch, const machine::Program& program,
       const Options& options, Cycles epoch)
      : slowed_(program.has_products ? std::optional(under_tensor_load(gpu, launch.grid.count()))
                                     : std::nullopt),
        gpu_(slowed_ ? *slowed_ : gpu),
        launch_(launch),
        options_(options),
        context_{program, gpu_, Coalescer(gpu_)},
        sampler_(context_, launch, options),
        epoch_(epoch) {}

  /// Executes only the blocks that it times.
  Measurement time(const gpu::BlockNeeds& needs, MemorySystem& memory, Arena& arena,
                   Journal* journal, const Relief* relief) {
    context_.journal = journal;
    context_.relief = relief;
    context_.has_cold_caches = options_.cold_caches;
    if (options_.timeline > Cycles(0)) context_.sampler = &lines_;
    Execution execution(context_, launch_, epoch_.count(), options_.threads);
    context_.make_feed = [&](uint32_t number, std::pmr::memory_resource* room) {
      return std::make_unique<ExecutedFeed>(context_, execution, number, room);
    };
    arena.rewind();
    context_.memory = &arena;
    memory.start_launch(options_.cold_caches, gpu_.clock);
    Measurement measurement = Chip(context_, launch_, needs, memory, options_).run(sampler_);
    arena.rewind();
    if (!options_.coprocessor_of) sampler_.complete(measurement);
    measurement.samples = lines_.samples();
    const OperatingPoint point =
        settle_clock(gpu_, activity_of(gpu_, context_.program, measurement));
    measurement.clock = point.clock;
    measurement.time = point.time + gpu_.launch.overhead;
    measurement.energy =
        point.energy + Joules(gpu_.power.idle_watts * gpu_.launch.overhead.count() * 1e-9);
    return measurement;
  }

  void run_the_rest() const { sampler_.run_gaps(); }

 private:
  std::optional<gpu::Description> slowed_;
  const gpu::Description& gpu_;
  const exec::Launch& launch_;
  const Options& options_;
  LaunchContext context_;
  Sampler sampler_;
  Cycles epoch_;
  LineSampler lines_{gpu_};
};

}  // namespace

Simulator::Simulator(gpu::Description gpu, Options options)
    : gpu_(std::move(gpu)),
      options_(std::move(options)),
      memory_(std::make_unique<MemorySystem>(gpu_)),
      arena_(std::make_unique<Arena>()) {}

Simulator::~Simulator() = default;

Measurement Simulator::time_launch(const exec::Launch& launch, const machine::Program& program,
                                   const gpu::BlockNeeds& needs, Cycles epoch,
                                   const Review& review) {
  std::optional<Journal> journal;
  if (review.look && !launch.controls->counts_instructions() && !program.reads_clock &&
      can_be_undone(*launch.kernel))
    journal.emplace(review.most_stored);
  std::optional<MemorySystem> warm;
  if (journal && !options_.cold_caches) warm.emplace(*memory_);
  Pass pass(gpu_, launch, program, options_, epoch);
  const Measurement measurement =
      pass.time(needs, *memory_, *arena_, journal ? &*journal : nullptr, nullptr);
  if (journal && journal->is_whole()) {
    review.look(measurement, [&](const Variant& variant) {
      journal->exchange();
      // Caches that are emptied before every launch have nothing to lose.
      std::optional<MemorySystem> copy = warm;
      const auto time = rehearse(launch, variant, copy ? *copy : *memory_, review.most_stored);
      journal->exchange();
      return time;
    });
  }
  pass.run_the_rest();
  return measurement;
}

std::optional<Nanoseconds> Simulator::rehearse(const exec::Launch& launch, const Variant& variant,
                                               MemorySystem& memory, Bytes most_stored) const {
  // With no reports of progress, no other launch gets a turn while memory is not what it should be.
  const Options options{.sample = options_.sample,
                        .long_launch = options_.long_launch,
                        .cold_caches = options_.cold_caches,
                        .threads = options_.threads};
  Journal journal(most_stored);
  std::optional<Nanoseconds> time;
  try {
    time = Pass(gpu_, launch, variant.program, options, {})
               .time(variant.needs, memory, *arena_, &journal, &variant.relief)
               .time;
  } catch (const Error&) {
    time = std::nullopt;  // Its blocks ran in another order, and one of them faulted or stored
                          // elsewhere.
  }
  journal.exchange();
  return time;
}

Nanoseconds time_faults(const gpu::Description& gpu, Bytes size) {
  if (size == Bytes(0) || gpu.host.pcie_generation == 0) return {};
  const GigabytesPerSecond rate =
      std::min(gpu.host.fault_bandwidth, gpu.host.bandwidth * gpu.host.efficiency);
  return gpu.host.fault_latency + duration_of(size, rate);
}

Nanoseconds time_transfer(const gpu::Description& gpu, Direction direction, Bytes size,
                          bool pinned) {
  if (direction == Direction::DeviceToDevice) {
    // Every byte is read and written, and the bus turns round between the two.
    const double efficiency = gpu.dram.efficiency * gpu.dram.copy_efficiency;
    return gpu.launch.overhead + duration_of(size * 2, gpu.dram.bandwidth * efficiency);
  }
  GigabytesPerSecond rate = gpu.host.bandwidth * gpu.host.efficiency;
  if (!pinned && gpu.host.pageable_bandwidth > GigabytesPerSecond(0)) {
    rate = std::min(rate, gpu.host.pageable_bandwidth);
  }
  return gpu.host.latency + duration_of(size, rate);
}

}  // namespace warpglass::timing
