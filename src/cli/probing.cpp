#include "cli/probing.h"

#include <nlohmann/json.hpp>

#include "cli/hosted_session.h"
#include "cli/installation.h"
#include "cli/process/scratch_directory.h"
#include "cli/process/supervisor.h"
#include "gpu/load.h"
#include "probe/questions.h"
#include "support/error.h"
#include "support/files.h"

namespace warpglass::cli {
namespace {

std::optional<Json> run_probe(unsigned number, const std::string& parts,
                              const device::Settings* simulation, const Json& request = {}) {
  const ScratchDirectory scratch;
  const HostedSession session;
  const std::string output = scratch.path() + "/probe.json";
  if (!request.is_null()) write_file(output, request.dump());
  Job job{
      .words = {library_directory() + "/warpglass-probe", std::to_string(number), parts, output}};
  if (simulation != nullptr) {
    job.words.emplace_back("noiseless");
    session.attach(job, *simulation);
  }
  const JobEnd end = supervise_helper(job);
  if (end.exit_status != 0) return std::nullopt;
  return Json::parse(read_file(output, kGiB));
}

device::Settings settings_for(const gpu::Description& gpu, unsigned threads) {
  device::Settings settings{.mode = device::Mode::Profile,
                            .gpu = gpu::to_text(gpu),
                            .threads = threads,
                            .cold_caches = false,
                            .sample = false,
                            .error_stream = device::identify_error_stream()};
  settings.advice = "estimated";  // Nobody reads it, so nothing is to be timed twice for it.
  return settings;
}

}  // namespace

Json ask_probe(const gpu::Description& gpu, Json questions) {
  const device::Settings settings = settings_for(gpu, 0);
  std::optional<Json> answers =
      run_probe(0, "questions", &settings, probe::request(gpu, std::move(questions)));
  if (!answers) fail("the probe's kernels did not run on {}", gpu.name);
  return std::move(*answers);
}

std::optional<Json> probe_device(unsigned number, const std::string& parts) {
  return run_probe(number, parts, nullptr);
}

std::optional<Json> probe_description(const gpu::Description& gpu, const std::string& parts,
                                      unsigned threads) {
  const device::Settings settings = settings_for(gpu, threads);
  std::optional<Json> results = run_probe(0, parts, &settings);
  if (results) {
    (*results)["title"] = (*results)["gpu"];
    (*results)["gpu"] = gpu.name;
  }
  return results;
}

}  // namespace warpglass::cli
