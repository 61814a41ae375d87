#include "device/managed_pages.h"

#include <cstring>
#include <utility>

namespace warpglass::device {

Bytes ManagedPages::prefetch(const exec::Allocation& allocation, Bytes size,
                             std::optional<unsigned> to_device) {
  const std::lock_guard lock(mutex_);
  auto& [device, held] = held_[allocation.id];
  if (to_device && std::exchange(device, *to_device) != *to_device) held = 0;
  const uint64_t moved = std::min(size.count(), to_device ? allocation.size - held : held);
  held = to_device ? held + moved : held - moved;
  return Bytes(moved);
}

Bytes ManagedPages::fault_in(const exec::Launch& launch, Bytes touched) {
  Bytes moved;
  exec::DeviceAddress pointer = 0;
  for (size_t at = 0; at + sizeof pointer <= launch.parameters.size(); at += sizeof pointer) {
    std::memcpy(&pointer, &launch.parameters[at], sizeof pointer);
    const exec::AllocationRef allocation = launch.memory->find(pointer);
    if (allocation && allocation->kind == exec::MemoryKind::Managed)
      moved += prefetch(*allocation, touched - moved, launch.memory->device());
  }
  return moved;
}

}  // namespace warpglass::device
