// A context's limits and its preferences for the caches.

#include <algorithm>

#include "api/cuda/attributes.h"
#include "api/cuda/stream.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

constexpr size_t kStackAlignment = 16;
constexpr Bytes kLargestStack = kKiB * 512;
constexpr Bytes kPrintBufferPerUnit = kKiB * 64;
constexpr Bytes kLeastPrintBuffer = kKiB * 512;
constexpr Bytes kLargestPrintBuffer = kMiB * 2048;
constexpr Bytes kLeastHeap = kMiB * 4;
constexpr size_t kDefaultPendingLaunches = 2048;
constexpr size_t kLeastPendingLaunches = 32;
constexpr size_t kMostPendingLaunches = 599'186;
constexpr size_t kLargestFetch = 128;
/// The L2 is set aside in sixteenths, three of them at first.
constexpr size_t kL2Parts = 16;
constexpr size_t kDefaultPersistingParts = 3;
constexpr unsigned kFirstWithoutSyncDepth = 90;

size_t persisting_part() { return std::max<size_t>(the_gpu().l2.size.count() / kL2Parts, 1); }

size_t most_persisting() {
  return device_attribute(CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE);
}

size_t default_limit(int limit) {
  switch (limit) {
    case CU_LIMIT_STACK_SIZE: return kKiB.count();
    case CU_LIMIT_PRINTF_FIFO_SIZE:
      return std::max(kMiB, kPrintBufferPerUnit * the_gpu().units).count();
    case CU_LIMIT_MALLOC_HEAP_SIZE: return the_device().memory().heap_limit().count();
    case CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH:
      require(the_gpu().compute_capability() < kFirstWithoutSyncDepth,
              CUDA_ERROR_UNSUPPORTED_LIMIT);
      return 2;
    case CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT: return kDefaultPendingLaunches;
    case CU_LIMIT_MAX_L2_FETCH_GRANULARITY: return the_gpu().l2.fetch.count();
    case CU_LIMIT_PERSISTING_L2_CACHE_SIZE:
      return std::min(most_persisting(), kDefaultPersistingParts * persisting_part());
    case CU_LIMIT_SHMEM_SIZE: return the_gpu().limits.shared_per_block_optin.count();
    case CU_LIMIT_CIG_ENABLED: return 0;
    case CU_LIMIT_CIG_SHMEM_FALLBACK_ENABLED: refuse(CUDA_ERROR_UNSUPPORTED_LIMIT);
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

/// What the driver makes of a request.
size_t granted(int limit, size_t wanted) {
  switch (limit) {
    case CU_LIMIT_STACK_SIZE:
      require(wanted <= kLargestStack.count());
      return round_up(wanted, kStackAlignment);
    case CU_LIMIT_PRINTF_FIFO_SIZE:
      require(!the_device().has_printed());
      return std::clamp(Bytes(wanted), kLeastPrintBuffer, kLargestPrintBuffer).count();
    case CU_LIMIT_MALLOC_HEAP_SIZE:
      require(!the_device().memory().has_used_heap());
      return std::max(Bytes(wanted), kLeastHeap).count();
    case CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH: return wanted;
    case CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT:
      return std::clamp(wanted, kLeastPendingLaunches, kMostPendingLaunches);
    case CU_LIMIT_MAX_L2_FETCH_GRANULARITY: require(wanted <= kLargestFetch); return wanted;
    case CU_LIMIT_PERSISTING_L2_CACHE_SIZE:
      require(wanted <= most_persisting());
      return std::min(round_up(wanted, persisting_part()), most_persisting());
    default: refuse(CUDA_ERROR_NOT_PERMITTED);
  }
}

size_t limit_of(int limit) {
  const auto& limits = current_context().limits;
  const auto found = limits.find(limit);
  return found != limits.end() ? found->second : default_limit(limit);
}

void get_limit(size_t* value, int limit) { at(value) = limit_of(limit); }

void set_limit(int limit, size_t wanted) {
  limit_of(limit);
  forbid_while_capturing();
  if (limit <= CU_LIMIT_MALLOC_HEAP_SIZE) synchronise();
  const size_t value = granted(limit, wanted);
  if (limit == CU_LIMIT_MALLOC_HEAP_SIZE) the_device().memory().set_heap_limit(Bytes(value));
  current_context().limits[limit] = value;
}

void get_cache_preference(int* preference) { at(preference) = current_context().cache_preference; }

void set_cache_preference(int preference) {
  require(preference >= CU_FUNC_CACHE_PREFER_NONE && preference <= CU_FUNC_CACHE_PREFER_EQUAL);
  current_context().cache_preference = preference;
}

/// Banks are four bytes wide, whatever is asked for.
void get_bank_size(int* size) { at(size) = CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE; }

void set_bank_size(unsigned size) { require(size <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE); }
void set_function_bank_size(const void* /*function*/, unsigned size) { set_bank_size(size); }

/// The timing model keeps no line in the L2 for longer than another.
void reset_persisting_lines() {}

const Bindings kBindings{
    bind<get_limit>(API(cuCtxGetLimit), API(cudaDeviceGetLimit)),
    bind<set_limit>(API(cuCtxSetLimit), API(cudaDeviceSetLimit)),
    bind<get_cache_preference>(API(cuCtxGetCacheConfig), API(cudaDeviceGetCacheConfig)),
    bind<set_cache_preference>(API(cuCtxSetCacheConfig), API(cudaDeviceSetCacheConfig)),
    bind<get_bank_size>("cuCtxGetSharedMemConfig", "cudaDeviceGetSharedMemConfig"),
    bind<set_bank_size>("cuCtxSetSharedMemConfig", "cudaDeviceSetSharedMemConfig"),
    bind<set_function_bank_size>("cuFuncSetSharedMemConfig", "cudaFuncSetSharedMemConfig"),
    bind<reset_persisting_lines>(API(cuCtxResetPersistingL2Cache),
                                 API(cudaCtxResetPersistingL2Cache)),
};

}  // namespace

device::KernelLimits kernel_limits() {
  return {.stack = Bytes(limit_of(CU_LIMIT_STACK_SIZE)),
          .print_buffer = Bytes(limit_of(CU_LIMIT_PRINTF_FIFO_SIZE)),
          .pending_launches = limit_of(CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT)};
}

}  // namespace warpglass::api
