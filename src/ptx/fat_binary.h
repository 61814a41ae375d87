#pragma once

#include <string>
#include <vector>

#include "ptx/bytes.h"
#include "ptx/target.h"

namespace warpglass::ptx {

/// One member of a fat binary. It points into the bytes that it was read from.
struct Image {
  enum class Kind { Ptx, Cubin, Other };
  enum class Compression { None, Lz4, Zstd };

  Kind kind = Kind::Other;
  Target target;
  AssemblerOptions options;  ///< Of PTX.

  /// With nvcc's --concat, several images are stored together, and this is one part of that.
  Compression compression = Compression::None;
  ByteSpan stored;
  size_t expanded_bytes = 0;
  size_t part_offset = 0;
  size_t part_bytes = std::string::npos;

  /// The PTX text or the cubin, decompressed.
  std::string contents() const;
};

/// Reads the first four bytes.
bool is_fat_binary(const void* start);

/// The extent of a fat binary that an API was given without a size.
ByteSpan fat_binary_at(const void* start);

/// Throws an Error if the container is damaged.
std::vector<Image> read_fat_binary(ByteSpan bytes);

}  // namespace warpglass::ptx
