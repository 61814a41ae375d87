#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <new>

#include "support/error.h"

namespace warpglass::check {

/// An array that starts as zeros and, if it is large, costs only the pages that are written.
template <class T>
class ZeroedArray {
 public:
  explicit ZeroedArray(size_t count) : bytes_(count * sizeof(T)) {}
  ZeroedArray(const ZeroedArray&) = delete;
  ZeroedArray& operator=(const ZeroedArray&) = delete;
  ~ZeroedArray() { clear(); }

  /// Whether `data` has not been called since it was last cleared.
  bool is_untouched() const { return data_ == nullptr; }

  T* data() {
    if (data_ == nullptr) [[unlikely]]
      allocate();
    return data_;
  }

  void clear() {
    if (data_ != nullptr && is_mapped()) munmap(data_, bytes_);
    if (!is_mapped()) std::free(data_);
    data_ = nullptr;
  }

 private:
  // Huge pages make scattered use faster, but would make a vast and sparsely used array expensive.
  static constexpr size_t kLeastOnHugePages = size_t{4} << 20;
  static constexpr size_t kMostOnHugePages = size_t{256} << 20;

  bool is_mapped() const { return bytes_ >= size_t{1} << 16; }

  void allocate() {
    void* start = is_mapped() ? mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                              : std::calloc(bytes_ + 1, 1);
    if (start == nullptr || start == MAP_FAILED)
      fail("there is not enough memory to check this program");
    if (bytes_ >= kLeastOnHugePages && bytes_ <= kMostOnHugePages)
      madvise(start, bytes_, MADV_HUGEPAGE);
    data_ = static_cast<T*>(start);
  }

  size_t bytes_;
  T* data_ = nullptr;
};

}  // namespace warpglass::check
