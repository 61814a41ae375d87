#pragma once

#include <optional>
#include <string>
#include <vector>

#include "exec/kernel.h"
#include "exec/launch.h"
#include "exec/vector_path.h"
#include "native/plan/shape.h"

// All that is decided about a kernel before code is generated for it. It needs no LLVM, holds no
// address and refers to nothing in the kernel, so it keys the cache and outlives the module.

namespace warpglass::native {

/// How native code carries out an instruction.
enum class Method : uint8_t {
  Compute,  ///< A function of one lane's registers: inline if it has a Meaning, else interpreted.
  Special,  ///< A `mov` of a special register.
  Symbol,   ///< A `mov` or `cvta` of an address.
  Load,
  Store,
  Atomic,
  Shuffle,
  Vote,
  Nothing,
  Interpret,  ///< By the interpreter's handler.
  Branch,
  Exit,
  Barrier,   ///< Of the whole block. It may reduce a predicate.
  HandOver,  ///< The interpreter runs the rest of the block.
};

/// A number that is fixed in the code, or that is found anew for each launch.
struct Immediate {
  uint64_t value = 0;
  std::optional<uint32_t> launch_constant;  ///< Indexes `Plan::launch_constants`; it is added.
};

struct Step {
  Method method = Method::Interpret;
  Shape result;  ///< Before it is put into its register's shape.
  bool is_collective = false;
  bool closes_waiting_loop = false;
  uint8_t catch_up_rank = 0;
  /// An atomic sum that nothing in the launch can observe, so that a thread may save up its sums.
  bool may_be_deferred = false;
  ptx::Space space = ptx::Space::Generic;  ///< Of an access.
  uint32_t site = 0;
  Immediate
      immediate;  ///< A Symbol's value, a Special's if it is uniform, or an address's variable.
};

struct Register {
  exec::Width width = exec::Width::Bits32;
  uint32_t slot = 0;  ///< Its offset in the interpreter's frame.
  ptx::Liveness::Range range;
  Shape shape;
  std::optional<uint64_t> constant;
  bool is_read = false;
  bool crosses_blocks = false;  ///< Some basic block needs it from another.
  uint32_t saved_offset = 0;    ///< Where a warp keeps it while others run.

  // A GPU's single-precision arithmetic gives one NaN, 0x7fffffff. Native code leaves the host's
  // NaN in place for as long as nothing can tell.
  bool any_nan_is_canonical = false;  ///< It holds only the results of arithmetic.
  bool nan_bits_matter = true;        ///< Something other than arithmetic reads it.

  bool may_hold_any_nan() const { return any_nan_is_canonical || !nan_bits_matter; }

  /// The interpreter alone works on 128-bit registers, so they never leave its frame.
  bool stays_in_frame() const { return width == exec::Width::Bits128; }
};

/// Blocks run in order, each for the lanes that have arrived at it, as in the interpreter.
struct Stage {
  bool is_reached = false;
  bool is_exit = false;           ///< Nothing but `ret`: lanes sent here leave at once.
  bool may_be_empty = false;      ///< It may come up with no lanes.
  bool may_lack_lanes = false;    ///< Some of the warp's 32 may have exited, or never existed.
  bool needs_whole_warp = false;  ///< It starts with a barrier or a collective of all lanes.
  bool heads_waiting_loop = false;
  std::vector<ptx::BlockId> waiting;  ///< The later blocks at which lanes may be, in order.
  /// For a barrier or a catch-up: the live ones written since the last barrier.
  std::vector<ptx::RegisterId> changed;

  /// The blocks at which lanes may be while this one runs.
  std::span<const ptx::BlockId> waiting_within() const {
    return needs_whole_warp ? std::span<const ptx::BlockId>() : waiting;
  }
};

struct Plan {
  Plan(const exec::Kernel& kernel, exec::Dim3 block);

  /// Text that differs between any two plans whose code would.
  std::string fingerprint() const;

  std::optional<uint64_t> constant_of(const ptx::Operand& operand) const;
  Shape shape_of(const ptx::Operand& operand) const;
  Shape guard_shape(const ptx::Instruction& instruction) const;
  /// Whether lanes that wait elsewhere may need the value that a write in this block replaces.
  bool is_needed_elsewhere(ptx::BlockId block, ptx::RegisterId id) const;
  /// The registers that lanes need at a block, or at those where others may be waiting meanwhile.
  std::vector<ptx::RegisterId> live_around(ptx::BlockId block) const;
  unsigned warp_count() const { return divide_rounding_up(block.count(), exec::kWarpSize); }

  ptx::Function code;
  exec::Dim3 block;
  exec::VectorPath vector_path = exec::vector_path();
  Rows rows;
  bool rows_follow_thread_ids = true;  ///< False for a block as narrow or odd as 5 x 7.
  /// Special registers and variables' addresses.
  std::vector<ptx::Operand> launch_constants;
  std::vector<Register> registers;
  std::vector<Step> steps;
  ptx::FlowGraph graph;
  ptx::Liveness liveness;
  std::vector<Stage> stages;
  std::vector<ptx::BlockId> barriers;
  std::vector<ptx::BlockId> catch_ups;
  uint32_t shared_start;
  bool defers_sums = false;
  bool reduces_at_barriers = false;
  uint32_t saved_bytes = 0;  ///< For each warp.
  /// Where a warp that has given way keeps the masks of its lanes: those at the catch-up, then
  /// those at each of the stage's `waiting`.
  uint32_t saved_masks_offset = 0;
};

/// A register that is not spread over lanes is saved as its bases, then their rooms, 8 bytes each.
inline constexpr uint32_t kSavedPartBytes = 8;

// The analyses, in the order in which they run.
std::vector<Register> describe_registers(const exec::Routine& routine, exec::Dim3 block);
std::vector<Step> choose_methods(const exec::Kernel& kernel, Plan& plan);
void find_shapes_and_stages(Plan& plan);
void find_nan_uses(Plan& plan);
void find_deferrable_sums(Plan& plan);

/// Whether it is single-precision arithmetic, whose NaN results are canonical.
bool is_single_arithmetic(const ptx::Instruction& instruction);
/// Whether its outcome is the same whichever NaN its sources hold.
bool accepts_any_nan(const Plan& plan, const ptx::Instruction& instruction);

}  // namespace warpglass::native
