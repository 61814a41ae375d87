#include "cli/host_places.h"

#include <fmt/core.h>

#include <map>
#include <set>
#include <sstream>

#include "ptx/module.h"
#include "support/process.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

using records::HostFrame;

struct HostPlace {
  std::string function;
  std::string file;  ///< Empty without debugging information.
  unsigned line = 0;
  std::string symbol;
};

class HostPlaces {
 public:
  explicit HostPlaces(const std::set<HostFrame>& frames);

  /// The innermost place of a call stack that is in the user's own code.
  HostPlace users_place(const std::vector<HostFrame>& stack) const;

 private:
  void look_up(const std::string& tool, const std::string& object,
               const std::vector<uint64_t>& addresses);

  /// Several if functions were inlined there, the innermost first.
  std::map<HostFrame, std::vector<HostPlace>> places_;
};

/// From addr2line's two lines: the function, then "file:line", perhaps with a remark after it.
HostPlace parse_place(const std::string& function, const std::string& position) {
  HostPlace place{function == "??" ? "" : plain_function_name(function)};
  place.symbol = function;
  const size_t colon = position.rfind(':');
  if (colon == std::string::npos) return place;
  place.line = std::strtoul(&position[colon + 1], nullptr, 10);
  const std::string file = position.substr(0, colon);
  if (file.find(".cudafe1.") != std::string::npos) place.line = 0;
  if (place.line != 0) place.file = file;
  return place;
}

HostPlaces::HostPlaces(const std::set<HostFrame>& frames) {
  // GNU's version 2.40 names nvcc's temporary file in place of the user's, given DWARF 5.
  std::optional<std::string> tool;
  for (const char* name : {"llvm-addr2line-19", "llvm-addr2line", "addr2line"}) {
    if (!tool) tool = find_on_path(name);
  }
  if (!tool) return;
  std::map<std::string, std::vector<uint64_t>> by_object;
  for (const auto& [object, address] : frames) {
    // The C library only starts the program, and its debugging information is slow to read.
    if (object.find("/libc.so") == std::string::npos) by_object[object].push_back(address);
  }
  for (const auto& [object, addresses] : by_object) look_up(*tool, object, addresses);
}

void HostPlaces::look_up(const std::string& tool, const std::string& object,
                         const std::vector<uint64_t>& addresses) {
  std::vector<std::string> words{tool, "--addresses", "--functions", "--inlines",
                                 "--exe=" + object};
  for (const uint64_t address : addresses) words.push_back(fmt::format("{:#x}", address));
  std::istringstream lines(run_tool(words).output);
  std::vector<HostPlace>* current = nullptr;
  for (std::string line, position; std::getline(lines, line);) {
    if (line.starts_with("0x")) {
      current = &places_[{object, std::strtoull(line.c_str(), nullptr, 16)}];
    } else if (current != nullptr && std::getline(lines, position)) {
      current->push_back(parse_place(line, position));
    }
  }
}

HostPlace HostPlaces::users_place(const std::vector<HostFrame>& stack) const {
  HostPlace without_line;
  std::string stub;
  for (const HostFrame& frame : stack) {
    const auto found = places_.find(frame);
    if (found == places_.end()) continue;
    for (const HostPlace& place : found->second) {
      // A launch goes through a host function with the kernel's name and line, to a stub of nvcc's.
      const bool is_stub = place.symbol.find("__device_stub_") != std::string::npos;
      const std::string callee = std::exchange(stub, is_stub ? place.symbol : "");
      if (is_stub || (!callee.empty() && callee.find(place.function) != std::string::npos))
        continue;
      if (!place.file.empty() && !ptx::is_toolkit_header(place.file)) return place;
      const bool is_wrapper = !place.file.empty() || place.function.starts_with("cuda") ||
                              place.function.starts_with("__cuda");
      if (without_line.function.empty() && !is_wrapper) without_line = place;
    }
  }
  return without_line;
}

}  // namespace

void look_up_host_places(std::vector<records::Finding>& findings) {
  std::vector<records::Place*> on_host;
  std::set<HostFrame> frames;
  for (records::Finding& finding : findings) {
    for (records::Place* place : finding.places()) {
      if (place->calls.empty()) continue;
      on_host.push_back(place);
      frames.insert(place->calls.begin(), place->calls.end());
    }
  }
  const HostPlaces places(frames);
  for (records::Place* place : on_host) {
    const HostPlace found = places.users_place(place->calls);
    *place = {.file = found.file, .line = found.line, .function = found.function};
  }
}

}  // namespace warpglass::cli
