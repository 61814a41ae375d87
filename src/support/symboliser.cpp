#include "support/symboliser.h"

#include <fmt/core.h>

#include <sstream>

#include "support/process.h"

namespace warpglass {
namespace {

std::optional<std::string> find_tool() {
  // GNU's version 2.40 names nvcc's temporary file in place of the user's, given DWARF 5.
  for (const char* name : {"llvm-addr2line-19", "llvm-addr2line", "addr2line"}) {
    if (std::optional<std::string> tool = find_on_path(name)) return tool;
  }
  return std::nullopt;
}

/// From addr2line's two lines: the function, then "file:line", perhaps with a remark after it.
HostPlace parse_place(const std::string& function, const std::string& position) {
  HostPlace place{function == "??" ? "" : function};
  const size_t colon = position.rfind(':');
  if (colon == std::string::npos || position.find(".cudafe1.") != std::string::npos) return place;
  place.line = std::strtoul(&position[colon + 1], nullptr, 10);
  if (place.line != 0) place.file = position.substr(0, colon);
  return place;
}

}  // namespace

std::map<uint64_t, std::vector<HostPlace>> symbolise(const std::string& object,
                                                     std::span<const uint64_t> addresses) {
  const std::optional<std::string> tool = find_tool();
  if (!tool || addresses.empty()) return {};
  std::vector<std::string> words{*tool, "--addresses", "--functions", "--inlines",
                                 "--exe=" + object};
  for (const uint64_t address : addresses) words.push_back(fmt::format("{:#x}", address));

  std::map<uint64_t, std::vector<HostPlace>> places;
  std::vector<HostPlace>* current = nullptr;
  std::istringstream lines(run_tool(words).output);
  for (std::string line, position; std::getline(lines, line);) {
    if (line.starts_with("0x")) {
      current = &places[std::strtoull(line.c_str(), nullptr, 16)];
    } else if (current != nullptr && std::getline(lines, position)) {
      current->push_back(parse_place(line, position));
    }
  }
  return places;
}

}  // namespace warpglass
