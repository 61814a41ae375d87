#pragma once

#include <map>

#include "api/cuda/context.h"

namespace warpglass::api {

struct Library;

/// Serves as a CUfunction, a CUkernel and a cudaKernel_t.
struct KernelHandle {
  Library* library;
  std::string name;
};

/// Serves as a CUmodule and a CUlibrary, and stands for each fat binary that a program registers.
struct Library {
  const void* registered_image = nullptr;  ///< Read only when one of its kernels is needed.
  bool is_module = false;                  ///< A CUmodule belongs to the context that loaded it.
  bool has_managed_variables = false;
  std::map<std::string, KernelHandle*> kernels;

  /// The copy that was loaded first, which holds the managed variables, and its context or 0.
  std::shared_ptr<device::Module> loaded;
  uint64_t context = 0;
  std::map<uint64_t, std::shared_ptr<device::Module>> copies;  ///< For other contexts.
  std::exception_ptr load_failure;

  ~Library();
  /// For the current context.
  device::Module& module();
  /// Loads nothing, and so does not check that the kernel exists.
  KernelHandle* handle_of(const std::string& name);
};

using Libraries = Registry<Library>;

/// From a KernelHandle, or from the host function that a kernel was registered under.
KernelHandle& kernel_of(const void* handle);
device::Function& function_of(const void* handle);

/// Leaves nothing of a context in any library, so that variables start afresh.
void unload_modules_of(const Context& context);

}  // namespace warpglass::api
