#pragma once

#include <cstddef>
#include <memory>

#include "exec/memory.h"

namespace warpglass::device {

/// The size of a box of bytes.
struct Extent {
  size_t width = 0;
  size_t height = 1;
  size_t depth = 1;

  Bytes bytes() const { return Bytes(width * height * depth); }
};

/// Where such a box lies, in the device's memory or the host's.
struct Region {
  uint64_t address = 0;
  size_t row_pitch = 0;
  size_t slice_pitch = 0;

  // Set by `locate`.
  std::byte* host = nullptr;
  exec::AllocationRef allocation;  ///< Null for the host's pageable memory.

  bool is_on_device() const;
  /// The device that holds it. Managed memory belongs to none.
  std::optional<unsigned> holder() const;
  uint64_t offset_of(size_t row, size_t slice) const {
    return row * row_pitch + slice * slice_pitch;
  }
  /// From its first byte to its last.
  uint64_t span(const Extent& extent) const;
  /// Finds its bytes. False if it starts in memory that the device knows and does not stay there.
  bool locate(const exec::Memory& memory, const Extent& extent);
};

struct Copy {
  Region destination;
  Region source;
  Extent extent;
  std::shared_ptr<void> staging;  ///< Owns the source's bytes, if they were set aside.
  /// The call that asks for it sees to it that the host's side is free again when it returns.
  bool is_awaited = false;
  /// Set for a prefetch of managed memory, whose two sides are the same: whether it is to the
  /// device.
  std::optional<bool> prefetches_to_device;
  std::optional<unsigned> device;  ///< That is to make it, if its memory does not tell.
  bool is_direct = false;          ///< One of its two devices has access to the other's side.

  bool is_between_devices() const {
    return source.holder() && destination.holder() && source.holder() != destination.holder();
  }
  void perform() const;
  /// Sets the source's bytes aside, so that the host may change them before the copy happens.
  void stage();
};

struct Fill {
  Region destination;
  Extent extent;
  std::string pattern;   ///< Its length divides the width.
  bool is_flag = false;  ///< Others may be waiting to see it.

  void perform() const;
};

/// A point of a stream that changes who may use some memory, which only `check` cares about.
struct Handover {
  enum class Kind { Allocated, ValueSeen, Mapped, Unmapped };

  Kind kind;
  Region region;
  Extent extent;
  bool host_may_write = false;
};

/// Calls `visit(row, slice)` for each row of a box.
void for_each_row(const Extent& extent, auto visit) {
  for (size_t slice = 0; slice < extent.depth && extent.width > 0; ++slice) {
    for (size_t row = 0; row < extent.height; ++row) visit(row, slice);
  }
}

}  // namespace warpglass::device
