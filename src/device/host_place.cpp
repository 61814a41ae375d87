#include "device/host_place.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/core.h>
#include <link.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <span>
#include <sstream>

#include "support/process.h"

namespace warpglass::device {
namespace {

/// For each function that was inlined there, innermost first: its name, then "file:line".
std::string ask_addr2line(const std::string& object, uintptr_t offset) {
  if (!find_on_path("addr2line")) return {};
  return run_tool({"addr2line", "-Cfie", object, fmt::format("{:#x}", offset)}).output;
}

bool is_system_library(std::string_view name) {
  return name.starts_with("libwarpglass") || name.starts_with("libc.so") ||
         name.starts_with("libstdc++") || name.starts_with("libasan");
}

const link_map* object_at(const void* address) {
  Dl_info info{};
  link_map* object = nullptr;
  ::dladdr1(address, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  return object;
}

}  // namespace

std::string path_of_program() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

std::vector<records::HostFrame> frames_of(std::span<const void* const> calls) {
  const link_map* simulator = object_at(reinterpret_cast<const void*>(&object_at));
  std::vector<records::HostFrame> frames;
  for (const void* address : calls) {
    const link_map* object = object_at(address);
    if (object == nullptr || object == simulator) continue;
    // A return address belongs to the instruction after the call.
    frames.emplace_back(*object->l_name != '\0' ? object->l_name : path_of_program(),
                        reinterpret_cast<uintptr_t>(address) - object->l_addr - 1);
  }
  return frames;
}

std::string place_in_host_code() {
  std::array<void*, 16> frames{};
  unsigned foreign_frames = 0;
  for (void* frame : std::span(frames.data(), ::backtrace(frames.data(), frames.size()))) {
    Dl_info info{};
    link_map* object = nullptr;
    if (::dladdr1(frame, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) continue;
    const std::string_view name = ::basename(object->l_name);
    if (!name.starts_with("libwarpglass")) ++foreign_frames;
    if (is_system_library(name)) continue;
    // After the signal's own frame comes the faulting instruction, and then return addresses.
    const bool is_return_address = foreign_frames > 2;
    const std::string path =
        name.empty() ? fmt::format("/proc/{}/exe", ::getpid()) : object->l_name;
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(frame) - object->l_addr - (is_return_address ? 1 : 0);
    std::istringstream answer(ask_addr2line(path, offset));
    std::string function;
    for (std::string line; std::getline(answer, function) && std::getline(answer, line);) {
      if (line.starts_with("/usr/include/")) continue;
      if (line.starts_with('/'))
        return fmt::format("{}, at {}", function, line.substr(0, line.find(" (")));
      return function == "??" ? "" : function;
    }
  }
  return {};
}

}  // namespace warpglass::device
