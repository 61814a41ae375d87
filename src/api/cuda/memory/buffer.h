#pragma once

#include "api/cuda/context.h"

namespace warpglass::api {

struct Pool;

/// Memory that a program allocated or registered. It is freed with the last reference.
struct Buffer {
  Buffer(exec::AllocationRef allocation, unsigned flags);
  Buffer(const Buffer&) = delete;
  ~Buffer();

  exec::AllocationRef allocation;
  unsigned flags;
  const Context* context = &current_context();
  std::shared_ptr<Pool> pool;
  std::map<int, int> advice;  ///< What was last said of managed memory, by range attribute.
};

/// Labelled with the current call's name. Refuses if the device is full.
std::shared_ptr<Buffer> make_buffer(size_t bytes, exec::MemoryKind kind, unsigned flags = 0);

/// Makes a buffer the program's, to be freed by its address.
CUdeviceptr add_buffer(const std::shared_ptr<Buffer>& buffer);
/// Takes the buffer that starts here from the program. Null if none does.
std::shared_ptr<Buffer> take_buffer(CUdeviceptr address);
/// The program's buffer that holds this address, or null.
Buffer* find_buffer(CUdeviceptr address);
void free_buffers_of(const Context& context);

/// Refuses, saying what the address is, unless an allocation on the device starts there.
void require_freeable(CUdeviceptr address);

/// Where stream-ordered allocations are counted. Each is allocated and freed on its own.
struct Pool {
  exec::MemoryKind kind = exec::MemoryKind::Device;
  uint64_t used = 0;
  uint64_t most_used = 0;
  std::map<int, uint64_t> attributes;
};

std::shared_ptr<Buffer> make_pooled_buffer(size_t bytes, const std::shared_ptr<Pool>& pool);

}  // namespace warpglass::api
