// A kernel's attributes.

#include "api/cuda/code/function.h"

#include "api/cuda/attributes.h"
#include "api/cuda/code/library.h"
#include "api/cuda/launch_limits.h"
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
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES:
      return constant_bytes(function.module().loaded().program());
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return kernel.local_bytes().count();
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return function.registers_for_block(function.max_threads());
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: return kernel.program().target;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: {
      const auto& cubin = function.module().code().cubin;
      return cubin ? cubin->target.capability : the_gpu().compute_capability();
    }
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return function.attributes.max_dynamic_shared.count();
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
      return function.attributes.preferred_carveout;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET:
      return kernel.entry().needs_cluster_size ? 1 : 0;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH: {
      const exec::Dim3 cluster = required_cluster(function).value_or(exec::Dim3{0, 0, 0});
      return cluster[attribute - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH];
    }
    default: {
      require(attribute >= 0 && attribute < CU_FUNC_ATTRIBUTE_MAX);
      const auto found = function.attributes.hints.find(attribute);
      return found != function.attributes.hints.end() ? found->second : 0;
    }
  }
}

void get_attribute(int* value, CUfunction_attribute attribute, const void* function) {
  at(value) = attribute_of(function_of(function), attribute);
}

void get_attributes(cudaFuncAttributes* attributes, const void* function) {
  at(attributes) = attributes_of(function_of(function));
}

void set_attribute(const void* handle, CUfunction_attribute attribute, int value) {
  device::Function& function = function_of(handle);
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      require(value >= 0 && Bytes(value) <= most_dynamic_shared(function));
      function.attributes.max_dynamic_shared = Bytes(value);
      break;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
      require(value >= -1 && value <= 100);
      function.attributes.preferred_carveout = value;
      break;
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
      function.attributes.hints[attribute] = value != 0 ? 1 : 0;
      break;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
      require(value >= 0 && value <= CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING);
      function.attributes.hints[attribute] = value;
      break;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
      require(!function.kernel().entry().required_cluster ||
              value == attribute_of(function, attribute));
      require(value >= 0);
      function.attributes.hints[attribute] = value;
      break;
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

void set_cache_preference(const void* function, int preference) {
  require(preference >= CU_FUNC_CACHE_PREFER_NONE && preference <= CU_FUNC_CACHE_PREFER_EQUAL);
  function_of(function).attributes.cache_preference = preference;
}

// These name a device as well.

void get_kernel_attribute(int* value, CUfunction_attribute attribute, const void* kernel,
                          int ordinal) {
  const OnDevice on_device(device_index(ordinal));
  get_attribute(value, attribute, kernel);
}

void set_attribute_for_device(const void* kernel, CUfunction_attribute attribute, int value,
                              int ordinal) {
  const OnDevice on_device(device_index(ordinal));
  set_attribute(kernel, attribute, value);
}

void set_kernel_attribute(CUfunction_attribute attribute, int value, const void* kernel,
                          int ordinal) {
  set_attribute_for_device(kernel, attribute, value, ordinal);
}

void set_kernel_cache_preference(const void* kernel, int preference, int ordinal) {
  const OnDevice on_device(device_index(ordinal));
  set_cache_preference(kernel, preference);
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

const Bindings kBindings{
    bind<get_attribute, Needs::Driver>(API(cuFuncGetAttribute)),
    bind<get_kernel_attribute, Needs::Driver>(API(cuKernelGetAttribute)),
    bind<get_attributes>(API(cudaFuncGetAttributes)),
    bind<set_attribute>(API(cuFuncSetAttribute), API(cudaFuncSetAttribute)),
    bind<set_attribute_for_device>(API(cudaKernelSetAttributeForDevice)),
    bind<set_kernel_attribute, Needs::Driver>(API(cuKernelSetAttribute)),
    bind<set_cache_preference>(API(cuFuncSetCacheConfig), API(cudaFuncSetCacheConfig)),
    bind<set_kernel_cache_preference, Needs::Driver>(API(cuKernelSetCacheConfig)),
    bind<load, Needs::Driver>(API(cuFuncLoad)),
    bind<is_loaded>(API(cuFuncIsLoaded)),
    bind<get_name, Needs::Driver>(API(cuFuncGetName), API(cuKernelGetName), API(cudaFuncGetName)),
    bind<get_parameter, Needs::Driver>(API(cuFuncGetParamInfo), API(cuKernelGetParamInfo),
                                       API(cudaFuncGetParamInfo)),
};

}  // namespace

cudaFuncAttributes attributes_of(const device::Function& function) {
  const auto get = [&](CUfunction_attribute attribute) {
    return attribute_of(function, attribute);
  };
  return {
      .sharedSizeBytes = function.kernel().static_shared().count(),
      .constSizeBytes = static_cast<size_t>(get(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES)),
      .localSizeBytes = function.kernel().local_bytes().count(),
      .maxThreadsPerBlock = get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
      .numRegs = get(CU_FUNC_ATTRIBUTE_NUM_REGS),
      .ptxVersion = get(CU_FUNC_ATTRIBUTE_PTX_VERSION),
      .binaryVersion = get(CU_FUNC_ATTRIBUTE_BINARY_VERSION),
      .maxDynamicSharedSizeBytes = get(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES),
      .preferredShmemCarveout = function.attributes.preferred_carveout,
      .clusterDimMustBeSet = get(CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET),
      .requiredClusterWidth = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
      .requiredClusterHeight = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
      .requiredClusterDepth = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH),
      .clusterSchedulingPolicyPreference =
          get(CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE),
      .nonPortableClusterSizeAllowed = get(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED),
  };
}

}  // namespace warpglass::api
