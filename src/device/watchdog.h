#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "device/session/session.h"
#include "exec/launch.h"

namespace warpglass::device {

/// While launches run, its thread passes interrupts and the command line's requests to stop on to
/// the executor and, if a launch is long, shows its progress on a terminal. Any thread may call it.
class Watchdog {
 public:
  explicit Watchdog(const Session& session) : session_(session) {}

  /// Lives for as long as a launch runs.
  class Launch {
   public:
    Launch(Watchdog& watchdog, const std::string& symbol, exec::Controls& controls);
    Launch(const Launch&) = delete;
    ~Launch();

    std::atomic<double> share_done = 0;

   private:
    friend class Watchdog;

    void show_progress();

    Watchdog& watchdog_;
    const std::string& symbol_;
    exec::Controls& controls_;
    unsigned ticks_ = 0;
    bool is_shown_ = false;
  };

 private:
  void watch();

  const Session& session_;
  std::mutex mutex_;
  std::vector<Launch*> launches_;
  bool has_thread_ = false;
};

}  // namespace warpglass::device
