#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "check/races/knowledge.h"
#include "check/site.h"
#include "check/zeroed_array.h"

namespace warpglass::check {

/// The race checker keeps its records by lines of this many bytes.
inline constexpr uint32_t kLineBytes = 128;
/// A bit for each byte of a line.
__extension__ using ByteMask = unsigned __int128;

/// For at least one byte.
inline ByteMask mask_of_bytes(uint64_t first, uint64_t count) {
  return ~ByteMask{0} >> (kLineBytes - count) << first;
}
inline unsigned first_byte(ByteMask bytes) {
  const auto low = static_cast<uint64_t>(bytes);
  return low != 0 ? std::countr_zero(low)
                  : 64 + std::countr_zero(static_cast<uint64_t>(bytes >> 64));
}
inline unsigned last_byte(ByteMask bytes) {
  const auto high = static_cast<uint64_t>(bytes >> 64);
  return high != 0 ? 127 - std::countl_zero(high)
                   : 63 - std::countl_zero(static_cast<uint64_t>(bytes));
}

/// What the lanes of one instruction did to one line.
struct Record {
  ByteMask bytes;
  BlockSerial block;
  Time time;
  /// Those that each accessed all the bytes or, if it is strided, where lane 0's bytes would start.
  uint32_t lanes_or_origin;
  uint32_t site : Sites::kIdBits;
  uint32_t warp : 5;
  uint32_t stride_code : 4;  ///< Zero, or one more than the stride's logarithm.
  uint32_t channel : 3;

  Actor actor() const { return {block, static_cast<Channel>(channel), warp}; }
  /// Tells its warp from the others that run at about the same time.
  uint32_t warp_tag() const { return (block * exec::kWarpSize + warp) % (1U << 26); }
  bool is_asynchronous() const { return static_cast<Channel>(channel) != Channel::Threads; }
  bool has_lanes_of(const Record& other) const {
    return block == other.block && lanes_or_origin == other.lanes_or_origin && warp == other.warp &&
           stride_code == other.stride_code && channel == other.channel;
  }
  exec::LaneMask lanes_at(unsigned byte) const {
    return stride_code == 0 ? lanes_or_origin
                            : exec::lane_bit((byte - lanes_or_origin) >> (stride_code - 1));
  }
  /// Its bytes, less those whose accesses a clock knows of.
  ByteMask unknown_bytes(const VectorClock& clock) const;
  /// The bytes that the same lanes accessed as this one.
  ByteMask bytes_beside(unsigned byte) const {
    if (stride_code == 0) return bytes;
    const unsigned stride = 1U << (stride_code - 1);
    return bytes & mask_of_bytes(byte & -stride, stride);
  }
};
static_assert(sizeof(Record) == 32);

/// Every access to a line that a later one could race with. A record is dropped only when one that
/// is kept races with all that it would, so no race is lost, however many threads come by.
struct Line {
  // These sum up the records that are not dormant, so that most accesses need look at none.
  ByteMask written;
  ByteMask read;
  /// Read by a block that has ended without a release, so that later reads add nothing.
  ByteMask closed;
  Record* records;  ///< The oldest first.
  uint32_t size;
  uint32_t capacity_bits : 6;  ///< `bit_width` of the room for records, which is a power of two.
  /// Most often that of the last record, which then need not be fetched to rule a merger out.
  uint32_t last_warp : 26;
  /// So many of the first precede all that happens in this epoch.
  uint32_t dormant;
  uint32_t writes_end;  ///< After the last write.
  uint32_t weak_end;    ///< After the last that a strong access can race with.
  /// A launch in global memory, and the time between two barriers in shared memory.
  uint32_t epoch;

  uint32_t capacity() const { return static_cast<uint32_t>(uint64_t{1} << capacity_bits >> 1); }
  std::span<Record> all() const { return {records, size}; }
  void sum_up(uint32_t index, ByteMask bytes, const Semantics& semantics) {
    (semantics.writes() ? written : read) |= bytes;
    if (semantics.writes()) writes_end = index + 1;
    if (semantics.strength != Strength::Strong || semantics.is_narrow()) weak_end = index + 1;
  }
  /// Drops the records that have no bytes left, and sums up the rest afresh.
  void tidy(const Sites& sites);
};

inline constexpr uint32_t kLongestFlag = 16;

/// What the strong writes to one place pass on to those who read them.
struct Flag {
  Knowledge to_device;
  /// By the reach, and the first block of the block or cluster to which it is confined.
  std::map<std::pair<Reach, BlockSerial>, Knowledge> to_near;
  BlockSerial writer = 0;  ///< The latest.
  uint32_t bytes = 0;
};

/// Lines take their records from chunks, so that forgetting need not visit them.
class alignas(64) RecordPool {
 public:
  /// `capacity` is a power of two.
  Record* take(uint32_t capacity);
  void give_back(Record* records, uint32_t capacity);
  void clear();

 private:
  std::vector<std::unique_ptr<Record[]>> chunks_;
  std::span<Record> last_chunk_;
  size_t taken_ = 0;                         ///< Of the last chunk.
  std::vector<std::vector<Record*>> spare_;  ///< By the logarithm of the capacity.
};

/// The lines and flags of an allocation or of a block's shared memory.
class History {
 public:
  explicit History(uint64_t bytes) : lines_(bytes / kLineBytes + 2) {}

  /// One of an epoch that has been forgotten comes back empty, and in `epoch`.
  Line& line(uint64_t index, uint32_t epoch) {
    Line& found = lines_.data()[index];
    if (found.epoch < first_epoch_) found = {.epoch = epoch};
    return found;
  }
  /// Where a line is kept, whether or not it has been forgotten.
  const Line* place_of(uint64_t index) { return &lines_.data()[index]; }
  /// Null if it has no records.
  Line* find(uint64_t index) {
    Line* found = lines_.is_untouched() ? nullptr : &lines_.data()[index];
    return found != nullptr && found->epoch >= first_epoch_ ? found : nullptr;
  }

  /// Gives the line room for this many records, which is a power of two.
  void resize(Line& line, uint32_t capacity, unsigned thread = 0);
  /// Lets so many threads change it at once, each in lines of its own.
  void share_among(unsigned threads);
  /// Empties every line at once. `epoch` must be later than any so far.
  void forget_before(uint32_t epoch);

  /// What was released through a place is lost with a write that is no atomic update.
  void erase_flags(uint64_t address, uint64_t bytes);

  std::map<uint64_t, Flag> flags;  ///< By address.

 private:
  ZeroedArray<Line> lines_;
  uint32_t first_epoch_ = 1;
  std::vector<RecordPool> pools_ = std::vector<RecordPool>(1);
};

}  // namespace warpglass::check
