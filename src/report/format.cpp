#include "report/format.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <span>

namespace warpglass::report {
namespace {

constexpr size_t kLineWidth = 100;

bool is_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end();
}

bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }

std::string csv_cell(std::string text) {
  if (text.substr(0, 1).find_first_of("=+-@\t\r") == 0 && !is_number(text)) text.insert(0, "'");
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

/// `value` in three figures, with the one of `prefixes` that suits it; each is 1000 times the last.
std::string scaled(double value, std::span<const std::string_view> prefixes) {
  size_t step = 0;
  for (; value >= 999.5 && step + 1 < prefixes.size(); ++step) value /= 1000;
  const int decimals = value >= 99.95 ? 0 : (value >= 9.995 ? 1 : 2);
  return fmt::format("{:.{}f} {}", value, decimals, prefixes[step]);
}

}  // namespace

std::string table(const std::vector<Row>& rows, std::string_view alignment,
                  std::string_view indent) {
  std::vector<size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths.at(i) = std::max(widths.at(i), row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      line += alignment[i] == 'r' ? fmt::format("{:>{}}  ", row[i], widths[i])
                                  : fmt::format("{:<{}}  ", row[i], widths[i]);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string csv_line(const Row& cells) {
  std::string line;
  for (size_t i = 0; i < cells.size(); ++i)
    line.append(i > 0 ? "," : "").append(csv_cell(cells[i]));
  return line + '\n';
}

std::string format_time(Nanoseconds time) {
  constexpr std::string_view kUnits[] = {"ns", "us", "ms", "s"};
  return scaled(time.count(), kUnits);
}

std::string format_rate(double value, std::string_view unit) {
  constexpr std::string_view kPrefixes[] = {"", "k", "M", "G", "T", "P"};
  return scaled(value, kPrefixes).append(unit);
}

std::string format_size(const std::array<uint32_t, 3>& size) {
  std::span<const uint32_t> axes = size;
  while (axes.size() > 1 && axes.back() == 1) axes = axes.first(axes.size() - 1);
  return fmt::to_string(fmt::join(axes, "x"));
}

std::string format_place(const std::string& file, unsigned line) {
  const std::string name = file.substr(file.rfind('/') + 1);
  return printable(fmt::format("{}:{}", name.empty() ? "PTX" : name, line));
}

std::string count_of(uint64_t count, std::string_view singular, std::string_view plural) {
  if (count == 1) return fmt::format("1 {}", singular);
  return plural.empty() ? fmt::format("{} {}s", count, singular)
                        : fmt::format("{} {}", count, plural);
}

std::string printable(std::string_view text, size_t width) {
  constexpr std::string_view kEllipsis = "...";
  std::string safe(text);
  std::ranges::replace_if(safe, [](unsigned char byte) { return std::iscntrl(byte) != 0; }, ' ');
  if (safe.size() <= width) return safe;
  size_t cut = width - std::min(width, kEllipsis.size());
  while (cut > 0 && continues_character(safe[cut])) --cut;
  return safe.substr(0, cut).append(kEllipsis);
}

std::string wrap(std::string_view text, size_t indent) {
  const size_t room = kLineWidth - std::min(indent, kLineWidth / 2);
  std::string wrapped;
  while (text.size() > room) {
    const size_t space = text.rfind(' ', room);
    if (space == std::string_view::npos) break;
    wrapped.append(text.substr(0, space)).append("\n").append(indent, ' ');
    text.remove_prefix(space + 1);
  }
  return wrapped.append(text);
}

}  // namespace warpglass::report
