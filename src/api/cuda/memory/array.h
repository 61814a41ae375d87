#pragma once

#include "api/cuda/memory/buffer.h"
#include "exec/arithmetic/image.h"

namespace warpglass::api {

/// What one texel is made of.
struct Format {
  CUarray_format format;
  unsigned channels;

  /// Refuses a description that no array can have.
  static Format of(const cudaChannelFormatDesc& description);
  cudaChannelFormatDesc in_runtime_form() const;
  /// Refuses a format that no array can have.
  exec::arithmetic::ChannelType channel_type() const;
  size_t bytes() const { return size_t{bytes_of(channel_type())} * channels; }
};

/// Texels in ordinary device memory, row after row and slice after slice.
struct Array {
  explicit Array(const CUDA_ARRAY3D_DESCRIPTOR& shape, bool has_levels = false);

  CUDA_ARRAY3D_DESCRIPTOR shape;
  std::shared_ptr<Buffer> storage;

  Format format() const { return {shape.Format, shape.NumChannels}; }
  size_t element_bytes() const { return format().bytes(); }
  /// Whether its depth counts layers or a cube's faces.
  bool has_layers() const {
    return (shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
  }
  device::Extent extent() const;
  CUdeviceptr address() const { return storage->allocation->address; }
};

struct MipmappedArray {
  std::vector<std::shared_ptr<Array>> levels;
};

using Arrays = Registry<Array>;
using MipmappedArrays = Registry<MipmappedArray>;

/// The driver's copies have a status of their own for an array that is missing.
inline Array& array_to_copy(const void* handle) {
  require(handle != nullptr, status_for(CUDA_ERROR_INVALID_VALUE, cudaErrorInvalidResourceHandle));
  return Arrays::get(handle);
}

void destroy_arrays_of(const Context& context);
void destroy_image_objects_of(const Context& context);

/// The most texels of a texture in linear memory.
size_t longest_linear_texture(Format format);

}  // namespace warpglass::api
