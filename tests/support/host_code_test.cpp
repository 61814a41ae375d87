// The test program reads its own executable.

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "support/elf.h"
#include "support/mapped_file.h"
#include "support/symboliser.h"

extern "C" int landmark() { return 1; }

namespace warpglass {
namespace {

constexpr const char* kExecutable = "/proc/self/exe";

uint64_t offset_of_landmark() {
  Dl_info info{};
  ::dladdr(reinterpret_cast<void*>(&landmark), &info);
  return reinterpret_cast<uintptr_t>(&landmark) - reinterpret_cast<uintptr_t>(info.dli_fbase);
}

TEST(Elf, FindsASymbolWhereTheLoaderPutIt) {
  const MappedFile file(kExecutable);
  const elf::SymbolTable table = elf::Object(file.bytes()).symbols(SHT_SYMTAB);
  uint64_t found = 0;
  for (size_t index = 0; const auto symbol = table.at(index); ++index) {
    if (table.name_of(*symbol) == "landmark") found = symbol->st_value;
  }
  EXPECT_EQ(found, offset_of_landmark());
}

TEST(Elf, FindsNoSectionInWhatIsMissingCutShortOrNoObject) {
  const MappedFile file(kExecutable);
  EXPECT_TRUE(elf::Object(file.bytes()).section(0));
  EXPECT_FALSE(elf::Object(file.bytes().first(file.bytes().size() / 2)).section(0));
  EXPECT_FALSE(elf::Object(file.bytes().subspan(1)).section(0));
  EXPECT_FALSE(elf::Object(MappedFile("no such file").bytes()).section(0));
}

TEST(Symboliser, NamesAFunction) {
  const uint64_t offset = offset_of_landmark();
  const auto places = symbolise(std::filesystem::read_symlink(kExecutable), {&offset, 1});
  EXPECT_EQ(places.at(offset).at(0).symbol, "landmark");
}

}  // namespace
}  // namespace warpglass
