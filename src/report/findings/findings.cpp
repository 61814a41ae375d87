#include "report/findings/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <sstream>

#include "report/findings/opencl_terms.h"
#include "report/format.h"
#include "report/source_files.h"
#include "support/process.h"

namespace warpglass::report {
namespace {

namespace fs = std::filesystem;
using records::Event;
using records::Finding;
using records::Outcome;
using records::Place;

constexpr size_t kMostShown = 50;
constexpr size_t kSourceWidth = 92;

std::string_view title_of(const std::string& kind) {
  const auto* found = std::ranges::find(records::kFindingKinds, kind, &records::FindingKind::name);
  if (found == records::kFindingKinds.end()) fail("'{}' is no kind of finding", kind);
  return found->title;
}

bool has_kind(const std::vector<Finding>& findings, const records::FindingKind& kind) {
  return std::ranges::count(findings, kind.name, &Finding::kind) > 0;
}

std::string identity_of(const Event& event) {
  return fmt::format("{} {} {} {}", event.kernel, event.place.file, event.place.line,
                     event.place.function.value_or(""));
}

std::vector<Finding> folded(std::vector<Finding> recorded) {
  std::vector<Finding> findings;
  std::map<std::string, size_t> positions;
  for (Finding& finding : recorded) {
    // A race is the same whichever side came first.
    const auto [first, second] =
        std::minmax({identity_of(finding.event), identity_of(finding.other.value_or(Event()))});
    const auto [entry, is_new] = positions.try_emplace(
        fmt::format("{} {}\n{}\n{}", finding.kind, finding.is_note, first, second),
        findings.size());
    if (is_new) {
      findings.push_back(std::move(finding));
    } else {
      findings[entry->second].count += finding.count;
    }
  }
  return findings;
}

std::string place_text(const Place& place, bool is_in_kernel) {
  if (!place.file.empty())
    return printable(fmt::format("{}:{}", short_path(place.file), place.line));
  if (is_in_kernel) return fmt::format("PTX line {}", place.line);
  return place.function.value_or("").empty() ? "host code" : printable(*place.function);
}

std::string place_text(const Event& event) {
  return place_text(event.place, !event.kernel.empty());
}

std::string source_text(const Place& place) {
  if (!place.text) return "";
  return fmt::format("{:>6} | {}\n", place.line, printable(*place.text, kSourceWidth));
}

std::string paragraph(const std::string& text) {
  std::string wrapped;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);)
    wrapped += wrap("  " + printable(line), 4) + "\n";
  return wrapped;
}

std::string lifetime_text(const records::Allocation& allocation) {
  const auto moment = [](const char* verb, const Place& place) -> std::string {
    if (place.file.empty() && place.function.value_or("").empty()) return "";
    return fmt::format("  the allocation was {} at {}\n{}", verb, place_text(place, false),
                       source_text(place));
  };
  if (allocation.label.starts_with("variable ")) return "";
  return moment("made", allocation.made) + moment("freed", allocation.freed.value_or(Place()));
}

std::string finding_text(const Finding& finding, const char* severity) {
  const Event& event = finding.event;
  std::string text = fmt::format("{}: {}: {} [{}]\n", place_text(event), severity,
                                 printable(finding.title), printable(finding.kind));
  text += source_text(event.place) + paragraph(finding.message);
  text += "  " + actor_text(event);
  if (finding.count > 1) text += fmt::format(", and {} more", count_of(finding.count - 1, "time"));
  text += "\n";
  if (const auto& other = finding.other) {
    text += fmt::format("  the {} is at {}, {}\n", other->action, place_text(*other),
                        actor_text(*other));
    if (identity_of(*other) != identity_of(event)) text += source_text(other->place);
  }
  if (finding.allocation) text += lifetime_text(*finding.allocation);
  if (!finding.advice.empty()) text += paragraph("fix: " + finding.advice);
  return text + "\n";
}

std::string list_text(const std::vector<Finding>& findings, const char* severity,
                      const char* plural) {
  std::string text;
  for (size_t i = 0; i < std::min(findings.size(), kMostShown); ++i)
    text += finding_text(findings[i], severity);
  if (findings.size() > kMostShown)
    text += fmt::format("{} more {} are left out; --json lists them all.\n",
                        findings.size() - kMostShown, plural);
  return text;
}

std::string missing_line_hints(const std::vector<Finding>& findings) {
  const auto lacks_lines = [&](bool on_host) {
    return std::ranges::any_of(findings, [&](const Finding& finding) {
      return finding.event.place.file.empty() && finding.event.kernel.empty() == on_host;
    });
  };
  return std::string(lacks_lines(false)
                         ? "Compile with nvcc -lineinfo to see the source lines of kernels.\n"
                         : "") +
         (lacks_lines(true) ? "Compile with -g to see the source lines of host code.\n" : "");
}

}  // namespace

std::string short_path(const std::string& path) {
  std::error_code ignored;
  const std::string relative =
      fs::path(path).lexically_normal().lexically_relative(fs::current_path(ignored));
  return relative.empty() || relative.starts_with("..") ? path : relative;
}

std::string actor_text(const Event& event) {
  if (event.kernel.empty()) return "on the host";
  const auto position = [](const char* name, const std::optional<records::Dim3>& axes) {
    return axes ? fmt::format(", {} ({})", name, fmt::join(*axes, ", ")) : "";
  };
  return fmt::format("in kernel {}{}{}", printable(event.kernel), position("block", event.block),
                     position("thread", event.thread));
}

void add_findings(records::Check& check, std::vector<Finding> recorded,
                  const std::vector<Suppression>& suppressions) {
  SourceFiles sources;
  for (Finding& finding : folded(std::move(recorded))) {
    if (is_suppressed(finding, suppressions)) {
      ++check.suppressed;
      continue;
    }
    finding.title = title_of(finding.kind);
    use_opencl_terms(finding);
    for (Place* place : finding.places()) sources.quote(*place);
    if (!finding.event.place.file.empty() && !(finding.other && finding.other->place.file.empty()))
      finding.program.clear();
    (finding.is_note ? check.notes : check.findings).push_back(std::move(finding));
  }
  if (!check.findings.empty()) check.outcome = graver(check.outcome, Outcome::Findings);
  if (has_kind(check.findings, records::kFaultKind))
    check.outcome = graver(check.outcome, Outcome::Fault);
}

bool is_partial(const records::Check& check) {
  const auto leaves_out = [](const records::Problem& problem) {
    return leaves_work_out(problem.outcome);
  };
  return leaves_work_out(check.outcome) || std::ranges::any_of(check.problems, leaves_out) ||
         has_kind(check.findings, records::kApiKind) || check.exit_status > kSignalStatusBase;
}

std::string findings_text(const records::Check& check) {
  std::string text = list_text(check.notes, "note", "notes") +
                     list_text(check.findings, "error", "findings") +
                     missing_line_hints(check.findings) + "warpglass: ";
  text += check.findings.empty() ? "no findings" : count_of(check.findings.size(), "finding");
  if (!check.notes.empty()) text += ", " + count_of(check.notes.size(), "note");
  if (check.suppressed != 0) text += fmt::format(", {} suppressed", check.suppressed);
  if (check.launches_checked == 0) return text + ", but no kernel ran, so none was checked\n";
  text += fmt::format(" in {}", count_of(check.launches_checked, "launch", "launches"));
  return text +
         (is_partial(check) ? "; work was refused or cut short, so the rest is unchecked\n" : "\n");
}

}  // namespace warpglass::report
