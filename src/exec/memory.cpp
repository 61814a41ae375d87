#include "exec/memory.h"

#include <execinfo.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "support/error.h"
#include "support/python_line.h"

namespace warpglass::exec {
namespace {

/// Asking for the same place every time makes addresses in messages repeat from run to run.
constexpr uint64_t kPreferredBase = 0x7000'0000'0000;
constexpr uint64_t kLargestSpan = 1ULL << 42;
constexpr uint64_t kSmallestSpan = 1ULL << 30;

constexpr uint64_t kAlignment = 512;
constexpr uint64_t kPadding = 256;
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

std::shared_ptr<void> allocate_zeros(uint64_t bytes, uint64_t guard) {
  if (bytes < kSmallestMapping && guard == 0) {
    bytes = round_up(bytes, kAlignment);
    void* start = std::aligned_alloc(kAlignment, bytes);
    if (start == nullptr) return nullptr;
    return {std::memset(start, 0, bytes), std::free};
  }
  const std::shared_ptr<void> mapping = map_zeros(bytes + 2 * guard);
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

class PhysicalMemory {
 public:
  PhysicalMemory(int file, uint64_t size, uint64_t physical)
      : file(file), size(size), physical(physical) {}
  ~PhysicalMemory() { close(file); }
  PhysicalMemory(const PhysicalMemory&) = delete;
  PhysicalMemory& operator=(const PhysicalMemory&) = delete;

  const int file;
  const uint64_t size;
  const uint64_t physical;
};

/// What a mapping keeps alive.
struct Memory::Mapping {
  std::shared_ptr<void> mirror;
  std::shared_ptr<PhysicalMemory> memory;
  uint64_t offset = 0;
};

Memory::Memory(Bytes capacity) : capacity_(capacity) {
  for (span_ = kLargestSpan; span_ >= kSmallestSpan; span_ /= 2) {
    base_ = reinterpret_cast<uint64_t>(
        map_anonymous(reinterpret_cast<void*>(kPreferredBase), span_, PROT_NONE));
    if (base_ != 0) break;
  }
  if (base_ == 0) {
    fail("cannot reserve addresses for device memory: {}; raise `ulimit -v`", std::strerror(errno));
  }
  next_address_ = base_ + kLargePage;
}

Memory::~Memory() { munmap(reinterpret_cast<void*>(base_), span_); }

/// Goes round the whole span before reusing an address, so that stale pointers keep faulting.
DeviceAddress Memory::take_addresses(uint64_t bytes, uint64_t alignment, uint64_t guard) {
  if (bytes > span_ || alignment > span_) return 0;
  const uint64_t length = guard + bytes + std::max(guard, kGuardBytes);
  const auto first_from = [&](DeviceAddress lowest) {
    return round_up(lowest + guard, alignment) - guard;
  };
  for (const DeviceAddress from : {next_address_, base_ + kLargePage}) {
    DeviceAddress start = first_from(from);
    auto next = taken_.upper_bound(from);
    if (next != taken_.begin()) --next;
    for (; next != taken_.end() && next->first < start + length; ++next) {
      start = std::max(start, first_from(next->first + next->second));
    }
    if (start + length > base_ + span_) continue;
    taken_[start] = length;
    next_address_ = start + length;
    return start + guard;
  }
  return 0;
}

/// A range that is asked for by address may follow another with no guard between them.
bool Memory::take_addresses_at(DeviceAddress address, uint64_t bytes) {
  if (!is_device_address(address) || bytes > base_ + span_ - address) return false;
  const auto next = taken_.lower_bound(address);
  if (next != taken_.end() && next->first - address < bytes) return false;
  if (next != taken_.begin()) {
    const auto [start, length] = *std::prev(next);
    const auto reserved = reservations_.find(start);
    if (address - start < (reserved != reservations_.end() ? reserved->second : length))
      return false;
  }
  taken_[address] = bytes;
  return true;
}

uint64_t Memory::take_physical(uint64_t bytes) {
  const uint64_t start = round_up(next_physical_, alignment_for(bytes));
  next_physical_ = start + bytes;
  return start;
}

AllocationRef Memory::insert(Allocation allocation) {
  allocation.id = next_id_++;
  if (records_call_stacks_ && allocation.kind != MemoryKind::Heap)
    allocation.made_by = current_call_stack();
  const DeviceAddress address = allocation.address;
  return live_[address] = std::make_shared<const Allocation>(std::move(allocation));
}

uint64_t Memory::guard_for(MemoryKind kind) const {
  const std::shared_lock lock(mutex_);
  if (is_host_visible(kind)) return live_.size() < kMostHostGuards ? kHostGuard : 0;
  const bool is_roomy = span_ == kLargestSpan && live_.size() < kMostWideGuards;
  return kind == MemoryKind::Device && is_roomy ? kLargePage : kNarrowGuard;
}

/// Gives addresses to an allocation that has its bytes, if there is room for it.
AllocationRef Memory::place(Allocation allocation) {
  const uint64_t bytes = allocation.padded_size;
  const MemoryKind kind = allocation.kind;
  const std::unique_lock lock(mutex_);
  if (kind == MemoryKind::Device && Bytes(bytes) > capacity_ - used_locked()) return nullptr;
  if (kind == MemoryKind::Heap && heap_used_ + Bytes(bytes) > heap_limit_) return nullptr;
  allocation.host = static_cast<std::byte*>(allocation.backing.get());
  allocation.address = is_host_visible(kind)
                           ? reinterpret_cast<DeviceAddress>(allocation.host)
                           : take_addresses(bytes, alignment_for(bytes), allocation.guard);
  if (allocation.address == 0) return nullptr;
  if (kind == MemoryKind::Device) used_ += Bytes(bytes);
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
  std::shared_ptr<void> backing = allocate_zeros(padded, is_host_visible(kind) ? guard : 0);
  if (!backing) return nullptr;
  return place({.size = size.count(),
                .padded_size = padded,
                .guard = guard,
                .kind = kind,
                .read_only = read_only,
                .label = std::move(label),
                .backing = std::move(backing)});
}

AllocationRef Memory::recycle(const Allocation& freed, Bytes size, std::string label) {
  if (size.count() > freed.padded_size) return nullptr;
  return place({.size = size.count(),
                .padded_size = round_up(size.count(), kPadding),
                .guard = freed.guard,
                .kind = freed.kind,
                .label = std::move(label),
                .backing = freed.backing});
}

AllocationRef Memory::register_host(void* start, Bytes size, std::string label) {
  const auto address = reinterpret_cast<DeviceAddress>(start);
  const std::unique_lock lock(mutex_);
  if (is_device_address(address) || overlaps_locked(address, size.count())) return nullptr;
  return insert({.address = address,
                 .size = size.count(),
                 .padded_size = size.count(),
                 .host = static_cast<std::byte*>(start),
                 .physical = take_physical(size.count() + kAlignment) + address % kAlignment,
                 .kind = MemoryKind::Registered,
                 .label = std::move(label)});
}

bool Memory::free(DeviceAddress address) {
  const std::unique_lock lock(mutex_);
  live_.insert(suspended_.extract(address));
  const auto found = live_.find(address);
  if (found == live_.end()) return false;
  Allocation remains = *found->second;
  live_.erase(found);
  if (remains.kind == MemoryKind::Device) used_ -= Bytes(remains.padded_size);
  if (remains.kind == MemoryKind::Heap) heap_used_ -= Bytes(remains.padded_size);
  if (remains.kind == MemoryKind::Mapped) {
    // A kernel may still be running, so the host's bytes are replaced rather than taken away.
    map_anonymous(remains.host, remains.size, PROT_READ | PROT_WRITE, MAP_FIXED);
    map_anonymous(reinterpret_cast<void*>(address), remains.size, PROT_NONE, MAP_FIXED);
  } else {
    taken_.erase(address - remains.guard);
  }
  remember_freed(std::move(remains));
  return true;
}

void Memory::remember_freed(Allocation remains) {
  if (records_call_stacks_ && remains.kind != MemoryKind::Heap)
    remains.freed_by = current_call_stack();
  remains.host = nullptr;
  remains.backing = remains.guard_backing = nullptr;
  freed_.push_front(std::make_shared<const Allocation>(std::move(remains)));
  if (freed_.size() > kRememberedFrees) freed_.pop_back();
}

void Memory::suspend(DeviceAddress address) {
  const std::unique_lock lock(mutex_);
  auto entry = live_.extract(address);
  if (!entry) return;
  remember_freed(*entry.mapped());
  suspended_.insert(std::move(entry));
}

void Memory::revive(DeviceAddress address) {
  const std::unique_lock lock(mutex_);
  live_.insert(suspended_.extract(address));
}

AllocationRef Memory::set_rights(DeviceAddress address, Rights rights) {
  const std::unique_lock lock(mutex_);
  AllocationRef& current = live_.at(address);
  auto changed = std::make_shared<Allocation>(*current);
  changed->read_only = rights == Rights::Read;
  changed->is_barred = rights == Rights::None;
  return current = std::move(changed);
}

bool Memory::set_aside(Bytes size) {
  const std::unique_lock lock(mutex_);
  if (size > capacity_ - used_locked()) return false;
  used_ += size;
  return true;
}

void Memory::give_back(Bytes size) {
  const std::unique_lock lock(mutex_);
  used_ -= size;
}

DeviceAddress Memory::reserve_range(Bytes size, Bytes alignment, DeviceAddress wanted) {
  const uint64_t boundary = std::max(alignment.count(), kLargePage);
  const std::unique_lock lock(mutex_);
  if (!mirror_) mirror_ = map_zeros(span_, PROT_NONE);
  if (!mirror_) return 0;
  const bool is_granted = wanted % boundary == 0 && take_addresses_at(wanted, size.count());
  const DeviceAddress address = is_granted ? wanted : take_addresses(size.count(), boundary);
  if (address != 0) reservations_[address] = size.count();
  return address;
}

bool Memory::release_range(DeviceAddress address) {
  const std::unique_lock lock(mutex_);
  const auto found = reservations_.find(address);
  if (found == reservations_.end() || overlaps_locked(address, found->second)) return false;
  reservations_.erase(found);
  taken_.erase(address);
  return true;
}

std::shared_ptr<PhysicalMemory> Memory::create_physical(Bytes size, bool is_on_host) {
  if (!is_on_host && size > capacity_ - used()) return nullptr;
  const int file = memfd_create("warpglass", MFD_CLOEXEC);
  if (file < 0) return nullptr;
  const std::unique_lock lock(mutex_);
  auto memory = std::make_shared<PhysicalMemory>(file, size.count(), take_physical(size.count()));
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
  const std::unique_lock lock(mutex_);
  auto next = reservations_.upper_bound(address);
  if (next == reservations_.begin()) return nullptr;
  DeviceAddress reserved_end = std::prev(next)->first + std::prev(next)->second;
  for (; next != reservations_.end() && next->first == reserved_end; ++next)
    reserved_end += next->second;
  if (address + bytes > reserved_end || overlaps_locked(address, bytes)) return nullptr;

  std::byte* host = static_cast<std::byte*>(mirror_.get()) + (address - base_);
  if (mmap(host, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, memory->file,
           static_cast<off_t>(offset.count())) == MAP_FAILED) {
    return nullptr;
  }
  const uint64_t physical = memory->physical + offset.count();
  return insert({.address = address,
                 .size = bytes,
                 .padded_size = bytes,
                 .host = host,
                 .physical = physical,
                 .kind = MemoryKind::Mapped,
                 .label = "mapped memory",
                 .backing = std::make_shared<Mapping>(mirror_, std::move(memory), offset.count())});
}

void Memory::set_host_rights(DeviceAddress address, Rights rights) {
  const std::shared_lock lock(mutex_);
  const Allocation& allocation = *live_.at(address);
  const auto& mapping = *static_cast<const Mapping*>(allocation.backing.get());
  const int protection =
      (rights != Rights::None ? PROT_READ : 0) | (rights == Rights::ReadWrite ? PROT_WRITE : 0);
  if (mmap(reinterpret_cast<void*>(address), allocation.size, protection, MAP_SHARED | MAP_FIXED,
           mapping.memory->file, static_cast<off_t>(mapping.offset)) == MAP_FAILED) {
    fail("cannot map memory for the host: {}", std::strerror(errno));
  }
}

AllocationRef Memory::find_locked(DeviceAddress address) const {
  const auto after = live_.upper_bound(address);
  if (after == live_.begin()) return nullptr;
  const AllocationRef& candidate = std::prev(after)->second;
  return address - candidate->address < candidate->padded_size ? candidate : nullptr;
}

bool Memory::overlaps_locked(DeviceAddress address, uint64_t bytes) const {
  const auto next = live_.lower_bound(address);
  return find_locked(address) || (next != live_.end() && next->first - address < bytes);
}

AllocationRef Memory::find(DeviceAddress address) const {
  AllocationRef found = find_even_if_barred(address);
  return found && found->is_barred ? nullptr : found;
}

AllocationRef Memory::find_even_if_barred(DeviceAddress address) const {
  const std::shared_lock lock(mutex_);
  return find_locked(address);
}

AllocationRef Memory::find_beside(DeviceAddress address) const {
  const std::shared_lock lock(mutex_);
  const auto after = live_.upper_bound(address);
  if (after != live_.end() && after->first - address <= after->second->guard)
    return after->second->is_barred ? nullptr : after->second;
  if (after == live_.begin()) return nullptr;
  const AllocationRef& before = std::prev(after)->second;
  const uint64_t offset = address - before->address;
  const bool is_beside = offset >= before->size && offset < before->padded_size + before->guard;
  return is_beside && !before->is_barred ? before : nullptr;
}

std::byte* Memory::guard_bytes(const Allocation& allocation, DeviceAddress address) {
  const auto offset = static_cast<int64_t>(address - allocation.address);
  if (is_host_visible(allocation.kind) || address - allocation.address < allocation.padded_size)
    return allocation.host + offset;
  const std::unique_lock lock(mutex_);
  if (!allocation.guard_backing) allocation.guard_backing = map_zeros(2 * allocation.guard);
  if (!allocation.guard_backing) fail("cannot map host memory: {}", std::strerror(errno));
  std::byte* middle = static_cast<std::byte*>(allocation.guard_backing.get()) + allocation.guard;
  return offset < 0 ? middle + offset : middle + (offset - allocation.padded_size);
}

AllocationRef Memory::find_freed(DeviceAddress address) const {
  const std::shared_lock lock(mutex_);
  for (const AllocationRef& freed : freed_) {
    if (address - freed->address < freed->padded_size) return freed;
  }
  return nullptr;
}

std::byte* Memory::host_pointer(DeviceAddress address, uint64_t bytes) const {
  const std::shared_lock lock(mutex_);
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
  const std::shared_lock lock(mutex_);
  for (AllocationRef next = find_locked(address); next;) {
    if (next->read_only) return true;
    const DeviceAddress end = next->address + next->padded_size;
    next = end - address < bytes ? find_locked(end) : nullptr;
  }
  return false;
}

std::vector<AllocationRef> Memory::allocations() const {
  const std::shared_lock lock(mutex_);
  std::vector<AllocationRef> all;
  all.reserve(live_.size());
  for (const auto& [address, allocation] : live_) all.push_back(allocation);
  return all;
}

std::string Memory::describe(DeviceAddress address) const {
  constexpr uint64_t kNullPage = 1ULL << 20;
  constexpr uint64_t kNearby = 1ULL << 32;
  if (address < kNullPage) return "through a null pointer";
  if (const AllocationRef freed = find_even_if_barred(address) ? nullptr : find_freed(address)) {
    return fmt::format("inside {} that was freed", describe_allocation(*freed));
  }
  const std::shared_lock lock(mutex_);
  const auto after = live_.upper_bound(address);
  const uint64_t distance_to_next = after == live_.end() ? kNearby : after->first - address;
  // Near a host buffer, but not within its guard, a stray address is more likely plain host memory.
  const uint64_t reach = is_device_address(address) ? kNearby : kGuardBytes;
  if (after != live_.begin()) {
    const Allocation& before = *std::prev(after)->second;
    const uint64_t offset = address - before.address;
    if (offset < before.size) {
      const char* limit = before.is_barred   ? " to which the device has no access rights"
                          : before.read_only ? " that is read-only"
                                             : "";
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
  const std::shared_lock lock(mutex_);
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
  const std::shared_lock lock(mutex_);
  return heap_limit_;
}

void Memory::set_heap_limit(Bytes limit) {
  const std::unique_lock lock(mutex_);
  heap_limit_ = limit;
}

bool Memory::has_used_heap() const {
  const std::shared_lock lock(mutex_);
  return has_used_heap_;
}

void Memory::reset_heap() {
  for (const AllocationRef& allocation : allocations()) {
    if (allocation->kind == MemoryKind::Heap) free(allocation->address);
  }
  const std::unique_lock lock(mutex_);
  heap_limit_ = kDefaultHeapLimit;
  has_used_heap_ = false;
}

}  // namespace warpglass::exec
