#pragma once

#include <array>

#include "exec/memory.h"

namespace warpglass::check {

/// A box of bytes in an allocation or, if that is null, in memory that only the host knows.
struct Box {
  exec::AllocationRef allocation;
  uint64_t address = 0;
  std::array<uint64_t, 3> extent{};  ///< Bytes, rows and slices.
  uint64_t row_pitch = 0;
  uint64_t slice_pitch = 0;

  bool operator==(const Box&) const = default;
  bool is_empty() const { return extent[0] == 0 || extent[1] == 0 || extent[2] == 0; }
  uint64_t address_of(uint64_t row, uint64_t slice) const {
    return address + row * row_pitch + slice * slice_pitch;
  }
  /// From its first byte to its last.
  uint64_t span() const { return address_of(extent[1] - 1, extent[2] - 1) + extent[0] - address; }
  bool is_packed() const { return span() == extent[0] * extent[1] * extent[2]; }

  /// Calls `visit(address, bytes)` for each row. A box without gaps is one row.
  template <class Visit>
  void for_each_row(Visit visit) const {
    if (is_packed()) return visit(address, span());
    for (uint64_t slice = 0; slice < extent[2]; ++slice) {
      for (uint64_t row = 0; row < extent[1]; ++row) visit(address_of(row, slice), extent[0]);
    }
  }

  bool overlaps(uint64_t start, uint64_t bytes) const {
    if (start + bytes <= address || start >= address + span()) return false;
    // The last row that starts before the range ends is the only one that need be asked.
    const uint64_t last = start + bytes - 1 - address;
    const uint64_t slice = slice_pitch == 0 ? 0 : std::min(last / slice_pitch, extent[2] - 1);
    const uint64_t row =
        row_pitch == 0 ? 0 : std::min((last - slice * slice_pitch) / row_pitch, extent[1] - 1);
    return address_of(row, slice) + extent[0] > start;
  }
};

}  // namespace warpglass::check
