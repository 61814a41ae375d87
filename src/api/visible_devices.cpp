#include "api/visible_devices.h"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <sstream>

#include "api/management/identity.h"

namespace warpglass::api {
namespace {

/// By its index, or by a start of its UUID that no other has.
std::optional<unsigned> device_named(std::string_view entry) {
  if (!entry.starts_with("GPU-")) {
    unsigned index = 0;
    const bool is_number = std::from_chars(entry.begin(), entry.end(), index).ec == std::errc();
    return is_number && index < device_count() ? std::optional(index) : std::nullopt;
  }
  // A scheduler may have set it for the machine's real card.
  if (device_count() == 1) return 0;
  std::optional<unsigned> found;
  for (unsigned index = 0; index < device_count(); ++index) {
    if (!identity::uuid_text(index).starts_with(entry)) continue;
    if (found) return std::nullopt;
    found = index;
  }
  return found;
}

}  // namespace

std::vector<unsigned> read_visible_devices() {
  const char* chosen = std::getenv("CUDA_VISIBLE_DEVICES");
  std::vector<unsigned> visible(chosen == nullptr ? device_count() : 0);
  std::iota(visible.begin(), visible.end(), 0);
  std::istringstream list(chosen != nullptr ? chosen : "");
  for (std::string entry; visible.size() < device_count() && std::getline(list, entry, ',');) {
    const std::optional<unsigned> index = device_named(trim(entry));
    if (!index) break;
    if (std::ranges::count(visible, *index) > 0) return {};
    visible.push_back(*index);
  }
  return visible;
}

}  // namespace warpglass::api
