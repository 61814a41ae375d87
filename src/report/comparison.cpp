#include "report/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "records/kernels.h"
#include "report/format.h"

namespace warpglass::report {
namespace {

using records::ComparedRun;
using records::Outcome;
using LaunchCounts = std::map<std::string, size_t>;

constexpr double kLongestBar = 24;

bool succeeded(const ComparedRun& run) { return run.outcome == Outcome::Ok; }

LaunchCounts counts_of(const ComparedRun& run) {
  LaunchCounts counts;
  for (const records::Kernel& kernel : kernels_of(run.launches, records::Grouping::ByName))
    counts[kernel.longest.kernel] = kernel.launches;
  run.library_calls.for_each([&](const records::LibraryCall& call) { ++counts[call.function]; });
  return counts;
}

/// In words; empty if there is none.
std::string first_difference(LaunchCounts counts, LaunchCounts expected) {
  for (const auto& [name, count] : counts) expected.try_emplace(name, 0);
  for (const auto& [name, count] : expected) {
    if (counts[name] != count)
      return fmt::format("{} ran {}, not {}", printable(name), count_of(counts[name], "time"),
                         count);
  }
  return "";
}

std::string main_limiter(const ComparedRun& run) {
  std::map<std::string, Nanoseconds> times;
  for (const records::Kernel& kernel : kernels_of(run.launches, records::Grouping::ByName)) {
    for (const auto& [limiter, time] : kernel.time_by_limiter) times[limiter] += time;
  }
  run.library_calls.for_each(
      [&](const records::LibraryCall& call) { times[call.limiter] += call.time; });
  const auto most =
      std::ranges::max_element(times, {}, [](const auto& entry) { return entry.second; });
  return most != times.end() ? most->first : "";
}

}  // namespace

void judge(records::Comparison& comparison) {
  std::vector<ComparedRun>& runs = comparison.runs;
  const auto fullest = std::ranges::max_element(runs, {}, [](const ComparedRun& run) {
    return succeeded(run) ? run.launches.size() + run.library_calls.size() : 0;
  });
  const LaunchCounts expected =
      fullest != runs.end() && succeeded(*fullest) ? counts_of(*fullest) : LaunchCounts();
  for (ComparedRun& run : runs) {
    const std::string difference = succeeded(run) ? first_difference(counts_of(run), expected) : "";
    if (difference.empty()) continue;
    run.outcome = Outcome::Incomplete;
    run.error =
        fmt::format("it did other work than run {}: {}", fullest - runs.begin() + 1, difference);
    for (const records::Problem& problem : run.problems) run.error += "\n" + problem.message;
  }
  comparison.outcome = std::ranges::all_of(runs, succeeded) ? Outcome::Ok : Outcome::Failed;
}

std::string comparison_text(const records::Comparison& comparison) {
  Nanoseconds longest;
  Nanoseconds reference;
  for (const ComparedRun& run : comparison.runs) {
    if (!succeeded(run)) continue;
    longest = std::max(longest, run.total_time());
    if (reference == Nanoseconds()) reference = run.total_time();
  }
  std::vector<Row> rows{{"GPU"}};
  for (const auto& [key, value] : comparison.runs.at(0).set) rows[0].push_back(key);
  const std::string alignment = std::string(rows[0].size(), 'l') + "rrrlll";
  rows[0].insert(rows[0].end(), {"Kernels", "Speed", "Copies", "Limiter", "Confidence"});
  std::string failures;
  for (const ComparedRun& run : comparison.runs) {
    Row& row = rows.emplace_back(Row{printable(run.gpu)});
    for (const auto& [key, value] : run.set) row.push_back(value);
    if (!succeeded(run)) {
      failures += fmt::format("\nRun {} ({}): {}\n", rows.size() - 1, row[0], run.error);
      row.emplace_back(name_of(run.outcome));
      continue;
    }
    const bool is_timed = run.total_time() > Nanoseconds();
    row.insert(
        row.end(),
        {format_time(run.total_time()),
         is_timed ? fmt::format("{:.2f}x", reference / run.total_time()) : "",
         format_time(run.transfer_time), main_limiter(run), run.device.confidence,
         std::string(is_timed ? std::ceil(run.total_time() / longest * kLongestBar) : 0, '#')});
  }
  if (std::ranges::any_of(comparison.runs,
                          [](const auto& run) { return !run.library_calls.empty(); }))
    failures += "The kernels' time includes estimates for calls of libraries.\n";
  if (failures.empty() && longest == Nanoseconds()) failures = "No kernel was timed.\n";
  return table(rows, alignment) + failures;
}

}  // namespace warpglass::report
