#include <charconv>

#include "cli/compile.h"
#include "cli/simulation.h"
#include "device/launch_filter.h"
#include "exec/memory.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

constexpr unsigned kMostThreads = 1024;
constexpr unsigned kLargestExitStatus = 255;
constexpr unsigned kNewestMajor = 99;

Seconds parse_seconds(const std::string& text) {
  std::string_view number = trim(text);
  if (number.ends_with('s')) number = trim(number.substr(0, number.size() - 1));
  double seconds = 0;
  const auto [end, error] = std::from_chars(number.begin(), number.end(), seconds);
  if (error != std::errc() || end != number.end() || !(seconds > 0)) {
    fail("\"{}\" is not a number of seconds above 0", text);
  }
  return Seconds(seconds);
}

/// "9.0" is 90.
unsigned parse_capability(const std::string& text) {
  const std::string_view given = trim(text);
  unsigned major = 0;
  const auto [end, error] = std::from_chars(given.begin(), given.end(), major);
  const std::string_view rest(end, given.end());
  if (error != std::errc() || major < 1 || major > kNewestMajor || rest.size() != 2 ||
      rest[0] != '.' || std::isdigit(rest[1]) == 0)
    fail("\"{}\" is not a compute capability, such as 9.0 or 12.0", text);
  return major * 10 + (rest[1] - '0');
}

}  // namespace

void Simulation::declare(Options& options) {
  options.program(program);
  gpu.declare(options);
  options.add("--excerpt", "",
              "For the Python module: PROGRAM is a folder that it has had recorded",
              [this](const std::string&) { reads_excerpt_ = true; });
  declare_execution(options);
}

void Simulation::declare_execution(Options& options) {
  options.add("--nvcc-flags", "FLAGS", "More flags for compiling a .cu file",
              [this](const std::string& text) {
                for (std::string& word : split_words(text)) nvcc_flags.push_back(std::move(word));
              });
  options.add("--capability", "X.Y", "The compute capability that the program sees",
              [this](const std::string& text) { settings.capability = parse_capability(text); });
  options.number("--devices", "The number of GPUs that the program sees (default 1)",
                 settings.devices, 1, exec::kMostDevices);
  if (settings.mode != device::Mode::Check) {
    options.flag("--strict", "Fault on any overrun, even one that the GPU would let pass",
                 settings.strict);
  }
  options.number("--threads", "Host threads (default all)", settings.threads, 1, kMostThreads);
  const Option& engine =
      options.choice("--engine", {"auto", "interpreter", "native"},
                     "How kernels are executed (default $WARPGLASS_ENGINE, else auto)",
                     [this](const std::string& word) { settings.engine = word; });
  if (const char* inherited = std::getenv("WARPGLASS_ENGINE")) engine.accept(inherited);
  options.add("--timeout", "SECONDS", "Stop the program after this long, with status 124",
              [this](const std::string& text) { bounds.timeout = parse_seconds(text); });
  options.number("--max-instructions", "Stop it after this many warp instructions; repeats exactly",
                 settings.max_instructions, 1);
  options.add("--max-memory", "SIZE", "Stop it when its processes hold this much, as in 2GiB",
              [this](const std::string& text) { bounds.max_memory = parse_bytes(text); });

  Option& status = options.number("--error-exitcode", "The status for findings and own failures",
                                  exit_statuses().own_failure, 0, kLargestExitStatus);
  status.accept = [set_own_failure = status.accept](const std::string& text) {
    set_own_failure(text);
    exit_statuses().findings = exit_statuses().own_failure;
  };
}

void Simulation::declare_timing(Options& options) {
  options.add("--kernel", "REGEX", "Time only the kernels whose name matches",
              [this](const std::string& text) {
                settings.kernel_pattern = text;
                const device::LaunchFilter fails_if_malformed(settings);
              });
  options.text("--nvtx-include", "RANGE", "Time only the launches inside this NVTX range",
               settings.range);
  options.choice("--profile-from-start", {"on", "off"}, "off: wait for cudaProfilerStart",
                 [this](const std::string& word) { settings.profiles_from_start = word == "on"; });
  options.number("--launch-skip", "Run this many matching launches untimed first",
                 settings.launch_skip);
  options.number("--launch-count", "Time at most this many launches", settings.launch_count);
  options.choice("--cache-control", {"all", "none"}, "all (default): each launch starts cold",
                 [this](const std::string& word) { settings.cold_caches = word == "all"; });
  options.choice("--sample", {"auto", "off"}, "auto (default): time a sample of a long launch",
                 [this](const std::string& word) { settings.sample = word == "auto"; });
  options.flag("--virtual-time", "Make the program's own clocks show simulated time",
               settings.virtual_time);
}

}  // namespace warpglass::cli
