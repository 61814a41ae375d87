#include "api/cuda/memory/copy.h"

#include <fmt/core.h>

#include "api/cuda/code/registration.h"
#include "api/cuda/memory/array.h"
#include "api/cuda/memory/virtual_memory.h"

namespace warpglass::api {
namespace {

/// One side of a CUDA_MEMCPY3D, which holds two of them and then the extent.
struct Side {
  size_t x_bytes = 0;
  size_t y = 0;
  size_t z = 0;
  size_t level = 0;
  CUmemorytype type = CU_MEMORYTYPE_UNIFIED;
  CUdeviceptr host = 0;
  CUdeviceptr device = 0;
  Array* array = nullptr;
  void* reserved = nullptr;
  size_t pitch = 0;
  size_t height = 0;

  CUdeviceptr pointer() const { return type == CU_MEMORYTYPE_HOST ? host : device; }
  Array* used_array() const {
    return type == CU_MEMORYTYPE_ARRAY ? &array_to_copy(array) : nullptr;
  }
  size_t element_bytes() const { return used_array() != nullptr ? array->element_bytes() : 1; }
};

struct Sides {
  Side from;
  Side to;
  device::Extent extent;
};

/// What is asked of one side of a copy or memset.
struct Use {
  const char* role;
  bool writes;
  bool must_be_known;
  bool may_be_heap = false;
};

bool may_use(device::Region& region, const device::Extent& extent, const Use& use) {
  using exec::MemoryKind;
  const exec::Memory& memory = the_device().memory();
  const uint64_t span = region.span(extent);
  if (!region.locate(memory, extent)) {
    // A mapping to which only the host has access is as good as pageable memory.
    const Mapping* mapping = find_mapping(region.address);
    const unsigned needed =
        use.writes ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_READ;
    region.host = reinterpret_cast<std::byte*>(region.address);
    return mapping != nullptr && !region.allocation && !use.must_be_known &&
           mapping->host_access >= needed && mapping == find_mapping(region.address + span - 1);
  }
  if (!region.allocation) return !use.must_be_known;
  const MemoryKind kind = region.allocation->kind;
  if (kind == MemoryKind::Heap) return use.may_be_heap;
  // The host may write a module's constants, which are read-only to kernels.
  return !use.writes || kind == MemoryKind::Device || !memory.forbids_stores(region.address, span);
}

void locate(device::Region& region, const device::Extent& extent, const Use& use) {
  if (region.span(extent) == 0 || may_use(region, extent, use)) return;
  const std::string place = describe_address(region.address);
  refuse_pointer(region.address,
                 fmt::format("{} did nothing: its {} is {} bytes at {:#x}, {}", current_call().name,
                             use.role, region.span(extent), region.address, place));
}

bool fits(size_t start, size_t length, size_t whole) {
  return start <= whole && length <= whole - start;
}

device::Region region_of(const Side& side, const device::Extent& extent, bool writes) {
  if (extent.width == 0 || extent.height == 0 || extent.depth == 0) return {};
  require(side.type >= CU_MEMORYTYPE_HOST && side.type <= CU_MEMORYTYPE_UNIFIED);
  device::Region region{side.pointer(), side.pitch != 0 ? side.pitch : side.x_bytes + extent.width};
  size_t rows = side.height != 0 ? side.height : side.y + extent.height;
  if (const Array* array = side.used_array()) {
    const device::Extent whole = array->extent();
    require(fits(side.x_bytes, extent.width, whole.width) &&
            fits(side.y, extent.height, whole.height) && fits(side.z, extent.depth, whole.depth));
    region = {array->address(), whole.width};
    rows = whole.height;
  } else {
    require(side.pitch == 0 || fits(side.x_bytes, extent.width, side.pitch));
    require(side.height == 0 || fits(side.y, extent.height, side.height));
  }
  region.slice_pitch = region.row_pitch * rows;
  if (region.address != 0) region.address += region.offset_of(side.y, side.z) + side.x_bytes;
  locate(region, extent,
         {writes ? "destination" : "source", writes, side.type == CU_MEMORYTYPE_DEVICE});
  return region;
}

/// The side that a direction calls the host's may still be anywhere, as with a GPU.
CUmemorytype type_of(cudaMemcpyKind kind, cudaMemcpyKind kind_with_device_here) {
  require(kind >= cudaMemcpyHostToHost && kind <= cudaMemcpyDefault,
          cudaErrorInvalidMemcpyDirection);
  const bool is_device = kind == kind_with_device_here || kind == cudaMemcpyDeviceToDevice;
  return is_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_UNIFIED;
}

Side side_of(cudaArray_t array, cudaPos position, cudaPitchedPtr pointer, CUmemorytype type) {
  require(array == nullptr || pointer.ptr == nullptr);
  Side side{.y = position.y,
            .z = position.z,
            .type = array != nullptr ? CU_MEMORYTYPE_ARRAY : type,
            .device = reinterpret_cast<CUdeviceptr>(pointer.ptr),
            .array = reinterpret_cast<Array*>(array),
            .pitch = pointer.pitch,
            .height = pointer.ysize};
  side.x_bytes = position.x * side.element_bytes();
  return side;
}

CUdeviceptr address_in(const void* symbol, size_t offset, size_t bytes) {
  const exec::AllocationRef variable = variable_of(symbol);
  if (offset > variable->size || bytes > variable->size - offset) {
    refuse_pointer(
        variable->address,
        fmt::format("{} did nothing: {} bytes at offset {} do not fit the {}-byte {}",
                    current_call().name, bytes, offset, variable->size, variable->label));
  }
  return variable->address + offset;
}

/// The legacy streams of the other devices that hold a side of the copy.
std::vector<Stream*> other_holders(const Stream& stream, const device::Copy& copy) {
  std::vector<Stream*> streams;
  for (const std::optional<unsigned> holder : {copy.source.holder(), copy.destination.holder()}) {
    if (holder && *holder != stream.queue.device && primary_context(*holder).is_active)
      streams.push_back(&legacy_stream_of(primary_context(*holder)));
  }
  return streams;
}

}  // namespace

CUDA_MEMCPY3D describe_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, cudaMemcpyKind kind) {
  return std::bit_cast<CUDA_MEMCPY3D>(
      Sides{{.type = type_of(kind, cudaMemcpyDeviceToHost), .device = from},
            {.type = type_of(kind, cudaMemcpyHostToDevice), .device = to},
            {bytes}});
}

void check_runtime_pitches(const CUDA_MEMCPY3D& described) {
  const auto [from, to, extent] = std::bit_cast<Sides>(described);
  if (extent.bytes() == Bytes(0)) return;
  for (const Side& side : {from, to}) {
    if (side.type == CU_MEMORYTYPE_ARRAY) continue;
    require((extent.height == 1 && extent.depth == 1) || side.pitch >= extent.width,
            cudaErrorInvalidPitchValue);
    require(extent.depth == 1 || side.height >= extent.height, cudaErrorInvalidPitchValue);
  }
}

CUDA_MEMCPY3D describe_copy(const cudaMemcpy3DParms& given) {
  const Side from = side_of(given.srcArray, given.srcPos, given.srcPtr,
                            type_of(given.kind, cudaMemcpyDeviceToHost));
  const Side to = side_of(given.dstArray, given.dstPos, given.dstPtr,
                          type_of(given.kind, cudaMemcpyHostToDevice));
  const size_t width = given.extent.width * std::max(from.element_bytes(), to.element_bytes());
  require(!given.srcArray || !given.dstArray || from.element_bytes() == to.element_bytes());
  const auto described = std::bit_cast<CUDA_MEMCPY3D>(
      Sides{from, to, {width, given.extent.height, given.extent.depth}});
  check_runtime_pitches(described);
  return described;
}

CUDA_MEMCPY3D describe_copy_to_symbol(const void* symbol, CUdeviceptr from, size_t bytes,
                                      size_t offset, cudaMemcpyKind kind) {
  const CUdeviceptr to = address_in(symbol, offset, bytes);
  require(kind != cudaMemcpyDeviceToHost && kind != cudaMemcpyHostToHost,
          cudaErrorInvalidMemcpyDirection);
  return describe_copy(to, from, bytes, kind);
}

CUDA_MEMCPY3D describe_copy_from_symbol(CUdeviceptr to, const void* symbol, size_t bytes,
                                        size_t offset, cudaMemcpyKind kind) {
  const CUdeviceptr from = address_in(symbol, offset, bytes);
  require(kind != cudaMemcpyHostToDevice && kind != cudaMemcpyHostToHost,
          cudaErrorInvalidMemcpyDirection);
  return describe_copy(to, from, bytes, kind);
}

cudaMemcpy3DParms in_runtime_form(const CUDA_MEMCPY3D& copy) {
  const auto [from, to, extent] = std::bit_cast<Sides>(copy);
  const auto array = [](const Side& side) {
    return reinterpret_cast<cudaArray_t>(side.used_array());
  };
  const auto position = [](const Side& side) {
    return cudaPos{side.x_bytes / side.element_bytes(), side.y, side.z};
  };
  const auto pointer = [](const Side& side) {
    return cudaPitchedPtr{reinterpret_cast<void*>(side.pointer()), side.pitch, side.pitch,
                          side.height};
  };
  const size_t width = extent.width / std::max(from.element_bytes(), to.element_bytes());
  return {array(from),
          position(from),
          pointer(from),
          array(to),
          position(to),
          pointer(to),
          {width, extent.height, extent.depth},
          cudaMemcpyDefault};
}

CopyOperation make_copy(const CUDA_MEMCPY3D& described) {
  const auto [from, to, extent] = std::bit_cast<Sides>(described);
  return {{region_of(to, extent, true), region_of(from, extent, false), extent}, described};
}

bool must_wait_for(const device::Region& region) {
  if (!region.is_on_device() || forces_waiting(*region.allocation)) return true;
  const Mapping* mapping = find_mapping(region.address);
  return region.allocation->kind == exec::MemoryKind::Managed ||
         (mapping != nullptr && mapping->host_access != CU_MEM_ACCESS_FLAGS_PROT_NONE) ||
         (current_context().flags & CU_CTX_SYNC_MEMOPS) != 0;
}

void submit_copy(Stream& stream, const CUDA_MEMCPY3D& described, bool waits) {
  CopyOperation operation = make_copy(described);
  device::Copy& copy = operation.copy;
  if (copy.extent.bytes() == Bytes(0)) return;
  const bool is_blocking = waits;
  // A copy with no stream keeps its place on every device that it touches.
  const auto others =
      is_blocking && !stream.capture ? other_holders(stream, copy) : std::vector<Stream*>();
  for (Stream* other : others) stream.follow(*other);
  // The program may reuse pageable memory as soon as the call returns.
  if (stream.capture == nullptr) {
    waits = (waits && (must_wait_for(copy.source) || must_wait_for(copy.destination))) ||
            copy.destination.allocation == nullptr;
    if (!waits && copy.source.allocation == nullptr) {
      constexpr Bytes kLargestStaged = kMiB;
      waits = copy.extent.bytes() > kLargestStaged;
      if (!waits) copy.stage();
    }
  }
  copy.is_awaited = waits && stream.capture == nullptr;
  // On a GPU an upload from pageable memory may still be under way when its call returns.
  if (copy.is_awaited && the_device().is_checked() && copy.source.allocation == nullptr &&
      !must_wait_for(copy.destination)) {
    if (is_blocking) stream.synchronise();
    enqueue(stream, std::move(operation));
    for (Stream* other : others) other->follow(stream);
    return the_system().tasks().wait_for_room(stream.queue.last);
  }
  enqueue(stream, std::move(operation));
  for (Stream* other : others) other->follow(stream);
  if (waits) stream.synchronise();
}

device::Fill make_fill(device::Region region, device::Extent extent, unsigned value,
                       size_t element_bytes) {
  require(element_bytes == 1 || element_bytes == 2 || element_bytes == 4);
  require(extent.width <= SIZE_MAX / element_bytes);
  extent.width *= element_bytes;
  if (region.span(extent) != 0) {
    require(region.address % element_bytes == 0);
    require((extent.height == 1 && extent.depth == 1) ||
            (region.row_pitch >= extent.width && region.row_pitch % element_bytes == 0));
  }
  locate(region, extent,
         {.role = "destination", .writes = true, .must_be_known = true, .may_be_heap = true});
  return {region, extent, std::string(reinterpret_cast<const char*>(&value), element_bytes)};
}

}  // namespace warpglass::api
