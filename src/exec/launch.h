#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "support/units.h"

namespace warpglass::exec {

class Block;
class DeviceRuntime;
class Kernel;
class Memory;
class Observer;

struct Dim3 {
  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;

  uint64_t count() const { return uint64_t{x} * y * z; }
  uint32_t operator[](size_t axis) const { return std::array{x, y, z}[axis]; }
  bool operator==(const Dim3&) const = default;
  /// The coordinates of the `index`th element, counting along x first.
  Dim3 position_of(uint64_t index) const {
    return {static_cast<uint32_t>(index % x), static_cast<uint32_t>(index / x % y),
            static_cast<uint32_t>(index / x / y)};
  }
};

enum class Engine { Auto, Interpreter, Native };

/// How a device's launches are run and bounded. One object serves them all.
struct Controls {
  static constexpr int64_t kUnlimited = INT64_MAX;

  unsigned threads = 1;
  Engine engine = Engine::Auto;
  /// Once set, running kernels end within moments with FaultKind::Stopped and the line they are on.
  std::atomic<bool> stop = false;
  /// Warp instructions, over all launches.
  std::atomic<int64_t> instructions_left = kUnlimited;
  /// Receives the text of each device `printf`, from any thread. Unset, it goes to standard output.
  std::function<void(std::string_view)> print;
  /// Makes every access outside an object a fault, even one that a GPU would let pass.
  bool strict = true;
  /// Told once for each line of a kernel whose overrun was let pass, from any thread. May be unset.
  std::function<void(std::string_view)> warn;

  bool counts_instructions() const { return instructions_left.load() != kUnlimited; }
  /// An instruction limit must fall on the same instruction every time, so it allows one thread.
  unsigned usable_threads() const { return counts_instructions() ? 1 : threads; }
};

/// What a kernel can find out about the GPU that runs it.
struct Machine {
  uint32_t units = 1;
  uint32_t warps_per_unit = 64;
  /// How many of this launch's blocks the whole GPU holds at once. Blocks that wait for each other
  /// make progress if they would on that GPU.
  uint32_t resident_blocks = 1024;
  Megahertz clock{1000};
};

/// The caller has checked the configuration against the GPU's limits.
struct Launch {
  const Kernel* kernel = nullptr;
  Memory* memory = nullptr;
  Controls* controls = nullptr;
  Machine machine;
  Dim3 grid;
  Dim3 block;
  Bytes dynamic_shared;
  /// Each thread's stack, for what the compiler cannot size: recursion and `alloca`.
  Bytes stack_limit = kKiB * 512;
  std::vector<std::byte> parameters;  ///< Laid out as `Kernel::parameters` says.
  uint64_t id = 0;                    ///< `%gridid`
  bool cooperative = false;
  /// `%envreg`. A cooperative launch puts the upper and lower halves of the address of a zeroed
  /// workspace in 1 and 2.
  std::array<uint32_t, 32> environment{};

  Dim3 cluster;  ///< In blocks. It divides the grid.
  bool has_explicit_cluster = false;
  /// By programmatic dependent launch: it may start before the launch ahead of it in its stream has
  /// ended, which a thread can count on only after `griddepcontrol.wait`.
  bool may_start_early = false;
  /// Takes the launches that the kernel makes. Null if it makes none.
  DeviceRuntime* runtime = nullptr;

  Dim3 clusters() const { return {grid.x / cluster.x, grid.y / cluster.y, grid.z / cluster.z}; }
  /// The index of a block in the grid. Clusters, ranks and blocks all count along x first.
  uint64_t block_at(uint64_t cluster_index, unsigned rank) const;
};

/// A faster way to run blocks than the interpreter's. Each host thread has its own.
class Accelerator {
 public:
  virtual ~Accelerator() = default;
  /// Takes a block that has just been started and is a cluster of its own. False if the interpreter
  /// is to run what is left.
  virtual bool run(Block& block) = 0;
};

struct RunOptions {
  /// The blocks to run, counted cluster by cluster. Both must be multiples of the cluster's size.
  uint64_t first_block = 0;
  uint64_t end_block = UINT64_MAX;
  /// Runs the blocks on one thread, so that their atomics happen in a repeatable order.
  bool in_order = false;
  /// Called for each block that is resident at once; its observer then sees later blocks too.
  std::function<std::unique_ptr<Observer>()> make_observer;
  std::function<std::unique_ptr<Accelerator>()> make_accelerator;
  /// Called now and then, from any thread, with the number of blocks started.
  std::function<void(uint64_t)> on_progress;
};

/// Runs a launch untimed, on all the threads that it may use, and returns when it has ended.
/// Throws the Fault of the lowest faulting block, or Unsupported. Calls may overlap.
void run_grid(const Launch& launch, const RunOptions& options = {});

}  // namespace warpglass::exec
