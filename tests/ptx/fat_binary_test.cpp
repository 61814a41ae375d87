// The containers that the build makes of sample.cu.

#include "ptx/fat_binary.h"

#include <gmock/gmock.h>

#include <random>

#include "ptx/cubin.h"
#include "support/files.h"

namespace warpglass::ptx {
namespace {

using testing::HasSubstr;

std::string sample(const std::string& name) { return read_file(WARPGLASS_SAMPLES + name, kMiB); }

Image image_in(const std::string& bytes, Image::Kind kind) {
  const std::vector<Image> images = read_fat_binary(bytes_of(bytes));
  EXPECT_EQ(std::ranges::count(images, kind, &Image::kind), 1);
  return images.at(std::ranges::find(images, kind, &Image::kind) - images.begin());
}

TEST(FatBinary, GivesTheSamePtxHoweverItIsCompressed) {
  const std::string plain = sample("none.fatbin");
  const std::string text = image_in(plain, Image::Kind::Ptx).contents();
  EXPECT_THAT(text, HasSubstr(".entry reduce("));
  for (const auto& [name, compression] : {std::pair{"speed.fatbin", Image::Compression::Lz4},
                                          {"size.fatbin", Image::Compression::Zstd}}) {
    const std::string bytes = sample(name);
    const Image image = image_in(bytes, Image::Kind::Ptx);
    EXPECT_EQ(image.compression, compression);
    EXPECT_EQ(image.target.name(), "90");
    EXPECT_EQ(image.contents(), text);
    EXPECT_EQ(read_cubin(bytes_of(image_in(bytes, Image::Kind::Cubin).contents())).kernels.size(),
              2);
  }
}

TEST(FatBinary, IsMeasuredAndToldFromACubinByItsHeader) {
  const std::string fat = sample("size.fatbin");
  const std::string cubin = sample("sample.cubin");
  EXPECT_TRUE(is_fat_binary(fat.data()) && !is_cubin(fat.data()));
  EXPECT_TRUE(is_cubin(cubin.data()) && !is_fat_binary(cubin.data()));
  EXPECT_EQ(fat_binary_at(fat.data()).size(), fat.size());
  EXPECT_EQ(cubin_at(cubin.data()).size(), cubin.size());
}

TEST(FatBinary, IsRefusedWhereverItIsCut) {
  const std::string bytes = sample("size.fatbin");
  for (size_t size = 0; size < bytes.size(); size += 37)
    EXPECT_THROW(read_fat_binary(bytes_of(bytes).first(size)), Error) << size;
}

TEST(Cubin, DescribesItsKernelsAndNoOtherFunction) {
  const Cubin cubin = read_cubin(bytes_of(sample("sample.cubin")));
  EXPECT_EQ(cubin.target.name(), "90");
  EXPECT_EQ(cubin.source_capability, 90);
  EXPECT_FALSE(cubin.options.fuses);
  ASSERT_EQ(cubin.kernels.size(), 2);
  const Cubin::Kernel& nothing = cubin.kernels.at("nothing");
  const Cubin::Kernel& reduce = cubin.kernels.at("reduce");
  EXPECT_TRUE(nothing.is_empty);
  EXPECT_FALSE(reduce.is_empty);
  EXPECT_EQ(reduce.parameter_bytes, sizeof(float*) + sizeof(int));
  EXPECT_EQ(reduce.max_threads, 192);
  EXPECT_GT(reduce.registers, nothing.registers);
}

TEST(Cubin, IsReadAtAnyAlignment) {
  const std::string shifted = " " + sample("sample.cubin");
  EXPECT_EQ(read_cubin(bytes_of(shifted).subspan(1)).kernels.size(), 2);
}

TEST(Cubin, IsReadOrRefusedWhateverIsChangedInIt) {
  const std::string whole = sample("sample.cubin");
  EXPECT_THROW(read_cubin(bytes_of(whole).first(whole.size() / 2)), Error);
  std::mt19937 random(1);
  unsigned refused = 0;
  for (unsigned round = 0; round < 500; ++round) {
    std::string bytes = whole;
    for (unsigned change = 0; change < 20; ++change)
      bytes[random() % bytes.size()] = static_cast<char>(random());
    try {
      read_cubin(bytes_of(bytes));
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace warpglass::ptx
