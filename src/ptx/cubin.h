#pragma once

#include <map>
#include <string>

#include "ptx/bytes.h"
#include "ptx/target.h"

namespace warpglass::ptx {

/// What a cubin's notes and attributes say of it. Its instructions are never read.
struct Cubin {
  struct Kernel {
    unsigned registers = 0;  ///< For each thread.
    unsigned parameter_bytes = 0;
    unsigned max_threads = 0;  ///< From its launch bounds; 0 if it has none.
    bool is_empty = false;     ///< It exits at once.
  };

  Target target;
  unsigned source_capability = 0;  ///< Of the PTX that it was assembled from.
  AssemblerOptions options;
  std::map<std::string, Kernel, std::less<>> kernels;
};

/// Reads the first four bytes.
bool is_cubin(const void* start);

/// The extent of a cubin that an API was given without a size.
ByteSpan cubin_at(const void* start);

/// Throws an Error if it is damaged.
Cubin read_cubin(ByteSpan bytes);

}  // namespace warpglass::ptx
