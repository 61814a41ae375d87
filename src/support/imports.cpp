#include "support/imports.h"

#include <map>
#include <span>

#include "support/among.h"

namespace warpglass {

std::vector<Import> imports_of(uint64_t base, const Elf64_Dyn* dynamic) {
  std::map<Elf64_Sxword, uint64_t> tags;
  for (; dynamic->d_tag != DT_NULL; ++dynamic) tags[dynamic->d_tag] = dynamic->d_un.d_val;
  // The linker has not made the addresses absolute in a section that is read-only.
  if (tags[DT_SYMTAB] < base) return {};
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(tags[DT_SYMTAB]);
  const auto* names = reinterpret_cast<const char*>(tags[DT_STRTAB]);
  std::vector<Import> imports;
  for (const auto& [table, size] :
       {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    for (const Elf64_Rela& relocation : std::span(reinterpret_cast<const Elf64_Rela*>(tags[table]),
                                                  tags[size] / sizeof(Elf64_Rela))) {
      const auto type = static_cast<int>(ELF64_R_TYPE(relocation.r_info));
      if (!is_among(type, R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT)) continue;
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      imports.push_back({base + relocation.r_offset, names + symbol.st_name, symbol.st_value != 0});
    }
  }
  return imports;
}

}  // namespace warpglass
