// Runs a sweep as Slurm job arrays, which are followed by their ids.

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <span>
#include <sstream>

#include "cli/process/held_signals.h"
#include "cli/sweep/runners.h"
#include "support/error.h"
#include "support/files.h"
#include "support/process.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

using Words = std::vector<std::string>;
using namespace std::chrono_literals;

/// Slurm's default limit on an array's size is just above this.
constexpr size_t kTasksPerArray = 1000;
constexpr auto kQueuePollInterval = 1s;
constexpr unsigned kMostSilentPolls = 30;

std::string quoted(const std::string& word) {
  std::string text = "'";
  for (const char letter : word) text += letter == '\'' ? "'\\''" : std::string(1, letter);
  return text + "'";
}

/// Those that start with a job's id. Slurm's commands print others around them.
Words lines_about_jobs(const std::string& text) {
  Words lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    if (line.find_first_of("0123456789") == 0) lines.emplace_back(trim(line));
  }
  return lines;
}

/// The user's defaults for these two commands would hide jobs from them.
void forget_filters() {
  Words names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (variable.starts_with("SQUEUE_") || variable.starts_with("SCANCEL_"))
      names.emplace_back(variable.substr(0, variable.find('=')));
  }
  for (const std::string& name : names) ::unsetenv(name.c_str());
}

ToolResult ask(const Words& words) {
  if (!find_on_path(words[0]))
    fail("--slurm needs {}, which is not on PATH; on Debian it is in slurm-client", words[0]);
  return run_tool(words);
}

/// A job array, named as `sbatch --parsable` does: "ID" or "ID;CLUSTER".
class JobArray {
 public:
  explicit JobArray(std::string name) : name_(std::move(name)) {}

  /// A line for each task that waits or runs: its id, and the script's path. A controller may be
  /// busy or restarting for a while.
  Words tasks_left() const {
    for (unsigned attempt = 1;; ++attempt) {
      const ToolResult answer = ask(addressed(
          {"squeue", "--all", "--noheader", "--array", "--format=%i %o", "--jobs=" + id()}));
      if (answer.exit_status == 0) return lines_about_jobs(answer.output);
      const bool is_forgotten = answer.errors.find("Invalid job id") != std::string::npos;
      if (is_forgotten) return {};
      if (attempt == kMostSilentPolls) fail("squeue does not answer: {}", trim(answer.errors));
      pause_for(kQueuePollInterval);
    }
  }

  void cancel() const { ask(addressed({"scancel", id()})); }

 private:
  std::string id() const { return name_.substr(0, name_.find(';')); }

  Words addressed(Words words) const {
    if (const size_t mark = name_.find(';'); mark != std::string::npos)
      words.insert(words.begin() + 1, "--clusters=" + name_.substr(mark + 1));
    return words;
  }

  std::string name_;
};

class Submission {
 public:
  explicit Submission(const std::string& folder)
      : script_(folder + "/array.sh"), list_(folder + "/jobs") {}

  /// What an earlier attempt left, if it was killed outright. Its ids may be other jobs' by now.
  void cancel_earlier_attempt() const {
    if (!std::filesystem::exists(list_)) return;
    const auto is_ours = [&](const std::string& task) { return task.ends_with(" " + script_); };
    for (const std::string& name : lines_about_jobs(read_file(list_, kMiB))) {
      const JobArray array(name);
      if (std::ranges::any_of(array.tasks_left(), is_ours)) array.cancel();
    }
  }

  void submit(std::span<const SweepTask> tasks, const Words& flags) {
    std::string script = "#!/bin/sh\ncase $SLURM_ARRAY_TASK_ID in\n";
    for (size_t i = 0; i < tasks.size(); ++i) {
      script += fmt::format("{}) exec", i);
      for (const std::string& word : tasks[i].words) script += " " + quoted(word);
      script += fmt::format(" >{} 2>&1 ;;\n", quoted(tasks[i].log));
    }
    write_file(script_, script + "esac\n");
    Words words{"sbatch", "--parsable", "--job-name=warpglass", "--output=/dev/null",
                fmt::format("--array=0-{}", tasks.size() - 1)};
    words.insert(words.end(), flags.begin(), flags.end());
    words.push_back(script_);
    const ToolResult answer = ask(words);
    const Words names = lines_about_jobs(answer.output);
    if (names.empty()) fail("sbatch did not take the sweep: {}", trim(answer.errors));
    arrays_.emplace_back(names.back());
    listed_ += names.back() + "\n";
    write_file(list_, listed_);
  }

  size_t tasks_left() {
    size_t total = 0;
    for (auto array = arrays_.begin(); array != arrays_.end();) {
      const size_t count = array->tasks_left().size();
      total += count;
      array = count == 0 ? arrays_.erase(array) : array + 1;
    }
    return total;
  }

  void cancel() const {
    for (const JobArray& array : arrays_) array.cancel();
  }

 private:
  std::string script_;
  std::string list_;  ///< The file that names the arrays.
  std::string listed_;
  std::vector<JobArray> arrays_;
};

}  // namespace

void check_sbatch_flags(const Words& flags) {
  for (const std::string& flag : flags) {
    const std::string name =
        flag.starts_with("--") ? flag.substr(0, flag.find('=')) : flag.substr(0, 2);
    for (const char* own :
         {"-a", "--array", "--wrap", "-Q", "--quiet", "-W", "--wait", "--test-only"}) {
      if (name == own) fail("with {}, Warpglass could not follow the sweep's jobs", name);
    }
  }
}

void run_on_slurm(const std::vector<SweepTask>& tasks, const std::string& folder,
                  const Words& sbatch_flags, const SweepProgress& progress) {
  const HeldSignals signals;
  forget_filters();
  Submission submission(folder);
  submission.cancel_earlier_attempt();
  try {
    for (std::span rest(tasks); !rest.empty();) {
      const size_t count = std::min(rest.size(), kTasksPerArray);
      submission.submit(rest.first(count), sbatch_flags);
      rest = rest.subspan(count);
    }
    for (size_t left = 0; (left = submission.tasks_left()) > 0; pause_for(kQueuePollInterval)) {
      progress(tasks.size() - std::min(left, tasks.size()));
    }
  } catch (...) {
    submission.cancel();
    throw;
  }
}

}  // namespace warpglass::cli
