// Latency against footprint, and the caches that it reveals.

#include <algorithm>
#include <cmath>

#include "probe/instrument/chaser.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::probe {
namespace {

constexpr Bytes kLongestLine{128};
constexpr Bytes kShortestLine{32};
constexpr Bytes kSmallestFootprint = kKiB * 2;
/// Beyond this the curve is sampled sparsely, since every point must first be swept through.
constexpr Bytes kLargestDenseFootprint = kMiB * 64;
constexpr Bytes kLargestFirstCache = kMiB * 4;
/// The scalar and texture paths have long joined the vector path by here.
constexpr Bytes kLargestSideFootprint = kMiB * 8;
/// Latencies within this factor of each other are on one plateau.
constexpr double kPlateauTolerance = 1.08;
/// A level is at least this many times slower than the one before it.
constexpr double kLeastStep = 1.15;

/// A cache ends where the latency has climbed a third of the way to the next level's.
double threshold_between(double hit, double miss) { return hit + (miss - hit) / 3; }

std::vector<Level> find_levels(const Curve& curve) {
  std::vector<Level> levels;
  size_t level_start = 0;
  for (size_t first = 0, end = 0; first < curve.size(); first = end) {
    end = first + 1;
    while (end < curve.size() && curve[end].y < curve[end - 1].y * kPlateauTolerance &&
           curve[end].y < curve[first].y * kLeastStep)
      ++end;
    const bool is_last = end == curve.size();
    if (end - first < 2 && !is_last) continue;
    // A slight rise, as when a TLB runs out, does not make another level.
    if (levels.empty() || curve[(first + end) / 2].y > levels.back().latency.count() * kLeastStep) {
      levels.emplace_back();
      level_start = first;
    }
    const Point& typical = curve[is_last ? end - 1 : (level_start + end) / 2];
    levels.back() = {Nanoseconds(typical.y), Bytes(curve[end - 1].x)};
  }
  return levels;
}

/// Explores the caches of one path.
class Explorer {
 public:
  Explorer(Survey& survey, const MemoryBench& memory, Path path, const char* name)
      : survey_(survey), memory_(memory), chaser_(survey.bench, memory, path), name_(name) {
    if (exists()) find_first_cache();
  }

  bool exists() const { return chaser_.reach() > Bytes(); }
  const char* name() const { return name_; }
  Bytes line() const { return line_; }
  /// Zero if it has none.
  Bytes first_size() const { return first_size_; }

  /// It stops early once two points in a row are slower than the first by `enough`.
  Curve trace(Bytes largest, bool is_dense, double enough = INFINITY) const {
    largest = std::min(largest, chaser_.reach());
    Curve curve;
    const auto add = [&](Bytes footprint) {
      if (curve.size() > 2 &&
          std::min(curve.back().y, curve.rbegin()[1].y) >= 0.97 * curve.front().y + enough)
        return;
      curve.push_back({static_cast<double>(footprint.count()), at(footprint, line_)});
    };
    for (Bytes footprint = kSmallestFootprint; footprint <= largest; footprint = footprint * 2) {
      if (footprint <= memory_.longest_sweep || footprint == largest) add(footprint);
      if (is_dense && footprint < std::min(largest, kLargestDenseFootprint))
        add(footprint / uint64_t{8} * 11);
    }
    return curve;
  }

  /// Also says which of them is the first that the whole chip shares.
  std::vector<Level> levels_of(const Curve& curve) const {
    std::vector<Level> levels = find_levels(curve);
    const Nanoseconds kept = chaser_.after_another_launch();
    const auto shared = std::ranges::min_element(
        levels, {}, [&](const Level& level) { return std::abs(std::log(level.latency / kept)); });
    for (auto level = levels.begin(); level != levels.end(); ++level) {
      const size_t number = level - levels.begin() + 1;
      level->name =
          number == levels.size() ? "dram"
          : level == shared       ? "l2"
          : level > shared
              ? fmt::format("level{}",
                            std::max<size_t>(number + (shared == levels.begin() ? 1 : 0), 3))
          : number == 1 ? "l1"
                        : "cluster";
    }
    return levels;
  }

  Bytes capacity(const Curve& curve, const Level& level, const Level& next, Bytes fetch) const {
    const double threshold = threshold_between(level.latency.count(), next.latency.count());
    const auto beyond = std::ranges::find_if(curve, [&](const Point& point) {
      return Bytes(point.x) > level.last_footprint && point.y > threshold;
    });
    const Bytes seen = knee(Bytes(std::prev(beyond)->x), Bytes(beyond->x), threshold, line_);
    // Only if the first cache takes lines in parts can a later one have shorter lines, half empty.
    const bool is_half_used = fetch < line_ && has_shorter_lines(seen, threshold, line_);
    return is_half_used ? seen / uint64_t{2} : seen;
  }

  /// What a miss brings into the first cache: the least stride at which every step misses.
  Bytes find_fetch(const std::vector<Level>& levels) const {
    const Bytes footprint = std::min(levels[0].last_footprint * 8, levels[1].last_footprint);
    Curve curve;
    for (Bytes stride{16}; stride <= kLongestLine * 2; stride = stride * 2) {
      curve.push_back({static_cast<double>(stride.count()),
                       chaser_.with_stride(stride, footprint, line_).count()});
    }
    survey_.add_curve("latency_by_stride", "stride (bytes)", "ns", curve);
    // At half of that stride, every second step hits.
    const double hit = levels[0].latency.count();
    const double most_miss = hit + 0.75 * (curve.back().y - hit);
    const auto misses = [&](const Point& point) { return point.y >= most_miss; };
    return Bytes(std::find_if(curve.begin(), curve.end() - 1, misses)->x);
  }

 private:
  double at(Bytes footprint, Bytes spacing) const {
    survey_.announce(fmt::format("{} latency at {}", name_, format_bytes(footprint)));
    return chaser_.at(footprint, spacing).count();
  }

  Bytes knee(Bytes fits, Bytes spills, double threshold, Bytes spacing) const {
    const auto middle = [&] {
      return Bytes(std::sqrt(static_cast<double>(fits.count()) * spills.count()));
    };
    while (spills.count() > fits.count() * 1.03)
      (at(middle(), spacing) > threshold ? spills : fits) = middle();
    return middle();
  }

  /// Nodes that are further apart than a cache's lines leave lines out, so it seems too large. It
  /// then overflows when they are moved closer.
  bool has_shorter_lines(Bytes seen, double threshold, Bytes spacing) const {
    return spacing > kShortestLine && at(seen / uint64_t{5} * 4, spacing / uint64_t{2}) > threshold;
  }

  void find_first_cache() {
    const double hit = at(kSmallestFootprint, line_);
    Bytes spills = kSmallestFootprint * 2;
    while (at(spills, line_) < hit * kLeastStep) {
      spills = spills * 2;
      if (spills > std::min(kLargestFirstCache, chaser_.reach() / uint64_t{2})) return;
    }
    const double threshold = threshold_between(hit, at(spills * 2, line_));
    while (true) {
      first_size_ = knee(spills / uint64_t{4}, spills * 2, threshold, line_);
      if (!has_shorter_lines(first_size_, threshold, line_)) return;
      line_ = line_ / uint64_t{2};
      spills = spills / uint64_t{2};
    }
  }

  Survey& survey_;
  const MemoryBench& memory_;
  Chaser chaser_;
  const char* name_;
  Bytes line_ = kLongestLine;
  Bytes first_size_;
};

void add_curve(Survey& survey, const Explorer& path, const Curve& curve) {
  survey.add_curve(fmt::format("latency_{}", path.name()), "footprint (bytes)", "ns", curve);
}

void report_caches(Survey& survey, const Explorer& path, const Curve& curve,
                   const std::vector<Level>& levels) {
  if (levels.size() < 2) return;
  const Bytes fetch = path.find_fetch(levels);
  survey.results["line_bytes"] = fetch.count();
  for (size_t i = 0; i + 1 < levels.size(); ++i) {
    const Bytes size = path.capacity(curve, levels[i], levels[i + 1], i == 0 ? path.line() : fetch);
    survey.results["caches"].push_back({{"name", levels[i].name},
                                        {"bytes", size.count()},
                                        {"latency", levels[i].latency.count()},
                                        {"path", path.name()}});
  }
  survey.results["caches"][0]["line"] = path.line().count();
}

/// A path has a cache of its own if that answers sooner than the vector path's first.
void explore_scalar_path(Survey& survey, const MemoryBench& memory, bool traces) {
  const Explorer path(survey, memory, Path::Scalar, "scalar");
  const Curve curve = path.trace(traces ? kLargestSideFootprint : kSmallestFootprint, false);
  if (traces) {
    survey.results["latency"]["scalar"] = curve.front().y;
    add_curve(survey, path, curve);
  }
  const bool is_apart = curve.front().y * kLeastStep < survey.levels.front().latency.count();
  if (!is_apart || path.first_size() == Bytes()) return;
  survey.results["scalar_cache"] = {{"bytes", path.first_size().count()},
                                    {"latency", curve.front().y},
                                    {"line", path.line().count()}};
}

/// Where plain loads find no cache, as on the first GPUs that computed, textures may.
void explore_texture_path(Survey& survey, const MemoryBench& memory, bool traces) {
  const bool may_have_caches = survey.levels.size() == 1;
  if (!traces && !may_have_caches) return;
  const Explorer path(survey, memory, Path::Texture, "texture");
  if (!path.exists()) return;
  const Curve curve = path.trace(may_have_caches ? kMiB : kLargestSideFootprint, may_have_caches);
  if (traces) survey.results["latency"]["texture"] = curve.front().y;
  add_curve(survey, path, curve);
  if (may_have_caches) report_caches(survey, path, curve, path.levels_of(curve));
}

}  // namespace

void measure_latencies(Survey& survey, const MemoryBench& memory, Detail detail) {
  const bool traces = detail == Detail::Curves;
  const double enough = traces ? INFINITY : 0.9 * cost_of_missing_all(survey.bench, memory).count();
  const Explorer vector(survey, memory, Path::Vector, "vector");
  const Curve curve = vector.trace(memory.size, true, enough);
  const std::vector<Level>& levels = survey.levels = vector.levels_of(curve);
  if (detail == Detail::Levels) return;

  if (traces) {
    const auto l2 = std::ranges::find(levels, "l2", &Level::name);
    survey.results["latency"] = {{"shared", shared_latency(survey.bench, memory).count()},
                                 {"scalar", nullptr},
                                 {"vector", curve.front().y},
                                 {"texture", nullptr},
                                 {"l2", l2 != levels.end() ? Json(l2->latency.count()) : Json()},
                                 {"dram", levels.back().latency.count()}};
  }
  add_curve(survey, vector, curve);
  survey.results["caches"] = Json::array();
  survey.results["line_bytes"] = nullptr;
  report_caches(survey, vector, curve, levels);
  // A driver that balks at one of the lesser paths does not spoil the rest of the probe.
  for (const auto explore : {explore_scalar_path, explore_texture_path}) {
    try {
      explore(survey, memory, traces);
    } catch (const Error& error) {
      fmt::print(stderr, "warpglass: a path is left out: {}\n", error.what());
    }
  }
}

}  // namespace warpglass::probe
