// Stream-ordered allocation, and the settings of its pools.

#include <algorithm>
#include <span>

#include "api/cuda/graph/memory.h"
#include "api/cuda/memory/location.h"
#include "api/cuda/memory/pool.h"
#include "api/cuda/stream.h"
#include "api/entry/binding.h"
#include "device/links.h"

namespace warpglass::api {
namespace {

using exec::MemoryKind;
using Pools = Registry<Pool, CUDA_ERROR_INVALID_VALUE>;

CUmemLocation on_device(int ordinal) { return {CU_MEM_LOCATION_TYPE_DEVICE, ordinal}; }

/// The pools of one location and type of memory.
struct Choice {
  Pool* standard = nullptr;
  Pool* current = nullptr;
};

using Choices = std::map<std::tuple<CUmemLocationType, int, CUmemAllocationType>, Choice>;

Choices& choices() {
  static auto& all = *new Choices;
  return all;
}

void check_type(CUmemAllocationType type) {
  require(type == CU_MEM_ALLOCATION_TYPE_PINNED || type == CU_MEM_ALLOCATION_TYPE_MANAGED);
}

/// Managed memory needs no location.
bool suits(CUmemLocation location, CUmemAllocationType type) {
  return exists(location) ||
         (type == CU_MEM_ALLOCATION_TYPE_MANAGED && location.type == CU_MEM_LOCATION_TYPE_NONE);
}

Choice& choice_of(CUmemLocation location,
                  CUmemAllocationType type = CU_MEM_ALLOCATION_TYPE_PINNED) {
  require(location.type <= CU_MEM_LOCATION_TYPE_HOST_NUMA, CUDA_ERROR_NOT_SUPPORTED);
  check_type(type);
  require(suits(location, type));
  Choice& choice = choices()[{location.type, is_device(location) ? location.id : 0, type}];
  if (choice.standard == nullptr)
    choice.current = choice.standard = Pools::create(CUmemPoolProps{type, {}, location});
  return choice;
}

/// A capture may forbid every call on a pool.
Pool& pool_of(const Pool* handle) {
  forbid_while_capturing();
  return Pools::get(handle);
}

void allocate_from(CUdeviceptr* address, size_t bytes, Pool* pool, Stream* handle) {
  Stream& stream = stream_of(handle);
  at(address) = 0;
  require(!Pools::get(pool).is_imported);
  if (bytes == 0) return;
  if (stream.capture != nullptr) {
    if (pool->kind != MemoryKind::Device)
      fail<Unsupported>("{}: a graph can allocate only device memory", current_call().name);
    const OnDevice on_pools_device(pool->device());
    *address = capture_allocation(stream, bytes);
    return;
  }
  const auto buffer = pool_of(pool).allocate(bytes, stream.queue.id);
  enqueue(stream, AllocateOperation{buffer});
  *address = buffer->allocation->address;
}

void allocate(CUdeviceptr* address, size_t bytes, Stream* stream) {
  const int ordinal = ordinal_of_device(stream_of(stream).queue.device);
  allocate_from(address, bytes, choice_of(on_device(ordinal)).current, stream);
}

void free_in_order(CUdeviceptr address, Stream* handle) {
  Stream& stream = stream_of(handle);
  if (address == 0) return;
  if (stream.capture != nullptr) return capture_free(stream, address);
  forbid_while_capturing();
  require_freeable(address);
  const Buffer& buffer = *find_buffer(address);
  require(buffer.pool || buffer.allocation->kind != MemoryKind::Managed, CUDA_ERROR_NOT_SUPPORTED);
  if (buffer.pool) buffer.pool->offer(buffer, stream.queue.id);
  enqueue(stream, FreeOperation{address});
}

void create(Pool** pool, const CUmemPoolProps* given) {
  forbid_while_capturing();
  const CUmemPoolProps& properties = at(given);
  const CUmemLocation location = properties.location;
  check_type(properties.allocType);
  if (properties.allocType == CU_MEM_ALLOCATION_TYPE_MANAGED) {
    require(location.type <= CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT, CUDA_ERROR_NOT_SUPPORTED);
    require(suits(location, properties.allocType) || is_current_node(location));
    require(properties.handleTypes == CU_MEM_HANDLE_TYPE_NONE && properties.maxSize == 0);
  } else {
    require(exists(location) && properties.handleTypes < 2 * CU_MEM_HANDLE_TYPE_FABRIC);
    check_handle_types(properties.handleTypes, location);
  }
  require(std::ranges::all_of(properties.reserved, std::logical_not()));
  at(pool) = Pools::create(properties);
}

void destroy(Pool* pool) {
  pool_of(pool);
  for (auto& [key, choice] : choices()) require(pool != choice.standard);
  for (auto& [key, choice] : choices()) {
    if (choice.current == pool) choice.current = choice.standard;
  }
  pool->release_threshold = 0;
  Pools::remove(pool);
}

void get_default_of(Pool** pool, const CUmemLocation* location, CUmemAllocationType type) {
  at(pool) = choice_of(at(location), type).standard;
}

void get_current_of(Pool** pool, const CUmemLocation* location, CUmemAllocationType type) {
  at(pool) = choice_of(at(location), type).current;
}

void set_current_of(const CUmemLocation* location, CUmemAllocationType type, Pool* pool) {
  const CUmemPoolProps& properties = Pools::get(pool).properties;
  require(properties.allocType == type && properties.location.type == at(location).type);
  require(!is_device(*location) || properties.location.id == location->id);
  choice_of(*location, type).current = pool;
}

void get_default(Pool** pool, int ordinal) {
  require_device(ordinal);
  at(pool) = choice_of(on_device(ordinal)).standard;
}

void get_current(Pool** pool, int ordinal) { at(pool) = choice_of(on_device(ordinal)).current; }

void set_current(int ordinal, Pool* pool) {
  const CUmemLocation location = Pools::get(pool).properties.location;
  require(is_device(location) && location.id == ordinal);
  choice_of(on_device(ordinal)).current = pool;
}

/// The policies say only when memory may be reused, and here it always may.
bool is_policy(int attribute) {
  return attribute > 0 && attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
}

void get_attribute(Pool* handle, int attribute, void* value) {
  const Pool& pool = pool_of(handle);
  if (is_policy(attribute)) {
    at(static_cast<int*>(value)) = pool.reuse_policies.at(attribute - 1) ? 1 : 0;
    return;
  }
  uint64_t& result = at(static_cast<uint64_t*>(value));
  switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: result = pool.release_threshold; break;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT: result = pool.reserved.now; break;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH: result = pool.reserved.peak; break;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: result = pool.used.now; break;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH: result = pool.used.peak; break;
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

void set_attribute(Pool* handle, int attribute, void* value) {
  Pool& pool = pool_of(handle);
  if (is_policy(attribute)) {
    pool.reuse_policies.at(attribute - 1) = at(static_cast<int*>(value)) != 0;
    return;
  }
  const uint64_t given = at(static_cast<uint64_t*>(value));
  const auto reset = [&](Pool::Level& level) {
    require(given == 0);
    level.peak = level.now;
  };
  switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: pool.release_threshold = given; break;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH: reset(pool.reserved); break;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH: reset(pool.used); break;
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

void trim(Pool* pool, size_t bytes_to_keep) { pool_of(pool).trim(bytes_to_keep); }

/// A pool's memory cannot be made read-only, nor be taken from the place that it is in.
void check_access(const Pool& pool, const CUmemAccessDesc& access) {
  const exec::Rights rights = rights_of(access.flags);
  require(rights != exec::Rights::Read, CUDA_ERROR_NOT_SUPPORTED);
  const bool revokes = rights == exec::Rights::None;
  if (is_device(access.location)) {
    const bool is_owner = device_index(access.location.id) == pool.device();
    const bool is_possible = is_owner ? !revokes : revokes || device::allows_peers(the_gpu());
    require(is_possible || pool.kind != MemoryKind::Device, CUDA_ERROR_INVALID_DEVICE);
    return;
  }
  require(pool.kind != MemoryKind::Device, CUDA_ERROR_NOT_SUPPORTED);
  require(is_host(access.location));
  require(!revokes || pool.kind != MemoryKind::Pinned, CUDA_ERROR_NOT_SUPPORTED);
}

void set_access(Pool* handle, const CUmemAccessDesc* list, size_t count) {
  Pool& pool = pool_of(handle);
  require(list != nullptr);
  for (const CUmemAccessDesc& access : std::span(list, count)) check_access(pool, access);
  for (const CUmemAccessDesc& access : std::span(list, count)) {
    const bool grants = access.flags != CU_MEM_ACCESS_FLAGS_PROT_NONE;
    if (is_device(access.location)) {
      pool.set_device_access(device_index(access.location.id), grants);
    } else {
      pool.host_has_access = grants;
    }
  }
}

void get_access(CUmemAccess_flags* flags, Pool* handle, const CUmemLocation* location) {
  const Pool& pool = Pools::get(handle);
  require(exists(at(location)));
  const bool has_access = is_device(*location) ? pool.device_has_access(device_index(location->id))
                                               : pool.host_has_access;
  at(flags) = has_access ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE;
}

const Bindings kBindings{
    bind<allocate>(API(cuMemAllocAsync), API(cudaMallocAsync)),
    bind<allocate_from>(API(cuMemAllocFromPoolAsync), API(cudaMallocFromPoolAsync)),
    bind<free_in_order>(API(cuMemFreeAsync), API(cudaFreeAsync)),
    bind<create, Needs::Driver>(API(cuMemPoolCreate), API(cudaMemPoolCreate)),
    bind<destroy, Needs::Driver>(API(cuMemPoolDestroy), API(cudaMemPoolDestroy)),
    bind<get_default, Needs::Driver>(API(cuDeviceGetDefaultMemPool),
                                     API(cudaDeviceGetDefaultMemPool)),
    bind<get_current, Needs::Driver>(API(cuDeviceGetMemPool), API(cudaDeviceGetMemPool)),
    bind<set_current, Needs::Driver>(API(cuDeviceSetMemPool), API(cudaDeviceSetMemPool)),
    bind<get_default_of, Needs::Driver>(API(cuMemGetDefaultMemPool), API(cudaMemGetDefaultMemPool)),
    bind<get_current_of, Needs::Driver>(API(cuMemGetMemPool), API(cudaMemGetMemPool)),
    bind<set_current_of, Needs::Driver>(API(cuMemSetMemPool), API(cudaMemSetMemPool)),
    bind<get_attribute, Needs::Driver>(API(cuMemPoolGetAttribute), API(cudaMemPoolGetAttribute)),
    bind<set_attribute, Needs::Driver>(API(cuMemPoolSetAttribute), API(cudaMemPoolSetAttribute)),
    bind<trim, Needs::Driver>(API(cuMemPoolTrimTo), API(cudaMemPoolTrimTo)),
    bind<set_access, Needs::Driver>(API(cuMemPoolSetAccess), API(cudaMemPoolSetAccess)),
    bind<get_access, Needs::Driver>(API(cuMemPoolGetAccess), API(cudaMemPoolGetAccess)),
};

}  // namespace
}  // namespace warpglass::api
