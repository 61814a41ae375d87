// Memory that other devices may reach, and other processes.

#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <mutex>

#include "exec/address_space.h"
#include "support/error.h"
#include "support/shared_file.h"

namespace warpglass::exec {

Rights Memory::rights_locked(const Allocation& allocation) const {
  if (allocation.is_barred) return Rights::None;
  if (const auto& grants = allocation.grants) {
    return grants->writers[device_]   ? Rights::ReadWrite
           : grants->readers[device_] ? Rights::Read
                                      : Rights::None;
  }
  if (allocation.device != device_ && !is_host_visible(allocation.kind) &&
      !peers_[allocation.device])
    return Rights::None;
  return allocation.read_only ? Rights::Read : Rights::ReadWrite;
}

Rights Memory::rights_to(const Allocation& allocation) const {
  const std::shared_lock lock(space_->mutex);
  const AllocationRef current = find_locked(allocation.address);
  return rights_locked(current && current->id == allocation.id ? *current : allocation);
}

AllocationRef Memory::set_rights(DeviceAddress address, Rights rights, unsigned device) {
  const std::unique_lock lock(space_->mutex);
  AllocationRef& current = space_->live.at(address);
  auto changed = std::make_shared<Allocation>(*current);
  Allocation::Grants grants = changed->grants.value_or(Allocation::Grants{});
  grants.readers[device] = rights != Rights::None;
  grants.writers[device] = rights == Rights::ReadWrite;
  changed->grants = grants;
  changed->is_barred = grants.readers.none();
  changed->read_only = grants.readers.any() && grants.writers.none();
  return current = std::move(changed);
}

void Memory::set_peer_access(unsigned owner, bool has_access) {
  const std::unique_lock lock(space_->mutex);
  peers_[owner] = has_access;
}

bool Memory::has_peer_access(unsigned owner) const {
  const std::shared_lock lock(space_->mutex);
  return peers_[owner];
}

void Memory::share(const Allocation& allocation, const SharedFile& file) {
  // Runs of zeros are left out, so that they still cost no pages.
  constexpr uint64_t kRunBytes = 64 << 10;
  for (uint64_t done = 0; done < allocation.padded_size; done += kRunBytes) {
    const std::byte* run = allocation.host + done;
    const uint64_t bytes = std::min(kRunBytes, allocation.padded_size - done);
    if (run[0] != std::byte{0} || std::memcmp(run, run + 1, bytes - 1) != 0)
      file.write(done, run, bytes);
  }
  if (mmap(allocation.host, allocation.padded_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
           file.descriptor(), 0) == MAP_FAILED)
    fail("cannot share device memory: {}", std::strerror(errno));
  allocation.is_shared = true;
}

AllocationRef Memory::adopt(const SharedFile& file, Bytes size, unsigned owner, std::string label) {
  const uint64_t padded = round_up(size.count(), kPadding);
  return place({.size = size.count(),
                .padded_size = padded,
                .guard = guard_for(MemoryKind::Device),
                .device = owner,
                .is_shared = true,
                .is_adopted = true,
                .label = std::move(label),
                .backing = file.map(padded)});
}

int Memory::file_of(const PhysicalMemory& memory) { return memory.file.get(); }

std::shared_ptr<PhysicalMemory> Memory::adopt_physical(int file, Bytes size, unsigned owner) {
  const std::unique_lock lock(space_->mutex);
  return std::make_shared<PhysicalMemory>(Descriptor(file), size.count(),
                                          take_physical(size.count()), owner);
}

}  // namespace warpglass::exec
