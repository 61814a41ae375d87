#include "report/gpus.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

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

std::string peaks_text(const gpu::Description& gpu) {
  std::vector<std::string> peaks;
  for (const PipeKind kind : kFloatingPipes) {
    if (gpu.peak_flops(kind) == 0) continue;
    peaks.push_back(
        fmt::format("{} {}", name_of(kind), format_rate(gpu.peak_flops(kind), "FLOP/s")));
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
    device.peak_flops.add(name_of(kind), gpu.peak_flops(kind));
  return device;
}

Json gpus_document(std::span<const gpu::Description> gpus, bool with_figures) {
  Json list = Json::array();
  for (const gpu::Description& gpu : gpus) {
    list.push_back(records::to_json(summarise(gpu)));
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
  return {{"schema", 1},
          {"gpu", gpu.name},
          {"block", block.threads},
          {"registers", block.registers_per_thread},
          {"shared", block.shared.count()},
          {"waves_per_scheduler", occupancy.waves_per_scheduler},
          {"waves_per_unit", occupancy.waves_per_unit},
          {"blocks_per_unit", occupancy.blocks_per_unit},
          {"occupancy", occupancy.fraction},
          {"limiter", name_of(occupancy.limiter)}};
}

std::string occupancy_text(const gpu::Description& gpu, const gpu::BlockNeeds& block) {
  const gpu::Occupancy occupancy = gpu::occupancy(gpu, block);
  const std::vector<Row> rows{
      {"Waves a scheduler",
       fmt::format("{} of {}", occupancy.waves_per_scheduler, gpu.unit.waves_per_scheduler)},
      {"Blocks a unit", occupancy.blocks_per_unit == 0 ? "0: such a block cannot be launched"
                                                       : std::to_string(occupancy.blocks_per_unit)},
      {"Occupancy", fmt::format("{:.0f}%", 100 * occupancy.fraction)},
      {"Limited by", limiter_sentence(gpu, block, occupancy.limiter)},
  };
  return fmt::format("{}: blocks of {} threads, {} registers each, {} of shared memory\n\n{}",
                     printable(gpu.title), block.threads, block.registers_per_thread,
                     format_bytes(block.shared), table(rows, "ll", "  "));
}

}  // namespace warpglass::report
