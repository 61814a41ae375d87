#include "cli/installation.h"

#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <vector>

#include "support/error.h"

namespace warpglass::cli {
namespace {

std::string user_toolkit_directory() {
  const char* home = std::getenv("HOME");
  return fmt::format("{}/.local/share/warpglass/toolkit", home != nullptr ? home : "");
}

}  // namespace

std::string own_executable() {
  std::string path(PATH_MAX, '\0');
  const ssize_t length = ::readlink("/proc/self/exe", path.data(), path.size());
  if (length < 0) fail("cannot tell where warpglass is installed; is /proc mounted?");
  path.resize(length);
  return path;
}

std::string installation_prefix() {
  std::string path = own_executable();
  path.erase(path.rfind('/'));
  return path.substr(0, path.rfind('/'));
}

std::string library_directory() { return installation_prefix() + "/lib/warpglass"; }

std::string shared_directory() { return installation_prefix() + "/share/warpglass"; }

std::optional<std::string> find_toolkit_program(const std::string& name) {
  std::vector<std::string> folders{""};
  if (const char* home = std::getenv("CUDA_HOME")) folders.push_back(fmt::format("{}/bin/", home));
  folders.emplace_back("/usr/local/cuda/bin/");
  folders.push_back(installation_prefix() + "/toolkit/nvidia/cu13/bin/");
  // In a wheel the prefix is site-packages/warpglass/prefix, and NVIDIA's wheels are its
  // neighbours.
  folders.push_back(installation_prefix() + "/../../nvidia/cu13/bin/");
  folders.push_back(user_toolkit_directory() + "/nvidia/cu13/bin/");
  for (const std::string& folder : folders) {
    if (auto found = find_on_path(folder + name)) return found;
  }
  return std::nullopt;
}

std::optional<std::string> find_nvcc() {
  const char* chosen = std::getenv("WARPGLASS_NVCC");
  if (chosen != nullptr && *chosen != '\0') return find_on_path(chosen);
  return find_toolkit_program("nvcc");
}

std::string how_to_get_nvdisasm() {
  return fmt::format("get NVIDIA's wheel with: '{}/get-toolkit.sh' '{}' nvdisasm",
                     shared_directory(), user_toolkit_directory());
}

std::string how_to_get_nvcc() {
  return fmt::format(
      "install the CUDA toolkit, or set WARPGLASS_NVCC, or install Warpglass's wheel with its "
      "extra "
      "[cuda], or get NVIDIA's wheels with: "
      "'{}/get-toolkit.sh' '{}'",
      shared_directory(), user_toolkit_directory());
}

}  // namespace warpglass::cli
