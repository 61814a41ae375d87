// Allocating, registering and freeing memory, and what a pointer is known to be.

#include <sys/mman.h>

#include "allocations.h"

__device__ int device_word;
__managed__ int managed_word;

__global__ void take_from_heap(char** to, size_t bytes) { *to = static_cast<char*>(malloc(bytes)); }

void sizes() {
  void* memory = nullptr;
  CUdeviceptr place = 0;
  size_t pitch = 0;
  CHECK(cudaFree(nullptr));
  SHOW(cudaMalloc(static_cast<void**>(nullptr), 4));
  SHOW(cuMemAlloc(nullptr, 4));
  SHOW_EACH(cudaMalloc(&memory, x), 0, 1, 1LL << 40, -1);
  SHOW_EACH(cuMemAlloc(&place, x), 0, 1, 1LL << 40, -1);
  SHOW_WITH(cudaMallocManaged(&memory, 0), memory == nullptr);
  SHOW(cuMemAllocManaged(&place, 0, CU_MEM_ATTACH_GLOBAL));
  SHOW_EACH(cudaMallocManaged(&memory, 4, x), 0, 1, 2, 3, 4, 8);
  SHOW_EACH(cuMemAllocManaged(&place, 4, x), 0, 1, 2, 3, 4, 8);
  SHOW_WITH(cudaMallocHost(&memory, 0), memory == nullptr);
  SHOW_WITH(cudaHostAlloc(&memory, 0, 0), memory == nullptr);
  SHOW_WITH(cuMemAllocHost(&memory, 0), memory == nullptr);
  SHOW_WITH(cuMemHostAlloc(&memory, 0, 0), memory == nullptr);
  SHOW(cudaMallocHost(static_cast<void**>(nullptr), 4));
  SHOW_EACH(cudaHostAlloc(&memory, 4, x), 0, 7, 8, 16, 256);
  SHOW_EACH(cuMemHostAlloc(&memory, 4, x), 0, 7, 8, 16, 256);

  SHOW_EACH((cudaMallocPitch(&memory, &pitch, x, 2), pitch), 0, 1, 512, 513);
  SHOW_WITH(cudaMallocPitch(&memory, &pitch, 4, 0), pitch + (memory != nullptr));
  SHOW(cudaMallocPitch(&memory, nullptr, 4, 4));
  SHOW_EACH(cudaMallocPitch(&memory, &pitch, x, 1), 1LL << 31, 1LL << 40, -1);
  SHOW_EACH(cudaMallocPitch(&memory, &pitch, 512, x), 1LL << 40, 1LL << 60);
  SHOW_EACH(cuMemAllocPitch(&place, &pitch, 100, 2, x), 0, 1, 2, 3, 4, 8, 12, 16, 32);
  SHOW_WITH(cuMemAllocPitch(&place, &pitch, 100, 2, 16), pitch);
  SHOW(cuMemAllocPitch(&place, &pitch, 0, 2, 4));
  SHOW(cuMemAllocPitch(&place, &pitch, 4, 0, 4));
  cudaPitchedPtr box{};
  SHOW_WITH(cudaMalloc3D(&box, {100, 3, 2}), box.pitch * 10000 + box.xsize * 10 + box.ysize);
  SHOW_WITH(cudaMalloc3D(&box, {100, 3, 0}), box.pitch + (box.ptr != nullptr));
  SHOW_WITH(cudaMalloc3D(&box, {100, 0, 2}), box.pitch + (box.ptr != nullptr));
  SHOW(cudaMalloc3D(nullptr, {1, 1, 1}));
  size_t bytes = 0;
  SHOW(cudaMemGetInfo(nullptr, &bytes));
  SHOW(cuMemGetInfo(&bytes, nullptr));
}

void freeing() {
  const auto registered = [] {
    char* bytes = pageable_bytes(4096);
    CHECK(cudaHostRegister(bytes, 4096, 0));
    return bytes;
  };
  const auto pooled = [] {
    char* bytes = nullptr;
    CHECK(cudaMallocAsync(&bytes, 64, nullptr));
    return bytes;
  };
  const auto variable = [] {
    void* bytes = nullptr;
    CHECK(cudaGetSymbolAddress(&bytes, device_word));
    return static_cast<char*>(bytes);
  };
  const std::pair<const char*, char* (*)()> kinds[] = {
      {"device", [] { return device_bytes(64); }},
      {"inside device", [] { return device_bytes(64) + 8; }},
      {"pinned", [] { return pinned_bytes(64); }},
      {"inside pinned", [] { return pinned_bytes(64) + 8; }},
      {"managed", [] { return managed_bytes(64); }},
      {"pageable", [] { return pageable_bytes(4096); }},
      {"null", [] { return static_cast<char*>(nullptr); }},
      {"registered", +registered},
      {"pooled", +pooled},
      {"variable", +variable}};
  CHECK(cudaFree(nullptr));
  for (const auto& [name, make] : kinds) {
    printf("%s:", name);
    printf(" free %d", cudaFree(make()));
    printf(" %d", cuMemFree(address(make())));
    printf(" host %d", cudaFreeHost(make()));
    printf(" %d", cuMemFreeHost(make()));
    printf(" async %d", cudaFreeAsync(make(), nullptr));
    printf(" %d", cuMemFreeAsync(address(make()), nullptr));
    printf(" unregister %d", cudaHostUnregister(make()));
    printf(" %d", cuMemHostUnregister(make()));
    void* mapped = nullptr;
    CUdeviceptr place = 0;
    unsigned flags = 99;
    printf(" map %d", cudaHostGetDevicePointer(&mapped, make(), 0));
    printf(" %d", cuMemHostGetDevicePointer(&place, make(), 0));
    printf(" flags %d", cudaHostGetFlags(&flags, make()));
    printf(" %d", cuMemHostGetFlags(&flags, make()));
    printf(" register %d\n", cudaHostRegister(make(), 4, 0));
  }
}

void host_flags() {
  void* memory = nullptr;
  unsigned flags = 0;
  SHOW_EACH((cudaHostAlloc(&memory, 64, x), cudaHostGetFlags(&flags, memory), flags), 0, 1, 2, 4,
            7);
  SHOW_EACH((cuMemHostAlloc(&memory, 64, x), cuMemHostGetFlags(&flags, memory), flags), 0, 1, 2, 4);
  SHOW((cuMemAllocHost(&memory, 64), cuMemHostGetFlags(&flags, memory), flags));
  SHOW(cudaHostGetFlags(nullptr, memory));
  void* mapped = nullptr;
  SHOW(cudaHostGetDevicePointer(&mapped, memory, 1));
  SHOW(cudaHostGetDevicePointer(nullptr, memory, 0));
}

void registering() {
  char* pages = pageable_bytes(4 * 4096);
  unsigned flags = 0;
  const auto flags_after = [&](unsigned given) {
    const int status = cudaHostRegister(pages, 4096, given);
    if (status != 0) return -status;
    cudaHostGetFlags(&flags, pages);
    CHECK(cudaHostUnregister(pages));
    return static_cast<int>(flags);
  };
  SHOW_EACH(flags_after(x), 0, 1, 2, 3, 8, 11, 16, 256);
  SHOW(cudaHostRegister(pages, 0, 0));
  SHOW(cuMemHostRegister(pages + 100, 100, 0));
  SHOW(cudaHostRegister(pages + 150, 100, 0));
  SHOW(cudaHostRegister(pages, 4096, 0));
  SHOW(cudaHostRegister(pages + 200, 100, 0));
  SHOW(cudaHostUnregister(pages + 101));
  SHOW(cudaHostUnregister(pages + 100));
  SHOW(cudaHostUnregister(pages + 100));
  CHECK(cudaHostRegister(pages + 8192, 4096, 0));
  char* device = device_bytes(8192);
  SHOW(cudaMemcpy(device, pages + 8192, 8192, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(device, pages + 4096, 8192, cudaMemcpyHostToDevice));

  const auto map = [](int rights) {
    return mmap(nullptr, 4096, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  };
  SHOW_EACH(cudaHostRegister(map(PROT_READ), 4096, x), 0, cudaHostRegisterReadOnly);
  SHOW_EACH(cudaHostRegister(map(PROT_NONE), 4096, x), 0, cudaHostRegisterReadOnly);
  void* gone = map(PROT_READ);
  munmap(gone, 4096);
  SHOW(cudaHostRegister(gone, 4096, 0));
}

void registered_read_only() {
  char* page = pageable_bytes(4096);
  page[0] = 5;
  SHOW(cudaHostRegister(page, 4096, cudaHostRegisterReadOnly));
  show_pointer("read-only", page);
  SHOW(kernel_loads(page));
  SHOW(kernel_stores(page));
}

void copy_to_read_only() {
  char* page = pageable_bytes(4096);
  SHOW(cudaHostRegister(page, 4096, cudaHostRegisterReadOnly));
  SHOW(cudaMemcpy(device_bytes(64), page, 64, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(page, device_bytes(64), 64, cudaMemcpyDeviceToHost));
  SHOW(cudaMemset(page, 0, 64));
  SHOW(cudaDeviceSynchronize());
}

void pointers() {
  char* device = device_bytes(100);
  char* registered = pageable_bytes(4096);
  char* freed = device_bytes(4 * kMiB);
  void* other = nullptr;
  CHECK(cudaHostRegister(registered, 4096, 0));
  show_pointer("device", device + 8);
  show_pointer("past the end", device + 100);
  show_pointer("pinned", pinned_bytes(100) + 8);
  show_pointer("managed", managed_bytes(100) + 8);
  show_pointer("registered", registered + 8);
  show_pointer("pageable", pageable_bytes(4096));
  show_pointer("null", nullptr);
  CHECK(cudaGetSymbolAddress(&other, device_word));
  show_pointer("variable", other);
  show_pointer("managed variable", &managed_word);
  CHECK(cudaMallocAsync(&other, 100, nullptr));
  show_pointer("pooled", other);
  CHECK(cudaFree(freed));
  show_pointer("freed", freed);

  const auto kSync = CU_POINTER_ATTRIBUTE_SYNC_MEMOPS;
  int value = 0;
  const auto set = [&](int given, const void* place) {
    const int status = cuPointerSetAttribute(&given, kSync, address(place));
    if (status != 0) return -status;
    value = 0;
    cuPointerGetAttribute(&value, kSync, address(place));
    return value;
  };
  SHOW_EACH(set(x, device), 1, 0, 2);
  SHOW(set(1, registered));
  SHOW(set(1, other));
  SHOW(set(1, &value));
  SHOW(cuPointerSetAttribute(nullptr, kSync, address(device)));
  SHOW(cuPointerSetAttribute(&value, CU_POINTER_ATTRIBUTE_IS_MANAGED, address(device)));
  SHOW(cuPointerGetAttribute(nullptr, kSync, address(device)));
  SHOW(cuPointerGetAttributes(0, nullptr, nullptr, address(device)));
  SHOW(cuPointerGetAttributes(1, nullptr, nullptr, address(device)));
  SHOW(cudaPointerGetAttributes(nullptr, device));
  CUdeviceptr start = 0;
  SHOW_WITH(cuMemGetAddressRange(&start, nullptr, address(device) + 8), start == address(device));
}

void heap() {
  char** place = reinterpret_cast<char**>(managed_bytes(8));
  char* device = device_bytes(64);
  char host[64];
  SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 * kMiB));
  take_from_heap<<<1, 1>>>(place, 64);
  CHECK(cudaDeviceSynchronize());
  SHOW(cudaMemcpy(host, *place, 4, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpy(*place, host, 4, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(device, *place, 4, cudaMemcpyDeviceToDevice));
  SHOW(cudaMemset(*place, 0, 4));
  SHOW(cudaFree(*place));
  SHOW(cudaFreeAsync(*place, nullptr));
  show_pointer("heap", *place);
  SHOW(kernel_stores(*place));
  SHOW_EACH(cudaDeviceSetLimit(cudaLimitMallocHeapSize, x), 16 * kMiB, 32 * kMiB);
  CHECK(cudaDeviceReset());
  size_t limit = 0;
  SHOW_WITH(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize), limit);
  SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 * kMiB));
}

/// What the first byte of an allocation holds after one of the same size was filled and freed.
int left_over(size_t bytes, char* (*allocate)(size_t), cudaError_t (*release)(void*)) {
  char* first = allocate(bytes);
  CHECK(cudaMemset(first, 9, bytes));
  CHECK(cudaDeviceSynchronize());
  CHECK(release(first));
  char* second = allocate(bytes);
  const int found = byte_at(second);
  CHECK(cudaMemset(second, 0, bytes));
  CHECK(cudaDeviceSynchronize());
  CHECK(release(second));
  return found;
}

void contents() {
  SHOW_EACH(left_over(x, device_bytes, cudaFree), 256, kMiB, kMiB + 1, 64 * kMiB);
  SHOW_EACH(left_over(x, pinned_bytes, cudaFreeHost), 256, kMiB, kMiB + 1, 64 * kMiB);
  SHOW_EACH(left_over(x, managed_bytes, cudaFree), 256, kMiB, kMiB + 1, 64 * kMiB);
  // Small allocations share a large page, which this one keeps in use.
  SHOW(byte_at(device_bytes(256)) + byte_at(pinned_bytes(256)) + byte_at(managed_bytes(256)));
  SHOW_EACH(left_over(x, device_bytes, cudaFree), 256, 65536, kMiB, kMiB + 1, 64 * kMiB);
  SHOW_EACH(left_over(x, pinned_bytes, cudaFreeHost), 256, 65536, kMiB, kMiB + 1, 64 * kMiB);
  SHOW_EACH(left_over(x, managed_bytes, cudaFree), 256, 65536, kMiB, kMiB + 1, 64 * kMiB);
}

void capacity_alone() {
  size_t free = 0;
  size_t total = 0;
  size_t of_device = 0;
  cudaDeviceProp properties;
  CHECK(cudaMemGetInfo(&free, &total));
  CHECK(cuDeviceTotalMem(&of_device, 0));
  CHECK(cudaGetDeviceProperties(&properties, 0));
  SHOW(total == of_device && total == properties.totalGlobalMem);
  SHOW(total - free > 400 * kMiB && total - free < 1000 * kMiB);
  const auto cost = [](size_t bytes, char* (*allocate)(size_t)) {
    const long long before = free_mebibytes();
    allocate(bytes);
    return before - free_mebibytes();
  };
  SHOW_EACH(cost(x, device_bytes), 1, 1, kMiB + 1, 2 * kMiB, 3 * kMiB, 101 * kMiB);
  SHOW(cost(64 * kMiB, managed_bytes) / 8);
  SHOW(cost(64 * kMiB, pinned_bytes) / 8);
  void* memory = nullptr;
  SHOW(cudaMalloc(&memory, total));

  SHOW(cudaMalloc(&memory, (free_mebibytes() + 4) * kMiB));
  SHOW(cudaMalloc(&memory, (free_mebibytes() - 16) * kMiB));
  SHOW(cudaMalloc(&memory, 32 * kMiB));
}

int main(int, char** argv) {
  return run_topic(argv, {TOPIC(sizes), TOPIC(freeing), TOPIC(host_flags), TOPIC(registering),
                          TOPIC(registered_read_only), TOPIC(copy_to_read_only), TOPIC(pointers),
                          TOPIC(heap), TOPIC(contents), TOPIC(capacity_alone)});
}
