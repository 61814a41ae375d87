#pragma once

#include <vector>

#include "check/shadow.h"

namespace warpglass::exec::movement {
struct Atomic;
}

// What some neighbouring blocks would do to global memory, kept aside until it is committed.

namespace warpglass::check {

inline constexpr uint32_t kNoIndex = UINT32_MAX;

/// One block's plain accesses to one line, or its atomic ones.
struct LineUse {
  ByteMask read = 0;  ///< Before the block wrote them.
  ByteMask written = 0;
  // These three are of the time since `barrier`.
  ByteMask recent = 0;
  ByteMask recently_written = 0;
  ByteMask contested = 0;  ///< Accessed by more than one thread.
  Shadow* shadow = nullptr;
  uint64_t address = 0;
  Time barrier = 0;
  uint32_t last_touch = kNoIndex;
  uint32_t image = kNoIndex;
  bool is_atomic = false;
  bool has_asynchronous_reader = false;
  uint8_t capacity_bits_before = 0;  ///< Of the line in the history, in case this is undone.
};

/// A record, in a list that runs from the newest of a LineUse to its oldest.
struct Touch {
  Record record;
  uint32_t previous;
};

/// One lane's atomic, whose result nobody uses.
struct Update {
  std::byte* target;
  uint64_t operand;
  const exec::movement::Atomic* atomic;
  BlockSerial block;
};

struct Log {
  /// Lines are dealt among shards, which are committed side by side. Each lists its own in the
  /// order of the blocks.
  struct Shard {
    std::vector<uint32_t> uses;
    std::vector<Update> updates;
  };

  std::vector<LineUse> uses;
  std::vector<Touch> touches;
  /// Only the written bytes of each mean anything.
  std::vector<std::array<std::byte, kLineBytes>> images;
  std::vector<Shard> shards;
  size_t update_count = 0;

  Shard& shard_of(uint64_t address) {
    constexpr unsigned kNeighbourhoodBits = 12;
    constexpr uint32_t kMixer = 0x9e37'79b9;
    const uint32_t hash = static_cast<uint32_t>(address >> kNeighbourhoodBits) * kMixer;
    return shards[hash * shards.size() >> 32];
  }
  BlockSerial block_of(const LineUse& use) const { return touches[use.last_touch].record.block; }
  size_t size() const { return touches.size() + update_count; }

  void clear() {
    uses.clear();
    touches.clear();
    images.clear();
    update_count = 0;
    for (Shard& shard : shards) {
      shard.uses.clear();
      shard.updates.clear();
    }
  }
};

}  // namespace warpglass::check
