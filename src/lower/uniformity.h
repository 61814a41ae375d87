#pragma once

#include <vector>

#include "exec/kernel.h"

namespace warpglass::lower {

/// The widest group of threads in which a value is the same.
enum class Uniform : uint8_t { InLaunch, InBlock, Nowhere };

/// What a value may depend on: any of the bits below.
using Sources = uint8_t;
inline constexpr Sources kThreadId = 1;
inline constexpr Sources kBlockId = 2;
inline constexpr Sources kOtherOfLane = 4;   ///< Anything else that differs among lanes,
inline constexpr Sources kOtherOfBlock = 8;  ///< or among blocks.
inline constexpr Sources kData = 16;
inline constexpr Sources kAtomics = 32;    ///< What one in global memory returned.
inline constexpr Sources kIrregular = 64;  ///< Its step from thread to thread depends on the block.

Uniform uniformity_of(Sources sources);

/// The memories of a block, through which one of its instructions may feed another.
using Memories = uint8_t;
inline constexpr Memories kSharedMemory = 1;
inline constexpr Memories kStack = 2;
inline constexpr Memories kMbarriers = 4;

Memories memories_of(const exec::Routine& routine, const ptx::Instruction& instruction);
/// Whether it reads or writes memory other than parameters.
bool accesses_memory(const ptx::Instruction& instruction);

/// What each register of a kernel varies with. Only timing depends on it.
class Uniformity {
 public:
  /// It is worked out once for a kernel.
  static const Uniformity& of(const exec::Kernel& kernel);
  explicit Uniformity(const exec::Kernel& kernel);

  Sources sources(uint32_t routine, ptx::RegisterId id) const { return sources_[routine][id]; }
  Sources sources(uint32_t routine, const ptx::Operand& operand) const;
  /// Of its guard and its operands.
  Sources read_by(uint32_t routine, const ptx::Instruction& instruction) const;
  /// Of its result; for a branch, of its direction.
  Sources result_of(uint32_t routine, const ptx::Instruction& instruction) const;

 private:
  void follow(const exec::Routine& routine, const exec::Op& op);
  Sources irregularity_of(const exec::Op& op) const;
  void spread_divergence(const exec::Routine& routine, const exec::Op& branch);
  void add(uint8_t& set, uint8_t more);

  // For each routine, and in it for each register or instruction.
  std::vector<std::vector<Sources>> sources_;
  std::vector<std::vector<uint8_t>> definitions_;  ///< None, one or more.
  std::vector<std::vector<bool>> is_divergent_;
  Memories holding_atomics_ = 0;
  bool changed_ = false;
};

}  // namespace warpglass::lower
