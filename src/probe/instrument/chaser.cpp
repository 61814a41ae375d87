#include "probe/instrument/chaser.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "support/error.h"

namespace warpglass::probe {
namespace {

/// Up to here a unit's own caches matter. They do not outlive a launch, so each launch warms them.
constexpr Bytes kLargestPrivateFootprint = kMiB * 2;
/// Only the chase itself can warm a scalar cache, and none is larger than this.
constexpr Bytes kLargestScalarCache = kKiB * 64;
constexpr uint32_t kStepsPerRound = 8;
constexpr uint32_t kLeastRounds = 32;

}  // namespace

MemoryBench::MemoryBench(const Bench& bench)
    : size(std::bit_floor(
          std::min({bench.info<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
                    bench.info<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE) / 2, kGiB.count()}))) {
  std::string log;
  program = bench.build(kMemoryKernels, "", &log);
  if (!program) fail("the device cannot build the probe's kernels:\n{}", log);
  // A simulator's memory is zeros already, and costs the host nothing until it is written.
  data = bench.buffer(size, !bench.is_noiseless());
  out = bench.buffer(kMiB * 8, false);
}

Chaser::Chaser(const Bench& bench, const MemoryBench& memory, Path path)
    : bench_(bench),
      memory_(memory),
      path_(path),
      reach_(memory.size),
      source_(memory.data),
      link_(bench.kernel(memory.program, "link_chain")) {
  if (path == Path::Texture) {
    const uint64_t texels = bench.info<size_t>(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE);
    reach_ = std::min(reach_, Bytes(std::bit_floor(texels * sizeof(cl_uint4))));
    const bool has_images = bench.info<cl_bool>(CL_DEVICE_IMAGE_SUPPORT) != 0;
    source_ = has_images ? bench.image_of(memory.data, reach_) : nullptr;
  }
  constexpr std::array kNames{"chase_vector", "chase_scalar", "chase_texture", "chase_pointer"};
  if (source_) {
    chase_ = bench.kernel(memory.program, kNames[static_cast<size_t>(path)]);
  } else {
    reach_ = {};
  }
}

Chaser::Chain Chaser::scattered(Bytes footprint, Bytes spacing) {
  const uint32_t nodes = footprint.count() / spacing.count();
  // The golden ratio scatters neighbours in the chain furthest.
  auto multiplier = static_cast<uint32_t>(nodes * 0.618);
  while (std::gcd(multiplier, nodes) != 1) ++multiplier;
  return {nodes, multiplier, spacing};
}

Nanoseconds Chaser::at(Bytes footprint, Bytes spacing) const {
  const Chain chain = scattered(footprint, spacing);
  if (footprint <= kLargestPrivateFootprint) {
    const bool warms_itself = path_ == Path::Scalar && footprint <= kLargestScalarCache;
    const uint32_t least =
        std::max<uint32_t>(kLeastRounds, warms_itself ? chain.nodes / kStepsPerRound + 1 : 0);
    link(chain, chain.nodes);
    // So that both timed runs find the outer caches alike.
    chase(chain, 0, 0, chain.nodes);
    const auto run = [&](uint32_t rounds) { return chase(chain, rounds, 0, chain.nodes); };
    return bench_.time_per_round(least, run) / double{kStepsPerRound};
  }
  const uint32_t rounds = bench_.is_noiseless() ? 128 : 2048;
  const uint32_t steps = rounds * kStepsPerRound;
  link(chain, std::min(steps, chain.nodes));
  const Bytes swept = std::min(footprint, memory_.longest_sweep);
  return bench_.best_of([&] {
    chase(chain, 0, swept == footprint ? 0 : steps, swept.count() / spacing.count());
    const Nanoseconds fixed_cost = chase(chain, 0, 0, 0);
    return chase(chain, rounds, 0, 0) - fixed_cost;
  }) / static_cast<double>(steps);
}

Nanoseconds Chaser::with_stride(Bytes stride, Bytes footprint, Bytes line) const {
  const uint32_t links = footprint.count() / stride.count();
  link({links, 1, stride}, links);
  const Chain lines{static_cast<uint32_t>(footprint.count() / line.count()), 1, line};
  const uint32_t rounds =
      std::clamp<uint32_t>(links / (4 * kStepsPerRound), 1, bench_.is_noiseless() ? 64 : 4096);
  const auto time_of = [&](uint32_t count) {
    return bench_.best_of([&] { return chase(lines, count, 0, lines.nodes); });
  };
  // So that the outer caches have all of it, even those that a write passes by.
  chase({links, 1, stride}, 0, 0, rounds * kStepsPerRound);
  time_of(0);
  return (time_of(rounds) - time_of(0)) / static_cast<double>(rounds * kStepsPerRound);
}

Nanoseconds Chaser::after_another_launch() const {
  const Chain chain = scattered(kKiB * 64, Bytes(128));
  const uint32_t rounds = chain.nodes / kStepsPerRound;
  link(chain, chain.nodes);
  chase(chain, 0, 0, chain.nodes);
  const auto time_of = [&](uint32_t count) {
    return bench_.best_of([&] { return chase(chain, count, 0, 0); });
  };
  return (time_of(rounds) - time_of(0)) / static_cast<double>(chain.nodes);
}

void Chaser::link(const Chain& chain, uint32_t links) const {
  const size_t threads = std::min<size_t>(link_.most_threads, 64);
  const uint64_t unit = path_ == Path::Pointer ? 0 : path_ == Path::Texture ? 4 : 1;
  bench_.launch(link_, divide_rounding_up(links, threads), threads,
                {memory_.data, chain.nodes, chain.multiplier,
                 chain.spacing.count() / sizeof(cl_uint), unit, links});
}

Nanoseconds Chaser::chase(const Chain& chain, uint32_t rounds, uint32_t first_warm,
                          uint32_t warm_steps) const {
  return bench_.launch(chase_, 1, std::min<size_t>(chase_.most_threads, 256),
                       {rounds, source_, memory_.out, chain.nodes, chain.multiplier, first_warm,
                        warm_steps, chain.spacing.count() / sizeof(cl_uint), uint64_t{0}});
}

Nanoseconds shared_latency(const Bench& bench, const MemoryBench& memory) {
  const Kernel kernel = bench.kernel(memory.program, "chase_shared");
  const auto run = [&](uint32_t rounds) {
    return bench.launch(kernel, 1, 2, {rounds, memory.out, uint64_t{0}});
  };
  return bench.time_per_round(16, run) / double{kStepsPerRound};
}

Nanoseconds cost_of_missing_all(const Bench& bench, const MemoryBench& memory) {
  constexpr uint64_t kSteps = 512;
  constexpr uint64_t kWordsToAnotherRow = 1056;
  const Kernel kernel = bench.kernel(memory.program, "chase_zeros");
  const auto run = [&](uint64_t leap) {
    return bench.launch(kernel, 1, 2, {kSteps, memory.data, memory.out, leap, uint64_t{0}});
  };
  const Nanoseconds hitting = bench.best_of([&] { return run(0); });
  return (run(kWordsToAnotherRow) - hitting) / double{kSteps};
}

}  // namespace warpglass::probe
