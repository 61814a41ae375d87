#pragma once

#include <memory_resource>
#include <mutex>
#include <span>
#include <vector>

namespace warpglass::timing {

/// Memory that is handed out in order, from any thread, and taken back all at once. A chip's state
/// is tens of megabytes of small lists that every quantum goes through. Here they lie on huge
/// pages, which launch after launch uses again.
class Arena final : public std::pmr::memory_resource {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() override;

  /// All that it has handed out must be out of use.
  void rewind();

 private:
  void* do_allocate(size_t bytes, size_t alignment) override;
  void do_deallocate(void* /*block*/, size_t /*bytes*/, size_t /*alignment*/) override {}
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
  void keep_only(size_t chunks);

  std::mutex mutex_;
  std::vector<std::span<std::byte>> chunks_;
  size_t current_ = 0;
  size_t used_ = 0;  ///< Of the current chunk.
};

}  // namespace warpglass::timing
