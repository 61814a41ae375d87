#include "api/cuda/code/kept_ptx.h"

#include "ptx/cubin.h"
#include "ptx/parse.h"
#include "support/cache.h"
#include "support/files.h"
#include "support/text.h"

namespace warpglass::api {
namespace {

constexpr std::string_view kUnitSeparator = "\n// The next linked unit begins here.\n";
constexpr std::string_view kStore = "ptx-1";
/// A comment would not last: fatbinary removes them.
constexpr std::string_view kKeptMark = "\"Warpglass kept this PTX for its cubin\"";

bool starts_cubin(std::string_view bytes) {
  return bytes.size() >= sizeof(uint32_t) && ptx::is_cubin(bytes.data());
}

std::string entry_name(std::string_view cubin) {
  // Tools pad a cubin in different ways, so only what its headers cover counts.
  return digest(cubin.substr(0, ptx::cubin_at(cubin.data()).size())) + ".ptx";
}

}  // namespace

std::string join_units(std::span<const std::string> ptx) {
  std::string text;
  for (const std::string& unit : ptx) {
    if (!text.empty()) text += kUnitSeparator;
    text += unit.c_str();  // NOLINT(readability-redundant-string-cstr): drops any terminator.
  }
  return text;
}

std::vector<std::string> split_units(std::string_view text) {
  std::vector<std::string> units;
  for (size_t end = 0; (end = text.find(kUnitSeparator)) != std::string::npos;) {
    units.emplace_back(text.substr(0, end));
    text.remove_prefix(end + kUnitSeparator.size());
  }
  units.emplace_back(text);
  return units;
}

void keep_ptx(std::string_view cubin, std::span<const std::string> ptx) {
  if (!starts_cubin(cubin) || ptx.empty()) return;
  Cache(kStore).write_plain(entry_name(cubin),
                            fmt::format("{}\n.pragma {};\n", join_units(ptx), kKeptMark));
}

std::optional<std::string> find_kept_ptx(std::string_view cubin) {
  return starts_cubin(cubin) ? Cache(kStore).find_plain(entry_name(cubin)) : std::nullopt;
}

std::vector<std::string> kept_units(std::string_view cubin) {
  const auto path = find_kept_ptx(cubin);
  return path ? split_units(read_file(*path, ptx::kMaxModuleSize)) : std::vector<std::string>();
}

bool was_kept(std::string_view ptx) { return ptx.rfind(kKeptMark) != std::string_view::npos; }

}  // namespace warpglass::api
