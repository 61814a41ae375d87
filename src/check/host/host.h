#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <list>
#include <map>
#include <mutex>

#include "check/box.h"
#include "check/finding.h"
#include "check/host/pages.h"
#include "check/host/traps.h"
#include "check/precedence.h"
#include "check/races/history.h"

// Work runs at once here, but on a GPU it may go on until the host waits for it. So from its end
// until that wait, work has a claim on the host's memory that it used.
//
// A page is protected only against accesses that would be a race wherever on it they fell. A
// correct program is therefore never trapped, and neither its system calls nor its own signal
// handlers can tell. Where a claim holds only part of a page, a copy of the page shows if the host
// wrote there.

namespace warpglass::check {

/// The program's own threads: what they have waited for, and their races with the GPU's work.
/// Any thread may call it, with any other lock held. It is never destroyed.
class Host {
 public:
  using PageMask = std::array<ByteMask, kPageBytes / kLineBytes>;

  /// What one piece of work does to one buffer.
  struct Claim {
    WorkId work;
    bool writes = false;
    Event event;
    exec::AllocationRef allocation;  ///< Null for the host's ordinary memory.
    BlockSerial first_block = 0;     ///< Of a launch.
  };

  /// While one lives, its range is not watched, so that work can use it.
  class Truce {
   public:
    Truce(Host& host, uint64_t start, uint64_t bytes);
    Truce(const Truce&) = delete;
    ~Truce();

   private:
    Host& host_;
    std::list<std::pair<uint64_t, uint64_t>>::iterator range_;
  };

  void report_to(Findings::Sink sink);
  void forget_findings();

  Precedence knowledge() const;
  /// Ends the claims of the work that it includes.
  void learn(const Precedence& precedence);

  /// These are for memory that is under a truce.
  void add(const std::shared_ptr<const Claim>& claim, uint64_t page, const PageMask& bytes);
  void add(const std::shared_ptr<const Claim>& claim, const Box& box);

  /// The program has begun to exit: it will start nothing more, and no claim holds any longer.
  void leave();
  bool has_left() const { return has_left_; }

 private:
  struct Use {
    std::shared_ptr<const Claim> claim;
    std::unique_ptr<PageMask> bytes;  ///< Null for all.
  };
  enum class Guard : uint8_t { None, AgainstWrites, AgainstAll };
  struct Page {
    std::vector<Use> uses;
    Guard guard = Guard::None;
    std::unique_ptr<std::array<std::byte, kPageBytes>> copy;
  };
  struct Extent {
    WorkId work;
    BlockSerial first_block;
    uint64_t start;
    uint64_t end;
  };

  static Guard guard_for(uint64_t address, const Page& page);
  static bool on_trap(const Trap& trap);
  bool handle(const Trap& trap);
  /// Brings the guards and copies of some pages into line with their claims and the truces.
  void guard(uint64_t start, uint64_t end);
  void compare_with_copies(uint64_t start, uint64_t end);
  void report(const Claim& claim, uint64_t address, std::optional<Event> access);

  mutable std::recursive_mutex mutex_;
  Precedence knowledge_;
  std::optional<Findings> findings_;
  std::map<uint64_t, Page> pages_;
  std::map<uint64_t, std::deque<Extent>> claimed_;  ///< By stream.
  std::list<std::pair<uint64_t, uint64_t>> truces_;
  std::atomic<bool> has_left_ = false;
};

}  // namespace warpglass::check
