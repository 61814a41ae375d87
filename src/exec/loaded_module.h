#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "exec/kernel.h"
#include "exec/memory.h"
#include "ptx/module.h"

namespace warpglass::exec {

/// A module whose variables have their place in device memory. Any thread may use it.
class LoadedModule {
 public:
  /// Throws an Error if the variables do not fit. `memory` must outlive it, like `sibling`: another
  /// copy of the same program, whose managed variables this is to share.
  LoadedModule(ptx::Module program, Memory& memory, const LoadedModule* sibling = nullptr);
  /// A part of the program that `whole` was loaded from, whose variables it uses.
  LoadedModule(ptx::Module part, const LoadedModule& whole);
  ~LoadedModule();
  LoadedModule(const LoadedModule&) = delete;
  LoadedModule& operator=(const LoadedModule&) = delete;

  const ptx::Module& program() const { return program_; }
  std::vector<std::string> kernel_names() const;

  /// Decodes the kernel on first use. Null if there is none of that name.
  const Kernel* find_kernel(std::string_view name) const;

  /// The storage of a global, constant or managed variable, or null.
  AllocationRef find_variable(std::string_view name) const;
  AllocationRef storage_of(ptx::VariableId variable) const { return storage_[variable]; }
  /// Gives every variable its first value again, at the same address.
  void reset_variables() const;

 private:
  void index_kernels();
  bool owns(ptx::VariableId variable) const;
  void initialise(ptx::VariableId variable) const;
  void free_variables();

  ptx::Module program_;
  Memory& memory_;
  const LoadedModule* sibling_ = nullptr;
  bool is_part_ = false;
  std::vector<AllocationRef> storage_;
  std::unordered_map<std::string_view, ptx::FunctionId> kernel_ids_;
  std::unordered_map<std::string_view, ptx::VariableId> variable_ids_;

  mutable std::mutex mutex_;
  mutable std::unordered_map<ptx::FunctionId, std::unique_ptr<Kernel>> kernels_;
};

}  // namespace warpglass::exec
