#include "exec/memory.h"

#include <execinfo.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "exec/address_space.h"
#include "support/error.h"
#include "support/python_line.h"

namespace warpglass::exec {
namespace {

/// Asking for the same place every time makes addresses in messages repeat from run to run.
constexpr uint64_t kPreferredBase = 0x7000'0000'0000;
constexpr uint64_t kLargestSpan = 1ULL << 42;
/// What a ThreadSanitizer leaves is enough for two of these: the span and its mirror.
constexpr uint64_t kRoomySpan = 1ULL << 38;
constexpr uint64_t kSmallestSpan = 1ULL << 30;

constexpr uint64_t kAlignment = 512;
constexpr uint64_t kHeapGranule = 16;
constexpr uint64_t kLargePage = 2ULL << 20;
/// Unused addresses after each allocation, so that running off its end is a fault.
constexpr uint64_t kGuardBytes = 4096;
/// Guards are wide while they are cheap: host ones take a mapping each, of which there are few.
constexpr uint64_t kNarrowGuard = 2048;
constexpr uint64_t kHostGuard = 256ULL << 10;
constexpr size_t kMostWideGuards = 65536;
constexpr size_t kMostHostGuards = 4096;
constexpr uint64_t kSmallestMapping = 64ULL << 10;
/// Huge pages make sweeps faster, but would make a vast and sparsely used allocation expensive.
constexpr uint64_t kLargestOnHugePages = 1ULL << 30;
constexpr size_t kRememberedFrees = 4096;

void* map_anonymous(void* where, uint64_t bytes, int protection, int flags = 0) {
  void* start =
      mmap(where, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
  return start == MAP_FAILED ? nullptr : start;
}

std::shared_ptr<void> map_zeros(uint64_t bytes, int protection = PROT_READ | PROT_WRITE) {
  void* start = map_anonymous(nullptr, bytes, protection);
  if (start == nullptr) return nullptr;
  return {start, [bytes](void* mapping) { munmap(mapping, bytes); }};
}

std::shared_ptr<void> allocate_zeros(uint64_t bytes, uint64_t guard, bool has_whole_pages) {
  if (!has_whole_pages) {
    bytes = round_up(bytes, kAlignment);
    void* start = std::aligned_alloc(kAlignment, bytes);
    if (start == nullptr) return nullptr;
    return {std::memset(start, 0, bytes), std::free};
  }
  std::shared_ptr<void> mapping = map_zeros(bytes + 2 * guard);
  if (!mapping) return nullptr;
  void* start = static_cast<std::byte*>(mapping.get()) + guard;
  if (bytes >= 2 * kLargePage && bytes <= kLargestOnHugePages) madvise(start, bytes, MADV_HUGEPAGE);
  return {mapping, start};
}

uint64_t alignment_for(uint64_t bytes) { return bytes >= kLargePage / 2 ? kLargePage : kAlignment; }

std::string describe_allocation(const Allocation& allocation) {
  return fmt::format("a {}-byte allocation ({}) at {:#x}", allocation.size, allocation.label,
                     allocation.address);
}

}  // namespace

CallStack current_call_stack() {
  CallStack frames(40);
  frames.resize(backtrace(const_cast<void**>(frames.data()), static_cast<int>(frames.size())));
  if (const PythonLine* line = current_python_line()) frames.push_back(line);
  return frames;
}

/// What a mapping keeps alive.
struct Memory::Mapping {
  std::shared_ptr<void> mirror;
  std::shared_ptr<PhysicalMemory> memory;
  uint64_t offset = 0;
};

Memory::Memory(Bytes capacity) : space_(std::make_shared<Space>()), capacity_(capacity) {
  for (span_ = kLargestSpan; span_ >= kSmallestSpan; span_ = std::min(span_ / 2, kRoomySpan)) {
    base_ = reinterpret_cast<uint64_t>(
        map_anonymous(reinterpret_cast<void*>(kPreferredBase), span_, PROT_NONE));
    if (base_ != 0) break;
  }
  if (base_ == 0) {
    fail("cannot reserve addresses for device memory: {}; raise `ulimit -v`", std::strerror(errno));
  }
  space_->reservation = {reinterpret_cast<void*>(base_),
                         [bytes = span_](void* start) { munmap(start, bytes); }};
  space_->next_address = base_ + kLargePage;
  space_->devices[device_] = this;
}

Memory::Memory(const Memory& sibling, unsigned device)
    : space_(sibling.space_),
      device_(device),
      capacity_(sibling.capacity_),
      base_(sibling.base_),
      span_(sibling.span_) {
  const std::unique_lock lock(space_->mutex);
  space_->devices.at(device_) = this;
}

Memory::~Memory() = default;

void Memory::record_call_stacks() { space_->records_call_stacks = true; }

/// Goes round the whole span before reusing an address, so that stale pointers keep faulting.
DeviceAddress Memory::take_addresses(uint64_t bytes, uint64_t alignment, uint64_t guard) {
  if (bytes > span_ || alignment > span_) return 0;
  const uint64_t length = guard + bytes + std::max(guard, kGuardBytes);
  const auto first_from = [&](DeviceAddress lowest) {
    return round_up(lowest + guard, alignment) - guard;
  };
  for (const DeviceAddress from : {space_->next_address, base_ + kLargePage}) {
    DeviceAddress start = first_from(from);
    auto next = space_->taken.upper_bound(from);
    if (next != space_->taken.begin()) --next;
    for (; next != space_->taken.end() && next->first < start + length; ++next) {
      start = std::max(start, first_from(next->first + next->second));
    }
    if (start + length > base_ + span_) continue;
    space_->taken[start] = length;
    space_->next_address = start + length;
    return start + guard;
  }
  return 0;
}

/// A range that is asked for by address may follow another with no guard between them.
bool Memory::take_addresses_at(DeviceAddress address, uint64_t bytes) {
  if (!is_device_address(address) || bytes > base_ + span_ - address) return false;
  const auto next = space_->taken.lower_bound(address);
  if (next != space_->taken.end() && next->first - address < bytes) return false;
  if (next != space_->taken.begin()) {
    const auto [start, length] = *std::prev(next);
    const auto reserved = space_->reservations.find(start);
    if (address - start < (reserved != space_->reservations.end() ? reserved->second : length))
      return false;
  }
  space_->taken[address] = bytes;
  return true;
}

uint64_t Memory::take_physical(uint64_t bytes) {
  const uint64_t start = round_up(next_physical_, alignment_for(bytes));
  next_physical_ = start + bytes;
  return start;
}

AllocationRef Memory::insert(Allocation allocation) {
  allocation.id = space_->next_id++;
  if (space_->records_call_stacks && allocation.kind != MemoryKind::Heap)
    allocation.made_by = current_call_stack();
  const DeviceAddress address = allocation.address;
  return space_->live[address] = std::make_shared<const Allocation>(std::move(allocation));
}

bool Memory::has_few_allocations() const {
  const std::shared_lock lock(space_->mutex);
  return space_->live.size() < kMostHostGuards;
}

uint64_t Memory::guard_for(MemoryKind kind) const {
  if (is_host_visible(kind)) return has_few_allocations() ? kHostGuard : 0;
  const std::shared_lock lock(space_->mutex);
  const bool is_roomy = span_ >= kRoomySpan && space_->live.size() < kMostWideGuards;
  return kind == MemoryKind::Device && is_roomy ? kLargePage : kNarrowGuard;
}

/// Gives addresses to an allocation that has its bytes, if there is room for it.
AllocationRef Memory::place(Allocation allocation) {
  const uint64_t bytes = allocation.padded_size;
  const MemoryKind kind = allocation.kind;
  const bool is_counted = kind == MemoryKind::Device && !allocation.is_adopted;
  const std::unique_lock lock(space_->mutex);
  if (is_counted && Bytes(bytes) > capacity_ - used_locked()) return nullptr;
  if (kind == MemoryKind::Heap && heap_used_ + Bytes(bytes) > heap_limit_) return nullptr;
  allocation.host = static_cast<std::byte*>(allocation.backing.get());
  allocation.address = is_host_visible(kind)
                           ? reinterpret_cast<DeviceAddress>(allocation.host)
                           : take_addresses(bytes, alignment_for(bytes), allocation.guard);
  if (allocation.address == 0) return nullptr;
  if (is_counted) used_ += Bytes(bytes);
  if (kind == MemoryKind::Heap) heap_used_ += Bytes(bytes);
  has_used_heap_ = has_used_heap_ || kind == MemoryKind::Heap;
  allocation.physical = take_physical(bytes);
  return insert(std::move(allocation));
}

AllocationRef Memory::allocate(Bytes size, MemoryKind kind, std::string label, bool read_only) {
  if (size.count() > span_) return nullptr;
  const uint64_t granule = kind == MemoryKind::Heap ? kHeapGranule : kPadding;
  const uint64_t padded = round_up(std::max<uint64_t>(size.count(), 1), granule);
  if (kind == MemoryKind::Heap && Bytes(padded) > heap_limit()) return nullptr;
  const uint64_t guard = guard_for(kind);
  const uint64_t host_guard = is_host_visible(kind) ? guard : 0;
  const bool has_whole_pages = padded >= kSmallestMapping || host_guard != 0 ||
                               (kind == MemoryKind::Device && has_few_allocations());
  std::shared_ptr<void> backing = allocate_zeros(padded, host_guard, has_whole_pages);
  if (!backing) return nullptr;
  return place({.size = size.count(),
                .padded_size = padded,
                .guard = guard,
                .kind = kind,
                .device = device_,
                .read_only = read_only,
                .has_whole_pages = has_whole_pages,
                .label = std::move(label),
                .backing = std::move(backing)});
}

AllocationRef Memory::recycle(const Allocation& freed, Bytes size, std::string label) {
  if (size.count() > freed.padded_size) return nullptr;
  return place({.size = size.count(),
                .padded_size = round_up(size.count(), kPadding),
                .guard = freed.guard,
                .kind = freed.kind,
                .device = device_,
                .has_whole_pages = freed.has_whole_pages,
                .is_shared = freed.is_shared,
                .label = std::move(label),
                .backing = freed.backing});
}

AllocationRef Memory::register_host(void* start, Bytes size, std::string label) {
  const auto address = reinterpret_cast<DeviceAddress>(start);
  const std::unique_lock lock(space_->mutex);
  if (is_device_address(address) || overlaps_locked(address, size.count())) return nullptr;
  return insert({.address = address,
                 .size = size.count(),
                 .padded_size = size.count(),
                 .host = static_cast<std::byte*>(start),
                 .physical = take_physical(size.count() + kAlignment) + address % kAlignment,
                 .kind = MemoryKind::Registered,
                 .device = device_,
                 .label = std::move(label)});
}

bool Memory::free(DeviceAddress address) {
  const std::unique_lock lock(space_->mutex);
  space_->live.insert(space_->suspended.extract(address));
  const auto found = space_->live.find(address);
  if (found == space_->live.end()) return false;
  Allocation remains = *found->second;
  space_->live.erase(found);
  Memory* const owner = space_->devices[remains.device];
  if (remains.kind == MemoryKind::Device && !remains.is_adopted)
    owner->used_ -= Bytes(remains.padded_size);
  if (remains.kind == MemoryKind::Heap) owner->heap_used_ -= Bytes(remains.padded_size);
  if (remains.kind == MemoryKind::Mapped) {
    // A kernel may still be running, so the host's bytes are replaced rather than taken away.
    map_anonymous(remains.host, remains.size, PROT_READ | PROT_WRITE, MAP_FIXED);
    map_anonymous(reinterpret_cast<void*>(address), remains.size, PROT_NONE, MAP_FIXED);
  } else {
    space_->taken.erase(address - remains.guard);
  }
  remember_freed(std::move(remains));
  return true;
}

void Memory::remember_freed(Allocation remains) {
  if (space_->records_call_stacks && remains.kind != MemoryKind::Heap)
    remains.freed_by = current_call_stack();
  remains.host = nullptr;
  remains.backing = remains.guard_backing = nullptr;
  space_->freed.push_front(std::make_shared<const Allocation>(std::move(remains)));
  if (space_->freed.size() > kRememberedFrees) space_->freed.pop_back();
}

void Memory::suspend(DeviceAddress address) {
  const std::unique_lock lock(space_->mutex);
  auto entry = space_->live.extract(address);
  if (!entry) return;
  remember_freed(*entry.mapped());
  space_->suspended.insert(std::move(entry));
}

void Memory::revive(DeviceAddress address) {
  const std::unique_lock lock(space_->mutex);
  space_->live.insert(space_->suspended.extract(address));
}

AllocationRef Memory::set_rights(DeviceAddress address, Rights rights) {
  const std::unique_lock lock(space_->mutex);
  AllocationRef& current = space_->live.at(address);
  auto changed = std::make_shared<Allocation>(*current);
  changed->read_only = rights == Rights::Read;
  changed->is_barred = rights == Rights::None;
  return current = std::move(changed);
}

bool Memory::set_aside(Bytes size) {
  const std::unique_lock lock(space_->mutex);
  if (size > capacity_ - used_locked()) return false;
  used_ += size;
  return true;
}

void Memory::give_back(Bytes size) {
  const std::unique_lock lock(space_->mutex);
  used_ -= size;
}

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

std::byte* Memory::guard_bytes(const Allocation& allocation, DeviceAddress address) {
  const auto offset = static_cast<int64_t>(address - allocation.address);
  if (is_host_visible(allocation.kind) || address - allocation.address < allocation.padded_size)
    return allocation.host + offset;
  const std::unique_lock lock(space_->mutex);
  if (!allocation.guard_backing) allocation.guard_backing = map_zeros(2 * allocation.guard);
  if (!allocation.guard_backing) fail("cannot map host memory: {}", std::strerror(errno));
  std::byte* middle = static_cast<std::byte*>(allocation.guard_backing.get()) + allocation.guard;
  return offset < 0 ? middle + offset : middle + (offset - allocation.padded_size);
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

Bytes Memory::used() const {
  const std::shared_lock lock(space_->mutex);
  return used_locked();
}

Bytes Memory::used_locked() const {
  Bytes total = used_;
  for (const auto& known : physical_) {
    if (const auto memory = known.lock()) total += Bytes(memory->size);
  }
  return std::min(total, capacity_);
}

Bytes Memory::heap_limit() const {
  const std::shared_lock lock(space_->mutex);
  return heap_limit_;
}

void Memory::set_heap_limit(Bytes limit) {
  const std::unique_lock lock(space_->mutex);
  heap_limit_ = limit;
}

bool Memory::has_used_heap() const {
  const std::shared_lock lock(space_->mutex);
  return has_used_heap_;
}

void Memory::reset_heap() {
  for (const AllocationRef& allocation : allocations()) {
    if (allocation->kind == MemoryKind::Heap && allocation->device == device_)
      free(allocation->address);
  }
  const std::unique_lock lock(space_->mutex);
  heap_limit_ = kDefaultHeapLimit;
  has_used_heap_ = false;
}

}  // namespace warpglass::exec
