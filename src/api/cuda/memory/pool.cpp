// Stream-ordered allocation.

#include "api/cuda/graph/memory.h"
#include "api/cuda/memory/buffer.h"
#include "api/cuda/stream.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

using Pools = Registry<Pool, CUDA_ERROR_INVALID_VALUE>;

Pool* default_pool() {
  static Pool* const pool = Pools::create();
  return pool;
}

Pool* chosen_pool = nullptr;

Pool* current_pool() { return chosen_pool != nullptr ? chosen_pool : default_pool(); }

void allocate_from(CUdeviceptr* address, size_t bytes, Pool* pool, Stream* handle) {
  Stream& stream = stream_of(handle);
  at(address) = 0;
  if (bytes == 0) return;
  if (stream.capture != nullptr) {
    *address = capture_allocation(stream, bytes);
    return;
  }
  forbid_while_capturing();
  const auto buffer = make_pooled_buffer(bytes, Pools::share(pool));
  enqueue(stream, AllocateOperation{buffer});
  *address = buffer->allocation->address;
}

void allocate(CUdeviceptr* address, size_t bytes, Stream* stream) {
  allocate_from(address, bytes, current_pool(), stream);
}

void free_in_order(CUdeviceptr address, Stream* handle) {
  Stream& stream = stream_of(handle);
  if (address == 0) return;
  if (stream.capture != nullptr) return capture_free(stream, address);
  require_freeable(address);
  enqueue(stream, FreeOperation{address});
}

void create(Pool** pool, const CUmemPoolProps* properties) {
  if (at(properties).handleTypes != CU_MEM_HANDLE_TYPE_NONE) {
    fail<Unsupported>("memory pools cannot be shared between processes");
  }
  const bool is_on_host = properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE;
  if (!is_on_host) require_device(properties->location.id);
  at(pool) = Pools::create(is_on_host ? exec::MemoryKind::Pinned : exec::MemoryKind::Device);
}

void destroy(Pool* pool) {
  require(pool != default_pool());
  Pools::remove(pool);
  if (chosen_pool == pool) chosen_pool = nullptr;
}

void get_default(Pool** pool, int ordinal) {
  require_device(ordinal);
  at(pool) = default_pool();
}

void get_current(Pool** pool, int ordinal) {
  require_device(ordinal);
  at(pool) = current_pool();
}

void set_current(int ordinal, Pool* pool) {
  require_device(ordinal);
  chosen_pool = &Pools::get(pool);
}

bool is_policy(int attribute) { return attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD; }

void get_attribute(Pool* handle, int attribute, void* value) {
  Pool& pool = Pools::get(handle);
  if (is_policy(attribute)) {
    at(static_cast<int*>(value)) = pool.attributes.emplace(attribute, 1).first->second;
    return;
  }
  uint64_t& result = at(static_cast<uint64_t*>(value));
  switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: result = pool.attributes[attribute]; break;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: result = pool.used; break;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH: result = pool.most_used; break;
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

void set_attribute(Pool* handle, int attribute, void* value) {
  Pool& pool = Pools::get(handle);
  if (attribute > CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) pool.most_used = pool.used;
  pool.attributes[attribute] =
      is_policy(attribute) ? at(static_cast<int*>(value)) : at(static_cast<uint64_t*>(value));
}

/// A pool keeps nothing that is free, and the only device can always reach it.
void check_pool(Pool* pool) { Pools::get(pool); }

void get_access(CUmemAccess_flags* flags, Pool* pool) {
  check_pool(pool);
  at(flags) = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
}

using enum Needs;
const Bindings kBindings{
    bind<allocate>(API(cuMemAllocAsync), API(cudaMallocAsync)),
    bind<allocate_from>(API(cuMemAllocFromPoolAsync), API(cudaMallocFromPoolAsync)),
    bind<free_in_order>(API(cuMemFreeAsync), API(cudaFreeAsync)),
    bind<create, kDriver>(API(cuMemPoolCreate), API(cudaMemPoolCreate)),
    bind<destroy, kDriver>(API(cuMemPoolDestroy), API(cudaMemPoolDestroy)),
    bind<get_default, kDriver>(API(cuDeviceGetDefaultMemPool), API(cudaDeviceGetDefaultMemPool)),
    bind<get_current, kDriver>(API(cuDeviceGetMemPool), API(cudaDeviceGetMemPool)),
    bind<set_current, kDriver>(API(cuDeviceSetMemPool), API(cudaDeviceSetMemPool)),
    bind<get_attribute, kDriver>(API(cuMemPoolGetAttribute), API(cudaMemPoolGetAttribute)),
    bind<set_attribute, kDriver>(API(cuMemPoolSetAttribute), API(cudaMemPoolSetAttribute)),
    bind<check_pool, kDriver>(API(cuMemPoolTrimTo), API(cudaMemPoolTrimTo), API(cuMemPoolSetAccess),
                              API(cudaMemPoolSetAccess)),
    bind<get_access, kDriver>(API(cuMemPoolGetAccess), API(cudaMemPoolGetAccess)),
};

}  // namespace

std::shared_ptr<Buffer> make_pooled_buffer(size_t bytes, const std::shared_ptr<Pool>& pool) {
  auto buffer = make_buffer(bytes, pool->kind);
  buffer->pool = pool;
  pool->used += bytes;
  pool->most_used = std::max(pool->most_used, pool->used);
  return buffer;
}

}  // namespace warpglass::api
