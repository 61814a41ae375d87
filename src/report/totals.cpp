#include "report/totals.h"

#include <fmt/core.h>

#include <map>
#include <span>

#include "report/format.h"
#include "support/text.h"

namespace warpglass::report {
namespace {

using records::Total;

constexpr size_t kRowsShown = 12;
constexpr size_t kLinesShown = 6;
constexpr size_t kNameWidth = 72;

std::string table_of(const char* heading, const std::vector<Total>& totals, Nanoseconds whole,
                     size_t shown = kRowsShown) {
  if (totals.empty()) return "";
  std::vector<Row> rows{{heading, "Launches", "Time", "Share"}};
  for (const auto& [name, time, count] : std::span(totals).first(std::min(shown, totals.size()))) {
    rows.push_back({printable(name, kNameWidth), std::to_string(count), format_time(time),
                    fmt::format("{:.0f}%", time / whole * 100)});
  }
  std::string text = "\n" + table(rows, "lrrr");
  if (totals.size() > shown)
    text += fmt::format("and {} more; --json lists all\n", totals.size() - shown);
  return text;
}

std::vector<Total> calls_by_shape(const records::Profile& profile) {
  std::map<std::string, size_t> places;
  std::vector<Total> totals;
  profile.library_calls.for_each([&](const records::LibraryCall& call) {
    const auto [place, is_new] =
        places.try_emplace(call.function + " " + call.shape, totals.size());
    Total& total = is_new ? totals.emplace_back(Total{place->first}) : totals[place->second];
    total.time += call.time;
    ++total.count;
  });
  std::ranges::stable_sort(totals, std::greater(), &Total::time);
  return totals;
}

bool has_nvtx_ranges(const records::Profile& profile) {
  bool has_any = false;
  const auto look = [&](const auto& work) { has_any |= !work.nvtx_ranges.empty(); };
  profile.launches.for_each(look);
  profile.library_calls.for_each(look);
  return has_any;
}

}  // namespace

std::string summary_text(const records::Profile& profile) {
  if (profile.library_calls.empty() && profile.python_lines.empty()) return "";
  const auto& [bytes, file, line] = profile.peak_memory;
  return fmt::format("GPU time {}. Peak memory {}{}.\n", format_time(profile.total_time()),
                     format_bytes(bytes),
                     line != 0 ? ", reached at " + format_place(file, line) : "");
}

std::string totals_text(const records::Profile& profile) {
  const Nanoseconds whole = profile.total_time();
  std::vector<Total> lines = profile.python_lines;
  for (Total& line : lines) line.name.erase(0, line.name.rfind('/') + 1);
  return (has_nvtx_ranges(profile) ? table_of("Range", profile.ranges, whole) : "") +
         table_of("Operator", profile.operators, whole) +
         table_of("Python line", lines, whole, kLinesShown) +
         table_of("Library call (estimated)", calls_by_shape(profile), whole);
}

}  // namespace warpglass::report
