#include "check/values/marked_bytes.h"

#include <algorithm>
#include <bit>

namespace warpglass::check {
namespace {

uint64_t count_bits(uint64_t bits) {
  return bits == 0 ? 0 : bits == ~uint64_t{0} ? 64 : std::popcount(bits);
}

}  // namespace

template <class Visit>
void MarkedBytes::for_each_word(uint64_t offset, uint64_t bytes, Visit visit) {
  uint64_t* const words = defined_.data();
  for (const uint64_t end = offset + bytes; offset < end;) {
    const uint64_t count = std::min(end - offset, kWordBits - offset % kWordBits);
    visit(words[offset / kWordBits], ~uint64_t{0} >> (kWordBits - count) << offset % kWordBits);
    offset += count;
  }
}

uint64_t MarkedBytes::count_undefined(uint64_t offset, uint64_t bytes) {
  if (is_complete() || bytes == size_) return missing_;
  uint64_t count = 0;
  for_each_word(offset, bytes,
                [&](uint64_t word, uint64_t mask) { count += count_bits(mask & ~word); });
  return count;
}

Mark MarkedBytes::at(uint64_t offset) {
  if (is_complete() || (defined_.data()[offset / kWordBits] >> offset % kWordBits & 1) != 0)
    return {};
  const auto found = marks_.find(offset / kWordBits);
  const Mark mark = found != marks_.end() ? found->second[offset % kWordBits] : Mark{};
  return mark ? mark : Mark::unread();
}

Mark MarkedBytes::find(uint64_t offset, uint64_t bytes, bool (*test)(Mark)) {
  for (const uint64_t end = offset + bytes; offset < end && !marks_.empty();) {
    const uint64_t next = std::min(end, (offset / kWordBits + 1) * kWordBits);
    for (const bool has_marks = marks_.contains(offset / kWordBits); has_marks && offset < next;
         ++offset) {
      if (const Mark mark = at(offset); mark && test(mark)) return mark;
    }
    offset = next;
  }
  return {};
}

void MarkedBytes::define(uint64_t offset, uint64_t bytes) {
  if (is_complete()) return;
  if (bytes == size_) {
    missing_ = 0;
    is_stale_ = true;
    return;
  }
  for_each_word(offset, bytes, [&](uint64_t& word, uint64_t mask) {
    missing_ -= count_bits(mask & ~word);
    word |= mask;
  });
}

void MarkedBytes::undefine(uint64_t offset, uint64_t bytes) {
  if (std::exchange(is_stale_, false))
    std::fill_n(defined_.data(), size_ / kWordBits + 1, ~uint64_t{0});
  for_each_word(offset, bytes, [&](uint64_t& word, uint64_t mask) {
    missing_ += count_bits(mask & word);
    word &= ~mask;
  });
}

void MarkedBytes::set(uint64_t offset, Mark mark) {
  if (!mark) return define(offset, 1);
  undefine(offset, 1);
  if (mark != Mark::unread() || marks_.contains(offset / kWordBits))
    marks_[offset / kWordBits][offset % kWordBits] = mark;
}

void MarkedBytes::copy(uint64_t offset, MarkedBytes& source, uint64_t source_offset,
                       uint64_t bytes) {
  if (source.are_defined(source_offset, bytes)) return define(offset, bytes);
  const bool has_marks = !marks_.empty() || !source.marks_.empty();
  for (uint64_t done = 0; done < bytes; done += kWordBits) {
    const uint64_t count = std::min(bytes - done, kWordBits);
    const uint64_t undefined = source.count_undefined(source_offset + done, count);
    if (undefined == 0) {
      define(offset + done, count);
    } else if (undefined == count && !has_marks) {
      undefine(offset + done, count);
    } else {
      for (uint64_t i = done; i < done + count; ++i) set(offset + i, source.at(source_offset + i));
    }
  }
}

ByteMask MarkedBytes::undefined_in_line(uint64_t offset) {
  if (is_complete()) return 0;
  const uint64_t* const words = defined_.data() + offset / kWordBits;
  return ~(ByteMask{words[1]} << kWordBits | words[0]);
}

uint64_t MarkedBytes::define_in_line(uint64_t offset, ByteMask bytes) {
  const ByteMask fresh = bytes & undefined_in_line(offset);
  if (fresh == 0) return 0;
  uint64_t* const words = defined_.data() + offset / kWordBits;
  const auto low = static_cast<uint64_t>(fresh);
  const auto high = static_cast<uint64_t>(fresh >> kWordBits);
  words[0] |= low;
  words[1] |= high;
  return count_bits(low) + count_bits(high);
}

void MarkedBytes::clear() {
  std::fill_n(defined_.data(), size_ / kWordBits + 1, 0);
  missing_ = size_;
  is_stale_ = false;
  if (!marks_.empty()) marks_.clear();
}

}  // namespace warpglass::check
