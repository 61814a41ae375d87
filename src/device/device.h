#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>

#include "device/module.h"
#include "device/runner.h"
#include "device/stream.h"
#include "exec/fault.h"

namespace warpglass::device {

class System;

/// For an API in which a program cannot set the size of a thread's stack.
inline const Bytes kNoStackLimit = exec::Launch().stack_limit;

/// What a program has set for its kernels.
struct KernelLimits {
  Bytes stack = kNoStackLimit;
  Bytes print_buffer;
  uint64_t pending_launches = 0;
};

/// A launch whose configuration the API has checked against the GPU's limits.
struct KernelCall {
  std::shared_ptr<const Function> function;
  exec::Dim3 grid;
  exec::Dim3 block;
  Bytes dynamic_shared;
  std::vector<std::byte> parameters;
  std::vector<check::BufferArgument> buffers;
  bool cooperative = false;
  std::array<uint32_t, 32> environment{};  ///< `%envreg`
  KernelLimits limits;
  std::optional<exec::Dim3> cluster;
  bool may_start_early = false;  ///< As in `exec::Launch`, like the next.
  exec::DeviceRuntime* runtime = nullptr;
};

/// A rank's part in a collective, or in a group of sends and receives.
struct Exchange {
  LibraryCall send;
  /// Is given the task that has sent, and is otherwise what `Device::await` takes.
  std::function<TaskRef(const TaskRef& sent)> meet;
  LibraryCall receive;
};

/// One GPU. Its work is asynchronous: each function adds a task to a stream and returns it.
/// It has its own memory, faults and simulated engines. The devices of a process have one runner,
/// and their work takes its turns in the same lines, so that it is seen in one order.
class Device {
 public:
  explicit Device(System& system);
  Device(Device& first, unsigned index);

  unsigned index() const { return memory_.device(); }
  System& system() const { return system_; }
  const gpu::Description& gpu() const { return gpu_; }
  exec::Memory& memory() { return memory_; }
  Runner& runner() { return *common_->runner; }
  bool is_timed() const;
  bool is_checked() const;

  Stream make_stream() { return {.id = common_->streams_made++, .device = index()}; }

  TaskRef launch(Stream& stream, KernelCall call);
  TaskRef copy(Stream& stream, Copy copy);
  TaskRef fill(Stream& stream, Fill fill);
  /// A fill of one word, which other streams may wait for.
  TaskRef write_value(Stream& stream, Fill fill);
  /// Holds the stream until `is_satisfied`, which looks at the word at `address`, or until a fault.
  TaskRef wait_for_value(Stream& stream, exec::DeviceAddress address,
                         std::function<bool()> is_satisfied);
  TaskRef call_library(Stream& stream, LibraryCall call);
  TaskRef exchange(Stream& stream, Exchange exchange);
  /// Holds the stream until `poll`, which is called with the mutex and may not throw, returns the
  /// ended task that the stream is to follow.
  TaskRef await(Stream& stream, std::function<TaskRef()> poll);
  /// Tells `check` that the allocation is freed at this point of the stream.
  void discard(Stream& stream, const exec::AllocationRef& allocation);
  /// Does nothing unless the device is checked.
  void hand_over(Stream& stream, Handover handover);
  /// Runs `function` on a thread of the device's, without the mutex, even after a fault. A quiet
  /// one cannot tell the host's threads that it has run.
  TaskRef call_host(Stream& stream, std::function<void()> function, bool is_quiet = false);
  /// Work that is decided on only when the stream comes to it; see `Work::unfold`.
  TaskRef unfold(Stream& stream, std::function<TaskRef()> submit_more);
  /// A task that does nothing, to wait for or to time. It holds `kept` until it is done.
  TaskRef mark(Stream& stream, std::shared_ptr<const void> kept = nullptr);

  /// Waits, then prints what kernels have printed, as a GPU's driver does.
  void synchronise(TaskRef task);
  void synchronise();

  /// What ended a kernel, if anything has. No further work runs. It needs no mutex.
  std::optional<exec::FaultKind> fault() const { return fault_; }

  /// Has `listener` called after the next fault, from any thread and perhaps without the mutex.
  void on_fault(std::function<void()> listener);

  bool has_printed() const { return has_printed_; }
  /// Empties the kernels' heap and their buffer for `printf`, and ends peer access both ways.
  void reset();

  /// Between the ends of two finished tasks: simulated time when profiling, else the host's.
  Nanoseconds elapsed(const Task& from, const Task& to) const;

  /// Takes up the session's new mode. No work may be under way.
  void follow_mode();
  void forget_fault() { fault_ = std::nullopt; }

  void restart_in_child();
  void shut_down();

 private:
  /// A part of a GPU that does one thing at a time.
  struct Engine {
    Line*& line;  ///< Null if its work may run in any order, and all at once.
    Nanoseconds free_at;
  };

  /// What the devices of a process share.
  struct Common {
    exec::Controls controls;
    std::unique_ptr<Runner> runner;
    Line* compute_line = nullptr;
    Line* upload_line = nullptr;
    Line* download_line = nullptr;
    uint64_t streams_made = 0;
    uint64_t launches = 0;
    bool finishes_at_exit = false;
    /// The `write_value` tasks of each word, from the latest that is done.
    std::map<exec::DeviceAddress, std::vector<TaskRef>> value_writers;
    std::atomic<uint64_t> prints = 0;
    std::mutex printed_mutex;
    std::string printed;
  };

  void make_lines();
  TaskRef submit(Stream& stream, Work work);
  TaskRef submit_to(Engine& engine, Stream& stream, Work::Waits waits,
                    std::function<Nanoseconds(const Occasion&)> run,
                    Work::Overlap overlap = Work::Overlap::None);
  Nanoseconds run_on(Engine& engine, const Task& task,
                     const std::function<Nanoseconds(const Occasion&)>& run);
  exec::Launch describe_launch(KernelCall call, unsigned registers);
  void confine(LibraryCall& call) const;
  void handle(const exec::Fault& fault);
  void print(std::string_view text);
  void flush_printed();
  void finish();

  System& system_;
  const gpu::Description& gpu_;
  exec::Memory memory_;
  const std::shared_ptr<Common> common_;
  Engine compute_{common_->compute_line};
  Engine upload_{common_->upload_line};
  Engine download_{common_->download_line};
  Engine link_{common_->download_line};  ///< To the other devices.
  std::atomic<std::optional<exec::FaultKind>> fault_;
  std::mutex listeners_mutex_;
  std::vector<std::function<void()>> fault_listeners_;
  std::atomic<bool> has_printed_ = false;
};

}  // namespace warpglass::device
