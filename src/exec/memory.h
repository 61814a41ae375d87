#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <shared_mutex>
#include <string>
#include <vector>

#include "support/among.h"
#include "support/units.h"

namespace warpglass {
class SharedFile;
}

namespace warpglass::exec {

using DeviceAddress = uint64_t;

inline constexpr unsigned kMostDevices = 64;
using DeviceSet = std::bitset<kMostDevices>;

/// Return addresses in host code, the innermost first.
using CallStack = std::vector<const void*>;
CallStack current_call_stack();

/// The host can dereference Managed, Pinned and Registered memory. The addresses of the other
/// kinds are unmapped on the host, so host code that follows one faults as it does with a GPU.
enum class MemoryKind : uint8_t { Device, Heap, Mapped, Managed, Pinned, Registered };

/// Whether the host reads and writes it in place.
constexpr bool is_host_visible(MemoryKind kind) {
  return is_among(kind, MemoryKind::Managed, MemoryKind::Pinned, MemoryKind::Registered);
}

enum class Rights : uint8_t { None, Read, ReadWrite };

struct Allocation {
  struct Grants {
    DeviceSet readers;
    DeviceSet writers;
  };

  DeviceAddress address = 0;
  uint64_t size = 0;
  /// Loads may run on to here, as they can in the padding of a real allocation. Stores may not.
  uint64_t padded_size = 0;
  /// The addresses this far before its start and after its padded end are its own too, and unused.
  uint64_t guard = 0;
  std::byte* host = nullptr;
  uint64_t physical = 0;  ///< What simulated caches see: it depends only on allocation order.
  uint64_t id = 0;        ///< Never reused.
  MemoryKind kind = MemoryKind::Device;
  unsigned device = 0;  ///< That holds it or, for the host's memory, that asked for it.
  /// If set, these say which devices may use it, and peer access does not.
  std::optional<Grants> grants;
  bool read_only = false;
  bool is_barred = false;          ///< No device has rights to it.
  bool has_whole_pages = false;    ///< Its host bytes share none, so `Memory::share` can take it.
  mutable bool is_shared = false;  ///< Other processes may read and write it.
  bool is_adopted = false;         ///< Another process allocated it, and counts it.
  std::string label;               ///< For messages: "cudaMalloc", "variable table".
  std::shared_ptr<void> backing;
  mutable std::shared_ptr<void> guard_backing;  ///< Made by `Memory::guard_bytes`.
  CallStack made_by;  ///< These are empty unless `Memory::record_call_stacks` has been called.
  CallStack freed_by;

  bool contains(DeviceAddress start, uint64_t bytes) const {
    return start - address <= size && bytes <= size - (start - address);
  }
};

/// Holding one keeps the host bytes valid even after the allocation is freed.
using AllocationRef = std::shared_ptr<const Allocation>;

/// Memory with no address of its own, to be mapped into reserved ranges.
class PhysicalMemory;

/// A device's memory, and its view of the address space that a process's devices share. Pages cost
/// nothing until touched, and start as zeros. Every member may be called from any thread, and one
/// that is given an address acts on whichever device holds it.
class Memory {
 public:
  explicit Memory(Bytes capacity);
  /// Of another device, with as much room and in the same address space.
  Memory(const Memory& sibling, unsigned device);
  ~Memory();
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  /// Null if the device, or for Heap the kernels' heap, is full. Aligned to at least 256 bytes.
  AllocationRef allocate(Bytes size, MemoryKind kind, std::string label, bool read_only = false);
  /// Like `allocate`, but it holds what `freed` held. The size must fit the padded size of that.
  AllocationRef recycle(const Allocation& freed, Bytes size, std::string label);
  /// Null if the range overlaps a known one.
  AllocationRef register_host(void* start, Bytes size, std::string label);
  /// Frees, unregisters or unmaps the allocation that starts here. False if none does.
  bool free(DeviceAddress address);

  /// Makes an allocation count as freed, but keeps its addresses and bytes for `revive`.
  void suspend(DeviceAddress address);
  void revive(DeviceAddress address);

  /// Changes what devices may do with the allocation that starts here, and returns its new state.
  AllocationRef set_rights(DeviceAddress address, Rights rights);
  /// The same for one device. From then on, a device has only the rights that it was given so.
  AllocationRef set_rights(DeviceAddress address, Rights rights, unsigned device);
  /// What this device's kernels may do with it now.
  Rights rights_to(const Allocation& allocation) const;
  void set_peer_access(unsigned owner, bool has_access);
  bool has_peer_access(unsigned owner) const;

  /// Moves the bytes into a file of their padded size, and leaves them at the same host address.
  /// Nothing may write them meanwhile.
  static void share(const Allocation& allocation, const SharedFile& file);
  /// Gives addresses to what another process has shared. Null if there are none left.
  AllocationRef adopt(const SharedFile& file, Bytes size, unsigned owner, std::string label);
  static int file_of(const PhysicalMemory& memory);
  /// Of such a file, from any process. It takes the descriptor over.
  std::shared_ptr<PhysicalMemory> adopt_physical(int file, Bytes size, unsigned owner);

  /// Counts bytes as used with no allocation to show for them. False if the device is too full.
  bool set_aside(Bytes size);
  void give_back(Bytes size);

  /// At `wanted` if that is free. Zero if there is no room.
  DeviceAddress reserve_range(Bytes size, Bytes alignment, DeviceAddress wanted = 0);
  bool release_range(DeviceAddress address);
  /// Null if the device is full. `label` names its file.
  std::shared_ptr<PhysicalMemory> create_physical(Bytes size, bool is_on_host = false,
                                                  const std::string& label = "warpglass");
  /// Null unless the range is reserved, unmapped and within `memory`.
  AllocationRef map(DeviceAddress address, Bytes size, std::shared_ptr<PhysicalMemory> memory,
                    Bytes offset);
  /// Changes what host code may do at the addresses of the mapping that starts here.
  void set_host_rights(DeviceAddress address, Rights rights);

  /// The live allocation that holds this address, padding included, or null if this device's
  /// kernels can reach none there.
  AllocationRef find(DeviceAddress address) const;
  /// The same for a copy, which can reach whatever some device can.
  AllocationRef find_on_any_device(DeviceAddress address) const;
  AllocationRef find_even_if_barred(DeviceAddress address) const;
  /// The live allocation whose padding or guard holds this address, or null.
  AllocationRef find_beside(DeviceAddress address) const;
  /// Where accesses to an address in the padding or guard of an allocation go. The bytes are its
  /// own, and last as long as it is referred to.
  std::byte* guard_bytes(const Allocation& allocation, DeviceAddress address);
  /// The recently freed allocation that held this address. Its `host` is null.
  AllocationRef find_freed(DeviceAddress address) const;
  /// Null unless the whole range lies in one allocation or in adjacent mappings.
  std::byte* host_pointer(DeviceAddress address, uint64_t bytes) const;
  /// Whether any of the range is read-only.
  bool forbids_stores(DeviceAddress address, uint64_t bytes) const;
  /// Of all devices.
  std::vector<AllocationRef> allocations() const;

  /// Whether the address is in the range kept for device memory. Safe in a signal handler.
  bool is_device_address(DeviceAddress address) const { return address - base_ < span_; }
  /// "4 bytes past the end of a 4000-byte allocation (cudaMalloc) at 0x..."
  std::string describe(DeviceAddress address) const;

  /// Makes allocations remember where the host made and freed them.
  void record_call_stacks();

  unsigned device() const { return device_; }
  Bytes capacity() const { return capacity_; }
  Bytes used() const;
  Bytes heap_limit() const;
  void set_heap_limit(Bytes limit);
  /// Whether a kernel has ever got memory from the heap.
  bool has_used_heap() const;
  /// Frees all that kernels allocated, as when their context ends.
  void reset_heap();

 private:
  struct Mapping;
  struct Space;
  static constexpr uint64_t kPadding = 256;
  static constexpr Bytes kDefaultHeapLimit = kMiB * 8;

  AllocationRef place(Allocation allocation);
  Bytes used_locked() const;
  Rights rights_locked(const Allocation& allocation) const;
  bool has_few_allocations() const;
  uint64_t guard_for(MemoryKind kind) const;
  void remember_freed(Allocation remains);
  DeviceAddress take_addresses(uint64_t bytes, uint64_t alignment, uint64_t guard = 0);
  bool take_addresses_at(DeviceAddress address, uint64_t bytes);
  uint64_t take_physical(uint64_t bytes);
  AllocationRef insert(Allocation allocation);
  AllocationRef find_locked(DeviceAddress address) const;
  bool overlaps_locked(DeviceAddress address, uint64_t bytes) const;

  const std::shared_ptr<Space> space_;
  const unsigned device_ = 0;
  const Bytes capacity_;
  DeviceAddress base_ = 0;
  uint64_t span_ = 0;

  DeviceSet peers_;
  std::vector<std::weak_ptr<PhysicalMemory>> physical_;
  uint64_t next_physical_ = 0;
  Bytes used_;
  Bytes heap_used_;
  Bytes heap_limit_ = kDefaultHeapLimit;
  bool has_used_heap_ = false;
};

}  // namespace warpglass::exec
