#include "device/transfer.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "device/sparse_pages.h"

namespace warpglass::device {
namespace {

using Buffer = std::vector<uint8_t>;

Region region_in(Buffer& buffer, const Extent& extent, std::mt19937& random) {
  const size_t row_pitch = extent.width + random() % 3;
  return {.row_pitch = row_pitch,
          .slice_pitch = row_pitch * (extent.height + random() % 2),
          .host = reinterpret_cast<std::byte*>(buffer.data())};
}

TEST(Transfer, ACopyAndAFillTouchExactlyTheirBox) {
  std::mt19937 random(1);
  for (unsigned round = 0; round < 200; ++round) {
    const Extent extent{random() % 4 * 3, 1 + random() % 3, 1 + random() % 3};
    Buffer source(200);
    std::iota(source.begin(), source.end(), 1);
    Buffer destination(200);
    Copy copy{region_in(destination, extent, random), region_in(source, extent, random), extent};

    Buffer copied = destination;
    Buffer filled = destination;
    for (size_t index = 0; index < extent.bytes().count(); ++index) {
      const size_t x = index % extent.width;
      const size_t y = index / extent.width % extent.height;
      const size_t z = index / extent.width / extent.height;
      const size_t to = x + y * copy.destination.row_pitch + z * copy.destination.slice_pitch;
      copied[to] = source[x + y * copy.source.row_pitch + z * copy.source.slice_pitch];
      filled[to] = "abc"[x % 3];
    }
    if (round % 2 == 0) {
      copy.stage();
      std::ranges::fill(source, 0);
    }
    copy.perform();
    ASSERT_EQ(destination, copied) << round;
    Fill{copy.destination, extent, "abc"}.perform();
    ASSERT_EQ(destination, filled) << round;
  }
}

TEST(Transfer, ARegionMustStayInItsAllocation) {
  exec::Memory memory(kMiB);
  const uint64_t start = memory.allocate(kKiB * 4, exec::MemoryKind::Device, "test")->address;
  const auto fits = [&](Region region, Extent extent) { return region.locate(memory, extent); };
  EXPECT_TRUE(fits({start + 24, 1024}, {1000, 4}));
  EXPECT_FALSE(fits({start + 25, 1024}, {1000, 4}));
  EXPECT_FALSE(fits({start, size_t{1} << 63}, {1, 3})) << "its span wraps round";
  memory.free(start);
  EXPECT_FALSE(fits({start}, {1}));
}

class SparsePages : public testing::Test {
 protected:
  static constexpr size_t kSize = size_t{64} << 20;
  static constexpr size_t kPageBytes = 4096;

  size_t resident_bytes() const {
    std::vector<unsigned char> pages(kSize / kPageBytes);
    EXPECT_EQ(::mincore(bytes_.data(), kSize, pages.data()), 0);
    return kPageBytes * std::ranges::count_if(pages, [](unsigned page) { return page % 2 == 1; });
  }

  exec::Memory memory_{kGiB};
  std::span<std::byte> bytes_{
      memory_.allocate(Bytes(kSize), exec::MemoryKind::Device, "test")->host, kSize};
};

TEST_F(SparsePages, AreGivenBackWhenTheyAreCleared) {
  fill_sparsely(bytes_, "x");
  ASSERT_EQ(resident_bytes(), kSize);
  fill_sparsely(bytes_.subspan(1, kSize - 2), std::string(1, '\0'));
  EXPECT_LT(resident_bytes(), kSize * 3 / 4);
  std::vector<std::byte> expected(kSize);
  expected.front() = expected.back() = std::byte{'x'};
  EXPECT_EQ(std::memcmp(bytes_.data(), expected.data(), kSize), 0);
}

TEST_F(SparsePages, KeepALoneByteAmongCopiedZeros) {
  std::vector<std::byte> source(kSize);
  source[kSize / 2 + 12345] = std::byte{1};
  fill_sparsely(bytes_, "x");
  copy_sparsely(bytes_, source.data());
  EXPECT_EQ(std::memcmp(bytes_.data(), source.data(), kSize), 0);
}

}  // namespace
}  // namespace warpglass::device
