#pragma once

#include <span>
#include <vector>

#include "exec/tensor/tensor_map.h"

namespace warpglass::exec {

enum class TensorMode : uint8_t { Tile, Im2col, FourRows };

/// What one tensor copy names.
struct BoxPlace {
  TensorMode mode = TensorMode::Tile;
  TensorMap::PerDimension<int32_t> coordinates{};
  TensorMap::PerDimension<uint16_t, 2> offsets{};  ///< Of im2col's filter.
};

/// The part of a tensor that one copy moves, as the rows that follow each other in shared memory.
class Box {
 public:
  /// Of the bytes that start at `address`, those from `begin` to `end` are inside the tensor.
  struct Row {
    uint64_t address;
    uint32_t begin;
    uint32_t end;
  };

  /// A store does not stop at the end of a row of the tensor, but at the next multiple of 16 bytes.
  Box(const TensorMap& map, const BoxPlace& place, bool is_stored);

  std::span<const Row> rows() const { return rows_; }
  uint32_t row_bytes() const { return row_bytes_; }  ///< In global memory.

 private:
  void add_row(const TensorMap& map, const TensorMap::PerDimension<int64_t>& index);
  void walk_tile(const TensorMap& map, const BoxPlace& place);
  void walk_pixels(const TensorMap& map, const BoxPlace& place);

  uint32_t row_bytes_;
  Row first_dimension_;  ///< What all rows have in common.
  std::vector<Row> rows_;
};

/// Why no GPU would carry out such a copy, or null.
const char* objection_to(const TensorMap& map, const BoxPlace& place, unsigned rank,
                         bool is_stored);

}  // namespace warpglass::exec
