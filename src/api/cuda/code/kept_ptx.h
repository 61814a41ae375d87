#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// What a cubin was made from is remembered on disk, so that loading it finds the PTX in any
// process.

namespace warpglass::api {

/// Several PTX texts as one, and back.
std::string join_units(std::span<const std::string> ptx);
std::vector<std::string> split_units(std::string_view text);

void keep_ptx(std::string_view cubin, std::span<const std::string> ptx);

/// The file that holds what was kept for this cubin, if anything was.
std::optional<std::string> find_kept_ptx(std::string_view cubin);

/// Empty if nothing was kept.
std::vector<std::string> kept_units(std::string_view cubin);

/// Whether PTX in a fat binary was put there for its cubin, so that a GPU would not have it.
bool was_kept(std::string_view ptx);

}  // namespace warpglass::api
