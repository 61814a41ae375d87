#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "cli/installation.h"
#include "cli/simulation.h"
#include "cli/sweep/runners.h"
#include "cli/terminal.h"
#include "records/json/read.h"
#include "report/comparison.h"
#include "report/csv.h"
#include "support/cache.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"
#include "support/workers.h"

namespace warpglass::cli {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr size_t kMostRuns = 100'000;
constexpr unsigned kMostJobs = 1024;
constexpr unsigned kAttempts = 3;
constexpr size_t kLogTailBytes = 600;
constexpr std::streamoff kLogSearchBytes = 1 << 20;
constexpr std::string_view kStateFormat = "sweeps-1";

Words split_at_commas(const std::string& text) {
  Words parts;
  std::istringstream list(text);
  for (std::string part; std::getline(list, part, ',');) parts.emplace_back(trim(part));
  return parts;
}

/// What a run printed last before its report.
std::string end_of_log(const std::string& path) {
  std::ifstream file(path, std::ios::ate);
  file.seekg(std::max<std::streamoff>(file.tellg() - kLogSearchBytes, 0));
  std::string log(std::istreambuf_iterator<char>(file), {});
  log.resize(std::min(log.size(), log.rfind("\nSimulated ")));
  return log.substr(log.size() - std::min(log.size(), kLogTailBytes));
}

struct Run {
  std::string gpu;  ///< As it was given.
  std::vector<std::pair<std::string, std::string>> settings;
  std::string gpu_name;
  std::string executable;

  Words overrides() const {
    Words texts;
    for (const auto& [key, value] : settings) texts.push_back(fmt::format("{}={}", key, value));
    return texts;
  }
};

class Compare : public Command {
 public:
  void declare(Options& options) override {
    options.program(template_.program);
    options.add("--gpu", "NAME|FILE", "A GPU to compare (default h100); may be repeated",
                [this](const std::string& text) {
                  for (std::string& name : fs::exists(text) ? Words{text} : split_at_commas(text))
                    gpus_.push_back(std::move(name));
                });
    options.add("--set", "KEY=V1,V2", "Try each of these values; may be repeated",
                [this](const std::string& text) {
                  const size_t equals = text.find('=');
                  if (equals == std::string::npos || equals + 1 == text.size())
                    fail("\"{}\" is not KEY=V1,V2", text);
                  axes_.emplace_back(to_lower(trim(text.substr(0, equals))),
                                     split_at_commas(text.substr(equals + 1)));
                });
    options.number("--jobs", "Runs at a time on this machine (default 1)", jobs_, 1, kMostJobs);
    options.flag("--slurm", "Submit the runs to Slurm as job arrays", uses_slurm_);
    options.add("--slurm-flags", "FLAGS", "More flags for sbatch", [this](const std::string& text) {
      sbatch_flags_ = split_words(text);
      check_sbatch_flags(sbatch_flags_);
    });
    outputs_.declare_json(options, comparison_);
    outputs_.declare(options, "--csv", "CSV",
                     [this](const records::Sink& sink) { report::write_csv(comparison_, sink); });
    outputs_.declare_html(options, comparison_);
    declare_options_of_profile(options);
  }

  int run() override {
    if (!sbatch_flags_.empty() && !uses_slurm_) fail("--slurm-flags needs --slurm");
    try {
      plan();
    } catch (const BuildStopped& stopped) {
      if (stopped.end.limit.empty())
        throw Interrupted{std::max(stopped.end.interrupt, stopped.end.signal)};
      say(fmt::format("warpglass: {}, while compiling\n", stopped.end.limit));
      return device::kLimitExitStatus;
    }
    comparison_.command = template_.program;
    std::vector<records::ComparedRun>& results = comparison_.runs;
    std::vector<size_t> pending;
    for (size_t run = 0; run < runs_.size(); ++run) {
      if (!succeeded(results.emplace_back(result_of(run)))) pending.push_back(run);
    }
    if (pending.size() < runs_.size()) {
      say(fmt::format("warpglass: resuming; {} of {} runs were finished before\n",
                      runs_.size() - pending.size(), runs_.size()));
    }
    for (unsigned attempt = 0; attempt < kAttempts && !pending.empty(); ++attempt) {
      execute(pending);
      for (const size_t run : pending) results[run] = result_of(run);
      std::erase_if(pending, [&](size_t run) { return !was_killed(results[run]); });
    }

    const bool is_finished = std::ranges::all_of(results, succeeded);
    report::judge(comparison_);
    outputs_.write(report::comparison_text(comparison_));
    // A program may read files that Warpglass cannot know of, so only an unfinished sweep is kept.
    if (is_finished) fs::remove_all(folder_);
    return comparison_.outcome == records::Outcome::Ok ? 0 : exit_statuses().findings;
  }

 private:
  /// These are checked here, and passed on to each run as they were given.
  void declare_options_of_profile(Options& options) {
    Options shared;
    template_.declare_execution(shared);
    template_.declare_timing(shared);
    for (const Option& option : shared.all()) {
      options.add(option.name, option.value_name, option.help,
                  [this, option](const std::string& value) {
                    option.accept(value);
                    if (option.name == "--nvcc-flags" || option.name == "--threads") return;
                    passed_on_.push_back(option.value_name.empty() ? option.name
                                                                   : option.name + "=" + value);
                  });
    }
  }

  /// Lists the runs, and fails now on whatever would fail them all.
  void plan() {
    if (gpus_.empty()) gpus_.emplace_back(device::kDefaultGpu);
    for (const std::string& gpu : gpus_) runs_.push_back({gpu});
    for (const auto& [key, values] : axes_) {
      if (runs_.size() * values.size() > kMostRuns)
        fail("a comparison may have at most {} runs", kMostRuns);
      for (const Run& run : std::exchange(runs_, {})) {
        for (const std::string& value : values)
          runs_.emplace_back(run).settings.emplace_back(key, value);
      }
    }
    std::string identity =
        fmt::format("{} {} {}", fs::current_path().string(), fmt::join(passed_on_, " "),
                    fingerprint(library_directory() + "/libwarpglass.so"));
    for (const std::string& word : template_.program)
      identity += fmt::format("\n{} {}", word, fs::is_regular_file(word) ? fingerprint(word) : "");
    std::map<unsigned, Executable> executables;
    for (Run& run : runs_) {
      const gpu::Description description = gpu::load(run.gpu, run.overrides());
      Executable& executable = executables[description.compute_capability()];
      if (executable.path.empty()) executable = template_.executable_for(description);
      run.gpu_name = description.name;
      run.executable = executable.path;
      identity = digest(
          fmt::format("{}{}{}", identity, gpu::to_text(description), fingerprint(executable.path)));
    }
    claim_folder(identity);
    if (executables.begin()->second.hold) copy_executables();
  }

  /// The same sweep may be running already, and removes the folder when it has finished.
  void claim_folder(const std::string& identity) {
    const Cache cache(kStateFormat);
    folder_ = cache.path_of(identity);
    do {
      hold_ = cache.hold_folder(identity);
      lock_ = *wait_for_lock(folder_ + "/lock");
    } while (!fs::exists(folder_ + "/lock"));
    cache.trim();
  }

  /// The source may be changed and built again while the sweep runs.
  void copy_executables() {
    for (Run& run : runs_) {
      const fs::path built = run.executable;
      const fs::path copy = folder_ / built.parent_path().filename() / built.filename();
      if (!fs::exists(copy)) {
        fs::create_directory(copy.parent_path());
        fs::copy_file(built, folder_ + "/copy", fs::copy_options::overwrite_existing);
        fs::rename(folder_ + "/copy", copy);
      }
      run.executable = copy;
    }
  }

  std::string file_of(size_t run, const char* extension) const {
    return fmt::format("{}/{}.{}", folder_, run, extension);
  }

  SweepTask task_of(size_t index) const {
    const Run& run = runs_[index];
    Words words{own_executable(), "profile", "--json", file_of(index, "json"), "--gpu", run.gpu};
    for (const std::string& text : run.overrides()) words.push_back("--set=" + text);
    unsigned threads = template_.settings.threads;
    if (threads == 0 && !uses_slurm_) threads = std::max(available_cores() / jobs_, 1U);
    if (threads != 0) words.push_back(fmt::format("--threads={}", threads));
    words.insert(words.end(), passed_on_.begin(), passed_on_.end());
    words.insert(words.end(), {"--", run.executable});
    words.insert(words.end(), template_.program.begin() + 1, template_.program.end());
    return {words, file_of(index, "log")};
  }

  void execute(const std::vector<size_t>& pending) const {
    std::vector<SweepTask> tasks;
    for (const size_t run : pending) {
      fs::remove(file_of(run, "json"));
      tasks.push_back(task_of(run));
    }
    const bool shows_progress = ::isatty(STDERR_FILENO) != 0;
    const auto progress = [&](size_t ended) {
      if (shows_progress)
        say(fmt::format("\rwarpglass: {} of {} runs", runs_.size() - tasks.size() + ended,
                        runs_.size()));
    };
    if (uses_slurm_) {
      run_on_slurm(tasks, folder_, sbatch_flags_, progress);
    } else {
      run_here(tasks, jobs_, progress);
    }
    if (shows_progress) say("\r\033[K");
  }

  static bool succeeded(const records::ComparedRun& result) {
    return result.outcome == records::Outcome::Ok;
  }

  static bool was_killed(const records::ComparedRun& result) {
    const int status = result.exit_status.value_or(kSignalStatusBase + SIGKILL);
    return status == kSignalStatusBase + SIGKILL || status == kSignalStatusBase + SIGTERM;
  }

  records::ComparedRun result_of(size_t index) const {
    records::ComparedRun result;
    result.gpu = runs_[index].gpu_name;
    result.set = {runs_[index].settings};
    result.error = "it left no result";
    try {
      records::Saved saved = records::read_saved(file_of(index, "json"));
      if (auto* profile = std::get_if<records::Profile>(&saved)) {
        static_cast<records::Profile&>(result) = std::move(*profile);
        result.command.clear();
        result.error =
            succeeded(result) ? "" : fmt::format("exit status {}", result.exit_status.value_or(0));
      }
    } catch (const Error&) {
      result.outcome = records::Outcome::Failed;
    }
    if (!succeeded(result))
      result.error = trim(result.error + "\n" + end_of_log(file_of(index, "log")));
    return result;
  }

  Simulation template_{device::Mode::Profile};
  Words gpus_;
  std::vector<std::pair<std::string, Words>> axes_;
  Words passed_on_;
  unsigned jobs_ = 1;
  bool uses_slurm_ = false;
  Words sbatch_flags_;
  Outputs outputs_;
  std::vector<Run> runs_;
  records::Comparison comparison_;
  std::string folder_;
  Descriptor hold_;
  Descriptor lock_;
};

const Registration<Compare> kRegistration({
    .name = "compare",
    .position = 40,
    .summary = "Profile a program on several GPUs, or with several settings",
    .examples = R"(  warpglass compare --gpu a100 --gpu h100 --gpu rtx4090 saxpy.cu
  warpglass compare --set l2.size=12MiB,25MiB,50MiB --jobs 3 --html l2.html ./stencil
  warpglass compare --set units=66,132 --slurm --slurm-flags "-p cpu -c 8" ./train)",
});

}  // namespace
}  // namespace warpglass::cli
