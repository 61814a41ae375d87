// Programs for two devices or more, one for each topic.

#include <sys/wait.h>
#include <unistd.h>

#include "../api/topics.h"

constexpr int kCount = 1024;
constexpr size_t kBytes = kCount * sizeof(int);

__device__ int variable = 1;
__managed__ int everywhere = 0;

__global__ void add(int* words, int more) { words[threadIdx.x] += more; }
__global__ void read_into(int* to, const int* from) { to[threadIdx.x] = from[threadIdx.x]; }
__global__ void count() { everywhere += ++variable; }

int* sevens_on(int device) {
  CHECK(cudaSetDevice(device));
  int* words = upload(std::vector<int>(kCount, 7));
  CHECK(cudaDeviceSynchronize());
  return words;
}

int last_of(const int* words) { return download(words, kCount).back(); }

size_t free_on(int device) {
  size_t bytes;
  CHECK(cudaSetDevice(device));
  CHECK(cudaMemGetInfo(&bytes, nullptr));
  return bytes;
}

void list() {
  int devices = 0;
  cudaGetDeviceCount(&devices);
  for (int device = 0; device < devices; ++device) {
    cudaDeviceProp properties;
    CHECK(cudaGetDeviceProperties(&properties, device));
    char bus[16];
    int found;
    CHECK(cudaDeviceGetPCIBusId(bus, sizeof bus, device));
    CHECK(cudaDeviceGetByPCIBusId(&found, bus) || found != device);
    printf("%s ", bus);
    for (const unsigned char byte : properties.uuid.bytes) printf("%02x", byte);
    printf("\n");
  }
}

void idle() {
  int devices;
  CHECK(cudaGetDeviceCount(&devices));
  for (int device = 0; device < devices; ++device) free_on(device);
  long pages;
  CHECK(fscanf(fopen("/proc/self/statm", "r"), "%*d %ld", &pages) != 1);
  printf("%ld\n", pages * getpagesize());
}

void separate() {
  const size_t before = free_on(0);
  int* words = sevens_on(1);
  SHOW(before - free_on(1));
  SHOW(before - free_on(0));
  cudaPointerAttributes attributes;
  CHECK(cudaPointerGetAttributes(&attributes, words));
  SHOW(attributes.device);
  for (const int device : {1, 1, 0}) {
    CHECK(cudaSetDevice(device));
    count<<<1, 1>>>();
    CHECK(cudaDeviceSynchronize());
  }
  SHOW(everywhere);
  CHECK(cudaDeviceReset());
  SHOW(last_of(words));
  CHECK(cudaFree(words));
  SHOW(before - free_on(1));
}

void peers() {
  int* far = sevens_on(1);
  int* near = sevens_on(0);
  SHOW(cudaDeviceEnablePeerAccess(1, 0));
  SHOW(cudaDeviceEnablePeerAccess(1, 0));
  add<<<1, kCount>>>(far, 1);
  CHECK(cudaMemcpyPeer(near, 0, far, 1, kBytes));
  SHOW(last_of(near));
  SHOW(cudaDeviceDisablePeerAccess(1));
  SHOW(cudaDeviceDisablePeerAccess(1));
}

void no_access() {
  int* far = sevens_on(1);
  sevens_on(0);
  add<<<1, kCount>>>(far, 1);
  SHOW(cudaDeviceSynchronize());
  CHECK(cudaSetDevice(1));
  add<<<1, kCount>>>(far, 2);
  SHOW(cudaDeviceSynchronize());
  SHOW(last_of(far));
}

void pool_access() {
  int* words;
  cudaMemPool_t pool;
  CHECK(cudaSetDevice(1));
  CHECK(cudaMallocAsync(&words, kBytes, nullptr));
  CHECK(cudaMemset(words, 0, kBytes));
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaDeviceGetDefaultMemPool(&pool, 1));
  CHECK(cudaSetDevice(0));
  CHECK(cudaDeviceEnablePeerAccess(1, 0));
  for (const auto flags : {cudaMemAccessFlagsProtReadWrite, cudaMemAccessFlagsProtNone}) {
    const cudaMemAccessDesc access{{cudaMemLocationTypeDevice, 0}, flags};
    CHECK(cudaMemPoolSetAccess(pool, &access, 1));
    add<<<1, kCount>>>(words, 1);
    SHOW(cudaDeviceSynchronize());
  }
}

void mapping_access() {
  constexpr size_t kPage = 2 << 20;
  int* copy = sevens_on(0);
  CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED};
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 1};
  CUmemGenericAllocationHandle handle;
  CUdeviceptr address;
  CHECK(cuMemCreate(&handle, kPage, &properties, 0));
  CHECK(cuMemAddressReserve(&address, kPage, 0, 0, 0));
  CHECK(cuMemMap(address, kPage, 0, handle, 0));
  const CUmemAccessDesc access[] = {
      {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
      {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READ}};
  CHECK(cuMemSetAccess(address, kPage, access, 2));
  int* words = reinterpret_cast<int*>(address);
  CHECK(cudaMemcpy(words, copy, kBytes, cudaMemcpyDefault));
  read_into<<<1, kCount>>>(copy, words);
  SHOW(cudaDeviceSynchronize());
  add<<<1, kCount>>>(words, 1);
  SHOW(cudaDeviceSynchronize());
}

template <bool kWaits>
void hand_on() {
  int* first = sevens_on(0);
  int* second = sevens_on(1);
  CHECK(cudaDeviceEnablePeerAccess(0, 0));
  cudaEvent_t event;
  CHECK(cudaSetDevice(0));
  CHECK(cudaEventCreate(&event));
  add<<<1, kCount>>>(first, 1);
  CHECK(cudaEventRecord(event));
  CHECK(cudaSetDevice(1));
  if (kWaits) CHECK(cudaStreamWaitEvent(nullptr, event));
  read_into<<<1, kCount>>>(second, first);
  SHOW(last_of(second));
}
void ordered() { hand_on<true>(); }
void unordered() { hand_on<false>(); }

void wrong_stream() {
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  int* words = sevens_on(1);
  add<<<1, kCount, 0, stream>>>(words, 1);
}

void wrong_event() {
  cudaEvent_t event;
  CHECK(cudaEventCreate(&event));
  add<<<1, kCount>>>(sevens_on(1), 1);
  cudaEventRecord(event);
  CHECK(cudaDeviceSynchronize());
}

void copies() {
  constexpr size_t kLarge = 32 << 20;
  void* sides[2];
  for (const int device : {1, 0}) {
    CHECK(cudaSetDevice(device));
    CHECK(cudaMalloc(&sides[device], kLarge));
  }
  CHECK(cudaMemcpyPeer(sides[1], 1, sides[0], 0, kLarge));
  cudaDeviceEnablePeerAccess(1, 0);
  CHECK(cudaMemcpyPeer(sides[1], 1, sides[0], 0, kLarge));
}

/// The importer is on another device, and the allocation is smaller than a page.
void shared() {
  int ends[2];
  CHECK(pipe(ends));
  cudaIpcMemHandle_t handle;
  if (fork() == 0) {
    CHECK(read(ends[0], &handle, sizeof handle) != sizeof handle);
    void* words;
    CHECK(cudaSetDevice(1));
    CHECK(cudaIpcOpenMemHandle(&words, handle, cudaIpcMemLazyEnablePeerAccess));
    add<<<1, 8>>>(static_cast<int*>(words), 5);
    CHECK(cudaIpcCloseMemHandle(words));
    exit(0);
  }
  int* words = upload(std::vector<int>(8, 7));
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaIpcGetMemHandle(&handle, words));
  CHECK(write(ends[1], &handle, sizeof handle) != sizeof handle);
  wait(nullptr);
  SHOW(download(words, 8).back());
}

void imported_pool() {
  CHECK(cuInit(0));
  const auto kind = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  const CUmemPoolProps properties{
      CU_MEM_ALLOCATION_TYPE_PINNED, kind, {CU_MEM_LOCATION_TYPE_DEVICE, 1}};
  CUmemoryPool pool;
  int descriptor;
  CHECK(cuMemPoolCreate(&pool, &properties));
  CHECK(cuMemPoolExportToShareableHandle(&descriptor, pool, kind, 0));
  CHECK(cuMemPoolImportFromShareableHandle(&pool, reinterpret_cast<void*>(intptr_t{descriptor}),
                                           kind, 0));
  for (const int device : {0, 1}) {
    CUmemLocation location{CU_MEM_LOCATION_TYPE_DEVICE, device};
    CUmemAccess_flags flags;
    CHECK(cuMemPoolGetAccess(&flags, pool, &location));
    SHOW(flags);
  }
}

int main(int, char** argv) {
  return run_topic(argv, {TOPIC(list), TOPIC(idle), TOPIC(separate), TOPIC(peers), TOPIC(no_access),
                          TOPIC(pool_access), TOPIC(mapping_access), TOPIC(ordered),
                          TOPIC(unordered), TOPIC(wrong_stream), TOPIC(wrong_event), TOPIC(copies),
                          TOPIC(shared), TOPIC(imported_pool)});
}
