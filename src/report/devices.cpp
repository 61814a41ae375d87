#include "report/devices.h"

#include <fmt/core.h>

#include <map>

#include "report/format.h"
#include "support/text.h"

namespace warpglass::report {

std::string devices_text(const records::Profile& profile) {
  struct Times {
    Nanoseconds computing;
    Nanoseconds communicating;
    Nanoseconds waiting;
  };
  std::map<unsigned, Times> by_device;
  profile.launches.for_each([&](const records::Launch& launch) {
    by_device[launch.placement.device].computing += launch.time;
  });
  profile.library_calls.for_each([&](const records::LibraryCall& call) {
    Times& times = by_device[call.placement.device];
    (call.limiter == "link" ? times.communicating : times.computing) += call.time;
    times.waiting += call.wait;
  });
  profile.transfers.for_each([&](const records::Transfer& copy) {
    if (copy.direction.starts_with("peer"))
      by_device[copy.placement.device].communicating += copy.time;
  });

  std::string text;
  bool uses_links = false;
  for (const auto& [device, times] : by_device) {
    uses_links = uses_links || times.communicating > Nanoseconds(0);
    text += fmt::format("GPU {}: {} computing, {} on its link, {} waiting for other ranks\n",
                        device, format_time(times.computing), format_time(times.communicating),
                        format_time(times.waiting));
  }
  if (uses_links)
    return text +
           "Times on links are fitted to published figures, and no card has confirmed them.\n";
  return by_device.empty() || by_device.rbegin()->first == 0 ? "" : text;
}

}  // namespace warpglass::report
