#include "cli/simulation.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "cli/hosted_session.h"
#include "cli/installation.h"
#include "cli/terminal.h"
#include "report/gpus.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

using records::Outcome;

std::string find_executable(const std::string& name) {
  if (const auto own = find_on_path(library_directory() + "/bin/" + name)) return *own;
  if (const auto found = find_on_path(name)) return *found;
  if (const auto here = find_on_path("./" + name)) return *here;
  struct stat status{};
  if (::stat(name.c_str(), &status) != 0) fail("found no program or file called {}", name);
  if (S_ISDIR(status.st_mode)) fail("{} is a folder; name a program or a .cu file in it", name);
  if (name.ends_with(".py")) fail("{0} is not executable; run it as: python3 {0}", name);
  if (name.ends_with(".ptx") || name.ends_with(".cl"))
    fail("{} holds only kernels; name the host program that loads it", name);
  fail("{} is neither a .cu file nor executable", name);
}

bool has_problem(const records::Run& run, Outcome outcome) {
  return std::ranges::count(run.problems, outcome, &records::Problem::outcome) > 0;
}

bool leaves_work_out(const records::Run& run) {
  return std::ranges::any_of(run.problems, [](const records::Problem& problem) {
    return leaves_work_out(problem.outcome);
  });
}

/// Records a stop that no kernel has spoken for.
void add_stop(records::Run& run, const JobEnd& end, std::string_view where) {
  const std::string cause = cause_of_stop(end);
  const Outcome outcome = end.limit.empty() ? Outcome::Incomplete : Outcome::Limit;
  if (!cause.empty() && !has_problem(run, outcome))
    run.problems.push_back({outcome, fmt::format("{}{}", cause, where)});
}

/// Repeats what a process said where the user could not see it, as under a test runner.
void show_unheard(const auto& messages, std::string_view prefix) {
  std::set<std::string> heard;
  for (const auto& one : messages) {
    if (heard.insert(one.message).second && !one.is_shown)
      say(fmt::format("warpglass: {}{}\n", prefix, one.message));
  }
}

/// The refusals that a program has not read so far, in the order in which they came.
class UnreadErrors {
 public:
  void add(const records::UnreadError& error) {
    positions_[error.id] = count_;
    findings_[count_++] = error.finding;
  }

  void remove(const records::ErrorRead& read) {
    if (const auto position = positions_.extract(read.id)) findings_.erase(position.mapped());
  }

  const std::map<size_t, records::Finding>& all() const { return findings_; }

 private:
  size_t count_ = 0;
  std::map<uint64_t, size_t> positions_;
  std::map<size_t, records::Finding> findings_;
};

}  // namespace

std::string cause_of_stop(const JobEnd& end) {
  if (!end.limit.empty()) return end.limit;
  if (end.interrupt != 0) return "interrupted";
  static const std::map<int, std::string> kFromOutside{
      {SIGKILL, "SIGKILL"}, {SIGTERM, "SIGTERM"}, {SIGINT, "SIGINT"}, {SIGHUP, "SIGHUP"}};
  return kFromOutside.contains(end.signal) ? "killed by " + kFromOutside.at(end.signal) : "";
}

Executable Simulation::executable_for(const gpu::Description& description) const {
  const std::string& name = program.front();
  if (to_lower(name).ends_with(".cu"))
    return compile_cuda(name, device::as_seen(description, settings).compute_capability(),
                        nvcc_flags, bounds);
  if (!nvcc_flags.empty()) fail("--nvcc-flags is for a .cu file, and {} is not one", name);
  return {find_executable(name), Descriptor()};
}

void Simulation::execute(records::Run& run, const std::function<void(records::Entry&)>& take) {
  HostedSession session;
  Job job{.words = program, .output_to_stderr = outputs.uses_standard_output(), .bounds = bounds};
  job.words.front() = executable_.path;
  session.attach(job, settings);
  end_ = supervise(job);
  collect(session, run, take);
}

void Simulation::read_excerpt(records::Run& run, const std::function<void(records::Entry&)>& take) {
  const std::string& excerpt = program.front();
  run.command = {};
  const device::Settings recorded = device::decode(read_file(device::settings_path(excerpt), kGiB));
  const gpu::Description description = gpu::from_text(recorded.gpu);
  run.gpu = description.name;
  run.device = report::summarise(description);
  Recording recording(excerpt, device::Ledger::open(excerpt));
  collect(recording, run, take);
}

void Simulation::collect(Recording& session, records::Run& run,
                         const std::function<void(records::Entry&)>& take) {
  UnreadErrors unread;
  const bool has_unfinished_work = session.ledger().unfinished_work != 0;
  const std::optional<std::string> loss = session.read([&](records::Entry& entry) {
    if (const auto* problem = std::get_if<records::Problem>(&entry)) {
      run.problems.push_back(*problem);
    } else if (const auto* warning = std::get_if<records::Warning>(&entry)) {
      run.warnings.push_back(*warning);
    } else if (const auto* process = std::get_if<records::Process>(&entry)) {
      run.processes.push_back(*process);
    } else if (const auto* error = std::get_if<records::UnreadError>(&entry)) {
      unread.add(*error);
    } else if (const auto* read = std::get_if<records::ErrorRead>(&entry)) {
      unread.remove(*read);
    } else if (take) {
      take(entry);
    }
  });
  launches_checked_ = session.ledger().launches_checked;
  was_work_refused_ = session.ledger().refused_work != 0;
  has_lost_records_ = loss.has_value();

  add_stop(run, end_, has_unfinished_work || loss ? "" : ", in host code");
  if (has_unfinished_work && !leaves_work_out(run)) {
    run.problems.push_back(
        {Outcome::Incomplete, "the program ended with launches or copies unfinished"});
  }
  if (loss) run.problems.push_back({Outcome::Incomplete, "records were lost: " + *loss});
  for (const auto& [position, finding] : unread.all()) {
    if (settings.mode == device::Mode::Check) {
      records::Entry entry = finding;
      take(entry);
    } else {
      run.problems.push_back({Outcome::Incomplete, finding.message});
    }
  }
}

void Simulation::run(records::Run& run, const std::function<void(records::Entry&)>& take) {
  const gpu::Description description = gpu.load();
  settings.gpu = gpu::to_text(description);
  settings.error_stream = device::identify_error_stream();
  if (settings.virtual_time) settings.cold_caches = false;
  run.command = program;
  run.gpu = description.name;
  run.device = report::summarise(description);
  try {
    if (reads_excerpt_) {
      read_excerpt(run, take);
    } else {
      executable_ = executable_for(description);
      execute(run, take);
    }
  } catch (const BuildStopped& stopped) {
    end_ = stopped.end;
    if (end_.signal == 0) end_.signal = end_.interrupt;
    add_stop(run, end_, ", while compiling");
  }

  run.exit_status = end_.exit_status;
  run.outcome = end_.exit_status == 0 ? Outcome::Ok : Outcome::Failed;
  for (const records::Problem& problem : run.problems) {
    if (problem.outcome != Outcome::Failed) run.outcome = graver(run.outcome, problem.outcome);
  }
  show_unheard(run.warnings, "warning: ");
  show_unheard(run.problems, "");
}

int Simulation::finish(const records::Run& run, bool has_objection) const {
  outputs.write();
  if (run.outcome == Outcome::Limit) return device::kLimitExitStatus;
  if (end_.interrupt != 0 && end_.signal != 0) throw Interrupted{end_.signal};
  if (run.outcome == Outcome::Unsupported || has_lost_records_) return exit_statuses().own_failure;
  if (has_objection) return exit_statuses().findings;
  if (end_.signal != 0) throw Interrupted{end_.signal};
  return end_.exit_status;
}

}  // namespace warpglass::cli
