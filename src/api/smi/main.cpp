// The nvidia-smi that build scripts find under Warpglass.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <sstream>
#include <vector>

#include "api/management/identity.h"

namespace warpglass::api {
namespace {

using Words = std::vector<std::string>;

struct Field {
  Words names;  ///< The first heads its column.
  std::string value;
  std::string unit;
};

std::vector<Field> fields(unsigned index) {
  const gpu::Description& gpu = the_gpu();
  const auto whole = [](double value) { return fmt::format("{:.0f}", value); };
  const Bytes listed = gpu.dram.share(gpu.dram.listed);
  std::vector<Field> known{
      {{"name", "gpu_name"}, gpu.title},
      {{"index"}, std::to_string(index)},
      {{"count"}, std::to_string(device_count())},
      {{"uuid", "gpu_uuid"}, identity::uuid_text(index)},
      {{"pci.bus_id", "gpu_bus_id"}, identity::long_bus_id(index)},
      {{"driver_version"}, identity::kDriverVersion},
      {{"compute_cap"}, fmt::format("{}.{}", gpu.limits.compute_major, gpu.limits.compute_minor)},
      {{"compute_mode"}, "Default"},
      {{"memory.total"}, whole(listed / kMiB), "MiB"},
      {{"memory.free"}, whole((listed - identity::reserved_memory()) / kMiB), "MiB"},
      {{"memory.used"}, "0", "MiB"},
      {{"memory.reserved"}, whole(identity::reserved_memory() / kMiB), "MiB"},
      {{"utilization.gpu"}, "0", "%"},
      {{"utilization.memory"}, "0", "%"},
      {{"power.limit"}, fmt::format("{:.2f}", gpu.power.limit_watts), "W"},
      {{"pcie.link.gen.max"}, whole(gpu.host.pcie_generation)},
      {{"pcie.link.width.max"}, whole(gpu.host.lanes)},
  };
  for (const auto& [part, alias, clock] :
       {std::tuple("sm", "sm", gpu.clock), std::tuple("graphics", "gr", gpu.clock),
        std::tuple("memory", "mem", gpu.dram.clock)}) {
    const auto name = [](const char* kind, const char* part) {
      return fmt::format("clocks.{}{}", kind, part);
    };
    known.push_back({{name("max.", part), name("max.", alias)}, whole(clock.count()), "MHz"});
    known.push_back({{name("current.", part), name("", alias)}, whole(clock.count()), "MHz"});
  }
  for (const char* sensor :
       {"temperature.gpu", "temperature.memory", "power.draw", "fan.speed", "pstate", "serial",
        "vbios_version", "mig.mode.current", "ecc.mode.current", "persistence_mode"}) {
    known.push_back({{sensor}, "[N/A]"});
  }
  return known;
}

void query(const std::string& names, const std::string& format, unsigned index, bool is_first) {
  const std::vector<Field> known = fields(index);
  const bool with_units = format.find("nounits") == std::string::npos;
  Words header;
  Words values;
  std::istringstream list(names);
  for (std::string name; std::getline(list, name, ',');) {
    const auto field = std::ranges::find_if(known, [&](const Field& candidate) {
      return std::ranges::count(candidate.names, trim(name)) > 0;
    });
    if (field == known.end()) fail("Field \"{}\" is not a valid field to query.", name);
    const bool has_unit = !field->unit.empty();
    header.push_back(field->names[0] + (has_unit ? " [" + field->unit + "]" : ""));
    values.push_back(field->value + (has_unit && with_units ? " " + field->unit : ""));
  }
  if (is_first && format.find("noheader") == std::string::npos)
    fmt::print("{}\n", fmt::join(header, ", "));
  fmt::print("{}\n", fmt::join(values, ", "));
}

/// Those of a list of indices, UUIDs or bus ids.
std::vector<unsigned> devices_in(const std::string& ids) {
  std::vector<unsigned> chosen;
  std::istringstream list(ids);
  for (std::string id; std::getline(list, id, ',');) {
    for (unsigned index = 0; index < device_count(); ++index) {
      if (id == std::to_string(index) || id == identity::uuid_text(index) ||
          identity::index_at_bus_id(id.c_str()) == index)
        chosen.push_back(index);
    }
  }
  if (chosen.empty()) fail("No devices were found");
  return chosen;
}

void run(const Words& words) {
  const gpu::Description& gpu = the_gpu();
  std::map<std::string, std::string> options;
  for (size_t i = 0; i < words.size(); ++i) {
    const size_t equals = words[i].find('=');
    const std::string name = words[i].substr(0, equals);
    std::string& value = options[name == "-i" ? "--id" : name];
    if (equals != std::string::npos) {
      value = words[i].substr(equals + 1);
    } else if (i + 1 < words.size() && !words[i + 1].starts_with('-')) {
      value = words[++i];
    }
  }
  std::vector<unsigned> chosen(device_count());
  std::iota(chosen.begin(), chosen.end(), 0);
  if (const auto ids = options.extract("--id")) chosen = devices_in(ids.mapped());
  if (options.contains("--query-gpu")) {
    for (const unsigned index : chosen)
      query(options["--query-gpu"], options["--format"], index, index == chosen.front());
  } else if (options.contains("-L") || options.contains("--list-gpus")) {
    for (const unsigned index : chosen)
      fmt::print("GPU {}: {} (UUID: {})\n", index, gpu.title, identity::uuid_text(index));
  } else if (options.empty() || options.contains("--version")) {
    fmt::print("NVIDIA-SMI {0}    Driver Version: {0}    CUDA Version: 13.0\n",
               identity::kDriverVersion);
    for (const unsigned index : chosen)
      fmt::print("GPU {}: {}, {}, simulated by Warpglass\n", index, gpu.title,
                 format_bytes(gpu.dram.size));
  } else {
    fail(
        "Warpglass's nvidia-smi has no option {}; it has --query-gpu, --format, --id and "
        "--list-gpus",
        options.begin()->first);
  }
}

}  // namespace
}  // namespace warpglass::api

int main(int argc, char** argv) {
  constexpr int kInvalidArgumentStatus = 2;
  try {
    warpglass::api::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return kInvalidArgumentStatus;
  }
}
