#pragma once

#include <span>
#include <vector>

#include "gpu/description.h"
#include "timing/cycle.h"
#include "timing/policies.h"

namespace warpglass::timing {

/// Requests name 32-byte sectors of an aligned window of 128 bytes, whatever a cache's own sizes.
inline constexpr unsigned kSectorBytes = 32;
inline constexpr unsigned kWindowBytes = 128;
using Sectors = uint8_t;

constexpr unsigned count_of(Sectors sectors) { return 0x4332'3221'3221'2110 >> 4 * sectors & 0xf; }

/// `sectors`, grown to whole aligned sectors of this size.
constexpr Sectors widen(Sectors sectors, uint64_t sector_bytes) {
  if (sector_bytes <= kSectorBytes) return sectors;
  if (sector_bytes >= kWindowBytes) return sectors != 0 ? 0xf : 0;
  return sectors | (sectors & 0b0101) << 1 | (sectors & 0b1010) >> 1;
}

/// The sectors of a window in which every 4-byte word has its bit set.
constexpr Sectors whole_sectors(uint32_t words) {
  Sectors sectors = 0;
  for (unsigned sector = 0; sector < 4; ++sector) {
    if ((words >> 8 * sector & 0xff) == 0xff) sectors |= 1U << sector;
  }
  return sectors;
}

/// The tags of a sectored, set-associative cache. It holds no data.
class Cache {
 public:
  struct Line {
    uint32_t rank = 0;
    uint32_t fill = 0;           ///< Names its latest fill; the owner knows when that arrives.
    uint32_t written_words = 0;  ///< Towards whole sectors.
    Sectors valid = 0;
    Sectors dirty = 0;
  };

  struct Lookup {
    Line& line;
    Line evicted;  ///< Empty on a hit.
    uint32_t evicted_tag;
  };

  Cache(const gpu::Cache& figures, Bytes capacity);

  bool exists() const { return sets_ != 0; }
  /// Forgets everything, in constant time.
  void clear() { ++epoch_; }
  /// Finds the line of this number, making room for it if need be.
  Lookup use(uint32_t tag);
  /// The line of this number if it is present, without counting as a use.
  Line* peek(uint32_t tag);

  std::span<Line> set_of(const Line& line);
  uint32_t tag_of(const Line& line) const { return tags_[&line - lines_.data()]; }

 private:
  /// The index of the first way of the tag's set.
  size_t open_set(uint32_t tag) {
    const uint32_t set = spread(tag, sets_);
    if (set_epochs_.empty() || set_epochs_[set] != epoch_) empty_set(set);
    return size_t{set} * ways_;
  }
  void empty_set(uint32_t set);

  const ReplacementPolicy* policy_;
  uint32_t ways_;
  uint32_t sets_;
  uint32_t epoch_ = 1;
  uint32_t uses_ = 0;
  std::vector<uint32_t> set_epochs_;
  std::vector<uint32_t> tags_;
  std::vector<Line> lines_;
};

}  // namespace warpglass::timing
