// Virtual memory: reserved ranges, and physical memory that is mapped into them.

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <mutex>

#include "exec/address_space.h"
#include "support/error.h"

namespace warpglass::exec {

/// What a mapping keeps alive.
struct Memory::Mapping {
  std::shared_ptr<void> mirror;
  std::shared_ptr<PhysicalMemory> memory;
  uint64_t offset = 0;
};

DeviceAddress Memory::reserve_range(Bytes size, Bytes alignment, DeviceAddress wanted) {
  const uint64_t boundary = std::max(alignment.count(), kLargePage);
  const std::unique_lock lock(space_->mutex);
  if (!space_->mirror) space_->mirror = map_zeros(span_, PROT_NONE);
  if (!space_->mirror) return 0;
  const bool is_granted = wanted % boundary == 0 && take_addresses_at(wanted, size.count());
  const DeviceAddress address = is_granted ? wanted : take_addresses(size.count(), boundary);
  if (address != 0) space_->reservations[address] = size.count();
  return address;
}

bool Memory::release_range(DeviceAddress address) {
  const std::unique_lock lock(space_->mutex);
  const auto found = space_->reservations.find(address);
  if (found == space_->reservations.end() || overlaps_locked(address, found->second)) return false;
  space_->reservations.erase(found);
  space_->taken.erase(address);
  return true;
}

std::shared_ptr<PhysicalMemory> Memory::create_physical(Bytes size, bool is_on_host,
                                                        const std::string& label) {
  if (!is_on_host && size > capacity_ - used()) return nullptr;
  const int file = memfd_create(label.c_str(), MFD_CLOEXEC);
  if (file < 0) return nullptr;
  const std::unique_lock lock(space_->mutex);
  auto memory = std::make_shared<PhysicalMemory>(Descriptor(file), size.count(),
                                                 take_physical(size.count()), device_);
  if (ftruncate(file, static_cast<off_t>(size.count())) != 0) return nullptr;
  std::erase_if(physical_, [](const auto& known) { return known.expired(); });
  if (!is_on_host) physical_.push_back(memory);
  return memory;
}

AllocationRef Memory::map(DeviceAddress address, Bytes size, std::shared_ptr<PhysicalMemory> memory,
                          Bytes offset) {
  const uint64_t bytes = size.count();
  if (!memory || offset.count() > memory->size || bytes > memory->size - offset.count())
    return nullptr;
  const std::unique_lock lock(space_->mutex);
  auto next = space_->reservations.upper_bound(address);
  if (next == space_->reservations.begin()) return nullptr;
  DeviceAddress reserved_end = std::prev(next)->first + std::prev(next)->second;
  for (; next != space_->reservations.end() && next->first == reserved_end; ++next)
    reserved_end += next->second;
  if (address + bytes > reserved_end || overlaps_locked(address, bytes)) return nullptr;

  std::byte* host = static_cast<std::byte*>(space_->mirror.get()) + (address - base_);
  if (mmap(host, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, memory->file.get(),
           static_cast<off_t>(offset.count())) == MAP_FAILED) {
    return nullptr;
  }
  const uint64_t physical = memory->physical + offset.count();
  const unsigned device = memory->device;
  return insert(
      {.address = address,
       .size = bytes,
       .padded_size = bytes,
       .host = host,
       .physical = physical,
       .kind = MemoryKind::Mapped,
       .device = device,
       .label = "mapped memory",
       .backing = std::make_shared<Mapping>(space_->mirror, std::move(memory), offset.count())});
}

void Memory::set_host_rights(DeviceAddress address, Rights rights) {
  const std::shared_lock lock(space_->mutex);
  const Allocation& allocation = *space_->live.at(address);
  const auto& mapping = *static_cast<const Mapping*>(allocation.backing.get());
  const int protection =
      (rights != Rights::None ? PROT_READ : 0) | (rights == Rights::ReadWrite ? PROT_WRITE : 0);
  if (mmap(reinterpret_cast<void*>(address), allocation.size, protection, MAP_SHARED | MAP_FIXED,
           mapping.memory->file.get(), static_cast<off_t>(mapping.offset)) == MAP_FAILED) {
    fail("cannot map memory for the host: {}", std::strerror(errno));
  }
}

}  // namespace warpglass::exec
