// Finding the driver's functions by name, as language bindings and libraries do.

#include <dlfcn.h>

#include <cstring>

#include "api/cuda/context.h"
#include "api/entry/binding.h"
#include "api/entry/entry_points.h"

namespace warpglass::api {
namespace {

/// The nth revision of a function is exported with the suffix _vn.
struct Revision {
  std::string_view function;
  int since;
  const char* symbol;
};

#define WARPGLASS_REVISION(function, since, symbol) {#function, since, #symbol},
constexpr Revision kRevisions[] = {
#include "driver_revisions.inc"
};

CUdriverProcAddressQueryResult look_up(const char* function, void** address, int version,
                                       uint64_t flags) {
  const std::string_view wanted = &at(function);
  require(version <= kApiVersion && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  auto result = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  std::string symbol;
  for (const Revision& revision : kRevisions) {
    if (revision.function != wanted) continue;
    result = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    if (revision.since <= version) symbol = revision.symbol;
  }
  at(address) = nullptr;
  if (symbol.empty()) return result;
  const bool is_per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ||
                             (flags == 0 && current_call().per_thread_stream);
  *address = entry_point(is_per_thread ? symbol + "_ptsz" : symbol);
  return CU_GET_PROC_ADDRESS_SUCCESS;
}

void get_address(const char* function, void** address, int version, uint64_t flags,
                 CUdriverProcAddressQueryResult* result) {
  set_if_wanted(result, look_up(function, address, version, flags));
}

void get_address_or_refuse(const char* function, void** address, int version, uint64_t flags) {
  require(look_up(function, address, version, flags) == CU_GET_PROC_ADDRESS_SUCCESS,
          CUDA_ERROR_NOT_FOUND);
}

void get_newest_address(const char* function, void** address, uint64_t flags,
                        CUdriverProcAddressQueryResult* result) {
  get_address(function, address, kApiVersion, flags, result);
}

/// Only NVIDIA's own code asks for the driver's undocumented tables.
void refuse_private_table() {
  Dl_info caller{};
  const char* path = ::dladdr(current_caller(), &caller) != 0 ? caller.dli_fname : "the program";
  const std::string_view name = ::basename(path);
  const auto is = [&](auto... prefixes) { return (name.starts_with(prefixes) || ...); };
  if (is("libnvrtc", "libnvJitLink", "libnvvm", "libnvfatbin", "ptxas", "nvlink")) {
    refuse(CUDA_ERROR_NOT_SUPPORTED);  // The compilers carry on without.
  }
  if (is("libcudnn", "libcufft", "libcurand", "libcusolver", "libcusparse", "libcutensor",
         "libcublas", "libcupti", "libcufile", "libnccl", "libnpp", "libnvjpeg", "libnvinfer")) {
    fail<Unsupported>("{} is a closed library that needs a real GPU, so it cannot run here", name);
  }
  fail<Unsupported>(
      "{} has the CUDA runtime linked in and its symbols stripped, so Warpglass cannot enter it. "
      "Do not strip it, or link it with nvcc -cudart shared",
      name);
}

const Bindings kBindings{
    bind<get_address, Needs::Nothing>(API(cuGetProcAddress), API(cudaGetDriverEntryPointByVersion)),
    bind<get_address_or_refuse, Needs::Nothing>("cuGetProcAddress"),
    bind<get_newest_address, Needs::Nothing>("cudaGetDriverEntryPoint"),
    bind<refuse_private_table, Needs::Nothing>(API(cuGetExportTable), API(cudaGetExportTable)),
};

}  // namespace
}  // namespace warpglass::api
