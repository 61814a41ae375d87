#include "device/transfer.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "device/sparse_pages.h"

namespace warpglass::device {

bool Region::is_on_device() const {
  return allocation != nullptr && allocation->kind != exec::MemoryKind::Pinned &&
         allocation->kind != exec::MemoryKind::Registered;
}

std::optional<unsigned> Region::holder() const {
  if (allocation == nullptr || is_host_visible(allocation->kind)) return std::nullopt;
  return allocation->device;
}

uint64_t Region::span(const Extent& extent) const {
  if (extent.width == 0 || extent.height == 0 || extent.depth == 0) return 0;
  __extension__ using Wide = unsigned __int128;
  const auto clamped = [](Wide value) { return std::min<Wide>(value, UINT64_MAX); };
  return clamped(clamped(Wide{extent.height - 1} * row_pitch) +
                 clamped(Wide{extent.depth - 1} * slice_pitch) + extent.width);
}

bool Region::locate(const exec::Memory& memory, const Extent& extent) {
  allocation = memory.find_on_any_device(address);
  if (allocation != nullptr) {
    host = memory.host_pointer(address, span(extent));
  } else {
    host = memory.is_device_address(address) ? nullptr : reinterpret_cast<std::byte*>(address);
  }
  return host != nullptr;
}

/// Whether the host's pages there are private ones, which nothing else refers to.
static bool has_own_pages(const Region& region) {
  return region.allocation != nullptr && region.allocation->kind == exec::MemoryKind::Device &&
         !region.allocation->is_shared;
}

void Copy::perform() const {
  const bool is_one_row = extent.height == 1 && extent.depth == 1;
  if (is_one_row && has_own_pages(destination) && source.allocation != destination.allocation)
    return copy_sparsely({destination.host, extent.width}, source.host);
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
  const auto fill = has_own_pages(destination) ? fill_sparsely : fill_densely;
  if (destination.span(extent) == extent.bytes().count())
    return fill({destination.host, extent.bytes().count()}, pattern);
  for_each_row(extent, [&](size_t row, size_t slice) {
    fill({destination.host + destination.offset_of(row, slice), extent.width}, pattern);
  });
}

}  // namespace warpglass::device
