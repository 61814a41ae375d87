// Instruction rates and latencies, the clock, and the number of units.

#include <algorithm>
#include <array>
#include <utility>

#include "probe/instrument/measurements.h"
#include "support/error.h"

namespace warpglass::probe {
namespace {

constexpr double kDependentStepsPerRound = 128;
constexpr size_t kMostGroups = 2048;
constexpr uint32_t kMostRounds = 1 << 16;
constexpr unsigned kCounters = 3;

struct Instruction {
  const char* name;
  const char* type;
  const char* step;
  unsigned results_per_step;  ///< Two, where a GPU may pack a pair into one instruction.
  const char* extension = "";
  unsigned steps_per_round = 256;
};

constexpr auto kInstructions = std::to_array<Instruction>({
    {"fp32_fma", "float", "FMA", 1},
    {"fp64_fma", "double", "FMA", 1, "cl_khr_fp64"},
    {"fp16_fma", "half2", "MULTIPLY_ADD", 2, "cl_khr_fp16"},
    {"int16_add", "ushort2", "ADD", 2},
    {"int32_add", "uint", "ADD", 1},
    {"int32_mul", "uint", "MULTIPLY", 1},
    {"int64_add", "ulong", "ADD", 1},
    {"rcp", "float", "RECIPROCAL", 1},
    {"rsqrt", "float", "RECIPROCAL_ROOT", 1},
});

/// Measured only on request. A sparse product counts the zeros that it skips.
constexpr auto kFurtherInstructions = std::to_array<Instruction>({
    {"fp64_multiply_add", "double", "MULTIPLY_THEN_ADD", 1},
    {"int32_mad", "uint", "MULTIPLY_ADD", 1},
    {"matrix", "uint2", "PRODUCT", 16 * 8 * 16 / 32, "", 32},
    {"sparse_matrix", "uint2", "SPARSE_PRODUCT", 16 * 8 * 32 / 32, "", 32},
});

Program build(const Bench& bench, const Instruction& instruction, unsigned counter,
              std::string* log = nullptr, unsigned chains = 8) {
  return bench.build(
      kArithmeticKernels,
      fmt::format("-w -DTYPE={} -DSTEP={} -DCOUNTER={} -DCHAINS={} -DSTEPS={}", instruction.type,
                  instruction.step, counter, chains, instruction.steps_per_round),
      log);
}

/// Work-groups of multiply-adds, each enough to keep a unit busy.
class Load {
 public:
  explicit Load(const Bench& bench)
      : bench_(bench), cycles_(bench.buffer(Bytes(kMostGroups * sizeof(cl_ulong)))) {
    Program program;
    // Other compilers may crash on PTX, rather than refuse it.
    const bool speaks_ptx = bench.is_noiseless() || bench.has_nvidia_driver();
    const bool is_gpu = (bench.info<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
    for (unsigned counter = speaks_ptx ? 1 : 2; counter <= kCounters && is_gpu && !program;
         ++counter)
      program = build(bench, kInstructions[0], counter);
    counts_cycles_ = program != nullptr;
    std::string log;
    if (!program) program = build(bench, kInstructions[0], 0, &log);
    if (!program) fail("the device cannot build the probe's kernels:\n{}", log);
    kernel_ = bench.kernel(program, "throughput");
    data_ = bench.buffer(Bytes((kMostGroups + 2) * 1024 * sizeof(float)), !bench.is_noiseless());
  }

  bool counts_cycles() const { return counts_cycles_; }
  Nanoseconds run(size_t groups, uint32_t rounds) const {
    return bench_.launch(kernel_, groups, kernel_.most_threads, {rounds, data_, cycles_});
  }

  Megahertz clock_with(size_t groups) const {
    run(groups, 0);  // So that both timed runs find their operands in the caches.
    std::vector<Point> cycles_by_rounds;
    const Nanoseconds per_round = bench_.time_per_round(1, [&](uint32_t rounds) {
      const Nanoseconds time = run(groups, rounds);
      const Point point{static_cast<double>(rounds),
                        static_cast<double>(std::ranges::max(bench_.read(cycles_, groups)))};
      if (!cycles_by_rounds.empty() && cycles_by_rounds.back().x == point.x)
        cycles_by_rounds.pop_back();
      cycles_by_rounds.push_back(point);
      return time;
    });
    const Point longer = cycles_by_rounds.back();
    const Point shorter = cycles_by_rounds[cycles_by_rounds.size() - 2];
    return Megahertz((longer.y - shorter.y) / (longer.x - shorter.x) / per_round.count() * 1e3);
  }

 private:
  const Bench& bench_;
  Buffer cycles_;
  Buffer data_;
  Kernel kernel_;
  bool counts_cycles_ = false;
};

/// One group more than there are units takes twice as long as one alone.
unsigned count_units(const Bench& bench, const Load& load) {
  uint32_t rounds = 2;
  while (!bench.is_noiseless() && load.run(1, rounds) < Nanoseconds(1e6)) rounds *= 2;
  const auto time_with = [&](size_t groups) {
    return bench.best_of([&] { return load.run(groups, rounds); });
  };
  const auto idle_time_with = [&](size_t groups) {
    return bench.best_of([&] { return load.run(groups, 0); });
  };
  Nanoseconds alone = time_with(1);
  const Nanoseconds fixed_cost = idle_time_with(1);
  const auto is_crowded = [&](size_t groups) {
    // The groups also share the memory from which they start, which must not look like crowding.
    const Nanoseconds sharing = idle_time_with(groups) - fixed_cost;
    while (sharing > (alone - fixed_cost) * 0.5 && rounds < kMostRounds) {
      rounds *= 2;
      alone = time_with(1);
    }
    return time_with(groups) - alone > (alone - fixed_cost) * 0.6;
  };
  size_t fits = 1;
  size_t crowded = 2;
  while (crowded < kMostGroups && !is_crowded(crowded)) fits = std::exchange(crowded, 2 * crowded);
  while (crowded - fits > 1) {
    const size_t middle = (fits + crowded) / 2;
    (is_crowded(middle) ? crowded : fits) = middle;
  }
  return fits;
}

}  // namespace

void find_clock_and_units(Survey& survey) {
  survey.announce("clock and units");
  const Load load(survey.bench);
  survey.units = count_units(survey.bench, load);
  survey.clock = load.counts_cycles()
                     ? load.clock_with(1)
                     : Megahertz(survey.bench.info<cl_uint>(CL_DEVICE_MAX_CLOCK_FREQUENCY));
  survey.results["units"] = survey.units;
  survey.results["clock"] = {{"one_unit", survey.clock.count()},
                             {"all_units", nullptr},
                             {"is_measured", load.counts_cycles()}};
}

void measure_clock_under_load(Survey& survey) {
  const Load load(survey.bench);
  if (!load.counts_cycles()) return;
  Curve curve;
  for (unsigned quarter = 0; quarter <= 4; ++quarter) {
    const unsigned groups = std::max(survey.units * quarter / 4, 1U);
    if (!curve.empty() && curve.back().x == groups) continue;
    survey.announce(fmt::format("clock with {} units loaded", groups));
    curve.push_back({static_cast<double>(groups), load.clock_with(groups).count()});
  }
  survey.results["clock"]["all_units"] = curve.back().y;
  survey.add_curve("clock", "units loaded", "MHz", curve);
}

Megahertz clock_with(const Bench& bench, unsigned groups) { return Load(bench).clock_with(groups); }

double results_per_nanosecond(const Bench& bench, std::string_view name, unsigned chains,
                              unsigned units) {
  constexpr size_t kThreadsPerUnit = 512;
  const Instruction* instruction = std::ranges::find(kInstructions, name, &Instruction::name);
  if (instruction == kInstructions.end())
    instruction = std::ranges::find(kFurtherInstructions, name, &Instruction::name);
  if (instruction == kFurtherInstructions.end()) fail("the probe has no instruction {}", name);
  std::string log;
  const Program program = build(bench, *instruction, 0, &log, chains);
  if (!program) fail("the device cannot build the kernel for {}:\n{}", name, log);
  const Kernel kernel = bench.kernel(program, "throughput");
  const size_t threads = std::min(kernel.most_threads, kThreadsPerUnit);
  // Groups go to idle units first, so a lone unit cannot be given a second.
  const size_t groups = units == 1 ? 1 : units * (kThreadsPerUnit / threads);
  const Buffer data = bench.buffer(Bytes((groups * threads + 2048) * sizeof(cl_ulong)));
  const Buffer cycles = bench.buffer(Bytes(groups * sizeof(cl_ulong)));
  const auto run = [&](uint32_t rounds) {
    return bench.launch(kernel, groups, threads, {rounds, data, cycles});
  };
  run(0);
  return static_cast<double>(groups * threads) * instruction->steps_per_round *
         instruction->results_per_step / bench.time_per_round(units == 1 ? 8 : 2, run).count();
}

void measure_rates(Survey& survey) {
  const Bench& bench = survey.bench;
  const Buffer data = bench.buffer(kKiB * 64);
  const Buffer cycles = bench.buffer(kKiB);
  const auto cycles_in = [&](Nanoseconds time) {
    return time.count() * survey.clock.count() / 1e3;
  };
  for (const Instruction& instruction : kInstructions) {
    survey.announce(fmt::format("rate of {}", instruction.name));
    survey.results["rate"][instruction.name] = nullptr;
    survey.results["instruction_latency"][instruction.name] = nullptr;
    if (!bench.offers(instruction.extension) && !bench.has_nvidia_driver()) continue;
    const Program program = build(bench, instruction, 0);
    if (!program) continue;
    const Kernel throughput = bench.kernel(program, "throughput");
    const Nanoseconds per_round = bench.time_per_round(16, [&](uint32_t rounds) {
      return bench.launch(throughput, 1, throughput.most_threads, {rounds, data, cycles});
    });
    survey.results["rate"][instruction.name] =
        instruction.steps_per_round * instruction.results_per_step *
        static_cast<double>(throughput.most_threads) / cycles_in(per_round);
    const Kernel latency = bench.kernel(program, "latency");
    const Nanoseconds per_chain = bench.time_per_round(
        2, [&](uint32_t rounds) { return bench.launch(latency, 1, 2, {rounds, data}); });
    survey.results["instruction_latency"][instruction.name] =
        cycles_in(per_chain) / kDependentStepsPerRound;
  }
}

}  // namespace warpglass::probe
