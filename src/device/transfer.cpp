#include "device/transfer.h"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace warpglass::device {

bool Region::is_on_device() const {
  return allocation != nullptr && allocation->kind != exec::MemoryKind::Pinned &&
         allocation->kind != exec::MemoryKind::Registered;
}

uint64_t Region::span(const Extent& extent) const {
  if (extent.width == 0 || extent.height == 0 || extent.depth == 0) return 0;
  __extension__ using Wide = unsigned __int128;
  const auto clamped = [](Wide value) { return std::min<Wide>(value, UINT64_MAX); };
  return clamped(clamped(Wide{extent.height - 1} * row_pitch) +
                 clamped(Wide{extent.depth - 1} * slice_pitch) + extent.width);
}

bool Region::locate(const exec::Memory& memory, const Extent& extent) {
  allocation = memory.find(address);
  if (allocation != nullptr) {
    host = memory.host_pointer(address, span(extent));
  } else {
    host = memory.is_device_address(address) ? nullptr : reinterpret_cast<std::byte*>(address);
  }
  return host != nullptr;
}

void Copy::perform() const {
  for_each_row(extent, [&](size_t row, size_t slice) {
    std::memmove(destination.host + destination.offset_of(row, slice),
                 source.host + source.offset_of(row, slice), extent.width);
  });
}

void Copy::stage() {
  auto bytes = std::make_shared<std::byte[]>(extent.bytes().count());
  const Region packed{source.address, extent.width, extent.width * extent.height, bytes.get()};
  Copy{packed, source, extent}.perform();
  source = packed;
  staging = std::move(bytes);
}

/// A kernel or another stream may be waiting for a single word, so that is stored indivisibly.
template <class Word>
static bool store_as_word(const Fill& fill) {
  if (fill.extent.bytes().count() != sizeof(Word) || fill.pattern.size() != sizeof(Word) ||
      fill.destination.address % sizeof(Word) != 0)
    return false;
  Word value = 0;
  std::memcpy(&value, fill.pattern.data(), sizeof value);
  std::atomic_ref(*reinterpret_cast<Word*>(fill.destination.host)).store(value);
  return true;
}

void Fill::perform() const {
  if (store_as_word<uint32_t>(*this) || store_as_word<uint64_t>(*this)) return;
  const bool is_one_byte = pattern.find_first_not_of(pattern[0]) == std::string::npos;
  for_each_row(extent, [&](size_t row, size_t slice) {
    std::byte* start = destination.host + destination.offset_of(row, slice);
    if (is_one_byte) {
      std::memset(start, pattern[0], extent.width);
      return;
    }
    std::memcpy(start, pattern.data(), pattern.size());
    for (size_t filled = pattern.size(); filled < extent.width; filled *= 2) {
      std::memcpy(start + filled, start, std::min(filled, extent.width - filled));
    }
  });
}

}  // namespace warpglass::device
