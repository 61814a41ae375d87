// Stream-ordered allocation and its pools.

#include "allocations.h"

cudaMemPoolProps properties_of(int type, int location, int id = 0) {
  cudaMemPoolProps properties{};
  properties.allocType = static_cast<cudaMemAllocationType>(type);
  properties.location = {static_cast<cudaMemLocationType>(location), id};
  return properties;
}

cudaMemPool_t pool_of(int type = 1, int location = 1, size_t largest = 0) {
  cudaMemPoolProps properties = properties_of(type, location);
  properties.maxSize = largest;
  cudaMemPool_t pool = nullptr;
  CHECK(cudaMemPoolCreate(&pool, &properties));
  return pool;
}

int create(const cudaMemPoolProps& properties) {
  cudaMemPool_t pool = nullptr;
  return cudaMemPoolCreate(&pool, &properties);
}

long long get(cudaMemPool_t pool, int attribute) {
  uint64_t value = 0;
  const int status = cudaMemPoolGetAttribute(pool, cudaMemPoolAttr(attribute), &value);
  return status != 0 ? -status : value;
}

int set(cudaMemPool_t pool, int attribute, uint64_t value) {
  return cudaMemPoolSetAttribute(pool, cudaMemPoolAttr(attribute), &value);
}

char* take(cudaMemPool_t pool, size_t bytes) {
  char* memory = nullptr;
  CHECK(cudaMallocFromPoolAsync(&memory, bytes, pool, nullptr));
  return memory;
}

/// Reserved and its peak in MiB, then used and its peak in bytes.
#define SHOW_USE(pool, ...)                                                           \
  (__VA_ARGS__, printf("%s: %lld %lld %lld %lld\n", #__VA_ARGS__, get(pool, 5) >> 20, \
                       get(pool, 6) >> 20, get(pool, 7), get(pool, 8)))

void creation() {
  CHECK(cudaFree(nullptr));
  for (int type = 0; type <= 3; ++type) {
    printf("type %d: ", type);
    SHOW_EACH(create(properties_of(type, x / 10, x % 10)), 0, 10, 19, 20, 29, 30, 39, 40, 50);
  }
  const auto with = [](int type, int location, auto change) {
    cudaMemPoolProps properties = properties_of(type, location);
    change(properties);
    return create(properties);
  };
  using Handles = cudaMemAllocationHandleType;
  SHOW_EACH(with(1, 1, [=](auto& p) { p.handleTypes = Handles(x); }), 1, 2, 4, 8, 16);
  SHOW(with(1, 2, [](auto& p) { p.handleTypes = Handles(1); }));
  SHOW(with(2, 1, [](auto& p) { p.handleTypes = Handles(1); }));
  SHOW(with(2, 1, [](auto& p) { p.maxSize = 64 * kMiB; }));
  SHOW_EACH(with(1, 1, [=](auto& p) { p.usage = x; }), 1, 2, 4);
  SHOW(with(1, 1, [](auto& p) { p.reserved[3] = 1; }));
  SHOW(with(1, 1, [](auto& p) { p.win32SecurityAttributes = &p; }));
  SHOW_EACH(with(1, 1, [=](auto& p) { p.maxSize = x; }), 1, 1LL << 38);
  CUmemoryPool pool = nullptr;
  const CUmemPoolProps elsewhere{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CUmemLocationType(1), 9}};
  SHOW(cuMemPoolCreate(&pool, &elsewhere));
  SHOW(cuMemPoolCreate(&pool, nullptr));
  SHOW(cuMemPoolDestroy(nullptr));
  SHOW(cuMemPoolDestroy(pool_of()));
}

void current() {
  CHECK(cudaFree(nullptr));
  cudaMemPool_t first = nullptr;
  cudaMemPool_t found = nullptr;
  cudaMemPool_t own = pool_of();
  void* memory = nullptr;
  CUdeviceptr place = 0;
  SHOW_EACH(cudaDeviceGetDefaultMemPool(&first, x), 9, 0);
  SHOW_WITH(cuDeviceGetDefaultMemPool(&found, 0), found == first);
  SHOW_EACH(cudaDeviceGetMemPool(&found, x), 9, 0);
  SHOW(cuDeviceGetDefaultMemPool(&found, 9));
  SHOW(cuDeviceGetMemPool(&found, 9));
  SHOW(cudaMemPoolDestroy(first));
  SHOW(cudaDeviceSetMemPool(0, nullptr));
  SHOW(cudaDeviceSetMemPool(9, own));
  SHOW(cuDeviceSetMemPool(0, pool_of(1, 2)));
  SHOW(cuDeviceSetMemPool(0, pool_of(2, 1)));
  SHOW(cudaDeviceSetMemPool(0, own));
  SHOW_WITH(cuDeviceGetMemPool(&found, 0), found == own);
  SHOW_WITH(cuMemAllocAsync(&place, 100, nullptr), get(own, 7));
  SHOW_WITH(cudaMemPoolDestroy(own), (cudaDeviceGetMemPool(&found, 0), found == first));
  SHOW(kernel_stores(pointer(place)));
  SHOW(cuMemFreeAsync(place, nullptr));
  SHOW(cuMemFreeAsync(place, nullptr));
  SHOW_WITH(cudaMallocAsync(&memory, 0, nullptr), memory == nullptr);
  SHOW_WITH(cuMemAllocAsync(&place, 0, nullptr), place);
  SHOW(cuMemAllocFromPoolAsync(&place, 4, nullptr, nullptr));
  SHOW(cuMemAllocFromPoolAsync(&place, 0, nullptr, nullptr));
  SHOW(cuMemAllocFromPoolAsync(nullptr, 4, first, nullptr));
  SHOW_EACH(cudaMallocAsync(&memory, x, nullptr), 1LL << 40, -1);

  for (int type = 0; type <= 2; ++type) {
    const auto by_location = [&](int x) {
      cudaMemLocation location{cudaMemLocationType(x / 10), x % 10};
      const int status = cudaMemGetDefaultMemPool(&found, &location, cudaMemAllocationType(type));
      return status != 0 ? -status : found == first;
    };
    SHOW_EACH(by_location(x), 0, 10, 19, 20, 30, 39, 40);
  }
  cudaMemLocation host{cudaMemLocationTypeHost};
  CUmemLocation device{CU_MEM_LOCATION_TYPE_DEVICE};
  own = pool_of(1, 2);
  SHOW(cudaMemSetMemPool(&host, cudaMemAllocationTypePinned, first));
  SHOW(cudaMemSetMemPool(&host, cudaMemAllocationTypeManaged, own));
  SHOW(cudaMemSetMemPool(&host, cudaMemAllocationTypePinned, own));
  SHOW_WITH(cudaMemGetMemPool(&found, &host, cudaMemAllocationTypePinned), found == own);
  own = pool_of();
  SHOW(cuMemSetMemPool(&device, CU_MEM_ALLOCATION_TYPE_PINNED, own));
  SHOW_WITH(cuMemGetMemPool(&found, &device, CU_MEM_ALLOCATION_TYPE_PINNED), found == own);
  SHOW_WITH(cudaDeviceGetMemPool(&found, 0), found == own);
  SHOW_WITH(cuMemGetDefaultMemPool(&found, &device, CU_MEM_ALLOCATION_TYPE_PINNED), found == first);
}

void attributes() {
  cudaMemPool_t pool = pool_of();
  SHOW_EACH(get(pool, x), 0, 1, 2, 3, 4, 5, 6, 7, 8, 9);
  SHOW_EACH(set(pool, x, 0), 0, 1, 2, 3, 4, 5, 6, 7, 8, 9);
  SHOW_EACH(get(pool, x), 1, 2, 3, 4);
  SHOW_EACH(set(pool, x, 5), 1, 2, 3, 4, 5, 6, 7, 8);
  SHOW_EACH(get(pool, x), 1, 2, 3, 4);
  SHOW(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, nullptr));
  uint64_t threshold = 7;
  SHOW_WITH(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold),
            get(pool, 4));
  SHOW(get(nullptr, 1));
  SHOW(cuMemPoolTrimTo(nullptr, 0));
}

void reserving() {
  cudaMemPool_t pool = pool_of();
  char* small = nullptr;
  char* large = nullptr;
  SHOW_USE(pool, small = take(pool, 100));
  SHOW_USE(pool, large = take(pool, 40 * kMiB));
  SHOW_USE(pool, cudaFreeAsync(large, nullptr));
  SHOW_USE(pool, cudaStreamSynchronize(nullptr));
  SHOW_USE(pool, cudaFreeAsync(small, nullptr));
  SHOW_USE(pool, cudaStreamQuery(nullptr));
  SHOW_USE(pool, cudaDeviceSynchronize());
  SHOW_USE(pool, set(pool, 6, 0), set(pool, 8, 0));
  for (const uint64_t threshold : {uint64_t{1}, 32 * kMiB, 40 * kMiB, 64 * kMiB, ~uint64_t{0}}) {
    set(pool, 4, threshold);
    SHOW_USE(pool, cudaFreeAsync(take(pool, 100 * kMiB), nullptr), cudaDeviceSynchronize());
  }
  SHOW_USE(pool, cudaMemPoolTrimTo(pool, 1000 * kMiB));
  SHOW_USE(pool, cudaMemPoolTrimTo(pool, 70 * kMiB));
  SHOW_USE(pool, cudaMemPoolTrimTo(pool, 1));
  SHOW_USE(pool, cudaMemPoolTrimTo(pool, 0));
  SHOW_USE(pool, large = take(pool, 33 * kMiB), cudaMemPoolTrimTo(pool, 0));
  SHOW_USE(pool, cudaFreeAsync(large, nullptr));
  SHOW_USE(pool, set(pool, 4, 0));
  cudaEvent_t event;
  CHECK(cudaEventCreate(&event));
  SHOW_USE(pool, cudaEventRecord(event), cudaEventSynchronize(event));
}

void largest_size() {
  void* memory = nullptr;
  const auto fits = [&](size_t largest, size_t bytes) {
    return cudaMallocFromPoolAsync(&memory, bytes, pool_of(1, 1, largest), nullptr);
  };
  SHOW_EACH(fits(64 * kMiB, x), 64 * kMiB, 64 * kMiB + 1);
  SHOW_EACH(fits(kMiB, x), kMiB, kMiB + 1, 2 * kMiB + 1, 32 * kMiB, 32 * kMiB + 1);
  SHOW_EACH(fits(40 * kMiB, x), 40 * kMiB, 40 * kMiB + 1, 64 * kMiB, 64 * kMiB + 1);
  cudaMemPool_t pool = pool_of(1, 1, 64 * kMiB);
  char* first = take(pool, 40 * kMiB);
  SHOW(cudaMallocFromPoolAsync(&memory, 40 * kMiB, pool, nullptr));
  CHECK(cudaFreeAsync(first, nullptr));
  SHOW(cudaMallocFromPoolAsync(&memory, 40 * kMiB, pool, nullptr));
}

void kept_memory_alone() {
  cudaMemPool_t pool = pool_of();
  CHECK(cudaFreeAsync(take(pool, 100), nullptr));
  CHECK(cudaDeviceSynchronize());
  const long long before = free_mebibytes();
  CHECK(set(pool, 4, ~uint64_t{0}));
  char* memory = take(pool, 100 * kMiB);
  SHOW(before - free_mebibytes());
  CHECK(cudaMemsetAsync(memory, 9, 64));
  CHECK(cudaFreeAsync(memory, nullptr));
  CHECK(cudaDeviceSynchronize());
  SHOW(before - free_mebibytes());
  SHOW(byte_at(memory = take(pool, 100 * kMiB)));
  CHECK(cudaFreeAsync(memory, nullptr));
  CHECK(cudaFreeAsync(take(pool, 1000 * kMiB), nullptr));
  CHECK(cudaDeviceSynchronize());
  // What a pool keeps gives way to an allocation that needs it.
  SHOW(cudaMalloc(&memory, (before - 100) * kMiB));
  SHOW(get(pool, 5) < 100 * kMiB);
}

void access() {
  const auto rights = [](cudaMemPool_t pool, int type, int id = 0) {
    cudaMemAccessFlags flags{};
    cudaMemLocation location{cudaMemLocationType(type), id};
    const int status = cudaMemPoolGetAccess(&flags, pool, &location);
    return status != 0 ? -status : flags;
  };
  const auto grant = [](cudaMemPool_t pool, int type, int id, int flags) {
    const cudaMemAccessDesc given{{cudaMemLocationType(type), id}, cudaMemAccessFlags(flags)};
    return cudaMemPoolSetAccess(pool, &given, 1);
  };
  for (const int kind : {11, 12, 13, 21}) {
    printf("pool %d\n", kind);
    cudaMemPool_t pool = pool_of(kind / 10, kind % 10);
    SHOW_EACH(rights(pool, x / 10, x % 10), 0, 10, 19, 20, 30, 40);
    SHOW_EACH(grant(pool, 1, 0, x), 0, 1, 2, 3);
    SHOW_EACH(grant(pool, x / 10, x % 10, 3), 0, 19, 20, 30, 40);
    SHOW(grant(pool, 2, 0, 0));
    SHOW(rights(pool, 1));
    char* memory = take(pool, 100);
    SHOW(kernel_stores(memory));
    if (kind % 10 == 1) show_pointer("memory", memory);
    if (kind != 11) SHOW(*memory);
    SHOW(get(pool, 5) >> 20);
    SHOW(cudaFreeAsync(memory, nullptr));
    SHOW(cudaFree(take(pool, 100)));
  }
  CUmemAccess_flags flags{};
  SHOW_EACH(cuMemPoolSetAccess(pool_of(), nullptr, x), 0, 1);
  SHOW(cuMemPoolGetAccess(&flags, pool_of(), nullptr));
}

void host_pool_without_access() {
  char* memory = take(pool_of(1, 2), 100);
  CHECK(cudaDeviceSynchronize());
  *memory = 5;
  SHOW(cudaMemcpy(device_bytes(4), memory, 4, cudaMemcpyHostToDevice));
  SHOW(kernel_loads(memory));
}

void graph_memory() {
  const auto use = [](int attribute) {
    uint64_t value = 0;
    const int status =
        cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttributeType(attribute), &value);
    return status != 0 ? -status : static_cast<long long>(value >> 20);
  };
  const auto reset = [](int attribute, uint64_t value) {
    return cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttributeType(attribute), &value);
  };
  cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  void* memory = nullptr;
  SHOW_EACH(use(x), 0, 1, 2, 3, 4);
  SHOW_EACH(reset(x, 0), 0, 1, 2, 3, 4);
  SHOW_EACH(reset(x, 1), 1, 3);
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK(cudaMallocAsync(&memory, 40 * kMiB, stream));
  CHECK(cudaFreeAsync(memory, stream));
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  SHOW_EACH(use(x), 0, 1, 2, 3);
  CHECK(cudaGraphLaunch(executable, stream));
  CHECK(cudaDeviceSynchronize());
  SHOW_EACH(use(x), 0, 1, 2, 3);
  CHECK(cudaGraphExecDestroy(executable));
  CHECK(cudaGraphDestroy(graph));
  SHOW_EACH(use(x), 0, 1, 2, 3);
  SHOW_EACH(cudaDeviceGraphMemTrim(x), 9, 0);
  SHOW_EACH(use(x), 0, 1, 2, 3);
  uint64_t value = 0;
  SHOW(cuDeviceGraphMemTrim(0));
  SHOW(cuDeviceSetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH, &value));
  SHOW_WITH(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH, &value), value);
}

void after_reset() {
  cudaMemPool_t pool = pool_of();
  char* memory = take(pool, 100);
  CHECK(cudaMemset(memory, 9, 100));
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaDeviceReset());
  SHOW(get(pool, 7));
  SHOW(kernel_loads(memory));
  SHOW(cudaFreeAsync(memory, nullptr));
}

int main(int, char** argv) {
  return run_topic(argv,
                   {TOPIC(creation), TOPIC(current), TOPIC(attributes), TOPIC(reserving),
                    TOPIC(largest_size), TOPIC(kept_memory_alone), TOPIC(access),
                    TOPIC(host_pool_without_access), TOPIC(graph_memory), TOPIC(after_reset)});
}
