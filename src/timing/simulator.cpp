#include "timing/simulator.h"

#include <bit>
#include <cmath>
#include <map>

#include "exec/kernel.h"
#include "lower/lower.h"
#include "native/native.h"
#include "support/error.h"
#include "support/text.h"
#include "timing/findings.h"
#include "timing/sampling/sampler.h"

namespace warpglass::timing {
namespace {

/// A launch whose time has repeated this often is not timed again, except now and then as a check.
constexpr unsigned kRepeatsBeforeReuse = 8;
constexpr unsigned kReusesBetweenChecks = 32;
constexpr double kSameTime = 0.01;
constexpr size_t kMostRemembered = 1024;
constexpr uint64_t kLeastBlocksToShare = 64;

struct History {
  LaunchProfile profile;
  unsigned repeats = 0;
  unsigned reuses = 0;
  bool depends_on_order = false;
  std::optional<uint64_t> steering;  ///< What `digest_steering` gave for the launch of `profile`.
};

/// Tells kernels apart even if one is loaded where another was.
struct Serial {
  static inline std::atomic<uint64_t> next = 0;
  uint64_t number = next++;
};

/// Equal for two launches with the same arguments if their data sends them the same ways, to the
/// same addresses.
std::optional<uint64_t> digest_steering(const exec::Launch& launch, const gpu::Description& gpu,
                                        unsigned threads) {
  const Steering& steering = steering_of(*launch.kernel);
  if (!steering.follows_data) return 0;
  if (steering.follows_atomics) return std::nullopt;
  const uint64_t blocks = launch.grid.count();
  const auto efforts =
      survey(launch, gpu, {blocks, std::max(blocks / 64, kLeastBlocksToShare)}, threads);
  if (!efforts) return std::nullopt;
  uint64_t digest = 0;
  for (const Effort& effort : *efforts) digest = std::rotl(digest, 1) + effort.digest;
  return digest;
}

std::string identity_of(const exec::Launch& launch, unsigned registers) {
  const auto& [grid, block] = std::tie(launch.grid, launch.block);
  std::string identity = fmt::format(
      "{} {} {} {} {} {} {} {} {} ", launch.kernel->attachment<Serial>().number, grid.x, grid.y,
      grid.z, block.x, block.y, block.z, launch.dynamic_shared.count(), registers);
  identity.append(reinterpret_cast<const char*>(launch.parameters.data()),
                  launch.parameters.size());
  return identity;
}

}  // namespace

struct Simulator::State {
  State(gpu::Description description, Options given)
      : gpu(std::move(description)), options(std::move(given)), memory(gpu) {}

  LaunchProfile simulate(const exec::Launch& launch, unsigned registers, History& history);
  bool may_reuse(const exec::Launch& launch, History& history) const;

  gpu::Description gpu;
  Options options;
  MemorySystem memory;
  Cycle elapsed = 0;
  std::map<std::string, History> histories;
};

LaunchProfile Simulator::State::simulate(const exec::Launch& launch, unsigned registers,
                                         History& history) {
  const exec::Kernel& kernel = *launch.kernel;
  const gpu::BlockNeeds needs{static_cast<unsigned>(launch.block.count()), registers,
                              kernel.static_shared() + launch.dynamic_shared};
  const gpu::Occupancy occupancy = gpu::occupancy(gpu, needs);
  if (occupancy.blocks_per_unit == 0) {
    fail(
        "a block of {} threads with {} registers each and {} of shared memory does not fit on {}: "
        "it has too little room for {}",
        needs.threads, registers, format_bytes(needs.shared), gpu.name, name_of(occupancy.limiter));
  }
  const lower::Program program = lower::lower(kernel, gpu, registers);
  const FeedContext context{launch, program, gpu, Coalescer(gpu), elapsed};
  memory.start_launch(options.cold_caches);
  Sampler sampler(context, options);
  Measurement measurement = Chip(context, needs, memory, options).run(sampler);
  if (!options.coprocessor_of) sampler.complete(measurement);

  const Findings findings{launch, gpu, program, needs, measurement};
  LaunchProfile profile = summarise(findings);
  explain(findings, profile);
  advise(findings, profile);
  elapsed += profile.cycles.count();

  // A kernel that reads the clock must see simulated time on every launch, and one that waits may
  // do so for longer.
  const bool repeats = std::abs(history.profile.time / profile.time - 1) <= kSameTime;
  const bool may_wait = program.polls && kernel.has_waiting_loop();
  history.repeats = repeats && !program.reads_clock && !may_wait ? history.repeats + 1 : 0;
  history.depends_on_order = program.depends_on_order;
  history.profile = profile;
  return profile;
}

bool Simulator::State::may_reuse(const exec::Launch& launch, History& history) const {
  // The last launch to be timed is the one that later ones are held against.
  if (!options.sample || history.repeats + 1 < kRepeatsBeforeReuse) return false;
  const std::optional<uint64_t> steering = digest_steering(launch, gpu, options.threads);
  const bool is_same = std::exchange(history.steering, steering) == steering && steering;
  if (history.repeats < kRepeatsBeforeReuse) return false;
  if (!is_same) history.repeats = 0;
  return is_same && ++history.reuses % kReusesBetweenChecks != 0;
}

Simulator::Simulator(gpu::Description gpu, Options options)
    : state_(std::make_unique<State>(std::move(gpu), std::move(options))) {}

Simulator::~Simulator() = default;

LaunchProfile Simulator::time_launch(const exec::Launch& launch, unsigned registers) {
  launch.kernel->require_supported();
  if (registers == 0) {
    // A compiler that knew the block's size would keep to what lets it fit.
    const gpu::Description& gpu = state_->gpu;
    gpu::BlockNeeds needs{static_cast<unsigned>(launch.block.count()),
                          registers_per_thread(*launch.kernel, gpu)};
    while (needs.registers_per_thread > 1 && gpu::occupancy(gpu, needs).blocks_per_unit == 0) {
      --needs.registers_per_thread;
    }
    registers = needs.registers_per_thread;
  }
  if (state_->histories.size() > kMostRemembered) state_->histories.clear();
  History& history = state_->histories[identity_of(launch, registers)];
  if (state_->may_reuse(launch, history)) {
    native::run_grid(launch, {.in_order = history.depends_on_order});
    state_->elapsed += history.profile.cycles.count();
    LaunchProfile profile = history.profile;
    profile.reused = true;
    return profile;
  }
  return state_->simulate(launch, registers, history);
}

Nanoseconds Simulator::time_transfer(Direction direction, Bytes size, bool pinned) const {
  const gpu::Description& gpu = state_->gpu;
  if (direction == Direction::DeviceToDevice) {
    // Every byte is read and written, and the bus turns round between the two.
    constexpr double kMixedTrafficEfficiency = 0.92;
    const double efficiency = gpu.dram.efficiency * kMixedTrafficEfficiency;
    return gpu.launch.overhead + duration_of(size * 2, gpu.dram.bandwidth * efficiency);
  }
  GigabytesPerSecond rate = gpu.host.bandwidth * gpu.host.efficiency;
  if (!pinned && gpu.host.pageable_bandwidth > GigabytesPerSecond(0)) {
    rate = std::min(rate, gpu.host.pageable_bandwidth);
  }
  return gpu.host.latency + duration_of(size, rate);
}

unsigned registers_per_thread(const exec::Kernel& kernel, const gpu::Description& gpu) {
  return lower::estimate_registers(kernel, gpu);
}

}  // namespace warpglass::timing
