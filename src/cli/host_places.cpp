#include "cli/host_places.h"

#include <map>
#include <set>

#include "ptx/module.h"
#include "support/symboliser.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

using records::HostFrame;

class HostPlaces {
 public:
  explicit HostPlaces(const std::set<HostFrame>& frames);

  /// The innermost place of a call stack that is in the user's own code.
  HostPlace users_place(const std::vector<HostFrame>& stack) const;

 private:
  /// Several if functions were inlined there, the innermost first.
  std::map<HostFrame, std::vector<HostPlace>> places_;
};

HostPlaces::HostPlaces(const std::set<HostFrame>& frames) {
  std::map<std::string, std::vector<uint64_t>> by_object;
  for (const auto& [object, address] : frames) {
    // The C library only starts the program, and its debugging information is slow to read.
    if (object.find("/libc.so") == std::string::npos) by_object[object].push_back(address);
  }
  for (const auto& [object, addresses] : by_object) {
    for (auto& [address, places] : symbolise(object, addresses))
      places_[{object, address}] = std::move(places);
  }
}

HostPlace HostPlaces::users_place(const std::vector<HostFrame>& stack) const {
  HostPlace without_line;
  std::string stub;
  for (const HostFrame& frame : stack) {
    const auto found = places_.find(frame);
    if (found == places_.end()) continue;
    for (const HostPlace& place : found->second) {
      const std::string function = plain_function_name(place.symbol);
      // A launch goes through a host function with the kernel's name and line, to a stub of nvcc's.
      const bool is_stub = place.symbol.find("__device_stub_") != std::string::npos;
      const std::string callee = std::exchange(stub, is_stub ? place.symbol : "");
      if (is_stub || (!callee.empty() && callee.find(function) != std::string::npos)) continue;
      if (!place.file.empty() && !ptx::is_toolkit_header(place.file)) return place;
      const bool is_wrapper =
          !place.file.empty() || function.starts_with("cuda") || function.starts_with("__cuda");
      if (without_line.symbol.empty() && !is_wrapper) without_line = place;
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
    *place = {
        .file = found.file, .line = found.line, .function = plain_function_name(found.symbol)};
  }
}

}  // namespace warpglass::cli
