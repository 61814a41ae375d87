#pragma once

#include <vector>

#include "check/values/register.h"
#include "check/values/taint.h"

// Which bits of an instruction's results are undefined, given those of its operands. The answer may
// hold too many only where real code does not depend on the rest.
//
// An instruction that moves or masks bits is run again with the undefined bits of each operand all
// clear or all set, and whatever differs is undefined. Sums and products add a rule for carries to
// that. Of all other arithmetic, an element is undefined if any bit that goes into it is.

namespace warpglass::check {

class Propagation {
 public:
  struct Result {
    ptx::RegisterId id;
    exec::PerLane<uint64_t> bits;
  };

  /// Call before the instruction runs. The `carried` lanes add an undefined carry.
  void follow(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes, const FrameTaints& taints,
              exec::LaneMask carried);
  /// For a shuffle: what depends on the value of the lanes that take no part.
  void follow_absent_lanes(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes);
  /// For a load that has just been made by way of a layout or a filter: what depends on these
  /// bytes.
  void follow_memory(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes,
                     std::span<std::byte* const> undefined);
  /// Likewise for a store or a copy. Returns the undefined bits of each byte that it has written.
  std::vector<uint8_t> follow_store(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes,
                                    const FrameTaints& taints,
                                    std::span<std::byte* const> undefined,
                                    std::span<const std::span<std::byte>> written);

  void clear() { results_.clear(); }
  const std::vector<Result>& results() const { return results_; }
  /// True while an instruction is being run again, when its accesses are not the program's.
  bool is_replaying() const { return is_replaying_; }

  /// Whether it only moves bits about, as copying a structure or setting a bit field does.
  static bool only_moves(const ptx::Instruction& instruction);
  /// Whether undefined bits say where the lane's other bits go: how far to shift, or what to pick.
  static bool is_steered(const ptx::Instruction& instruction, const FrameTaints& taints,
                         unsigned lane);
  /// The `is_shifted` of a result, given that of its operands.
  static bool leaves_shifted(const ptx::Instruction& instruction, bool was_shifted);

 private:
  void list_results(const exec::Op& op);
  /// Runs the instruction `count` times, each after `vary(index)`, and notes what differs.
  template <class Vary>
  void replay(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes, unsigned count,
              Vary vary);
  void replay_extremes(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes,
                       const FrameTaints& taints);

  std::vector<Result> results_;
  std::vector<exec::PerLane<uint64_t>> first_values_;
  exec::Frame frame_;
  bool is_replaying_ = false;
};

}  // namespace warpglass::check
