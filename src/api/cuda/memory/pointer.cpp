// What a pointer points to.

#include <cstring>

#include "api/cuda/memory/location.h"
#include "api/cuda/memory/pool.h"
#include "api/cuda/memory/virtual_memory.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

using exec::MemoryKind;

/// All that can be asked of an address. The defaults are for memory that CUDA does not know.
struct Facts {
  uint64_t id = 0;
  int type = 0;
  int ordinal = CU_DEVICE_INVALID;
  bool is_managed = false;
  bool forces_waiting = false;
  bool has_ipc_handle = false;
  CUdeviceptr on_device = 0;
  CUdeviceptr on_host = 0;
  int access = CU_MEM_ACCESS_FLAGS_PROT_NONE;
  uint64_t handle_types = 0;
  const Context* context = nullptr;
  const Pool* pool = nullptr;
  AddressRange mapped{};
  std::optional<AddressRange> range;
};

Facts facts_of(CUdeviceptr address) {
  Facts facts{.on_host = address, .range = find_reservation(address)};
  const auto allocation = allocation_at(address);
  if (!allocation) return facts;
  bool is_on_host =
      allocation->kind == MemoryKind::Pinned || allocation->kind == MemoryKind::Registered;
  facts.is_managed = allocation->kind == MemoryKind::Managed;
  bool host_has_access = is_on_host || facts.is_managed;
  const bool is_barred = the_device().memory().rights_to(*allocation) == exec::Rights::None;
  // A module's constants are read-only only to its kernels.
  facts.access = is_barred                             ? CU_MEM_ACCESS_FLAGS_PROT_NONE
                 : allocation->read_only && is_on_host ? CU_MEM_ACCESS_FLAGS_PROT_READ
                                                       : CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  if (const Mapping* mapping = find_mapping(address)) {
    is_on_host = is_host(mapping->physical->properties.location);
    host_has_access = mapping->host_access != CU_MEM_ACCESS_FLAGS_PROT_NONE;
    facts.access = mapping->device_access[selected_device()];
    facts.handle_types = mapping->physical->properties.requestedHandleTypes;
  } else if (const Buffer* buffer = find_buffer(address)) {
    facts.context = buffer->context;
    facts.has_ipc_handle = has_ipc_handle(*buffer);
    facts.pool = buffer->pool.get();
    if (facts.pool != nullptr) facts.handle_types = facts.pool->properties.handleTypes;
  } else if (!facts.is_managed) {
    facts.context = allocation->device == selected_device() ? &current_context()
                                                            : &primary_context(allocation->device);
  }
  facts.id = allocation->id;
  facts.type = is_on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  facts.ordinal = ordinal_of_device(allocation->device);
  // Another process may have shared the memory of a device that this one cannot see.
  if (facts.ordinal < 0) facts.ordinal = ordinal_of_device(selected_device());
  facts.forces_waiting = forces_waiting(*allocation);
  facts.on_device = is_barred ? 0 : address;
  facts.on_host = host_has_access ? address : 0;
  facts.mapped = {allocation->address, allocation->size};
  if (!facts.range) facts.range = facts.mapped;
  return facts;
}

void get_runtime_attributes(cudaPointerAttributes* attributes, CUdeviceptr address) {
  const Facts facts = facts_of(address);
  at(attributes).type =
      facts.is_managed ? cudaMemoryTypeManaged : static_cast<cudaMemoryType>(facts.type);
  attributes->device = facts.ordinal;
  attributes->devicePointer = reinterpret_cast<void*>(facts.on_device);
  attributes->hostPointer = reinterpret_cast<void*>(facts.on_host);
}

void answer(void* into, CUpointer_attribute attribute, const Facts& facts) {
  require(into != nullptr);
  const auto narrow = [&](int value) { std::memcpy(into, &value, sizeof value); };
  const auto wide = [&](uint64_t value) { std::memcpy(into, &value, sizeof value); };
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return wide(reinterpret_cast<uint64_t>(facts.context));
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: return narrow(facts.type);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return wide(facts.on_device);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: return wide(facts.on_host);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: return narrow(facts.forces_waiting);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID: return wide(facts.id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return narrow(facts.is_managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return narrow(facts.ordinal);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return facts.range ? wide(facts.range->start) : void();
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return facts.range ? wide(facts.range->bytes) : void();
    case CU_POINTER_ATTRIBUTE_MAPPED: return narrow(facts.id != 0);
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES: return wide(facts.handle_types);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS: return narrow(facts.access);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: return wide(reinterpret_cast<uint64_t>(facts.pool));
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR: return wide(facts.mapped.start);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE: return wide(facts.mapped.bytes);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE: return narrow(facts.has_ipc_handle);
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE: return narrow(0);
    case CU_POINTER_ATTRIBUTE_P2P_TOKENS:
      fail<Unsupported>("{}: tokens for other devices are not supported", current_call().name);
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

/// Unlike the query for one attribute, this answers for memory that CUDA does not know.
void get_attributes(unsigned count, const CUpointer_attribute* attributes, void** values,
                    CUdeviceptr address) {
  require(count > 0 && attributes != nullptr && values != nullptr);
  const Facts facts = facts_of(address);
  for (unsigned i = 0; i < count; ++i) answer(values[i], attributes[i], facts);
}

void get_attribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  const Facts facts = facts_of(address);
  require(facts.id != 0);
  require(attribute != CU_POINTER_ATTRIBUTE_DEVICE_POINTER || facts.on_device != 0);
  require(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || facts.on_host != 0);
  answer(value, attribute, facts);
}

void set_attribute(const unsigned* value, CUpointer_attribute attribute, CUdeviceptr address) {
  require(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
  set_forces_waiting(at(allocation_at(address).get()), at(value) != 0);
}

void get_range(CUdeviceptr* start, size_t* bytes, CUdeviceptr address) {
  const Facts facts = facts_of(address);
  require(facts.id != 0 && !allocation_at(address)->is_barred, CUDA_ERROR_NOT_FOUND);
  set_if_wanted(start, facts.mapped.start);
  set_if_wanted(bytes, facts.mapped.bytes);
}

const Bindings kBindings{
    bind<get_runtime_attributes>(API(cudaPointerGetAttributes)),
    bind<get_attribute, Needs::Driver>(API(cuPointerGetAttribute)),
    bind<get_attributes, Needs::Driver>(API(cuPointerGetAttributes)),
    bind<set_attribute, Needs::Driver>(API(cuPointerSetAttribute)),
    bind<get_range>(API(cuMemGetAddressRange)),
};

}  // namespace
}  // namespace warpglass::api
