#include "gpu/document.h"

#include <toml++/toml.h>

#include <algorithm>
#include <map>

#include "support/error.h"
#include "support/text.h"

namespace warpglass::gpu {
namespace {

class Flattener {
 public:
  Flattener(std::string_view text, const std::string& origin) : origin_(origin) {
    for (size_t start = 0; start <= text.size();) {
      const size_t end = std::min(text.find('\n', start), text.size());
      lines_.push_back(text.substr(start, end - start));
      start = end + 1;
    }
  }

  void add(const toml::table& table, const std::string& prefix) {
    for (const auto& [name, node] : table) {
      const std::string key = prefix + to_lower(name.str());
      if (const toml::table* inner = node.as_table()) {
        add(*inner, key + ".");
        continue;
      }
      const std::string place = fmt::format("{}:{}", origin_, node.source().begin.line);
      by_line_.emplace(node.source().begin.line,
                       Setting{key, text_of(node, key, place), comment_after(node), place});
    }
  }

  std::vector<Setting> settings() const {
    std::vector<Setting> all;
    all.reserve(by_line_.size());
    for (const auto& [line, setting] : by_line_) all.push_back(setting);
    return all;
  }

 private:
  static std::string text_of(const toml::node& node, const std::string& key,
                             const std::string& place) {
    if (const auto* text = node.as_string()) return text->get();
    if (const auto* whole = node.as_integer()) return std::to_string(whole->get());
    if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
    if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
    fail("{}: {} must be one number, string or boolean", place, key);
  }

  /// A figure's source is the comment that follows it on its line.
  std::string comment_after(const toml::node& node) const {
    const toml::source_position end = node.source().end;
    if (end.line == 0 || end.line > lines_.size()) return {};
    const std::string_view line = lines_[end.line - 1];
    const size_t mark = line.find('#', end.column - 1);
    return mark == std::string_view::npos ? "" : std::string(trim(line.substr(mark + 1)));
  }

  const std::string& origin_;
  std::vector<std::string_view> lines_;
  std::multimap<unsigned, Setting> by_line_;
};

/// The parser recurses once for each part of a dotted key, with no limit of its own. Tables that
/// hold each other can span lines, inside arrays, so the dots of the whole text are counted.
void refuse_deep_keys(std::string_view text, const std::string& origin) {
  constexpr ptrdiff_t kMostDots = 5000;
  if (std::ranges::count(text, '.') > kMostDots)
    fail("{}: its keys nest too deeply: it has more than {} dots", origin, kMostDots);
}

}  // namespace

std::vector<Setting> parse_document(std::string_view text, const std::string& origin) {
  refuse_deep_keys(text, origin);
  try {
    Flattener flattener(text, origin);
    flattener.add(toml::parse(text), "");
    return flattener.settings();
  } catch (const toml::parse_error& error) {
    fail("{}:{}: {}", origin, error.source().begin.line, error.description());
  }
}

}  // namespace warpglass::gpu
