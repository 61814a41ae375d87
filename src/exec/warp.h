#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "exec/aligned_buffer.h"
#include "exec/fault.h"
#include "exec/lanes.h"
#include "exec/op.h"

namespace warpglass::exec {

class Block;
class Observer;
struct Routine;

enum class WarpStatus : uint8_t {
  Paused,   ///< By the observer.
  Yielded,  ///< It has looped for a while, perhaps waiting for another warp, which should run.
  GaveWay,  ///< It is about to overwrite shared memory that other warps may have yet to read.
  Waiting,  ///< At a barrier or a gate. Advancing it does nothing until that is released.
  Finished,
};

/// One activation of a routine, shared by the lanes that made the call together.
struct Frame {
  const Routine* routine = nullptr;
  Frame* caller = nullptr;
  const Op* call = nullptr;
  AlignedBuffer registers;
  uint32_t stack_base = 0;  ///< The local address of its variables, the same in every lane.
  uint32_t stack_top = 0;
  uint32_t depth = 0;
  uint32_t gpu_stack_base = 0;  ///< The least that its callers would take of a GPU's stack.
  LaneMask lanes = 0;           ///< Those that have neither returned nor exited.
};

/// Lanes that are at the same instruction of the same frame.
struct Path {
  enum class State : uint8_t { Ready, Yielded, AtCollective, AtBarrier };

  Frame* frame = nullptr;
  const Op* op = nullptr;  ///< The next to run, or the one that it waits at.
  LaneMask lanes = 0;
  State state = State::Ready;

  bool can_run() const { return state == State::Ready || state == State::Yielded; }
};

/// Thirty-two threads. They run together where they can, but each makes progress on its own.
class Warp {
 public:
  Warp(Block& block, unsigned index);

  Block& block() const { return *block_; }
  Observer* observer() const { return observer_; }
  unsigned index() const { return index_; }
  LaneMask live_lanes() const { return live_; }
  /// The lanes that reached the current instruction, whatever their guard.
  LaneMask active_lanes() const { return active_; }
  Frame& frame() const { return *frame_; }
  /// Where its lanes are, whenever it is not running.
  const std::vector<Path>& paths() const { return paths_; }

  /// The lanes of an operand; T is uint32_t or uint64_t according to its Width.
  template <class T>
  T* lanes(Slot slot) const {
    return reinterpret_cast<T*>(slot.locate(registers_));
  }
  LaneMask predicate(Slot slot) const { return *lanes<LaneMask>(slot); }
  /// The predicate in `op.slots[index]`, negated if it was written so.
  LaneMask predicate(const Op& op, size_t index) const {
    return predicate(op.slots[index]) ^ -LaneMask{op.negated_slots >> index & 1U};
  }
  void set_predicate(Slot slot, LaneMask value, LaneMask written) const {
    LaneMask& bits = *lanes<LaneMask>(slot);
    bits = (bits & ~written) | (value & written);
  }

  /// A thread's stack, of which the current frame may use the bytes below its `stack_top`.
  std::byte* stack(unsigned lane) { return stack_.data() + size_t{lane} * stack_stride_; }
  uint32_t stack_stride() const { return stack_stride_; }
  /// Moves the top of the current frame, growing every lane's stack if need be.
  void set_stack_top(const Op& op, uint64_t top);

  /// Makes each lane's stack this long, if it is shorter.
  void grow_stacks(uint32_t stride);

  /// Runs instructions of the current frame that do not change the flow, unobserved. The lanes that
  /// a Collective among them waits for must all be here.
  void interpret(uint32_t begin, uint32_t end, LaneMask lanes);

  /// The lanes are waiting for someone, so let others run at the end of this round of their loop.
  void end_turn() { turn_left_ = 0; }

  /// While this is set, the observer is not told of ops that are `is_arithmetic`.
  void hide_arithmetic(bool hides) { hides_arithmetic_ = hides; }

  /// Whether it would have to wait at this Flow::Gate.
  bool is_held_at(const Op& gate) const;
  /// `wgmma.commit_group`
  void commit_products();

  /// `what`, followed by the kernel, the thread and the line.
  std::string describe(const Op& op, unsigned lane, const std::string& what) const;
  /// Ends the launch. `what` is the start of the message, which gains kernel, line and thread.
  [[noreturn]] void fault(FaultKind kind, const Op& op, unsigned lane,
                          const std::string& what) const;

  /// Makes handlers work on this frame's registers and stack.
  void enter(Frame& frame) {
    frame_ = &frame;
    registers_ = frame.registers.data();
  }

 private:
  friend class Block;

  // Scheduling lanes: warp.cpp
  void start();
  WarpStatus advance();
  template <bool kObserved>
  bool run(Path path, const Op* meeting_point);
  void add_path(Path path);
  bool take_branch(const Op& branch, const Op* target, LaneMask lanes);
  void divert(const Op& op, LaneMask executing);
  void stop_if_asked(const Op& op, LaneMask lanes) const;
  void count_instruction(const Op& op, LaneMask lanes) const;
  void exit_lanes(LaneMask lanes);

  // Calls: warp_calls.cpp
  void call(const Op& op, LaneMask lanes);
  void call(const Op& op, const Routine& callee, LaneMask lanes);
  void return_from_call(LaneMask lanes);
  Frame& new_frame(const Routine& routine);

  // Lanes that wait for each other: warp_meetings.cpp
  LaneMask members_of(const Path& path, unsigned lane) const;
  bool has_all_members(const Op& op, LaneMask lanes) const;
  void resolve_collectives();
  bool resolve_collective(const Op& op);
  bool break_stalemate();
  void release_lanes(const Op& op, LaneMask lanes);
  void run_collective(const std::vector<Path>& parties, LaneMask lanes);
  bool arrive_at_barrier();
  void leave_barrier(uint32_t true_count, uint32_t thread_count);

  // Warps that wait for others elsewhere: warp_gates.cpp
  bool warpgroup_has_committed(int64_t groups) const;
  bool pass_gate();

  std::byte* registers_ = nullptr;
  Frame* frame_ = nullptr;
  Block* block_;
  Observer* observer_;
  LaneMask live_ = 0;
  LaneMask active_ = 0;
  int64_t turn_left_ = 0;
  int64_t committed_products_ = 0;  ///< In groups.
  unsigned index_;
  bool resumes_pause_ = false;
  bool hides_arithmetic_ = false;
  bool at_barrier_ = false;
  bool has_given_way_ = false;  ///< It has not run since.
  uint8_t catch_up_rank_ = 0;   ///< The highest at which it has given way since its last barrier.
  LaneMask barrier_lanes_ = 0;  ///< Those that wait at the barrier at which it has arrived.
  std::vector<Path> paths_;
  std::vector<std::unique_ptr<Frame>> frames_;  ///< The kernel's own comes first.
  std::vector<Frame*> spare_frames_;
  AlignedBuffer stack_;
  uint32_t stack_stride_ = 0;
};

}  // namespace warpglass::exec
