#pragma once

#include <cstdio>
#include <optional>
#include <string>

#include "api/system.h"
#include "support/text.h"

// What CUDA, NVML and nvidia-smi must agree on about the simulated card.

namespace warpglass::api::identity {

/// The first driver for CUDA 13.0, which is what tools compare it with.
inline constexpr const char* kDriverVersion = "580.65.06";
inline constexpr const char* kBusId = "0000:01:00.0";
inline constexpr const char* kLongBusId = "00000000:01:00.0";

/// Of "[domain:]bus:device[.function]", in hexadecimal. Nothing if the text has another form.
inline std::optional<bool> is_own_bus_id(const char* text) {
  unsigned domain = 0;
  unsigned bus = 0;
  unsigned device = 0;
  unsigned function = 0;
  if (std::sscanf(text, "%x:%x:%x.%x", &domain, &bus, &device, &function) < 3) {
    domain = 0;
    if (std::sscanf(text, "%x:%x.%x", &bus, &device, &function) < 3) return std::nullopt;
  }
  return domain == 0 && bus == 1 && device == 0 && function == 0;
}

/// What firmware keeps of the memory that is listed.
inline Bytes reserved_memory() {
  const gpu::Dram& dram = the_gpu().dram;
  return dram.share(dram.listed) - dram.share(std::min(dram.listed, dram.usable));
}

inline std::string uuid_digits() { return digest(the_gpu().title); }

inline std::string uuid_text() {
  std::string text = uuid_digits();
  for (const size_t dash : {20, 16, 12, 8}) text.insert(dash, "-");
  return "GPU-" + text;
}

}  // namespace warpglass::api::identity
