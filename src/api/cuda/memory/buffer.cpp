#include "api/cuda/memory/buffer.h"

#include <fmt/core.h>

#include <cstring>

#include "api/cuda/memory/array.h"
#include "api/cuda/memory/managed.h"
#include "api/cuda/memory/peak.h"
#include "api/cuda/memory/pool.h"

namespace warpglass::api {

using exec::MemoryKind;

/// A GPU hands memory out in large pages, which small allocations share. Programs see that in the
/// memory that is free, and in the bytes that a freed allocation leaves to the next of its size.
struct Page : std::enable_shared_from_this<Page> {
  static constexpr uint64_t kBytes = 2 << 20;

  unsigned device = 0;
  MemoryKind kind = MemoryKind::Device;
  uint64_t id = 0;
  uint64_t room = 0;
  Bytes set_aside;  ///< The room, as the device counts it.
  std::deque<exec::AllocationRef> freed;
};

namespace {

exec::Memory& memory() { return the_device().memory(); }

std::map<CUdeviceptr, std::shared_ptr<Buffer>>& buffers() {
  static auto& by_address = *new std::map<CUdeviceptr, std::shared_ptr<Buffer>>;
  return by_address;
}

/// By the allocation's id.
std::map<uint64_t, bool>& waiting_choices() {
  static auto& choices = *new std::map<uint64_t, bool>;
  return choices;
}

/// The pages that small allocations may join, by device, kind, room and id.
std::map<std::tuple<unsigned, MemoryKind, uint64_t, uint64_t>, Page*>& shared_pages() {
  static auto& pages = *new std::map<std::tuple<unsigned, MemoryKind, uint64_t, uint64_t>, Page*>;
  return pages;
}

/// A page with no room is in no list and is counted nowhere.
void set_room(Page& page, uint64_t room, bool is_shared) {
  shared_pages().erase({page.device, page.kind, page.room, page.id});
  page.room = room;
  if (is_shared && room > 0) shared_pages()[{page.device, page.kind, room, page.id}] = &page;
  exec::Memory& owner = device_at(page.device).memory();
  owner.give_back(std::exchange(page.set_aside, Bytes()));
  if (page.kind == MemoryKind::Device && owner.set_aside(Bytes(room))) page.set_aside = Bytes(room);
}

exec::AllocationRef allocate(size_t bytes, MemoryKind kind) {
  auto allocation = memory().allocate(Bytes(bytes), kind, current_call().name);
  if (allocation == nullptr) {
    trim_all_pools();
    allocation = memory().allocate(Bytes(bytes), kind, current_call().name);
  }
  return allocation;
}

exec::AllocationRef allocate_in(Page& page, size_t bytes) {
  const auto same = std::find_if(page.freed.rbegin(), page.freed.rend(),
                                 [&](const auto& freed) { return freed->size == bytes; });
  if (same == page.freed.rend()) return allocate(bytes, page.kind);
  const exec::AllocationRef freed = std::move(*same);
  page.freed.erase(std::prev(same.base()));
  if (page.kind == MemoryKind::Device)
    return memory().recycle(*freed, Bytes(bytes), current_call().name);
  // Memory that the host sees gets new addresses, so that a stale pointer is still caught.
  auto allocation = allocate(bytes, page.kind);
  if (allocation != nullptr) std::memcpy(allocation->host, freed->host, bytes);
  return allocation;
}

void leave_page(Page& page, exec::AllocationRef allocation, bool is_last) {
  constexpr size_t kMostFreed = 16;
  if (is_last) return set_room(page, 0, false);
  set_room(page, page.room + allocation->padded_size, true);
  page.freed.push_back(std::move(allocation));
  uint64_t kept = 0;
  for (const auto& freed : page.freed) kept += freed->padded_size;
  for (; page.freed.size() > kMostFreed || kept > page.room; page.freed.pop_front())
    kept -= page.freed.front()->padded_size;
}

}  // namespace

Buffer::Buffer(exec::AllocationRef allocation, unsigned flags)
    : allocation(std::move(allocation)), flags(flags) {}

Buffer::~Buffer() {
  memory().free(allocation->address);
  forget_advice(*allocation);
  waiting_choices().erase(allocation->id);
  if (pool != nullptr) pool->note_gone(*this);
  if (page != nullptr) leave_page(*page, allocation, page.use_count() == 1);
}

std::shared_ptr<Buffer> make_buffer(size_t bytes, MemoryKind kind, unsigned flags) {
  constexpr uint64_t kGranule = 256;
  static uint64_t pages_made = 0;
  const bool is_small = bytes < Page::kBytes;
  const unsigned device = selected_device();
  const auto roomy = shared_pages().lower_bound({device, kind, round_up(bytes, kGranule), 0});
  const bool joins = is_small && roomy != shared_pages().end() && roomy->second->kind == kind &&
                     roomy->second->device == device;
  const auto page = joins ? roomy->second->shared_from_this() : std::make_shared<Page>();
  if (!joins) std::tie(page->device, page->kind, page->id) = std::tuple(device, kind, ++pages_made);

  memory().give_back(std::exchange(page->set_aside, Bytes()));
  auto allocation = allocate_in(*page, bytes);
  require(allocation != nullptr, CUDA_ERROR_OUT_OF_MEMORY);
  const uint64_t taken = allocation->padded_size;
  set_room(*page, (joins ? page->room : round_up(taken, Page::kBytes)) - taken, is_small);
  auto buffer = std::make_shared<Buffer>(std::move(allocation), flags);
  buffer->page = page;
  note_memory_use();
  return buffer;
}

CUdeviceptr add_buffer(const std::shared_ptr<Buffer>& buffer) {
  return buffers().emplace(buffer->allocation->address, buffer).first->first;
}

std::shared_ptr<Buffer> take_buffer(CUdeviceptr address) {
  auto entry = buffers().extract(address);
  if (!entry) return nullptr;
  if (entry.mapped()->pool != nullptr) entry.mapped()->pool->note_freed(*entry.mapped());
  return std::move(entry.mapped());
}

Buffer* find_buffer(CUdeviceptr address) {
  const auto after = buffers().upper_bound(address);
  if (after == buffers().begin()) return nullptr;
  Buffer& buffer = *std::prev(after)->second;
  return buffer.allocation->contains(address, 1) ? &buffer : nullptr;
}

void free_buffers_of(const Context& context) {
  destroy_image_objects_of(context);
  destroy_arrays_of(context);
  std::erase_if(buffers(), [&](const auto& entry) { return entry.second->context == &context; });
}

void refuse_to_free(CUdeviceptr address) {
  refuse_pointer(address, fmt::format("{} cannot free {:#x}, {}", current_call().name, address,
                                      describe_address(address)));
}

void require_freeable(CUdeviceptr address) {
  const auto found = buffers().find(address);
  if (found == buffers().end()) refuse_to_free(address);
  const MemoryKind kind = found->second->allocation->kind;
  if (kind != MemoryKind::Device && kind != MemoryKind::Managed && found->second->pool == nullptr)
    refuse_to_free(address);
  if (found->second->allocation->is_adopted && found->second->pool == nullptr)
    refuse_to_free(address);
}

exec::AllocationRef allocation_at(CUdeviceptr address) {
  auto found = memory().find_even_if_barred(address);
  return found && found->contains(address, 1) && found->kind != MemoryKind::Heap ? found : nullptr;
}

bool forces_waiting(const exec::Allocation& allocation) {
  const auto chosen = waiting_choices().find(allocation.id);
  return chosen != waiting_choices().end() ? chosen->second
                                           : allocation.kind == MemoryKind::Managed;
}

void set_forces_waiting(const exec::Allocation& allocation, bool forces) {
  waiting_choices()[allocation.id] = forces;
}

}  // namespace warpglass::api
