// Bandwidth of shared memory, the caches, DRAM and the host link; and the cost of a launch.

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "probe/instrument/measurements.h"
#include "support/text.h"

namespace warpglass::probe {
namespace {

constexpr uint64_t kVectorBytes = sizeof(cl_float4);
constexpr uint64_t kVectorsPerRound = 4;
constexpr double kSharedBytesPerRound = 32 * sizeof(float);
/// With this many threads a unit keeps its path to memory full.
constexpr size_t kThreadsPerUnit = 1024;

Curve by_units(Survey& survey, const std::string& level,
               const std::function<double(unsigned)>& measure) {
  Curve curve;
  for (const unsigned units :
       {1U, survey.units / 8, survey.units / 4, survey.units / 2, survey.units}) {
    if (units == 0 || (!curve.empty() && curve.back().x == units)) continue;
    survey.announce(fmt::format("{} bandwidth with {} units", level, units));
    curve.push_back({static_cast<double>(units), measure(units)});
  }
  survey.add_curve(fmt::format("bandwidth_{}_by_units", level), "units loaded", "GB/s", curve);
  return curve;
}

}  // namespace

Reader::Reader(const Bench& bench, const MemoryBench& memory, unsigned units, Bytes first_cache,
               Bytes last_cache)
    : bench_(bench),
      memory_(memory),
      units_(units),
      first_cache_(first_cache),
      last_cache_(last_cache),
      kernel_(bench.kernel(memory.program, "read_global")) {}

double Reader::gigabytes_per_second(Bytes footprint, unsigned units, uint64_t fewest_rounds) {
  // Groups go to idle units first, so only a whole chip can be given several each.
  const size_t groups =
      units == units_ ? units * (kThreadsPerUnit / kernel_.most_threads) : std::max(units, 1U);
  // A unit has to go round its own cache once before the timing starts.
  const uint64_t least_rounds = std::max<uint64_t>(
      std::min(footprint, first_cache_ * 2).count() / bytes_per_round(), fewest_rounds);
  const uint64_t rounds = std::min<uint64_t>(least_rounds, 16) * (groups < 8 ? 4 : 1);
  // A simulator's runs are short, so a cache is first left as a long run would leave it.
  const bool may_be_cached = footprint <= last_cache_;
  // A few groups would touch so little of a large footprint that a nearer cache could hold it.
  const bool gets_round =
      groups >= units_ || footprint <= Bytes(2 * rounds * groups * bytes_per_round());
  if (may_be_cached && gets_round) sweep(footprint, groups, 2 * rounds, 0);
  if (may_be_cached && !gets_round) {
    sweep(footprint, groups, footprint.count() / bytes_per_round() / groups, 0);
    cursor_ = 0;
  }
  if (!may_be_cached && bench_.is_noiseless()) {
    // The chases have left lines from all over the buffer in the last cache. Drive them out.
    if (last_cache_ > Bytes() && !std::exchange(is_flushed_, true))
      sweep(last_cache_, units_, last_cache_.count() / (units_ * bytes_per_round()) + 1, 0);
    // Short runs end unevenly, so the difference of two could seem to beat the pins. One cannot.
    const Nanoseconds fixed_cost = sweep(footprint, groups, 0, 0);
    const Nanoseconds time = sweep(footprint, groups, 2 * rounds, fresh_start(2 * rounds));
    return static_cast<double>(2 * rounds * groups * bytes_per_round()) /
           (time - fixed_cost).count();
  }
  const Nanoseconds per_round = bench_.time_per_round(rounds, [&](uint32_t count) {
    return sweep(footprint, groups, count, may_be_cached && gets_round ? 0 : fresh_start(count));
  });
  return static_cast<double>(groups * bytes_per_round()) / per_round.count();
}

uint64_t Reader::bytes_per_round() const {
  return kernel_.most_threads * kVectorsPerRound * kVectorBytes;
}

/// Where the last sweep ended, so that a short one does not find its data in a cache.
uint32_t Reader::fresh_start(uint32_t rounds) {
  return std::exchange(cursor_, cursor_ + rounds * bytes_per_round() / kVectorBytes);
}

Nanoseconds Reader::sweep(Bytes footprint, size_t groups, uint32_t rounds, uint32_t first) const {
  // What is to come from DRAM lies in the upper half, apart from what the caches were given.
  const bool skips_half = footprint > last_cache_ && memory_.size >= memory_.longest_sweep * 2;
  const uint64_t origin = skips_half ? memory_.size.count() / kVectorBytes / 2 : 0;
  const uint64_t vectors =
      std::min(footprint.count() / kVectorBytes, memory_.size.count() / kVectorBytes - origin);
  const uint64_t width = kernel_.most_threads;
  const uint64_t share = vectors / groups / width * width;
  const uint64_t slice = Bytes(share * kVectorBytes) >= first_cache_ * 4 ? share : 0;
  return bench_.launch(
      kernel_, groups, width,
      {rounds, memory_.data, memory_.out, slice != 0 ? slice : vectors, slice, first, origin});
}

double shared_bandwidth(const Bench& bench, const MemoryBench& memory, unsigned groups,
                        unsigned stride) {
  const Kernel kernel = bench.kernel(memory.program, "read_shared");
  const Nanoseconds per_round = bench.time_per_round(2, [&](uint32_t rounds) {
    return bench.launch(kernel, groups, kernel.most_threads, {rounds, memory.out, stride});
  });
  return static_cast<double>(groups * kernel.most_threads) * kSharedBytesPerRound /
         per_round.count();
}

double write_bandwidth(const Bench& bench, const MemoryBench& memory, unsigned units) {
  const Kernel kernel = bench.kernel(memory.program, "write_global");
  const uint64_t vectors = units * kernel.most_threads * kVectorsPerRound;
  const uint64_t rounds = memory.longest_sweep.count() / (vectors * kVectorBytes) / 2 + 1;
  const auto run = [&](uint64_t count, uint64_t first_round) {
    return bench.launch(kernel, units, kernel.most_threads,
                        {count, memory.data, first_round * vectors});
  };
  // The first launch fills the caches with what must be written back.
  run(rounds, 0);
  const Nanoseconds shorter = run(rounds, rounds);
  return static_cast<double>(rounds * vectors * kVectorBytes) /
         (run(2 * rounds, 2 * rounds) - shorter).count();
}

double upload_bandwidth(const Bench& bench, const MemoryBench& memory) {
  const Bytes size = std::min(memory.size / uint64_t{4}, kMiB * 64);
  return static_cast<double>(size.count()) / bench.upload_pinned(size).count();
}

Nanoseconds launch_time(const Bench& bench, const MemoryBench& memory) {
  const Kernel nothing = bench.kernel(memory.program, "nothing");
  return bench.best_of([&] { return bench.launch(nothing, 1, 1, {}); });
}

void find_banks(Survey& survey, const MemoryBench& memory) {
  survey.announce("banks");
  Curve slowdown;
  const double unhindered = shared_bandwidth(survey.bench, memory, 1, 1);
  for (const unsigned stride : {1, 2, 3, 4, 8, 15, 16, 17, 32, 33, 64}) {
    slowdown.push_back({static_cast<double>(stride),
                        unhindered / shared_bandwidth(survey.bench, memory, 1, stride)});
  }
  survey.add_curve("bank_conflicts", "stride (words)", "times slower", slowdown);
  // A stride of as many words as there are banks sends every lane to one, and nothing is worse.
  const double worst = slowdown.back().y;
  const auto is_worst = [&](const Point& point) { return point.y > 0.75 * worst; };
  survey.results["banks"] =
      worst < 1.5 ? Json() : Json(std::ranges::find_if(slowdown, is_worst)->x);
}

void measure_bandwidths(Survey& survey, const MemoryBench& memory) {
  const auto shared = [&](unsigned units) {
    return shared_bandwidth(survey.bench, memory, units, 1);
  };
  const double of_shared = by_units(survey, "shared", shared).back().y;
  survey.results["bandwidth"] = {{"shared", of_shared},
                                 {"l1", nullptr},
                                 {"l2", nullptr},
                                 {"dram", nullptr},
                                 {"host_to_device", nullptr}};

  const std::vector<Level>& levels = survey.levels;
  const bool has_caches = levels.size() > 1;
  Reader reader(survey.bench, memory, survey.units,
                has_caches ? levels.front().last_footprint : Bytes(),
                has_caches ? levels.rbegin()[1].last_footprint : Bytes());
  for (size_t i = 0; i < levels.size(); ++i) {
    // The first cache starts each launch cold, and a small footprint fills it soonest.
    const uint64_t well_within = levels[i].last_footprint.count() / 4 * (i == 0 ? 1 : 3);
    const Bytes footprint =
        i + 1 == levels.size() ? memory.size : Bytes(std::bit_floor(well_within));
    const auto read = [&](unsigned units) { return reader.gigabytes_per_second(footprint, units); };
    const double of_chip = by_units(survey, levels[i].name, read).back().y;
    survey.results["bandwidth"][levels[i].name] = of_chip;
  }
  Curve one_group;
  Curve whole_chip;
  for (Bytes footprint = kKiB * 4; footprint <= memory.size; footprint = footprint * 4) {
    survey.announce(fmt::format("bandwidth at {}", format_bytes(footprint)));
    whole_chip.push_back({static_cast<double>(footprint.count()),
                          reader.gigabytes_per_second(footprint, survey.units)});
    one_group.push_back(
        {static_cast<double>(footprint.count()), reader.gigabytes_per_second(footprint, 0)});
  }
  survey.add_curve("bandwidth_one_group", "footprint (bytes)", "GB/s", one_group);
  survey.add_curve("bandwidth_whole_chip", "footprint (bytes)", "GB/s", whole_chip);

  survey.announce("host link");
  survey.results["bandwidth"]["host_to_device"] = upload_bandwidth(survey.bench, memory);
  survey.results["launch_ns"] = launch_time(survey.bench, memory).count();
}

}  // namespace warpglass::probe
