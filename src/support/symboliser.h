#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

// The one way to name an address of host code.

namespace warpglass {

struct HostPlace {
  std::string symbol;  ///< Mangled; empty if it is not known.
  std::string file;    ///< Empty without line information.
  unsigned line = 0;
};

/// The places at addresses of an executable or a library, counted from its base. An address has
/// several if functions were inlined there, the innermost first. Without addr2line there are none.
std::map<uint64_t, std::vector<HostPlace>> symbolise(const std::string& object,
                                                     std::span<const uint64_t> addresses);

}  // namespace warpglass
