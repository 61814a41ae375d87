#include "report/findings/suppressions.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "report/format.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace warpglass::report {
namespace {

bool matches(const std::string& pattern, const std::string& text) {
  return ::fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

bool suppresses(const Suppression& suppression, const std::string& kind,
                const records::Event& event) {
  const auto is_place = [&](const std::string& path) {
    return matches(suppression.place, path) ||
           matches(suppression.place, fmt::format("{}:{}", path, event.place.line));
  };
  return matches(suppression.kind, kind) && matches(suppression.kernel, event.kernel) &&
         (is_place(event.place.file) ||
          is_place(std::filesystem::path(event.place.file).filename()));
}

}  // namespace

std::vector<Suppression> read_suppressions(const std::string& path) {
  std::vector<Suppression> suppressions;
  std::istringstream lines(read_text_file(path, kMiB));
  std::vector<std::string_view> kinds(records::kFindingKinds.size());
  std::ranges::transform(records::kFindingKinds, kinds.begin(), &records::FindingKind::name);
  unsigned number = 0;
  for (std::string line; ++number, std::getline(lines, line);) {
    const std::string_view content = trim(line);
    if (content.empty() || content.starts_with('#')) continue;
    std::istringstream words{std::string(content)};
    Suppression suppression{.kernel = "*", .place = "*"};
    words >> suppression.kind;
    suppression.kind = to_lower(suppression.kind);
    if (!(words >> std::ws).eof()) words >> suppression.kernel;
    if (!(words >> std::ws).eof()) std::getline(words, suppression.place);
    if (suppression.kind == "version") {
      if (suppression.kernel != "1")
        fail("{}:{}: this Warpglass reads version 1 of suppressions", path, number);
      continue;
    }
    if (suppression.kind != "*" && std::ranges::count(kinds, suppression.kind) == 0) {
      fail(
          "{}:{}: '{}' is no kind of finding. A line is KIND [KERNEL [FILE[:LINE]]], and KIND is * "
          "or one of {}",
          path, number, printable(suppression.kind, 40), fmt::join(kinds, ", "));
    }
    suppressions.push_back(std::move(suppression));
  }
  return suppressions;
}

bool is_suppressed(const records::Finding& finding, const std::vector<Suppression>& suppressions) {
  return std::ranges::any_of(suppressions, [&](const Suppression& suppression) {
    return suppresses(suppression, finding.kind, finding.event) ||
           (finding.other && suppresses(suppression, finding.kind, *finding.other));
  });
}

}  // namespace warpglass::report
