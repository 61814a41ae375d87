#include "lab/published.h"

#include <toml++/toml.h>

#include <cmath>
#include <map>

#include "gpu/load.h"
#include "lab/memory.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::lab {
namespace {

using gpu::Description;
using Kernel = std::function<double(const Description&)>;
using Row = toml::node_view<const toml::node>;

constexpr double kTolerance = 0.1;
constexpr unsigned kDefaultChains = 8;

template <class Value>
Value required(Row row, const char* key) {
  const std::optional<Value> value = row[key].value<Value>();
  if (!value) fail("line {} has no valid {}", row.node()->source().begin.line, key);
  return *value;
}

template <class Choice>
Choice chosen(Row row, const char* key, const std::map<std::string, Choice>& choices) {
  const auto found = choices.find(required<std::string>(row, key));
  if (found == choices.end())
    fail("line {} has an unknown {}", row.node()->source().begin.line, key);
  return found->second;
}

Kernel chase(Row row) {
  using enum Path;
  const auto path = chosen<Path>(
      row, "path",
      {{"shared", Shared}, {"scalar", Scalar}, {"vector", Vector}, {"texture", Texture}});
  const Bytes footprint =
      row["footprint"] ? parse_bytes(required<std::string>(row, "footprint")) : kUncached;
  const bool is_in_cycles = chosen<bool>(row, "unit", {{"cycles", true}, {"ns", false}});
  return [=](const Description& gpu) {
    const double cycles = measure_latency(gpu, path, footprint);
    return is_in_cycles ? cycles : cycles * 1e3 / gpu.clock.count();
  };
}

Kernel arithmetic(Row row) {
  using enum Arithmetic;
  const auto type = chosen<Arithmetic>(row, "type",
                                       {{"fp32", Fp32Fma},
                                        {"fp64", Fp64Fma},
                                        {"fp16", Fp16Fma},
                                        {"int32", Int32MultiplyAdd},
                                        {"matrix", DenseMatrix}});
  const unsigned chains = row["chains"].value_or(kDefaultChains);
  return [=](const Description& gpu) { return measure_teraflops(gpu, type, chains); };
}

Kernel cache_read(Row row) {
  const Bytes footprint = parse_bytes(required<std::string>(row, "footprint"));
  return [=](const Description& gpu) {
    return measure_cache_bandwidth(gpu, footprint, 4 * gpu.units).per_second / 1e9;
  };
}

template <bool writes>
Kernel dram(Row /*row*/) {
  return
      [](const Description& gpu) { return measure_dram_bandwidth(gpu, writes).per_second / 1e9; };
}

Kernel copy(Row /*row*/) {
  return [](const Description& gpu) {
    const Bytes size = kMiB * 256;
    const auto direction = timing::Direction::HostToDevice;
    return static_cast<double>(size.count()) /
           timing::time_transfer(gpu, direction, size, true).count();
  };
}

Kernel launch(Row /*row*/) {
  return [](const Description& gpu) { return Rig(gpu, kKiB).run({}).time.count() / 1e3; };
}

/// None if it is no array.
std::vector<Row> rows_of(Row list) {
  std::vector<Row> rows;
  for (size_t index = 0; list[index]; ++index) rows.push_back(list[index]);
  return rows;
}

Published read_figure(Row card, Row row) {
  const auto make_kernel = chosen<Kernel (*)(Row)>(row, "kernel",
                                                   {{"chase", chase},
                                                    {"arithmetic", arithmetic},
                                                    {"cache_read", cache_read},
                                                    {"dram_read", dram<false>},
                                                    {"dram_write", dram<true>},
                                                    {"copy", copy},
                                                    {"launch", launch}});
  Published figure{.gpu = required<std::string>(card, "gpu"),
                   .what = required<std::string>(row, "what"),
                   .unit = required<std::string>(row, "unit"),
                   .source = required<std::string>(row, "source"),
                   .kernel = make_kernel(row)};
  for (const Row setting : rows_of(card["settings"]))
    figure.settings.emplace_back(setting.value_or(""));
  const double scale = make_kernel == arithmetic ? card["arithmetic_scale"].value_or(1.0) : 1;
  const Row range = row["value"];
  figure.low = scale * (range.is_array() ? range[0].value_or(0.0) : required<double>(row, "value"));
  figure.high = range.is_array() ? scale * range[1].value_or(0.0) : figure.low;
  return figure;
}

}  // namespace

double Published::simulate() const { return kernel(gpu::load(gpu, settings)); }

bool Published::is_met_by(double simulated) const {
  if (low == high) return std::abs(simulated / low - 1) <= kTolerance;
  return simulated >= low && simulated <= high;
}

std::vector<Published> read_published(std::string_view text, const std::string& origin) try {
  const toml::table document = toml::parse(text);
  std::vector<Published> figures;
  for (const Row card : rows_of(document["card"])) {
    for (const Row row : rows_of(card["figures"])) figures.push_back(read_figure(card, row));
  }
  return figures;
} catch (const std::runtime_error& error) {
  fail("{}: {}", origin, error.what());
}

}  // namespace warpglass::lab
