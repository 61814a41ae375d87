// The everyday calls of the runtime and the driver, and what follows a fault.

#include <atomic>
#include <cassert>
#include <cstring>
#include <numeric>
#include <thread>

#include "topics.h"

__device__ int counter = 7;
__constant__ int table[4];

__global__ void add(int* values, int amount) { values[threadIdx.x] += amount; }
__global__ void multiply(int* values, int factor) { values[threadIdx.x] *= factor; }
__global__ void count() { ++counter; }
__global__ void __launch_bounds__(64) bounded() {}
__global__ void greet() { printf("from the kernel\n"); }
__global__ void store(int* address) { *address = 1; }
__global__ void insist(int value) { assert(value == 0); }
__global__ void give_up() { __trap(); }

__global__ void wait_for_host(volatile int* flag) {
  while (*flag == 0) {
  }
  *flag = 2;
}

__global__ void sample(cudaTextureObject_t texture, cudaSurfaceObject_t surface, float* out) {
  out[threadIdx.x] = tex2D<float>(texture, threadIdx.x * 0.75f, 1.25f);
  if (threadIdx.x == 0) surf2Dwrite(-1.0f, surface, 3 * sizeof(float), 3);
}

std::vector<int> iota(size_t count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

#define SHOW_LAUNCH(...) (__VA_ARGS__, printf("%s = %d\n", #__VA_ARGS__, cudaGetLastError()))

void device() {
  cudaDeviceProp properties;
  CHECK(cudaGetDeviceProperties(&properties, 0));
  SHOW(properties.major * 10 + properties.minor);
  SHOW(properties.multiProcessorCount);
  SHOW(properties.maxThreadsPerMultiProcessor);
  SHOW(properties.maxBlocksPerMultiProcessor);
  SHOW(properties.sharedMemPerBlockOptin);
  SHOW(properties.sharedMemPerMultiprocessor);
  SHOW(properties.reservedSharedMemPerBlock);
  SHOW(properties.regsPerBlock);
  SHOW(properties.l2CacheSize);
  SHOW(properties.memoryBusWidth);
  SHOW(properties.maxSurfaceCubemapLayered[1]);
  SHOW(properties.memoryPoolsSupported);
  for (const auto& [first, last] : {std::pair(1, 12), {21, 30}, {42, 49}, {51, 77}}) {
    for (int attribute = first, value = 0; attribute <= last; ++attribute) {
      cudaDeviceGetAttribute(&value, static_cast<cudaDeviceAttr>(attribute), 0);
      printf("attribute %d = %d\n", attribute, value);
    }
  }
  int value = 0;
  SHOW(cudaSetDevice(99));
  SHOW(cudaPeekAtLastError());
  SHOW(cudaGetLastError());
  SHOW(cudaGetLastError());
  SHOW(cudaDeviceGetAttribute(&value, static_cast<cudaDeviceAttr>(9999), 0));
  SHOW(cudaGetDeviceCount(nullptr));
  for (const int status :
       {0,   1,   2,   3,   9,   12,  13,  21,  26,  27,  98,  100, 101, 201, 209, 218, 400,
        500, 600, 700, 701, 710, 712, 713, 715, 716, 719, 720, 801, 900, 901, 904, 999, 12345}) {
    const auto error = static_cast<cudaError_t>(status);
    printf("%s: %s\n", cudaGetErrorName(error), cudaGetErrorString(error));
  }
}

void launches() {
  int* values = upload(iota(4));
  SHOW_LAUNCH(add<<<0, 1>>>(values, 1));
  SHOW_LAUNCH(add<<<1, 0>>>(values, 1));
  SHOW_LAUNCH(add<<<1, 1025>>>(values, 1));
  SHOW_LAUNCH(add<<<1, dim3(33, 32)>>>(values, 1));
  SHOW_LAUNCH(add<<<1, dim3(1, 1, 65)>>>(values, 1));
  SHOW_LAUNCH(add<<<dim3(1, 65536), 1>>>(values, 1));
  SHOW_LAUNCH(add<<<1, 1, 49153>>>(values, 1));
  SHOW_LAUNCH(bounded<<<1, 65>>>());
  SHOW(cudaFuncSetAttribute(add, cudaFuncAttributeMaxDynamicSharedMemorySize, 300000));
  SHOW(cudaFuncSetAttribute(add, cudaFuncAttributeMaxDynamicSharedMemorySize, 100000));
  cudaGetLastError();
  SHOW_LAUNCH(add<<<1, 4, 100000>>>(values, 1));
  SHOW(cudaLaunchKernel(reinterpret_cast<void*>(&device), 1, 1, nullptr));
  SHOW(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(count), 100000, 32, nullptr));
  show("values", values, 4);

  cudaFuncAttributes attributes;
  CHECK(cudaFuncGetAttributes(&attributes, bounded));
  SHOW(attributes.maxThreadsPerBlock);
  CHECK(cudaFuncGetAttributes(&attributes, add));
  SHOW(attributes.numRegs);
  SHOW(attributes.maxDynamicSharedSizeBytes);
  for (const auto& [threads, shared] :
       {std::pair(32, 0), {96, 0}, {1024, 0}, {128, 20000}, {128, 100000}}) {
    int blocks = 0;
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, threads, shared));
    printf("blocks of %d threads and %d bytes = %d\n", threads, shared, blocks);
  }
  int grid = 0;
  int block = 0;
  CHECK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, multiply));
  SHOW(grid);
  SHOW(block);

  greet<<<1, 1>>>();
  printf("from the host, before it waits\n");
  CHECK(cudaDeviceSynchronize());
}

void memory() {
  int* values = upload(iota(64));
  int host[64] = {};
  void* pointer = nullptr;
  size_t size = 0;
  SHOW(cudaMalloc(&pointer, size_t{1} << 50));
  SHOW(cudaMalloc(&pointer, 0));
  SHOW(pointer == nullptr);
  SHOW(cudaFree(nullptr));
  SHOW(cudaFree(host));
  SHOW(cudaFree(values + 1));
  SHOW(cudaFreeHost(values));
  SHOW(cudaMemcpy(host, values, 1 << 30, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpy(host, values, 4, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(values, host, 4, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpy(nullptr, host, 4, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(values, host, 4, static_cast<cudaMemcpyKind>(9)));
  SHOW(cudaMemcpy2D(host, 4, values, 16, 8, 2, cudaMemcpyDeviceToHost));
  SHOW(cudaMemset(host, 0, 4));
  SHOW(cudaMemcpyToSymbol(table, host, 20));
  SHOW(cudaMemcpyToSymbol(static_cast<const void*>(host), host, 4));
  SHOW(cudaHostUnregister(host));
  SHOW((cudaMallocPitch(&pointer, &size, 100, 3), size));
  CHECK(cudaMemset2D(values, 16, 1, 4, 3));
  CHECK(cudaMemcpy2D(values + 16, 8, values, 32, 8, 2, cudaMemcpyDeviceToDevice));
  show("values", values, 20);

  int* pinned = nullptr;
  int* managed = nullptr;
  CHECK(cudaMallocHost(&pinned, 64));
  CHECK(cudaMallocManaged(&managed, 64));
  for (const int* address : {values + 1, pinned, managed, host}) {
    cudaPointerAttributes attributes;
    CHECK(cudaPointerGetAttributes(&attributes, address));
    printf("type %d, device %d, on the device %d, on the host %d\n", attributes.type,
           attributes.device, attributes.devicePointer == address,
           attributes.hostPointer == address);
  }
  std::vector<int> registered = iota(4096);
  CHECK(cudaHostRegister(registered.data(), 16384, cudaHostRegisterMapped));
  SHOW(cudaHostRegister(registered.data(), 16384, 0));
  CHECK(cudaHostGetDevicePointer(&pointer, registered.data(), 0));
  add<<<1, 4>>>(static_cast<int*>(pointer), 10);
  CHECK(cudaDeviceSynchronize());
  SHOW(registered[3]);
  CHECK(cudaHostUnregister(registered.data()));
  SHOW(cudaFree(values));
  SHOW(cudaFree(values));

  CHECK(cudaMallocAsync(&values, 64, cudaStreamPerThread));
  CHECK(cudaMemsetAsync(values, 0, 64, cudaStreamPerThread));
  add<<<1, 4, 0, cudaStreamPerThread>>>(values, 5);
  CHECK(cudaMemcpyAsync(pinned, values, 16, cudaMemcpyDefault, cudaStreamPerThread));
  CHECK(cudaFreeAsync(values, cudaStreamPerThread));
  CHECK(cudaStreamSynchronize(cudaStreamPerThread));
  SHOW(pinned[3]);

  count<<<1, 1>>>();
  SHOW((cudaMemcpyFromSymbol(host, counter, 4), host[0]));
  CHECK(cudaDeviceReset());
  SHOW((cudaMemcpyFromSymbol(host, counter, 4), host[0]));
}

void streams() {
  cudaStream_t first, second;
  cudaEvent_t start, end, untimed;
  int* flag = nullptr;
  int* values = upload(iota(4));
  float milliseconds = 0;
  CHECK(cudaMallocHost(&flag, sizeof(int)));
  CHECK(cudaStreamCreate(&first));
  CHECK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
  CHECK(cudaEventCreate(&start));
  CHECK(cudaEventCreate(&end));
  CHECK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
  SHOW(cudaEventQuery(start));
  SHOW(cudaEventElapsedTime(&milliseconds, start, end));
  cudaGetLastError();
  add<<<1, 4>>>(values, 0);  // Loading a kernel later would wait for the one that spins.
  multiply<<<1, 4>>>(values, 1);

  // A kernel that waits for the host holds up its own stream, and one that waits on it.
  *flag = 0;
  CHECK(cudaEventRecord(start, first));
  wait_for_host<<<1, 1, 0, first>>>(flag);
  add<<<1, 4, 0, first>>>(values, 1);
  CHECK(cudaEventRecord(end, first));
  CHECK(cudaStreamWaitEvent(second, end));
  multiply<<<1, 4, 0, second>>>(values, 3);
  std::atomic<int> calls = 0;
  CHECK(cudaLaunchHostFunc(
      second, [](void* data) { ++*static_cast<std::atomic<int>*>(data); }, &calls));
  SHOW(cudaStreamQuery(first));
  SHOW(cudaStreamQuery(second));
  SHOW(cudaEventQuery(end));
  SHOW(cudaEventElapsedTime(&milliseconds, start, end));
  SHOW(cudaGetLastError());
  SHOW(calls);
  *static_cast<volatile int*>(flag) = 1;
  CHECK(cudaStreamSynchronize(second));
  SHOW(*flag);
  SHOW(calls);
  show("values", values, 4);
  SHOW(cudaEventElapsedTime(&milliseconds, start, end) == cudaSuccess && milliseconds > 0);
  CHECK(cudaEventRecord(untimed));
  CHECK(cudaEventSynchronize(untimed));
  SHOW(cudaEventElapsedTime(&milliseconds, start, untimed));

  int* many = upload(std::vector<int>(8));
  std::vector<std::thread> threads;
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([=] {
      for (int round = 0; round < 50; ++round) add<<<1, 1, 0, cudaStreamPerThread>>>(many + i, i);
      CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    });
  }
  for (std::thread& thread : threads) thread.join();
  show("many", many, 8);
}

void graphs() {
  cudaStream_t stream, side;
  cudaEvent_t event;
  cudaGraph_t graph, other;
  cudaGraphExec_t executable;
  int* values = upload(iota(8));
  size_t count = 0;
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaStreamCreate(&side));
  CHECK(cudaEventCreate(&event));
  const auto capture = [&](int amount, bool joins, cudaGraph_t* result) {
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    add<<<1, 8, 0, stream>>>(values, amount);
    CHECK(cudaEventRecord(event, stream));
    CHECK(cudaStreamWaitEvent(side, event));
    multiply<<<1, 4, 0, side>>>(values, 2);
    CHECK(cudaMemsetAsync(values + 7, 0, sizeof(int), stream));
    CHECK(cudaEventRecord(event, side));
    if (joins) CHECK(cudaStreamWaitEvent(stream, event));
    add<<<1, 8, 0, stream>>>(values, 100);
    return cudaStreamEndCapture(stream, result);
  };
  SHOW(capture(1, true, &graph));
  show("after the capture", values, 8);
  SHOW((cudaGraphGetNodes(graph, nullptr, &count), count));
  SHOW((cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &count), count));
  CHECK(cudaGraphInstantiate(&executable, graph));
  for (int i = 0; i < 2; ++i) CHECK(cudaGraphLaunch(executable, stream));
  show("after two launches", values, 8);

  cudaGraphExecUpdateResultInfo update;
  SHOW(capture(1000, true, &other));
  SHOW(cudaGraphExecUpdate(executable, other, &update));
  CHECK(cudaGraphLaunch(executable, stream));
  show("after an update", values, 8);
  cudaGraphNode_t root, extra;
  count = 1;
  CHECK(cudaGraphGetRootNodes(graph, &root, &count));
  CHECK(cudaGraphNodeSetEnabled(executable, root, 0));
  CHECK(cudaGraphLaunch(executable, stream));
  show("without the first node", values, 8);
  CHECK(cudaGraphAddEmptyNode(&extra, other, nullptr, 0));
  SHOW(cudaGraphExecUpdate(executable, other, &update));
  SHOW(update.result);

  CHECK(cudaGraphCreate(&other, 0));
  CHECK(cudaGraphAddChildGraphNode(&root, other, nullptr, 0, graph));
  CHECK(
      cudaGraphAddMemcpyNode1D(&extra, other, &root, 1, values, values + 4, 8, cudaMemcpyDefault));
  CHECK(cudaGraphInstantiate(&executable, other));
  CHECK(cudaGraphLaunch(executable, stream));
  show("from a child graph", values, 8);
  SHOW(cudaGraphAddDependencies(other, &root, &extra, nullptr, 1));

  SHOW(cudaStreamEndCapture(stream, &graph));
  SHOW(cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeGlobal));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  SHOW(cudaMalloc(&values, 4));
  SHOW(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  SHOW(cudaStreamSynchronize(stream));
  SHOW(cudaStreamEndCapture(stream, &graph));
  values = upload(iota(8));
  SHOW(capture(1, false, &graph));
}

void textures() {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  const cudaChannelFormatDesc three_channels{32, 32, 32, 0, cudaChannelFormatKindFloat};
  std::vector<float> texels(16);
  std::iota(texels.begin(), texels.end(), 0.0f);
  cudaArray_t array;
  SHOW(cudaMallocArray(&array, &three_channels, 4, 4));
  CHECK(cudaMallocArray(&array, &format, 4, 4, cudaArraySurfaceLoadStore));
  SHOW(cudaMemcpy2DToArray(array, 4, 0, texels.data(), 16, 16, 4, cudaMemcpyHostToDevice));
  CHECK(cudaMemcpy2DToArray(array, 0, 0, texels.data(), 16, 16, 4, cudaMemcpyHostToDevice));
  cudaResourceDesc resource{cudaResourceTypeArray, {array}};
  cudaTextureDesc sampler{{cudaAddressModeClamp, cudaAddressModeClamp}, cudaFilterModeLinear};
  cudaTextureObject_t texture;
  cudaSurfaceObject_t surface;
  CHECK(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr));
  CHECK(cudaCreateSurfaceObject(&surface, &resource));
  float* out = upload(std::vector<float>(8));
  sample<<<1, 8>>>(texture, surface, out);
  show("samples", out, 8);
  CHECK(cudaMemcpy2DFromArray(out, 8, array, 8, 2, 8, 2, cudaMemcpyDeviceToDevice));
  show("corner", out, 4);
  sampler.readMode = cudaReadModeNormalizedFloat;
  SHOW(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr));
}

void driver() {
  constexpr const char* kPtx = R"(.version 8.0
    .target sm_75
    .address_size 64
    .visible .global .u32 answer = 42;
    .visible .entry copy_answer(.param .u64 out) {
      .reg .u64 %address; .reg .u32 %value;
      ld.param.u64 %address, [out];
      ld.global.u32 %value, [answer];
      st.u32 [%address], %value;
      ret;
    })";
  CUdeviceptr address = 0;
  CUcontext context, popped;
  CUmodule module;
  CUfunction function;
  SHOW(cuMemAlloc(&address, 4));
  CHECK(cuInit(0));
  SHOW(cuMemAlloc(&address, 4));
  CHECK(cuCtxCreate(&context, nullptr, 0, 0));
  SHOW(cuMemAlloc(&address, 0));
  SHOW(cuModuleLoadData(&module, ".version 8.0\n.target sm_75\nnonsense"));
  SHOW(cuModuleLoad(&module, "/no/such/file"));
  CHECK(cuModuleLoadData(&module, kPtx));
  SHOW(cuModuleGetFunction(&function, module, "absent"));
  CHECK(cuModuleGetFunction(&function, module, "copy_answer"));

  // One piece of physical memory, seen at two addresses.
  const CUmemAllocationProp properties{
      CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle physical;
  size_t page = 0;
  SHOW((cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM), page));
  SHOW(cuMemCreate(&physical, 4096, &properties, 0));
  CHECK(cuMemCreate(&physical, page, &properties, 0));
  CHECK(cuMemAddressReserve(&address, 2 * page, 0, 0, 0));
  for (const size_t offset : {size_t{0}, page})
    CHECK(cuMemMap(address + offset, page, 0, physical, 0));
  CHECK(cuMemSetAccess(address, 2 * page, &access, 1));
  void* arguments[] = {&address};
  SHOW(cuLaunchKernel(function, 1, 1, 1, 2048, 1, 1, 0, nullptr, arguments, nullptr));
  CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  int value = 0;
  SHOW((cuMemcpyDtoH(&value, address + page, 4), value));
  CHECK(cuMemUnmap(address, 2 * page));
  CHECK(cuMemRelease(physical));
  CHECK(cuMemAddressFree(address, 2 * page));

  void* found = nullptr;
  CUdriverProcAddressQueryResult result;
  SHOW(cuGetProcAddress("cuAbsent", &found, 13000, 0, &result));
  SHOW(result);
  SHOW((cuGetProcAddress("cuMemCreate", &found, 9000, 0, &result), result));
  CHECK(cuGetProcAddress("cuMemAlloc", &found, 12000, 0, &result));
  SHOW(reinterpret_cast<decltype(&cuMemAlloc)>(found)(&address, 4));
  SHOW((cuCtxPopCurrent(&popped), popped == context));
  SHOW(cuCtxPopCurrent(&popped));
  SHOW(cuCtxDestroy(context));
}

void after_fault() {
  void* pointer = nullptr;
  SHOW(cudaDeviceSynchronize());
  SHOW(cudaGetLastError());
  SHOW(cudaGetLastError());
  SHOW(cudaMalloc(&pointer, 4));
}

void null() {
  store<<<1, 1>>>(nullptr);
  after_fault();
}

void misaligned() {
  store<<<1, 1>>>(reinterpret_cast<int*>(upload(std::vector<char>(8)) + 1));
  after_fault();
}

void assertion() {
  insist<<<1, 1>>>(1);
  after_fault();
}

void trap() {
  give_up<<<1, 1>>>();
  after_fault();
}

int main(int, char** argv) {
  return run_topic(argv, {TOPIC(device), TOPIC(launches), TOPIC(memory), TOPIC(streams),
                          TOPIC(graphs), TOPIC(textures), TOPIC(driver), TOPIC(null),
                          TOPIC(misaligned), TOPIC(assertion), TOPIC(trap)});
}
