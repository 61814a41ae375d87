// How far outside an object may a kernel reach before it faults? A fault ends the context, so each
// probe takes a process: `reach` lists the probes, and `reach OBJECT ACCESS SIDE` tries ever
// greater distances, and prints the first that faults.
#include <cuda_pipeline.h>

#include <cstdio>
#include <cstdlib>
#include <string>

enum class Access { kLoad, kStore, kAtomic, kVector, kCopy };

constexpr int kWords = 100;
constexpr long kBytes = 4 * kWords;
constexpr long kMiB = 1 << 20;

__device__ int sink;
__device__ __align__(16) int variable[kWords];
__constant__ int constant[kWords];
struct Table {
  int words[kWords];
};

__device__ __forceinline__ void touch(char* place, Access access) {
  if (access == Access::kLoad) sink = *(volatile int*)place;
  if (access == Access::kStore) *(volatile int*)place = 0;
  if (access == Access::kAtomic) sink = atomicAdd((int*)place, 0);
  if (access == Access::kVector) {
    const int4 four = *(int4*)place;
    sink = four.x + four.y + four.z + four.w;
  }
}

__global__ void in_global(char* object, long offset, Access access) {
  __shared__ int4 staged;
  touch(object + offset, access);
  if (access != Access::kCopy) return;
  __pipeline_memcpy_async(&staged, object + offset, sizeof staged);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  sink = staged.x;
}

__global__ void in_shared(int offset, Access access) {
  extern __shared__ __align__(16) char tile[];
  touch(tile + offset, access);
  if (access != Access::kCopy) return;
  __pipeline_memcpy_async(tile + offset, variable, 16);
  __pipeline_commit();
  __pipeline_wait_prior(0);
}

__global__ void in_local(int offset, Access access) {
  volatile int words[kWords];
  for (int i = 0; i < kWords; ++i) words[i] = i;
  if (access == Access::kStore) words[offset / 4] = 0;
  sink = words[offset / 4];
}

__global__ void in_constant(int offset) { sink = constant[offset / 4]; }
__global__ void in_parameter(const __grid_constant__ Table table, int offset) {
  sink = table.words[offset / 4];
}
__global__ void take_from_heap(char** object) { *object = (char*)malloc(kBytes); }

static char* allocated(long bytes) {
  char* object = nullptr;
  cudaMalloc(&object, bytes);
  return object;
}

/// Returns the object, if it is in global memory.
static char* make(const std::string& name, long& bytes) {
  char* object = nullptr;
  bytes = name == "large" ? 3 * kMiB : name.rfind("page", 0) == 0 ? 2 * kMiB : kBytes;
  if (name == "shared_4k") bytes = 4096;
  const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
  if (has("huge")) bytes = 64 * kMiB;
  if (has("second")) allocated(bytes);
  if (has("first") || has("second") || has("large") || has("page") || has("huge"))
    object = allocated(bytes);
  if (has("followed")) allocated(bytes);
  if (name == "registered") {
    object = (char*)aligned_alloc(4096, 3 * 4096) + 4096 + 512;
    cudaHostRegister(object, bytes, cudaHostRegisterDefault);
  }
  if (name == "managed") cudaMallocManaged(&object, bytes);
  if (name == "pinned") cudaMallocHost(&object, bytes);
  if (name == "pooled") cudaMallocAsync(&object, bytes, nullptr);
  if (name == "variable") cudaGetSymbolAddress((void**)&object, variable);
  if (name == "heap") {
    char** slot = (char**)allocated(sizeof object);
    take_from_heap<<<1, 1>>>(slot);
    cudaMemcpy(&object, slot, sizeof object, cudaMemcpyDeviceToHost);
  }
  return object;
}

static void list_probes() {
  for (const char* side : {"before", "after"}) {
    for (const char* object : {"second", "shared"}) {
      for (const char* access : {"store", "atomic", "vector", "copy"})
        std::printf("%s %s %s\n", object, access, side);
    }
    std::printf("local store %s\n", side);
    for (const char* object :
         {"first",         "second",    "large",       "page",          "page_second",
          "page_followed", "huge",      "huge_second", "huge_followed", "registered",
          "managed",       "pinned",    "pooled",      "variable",      "heap",
          "shared",        "shared_4k", "local",       "constant",      "parameter"})
      std::printf("%s load %s\n", object, side);
  }
}

int main(int count, char** words) {
  if (count != 4) return list_probes(), 0;
  const std::string name = words[1], how = words[2], side = words[3];
  const Access access = how == "load"     ? Access::kLoad
                        : how == "store"  ? Access::kStore
                        : how == "atomic" ? Access::kAtomic
                        : how == "vector" ? Access::kVector
                                          : Access::kCopy;
  long bytes = 0;
  char* const object = make(name, bytes);
  std::printf("%s %s %s: ", words[1], words[2], words[3]);
  // Stores stay near, where nothing of the driver's is.
  const bool writes = access == Access::kStore || access == Access::kAtomic;
  const long furthest = writes ? 4096 : 8 * kMiB;
  for (long distance = 16; distance <= furthest; distance += distance < 2048 ? 16 : distance) {
    const long offset = side == "before" ? -distance : bytes + distance - 16;
    if (object != nullptr) in_global<<<1, 1>>>(object, offset, access);
    if (name.rfind("shared", 0) == 0) in_shared<<<1, 1, bytes>>>(offset, access);
    if (name == "local") in_local<<<1, 1>>>(offset, access);
    if (name == "constant") in_constant<<<1, 1>>>(offset);
    if (name == "parameter") in_parameter<<<1, 1>>>({}, offset);
    if (const cudaError_t status = cudaDeviceSynchronize()) {
      std::printf("status %d at %ld\n", status, distance);
      return 0;
    }
  }
  std::printf("no fault up to %ld\n", furthest);
}
