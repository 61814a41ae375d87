#pragma once

#include <sys/mman.h>

#include <array>
#include <deque>
#include <map>
#include <shared_mutex>

#include "exec/memory.h"
#include "support/descriptor.h"

// What the files that implement `Memory` have in common.

namespace warpglass::exec {

/// What a ThreadSanitizer leaves is enough for two of these: the span and its mirror.
inline constexpr uint64_t kRoomySpan = 1ULL << 38;
inline constexpr uint64_t kAlignment = 512;
inline constexpr uint64_t kLargePage = 2ULL << 20;
/// Unused addresses after each allocation, so that running off its end is a fault.
inline constexpr uint64_t kGuardBytes = 4096;

constexpr uint64_t alignment_for(uint64_t bytes) {
  return bytes >= kLargePage / 2 ? kLargePage : kAlignment;
}

/// These give null if the host refuses.
void* map_anonymous(void* where, uint64_t bytes, int protection, int flags = 0);
std::shared_ptr<void> map_zeros(uint64_t bytes, int protection = PROT_READ | PROT_WRITE);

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
