#include "api/cuda/memory/array.h"

#include <algorithm>
#include <bit>
#include <climits>

#include "api/cuda/attributes.h"
#include "api/cuda/stream.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

using exec::arithmetic::ChannelType;
using Shape = CUDA_ARRAY3D_DESCRIPTOR;

struct Spelling {
  ChannelType type;
  CUarray_format driver;
  cudaChannelFormatKind runtime;

  int bits() const { return static_cast<int>(bytes_of(type)) * CHAR_BIT; }
};

constexpr std::array<Spelling, 8> kSpellings{{
    {ChannelType::U8, CU_AD_FORMAT_UNSIGNED_INT8, cudaChannelFormatKindUnsigned},
    {ChannelType::U16, CU_AD_FORMAT_UNSIGNED_INT16, cudaChannelFormatKindUnsigned},
    {ChannelType::U32, CU_AD_FORMAT_UNSIGNED_INT32, cudaChannelFormatKindUnsigned},
    {ChannelType::S8, CU_AD_FORMAT_SIGNED_INT8, cudaChannelFormatKindSigned},
    {ChannelType::S16, CU_AD_FORMAT_SIGNED_INT16, cudaChannelFormatKindSigned},
    {ChannelType::S32, CU_AD_FORMAT_SIGNED_INT32, cudaChannelFormatKindSigned},
    {ChannelType::F16, CU_AD_FORMAT_HALF, cudaChannelFormatKindFloat},
    {ChannelType::F32, CU_AD_FORMAT_FLOAT, cudaChannelFormatKindFloat},
}};

[[noreturn]] void refuse_special_format() {
  fail<Unsupported>("{}: compressed, planar and normalised array formats are not supported",
                    current_call().name);
}

const Spelling& spelling_of(CUarray_format format) {
  const auto* found = std::ranges::find(kSpellings, format, &Spelling::driver);
  if (format == CU_AD_FORMAT_UNORM_INT_101010_2 ||
      (format >= CU_AD_FORMAT_BC1_UNORM && format <= CU_AD_FORMAT_SNORM_INT16X4)) {
    refuse_special_format();
  }
  require(found != kSpellings.end());
  return *found;
}

#define LIMIT(name) static_cast<size_t>(device_attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_##name))

bool has(const Shape& shape, unsigned flag) { return (shape.Flags & flag) != 0; }

/// Whether the size suits the kind of array that the flags and the zero dimensions make it.
bool is_within_limits(const Shape& shape, bool has_levels) {
  constexpr size_t kFaces = 6;
  const auto within = [&](size_t width, size_t height, size_t depth) {
    return shape.Width <= width && shape.Height <= height && shape.Depth <= depth;
  };
  const bool is_surface = has(shape, CUDA_ARRAY3D_SURFACE_LDST);
  if (has(shape, CUDA_ARRAY3D_TEXTURE_GATHER)) {
    return !has(shape, CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP) && shape.Height > 0 &&
           within(LIMIT(TEXTURE2D_GATHER_WIDTH), LIMIT(TEXTURE2D_GATHER_HEIGHT), 0);
  }
  if (has(shape, CUDA_ARRAY3D_CUBEMAP)) {
    const size_t side = LIMIT(TEXTURECUBEMAP_WIDTH);
    const bool is_layered = has(shape, CUDA_ARRAY3D_LAYERED);
    return shape.Width == shape.Height && shape.Depth > 0 && shape.Depth % kFaces == 0 &&
           within(side, side, is_layered ? LIMIT(TEXTURECUBEMAP_LAYERED_LAYERS) : kFaces);
  }
  if (has(shape, CUDA_ARRAY3D_LAYERED)) {
    return shape.Depth > 0 &&
           within(LIMIT(TEXTURE2D_LAYERED_WIDTH), LIMIT(TEXTURE2D_LAYERED_HEIGHT),
                  LIMIT(TEXTURE2D_LAYERED_LAYERS));
  }
  if (shape.Depth > 0) {
    return shape.Height > 0 &&
           (within(LIMIT(TEXTURE3D_WIDTH), LIMIT(TEXTURE3D_HEIGHT), LIMIT(TEXTURE3D_DEPTH)) ||
            (!is_surface &&
             within(LIMIT(TEXTURE3D_WIDTH_ALTERNATE), LIMIT(TEXTURE3D_HEIGHT_ALTERNATE),
                    LIMIT(TEXTURE3D_DEPTH_ALTERNATE))));
  }
  if (has_levels)
    return within(LIMIT(TEXTURE2D_MIPMAPPED_WIDTH), LIMIT(TEXTURE2D_MIPMAPPED_HEIGHT), 0);
  if (shape.Height > 0) return within(LIMIT(TEXTURE2D_WIDTH), LIMIT(TEXTURE2D_HEIGHT), 0);
  return within(is_surface ? LIMIT(SURFACE1D_WIDTH) : LIMIT(TEXTURE1D_WIDTH), 0, 0);
}

void check(const Shape& shape, bool has_levels) {
  constexpr unsigned kPlainFlags = CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_SURFACE_LDST |
                                   CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_TEXTURE_GATHER;
  if (has(shape,
          CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING | CUDA_ARRAY3D_VIDEO_ENCODE_DECODE))
    fail<Unsupported>("{}: sparse, deferred and video arrays are not supported",
                      current_call().name);
  require(!has(shape, ~kPlainFlags) && shape.Width > 0 && is_within_limits(shape, has_levels));
}

Shape shape_of(const cudaChannelFormatDesc* description, cudaExtent extent, unsigned flags) {
  const auto [format, channels] = Format::of(at(description));
  return {extent.width, extent.height, extent.depth, format, channels, flags};
}

void create(Array** array, const Shape* shape) { at(array) = Arrays::create(at(shape)); }

void create_2d(Array** array, const CUDA_ARRAY_DESCRIPTOR* flat) {
  at(array) =
      Arrays::create(Shape{at(flat).Width, flat->Height, 0, flat->Format, flat->NumChannels});
}

void allocate(Array** array, const cudaChannelFormatDesc* description, cudaExtent extent,
              unsigned flags) {
  at(array) = Arrays::create(shape_of(description, extent, flags));
}

void allocate_2d(Array** array, const cudaChannelFormatDesc* description, size_t width,
                 size_t height, unsigned flags) {
  allocate(array, description, {width, height, 0}, flags);
}

void destroy(Array* array) {
  if (array == nullptr && called_through_runtime()) return;
  forbid_while_capturing();
  the_device().synchronise();
  Arrays::remove(array);
}

void create_mipmapped(MipmappedArray** mipmapped, const Shape* given, unsigned level_count) {
  std::vector<std::shared_ptr<Array>> levels{std::make_shared<Array>(at(given), true)};
  Shape shape = *given;
  const auto halve = [](size_t& size) { size = size > 1 ? size / 2 : size; };
  const bool has_layers = levels[0]->has_layers();
  while (levels.size() < level_count &&
         std::max({shape.Width, shape.Height, has_layers ? 0 : shape.Depth}) > 1) {
    halve(shape.Width);
    halve(shape.Height);
    if (!has_layers) halve(shape.Depth);
    levels.push_back(std::make_shared<Array>(shape, true));
  }
  require(mipmapped != nullptr);
  for (const auto& level : levels) Arrays::add(level);
  *mipmapped = MipmappedArrays::create(std::move(levels));
}

void allocate_mipmapped(MipmappedArray** mipmapped, const cudaChannelFormatDesc* description,
                        cudaExtent extent, unsigned level_count, unsigned flags) {
  const Shape shape = shape_of(description, extent, flags);
  create_mipmapped(mipmapped, &shape, level_count);
}

void get_level(Array** array, MipmappedArray* mipmapped, unsigned level) {
  require(level < MipmappedArrays::get(mipmapped).levels.size());
  at(array) = Arrays::add(mipmapped->levels[level]);
}

void destroy_mipmapped(MipmappedArray* mipmapped) {
  if (mipmapped == nullptr && called_through_runtime()) return;
  forbid_while_capturing();
  the_device().synchronise();
  for (const auto& level : MipmappedArrays::get(mipmapped).levels) Arrays::all().erase(level.get());
  MipmappedArrays::remove(mipmapped);
}

void get_shape(Shape* shape, Array* array) { at(shape) = Arrays::get(array).shape; }

void get_2d_shape(CUDA_ARRAY_DESCRIPTOR* flat, Array* array) {
  const Shape& shape = Arrays::get(array).shape;
  at(flat) = {shape.Width, shape.Height, shape.Format, shape.NumChannels};
}

void get_format(cudaChannelFormatDesc* description, Array* array) {
  at(description) = Arrays::get(array).format().in_runtime_form();
}

void get_info(cudaChannelFormatDesc* description, cudaExtent* extent, unsigned* flags,
              Array* array) {
  set_if_wanted(description, Arrays::get(array).format().in_runtime_form());
  set_if_wanted(extent, cudaExtent{array->shape.Width, array->shape.Height, array->shape.Depth});
  set_if_wanted(flags, array->shape.Flags);
}

cudaChannelFormatDesc describe_channels(int x, int y, int z, int w, cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

void get_longest_texture(size_t* texels, CUarray_format format, unsigned channels, int ordinal) {
  require_device(ordinal);
  at(texels) = longest_linear_texture({format, channels});
}

void get_longest_runtime_texture(size_t* texels, const cudaChannelFormatDesc* description,
                                 int ordinal) {
  const auto [format, channels] = Format::of(at(description));
  get_longest_texture(texels, format, channels, ordinal);
}

const Bindings kBindings{
    bind<get_longest_texture, Needs::Driver>(API(cuDeviceGetTexture1DLinearMaxWidth)),
    bind<get_longest_runtime_texture, Needs::Driver>(API(cudaDeviceGetTexture1DLinearMaxWidth)),
    bind<create>(API(cuArray3DCreate)),
    bind<create_2d>(API(cuArrayCreate)),
    bind<allocate>(API(cudaMalloc3DArray)),
    bind<allocate_2d>(API(cudaMallocArray)),
    bind<destroy>(API(cuArrayDestroy), API(cudaFreeArray)),
    bind<create_mipmapped>(API(cuMipmappedArrayCreate)),
    bind<allocate_mipmapped>(API(cudaMallocMipmappedArray)),
    bind<get_level>(API(cuMipmappedArrayGetLevel), API(cudaGetMipmappedArrayLevel)),
    bind<destroy_mipmapped>(API(cuMipmappedArrayDestroy), API(cudaFreeMipmappedArray)),
    bind<get_shape>(API(cuArray3DGetDescriptor)),
    bind<get_2d_shape>(API(cuArrayGetDescriptor)),
    bind<get_format>(API(cudaGetChannelDesc)),
    bind<get_info>(API(cudaArrayGetInfo)),
    bind_unguarded(describe_channels, "cudaCreateChannelDesc"),
};

}  // namespace

Format Format::of(const cudaChannelFormatDesc& description) {
  if (description.f > cudaChannelFormatKindNone &&
      description.f <= cudaChannelFormatKindUnsignedNormalized1010102) {
    refuse_special_format();
  }
  const std::array widths{description.x, description.y, description.z, description.w};
  const auto channels = static_cast<unsigned>(std::ranges::count(widths, description.x));
  const auto* found = std::ranges::find_if(kSpellings, [&](const Spelling& spelling) {
    return spelling.runtime == description.f && spelling.bits() == description.x;
  });
  require(
      found != kSpellings.end() && std::has_single_bit(channels) &&
          std::count(widths.begin() + channels, widths.end(), 0) + channels == std::ssize(widths),
      cudaErrorInvalidChannelDescriptor);
  return {found->driver, channels};
}

cudaChannelFormatDesc Format::in_runtime_form() const {
  const Spelling& spelling = spelling_of(format);
  const auto bits = [&](unsigned channel) { return channel < channels ? spelling.bits() : 0; };
  return {bits(0), bits(1), bits(2), bits(3), spelling.runtime};
}

ChannelType Format::channel_type() const {
  const ChannelType type = spelling_of(format).type;
  require(channels == 1 || channels == 2 || channels == 4);
  return type;
}

Array::Array(const Shape& shape, bool has_levels) : shape(shape) {
  forbid_while_capturing();
  check(shape, has_levels);
  storage = make_buffer(extent().bytes().count(), exec::MemoryKind::Device);
}

void destroy_arrays_of(const Context& context) {
  const auto is_own = [&](const Array& array) { return array.storage->context == &context; };
  std::erase_if(Arrays::all(), [&](const auto& entry) { return is_own(*entry.second); });
  std::erase_if(MipmappedArrays::all(),
                [&](const auto& entry) { return is_own(*entry.second->levels.front()); });
}

size_t longest_linear_texture(Format format) {
  constexpr size_t kMostBytes = size_t{1} << 32;
  constexpr size_t kMostTexels = size_t{1} << 30;
  const size_t of_widest = device_attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH);
  const size_t of_format = std::min(kMostBytes / format.bytes(), kMostTexels);
  // The attribute holds for every format. An H200 allows more of the narrow ones.
  return the_gpu().limits.compute_major >= 9 ? of_format : of_widest;
}

device::Extent Array::extent() const {
  return {shape.Width * element_bytes(), std::max<size_t>(shape.Height, 1),
          std::max<size_t>(shape.Depth, 1)};
}

}  // namespace warpglass::api
