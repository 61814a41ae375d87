#include "device/managed_pages.h"

#include <cstring>

namespace warpglass::device {

Bytes ManagedPages::prefetch(const exec::Allocation& allocation, Bytes size, bool to_device) {
  const std::lock_guard lock(mutex_);
  uint64_t& held = bytes_on_device_[allocation.id];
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
      moved += prefetch(*allocation, touched - moved, true);
  }
  return moved;
}

}  // namespace warpglass::device
