#include "check/host/pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "support/descriptor.h"

namespace warpglass::check {

bool has_own_pages(const exec::Allocation& allocation) {
  using enum exec::MemoryKind;
  return is_among(allocation.kind, Managed, Pinned) && allocation.guard != 0;
}

void for_each_touched_page(uint64_t start, uint64_t bytes,
                           const std::function<void(uint64_t)>& visit) {
  constexpr uint64_t kPresentOrSwapped = uint64_t{3} << 62;
  constexpr uint64_t kOfFile = uint64_t{1} << 61;
  const Descriptor map(::open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
  std::array<uint64_t, 512> entries{};
  const uint64_t end = start + bytes;
  for (uint64_t page = start & -kPageBytes; page < end;) {
    const uint64_t count = std::min(divide_rounding_up(end - page, kPageBytes), entries.size());
    const auto wanted = static_cast<ssize_t>(count * sizeof(uint64_t));
    const auto offset = static_cast<off_t>(page / kPageBytes * sizeof(uint64_t));
    if (::pread(map.get(), entries.data(), wanted, offset) != wanted)
      entries.fill(kPresentOrSwapped);
    for (size_t index = 0; index < count; ++index, page += kPageBytes) {
      if ((entries[index] & kPresentOrSwapped) != 0 && (entries[index] & kOfFile) == 0) visit(page);
    }
  }
}

void read_page(uint64_t page, PageCopy& copy) {
  std::byte* target = copy.data();
  size_t count = copy.size();
  asm volatile("rep movsb" : "+D"(target), "+S"(page), "+c"(count) : : "memory");
}

bool is_mapped(uint64_t page) {
  unsigned char residence = 0;
  return ::mincore(reinterpret_cast<void*>(page), kPageBytes, &residence) == 0;
}

}  // namespace warpglass::check
