// Follows undefined values into and out of functions, `printf` among them.

#include <algorithm>
#include <cstring>

#include "check/values/value_checker.h"
#include "exec/access.h"
#include "exec/movement/printf.h"

namespace warpglass::check {

using exec::LaneMask;
using ptx::Space;

void ValueChecker::on_call(exec::Warp& warp, const exec::Op& call, LaneMask lanes) {
  const exec::Frame& frame = warp.frame();
  const exec::Routine& callee = *frame.routine;
  const std::vector<exec::Place>& arguments = call.details_as<exec::CallDetails>().arguments;
  if (warps_[warp.index()].has_taints) taints_of(warp) = {};
  for (const unsigned lane : exec::each_lane(lanes)) {
    const uint32_t frame_bytes = frame.stack_top - frame.stack_base;
    std::fill_n(stack_marks(warp, lane, frame.stack_base, frame_bytes), frame_bytes,
                Mark::unread());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    pass(warp, frame, exec::Place::of(context_.kernel(), callee, callee.code.parameters[i]),
         frame.caller, arguments[i], lanes);
  }
}

void ValueChecker::on_return(exec::Warp& warp, const exec::Op& call, LaneMask lanes) {
  const exec::Frame& frame = warp.frame();
  const exec::Routine& callee = *frame.routine;
  const std::vector<exec::Place>& results = call.details_as<exec::CallDetails>().results;
  for (size_t i = 0; i < results.size(); ++i) {
    pass(warp, *frame.caller, results[i], &frame,
         exec::Place::of(context_.kernel(), callee, callee.code.results[i]), lanes);
  }
  if (!warps_[warp.index()].has_taints) return;
  FrameTaints& taints = warps_[warp.index()].frames[frame.caller];
  call.instruction->for_each_written([&](ptx::RegisterId id) { taints.clear(id, lanes); });
}

/// Reads the arguments as `printf` has just done.
void ValueChecker::check_printed(exec::Warp& warp, const exec::Op& call, unsigned lane) try {
  const auto argument = [&](size_t index) {
    uint64_t value = 0;
    const exec::Place& place = call.details_as<exec::CallDetails>().arguments[index];
    std::memcpy(&value, place.locate(warp, warp.frame(), lane), sizeof value);
    return value;
  };
  const auto read = [&](uint64_t generic_address, unsigned bytes) {
    uint64_t value = 0;
    std::memcpy(&value,
                exec::resolve_range(warp, call, Space::Generic, exec::AccessKind::Load, lane,
                                    generic_address, bytes),
                bytes);
    const Space space = exec::space_of(generic_address);
    const uint64_t address = generic_address - exec::window_of(space);
    Shadow* shadow = nullptr;
    if (space == Space::Global)
      shadow = &context_.shadow_of(*warp.block().find_allocation(address));
    for (unsigned i = 0; i < bytes && space != Space::Param; ++i) {
      const Store store = store_of(shadow, nullptr);
      const uint64_t offset =
          space == Space::Shared ? address - warp.block().shared_base() : address - store.start;
      const Mark mark =
          is_stack(space) ? *stack_marks(warp, lane, address + i, 1) : store.marks.at(offset + i);
      if (!mark) continue;
      report(warp, call, lane,
             attribute(mark, warp, call, lane, {.bytes = bytes}, space, shadow, address + i),
             "it is printed");
      break;
    }
    return value;
  };
  const auto string_at = [&](uint64_t address) {
    std::string text;
    while (const char next = static_cast<char>(read(address++, 1))) text += next;
    return text;
  };
  if (argument(0) == 0) return;
  exec::movement::format_printf(string_at(argument(0)), {[&](uint64_t offset, unsigned bytes) {
                                                           return read(argument(1) + offset, bytes);
                                                         },
                                                         string_at});
} catch (const exec::Fault&) {
  return;  // The format asks for more than it was given, which prints rubbish on a GPU too.
}

void ValueChecker::after_library_call(exec::Warp& warp, const exec::Op& call, LaneMask lanes) {
  const ptx::Operand& callee = call.instruction->operands[1];
  if (context_.kernel().program().functions[callee.index].name == "vprintf") {
    for (const unsigned lane : exec::each_lane(lanes)) check_printed(warp, call, lane);
  }
  for (const exec::Place& result : call.details_as<exec::CallDetails>().results)
    pass(warp, warp.frame(), result, nullptr, {}, lanes);
}

/// What does not come from the stack counts as defined.
void ValueChecker::pass(const exec::Warp& warp, const exec::Frame& to_frame, const exec::Place& to,
                        const exec::Frame* from_frame, const exec::Place& from, LaneMask lanes) {
  if (!to.on_stack) return;
  for (const unsigned lane : exec::each_lane(lanes)) {
    const uint32_t passed = from.on_stack ? std::min(from.bytes, to.bytes) : 0;
    std::fill_n(stack_marks(warp, lane, to_frame.stack_base + to.offset, to.bytes), to.bytes,
                Mark{});
    if (passed == 0) continue;
    const Mark* source = stack_marks(warp, lane, from_frame->stack_base + from.offset, passed);
    std::copy_n(source, passed, stack_marks(warp, lane, to_frame.stack_base + to.offset, passed));
  }
}

}  // namespace warpglass::check
