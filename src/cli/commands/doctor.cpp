#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>

#include "cli/command.h"
#include "cli/installation.h"
#include "cli/process/scratch_directory.h"
#include "cli/process/supervisor.h"
#include "report/format.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

/// A check returns what it found, or throws an Error that says how to get it.
struct Check {
  const char* part;
  const char* needed_for;  ///< Null if nothing works without it.
  std::string (*examine)();
};

std::string loadable(const std::string& library, const char* remedy) {
  if (::dlopen(library.c_str(), RTLD_LAZY) == nullptr) fail("{}; {}", ::dlerror(), remedy);
  return library;
}

std::string on_path(const char* program, const char* package) {
  const auto found = find_on_path(program);
  if (!found) fail("apt install {}", package);
  return *found;
}

std::string output_of(std::vector<std::string> words) {
  const ScratchDirectory scratch;
  const Job job{.words = std::move(words), .output_file = scratch.path() + "/output"};
  const JobEnd end = supervise_helper(job);
  std::string output(trim(read_file(job.output_file, kMiB)));
  if (end.exit_status != 0) fail("{}", output);
  return output;
}

std::string examine_nvcc() {
  const auto nvcc = find_nvcc();
  if (!nvcc) fail("{}", how_to_get_nvcc());
  const std::string version = output_of({*nvcc, "--version"});
  const size_t release = std::min(version.find("release"), version.size());
  return fmt::format("{}, {}", *nvcc,
                     version.substr(release, version.find(',', release) - release));
}

std::string examine_nvdisasm() {
  const auto nvdisasm = find_toolkit_program("nvdisasm");
  if (!nvdisasm) fail("{}", how_to_get_nvdisasm());
  return *nvdisasm;
}

std::string examine_cache() {
  const std::filesystem::path folder = cache_directory("doctor");
  write_file(folder / "probe", "");
  std::filesystem::remove_all(folder);
  return folder.parent_path();
}

constexpr Check kChecks[] = {
    {"Simulator", nullptr,
     [] { return loadable(library_directory() + "/libwarpglass.so", "install Warpglass again"); }},
    {"Cache", nullptr, examine_cache},
    {"nvcc", ".cu files", examine_nvcc},
    {"Host compiler", ".cu files", [] { return on_path("g++", "g++"); }},
    {"A CUDA program", ".cu files",
     [] {
       return output_of({own_executable(), "run", shared_directory() + "/lessons/coalescing.cu"});
     }},
    {"nvdisasm", "timing real machine code", examine_nvdisasm},
    {"Native tier", "full speed",
     [] { return loadable(library_directory() + "/libwarpglass_jit.so", "build with LLVM 19"); }},
    {"OpenCL loader", "OpenCL",
     [] { return loadable("libOpenCL.so.1", "apt install ocl-icd-libopencl1"); }},
    {"OpenBLAS", "cuBLAS",
     [] { return loadable("libwarpglass_openblas.so", "apt install libopenblas0"); }},
    {"Capstone", "unread errors",
     [] { return loadable("libwarpglass_capstone.so", "install Capstone"); }},
    {"addr2line", "lines of host code", [] { return on_path("addr2line", "binutils"); }},
    {"Slurm", "compare --slurm", [] { return on_path("sbatch", "slurm-client"); }},
};

class Doctor : public Command {
 public:
  void declare(Options& /*options*/) override {}

  int run() override {
    std::vector<report::Row> rows;
    bool is_usable = true;
    for (const auto& [part, needed_for, examine] : kChecks) {
      try {
        rows.push_back({"ok", part, report::printable(examine())});
      } catch (const std::exception& error) {
        is_usable = is_usable && needed_for != nullptr;
        rows.push_back(
            {"MISSING", part,
             fmt::format("Needed for {}: {}", needed_for != nullptr ? needed_for : "everything",
                         report::printable(error.what()))});
      }
    }
    fmt::print("{}", report::table(rows, "lll"));
    return is_usable ? 0 : exit_statuses().own_failure;
  }
};

const Registration<Doctor> kRegistration({
    .name = "doctor",
    .position = 110,
    .summary = "Say what this installation lacks, and how to get it",
    .examples = "  warpglass doctor",
});

}  // namespace
}  // namespace warpglass::cli
