#include "timing/simulator.h"

#include <cmath>

#include "timing/executed_feed.h"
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

}  // namespace

Simulator::Simulator(gpu::Description gpu, Options options)
    : gpu_(std::move(gpu)),
      options_(std::move(options)),
      memory_(std::make_unique<MemorySystem>(gpu_)) {}

Simulator::~Simulator() = default;

Measurement Simulator::time_launch(const exec::Launch& launch, const machine::Program& program,
                                   const gpu::BlockNeeds& needs, Cycles epoch) {
  std::optional<gpu::Description> slowed;
  if (program.has_products) slowed = under_tensor_load(gpu_, launch.grid.count());
  const gpu::Description& gpu = slowed ? *slowed : gpu_;
  LaunchContext context{program, gpu, Coalescer(gpu)};
  context.make_feed = [&](uint32_t number) {
    return std::make_unique<ExecutedFeed>(context, launch, epoch.count(), number);
  };
  memory_->start_launch(options_.cold_caches, gpu.clock);
  Sampler sampler(context, launch, options_);
  Measurement measurement = Chip(context, launch, needs, *memory_, options_).run(sampler);
  if (!options_.coprocessor_of) sampler.complete(measurement);

  const OperatingPoint point = settle_clock(gpu, activity_of(gpu, program, measurement));
  measurement.clock = point.clock;
  measurement.time = point.time + gpu.launch.overhead;
  measurement.energy =
      point.energy + Joules(gpu.power.idle_watts * gpu.launch.overhead.count() * 1e-9);
  return measurement;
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
