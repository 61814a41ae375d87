#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "gpu/description.h"
#include "support/among.h"

// What timing takes: the machine operations of a kernel in the order of their issue, and a map that
// says which of them stand for each PTX instruction that the executor runs.

namespace warpglass::machine {

enum class Action : uint8_t {
  Compute,
  Control,
  Branch,  ///< Conditional, so it costs something even when it is not taken.
  Barrier,
  Fence,
  Exchange,  ///< Between the lanes of a wave.
  Load,
  Store,
  Atomic,
  ConstantLoad,
  Texture,
  AsyncCopy,  ///< Of a few bytes for each lane.
  BulkCopy,   ///< By the copy engine.
  Product,    ///< Of matrices, asynchronously.
  Commit,
  AwaitGroups,
  Mbarrier,
  ClusterBarrier,
};

/// Whether the executor tells it something each time: addresses, or whom it signals or awaits.
constexpr bool has_footprint(Action action) {
  using enum Action;
  return is_among(action, Load, Store, Atomic, ConstantLoad, Texture, AsyncCopy, BulkCopy, Mbarrier,
                  ClusterBarrier);
}

/// A wave commits and awaits these kinds of asynchronous work apart.
enum class Group : uint8_t { Copies, BulkCopies, Products };
inline constexpr size_t kGroups = 3;

/// What an operation must find free in order to issue. The first ports are the pipes.
using Port = uint8_t;
inline constexpr Port kGlobalPort = gpu::kPipeKinds;
inline constexpr Port kSharedPort = kGlobalPort + 1;
inline constexpr Port kNoPort = kSharedPort + 1;
inline constexpr size_t kPorts = kNoPort + 1;
constexpr bool is_pipe(Port port) { return port < gpu::kPipeKinds; }

/// A result whose latency is not fixed sets a scoreboard, for which its consumers wait.
using ScoreboardSet = uint64_t;
inline constexpr unsigned kScoreboards = 56;
inline constexpr unsigned kBlockScoreboards = 36;  ///< For results used only in their own block.
inline constexpr uint8_t kNoScoreboard = UINT8_MAX;
constexpr ScoreboardSet set_of(unsigned scoreboard) {
  return scoreboard == kNoScoreboard ? 0 : ScoreboardSet{1} << scoreboard;
}

using BlockId = uint32_t;
inline constexpr BlockId kNoBlock = UINT32_MAX;
inline constexpr uint16_t kNoAccess = UINT16_MAX;

/// How a memory operation differs from the plainest of its kind.
struct Traits {
  bool bypasses_l1 : 1 = false;
  bool is_float : 1 = false;        ///< An atomic on floating-point values.
  bool aggregated : 1 = false;      ///< An atomic whose lanes on one address count as one.
  bool retries : 1 = false;         ///< A shared atomic made of a compare-and-swap loop.
  bool gathers : 1 = false;         ///< Its many small accesses are really a few wide ones.
  bool halves_sectors : 1 = false;  ///< Each of those takes only half of a sector.
  bool local : 1 = false;
  bool spills : 1 = false;      ///< It saves or restores a register, and is in no PTX instruction.
  bool is_uniform : 1 = false;  ///< All its lanes have one address.
  bool is_indexed : 1 = false;  ///< It reads a texel by its number, with no sampler.
  bool shuffles : 1 = false;    ///< An Exchange of lanes' values, not a special register's read.
  bool signals : 1 = false;     ///< It is a part of the phases of its footprint.
  bool awaits : 1 = false;      ///< It waits for them. Of AwaitGroups: for uncommitted work too.
  bool reduces : 1 = false;     ///< A bulk copy that adds to what is there.
};

struct Operation {
  ScoreboardSet waits = 0;
  uint16_t delay = 1;      ///< The fewest cycles after the wave's previous operation.
  uint16_t occupancy = 0;  ///< Cycles for which it holds its port, or a Product its tensor core.
  uint16_t latency = 0;    ///< Until it sets its scoreboard, or until the wave may go on.
  uint16_t access = kNoAccess;  ///< Which of the block's footprints it has.
  uint16_t groups_left = 0;     ///< Of AwaitGroups.
  uint16_t spill_place = 0;     ///< Among the thread's spilled registers.
  uint16_t shared_passes = 0;   ///< That a Product's operands take.
  Action action = Action::Compute;
  Port port = kNoPort;
  gpu::PipeKind pipe = gpu::PipeKind::Integer;  ///< The kind of work, whichever port does it.
  Group group = Group::Copies;                  ///< Of Commit and AwaitGroups.
  uint8_t scoreboard = kNoScoreboard;
  uint8_t spill_words = 1;
  uint8_t issue = 1;   ///< Cycles for which it holds the scheduler.
  uint8_t filled = 0;  ///< The slots that a bundle uses; 0 if it is no bundle.
  bool switches_clause = false;
  bool needs_free_scoreboard = false;
  Traits traits;
};

/// What people are told of an operation. Timing does not depend on it.
struct Origin {
  static constexpr uint32_t kNoFile = UINT32_MAX;

  std::string text;         ///< The instruction's name, or those of a bundle.
  uint32_t file = kNoFile;  ///< Indexes `Program::files`.
  uint32_t line = 0;
  uint32_t ptx_line = 0;
};

/// A run of `Program::operations`.
struct Schedule {
  uint32_t begin = 0;
  uint32_t end = 0;

  uint32_t size() const { return end - begin; }
};

/// Code that is issued as one straight line, short branch arms being predicated.
struct Block {
  Schedule once;
  Schedule unrolled;                ///< For `copies` iterations of a loop.
  std::vector<BlockId> successors;  ///< Within its routine.
  BlockId next = kNoBlock;          ///< The one that a wave reaches without taking a branch.
  uint16_t copies = 1;              ///< More than 1 if the compiler unrolls it.
  uint16_t accesses = 0;            ///< The footprints of one iteration.
  /// It reads a clock or talks to other waves, so it must not execute before it is timed.
  bool just_in_time = false;
  bool is_absent = false;  ///< Its work is in other blocks, so no wave visits it.
};

/// What one PTX instruction is to the machine.
struct Site {
  BlockId block = 0;
  BlockId slow_path = kNoBlock;  ///< Visited too if an operand is zero, tiny, infinite or a NaN.
  uint32_t flops = 0;            ///< For each lane.
  uint16_t access = kNoAccess;
  gpu::PipeKind flops_pipe = gpu::PipeKind::Fp32;
  bool starts_block = false;
  bool only_arrives = false;     ///< A barrier that does not wait.
  bool may_suspend = false;      ///< Its wave sleeps here until a phase is over. It starts a block.
  bool is_cached_apart = false;  ///< A load through the constant or the texture cache.
  uint8_t merged_bytes = 0;      ///< If not 0, the width of a load that stands for its neighbours.
  Traits traits;
};

struct PtxMap {
  std::vector<Site> sites;           ///< Of every routine in turn.
  std::vector<uint32_t> first_site;  ///< For each routine.

  const Site& at(uint32_t routine, uint32_t position) const {
    return sites[first_site[routine] + position];
  }
};

struct Program {
  std::vector<Operation> operations;
  std::vector<Origin> origins;  ///< For each operation.
  std::vector<Block> blocks;    ///< In the order of the code.
  PtxMap map;
  std::vector<std::string> files;
  std::set<std::string> notes;     ///< How operations that the GPU lacks are timed.
  unsigned spilled_registers = 0;  ///< Of each thread.

  bool is_from_listing = false;
  bool reads_clock = false;
  bool polls = false;             ///< Blocks may wait for each other.
  bool depends_on_order = false;  ///< Its results depend on the order in which blocks run.
  bool has_products = false;      ///< Asynchronous ones.
};

}  // namespace warpglass::machine
