#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <optional>
#include <string>

#include "api/system.h"
#include "support/text.h"

// What CUDA, NVML and nvidia-smi must agree on about the simulated cards.

namespace warpglass::api::identity {

/// The first driver for CUDA 13.0, which is what tools compare it with.
inline constexpr const char* kDriverVersion = "580.65.06";

inline unsigned bus_of(unsigned index) { return index + 1; }
inline std::string bus_id(unsigned index) { return fmt::format("0000:{:02X}:00.0", bus_of(index)); }
inline std::string long_bus_id(unsigned index) { return "0000" + bus_id(index); }

/// The index of the device at "[domain:]bus:device[.function]", in hexadecimal, or one that no
/// device has. Nothing if the text has another form.
inline std::optional<unsigned> index_at_bus_id(const char* text) {
  unsigned domain = 0;
  unsigned bus = 0;
  unsigned device = 0;
  unsigned function = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-*): a number that overflows names no device.
  if (std::sscanf(text, "%x:%x:%x.%x", &domain, &bus, &device, &function) < 3) {
    domain = 0;
    // NOLINTNEXTLINE(bugprone-unchecked-*): a number that overflows names no device.
    if (std::sscanf(text, "%x:%x.%x", &bus, &device, &function) < 3) return std::nullopt;
  }
  return domain == 0 && device == 0 && function == 0 ? bus - bus_of(0) : device_count();
}

/// What firmware keeps of the memory that is listed.
inline Bytes reserved_memory() {
  const gpu::Dram& dram = the_gpu().dram;
  return dram.share(dram.listed) - dram.share(std::min(dram.listed, dram.usable));
}

inline std::string uuid_digits(unsigned index) {
  return digest(the_gpu().title + std::string(index, ' '));
}

inline std::string uuid_text(unsigned index) {
  std::string text = uuid_digits(index);
  for (const size_t dash : {20, 16, 12, 8}) text.insert(dash, "-");
  return "GPU-" + text;
}

}  // namespace warpglass::api::identity
