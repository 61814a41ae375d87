#include "ptx/outline.h"

#include <lz4.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

namespace warpglass::ptx {
namespace {

constexpr size_t kAbsent = std::string_view::npos;

bool is_in_name(char letter) {
  return ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z') || (letter >= '0' && letter <= '9') ||
         letter == '_' || letter == '$';
}

bool contains(std::string_view text, std::string_view part) {
  return ::memmem(text.data(), text.size(), part.data(), part.size()) != nullptr;
}

/// Calls `visit` with each word that is no register, directive or number.
void for_each_name(std::string_view text, auto visit) {
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t start = at;
    while (at < text.size() && is_in_name(text[at])) ++at;
    if (at == start || (text[start] >= '0' && text[start] <= '9')) continue;
    if (start == 0 || (text[start - 1] != '.' && text[start - 1] != '%'))
      visit(text.substr(start, at - start));
  }
}

size_t end_of_line(std::string_view text, size_t at) {
  return std::min(text.find('\n', at), text.size());
}

/// After the semicolon or the closing brace that ends the statement which starts at `at`.
size_t end_of_statement(std::string_view text, size_t at) {
  for (int depth = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '{') {
      ++depth;
    } else if (letter == '}') {
      if (--depth == 0) return at + (text.substr(at).starts_with("};") ? 2 : 1);
    } else if (letter == ';') {
      if (depth == 0) return at + 1;
    } else if (letter == '"') {
      at = std::min(text.find('"', at + 1), end_of_line(text, at));
    } else if (letter == '/' && text.substr(at).starts_with("//")) {
      at = end_of_line(text, at);
    } else if (letter == '/' && text.substr(at).starts_with("/*")) {
      at = std::min(text.find("*/", at + 2), text.size()) + 1;
    }
  }
  return kAbsent;
}

bool is_one_line(std::string_view statement) {
  return std::ranges::any_of(std::array{"//", ".version", ".target", ".address_size", ".file"},
                             [&](const char* start) { return statement.starts_with(start); });
}

/// The first name that is in no parentheses, as a function's results and attributes are.
std::string declared_name(std::string_view head) {
  std::string name;
  for_each_name(head, [&](std::string_view word) {
    if (!name.empty()) return;
    const std::string_view before = head.substr(0, word.data() - head.data());
    if (std::ranges::count(before, '(') == std::ranges::count(before, ')')) name = word;
  });
  return name;
}

}  // namespace

std::optional<Outline> Outline::of(std::string_view text) {
  text = text.substr(0, text.find('\0'));
  for (const char* mark : {".callprototype", ".calltargets", ".alias", ".debug_info", "__cudaCDP",
                           "cudaLaunchDevice", "\t.global "}) {
    if (contains(text, mark)) return std::nullopt;
  }
  Outline outline;
  size_t line = 0;
  for (size_t at = 0;;) {
    const size_t start = text.find_first_not_of(" \t\r\n;", at);
    if (start == kAbsent) return outline;
    const size_t end =
        is_one_line(text.substr(start)) ? end_of_line(text, start) : end_of_statement(text, start);
    if (end == kAbsent) return std::nullopt;
    const std::string_view statement = text.substr(start, end - start);
    line += std::count(&text[at], &text[start], '\n');
    if (!statement.starts_with("//") && !outline.add(statement, line)) return std::nullopt;
    line += std::ranges::count(statement, '\n');
    at = end;
  }
}

bool Outline::add(std::string_view statement, size_t line) {
  if (!statement.starts_with('.') || statement.size() > LZ4_MAX_INPUT_SIZE) return false;
  const std::string_view head = statement.substr(0, statement.find_first_of("{="));
  Kind kind = Kind::Directive;
  if (!is_one_line(head) && !head.starts_with(".section") && !head.starts_with(".pragma")) {
    kind = contains(head, ".entry")  ? Kind::Kernel
           : contains(head, ".func") ? Kind::Function
                                     : Kind::Variable;
    if (kind == Kind::Variable && contains(head, ",")) return false;
    std::string name = declared_name(head);
    if (kind == Kind::Kernel && head.size() == statement.size()) kind = Kind::Function;
    if (kind == Kind::Kernel) kernel_names_.push_back(name);
    items_by_name_.emplace(std::move(name), items_.size());
  }
  const auto bytes = static_cast<int>(statement.size());
  std::string room(LZ4_compressBound(bytes), '\0');
  const int packed =
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-*): its size goes with it.
      LZ4_compress_default(statement.data(), room.data(), bytes, static_cast<int>(room.size()));
  items_.push_back({kind, line, statement.size(), room.substr(0, packed)});
  return true;
}

std::string Outline::Item::text() const {
  std::string text(bytes, '\0');
  LZ4_decompress_safe(packed.data(), text.data(), static_cast<int>(packed.size()),
                      static_cast<int>(bytes));
  return text;
}

bool Outline::has_kernel(const std::string& name) const {
  const auto [first, last] = items_by_name_.equal_range(name);
  return std::any_of(first, last,
                     [&](const auto& entry) { return items_[entry.second].kind == Kind::Kernel; });
}

std::string Outline::cut_kernel(const std::string& name) const {
  std::vector<size_t> wanted;
  for (auto [entry, last] = items_by_name_.equal_range(name); entry != last; ++entry)
    wanted.push_back(entry->second);
  return cut(std::move(wanted));
}

std::string Outline::cut_variables() const {
  std::vector<size_t> wanted;
  for (size_t index = 0; index < items_.size(); ++index) {
    if (items_[index].kind == Kind::Variable) wanted.push_back(index);
  }
  return cut(std::move(wanted));
}

std::string Outline::cut(std::vector<size_t> wanted) const {
  std::map<size_t, std::string> kept;
  for (size_t index = 0; index < items_.size(); ++index) {
    if (items_[index].kind == Kind::Directive) kept[index] = items_[index].text();
  }
  std::string key;
  while (!wanted.empty()) {
    const auto [place, is_new] = kept.try_emplace(wanted.back());
    wanted.pop_back();
    if (!is_new) continue;
    place->second = items_[place->first].text();
    for_each_name(place->second, [&](std::string_view name) {
      for (auto [entry, last] = items_by_name_.equal_range(key = name); entry != last; ++entry)
        wanted.push_back(entry->second);
    });
  }
  std::string text;
  size_t line = 0;
  for (const auto& [index, statement] : kept) {
    text.append(items_[index].first_line - line, '\n').append(statement);
    line = items_[index].first_line + std::ranges::count(statement, '\n');
  }
  return text + '\n';
}

}  // namespace warpglass::ptx
