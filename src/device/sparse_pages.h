#pragma once

#include <cstddef>
#include <span>
#include <string_view>

// Programs clear caches of many gigabytes and then use a little of them. These fill and copy so
// that the host still pays only for the pages that kernels touch.

namespace warpglass::device {

/// Repeats the pattern, a whole number of times.
void fill_densely(std::span<std::byte> bytes, std::string_view pattern);

/// The same for bytes whose pages are private and anonymous, and so may be replaced.
void fill_sparsely(std::span<std::byte> bytes, std::string_view pattern);

/// Into such bytes, from a source that does not overlap them. Long runs of zeros cost no pages.
void copy_sparsely(std::span<std::byte> bytes, const std::byte* source);

}  // namespace warpglass::device
