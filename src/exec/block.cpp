#include "exec/block.h"

#include <algorithm>
#include <utility>

#include "exec/access.h"
#include "exec/address_map.h"
#include "exec/float_environment.h"
#include "exec/kernel.h"

namespace warpglass::exec {

uint64_t Launch::block_at(uint64_t cluster_index, unsigned rank) const {
  if (cluster.count() == 1) return cluster_index;
  const Dim3 outer = clusters().position_of(cluster_index);
  const Dim3 inner = cluster.position_of(rank);
  const auto along = [&](size_t axis) {
    return uint64_t{outer[axis]} * cluster[axis] + inner[axis];
  };
  return (along(2) * grid.y + along(1)) * grid.x + along(0);
}

Block::Block(const Launch& launch, Observer* observer)
    : launch_(launch),
      observer_(observer),
      counts_instructions_(launch.controls->counts_instructions()),
      lets_warps_catch_up_(launch.block.count() > kWarpSize &&
                           (observer == nullptr || observer->lets_warps_catch_up())),
      shared_start_(launch.kernel->uses_reserved_shared() ? 0 : kReservedSharedBytes),
      shared_end_(launch.dynamic_shared.count() == 0
                      ? kReservedSharedBytes + launch.kernel->static_shared().count()
                      : launch.kernel->dynamic_shared_address() + launch.dynamic_shared.count()),
      shared_(padded_shared_end()),
      sites_(launch.kernel->memory_sites()),
      site_owners_(sites_.size()) {
  own_cluster_.link(std::array{this});
  const unsigned warp_count = divide_rounding_up(launch.block.count(), kWarpSize);
  thread_ids_.grow_to(size_t{warp_count} * 3 * sizeof(PerLane<uint32_t>));
  auto* const ids = reinterpret_cast<PerLane<uint32_t>*>(thread_ids_.data());
  Dim3 thread{0, 0, 0};
  warps_.reserve(warp_count);
  for (unsigned warp = 0; warp < warp_count; ++warp) {
    warps_.emplace_back(*this, warp);
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      for (unsigned axis = 0; axis < 3; ++axis) ids[warp * 3 + axis][lane] = thread[axis];
      if (++thread.x < launch.block.x) continue;
      thread.x = 0;
      if (++thread.y < launch.block.y) continue;
      thread.y = 0;
      ++thread.z;
    }
  }
}

void Block::pass_to(Observer& observer) {
  observer_ = &observer;
  for (Warp& warp : warps_) warp.observer_ = observer_;
}

void Block::start(uint64_t index, uint32_t unit, uint32_t slot) {
  if (index == index_ + 1 && position_.x + 1 < launch_.grid.x) {
    ++position_.x;
  } else {
    position_ = launch_.grid.position_of(index);
  }
  index_ = index;
  unit_ = unit;
  slot_ = slot;
  if (const Dim3& size = launch_.cluster; size.count() > 1)
    rank_ = (position_.z % size.z * size.y + position_.y % size.y) * size.x + position_.x % size.x;
  // Whatever a program reads by mistake must not depend on which block ran here before.
  std::fill(shared() + (shared_end_ == kReservedSharedBytes ? kReservedSharedBytes : 0),
            shared() + padded_shared_end(), std::byte{0});
  beside_stacks_.clear();
  if (!warps_are_at_start_) {
    live_warps_ = UINT32_MAX >> (32 - warps_.size());
    stuck_warps_ = gated_warps_ = cluster_arrivals_ = cluster_releases_ = 0;
    barriers_.fill({});
    for (Warp& warp : warps_) warp.start();
    warps_are_at_start_ = true;
  }
  if (observer_ != nullptr) observer_->on_block_start(*this);
}

void Block::resume(unsigned index, std::span<const Resumption> paths) {
  warps_are_at_start_ = false;
  Warp& warp = warps_[index];
  Frame& frame = warp.frame();
  warp.paths_.clear();
  frame.lanes = 0;
  for (const Resumption& path : paths) {
    warp.add_path({&frame, &frame.routine->ops[path.position], path.lanes});
    frame.lanes |= path.lanes;
  }
  warp.live_ = frame.lanes;
  if (warp.live_ == 0) retire(warp);
}

WarpStatus Block::advance(unsigned index) {
  if (!has_lane(live_warps_, index)) return WarpStatus::Finished;
  warps_are_at_start_ = false;
  const DefaultFloatEnvironment ieee;
  const WarpStatus status = warps_[index].advance();
  if (status == WarpStatus::Finished) retire(warps_[index]);
  if (live_warps_ != 0 && stuck_warps_ == live_warps_ &&
      (gated_warps_ == 0 || cluster_->is_stuck()))
    report_deadlock();
  return status;
}

/// Those that have given way wait until all the others have, and then the hindmost go on.
uint32_t Block::warps_to_run() const {
  uint32_t hindmost = 0;
  uint8_t lowest_rank = UINT8_MAX;
  for (const unsigned index : each_lane(live_warps_ & ~stuck_warps_)) {
    const uint8_t rank = warps_[index].has_given_way_ ? warps_[index].catch_up_rank_ : 0;
    if (rank < lowest_rank) hindmost = 0;
    lowest_rank = std::min(lowest_rank, rank);
    if (rank == lowest_rank) hindmost |= 1U << index;
  }
  return hindmost;
}

bool Block::run() {
  is_polling_ = has_signalled_ = false;
  bool was_interrupted = false;
  while (live_warps_ != stuck_warps_ && !was_interrupted) {
    for (const unsigned warp : each_lane(warps_to_run())) {
      const WarpStatus status = advance(warp);
      was_interrupted |= status == WarpStatus::Yielded || status == WarpStatus::Paused;
    }
  }
  // A warp that loops for long may be waiting for one that has given way to it.
  if (was_interrupted) {
    for (Warp& warp : warps_) warp.has_given_way_ = false;
  }
  return finished();
}

void Block::retire(const Warp& warp) {
  live_warps_ &= ~(1U << warp.index());
  if (stuck_warps_ != 0) {
    for (unsigned barrier = 0; barrier < kBarriers; ++barrier) release_if_complete(barrier);
  }
  wake_gated_warps();
  if (finished() && observer_ != nullptr) observer_->on_block_end(*this);
  cluster_->end_phase_if_complete();
  if (!finished()) return;
  // If they are waiting in vain, they can tell now.
  for (Block* other : cluster_->blocks()) other->wake_gated_warps();
}

void Block::wake_gated_warps() {
  for (const unsigned warp : each_lane(gated_warps_)) warps_[warp].at_barrier_ = false;
  stuck_warps_ &= ~std::exchange(gated_warps_, 0);
}

Block::SharedPlace Block::locate_shared(uint64_t address, bool reaches_cluster) {
  const uint64_t rank = address >> kSharedRankShift;
  if (rank >= launch_.cluster.count()) return {*this, address};
  const std::span<Block* const> blocks = cluster_->blocks();
  const bool is_remote = reaches_cluster && rank != rank_ && blocks.size() > 1;
  return {is_remote ? *blocks[rank] : *this, address & kSharedOffsetMask};
}

void Block::release_if_complete(unsigned number) {
  const Barrier barrier = barriers_[number];
  // Warps that have exited count as present, unless the barrier is only for some of the block.
  const bool is_for_all =
      barrier.expected_arrivals == 0 || barrier.expected_arrivals == warps_.size();
  const bool is_complete = is_for_all ? (live_warps_ & ~barrier.arrived) == 0
                                      : barrier.arrivals >= barrier.expected_arrivals;
  if (barrier.arrivals == 0 || !is_complete) return;
  barriers_[number] = {};
  stuck_warps_ &= ~barrier.waiting;
  for (const unsigned warp : each_lane(barrier.waiting)) {
    warps_[warp].leave_barrier(barrier.true_count, barrier.thread_count);
  }
  if (observer_ != nullptr)
    observer_->on_barrier_release(*this, number, barrier.arrived, barrier.waiting);
}

void Block::report_deadlock() {
  std::string message = "deadlock: every warp of the block waits at a barrier that cannot complete";
  for (unsigned number = 0; number < kBarriers; ++number) {
    const Barrier& barrier = barriers_[number];
    if (barrier.waiting == 0) continue;
    std::string waiters;
    for (const unsigned warp : each_lane(barrier.waiting)) waiters += fmt::format(" {}", warp);
    const Op& op = *warps_[first_lane(barrier.waiting)].paths().front().op;
    const unsigned expected =
        barrier.expected_arrivals != 0 ? barrier.expected_arrivals : std::popcount(live_warps_);
    message +=
        fmt::format("\n  barrier {} has {} of {} warps; waiting at {}:{}", number, barrier.arrivals,
                    expected, launch_.kernel->program().place_of(*op.instruction), waiters);
  }
  for (const unsigned gated : each_lane(gated_warps_)) {
    const ptx::Instruction& gate = *warps_[gated].paths().front().op->instruction;
    message += fmt::format("\n  warp {} waits for its {} at {}", gated,
                           gate.kind() == ptx::Class::AwaitGroup ? "warpgroup" : "cluster",
                           launch_.kernel->program().place_of(gate));
  }
  const Warp& warp = warps_[first_lane(stuck_warps_)];
  const Path& path = warp.paths().front();
  warp.fault(FaultKind::Deadlock, *path.op, first_lane(path.lanes), message);
}

std::byte* Block::beside_stack(uint32_t thread, uint32_t address) {
  AlignedBuffer& line = beside_stacks_[{thread, address / kMaxAccessBytes}];
  line.grow_to(2 * kMaxAccessBytes);
  return line.data() + address % kMaxAccessBytes;
}

const Allocation* Block::find_allocation(DeviceAddress address) {
  const AllocationRef* found = remember_allocation(address);
  return found != nullptr ? found->get() : nullptr;
}

const AllocationRef* Block::remember_allocation(DeviceAddress address) {
  for (const AllocationRef& recent : recent_allocations_) {
    if (recent && address - recent->address < recent->padded_size) return &recent;
  }
  AllocationRef found = launch_.memory->find(address);
  if (!found) return nullptr;
  return &(recent_allocations_[next_recent_++ % recent_allocations_.size()] = std::move(found));
}

bool Block::move_site(const Op& op, DeviceAddress address) {
  const AllocationRef* found = remember_allocation(address);
  if (found == nullptr) return false;
  const Allocation& allocation = *(site_owners_[op.site] = *found);
  sites_[op.site] = {allocation.address, allocation.size,
                     allocation.read_only ? 0 : allocation.size, allocation.host};
  return true;
}

void Block::forget_allocation(DeviceAddress address) {
  for (AllocationRef& recent : recent_allocations_) {
    if (recent && recent->address == address) recent = nullptr;
  }
  for (Site& site : sites_) {
    if (site.address == address) site = {};
  }
}

}  // namespace warpglass::exec
