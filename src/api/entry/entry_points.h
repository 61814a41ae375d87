#pragma once

#include <string_view>

namespace warpglass::api {

struct Call;

inline constexpr int kCurrentToolkit = 13;
inline constexpr int kPreviousToolkit = 12;

/// The address to call for API function `name`, as toolkit `major` declares it. A function that is
/// not implemented gets one too, which fails with its name.
void* entry_point(std::string_view name, int major = kCurrentToolkit);

/// For the test that every binding is called: if WARPGLASS_CALL_LOG names a file, lists there the
/// bindings that exist, every name that they answer to, and those that are called.
void note_first_call(const Call& call);

/// Whether NVIDIA's runtime library, of any supported toolkit, has a function of this name.
bool is_runtime_function(std::string_view name);

}  // namespace warpglass::api
