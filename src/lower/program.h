#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "gpu/description.h"
#include "ptx/instruction.h"

// What lowering hands to timing: the machine operations of a kernel, in the order of their issue.

namespace warpglass::lower {

enum class Action : uint8_t {
  Compute,
  Control,
  Branch,  ///< Conditional, so it costs something even when it is not taken.
  Barrier,
  Fence,
  CommitCopies,
  AwaitCopies,
  // The rest go through the load-store path.
  Exchange,  ///< Between the lanes of a wave.
  Load,
  Store,
  Atomic,
  AsyncCopy,
  ConstantLoad,
  Texture,
};

constexpr bool uses_memory_path(Action action) { return action >= Action::Exchange; }

/// What an operation must find free in order to issue. The first ports are the pipes.
using Port = uint8_t;
inline constexpr Port kGlobalPort = gpu::kPipeKinds;
inline constexpr Port kSharedPort = kGlobalPort + 1;
inline constexpr Port kNoPort = kSharedPort + 1;
inline constexpr size_t kPorts = kNoPort + 1;

/// A result whose latency is not fixed sets a token, and its consumers wait for that token.
using TokenSet = uint64_t;
inline constexpr unsigned kTokens = 64;
inline constexpr unsigned kRegionTokens = 36;    ///< For results used only in their own region.
inline constexpr unsigned kFirstCopyToken = 56;  ///< From here on, for groups of async copies.
inline constexpr uint8_t kNoToken = UINT8_MAX;

inline constexpr uint16_t kNoSlot = UINT16_MAX;

/// How a memory operation differs from the plainest of its kind.
struct Traits {
  bool bypasses_l1 : 1 = false;
  bool is_float : 1 = false;    ///< An atomic on floating-point values.
  bool aggregated : 1 = false;  ///< An atomic whose lanes on one address count as one.
  bool retries : 1 = false;     ///< A shared atomic made of a compare-and-swap loop.
  bool gathers : 1 = false;     ///< Its many small accesses are really a few wide ones.
  bool local : 1 = false;
  bool spills : 1 = false;      ///< It saves or restores a register, and is in no PTX instruction.
  bool is_uniform : 1 = false;  ///< All its lanes have one address.
  bool is_indexed : 1 = false;  ///< It reads a texel by its number, with no sampler.
};

struct Operation {
  TokenSet waits = 0;
  uint32_t origin = 0;     ///< Indexes `Program::sites`.
  uint16_t delay = 1;      ///< The fewest cycles after the wave's previous operation.
  uint16_t occupancy = 0;  ///< Cycles for which it holds its port.
  /// Of a pipe that sets a token. For kAwaitCopies, the groups left; for a spill, its place.
  uint16_t latency = 0;
  uint16_t slot = kNoSlot;  ///< Which of the region's memory accesses it makes.
  Action action = Action::Compute;
  Port port = kNoPort;
  gpu::PipeKind pipe = gpu::PipeKind::Integer;  ///< The kind of work, whichever port does it.
  uint8_t token = kNoToken;
  uint8_t issue = 1;   ///< Cycles for which it holds the scheduler.
  uint8_t filled = 0;  ///< The slots that a bundle uses; 0 if it is no bundle.
  bool switches_clause = false;
  bool needs_free_token = false;
  Traits traits;
};

/// A run of `Program::operations`.
struct Schedule {
  uint32_t begin = 0;
  uint32_t end = 0;
};

/// Basic blocks that are issued as one straight line, short branch arms being predicated.
struct Region {
  Schedule once;
  Schedule unrolled;    ///< For `copies` iterations of a loop.
  uint16_t copies = 1;  ///< More than 1 if the compiler unrolls it.
  uint16_t slots = 0;   ///< Memory accesses of one iteration.
  /// It reads a clock or talks to other waves, so it must not execute before it is timed.
  bool just_in_time = false;
};

/// One PTX instruction.
struct Site {
  const ptx::Instruction* instruction = nullptr;
  uint32_t region = 0;
  uint16_t slot = kNoSlot;
  uint16_t flops = 0;  ///< For each lane.
  gpu::PipeKind flops_pipe = gpu::PipeKind::Fp32;
  bool starts_region = false;
  bool only_arrives = false;     ///< A barrier that does not wait.
  bool is_cached_apart = false;  ///< A load through the constant or the texture cache.
  uint8_t merged_bytes = 0;      ///< If not 0, the width of a load that stands for its neighbours.
  Traits traits;
};

struct Program {
  std::vector<Operation> operations;
  std::vector<Region> regions;       ///< In the order of the code.
  std::vector<Site> sites;           ///< Of every routine in turn.
  std::vector<uint32_t> first_site;  ///< For each routine.
  std::set<std::string> notes;       ///< How operations that the GPU lacks are timed.
  unsigned spilled_registers = 0;    ///< Of each thread.

  bool reads_clock = false;
  bool polls = false;             ///< Blocks may wait for each other.
  bool depends_on_order = false;  ///< Its results depend on the order in which blocks run.
};

}  // namespace warpglass::lower
