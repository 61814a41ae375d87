// Any bytes must read as a fat binary, or be refused with an Error.

#include <cstdint>

#include "ptx/cubin.h"
#include "ptx/fat_binary.h"
#include "support/error.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  using namespace warpglass::ptx;
  if (size >= 4 && is_cubin(data)) read_cubin({reinterpret_cast<const std::byte*>(data), size});
  for (const Image& image : read_fat_binary({reinterpret_cast<const std::byte*>(data), size})) {
    const std::string contents = image.contents();
    if (image.kind == Image::Kind::Cubin) read_cubin(bytes_of(contents));
  }
  return 0;
} catch (const warpglass::Error&) {
  return 0;
}
