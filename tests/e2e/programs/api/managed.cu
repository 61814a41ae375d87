// Advice on managed memory, prefetching, and attaching it to streams.

#include "allocations.h"

__managed__ char variable[64];

constexpr cudaMemLocation kDevice{cudaMemLocationTypeDevice, 0};
constexpr cudaMemLocation kHost{cudaMemLocationTypeHost, 0};

cudaMemLocation location(int type, int id) { return {static_cast<cudaMemLocationType>(type), id}; }

CUmemLocation driver_location(int type, int id) {
  return {static_cast<CUmemLocationType>(type), id};
}

int advise(const void* start, size_t bytes, int advice, cudaMemLocation where = kDevice) {
  return cudaMemAdvise(start, bytes, static_cast<cudaMemoryAdvise>(advice), where);
}

int query(int attribute, size_t value_bytes, const void* start, size_t bytes) {
  int values[4];
  return cudaMemRangeGetAttribute(values, value_bytes,
                                  static_cast<cudaMemRangeAttribute>(attribute), start, bytes);
}

void show_range(const char* label, const void* start, size_t bytes) {
  printf("%s:", label);
  for (int attribute = 1; attribute <= 8; ++attribute) {
    int values[3] = {99, 99, 99};
    const bool is_list = attribute == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY;
    const int status = cuMemRangeGetAttribute(values, is_list ? 12 : 4,
                                              static_cast<CUmem_range_attribute>(attribute),
                                              address(start), bytes);
    status != 0 ? printf(" !%d", status) : printf(" %d", values[0]);
    if (is_list) printf(",%d,%d", values[1], values[2]);
  }
  printf("\n");
}

void ranges() {
  char* memory = managed_bytes(8 * kMiB);
  show_range("fresh", memory, 8 * kMiB);
  CHECK(advise(memory, 4 * kMiB, cudaMemAdviseSetReadMostly));
  CHECK(advise(memory + 2 * kMiB, 4 * kMiB, cudaMemAdviseSetPreferredLocation));
  CHECK(advise(memory + 6 * kMiB, 2 * kMiB, cudaMemAdviseSetPreferredLocation, kHost));
  CHECK(advise(memory, 6 * kMiB, cudaMemAdviseSetAccessedBy));
  CHECK(advise(memory + 4 * kMiB, 4 * kMiB, cudaMemAdviseSetAccessedBy, kHost));
  CHECK(cudaMemPrefetchAsync(memory, 2 * kMiB, kDevice, 0));
  CHECK(
      cuMemPrefetchAsync(address(memory) + 2 * kMiB, 2 * kMiB, driver_location(2, 0), 0, nullptr));
  CHECK(cudaDeviceSynchronize());
  for (int quarter = 0; quarter < 4; ++quarter)
    show_range("quarter", memory + quarter * 2 * kMiB, 2 * kMiB);
  show_range("first half", memory, 4 * kMiB);
  show_range("middle", memory + 2 * kMiB, 4 * kMiB);
  show_range("second half", memory + 4 * kMiB, 4 * kMiB);
  CHECK(advise(memory, 8 * kMiB, cudaMemAdviseUnsetReadMostly));
  CHECK(advise(memory, 8 * kMiB, cudaMemAdviseUnsetPreferredLocation));
  CHECK(cuMemAdvise(address(memory), 8 * kMiB, CU_MEM_ADVISE_UNSET_ACCESSED_BY,
                    driver_location(1, 0)));
  show_range("unset", memory + 4 * kMiB, 2 * kMiB);

  CHECK(advise(memory + 4100, 8, cudaMemAdviseSetReadMostly));
  for (const int offset : {4095, 4096, 8191, 8192}) show_range("byte", memory + offset, 1);
  for (const int type : {3, 4}) {
    SHOW(cudaMemPrefetchAsync(memory, 4096, location(type, 0), 0));
    show_range("node", memory, 4096);
  }
  SHOW(advise(variable, 64, cudaMemAdviseSetReadMostly));
  show_range("variable", variable, 64);
  CHECK(advise(memory, 8 * kMiB, cudaMemAdviseSetReadMostly));
  CHECK(cudaFree(memory));
  show_range("anew", managed_bytes(8 * kMiB), 8 * kMiB);
}

void arguments() {
  char* memory = managed_bytes(4 * kMiB);
  for (int advice = 0; advice <= 7; ++advice) {
    printf("advice %d: ", advice);
    SHOW_EACH(advise(memory, 64, advice, location(x / 10, x % 10)), 0, 10, 19, 20, 29, 30, 39, 40,
              50);
  }
  SHOW_EACH(cuMemAdvise(address(memory), 64, CUmem_advise(x), driver_location(1, 9)), 1, 3, 4, 5,
            6);
  SHOW_EACH(cudaMemPrefetchAsync(memory, 64, location(x / 10, x % 10), 0), 0, 10, 19, 20, 29, 30,
            39, 40, 50);
  SHOW(cuMemPrefetchAsync(address(memory), 64, driver_location(1, 9), 0, nullptr));
  SHOW(cudaMemPrefetchAsync(memory, 64, kDevice, 1));
  SHOW_EACH(advise(memory, x, 1), 0, 4 * kMiB, 4 * kMiB + 1);
  SHOW_EACH(cudaMemPrefetchAsync(memory, x, kDevice, 0), 0, 4 * kMiB, 4 * kMiB + 1);
  SHOW_EACH(query(1, 4, memory, x), 0, 4 * kMiB, 4 * kMiB + 1);
  char* others[] = {nullptr, device_bytes(4096), pinned_bytes(4096), pageable_bytes(4096)};
  SHOW_EACH(advise(others[x], 64, 1), 0, 1, 2, 3);
  SHOW_EACH(cudaMemPrefetchAsync(others[x], 64, kDevice, 0), 0, 1, 2, 3);
  SHOW_EACH(query(1, 4, others[x], 64), 0, 1, 2, 3);
  for (const size_t bytes : {0, 2, 4, 6, 8})
    SHOW_EACH(query(x, bytes, memory, 64), 0, 1, 2, 3, 4, 5, 6, 7, 8, 9);
  SHOW(cudaMemRangeGetAttribute(nullptr, 4, cudaMemRangeAttributeReadMostly, memory, 64));
  int value = 0;
  void* values[] = {&value};
  size_t value_bytes = 4;
  auto attribute = CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY;
  auto same = cudaMemRangeAttributeReadMostly;
  SHOW_EACH(cuMemRangeGetAttributes(values, &value_bytes, &attribute, x, address(memory), 64), 0,
            1);
  SHOW_WITH(cudaMemRangeGetAttributes(values, &value_bytes, &same, 1, memory, 64), value);
}

void attaching() {
  char* memory = managed_bytes(4096);
  cudaStream_t stream = new_stream();
  CHECK(kernel_stores(memory));
  SHOW_EACH(cudaStreamAttachMemAsync(stream, memory, 0, x), 1, 2, 3, 4, 8);
  SHOW_EACH(cuStreamAttachMemAsync(nullptr, address(memory), 0, x), 1, 2, 4);
  SHOW(cudaStreamAttachMemAsync(cudaStreamPerThread, memory, 0, cudaMemAttachSingle));
  SHOW_EACH(cudaStreamAttachMemAsync(stream, memory, x, 1), 64, 4096, 4097);
  SHOW(cudaStreamAttachMemAsync(stream, memory + 8, 0, 1));
  SHOW(cudaStreamAttachMemAsync(stream, device_bytes(64), 0, 1));
  SHOW(cudaStreamAttachMemAsync(stream, variable, 0, 1));
}

void batches() {
  char* memory = managed_bytes(4 * kMiB);
  cudaStream_t stream = new_stream();
  void* starts[] = {memory, memory + 2 * kMiB};
  size_t sizes[] = {2 * kMiB, 2 * kMiB};
  cudaMemLocation places[] = {kDevice, location(3, 0)};
  size_t firsts[] = {0, 1};
  SHOW(cudaMemPrefetchBatchAsync(starts, sizes, 2, places, firsts, 2, 0, stream));
  show_range("first", starts[0], 64);
  show_range("second", starts[1], 64);
  SHOW(cudaMemPrefetchBatchAsync(starts, sizes, 2, places, firsts, 2, 0, nullptr));
  SHOW(cudaMemPrefetchBatchAsync(starts, sizes, 2, places, firsts, 2, 1, stream));
  SHOW(cudaMemPrefetchBatchAsync(starts, sizes, 2, places, firsts + 1, 1, 0, stream));
  SHOW_EACH(cudaMemPrefetchBatchAsync(starts, sizes, x, places, firsts, 2, 0, stream), 0, 1);
  SHOW_EACH(cudaMemDiscardBatchAsync(starts, sizes, 2, x, stream), 0, 1);
  SHOW(cudaMemDiscardBatchAsync(starts, sizes, 2, 0, nullptr));
  SHOW(cudaMemDiscardBatchAsync(starts, sizes, 0, 0, stream));
  SHOW(cudaMemDiscardAndPrefetchBatchAsync(starts, sizes, 2, places + 1, firsts, 1, 0, stream));
  show_range("both", memory, 4 * kMiB);
  auto* addresses = reinterpret_cast<CUdeviceptr*>(starts);
  CUmemLocation place = driver_location(1, 0);
  SHOW(cuMemPrefetchBatchAsync(addresses, sizes, 2, &place, firsts, 1, 0, stream));
  SHOW(cuMemDiscardBatchAsync(addresses, sizes, 2, 0, stream));
  SHOW(cuMemDiscardAndPrefetchBatchAsync(addresses, sizes, 2, &place, firsts, 1, 0, stream));
  starts[1] = device_bytes(2 * kMiB);
  SHOW(cudaMemDiscardBatchAsync(starts, sizes, 2, 0, stream));
  SHOW(cudaStreamSynchronize(stream));
}

void while_capturing() {
  char* memory = managed_bytes(4096);
  cudaStream_t stream = new_stream();
  const auto captured = [&](auto call) {
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    const int status = call();
    return status * 1000 + cudaStreamEndCapture(stream, &graph);
  };
  char* page = pageable_bytes(4096);
  void* made = nullptr;
  cudaArray_t array = nullptr;
  const auto format = cudaCreateChannelDesc<float>();
  size_t bytes = 0;
  cudaStream_t other = new_stream();
  char* device = device_bytes(64);
  char* pinned = pinned_bytes(64);
  char* registered = pageable_bytes(4096);
  void* pooled = nullptr;
  cudaMemPool_t pool = nullptr;
  const cudaMemPoolProps properties{cudaMemAllocationTypePinned, {}, kDevice};
  cudaResourceDesc resource{cudaResourceTypeArray};
  const cudaTextureDesc sampler{};
  cudaTextureObject_t texture = 0;
  CHECK(cudaHostRegister(registered, 4096, 0));
  CHECK(cudaMallocAsync(&pooled, 64, other));
  CHECK(cudaMemPoolCreate(&pool, &properties));
  CHECK(cudaMallocArray(&resource.res.array.array, &format, 4));
  SHOW(captured([&] { return cudaMemPrefetchAsync(memory, 64, kDevice, 0, stream); }));
  SHOW(captured([&] { return cudaStreamAttachMemAsync(stream, memory, 0, 1); }));
  SHOW(captured([&] { return advise(memory, 64, 1); }));
  SHOW(captured([&] { return cudaHostRegister(page, 4096, 0); }));
  SHOW(captured([&] { return cudaMallocHost(&made, 64); }));
  SHOW(captured([&] { return cudaMallocManaged(&made, 64); }));
  SHOW(captured([&] { return cudaMallocArray(&array, &format, 4); }));
  SHOW(captured([&] { return cudaMemGetInfo(&bytes, &bytes); }));
  SHOW(captured([&] { return cudaFree(nullptr); }));
  SHOW(captured([&] { return cudaMallocAsync(&made, 64, other); }));
  SHOW(captured([&] { return cudaFreeAsync(pooled, other); }));
  SHOW(captured([&] { return cudaFreeAsync(device, stream); }));
  SHOW(captured([&] { return cudaMemPoolTrimTo(pool, 0); }));
  SHOW(captured(
      [&] { return cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &bytes); }));
  SHOW(captured(
      [&] { return cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &bytes); }));
  SHOW(captured([&] { return cudaMemPoolCreate(&pool, &properties); }));
  SHOW(captured([&] { return cudaMemPoolDestroy(pool); }));
  SHOW(captured([&] { return cudaMemcpyAsync(device, page, 4, cudaMemcpyDefault, other); }));
  SHOW(captured([&] { return cudaCreateTextureObject(&texture, &resource, &sampler, nullptr); }));
  SHOW(captured([&] { return cudaDestroyTextureObject(texture); }));
  SHOW(captured([&] { return cudaFreeArray(resource.res.array.array); }));
  SHOW(captured([&] { return cudaFreeHost(pinned); }));
  SHOW(captured([&] { return cudaHostUnregister(registered); }));
  SHOW(captured([&] { return cudaFree(memory); }));
}

int main(int, char** argv) {
  return run_topic(argv, {TOPIC(ranges), TOPIC(arguments), TOPIC(attaching), TOPIC(batches),
                          TOPIC(while_capturing)});
}
