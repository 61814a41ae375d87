#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "timing/cycle.h"
#include "timing/stall.h"

// The one way in which asynchronous work ends. A copy, a group of copies or products, and a phase
// of an mbarrier or of a cluster's barrier are each a Completion, and one may be a part of another.

namespace warpglass::timing {

/// A moment that is known once it has been closed and all its parts have been timed.
class Completion {
 public:
  using Ref = std::shared_ptr<Completion>;

  void add_part() { ++outstanding_; }
  /// `cause` is what a waiter is said to have waited for, if this part is the last to end.
  void end_part(Cycle moment, Stall cause);
  /// No more parts will be added.
  void close() { end_part(0, cause_); }
  /// Has `whole` end a part, which it must already count, `delay` after this ends.
  void end_part_of(const Ref& whole, Cycle delay = 0);

  bool is_known() const { return outstanding_ == 0; }
  Cycle moment() const { return moment_; }
  Stall cause() const { return cause_; }
  /// At once if it is known already.
  void when_known(std::function<void(const Completion&)> tell);

 private:
  unsigned outstanding_ = 1;
  Cycle moment_ = 0;
  Stall cause_ = Stall::Dependence;
  std::vector<std::function<void(const Completion&)>> listeners_;
};

/// One wave's groups of one kind of work.
class Groups {
 public:
  /// The group that new work joins.
  const Completion::Ref& open();
  void commit();
  /// All the work so far, committed or not.
  Completion::Ref everything();
  /// All but the newest `groups_left` committed groups, which it then forgets. Null if none.
  Completion::Ref take_older(size_t groups_left);
  bool is_empty() const { return !open_ && committed_.empty(); }

 private:
  Completion::Ref open_;
  std::vector<Completion::Ref> committed_;  ///< Null for an empty one.
};

}  // namespace warpglass::timing
