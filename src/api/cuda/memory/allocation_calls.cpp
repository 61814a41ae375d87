// Allocating, registering and freeing memory outside any stream.

#include <atomic>
#include <cinttypes>
#include <fstream>

#include "api/cuda/memory/buffer.h"
#include "api/cuda/stream.h"
#include "api/entry/binding.h"
#include "check/host/fresh_pattern.h"

namespace warpglass::api {
namespace {

using exec::MemoryKind;

constexpr size_t kPitchAlignment = 512;

/// Set while PyTorch captures a graph without its pool, which would allow allocations meanwhile
/// and keep them for the graph's replays.
std::atomic<bool> stands_in_for_pool = false;
/// A pool frees nothing after a fault. Without it, PyTorch aborts when that fails.
std::atomic<bool> forgives_frees = false;

void allocate_kind(CUdeviceptr* address, size_t bytes, MemoryKind kind, unsigned flags = 0) {
  at(address) = 0;
  if (!stands_in_for_pool) forbid_while_capturing();
  require(bytes > 0 || called_through_runtime() || kind == MemoryKind::Pinned);
  if (bytes == 0) return;
  const std::shared_ptr<Buffer> buffer = make_buffer(bytes, kind, flags);
  if (the_device().is_checked()) check::lay_fresh_pattern(*buffer->allocation);
  *address = add_buffer(buffer);
}

void allocate(CUdeviceptr* address, size_t bytes) {
  allocate_kind(address, bytes, MemoryKind::Device);
}

void allocate_managed(CUdeviceptr* address, size_t bytes, unsigned flags) {
  require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
  allocate_kind(address, bytes, MemoryKind::Managed);
}

/// With one address space, all pinned memory is portable and mapped.
void allocate_host_with_flags(CUdeviceptr* address, size_t bytes, unsigned flags) {
  require(flags <= (cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined));
  allocate_kind(address, bytes, MemoryKind::Pinned,
                (flags & cudaHostAllocWriteCombined) | cudaHostAllocMapped);
}

void allocate_host(CUdeviceptr* address, size_t bytes) {
  allocate_host_with_flags(address, bytes, 0);
}

size_t checked_product(size_t first, size_t second) {
  size_t product = 0;
  require(!__builtin_mul_overflow(first, second, &product));
  return product;
}

void allocate_pitched(CUdeviceptr* address, size_t* pitch, size_t width, size_t height) {
  require(width <= SIZE_MAX - kPitchAlignment);
  at(pitch) = height > 0 ? round_up(width, kPitchAlignment) : 0;
  allocate(address, checked_product(*pitch, height));
}

void allocate_pitched_elements(CUdeviceptr* address, size_t* pitch, size_t width, size_t height,
                               unsigned element_bytes) {
  require(element_bytes == 4 || element_bytes == 8 || element_bytes == 16);
  allocate_pitched(address, pitch, width, height);
}

void allocate_3d(cudaPitchedPtr* pointer, cudaExtent extent) {
  CUdeviceptr address = 0;
  allocate_pitched(&address, &at(pointer).pitch, extent.width,
                   checked_product(extent.height, extent.depth));
  *pointer = {reinterpret_cast<void*>(address), pointer->pitch, extent.width, extent.height};
}

bool starts_buffer(CUdeviceptr address, MemoryKind kind) {
  const Buffer* buffer = find_buffer(address);
  return buffer != nullptr && buffer->allocation->address == address &&
         buffer->allocation->kind == kind;
}

void release(CUdeviceptr address) {
  const auto freed_after_work = take_buffer(address);
  synchronise_users_of(*freed_after_work->allocation);
}

void free_device(CUdeviceptr address) try {
  current_call().face->prepare(Needs::Context);
  if (stands_in_for_pool) return;
  forbid_while_capturing();
  if (address == 0) return;
  require_freeable(address);
  release(address);
} catch (const std::exception&) {
  if (!forgives_frees || fault_status() == CUDA_SUCCESS) throw;
}

void free_host(CUdeviceptr address) {
  if (address == 0) return;
  forbid_while_capturing();
  if (!starts_buffer(address, MemoryKind::Pinned)) refuse_to_free(address);
  release(address);
}

/// Whether this process may read the whole range, and write it if that is asked.
bool host_may_access(uint64_t start, uint64_t bytes, bool writes) {
  const uint64_t end = start + bytes;
  std::ifstream mappings("/proc/self/maps");
  for (std::string line; start < end && std::getline(mappings, line);) {
    uint64_t first = 0;
    uint64_t past = 0;
    std::array<char, 2> rights{};
    // NOLINTNEXTLINE(bugprone-unchecked-*): the text is the kernel's own.
    std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %2c", &first, &past, rights.data());
    if (past <= start) continue;
    if (first > start || rights[0] != 'r' || (writes && rights[1] != 'w')) return false;
    start = past;
  }
  return start >= end;
}

void register_host(CUdeviceptr address, size_t bytes, unsigned flags) {
  constexpr unsigned kFlags = cudaHostRegisterPortable | cudaHostRegisterMapped |
                              cudaHostRegisterIoMemory | cudaHostRegisterReadOnly;
  forbid_while_capturing();
  require((flags & ~kFlags) == 0 && bytes > 0 && bytes <= UINT64_MAX - address);
  if ((flags & cudaHostRegisterIoMemory) != 0)
    fail<Unsupported>("{}: the memory of other devices is not supported", current_call().name);
  const bool is_read_only = (flags & cudaHostRegisterReadOnly) != 0;
  const auto known = allocation_at(address);
  require(!known || known->kind == MemoryKind::Registered);
  require(host_may_access(address, bytes, !is_read_only));

  exec::Memory& memory = the_device().memory();
  auto allocation =
      memory.register_host(reinterpret_cast<void*>(address), Bytes(bytes), current_call().name);
  require(allocation != nullptr, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  if (is_read_only) allocation = memory.set_rights(address, exec::Rights::Read);
  add_buffer(std::make_shared<Buffer>(std::move(allocation),
                                      (flags & cudaHostRegisterPortable) | cudaHostRegisterMapped));
}

void unregister_host(CUdeviceptr address) {
  forbid_while_capturing();
  require(address == 0 || allocation_at(address), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  require(starts_buffer(address, MemoryKind::Registered));
  release(address);
}

void get_device_pointer(CUdeviceptr* device, CUdeviceptr host, unsigned flags) {
  const MemoryKind kind = at(find_buffer(host)).allocation->kind;
  require(flags == 0 && (kind == MemoryKind::Pinned || kind == MemoryKind::Registered));
  at(device) = host;
}

void get_host_flags(unsigned* flags, CUdeviceptr host) {
  const Buffer& buffer = at(find_buffer(host));
  require(buffer.allocation->kind != MemoryKind::Device);
  at(flags) = buffer.flags;
}

void get_info(size_t* free, size_t* total) {
  const exec::Memory& memory = the_device().memory();
  set_if_wanted(free, (memory.capacity() - memory.used()).count());
  set_if_wanted(total, the_gpu().dram.share(the_gpu().dram.usable).count());
}

const Bindings kBindings{
    bind<allocate>(API(cuMemAlloc), API(cudaMalloc)),
    bind<allocate_managed>(API(cuMemAllocManaged), API(cudaMallocManaged)),
    bind<allocate_host>(API(cuMemAllocHost), API(cudaMallocHost)),
    bind<allocate_host_with_flags>(API(cuMemHostAlloc), API(cudaHostAlloc)),
    bind<allocate_pitched>(API(cudaMallocPitch)),
    bind<allocate_pitched_elements>(API(cuMemAllocPitch)),
    bind<allocate_3d>(API(cudaMalloc3D)),
    bind<free_device, Needs::Nothing>(API(cuMemFree), API(cudaFree)),
    bind<free_host>(API(cuMemFreeHost), API(cudaFreeHost)),
    bind<register_host>(API(cuMemHostRegister), API(cudaHostRegister), "cuMemHostRegister"),
    bind<unregister_host>(API(cuMemHostUnregister), API(cudaHostUnregister)),
    bind<get_device_pointer>(API(cuMemHostGetDevicePointer), API(cudaHostGetDevicePointer)),
    bind<get_host_flags>(API(cuMemHostGetFlags), API(cudaHostGetFlags)),
    bind<get_info>(API(cuMemGetInfo), API(cudaMemGetInfo)),
};

}  // namespace

/// For python/startup.
extern "C" [[gnu::visibility("default")]] void warpglass_stand_in_for_pool(bool stands_in) {
  stands_in_for_pool = stands_in;
}

extern "C" [[gnu::visibility("default")]] void warpglass_forgive_frees() { forgives_frees = true; }

}  // namespace warpglass::api
