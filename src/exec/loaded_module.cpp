#include "exec/loaded_module.h"

#include <cstring>

#include "exec/address_map.h"
#include "exec/function_address.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::exec {

LoadedModule::LoadedModule(ptx::Module program, Memory& memory, const LoadedModule* sibling)
    : program_(std::move(program)),
      memory_(memory),
      sibling_(sibling),
      storage_(program_.variables.size()) {
  index_kernels();
  for (ptx::VariableId id = 0; id < storage_.size(); ++id) {
    const ptx::Variable& variable = program_.variables[id];
    const bool is_constant = variable.space == ptx::Space::Const;
    if (!variable.is_defined || (variable.space != ptx::Space::Global && !is_constant)) continue;
    variable_ids_.emplace(variable.name, id);
    if (sibling != nullptr && variable.is_managed) {
      storage_[id] = sibling->storage_[id];
      continue;
    }
    storage_[id] = memory_.allocate(Bytes(variable.bytes),
                                    variable.is_managed ? MemoryKind::Managed : MemoryKind::Device,
                                    "variable " + demangle(variable.name), is_constant);
    if (!storage_[id]) {
      free_variables();
      fail("variable {} ({}) does not fit in device memory", demangle(variable.name),
           format_bytes(Bytes(variable.bytes)));
    }
  }
  for (ptx::VariableId id = 0; id < storage_.size(); ++id) {
    if (owns(id)) initialise(id);
  }
}

LoadedModule::LoadedModule(ptx::Module part, const LoadedModule& whole)
    : program_(std::move(part)), memory_(whole.memory_), is_part_(true) {
  index_kernels();
  for (const ptx::Variable& variable : program_.variables) {
    const bool is_stored =
        variable.space == ptx::Space::Global || variable.space == ptx::Space::Const;
    storage_.push_back(is_stored ? whole.find_variable(variable.name) : nullptr);
  }
}

LoadedModule::~LoadedModule() { free_variables(); }

void LoadedModule::index_kernels() {
  for (ptx::FunctionId id = 0; id < program_.functions.size(); ++id) {
    const ptx::Function& function = program_.functions[id];
    if (function.is_kernel && function.is_defined) kernel_ids_.emplace(function.name, id);
  }
}

bool LoadedModule::owns(ptx::VariableId variable) const {
  return storage_[variable] && !is_part_ &&
         (sibling_ == nullptr || !program_.variables[variable].is_managed);
}

void LoadedModule::free_variables() {
  for (ptx::VariableId id = 0; id < storage_.size(); ++id) {
    if (owns(id)) memory_.free(storage_[id]->address);
  }
}

void LoadedModule::reset_variables() const {
  for (ptx::VariableId id = 0; id < storage_.size(); ++id) {
    if (!owns(id)) continue;
    std::memset(storage_[id]->host, 0, program_.variables[id].bytes);
    initialise(id);
  }
}

void LoadedModule::initialise(ptx::VariableId id) const {
  const ptx::Variable& variable = program_.variables[id];
  std::byte* const host = storage_[id]->host;
  std::ranges::copy(variable.initial, host);
  for (const ptx::Relocation& relocation : variable.relocations) {
    const ptx::Operand& target = relocation.target;
    uint64_t address = 0;
    if (target.is(ptx::Operand::Kind::Function)) {
      address = function_address(program_, target.index);
    } else if (storage_[target.index]) {
      address = storage_[target.index]->address + target.value;
    }
    address >>= 8 * relocation.first_byte;
    std::memcpy(host + relocation.offset, &address, relocation.bytes);
  }
}

std::vector<std::string> LoadedModule::kernel_names() const {
  std::vector<std::string> names;
  for (const ptx::Function& function : program_.functions) {
    if (function.is_kernel && function.is_defined) names.push_back(function.name);
  }
  return names;
}

const Kernel* LoadedModule::find_kernel(std::string_view name) const {
  const auto found = kernel_ids_.find(name);
  if (found == kernel_ids_.end()) return nullptr;
  const std::lock_guard lock(mutex_);
  std::unique_ptr<Kernel>& kernel = kernels_[found->second];
  if (!kernel) kernel = std::make_unique<Kernel>(*this, found->second);
  return kernel.get();
}

AllocationRef LoadedModule::find_variable(std::string_view name) const {
  const auto found = variable_ids_.find(name);
  return found == variable_ids_.end() ? nullptr : storage_[found->second];
}

}  // namespace warpglass::exec
