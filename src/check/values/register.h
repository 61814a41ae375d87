#pragma once

#include <algorithm>
#include <cstring>

#include "exec/kernel.h"
#include "exec/warp.h"

namespace warpglass::check {

/// Where a register's lanes are, in one frame. Of a 128-bit register, only the lower half is
/// followed.
class Register {
 public:
  Register(ptx::RegisterId id, exec::Frame& frame)
      : width_(exec::width_of(frame.routine->code.registers[id])),
        bits_(std::min(bits_of(frame.routine->code.registers[id]), 64U)),
        storage_(frame.routine->slots[id].locate(frame.registers.data())) {}

  uint64_t all_bits() const { return ~uint64_t{0} >> (64 - bits_); }
  void copy_from(const Register& other) const {
    std::memcpy(storage_, other.storage_, exec::slot_bytes(width_));
  }

  uint64_t read(unsigned lane) const {
    if (width_ == exec::Width::Predicate)
      return exec::has_lane(*at<exec::LaneMask>(0), lane) ? 1 : 0;
    return (width_ == exec::Width::Bits32 ? *at<uint32_t>(lane) : *at<uint64_t>(lane)) & all_bits();
  }

  void write(unsigned lane, uint64_t value) const {
    const uint64_t changes = (read(lane) ^ value) & all_bits();
    if (width_ == exec::Width::Predicate) {
      *at<exec::LaneMask>(0) ^= static_cast<exec::LaneMask>(changes) << lane;
    } else if (width_ == exec::Width::Bits32) {
      *at<uint32_t>(lane) ^= changes;
    } else {
      *at<uint64_t>(lane) ^= changes;
    }
  }

 private:
  template <class T>
  T* at(unsigned lane) const {
    return reinterpret_cast<T*>(storage_ + lane * exec::lane_bytes(width_));
  }

  exec::Width width_;
  unsigned bits_;
  std::byte* storage_;
};

/// Of a register or an integer; anything else reads as zero.
inline uint64_t value_of(const ptx::Operand& operand, exec::Frame& frame, unsigned lane) {
  if (operand.is(ptx::Operand::Kind::Register)) return Register(operand.index, frame).read(lane);
  return operand.is(ptx::Operand::Kind::Integer) ? operand.value : 0;
}

}  // namespace warpglass::check
