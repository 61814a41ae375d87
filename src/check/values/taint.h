#pragma once

#include <map>
#include <memory>
#include <vector>

#include "check/finding.h"
#include "exec/lanes.h"
#include "exec/op.h"
#include "support/error.h"

namespace warpglass::check {

/// Says that a value comes from somewhere that gave it none, and from where.
struct Mark {
  /// Memory that nobody has written, and that so far nobody has read.
  static constexpr uint32_t kUnread = 1;
  static constexpr uint32_t kSourceBits = 21;

  uint32_t source : kSourceBits = 0;  ///< Zero for a proper value; else kUnread or of the Sources.
  uint32_t is_computed : 1 = 0;       ///< As opposed to only copied.
  /// Shifts pack and unpack the fields that a copy moves, but one whose result is stored as it is
  /// has multiplied or divided.
  uint32_t is_shifted : 1 = 0;
  /// In memory: only `atomicOr` and `atomicAnd` have been at it.
  uint32_t is_set_by_bits : 1 = 0;
  uint32_t bits : 8 = 0;  ///< In memory: those of the byte that are undefined.

  static Mark unread() { return {.source = kUnread, .bits = 0xff}; }
  explicit operator bool() const { return source != 0; }
  bool operator==(const Mark&) const = default;
};

inline Mark worse(Mark a, Mark b) { return !a || b.is_computed > a.is_computed ? b : a; }

/// The instructions that have produced undefined values.
class Sources {
 public:
  /// `describe` gives the Finding that is due if such a value is ever used.
  template <class Describe>
  Mark mark_for(const exec::Op& op, Describe describe) {
    const auto [entry, is_new] = ids_.try_emplace(&op, kFirst + findings_.size());
    if (is_new) findings_.push_back(describe());
    if (entry->second >> Mark::kSourceBits != 0)
      fail<Unsupported>("check can follow {} reads of undefined memory", findings_.size());
    return {entry->second};
  }
  const Finding& finding_of(Mark mark) const { return findings_[mark.source - kFirst]; }

  /// The mark has gone to global memory, and so outlasts its launch.
  void keep(Mark mark) {
    if (mark.source >= kFirst) kept_ = std::max<size_t>(kept_, mark.source - kFirst + 1);
  }
  /// No launch may be running.
  void tidy() {
    ids_.clear();
    findings_.resize(kept_);
  }

 private:
  static constexpr size_t kFirst = Mark::kUnread + 1;

  std::map<const exec::Op*, uint32_t> ids_;
  std::vector<Finding> findings_;
  size_t kept_ = 0;
};

/// The undefined part of one register.
struct Taint {
  exec::LaneMask lanes = 0;
  /// The bits that would differ if the undefined memory had held other bits.
  exec::PerLane<uint64_t> bits;
  exec::PerLane<Mark> marks;
};

/// For each register of a frame, its Taint, which most never have.
class FrameTaints {
 public:
  exec::LaneMask lanes_of(ptx::RegisterId id) const {
    return id < taints_.size() && taints_[id] ? taints_[id]->lanes : 0;
  }
  const Taint& operator[](ptx::RegisterId id) const { return *taints_[id]; }

  uint64_t bits_of(ptx::RegisterId id, unsigned lane) const {
    return exec::has_lane(lanes_of(id), lane) ? taints_[id]->bits[lane] : 0;
  }
  uint64_t bits_of(const ptx::Operand& operand, unsigned lane) const {
    return operand.is(ptx::Operand::Kind::Register) ? bits_of(operand.index, lane) : 0;
  }

  void clear(ptx::RegisterId id, exec::LaneMask lanes) {
    if (lanes_of(id) != 0) taints_[id]->lanes &= ~lanes;
  }

  void set(ptx::RegisterId id, unsigned lane, uint64_t bits, Mark mark) {
    if (id >= taints_.size()) taints_.resize(id + 1);
    if (!taints_[id]) taints_[id] = std::make_unique<Taint>();
    taints_[id]->lanes |= exec::lane_bit(lane);
    taints_[id]->bits[lane] = bits;
    taints_[id]->marks[lane] = mark;
  }

 private:
  std::vector<std::unique_ptr<Taint>> taints_;
};

}  // namespace warpglass::check
