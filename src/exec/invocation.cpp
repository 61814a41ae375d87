#include "exec/invocation.h"

namespace warpglass::exec {

void Invocation::set_result(uint64_t value) const {
  for (const Place& place : details_.results) {
    std::memcpy(place.locate(warp_, warp_.frame(), lane_), &value,
                std::min<size_t>(place.bytes, sizeof value));
  }
}

uint64_t Invocation::read(uint64_t address, unsigned bytes) const {
  uint64_t value = 0;
  std::memcpy(
      &value,
      resolve_range(warp_, op_, ptx::Space::Generic, AccessKind::Load, lane_, address, bytes),
      bytes);
  return value;
}

std::string Invocation::string_at(uint64_t address) const {
  std::string text;
  while (const char next = static_cast<char>(read(address++, 1))) text += next;
  return text;
}

void Invocation::write(uint64_t address, std::span<const std::byte> bytes) const {
  constexpr size_t kWordBytes = 4;
  PerLane<uint64_t> addresses{};
  for (size_t done = 0; done < bytes.size(); done += kWordBytes) {
    addresses[lane_] = address + done;
    std::memcpy(resolve(warp_, op_, ptx::Space::Generic, AccessKind::Store, addresses,
                        lane_bit(lane_), kWordBytes)[lane_],
                &bytes[done], kWordBytes);
  }
}

}  // namespace warpglass::exec
