#include "check/waiting/spin_watch.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "check/host/activity.h"
#include "check/transactions/transaction.h"
#include "check/waiting/clock_reads.h"

namespace warpglass::check {
namespace {

using namespace std::chrono_literals;
using exec::LaneMask;
using exec::Op;

/// A warp that has been in more states than this is computing, not waiting.
constexpr size_t kMostStates = 4096;
/// Enough turns for diverged lanes to have had theirs, and for more blocks to have been started.
constexpr uint32_t kRepeatsWhenStuck = 512;
/// For so long no thread of the host must have been seen running.
constexpr auto kPatience = 500ms;

/// Those, live as the loop goes round, on which its branches, calls and addresses depend.
std::vector<ptx::RegisterId> find_controlling_registers(const exec::Routine& routine,
                                                        const Op& branch) {
  const uint32_t header = branch.position + branch.offset;
  const auto body = std::span(routine.code.body).subspan(header, branch.position + 1 - header);
  std::set<ptx::RegisterId> controlling;
  for (size_t known = SIZE_MAX; std::exchange(known, controlling.size()) != controlling.size();) {
    for (const ptx::Instruction& instruction : body) {
      bool controls = instruction.ends_block() || !instruction.has_destination() ||
                      instruction.effects().polls();
      instruction.for_each_written(
          [&](ptx::RegisterId id) { controls |= controlling.contains(id); });
      if (controls) instruction.for_each_read([&](ptx::RegisterId id) { controlling.insert(id); });
    }
  }
  std::vector<ptx::RegisterId> live;
  std::ranges::set_intersection(controlling,
                                routine.liveness.live_in[routine.graph.block_of[header]],
                                std::back_inserter(live));
  return live;
}

}  // namespace

void SpinWatch::on_block_start(exec::Block& block) {
  resident_[block.index()] = &block;
  last_started_ = block.index();
  on_progress();
}

void SpinWatch::on_block_end(exec::Block& block) {
  resident_.erase(block.index());
  rounds_since_block_end_ = 0;
  on_progress();
}

void SpinWatch::stop_watching() {
  warps_.clear();
  next_census_ = 0;
  watched_bytes_.clear();
  stuck_since_.reset();
}

void SpinWatch::before_access(exec::Warp& warp, const ValidAccess& access) {
  if (access.kind == exec::AccessKind::Store && access.space != ptx::Space::Argument)
    return on_progress();
  if (!is_watching()) return;
  if (access.kind != exec::AccessKind::Atomic || is_stack(access.space)) return;
  for (const unsigned lane : exec::each_lane(access.lanes)) {
    const uint64_t address = access.addresses[lane];
    exec::Block& owner = access.owner != nullptr ? *access.owner : warp.block();
    const std::byte* host =
        access.shadow != nullptr ? access.shadow->host_of(address) : owner.shared() + address;
    for (const std::byte& byte : std::span(host, access.bytes))
      watched_bytes_.emplace_back(&byte, byte);
  }
}

/// A loop that watches the clock may end by itself. An atomic is progress if it changes something.
void SpinWatch::look_for_progress(const Op& op) {
  if (op.instruction->opcode() == ptx::Opcode::Mov && op.instruction->reads_clock()) {
    const auto [known, is_new] = only_paces_.try_emplace(&op);
    if (is_new) known->second = only_paces_sleep(context_.routine_of(op), op.position);
    if (!known->second) on_progress();
  }
  if (std::ranges::any_of(watched_bytes_,
                          [](const auto& watched) { return *watched.first != watched.second; }))
    on_progress();
  watched_bytes_.clear();
}

uint64_t SpinWatch::digest_of_loop(const exec::Warp& warp, const Op& branch, LaneMask lanes) {
  const exec::Routine& routine = *warp.frame().routine;
  const auto [registers, is_new] = controlling_registers_.try_emplace(&branch);
  if (is_new) registers->second = find_controlling_registers(routine, branch);
  uint64_t digest = reinterpret_cast<uintptr_t>(&branch) ^ uint64_t { lanes } << 32;
  for (const ptx::RegisterId id : registers->second) {
    const std::string_view bytes(warp.lanes<char>(routine.slots[id]),
                                 exec::slot_bytes(exec::width_of(routine.code.registers[id])));
    digest = std::rotl(digest, 7) ^ std::hash<std::string_view>{}(bytes);
  }
  return digest;
}

bool SpinWatch::all_are_stuck() const {
  for (const auto& [index, block] : resident_) {
    for (unsigned number = 0; number < block->warp_count(); ++number) {
      const exec::Warp& warp = block->warp(number);
      if (const auto found = warps_.find(&warp);
          found != warps_.end() && found->second.repeats >= kRepeatsWhenStuck)
        continue;
      const bool is_at_barrier =
          !warp.paths().empty() && std::ranges::all_of(warp.paths(), [](const exec::Path& path) {
            return path.state == exec::Path::State::AtBarrier;
          });
      if (warp.live_lanes() != 0 && !is_at_barrier) return false;
    }
  }
  return true;
}

std::string SpinWatch::who_waits_where() const {
  struct Group {
    uint64_t threads = 0;
    std::string example;
  };
  std::map<std::string, Group> groups;
  const auto add = [&](const exec::Warp& warp, const char* doing, const Op& op, LaneMask lanes) {
    Group& group = groups[fmt::format("{} at {}", doing,
                                      context_.kernel().program().place_of(*op.instruction))];
    if (group.threads == 0) {
      group.example = fmt::format("thread {} of block {}",
                                  warp.index() * exec::kWarpSize + exec::first_lane(lanes),
                                  warp.block().index());
    }
    group.threads += std::popcount(lanes);
  };
  for (const auto& [index, block] : resident_) {
    for (unsigned number = 0; number < block->warp_count(); ++number) {
      const exec::Warp& warp = block->warp(number);
      LaneMask looping = warp.live_lanes();
      for (const exec::Path& path : warp.paths()) {
        if (path.can_run()) continue;
        add(warp, "waiting", *path.op, path.lanes);
        looping &= ~path.lanes;
      }
      if (const auto found = warps_.find(&warp); found != warps_.end() && looping != 0)
        add(warp, "looping", *found->second.branch, looping);
    }
  }
  std::string text;
  for (const auto& [what, group] : groups)
    text += fmt::format("\n  {} {} (such as {})", group.threads, what, group.example);
  if (const uint64_t unstarted = context_.launch.grid.count() - 1 - last_started_) {
    text += fmt::format("\n  {} blocks cannot start until others end", unstarted);
  }
  return text;
}

void SpinWatch::watch(exec::Warp& warp, const Op& branch, LaneMask lanes) {
  WarpState& state = warps_[&warp];
  state.branch = &branch;
  if (state.seen.insert(digest_of_loop(warp, branch, lanes)).second) {
    state.repeats = 0;
    stuck_since_.reset();
    if (state.seen.size() < kMostStates) return;
    on_progress();
    patience_ *= 2;
    return;
  }
  if (++state.repeats % kRepeatsWhenStuck != 0 || idle_rounds_ < next_census_) return;
  next_census_ = idle_rounds_ + resident_.size() * context_.warps_per_block();
  if (!all_are_stuck()) return;
  if (context_.transaction != nullptr) throw Abort{};
  context_.let_others_run();
  std::this_thread::sleep_for(1ms);
  const auto now = std::chrono::steady_clock::now();
  // The host may yet end the wait, by a store, a copy or another launch.
  const Host* host = context_.order.order().host;
  if (!stuck_since_ || (host != nullptr && !host->has_left() && is_host_running()))
    stuck_since_ = now;
  if (now - *stuck_since_ < kPatience) return;
  warp.fault(exec::FaultKind::Deadlock, branch, exec::first_lane(lanes),
             "deadlock: every thread waits, and none will change what the others wait for" +
                 who_waits_where());
}

}  // namespace warpglass::check
