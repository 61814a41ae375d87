#include "cli/simulation.h"

#include <sys/stat.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "cli/compile.h"
#include "cli/environment.h"
#include "cli/installation.h"
#include "cli/process/scratch_directory.h"
#include "device/session/records.h"
#include "report/gpus.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

using device::Outcome;

constexpr size_t kMostMembers = 32;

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

Outcome outcome_of(const Json& document, const JobEnd& end) {
  if (!end.limit.empty()) return Outcome::kLimit;
  for (const Outcome outcome : {Outcome::kLimit, Outcome::kUnsupported, Outcome::kFault}) {
    const auto is_this = [&](const Json& problem) {
      return problem["outcome"] == name_of(outcome);
    };
    if (std::ranges::any_of(document["problems"], is_this)) return outcome;
  }
  if (document.contains("findings") && !document["findings"].empty()) return Outcome::kFindings;
  return end.exit_status == 0 ? Outcome::kOk : Outcome::kFailed;
}

/// Repeats what a process said where the user could not see it, as under a test runner.
void show_unheard_problems(Json& problems, const JobEnd& end) {
  const auto is_limit = [](const Json& problem) {
    return problem["outcome"] == name_of(Outcome::kLimit);
  };
  if (!end.limit.empty() && std::ranges::none_of(problems, is_limit)) {
    problems.push_back({{"outcome", name_of(Outcome::kLimit)},
                        {"message", end.limit + ", in host code"},
                        {"shown", false}});
  }
  std::set<std::string> heard;
  for (Json& problem : problems) {
    const std::string message = problem["message"];
    if (heard.insert(message).second && !problem["shown"]) {
      fmt::print(stderr, "warpglass: {}\n", message);
    }
    problem.erase("shown");
  }
}

}  // namespace

std::string Simulation::executable_for(const gpu::Description& description) const {
  const std::string& name = program.front();
  if (to_lower(name).ends_with(".cu"))
    return compile_cuda(name, device::as_seen(description, settings).compute_capability(),
                        nvcc_flags);
  if (!nvcc_flags.empty()) fail("--nvcc-flags is for a .cu file, and {} is not one", name);
  return find_executable(name);
}

int Simulation::run(const Reporter& report) {
  const gpu::Description description = gpu.load();
  settings.gpu = gpu::to_text(description);
  settings.error_stream = device::identify_error_stream();
  if (settings.virtual_time) settings.cold_caches = false;

  job.words = program;
  job.words.front() = executable_for(description);

  const ScratchDirectory session;
  job.session_directory = session.path();
  job.environment.merge(simulation_environment(settings, session.path()));
  job.output_to_stderr = outputs.uses_standard_output();
  const JobEnd end = supervise(job);

  Json document = {{"schema", 1},
                   {"outcome", nullptr},
                   {"exit_status", end.exit_status},
                   {"command", program},
                   {"gpu", description.name},
                   {"device", report::summarise(description)},
                   {"problems", Json::array()}};
  // When an ordered object outgrows its storage it copies its members, which are about to be large.
  document.get_ref<Json::object_t&>().reserve(kMostMembers);
  Json lists = device::merge_records(session.path());
  for (const auto& list : lists.items()) document[list.key()] = std::move(list.value());
  show_unheard_problems(document["problems"], end);
  document["outcome"] = name_of(outcome_of(document, end));
  if (report) report(document);
  const Outcome outcome = outcome_of(document, end);
  document["outcome"] = name_of(outcome);
  outputs.write(document);

  if (outcome == Outcome::kLimit) return device::kLimitExitStatus;
  if (outcome == Outcome::kUnsupported) return exit_statuses().own_failure;
  if (document.contains("findings") && !document["findings"].empty()) {
    return exit_statuses().findings;
  }
  if (end.signal != 0) throw Interrupted{end.signal};
  return end.exit_status;
}

}  // namespace warpglass::cli
