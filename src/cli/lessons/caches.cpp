// Four memory hierarchies side by side, after Chips and Cheese on the HD 6950 and the RX 6900 XT.

#include <fmt/core.h>

#include <bit>

#include "cli/lessons/lesson.h"
#include "cli/probing.h"
#include "gpu/load.h"
#include "probe/questions.h"
#include "report/format.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

constexpr std::array kGpus{"hd6950", "rx6900xt", "rx7900xtx", "hd530"};
constexpr Bytes kBeyondAnyCache = kGiB;
/// Each larger footprint takes long to sweep through, so only the vector path has them all.
constexpr Bytes kLargestSideFootprint = kMiB * 16;
constexpr unsigned kRoundsOfCurve = 3;

struct Level {
  std::string name;
  Bytes size;  ///< As one wave sees it.
  Bytes well_within;
};

std::vector<Level> levels_of(const gpu::Description& gpu) {
  std::vector<Level> levels;
  const auto add = [&](const char* name, Bytes size) {
    const Bytes before = levels.empty() ? Bytes() : levels.back().size;
    const Bytes half(std::bit_floor(size.count() / 2));
    if (size > before)
      levels.push_back({name, size, std::min(half, std::max(before * 8, kKiB * 256))});
  };
  add("l1", gpu.l1.size / gpu.shared.ports);
  add("cluster", gpu.cluster_cache.size);
  add("l2", gpu.l2.size);
  add("l3", gpu.l3.size);
  levels.push_back({"dram", gpu.dram.size, kBeyondAnyCache});
  return levels;
}

std::string teach(Json& document) {
  std::vector<report::Row> rows{{"GPU", "Level", "Size", "Latency", "Whole chip", "Bytes a FLOP"}};
  for (const char* name : kGpus) {
    const gpu::Description gpu = gpu::load(name);
    Json questions = {{"gpu", name}, {"title", gpu.title}};
    questions["gigaflops"] = probe::arithmetic("fp32_fma", gpu.units);
    for (const Level& level : levels_of(gpu)) {
      questions["levels"].push_back({{"name", level.name},
                                     {"bytes", level.size.count()},
                                     {"latency", probe::chase("vector", level.well_within)},
                                     {"bandwidth", probe::read(level.well_within, gpu.units)}});
    }
    Json answers = ask_probe(gpu, questions);
    const double gigaflops = 2 * answers["gigaflops"].get<double>();
    answers["gigaflops"] = gigaflops;
    for (const Json& level : answers["levels"]) {
      const double bandwidth = level["bandwidth"];
      rows.push_back({&level == &answers["levels"][0] ? name : "", level["name"],
                      format_bytes(Bytes(level["bytes"].get<uint64_t>())),
                      report::format_time(Nanoseconds(level["latency"].get<double>())),
                      report::format_rate(bandwidth * 1e9, "B/s"),
                      fmt::format("{:.3f}", bandwidth / gigaflops)});
    }
    document["gpus"].push_back(answers);
  }
  return paragraph(
             "Four memory hierarchies, measured by the kernels of `warpglass probe`. Latency is "
             "one "
             "step of a chain of loads by the vector path. A size is what one wave sees, and "
             "`cluster` is the cache of a shader array.") +
         report::table(rows, "llrrrr") + "\n" +
         paragraph(
             "Arithmetic has grown far faster than DRAM, so the recent GPUs get fewer bytes from "
             "it "
             "for each operation. They make that up with more levels, and with a last one large "
             "enough to hold a whole working set.");
}

/// Powers of `factor`, and the two sides of each cache's edge.
std::vector<Bytes> footprints_for(const std::vector<Level>& levels, unsigned factor) {
  std::vector<Bytes> footprints;
  for (Bytes size = kKiB * 4; size < std::min(levels.rbegin()[1].size, kMiB * 32);
       size = size * factor)
    footprints.push_back(size);
  for (const Level& level : std::span(levels).first(levels.size() - 1))
    footprints.insert(footprints.end(),
                      {level.size / uint64_t{4} * 3, level.size / uint64_t{2} * 3});
  std::ranges::sort(footprints);
  footprints.erase(std::unique(footprints.begin(), footprints.end()), footprints.end());
  return footprints;
}

std::vector<unsigned> unit_counts(unsigned most) {
  std::vector<unsigned> counts{1};
  for (const unsigned count : {most / 4, most / 2, most}) {
    if (count > counts.back()) counts.push_back(count);
  }
  return counts;
}

Json by_units(Bytes footprint, unsigned most) {
  Json points = Json::array();
  for (const unsigned units : unit_counts(most))
    points.push_back({units, probe::read(footprint, units, kRoundsOfCurve)});
  return points;
}

Json curves_of(const gpu::Description& gpu) {
  const std::vector<Level> levels = levels_of(gpu);
  Json curves = {{"unit", gpu.unit.name}};
  for (const Bytes footprint : footprints_for(levels, 4)) {
    for (const char* path : {"vector", "scalar", "texture"}) {
      if (footprint <= kLargestSideFootprint || std::string_view(path) == "vector")
        curves["latency"][path].push_back({footprint.count(), probe::chase(path, footprint)});
    }
  }
  for (Bytes footprint = kKiB * 4; footprint <= kBeyondAnyCache; footprint = footprint * 4) {
    // One group's short run would not get round a larger one.
    if (footprint <= kMiB * 4 || footprint == kBeyondAnyCache)
      curves["one_group"].push_back({footprint.count(), probe::read(footprint, 0, kRoundsOfCurve)});
    curves["whole_chip"].push_back(
        {footprint.count(), probe::read(footprint, gpu.units, kRoundsOfCurve)});
  }
  curves["by_units"] = {{"first", by_units(levels.front().well_within, gpu.units)},
                        {"dram", by_units(kBeyondAnyCache, gpu.units)}};
  for (const unsigned units : unit_counts(gpu.units))
    curves["clock"].push_back({units, probe::clock(units)});
  return ask_probe(gpu, curves);
}

void illustrate(Json& pictures) {
  for (const char* name : kGpus) pictures["curves"].push_back(curves_of(gpu::load(name)));
  for (const std::string mode : {"wgp", "cu"}) {
    const gpu::Description gpu = gpu::load("rx6900xt", std::vector{"mode=" + mode});
    const std::vector<Level> levels = levels_of(gpu);
    pictures["modes"][mode] =
        ask_probe(gpu, {{"first", by_units(levels.front().well_within, gpu.units)},
                        {"last", by_units(levels.rbegin()[1].well_within, gpu.units)}});
  }
}

const LessonRegistration kRegistration({"caches", 45,
                                        "Latency and bandwidth of four memory hierarchies", teach,
                                        illustrate});

}  // namespace
}  // namespace warpglass::cli
