// What the device says of itself, through CUDA and through NVML.

#include <dlfcn.h>

#include <set>
#include <string>

#include "allocations.h"

void attributes() {
  CHECK(cuInit(0));
  // Where the card is plugged in, and what its memory is like.
  const std::set<int> particular = {33, 34, 36, 37, 38, 50, 108, 139, 140};
  // Warpglass lacks these features or parts of them, and says so.
  const std::set<int> lacking = {96,  103, 107, 110, 112, 114, 116, 117, 118,
                                 119, 120, 121, 124, 125, 127, 128, 129};
  for (int attribute = 0; attribute <= 149; ++attribute) {
    if (particular.count(attribute) + lacking.count(attribute) > 0) continue;
    int value = -7;
    int in_runtime = -7;
    const int status = cuDeviceGetAttribute(&value, CUdevice_attribute(attribute), 0);
    const int runtime_status = cudaDeviceGetAttribute(&in_runtime, cudaDeviceAttr(attribute), 0);
    printf("%d: %d %d %d %d\n", attribute, status, runtime_status, value, value == in_runtime);
  }
}

void properties() {
  cudaDeviceProp p;
  CHECK(cudaGetDeviceProperties(&p, 0));
  const auto is = [](long long field, cudaDeviceAttr attribute) {
    int value = 0;
    CHECK(cudaDeviceGetAttribute(&value, attribute, 0));
    return field == value;
  };
  SHOW(is(p.hostRegisterReadOnlySupported, cudaDevAttrHostRegisterReadOnlySupported));
  SHOW(is(p.memoryPoolSupportedHandleTypes, cudaDevAttrMemoryPoolSupportedHandleTypes));
  SHOW(is(p.clusterLaunch, cudaDevAttrClusterLaunch));
  SHOW(is(p.deviceNumaId, cudaDevAttrNumaId));
  SHOW(is(p.hostNumaId, cudaDevAttrHostNumaId));
  SHOW(is(p.persistingL2CacheMaxSize, cudaDevAttrMaxPersistingL2CacheSize));
  SHOW(is(p.accessPolicyMaxWindowSize, cudaDevAttrMaxAccessPolicyWindowSize));
  SHOW(cudaGetDeviceProperties(&p, 1));
  SHOW(cudaGetDeviceProperties(nullptr, 0));
}

void identity() {
  char text[64] = {};
  int device = 0;
  int minor = 0;
  size_t bytes = 0;
  CUuuid uuid;
  CHECK(cuInit(0));
  SHOW_WITH(cuDeviceGetCount(&device), device);
  SHOW_EACH(cuDeviceGet(&device, x), -1, 1, 0);
  SHOW(cuDeviceGet(nullptr, 0));
  SHOW_EACH(cuDeviceGetName(text, x, 0), 1, 7);
  printf("%s\n", text);
  SHOW(cuDeviceGetName(text, 64, 1));
  SHOW_EACH(cuDeviceGetUuid(&uuid, x), 0, 1);
  SHOW(cuDeviceTotalMem(&bytes, 1));
  SHOW(cuDeviceTotalMem(nullptr, 0));
  SHOW_WITH(cuDeviceComputeCapability(&device, &minor, 0), device * 10 + minor);
  SHOW(cuDeviceGetAttribute(&device, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 1));
  SHOW(cuDeviceGetAttribute(nullptr, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0));
  SHOW_EACH(cudaDeviceGetPCIBusId(text, x, 0), -1, 0, 5, 12, 13);
  SHOW_WITH(cuDeviceGetPCIBusId(text, 64, 0), strlen(text));
  const std::string id = text;
  const auto find = [&](const std::string& given) {
    return cudaDeviceGetByPCIBusId(&device, given.c_str());
  };
  SHOW(find(id));
  SHOW(find("0000" + id));
  SHOW(find(id.substr(5)));
  SHOW(find(id.substr(0, 10)));
  SHOW(find("0007" + id.substr(4)));
  SHOW(find("nonsense"));
  SHOW(find(""));
  SHOW(cuDeviceGetByPCIBusId(&device, "0000:fe:1f.0"));
  SHOW(cuDeviceGetByPCIBusId(&device, nullptr));

  const auto width = [&](int format, unsigned channels, int ordinal) {
    const int status =
        cuDeviceGetTexture1DLinearMaxWidth(&bytes, CUarray_format(format), channels, ordinal);
    return status != 0 ? -status : static_cast<long long>(bytes);
  };
  SHOW_EACH(width(CU_AD_FORMAT_UNSIGNED_INT8, x, 0), 0, 1, 2, 3, 4);
  SHOW_EACH(width(CU_AD_FORMAT_FLOAT, x, 0), 1, 2, 4);
  SHOW(width(0, 1, 0));
  SHOW(width(1, 1, 1));
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float4>();
  SHOW_WITH(cudaDeviceGetTexture1DLinearMaxWidth(&bytes, &format, 0), bytes);
  SHOW(cudaDeviceGetTexture1DLinearMaxWidth(&bytes, nullptr, 0));
  SHOW((format.w = 0, cudaDeviceGetTexture1DLinearMaxWidth(&bytes, &format, 0)));
}

void peers() {
  int value = 9;
  CUcontext own = nullptr;
  CUcontext other = nullptr;
  CHECK(cudaFree(nullptr));
  CHECK(cuCtxGetCurrent(&own));
  SHOW_WITH(cudaDeviceCanAccessPeer(&value, 0, 0), value);
  SHOW(cuDeviceCanAccessPeer(&value, 0, 1));
  SHOW_EACH(cudaDeviceEnablePeerAccess(x, 0), 0, 1);
  SHOW(cudaDeviceEnablePeerAccess(0, 1));
  SHOW_EACH(cudaDeviceDisablePeerAccess(x), 0, 1);
  SHOW_EACH(cudaDeviceGetP2PAttribute(&value, cudaDevP2PAttrAccessSupported, 0, x), 0, 1);
  SHOW_EACH(cuDeviceGetP2PAttribute(&value, CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, 0, x), 0, 1);
  CHECK(cuCtxCreate(&other, nullptr, 0, 0));
  const CUcontext contexts[] = {nullptr, other, own};
  SHOW_EACH(cuCtxDisablePeerAccess(contexts[x]), 0, 1, 2);
  SHOW_EACH(cuCtxEnablePeerAccess(contexts[x], 0), 0, 1, 2);
  SHOW(cuCtxEnablePeerAccess(own, 1));
}

/// The toolkit has no header for NVML, whose functions all take integers and pointers.
template <class... Arguments>
int nvml(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...);
}

void management() {
  unsigned value = 0;
  void* device = nullptr;
  void* found = nullptr;
  char text[96];
  SHOW(nvml("nvmlDeviceGetCount_v2", &value));
  SHOW(nvml("nvmlShutdown"));
  SHOW(nvml("nvmlInit"));
  SHOW(nvml("nvmlInit_v2"));
  SHOW(nvml("nvmlInitWithFlags", 0));
  SHOW_EACH(nvml("nvmlDeviceGetHandleByIndex_v2", x, &device), 1, 0);
  SHOW_WITH(nvml("nvmlDeviceGetHandleByIndex", 0, &found), found == device);
  for (const char* name : {"nvmlDeviceGetCount", "nvmlDeviceGetCount_v2",
                           "nvmlSystemGetCudaDriverVersion", "nvmlSystemGetCudaDriverVersion_v2"}) {
    const int status = nvml(name, &value);
    printf("%s = %d %u, with null %d\n", name, status, value, nvml(name, nullptr));
  }
  for (const char* name : {"nvmlSystemGetDriverVersion", "nvmlSystemGetNVMLVersion"}) {
    const int status = nvml(name, text, 96);
    printf("%s = %d %.3s", name, status, text);
    printf(", short %d, with null %d\n", nvml(name, text, 2), nvml(name, nullptr, 96));
  }
  for (const char* name : {"nvmlDeviceGetIndex", "nvmlDeviceGetComputeMode"}) {
    const int status = nvml(name, device, &value);
    printf("%s = %d %u", name, status, value);
    printf(", of no device %d\n", nvml(name, nullptr, &value));
  }
}

int main(int, char** argv) {
  return run_topic(argv, {TOPIC(attributes), TOPIC(properties), TOPIC(identity), TOPIC(peers),
                          TOPIC(management)});
}
