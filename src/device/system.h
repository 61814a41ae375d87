#pragma once

#include <memory>
#include <mutex>

#include "device/device.h"
#include "device/session/session.h"
#include "device/task_graph.h"
#include "device/watchdog.h"

namespace warpglass::device {

/// Everything that one process simulates: its session, its GPUs and the order of its work. It is
/// never destroyed, since programs call the API from their exit handlers.
class System {
 public:
  explicit System(Session::Setup setup);

  /// Guards the devices, the tasks and every API object. Unless it says otherwise, a function of
  /// this layer is called with it held.
  std::mutex& mutex() { return mutex_; }

  // These need no mutex.
  Session& session() { return session_; }
  Markers& markers() { return markers_; }
  HostClock& clock() { return clock_; }
  Watchdog& watchdog() { return *watchdog_; }
  /// The GPU as the program sees it, which may have another compute capability than the next.
  const gpu::Description& gpu();
  const gpu::Description& timed_gpu();

  TaskGraph& tasks() { return *tasks_; }
  /// Each is made on first use, since the first reserves address space.
  Device& device(unsigned index = 0);

  /// Each waits for all work first; `Session` says what an excerpt is. With no `mode` it keeps the
  /// present one, and only `run` can give way to another.
  void begin_excerpt(const std::string& directory, std::optional<Mode> mode,
                     bool answers_for_problems);
  void end_excerpt();
  /// Lets work run again after a fault, as no GPU would.
  void forget_fault();

  /// To be called in the child of a fork, which has none of the parent's threads.
  void restart_in_child();
  /// The program's exit handlers and destructors have all run. It needs no mutex.
  void shut_down();

 private:
  void load_gpu();
  void settle();
  void follow_mode(Mode earlier);

  std::mutex mutex_;
  Session session_;
  Markers markers_;
  HostClock clock_;
  std::unique_ptr<Watchdog> watchdog_;
  std::unique_ptr<TaskGraph> tasks_;
  std::once_flag gpu_is_loaded_;
  std::optional<gpu::Description> timed_gpu_;
  std::optional<gpu::Description> gpu_;
  /// The first is made before any other, and acts for all in what they have in common.
  std::array<std::unique_ptr<Device>, exec::kMostDevices> devices_;
};

}  // namespace warpglass::device
