#pragma once

#include <cstdint>
#include <string>

#include "gpu/description.h"
#include "records/fields.h"

namespace warpglass::device {

enum class Mode { kRun, kProfile, kCheck };

/// What the command line asks of every process below it. It travels in the environment.
struct Settings {
  Mode mode = Mode::kRun;
  std::string gpu;  ///< A whole description, as text; empty for the default GPU.
  std::string engine = "auto";
  unsigned threads = 0;           ///< 0 is every core.
  uint64_t max_instructions = 0;  ///< Warp instructions a process; 0 is no limit.
  bool strict = false;            ///< Every access outside an allocation is a fault.
  unsigned capability = 0;        ///< What the program sees, such as 90; 0 is the GPU's own.

  std::string kernel_pattern;  ///< Time only the kernels that match; empty matches all.
  std::string range;           ///< Time only launches inside this NVTX range, if it is not empty.
  bool profiles_from_start = true;
  uint64_t launch_skip = 0;
  uint64_t launch_count = UINT64_MAX;
  bool cold_caches = true;
  bool sample = true;
  bool virtual_time = false;
  bool details = false;      ///< Record what the HTML report draws.
  std::string memory_trace;  ///< The file to add each request to, if any.
  bool finds_leaks = false;

  /// Identifies the command line's standard error, so a process knows if it is heard.
  std::string error_stream;

  static void fields(auto& self, auto&& visit) {
    using records::kInternal;
    visit("mode", self.mode, kInternal);
    visit("gpu", self.gpu, kInternal);
    visit("engine", self.engine, kInternal);
    visit("threads", self.threads, kInternal);
    visit("max_instructions", self.max_instructions, kInternal);
    visit("strict", self.strict, kInternal);
    visit("capability", self.capability, kInternal);
    visit("kernel_pattern", self.kernel_pattern, kInternal);
    visit("range", self.range, kInternal);
    visit("profiles_from_start", self.profiles_from_start, kInternal);
    visit("launch_skip", self.launch_skip, kInternal);
    visit("launch_count", self.launch_count, kInternal);
    visit("cold_caches", self.cold_caches, kInternal);
    visit("sample", self.sample, kInternal);
    visit("virtual_time", self.virtual_time, kInternal);
    visit("details", self.details, kInternal);
    visit("memory_trace", self.memory_trace, kInternal);
    visit("finds_leaks", self.finds_leaks, kInternal);
    visit("error_stream", self.error_stream, kInternal);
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
