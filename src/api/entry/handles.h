#pragma once

#include <array>
#include <utility>

#include "api/cuda/registry.h"

// Bodies that the stand-ins for several libraries have in common.

namespace warpglass::api {

template <class Object>
void create_object(Object** handle) {
  at(handle) = Registry<Object>::create();
}

template <class Object>
void destroy_object(Object* handle) {
  if (handle != nullptr) Registry<Object>::remove(handle);
}

template <class Object>
Object& object_of(const Object* handle) {
  return Registry<Object>::get(handle);
}

template <class Object>
void set_stream_of(Object* handle, const void* stream) {
  object_of(handle).stream_handle = stream;
}

template <class Object>
void get_stream_of(Object* handle, const void** stream) {
  at(stream) = object_of(handle).stream_handle;
}

/// The version's major number, its minor one or its patch level.
template <int kMajor, int kMinor, int kPatch>
void get_version_part(unsigned part, int* value) {
  require(part < 3);
  at(value) = std::array{kMajor, kMinor, kPatch}[part];
}

namespace detail {

template <class Indices, auto... kValues>
struct Answer;

template <size_t... kIndices, auto... kValues>
struct Answer<std::index_sequence<kIndices...>, kValues...> {
  template <size_t>
  using Skipped = uintptr_t;
  static void call(Skipped<kIndices>... /*skipped*/, decltype(kValues)*... results) {
    ((at(results) = kValues), ...);
  }
};

}  // namespace detail

/// A body that passes over `kSkipped` arguments, none of them floating-point, and stores the values
/// through the next ones. The stand-ins work in the host's memory, so their workspaces never vary.
template <size_t kSkipped, auto... kValues>
inline constexpr auto answer = detail::Answer<std::make_index_sequence<kSkipped>, kValues...>::call;

}  // namespace warpglass::api
