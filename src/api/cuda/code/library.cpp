#include "api/cuda/code/library.h"

#include <unistd.h>

#include "api/cuda/code/image.h"
#include "api/cuda/code/jit_options.h"
#include "api/cuda/code/registration.h"
#include "api/cuda/code/validate.h"
#include "api/entry/binding.h"
#include "api/system.h"
#include "ptx/parse.h"
#include "support/files.h"

namespace warpglass::api {
namespace {

using Kernels = Registry<KernelHandle>;

std::shared_ptr<device::Module> load(const void* image, const JitOptions& options) {
  device::Code code = code_in(image);
  if (!code.cubin) options.apply_to(code.options);
  auto module = std::make_shared<device::Module>(the_device(), std::move(code), !is_text(image));
  if (!is_text(image)) return module;
  check_resources(module->loaded().program());
  if (const std::string name = find_undefined(module->loaded().program()); !name.empty())
    fail("{} is used but not defined", name);
  return module;
}

/// Turns the exception of a failed load into the call's status. Malformed code is the program's
/// fault, unless nvcc itself wrote it: that can only be beyond Warpglass.
[[noreturn]] void refuse_load(const std::exception_ptr& failure, bool is_from_nvcc,
                              const JitOptions& options) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    options.log_error(error.what());
    const std::string message = fmt::format("cannot load a module: {}", error.what());
    if (const auto* refused = dynamic_cast<const RefusedCode*>(&error))
      refuse(refused->status, message);
    const bool is_unsupported = dynamic_cast<const Unsupported*>(&error) != nullptr;
    if (!is_unsupported && !is_from_nvcc) refuse(CUDA_ERROR_INVALID_PTX, message);
    the_session().report_problem(device::Outcome::Unsupported,
                                 is_unsupported ? error.what() : message);
    refuse(is_unsupported ? CUDA_ERROR_NO_BINARY_FOR_GPU : CUDA_ERROR_INVALID_PTX);
  }
}

void create(Library** library, const void* image, const JitOptions& options, bool is_module) {
  require(library != nullptr && image != nullptr);
  auto made = std::make_shared<Library>();
  try {
    made->loaded = load(image, options);
  } catch (const Error&) {
    refuse_load(std::current_exception(), false, options);
  }
  made->is_module = is_module;
  if (is_module) made->context = current_context().id;
  *library = Libraries::add(std::move(made));
}

std::string read_image(const char* path) {
  require(::access(&at(path), R_OK) == 0, CUDA_ERROR_FILE_NOT_FOUND);
  return read_file(path, ptx::kMaxModuleSize);
}

void load_with_options(Library** module, const void* image, unsigned count, CUjit_option* names,
                       void** values) {
  create(module, image, JitOptions(count, names, values), true);
}

void load_data(Library** module, const void* image) { create(module, image, {}, true); }
void load_file(Library** module, const char* path) { load_data(module, read_image(path).c_str()); }

/// The options of a library only say what the driver need not copy.
void load_library(Library** library, const void* image, CUjit_option* names, void** values,
                  unsigned count, CUlibraryOption* own_names, void** /*own_values*/,
                  unsigned own_count) {
  for (unsigned i = 0; i < own_count; ++i) require((&at(own_names))[i] < CU_LIBRARY_NUM_OPTIONS);
  create(library, image, JitOptions(count, names, values), false);
}

void load_library_file(Library** library, const char* path, CUjit_option* names, void** values,
                       unsigned count, CUlibraryOption* own_names, void** own_values,
                       unsigned own_count) {
  load_library(library, read_image(path).c_str(), names, values, count, own_names, own_values,
               own_count);
}

void unload_module(Library* module) {
  require(Libraries::get(module).is_module, CUDA_ERROR_NOT_PERMITTED);
  Libraries::remove(module);
}

void unload_library(Library* library) {
  require(!Libraries::get(library).is_module, CUDA_ERROR_INVALID_HANDLE);
  Libraries::remove(library);
}

void get_kernel(KernelHandle** kernel, Library* handle, const char* name) {
  Library& library = Libraries::get(handle);
  require(library.module().find_function(&at(name)) != nullptr, CUDA_ERROR_NOT_FOUND);
  at(kernel) = library.handle_of(name);
}

void count_kernels(unsigned* count, Library* library) {
  at(count) = Libraries::get(library).module().kernel_names().size();
}

void list_kernels(KernelHandle** kernels, unsigned count, Library* library) {
  const auto names = Libraries::get(library).module().kernel_names();
  for (size_t i = 0; i < std::min<size_t>(count, names.size()); ++i) {
    (&at(kernels))[i] = library->handle_of(names[i]);
  }
}

void get_variable(CUdeviceptr* address, size_t* bytes, Library* library, const char* name) {
  require(address != nullptr || bytes != nullptr);
  const auto variable = Libraries::get(library).module().loaded().find_variable(&at(name));
  require(variable != nullptr, CUDA_ERROR_NOT_FOUND);
  set_if_wanted(address, variable->address);
  set_if_wanted(bytes, variable->size);
}

void get_managed(CUdeviceptr* address, size_t* bytes, Library* library, const char* name) {
  const auto variable = Libraries::get(library).module().loaded().find_variable(&at(name));
  require(variable != nullptr && variable->kind == exec::MemoryKind::Managed, CUDA_ERROR_NOT_FOUND);
  get_variable(address, bytes, library, name);
}

void get_module(Library** module, Library* library) { at(module) = &Libraries::get(library); }
void get_library(Library** library, const void* kernel) { at(library) = kernel_of(kernel).library; }
void get_handle(KernelHandle** handle, const void* kernel) { at(handle) = &kernel_of(kernel); }

void get_by_symbol(KernelHandle** handle, const void* symbol) {
  require(Kernels::contains(symbol) || find_registered_kernel(symbol) != nullptr,
          cudaErrorInvalidDeviceFunction);
  get_handle(handle, symbol);
}

void get_loading_mode(CUmoduleLoadingMode* mode) { at(mode) = CU_MODULE_LAZY_LOADING; }

const Bindings kBindings{
    bind<load_data>(API(cuModuleLoadData), API(cuModuleLoadFatBinary)),
    bind<load_with_options>(API(cuModuleLoadDataEx)),
    bind<load_library, Needs::Driver>(API(cuLibraryLoadData), API(cudaLibraryLoadData)),
    bind<load_file>(API(cuModuleLoad)),
    bind<load_library_file, Needs::Driver>(API(cuLibraryLoadFromFile),
                                           API(cudaLibraryLoadFromFile)),
    bind<unload_module, Needs::Driver>(API(cuModuleUnload)),
    bind<unload_library, Needs::Driver>(API(cuLibraryUnload), API(cudaLibraryUnload)),
    bind<get_kernel, Needs::Driver>(API(cuModuleGetFunction), API(cuLibraryGetKernel),
                                    API(cudaLibraryGetKernel)),
    bind<count_kernels, Needs::Driver>(API(cuModuleGetFunctionCount), API(cuLibraryGetKernelCount),
                                       API(cudaLibraryGetKernelCount)),
    bind<list_kernels, Needs::Driver>(API(cuModuleEnumerateFunctions),
                                      API(cuLibraryEnumerateKernels),
                                      API(cudaLibraryEnumerateKernels)),
    bind<get_variable, Needs::Driver>(API(cuModuleGetGlobal), API(cuLibraryGetGlobal),
                                      API(cudaLibraryGetGlobal)),
    bind<get_managed, Needs::Driver>(API(cuLibraryGetManaged), API(cudaLibraryGetManaged)),
    bind<get_module, Needs::Driver>(API(cuLibraryGetModule)),
    bind<get_library, Needs::Driver>(API(cuFuncGetModule), API(cuKernelGetLibrary)),
    bind<get_handle, Needs::Nothing>(API(cuKernelGetFunction)),
    bind<get_by_symbol>(API(cudaGetKernel), API(cudaGetFuncBySymbol)),
    bind<get_by_symbol, Needs::Nothing>("__cudaGetKernel"),
    bind<get_loading_mode, Needs::Nothing>(API(cuModuleGetLoadingMode)),
};

}  // namespace

Library::~Library() {
  for (const auto& [name, handle] : kernels) Kernels::remove(handle);
}

device::Module& Library::module() {
  if (loaded == nullptr && !load_failure) {
    try {
      loaded = load(registered_image, {});
    } catch (const Error&) {
      load_failure = std::current_exception();
    }
  }
  if (load_failure) refuse_load(load_failure, true, {});
  const uint64_t current = current_context().id;
  if (context == 0 && !copies.contains(current) && &loaded->device() == &the_device())
    context = current;
  if (is_module || context == current) return *loaded;
  std::shared_ptr<device::Module>& copy = copies[current];
  if (copy == nullptr) copy = std::make_shared<device::Module>(the_device(), loaded);
  return *copy;
}

void unload_modules_of(const Context& context) {
  std::erase_if(Libraries::all(), [&](const auto& entry) {
    return entry.second->is_module && entry.second->context == context.id;
  });
  for (const auto& [handle, library] : Libraries::all()) {
    library->copies.erase(context.id);
    if (library->context != context.id) continue;
    // The host holds pointers to managed variables, so these must stay where they are.
    library->loaded->reset();
    library->context = 0;
  }
}

KernelHandle* Library::handle_of(const std::string& name) {
  KernelHandle*& handle = kernels[name];
  if (handle == nullptr) handle = Kernels::create(this, name);
  return handle;
}

KernelHandle& kernel_of(const void* handle) {
  if (Kernels::contains(handle)) return Kernels::get(handle);
  require(handle != nullptr, status_for(CUDA_ERROR_INVALID_HANDLE, cudaErrorInvalidDeviceFunction));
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
