// Texture and surface objects. A handle is the device address of the executor's description.

#include <cstring>

#include "api/cuda/attributes.h"
#include "api/cuda/memory/array.h"
#include "api/cuda/stream.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

using exec::arithmetic::ChannelType;
using exec::arithmetic::Image;
using exec::arithmetic::ImageObject;

struct Object {
  CUDA_RESOURCE_DESC resource;
  CUDA_TEXTURE_DESC texture;
  CUDA_RESOURCE_VIEW_DESC view;
  ChannelType type;
  const Context* context = &current_context();
};

std::map<uint64_t, Object>& objects() {
  static auto& by_handle = *new std::map<uint64_t, Object>;
  return by_handle;
}

const Object& object_of(uint64_t handle) {
  require(objects().contains(handle));
  return objects().at(handle);
}

Image image_of(Format format, size_t width, size_t height, size_t depth) {
  const auto at_least_one = [](size_t size) { return std::max<uint32_t>(size, 1); };
  return {.type = format.channel_type(),
          .channels = static_cast<uint8_t>(format.channels),
          .size = {at_least_one(width), at_least_one(height), at_least_one(depth)}};
}

Image image_of(const std::vector<std::shared_ptr<Array>>& levels) {
  const Array& first = *levels.front();
  Image image = image_of(first.format(), first.shape.Width, first.shape.Height, first.shape.Depth);
  if (first.has_layers()) std::swap(image.layers, image.size[2]);
  image.level_count = levels.size();
  for (size_t i = 0; i < levels.size(); ++i)
    image.levels.at(i) = {levels[i]->address(), levels[i]->extent().width};
  return image;
}

size_t limit(CUdevice_attribute attribute) { return device_attribute(attribute); }

Image image_in_memory(CUdeviceptr address, Format format, size_t width, size_t height,
                      size_t pitch) {
  // As on a GPU, it is the kernel that finds out whether any memory is there.
  require(address != 0 && address % limit(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT) == 0);
  Image image = image_of(format, width, height, 1);
  image.levels[0] = {address, pitch};
  return image;
}

Image image_of(const CUDA_RESOURCE_DESC& resource) {
  const auto& line = resource.res.linear;
  const auto& plane = resource.res.pitch2D;
  const Format format{line.format, line.numChannels};
  switch (resource.resType) {
    case CU_RESOURCE_TYPE_ARRAY: return image_of({Arrays::share(resource.res.array.hArray)});
    case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY:
      return image_of(MipmappedArrays::get(resource.res.mipmap.hMipmappedArray).levels);
    case CU_RESOURCE_TYPE_LINEAR:
      require(line.sizeInBytes / format.bytes() <= longest_linear_texture(format));
      return image_in_memory(line.devPtr, format, line.sizeInBytes / format.bytes(), 1,
                             line.sizeInBytes);
    case CU_RESOURCE_TYPE_PITCH2D:
      require(plane.width <= limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH) &&
              plane.height <= limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT) &&
              plane.pitchInBytes <= limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH) &&
              plane.pitchInBytes % limit(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT) == 0);
      return image_in_memory(plane.devPtr, format, plane.width, plane.height, plane.pitchInBytes);
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

/// Null for a resource in linear memory.
const Array* first_array_of(const CUDA_RESOURCE_DESC& resource) {
  if (resource.resType == CU_RESOURCE_TYPE_ARRAY) return &Arrays::get(resource.res.array.hArray);
  if (resource.resType != CU_RESOURCE_TYPE_MIPMAPPED_ARRAY) return nullptr;
  return MipmappedArrays::get(resource.res.mipmap.hMipmappedArray).levels.front().get();
}

/// A view may read the texels as another format of the same size.
void reinterpret(Image& image, CUresourceViewFormat format) {
  constexpr int kChannelCounts = 3;  // View formats go by type, then by 1, 2 or 4 channels.
  constexpr std::array kTypes{ChannelType::U8,  ChannelType::S8,  ChannelType::U16,
                              ChannelType::S16, ChannelType::U32, ChannelType::S32,
                              ChannelType::F16, ChannelType::F32};
  require(format != CU_RES_VIEW_FORMAT_NONE && format <= CU_RES_VIEW_FORMAT_UNSIGNED_BC7);
  if (format >= CU_RES_VIEW_FORMAT_UNSIGNED_BC1) {
    require(image.type == ChannelType::U32 && image.channels > 1);
    fail<Unsupported>("compressed textures are not supported");
  }
  const uint32_t texel_bytes = image.texel_bytes();
  image.type = kTypes.at((format - 1) / kChannelCounts);
  image.channels = 1U << (format - 1) % kChannelCounts;
  require(image.texel_bytes() == texel_bytes);
}

/// A view also chooses levels and layers. It may end beyond the last, if there is more than one.
void narrow(Image& image, const CUDA_ARRAY3D_DESCRIPTOR& shape,
            const CUDA_RESOURCE_VIEW_DESC& view) {
  reinterpret(image, view.format);
  require(view.width == shape.Width && view.height == shape.Height && view.depth == shape.Depth);
  const auto count = [](unsigned first, unsigned last, unsigned whole) {
    require(first <= last && first < whole && (whole > 1 || last == 0));
    return std::min(last, whole - 1) - first + 1;
  };
  const Image whole = image;
  image.level_count = count(view.firstMipmapLevel, view.lastMipmapLevel, whole.level_count);
  image.layers = count(view.firstLayer, view.lastLayer, whole.layers);
  if ((shape.Flags & CUDA_ARRAY3D_CUBEMAP) != 0 && view.lastLayer == 0) image.layers = whole.layers;
  for (unsigned axis = 0; axis < 3; ++axis)
    image.size[axis] = whole.size_at(view.firstMipmapLevel, axis);
  for (unsigned level = 0; level < image.level_count; ++level) {
    Image::Level& chosen = image.levels[level] = whole.levels[view.firstMipmapLevel + level];
    chosen.address += view.firstLayer * chosen.row_pitch * image.size_at(level, 1);
  }
}

exec::arithmetic::Sampler sampler_of(const CUDA_TEXTURE_DESC& texture,
                                     const CUDA_RESOURCE_DESC& resource, const Image& image) {
  const auto has = [&](unsigned flag) { return (texture.flags & flag) != 0; };
  require(texture.flags < 2 * CU_TRSF_SEAMLESS_CUBEMAP);
  require(texture.filterMode <= CU_TR_FILTER_MODE_LINEAR &&
          texture.mipmapFilterMode <= CU_TR_FILTER_MODE_LINEAR);
  const Array* array = first_array_of(resource);
  const bool is_cube = array != nullptr && (array->shape.Flags & CUDA_ARRAY3D_CUBEMAP) != 0;
  require(is_cube || !has(CU_TRSF_SEAMLESS_CUBEMAP));
  const auto mode = [&](size_t axis) {
    const bool is_known = texture.addressMode[axis] <= CU_TR_ADDRESS_MODE_BORDER;
    require(is_known || (axis > 0 && image.size.at(axis) == 1));
    // Only a cube's coordinates, and those that were asked to be normalised, wrap or mirror.
    const bool holds = texture.addressMode[axis] == CU_TR_ADDRESS_MODE_BORDER ||
                       (is_known && (is_cube || has(CU_TRSF_NORMALIZED_COORDINATES)));
    return holds ? static_cast<exec::arithmetic::AddressMode>(texture.addressMode[axis])
                 : exec::arithmetic::AddressMode::Clamp;
  };
  return {.address_modes = {mode(0), mode(1), mode(2)},
          .normalized_coordinates = has(CU_TRSF_NORMALIZED_COORDINATES) ||
                                    resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY,
          .filters_texels = texture.filterMode == CU_TR_FILTER_MODE_LINEAR,
          .filters_levels = texture.mipmapFilterMode == CU_TR_FILTER_MODE_LINEAR,
          .reads_integers = has(CU_TRSF_READ_AS_INTEGER),
          .is_srgb = has(CU_TRSF_SRGB),
          .is_seamless = has(CU_TRSF_SEAMLESS_CUBEMAP),
          .is_anisotropic = texture.maxAnisotropy > 1,
          .level_bias = texture.mipmapLevelBias,
          .min_level = texture.minMipmapLevelClamp,
          .max_level = texture.maxMipmapLevelClamp,
          .border = std::bit_cast<std::array<uint32_t, 4>>(texture.borderColor)};
}

void create(uint64_t* handle, const CUDA_RESOURCE_DESC* resource, const CUDA_TEXTURE_DESC* texture,
            const CUDA_RESOURCE_VIEW_DESC* view) {
  forbid_while_capturing();
  require(handle != nullptr);
  ImageObject object{.image = image_of(at(resource))};
  const ChannelType type = object.image.type;
  object.sampler = sampler_of(at(texture), *resource, object.image);
  const Array* array = first_array_of(*resource);
  if (view != nullptr && array != nullptr) narrow(object.image, array->shape, *view);
  const auto storage = the_device().memory().allocate(
      Bytes(sizeof object), exec::MemoryKind::Device, current_call().name, true);
  require(storage != nullptr, CUDA_ERROR_OUT_OF_MEMORY);
  std::memcpy(storage->host, &object, sizeof object);
  *handle = storage->address;
  objects().emplace(*handle, Object{*resource, *texture,
                                    view != nullptr ? *view : CUDA_RESOURCE_VIEW_DESC{}, type});
}

void create_surface(uint64_t* handle, const CUDA_RESOURCE_DESC* resource) {
  require(at(resource).resType == CU_RESOURCE_TYPE_ARRAY);
  const CUDA_TEXTURE_DESC unused{};
  create(handle, resource, &unused, nullptr);
}

void destroy(uint64_t handle) {
  forbid_while_capturing();
  if (!objects().contains(handle)) return;
  the_device().synchronise();
  objects().erase(handle);
  the_device().memory().free(handle);
}

CUDA_RESOURCE_DESC in_driver_form(const cudaResourceDesc& given) {
  CUDA_RESOURCE_DESC resource{static_cast<CUresourcetype>(given.resType)};
  resource.res.array.hArray = reinterpret_cast<CUarray>(given.res.array.array);
  require(given.resType <= cudaResourceTypePitch2D);
  if (given.resType < cudaResourceTypeLinear) return resource;
  // A linear resource's size lies where a pitched one has its width.
  const auto& plane = given.res.pitch2D;
  const auto [format, channels] = Format::of(plane.desc);
  resource.res.pitch2D = {reinterpret_cast<CUdeviceptr>(plane.devPtr),
                          format,
                          channels,
                          plane.width,
                          plane.height,
                          plane.pitchInBytes};
  return resource;
}

void create_from_runtime(uint64_t* handle, const cudaResourceDesc* given_resource,
                         const cudaTextureDesc* given_texture,
                         const CUDA_RESOURCE_VIEW_DESC* view) {
  const CUDA_RESOURCE_DESC resource = in_driver_form(at(given_resource));
  const cudaTextureDesc& given = at(given_texture);
  const ChannelType type = image_of(resource).type;
  const bool is_float = type == ChannelType::F16 || type == ChannelType::F32;
  const bool as_stored = given.readMode == cudaReadModeElementType;
  require(given.readMode != cudaReadModeNormalizedFloat || (!is_float && bytes_of(type) <= 2),
          cudaErrorInvalidNormSetting);
  require(given.filterMode != cudaFilterModeLinear || is_float || !as_stored,
          cudaErrorInvalidFilterSetting);

  const auto flag = [](bool is_set, unsigned bit) { return is_set ? bit : 0; };
  CUDA_TEXTURE_DESC texture{
      .filterMode = static_cast<CUfilter_mode>(given.filterMode),
      .flags =
          flag(as_stored && !is_float, CU_TRSF_READ_AS_INTEGER) |
          flag(given.normalizedCoords != 0, CU_TRSF_NORMALIZED_COORDINATES) |
          flag(given.sRGB != 0, CU_TRSF_SRGB) |
          flag(given.disableTrilinearOptimization != 0, CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION) |
          flag(given.seamlessCubemap != 0, CU_TRSF_SEAMLESS_CUBEMAP),
      .maxAnisotropy = given.maxAnisotropy,
      .mipmapFilterMode = static_cast<CUfilter_mode>(given.mipmapFilterMode),
      .mipmapLevelBias = given.mipmapLevelBias,
      .minMipmapLevelClamp = given.minMipmapLevelClamp,
      .maxMipmapLevelClamp = given.maxMipmapLevelClamp};
  std::memcpy(texture.addressMode, given.addressMode, sizeof texture.addressMode);
  std::memcpy(texture.borderColor, given.borderColor, sizeof texture.borderColor);
  create(handle, &resource, &texture, view);
}

void create_surface_from_runtime(uint64_t* handle, const cudaResourceDesc* given) {
  const CUDA_RESOURCE_DESC resource = in_driver_form(at(given));
  create_surface(handle, &resource);
}

void get_resource(CUDA_RESOURCE_DESC* resource, uint64_t handle) {
  at(resource) = object_of(handle).resource;
}
void get_texture(CUDA_TEXTURE_DESC* texture, uint64_t handle) {
  at(texture) = object_of(handle).texture;
}

void get_runtime_resource(cudaResourceDesc* resource, uint64_t handle) {
  const CUDA_RESOURCE_DESC& own = object_of(handle).resource;
  const auto& plane = own.res.pitch2D;
  at(resource).resType = static_cast<cudaResourceType>(own.resType);
  resource->res.array.array = reinterpret_cast<cudaArray_t>(own.res.array.hArray);
  if (own.resType < CU_RESOURCE_TYPE_LINEAR) return;
  resource->res.pitch2D = {reinterpret_cast<void*>(plane.devPtr),
                           Format{plane.format, plane.numChannels}.in_runtime_form(), plane.width,
                           plane.height, plane.pitchInBytes};
}

void get_runtime_texture(cudaTextureDesc* texture, uint64_t handle) {
  const Object& object = object_of(handle);
  const CUDA_TEXTURE_DESC& own = object.texture;
  const auto has = [&](unsigned flag) { return (own.flags & flag) != 0 ? 1 : 0; };
  const ChannelType type = object.type;
  const bool as_stored =
      type == ChannelType::F16 || type == ChannelType::F32 || has(CU_TRSF_READ_AS_INTEGER) != 0;
  at(texture) = {.filterMode = static_cast<cudaTextureFilterMode>(own.filterMode),
                 .readMode = as_stored ? cudaReadModeElementType : cudaReadModeNormalizedFloat,
                 .sRGB = has(CU_TRSF_SRGB),
                 .normalizedCoords = has(CU_TRSF_NORMALIZED_COORDINATES),
                 .maxAnisotropy = own.maxAnisotropy,
                 .mipmapFilterMode = static_cast<cudaTextureFilterMode>(own.mipmapFilterMode),
                 .mipmapLevelBias = own.mipmapLevelBias,
                 .minMipmapLevelClamp = own.minMipmapLevelClamp,
                 .maxMipmapLevelClamp = own.maxMipmapLevelClamp,
                 .disableTrilinearOptimization = has(CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION),
                 .seamlessCubemap = has(CU_TRSF_SEAMLESS_CUBEMAP)};
  std::memcpy(texture->addressMode, own.addressMode, sizeof own.addressMode);
  std::memcpy(texture->borderColor, own.borderColor, sizeof own.borderColor);
}

/// The runtime's view is laid out as the driver's.
void get_view(CUDA_RESOURCE_VIEW_DESC* view, uint64_t handle) {
  std::memcpy(&at(view), &object_of(handle).view, offsetof(CUDA_RESOURCE_VIEW_DESC, reserved));
}

const Bindings kBindings{
    bind<create>(API(cuTexObjectCreate)),
    bind<create_from_runtime>(API(cudaCreateTextureObject)),
    bind<create_surface>(API(cuSurfObjectCreate)),
    bind<create_surface_from_runtime>(API(cudaCreateSurfaceObject)),
    bind<destroy>(API(cuTexObjectDestroy), API(cudaDestroyTextureObject), API(cuSurfObjectDestroy),
                  API(cudaDestroySurfaceObject)),
    bind<get_resource>(API(cuTexObjectGetResourceDesc), API(cuSurfObjectGetResourceDesc)),
    bind<get_texture>(API(cuTexObjectGetTextureDesc)),
    bind<get_runtime_texture>(API(cudaGetTextureObjectTextureDesc)),
    bind<get_view>(API(cuTexObjectGetResourceViewDesc), API(cudaGetTextureObjectResourceViewDesc)),
    bind<get_runtime_resource>(API(cudaGetTextureObjectResourceDesc),
                               API(cudaGetSurfaceObjectResourceDesc)),
};

}  // namespace

void destroy_image_objects_of(const Context& context) {
  std::erase_if(objects(), [&](const auto& entry) {
    return entry.second.context == &context && the_device().memory().free(entry.first);
  });
}

}  // namespace warpglass::api
