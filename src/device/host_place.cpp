#include "device/host_place.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/core.h>
#include <link.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <span>

#include "ptx/module.h"
#include "support/python_line.h"
#include "support/symboliser.h"
#include "support/text.h"

namespace warpglass::device {
namespace {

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

std::string path_of(const link_map& object) {
  return *object.l_name != '\0' ? object.l_name : path_of_program();
}

}  // namespace

std::string path_of_program() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

records::Place place_of(std::span<const void* const> calls) {
  if (const PythonLine* python = calls.empty() ? nullptr : as_python_line(calls.back()))
    return {.file = python->file, .line = python->line, .function = python->function};
  const link_map* simulator = object_at(reinterpret_cast<const void*>(&object_at));
  std::vector<records::HostFrame> frames;
  for (const void* address : calls) {
    const link_map* object = object_at(address);
    if (object == nullptr || object == simulator) continue;
    // A return address belongs to the instruction after the call.
    frames.emplace_back(path_of(*object),
                        reinterpret_cast<uintptr_t>(address) - object->l_addr - 1);
  }
  return {.calls = std::move(frames)};
}

std::string place_in_host_code() {
  std::array<void*, 16> frames{};
  unsigned foreign_frames = 0;
  for (void* frame : std::span(frames.data(), ::backtrace(frames.data(), frames.size()))) {
    const link_map* object = object_at(frame);
    if (object == nullptr) continue;
    const std::string_view name = ::basename(object->l_name);
    if (!name.starts_with("libwarpglass")) ++foreign_frames;
    if (is_system_library(name)) continue;
    // After the signal's own frame comes the faulting instruction, and then return addresses.
    const bool is_return_address = foreign_frames > 2;
    const uint64_t offset =
        reinterpret_cast<uintptr_t>(frame) - object->l_addr - (is_return_address ? 1 : 0);
    auto places = symbolise(path_of(*object), {&offset, 1});
    for (const HostPlace& place : places[offset]) {
      if (place.file.empty()) return demangle(place.symbol);
      if (!ptx::is_toolkit_header(place.file))
        return fmt::format("{}, at {}:{}", demangle(place.symbol), place.file, place.line);
    }
  }
  return {};
}

}  // namespace warpglass::device
