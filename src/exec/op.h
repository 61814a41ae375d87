#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "exec/lanes.h"
#include "ptx/instruction.h"

namespace warpglass::exec {

class Warp;
struct Op;

/// How a register is stored. A predicate is one LaneMask. Anything else is an array of lanes, in
/// which 8- and 16-bit values take 32 bits: writers extend them and readers truncate.
enum class Width : uint8_t { Predicate, Bits32, Bits64, Bits128 };

constexpr size_t lane_bytes(Width width) { return size_t{2} << static_cast<unsigned>(width); }
constexpr size_t slot_bytes(Width width) {
  return width == Width::Predicate ? sizeof(LaneMask) : lane_bytes(width) * kWarpSize;
}
Width width_of(ptx::Type type);

/// Where an operand is: at an offset among a frame's registers, or in a constant that all share.
class Slot {
 public:
  constexpr Slot() = default;
  static constexpr Slot in_frame(uint32_t offset) { return Slot(offset); }
  static Slot constant(const void* lanes) { return Slot(-reinterpret_cast<intptr_t>(lanes)); }

  bool is_constant() const { return code_ < 0; }
  uint32_t offset() const { return static_cast<uint32_t>(code_); }
  std::byte* locate(std::byte* registers) const {
    return is_constant() ? reinterpret_cast<std::byte*>(-code_) : registers + code_;
  }

 private:
  constexpr explicit Slot(intptr_t code) : code_(code) {}
  intptr_t code_ = 0;
};

/// Every frame starts with a predicate that is always false, and the carry flag.
inline constexpr Slot kFalseSlot = Slot::in_frame(0);
inline constexpr Slot kCarrySlot = Slot::in_frame(sizeof(LaneMask));

/// Executes one instruction for `lanes`, which is never empty. It must leave other lanes alone and,
/// as a destination may also be a source, read a lane's sources before it writes.
using Handler = void (*)(Warp& warp, const Op& op, LaneMask lanes);

/// What an instruction does to the flow of its lanes.
enum class Flow : uint8_t {
  Next,
  Branch,
  Collective,  ///< Waits for the lanes of `Op::members`, then runs the handler.
  IndexedBranch,
  Barrier,
  /// All live lanes come together, and go on unless `Warp::is_held_at` it. It has no handler. These
  /// are `barrier.cluster.arrive`, `barrier.cluster.wait` and `wgmma.wait_group`.
  Gate,
  Call,
  Return,
  Exit,
};

/// A warp's turn ends when its loops have cost this much. A loop costs its length, unless it may be
/// waiting for another thread: then a few rounds are enough.
inline constexpr uint32_t kTurnCost = 1U << 22;
inline constexpr uint32_t kWaitingLoopCost = kTurnCost / 32;

/// A decoded instruction. There is exactly one for each instruction of a prepared function.
struct Op {
  static constexpr size_t kMaxSlots = 8;

  Handler handler = nullptr;
  uint32_t guard = 0;               ///< The offset of a predicate,
  LaneMask guard_flip = kAllLanes;  ///< and what to XOR it with to get the lanes that execute.
  Flow flow = Flow::Next;
  uint8_t slot_count = 0;
  uint8_t destination_count = 0;  ///< The destinations come first among the slots.
  uint8_t negated_slots = 0;      ///< A bit for each predicate source written `!p`.
  uint32_t site = 0;              ///< Numbers the kernel's memory instructions.
  int64_t offset = 0;             ///< Of an address or a branch, in ops; a gate's count.
  /// Not 0 if other warps catch up before it runs; see `place_catch_ups`.
  uint8_t catch_up_rank = 0;
  /// It may stand for an atomic on a byte or two, made on the whole word around them.
  bool may_be_widened = false;
  bool is_arithmetic = false;  ///< It only computes registers from registers.
  std::array<Slot, kMaxSlots> slots;

  std::shared_ptr<const void> details;  ///< Whatever else the handler needs.
  std::array<Width, kMaxSlots> widths{};
  Slot members;            ///< The member mask of a Collective.
  bool aligned = false;    ///< Whether a Collective's lanes must meet at this very instruction.
  uint32_t loop_cost = 0;  ///< What a backward branch takes from the warp's turn.
  const ptx::Instruction* instruction = nullptr;
  uint32_t routine = 0;   ///< Indexes `Kernel::routines`.
  uint32_t position = 0;  ///< Indexes the routine's `code.body` and `ops`.

  template <class Details>
  const Details& details_as() const {
    return *static_cast<const Details*>(details.get());
  }
};

}  // namespace warpglass::exec
