#include "report/baseline.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/format.h"

namespace warpglass::report {
namespace {

using records::Kernel;

constexpr size_t kLinesShown = 3;
constexpr size_t kSourceWidth = 56;
constexpr double kLeastLineShare = 0.05;  ///< Of the kernel's growth.

std::map<std::string, const Kernel*> by_name(const Kernels& kernels) {
  std::map<std::string, const Kernel*> found;
  for (const Kernel& kernel : kernels)
    found.emplace(key_of(kernel.longest, records::Grouping::ByLabelOrName), &kernel);
  return found;
}

std::vector<records::GrownLine> grown_lines(const Kernel& before, const Kernel& after) {
  std::vector<records::GrownLine> grown;
  for (const auto& [key, line] : after.lines) {
    // A line that is new may have taken another's place.
    const Nanoseconds growth = before.lines.contains(key)
                                   ? line.time - before.lines.at(key).time
                                   : std::min(line.time, after.time - before.time);
    // PyTorch's own kernels have no source, and their PTX means nothing to its user.
    if (!after.longest.label.empty() && line.place.file.empty()) continue;
    if (growth > (after.time - before.time) * kLeastLineShare)
      grown.push_back({line.place.file, line.place.line, line.place.text.value_or(""), growth});
  }
  std::ranges::sort(grown, std::greater(), &records::GrownLine::added);
  grown.resize(std::min(grown.size(), kLinesShown));
  return grown;
}

records::Launch as_launch(const records::LibraryCall& call) {
  records::Launch launch{.kernel = call.function,
                         .name = call.function + " " + call.shape,
                         .time = call.time,
                         .flops = call.flops,
                         .limiter = call.limiter,
                         .placement = call.placement,
                         .caller = call.caller};
  launch.lines.push_back({.file = call.caller.file, .line = call.caller.line, .share = 1});
  launch.lines.back().text = call.shape;
  return launch;
}

}  // namespace

Kernels timed_work(const records::Profile& profile, const records::Named<uint64_t>& left_out) {
  records::List<records::Launch> calls;
  profile.library_calls.for_each([&](const records::LibraryCall& call) {
    if (left_out.value_or(call.function, 0) == 0) calls.push_back(as_launch(call));
  });
  Kernels work = kernels_of(profile.launches, records::Grouping::ByLabelOrName);
  std::ranges::move(kernels_of(calls, records::Grouping::ByName), std::back_inserter(work));
  return work;
}

std::vector<records::Regression> find_regressions(const Kernels& baseline, const Kernels& timed,
                                                  double allowed) {
  std::vector<records::Regression> regressions;
  const auto compare = [&](const std::string& name, const Kernel& before, const Kernel& after) {
    if (after.time > before.time * (1 + allowed))
      regressions.push_back({name, before.time, after.time, grown_lines(before, after)});
  };
  const auto old_kernels = by_name(baseline);
  Kernel old_sum;
  Kernel new_sum;
  std::string new_names;
  for (const Kernel& kernel : baseline) old_sum.time += kernel.time;
  for (const auto& [name, kernel] : by_name(timed)) {
    new_sum.time += kernel->time;
    if (old_kernels.contains(name)) {
      compare(name, *old_kernels.at(name), *kernel);
    } else {
      new_names += " " + name;
      new_sum.lines.insert(kernel->lines.begin(), kernel->lines.end());
    }
  }
  if (!new_names.empty()) compare("all kernels, with the new" + new_names, old_sum, new_sum);
  return regressions;
}

std::string missing_launches_text(const Kernels& baseline, const Kernels& timed) {
  const auto new_kernels = by_name(timed);
  std::string text;
  for (const auto& [name, kernel] : by_name(baseline)) {
    const auto found = new_kernels.find(name);
    if (found == new_kernels.end()) {
      text += fmt::format("The baseline's kernel {} did not run this time.\n", printable(name));
    } else if (found->second->launches < kernel->launches) {
      text += fmt::format("The baseline's kernel {} ran {}, not {}.\n", printable(name),
                          count_of(found->second->launches, "time"), kernel->launches);
    }
  }
  return text;
}

std::string regressions_text(const std::vector<records::Regression>& regressions, double allowed) {
  if (regressions.empty())
    return fmt::format("\nNo kernel is more than {:g}% slower than in the baseline.\n",
                       allowed * 100);
  std::string text = fmt::format("\nMore than {:g}% slower than in the baseline:\n", allowed * 100);
  for (const auto& [kernel, before, after, lines] : regressions) {
    text += fmt::format("  {}: {} to {} (+{:.1f}%)\n", printable(kernel), format_time(before),
                        format_time(after), (after / before - 1) * 100);
    std::vector<Row> rows;
    rows.reserve(lines.size());
    for (const records::GrownLine& line : lines) {
      rows.push_back({"+" + format_time(line.added),
                      line.line != 0 ? format_place(line.file, line.line) : "",
                      printable(line.text, kSourceWidth)});
    }
    text += table(rows, "rll", "    ");
  }
  return text;
}

}  // namespace warpglass::report
