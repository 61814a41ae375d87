// Making buffers, and what they share with images.

#include <bit>

#include "api/opencl/capabilities.h"
#include "api/opencl/entry.h"
#include "api/opencl/memory.h"
#include "check/host/host.h"

namespace warpglass::api::opencl {
namespace {

constexpr cl_mem_flags kKernelAccess = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
constexpr cl_mem_flags kHostAccess =
    CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
constexpr cl_mem_flags kPlacement =
    CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

cl_mem create_buffer_with_properties(cl_context context, const cl_mem_properties* properties,
                                     cl_mem_flags flags, size_t size, void* host_pointer) {
  const auto buffer = std::make_shared<Memory>();
  buffer->context = Context::of(context).share();
  buffer->properties = read_memory_properties(properties);
  buffer->flags = complete_flags(flags, host_pointer, nullptr);
  require(size > 0 && Bytes(size) <= max_allocation(), CL_INVALID_BUFFER_SIZE);
  buffer->size = size;
  buffer->address =
      buffer->storage
          .emplace(*buffer->context, Bytes(size), exec::MemoryKind::Device, "clCreateBuffer")
          .address();
  if ((flags & CL_MEM_USE_HOST_PTR) != 0) {
    buffer->host_pointer = static_cast<std::byte*>(host_pointer);
    buffer->storage->stand_for(host_pointer);
  }
  if (host_pointer != nullptr) upload(buffer->address, {}, host_pointer, {}, {size});
  return buffer->publish();
}

cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void* host_pointer) {
  return create_buffer_with_properties(context, nullptr, flags, size, host_pointer);
}

cl_mem create_sub_buffer(cl_mem handle, cl_mem_flags flags, cl_buffer_create_type type,
                         const void* details) {
  Memory& parent = Memory::of(handle);
  require(!parent.image && !parent.parent, CL_INVALID_MEM_OBJECT);
  require(type == CL_BUFFER_CREATE_TYPE_REGION && details != nullptr);
  const auto buffer = std::make_shared<Memory>();
  buffer->flags = complete_flags(flags, nullptr, &parent);
  const auto& region = *static_cast<const cl_buffer_region*>(details);
  require(region.size > 0, CL_INVALID_BUFFER_SIZE);
  require(region.origin <= parent.size && region.size <= parent.size - region.origin);
  require(region.origin % kBaseAlignmentBytes == 0, CL_MISALIGNED_SUB_BUFFER_OFFSET);
  buffer->context = parent.context;
  buffer->parent = parent.share();
  buffer->offset = region.origin;
  buffer->size = region.size;
  buffer->address = parent.address + region.origin;
  if (parent.host_pointer != nullptr) buffer->host_pointer = parent.host_pointer + region.origin;
  return buffer->publish();
}

Info memory_info(cl_mem handle, cl_mem_info name) {
  const Memory& memory = Memory::of(handle);
  switch (name) {
    case CL_MEM_TYPE: return memory.type;
    case CL_MEM_FLAGS: return memory.flags;
    case CL_MEM_SIZE: return memory.size;
    case CL_MEM_HOST_PTR: return memory.host_pointer;
    case CL_MEM_MAP_COUNT: return static_cast<cl_uint>(memory.mappings.size());
    case CL_MEM_REFERENCE_COUNT: return memory.references();
    case CL_MEM_CONTEXT: return memory.context->handle();
    case CL_MEM_ASSOCIATED_MEMOBJECT: return memory.parent ? memory.parent->handle() : nullptr;
    case CL_MEM_OFFSET: return memory.offset;
    case CL_MEM_USES_SVM_POINTER: return cl_bool{CL_FALSE};
    case CL_MEM_PROPERTIES: return memory.properties;
    default: unknown_query();
  }
}

void set_destructor_callback(cl_mem handle, void (*callback)(cl_mem, void*), void* data) {
  Memory& memory = Memory::of(handle);
  require(callback != nullptr);
  memory.destructor_callbacks.emplace_back([=] { callback(handle, data); });
}

}  // namespace

Storage::Storage(const Context& context, Bytes size, exec::MemoryKind kind, const char* label)
    : allocation_(device_at(context.home()).memory().allocate(size, kind, label)) {
  require(allocation_ != nullptr, CL_MEM_OBJECT_ALLOCATION_FAILURE);
}

Storage::~Storage() {
  stand_for(nullptr);
  api::the_device().memory().free(allocation_->address);
}

void Storage::stand_for(const void* host_pointer) const {
  if (check::Host* host = the_system().tasks().checked_host())
    host->set_host_copy(*allocation_, reinterpret_cast<uint64_t>(host_pointer));
}

std::byte* Memory::host_copy() {
  if (host_pointer != nullptr) return host_pointer;
  if (parent) return parent->host_copy() + offset;
  if (!staging) staging.emplace(*context, Bytes(size), exec::MemoryKind::Pinned, "mapped memory");
  return reinterpret_cast<std::byte*>(staging->address());
}

void check_flags(cl_mem_flags flags) {
  require((flags & ~(kKernelAccess | kHostAccess | kPlacement)) == 0);
  require(std::popcount(flags & kKernelAccess) <= 1 && std::popcount(flags & kHostAccess) <= 1);
  require((flags & CL_MEM_USE_HOST_PTR) == 0 || (flags & kPlacement) == CL_MEM_USE_HOST_PTR);
}

cl_mem_flags complete_flags(cl_mem_flags flags, const void* host_pointer, const Memory* parent) {
  check_flags(flags);
  if (parent != nullptr) {
    require((flags & kPlacement) == 0);
    const auto inherit = [&](cl_mem_flags group, cl_mem_flags always_allowed) {
      const cl_mem_flags limit = parent->flags & group & ~CL_MEM_READ_WRITE;
      if ((flags & group) == 0) flags |= parent->flags & group;
      require(limit == 0 || (flags & (limit | always_allowed)) != 0);
    };
    inherit(kKernelAccess, 0);
    inherit(kHostAccess, CL_MEM_HOST_NO_ACCESS);
  }
  require(
      (host_pointer != nullptr) == ((flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)) != 0),
      CL_INVALID_HOST_PTR);
  if (parent != nullptr) flags |= parent->flags & kPlacement;
  return flags == 0 ? CL_MEM_READ_WRITE : flags;
}

std::vector<cl_mem_properties> read_memory_properties(const cl_mem_properties* properties) {
  return read_properties(properties, CL_INVALID_PROPERTY,
                         [](cl_mem_properties, cl_mem_properties) { return false; });
}

device::Region locate(uint64_t address, Pitches pitches, const device::Extent& extent) {
  device::Region region{address, pitches.row, pitches.slice};
  require(region.locate(api::the_device().memory(), extent));
  return region;
}

void upload(uint64_t address, Pitches pitches, const void* source, Pitches source_pitches,
            const device::Extent& extent) {
  static device::Stream& stream = *new device::Stream(api::the_device().make_stream());
  device::Copy copy{locate(address, pitches, extent),
                    locate(reinterpret_cast<uint64_t>(source), source_pitches, extent), extent};
  api::the_device().synchronise(api::the_device().copy(stream, std::move(copy)));
}

void add_buffer_entries(cl_icd_dispatch& table) {
  table.clCreateBuffer = entry<create_buffer>;
  table.clCreateBufferWithProperties = entry<create_buffer_with_properties>;
  table.clCreateSubBuffer = entry<create_sub_buffer>;
  table.clRetainMemObject = entry<Memory::retain_handle>;
  table.clReleaseMemObject = entry<Memory::release_handle>;
  table.clGetMemObjectInfo = entry<memory_info>;
  table.clSetMemObjectDestructorCallback = entry<set_destructor_callback>;
}

}  // namespace warpglass::api::opencl
