// The caches and DRAM, each on its own.

#include <gtest/gtest.h>

#include <list>
#include <random>

#include "gpu/load.h"
#include "timing/memory_system.h"

namespace warpglass::timing {
namespace {

/// True on a hit.
bool touch(Cache& cache, uint32_t tag) { return std::exchange(cache.use(tag).line.valid, 1) != 0; }

TEST(Cache, OneSetAgreesWithAListInOrderOfUse) {
  constexpr unsigned kWays = 8;
  Cache cache({.ways = kWays}, Bytes(kWays * 128));
  std::list<uint32_t> recent;
  std::minstd_rand chance(1);
  for (int step = 0; step < 5000; ++step) {
    const uint32_t tag = chance() % 14;
    const bool was_there = recent.remove(tag) != 0;
    ASSERT_EQ(touch(cache, tag), was_there) << step;
    recent.push_front(tag);
    if (recent.size() > kWays) recent.pop_back();
  }
}

TEST(Cache, HoldsARunAsLongAsItselfAndForgetsWhenCleared) {
  constexpr uint32_t kLines = 96;
  Cache cache({.ways = 4}, Bytes(kLines * 128));
  for (uint32_t tag = 0; tag < kLines; ++tag) EXPECT_FALSE(touch(cache, tag));
  for (uint32_t tag = 0; tag < kLines; ++tag) EXPECT_TRUE(touch(cache, tag));
  cache.clear();
  EXPECT_EQ(cache.peek(0), nullptr);
}

/// A cycle is a nanosecond, and the one channel moves a byte in it.
gpu::Description plain_dram(std::vector<std::string> settings = {}) {
  settings.insert(
      settings.begin(),
      {"clock.mhz=1000", "l2.slices=1", "l2.partitions=1", "l2.fetch=32", "l2.size=1MiB",
       "dram.bandwidth=1", "dram.efficiency=1", "dram.latency=100", "dram.activate=0",
       "dram.contention=0", "dram.refresh_interval=0", "dram.turnaround=0"});
  return gpu::load("h100", settings);
}

TEST(Dram, ReadsQueueForTheBus) {
  const gpu::Description gpu = plain_dram();
  DramChannel channel(gpu, gpu.clock);
  EXPECT_EQ(channel.read(0, 64, 0), 100);
  EXPECT_EQ(channel.read(0, 64, 0), 164);
  EXPECT_EQ(channel.read(0, 64, 127), 101);
  EXPECT_EQ(channel.read(0, 64, 192), 100);
}

TEST(Dram, OnlyANewRowWaitsToBeOpened) {
  const gpu::Description gpu = plain_dram({"dram.activate=500", "dram.banks=1"});
  DramChannel channel(gpu, gpu.clock);
  channel.read(7, 32, 0);
  EXPECT_EQ(channel.read(7, 32, 100), 100);
  EXPECT_EQ(channel.read(8, 32, 200), 400);
  EXPECT_EQ(channel.rows_opened, 2U);
}

TEST(Dram, WritesTakeTheBusInBatchesAndTurnItRound) {
  const gpu::Description gpu = plain_dram({"dram.write_batch=256", "dram.turnaround=50"});
  DramChannel channel(gpu, gpu.clock);
  channel.read(0, 32, 0);
  EXPECT_EQ(channel.write(0, 128, 1000), 0);
  EXPECT_EQ(channel.write(0, 128, 1000), 256 + 50);
}

TEST(MemorySystem, AMissAddsDramAndAReadOfItsLineWaitsForTheSameFill) {
  const gpu::Description gpu = plain_dram({"l2.latency=200"});
  MemorySystem memory(gpu);
  memory.start_launch(true, gpu.clock);
  const auto answer_at = [&](Cycle departure) {
    Request request{.line = {.address = 0, .words = 0xff, .sectors = 1}, .departure = departure};
    memory.route(request);
    return memory.serve(request);
  };
  EXPECT_EQ(answer_at(0), 300);
  EXPECT_EQ(answer_at(50), 300);
  EXPECT_EQ(answer_at(1000), 1200);
  EXPECT_EQ(memory.counts().dram_read_bytes, 32);
}

}  // namespace
}  // namespace warpglass::timing
