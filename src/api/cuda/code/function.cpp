// A kernel's attributes, and the occupancy that they allow.

#include "api/cuda/attributes.h"
#include "api/cuda/code/library.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

Bytes most_dynamic_shared(const device::Function& function) {
  const Bytes most(device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  return most - std::min(most, function.kernel().static_shared());
}

int constant_bytes(const ptx::Module& program) {
  uint64_t bytes = 0;
  for (const ptx::Variable& variable : program.variables) {
    if (variable.space == ptx::Space::Const) bytes += variable.bytes;
  }
  return bytes;
}

int attribute_of(const device::Function& function, CUfunction_attribute attribute) {
  const exec::Kernel& kernel = function.kernel();
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return function.max_threads();
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return kernel.static_shared().count();
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES: return constant_bytes(kernel.program());
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return kernel.local_bytes().count();
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return function.registers_for_block(function.max_threads());
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: return kernel.program().target;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return the_gpu().compute_capability();
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return function.max_dynamic_shared.count();
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return function.preferred_carveout;
    default: require(attribute >= 0 && attribute < CU_FUNC_ATTRIBUTE_MAX); return 0;
  }
}

void get_attribute(int* value, CUfunction_attribute attribute, const void* function) {
  at(value) = attribute_of(function_of(function), attribute);
}

void get_attributes(cudaFuncAttributes* attributes, const void* handle) {
  const device::Function& function = function_of(handle);
  const auto get = [&](CUfunction_attribute attribute) {
    return attribute_of(function, attribute);
  };
  at(attributes) = {
      .sharedSizeBytes = function.kernel().static_shared().count(),
      .constSizeBytes = static_cast<size_t>(get(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES)),
      .localSizeBytes = function.kernel().local_bytes().count(),
      .maxThreadsPerBlock = get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
      .numRegs = get(CU_FUNC_ATTRIBUTE_NUM_REGS),
      .ptxVersion = get(CU_FUNC_ATTRIBUTE_PTX_VERSION),
      .binaryVersion = get(CU_FUNC_ATTRIBUTE_BINARY_VERSION),
      .maxDynamicSharedSizeBytes = get(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES),
      .preferredShmemCarveout = function.preferred_carveout,
  };
}

void set_attribute(const void* handle, CUfunction_attribute attribute, int value) {
  device::Function& function = function_of(handle);
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      require(value >= 0 && Bytes(value) <= most_dynamic_shared(function));
      function.max_dynamic_shared = Bytes(value);
      break;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
      require(value >= -1 && value <= 100);
      function.preferred_carveout = value;
      break;
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
    case CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE: break;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
      if (value > 1) fail<Unsupported>("thread block clusters are not supported");
      break;
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

void set_kernel_attribute(CUfunction_attribute attribute, int value, const void* kernel) {
  set_attribute(kernel, attribute, value);
}

void load(const void* function) { function_of(function); }

void is_loaded(CUfunctionLoadingState* state, const void* function) {
  load(function);
  at(state) = CU_FUNCTION_LOADING_STATE_LOADED;
}

void get_name(const char** name, const void* function) {
  at(name) = kernel_of(function).name.c_str();
}

void get_parameter(const void* function, size_t index, size_t* offset, size_t* size) {
  const auto& parameters = function_of(function).kernel().parameters();
  require(index < parameters.size());
  at(offset) = parameters[index].offset;
  set_if_wanted(size, parameters[index].bytes);
}

unsigned resident_blocks(const device::Function& function, unsigned threads, size_t shared) {
  if (Bytes(shared) > function.max_dynamic_shared) return 0;
  return function.occupancy(threads, Bytes(shared)).blocks_per_unit;
}

void get_resident_blocks(int* blocks, const void* function, int threads, size_t shared) {
  require(threads > 0);
  at(blocks) = resident_blocks(function_of(function), threads, shared);
}

void suggest_block_size(int* least_grid, int* best_size, const void* handle,
                        CUoccupancyB2DSize shared_for_size, size_t shared, int size_limit) {
  require(least_grid != nullptr && best_size != nullptr && size_limit >= 0);
  const device::Function& function = function_of(handle);
  unsigned threads = function.max_threads();
  if (size_limit > 0) threads = std::min<unsigned>(threads, size_limit);
  unsigned most_resident = 0;
  *least_grid = *best_size = 0;
  for (; threads > 0; threads = round_up(threads, gpu::kWarpSize) - gpu::kWarpSize) {
    if (shared_for_size != nullptr) {
      const device::Unlocked unlocked(the_system().mutex());
      shared = shared_for_size(threads);
    }
    const unsigned blocks = resident_blocks(function, threads, shared);
    if (blocks * threads <= most_resident) continue;
    most_resident = blocks * threads;
    *best_size = threads;
    *least_grid = blocks * the_gpu().units;
  }
}

void get_available_shared(size_t* bytes, const void* handle, int blocks, int threads) {
  require(blocks > 0 && threads > 0);
  const device::Function& function = function_of(handle);
  size_t fits = 0;
  for (size_t too_large = function.max_dynamic_shared.count() + 1; too_large - fits > 1;) {
    const size_t middle = (fits + too_large) / 2;
    (resident_blocks(function, threads, middle) >= unsigned(blocks) ? fits : too_large) = middle;
  }
  at(bytes) = fits;
}

const Bindings kBindings{
    bind<get_attribute, Needs::kDriver>(API(cuFuncGetAttribute), API(cuKernelGetAttribute)),
    bind<get_attributes>(API(cudaFuncGetAttributes)),
    bind<set_attribute>(API(cuFuncSetAttribute), API(cudaFuncSetAttribute),
                        API(cudaKernelSetAttributeForDevice)),
    bind<set_kernel_attribute, Needs::kDriver>(API(cuKernelSetAttribute)),
    bind<load, Needs::kDriver>(API(cuFuncLoad), API(cuFuncSetCacheConfig),
                               API(cudaFuncSetCacheConfig), API(cuKernelSetCacheConfig)),
    bind<is_loaded>(API(cuFuncIsLoaded)),
    bind<get_name, Needs::kDriver>(API(cuFuncGetName), API(cuKernelGetName), API(cudaFuncGetName)),
    bind<get_parameter, Needs::kDriver>(API(cuFuncGetParamInfo), API(cuKernelGetParamInfo),
                                        API(cudaFuncGetParamInfo)),
    bind<get_resident_blocks>(API(cuOccupancyMaxActiveBlocksPerMultiprocessor),
                              API(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags),
                              API(cudaOccupancyMaxActiveBlocksPerMultiprocessor),
                              API(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)),
    bind<suggest_block_size>(API(cuOccupancyMaxPotentialBlockSize),
                             API(cuOccupancyMaxPotentialBlockSizeWithFlags)),
    bind<get_available_shared>(API(cuOccupancyAvailableDynamicSMemPerBlock),
                               API(cudaOccupancyAvailableDynamicSMemPerBlock)),
};

}  // namespace
}  // namespace warpglass::api
