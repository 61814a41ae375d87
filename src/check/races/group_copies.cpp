#include "check/races/group_copies.h"

#include <fmt/core.h>

#include <algorithm>

#include "check/values/register.h"

namespace warpglass::check {
namespace {

enum class CopyMark : uint8_t { Begin, End, Wait };
constexpr uint64_t kFirstMark = 0x5761'7270'436f'7000;
constexpr const char* kAdvice = "call wait_group_events with this copy's event first";

std::optional<CopyMark> mark_of(const ptx::Instruction& instruction) {
  if (instruction.opcode() != ptx::Opcode::And ||
      !instruction.operands[2].is(ptx::Operand::Kind::Integer))
    return std::nullopt;
  const uint64_t number = instruction.operands[2].value - kFirstMark;
  if (number > static_cast<uint64_t>(CopyMark::Wait)) return std::nullopt;
  return static_cast<CopyMark>(number);
}

/// Worked out once for each kernel.
struct HasMarks {
  std::once_flag is_known;
  bool answer = false;
};

bool has_marks(const exec::Kernel& kernel) {
  auto& known = kernel.attachment<HasMarks>();
  std::call_once(known.is_known, [&] {
    known.answer = std::ranges::any_of(kernel.routines(), [](const exec::Routine& routine) {
      return std::ranges::any_of(
          routine.ops, [](const exec::Op& op) { return mark_of(*op.instruction).has_value(); });
    });
  });
  return known.answer;
}

}  // namespace

GroupCopyChecker::GroupCopyChecker(LaunchContext& context)
    : context_(context), is_needed_(has_marks(context.kernel())) {}

void GroupCopyChecker::on_block_start(exec::Block& block) {
  if (is_needed_) warps_.assign(block.warp_count(), {});
}

void GroupCopyChecker::on_block_end(exec::Block& /*block*/) {
  if (!is_needed_) return;
  for (const auto& [event, flight] : std::exchange(flights_, {})) {
    if (flight.is_reported || flight.is_awaited) continue;
    context_.findings.add({Kind::Race, flight.mark, 0}, [&] {
      return Finding{.event = flight.start,
                     .message = "the block ends while an asynchronous copy may still be under way",
                     .advice = kAdvice};
    });
  }
}

void GroupCopyChecker::follow_mark(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes) {
  const std::optional<CopyMark> mark = mark_of(*op.instruction);
  if (!mark) return;
  WarpState& state = warps_[warp.index()];
  state.copying = mark == CopyMark::Begin ? state.copying | lanes : state.copying & ~lanes;
  for (const unsigned lane : exec::each_lane(lanes)) {
    const uint64_t event = value_of(op.instruction->operands[1], warp.frame(), lane);
    if (mark == CopyMark::Begin) {
      state.events[lane] = event;
      if (!flights_.contains(event))
        flights_[event] = {context_.event(warp, op, lane, "asynchronous copy"), &op};
    } else if (mark == CopyMark::Wait && flights_.contains(event)) {
      flights_[event].is_awaited = true;
    }
  }
}

void GroupCopyChecker::follow_access(exec::Warp& warp, const exec::Op& op,
                                     const ValidAccess& access) {
  if (flights_.empty() || (access.shadow == nullptr && access.space != ptx::Space::Shared)) return;
  const WarpState& state = warps_[warp.index()];
  const bool writes = access.kind != exec::AccessKind::Load;
  for (const unsigned lane : exec::each_lane(access.lanes)) {
    const uint64_t line = access.addresses[lane] / kLineBytes;
    const ByteMask bytes = mask_of_bytes(access.addresses[lane] % kLineBytes, access.bytes);
    for (auto& [event, flight] : flights_) {
      if (exec::has_lane(state.copying, lane) && state.events[lane] == event) {
        Bytes& own = flight.lines[line];
        (writes ? own.written : own.read) |= bytes;
      } else if (const auto found = flight.lines.find(line); found != flight.lines.end()) {
        const auto [read, written] = found->second;
        if (((writes ? read | written : written) & bytes) != 0)
          report(warp, op, access, lane, flight);
      }
    }
  }
}

void GroupCopyChecker::report(exec::Warp& warp, const exec::Op& op, const ValidAccess& access,
                              unsigned lane, Flight& flight) {
  flight.is_reported = true;
  context_.findings.add({Kind::Race, &op, reinterpret_cast<uintptr_t>(flight.mark)}, [&] {
    const std::string action = context_.sites[access.site].action();
    return Finding{.event = context_.event(warp, op, lane, action),
                   .other = flight.start,
                   .message = fmt::format(
                       "{} at {} races with an asynchronous copy that may not have ended", action,
                       context_.describe(access.space, access.shadow, access.addresses[lane])),
                   .advice = kAdvice,
                   .allocation = access.shadow != nullptr ? access.shadow->description : nullptr};
  });
}

}  // namespace warpglass::check
