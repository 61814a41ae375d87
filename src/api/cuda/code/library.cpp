#include "api/cuda/code/library.h"

#include <unistd.h>

#include <cstring>

#include "api/cuda/code/image.h"
#include "api/cuda/code/jit_options.h"
#include "api/cuda/code/registration.h"
#include "api/entry/binding.h"
#include "api/system.h"
#include "ptx/fat_binary.h"
#include "ptx/parse.h"
#include "support/files.h"

namespace warpglass::api {
namespace {

using Kernels = Registry<KernelHandle>;

/// `blame` is the outcome if the code is malformed: what nvcc itself wrote can only be beyond
/// Warpglass, but a program may load bad text on purpose.
std::shared_ptr<device::Module> load(const void* image, device::Outcome blame,
                                     const JitOptions& options) {
  const auto complain = [&](device::Outcome outcome, const std::string& message) {
    options.log_error(message);
    the_session().report_problem(outcome, message);
  };
  try {
    return std::make_shared<device::Module>(the_device(), code_in(image));
  } catch (const Unsupported& error) {
    complain(device::Outcome::kUnsupported, error.what());
    refuse(CUDA_ERROR_NO_BINARY_FOR_GPU);
  } catch (const Error& error) {
    complain(blame, fmt::format("cannot load a module: {}", error.what()));
    refuse(CUDA_ERROR_INVALID_PTX);
  }
}

void load_with_options(Library** library, const void* image, unsigned count, CUjit_option* names,
                       void** values) {
  require(library != nullptr && image != nullptr);
  const JitOptions options(count, names, values);
  auto module = load(image, device::Outcome::kFailed, options);
  *library = Libraries::create();
  (*library)->loaded = std::move(module);
}

void load_data(Library** library, const void* image) {
  load_with_options(library, image, 0, nullptr, nullptr);
}

void load_library(Library** library, const void* image, CUjit_option* names, void** values,
                  unsigned count) {
  load_with_options(library, image, count, names, values);
}

void load_file(Library** library, const char* path) {
  require(::access(&at(path), R_OK) == 0, CUDA_ERROR_FILE_NOT_FOUND);
  load_data(library, read_file(path, ptx::kMaxModuleSize).c_str());
}

void unload(Library* library) { Libraries::remove(library); }

void get_kernel(KernelHandle** kernel, Library* handle, const char* name) {
  Library& library = Libraries::get(handle);
  require(library.module().find_function(&at(name)) != nullptr, CUDA_ERROR_NOT_FOUND);
  at(kernel) = library.handle_of(name);
}

void count_kernels(unsigned* count, Library* library) {
  at(count) = Libraries::get(library).module().loaded().kernel_names().size();
}

void list_kernels(KernelHandle** kernels, unsigned count, Library* library) {
  const auto names = Libraries::get(library).module().loaded().kernel_names();
  for (size_t i = 0; i < std::min<size_t>(count, names.size()); ++i) {
    (&at(kernels))[i] = library->handle_of(names[i]);
  }
}

void get_variable(CUdeviceptr* address, size_t* bytes, Library* library, const char* name) {
  const auto variable = Libraries::get(library).module().loaded().find_variable(&at(name));
  require(variable != nullptr, CUDA_ERROR_NOT_FOUND);
  set_if_wanted(address, variable->address);
  set_if_wanted(bytes, variable->size);
}

void get_module(Library** module, Library* library) { at(module) = &Libraries::get(library); }
void get_library(Library** library, const void* kernel) { at(library) = kernel_of(kernel).library; }
void get_handle(KernelHandle** handle, const void* kernel) { at(handle) = &kernel_of(kernel); }
void get_loading_mode(CUmoduleLoadingMode* mode) { at(mode) = CU_MODULE_LAZY_LOADING; }

using enum Needs;
const Bindings kBindings{
    bind<load_data>(API(cuModuleLoadData), API(cuModuleLoadFatBinary)),
    bind<load_with_options>(API(cuModuleLoadDataEx)),
    bind<load_library, kDriver>(API(cuLibraryLoadData), API(cudaLibraryLoadData)),
    bind<load_file>(API(cuModuleLoad)),
    bind<load_file, kDriver>(API(cuLibraryLoadFromFile), API(cudaLibraryLoadFromFile)),
    bind<unload, kDriver>(API(cuModuleUnload), API(cuLibraryUnload), API(cudaLibraryUnload)),
    bind<get_kernel, kDriver>(API(cuModuleGetFunction), API(cuLibraryGetKernel),
                              API(cudaLibraryGetKernel)),
    bind<count_kernels, kDriver>(API(cuModuleGetFunctionCount), API(cuLibraryGetKernelCount),
                                 API(cudaLibraryGetKernelCount)),
    bind<list_kernels, kDriver>(API(cuModuleEnumerateFunctions), API(cuLibraryEnumerateKernels),
                                API(cudaLibraryEnumerateKernels)),
    bind<get_variable, kDriver>(API(cuModuleGetGlobal), API(cuLibraryGetGlobal),
                                API(cuLibraryGetManaged), API(cudaLibraryGetGlobal),
                                API(cudaLibraryGetManaged)),
    bind<get_module, kDriver>(API(cuLibraryGetModule)),
    bind<get_library, kDriver>(API(cuFuncGetModule), API(cuKernelGetLibrary)),
    bind<get_handle, kNothing>(API(cuKernelGetFunction), API(cudaGetKernel),
                               API(cudaGetFuncBySymbol), "__cudaGetKernel"),
    bind<get_loading_mode, kNothing>(API(cuModuleGetLoadingMode)),
};

}  // namespace

Library::~Library() {
  for (const auto& [name, handle] : kernels) Kernels::remove(handle);
}

device::Module& Library::module() {
  require(load_status == 0, load_status);
  try {
    if (loaded == nullptr) loaded = load(registered_image, device::Outcome::kUnsupported, {});
  } catch (const Refusal& refusal) {
    load_status = refusal.status;
    throw;
  }
  return *loaded;
}

KernelHandle* Library::handle_of(const std::string& name) {
  KernelHandle*& handle = kernels[name];
  if (handle == nullptr) handle = Kernels::create(this, name);
  return handle;
}

KernelHandle& kernel_of(const void* handle) {
  if (Kernels::contains(handle)) return Kernels::get(handle);
  KernelHandle* registered = find_registered_kernel(handle);
  require(registered != nullptr, CUDA_ERROR_INVALID_HANDLE);
  return *registered;
}

device::Function& function_of(const void* handle) {
  const KernelHandle& kernel = kernel_of(handle);
  device::Function* function = kernel.library->module().find_function(kernel.name);
  require(function != nullptr, status_for(CUDA_ERROR_NOT_FOUND, cudaErrorInvalidDeviceFunction));
  return *function;
}

}  // namespace warpglass::api
