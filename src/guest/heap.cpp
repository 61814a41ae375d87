// The allocator of a library that is loaded into other people's programs. Those may replace
// `operator new` and `malloc` with ones that count leaks or that call CUDA, so it uses neither.

#include "guest/heap.h"

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <new>

// The sanitizers must see every allocation.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

void warpglass::start_sharing_heap() {}

#else

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): names from elsewhere.
extern "C" void* __libc_malloc(size_t bytes);
extern "C" void __libc_free(void* block);
extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_ignore_object(const void* block);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace warpglass {
namespace {

constexpr size_t kAlignment = __STDCPP_DEFAULT_NEW_ALIGNMENT__;

/// Serves the library's start. Its blocks are powers of two, and begin with their header.
class EarlyHeap {
 public:
  /// Null once it is full.
  void* allocate(size_t bytes) {
    if (bytes > kCapacity) return nullptr;
    const auto size_class = static_cast<unsigned>(std::bit_width(bytes + sizeof(Header) - 1));
    const std::lock_guard lock(mutex_);
    Header* block = free_[size_class];
    if (block != nullptr) {
      free_[size_class] = block->next_free;
    } else {
      const size_t size = size_t{1} << size_class;
      if (size > kCapacity - used_) return nullptr;
      block = new (&storage_[used_]) Header{size_class};
      used_ += size;
    }
    return block + 1;
  }

  bool holds(const void* block) const {
    return reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(storage_.data()) <
           kCapacity;
  }

  void release(void* block) {
    Header* header = static_cast<Header*>(block) - 1;
    const std::lock_guard lock(mutex_);
    header->next_free = free_[header->size_class];
    free_[header->size_class] = header;
  }

 private:
  struct alignas(kAlignment) Header {
    unsigned size_class = 0;
    Header* next_free = nullptr;
  };

  /// It costs only the pages that are touched.
  static constexpr size_t kCapacity = size_t{64} << 20;

  std::mutex mutex_;
  std::array<Header*, 64> free_{};
  size_t used_ = 0;
  alignas(kAlignment) std::array<std::byte, kCapacity> storage_{};
};

constinit EarlyHeap early_heap;
constinit std::atomic<bool> is_sharing = WARPGLASS_SHARES_HEAP_AT_ONCE;

/// LeakSanitizer must be able to look into our blocks, or it would take what other libraries
/// allocate for us as the program's leaks.
void* allocate_from_host(size_t bytes) {
  if (__lsan_ignore_object == nullptr) return __libc_malloc(bytes);
  void* block = std::calloc(1, bytes);
  __lsan_ignore_object(block);
  return block;
}

void release_to_host(void* block) {
  __lsan_ignore_object == nullptr ? __libc_free(block) : std::free(block);
}

void* allocate(size_t bytes) {
  void* block = is_sharing.load(std::memory_order_relaxed) ? nullptr : early_heap.allocate(bytes);
  if (block == nullptr) block = allocate_from_host(bytes);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

/// AddressSanitizer replaces `__libc_memalign`, so this aligns a larger block, whose own address
/// it keeps just before the result.
void* allocate_aligned(size_t bytes, size_t alignment) {
  if (bytes > PTRDIFF_MAX) throw std::bad_alloc();
  size_t room = bytes + alignment;
  auto** block = static_cast<void**>(allocate(room + sizeof(void*)));
  void* start = static_cast<void*>(block + 1);
  std::align(alignment, bytes, start, room);
  static_cast<void**>(start)[-1] = static_cast<void*>(block);
  return start;
}

void release(void* block) {
  if (!early_heap.holds(block)) return release_to_host(block);
  if (!is_sharing.load(std::memory_order_relaxed)) early_heap.release(block);
}

}  // namespace

void start_sharing_heap() { is_sharing.store(true, std::memory_order_relaxed); }

}  // namespace warpglass

// The standard library builds the other forms on these.
void* operator new(size_t bytes) { return warpglass::allocate(bytes); }
void* operator new(size_t bytes, std::align_val_t alignment) {
  return warpglass::allocate_aligned(bytes, static_cast<size_t>(alignment));
}
void operator delete(void* block) noexcept { warpglass::release(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { warpglass::release(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept {
  if (block != nullptr) warpglass::release(static_cast<void**>(block)[-1]);
}

#endif
