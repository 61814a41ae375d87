#pragma once

#include <cstdint>
#include <string>

#include "gpu/description.h"
#include "records/fields.h"

namespace warpglass::device {

enum class Mode { Run, Profile, Check };

/// What the command line asks of every process below it. It travels in the environment.
struct Settings {
  Mode mode = Mode::Run;
  std::string gpu;  ///< A whole description, as text; empty for the default GPU.
  std::string engine = "auto";
  unsigned threads = 0;           ///< 0 is every core.
  uint64_t max_instructions = 0;  ///< Warp instructions a process; 0 is no limit.
  bool strict = false;            ///< Every access outside an allocation is a fault.
  unsigned capability = 0;        ///< What the program sees, such as 90; 0 is the GPU's own.
  unsigned devices = 1;

  std::string kernel_pattern;  ///< Time only the kernels that match; empty matches all.
  std::string range;           ///< Time only launches inside this NVTX range, if it is not empty.
  bool profiles_from_start = true;
  uint64_t launch_skip = 0;
  uint64_t launch_count = UINT64_MAX;
  bool cold_caches = true;
  bool sample = true;
  std::string advice = "auto";  ///< Or "timed" or "estimated".
  bool virtual_time = false;
  bool details = false;      ///< Record what the HTML report draws.
  std::string memory_trace;  ///< The file to add each request to, if any.
  bool finds_leaks = false;

  /// Identifies the command line's standard error, so a process knows if it is heard.
  std::string error_stream;

  static void fields(auto& self, auto&& visit) {
    using records::Internal;
    visit("mode", self.mode, Internal);
    visit("gpu", self.gpu, Internal);
    visit("engine", self.engine, Internal);
    visit("threads", self.threads, Internal);
    visit("max_instructions", self.max_instructions, Internal);
    visit("strict", self.strict, Internal);
    visit("capability", self.capability, Internal);
    visit("devices", self.devices, Internal);
    visit("kernel_pattern", self.kernel_pattern, Internal);
    visit("range", self.range, Internal);
    visit("profiles_from_start", self.profiles_from_start, Internal);
    visit("launch_skip", self.launch_skip, Internal);
    visit("launch_count", self.launch_count, Internal);
    visit("cold_caches", self.cold_caches, Internal);
    visit("sample", self.sample, Internal);
    visit("advice", self.advice, Internal);
    visit("virtual_time", self.virtual_time, Internal);
    visit("details", self.details, Internal);
    visit("memory_trace", self.memory_trace, Internal);
    visit("finds_leaks", self.finds_leaks, Internal);
    visit("error_stream", self.error_stream, Internal);
  }
};

inline constexpr const char* kDefaultGpu = "h100";
inline constexpr const char* kSettingsVariable = "WARPGLASS_SETTINGS";

inline constexpr const char* kMemoryTraceHeader =
    "launch,cycle,unit,kind,address,sectors,latency\n";

std::string encode(const Settings& settings);
Settings decode(std::string_view text);

/// The GPU as the program is to see it.
gpu::Description as_seen(gpu::Description gpu, const Settings& settings);

}  // namespace warpglass::device
