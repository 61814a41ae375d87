#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>

#include "check/races/history.h"
#include "check/values/taint.h"
#include "check/zeroed_array.h"

namespace warpglass::check {

/// Which bits of an allocation, or of a block's shared memory, have been given a value. It takes a
/// bit for each byte, and a Mark only where there is more to say than that nothing wrote it.
class MarkedBytes {
 public:
  MarkedBytes(uint64_t size, bool is_complete)
      : size_(size),
        missing_(is_complete ? 0 : size),
        is_stale_(is_complete),
        defined_(size / kWordBits + 2) {}

  bool is_complete() const { return missing_ == 0; }
  bool are_defined(uint64_t offset, uint64_t bytes) {
    return is_complete() || count_undefined(offset, bytes) == 0;
  }
  uint64_t count_undefined(uint64_t offset, uint64_t bytes);
  Mark at(uint64_t offset);
  /// The first in a range that passes a test, of the marks that say more than Mark::unread().
  Mark find(uint64_t offset, uint64_t bytes, bool (*test)(Mark));

  void define(uint64_t offset, uint64_t bytes);
  void set(uint64_t offset, Mark mark);
  void copy(uint64_t offset, MarkedBytes& source, uint64_t source_offset, uint64_t bytes);
  /// Makes all of it undefined.
  void clear();

  /// After this, threads may call the next two at once, each for lines of its own. Memory that can
  /// be undefined starts at a line's start.
  void share() { defined_.data(); }
  ByteMask undefined_in_line(uint64_t offset);
  /// Returns how many bytes are newly defined, which `count_as_defined` must later be told.
  uint64_t define_in_line(uint64_t offset, ByteMask bytes);
  void count_as_defined(uint64_t bytes) { missing_ -= bytes; }

 private:
  static constexpr uint64_t kWordBits = 64;

  /// Calls `visit(word, mask)` for the bits of a range.
  template <class Visit>
  void for_each_word(uint64_t offset, uint64_t bytes, Visit visit);
  void undefine(uint64_t offset, uint64_t bytes);

  uint64_t size_;
  uint64_t missing_;
  bool is_stale_;  ///< It is complete, and `defined_` has not been told.
  ZeroedArray<uint64_t> defined_;
  /// By word. An entry counts only while its byte is undefined.
  std::unordered_map<uint64_t, std::array<Mark, kWordBits>> marks_;
};

}  // namespace warpglass::check
