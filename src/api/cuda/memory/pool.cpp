#include "api/cuda/memory/pool.h"

#include "api/cuda/memory/location.h"

namespace warpglass::api {
namespace {

using exec::MemoryKind;

/// A pool grows and shrinks by this much.
constexpr uint64_t kChunk = 32 << 20;
constexpr size_t kMostOffers = 64;

/// Destroyed pools too, while they have allocations.
std::set<Pool*>& all_pools() {
  static auto& pools = *new std::set<Pool*>;
  return pools;
}

uint64_t whole_chunks(uint64_t bytes) {
  return round_up(std::min(bytes, UINT64_MAX - kChunk), kChunk);
}

MemoryKind kind_of(const CUmemPoolProps& properties) {
  if (properties.allocType == CU_MEM_ALLOCATION_TYPE_MANAGED) return MemoryKind::Managed;
  return is_device(properties.location) ? MemoryKind::Device : MemoryKind::Pinned;
}

}  // namespace

Pool::Pool(const CUmemPoolProps& properties)
    : properties(properties),
      kind(kind_of(properties)),
      host_has_access(kind == MemoryKind::Pinned),
      memory_(device_at(is_device(properties.location) ? device_index(properties.location.id)
                                                       : selected_device())
                  .memory()) {
  devices_with_access_[device()] = kind == MemoryKind::Device;
  all_pools().insert(this);
}

Pool::~Pool() {
  memory_.give_back(set_aside_);
  all_pools().erase(this);
}

exec::AllocationRef Pool::take_offer(size_t bytes, uint64_t stream) {
  const auto found = std::find_if(offers_.rbegin(), offers_.rend(), [&](const Offer& offer) {
    return offer.stream == stream && offer.allocation->size == bytes;
  });
  if (found == offers_.rend()) return nullptr;
  auto allocation = memory_.recycle(*found->allocation, Bytes(bytes), current_call().name);
  offers_.erase(std::prev(found.base()));
  return allocation;
}

std::shared_ptr<Buffer> Pool::allocate(size_t bytes, uint64_t stream) {
  require(properties.maxSize == 0 || bytes <= whole_chunks(properties.maxSize) - used.now,
          CUDA_ERROR_OUT_OF_MEMORY);
  memory_.give_back(std::exchange(set_aside_, Bytes()));
  exec::AllocationRef allocation = take_offer(bytes, stream);
  if (!allocation) allocation = memory_.allocate(Bytes(bytes), kind, current_call().name);
  if (!allocation) {
    trim_all_pools();
    memory_.give_back(std::exchange(set_aside_, Bytes()));
    allocation = memory_.allocate(Bytes(bytes), kind, current_call().name);
  }
  if (!allocation) {
    settle();
    refuse(CUDA_ERROR_OUT_OF_MEMORY);
  }
  reserved.set(std::max(reserved.now, whole_chunks(used.now + bytes)));
  return take_in(std::move(allocation));
}

std::shared_ptr<Buffer> Pool::take_in(exec::AllocationRef allocation) {
  auto buffer = std::make_shared<Buffer>(std::move(allocation), 0);
  buffer->context = nullptr;
  buffer->pool = shared_from_this();
  apply_access(*buffer);
  buffers_.insert(buffer.get());
  buffer_bytes_ += buffer->allocation->padded_size;
  used.set(used.now + buffer->allocation->size);
  settle();
  return buffer;
}

void Pool::offer(const Buffer& buffer, uint64_t stream) {
  if (kind == MemoryKind::Device && !buffer.allocation->is_shared)
    offers_.push_back({buffer.allocation, stream});
}

void Pool::note_freed(const Buffer& buffer) { used.now -= buffer.allocation->size; }

void Pool::note_gone(Buffer& buffer) {
  buffers_.erase(&buffer);
  buffer_bytes_ -= buffer.allocation->padded_size;
  settle();
}

void Pool::trim(uint64_t bytes) {
  const uint64_t kept = whole_chunks(std::max(used.now, bytes));
  if (kept >= reserved.now) return;
  reserved.now = kept;
  settle();
}

/// Brings the device's count, and the bytes that are kept for reuse, in line with the reserve.
void Pool::settle() {
  memory_.give_back(std::exchange(set_aside_, Bytes()));
  const Bytes spare(reserved.now - std::min(reserved.now, buffer_bytes_));
  if (kind == MemoryKind::Device && memory_.set_aside(spare)) set_aside_ = spare;

  uint64_t offered = 0;
  for (const Offer& offer : offers_) offered += offer.allocation->size;
  for (; offers_.size() > kMostOffers || offered > reserved.now - used.now; offers_.pop_front())
    offered -= offers_.front().allocation->size;
}

/// Managed memory comes to whoever touches it, whatever the pool was told.
void Pool::apply_access(Buffer& buffer) const {
  if (kind == MemoryKind::Managed || (kind == MemoryKind::Device && device_count() == 1)) return;
  for (unsigned index = 0; index < device_count(); ++index) {
    const auto rights = devices_with_access_[index] ? exec::Rights::ReadWrite : exec::Rights::None;
    buffer.allocation = memory_.set_rights(buffer.allocation->address, rights, index);
  }
}

void Pool::set_device_access(unsigned index, bool has_access) {
  devices_with_access_[index] = has_access;
  for (Buffer* buffer : buffers_) apply_access(*buffer);
}

void release_unused_pool_memory() {
  for (Pool* pool : all_pools()) pool->trim(pool->release_threshold / kChunk * kChunk);
}

void trim_all_pools() {
  for (Pool* pool : all_pools()) pool->trim(0);
}

}  // namespace warpglass::api
