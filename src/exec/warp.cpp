// Scheduling the lanes of a warp. The lanes in the deepest call, at the earliest instruction,
// always run first; with blocks in the order that `ptx::prepare` gives, diverged lanes meet again
// at once.

#include "exec/warp.h"

#include <algorithm>
#include <utility>

#include "exec/block.h"
#include "exec/kernel.h"
#include "support/files.h"
#include "support/text.h"

namespace warpglass::exec {
namespace {

bool runs_before(const Path& path, const Path& other) {
  if (path.frame == other.frame) return path.op < other.op;
  return path.frame->depth > other.frame->depth;
}

std::string format_position(const Dim3& position) {
  return fmt::format("({}, {}, {})", position.x, position.y, position.z);
}

}  // namespace

Warp::Warp(Block& block, unsigned index)
    : block_(&block), observer_(block.observer()), index_(index) {
  new_frame(block.launch().kernel->routines().front());
}

void Warp::start() {
  const uint64_t threads = block_->launch().block.count() - uint64_t{index_} * kWarpSize;
  live_ = threads >= kWarpSize ? kAllLanes : lane_bit(threads) - 1;
  turn_left_ = kTurnCost;
  committed_products_ = 0;
  resumes_pause_ = false;
  hides_arithmetic_ = false;
  at_barrier_ = false;
  has_given_way_ = false;
  catch_up_rank_ = 0;
  spare_frames_.clear();
  for (size_t i = 1; i < frames_.size(); ++i) spare_frames_.push_back(frames_[i].get());

  Frame& outermost = *frames_.front();
  outermost.lanes = live_;
  enter(outermost);
  const Op& first = outermost.routine->ops.front();
  set_stack_top(first, outermost.routine->code.frame_bytes);
  paths_.assign(1, {&outermost, &first, live_});
}

void Warp::add_path(Path path) {
  if (path.lanes == 0) return;
  for (Path& other : paths_) {
    const bool both_can_run = other.can_run() && path.can_run();
    if (other.op == path.op && other.frame == path.frame &&
        (both_can_run || other.state == path.state)) {
      other.lanes |= path.lanes;
      if (path.state == Path::State::Ready) other.state = path.state;
      return;
    }
  }
  paths_.push_back(path);
}

WarpStatus Warp::advance() {
  has_given_way_ = false;
  while (!at_barrier_) {
    auto chosen = paths_.end();
    for (auto path = paths_.begin(); path != paths_.end(); ++path) {
      if (path->state != Path::State::Ready) continue;
      if (chosen == paths_.end() || runs_before(*path, *chosen)) chosen = path;
    }
    if (chosen == paths_.end()) {
      if (paths_.empty()) return WarpStatus::Finished;
      bool has_yielded = false;
      for (Path& path : paths_) {
        if (path.state != Path::State::Yielded) continue;
        path.state = Path::State::Ready;
        has_yielded = true;
      }
      if (has_yielded) return WarpStatus::Yielded;
      // Even the last warp to arrive stops here, so that warps leave a barrier in order.
      if (break_stalemate()) continue;
      if (paths_.front().op->flow == Flow::Gate ? pass_gate() : !arrive_at_barrier()) continue;
      break;
    }
    const Path path = *chosen;
    paths_.erase(chosen);
    const Op* meeting_point = path.frame->routine->ops.data() + path.frame->routine->ops.size();
    for (const Path& other : paths_) {
      if (other.frame == path.frame && other.state == Path::State::Ready) {
        meeting_point = std::min(meeting_point, other.op);
      }
    }
    stop_if_asked(*path.op, path.lanes);
    const bool is_watched = observer_ != nullptr || block_->counts_instructions_;
    if (!(is_watched ? run<true>(path, meeting_point) : run<false>(path, meeting_point))) {
      if (has_given_way_) return WarpStatus::GaveWay;
      return resumes_pause_ ? WarpStatus::Paused : WarpStatus::Yielded;
    }
  }
  return WarpStatus::Waiting;
}

/// Runs a path until it splits, waits or catches up with the one at `meeting_point`, and leaves its
/// lanes in `paths_`. False if the whole warp is to stop for now.
template <bool kObserved>
bool Warp::run(Path path, const Op* meeting_point) {
  enter(*path.frame);
  const LaneMask lanes = active_ = path.lanes;
  const std::byte* const registers = registers_;
  const bool counts_instructions = block_->counts_instructions_;
  const Op* op = path.op;
  const uint8_t* const is_quiet =
      kObserved && observer_ != nullptr ? observer_->quiet_ops(op->routine) : nullptr;
  while (op < meeting_point) {
    if (op->catch_up_rank > catch_up_rank_ && block_->lets_warps_catch_up_) [[unlikely]] {
      catch_up_rank_ = op->catch_up_rank;
      has_given_way_ = true;
      paths_.insert(paths_.begin(), {path.frame, op, lanes});
      return false;
    }
    const LaneMask executing =
        lanes & (*reinterpret_cast<const LaneMask*>(registers + op->guard) ^ op->guard_flip);
    const bool is_heard = kObserved && (is_quiet == nullptr || is_quiet[op->position] == 0);
    if (is_heard) {
      if (op->is_arithmetic && hides_arithmetic_ && !counts_instructions) {
        if (executing != 0) op->handler(*this, *op, executing);
        ++op;
        continue;
      }
      if (observer_ != nullptr) {
        if (!std::exchange(resumes_pause_, false) && observer_->pause_before(*this, *op)) {
          resumes_pause_ = true;
          // At the front, so that it also wins a tie with a path in another frame.
          paths_.insert(paths_.begin(), {path.frame, op, lanes});
          return false;
        }
        observer_->before_instruction(*this, *op, lanes, executing);
      }
    }
    if (kObserved && counts_instructions) count_instruction(*op, lanes);
    if (executing == 0) {
      ++op;
    } else if (op->flow == Flow::Next ||
               (op->flow == Flow::Collective && has_all_members(*op, executing))) [[likely]] {
      const bool is_observed = is_heard && observer_ != nullptr;
      if (is_observed && op->flow == Flow::Collective)
        observer_->on_lanes_meet(*this, *op, executing);
      op->handler(*this, *op, executing);
      if (is_observed) observer_->after_instruction(*this, *op, executing);
      ++op;
    } else if (op->flow == Flow::Branch && executing == lanes && turn_left_ >= op->loop_cost) {
      turn_left_ -= op->loop_cost;
      op += op->offset;
    } else {
      add_path({path.frame, op + 1, lanes & ~executing});
      if (op->flow == Flow::Branch) return take_branch(*op, op + op->offset, executing);
      divert(*op, executing);
      return true;
    }
  }
  add_path({path.frame, op, lanes});
  return true;
}

void Warp::interpret(uint32_t begin, uint32_t end, LaneMask lanes) {
  active_ = lanes;
  for (const Op& op : std::span(frame_->routine->ops).subspan(begin, end - begin)) {
    const LaneMask executing = lanes & (predicate(Slot::in_frame(op.guard)) ^ op.guard_flip);
    if (executing != 0) op.handler(*this, op, executing);
  }
}

/// False if the whole warp is to yield.
bool Warp::take_branch(const Op& branch, const Op* target, LaneMask lanes) {
  const bool turn_is_over = turn_left_ < branch.loop_cost;
  turn_left_ = turn_is_over ? kTurnCost : turn_left_ - branch.loop_cost;
  // Lanes that may be waiting stand aside for the others, even those further on. Lanes that are
  // merely busy keep their place, so that the warp still reconverges after the loop.
  const bool stands_aside = turn_is_over && branch.loop_cost == kWaitingLoopCost;
  block_->is_polling_ |= stands_aside;
  add_path({frame_, target, lanes, stands_aside ? Path::State::Yielded : Path::State::Ready});
  return stands_aside || !turn_is_over;
}

void Warp::divert(const Op& op, LaneMask executing) {
  switch (op.flow) {
    case Flow::Collective:
      add_path({frame_, &op, executing, Path::State::AtCollective});
      return resolve_collectives();
    case Flow::Gate:
    case Flow::Barrier: return add_path({frame_, &op, executing, Path::State::AtBarrier});
    case Flow::IndexedBranch: {
      const std::vector<ptx::Operand>& targets = op.instruction->operands[1].elements;
      for (const unsigned lane : each_lane(executing)) {
        const uint32_t choice = lanes<uint32_t>(op.slots[0])[lane];
        if (choice >= targets.size()) {
          fault(FaultKind::IllegalInstruction, op, lane,
                fmt::format("branch to entry {} of a table of {}", choice, targets.size()));
        }
        add_path({frame_, &frame_->routine->ops[targets[choice].index], lane_bit(lane)});
      }
      return;
    }
    case Flow::Call: return call(op, executing);
    case Flow::Return:
      return frame_->caller != nullptr ? return_from_call(executing) : exit_lanes(executing);
    default: return exit_lanes(executing);
  }
}

void Warp::exit_lanes(LaneMask lanes) {
  live_ &= ~lanes;
  for (Frame* frame = frame_; frame != nullptr; frame = frame->caller) {
    frame->lanes &= ~lanes;
    if (frame->lanes == 0 && frame->caller != nullptr) spare_frames_.push_back(frame);
  }
  if (live_ != 0) resolve_collectives();
}

void Warp::stop_if_asked(const Op& op, LaneMask lanes) const {
  if (block_->launch().controls->stop.load(std::memory_order_relaxed)) {
    fault(FaultKind::Stopped, op, first_lane(lanes), "stopped");
  }
}

void Warp::count_instruction(const Op& op, LaneMask lanes) const {
  if (block_->launch().controls->instructions_left.fetch_sub(1, std::memory_order_relaxed) <= 0) {
    fault(FaultKind::InstructionLimit, op, first_lane(lanes), "reached the instruction limit");
  }
}

std::string Warp::describe(const Op& op, unsigned lane, const std::string& what) const {
  const Launch& launch = block_->launch();
  const ptx::Module& program = launch.kernel->program();
  const ptx::SourceLine source = op.instruction->source;
  const bool has_source = source.file != ptx::kNone;
  std::string message =
      fmt::format("{}\n  in kernel {}, block {}, thread {}\n  at {}", what,
                  plain_function_name(launch.kernel->name()), format_position(block_->position()),
                  format_position(launch.block.position_of(index_ * kWarpSize + lane)),
                  program.place_of(*op.instruction));
  if (!has_source) {
    message += fmt::format(": {} (compile with -lineinfo to see the source line)",
                           op.instruction->mnemonic->text);
  } else if (const auto text = read_source_line(program.files[source.file], source.line)) {
    message += ": " + *text;
  }
  return message;
}

void Warp::fault(FaultKind kind, const Op& op, unsigned lane, const std::string& what) const {
  const Launch& launch = block_->launch();
  const ptx::Module& program = launch.kernel->program();
  const ptx::SourceLine source = op.instruction->source;
  const bool has_source = source.file != ptx::kNone;
  Fault fault(kind, describe(op, lane, what));
  fault.kernel = launch.kernel->name();
  fault.file = has_source ? program.files[source.file] : "";
  fault.line = has_source ? source.line : op.instruction->ptx_line;
  fault.cause = what;
  fault.block = block_->position();
  fault.thread = launch.block.position_of(index_ * kWarpSize + lane);
  throw Fault(std::move(fault));
}

}  // namespace warpglass::exec
