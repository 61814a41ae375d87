// The commands that read, write, copy, fill and map buffers and images.

#include <algorithm>
#include <bit>

#include "api/opencl/entry.h"
#include "api/opencl/memory.h"

namespace warpglass::api::opencl {
namespace {

using device::Extent;
using device::Region;

/// One side of a transfer.
struct Side {
  Region region;
  Extent extent;
  std::shared_ptr<Memory> memory;
};

Memory& memory_in(cl_command_queue queue, cl_mem handle, bool is_image) {
  const Queue& owner = Queue::of(queue);
  Memory& memory = Memory::of(handle);
  require(memory.image.has_value() == is_image, CL_INVALID_MEM_OBJECT);
  require(memory.context == owner.context, CL_INVALID_CONTEXT);
  return memory;
}

Triple triple(const size_t* numbers) {
  require(numbers != nullptr);
  return {numbers[0], numbers[1], numbers[2]};
}

Extent extent_of(const size_t* region) {
  const Triple size = triple(region);
  require(size[0] > 0 && size[1] > 0 && size[2] > 0);
  return {size[0], size[1], size[2]};
}

Pitches complete(Pitches pitches, const Extent& extent) {
  if (pitches.row == 0) pitches.row = extent.width;
  if (pitches.slice == 0) pitches.slice = pitches.row * extent.height;
  require(pitches.row >= extent.width && pitches.slice / pitches.row >= extent.height);
  return pitches;
}

uint64_t offset_of(const Triple& origin, Pitches pitches) {
  // One past the origin, as a box's span, so that an overflow saturates.
  const uint64_t span =
      Region{0, pitches.row, pitches.slice}.span({origin[0] + 1, origin[1] + 1, origin[2] + 1});
  require(span != 0);
  return span - 1;
}

Side buffer_box(cl_command_queue queue, cl_mem handle, const Triple& origin, const Extent& extent,
                Pitches pitches = {}) {
  Memory& buffer = memory_in(queue, handle, false);
  if (extent.width == 0) {
    require(origin[0] <= buffer.size);
    return {{}, extent, buffer.share()};
  }
  pitches = complete(pitches, extent);
  const uint64_t offset = offset_of(origin, pitches);
  require(offset <= buffer.size &&
          Region{0, pitches.row, pitches.slice}.span(extent) <= buffer.size - offset);
  return {locate(buffer.address + offset, pitches, extent), extent, buffer.share()};
}

Side image_box(cl_command_queue queue, cl_mem handle, const size_t* origin, const size_t* region) {
  Memory& image = memory_in(queue, handle, true);
  const ImageLayout& layout = *image.image;
  Triple start = triple(origin);
  Extent extent = extent_of(region);
  for (size_t axis = 0; axis < start.size(); ++axis)
    require(start[axis] <= layout.size[axis] && region[axis] <= layout.size[axis] - start[axis]);
  start[0] *= layout.texel_bytes;
  extent.width *= layout.texel_bytes;
  return {locate(image.address + offset_of(start, layout.pitches()), layout.pitches(), extent),
          extent, image.share()};
}

Side host_box(const void* pointer, const Triple& origin, const Extent& extent,
              Pitches pitches = {}) {
  require(pointer != nullptr);
  if (extent.width == 0) return {{}, extent};
  pitches = complete(pitches, extent);
  return {locate(reinterpret_cast<uint64_t>(pointer) + offset_of(origin, pitches), pitches, extent),
          extent};
}

Side host_box_for(const Side& image, const void* pointer, Pitches pitches) {
  const cl_mem_object_type type = image.memory->type;
  require(pitches.slice == 0 || image.memory->is_1d_array() ||
          type == CL_MEM_OBJECT_IMAGE2D_ARRAY || type == CL_MEM_OBJECT_IMAGE3D);
  if (image.memory->is_1d_array()) pitches = {pitches.slice != 0 ? pitches.slice : pitches.row};
  return host_box(pointer, {}, image.extent, pitches);
}

void check_host_access(const Memory& memory, bool reads, bool writes) {
  const cl_mem_flags forbidding = CL_MEM_HOST_NO_ACCESS | (reads ? CL_MEM_HOST_WRITE_ONLY : 0) |
                                  (writes ? CL_MEM_HOST_READ_ONLY : 0);
  require((memory.flags & forbidding) == 0, CL_INVALID_OPERATION);
}

bool overlap(const Side& to, const Side& from) {
  const Extent& extent = to.extent;
  if (to.region.address >= from.region.address + from.region.span(extent) ||
      from.region.address >= to.region.address + to.region.span(extent))
    return false;
  std::vector<uint64_t> rows;
  for_each_row(extent, [&](size_t row, size_t slice) {
    rows.push_back(from.region.address + from.region.offset_of(row, slice));
  });
  bool found = false;
  for_each_row(extent, [&](size_t row, size_t slice) {
    const uint64_t start = to.region.address + to.region.offset_of(row, slice);
    const auto next = std::ranges::upper_bound(rows, start - extent.width);
    found |= next != rows.end() && *next < start + extent.width;
  });
  return found;
}

Command copying(cl_command_type type, const Region& to, const Region& from, const Extent& extent,
                bool is_awaited) {
  if (extent.width == 0) return {type};
  return {type, [copy = device::Copy{to, from, extent, nullptr, is_awaited}](
                    device::Stream& stream) { device_of(stream).copy(stream, copy); }};
}

void transfer(cl_command_queue queue, cl_command_type type, const Side& to, const Side& from,
              cl_bool blocks, Dependencies dependencies) {
  if (!to.memory) check_host_access(*from.memory, true, false);
  if (!from.memory) check_host_access(*to.memory, false, true);
  require(!overlap(to, from), CL_MEM_COPY_OVERLAP);
  Command command = copying(type, to.region, from.region, to.extent, blocks != CL_FALSE);
  command.uses = {to.memory, from.memory};
  command.blocks = blocks != CL_FALSE;
  enqueue(Queue::of(queue), std::move(command), dependencies);
}

void read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size,
                 void* pointer, cl_uint count, const cl_event* list, cl_event* event) {
  const Side from = buffer_box(queue, buffer, {offset}, {size});
  transfer(queue, CL_COMMAND_READ_BUFFER, host_box(pointer, {}, {size}), from, blocks,
           {count, list, event});
}

void write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size,
                  const void* pointer, cl_uint count, const cl_event* list, cl_event* event) {
  const Side to = buffer_box(queue, buffer, {offset}, {size});
  transfer(queue, CL_COMMAND_WRITE_BUFFER, to, host_box(pointer, {}, {size}), blocks,
           {count, list, event});
}

void copy_buffer(cl_command_queue queue, cl_mem source, cl_mem target, size_t from, size_t to,
                 size_t size, cl_uint count, const cl_event* list, cl_event* event) {
  transfer(queue, CL_COMMAND_COPY_BUFFER, buffer_box(queue, target, {to}, {size}),
           buffer_box(queue, source, {from}, {size}), CL_FALSE, {count, list, event});
}

template <class Pointer>
void transfer_rectangle(cl_command_queue queue, cl_mem buffer, cl_bool blocks, const size_t* origin,
                        const size_t* host_origin, const size_t* region, size_t row_pitch,
                        size_t slice_pitch, size_t host_row_pitch, size_t host_slice_pitch,
                        Pointer pointer, cl_uint count, const cl_event* list, cl_event* event) {
  const Side on_device =
      buffer_box(queue, buffer, triple(origin), extent_of(region), {row_pitch, slice_pitch});
  const Side on_host =
      host_box(pointer, triple(host_origin), on_device.extent, {host_row_pitch, host_slice_pitch});
  if (std::is_same_v<Pointer, void*>)
    return transfer(queue, CL_COMMAND_READ_BUFFER_RECT, on_host, on_device, blocks,
                    {count, list, event});
  transfer(queue, CL_COMMAND_WRITE_BUFFER_RECT, on_device, on_host, blocks, {count, list, event});
}

void copy_rectangle(cl_command_queue queue, cl_mem source, cl_mem target, const size_t* from,
                    const size_t* to, const size_t* region, size_t from_row_pitch,
                    size_t from_slice_pitch, size_t to_row_pitch, size_t to_slice_pitch,
                    cl_uint count, const cl_event* list, cl_event* event) {
  transfer(queue, CL_COMMAND_COPY_BUFFER_RECT,
           buffer_box(queue, target, triple(to), extent_of(region), {to_row_pitch, to_slice_pitch}),
           buffer_box(queue, source, triple(from), extent_of(region),
                      {from_row_pitch, from_slice_pitch}),
           CL_FALSE, {count, list, event});
}

template <class Pointer>
void transfer_image(cl_command_queue queue, cl_mem image, cl_bool blocks, const size_t* origin,
                    const size_t* region, size_t row_pitch, size_t slice_pitch, Pointer pointer,
                    cl_uint count, const cl_event* list, cl_event* event) {
  const Side on_device = image_box(queue, image, origin, region);
  const Side on_host = host_box_for(on_device, pointer, {row_pitch, slice_pitch});
  if (std::is_same_v<Pointer, void*>)
    return transfer(queue, CL_COMMAND_READ_IMAGE, on_host, on_device, blocks, {count, list, event});
  transfer(queue, CL_COMMAND_WRITE_IMAGE, on_device, on_host, blocks, {count, list, event});
}

void copy_image(cl_command_queue queue, cl_mem source, cl_mem target, const size_t* from,
                const size_t* to, const size_t* region, cl_uint count, const cl_event* list,
                cl_event* event) {
  const cl_image_format& format = memory_in(queue, source, true).image->format;
  require(std::memcmp(&format, &memory_in(queue, target, true).image->format, sizeof format) == 0,
          CL_IMAGE_FORMAT_MISMATCH);
  transfer(queue, CL_COMMAND_COPY_IMAGE, image_box(queue, target, to, region),
           image_box(queue, source, from, region), CL_FALSE, {count, list, event});
}

void copy_image_to_buffer(cl_command_queue queue, cl_mem image, cl_mem buffer, const size_t* origin,
                          const size_t* region, size_t offset, cl_uint count, const cl_event* list,
                          cl_event* event) {
  const Side from = image_box(queue, image, origin, region);
  transfer(queue, CL_COMMAND_COPY_IMAGE_TO_BUFFER, buffer_box(queue, buffer, {offset}, from.extent),
           from, CL_FALSE, {count, list, event});
}

void copy_buffer_to_image(cl_command_queue queue, cl_mem buffer, cl_mem image, size_t offset,
                          const size_t* origin, const size_t* region, cl_uint count,
                          const cl_event* list, cl_event* event) {
  const Side to = image_box(queue, image, origin, region);
  transfer(queue, CL_COMMAND_COPY_BUFFER_TO_IMAGE, to,
           buffer_box(queue, buffer, {offset}, to.extent), CL_FALSE, {count, list, event});
}

void fill(cl_command_queue queue, cl_command_type type, const Side& target, std::string pattern,
          Dependencies dependencies) {
  if (target.extent.width == 0) return enqueue(Queue::of(queue), {type}, dependencies);
  auto submit = [fill = device::Fill{target.region, target.extent, std::move(pattern)}](
                    device::Stream& stream) { device_of(stream).fill(stream, fill); };
  enqueue(Queue::of(queue), {type, std::move(submit), {target.memory}}, dependencies);
}

void fill_buffer(cl_command_queue queue, cl_mem buffer, const void* pattern, size_t pattern_size,
                 size_t offset, size_t size, cl_uint count, const cl_event* list, cl_event* event) {
  constexpr size_t kLongestPattern = 128;
  const Side target = buffer_box(queue, buffer, {offset}, {size});
  require(pattern != nullptr && std::has_single_bit(pattern_size) &&
          pattern_size <= kLongestPattern && (offset | size) % pattern_size == 0);
  fill(queue, CL_COMMAND_FILL_BUFFER, target, {static_cast<const char*>(pattern), pattern_size},
       {count, list, event});
}

void fill_image(cl_command_queue queue, cl_mem image, const void* colour, const size_t* origin,
                const size_t* region, cl_uint count, const cl_event* list, cl_event* event) {
  const Side target = image_box(queue, image, origin, region);
  require(colour != nullptr);
  fill(queue, CL_COMMAND_FILL_IMAGE, target, encode_colour(target.memory->image->format, colour),
       {count, list, event});
}

void* map(cl_command_queue queue, cl_command_type type, const Side& on_device, const Side& on_host,
          cl_bool blocks, cl_map_flags flags, Dependencies dependencies) {
  const bool discards = flags == CL_MAP_WRITE_INVALIDATE_REGION;
  require(discards || flags <= (CL_MAP_READ | CL_MAP_WRITE));
  const bool writes = flags != CL_MAP_READ;
  check_host_access(*on_device.memory, (flags & CL_MAP_READ) != 0, writes);
  Command command = discards ? Command{type}
                             : copying(type, on_host.region, on_device.region, on_device.extent,
                                       blocks != CL_FALSE);
  command.submit = [copy = std::move(command.submit), region = on_device.region,
                    extent = on_device.extent, writes](device::Stream& stream) {
    if (copy) copy(stream);
    device_of(stream).hand_over(stream, {device::Handover::Kind::Mapped, region, extent, writes});
  };
  command.uses = {on_device.memory};
  command.blocks = blocks != CL_FALSE;
  enqueue(Queue::of(queue), std::move(command), dependencies);
  on_device.memory->mappings.emplace(
      on_host.region.host,
      Memory::Mapping{on_device.region, on_host.region, on_device.extent, writes});
  return on_host.region.host;
}

void* map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                 size_t offset, size_t size, cl_uint count, const cl_event* list, cl_event* event) {
  const Side on_device = buffer_box(queue, buffer, {offset}, {size});
  require(size > 0);
  return map(queue, CL_COMMAND_MAP_BUFFER, on_device,
             host_box(on_device.memory->host_copy(), {offset}, {size}), blocks, flags,
             {count, list, event});
}

void* map_image(cl_command_queue queue, cl_mem handle, cl_bool blocks, cl_map_flags flags,
                const size_t* origin, const size_t* region, size_t* row_pitch, size_t* slice_pitch,
                cl_uint count, const cl_event* list, cl_event* event) {
  const Side on_device = image_box(queue, handle, origin, region);
  Memory& image = *on_device.memory;
  const bool has_slices = image.is_1d_array() || image.type == CL_MEM_OBJECT_IMAGE2D_ARRAY ||
                          image.type == CL_MEM_OBJECT_IMAGE3D;
  require(row_pitch != nullptr && (slice_pitch != nullptr || !has_slices));
  const Pitches pitches = image.image->host_pitches;
  *row_pitch = pitches.row;
  if (slice_pitch != nullptr)
    *slice_pitch = image.is_1d_array() ? pitches.row : has_slices ? pitches.slice : 0;
  const Side on_host =
      host_box(image.host_copy(), {origin[0] * image.image->texel_bytes, origin[1], origin[2]},
               on_device.extent, {pitches.row, image.is_1d_array() ? 0 : pitches.slice});
  return map(queue, CL_COMMAND_MAP_IMAGE, on_device, on_host, blocks, flags, {count, list, event});
}

void unmap(cl_command_queue queue, cl_mem handle, void* pointer, cl_uint count,
           const cl_event* list, cl_event* event) {
  Queue::of(queue);
  Memory& memory = memory_in(queue, handle, Memory::of(handle).image.has_value());
  const auto found = memory.mappings.find(pointer);
  require(found != memory.mappings.end());
  const Memory::Mapping& mapping = found->second;
  constexpr cl_command_type kType = CL_COMMAND_UNMAP_MEM_OBJECT;
  // The program's own memory is its to use again, but what was lent to it is not.
  const bool is_hosts_own = memory.host_pointer != nullptr;
  Command command = mapping.writes ? copying(kType, mapping.on_device, mapping.on_host,
                                             mapping.extent, is_hosts_own)
                                   : Command{kType};
  command.submit = [copy = std::move(command.submit), mapping](device::Stream& stream) {
    device_of(stream).hand_over(stream, {device::Handover::Kind::Unmapped, mapping.on_device,
                                         mapping.extent, mapping.writes});
    if (copy) copy(stream);
  };
  const std::shared_ptr<Memory> kept = memory.share();
  command.uses = {kept};
  enqueue(Queue::of(queue), std::move(command), {count, list, event});
  memory.mappings.erase(found);
}

void migrate(cl_command_queue queue, cl_uint object_count, const cl_mem* objects,
             cl_mem_migration_flags flags, cl_uint count, const cl_event* list, cl_event* event) {
  Queue& owner = Queue::of(queue);
  require(object_count > 0 && objects != nullptr &&
          flags <= (CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED));
  for (cl_uint i = 0; i < object_count; ++i)
    require(Memory::of(objects[i]).context == owner.context, CL_INVALID_CONTEXT);
  enqueue(owner, {CL_COMMAND_MIGRATE_MEM_OBJECTS}, {count, list, event});
}

}  // namespace

void add_transfer_entries(cl_icd_dispatch& table) {
  table.clEnqueueReadBuffer = entry<read_buffer>;
  table.clEnqueueWriteBuffer = entry<write_buffer>;
  table.clEnqueueCopyBuffer = entry<copy_buffer>;
  table.clEnqueueReadBufferRect = entry<transfer_rectangle<void*>>;
  table.clEnqueueWriteBufferRect = entry<transfer_rectangle<const void*>>;
  table.clEnqueueCopyBufferRect = entry<copy_rectangle>;
  table.clEnqueueReadImage = entry<transfer_image<void*>>;
  table.clEnqueueWriteImage = entry<transfer_image<const void*>>;
  table.clEnqueueCopyImage = entry<copy_image>;
  table.clEnqueueCopyImageToBuffer = entry<copy_image_to_buffer>;
  table.clEnqueueCopyBufferToImage = entry<copy_buffer_to_image>;
  table.clEnqueueFillBuffer = entry<fill_buffer>;
  table.clEnqueueFillImage = entry<fill_image>;
  table.clEnqueueMapBuffer = entry<map_buffer>;
  table.clEnqueueMapImage = entry<map_image>;
  table.clEnqueueUnmapMemObject = entry<unmap>;
  table.clEnqueueMigrateMemObjects = entry<migrate>;
}

}  // namespace warpglass::api::opencl
