#include "check/races/vector_clock.h"

#include <algorithm>
#include <array>
#include <bit>

namespace warpglass::check {
namespace {

// A thread's key is its block, its channel, its warp and its lane, each in whole octal digits.
constexpr unsigned kDigitBits = 3;
constexpr unsigned kFanOut = 1 << kDigitBits;
constexpr unsigned kWarpHeight = 2;
constexpr unsigned kChannelHeight = 4;
constexpr unsigned kBlockHeight = 5;

uint64_t key_of(Actor actor, unsigned lane = 0) {
  return uint64_t{actor.block} << (kBlockHeight * kDigitBits) |
         static_cast<unsigned>(actor.channel) << (kChannelHeight * kDigitBits) |
         actor.warp << (kWarpHeight * kDigitBits) | lane;
}

}  // namespace

/// Speaks for the keys that differ from `key` only in their lowest `height` digits. A level that
/// would have one child and no time of its own is left out.
struct VectorClock::Node {
  uint64_t key = 0;
  unsigned height = 0;
  Time time = 0;
  std::array<Tree, kFanOut> children;

  bool holds(uint64_t other) const { return (other ^ key) >> (height * kDigitBits) == 0; }
  unsigned digit_of(uint64_t other) const {
    return other >> ((height - 1) * kDigitBits) & (kFanOut - 1);
  }
};

VectorClock::Tree VectorClock::leaf(unsigned height, uint64_t prefix, Time time) {
  return time == 0 ? nullptr : std::make_shared<const Node>(Node{prefix, height, time});
}

VectorClock VectorClock::of_block(BlockSerial block, Time time) {
  return VectorClock(leaf(kChannelHeight, key_of({block, Channel::Threads, 0}), time));
}

VectorClock VectorClock::of_warp(Actor actor, Time time) {
  return VectorClock(leaf(kWarpHeight, key_of(actor), time));
}

VectorClock VectorClock::of_lanes(Actor actor, exec::LaneMask lanes, Time time) {
  if (lanes == exec::kAllLanes) return of_warp(actor, time);
  constexpr exec::LaneMask kOctet = (1U << kFanOut) - 1;
  VectorClock clock;
  while (lanes != 0) {
    const unsigned lane = exec::first_lane(lanes);
    const bool is_octet = lane % kFanOut == 0 && (lanes >> lane & kOctet) == kOctet;
    clock.join(VectorClock(leaf(is_octet ? 1 : 0, key_of(actor, lane), time)));
    lanes &= ~((is_octet ? kOctet : 1) << lane);
  }
  return clock;
}

Time VectorClock::time_at(uint64_t key, unsigned least_height) const {
  Time time = 0;
  for (const Node* node = root_.get();
       node != nullptr && node->height >= least_height && node->holds(key);
       node = node->children[node->digit_of(key)].get()) {
    time = std::max(time, node->time);
    if (node->height == 0) break;
  }
  return time;
}

Time VectorClock::time_of(Actor actor) const { return time_at(key_of(actor), kWarpHeight); }

Time VectorClock::time_of(Actor actor, unsigned lane) const {
  return time_at(key_of(actor, lane), 0);
}

/// Returns one of its arguments wherever that says it all, which keeps the trees shared.
VectorClock::Tree VectorClock::join(const Tree& a, const Tree& b) {
  if (a == nullptr || b == nullptr || a == b) return a != nullptr ? a : b;
  if (b->height > a->height) return join(b, a);
  if (!a->holds(b->key)) {
    Node parent{a->key, static_cast<unsigned>(std::bit_width(a->key ^ b->key) + kDigitBits - 1) /
                            kDigitBits};
    parent.children[parent.digit_of(a->key)] = a;
    parent.children[parent.digit_of(b->key)] = b;
    return std::make_shared<const Node>(std::move(parent));
  }
  if (a->height == b->height) return merge(a, b);
  const unsigned digit = a->digit_of(b->key);
  Tree child = join(a->children[digit], b);
  if (child == a->children[digit]) return a;
  Node changed = *a;
  changed.children[digit] = std::move(child);
  return std::make_shared<const Node>(std::move(changed));
}

/// For two nodes that speak for the same threads.
VectorClock::Tree VectorClock::merge(const Tree& a, const Tree& b) {
  Node merged{a->key, a->height, std::max(a->time, b->time)};
  for (unsigned digit = 0; digit < kFanOut; ++digit)
    merged.children[digit] = join(a->children[digit], b->children[digit]);
  const auto equals = [&](const Tree& tree) {
    return tree->time == merged.time && tree->children == merged.children;
  };
  // Preferring one of two equals by address makes clocks that agree come to share their nodes.
  for (const Tree* tree : {&std::min(a, b), &std::max(a, b)}) {
    if (equals(*tree)) return *tree;
  }
  return std::make_shared<const Node>(std::move(merged));
}

}  // namespace warpglass::check
