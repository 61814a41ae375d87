#pragma once

#include <array>
#include <deque>
#include <map>
#include <shared_mutex>

#include "exec/memory.h"
#include "support/descriptor.h"

// What the files that implement `Memory` have in common.

namespace warpglass::exec {

/// The addresses of a process, which all its devices share.
struct Memory::Space {
  /// Guards this, and the counts of each device too.
  std::shared_mutex mutex;
  std::shared_ptr<void> reservation;
  std::array<Memory*, kMostDevices> devices{};
  bool records_call_stacks = false;

  std::map<DeviceAddress, AllocationRef> live;
  std::map<DeviceAddress, AllocationRef> suspended;
  std::deque<AllocationRef> freed;
  std::map<DeviceAddress, uint64_t> taken;         ///< Start to length, of addresses given out.
  std::map<DeviceAddress, uint64_t> reservations;  ///< Start to length.
  /// Where mappings have their host bytes: as long as the span, so that adjacent ones stay
  /// adjacent.
  std::shared_ptr<void> mirror;
  DeviceAddress next_address = 0;
  uint64_t next_id = 1;
};

class PhysicalMemory {
 public:
  Descriptor file;
  uint64_t size = 0;
  uint64_t physical = 0;
  unsigned device = 0;
};

}  // namespace warpglass::exec
