#include "check/block_observer.h"

#include <tuple>

#include "check/bounds/bounds_checker.h"
#include "check/races/accumulators.h"
#include "check/races/group_copies.h"
#include "check/races/race_checker.h"
#include "check/transactions/transaction.h"
#include "check/values/value_checker.h"
#include "check/waiting/barrier_checker.h"
#include "check/waiting/spin_watch.h"

namespace warpglass::check {
namespace {

using exec::Block;
using exec::LaneMask;
using exec::Op;
using exec::Warp;

/// What is worked out once in a launch about an instruction's accesses of one kind.
struct Facts {
  const Op* op;
  ptx::Space space;
  exec::AccessKind kind;
  uint32_t bytes;
  SiteId site;
  BoundsChecker::Origin origin;
  const Speculation* speculation;
  uint64_t last_allocation_id = 0;
  Shadow* last_shadow = nullptr;
};

class FactsTable {
 public:
  explicit FactsTable(LaunchContext& context)
      : context_(context), by_site_(context.kernel().memory_sites()) {}

  /// `bytes` is zero for a range.
  Facts& of(const Op& op, ptx::Space space, exec::AccessKind kind, uint32_t bytes) {
    for (Facts& facts : by_site_[op.site]) {
      if (facts.op == &op && facts.space == space && facts.kind == kind && facts.bytes == bytes)
        return facts;
    }
    return add(op, space, kind, bytes);
  }

  Shadow* shadow_of(Facts& facts, const exec::Allocation& allocation) {
    if (std::exchange(facts.last_allocation_id, allocation.id) != allocation.id)
      facts.last_shadow = &context_.shadow_of(allocation);
    return facts.last_shadow;
  }

 private:
  Facts& add(const Op& op, ptx::Space space, exec::AccessKind kind, uint32_t bytes) {
    const bool is_shared = space == ptx::Space::Shared;
    const Reach extent = !is_shared                ? kSystemReach
                         : context_.has_clusters() ? kClusterReach
                                                   : kBlockReach;
    const Site site{context_.code.semantics_of(op, kind, extent), bytes,
                    place_of(context_.kernel(), *op.instruction)};
    const ptx::Effects& effects = op.instruction->effects();
    // An mbarrier lies in another object than the data that it counts.
    const bool has_two_objects = effects.addresses.mbarrier &&
                                 effects.kind != ptx::Class::Mbarrier &&
                                 (bytes != 0 || effects.is_tensor);
    const BoundsChecker::Origin origin =
        has_two_objects ? BoundsChecker::Origin{}
                        : context_.shared<BoundsChecker::Origins>().of(op, space);
    // The compiler loads ahead only from what it knows to be there.
    const bool is_of_variable =
        is_shared || (origin.object != nullptr && origin.object->allocation &&
                      is_variable(*origin.object->allocation));
    return by_site_[op.site].emplace_back(
        Facts{&op, space, kind, bytes, context_.sites.intern(site), origin,
              is_of_variable ? context_.code.speculation_of(op) : nullptr});
  }

  LaunchContext& context_;
  std::vector<std::vector<Facts>> by_site_;
};

/// Those whose word is only partly there, as that of an atomic on the last byte of an object is.
LaneMask lanes_over_the_end(Warp& warp, const exec::Access& access, const Shadow* shadow) {
  if (shadow == nullptr && access.space != ptx::Space::Shared) return 0;
  const uint64_t end = shadow != nullptr ? shadow->allocation.address + shadow->allocation.size
                                         : warp.block().shared_end();
  LaneMask lanes = 0;
  for (const unsigned lane : exec::each_lane(access.lanes))
    lanes |= access.addresses[lane] + access.bytes > end ? exec::lane_bit(lane) : 0;
  return lanes;
}

template <class... Checkers>
class BlockObserver final : public exec::Observer {
 public:
  explicit BlockObserver(LaunchContext& context)
      : transaction_(context.transaction),
        facts_(context.shared<FactsTable>()),
        bounds_(context),
        checkers_(((void)sizeof(Checkers), context)...) {}

  void on_block_start(Block& block) override { (get<Checkers>().on_block_start(block), ...); }
  void on_block_end(Block& block) override { (get<Checkers>().on_block_end(block), ...); }

  void before_instruction(Warp& warp, const Op& op, LaneMask active, LaneMask executing) override {
    // What the driver's functions do, such as printing, cannot be held back.
    if (op.instruction->kind() == ptx::Class::Call && op.flow == exec::Flow::Next && executing != 0)
      require_order();
    (get<Checkers>().before_instruction(warp, op, active, executing), ...);
  }
  void after_instruction(Warp& warp, const Op& op, LaneMask lanes) override {
    if (op.instruction->kind() == ptx::Class::Load) {
      if (transaction_ != nullptr) transaction_->forward_stores(warp, op);
      bounds_.after_load(warp, op, lanes);
    }
    (get<Checkers>().after_instruction(warp, op, lanes), ...);
    choose_what_to_see(warp);
  }

  LaneMask on_access(Warp& warp, const Op& op, const exec::Access& access) override {
    if (access.lanes == 0) return 0;
    // A copy that is run again must not count its bytes again.
    if (get<ValueChecker>().is_replaying() && op.instruction->effects().addresses.mbarrier &&
        access.kind == exec::AccessKind::Atomic)
      return 0;
    Facts& facts = facts_.of(op, access.space, access.kind, access.bytes);
    const Runs runs(access);
    const auto verdict = bounds_.check(warp, op, access, runs, facts.site, facts.origin);
    if (verdict.valid != access.lanes) require_order();
    if (access.space == ptx::Space::Param || get<ValueChecker>().is_replaying())
      return verdict.valid | verdict.strays;
    if (verdict.valid == access.lanes && !op.may_be_widened &&
        (verdict.allocation != nullptr || !is_in_allocation(access.space))) [[likely]] {
      Shadow* shadow =
          verdict.allocation != nullptr ? facts_.shadow_of(facts, *verdict.allocation) : nullptr;
      pass_on(warp, op, {access, runs, shadow, facts.site, facts.speculation});
      if (transaction_ != nullptr && shadow != nullptr && access.kind != exec::AccessKind::Load)
        return 0;
    } else {
      if (is_in_allocation(access.space)) require_order();
      pass_on_parts(warp, op, access, verdict.valid, facts, false);
      pass_on_parts(warp, op, access, verdict.strays, facts, true);
    }
    return verdict.valid | verdict.strays;
  }

  bool on_range_access(Warp& warp, const Op& op, const exec::RangeAccess& access) override {
    if (is_in_allocation(access.space)) require_order();
    Facts& facts = facts_.of(op, access.space, access.kind, 0);
    const bool has_origin = !op.instruction->effects().is_tensor;
    if (!bounds_.check(warp, op, access, facts.site,
                       has_origin ? facts.origin : BoundsChecker::Origin{}))
      return false;
    if (access.space == ptx::Space::Param || get<ValueChecker>().is_replaying()) return true;
    if (!is_in_allocation(access.space)) {
      (get<Checkers>().on_range_access(warp, op, {access, nullptr, facts.site}), ...);
      return true;
    }
    std::vector<exec::Range> part;
    Shadow* shadow = nullptr;
    const auto pass_part = [&] {
      ValidRanges valid{access, shadow, facts.site};
      valid.ranges = part;
      if (!part.empty()) (get<Checkers>().on_range_access(warp, op, valid), ...);
      part.clear();
    };
    for (auto [address, bytes] : access.ranges) {
      while (bytes != 0) {
        if (shadow == nullptr || !shadow->allocation.contains(address, 1)) {
          pass_part();
          shadow = facts_.shadow_of(facts, *warp.block().find_allocation(address));
        }
        const uint64_t end = shadow->allocation.address + shadow->allocation.size;
        part.push_back({address, std::min(bytes, end - address)});
        address += part.back().bytes;
        bytes -= part.back().bytes;
      }
    }
    pass_part();
    return true;
  }

  void on_mbarrier(Warp& warp, const Op& op, const exec::MbarrierEvent& event) override {
    if (get<ValueChecker>().is_replaying()) return;
    (get<Checkers>().on_mbarrier(warp, op, event), ...);
  }
  void on_lanes_meet(Warp& warp, const Op& op, LaneMask lanes) override {
    (get<Checkers>().on_lanes_meet(warp, op, lanes), ...);
  }
  void on_barrier_arrival(Warp& warp, const Op& op, unsigned barrier) override {
    (get<Checkers>().on_barrier_arrival(warp, op, barrier), ...);
  }
  void on_barrier_release(Block& block, unsigned barrier, uint32_t arrived,
                          uint32_t released) override {
    (get<Checkers>().on_barrier_release(block, barrier, arrived, released), ...);
  }
  void on_cluster_arrival(Warp& warp, const Op& op) override {
    (get<Checkers>().on_cluster_arrival(warp, op), ...);
  }
  void on_cluster_phase_end(Block& block) override {
    (get<Checkers>().on_cluster_phase_end(block), ...);
  }
  void on_cluster_wait_passed(Warp& warp, const Op& op) override {
    (get<Checkers>().on_cluster_wait_passed(warp, op), ...);
  }
  void on_call(Warp& warp, const Op& call, LaneMask lanes) override {
    (get<Checkers>().on_call(warp, call, lanes), ...);
    choose_what_to_see(warp);
  }
  void on_return(Warp& warp, const Op& call, LaneMask lanes) override {
    (get<Checkers>().on_return(warp, call, lanes), ...);
    choose_what_to_see(warp);
  }

 private:
  template <class Checker>
  Checker& get() {
    return std::get<Checker>(checkers_);
  }

  void require_order() const {
    if (transaction_ != nullptr) throw Abort{};
  }

  void choose_what_to_see(Warp& warp) {
    warp.hide_arithmetic(!(get<Checkers>().follows_arithmetic(warp) || ...));
  }

  void pass_on(Warp& warp, const Op& op, const ValidAccess& access) {
    (get<Checkers>().on_access(warp, op, access), ...);
  }

  /// One allocation at a time.
  void pass_on_parts(Warp& warp, const Op& op, const exec::Access& access, LaneMask lanes,
                     Facts& facts, bool are_strays) {
    while (lanes != 0) {
      exec::Access part = access;
      part.lanes = lanes;
      Shadow* shadow = nullptr;
      if (is_in_allocation(access.space)) {
        shadow = facts_.shadow_of(
            facts, *warp.block().find_allocation(access.addresses[exec::first_lane(lanes)]));
        for (const unsigned lane : exec::each_lane(lanes)) {
          if (!shadow->allocation.contains(access.addresses[lane], 1))
            part.lanes &= ~exec::lane_bit(lane);
        }
      }
      if (const LaneMask over = op.may_be_widened ? lanes_over_the_end(warp, part, shadow) : 0) {
        part.lanes = over;
        part.bytes = 1;
      }
      lanes &= ~part.lanes;
      pass_on(warp, op, {part, Runs(part), shadow, facts.site, facts.speculation, are_strays});
    }
  }

  Transaction* const transaction_;
  FactsTable& facts_;
  BoundsChecker bounds_;
  std::tuple<Checkers...> checkers_;
};

}  // namespace

std::unique_ptr<exec::Observer> make_block_observer(LaunchContext& context) {
  return std::make_unique<BlockObserver<GroupCopyChecker, RaceChecker, AccumulatorChecker,
                                        BarrierChecker, ValueChecker, SpinChecker>>(context);
}

}  // namespace warpglass::check
