#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>

#include "support/error.h"

// Reads the containers of device code, with every offset checked.

namespace warpglass::ptx {

using ByteSpan = std::span<const std::byte>;

inline ByteSpan bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

inline std::string_view text_of(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline ByteSpan slice(ByteSpan bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset)
    fail("the program's device code is damaged: a part of it lies beyond its end");
  return bytes.subspan(offset, size);
}

template <class Record>
Record read_record(ByteSpan bytes, uint64_t offset = 0) {
  Record record;
  std::memcpy(&record, slice(bytes, offset, sizeof record).data(), sizeof record);
  return record;
}

/// For the header of something that an API was given without a size.
template <class Record>
Record read_header(const void* start) {
  return read_record<Record>({static_cast<const std::byte*>(start), sizeof(Record)});
}

}  // namespace warpglass::ptx
