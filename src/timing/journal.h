#pragma once

#include <array>
#include <atomic>
#include <bitset>
#include <memory_resource>
#include <mutex>
#include <unordered_map>

#include "exec/block.h"

namespace warpglass::exec {
class Kernel;
}

namespace warpglass::timing {

/// Whether all that the kernel changes is global memory, and it neither waits for other work nor
/// signals to it.
bool can_be_undone(const exec::Kernel& kernel);

/// Keeps the bytes of global memory that a launch overwrites, so that it can be run again.
class Journal {
 public:
  explicit Journal(Bytes most) : most_pages_(most.count() / kPageBytes) {}

  /// Call before each store, from any thread. False if the store cannot be undone unseen, or if
  /// too much has been kept.
  bool keep(exec::Block& block, exec::DeviceAddress address, uint64_t bytes);
  bool keep(exec::Block& block, const exec::Access& access);

  /// Whether every store was kept.
  bool is_whole() const { return is_whole_; }

  /// Undoes the stores or, the next time, makes them again.
  void exchange();

 private:
  static constexpr size_t kPageBytes = 256;

  struct Page {
    std::bitset<kPageBytes> is_kept;
    std::array<std::byte, kPageBytes> bytes;
  };

  struct alignas(64) Shard {
    std::mutex mutex;
    std::pmr::monotonic_buffer_resource memory;
    std::pmr::unordered_map<std::byte*, Page> pages{&memory};
  };

  size_t most_pages_;
  std::array<Shard, 64> shards_;
  std::atomic<bool> is_whole_ = true;
};

}  // namespace warpglass::timing
