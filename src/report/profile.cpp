#include "report/profile.h"

#include <fmt/format.h>

#include <algorithm>

#include "records/kernels.h"
#include "report/devices.h"
#include "report/format.h"
#include "report/totals.h"
#include "support/text.h"

namespace warpglass::report {
namespace {

using records::Kernel;
using records::Launch;

constexpr size_t kKernelsInFull = 3;
constexpr size_t kKernelsInTable = 12;
constexpr size_t kLinesShown = 3;
constexpr size_t kStallsShown = 4;
constexpr size_t kAdviceShown = 2;
constexpr size_t kLabelWidth = 14;
constexpr size_t kNameWidth = 48;
constexpr size_t kSourceWidth = 56;
constexpr double kSectorBytes = 32;
constexpr double kPassBytes = 128;
constexpr double kNanosecondsPerSecond = 1e9;

std::string percent(double share) { return fmt::format("{:.0f}%", share * 100); }

/// With its template arguments, which tell instances apart, but without its parameters.
std::string title_of(const Launch& launch) {
  if (!launch.label.empty()) return printable(launch.label, kNameWidth);
  const size_t start = launch.name.find(launch.kernel + '<');
  const size_t end = launch.name.rfind(">(");
  const bool is_template = start != std::string::npos && end != std::string::npos && start < end;
  return printable(is_template ? launch.name.substr(start, end + 1 - start) : launch.kernel,
                   kNameWidth);
}

std::string labelled(std::string_view label, const std::string& text) {
  return fmt::format("  {:<{}}{}\n", label, kLabelWidth - 2, wrap(text, kLabelWidth));
}

std::string rate_against_peak(double amount, const Launch& launch, double peak,
                              std::string_view unit) {
  const double rate = amount / launch.time.count() * kNanosecondsPerSecond;
  if (peak <= 0) return format_rate(rate, unit);
  return fmt::format("{}, {} of {}", format_rate(rate, unit), percent(rate / peak),
                     format_rate(peak, unit));
}

std::string shares_text(const records::Named<double>& named) {
  std::vector<std::pair<double, std::string>> shares;
  for (const auto& [name, share] : named) shares.emplace_back(share, name);
  std::ranges::sort(shares, std::greater());
  std::vector<std::string> parts;
  for (const auto& [share, name] : shares) {
    if (parts.size() < kStallsShown && percent(share) != percent(0))
      parts.push_back(percent(share) + " " + name);
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string busy_text(const Launch& launch) {
  records::Named<double> parts;
  // The table of memory has the others.
  for (const auto& [name, share] : launch.utilisation) {
    if (name != "dram" && name != "l2" && name != "l1" && name != "shared") parts.add(name, share);
  }
  return shares_text(parts);
}

std::string labelled_table(std::string_view label, const std::vector<Row>& rows,
                           std::string_view alignment) {
  std::string text = table(rows, alignment, std::string(kLabelWidth, ' '));
  return text.replace(0, kLabelWidth, fmt::format("  {:<{}}", label, kLabelWidth - 2));
}

std::string memory_text(const Launch& launch) {
  const auto counter = [&](const char* name) { return launch.counters.value_or(name, 0); };
  std::vector<Row> rows{{"", "Moved", "Rate", "Hits", "Busy"}};
  const auto add = [&](const char* level, const char* part, double bytes, const char* hits) {
    if (bytes == 0) return;
    rows.push_back({level, format_bytes(Bytes(static_cast<uint64_t>(bytes))),
                    format_rate(bytes / launch.time.count() * kNanosecondsPerSecond, "B/s"),
                    hits != nullptr ? percent(counter(hits) / 100) : "",
                    percent(launch.utilisation.value_or(part, 0))});
  };
  const double l1_sectors = counter("global_load_sectors") + counter("global_store_sectors") +
                            counter("local_load_sectors") + counter("local_store_sectors");
  // Shuffles and special registers take the same path, but move no shared memory.
  if (launch.shared != Bytes(0))
    add("Shared", "shared", counter("shared_wavefronts") * kPassBytes, nullptr);
  add("L1", "l1", l1_sectors * kSectorBytes, "l1_hit_pct");
  add("L2", "l2", counter("l2_sectors") * kSectorBytes, "l2_hit_pct");
  add("DRAM", "dram", static_cast<double>(launch.dram_traffic.count()), nullptr);
  return rows.size() == 1 ? "" : labelled_table("Memory", rows, "lrrrr");
}

std::string lines_text(const Launch& launch) {
  std::vector<Row> rows;
  for (const records::CostlyLine& line : launch.lines) {
    // PyTorch's own kernels have no source, and their PTX means nothing to its user.
    if (!launch.label.empty() && line.file.empty()) continue;
    if (rows.size() == kLinesShown || percent(line.share) == percent(0)) break;
    rows.push_back({percent(line.share), format_place(line.file, line.line),
                    printable(line.text.value_or(""), kSourceWidth)});
  }
  return rows.empty() ? "" : labelled_table("Lines", rows, "rll");
}

std::string occupancy_text(const Launch& launch) {
  const records::Occupancy& occupancy = launch.occupancy;
  return fmt::format("{} of a possible {}{}; {} registers, {} shared", percent(occupancy.achieved),
                     percent(occupancy.fraction),
                     occupancy.fraction < 1 ? ", set by " + occupancy.limiter : "",
                     launch.registers, format_bytes(launch.shared));
}

std::string advice_text(const records::Advice& advice) {
  return fmt::format(
      "{}{} {} {:.1f}x.", advice.line != 0 ? format_place(advice.file, advice.line) + ": " : "",
      advice.text, advice.is_timed ? "Expect about" : "Estimated at", advice.speedup);
}

std::string caller_text(const records::Caller& caller) {
  if (caller.line == 0) return "";
  const std::string place = format_place(caller.file, caller.line);
  if (caller.operator_name.empty()) return labelled("From", place);
  return labelled("From", fmt::format("{} at {}", printable(caller.operator_name), place));
}

std::string kernel_text(const Kernel& kernel, const records::Device& device) {
  const Launch& launch = kernel.longest;
  std::string text = fmt::format("\n{}<<<{}, {}>>>  {}", title_of(launch), format_size(launch.grid),
                                 format_size(launch.block), format_time(launch.time));
  if (launch.expected_error > 0) text += " +-" + percent(launch.expected_error);
  if (launch.sampled)
    text += fmt::format(" (sampled: {} of blocks)", percent(launch.timed_fraction));
  if (kernel.launches > 1) text += fmt::format(", the longest of {}", kernel.launches);
  text += "\n" + caller_text(launch.caller);
  text += labelled("Limiter", launch.limiter + ": " + launch.explanation);
  text += memory_text(launch) + labelled("Busy", busy_text(launch));
  if (launch.flops > 0) {
    // The tensor cores' peak depends on the type and the instruction.
    const double peak =
        launch.main_pipe == "matrix" ? 0 : device.peak_flops.value_or(launch.main_pipe, 0);
    text += labelled("Arithmetic",
                     fmt::format("{} ({})", rate_against_peak(launch.flops, launch, peak, "FLOP/s"),
                                 launch.main_pipe));
  }
  text += labelled("Occupancy", occupancy_text(launch));
  text += labelled("Warp time", shares_text(launch.stalls)) + lines_text(launch);
  for (size_t i = 0; i < std::min(kAdviceShown, launch.advice.size()); ++i)
    text += labelled("Try", advice_text(launch.advice[i]));
  for (const std::string& note : launch.notes) text += labelled("Note", note);
  return text;
}

std::string kernel_table(const std::vector<Kernel>& kernels, Nanoseconds total) {
  std::vector<Row> rows{{"Kernel", "Launches", "Time", "Share", "Limiter"}};
  for (const Kernel& kernel : kernels) {
    if (rows.size() > kKernelsInTable) break;
    rows.push_back({title_of(kernel.longest), std::to_string(kernel.launches),
                    format_time(kernel.time), percent(kernel.time / total),
                    kernel.longest.limiter});
  }
  std::string text = "\n" + table(rows, "lrrrl");
  if (kernels.size() > kKernelsInTable) {
    text +=
        fmt::format("and {} more; --csv and --html list all\n", kernels.size() - kKernelsInTable);
  }
  return text;
}

}  // namespace

std::string profile_text(const records::Profile& profile) {
  const records::Device& device = profile.device;
  std::string text = fmt::format(
      "\nSimulated {} (from {} figures): {} in {}", printable(device.title), device.confidence,
      count_of(profile.launches.size(), "launch", "launches"), format_time(profile.kernel_time));
  if (!profile.library_calls.empty()) {
    text += fmt::format(", {} in about {}", count_of(profile.library_calls.size(), "library call"),
                        format_time(profile.library_time));
  }
  if (!profile.transfers.empty()) {
    text += fmt::format(", {} in {}", count_of(profile.transfers.size(), "copy", "copies"),
                        format_time(profile.transfer_time));
  }
  text += "\n";
  text += summary_text(profile);
  text += devices_text(profile);
  if (profile.launches.empty() && profile.library_calls.empty()) text += "No kernel was timed.\n";
  if (leaves_work_out(profile.outcome))
    text += "Some of the program's work was not done or not recorded, so it is left out.\n";

  const std::vector<Kernel> kernels =
      kernels_of(profile.launches, records::Grouping::ByLabelOrSymbol);
  size_t reused = 0;
  for (const Kernel& kernel : kernels) reused += kernel.reused;
  if (reused > 0) {
    text += fmt::format("{} reused an earlier timing; --sample off times each.\n",
                        count_of(reused, "repeated launch", "repeated launches"));
  }
  for (const auto& [name, count] : profile.not_simulated)
    text += fmt::format("Not simulated, so left out: {} ({})\n", name, count_of(count, "call"));
  text += totals_text(profile);
  if (kernels.size() > 1) text += kernel_table(kernels, profile.total_time());
  for (size_t i = 0; i < std::min(kKernelsInFull, kernels.size()); ++i)
    text += kernel_text(kernels[i], device);
  return text;
}

}  // namespace warpglass::report
