#pragma once

#include <elf.h>

#include <cstdint>
#include <string_view>
#include <vector>

namespace warpglass {

/// A word of a loaded object in which the dynamic linker puts a symbol's address.
struct Import {
  uint64_t slot;
  std::string_view name;
  /// The object has the symbol too, or a stub that stands for its address in the whole process.
  bool has_own_address;
};

/// Of the object that is loaded at `base` and has this dynamic section.
std::vector<Import> imports_of(uint64_t base, const Elf64_Dyn* dynamic);

}  // namespace warpglass
