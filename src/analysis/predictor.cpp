#include "analysis/predictor.h"

#include <bit>
#include <cmath>
#include <mutex>

#include "analysis/timed_launch.h"
#include "exec/kernel.h"
#include "listing/listing.h"
#include "lower/lower.h"
#include "native/native.h"
#include "support/error.h"
#include "support/text.h"
#include "timing/sampling/survey.h"

namespace warpglass::analysis {
namespace {

/// A launch whose time has repeated this often is not timed again, except now and then as a check.
constexpr unsigned kRepeatsBeforeReuse = 8;
constexpr unsigned kReusesBetweenChecks = 32;
constexpr double kSameTime = 0.01;
constexpr size_t kMostRemembered = 1024;
constexpr uint64_t kLeastBlocksToShare = 64;

uint64_t new_serial() {
  static std::atomic<uint64_t> next = 0;
  return next++;
}

/// Kept for as long as a kernel lives.
struct Lowerings {
  uint64_t serial = new_serial();  ///< Tells kernels apart even if one is loaded where another was.
  std::mutex mutex;
  std::map<std::pair<uint64_t, unsigned>, machine::Program>
      programs;  ///< By predictor and registers.
};

machine::Program make_program(const exec::Kernel& kernel, const gpu::Description& gpu,
                              unsigned registers, const ListingSource& source) {
  if (!source || !gpu.compiler.listings) return lower::lower(kernel, gpu, registers);
  Listing given = source();
  try {
    if (!given.text.empty()) return listing::lower(kernel, gpu, given.text, registers);
  } catch (const listing::Unaligned& flaw) {
    given.why_absent = fmt::format("its listing could not be followed: {}", flaw.what());
  }
  machine::Program program = lower::lower(kernel, gpu, registers);
  program.notes.insert(fmt::format("The machine code is estimated, because {}.", given.why_absent));
  return program;
}

/// Equal for two launches with the same arguments if their data sends them the same ways, to the
/// same addresses.
std::optional<uint64_t> digest_steering(const exec::Launch& launch, const gpu::Description& gpu,
                                        unsigned threads) {
  const timing::Steering& steering = timing::steering_of(*launch.kernel);
  if (!steering.follows_data) return 0;
  if (steering.follows_atomics) return std::nullopt;
  const uint64_t blocks = launch.grid.count();
  const auto efforts =
      timing::survey(launch, gpu, {blocks, std::max(blocks / 64, kLeastBlocksToShare)}, threads);
  if (!efforts) return std::nullopt;
  uint64_t digest = 0;
  for (const timing::Effort& effort : *efforts) digest = std::rotl(digest, 1) + effort.digest;
  return digest;
}

/// The same for launches of one kernel with the same sizes.
std::string shape_of(const exec::Launch& launch, unsigned registers) {
  const auto& [grid, block] = std::tie(launch.grid, launch.block);
  return fmt::format("{} {} {} {} {} {} {} {} {} ", launch.kernel->attachment<Lowerings>().serial,
                     grid.x, grid.y, grid.z, block.x, block.y, block.z,
                     launch.dynamic_shared.count(), registers);
}

std::string identity_of(const exec::Launch& launch, unsigned registers) {
  return shape_of(launch, registers)
      .append(reinterpret_cast<const char*>(launch.parameters.data()), launch.parameters.size());
}

}  // namespace

Predictor::Predictor(gpu::Description gpu, timing::Options options, Retiming retiming)
    : simulator_(std::move(gpu), std::move(options)), retiming_(retiming), serial_(new_serial()) {}

const machine::Program& Predictor::program_of(const exec::Kernel& kernel, unsigned registers,
                                              const ListingSource& listing) const {
  auto& lowerings = kernel.attachment<Lowerings>();
  const std::lock_guard lock(lowerings.mutex);
  const std::pair key(serial_, registers);
  if (!lowerings.programs.contains(key))
    lowerings.programs[key] = make_program(kernel, gpu(), registers, listing);
  return lowerings.programs[key];
}

LaunchProfile Predictor::simulate(const exec::Launch& launch, const machine::Program& program,
                                  unsigned registers, History& history) {
  const gpu::Description& gpu = simulator_.gpu();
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
  const auto timed_as = [&](const Measurement& measurement) {
    return TimedLaunch{launch, gpu, program, needs, measurement};
  };
  if (advisers_.size() > kMostRemembered) advisers_.clear();
  Adviser& adviser = advisers_[shape_of(launch, registers)];
  const Measurement measurement =
      simulator_.time_launch(launch, program, needs, elapsed_, adviser.review(retiming_, timed_as));
  const TimedLaunch timed = timed_as(measurement);
  LaunchProfile profile = summarise(timed);
  explain(timed, profile);
  profile.advice = adviser.advise(timed, profile);
  profile.expected_error = expected_error(timed, profile);
  elapsed_ += profile.cycles;

  // A kernel that reads the clock must see simulated time on every launch, and one that waits may
  // do so for longer.
  const bool repeats = std::abs(history.profile.time / profile.time - 1) <= kSameTime;
  const bool may_wait = program.polls && kernel.has_waiting_loop();
  history.repeats = repeats && !program.reads_clock && !may_wait ? history.repeats + 1 : 0;
  history.profile = profile;
  return profile;
}

bool Predictor::may_reuse(const exec::Launch& launch, History& history) const {
  const timing::Options& options = simulator_.options();
  // The last launch to be timed is the one that later ones are held against.
  if (!options.sample || history.repeats + 1 < kRepeatsBeforeReuse) return false;
  const std::optional<uint64_t> steering = digest_steering(launch, gpu(), options.threads);
  const bool is_same = std::exchange(history.steering, steering) == steering && steering;
  if (history.repeats < kRepeatsBeforeReuse) return false;
  if (!is_same) history.repeats = 0;
  return is_same && ++history.reuses % kReusesBetweenChecks != 0;
}

LaunchProfile Predictor::time_launch(const exec::Launch& launch, unsigned registers,
                                     const ListingSource& listing) {
  launch.kernel->require_supported();
  if (registers == 0) {
    // A compiler that knew the block's size would keep to what lets it fit.
    const gpu::Description& gpu = simulator_.gpu();
    gpu::BlockNeeds needs{static_cast<unsigned>(launch.block.count()),
                          lower::estimate_registers(*launch.kernel, gpu)};
    while (needs.registers_per_thread > 1 && gpu::occupancy(gpu, needs).blocks_per_unit == 0) {
      --needs.registers_per_thread;
    }
    registers = needs.registers_per_thread;
  }
  const machine::Program& program = program_of(*launch.kernel, registers, listing);
  if (histories_.size() > kMostRemembered) histories_.clear();
  History& history = histories_[identity_of(launch, registers)];
  if (may_reuse(launch, history)) {
    native::run_grid(launch, {.in_order = program.depends_on_order});
    elapsed_ += history.profile.cycles;
    LaunchProfile profile = history.profile;
    profile.reused = true;
    return profile;
  }
  return simulate(launch, program, registers, history);
}

}  // namespace warpglass::analysis
