#include "cli/environment.h"

#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "cli/installation.h"
#include "device/session/session.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::cli {
namespace {

/// The loader splits its lists at spaces and colons, so such a folder is reached through a link.
std::string loadable_library_directory(const std::string& session_directory) {
  std::string libraries = library_directory();
  if (::access((libraries + "/libwarpglass.so").c_str(), R_OK) != 0) {
    fail("{}/libwarpglass.so is missing; build or install Warpglass again", libraries);
  }
  constexpr const char* kSeparators = " :;$";
  if (libraries.find_first_of(kSeparators) == std::string::npos) return libraries;
  std::string link = session_directory + "/lib";
  if (link.find_first_of(kSeparators) != std::string::npos ||
      ::symlink(libraries.c_str(), link.c_str()) != 0) {
    fail("cannot preload from {}; set TMPDIR to a folder with no space in its path", libraries);
  }
  return link;
}

/// Puts `value` at the front of a list that is separated by colons.
void prepend(Environment& environment, const char* name, const std::string& value) {
  const auto found = environment.find(name);
  const char* inherited = found != environment.end() ? found->second.c_str() : std::getenv(name);
  const bool is_set = inherited != nullptr && *inherited != '\0';
  environment[name] = is_set ? fmt::format("{}:{}", value, inherited) : value;
}

/// docs/pytorch.md gives the reasons. The user's own settings stand.
void add_framework_defaults(Environment& environment, device::Mode mode) {
  const auto set_default = [&](const char* name, const char* value) {
    if (std::getenv(name) == nullptr) environment[name] = value;
  };
  if (const std::string startup = shared_directory() + "/startup";
      startup.find(':') == std::string::npos)
    prepend(environment, "PYTHONPATH", startup);
  set_default("TORCHINDUCTOR_USE_EXPERIMENTAL_BENCHMARKER", "0");
  set_default("TORCHINDUCTOR_UNIQUE_KERNEL_NAMES", "1");
  set_default("XLA_PYTHON_CLIENT_PREALLOCATE", "false");
  set_default("XLA_FLAGS", "--xla_gpu_autotune_level=0");
  // It holds either flags or the name of a file of them.
  if (const char* flags = std::getenv("XLA_FLAGS");
      flags != nullptr && trim(flags).starts_with("--") &&
      std::strstr(flags, "xla_gpu_autotune_level") == nullptr)
    environment["XLA_FLAGS"] = fmt::format("{} --xla_gpu_autotune_level=0", flags);
  if (mode != device::Mode::Check) return;
  set_default("PYTORCH_NO_CUDA_MEMORY_CACHING", "1");
  set_default("XLA_PYTHON_CLIENT_ALLOCATOR", "platform");
  set_default("WARPGLASS_CUPY_POOL", "0");
}

}  // namespace

Environment simulation_environment(const device::Settings& settings,
                                   const std::string& session_directory) {
  Environment environment{{device::kSettingsVariable, encode(settings)},
                          {device::kSessionVariable, session_directory}};
  const std::string libraries = loadable_library_directory(session_directory);
  std::string preloads = libraries + "/libwarpglass_preload.so";
  if (settings.virtual_time) preloads += fmt::format(":{}/libwarpglass_clock.so", libraries);
  prepend(environment, "LD_PRELOAD", preloads);
  prepend(environment, "LD_LIBRARY_PATH", libraries);
  prepend(environment, "PATH", libraries + "/bin");
  for (const auto& program : {find_nvcc(), find_toolkit_program("nvdisasm")}) {
    const std::filesystem::path path = program.value_or("");
    if (program && !find_on_path(path.filename()))
      environment["PATH"] += ":" + path.parent_path().string();
  }
  if (const std::string module = shared_directory() + "/python";
      std::filesystem::exists(module) && module.find(':') == std::string::npos)
    prepend(environment, "PYTHONPATH", module);
  add_framework_defaults(environment, settings.mode);
  // The program is to see one OpenCL platform. Some loaders need the final slash.
  environment["OCL_ICD_VENDORS"] = libraries + "/vendors/";
  if (settings.mode == device::Mode::Profile)
    environment["NVTX_INJECTION64_PATH"] = libraries + "/libwarpglass.so";
  // AddressSanitizer otherwise insists on being loaded first.
  prepend(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
  return environment;
}

}  // namespace warpglass::cli
