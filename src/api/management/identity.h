#pragma once

#include <string>

#include "api/system.h"
#include "support/text.h"

// What CUDA, NVML and nvidia-smi must agree on about the simulated card.

namespace warpglass::api::identity {

/// The first driver for CUDA 13.0, which is what tools compare it with.
inline constexpr const char* kDriverVersion = "580.65.06";
inline constexpr const char* kBusId = "0000:01:00.0";
inline constexpr const char* kLongBusId = "00000000:01:00.0";

inline std::string uuid_digits() { return digest(the_gpu().title); }

inline std::string uuid_text() {
  std::string text = uuid_digits();
  for (const size_t dash : {20, 16, 12, 8}) text.insert(dash, "-");
  return "GPU-" + text;
}

}  // namespace warpglass::api::identity
