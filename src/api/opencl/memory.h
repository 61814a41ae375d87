#pragma once

#include <array>
#include <map>
#include <optional>

#include "api/opencl/queue.h"

namespace warpglass::api::opencl {

using Triple = std::array<size_t, 3>;

/// An allocation that is freed with its owner.
class Storage {
 public:
  Storage(const Context& context, Bytes size, exec::MemoryKind kind, const char* label);
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  uint64_t address() const { return allocation_->address; }
  /// Tells `check` that a device may use this memory of the program's in its place.
  void stand_for(const void* host_pointer) const;

 private:
  exec::AllocationRef allocation_;
};

/// How a box of bytes lies in some memory.
struct Pitches {
  size_t row = 0;
  size_t slice = 0;
};

/// On the device an image's rows are packed. The layers of a 1D array count as its rows.
struct ImageLayout {
  cl_image_format format;
  size_t texel_bytes;
  Triple size;
  Pitches host_pitches;  ///< Of the program's own copy, or else of the staging area.

  Pitches pitches() const { return {size[0] * texel_bytes, size[0] * texel_bytes * size[1]}; }
};

/// A buffer or an image. It always lives on the device, and mapping copies it to the host and back.
struct Memory : Kind<Memory, cl_mem, CL_INVALID_MEM_OBJECT> {
  struct Mapping {
    device::Region on_device;
    device::Region on_host;
    device::Extent extent;
    bool writes;
  };

  std::shared_ptr<Context> context;
  cl_mem_object_type type = CL_MEM_OBJECT_BUFFER;
  cl_mem_flags flags = 0;
  std::vector<cl_mem_properties> properties;
  size_t size = 0;
  uint64_t address = 0;
  std::byte* host_pointer = nullptr;  ///< With CL_MEM_USE_HOST_PTR.

  std::shared_ptr<Memory> parent;  ///< Of a sub-buffer, or of an image that is made from a buffer.
  size_t offset = 0;
  std::optional<Storage> storage;
  std::optional<Storage> staging;
  std::multimap<void*, Mapping> mappings;

  std::optional<ImageLayout> image;
  std::optional<Storage> descriptor;  ///< What a kernel is given for an image.

  bool is_1d_array() const { return type == CL_MEM_OBJECT_IMAGE1D_ARRAY; }
  /// Where it is mapped.
  std::byte* host_copy();
};

void check_flags(cl_mem_flags flags);
/// Checks a new object's flags, and adds those that it takes from `parent`, if it has one.
cl_mem_flags complete_flags(cl_mem_flags flags, const void* host_pointer, const Memory* parent);
std::vector<cl_mem_properties> read_memory_properties(const cl_mem_properties* properties);

/// Fails if the box lies partly in memory that the device knows, and partly outside.
device::Region locate(uint64_t address, Pitches pitches, const device::Extent& extent);
/// Copies at once, outside any queue.
void upload(uint64_t address, Pitches pitches, const void* source, Pitches source_pitches,
            const device::Extent& extent);

/// One texel of the image, from a colour as clEnqueueFillImage takes it.
std::string encode_colour(const cl_image_format& format, const void* colour);

}  // namespace warpglass::api::opencl
