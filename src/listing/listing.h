#pragma once

#include <string_view>

#include "machine/program.h"
#include "support/error.h"

// Machine programs from the text that nvdisasm prints. It only says how long a kernel takes: it is
// never executed or translated, and no encoding is read.

namespace warpglass::exec {
class Kernel;
}

namespace warpglass::listing {

/// The listing does not fit the PTX. The message says where.
struct Unaligned : Error {
  using Error::Error;
};

/// `text` is what `nvdisasm -c -gp` prints for the kernel, which has `registers` for each thread.
machine::Program lower(const exec::Kernel& kernel, const gpu::Description& gpu,
                       std::string_view text, unsigned registers);

}  // namespace warpglass::listing
