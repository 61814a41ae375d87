// The range of addresses that is kept for device memory, and how it is given out.

#include "exec/address_space.h"

#include <cerrno>
#include <cstring>
#include <mutex>

#include "support/error.h"

namespace warpglass::exec {
namespace {

/// Asking for the same place every time makes addresses in messages repeat from run to run.
constexpr uint64_t kPreferredBase = 0x7000'0000'0000;
constexpr uint64_t kLargestSpan = 1ULL << 42;
constexpr uint64_t kSmallestSpan = 1ULL << 30;

}  // namespace

void* map_anonymous(void* where, uint64_t bytes, int protection, int flags) {
  void* start =
      mmap(where, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
  return start == MAP_FAILED ? nullptr : start;
}

std::shared_ptr<void> map_zeros(uint64_t bytes, int protection) {
  void* start = map_anonymous(nullptr, bytes, protection);
  if (start == nullptr) return nullptr;
  return {start, [bytes](void* mapping) { munmap(mapping, bytes); }};
}

Memory::Memory(Bytes capacity) : space_(std::make_shared<Space>()), capacity_(capacity) {
  for (span_ = kLargestSpan; span_ >= kSmallestSpan; span_ = std::min(span_ / 2, kRoomySpan)) {
    base_ = reinterpret_cast<uint64_t>(
        map_anonymous(reinterpret_cast<void*>(kPreferredBase), span_, PROT_NONE));
    if (base_ != 0) break;
  }
  if (base_ == 0) {
    fail("cannot reserve addresses for device memory: {}; raise `ulimit -v`", std::strerror(errno));
  }
  space_->reservation = {reinterpret_cast<void*>(base_),
                         [bytes = span_](void* start) { munmap(start, bytes); }};
  space_->next_address = base_ + kLargePage;
  space_->devices[device_] = this;
}

Memory::Memory(const Memory& sibling, unsigned device)
    : space_(sibling.space_),
      device_(device),
      capacity_(sibling.capacity_),
      base_(sibling.base_),
      span_(sibling.span_) {
  const std::unique_lock lock(space_->mutex);
  space_->devices.at(device_) = this;
}

Memory::~Memory() = default;

/// Goes round the whole span before reusing an address, so that stale pointers keep faulting.
DeviceAddress Memory::take_addresses(uint64_t bytes, uint64_t alignment, uint64_t guard) {
  if (bytes > span_ || alignment > span_) return 0;
  const uint64_t length = guard + bytes + std::max(guard, kGuardBytes);
  const auto first_from = [&](DeviceAddress lowest) {
    return round_up(lowest + guard, alignment) - guard;
  };
  for (const DeviceAddress from : {space_->next_address, base_ + kLargePage}) {
    DeviceAddress start = first_from(from);
    auto next = space_->taken.upper_bound(from);
    if (next != space_->taken.begin()) --next;
    for (; next != space_->taken.end() && next->first < start + length; ++next) {
      start = std::max(start, first_from(next->first + next->second));
    }
    if (start + length > base_ + span_) continue;
    space_->taken[start] = length;
    space_->next_address = start + length;
    return start + guard;
  }
  return 0;
}

/// A range that is asked for by address may follow another with no guard between them.
bool Memory::take_addresses_at(DeviceAddress address, uint64_t bytes) {
  if (!is_device_address(address) || bytes > base_ + span_ - address) return false;
  const auto next = space_->taken.lower_bound(address);
  if (next != space_->taken.end() && next->first - address < bytes) return false;
  if (next != space_->taken.begin()) {
    const auto [start, length] = *std::prev(next);
    const auto reserved = space_->reservations.find(start);
    if (address - start < (reserved != space_->reservations.end() ? reserved->second : length))
      return false;
  }
  space_->taken[address] = bytes;
  return true;
}

uint64_t Memory::take_physical(uint64_t bytes) {
  const uint64_t start = round_up(next_physical_, alignment_for(bytes));
  next_physical_ = start + bytes;
  return start;
}

}  // namespace warpglass::exec
