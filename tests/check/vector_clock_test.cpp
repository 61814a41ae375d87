#include "check/races/vector_clock.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace warpglass::check {
namespace {

constexpr std::array<BlockSerial, 5> kBlocks = {1, 2, 9, 70'000, UINT32_MAX};
constexpr unsigned kWarps = 10;
constexpr unsigned kThreads = kWarps * 32;

/// A clock beside the plain table that it must agree with.
struct Twin {
  VectorClock clock;
  std::vector<Time> times = std::vector<Time>(kBlocks.size() * kThreads);
};

Twin random_twin(std::mt19937& random) {
  Twin twin;
  const size_t block = random() % kBlocks.size();
  const unsigned warp = random() % kWarps;
  const Time time = random() % 20;
  const Actor actor{kBlocks[block], Channel::Threads, warp};
  Time* const lanes = &twin.times[block * kThreads + warp * 32];
  if (const unsigned kind = random() % 8; kind == 0) {
    twin.clock = VectorClock::of_block(kBlocks[block], time / 2);
    std::fill_n(&twin.times[block * kThreads], kThreads, time / 2);
  } else if (kind < 4) {
    twin.clock = VectorClock::of_warp(actor, time);
    std::fill_n(lanes, 32, time);
  } else {
    const auto sieve = random();
    const auto mask = static_cast<exec::LaneMask>((random() & sieve) | (kind == 7 ? 0xff00 : 0));
    twin.clock = VectorClock::of_lanes(actor, mask, time);
    for (const unsigned lane : exec::each_lane(mask)) lanes[lane] = time;
  }
  return twin;
}

TEST(VectorClock, JoinsLikeATableOfMaxima) {
  std::mt19937 random(1);
  std::array<Twin, 4> twins;
  for (int round = 0; round < 300; ++round) {
    Twin& twin = twins[random() % twins.size()];
    const Twin other = random() % 4 == 0 ? twins[random() % twins.size()] : random_twin(random);
    twin.clock.join(other.clock);
    for (size_t i = 0; i < twin.times.size(); ++i) {
      const Time time = twin.times[i] = std::max(twin.times[i], other.times[i]);
      Actor actor{kBlocks[i / kThreads], Channel::Threads,
                  static_cast<unsigned>(i % kThreads / 32)};
      ASSERT_EQ(twin.clock.time_of(actor, i % 32), time);
      ASSERT_LE(twin.clock.time_of(actor), time);
      actor.channel = Channel::Copies;
      ASSERT_EQ(twin.clock.time_of(actor, i % 32), 0);
    }
  }
}

}  // namespace
}  // namespace warpglass::check
