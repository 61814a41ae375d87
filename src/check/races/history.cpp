#include "check/races/history.h"

#include <algorithm>
#include <bit>

namespace warpglass::check {
namespace {

constexpr size_t kSmallestChunk = 4;
constexpr size_t kLargestChunk = size_t{1} << 16;

}  // namespace

ByteMask Record::unknown_bytes(const VectorClock& clock) const {
  if (time < clock.time_of(actor())) return 0;
  ByteMask unknown = 0;
  for (ByteMask rest = bytes; rest != 0; rest &= ~bytes_beside(first_byte(rest))) {
    for (const unsigned lane : exec::each_lane(lanes_at(first_byte(rest)))) {
      if (time >= clock.time_of(actor(), lane)) unknown |= bytes_beside(first_byte(rest));
    }
  }
  return unknown;
}

void Line::tidy(const Sites& sites) {
  written = read = 0;
  writes_end = weak_end = 0;
  const uint32_t was_dormant = std::exchange(dormant, 0);
  const uint32_t old_size = std::exchange(size, 0);
  for (uint32_t index = 0; index < old_size; ++index) {
    if (records[index].bytes == 0) continue;
    records[size] = records[index];
    if (index < was_dormant) {
      ++dormant;
    } else {
      sum_up(size, records[size].bytes, sites[records[size].site].semantics);
    }
    ++size;
  }
}

Record* RecordPool::take(uint32_t capacity) {
  const size_t size_class = std::countr_zero(capacity);
  if (size_class < spare_.size() && !spare_[size_class].empty()) {
    Record* records = spare_[size_class].back();
    spare_[size_class].pop_back();
    return records;
  }
  if (last_chunk_.size() - taken_ < capacity) {
    const size_t size = std::max<size_t>(
        capacity, std::clamp(2 * last_chunk_.size(), kSmallestChunk, kLargestChunk));
    last_chunk_ = {chunks_.emplace_back(std::make_unique_for_overwrite<Record[]>(size)).get(),
                   size};
    taken_ = 0;
  }
  return last_chunk_.data() + std::exchange(taken_, taken_ + capacity);
}

void RecordPool::give_back(Record* records, uint32_t capacity) {
  const size_t size_class = std::countr_zero(capacity);
  if (size_class >= spare_.size()) spare_.resize(size_class + 1);
  spare_[size_class].push_back(records);
}

void RecordPool::clear() {
  if (chunks_.size() > 1) chunks_.erase(chunks_.begin(), chunks_.end() - 1);
  taken_ = 0;
  for (std::vector<Record*>& spare : spare_) spare.clear();
}

void History::share_among(unsigned threads) {
  lines_.data();
  if (pools_.size() < threads) pools_.resize(threads);
}

void History::resize(Line& line, uint32_t capacity, unsigned thread) {
  Record* const records = pools_[thread].take(capacity);
  if (line.capacity() != 0) {
    std::ranges::copy(line.all(), records);
    pools_[thread].give_back(line.records, line.capacity());
  }
  line.records = records;
  line.capacity_bits = std::bit_width(capacity);
}

void History::erase_flags(uint64_t address, uint64_t bytes) {
  for (auto flag = flags.lower_bound(address - std::min<uint64_t>(address, kLongestFlag));
       flag != flags.end() && flag->first < address + bytes;)
    flag = flag->first + flag->second.bytes > address ? flags.erase(flag) : std::next(flag);
}

void History::forget_before(uint32_t epoch) {
  first_epoch_ = epoch;
  for (RecordPool& pool : pools_) pool.clear();
}

}  // namespace warpglass::check
