#pragma once

#include <elf.h>

#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

// The one reader of ELF, for the host's programs and for cubins. It checks every offset. It neither
// allocates nor throws, and needs no C++ library, so that the preloaded library can use it.

namespace warpglass::elf {

using ByteSpan = std::span<const std::byte>;

inline std::optional<ByteSpan> part_of(ByteSpan bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) return std::nullopt;
  return bytes.subspan(offset, size);
}

/// It is copied, since a cubin may lie at any alignment.
template <class Entry>
std::optional<Entry> entry_of(ByteSpan table, size_t index) {
  if (index >= table.size() / sizeof(Entry)) return std::nullopt;
  Entry entry;
  std::memcpy(&entry, &table[index * sizeof entry], sizeof entry);
  return entry;
}

/// Empty if the offset lies beyond the table.
inline std::string_view string_at(ByteSpan table, uint64_t offset) {
  if (offset >= table.size()) return {};
  const auto* start = reinterpret_cast<const char*>(&table[offset]);
  return {start, ::strnlen(start, table.size() - offset)};
}

struct SymbolTable {
  ByteSpan entries;
  ByteSpan names;
  uint64_t address = 0;  ///< Where the entries are loaded, from the object's base.

  std::optional<Elf64_Sym> at(size_t index) const { return entry_of<Elf64_Sym>(entries, index); }
  std::string_view name_of(const Elf64_Sym& symbol) const {
    return string_at(names, symbol.st_name);
  }
};

/// A view of a 64-bit object. Bytes that are none, or whose table is cut short, have no sections.
class Object {
 public:
  explicit Object(ByteSpan bytes) : bytes_(bytes) {
    const auto header = entry_of<Elf64_Ehdr>(bytes, 0);
    if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return;
    header_ = *header;
    sections_ =
        part_of(bytes, header_.e_shoff, header_.e_shnum * sizeof(Elf64_Shdr)).value_or(ByteSpan());
  }

  const Elf64_Ehdr& header() const { return header_; }

  std::optional<Elf64_Shdr> section(size_t index) const {
    return entry_of<Elf64_Shdr>(sections_, index);
  }

  /// None if they lie beyond the object's end.
  std::optional<ByteSpan> contents(const Elf64_Shdr& section) const {
    return part_of(bytes_, section.sh_offset, section.sh_size);
  }

  std::string_view name_of(const Elf64_Shdr& section) const {
    return string_at(strings(header_.e_shstrndx), section.sh_name);
  }

  /// The table of type SHT_SYMTAB or SHT_DYNSYM. Empty if there is none.
  SymbolTable symbols(Elf64_Word type) const {
    for (size_t index = 0; const auto table = section(index); ++index) {
      if (table->sh_type == type)
        return {contents(*table).value_or(ByteSpan()), strings(table->sh_link), table->sh_addr};
    }
    return {};
  }

 private:
  ByteSpan strings(size_t index) const {
    const auto table = section(index);
    return table ? contents(*table).value_or(ByteSpan()) : ByteSpan();
  }

  ByteSpan bytes_;
  Elf64_Ehdr header_{};
  ByteSpan sections_;
};

}  // namespace warpglass::elf
