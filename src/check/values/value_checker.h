#pragma once

#include <span>
#include <unordered_map>

#include "check/block_checker.h"
#include "check/values/propagation.h"
#include "exec/call.h"

// Undefined bits are followed through registers and memory, and reported only once they decide
// something: a branch, an address, what is printed, or a computed result that leaves the block.
// Compilers load and compute ahead of conditions, and libraries compute on the unused ends of
// tiles, so anything earlier would be a false alarm.

namespace warpglass::check {

class ValueChecker : public BlockChecker {
 public:
  explicit ValueChecker(LaunchContext& context);

  // Registers: value_checker.cpp
  bool follows_arithmetic(const exec::Warp& warp) const { return warps_[warp.index()].has_taints; }
  void on_block_start(exec::Block& block);
  void before_instruction(exec::Warp& warp, const exec::Op& op, exec::LaneMask active,
                          exec::LaneMask executing) {
    if (op.flow == exec::Flow::Collective) {
      auto& [last, lanes] = warps_[warp.index()].collective;
      lanes = std::exchange(last, &op) == &op ? lanes | executing : executing;
    }
    if (warps_[warp.index()].has_taints) follow_operands(warp, op, active, executing);
  }
  void after_instruction(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes) {
    if (op.instruction->kind() == ptx::Class::Call) after_library_call(warp, op, lanes);
    if (warps_[warp.index()].has_taints) follow_results(warp, op, lanes);
  }
  void on_lanes_meet(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes);
  /// True while an instruction is being run again, when its accesses are not the program's.
  bool is_replaying() const { return propagation_.is_replaying(); }

  // Memory: memory_marks.cpp
  void on_access(exec::Warp& warp, const exec::Op& op, const ValidAccess& access);
  void on_range_access(exec::Warp& warp, const exec::Op& op, const ValidRanges& access);

  // Calls: call_marks.cpp
  void on_call(exec::Warp& warp, const exec::Op& call, exec::LaneMask lanes);
  void on_return(exec::Warp& warp, const exec::Op& call, exec::LaneMask lanes);

 private:
  static constexpr uint32_t kMaxBytes = 32;
  using Marks = std::array<Mark, kMaxBytes>;

  struct WarpState {
    bool has_taints = false;
    std::unordered_map<const exec::Frame*, FrameTaints> frames;
    const exec::Frame* last_frame = nullptr;
    FrameTaints* last_taints = nullptr;
    exec::PerLane<std::vector<Mark>> stacks;
    exec::LaneMask carries = 0;  ///< The lanes whose carry flag is undefined,
    Mark carry_mark;             ///< and why.
    bool has_stack = false;
    /// The last collective that lanes came to, and which.
    std::pair<const exec::Op*, exec::LaneMask> collective;
  };

  /// Bytes that an instruction writes.
  struct Target {
    Shadow* shadow;
    exec::Block* owner;
    exec::Range range;

    std::byte* host() const {
      return shadow != nullptr ? shadow->host_of(range.address) : owner->shared() + range.address;
    }
  };

  /// What the current instruction's results are to be marked with.
  struct Pending {
    const exec::Op* op = nullptr;
    exec::PerLane<Mark> marks;  ///< Of each lane's operands.
    Mark any;
    /// Of a load or an atomic: for each lane in `loading`, the marks of its bytes.
    exec::LaneMask loading = 0;
    exec::PerLane<Marks> loaded;
    // These are for accesses by way of a layout or a filter: matrices, textures and bulk copies.
    std::vector<std::byte*> unwritten;  ///< The undefined bytes that it read.
    std::vector<Target> targets;
  };

  /// Where the marks of some memory are. The stack has none of these.
  struct Store {
    MarkedBytes& marks;
    uint64_t start;
  };

  FrameTaints& taints_of(const exec::Warp& warp) {
    WarpState& state = warps_[warp.index()];
    if (std::exchange(state.last_frame, &warp.frame()) != &warp.frame())
      state.last_taints = &state.frames[&warp.frame()];
    return *state.last_taints;
  }
  Pending& begin(const exec::Warp& warp, const exec::Op& op);
  void follow_operands(exec::Warp& warp, const exec::Op& op, exec::LaneMask active,
                       exec::LaneMask executing);
  void require_defined(exec::Warp& warp, const exec::Op& op, ptx::RegisterId id,
                       exec::LaneMask lanes, const char* use);
  void follow_results(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes);
  void report(const exec::Warp& warp, const exec::Op& op, unsigned lane, Mark mark,
              const char* use);

  /// The host may still be writing what a kernel that waits for it is going to read.
  bool may_meet_host(const Shadow* shadow) const {
    return shadow != nullptr && !shadow->marks.is_complete() &&
           is_host_visible(shadow->allocation.kind) && context_.kernel().has_waiting_loop();
  }
  Store store_of(Shadow* shadow, const exec::Block* owner);
  Mark* stack_marks(const exec::Warp& warp, unsigned lane, uint64_t address, uint32_t bytes);
  /// Gives a mark that no read has yet met this one as its source.
  Mark attribute(Mark mark, const exec::Warp& warp, const exec::Op& op, unsigned lane,
                 const Site& site, ptx::Space space, const Shadow* shadow, uint64_t address);
  bool read_marks(exec::Warp& warp, const exec::Op& op, const ValidAccess& access, unsigned lane,
                  Marks& marks);
  void write_marks(exec::Warp& warp, const exec::Op& op, const ValidAccess& access, unsigned lane,
                   const Marks* marks);
  bool marks_of(const exec::Warp& warp, const ptx::Operand& value, uint32_t element_bytes,
                unsigned lane, Marks& marks);
  exec::LaneMask lanes_near_marks(const ValidAccess& access);
  void on_load(exec::Warp& warp, const exec::Op& op, const ValidAccess& access);
  void on_store(exec::Warp& warp, const exec::Op& op, const ValidAccess& access);
  void mark_stored(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes);
  void mark_loaded(exec::Warp& warp, const exec::Op& op);

  // Atomics: atomic_marks.cpp
  void on_atomic(exec::Warp& warp, const exec::Op& op, const ValidAccess& access, unsigned lane);

  void after_library_call(exec::Warp& warp, const exec::Op& call, exec::LaneMask lanes);
  void check_printed(exec::Warp& warp, const exec::Op& call, unsigned lane);
  void pass(const exec::Warp& warp, const exec::Frame& to_frame, const exec::Place& to,
            const exec::Frame* from_frame, const exec::Place& from, exec::LaneMask lanes);

  LaunchContext& context_;
  Peers<ValueChecker>& peers_;
  const exec::Block* block_ = nullptr;
  std::vector<WarpState> warps_;
  MarkedBytes shared_;
  Pending pending_;
  Propagation propagation_;
};

}  // namespace warpglass::check
