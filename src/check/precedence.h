#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>

#include "exec/memory.h"

namespace warpglass::check {

/// A launch, copy or fill. They are numbered in the order in which the host submitted them.
struct WorkId {
  uint64_t stream = 0;
  uint64_t number = 0;
};

/// The work that is certain to have ended at some point of a stream or of the host, because of the
/// order of a stream, an event or a synchronisation, and whatever the timing of this run was.
class Precedence {
 public:
  bool includes(WorkId work) const {
    const auto found = latest_.find(work.stream);
    return work.number < all_before_ || (found != latest_.end() && work.number <= found->second);
  }

  /// Adds a piece of work, and all before it in its stream.
  void add(WorkId work) {
    if (!includes(work)) latest_[work.stream] = work.number;
  }

  void add_all_before(uint64_t number) {
    all_before_ = std::max(all_before_, number);
    std::erase_if(latest_, [&](const auto& entry) { return entry.second < all_before_; });
  }

  void add(const Precedence& other) {
    add_all_before(other.all_before_);
    for (const auto& [stream, number] : other.latest_) add({stream, number});
  }

 private:
  uint64_t all_before_ = 0;
  std::map<uint64_t, uint64_t> latest_;
};

/// Where a piece of work stands among the rest.
struct WorkOrder {
  WorkId id;
  Precedence after;
  /// What the host had waited for by then, which therefore also precedes all later work.
  Precedence settled;
  exec::CallStack submitted_by;
  /// Set for a launch that may start early. Until a thread has passed `griddepcontrol.wait`, only
  /// this precedes it, and not all of `after`.
  std::optional<Precedence> after_at_start;
};

}  // namespace warpglass::check
