// What the code that nvcc generates calls before main, to tell the runtime about its kernels.

#include "api/cuda/code/registration.h"

#include <unordered_map>

#include "api/cuda/code/library.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

struct Symbol {
  Library* library;
  const char* name;
};

struct Registered {
  /// A kernel that several files instantiate has one host function but is in each file's module.
  std::unordered_multimap<const void*, Symbol> by_host_address;
  std::unordered_multimap<const Library*, const void*> addresses;
  std::unordered_multimap<const Library*, std::pair<void**, const char*>> managed_pointers;
};

Registered& registered() {
  static auto& tables = *new Registered;
  return tables;
}

const Symbol* find_symbol(const void* host_address) {
  const auto found = registered().by_host_address.find(host_address);
  return found != registered().by_host_address.end() ? &found->second : nullptr;
}

Library* register_fat_binary(const void* wrapper) {
  const std::lock_guard lock(the_system().mutex());
  Library* library = Libraries::create();
  library->registered_image = wrapper;
  return library;
}

void register_symbol(Library* library, const void* host_address, void* /*unused*/,
                     const char* name) {
  registered().by_host_address.emplace(host_address, Symbol{library, name});
  registered().addresses.emplace(library, host_address);
}

void register_managed(Library* library, void** host_pointer, void* /*unused*/, const char* name) {
  library->has_managed_variables = true;
  registered().managed_pointers.emplace(library, std::pair(host_pointer, name));
}

/// Host code reaches a managed variable through a pointer, which must be set before main.
void finish_registration(Library* library) {
  for (auto [entry, end] = registered().managed_pointers.equal_range(library); entry != end;
       ++entry) {
    const auto& [host_pointer, name] = entry->second;
    if (const auto variable = library->module().loaded().find_variable(name)) {
      *host_pointer = variable->host;
      register_symbol(library, variable->host, nullptr, name);
    }
  }
  registered().managed_pointers.erase(library);
}

char initialise_module(void* /*library*/) { return 1; }

void unregister_fat_binary(Library* library) {
  Registered& tables = registered();
  for (auto [address, end] = tables.addresses.equal_range(library); address != end; ++address) {
    auto [symbol, last] = tables.by_host_address.equal_range(address->second);
    while (symbol != last) {
      symbol = symbol->second.library == library ? tables.by_host_address.erase(symbol)
                                                 : std::next(symbol);
    }
  }
  tables.addresses.erase(library);
  // Destructors that run later may still read a managed variable.
  if (!library->has_managed_variables) Libraries::remove(library);
}

void get_symbol_address(CUdeviceptr* address, const void* symbol) {
  at(address) = variable_of(symbol)->address;
}

void get_symbol_size(size_t* size, const void* symbol) { at(size) = variable_of(symbol)->size; }

const Bindings kBindings{
    bind_unguarded(register_fat_binary, "__cudaRegisterFatBinary"),
    bind<register_symbol, Needs::Nothing>("__cudaRegisterFunction", "__cudaRegisterVar"),
    bind<register_managed, Needs::Nothing>("__cudaRegisterManagedVar"),
    bind<finish_registration, Needs::Nothing>("__cudaRegisterFatBinaryEnd"),
    bind_unguarded(initialise_module, "__cudaInitModule"),
    bind<unregister_fat_binary, Needs::Nothing>("__cudaUnregisterFatBinary"),
    bind<get_symbol_address>(API(cudaGetSymbolAddress)),
    bind<get_symbol_size>(API(cudaGetSymbolSize)),
};

}  // namespace

KernelHandle* find_registered_kernel(const void* host_function) {
  const Symbol* symbol = find_symbol(host_function);
  return symbol != nullptr ? symbol->library->handle_of(symbol->name) : nullptr;
}

exec::AllocationRef variable_of(const void* host_address) {
  const Symbol* symbol = find_symbol(host_address);
  require(symbol != nullptr, cudaErrorInvalidSymbol);
  auto variable = symbol->library->module().loaded().find_variable(symbol->name);
  require(variable != nullptr, cudaErrorInvalidSymbol);
  return variable;
}

}  // namespace warpglass::api
