#pragma once

#include <mutex>
#include <typeindex>

#include "check/code/kernel_facts.h"
#include "check/finding.h"
#include "check/host/launch_claims.h"
#include "check/valid_access.h"
#include "check/values/taint.h"
#include "exec/address_map.h"
#include "exec/block.h"

namespace warpglass::check {

class Transaction;

/// What outlasts a launch.
struct Records {
  unsigned lockstep_lanes;
  Findings findings;
  Sites sites;
  Sources sources;
  Shadows shadows;
  Timeline timeline;
};

/// What the checkers of one launch share, or those of one thread's transactions.
class LaunchContext {
  /// What even the transactions share.
  struct Common {
    Common(const exec::Launch& launch, WorkOrder& work_order, Records& records)
        : order(records.timeline, launch, work_order),
          host_memory(order, records.sites),
          shadows(records.shadows) {}

    LaunchOrder order;
    LaunchClaims host_memory;
    Shadows& shadows;
    std::unordered_map<uint64_t, Shadow*> used;
    std::mutex mutex;  ///< For the first use of an allocation.
  };
  std::shared_ptr<Common> common_;

 public:
  struct Surroundings {
    WorkOrder& order;
    std::span<const BufferArgument> arguments;
    std::function<void()> let_others_run;
  };

  LaunchContext(const exec::Launch& checked, const Surroundings& surroundings, Records& records);

  struct Isolation {
    Findings& findings;
    Sources& sources;
    Transaction& transaction;
    std::function<void()> on_long_loop;
  };
  LaunchContext(const LaunchContext& whole, const Isolation& isolation);

  /// Set while blocks run side by side. A checker then sees only some of them, must change nothing
  /// in `order`, `host_memory` or a shadow, and throws Abort if it needs to.
  Transaction* const transaction = nullptr;
  const exec::Launch& launch;
  const unsigned threads;  ///< For its transactions.
  const std::span<const BufferArgument> arguments;
  /// To be called now and then while the launch loops without ending a block.
  const std::function<void()> let_others_run;
  /// Threads in aligned groups of so many may exchange data with no barrier, on this GPU.
  const unsigned lockstep_lanes;
  Findings& findings;
  Sites& sites;
  Sources& sources;
  KernelFacts& code;
  LaunchOrder& order = common_->order;
  LaunchClaims& host_memory = common_->host_memory;

  /// What all the blocks' checkers of one kind have in common. It is made on first use.
  template <class State>
  State& shared() {
    std::shared_ptr<void>& state = shared_[typeid(State)];
    if constexpr (std::is_constructible_v<State, LaunchContext&>) {
      if (!state) state = std::make_shared<State>(*this);
    } else {
      if (!state) state = std::make_shared<State>();
    }
    return *static_cast<State*>(state.get());
  }

  Shadow& shadow_of(const exec::Allocation& allocation);
  size_t shadows_used() const { return common_->used.size(); }

  const exec::Kernel& kernel() const { return *launch.kernel; }
  const exec::Routine& routine_of(const exec::Op& op) const {
    return kernel().routines()[op.routine];
  }

  bool has_clusters() const { return launch.cluster.count() > 1; }
  unsigned warps_per_block() const {
    return divide_rounding_up(launch.block.count(), exec::kWarpSize);
  }
  /// Beyond every valid shared address.
  uint64_t shared_bytes() const {
    return std::max<uint64_t>(kernel().dynamic_shared_address(),
                              exec::kReservedSharedBytes + kernel().static_shared().count()) +
           launch.dynamic_shared.count();
  }

  Event event(const exec::Warp& warp, const exec::Op& op, unsigned lane, std::string action) const;

  /// The shared variable that holds an address, or else the last one before it. Null if there is
  /// none.
  const exec::SharedVariable* shared_variable_at(uint64_t address) const;
  uint64_t size_of(const exec::SharedVariable& variable) const;
  /// "the 256-byte shared array tile"
  std::string describe(const exec::SharedVariable& variable) const;
  /// "byte 8 of the 256-byte shared array tile"
  std::string describe(ptx::Space space, const Shadow* shadow, uint64_t address) const;

 private:
  std::unordered_map<uint64_t, Shadow*> known_shadows_;  ///< Those that need no lock.
  std::map<std::type_index, std::shared_ptr<void>> shared_;
};

inline bool is_stack(ptx::Space space) {
  return space == ptx::Space::Local || space == ptx::Space::Argument;
}
inline bool is_in_allocation(ptx::Space space) {
  return space == ptx::Space::Global || space == ptx::Space::Const;
}

}  // namespace warpglass::check
