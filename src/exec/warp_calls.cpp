// Calls, returns and the threads' stacks.

#include <algorithm>
#include <cstring>

#include "exec/address_map.h"
#include "exec/block.h"
#include "exec/call.h"
#include "exec/function_address.h"
#include "support/text.h"

namespace warpglass::exec {
namespace {

constexpr uint32_t kMaxCallDepth = 1024;
/// The most local memory that a GPU gives a thread.
constexpr uint64_t kMaxStackBytes = 512 * 1024;
constexpr uint32_t kFrameAlignment = 64;
/// A return address and a register or two.
constexpr uint32_t kLeastSavedBytes = 16;

/// The least that a frame takes of a GPU's stack: its variables, and what a call from it saves.
uint64_t gpu_stack_bytes(const Frame& frame, uint64_t top) {
  const ptx::Function& code = frame.routine->code;
  const uint64_t allocated = top - frame.stack_base - code.frame_bytes;
  return code.local_bytes + allocated + (code.is_kernel ? 0 : kLeastSavedBytes);
}

void copy(Warp& warp, Frame& to_frame, const Place& to, Frame& from_frame, const Place& from,
          LaneMask lanes) {
  const auto copy_each = [&](auto bytes) {
    std::byte* const targets = to.locate(warp, to_frame, 0);
    const std::byte* const sources = from.locate(warp, from_frame, 0);
    const ptrdiff_t target_pitch = to.locate(warp, to_frame, 1) - targets;
    const ptrdiff_t source_pitch = from.locate(warp, from_frame, 1) - sources;
    for (const unsigned lane : each_lane(lanes))
      std::memmove(targets + lane * target_pitch, sources + lane * source_pitch, bytes);
  };
  // A copy whose size the compiler knows is a single move.
  const size_t bytes = std::min(to.bytes, from.bytes);
  if (bytes == 4) return copy_each(std::integral_constant<size_t, 4>());
  if (bytes == 8) return copy_each(std::integral_constant<size_t, 8>());
  if (bytes != 0) copy_each(bytes);
}

}  // namespace

Place Place::of(const Kernel& kernel, const Routine& routine, const ptx::Operand& operand) {
  if (operand.is(ptx::Operand::Kind::Variable)) {
    const ptx::Variable& variable = kernel.program().variables[operand.index];
    return {.on_stack = true,
            .offset = variable.offset,
            .bytes = static_cast<uint32_t>(variable.bytes)};
  }
  const bool is_register = operand.is(ptx::Operand::Kind::Register);
  const Width width =
      is_register ? width_of(routine.code.registers[operand.index]) : Width::Predicate;
  if (width == Width::Predicate) {
    fail<Unsupported>("function {} passes a predicate or vector register, which is not supported",
                      plain_function_name(routine.code.name));
  }
  return {.bytes = static_cast<uint32_t>(lane_bytes(width)), .slot = routine.slots[operand.index]};
}

Frame& Warp::new_frame(const Routine& routine) {
  if (spare_frames_.empty())
    spare_frames_.push_back(frames_.emplace_back(std::make_unique<Frame>()).get());
  Frame& frame = *spare_frames_.back();
  spare_frames_.pop_back();
  frame.routine = &routine;
  frame.registers.grow_to(routine.register_bytes);
  return frame;
}

void Warp::set_stack_top(const Op& op, uint64_t top) {
  if (top > kMaxStackBytes) {
    fault(FaultKind::StackOverflow, op, first_lane(frame_->lanes),
          fmt::format("stack overflow: a thread may use {} of local memory",
                      format_bytes(Bytes(kMaxStackBytes))));
  }
  // The driver enlarges the stack for all that the compiler can count.
  const Launch& launch = block_->launch();
  const uint64_t used = frame_->gpu_stack_base + gpu_stack_bytes(*frame_, top);
  if (used > launch.stack_limit.count() &&
      used > launch.kernel->local_bytes().count() +
                 kLeastSavedBytes * (launch.kernel->routines().size() - 1)) {
    fault(FaultKind::StackOverflow, op, first_lane(frame_->lanes),
          fmt::format("stack overflow: the thread needs more than its {} bytes of stack, which "
                      "cudaDeviceSetLimit(cudaLimitStackSize) can raise",
                      launch.stack_limit.count()));
  }
  frame_->stack_top = top;
  if (top <= stack_stride_) return;
  // An odd number of cache lines, so that the lanes' stacks do not fall into the same sets.
  grow_stacks(round_up(std::max<uint64_t>(top, 2 * stack_stride_), kFrameAlignment) |
              kFrameAlignment);
}

void Warp::grow_stacks(uint32_t stride) {
  if (stride <= stack_stride_) return;
  AlignedBuffer larger(size_t{stride} * kWarpSize);
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    std::copy_n(stack(lane), stack_stride_, larger.data() + size_t{lane} * stride);
  }
  stack_ = std::move(larger);
  stack_stride_ = stride;
}

void Warp::call(const Op& op, LaneMask lanes) {
  if (const Routine* callee = op.details_as<CallDetails>().callee) return call(op, *callee, lanes);
  Frame& caller = *frame_;
  const uint64_t* const targets = this->lanes<uint64_t>(op.slots[0]);
  while (lanes != 0) {
    const uint64_t target = targets[first_lane(lanes)];
    const Kernel& kernel = *block_->launch().kernel;
    const Routine* callee = kernel.routine_of(target % kWindowBytes / kFunctionSpacing);
    if (callee == nullptr || callee->code.is_kernel ||
        function_address(kernel.program(), callee->function) != target) {
      fault(FaultKind::InvalidCall, op, first_lane(lanes),
            fmt::format(
                "call through {:#x}, which is not the address of a device function of this module",
                target));
    }
    LaneMask together = 0;
    for (const unsigned lane : each_lane(lanes))
      together |= targets[lane] == target ? lane_bit(lane) : 0;
    enter(caller);
    call(op, *callee, together);
    lanes &= ~together;
  }
}

void Warp::call(const Op& op, const Routine& callee, LaneMask lanes) {
  Frame& caller = *frame_;
  if (caller.depth == kMaxCallDepth) {
    fault(FaultKind::StackOverflow, op, first_lane(lanes),
          fmt::format("stack overflow: calls are nested more than {} deep", kMaxCallDepth));
  }
  const auto& details = op.details_as<CallDetails>();
  if (details.arguments.size() != callee.code.parameters.size() ||
      details.results.size() > callee.code.results.size()) {
    fault(FaultKind::InvalidCall, op, first_lane(lanes),
          fmt::format("call to {} with the wrong number of arguments or results",
                      demangle(callee.code.name)));
  }
  Frame& frame = new_frame(callee);
  frame.caller = &caller;
  frame.call = &op;
  frame.depth = caller.depth + 1;
  frame.lanes = lanes;
  frame.stack_base = round_up(caller.stack_top, kFrameAlignment);
  frame.gpu_stack_base = caller.gpu_stack_base + gpu_stack_bytes(caller, caller.stack_top);
  enter(frame);
  set_stack_top(op, uint64_t{frame.stack_base} + callee.code.frame_bytes);
  const Kernel& kernel = *block_->launch().kernel;
  for (size_t i = 0; i < details.arguments.size(); ++i) {
    copy(*this, frame, Place::of(kernel, callee, callee.code.parameters[i]), caller,
         details.arguments[i], lanes);
  }
  if (observer_ != nullptr) observer_->on_call(*this, op, lanes);
  add_path({&frame, callee.ops.data(), lanes});
}

void Warp::return_from_call(LaneMask lanes) {
  Frame& frame = *frame_;
  const Routine& callee = *frame.routine;
  const auto& details = frame.call->details_as<CallDetails>();
  for (size_t i = 0; i < details.results.size(); ++i) {
    const Place result = Place::of(*block_->launch().kernel, callee, callee.code.results[i]);
    copy(*this, *frame.caller, details.results[i], frame, result, lanes);
  }
  if (observer_ != nullptr) observer_->on_return(*this, *frame.call, lanes);
  frame.lanes &= ~lanes;
  if (frame.lanes == 0) spare_frames_.push_back(&frame);
  add_path({frame.caller, frame.call + 1, lanes});
}

}  // namespace warpglass::exec
