// Lessons that are ordinary CUDA programs, in lessons/, shown just as a user would run them.

#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "cli/installation.h"
#include "cli/lessons/lesson.h"
#include "cli/lessons/warps.h"
#include "cli/process/scratch_directory.h"
#include "cli/process/supervisor.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

std::string opening_comment(const std::string& path) {
  std::istringstream lines(read_text_file(path, kMiB));
  std::string text;
  for (std::string line; std::getline(lines, line) && line.starts_with("//");) {
    text += line.substr(2);
  }
  return paragraph(std::string(trim(text)));
}

std::string show_program(const char* command, Json& document) {
  const std::string path = std::filesystem::proximate(
      fmt::format("{}/lessons/{}.cu", shared_directory(), document["lesson"].get<std::string>()));
  const ScratchDirectory scratch;
  const std::string saved = scratch.path() + "/report.json";
  const Job job{.words = {own_executable(), command, "--json", saved, path},
                .output_file = scratch.path() + "/output"};
  supervise_helper(job);
  const std::string output = read_file(job.output_file, kMiB);
  if (!std::filesystem::exists(saved)) fail("the lesson did not run:\n{}", trim(output));
  document.update(Json::parse(read_file(saved, kGiB)));
  return fmt::format("{}$ warpglass {} {}\n{}", opening_comment(path), command, path, output);
}

std::string profile(Json& document) { return show_program("profile", document); }
std::string check(Json& document) { return show_program("check", document); }

const LessonRegistration kCoalescing({"coalescing", 12,
                                      "Neighbouring threads should touch neighbouring addresses",
                                      profile, illustrate_coalescing});
const LessonRegistration kBanks({"banks", 13, "One word of padding removes a bank conflict",
                                 profile, illustrate_banks});
const LessonRegistration kDivergence({"divergence", 11,
                                      "A warp pays for both sides of a branch that splits it",
                                      profile, illustrate_divergence});
const LessonRegistration kRace({"race", 14, "A missing barrier, which a GPU often forgives",
                                check});

}  // namespace
}  // namespace warpglass::cli
