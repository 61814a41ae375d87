#include "timing/arena.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "support/units.h"

namespace warpglass::timing {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kChunkBytes = 8 * kHugePage;
constexpr size_t kChunksKept = 4;

}  // namespace

Arena::~Arena() { keep_only(0); }

void Arena::rewind() {
  keep_only(kChunksKept);
  current_ = used_ = 0;
}

void Arena::keep_only(size_t chunks) {
  for (; chunks_.size() > chunks; chunks_.pop_back())
    ::munmap(chunks_.back().data(), chunks_.back().size());
}

void* Arena::do_allocate(size_t bytes, size_t alignment) {
  const std::lock_guard lock(mutex_);
  for (;; ++current_, used_ = 0) {
    if (current_ == chunks_.size()) {
      const size_t size = std::max(kChunkBytes, bytes);
      void* const start =
          ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (start == MAP_FAILED) throw std::bad_alloc();
      ::madvise(start, size, MADV_HUGEPAGE);
      chunks_.emplace_back(static_cast<std::byte*>(start), size);
    }
    const size_t offset = round_up(used_, alignment);
    if (offset + bytes > chunks_[current_].size()) continue;
    used_ = offset + bytes;
    return &chunks_[current_][offset];
  }
}

}  // namespace warpglass::timing
