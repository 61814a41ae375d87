#include "ptx/cubin.h"

#include <algorithm>

#include "support/elf.h"

namespace warpglass::ptx {
namespace {

constexpr unsigned kFirstAbiWithNotes = 8;
constexpr uint32_t kOldArchitectureFlag = 0x800;
constexpr uint8_t kEntryFlag = 0x10;  ///< In a symbol's `st_other`.
constexpr std::string_view kKernelInformation = ".nv.info.";
/// A kernel that does nothing sets its stack pointer and exits.
constexpr uint32_t kEarliestExit = 0x10;

enum Attribute : uint8_t {
  MaxThreads = 0x05,
  ArchitectureSpecific = 0x09,  ///< In .nv.compat.
  ParameterBytes = 0x19,
  ExitOffsets = 0x1c,
  RegisterCount = 0x2f,
};

template <class Part>
Part required(const std::optional<Part>& part) {
  if (!part) fail("the program's device code is damaged: a part of a cubin lies beyond its end");
  return *part;
}

/// Calls `visit(attribute, value, payload)`. An attribute has a short value or a payload.
void for_each_attribute(ByteSpan section, auto visit) {
  struct Header {
    uint8_t format;
    uint8_t attribute;
    uint16_t value;
  };
  constexpr uint8_t kHasPayload = 4;
  for (size_t offset = 0; offset < section.size();) {
    const auto header = read_record<Header>(section, offset);
    const ByteSpan payload =
        slice(section, offset + sizeof header, header.format == kHasPayload ? header.value : 0);
    visit(header.attribute, header.value, payload);
    offset += sizeof header + payload.size();
  }
}

ByteSpan description_of(ByteSpan note) {
  const auto header = read_record<Elf64_Nhdr>(note);
  return slice(note, sizeof header + (uint64_t{header.n_namesz} + 3) / 4 * 4, header.n_descsz);
}

void read_kernel(ByteSpan section, Cubin::Kernel& kernel) {
  for_each_attribute(section, [&](uint8_t attribute, uint16_t value, ByteSpan payload) {
    if (attribute == ParameterBytes) kernel.parameter_bytes = value;
    if (attribute == ExitOffsets && payload.size() == sizeof(uint32_t))
      kernel.is_empty = read_record<uint32_t>(payload) <= kEarliestExit;
    if (attribute == MaxThreads) {
      const auto [x, y, z] = read_record<std::array<uint32_t, 3>>(payload);
      kernel.max_threads = x * y * z;
    }
  });
}

class Reader {
 public:
  explicit Reader(ByteSpan bytes) : object_(bytes) {
    required(object_.contents(required(object_.section(object_.header().e_shstrndx))));
    for (size_t index = 0; const auto section = object_.section(index); ++index)
      sections_.emplace(object_.name_of(*section), *section);
  }

  Cubin read() {
    read_target();
    // The note ends with the assembler's command line.
    if (const ByteSpan note = named(".note.nv.tkinfo"); !note.empty())
      cubin_.options = read_assembler_options(text_of(description_of(note)));
    if (sections_.contains(".symtab")) read_kernels();
    return std::move(cubin_);
  }

 private:
  /// Empty if there is no such section.
  ByteSpan named(std::string_view name) const {
    const auto found = sections_.find(name);
    return found != sections_.end() ? required(object_.contents(found->second)) : ByteSpan();
  }

  void read_target() {
    const uint32_t flags = object_.header().e_flags;
    Target& target = cubin_.target;
    if (object_.header().e_ident[EI_ABIVERSION] < kFirstAbiWithNotes) {
      target.capability = flags & 0xff;
      cubin_.source_capability = flags >> 16 & 0xff;
      if ((flags & kOldArchitectureFlag) != 0) target.features = Target::Features::Architecture;
      return;
    }
    cubin_.source_capability = target.capability = flags >> 8 & 0xff;
    if (const ByteSpan note = named(".note.nv.cuinfo"); !note.empty())
      cubin_.source_capability = read_record<uint16_t>(description_of(note), sizeof(uint16_t));
    for_each_attribute(named(".nv.compat"), [&](uint8_t attribute, uint16_t value, ByteSpan) {
      if (attribute == ArchitectureSpecific && value != 0)
        target.features = Target::Features::Architecture;
    });
  }

  void read_kernels() {
    const elf::SymbolTable symbols = object_.symbols(SHT_SYMTAB);
    for_each_attribute(named(".nv.info"), [&](uint8_t attribute, uint16_t, ByteSpan payload) {
      if (attribute != RegisterCount) return;
      const auto [index, registers] = read_record<std::array<uint32_t, 2>>(payload);
      const Elf64_Sym symbol = required(symbols.at(index));
      if ((symbol.st_other & kEntryFlag) == 0) return;
      const std::string name(symbols.name_of(symbol));
      Cubin::Kernel& kernel = cubin_.kernels[name] = {.registers = registers};
      read_kernel(named(std::string(kKernelInformation) + name), kernel);
    });
  }

  elf::Object object_;
  std::map<std::string_view, Elf64_Shdr> sections_;
  Cubin cubin_;
};

}  // namespace

bool is_cubin(const void* start) {
  return std::strncmp(static_cast<const char*>(start), ELFMAG, SELFMAG) == 0;
}

ByteSpan cubin_at(const void* start) {
  const auto header = read_header<Elf64_Ehdr>(start);
  const uint64_t end = std::max(header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize,
                                header.e_phoff + uint64_t{header.e_phnum} * header.e_phentsize);
  return {static_cast<const std::byte*>(start), end};
}

Cubin read_cubin(ByteSpan bytes) { return Reader(bytes).read(); }

}  // namespace warpglass::ptx
