#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <span>

#include "check/box.h"
#include "check/finding.h"
#include "check/host/pages.h"
#include "check/host/watch.h"
#include "check/precedence.h"
#include "check/races/history.h"

// Work runs at once here, but on a GPU it may go on until the host waits for it. So from its end
// until that wait, work has a claim on the host's memory that it used.
//
// A guard protects a page only against accesses that would be a race wherever on it they fell, so
// no thread of a correct program meets one. Where a claim holds only part of a page, a watch shows
// each access for as long as one can be kept, and a copy of the page shows if the host wrote there.

namespace warpglass::check {

/// The program's own threads: what they have waited for, and their races with the GPU's work.
/// Any thread may call it, with any other lock held. It is never destroyed.
class Host final : Watcher {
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
    unsigned& count_of_thread_;  ///< That began it. Another may end it.
    std::list<std::pair<uint64_t, uint64_t>>::iterator range_;
  };

  /// While one lives, a host function runs, and may use the memory of the work that it follows.
  class Visit {
   public:
    Visit(Host& host, const WorkOrder& order);
    Visit(const Visit&) = delete;
    ~Visit();

    /// The host knows at once all that the function does.
    void tell_host();
    /// It is to learn that on reading one of the stores, or when it can no longer be watched.
    void expect_stores();
    void post(std::span<const exec::Range> stores);

   private:
    void guard_own_work();

    Host& host_;
    WorkId work_;
    Precedence known_;
  };

  Host();
  /// Null unless work has been checked.
  static Host* of_process();

  void enter_call();
  /// True if a watch has begun.
  bool leave_call();
  bool has_claims() const;
  /// A system call has failed, perhaps at a guard.
  void on_failed_call(const SystemCall::Buffer& buffer);

  /// A device may use this memory of the host's in the allocation's place. Zero ends that.
  void set_host_copy(const exec::Allocation& allocation, uint64_t address);
  uint64_t host_copy_of(const exec::Allocation& allocation) const;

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

    /// Of these offsets in its page. It is `end` if there is none.
    uint64_t first_held(uint64_t first, uint64_t end) const;
    bool holds_all(uint64_t first, uint64_t end) const;
  };
  enum class Guard : uint8_t { None, AgainstWrites, AgainstAll };
  struct Page {
    std::vector<Use> uses;
    Guard guard = Guard::None;
    std::unique_ptr<PageCopy> copy;

    bool is_written() const;
  };
  struct Extent {
    WorkId work;
    BlockSerial first_block;
    uint64_t start;
    uint64_t end;
  };

  /// What a host function has stored, and what the host learns by reading that.
  struct Notice {
    WorkId work;
    Precedence known;
    std::vector<exec::Range> stores;
  };

  // host.cpp
  static Guard guard_for(uint64_t address, const Page& page);
  static bool on_trap(const Trap& trap);
  bool handle(const Trap& trap);
  /// Brings the guards and copies of some pages into line with their claims and the truces.
  void guard(uint64_t start, uint64_t end);
  bool is_watched(uint64_t address, const Page& page) const;
  /// Of every page. It allocates nothing.
  void lift_guards();
  void compare_with_copies(uint64_t start, uint64_t end);
  void report(const Claim& claim, uint64_t address, std::optional<Event> access);
  static Event event_of(const Trap& trap);
  void end_claims_on(uint64_t page);

  // watching.cpp
  void on_access(const Trap& trap) override;
  void on_system_call(const SystemCall& call, const Trap& where) override;
  void on_lapse() override;
  /// To be called before the simulator reads a page or protects one.
  void stop_watching();
  void take_notices();
  bool is_noticed(uint64_t address, uint64_t bytes) const;
  /// False if a page that a notice needs cannot be among them.
  bool choose_pages(std::map<uint64_t, WatchedPage>& chosen) const;
  /// `where` is null outside a signal handler.
  void check_buffer(const SystemCall::Buffer& buffer, const Trap* where);
  /// The latest use that an access to these offsets of the page races with, or null.
  static const Use* rival_of(const Page& page, uint64_t first, uint64_t end, bool writes);

  mutable std::recursive_mutex mutex_;
  Precedence knowledge_;
  std::optional<Findings> findings_;
  std::map<uint64_t, Page> pages_;
  std::map<uint64_t, std::deque<Extent>> claimed_;  ///< By stream.
  std::list<std::pair<uint64_t, uint64_t>> truces_;
  std::set<uint64_t> partly_guarded_;  ///< The pages on which a race may meet no guard.
  std::vector<const Precedence*> visitors_;
  std::vector<Notice> notices_;
  /// The host may have read a notice unseen, so no page is guarded until it has taken them all.
  bool has_given_way_ = false;
  uint64_t last_innocent_vector_ = 0;
  std::map<uint64_t, uint64_t> host_copies_;  ///< By the allocation's id.
  std::atomic<bool> has_left_ = false;
};

}  // namespace warpglass::check
