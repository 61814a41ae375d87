// Takes over NVIDIA's code in a loaded object: a runtime that was linked in statically, or
// NVIDIA's own copy of a library that a search path led to ahead of Warpglass's.

#include <algorithm>
#include <string_view>
#include <vector>

#include "api/entry/entry_points.h"
#include "api/entry/libraries.h"
#include "api/loader/listeners.h"
#include "api/loader/patch.h"
#include "api/preload/hooks.h"
#include "api/system.h"
#include "support/elf.h"
#include "support/error.h"
#include "support/mapped_file.h"

namespace warpglass::api {
namespace {

struct Symbol {
  std::string_view name;
  uintptr_t address;
  size_t size;
  const Elf64_Sym* loaded;  ///< Its entry in memory, if it is exported.
};

std::vector<Symbol> defined_functions(const MappedFile& file, Elf64_Word table_type,
                                      uintptr_t base) {
  const elf::SymbolTable table = elf::Object(file.bytes()).symbols(table_type);
  const auto* loaded = reinterpret_cast<const Elf64_Sym*>(base + table.address);
  std::vector<Symbol> functions;
  for (size_t index = 0; const auto symbol = table.at(index); ++index) {
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF) continue;
    functions.push_back(
        {table.name_of(*symbol), base + symbol->st_value, symbol->st_size, loaded + index});
  }
  return functions;
}

/// CUDA 13 dropped the suffix from these and changed the signatures of others.
int toolkit_major(const std::vector<Symbol>& functions) {
  const bool is_12 = std::ranges::any_of(functions, [](const Symbol& function) {
    return function.name == "cudaGetDeviceProperties_v2" || function.name == "cudaThreadExit";
  });
  return is_12 ? kPreviousToolkit : kCurrentToolkit;
}

void replace(const std::vector<Symbol>& functions, const auto& is_replaced) {
  const int major = toolkit_major(functions);
  std::vector<Redirection> redirections;
  for (const auto& [name, address, size, loaded] : functions) {
    if (is_replaced(name)) redirections.push_back({address, size, entry_point(name, major)});
  }
  redirect_functions(redirections);
}

void listen_in(const std::vector<Symbol>& functions, uintptr_t base) {
  const auto find = [&](std::string_view name) {
    const auto found = std::ranges::find(functions, name, &Symbol::name);
    return found != functions.end() ? reinterpret_cast<void*>(found->address) : nullptr;
  };
  for (const Symbol& function : functions) {
    if (const void* wrapper = listener_for(function.name, find))
      wrap_export(*function.loaded, base, wrapper);
  }
}

void adopt(const char* path, uintptr_t base) {
  const MappedFile file(path);
  const std::string_view name = ::basename(path);
  if (name.starts_with("libnvrtc") || name.starts_with("libnvJitLink")) {
    listen_in(defined_functions(file, SHT_DYNSYM, base), base);
  } else if (name.starts_with("libcudart")) {
    replace(defined_functions(file, SHT_DYNSYM, base), is_runtime_function);
  } else if (const std::string_view prefix = library_prefix_of(name); !prefix.empty()) {
    replace(defined_functions(file, SHT_DYNSYM, base),
            [&](std::string_view function) { return function.starts_with(prefix); });
  } else {
    replace(defined_functions(file, SHT_SYMTAB, base), is_runtime_function);
  }
}

}  // namespace
}  // namespace warpglass::api

void warpglass_adopt_object(const char* path, uintptr_t base) {
  using namespace warpglass;
  try {
    api::adopt(path, base);
  } catch (const std::exception& error) {
    api::the_session().report_problem(device::Outcome::Unsupported, error.what());
  }
}
