#include "report/profile.h"

#include <charconv>
#include <fstream>

#include "cli/process/scratch_directory.h"
#include "cli/simulation.h"
#include "cli/terminal.h"
#include "records/json/read.h"
#include "report/baseline.h"
#include "report/csv.h"
#include "report/format.h"
#include "report/listing.h"
#include "report/profile_builder.h"
#include "report/timeline.h"
#include "support/cache.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

double parse_percentage(const std::string& text) {
  std::string_view number = trim(text);
  if (number.ends_with('%')) number = trim(number.substr(0, number.size() - 1));
  double percent = 0;
  const auto [end, error] = std::from_chars(number.begin(), number.end(), percent);
  if (error != std::errc() || end != number.end() || !(percent >= 0))
    fail("\"{}\" is not a percentage, such as 5%", text);
  return percent / 100;
}

void copy_file(const std::string& path, const records::Sink& sink) {
  std::ifstream file(path);
  std::array<char, 1 << 16> chunk;
  while (file.read(chunk.data(), chunk.size()) || file.gcount() > 0)
    sink({chunk.data(), static_cast<size_t>(file.gcount())});
  if (!file.eof()) fail("cannot read {}", path);
}

struct Baseline {
  std::string gpu;
  records::Outcome outcome;
  report::Kernels kernels;
  records::Named<uint64_t> not_simulated;
};

Baseline read_baseline(const std::string& path) {
  const records::Saved saved = records::read_saved(path);
  const auto* profile = std::get_if<records::Profile>(&saved);
  if (profile == nullptr || (profile->launches.empty() && profile->library_calls.empty()))
    fail("{} is not a profile with launches in it", path);
  return {profile->gpu, profile->outcome, report::timed_work(*profile), profile->not_simulated};
}

class Profile : public Command {
 public:
  void declare(Options& options) override {
    device::Settings& settings = simulation_.settings;
    Outputs& outputs = simulation_.outputs;
    simulation_.declare(options);
    outputs.declare_json(options, profile_);
    outputs.declare(options, "--csv", "CSV",
                    [this](const records::Sink& sink) { report::write_csv(profile_, sink); });
    outputs.declare_html(options, profile_);
    outputs.declare(options, "--timeline", "a trace for Perfetto",
                    [this](const records::Sink& sink) { report::write_timeline(profile_, sink); });
    options.flag("--details", "Keep source, PTX and one unit's warps in the JSON, as --html does",
                 settings.details);
    outputs.declare(options, "--memory-trace", "CSV of each request that reaches the L2",
                    [&](const records::Sink& sink) { copy_file(settings.memory_trace, sink); });
    simulation_.declare_timing(options);
    options.choice("--advice", {"auto", "timed", "estimated"},
                   "auto (default): time each gain, if the launch is short",
                   [&](const std::string& word) { settings.advice = word; });
    options.flag("--listing", "Print each kernel's machine instructions, with their costs",
                 shows_listings_);
    options.add("--baseline", "FILE", "Name what is slower than in this saved JSON",
                [this](const std::string& path) { baseline_ = read_baseline(path); });
    options.add("--fail-above", "PERCENT", "Exit with status 1 if one is slower by more than this",
                [this](const std::string& text) { allowed_ = parse_percentage(text); });
  }

  int run() override {
    if (allowed_ && !baseline_) fail("--fail-above needs --baseline");
    device::Settings& settings = simulation_.settings;
    settings.details =
        settings.details || shows_listings_ || simulation_.outputs.is_wanted("--html");
    std::optional<ScratchDirectory> trace_folder;
    if (simulation_.outputs.is_wanted("--memory-trace")) {
      // It can be far larger than the temporary files have room for.
      Cache(kTraceCache).trim();
      settings.memory_trace = trace_folder.emplace(cache_directory(kTraceCache)).path() + "/trace";
      write_file(settings.memory_trace, device::kMemoryTraceHeader);
    }

    report::ProfileBuilder builder(profile_, settings.devices);
    simulation_.run(profile_, [&](records::Entry& entry) { builder.add(entry); });
    builder.finish();
    say(report::profile_text(profile_));
    if (shows_listings_) say(report::listings_text(profile_));
    const bool fails_gate = baseline_ && !keeps_up_with(*baseline_) && allowed_;
    const int status = simulation_.finish(profile_, fails_gate && profile_.exit_status == 0);
    const bool is_empty = profile_.launches.empty() && profile_.library_calls.empty();
    if (status == 0 && baseline_ && is_empty && !fails_gate)
      fail("no kernel was timed, so there is nothing to hold against the baseline");
    return status;
  }

 private:
  /// Reports on it too.
  bool keeps_up_with(const Baseline& baseline) {
    if (baseline.gpu != profile_.gpu)
      say(fmt::format("\nThe baseline is from another GPU, {}.\n",
                      report::printable(baseline.gpu)));
    if (baseline.outcome != records::Outcome::Ok)
      say(fmt::format("\nThe baseline's own outcome was \"{}\".\n", name_of(baseline.outcome)));
    for (const auto& [function, calls] : baseline.not_simulated)
      say(fmt::format("\nThe baseline has no time for {}, so it is not compared.\n",
                      report::printable(function)));
    const report::Kernels timed = report::timed_work(profile_, baseline.not_simulated);
    for (const records::Kernel& kernel : baseline.kernels)
      profile_.baseline.push_back({kernel.launches, kernel.time, kernel.longest});
    const double allowed = allowed_.value_or(0);
    profile_.regressions = report::find_regressions(baseline.kernels, timed, allowed);
    const std::string missing = report::missing_launches_text(baseline.kernels, timed);
    const bool is_whole = profile_.outcome == records::Outcome::Ok &&
                          (missing.empty() || !simulation_.was_work_refused());
    if (!profile_.regressions->empty() || (is_whole && !timed.empty()))
      say(report::regressions_text(*profile_.regressions, allowed));
    if (!is_whole) say("\nThis run did not do all its work, so it cannot match the baseline.\n");
    say(missing);
    return is_whole && profile_.regressions->empty();
  }

  static constexpr std::string_view kTraceCache = "traces";

  Simulation simulation_{device::Mode::Profile};
  records::Profile profile_;
  std::optional<Baseline> baseline_;
  std::optional<double> allowed_;
  bool shows_listings_ = false;
};

const Registration<Profile> kRegistration({
    .name = "profile",
    .position = 20,
    .summary = "Time each kernel cycle by cycle, and say what limits it",
    .examples = R"(  warpglass profile saxpy.cu
  warpglass profile --gpu rtx4090 --html report.html ./stencil
  warpglass profile --kernel 'gemm.*' --launch-skip 2 --launch-count 1 ./train
  warpglass profile --baseline old.json --fail-above 5% ./benchmark)",
});

}  // namespace
}  // namespace warpglass::cli
