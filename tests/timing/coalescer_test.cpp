#include "timing/coalescer.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

#include "gpu/load.h"

namespace warpglass::timing {
namespace {

class Coalescing : public testing::Test {
 protected:
  /// Lane `l` touches element `l / share * stride`.
  Lanes pattern(unsigned bytes, unsigned stride, unsigned share = 1) {
    for (unsigned lane = 0; lane < exec::kWarpSize; ++lane) {
      addresses_[lane] = uint64_t{lane / share} * stride * bytes;
    }
    return {addresses_, exec::kAllLanes, bytes};
  }

  unsigned shared_passes(const Lanes& lanes) {
    return coalescer_.shared_passes(lanes, false).passes;
  }

  unsigned l1_passes(const Lanes& lanes) {
    LineList lines;
    coalescer_.coalesce(lanes, lines);
    return coalescer_.l1_passes(lanes, lines);
  }

  const gpu::Description gpu_ = gpu::load("h100");
  const Coalescer coalescer_{gpu_};
  exec::PerLane<uint64_t> addresses_{};
};

// The expected figures are an H100's, from workloads/micro/unit_memory.cu.
TEST_F(Coalescing, SharedPassesAreTheHardwares) {
  EXPECT_EQ(shared_passes(pattern(4, 1)), 1U);
  EXPECT_EQ(shared_passes(pattern(4, 2)), 2U);
  EXPECT_EQ(shared_passes(pattern(4, 32)), 32U);
  EXPECT_EQ(shared_passes(pattern(8, 1)), 2U);
  EXPECT_EQ(shared_passes(pattern(8, 1, 2)), 1U);
  EXPECT_EQ(shared_passes(pattern(16, 1)), 4U);
  EXPECT_EQ(shared_passes(pattern(16, 1, 32)), 2U);
  EXPECT_EQ(coalescer_.shared_passes(pattern(4, 1, 4), true).passes, 4U);
}

TEST_F(Coalescing, FirstLevelPassesAreTheHardwares) {
  for (const auto& [stride, passes] :
       {std::pair{0U, 1U}, {1, 1}, {2, 2}, {8, 8}, {9, 3}, {32, 32}}) {
    EXPECT_EQ(l1_passes(pattern(4, stride)), passes) << stride;
  }
  EXPECT_EQ(l1_passes(pattern(16, 1, 32)), 4U);
}

TEST_F(Coalescing, RandomAccessesAgreeWithCountingByHand) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const unsigned bytes = 1U << random() % 5;
    const unsigned elements = 1U << random() % 12;
    const exec::LaneMask mask = random() | 1;
    std::set<uint64_t> sectors;
    std::map<uint64_t, std::set<uint64_t>> words_by_bank;
    for (const unsigned lane : exec::each_lane(mask)) {
      const uint64_t address = addresses_[lane] = random() % elements * bytes;
      sectors.insert(address / kSectorBytes);
      words_by_bank[address / 4 % 32].insert(address / 4);
    }
    const Lanes lanes{addresses_, mask, bytes};
    LineList lines;
    coalescer_.coalesce(lanes, lines);
    std::multiset<uint64_t> found;
    for (const LineAccess& line : lines) {
      for (const unsigned sector : exec::each_lane(line.sectors))
        found.insert(line.address / kSectorBytes + sector);
    }
    ASSERT_TRUE(std::ranges::equal(found, sectors));
    size_t busiest = 0;
    for (const auto& [bank, words] : words_by_bank) busiest = std::max(busiest, words.size());
    if (bytes <= 4) {
      ASSERT_EQ(shared_passes(lanes), busiest);
      // Lines may also meet in the four banks of tags.
      ASSERT_GE(coalescer_.l1_passes(lanes, lines), std::max((lines.size() + 3) / 4, busiest));
      ASSERT_LE(coalescer_.l1_passes(lanes, lines), std::max(lines.size(), busiest));
    }
  }
}

}  // namespace
}  // namespace warpglass::timing
