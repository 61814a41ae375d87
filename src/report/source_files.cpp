#include "report/source_files.h"

#include <filesystem>
#include <sstream>

#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace warpglass::report {
namespace {

constexpr Bytes kLargestSource = kMiB * 64;
constexpr unsigned kLinesAround = 3;
constexpr size_t kLongestLine = 400;

}  // namespace

const SourceFiles::Lines& SourceFiles::lines_of(const std::string& path) {
  const auto [entry, is_new] = files_.try_emplace(path);
  std::error_code ignored;
  if (!is_new || !std::filesystem::is_regular_file(path, ignored)) return entry->second;
  try {
    std::istringstream text(read_text_file(path, kLargestSource));
    for (std::string line; std::getline(text, line);)
      entry->second.push_back(line.substr(0, kLongestLine));
  } catch (const Error&) {
    entry->second.clear();  // The program was built elsewhere, or by someone else.
  }
  return entry->second;
}

std::optional<std::string> SourceFiles::text_at(const std::string& path, unsigned number) {
  const Lines& lines = lines_of(path);
  if (number == 0 || number > lines.size()) return std::nullopt;
  return std::string(trim(lines[number - 1]));
}

void SourceFiles::quote(records::Place& place) {
  place.text = text_at(place.file, place.line);
  if (!place.text) return;
  const Lines& lines = lines_of(place.file);
  const unsigned first = place.line - std::min(place.line - 1, kLinesAround);
  const size_t last = std::min<size_t>(place.line + kLinesAround, lines.size());
  place.excerpt = {first, {lines.begin() + first - 1, lines.begin() + last}};
}

}  // namespace warpglass::report
