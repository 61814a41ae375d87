#pragma once

#include "api/cuda/stream.h"

// Every copy, however it was asked for, is first described in the driver's most general form.

namespace warpglass::api {

CUDA_MEMCPY3D describe_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, cudaMemcpyKind kind);
CUDA_MEMCPY3D describe_copy(const cudaMemcpy3DParms& parameters);
CUDA_MEMCPY3D describe_copy_to_symbol(const void* symbol, CUdeviceptr from, size_t bytes,
                                      size_t offset, cudaMemcpyKind kind);
CUDA_MEMCPY3D describe_copy_from_symbol(CUdeviceptr to, const void* symbol, size_t bytes,
                                        size_t offset, cudaMemcpyKind kind);
cudaMemcpy3DParms in_runtime_form(const CUDA_MEMCPY3D& copy);

/// The runtime's rule for pitches, which comes before the driver's.
void check_runtime_pitches(const CUDA_MEMCPY3D& described);

/// Whether a call with no stream returns only once it is done with this memory.
bool must_wait_for(const device::Region& region);

/// Puts a copy on a stream. One that involves pageable memory may wait even if not told to.
void submit_copy(Stream& stream, const CUDA_MEMCPY3D& described, bool waits);

/// These refuse, and tell the user why, if a side is not all within one allocation that it may use.
CopyOperation make_copy(const CUDA_MEMCPY3D& described);
device::Fill make_fill(device::Region region, device::Extent extent, unsigned value,
                       size_t element_bytes);

}  // namespace warpglass::api
