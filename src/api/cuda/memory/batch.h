#pragma once

#include "api/cuda/stream.h"

// The rules that batches of copies, prefetches and discards share.

namespace warpglass::api {

inline Stream& stream_for_batch(const void* handle) {
  Stream& stream = stream_of(handle);
  require(!stream.is_legacy());
  require(stream.capture == nullptr, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  return stream;
}

/// Setting `i` holds from member `firsts[i]` on. Calls `visit(member, setting)` for each member.
template <class Setting>
void for_each_in_batch(size_t count, const Setting* settings, const size_t* firsts,
                       size_t setting_count, auto visit) {
  require(settings != nullptr && setting_count > 0 && setting_count <= count && at(firsts) == 0);
  const auto end_of = [&](size_t i) { return i + 1 < setting_count ? firsts[i + 1] : count; };
  for (size_t i = 0; i < setting_count; ++i) require(firsts[i] < end_of(i));
  for (size_t i = 0; i < setting_count; ++i) {
    for (size_t member = firsts[i]; member < end_of(i); ++member) visit(member, settings[i]);
  }
}

}  // namespace warpglass::api
