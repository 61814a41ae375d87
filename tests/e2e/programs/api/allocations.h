// What the programs on memory have in common.

#pragma once

#include <cstdint>
#include <numeric>
#include <string>

#include "topics.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

constexpr size_t kMiB = 1 << 20;

/// Prints the status of a call, and if that is 0 a value that it has set.
#define SHOW_WITH(call, value)                                                      \
  do {                                                                              \
    const int status_ = (call);                                                     \
    printf("%s = %d", #call, status_);                                              \
    if (status_ == 0) printf(", %s = %lld", #value, static_cast<long long>(value)); \
    printf("\n");                                                                   \
  } while (false)

/// Prints one line with the value of an expression for each value of `x`.
#define SHOW_EACH(expression, ...)                                                                 \
  do {                                                                                             \
    std::string line_;                                                                             \
    for (const long long x : std::initializer_list<long long>{__VA_ARGS__})                        \
      line_ += " " + std::to_string(x) + ":" + std::to_string(static_cast<long long>(expression)); \
    printf("%s =%s\n", #expression, line_.c_str());                                                \
  } while (false)

inline CUdeviceptr address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }
inline char* pointer(CUdeviceptr address) { return reinterpret_cast<char*>(address); }

inline char* device_bytes(size_t count) {
  char* bytes = nullptr;
  CHECK(cudaMalloc(&bytes, count));
  return bytes;
}

inline char* pinned_bytes(size_t count) {
  char* bytes = nullptr;
  CHECK(cudaMallocHost(&bytes, count));
  return bytes;
}

inline char* managed_bytes(size_t count) {
  char* bytes = nullptr;
  CHECK(cudaMallocManaged(&bytes, count));
  return bytes;
}

/// Whole pages, which CUDA does not know.
inline char* pageable_bytes(size_t count) {
  return static_cast<char*>(memset(aligned_alloc(4096, count), 0, count));
}

inline cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreate(&stream));
  return stream;
}

inline long long free_mebibytes() {
  size_t free = 0;
  size_t total = 0;
  CHECK(cudaMemGetInfo(&free, &total));
  return free / kMiB;
}

inline int byte_at(const void* place) { return download(static_cast<const uint8_t*>(place), 1)[0]; }

static __global__ void store_byte(char* to, char value) { *to = value; }
static __global__ void copy_byte(char* to, const char* from) { *to = *from; }

inline int kernel_stores(void* to, char value = 7) {
  store_byte<<<1, 1>>>(static_cast<char*>(to), value);
  return cudaDeviceSynchronize();
}

/// The byte, or the negated status.
inline int kernel_loads(const void* from) {
  char* to = device_bytes(1);
  copy_byte<<<1, 1>>>(to, static_cast<const char*>(from));
  const int status = cudaDeviceSynchronize();
  return status != 0 ? -status : byte_at(to);
}

/// Each attribute of a pointer, as bytes over a filling of 0xee, so that its width shows. Those
/// that are addresses or handles show only how they stand to the pointer.
inline void show_pointer(const char* label, const void* place) {
  printf("%s:", label);
  cudaPointerAttributes attributes{};
  const int status = cudaPointerGetAttributes(&attributes, place);
  printf(" status %d type %d device %d there %d here %d\n", status, attributes.type,
         attributes.device, attributes.devicePointer == place, attributes.hostPointer == place);
  for (const bool is_plural : {false, true}) {
    for (int number = 0; number <= 22; ++number) {
      auto attribute = static_cast<CUpointer_attribute>(number);
      if (attribute == CU_POINTER_ATTRIBUTE_P2P_TOKENS ||
          attribute == CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE ||
          attribute == CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE ||
          attribute == CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE) {
        continue;  // Warpglass lacks these features, and says so.
      }
      uint64_t value = 0xeeee'eeee'eeee'eeee;
      void* into = &value;
      const int result = is_plural ? cuPointerGetAttributes(1, &attribute, &into, address(place))
                                   : cuPointerGetAttribute(into, attribute, address(place));
      printf(" %d=", number);
      if (result != 0) {
        printf("!%d", result);
        continue;
      }
      const bool is_plain = value == 0 || value == 0xeeee'eeee'eeee'eeee;
      switch (is_plain ? 0 : attribute) {
        case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
          printf("@%lld", static_cast<long long>(value - address(place)));
          break;
        case CU_POINTER_ATTRIBUTE_CONTEXT:
        case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
        case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID: printf("some"); break;
        default: printf("%llx", static_cast<unsigned long long>(value));
      }
    }
    printf("\n");
  }
  CUdeviceptr start = 0;
  size_t bytes = 0;
  const int found = cuMemGetAddressRange(&start, &bytes, address(place));
  printf(" range %d of %zu\n", found, found == 0 ? bytes : 0);
}
