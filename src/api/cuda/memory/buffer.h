#pragma once

#include "api/cuda/context.h"

namespace warpglass::api {

struct Page;
class Pool;

/// Memory that a program allocated or registered. It is freed with the last reference.
struct Buffer {
  Buffer(exec::AllocationRef allocation, unsigned flags);
  Buffer(const Buffer&) = delete;
  ~Buffer();

  exec::AllocationRef allocation;
  unsigned flags;
  const Context* context = &current_context();  ///< Null for a pool's, which outlives contexts.
  std::shared_ptr<Pool> pool;
  std::shared_ptr<Page> page;
  std::shared_ptr<SharedFile> file;  ///< Once it has been exported.
};

inline bool has_ipc_handle(const Buffer& buffer) {
  return buffer.allocation->kind == exec::MemoryKind::Device && buffer.pool == nullptr &&
         !buffer.allocation->is_adopted;
}

/// Labelled with the current call's name. Refuses if the device is full.
std::shared_ptr<Buffer> make_buffer(size_t bytes, exec::MemoryKind kind, unsigned flags = 0);

/// Makes a buffer the program's, to be freed by its address.
CUdeviceptr add_buffer(const std::shared_ptr<Buffer>& buffer);
/// Takes the buffer that starts here from the program. Null if none does.
std::shared_ptr<Buffer> take_buffer(CUdeviceptr address);
/// The program's buffer that holds this address, or null.
Buffer* find_buffer(CUdeviceptr address);
/// With its arrays, textures and surfaces.
void free_buffers_of(const Context& context);

/// Refuses, saying what the address is.
[[noreturn]] void refuse_to_free(CUdeviceptr address);
/// Refuses unless an allocation that `cudaFree` takes starts there.
void require_freeable(CUdeviceptr address);

/// What the host's calls know at an address, or null. They do not know the kernels' heap.
exec::AllocationRef allocation_at(CUdeviceptr address);

/// Whether a copy or memset with no stream returns only when it is done, wherever the memory is.
bool forces_waiting(const exec::Allocation& allocation);
void set_forces_waiting(const exec::Allocation& allocation, bool forces);

}  // namespace warpglass::api
