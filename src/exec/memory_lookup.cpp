// What lies at an address, and how messages say so.

#include <fmt/core.h>

#include <mutex>

#include "exec/address_space.h"

namespace warpglass::exec {
namespace {

std::string describe_allocation(const Allocation& allocation) {
  return fmt::format("a {}-byte allocation ({}) at {:#x}", allocation.size, allocation.label,
                     allocation.address);
}

}  // namespace

AllocationRef Memory::find_locked(DeviceAddress address) const {
  const auto after = space_->live.upper_bound(address);
  if (after == space_->live.begin()) return nullptr;
  const AllocationRef& candidate = std::prev(after)->second;
  return address - candidate->address < candidate->padded_size ? candidate : nullptr;
}

bool Memory::overlaps_locked(DeviceAddress address, uint64_t bytes) const {
  const auto next = space_->live.lower_bound(address);
  return find_locked(address) || (next != space_->live.end() && next->first - address < bytes);
}

AllocationRef Memory::find(DeviceAddress address) const {
  const std::shared_lock lock(space_->mutex);
  AllocationRef found = find_locked(address);
  const Rights rights = found ? rights_locked(*found) : Rights::None;
  if (rights == Rights::None) return nullptr;
  if (rights == Rights::ReadWrite || found->read_only) return found;
  auto as_seen = std::make_shared<Allocation>(*found);
  as_seen->read_only = true;
  return as_seen;
}

AllocationRef Memory::find_on_any_device(DeviceAddress address) const {
  AllocationRef found = find_even_if_barred(address);
  return found && found->is_barred ? nullptr : found;
}

AllocationRef Memory::find_even_if_barred(DeviceAddress address) const {
  const std::shared_lock lock(space_->mutex);
  return find_locked(address);
}

AllocationRef Memory::find_beside(DeviceAddress address) const {
  const std::shared_lock lock(space_->mutex);
  const auto after = space_->live.upper_bound(address);
  if (after != space_->live.end() && after->first - address <= after->second->guard)
    return rights_locked(*after->second) == Rights::None ? nullptr : after->second;
  if (after == space_->live.begin()) return nullptr;
  const AllocationRef& before = std::prev(after)->second;
  const uint64_t offset = address - before->address;
  const bool is_beside = offset >= before->size && offset < before->padded_size + before->guard;
  return is_beside && rights_locked(*before) != Rights::None ? before : nullptr;
}

AllocationRef Memory::find_freed(DeviceAddress address) const {
  const std::shared_lock lock(space_->mutex);
  for (const AllocationRef& freed : space_->freed) {
    if (address - freed->address < freed->padded_size) return freed;
  }
  return nullptr;
}

std::byte* Memory::host_pointer(DeviceAddress address, uint64_t bytes) const {
  const std::shared_lock lock(space_->mutex);
  const AllocationRef first = find_locked(address);
  if (!first || first->is_barred || address + bytes < address) return nullptr;
  for (AllocationRef last = first; address + bytes > last->address + last->size;) {
    if (last->kind != MemoryKind::Mapped) return nullptr;
    last = find_locked(last->address + last->size);
    if (!last || last->is_barred || last->kind != MemoryKind::Mapped) return nullptr;
  }
  return first->host + (address - first->address);
}

bool Memory::forbids_stores(DeviceAddress address, uint64_t bytes) const {
  const std::shared_lock lock(space_->mutex);
  for (AllocationRef next = find_locked(address); next;) {
    if (next->read_only) return true;
    const DeviceAddress end = next->address + next->padded_size;
    next = end - address < bytes ? find_locked(end) : nullptr;
  }
  return false;
}

std::vector<AllocationRef> Memory::allocations() const {
  const std::shared_lock lock(space_->mutex);
  std::vector<AllocationRef> all;
  all.reserve(space_->live.size());
  for (const auto& [address, allocation] : space_->live) all.push_back(allocation);
  return all;
}

std::string Memory::describe(DeviceAddress address) const {
  constexpr uint64_t kNullPage = 1ULL << 20;
  constexpr uint64_t kNearby = 1ULL << 32;
  if (address < kNullPage) return "through a null pointer";
  if (const AllocationRef freed = find_even_if_barred(address) ? nullptr : find_freed(address)) {
    return fmt::format("inside {} that was freed", describe_allocation(*freed));
  }
  const std::shared_lock lock(space_->mutex);
  const auto after = space_->live.upper_bound(address);
  const uint64_t distance_to_next = after == space_->live.end() ? kNearby : after->first - address;
  // Near a host buffer, but not within its guard, a stray address is more likely plain host memory.
  const uint64_t reach = is_device_address(address) ? kNearby : kGuardBytes;
  if (after != space_->live.begin()) {
    const Allocation& before = *std::prev(after)->second;
    const uint64_t offset = address - before.address;
    if (offset < before.size) {
      const Rights rights = rights_locked(before);
      std::string limit = rights == Rights::Read ? " that is read-only" : "";
      if (before.is_barred) {
        limit = " to which the device has no access rights";
      } else if (rights == Rights::None) {
        limit = fmt::format(" on device {}, to which device {} has no {}", before.device, device_,
                            before.grants ? "access rights" : "peer access");
      }
      return fmt::format("{} bytes into {}{}", offset, describe_allocation(before), limit);
    }
    if (offset - before.size < std::min(distance_to_next, reach)) {
      return fmt::format("{} bytes past the end of {}", offset - before.size,
                         describe_allocation(before));
    }
  }
  if (distance_to_next < reach) {
    return fmt::format("{} bytes before {}", distance_to_next, describe_allocation(*after->second));
  }
  return is_device_address(address) ? "outside every allocation"
                                    : "not in device memory (is it a host pointer?)";
}

}  // namespace warpglass::exec
