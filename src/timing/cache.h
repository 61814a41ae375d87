#pragma once

#include <array>
#include <memory_resource>
#include <vector>

#include "gpu/description.h"
#include "timing/cycle.h"
#include "timing/packed.h"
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

  Cache(const gpu::Cache& figures, Bytes capacity,
        std::pmr::memory_resource* memory = std::pmr::get_default_resource());

  bool exists() const { return sets_ != 0; }
  /// Forgets everything, in constant time.
  void clear() {
    ++epoch_;
    uses_ = 0;
  }
  /// Finds the line of this number, making room for it if need be.
  Lookup use(uint32_t tag);
  /// The line of this number if it is present, without counting as a use.
  Line* peek(uint32_t tag);
  /// Has the host fetch what a later `use` will read.
  void prefetch(uint32_t tag) const;

  /// The oldest dirty line of this line's set, if it has more than `most`.
  Line* surplus_dirty_line(const Line& line, unsigned most);
  uint32_t tag_of(const Line& line) const { return at(tags_, &line - lines_.data()); }

 private:
  /// A word for each of some ways, which fills one line of the host's cache.
  struct alignas(64) Row {
    std::array<Words, 4> parts;

    /// A bit for each way that holds the value.
    uint32_t find(int32_t value) const {
      return bits_of(parts[0] == value, parts[1] == value, parts[2] == value, parts[3] == value);
    }
  };
  using Rows = std::pmr::vector<Row>;
  static constexpr unsigned kRowWays = 16;

  static int32_t at(const Rows& rows, size_t way) {
    return rows[way / kRowWays].parts[way / 4 % 4][way % 4];
  }
  static void set(Rows& rows, size_t way, int32_t value) {
    rows[way / kRowWays].parts[way / 4 % 4][way % 4] = value;
  }

  /// The first row of the tag's set.
  size_t open_set(uint32_t tag) {
    const uint32_t set = spread(tag, sets_);
    if (tags_.empty()) allocate();  // Most units of a small launch never touch theirs.
    if (epoch_ != first_epoch_ && set_epochs_[set] != epoch_) empty_set(set);
    return size_t{set} * rows_each_;
  }
  void allocate();
  void empty_set(uint32_t set);
  void prefetch_set(size_t first_row) const;
  /// The index of the first way of the set that holds the value, or kAbsent.
  size_t find(const Rows& rows, size_t first_row, int32_t value) const;

  const ReplacementPolicy* policy_;
  uint32_t ways_;
  uint32_t rows_each_;
  uint32_t sets_;
  uint32_t epoch_ = 1;
  uint32_t first_epoch_ = 0;  ///< In which all sets were emptied at once.
  uint32_t uses_ = 0;
  std::pmr::vector<uint32_t> set_epochs_;
  Rows tags_;
  Rows ranks_;
  std::pmr::vector<Line> lines_;  ///< As many as the rows have ways.
};

}  // namespace warpglass::timing
