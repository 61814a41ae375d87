#include "device/sparse_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <vector>

#include "support/descriptor.h"
#include "support/error.h"
#include "support/units.h"

namespace warpglass::device {
namespace {

/// Pages are replaced in aligned runs of this length. Less is cheaper to write.
constexpr size_t kRunBytes = size_t{16} << 20;
/// A page that starts as a pattern is slow to write for the first time.
constexpr size_t kLeastMappedPattern = size_t{1} << 30;

std::span<std::byte> whole_runs_in(std::span<std::byte> bytes) {
  const auto start = reinterpret_cast<uintptr_t>(bytes.data());
  const size_t head = std::min(round_up(start, kRunBytes) - start, bytes.size());
  return bytes.subspan(head, (bytes.size() - head) / kRunBytes * kRunBytes);
}

void replace_pages(std::span<std::byte> bytes, int file) {
  const int flags = MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE | (file < 0 ? MAP_ANONYMOUS : 0);
  if (mmap(bytes.data(), bytes.size(), PROT_READ | PROT_WRITE, flags, file, 0) == MAP_FAILED)
    fail("cannot fill device memory: {}", std::strerror(errno));
}

void clear(std::span<std::byte> runs) {
  // Dropping pages keeps a mapping's huge pages, but would bring back a pattern that was mapped.
  madvise(runs.data(), runs.size(), MADV_DONTNEED);
  for (size_t done = 0; done < runs.size(); done += kRunBytes) {
    const std::span<std::byte> run = runs.subspan(done, kRunBytes);
    constexpr size_t kLongestPattern = 128;
    if (std::ranges::any_of(run.first(kLongestPattern),
                            [](std::byte each) { return each != std::byte{0}; }))
      replace_pages(run, -1);
  }
}

void map_pattern(std::span<std::byte> runs, std::string_view pattern) {
  std::vector<std::byte> run(kRunBytes);
  fill_densely(run, pattern);
  const Descriptor file(memfd_create("warpglass-pattern", MFD_CLOEXEC));
  if (write(file.get(), run.data(), run.size()) != static_cast<ssize_t>(run.size()))
    return fill_densely(runs, pattern);
  for (size_t done = 0; done < runs.size(); done += kRunBytes)
    replace_pages(runs.subspan(done, kRunBytes), file.get());
}

}  // namespace

void fill_densely(std::span<std::byte> bytes, std::string_view pattern) {
  if (bytes.empty()) return;
  if (pattern.find_first_not_of(pattern[0]) == std::string_view::npos) {
    std::memset(bytes.data(), pattern[0], bytes.size());
    return;
  }
  std::memcpy(bytes.data(), pattern.data(), pattern.size());
  for (size_t filled = pattern.size(); filled < bytes.size(); filled *= 2)
    std::memcpy(&bytes[filled], bytes.data(), std::min(filled, bytes.size() - filled));
}

void fill_sparsely(std::span<std::byte> bytes, std::string_view pattern) {
  const std::span<std::byte> runs = whole_runs_in(bytes);
  const size_t head = runs.data() - bytes.data();
  const bool is_zero = pattern.find_first_not_of('\0') == std::string_view::npos;
  if (runs.empty() || head % pattern.size() != 0 || kRunBytes % pattern.size() != 0 ||
      (!is_zero && runs.size() < kLeastMappedPattern))
    return fill_densely(bytes, pattern);
  fill_densely(bytes.first(head), pattern);
  is_zero ? clear(runs) : map_pattern(runs, pattern);
  fill_densely(bytes.subspan(head + runs.size()), pattern);
}

void copy_sparsely(std::span<std::byte> bytes, const std::byte* source) {
  const std::span<std::byte> runs = whole_runs_in(bytes);
  const size_t head = runs.data() - bytes.data();
  std::copy_n(source, head, bytes.data());
  for (size_t done = head; done < head + runs.size(); done += kRunBytes) {
    const std::byte* const run = source + done;
    if (run[0] == std::byte{0} && std::memcmp(run, run + 1, kRunBytes - 1) == 0) {
      clear(bytes.subspan(done, kRunBytes));
    } else {
      std::copy_n(run, kRunBytes, &bytes[done]);
    }
  }
  std::copy(source + head + runs.size(), source + bytes.size(), bytes.data() + head + runs.size());
}

}  // namespace warpglass::device
