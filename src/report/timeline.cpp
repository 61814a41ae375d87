#include "report/timeline.h"

#include <fmt/format.h>

#include <set>

namespace warpglass::report {
namespace {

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
    const std::string track =
        fmt::format(R"("pid":{},"tid":{})", placement.process + 1, placement.stream + 1);
    if (tracks_.insert(track).second) {
      sink_(fmt::format(R"({}{{"ph":"M","name":"thread_name",{},"args":{{"name":"stream {}"}}}})",
                        tracks_.size() > 1 ? "," : "", track, placement.stream));
    }
    sink_(fmt::format(R"(,{{"ph":"X","cat":"{}","name":{},{},"ts":{},"dur":{},"args":{{{}}}}})",
                      category, json_of(name), track,
                      json_of(placement.start.count() / kNanosecondsPerMicrosecond),
                      json_of(time.count() / kNanosecondsPerMicrosecond), arguments));
  }

 private:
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
    events.add(call.placement, call.time, "library", call.function,
               fmt::format(R"("shape":{},"estimated":true)", json_of(call.shape)));
  });
  profile.transfers.for_each([&](const records::Transfer& copy) {
    events.add(copy.placement, copy.time, "copy", copy.direction,
               fmt::format(R"("bytes":{},"pinned":{})", copy.bytes.count(), copy.pinned));
  });
  sink("]}\n");
}

}  // namespace warpglass::report
