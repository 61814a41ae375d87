// Contexts, their limits and faults, and what a forked child may do.

#include <cuda_profiler_api.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

__device__ int counter = 5;
__managed__ int everyones = 5;
__global__ void increase() { ++counter, ++everyones; }
__global__ void greet() { printf("hello\n"); }
__global__ void allocate() { free(malloc(4)); }

CUcontext new_context(unsigned flags = 0) {
  CUcontext context = nullptr;
  CHECK(cuCtxCreate(&context, nullptr, flags, 0));
  return context;
}

void before_initialising() {
  int number;
  CUcontext context;
  SHOW(cuCtxGetCurrent(&context));
  SHOW(cuDriverGetVersion(&number));
  SHOW(cuDriverGetVersion(nullptr));
  SHOW(cuInit(1));
  SHOW(cuInit(0));
  GET(cuCtxGetCurrent(&context), context == nullptr);
  SHOW(cuCtxGetDevice(&number));
  SHOW(cuCtxSynchronize());
  SHOW(cuCtxPopCurrent(&context));
  SHOW(cuCtxPushCurrent(nullptr));
  SHOW(cuCtxSetCurrent(nullptr));
  SHOW(cuCtxDestroy(nullptr));
  SHOW(cuDevicePrimaryCtxRelease(0));
  GET(cudaGetDevice(&number), number);
  GET(cudaRuntimeGetVersion(&number), number);
}

void primary() {
  CUcontext context, current;
  unsigned flags;
  int active;
  cuInit(0);
  GET(cuDevicePrimaryCtxGetState(0, &flags, &active), flags * 10 + active);
  for (const unsigned given : {1, 3, 4, 8, 0x10, 0x80, 0x100}) {
    const int status = cuDevicePrimaryCtxSetFlags(0, given);
    cuDevicePrimaryCtxGetState(0, &flags, &active);
    printf("flags %#x: %d, then %#x\n", given, status, flags);
  }
  SHOW(cuDevicePrimaryCtxRetain(&context, 7));
  SHOW(cuDevicePrimaryCtxRetain(&context, 0));
  GET(cuCtxGetCurrent(&current), current == nullptr);
  SHOW(cuCtxPushCurrent(context));
  CUdeviceptr memory;
  SHOW(cuMemAlloc(&memory, 4));
  SHOW(cuDevicePrimaryCtxReset(0));
  GET(cuDevicePrimaryCtxGetState(0, &flags, &active), flags * 10 + active);
  SHOW(cuMemAlloc(&memory, 4));
  SHOW(cuDevicePrimaryCtxRetain(&context, 0));
  SHOW(cuMemAlloc(&memory, 4));
  SHOW(cuDevicePrimaryCtxRelease(0));
  SHOW(cuDevicePrimaryCtxRelease(0));
  GET(cuDevicePrimaryCtxGetState(0, &flags, &active), active);
  SHOW(cuMemAlloc(&memory, 4));
  SHOW(cuDevicePrimaryCtxRelease(0));
  SHOW(cudaFree(nullptr));
  GET(cuDevicePrimaryCtxGetState(0, &flags, &active), active);
}

void runtime_device() {
  unsigned flags;
  int device = 0, active;
  GET(cudaGetDeviceFlags(&flags), flags);
  GET(cuDevicePrimaryCtxGetState(0, &flags, &active), active);
  SHOW(cudaSetValidDevices(&device, 1));
  SHOW(cudaSetValidDevices(nullptr, 0));
  SHOW(cudaSetValidDevices(&(device = 3), 1));
  SHOW(cudaSetValidDevices(&device, -1));
  SHOW(cudaInitDevice(3, 0, 0));
  SHOW(cudaInitDevice(0, 0, 2));
  SHOW(cudaInitDevice(0, 3, cudaInitDeviceFlagsAreValid));
  SHOW(cudaInitDevice(0, 4, cudaInitDeviceFlagsAreValid));
  GET(cuDevicePrimaryCtxGetState(0, &flags, &active), flags * 10 + active);
  for (const unsigned given : {1, 3, 8, 0x10, 0x20, 0x80, 0x100}) {
    const int status = cudaSetDeviceFlags(given);
    cudaGetDeviceFlags(&flags);
    printf("flags %#x: %d, then %#x\n", given, status, flags);
  }
  cudaDeviceProp wanted{};
  GET(cudaChooseDevice(&device, &wanted), device);
  SHOW(cudaChooseDevice(&device, nullptr));
  SHOW(cudaSetDevice(-1));
  SHOW(cudaProfilerStart());
  SHOW(cudaProfilerStop());
  SHOW(cudaDeviceReset());
  SHOW(cudaGetLastError());
  GET(cudaGetDeviceFlags(&flags), flags);
}

void created() {
  cuInit(0);
  CUcontext context, other, current;
  unsigned flags, version;
  unsigned long long id, other_id;
  int device;
  for (const unsigned given : {1, 3, 8, 0x10, 0x100}) {
    const int status = cuCtxCreate(&context, nullptr, given, 0);
    printf("flags %#x: %d\n", given, status);
    if (status != 0) continue;
    GET(cuCtxGetFlags(&flags), flags);
    cuCtxDestroy(context);
  }
  SHOW(cuCtxCreate(&context, nullptr, 0, 4));
  context = new_context(), other = new_context();
  SHOW(cuCtxSetFlags(4));
  GET(cuCtxGetFlags(&flags), flags);
  SHOW(cuCtxSetFlags(0x100));
  SHOW(cuCtxGetId(context, &id));
  GET(cuCtxGetId(nullptr, &other_id), id != other_id);
  GET(cuCtxGetApiVersion(context, &version), version);
  GET(cuCtxGetDevice_v2(&device, context), device);
  SHOW(cuCtxSynchronize_v2(context));
  GET(cuCtxPopCurrent(&current), current == other);
  SHOW(cuCtxDestroy(other));
  GET(cuCtxGetCurrent(&current), current == context);
  SHOW(cuCtxPushCurrent(context));
  SHOW(cuCtxDestroy(context));
  SHOW(cuCtxSynchronize());
}

void limits() {
  size_t value;
  for (int limit = 0; limit < 11; ++limit) {
    value = 0;
    const int status = cudaDeviceGetLimit(&value, cudaLimit(limit));
    printf("limit %d: %d, %zu;", limit, status, value);
    for (const size_t wanted :
         {size_t{0}, size_t{100}, size_t{5000}, size_t{5} << 20, size_t{1} << 40}) {
      if (limit == cudaLimitMallocHeapSize && wanted > 1 << 30) continue;
      printf(" %d", cuCtxSetLimit(CUlimit(limit), wanted));
      if (cuCtxGetLimit(&value, CUlimit(limit)) == 0) printf(":%zu", value);
    }
    printf("\n");
  }
  cudaFuncCache preference;
  CUfunc_cache driver_preference;
  SHOW(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
  GET(cuCtxGetCacheConfig(&driver_preference), driver_preference);
  SHOW(cuCtxSetCacheConfig(CUfunc_cache(4)));
  GET(cudaDeviceGetCacheConfig(&preference), preference);
  BOTH(CtxResetPersistingL2Cache);
}

void limits_after_use() {
  greet<<<1, 1>>>();
  SHOW(cudaDeviceSynchronize());
  SHOW(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 4 << 20));
  SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
  allocate<<<1, 1>>>();
  SHOW(cudaDeviceSynchronize());
  SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20));
  SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
  SHOW(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
  SHOW(cudaDeviceReset());
  SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20));
}

void what_contexts_share() {
  load_kernels();
  int *word = new_words(), value = 0;
  cudaStream_t stream = new_stream();
  cudaEvent_t event = new_event();
  increase<<<1, 1>>>();
  cudaDeviceSynchronize();
  CUcontext first;
  cuCtxGetCurrent(&first);
  CUcontext second = new_context(), seen;
  load_kernels();
  GET(cudaMemcpyFromSymbol(&value, counter, 4), value);
  increase<<<1, 1>>>();
  GET(cudaDeviceSynchronize(), everyones);
  GET(cuStreamGetCtx(stream, &seen), seen == first);
  SHOW(cudaEventRecord(event, new_stream()));
  SHOW(cudaEventRecord(event, stream));
  SHOW(cudaStreamWaitEvent(new_stream(), event));
  SHOW(cudaMemcpy(&value, word, 4, cudaMemcpyDefault));
  nothing<<<1, 1, 0, stream>>>();
  SHOW(cudaGetLastError());
  cuCtxSetCurrent(first);
  {
    Gate gate(nullptr);
    cuCtxSetCurrent(second);
    SHOW(cudaStreamQuery(nullptr));
    SHOW(cudaDeviceSynchronize());
    cuCtxSetCurrent(first);
    SHOW(cudaStreamQuery(nullptr));
  }
  cuCtxSetCurrent(second);
  put<<<1, 1>>>(word, 3);
  SHOW(cudaDeviceSynchronize());
}

void after_a_fault() {
  cuInit(0);
  CUcontext bystander = new_context();
  int* word = new_words();
  cudaSetDevice(0);
  cudaEvent_t event = new_event();
  cudaStream_t stream = new_stream();
  int number;
  trap<<<1, 1>>>();
  SHOW(cudaDeviceSynchronize());
  SHOW(cudaGetLastError());
  SHOW(cudaGetLastError());
  SHOW(cudaPeekAtLastError());
  SHOW(cudaGetDevice(&number));
  SHOW(cudaSetDevice(0));
  SHOW(cudaEventQuery(event));
  SHOW(cudaEventDestroy(event));
  SHOW(cudaStreamDestroy(stream));
  cuCtxSetCurrent(bystander);
  SHOW(cuCtxSynchronize());
  put<<<1, 1>>>(word, 1);
  SHOW(cudaDeviceSynchronize());
  SHOW(cuCtxDestroy(bystander));
  cudaSetDevice(0);
  SHOW(cudaDeviceReset());
  SHOW(cudaMalloc(&word, 4));
}

void reset_after_a_fault() {
  int* word;
  put<<<1, 1>>>(nullptr, 1);
  SHOW(cudaDeviceSynchronize());
  SHOW(cudaDeviceReset());
  SHOW(cudaMalloc(&word, 4));
  nothing<<<1, 1>>>();
  SHOW(cudaDeviceSynchronize());
}

void call_in_child() {
  if (fork() == 0) {
    int number;
    void* memory;
    SHOW(cudaGetDeviceCount(&number));
    SHOW(cudaMalloc(&memory, 4));
    SHOW(cuInit(0));
    SHOW(cuDeviceGetCount(&number));
    SHOW(cudaDriverGetVersion(&number));
    _exit(0);
  }
  wait(nullptr);
}

void forks() {
  call_in_child();
  int number;
  SHOW(cudaGetDeviceCount(&number));
  call_in_child();
  load_kernels();
  call_in_child();
}

void entry_points() {
  void* function;
  CUdriverProcAddressQueryResult result;
  cudaDriverEntryPointQueryResult runtime_result;
  GET(cuGetProcAddress("cuMemAlloc", &function, 12000, 0, &result), result);
  GET(cuGetProcAddress("cuMemAlloc", &function, 12000, 4, &result), function != nullptr);
  GET(cuGetProcAddress("cuMemAlloc", &function, 99000, 0, &result), function != nullptr);
  GET(cuGetProcAddress("cuGraphAddNode", &function, 11000, 0, &result), result);
  GET(cuGetProcAddress("cuAbsent", &function, 12000, 0, &result), result);
  GET(cudaGetDriverEntryPointByVersion("cuInit", &function, 12000, 0, &runtime_result),
      runtime_result);
}

int main(int, char** argv) {
  return run_topic(
      argv, {TOPIC(before_initialising), TOPIC(primary), TOPIC(runtime_device), TOPIC(created),
             TOPIC(limits), TOPIC(limits_after_use), TOPIC(what_contexts_share),
             TOPIC(after_a_fault), TOPIC(reset_after_a_fault), TOPIC(forks), TOPIC(entry_points)});
}
