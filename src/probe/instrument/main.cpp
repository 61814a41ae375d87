// warpglass-probe DEVICE PARTS OUTPUT [noiseless]: measures an OpenCL device and writes JSON.
// `warpglass probe` runs it, on a real device or under the simulator. If PARTS is "questions",
// OUTPUT holds those at first, and then the answers.

#include <unistd.h>

#include "probe/instrument/measurements.h"
#include "support/error.h"
#include "support/files.h"

namespace warpglass::probe {
namespace {

constexpr int kFailureStatus = 2;

cl_device_id choose_device(size_t number) {
  const std::vector<cl_device_id> devices = all_devices();
  if (number < devices.size()) return devices[number];
  if (devices.empty())
    fail(
        "this machine has no OpenCL device; install its GPU's driver, or probe a simulated one "
        "with --gpu");
  std::string list;
  for (size_t i = 0; i < devices.size(); ++i)
    list += fmt::format("\n  {}  {}", i, name_of(devices[i]));
  fail("there is no OpenCL device {}. This machine has:{}", number, list);
}

void run(const std::vector<std::string>& arguments) {
  if (arguments.size() < 3) fail("this program is part of `warpglass probe`");
  cl_device_id device = choose_device(std::stoul(arguments[0]));
  const auto wants = [&](const char* part) { return arguments[1].find(part) != std::string::npos; };
  const Bench bench(device, arguments.size() > 3);
  if (wants("questions")) {
    const Json request = Json::parse(read_file(arguments[2], kGiB));
    return write_file(arguments[2], answer_questions(bench, request).dump());
  }
  Survey survey{bench,
                {{"schema", 1}, {"gpu", name_of(device)}, {"simulated", bench.is_noiseless()}}};

  if (wants("rate") || wants("latency") || wants("bandwidth") || wants("clock"))
    find_clock_and_units(survey);
  if (wants("rate")) measure_rates(survey);
  if (wants("latency") || wants("bandwidth") || wants("caches")) {
    const MemoryBench memory(bench);
    using enum Detail;
    measure_latencies(survey, memory,
                      wants("latency")  ? Curves
                      : wants("caches") ? Caches
                                        : Levels);
    if (wants("bandwidth") || wants("caches")) find_banks(survey, memory);
    if (wants("bandwidth")) measure_bandwidths(survey, memory);
  }
  if (wants("clock")) measure_clock_under_load(survey);
  survey.announce("");

  const Json curves = survey.results.value("curves", Json::object());
  survey.results.erase("curves");
  survey.results["curves"] = curves;
  write_file(arguments[2], survey.results.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace

void Survey::announce(const std::string& step) const {
  if (::isatty(STDERR_FILENO) != 0)
    fmt::print(stderr, "\r\x1b[K{}{}", step.empty() ? "" : "Measuring the ", step);
}

void Survey::add_curve(const std::string& name, const char* x_label, const char* y_label,
                       const Curve& curve) {
  Json points = Json::array();
  for (const Point& point : curve) points.push_back({point.x, point.y});
  results["curves"][name] = {
      {"x_label", x_label}, {"y_label", y_label}, {"points", std::move(points)}};
}

}  // namespace warpglass::probe

int main(int argc, char** argv) try {
  warpglass::probe::run({argv + 1, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "warpglass: %s\n", error.what());
  return warpglass::probe::kFailureStatus;
}
