// In place of libFuzzer: gives a fuzzer each file of a folder, whole and cut short at many places.

#include <cstdint>
#include <filesystem>

#include "support/files.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

int main(int argc, char** argv) {
  constexpr size_t kCuts = 200;
  if (argc != 2 || std::filesystem::is_empty(argv[1])) return EXIT_FAILURE;
  for (const auto& entry : std::filesystem::directory_iterator(argv[1])) {
    const std::string bytes = warpglass::read_file(entry.path(), warpglass::kMiB);
    const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
    for (size_t cut = 1; cut <= kCuts; ++cut)
      LLVMFuzzerTestOneInput(data, bytes.size() * cut / kCuts);
  }
}
