#include "probe/fit.h"

#include <algorithm>
#include <cmath>

#include "gpu/keys.h"
#include "gpu/load.h"
#include "support/error.h"

namespace warpglass::probe {
namespace {

/// A figure that agrees this well is left alone: a real device's varies about as much.
constexpr double kTolerance = 0.02;
/// The search for a cache's size stops at 3%.
constexpr double kSizeTolerance = 0.035;

enum class Relation { Proportional, Cycles, NanosecondsAsCycles };

struct Rule {
  const char* figure;
  const char* key;
  Relation relation;
};

// A launch's cost is not among these: on a real device it is mostly that of the driver's events.
constexpr auto kRules = std::to_array<Rule>({
    {"rate/fp32_fma", "pipe.fp32.rate", Relation::Proportional},
    {"rate/fp64_fma", "pipe.fp64.rate", Relation::Proportional},
    {"rate/fp16_fma", "pipe.fp16.rate", Relation::Proportional},
    {"rate/int32_add", "pipe.integer.rate", Relation::Proportional},
    {"rate/int32_mul", "pipe.multiply.rate", Relation::Proportional},
    {"rate/rsqrt", "pipe.special.rate", Relation::Proportional},
    {"instruction_latency/fp32_fma", "pipe.fp32.latency", Relation::Cycles},
    {"instruction_latency/fp64_fma", "pipe.fp64.latency", Relation::Cycles},
    {"latency/shared", "shared.latency", Relation::NanosecondsAsCycles},
    {"latency/scalar", "constant_cache.latency", Relation::NanosecondsAsCycles},
    {"latency/texture", "path.texture_latency", Relation::NanosecondsAsCycles},
    {"bandwidth/l1", "l1.bytes_per_clock", Relation::Proportional},
    {"bandwidth/dram", "dram.bandwidth", Relation::Proportional},
    {"bandwidth/host_to_device", "host.bandwidth", Relation::Proportional},
    {"banks", "shared.banks", Relation::Proportional},
});

constexpr std::array kOtherFigures = {"units",       "clock/one_unit", "latency/vector",
                                      "latency/l2",  "latency/dram",   "bandwidth/shared",
                                      "bandwidth/l2"};

std::optional<double> figure_in(const Json& results, const std::string& figure) {
  const Json::json_pointer pointer("/" + figure);
  if (!results.contains(pointer) || results.at(pointer).is_null()) return std::nullopt;
  const Json& value = results.at(pointer);
  if (!value.is_number() || !(value.get<double>() > 0))
    fail("its {} is {}, which is not a positive number", figure, value.dump());
  return value.get<double>();
}

std::vector<std::string> all_figures() {
  std::vector<std::string> figures(kOtherFigures.begin(), kOtherFigures.end());
  for (const Rule& rule : kRules) figures.emplace_back(rule.figure);
  return figures;
}

size_t cache_count(const Json& results) {
  if (!results.contains("caches") || !results["caches"].is_array()) return 0;
  // The latency of a cache that only textures reach is mostly the texture unit's.
  const bool is_for_textures =
      results.value(Json::json_pointer("/caches/0/path"), Json()) == "texture";
  return is_for_textures ? 0 : results["caches"].size();
}

/// Probes of the first release have no names, and call the second cache `l2`.
bool is_l2(const Json& results, size_t index) {
  return results["caches"][index].value("name", index == 1 ? "l2" : "") == "l2";
}

/// A level of the description that shows as a plateau.
struct DescribedLevel {
  std::string section;
  Cycles latency;
  uint64_t size_multiple;  ///< Zero for an L2's far partition, which has no size of its own.
};

std::vector<DescribedLevel> levels_of(const gpu::Description& gpu) {
  std::vector<DescribedLevel> levels;
  const auto add = [&](const char* section, const gpu::Cache& cache, unsigned slices) {
    if (cache.size != Bytes())
      levels.push_back({section, cache.latency, cache.line.count() * cache.ways * slices});
  };
  add("l1", gpu.l1, 1);
  add("cluster_cache", gpu.cluster_cache, 1);
  add("l2", gpu.l2, gpu.l2.slices);
  if (gpu.l2.partitions > 1) levels.push_back({"l2", gpu.l2.latency + gpu.l2.far_latency, 0});
  add("l3", gpu.l3, gpu.l2.slices);
  return levels;
}

}  // namespace

Fit::Fit(Json measured, gpu::Description base)
    : measured_(std::move(measured)), description_(std::move(base)) {
  if (missing_figures().size() == all_figures().size()) fail("it holds none of a probe's figures");
  for (size_t i = 0; i < cache_count(measured_); ++i) {
    if (!figure_in(measured_, fmt::format("caches/{}/bytes", i)) ||
        !figure_in(measured_, fmt::format("caches/{}/latency", i))) {
      fail("its cache {} lacks a size or a latency", i + 1);
    }
  }
  if (const auto units = figure_in(measured_, "units")) {
    const double count = std::max(std::floor(*units / description_.partitions_per_unit()), 1.0);
    if (count != description_.units) set("units", count);
  }
  const auto clock = figure_in(measured_, "clock/one_unit");
  if (clock && std::abs(*clock / description_.clock.count() - 1) > kTolerance / 4)
    set("clock.mhz", std::round(*clock));
}

std::string Fit::parts() const {
  std::string parts = "clock";
  for (const char* part : {"rate", "latency", "bandwidth"}) {
    if (measured_.contains(part)) parts += fmt::format(",{}", part);
  }
  return parts;
}

std::vector<std::string> Fit::missing_figures() const {
  std::vector<std::string> missing = all_figures();
  std::erase_if(
      missing, [&](const std::string& figure) { return figure_in(measured_, figure).has_value(); });
  return missing;
}

std::optional<Comparison> Fit::find(const Json& simulated, const std::string& figure) const {
  const std::optional<double> theirs = figure_in(measured_, figure);
  const std::optional<double> ours = figure_in(simulated, figure);
  return theirs && ours ? std::optional(Comparison{figure, *theirs, *ours}) : std::nullopt;
}

std::vector<Comparison> Fit::compare(const Json& simulated) const {
  std::vector<std::string> figures = all_figures();
  for (size_t i = 0; cache_count(simulated) == cache_count(measured_) && i < cache_count(simulated);
       ++i) {
    figures.push_back(fmt::format("caches/{}/bytes", i));
  }
  std::ranges::sort(figures);
  std::vector<Comparison> comparisons;
  for (const std::string& figure : figures) {
    if (const auto comparison = find(simulated, figure)) comparisons.push_back(*comparison);
  }
  return comparisons;
}

double Fit::value_of(const std::string& key) {
  const std::vector<gpu::Key> keys = gpu::keys_of(description_);
  return std::visit(
      [](const auto* field) -> double {
        if constexpr (requires { field->count(); }) return static_cast<double>(field->count());
        if constexpr (requires { *field + 1.0; }) return *field;
        return 0;
      },
      std::ranges::find(keys, key, &gpu::Key::name)->field);
}

/// A value that would not make a valid description is not taken.
void Fit::set(const std::string& key, double value) {
  gpu::Description changed = description_;
  const std::vector<gpu::Key> keys = gpu::keys_of(changed);
  const gpu::Key& target = *std::ranges::find(keys, key, &gpu::Key::name);
  const bool is_whole = std::holds_alternative<unsigned*>(target.field) ||
                        std::holds_alternative<Cycles*>(target.field) ||
                        std::holds_alternative<Bytes*>(target.field);
  const std::string before = target.value();
  try {
    target.assign(fmt::format("{:.{}f}", value, is_whole ? 0 : 1));
    if (value <= 0 || target.value() == before) return;
    description_ = gpu::from_text(gpu::to_text(changed));
  } catch (const Error&) {
    return;
  }
  changes_[key] = target.value();
  has_changed_ = true;
}

void Fit::shift(const std::string& key, const Comparison& figure, double amount) {
  if (std::abs(figure.error()) > kTolerance && value_of(key) > 0) set(key, value_of(key) + amount);
}

void Fit::scale(const std::string& key, const Comparison& figure, double multiple) {
  const double value = value_of(key) * figure.measured / figure.simulated;
  if (std::abs(figure.error()) <= (multiple > 0 ? kSizeTolerance : kTolerance)) return;
  set(key, multiple > 0 ? std::round(value / multiple) * multiple : value);
}

/// `deepest_shift` receives how much later the last cache now answers.
void Fit::fit_caches(const Json& simulated, Nanoseconds& deepest_shift) {
  const double cycles_per_nanosecond = description_.clock.count() / 1e3;
  const std::vector<DescribedLevel> levels = levels_of(description_);
  const auto figure = [](const Json& results, size_t index, const char* name) {
    return results["caches"][index][name].get<double>();
  };
  const auto distance = [](double a, double b) { return std::abs(std::log(a / b)); };
  for (size_t ours = 0;
       ours < cache_count(simulated) && !levels.empty() && cache_count(measured_) > 0; ++ours) {
    const double latency = figure(simulated, ours, "latency");
    size_t theirs = ours;
    if (cache_count(simulated) != cache_count(measured_)) {
      theirs = 0;
      for (size_t i = 1; i < cache_count(measured_); ++i) {
        if (distance(figure(measured_, i, "latency"), latency) <
            distance(figure(measured_, theirs, "latency"), latency))
          theirs = i;
      }
      if (distance(figure(measured_, theirs, "latency"), latency) > std::log(1.4)) continue;
    }
    const DescribedLevel& level =
        *std::ranges::min_element(levels, {}, [&](const DescribedLevel& each) {
          return distance(static_cast<double>(each.latency.count()),
                          latency * cycles_per_nanosecond);
        });
    const Comparison delay{"latency", figure(measured_, theirs, "latency"), latency};
    const Nanoseconds later(delay.measured - delay.simulated);
    if (level.size_multiple == 0) {
      const Comparison beyond_near{"latency", delay.measured, latency + deepest_shift.count()};
      shift("l2.far_latency", beyond_near, (later - deepest_shift).count() * cycles_per_nanosecond);
    } else {
      shift(level.section + ".latency", delay, later.count() * cycles_per_nanosecond);
      scale(level.section + ".size",
            {"bytes", figure(measured_, theirs, "bytes"), figure(simulated, ours, "bytes")},
            static_cast<double>(level.size_multiple));
    }
    if (level.section != "l1")
      deepest_shift = std::abs(delay.error()) > kTolerance ? later : Nanoseconds();
    if (const auto bandwidth = is_l2(simulated, ours) && is_l2(measured_, theirs)
                                   ? find(simulated, "bandwidth/l2")
                                   : std::nullopt) {
      scale(level.section + ".bytes_per_clock", *bandwidth);
    }
  }
}

bool Fit::improve(const Json& simulated) {
  has_changed_ = false;
  for (const Rule& rule : kRules) {
    const std::optional<Comparison> figure = find(simulated, rule.figure);
    if (!figure) continue;
    const double difference = figure->measured - figure->simulated;
    switch (rule.relation) {
      case Relation::Proportional: scale(rule.key, *figure); break;
      case Relation::NanosecondsAsCycles:
        shift(rule.key, *figure, difference * description_.clock.count() / 1e3);
        break;
      case Relation::Cycles: shift(rule.key, *figure, difference); break;
    }
  }
  Nanoseconds deepest_shift;
  fit_caches(simulated, deepest_shift);
  if (auto dram = find(simulated, "latency/dram")) {
    dram->simulated += deepest_shift.count();
    // DRAM's own share is a fraction of the figure, so a smaller disagreement already matters.
    if (std::abs(dram->error()) > kTolerance / 2)
      set("dram.latency", value_of("dram.latency") + dram->measured - dram->simulated);
  }
  return has_changed_;
}

}  // namespace warpglass::probe
