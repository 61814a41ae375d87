#include "report/timeline.h"

#include <fmt/format.h>

#include <map>
#include <set>

namespace warpglass::report {
namespace {

constexpr int64_t kProcessesPerDevice = 1'000'000;
constexpr double kNanosecondsPerMicrosecond = 1e3;

std::string json_of(const auto& value) {
  std::string text;
  records::append_json(text, value);
  return text;
}

class Events {
 public:
  explicit Events(const records::Sink& sink) : sink_(sink) {}

  /// `arguments` are the members of an object.
  void add(const records::Placement& placement, Nanoseconds time, const char* category,
           const std::string& name, const std::string& arguments) {
    // Perfetto keeps the number 0 for the system.
    const int64_t group = placement.device * kProcessesPerDevice + placement.process + 1;
    const std::string track = fmt::format(R"("pid":{},"tid":{})", group, placement.stream + 1);
    if (tracks_.insert(track).second) {
      sink_(fmt::format(R"({}{{"ph":"M","name":"thread_name",{},"args":{{"name":"stream {}"}}}})",
                        tracks_.size() > 1 ? "," : "", track, placement.stream));
    }
    groups_.try_emplace(group, placement);
    sink_(fmt::format(R"(,{{"ph":"X","cat":"{}","name":{},{},"ts":{},"dur":{},"args":{{{}}}}})",
                      category, json_of(name), track,
                      json_of(placement.start.count() / kNanosecondsPerMicrosecond),
                      json_of(time.count() / kNanosecondsPerMicrosecond), arguments));
  }

  /// If there is more than the first device.
  void name_devices() {
    if (groups_.empty() || groups_.rbegin()->second.device == 0) return;
    for (const auto& [group, placement] : groups_) {
      sink_(fmt::format(
          R"(,{{"ph":"M","name":"process_name","pid":{},"args":{{"name":"GPU {}, process {}"}}}})",
          group, placement.device, placement.process));
    }
  }

 private:
  std::map<int64_t, records::Placement> groups_;
  const records::Sink& sink_;
  std::set<std::string> tracks_;
};

}  // namespace

void write_timeline(const records::Profile& profile, const records::Sink& sink) {
  sink(R"({"displayTimeUnit":"ns","traceEvents":[)");
  Events events(sink);
  profile.launches.for_each([&](const records::Launch& launch) {
    events.add(
        launch.placement, launch.time, "kernel",
        launch.label.empty() ? launch.kernel : launch.label,
        fmt::format(R"("name":{},"grid":[{}],"block":[{}],"limiter":{},"explanation":{})",
                    json_of(launch.name), fmt::join(launch.grid, ","), fmt::join(launch.block, ","),
                    json_of(launch.limiter), json_of(launch.explanation)));
  });
  profile.library_calls.for_each([&](const records::LibraryCall& call) {
    if (call.wait > Nanoseconds(0)) {
      records::Placement earlier = call.placement;
      earlier.start -= call.wait;
      events.add(earlier, call.wait, "wait", "waiting for other ranks", "");
    }
    events.add(call.placement, call.time, "library", call.function,
               fmt::format(R"("shape":{},"estimated":true)", json_of(call.shape)));
  });
  profile.transfers.for_each([&](const records::Transfer& copy) {
    events.add(copy.placement, copy.time, "copy", copy.direction,
               fmt::format(R"("bytes":{},"pinned":{})", copy.bytes.count(), copy.pinned));
  });
  events.name_devices();
  sink("]}\n");
}

}  // namespace warpglass::report
