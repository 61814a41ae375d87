#include "check/host/fresh_pattern.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <bitset>
#include <cerrno>
#include <cstring>
#include <vector>

#include "check/host/pages.h"
#include "support/descriptor.h"
#include "support/error.h"

namespace warpglass::check {
namespace {

using Word = uint32_t;

constexpr uint64_t kWordsInPage = kPageBytes / sizeof(Word);
constexpr uint64_t kPeriodBytes = uint64_t{1} << 20;
/// Each period takes a mapping, of which a process has few.
constexpr uint64_t kMostPatternBytes = 64 * kPeriodBytes;
/// Among more random words than these, one that equals the pattern's is no longer a rarity.
constexpr uint64_t kLargestWithLoneHoles = 64 << 10;

/// Its bytes lie from 0x90 to 0xaf: no ASCII, no small integer, and as a float next to zero.
Word word_at(uint64_t offset) {
  constexpr uint64_t kGoldenRatio = 0x9e37'79b9'7f4a'7c15;
  uint64_t mixed = (offset % kPeriodBytes + 1) * kGoldenRatio;
  mixed = (mixed ^ mixed >> 32) * kGoldenRatio;
  return 0x9090'9090 + (static_cast<Word>(mixed >> 32) & 0x1f1f'1f1f);
}

unsigned count_zero_bytes(Word word) {
  return std::ranges::count(std::bit_cast<std::array<uint8_t, sizeof word>>(word), 0);
}

/// The words of a page that are as they started. None, if the host seems to store bytes or halves
/// far apart: then one that equals the pattern's would hide a whole word's store.
std::bitset<kWordsInPage> unchanged_words(const exec::Allocation& allocation, uint64_t page,
                                          uint64_t words) {
  std::bitset<kWordsInPage> unchanged;
  unsigned partly_changed = 0;
  for (uint64_t index = 0; index < words; ++index) {
    const uint64_t offset = page + index * sizeof(Word);
    Word word = 0;
    std::memcpy(&word, allocation.host + offset, sizeof word);
    const Word changes = word ^ word_at(offset);
    unchanged[index] = changes == 0;
    partly_changed += changes != 0 && count_zero_bytes(changes) >= 2 ? 1 : 0;
  }
  // The page has been written, so if none has changed, a store has matched.
  if (partly_changed > 1 || unchanged.count() == words) return {};
  if (allocation.size > kLargestWithLoneHoles) unchanged &= unchanged << 1 | unchanged >> 1;
  return unchanged;
}

}  // namespace

void lay_fresh_pattern(const exec::Allocation& allocation) {
  if (!has_own_pages(allocation)) return;
  const uint64_t bytes = std::min(round_up(allocation.size, kPageBytes), kMostPatternBytes);
  static const auto& pattern = *[] {
    auto* words = new std::vector<Word>(kPeriodBytes / sizeof(Word));
    for (size_t index = 0; index < words->size(); ++index)
      (*words)[index] = word_at(index * sizeof(Word));
    return words;
  }();
  const Descriptor file(::memfd_create("warpglass-fresh", MFD_CLOEXEC));
  const uint64_t period = std::min(bytes, kPeriodBytes);
  if (::write(file.get(), pattern.data(), period) != static_cast<ssize_t>(period)) return;
  for (uint64_t done = 0; done < bytes; done += period) {
    if (::mmap(allocation.host + done, std::min(period, bytes - done), PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file.get(), 0) == MAP_FAILED)
      fail("cannot map host memory: {}", std::strerror(errno));
  }
}

void for_each_written_part(const exec::Allocation& allocation, uint64_t offset_of_page,
                           const std::function<void(uint64_t, uint64_t)>& visit) {
  const uint64_t end = std::min(offset_of_page + kPageBytes, allocation.size);
  const uint64_t words = (end - offset_of_page) / sizeof(Word);
  const auto unchanged = unchanged_words(allocation, offset_of_page, words);
  uint64_t start = offset_of_page;
  for (uint64_t index = 0; index < words && unchanged.any(); ++index) {
    if (!unchanged[index]) continue;
    // Next to written data, a field or an array's end of a byte or two may match by chance.
    const bool is_inside =
        index > 0 && index + 1 < words && unchanged[index - 1] && unchanged[index + 1];
    const uint64_t word = offset_of_page + index * sizeof(Word);
    const uint64_t unwritten = is_inside ? word : word + sizeof(Word) - 1;
    if (unwritten > start) visit(start, unwritten - start);
    start = word + sizeof(Word);
  }
  if (start < end) visit(start, end - start);
}

}  // namespace warpglass::check
