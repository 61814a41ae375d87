#include "support/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

#include "support/error.h"
#include "support/output_file.h"
#include "support/text.h"

namespace warpglass {
namespace {

namespace fs = std::filesystem;

fs::path path_in(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

bool make_own_directory(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  return !error && ::access(path.c_str(), W_OK) == 0;
}

}  // namespace

std::string read_file(const std::string& path, Bytes limit) {
  std::ifstream file(path, std::ios::binary);
  if (!file) fail("cannot read {}: {}", path, std::strerror(errno));
  if (fs::is_directory(path)) fail("cannot read {}: it is a folder", path);
  std::string contents;
  std::array<char, 1 << 16> chunk;
  while (file.read(chunk.data(), chunk.size()) || file.gcount() > 0) {
    contents.append(chunk.data(), file.gcount());
    if (contents.size() > limit.count()) {
      fail("{} is larger than the limit of {}", path, format_bytes(limit));
    }
  }
  if (file.bad()) fail("cannot read {}: {}", path, std::strerror(errno));
  return contents;
}

std::string read_text_file(const std::string& path, Bytes limit) {
  const std::string raw = read_file(path, limit);
  std::string_view rest = raw;
  if (rest.starts_with("\xff\xfe") || rest.starts_with("\xfe\xff")) {
    fail("{} is saved as UTF-16; save it as UTF-8", path);
  }
  if (rest.starts_with("\xef\xbb\xbf")) rest.remove_prefix(3);
  std::string text;
  text.reserve(rest.size());
  for (size_t i = 0; i < rest.size(); ++i) {
    if (rest.substr(i).starts_with("\r\n")) continue;
    text += rest[i] == '\r' ? '\n' : rest[i];
  }
  return text;
}

void write_file(const std::string& path, std::string_view contents) {
  OutputFile file(path);
  file.write(contents);
  file.commit();
}

std::optional<std::string> read_source_line(const std::string& path, unsigned number) {
  std::error_code ignored;
  if (number == 0 || !fs::is_regular_file(path, ignored)) return std::nullopt;
  std::ifstream file(path);
  std::string line;
  for (unsigned i = 0; i < number; ++i) {
    if (!std::getline(file, line)) return std::nullopt;
  }
  if (line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
  return std::string(trim(line));
}

std::string cache_directory(std::string_view kind) {
  std::vector<fs::path> roots;
  if (const fs::path chosen = path_in("WARPGLASS_CACHE"); !chosen.empty()) roots.push_back(chosen);
  // The XDG specification has an empty or relative path ignored.
  if (const fs::path xdg = path_in("XDG_CACHE_HOME"); xdg.is_absolute())
    roots.push_back(xdg / "warpglass");
  if (const fs::path home = path_in("HOME"); home.is_absolute())
    roots.push_back(home / ".cache/warpglass");
  for (const fs::path& root : roots) {
    if (make_own_directory(root / kind)) return fs::absolute(root / kind);
  }
  // Cached files get executed, so a shared folder will do only if nobody else can write to it.
  const fs::path temporary = path_in("TMPDIR").is_absolute() ? path_in("TMPDIR") : "/tmp";
  const fs::path root = temporary / fmt::format("warpglass-{}", ::getuid());
  ::mkdir(root.c_str(), 0700);
  struct stat status{};
  const bool is_private = ::lstat(root.c_str(), &status) == 0 && status.st_uid == ::getuid() &&
                          (status.st_mode & 0077) == 0;
  if (is_private && make_own_directory(root / kind)) return root / kind;
  fail("found no folder to keep a cache in; set WARPGLASS_CACHE to a writable one");
}

}  // namespace warpglass
