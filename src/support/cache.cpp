#include "support/cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <vector>

#include "support/error.h"
#include "support/files.h"
#include "support/fingerprint.h"
#include "support/text.h"

namespace warpglass {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostEntries = 10'000;
/// A process trims again when it has written this part of either bound.
constexpr unsigned kTrimsPerFill = 16;
constexpr uint64_t kBlockBytes = 512;

Bytes size_limit() {
  const char* chosen = std::getenv("WARPGLASS_CACHE_SIZE");
  try {
    return chosen != nullptr && *chosen != '\0' ? parse_bytes(chosen) : kGiB;
  } catch (const Error& error) {
    fail("WARPGLASS_CACHE_SIZE: {}", error.what());
  }
}

/// Use counts as a change, since many file systems keep no time of access.
void mark_used(const std::string& path) { ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0); }

struct Entry {
  fs::path path;
  std::pair<time_t, long> used;
  Bytes size;
};

Entry measure(const fs::path& path) {
  struct stat status{};
  ::lstat(path.c_str(), &status);
  Entry entry{
      path, {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, Bytes(status.st_blocks * kBlockBytes)};
  if (!S_ISDIR(status.st_mode)) return entry;
  std::error_code error;
  for (fs::directory_iterator part(path, error), end; part != end; part.increment(error))
    entry.size += measure(part->path()).size;
  return entry;
}

bool remove_unless_held(const fs::path& path) {
  const Descriptor entry(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (entry && ::flock(entry.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
  std::error_code ignored;
  fs::remove_all(path, ignored);
  return true;
}

/// Whether this process has yet to trim the folder, or has written much since it did.
bool is_trim_due(const std::string& folder, size_t written) {
  constexpr size_t kTallies = 64;
  static std::array<std::atomic<int64_t>, kTallies> allowances;
  std::atomic<int64_t>& allowance = allowances[std::hash<std::string>()(folder) % kTallies];
  const uint64_t limit = size_limit().count();
  allowance -= std::max(written, limit / kMostEntries);
  if (allowance > 0) return false;
  allowance = limit / kTrimsPerFill;
  return true;
}

std::string checksum(std::string_view name, std::string_view contents) {
  return digest(digest(contents).append(name));
}

}  // namespace

Cache::Cache(std::string_view kind) : folder_(cache_directory(kind)) {}

std::string Cache::path_of(std::string_view name) const {
  return fmt::format("{}/{}", folder_, name);
}

std::optional<std::string> Cache::read(std::string_view name) const {
  const auto path = find_plain(name);
  if (!path) return std::nullopt;
  try {
    std::string contents = read_file(*path, kGiB);
    const std::string recorded = contents.substr(0, contents.find('\n'));
    contents.erase(0, recorded.size() + 1);
    if (recorded == checksum(name, contents)) return contents;
  } catch (const Error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

void Cache::write(std::string_view name, std::string_view contents) const {
  try {
    write_plain(name, fmt::format("{}\n{}", checksum(name, contents), contents));
  } catch (const Error&) {
    return;
  }
}

std::string Cache::write_plain(std::string_view name, std::string_view contents) const {
  std::string path = path_of(name);
  write_file(path, contents);
  if (is_trim_due(folder_, contents.size())) trim();
  return path;
}

std::optional<std::string> Cache::find_plain(std::string_view name) const {
  std::string path = path_of(name);
  if (::access(path.c_str(), R_OK) != 0) return std::nullopt;
  mark_used(path);
  return path;
}

Descriptor Cache::hold_folder(std::string_view name) const {
  const std::string path = path_of(name);
  while (true) {
    if (::mkdir(path.c_str(), ACCESSPERMS) != 0 && errno != EEXIST)
      fail("cannot make the folder {}: {}", path, std::strerror(errno));
    Descriptor folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!folder && errno != ENOENT) fail("cannot open {}: {}", path, std::strerror(errno));
    ::flock(folder.get(), LOCK_SH);
    // Another process may have trimmed it away before it was held.
    struct stat status{};
    if (::fstat(folder.get(), &status) != 0 || status.st_nlink == 0) continue;
    mark_used(path);
    return folder;
  }
}

void Cache::trim() const {
  const Bytes limit = size_limit();
  std::vector<Entry> entries;
  Bytes total;
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error), end; entry != end; entry.increment(error))
    total += entries.emplace_back(measure(entry->path())).size;
  if (entries.empty()) return;
  std::ranges::sort(entries, {}, &Entry::used);
  size_t count = entries.size();
  entries.pop_back();  // The newest is about to be used, however large it is.
  for (const Entry& entry : entries) {
    if (total <= limit && count <= kMostEntries) break;
    if (!remove_unless_held(entry.path)) continue;
    total -= entry.size;
    --count;
  }
}

std::string fingerprint(const std::string& path) {
  struct stat status{};
  return fingerprint_of(::stat(path.c_str(), &status) == 0 ? &status : nullptr).data();
}

}  // namespace warpglass
