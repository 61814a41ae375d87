#include "report/probe.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "report/format.h"
#include "support/text.h"

namespace warpglass::report {
namespace {

constexpr size_t kBarWidth = 44;

std::string figure(const Json& value) {
  if (value.is_null()) return "-";
  const double number = value;
  return fmt::format("{:.{}f}", number, number < 200 ? 1 : 0);
}

std::string figures(const Json& results, const char* part, const char* heading) {
  if (!results.contains(part)) return "";
  std::vector<Row> rows(2);
  for (const auto& item : results.at(part).items()) {
    rows[0].push_back(item.key());
    rows[1].push_back(figure(item.value()));
  }
  return fmt::format("\n{}\n{}", heading, table(rows, std::string(rows[0].size(), 'r'), "  "));
}

std::string arithmetic(const Json& results) {
  if (!results.contains("rate")) return "";
  std::vector<Row> rows = {{"Instruction", "results per clock per unit", "latency (cycles)"}};
  for (const auto& item : results.at("rate").items()) {
    rows.push_back({"  " + item.key(), figure(item.value()),
                    figure(results.at("instruction_latency").at(item.key()))});
  }
  return "\n" + table(rows, "lrr");
}

std::string cache_line(const Json& cache, const char* kind) {
  std::string text = fmt::format("  a {}cache of {} at {} ns", kind,
                                 format_bytes(Bytes(cache.at("bytes").get<uint64_t>())),
                                 figure(cache.at("latency")));
  if (cache.contains("line"))
    text += fmt::format(", in lines of {} bytes", cache.at("line").get<unsigned>());
  if (cache.value("name", "") == "l2") text += ": the first that the whole chip shares";
  return text + "\n";
}

std::string structure(const Json& results) {
  std::string text;
  if (results.contains("scalar_cache")) text += cache_line(results.at("scalar_cache"), "scalar ");
  for (const Json& cache : results.value("caches", Json::array()))
    text += cache_line(cache, cache.value("path", "") == "texture" ? "texture " : "");
  const auto add = [&](const char* key, const char* words) {
    if (results.contains(key) && !results.at(key).is_null())
      text += "  " + fmt::format(fmt::runtime(words), results.at(key).get<double>()) + "\n";
  };
  add("line_bytes", "a miss in the first cache fetches {:.0f} bytes");
  add("banks", "shared memory has {:.0f} banks");
  add("launch_ns", "an empty launch takes {:.0f} ns");
  return text.empty() ? "" : "\nWhat the curves imply\n" + text;
}

std::string plot(const Json& results, const char* name, const char* heading) {
  if (!results.at("curves").contains(name)) return "";
  const Json& curve = results.at("curves").at(name);
  const bool is_of_sizes = curve.at("x_label").get<std::string>().starts_with("footprint");
  double greatest = 0;
  for (const Json& point : curve.at("points"))
    greatest = std::max(greatest, point.at(1).get<double>());
  std::vector<Row> rows;
  for (const Json& point : curve.at("points")) {
    const auto length = static_cast<size_t>(
        std::lround(std::max(point.at(1).get<double>(), 0.0) / greatest * kBarWidth));
    const auto x = point.at(0).get<uint64_t>();
    rows.push_back({is_of_sizes ? format_bytes(Bytes(x)) : std::to_string(x), figure(point.at(1)),
                    std::string(length, '#')});
  }
  return fmt::format("\n{} ({})\n{}", heading, curve.at("y_label").get<std::string>(),
                     table(rows, "rrl", "  "));
}

std::string units_and_clock(const Json& results) {
  if (!results.contains("clock")) return "";
  const Json& clock = results.at("clock");
  std::string text = fmt::format(": {}, {} MHz", count_of(results.at("units"), "unit"),
                                 figure(clock.at("one_unit")));
  if (!clock.at("is_measured"))
    text += " by the driver's word, as kernels cannot count cycles here";
  if (!clock.at("all_units").is_null())
    text += fmt::format(", {} MHz with all loaded", figure(clock.at("all_units")));
  return text;
}

}  // namespace

std::string probe_text(const Json& results) {
  const std::string text = printable(results.at("gpu").get<std::string>()) +
                           (results.at("simulated") ? " (simulated)" : "") +
                           units_and_clock(results);
  return text + "\n" + plot(results, "latency_vector", "Latency by footprint") +
         plot(results, "bandwidth_whole_chip", "Bandwidth of the whole chip by footprint") +
         plot(results, "bank_conflicts", "Shared memory by stride in words") + arithmetic(results) +
         figures(results, "latency", "Latency (ns)") +
         figures(results, "bandwidth", "Bandwidth of the whole chip (GB/s)") + structure(results);
}

}  // namespace warpglass::report
