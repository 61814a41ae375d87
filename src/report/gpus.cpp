#include "report/gpus.h"

#include <fmt/format.h>

#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>
#include <utility>

#include "gpu/keys.h"
#include "records/json/write.h"
#include "report/format.h"
#include "support/text.h"

namespace warpglass::report {
namespace {

using gpu::PipeKind;

std::string bandwidth_text(GigabytesPerSecond bandwidth) {
  return format_rate(bandwidth.count() * 1e9, "B/s");
}

std::string size_text(Bytes size) { return size == Bytes(0) ? "none" : format_bytes(size); }

std::vector<Row> topology_rows(const gpu::Description& gpu) {
  const gpu::Unit& unit = gpu.unit;
  return {
      {"Units", fmt::format("{} x {} at {:g} MHz", gpu.units, unit.name, gpu.clock.count())},
      {"Each unit", fmt::format("{} with {} of {} lanes; {:g} FP32 lanes; {} of registers",
                                count_of(unit.schedulers, "scheduler"),
                                count_of(unit.waves_per_scheduler, "wave"), unit.wave_width,
                                gpu.pipe(PipeKind::Fp32).rate,
                                format_bytes(unit.register_file * unit.schedulers))},
      {"On chip",
       fmt::format("shared memory {} and L1 {} a unit; L2 {}", size_text(gpu.shared.size),
                   size_text(gpu.l1.size), size_text(gpu.l2.size))},
      {"Memory", fmt::format("{} {} at {}", format_bytes(gpu.dram.size), gpu.dram.kind,
                             bandwidth_text(gpu.dram.bandwidth))},
      {"Host link", bandwidth_text(gpu.host.bandwidth)},
  };
}

constexpr std::array kFloatingPipes{PipeKind::Fp32, PipeKind::Fp64, PipeKind::Fp16,
                                    PipeKind::Matrix};

const char* name_of(PipeKind kind) { return gpu::kPipeNames[static_cast<size_t>(kind)]; }

/// Where there are warpgroups, only their products reach the tensor cores' peak, at their clock.
double peak_flops(const gpu::Description& gpu, PipeKind kind) {
  const gpu::Warpgroup& group = gpu.warpgroup;
  if (kind != PipeKind::Matrix || group.rate == 0) return gpu.peak_flops(kind);
  const bool is_slowed = group.clock > Megahertz(0) && !gpu.hold_clock;
  const Megahertz clock = is_slowed ? std::min(gpu.clock, group.clock) : gpu.clock;
  return 2 * group.rate * gpu.units * clock.count() * 1e6;
}

std::string peaks_text(const gpu::Description& gpu) {
  std::vector<std::string> peaks;
  for (const PipeKind kind : kFloatingPipes) {
    if (peak_flops(gpu, kind) == 0) continue;
    peaks.push_back(
        fmt::format("{} {}", name_of(kind), format_rate(peak_flops(gpu, kind), "FLOP/s")));
  }
  return fmt::format("{}", fmt::join(peaks, ", "));
}

std::string limiter_sentence(const gpu::Description& gpu, const gpu::BlockNeeds& block,
                             gpu::OccupancyLimiter limiter) {
  switch (limiter) {
    case gpu::OccupancyLimiter::Registers:
      return fmt::format("registers: each scheduler has {}", format_bytes(gpu.unit.register_file));
    case gpu::OccupancyLimiter::Shared:
      return fmt::format("shared memory: a block takes {} of {}",
                         format_bytes(gpu::shared_allocation(gpu, block.shared)),
                         format_bytes(gpu.shared.size));
    case gpu::OccupancyLimiter::Blocks:
      return fmt::format("block slots: a unit has {}, so larger blocks would help",
                         gpu.unit.blocks);
    case gpu::OccupancyLimiter::Waves: break;
  }
  return "wave slots: no further block fits in them";
}

/// How occupancy depends on one of a block's needs.
struct Dependence {
  const char* key;
  uint64_t now;
  uint64_t least;
  uint64_t most;
  uint64_t step;
  std::function<gpu::BlockNeeds(uint64_t)> with;

  /// Each run of values that give the same waves, as the last of them and the waves.
  std::vector<std::pair<uint64_t, unsigned>> steps(const gpu::Description& gpu) const {
    std::vector<std::pair<uint64_t, unsigned>> runs;
    for (uint64_t value = least; value <= most; value += step) {
      const unsigned waves = gpu::occupancy(gpu, with(value)).waves_per_unit;
      if (!runs.empty() && runs.back().second == waves) runs.pop_back();
      runs.emplace_back(value, waves);
    }
    return runs;
  }
};

std::array<Dependence, 3> dependences_of(const gpu::Description& gpu, gpu::BlockNeeds block) {
  const gpu::Limits& limits = gpu.limits;
  const unsigned registers = block.registers_per_thread;
  const unsigned width = gpu.unit.wave_width;
  const Bytes most_shared = std::max(limits.shared_per_block, limits.shared_per_block_optin);
  using Needs = gpu::BlockNeeds;
  return {{{"registers", registers, 1, limits.registers_per_thread, 1,
            [=](unsigned value) { return Needs{block.threads, value, block.shared}; }},
           {"shared", block.shared.count(), 0, most_shared.count(), sizeof(uint32_t),
            [=](uint64_t value) { return Needs{block.threads, registers, Bytes(value)}; }},
           {"block", block.threads, width, limits.threads_per_block, width,
            [=](unsigned value) { return Needs{value, registers, block.shared}; }}}};
}

/// For each need, the nearest value at which more waves fit.
Json next_steps(const gpu::Description& gpu, const gpu::BlockNeeds& block) {
  const unsigned waves = gpu::occupancy(gpu, block).waves_per_unit;
  const auto dependences = dependences_of(gpu, block);
  Json steps = Json::array();
  for (const Dependence& need : dependences) {
    const auto distance = [&](uint64_t value) {
      return std::max(value, need.now) - std::min(value, need.now);
    };
    std::optional<uint64_t> nearest;
    for (uint64_t value = need.least; value <= need.most; value += need.step) {
      if (gpu::occupancy(gpu, need.with(value)).waves_per_unit <= waves) continue;
      if (!nearest || distance(value) < distance(*nearest)) nearest = value;
    }
    if (!nearest) continue;
    const gpu::Occupancy better = gpu::occupancy(gpu, need.with(*nearest));
    steps.push_back({{"change", need.key},
                     {"to", *nearest},
                     {"waves_per_unit", better.waves_per_unit},
                     {"occupancy", better.fraction}});
  }
  return steps;
}

std::string amount_text(std::string_view need, uint64_t value) {
  if (need == "shared") return fmt::format("{} bytes of shared memory", value);
  return need == "block" ? fmt::format("blocks of {} threads", value) : count_of(value, "register");
}

/// Occupancy against the need that limits it, as bars.
std::string curve_text(const gpu::Description& gpu, const gpu::BlockNeeds& block, bool by_shared) {
  constexpr size_t kBarWidth = 32;
  const Dependence need = dependences_of(gpu, block)[by_shared ? 1 : 0];
  std::vector<Row> rows{
      {by_shared ? "Shared memory, up to" : "Registers, up to", "Occupancy", "", ""}};
  bool is_marked = false;
  for (const auto& [last, waves] : need.steps(gpu)) {
    const double share = static_cast<double>(waves) / gpu.waves_per_unit();
    const bool is_here = need.now <= last && !std::exchange(is_marked, true);
    rows.push_back({by_shared ? format_bytes(Bytes(last)) : std::to_string(last),
                    fmt::format("{:.0f}%", 100 * share),
                    std::string(std::lround(share * kBarWidth), '#'),
                    is_here ? "<- this block" : ""});
  }
  return table(rows, "rrll", "  ");
}

}  // namespace

records::Device summarise(const gpu::Description& gpu) {
  records::Device device{.name = gpu.name,
                         .title = gpu.title,
                         .architecture = gpu.architecture,
                         .units = gpu.units,
                         .clock = gpu.clock,
                         .wave_width = gpu.unit.wave_width,
                         .fp32_lanes = gpu.fp32_lanes(),
                         .memory = gpu.dram.size,
                         .dram_bandwidth = gpu.dram.bandwidth,
                         .host_bandwidth = gpu.host.bandwidth,
                         .confidence = gpu.confidence,
                         .note = gpu.note};
  for (const PipeKind kind : kFloatingPipes)
    device.peak_flops.add(name_of(kind), peak_flops(gpu, kind));
  return device;
}

Json structure_of(const gpu::Description& gpu) {
  const gpu::Unit& unit = gpu.unit;
  Json pipes = Json::object();
  for (size_t kind = 0; kind < gpu::kPipeKinds; ++kind) {
    const gpu::Pipe& pipe = gpu.pipes[kind];
    if (pipe.rate == 0) continue;
    pipes[gpu::kPipeNames[kind]] = {
        {"rate", pipe.rate}, {"runs_on", pipe.runs_on}, {"pooled", pipe.pooled}};
  }
  if (gpu.warpgroup.rate > 0) pipes["matrix"]["rate"] = gpu.warpgroup.rate;
  const auto cache = [](const gpu::Cache& figures) {
    return Json{{"bytes", figures.size.count()},
                {"latency", figures.latency.count()},
                {"line", figures.line.count()},
                {"sector", figures.sector.count()}};
  };
  std::vector<unsigned> groups = gpu::unit_groups(gpu);
  if (gpu.units_per_cluster > 1 || gpu.limits.compute_major < 9) {
    const unsigned size = gpu.units_per_cluster > 1 ? gpu.units_per_cluster : gpu.units;
    groups.assign(gpu.units / size, size);
    if (gpu.units % size != 0) groups.push_back(gpu.units % size);
  }
  Json structure = {
      {"title", gpu.title}, {"units", gpu.units}, {"groups", groups}, {"mhz", gpu.clock.count()}};
  structure["unit"] = {{"name", unit.name},
                       {"schedulers", unit.schedulers},
                       {"waves", unit.waves_per_scheduler},
                       {"wave_width", unit.wave_width},
                       {"slots", unit.slots},
                       {"register_bytes", unit.register_file.count()},
                       {"pipes", pipes},
                       {"traces_rays", gpu.ray_tracing.rays != 0}};
  structure["shared"] = {{"bytes", gpu.shared.size.count()},
                         {"banks", gpu.shared.banks},
                         {"ports", gpu.shared.ports},
                         {"carved_from_l1", gpu.shared.carved_from_l1},
                         {"carve_step", gpu.shared.carve_step.count()}};
  structure["caches"] = {{"l1", cache(gpu.l1)},
                         {"constant", cache(gpu.constant_cache)},
                         {"cluster", cache(gpu.cluster_cache)},
                         {"l2", cache(gpu.l2)},
                         {"l3", cache(gpu.l3)},
                         {"l2_fetch", gpu.l2.fetch.count()},
                         {"l2_slices", gpu.l2.slices},
                         {"l2_partitions", gpu.l2.partitions},
                         {"only_textures", !gpu.path.caches_loads},
                         {"scalar_loads", gpu.compiler.scalar_loads}};
  structure["dram"] = {{"bytes", gpu.dram.size.count()},
                       {"kind", gpu.dram.kind},
                       {"pins", gpu.dram.pins},
                       {"mhz", gpu.dram.clock.count()},
                       {"signalling", gpu.dram.signalling},
                       {"bandwidth", gpu.dram.bandwidth.count()}};
  structure["host"] = {{"pcie_generation", gpu.host.pcie_generation},
                       {"lanes", gpu.host.lanes},
                       {"bandwidth", gpu.host.bandwidth.count()}};
  return structure;
}

Json gpus_document(std::span<const gpu::Description> gpus, bool with_figures) {
  Json list = Json::array();
  for (const gpu::Description& gpu : gpus) {
    list.push_back(records::to_json(summarise(gpu)));
    list.back()["structure"] = structure_of(gpu);
    if (!with_figures) continue;
    for (const gpu::Figure& figure : gpu::figures_of(gpu)) {
      list.back()["figures"][figure.key] = {
          {"value", figure.value}, {"meaning", figure.meaning}, {"source", figure.source}};
    }
  }
  return {{"schema", 1}, {"gpus", list}};
}

std::string gpus_csv(const Json& document) {
  std::string text;
  for (const Json& gpu : document["gpus"]) {
    Row names;
    Row cells;
    for (const auto& [name, value] : gpu.items()) {
      if (value.is_structured()) continue;
      names.push_back(name);
      cells.push_back(value.is_string() ? value.get<std::string>() : value.dump());
    }
    if (text.empty()) text = csv_line(names);
    text += csv_line(cells);
  }
  return text;
}

std::string gpu_list_text(std::span<const gpu::Description> gpus) {
  std::vector<Row> rows{{"Name", "GPU", "Units", "FP32 lanes", "FP32 peak", "DRAM", "Confidence"}};
  for (const gpu::Description& gpu : gpus) {
    rows.push_back({gpu.name, gpu.title, std::to_string(gpu.units),
                    std::to_string(gpu.fp32_lanes()),
                    format_rate(gpu.peak_flops(PipeKind::Fp32), "FLOP/s"),
                    bandwidth_text(gpu.dram.bandwidth), gpu.confidence});
  }
  return table(rows, "llrrrrl") + "\n`warpglass gpus NAME` shows one in full.\n";
}

std::string gpu_text(const gpu::Description& gpu) {
  std::vector<Row> overview = topology_rows(gpu);
  overview.push_back({"Peaks", peaks_text(gpu)});
  overview.push_back({"Confidence", gpu.confidence});

  constexpr size_t kWidestValue = 28;
  std::vector<Row> figures{{"Key", "Value", "Source"}};
  for (const gpu::Figure& figure : gpu::figures_of(gpu)) {
    figures.push_back(
        {figure.key, printable(figure.value, kWidestValue), printable(figure.source)});
  }
  return fmt::format("{} ({}, {})\n\n{}\n  {}\n\n{}", printable(gpu.title), gpu.name,
                     gpu.architecture, table(overview, "ll", "  "), wrap(printable(gpu.note), 2),
                     table(figures, "lll", "  "));
}

Json occupancy_document(const gpu::Description& gpu, const gpu::BlockNeeds& block) {
  const gpu::Occupancy occupancy = gpu::occupancy(gpu, block);
  Json steps;
  for (const Dependence& need : dependences_of(gpu, block)) steps[need.key] = need.steps(gpu);
  return {{"schema", 1},
          {"gpu", gpu.name},
          {"block", block.threads},
          {"registers", block.registers_per_thread},
          {"shared", block.shared.count()},
          {"waves_per_scheduler", occupancy.waves_per_scheduler},
          {"waves_per_unit", occupancy.waves_per_unit},
          {"blocks_per_unit", occupancy.blocks_per_unit},
          {"occupancy", occupancy.fraction},
          {"limiter", name_of(occupancy.limiter)},
          {"title", gpu.title},
          {"most_waves_per_unit", gpu.waves_per_unit()},
          {"steps", steps},
          {"next_steps", next_steps(gpu, block)}};
}

std::string occupancy_text(const gpu::Description& gpu, const gpu::BlockNeeds& block) {
  const gpu::Occupancy occupancy = gpu::occupancy(gpu, block);
  std::vector<Row> rows{
      {"Waves a scheduler",
       fmt::format("{} of {}", occupancy.waves_per_scheduler, gpu.unit.waves_per_scheduler)},
      {"Blocks a unit", occupancy.blocks_per_unit == 0 ? "0: such a block cannot be launched"
                                                       : std::to_string(occupancy.blocks_per_unit)},
      {"Occupancy", fmt::format("{:.0f}%", 100 * occupancy.fraction)},
      {"Limited by", limiter_sentence(gpu, block, occupancy.limiter)},
  };
  for (const Json& step : next_steps(gpu, block)) {
    rows.push_back({rows.back()[0] == "Limited by" ? "Next step up" : "",
                    fmt::format("{:.0f}% with {}", 100 * step["occupancy"].get<double>(),
                                amount_text(step["change"].get<std::string>(), step["to"]))});
  }
  const bool by_shared = occupancy.limiter == gpu::OccupancyLimiter::Shared;
  return fmt::format("{}: blocks of {} threads, {} registers each, {} of shared memory\n\n{}\n{}",
                     printable(gpu.title), block.threads, block.registers_per_thread,
                     format_bytes(block.shared), table(rows, "ll", "  "),
                     curve_text(gpu, block, by_shared));
}

}  // namespace warpglass::report
