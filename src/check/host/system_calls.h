#pragma once

#include <array>
#include <cstdint>
#include <functional>

namespace warpglass::check {

/// One that the program is about to make. No member allocates.
struct SystemCall {
  struct Buffer {
    uint64_t address;
    uint64_t bytes;
    bool is_written;
  };

  long number;
  std::array<uint64_t, 6> arguments;

  /// Whether it leaves threads, signals and existing mappings as they are.
  bool is_plain() const;
  /// For the calls that move data to or from a file or a socket.
  void for_each_buffer(const std::function<void(const Buffer&)>& visit) const;
};

}  // namespace warpglass::check
