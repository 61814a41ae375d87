// Arrays, and texture and surface objects.

#include "allocations.h"

constexpr unsigned kLayered = cudaArrayLayered;
constexpr unsigned kSurface = cudaArraySurfaceLoadStore;
constexpr unsigned kCube = cudaArrayCubemap;
constexpr unsigned kGather = cudaArrayTextureGather;
constexpr cudaChannelFormatDesc kByte{8, 0, 0, 0, cudaChannelFormatKindUnsigned};
constexpr cudaChannelFormatDesc kWord{32, 0, 0, 0, cudaChannelFormatKindUnsigned};
constexpr cudaChannelFormatDesc kFloat{32, 0, 0, 0, cudaChannelFormatKindFloat};
constexpr cudaChannelFormatDesc kHalf{16, 0, 0, 0, cudaChannelFormatKindFloat};

int allocate(size_t width, size_t height, size_t depth, unsigned flags,
             cudaChannelFormatDesc format = kByte) {
  cudaArray_t array = nullptr;
  const int status = cudaMalloc3DArray(&array, &format, {width, height, depth}, flags);
  if (status == 0) CHECK(cudaFreeArray(array));
  return status;
}

int allocate_levels(size_t width, size_t height, size_t depth, unsigned flags,
                    unsigned levels = 2) {
  cudaMipmappedArray_t array = nullptr;
  const int status =
      cudaMallocMipmappedArray(&array, &kByte, {width, height, depth}, levels, flags);
  if (status == 0) CHECK(cudaFreeMipmappedArray(array));
  return status;
}

/// The greatest size that is accepted, if all smaller ones are.
size_t greatest(size_t step, int (*status_of)(size_t, unsigned), unsigned flags) {
  size_t good = 0;
  for (size_t bit = 1 << 18; bit > 0; bit /= 2) {
    if (status_of((good + bit) * step, flags) == 0) good += bit;
  }
  return good * step;
}

template <bool kHasLevels>
int allocate_either(size_t width, size_t height, size_t depth, unsigned flags) {
  return kHasLevels ? allocate_levels(width, height, depth, flags)
                    : allocate(width, height, depth, flags);
}

#define SHOW_GREATEST(step, ...)                                         \
  do {                                                                   \
    const auto status_of = [](size_t x, unsigned f) {                    \
      return allocate_either<kHasLevels>(__VA_ARGS__);                   \
    };                                                                   \
    printf("%s: %zu", #__VA_ARGS__, greatest(step, status_of, 0));       \
    printf(", as a surface %zu\n", greatest(step, status_of, kSurface)); \
  } while (false)

template <bool kHasLevels>
void limits() {
  SHOW_GREATEST(1, x, 0, 0, f);
  SHOW_GREATEST(1, x, 2, 0, f);
  SHOW_GREATEST(1, 2, x, 0, f);
  SHOW_GREATEST(1, x, 2, 0, f | kGather);
  SHOW_GREATEST(1, 2, x, 0, f | kGather);
  SHOW_GREATEST(1, x, 2, 2, f);
  SHOW_GREATEST(1, 2, x, 2, f);
  SHOW_GREATEST(1, 2, 2, x, f);
  SHOW_GREATEST(1, 8193, 1, x, f);
  SHOW_GREATEST(1, x, 0, 2, f | kLayered);
  SHOW_GREATEST(1, 2, 0, x, f | kLayered);
  SHOW_GREATEST(1, x, 2, 2, f | kLayered);
  SHOW_GREATEST(1, 2, x, 2, f | kLayered);
  SHOW_GREATEST(1, 2, 2, x, f | kLayered);
  SHOW_GREATEST(6, 2, 2, x, f | kLayered | kCube);
  SHOW(allocate_either<kHasLevels>(32769, 32769, 6, kCube));
}

void shapes() {
  for (const unsigned flags :
       {0U, kLayered, kCube, kCube | kLayered, kGather, kGather | kLayered}) {
    printf("flags %u: ", flags);
    SHOW_EACH(allocate(x / 1000, x / 100 % 10, x % 100, flags), 0, 400, 4000, 4006, 4400, 4401,
              4406, 4412, 4206);
  }
  SHOW_EACH(allocate(4, 4, 0, x), 0x10, 0x20, 0x200, 0x10000);
  cudaArray_t array = nullptr;
  SHOW_EACH(cudaMallocArray(&array, &kByte, 4, 4, x), kLayered, kSurface, kCube, kGather, 0x200);
  SHOW_WITH(cudaMallocArray(&array, &kByte, 0, 4), array == nullptr);
  SHOW(cudaMallocArray(&array, nullptr, 4, 4));
  SHOW(cudaMallocArray(nullptr, &kByte, 4, 4));
  for (int kind = 0; kind <= 3; ++kind) {
    const auto of = [=](int x, int y, int z, int w) {
      return allocate(4, 4, 0, 0, cudaCreateChannelDesc(x, y, z, w, cudaChannelFormatKind(kind)));
    };
    SHOW_EACH(of(x, 0, 0, 0), 0, 4, 8, 16, 24, 32, 64);
    SHOW_EACH(of(16, x / 10000, x / 100 % 100, x % 100), 160000, 80000, 1600, 161600, 161616,
              160016);
  }
  SHOW(allocate(4, 4, 0, 0, {8, 0, 0, 0, cudaChannelFormatKind(99)}));

  CUarray made = nullptr;
  const auto create = [&](size_t width, int format, unsigned channels, unsigned flags = 0) {
    const CUDA_ARRAY3D_DESCRIPTOR shape{width, 4, 0, CUarray_format(format), channels, flags};
    return cuArray3DCreate(&made, &shape);
  };
  SHOW_EACH(create(4, x, 1), 0, 1, 4, 0x20, 0x21, 0xfff);
  SHOW_EACH(create(4, 1, x), 0, 3, 4, 5);
  SHOW_EACH(create(4, 1, 1, x), kLayered, 0x200);
  SHOW(create(0, 1, 1));
  const CUDA_ARRAY_DESCRIPTOR flat{5, 3, CU_AD_FORMAT_HALF, 2};
  CUDA_ARRAY_DESCRIPTOR found{};
  CUDA_ARRAY3D_DESCRIPTOR whole{};
  SHOW(cuArrayCreate(&made, &flat));
  SHOW_WITH(cuArrayGetDescriptor(&found, made), memcmp(&found, &flat, sizeof flat));
  SHOW_WITH(cuArray3DGetDescriptor(&whole, made),
            whole.Width * 100 + whole.Height * 10 + whole.Depth);
  cudaChannelFormatDesc format{};
  cudaExtent extent{};
  unsigned flags = 0;
  SHOW_WITH(cudaGetChannelDesc(&format, reinterpret_cast<cudaArray_t>(made)), format.y + format.f);
  SHOW(cudaGetChannelDesc(nullptr, reinterpret_cast<cudaArray_t>(made)));
  SHOW(cuArrayDestroy(made));
  CHECK(cudaMalloc3DArray(&array, &kByte, {5, 0, 3}, kLayered | kSurface));
  SHOW_WITH(cudaArrayGetInfo(&format, &extent, &flags, array),
            flags * 1000 + extent.width * 100 + extent.height * 10 + extent.depth);
  SHOW(cudaArrayGetInfo(nullptr, nullptr, nullptr, array));
  SHOW(cuArrayGetDescriptor(&found, reinterpret_cast<CUarray>(array)));
  SHOW(cudaArrayGetInfo(&format, &extent, &flags, nullptr));
  SHOW(cuArrayDestroy(nullptr));
  SHOW(cudaFreeArray(nullptr));
}

void levels() {
  cudaMipmappedArray_t chain = nullptr;
  cudaArray_t level = nullptr;
  const auto count_levels = [&](unsigned wanted, cudaExtent extent, unsigned flags) {
    const int status = cudaMallocMipmappedArray(&chain, &kByte, extent, wanted, flags);
    int count = 0;
    while (status == 0 && cudaGetMipmappedArrayLevel(&level, chain, count) == 0) ++count;
    return status != 0 ? -status : count;
  };
  SHOW_EACH(count_levels(x, {9, 4, 0}, 0), 0, 1, 4, 5, 100);
  SHOW(count_levels(9, {2, 2, 16}, 0));
  SHOW(count_levels(9, {2, 2, 16}, kLayered));
  cudaExtent extent{};
  SHOW_WITH(
      cudaGetMipmappedArrayLevel(&level, chain, 1),
      (cudaArrayGetInfo(nullptr, &extent, nullptr, level), extent.width * 100 + extent.depth));
  SHOW(cudaGetMipmappedArrayLevel(&level, chain, 2));
  SHOW(cudaGetMipmappedArrayLevel(&level, nullptr, 0));
  SHOW(cudaFreeMipmappedArray(nullptr));
  CUmipmappedArray made = nullptr;
  CUarray first = nullptr;
  const CUDA_ARRAY3D_DESCRIPTOR shape{8, 8, 0, CU_AD_FORMAT_FLOAT, 1, 0};
  SHOW_EACH(cuMipmappedArrayCreate(&made, &shape, x), 0, 9, 2);
  SHOW_EACH(cuMipmappedArrayGetLevel(&first, made, x), 2, 1);
  SHOW(cuMipmappedArrayDestroy(nullptr));
  SHOW(cuArrayDestroy(first));
  SHOW(cuMipmappedArrayDestroy(made));
}

cudaResourceDesc array_of(cudaChannelFormatDesc format, cudaExtent extent = {4, 4, 0},
                          unsigned flags = 0) {
  cudaResourceDesc resource{cudaResourceTypeArray};
  CHECK(cudaMalloc3DArray(&resource.res.array.array, &format, extent, flags));
  return resource;
}

cudaResourceDesc chain_of(cudaChannelFormatDesc format) {
  cudaResourceDesc resource{cudaResourceTypeMipmappedArray};
  CHECK(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &format, {4, 4, 0}, 3));
  return resource;
}

cudaResourceDesc line_of(void* start, size_t bytes, cudaChannelFormatDesc format = kFloat) {
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {start, format, bytes};
  return resource;
}

cudaResourceDesc plane_of(void* start, size_t width, size_t height, size_t pitch) {
  cudaResourceDesc resource{cudaResourceTypePitch2D};
  resource.res.pitch2D = {start, kFloat, width, height, pitch};
  return resource;
}

int texture(const cudaResourceDesc& resource, const cudaTextureDesc& sampler = {},
            const cudaResourceViewDesc* view = nullptr) {
  cudaTextureObject_t made = 0;
  const int status = cudaCreateTextureObject(&made, &resource, &sampler, view);
  if (status == 0) CHECK(cudaDestroyTextureObject(made));
  return status;
}

void resources() {
  char* memory = device_bytes(8 * kMiB);
  SHOW_EACH(texture(line_of(memory + x, 64)), 0, 4, 16, 32, 256, 512);
  SHOW_EACH(texture(line_of(memory, x)), 0, 2, 6, 8 * kMiB, 8 * kMiB + 4);
  SHOW_EACH(texture(line_of(memory, x, kByte)), (1 << 28) + 1, 1 << 30, (1 << 30) + 1);
  char* others[] = {nullptr, pinned_bytes(4096), managed_bytes(4096), pageable_bytes(4096)};
  SHOW_EACH(texture(line_of(others[x], 64)), 0, 1, 2, 3);
  SHOW_EACH(texture(plane_of(others[x], 8, 2, 32)), 0, 1, 2, 3);
  SHOW(texture(line_of(memory, 64, {32, 32, 32, 0, cudaChannelFormatKindFloat})));
  SHOW_EACH(texture(plane_of(memory + x, 8, 2, 32)), 4, 32, 256, 512);
  SHOW_EACH(texture(plane_of(memory, 16, 2, x)), 0, 32, 64, 80, 96, 2097120, 2097152);
  SHOW_EACH(texture(plane_of(memory, x, 2, kMiB)), 0, 131072, 131073);
  SHOW_EACH(texture(plane_of(memory, 8, x, 32)), 0, 65000, 65001, 65536, 65537);
  SHOW_EACH(texture(plane_of(memory, 8, x, kMiB)), 8, 9);
  SHOW_EACH(texture({cudaResourceType(x)}), 0, 1, 4);
  cudaResourceDesc flagged = array_of(kFloat);
  flagged.flags = 1;
  SHOW(texture(flagged));

  const auto surface = [](const cudaResourceDesc& resource) {
    cudaSurfaceObject_t made = 0;
    const int status = cudaCreateSurfaceObject(&made, &resource);
    if (status == 0) CHECK(cudaDestroySurfaceObject(made));
    return status;
  };
  SHOW_EACH(surface(array_of(kFloat, {4, 4, 0}, x)), 0, kSurface);
  SHOW(surface(chain_of(kFloat)));
  SHOW(surface(line_of(memory, 64)));
  SHOW(surface({cudaResourceTypeArray}));
  SHOW(surface(flagged));
}

void samplers() {
  const cudaResourceDesc kinds[] = {array_of(kFloat),
                                    array_of(kHalf),
                                    array_of(kByte),
                                    array_of(kWord),
                                    chain_of(kFloat),
                                    chain_of(kByte),
                                    line_of(device_bytes(64), 64),
                                    line_of(device_bytes(64), 64, kByte),
                                    array_of(kFloat, {4, 4, 6}, kCube)};
#define SHOW_SAMPLER(...)                                           \
  do {                                                              \
    cudaTextureDesc s{};                                            \
    __VA_ARGS__;                                                    \
    printf("%s:", #__VA_ARGS__);                                    \
    for (const auto& kind : kinds) printf(" %d", texture(kind, s)); \
    printf("\n");                                                   \
  } while (false)
  SHOW_SAMPLER(s.normalizedCoords = 0);
  SHOW_SAMPLER(s.normalizedCoords = 1);
  SHOW_SAMPLER(s.filterMode = cudaFilterModeLinear);
  SHOW_SAMPLER(s.mipmapFilterMode = cudaFilterModeLinear);
  SHOW_SAMPLER(s.readMode = cudaReadModeNormalizedFloat);
  SHOW_SAMPLER(s.filterMode = cudaTextureFilterMode(2));
  SHOW_SAMPLER(s.mipmapFilterMode = cudaTextureFilterMode(2));
  SHOW_SAMPLER(s.readMode = cudaTextureReadMode(2));
  SHOW_SAMPLER(s.addressMode[0] = cudaTextureAddressMode(4));
  SHOW_SAMPLER(s.addressMode[1] = cudaTextureAddressMode(4));
  SHOW_SAMPLER(s.addressMode[2] = cudaTextureAddressMode(4));
  SHOW_SAMPLER(s.sRGB = 1);
  SHOW_SAMPLER(s.seamlessCubemap = 1);
  SHOW_SAMPLER(s.minMipmapLevelClamp = 2, s.maxMipmapLevelClamp = 1);

  for (const int kind : {0, 2, 4, 6}) {
    const cudaTextureDesc given{{cudaAddressModeWrap, cudaAddressModeBorder, cudaAddressModeMirror},
                                cudaFilterModePoint,
                                cudaReadModeElementType,
                                0,
                                {1, 2, 3, 4},
                                0,
                                40,
                                cudaFilterModePoint,
                                0.5F,
                                1,
                                2,
                                1,
                                0};
    cudaTextureObject_t made = 0;
    cudaTextureDesc found{};
    CUDA_TEXTURE_DESC own{};
    cudaResourceDesc resource{};
    cudaResourceViewDesc view{};
    CHECK(cudaCreateTextureObject(&made, &kinds[kind], &given, nullptr));
    CHECK(cudaGetTextureObjectTextureDesc(&found, made));
    CHECK(cuTexObjectGetTextureDesc(&own, made));
    printf(
        "modes %d %d %d, read %d, border %g, normalised %d, anisotropy %u, levels %g %g %g, "
        "plain trilinear %d, flags %x\n",
        found.addressMode[0], found.addressMode[1], found.addressMode[2], found.readMode,
        found.borderColor[3], found.normalizedCoords, found.maxAnisotropy, found.mipmapLevelBias,
        found.minMipmapLevelClamp, found.maxMipmapLevelClamp, found.disableTrilinearOptimization,
        own.flags);
    SHOW_WITH(cudaGetTextureObjectResourceDesc(&resource, made),
              resource.resType * 10 + (resource.res.array.array == kinds[kind].res.array.array));
    SHOW(cudaGetTextureObjectResourceViewDesc(&view, made));
  }
}

void views() {
  const auto with = [](const cudaResourceDesc& resource, auto change) {
    cudaResourceViewDesc view{cudaResViewFormatFloat1, 4, 4};
    change(view);
    return texture(resource, {}, &view);
  };
  const cudaResourceDesc plain = array_of(kFloat);
  const cudaResourceDesc layers = array_of(kFloat, {4, 4, 3}, kLayered);
  const cudaResourceDesc chain = chain_of(kFloat);
  SHOW_EACH(with(plain, [=](auto& v) { v.format = cudaResourceViewFormat(x); }), 0, 1, 3, 13, 22,
            23, 99);
  SHOW_EACH(with(plain, [=](auto& v) { v.width = x; }), 0, 2, 8);
  SHOW_EACH(with(plain, [=](auto& v) { v.height = x; }), 0, 2, 8);
  SHOW(with(plain, [](auto& v) { v.depth = 1; }));
  SHOW(with(plain, [](auto& v) { v.lastMipmapLevel = 1; }));
  SHOW(with(plain, [](auto& v) { v.lastLayer = 1; }));
  SHOW_EACH(with(layers, [=](auto& v) { v.depth = x; }), 0, 2, 3);
  SHOW_EACH(
      with(layers, [=](auto& v) { v.depth = 3, v.firstLayer = x / 10, v.lastLayer = x % 10; }), 2,
      3, 12, 21);
  SHOW_EACH(with(chain, [=](auto& v) { v.firstMipmapLevel = x / 10, v.lastMipmapLevel = x % 10; }),
            2, 3, 12, 21);
  SHOW(with(line_of(device_bytes(64), 64), [](auto& v) { v.width = 16, v.height = 0; }));
  SHOW(with(plane_of(device_bytes(512), 4, 4, 32), [](auto&) {}));
  cudaTextureDesc scaled{};
  scaled.readMode = cudaReadModeNormalizedFloat;
  const cudaResourceViewDesc as_bytes{cudaResViewFormatUnsignedChar4, 4, 4};
  SHOW(texture(plain, scaled, &as_bytes));
}

void objects() {
  CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY};
  resource.res.array.hArray =
      reinterpret_cast<CUarray>(array_of(kByte, {4, 4, 0}, kSurface).res.array.array);
  CUtexObject texture = 0;
  CUsurfObject surface = 0;
  const auto create = [&](unsigned flags, int filter = 0) {
    CUDA_TEXTURE_DESC sampler{};
    sampler.flags = flags;
    sampler.filterMode = CUfilter_mode(filter);
    return cuTexObjectCreate(&texture, &resource, &sampler, nullptr);
  };
  SHOW_EACH(create(x), 4, 8, 0x10, 0x20, 0x40, 0x80, 0x100, 0);
  SHOW(create(CU_TRSF_READ_AS_INTEGER, 1));
  SHOW(cuTexObjectCreate(&texture, &resource, nullptr, nullptr));
  const CUDA_TEXTURE_DESC sampler{};
  const CUDA_RESOURCE_VIEW_DESC view{CU_RES_VIEW_FORMAT_SINT_1X8, 4, 4};
  CHECK(cuTexObjectCreate(&texture, &resource, &sampler, &view));
  CHECK(cuSurfObjectCreate(&surface, &resource));
  CUDA_RESOURCE_DESC found{};
  CUDA_RESOURCE_VIEW_DESC found_view{};
  cudaResourceDesc in_runtime{};
  SHOW_WITH(cuTexObjectGetResourceViewDesc(&found_view, texture), found_view.format);
  SHOW_WITH(cuTexObjectGetResourceDesc(&found, texture),
            found.res.array.hArray == resource.res.array.hArray);
  SHOW_WITH(cuSurfObjectGetResourceDesc(&found, surface), found.resType);
  SHOW_WITH(cudaGetSurfaceObjectResourceDesc(&in_runtime, surface), in_runtime.resType);
  SHOW(cuTexObjectGetResourceDesc(&found, 0));
  SHOW(cuTexObjectGetResourceDesc(nullptr, texture));
  SHOW(cuTexObjectDestroy(0));
  SHOW(cuSurfObjectDestroy(0));
  SHOW(cudaDestroyTextureObject(0));
  SHOW(cuTexObjectDestroy(texture));
  SHOW(cuSurfObjectDestroy(surface));
  SHOW(cuTexObjectGetResourceDesc(&found, texture));
  SHOW(cuTexObjectDestroy(texture));
  SHOW(cuSurfObjectDestroy(surface));
}

__global__ void fetch(cudaTextureObject_t texture, float* out, int how) {
  const float x = 0.3F + threadIdx.x * 0.7F;
  if (how == 0) out[threadIdx.x] = tex1Dfetch<float>(texture, threadIdx.x * 2);
  if (how == 1) out[threadIdx.x] = tex2D<float>(texture, x, 0.3F);
  if (how == 2) out[threadIdx.x] = tex2DLod<float>(texture, x, 0.3F, 0.1F + threadIdx.x * 0.25F);
  if (how == 3) out[threadIdx.x] = tex2DLayered<float>(texture, 0.5F, 0.5F, threadIdx.x);
}

/// Settings that a kind of resource overrides or ignores.
void sampling() {
  std::vector<float> texels(48);
  std::iota(texels.begin(), texels.end(), 1.0F);
  float* out = upload(std::vector<float>(4));
  const auto sample = [&](const char* label, const cudaResourceDesc& resource,
                          const cudaTextureDesc& sampler, int how,
                          const cudaResourceViewDesc* view = nullptr) {
    cudaTextureObject_t made = 0;
    CHECK(cudaCreateTextureObject(&made, &resource, &sampler, view));
    fetch<<<1, 4>>>(made, out, how);
    show(label, out, 4);
  };
  cudaTextureDesc sampler{{cudaAddressModeWrap}, cudaFilterModeLinear};
  sampler.normalizedCoords = 1;
  sample("linear memory", line_of(upload(texels), 22), sampler, 0);

  const cudaResourceDesc chain = chain_of(kFloat);
  for (size_t level = 0, size = 4; size > 0; ++level, size /= 2) {
    cudaArray_t array = nullptr;
    const std::vector<float> same(16, 256.0F * level);
    CHECK(cudaGetMipmappedArrayLevel(&array, chain.res.mipmap.mipmap, level));
    CHECK(cudaMemcpy2DToArray(array, 0, 0, (level == 0 ? texels : same).data(), 16, size * 4, size,
                              cudaMemcpyHostToDevice));
  }
  sample("levels, not normalised", chain, {}, 1);
  sampler = {{}, cudaFilterModePoint};
  sampler.normalizedCoords = 1;
  sampler.mipmapFilterMode = cudaFilterModeLinear;
  sampler.maxMipmapLevelClamp = 2;
  sample("between levels", chain, sampler, 2);
  sampler.disableTrilinearOptimization = 1;
  sample("without the optimisation", chain, sampler, 2);

  sampler = {{cudaAddressModeWrap, cudaAddressModeWrap}};
  sample("wrapping, not normalised", plane_of(upload(texels), 2, 2, 32), sampler, 1);

  const cudaResourceDesc layers = array_of(kFloat, {4, 4, 3}, kLayered);
  cudaMemcpy3DParms copy{};
  copy.srcPtr = {texels.data(), 16, 4, 4};
  copy.dstArray = layers.res.array.array;
  copy.extent = {4, 4, 3};
  copy.kind = cudaMemcpyHostToDevice;
  CHECK(cudaMemcpy3D(&copy));
  for (const auto& [first, last] : {std::pair(0U, 0U), {1, 1}, {1, 2}}) {
    const cudaResourceViewDesc view{cudaResViewFormatFloat1, 4, 4, 3, 0, 0, first, last};
    sample("a view of layers", layers, {}, 3, &view);
  }
}

int main(int, char** argv) {
  return run_topic(argv, {{"limits", limits<false>},
                          {"limits_with_levels", limits<true>},
                          TOPIC(shapes),
                          TOPIC(levels),
                          TOPIC(resources),
                          TOPIC(samplers),
                          TOPIC(views),
                          TOPIC(objects),
                          TOPIC(sampling)});
}
