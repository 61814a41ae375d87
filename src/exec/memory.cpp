// Allocating and freeing, and the count of what is used.

#include "exec/memory.h"

#include <execinfo.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "exec/address_space.h"
#include "support/error.h"
#include "support/python_line.h"

namespace warpglass::exec {
namespace {

constexpr uint64_t kHeapGranule = 16;
/// Guards are wide while they are cheap: host ones take a mapping each, of which there are few.
constexpr uint64_t kNarrowGuard = 2048;
constexpr uint64_t kHostGuard = 256ULL << 10;
constexpr size_t kMostWideGuards = 65536;
constexpr size_t kMostHostGuards = 4096;
constexpr uint64_t kSmallestMapping = 64ULL << 10;
/// Huge pages make sweeps faster, but would make a vast and sparsely used allocation expensive.
constexpr uint64_t kLargestOnHugePages = 1ULL << 30;
constexpr size_t kRememberedFrees = 4096;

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

}  // namespace

CallStack current_call_stack() {
  CallStack frames(40);
  frames.resize(backtrace(const_cast<void**>(frames.data()), static_cast<int>(frames.size())));
  if (const PythonLine* line = current_python_line()) frames.push_back(line);
  return frames;
}

void Memory::record_call_stacks() { space_->records_call_stacks = true; }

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
