// Making images, and their formats.

#include "exec/arithmetic/image.h"

#include <algorithm>
#include <cmath>

#include "api/opencl/builtins/image_descriptor.h"
#include "api/opencl/capabilities.h"
#include "api/opencl/entry.h"
#include "api/opencl/memory.h"
#include "exec/arithmetic/float_formats.h"

namespace warpglass::api::opencl {
namespace {

using exec::arithmetic::AddressMode;
using exec::arithmetic::ChannelType;

struct Order {
  cl_channel_order name;
  unsigned channels;
  unsigned swizzle;
};
constexpr auto kOrders = std::to_array<Order>({
    {CL_R, 1, 0x5440},
    {CL_A, 1, 0x0444},
    {CL_RG, 2, 0x5410},
    {CL_RA, 2, 0x1440},
    {CL_RGBA, 4, 0x3210},
    {CL_BGRA, 4, 0x3012},
    {CL_ARGB, 4, 0x0321},
    {CL_INTENSITY, 1, 0x0000},
    {CL_LUMINANCE, 1, 0x5000},
});

struct DataType {
  cl_channel_type name;
  ChannelType stored;
  bool reads_integers;
};
constexpr auto kDataTypes = std::to_array<DataType>({
    {CL_SNORM_INT8, ChannelType::S8, false},
    {CL_SNORM_INT16, ChannelType::S16, false},
    {CL_UNORM_INT8, ChannelType::U8, false},
    {CL_UNORM_INT16, ChannelType::U16, false},
    {CL_SIGNED_INT8, ChannelType::S8, true},
    {CL_SIGNED_INT16, ChannelType::S16, true},
    {CL_SIGNED_INT32, ChannelType::S32, true},
    {CL_UNSIGNED_INT8, ChannelType::U8, true},
    {CL_UNSIGNED_INT16, ChannelType::U16, true},
    {CL_UNSIGNED_INT32, ChannelType::U32, true},
    {CL_HALF_FLOAT, ChannelType::F16, false},
    {CL_FLOAT, ChannelType::F32, false},
});

/// Whether the specification allows the pair.
bool go_together(const Order& order, const DataType& type) {
  if (order.name == CL_BGRA || order.name == CL_ARGB) return bytes_of(type.stored) == 1;
  return !type.reads_integers || (order.name != CL_INTENSITY && order.name != CL_LUMINANCE);
}

std::pair<Order, DataType> look_up(const cl_image_format* format) {
  require(format != nullptr && format->image_channel_order >= CL_R &&
              format->image_channel_order <= CL_ABGR &&
              format->image_channel_data_type >= CL_SNORM_INT8 &&
              format->image_channel_data_type <= CL_UNORM_INT_101010_2,
          CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
  const auto* order = std::ranges::find(kOrders, format->image_channel_order, &Order::name);
  const auto* type =
      std::ranges::find(kDataTypes, format->image_channel_data_type, &DataType::name);
  require(order != kOrders.end() && type != kDataTypes.end(), CL_IMAGE_FORMAT_NOT_SUPPORTED);
  require(go_together(*order, *type), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
  return {*order, *type};
}

Triple size_of(const cl_image_desc& description) {
  const auto within = [](Triple size, Triple limits) {
    for (size_t axis = 0; axis < size.size(); ++axis)
      require(size[axis] > 0 && size[axis] <= limits[axis], CL_INVALID_IMAGE_SIZE);
    return size;
  };
  const size_t width = description.image_width;
  const size_t height = description.image_height;
  const size_t layers = description.image_array_size;
  switch (description.image_type) {
    case CL_MEM_OBJECT_IMAGE1D: return within({width, 1, 1}, {kMaxImage2d, 1, 1});
    case CL_MEM_OBJECT_IMAGE1D_BUFFER: return within({width, 1, 1}, {kMaxImageBuffer, 1, 1});
    case CL_MEM_OBJECT_IMAGE1D_ARRAY:
      return within({width, layers, 1}, {kMaxImage2d, kMaxImageLayers, 1});
    case CL_MEM_OBJECT_IMAGE2D: return within({width, height, 1}, {kMaxImage2d, kMaxImage2d, 1});
    case CL_MEM_OBJECT_IMAGE2D_ARRAY:
      return within({width, height, layers}, {kMaxImage2d, kMaxImage2d, kMaxImageLayers});
    case CL_MEM_OBJECT_IMAGE3D:
      return within({width, height, description.image_depth},
                    {kMaxImage3d, kMaxImage3d, kMaxImage3d});
    default: throw Failure{CL_INVALID_IMAGE_DESCRIPTOR};
  }
}

Pitches host_pitches(const Memory& image, const cl_image_desc& description, bool has_host_data) {
  const Pitches packed = image.image->pitches();
  const size_t height = image.is_1d_array() ? 1 : image.image->size[1];
  require(has_host_data || (description.image_row_pitch == 0 && description.image_slice_pitch == 0),
          CL_INVALID_IMAGE_DESCRIPTOR);
  const size_t row = description.image_row_pitch != 0 ? description.image_row_pitch : packed.row;
  const bool has_slices = image.is_1d_array() || image.image->size[2] > 1;
  const size_t slice = description.image_slice_pitch != 0 && has_slices
                           ? description.image_slice_pitch
                           : row * height;
  require(row >= packed.row && row % image.image->texel_bytes == 0 && slice >= row * height,
          CL_INVALID_IMAGE_DESCRIPTOR);
  return {image.is_1d_array() ? slice : row, slice};
}

void write_descriptor(Memory& image, const Order& order, const DataType& type) {
  static_assert(sizeof(exec::arithmetic::ImageObject) <= kTextureBytes);
  const ImageLayout& layout = *image.image;
  const Pitches pitches = layout.pitches();
  const ImageHeader header{image.address,
                           pitches.row,
                           pitches.slice,
                           {static_cast<int>(layout.size[0]), static_cast<int>(layout.size[1]),
                            static_cast<int>(layout.size[2])},
                           static_cast<int>(order.name),
                           static_cast<int>(type.name),
                           static_cast<int>(order.channels),
                           static_cast<int>(bytes_of(type.stored)),
                           order.swizzle};
  std::vector<std::byte> bytes(size_t{kTextureBytes} * (kTextures + 1));
  std::memcpy(bytes.data(), &header, sizeof header);

  exec::arithmetic::ImageObject texture{.swizzle = order.swizzle};
  texture.image = {.type = type.stored, .channels = static_cast<uint8_t>(order.channels)};
  std::ranges::copy(layout.size, texture.image.size.begin());
  if (image.is_1d_array()) std::swap(texture.image.layers, texture.image.size[1]);
  if (image.type == CL_MEM_OBJECT_IMAGE2D_ARRAY)
    std::swap(texture.image.layers, texture.image.size[2]);
  texture.image.levels[0] = {image.address, pitches.row};
  texture.sampler.reads_integers = type.reads_integers;
  constexpr std::array kModes = {AddressMode::Clamp, AddressMode::Clamp, AddressMode::Border,
                                 AddressMode::Wrap, AddressMode::Mirror};
  for (size_t index = 0; index < kTextures; ++index) {
    texture.sampler.normalized_coordinates = index % 2 != 0;
    texture.sampler.address_modes.fill(kModes[index % kSamplerModes / 2]);
    // The texture unit reads a 1D image as a row of a 2D one, which must not blend with a border.
    if (image.type == CL_MEM_OBJECT_IMAGE1D) texture.sampler.address_modes[1] = AddressMode::Clamp;
    texture.sampler.filters_texels = index >= kSamplerModes;
    std::memcpy(&bytes[kTextureBytes * (index + 1)], &texture, sizeof texture);
  }
  upload(image.descriptor
             .emplace(*image.context, Bytes(bytes.size()), exec::MemoryKind::Device,
                      "image descriptor")
             .address(),
         {}, bytes.data(), {}, {bytes.size()});
}

cl_mem create_image_with_properties(cl_context context, const cl_mem_properties* properties,
                                    cl_mem_flags flags, const cl_image_format* format,
                                    const cl_image_desc* description, void* host_pointer) {
  const auto image = std::make_shared<Memory>();
  image->context = Context::of(context).share();
  image->properties = read_memory_properties(properties);
  require(description != nullptr, CL_INVALID_IMAGE_DESCRIPTOR);
  image->type = description->image_type;
  const bool has_buffer = image->type == CL_MEM_OBJECT_IMAGE1D_BUFFER;
  require(has_buffer == (description->buffer != nullptr) && description->num_mip_levels == 0 &&
              description->num_samples == 0,
          CL_INVALID_IMAGE_DESCRIPTOR);
  if (has_buffer)
    image->parent = Memory::of(description->buffer, CL_INVALID_IMAGE_DESCRIPTOR).share();
  image->flags = complete_flags(flags, host_pointer, image->parent.get());
  const auto [order, type] = look_up(format);
  ImageLayout& layout = image->image.emplace(
      ImageLayout{*format, size_t{order.channels} * bytes_of(type.stored), size_of(*description)});
  const Pitches given = host_pitches(*image, *description, host_pointer != nullptr);
  image->size = layout.pitches().slice * layout.size[2];
  require(Bytes(image->size) <= max_allocation(), CL_INVALID_IMAGE_SIZE);

  if (has_buffer) {
    require(!image->parent->image && image->size <= image->parent->size,
            CL_INVALID_IMAGE_DESCRIPTOR);
    image->address = image->parent->address;
  } else {
    image->address =
        image->storage
            .emplace(*image->context, Bytes(image->size), exec::MemoryKind::Device, "clCreateImage")
            .address();
  }
  if ((flags & CL_MEM_USE_HOST_PTR) != 0)
    image->host_pointer = static_cast<std::byte*>(host_pointer);
  layout.host_pitches = image->host_pointer != nullptr ? given : layout.pitches();
  if (host_pointer != nullptr)
    upload(image->address, layout.pitches(), host_pointer, given,
           {layout.pitches().row, layout.size[1], layout.size[2]});
  write_descriptor(*image, order, type);
  return image->publish();
}

cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                    const cl_image_desc* description, void* host_pointer) {
  return create_image_with_properties(context, nullptr, flags, format, description, host_pointer);
}

cl_mem create_image_2d(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                       size_t width, size_t height, size_t row_pitch, void* host_pointer) {
  const cl_image_desc description{CL_MEM_OBJECT_IMAGE2D, width, height, 1, 1, row_pitch};
  return create_image(context, flags, format, &description, host_pointer);
}

cl_mem create_image_3d(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                       size_t width, size_t height, size_t depth, size_t row_pitch,
                       size_t slice_pitch, void* host_pointer) {
  require(depth > 1, CL_INVALID_IMAGE_SIZE);
  const cl_image_desc description{
      CL_MEM_OBJECT_IMAGE3D, width, height, depth, 1, row_pitch, slice_pitch};
  return create_image(context, flags, format, &description, host_pointer);
}

void list_formats(cl_context context, cl_mem_flags flags, cl_mem_object_type type, cl_uint capacity,
                  cl_image_format* list, cl_uint* count) {
  Context::of(context);
  require(type >= CL_MEM_OBJECT_IMAGE2D && type <= CL_MEM_OBJECT_IMAGE1D_BUFFER &&
          (list == nullptr || capacity > 0));
  check_flags(flags & ~cl_mem_flags{CL_MEM_KERNEL_READ_AND_WRITE});
  cl_uint found = 0;
  for (const Order& order : kOrders) {
    for (const DataType& data : kDataTypes) {
      if (!go_together(order, data) || (flags & CL_MEM_KERNEL_READ_AND_WRITE) != 0) continue;
      if (list != nullptr && found < capacity) list[found] = {order.name, data.name};
      ++found;
    }
  }
  if (count != nullptr) *count = found;
}

Info image_info(cl_mem handle, cl_image_info name) {
  const Memory& image = Memory::of(handle);
  require(image.image.has_value(), CL_INVALID_MEM_OBJECT);
  const ImageLayout& layout = *image.image;
  const bool is_2d_array = image.type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
  const bool is_3d = image.type == CL_MEM_OBJECT_IMAGE3D;
  switch (name) {
    case CL_IMAGE_FORMAT: return layout.format;
    case CL_IMAGE_ELEMENT_SIZE: return layout.texel_bytes;
    case CL_IMAGE_ROW_PITCH: return layout.host_pitches.row;
    case CL_IMAGE_SLICE_PITCH:
      return image.is_1d_array()    ? layout.host_pitches.row
             : is_2d_array || is_3d ? layout.host_pitches.slice
                                    : 0;
    case CL_IMAGE_WIDTH: return layout.size[0];
    case CL_IMAGE_HEIGHT:
      return image.type == CL_MEM_OBJECT_IMAGE2D || is_2d_array || is_3d ? layout.size[1] : 0;
    case CL_IMAGE_DEPTH: return is_3d ? layout.size[2] : 0;
    case CL_IMAGE_ARRAY_SIZE:
      return image.is_1d_array() ? layout.size[1] : is_2d_array ? layout.size[2] : 0;
    case CL_IMAGE_BUFFER: return image.parent ? image.parent->handle() : nullptr;
    case CL_IMAGE_NUM_MIP_LEVELS:
    case CL_IMAGE_NUM_SAMPLES: return cl_uint{0};
    default: unknown_query();
  }
}

uint32_t encode_channel(const DataType& type, uint32_t bits) {
  using namespace exec::arithmetic;
  const unsigned width = 8 * bytes_of(type.stored);
  const bool is_signed = type.stored == ChannelType::S8 || type.stored == ChannelType::S16;
  if (width == 32) return bits;
  if (type.stored == ChannelType::F16) return narrow(kHalf, to_float(bits));
  if (type.reads_integers) return clamp_to_bits(extend(bits, 32, is_signed), width, is_signed);
  const float value =
      std::isnan(to_float(bits)) ? 0 : std::clamp(to_float(bits), is_signed ? -1.0F : 0.0F, 1.0F);
  return std::lrint(value * static_cast<float>(low_mask<uint32_t>(width - is_signed)));
}

}  // namespace

std::string encode_colour(const cl_image_format& format, const void* colour) {
  const auto [order, type] = look_up(&format);
  std::array<uint32_t, 4> components{};
  std::memcpy(components.data(), colour, sizeof components);
  std::string texel;
  for (unsigned channel = 0; channel < order.channels; ++channel) {
    unsigned component = 0;
    while ((order.swizzle >> 4 * component & 0xf) != channel) ++component;
    const uint32_t bits = encode_channel(type, components[component]);
    texel.append(reinterpret_cast<const char*>(&bits), bytes_of(type.stored));
  }
  return texel;
}

void add_image_entries(cl_icd_dispatch& table) {
  table.clCreateImage = entry<create_image>;
  table.clCreateImageWithProperties = entry<create_image_with_properties>;
  table.clCreateImage2D = entry<create_image_2d>;
  table.clCreateImage3D = entry<create_image_3d>;
  table.clGetSupportedImageFormats = entry<list_formats>;
  table.clGetImageInfo = entry<image_info>;
}

}  // namespace warpglass::api::opencl
