// Follows undefined values into and out of memory. Shared and local memory keep a Mark for each
// byte. Global memory keeps one bit, as a computed value is reported when it is stored there.

#include <fmt/core.h>

#include <algorithm>

#include "check/values/value_checker.h"
#include "exec/call.h"
#include "exec/movement/load_store.h"

namespace warpglass::check {
namespace {

using exec::AccessKind;
using exec::LaneMask;
using ptx::Opcode;
using ptx::Space;
using OperandKind = ptx::Operand::Kind;

constexpr const char* kStoredUse = "a result computed from it is stored";

const char* advice_for(const ValidAccess& access) {
  if (access.shadow != nullptr)
    return "new device memory holds anything: cudaMemset it, or copy to or write all of it first";
  if (access.space == Space::Shared)
    return "shared memory starts with anything in it: write every element, then __syncthreads()";
  return "initialise the whole of the local variable";
}

std::byte* host_of(exec::Warp& warp, const ValidAccess& access, uint64_t address) {
  if (access.shadow == nullptr) return warp.block().shared() + address;
  return access.shadow->allocation.host + (address - access.shadow->allocation.address);
}

}  // namespace

Mark* ValueChecker::marks_at(const exec::Warp& warp, Space space, unsigned lane, uint64_t address,
                             uint32_t bytes) {
  if (space == Space::Shared) return &shared_[address];
  std::vector<Mark>& stack = warps_[warp.index()].stacks[lane];
  if (stack.size() < address + bytes)
    stack.resize(std::max<uint64_t>(address + bytes, warp.frame().stack_top), {Mark::kUnread});
  return stack.data() + address;
}

/// False if every byte is defined.
bool ValueChecker::read_marks(exec::Warp& warp, const exec::Op& op, const ValidAccess& access,
                              unsigned lane, Marks& marks) {
  const uint64_t address = access.addresses[lane];
  if (access.shadow != nullptr) {
    const WrittenBytes::Mask unwritten =
        access.shadow->written.unwritten(address - access.shadow->allocation.address, access.bytes);
    if (unwritten == 0) return false;
    for (uint32_t i = 0; i < access.bytes; ++i)
      marks[i] = {static_cast<uint16_t>(Mark::kUnread * (unwritten >> i & 1))};
  } else {
    const Mark* kept = marks_at(warp, access.space, lane, address, access.bytes);
    if (std::none_of(kept, kept + access.bytes, [](Mark mark) { return static_cast<bool>(mark); }))
      return false;
    std::copy_n(kept, access.bytes, marks.begin());
  }
  Mark own;
  for (uint32_t i = 0; i < access.bytes; ++i) {
    if (marks[i].source != Mark::kUnread) continue;
    if (!own) {
      own = sources_.mark_for(op, [&] {
        Event event = context_.event(warp, op, lane, context_.sites[access.site].action());
        std::string message = fmt::format("{} finds nothing written yet at {}", event.action,
                                          context_.describe(access, address + i));
        return Finding{
            .kind = Kind::Uninitialised,
            .event = std::move(event),
            .message = std::move(message),
            .advice = advice_for(access),
            .allocation = access.shadow != nullptr ? access.shadow->owner.lock() : nullptr};
      });
    }
    marks[i] = own;
  }
  return true;
}

/// Null `marks` stand for a defined value.
void ValueChecker::write_marks(exec::Warp& warp, const exec::Op& op, const ValidAccess& access,
                               unsigned lane, const Marks* marks) {
  const uint64_t address = access.addresses[lane];
  if (access.shadow == nullptr) {
    Mark* kept = marks_at(warp, access.space, lane, address, access.bytes);
    marks != nullptr ? std::copy_n(marks->begin(), access.bytes, kept)
                     : std::fill_n(kept, access.bytes, Mark{});
    return;
  }
  WrittenBytes::Mask unwritten = 0;
  for (uint32_t i = 0; marks != nullptr && i < access.bytes; ++i) {
    if ((*marks)[i].is_computed) {
      report(warp, op, lane, (*marks)[i], kStoredUse);
      unwritten = 0;
      break;
    }
    if ((*marks)[i]) unwritten |= 1U << i;
  }
  // The host may write there next, unseen.
  const exec::MemoryKind kind = access.shadow->allocation.kind;
  if (kind == exec::MemoryKind::Mapped || is_host_visible(kind)) unwritten = 0;
  access.shadow->written.set(address - access.shadow->allocation.address, access.bytes, unwritten);
}

/// Of what a lane's `st` stores. False if every byte is defined.
bool ValueChecker::stored_marks(const exec::Warp& warp, const exec::Op& op, unsigned lane,
                                Marks& marks) {
  const FrameTaints& taints = taints_of(warp);
  const uint32_t bytes = op.details_as<exec::movement::Transfer>().element_bytes;
  bool has_any = false;
  Mark* next = marks.data();
  for (const ptx::Operand& element : op.instruction->operands[1].members()) {
    const bool is_tainted =
        element.is(OperandKind::Register) && exec::has_lane(taints.lanes_of(element.index), lane);
    const Mark mark = is_tainted ? taints[element.index].marks[lane] : Mark{};
    const uint64_t bits = is_tainted ? taints[element.index].bits[lane] : 0;
    for (uint32_t i = 0; i < bytes; ++i) {
      // A byte of which a bit field has set some bits counts as written.
      const bool is_undefined = mark.is_computed
                                    ? bytes >= sizeof bits || bits << (64 - 8 * bytes) != 0
                                    : i < sizeof bits && (bits >> 8 * i & 0xff) == 0xff;
      *next++ = is_undefined ? mark : Mark{};
      has_any |= is_undefined;
    }
  }
  return has_any;
}

void ValueChecker::on_load(exec::Warp& warp, const exec::Op& op, const ValidAccess& access) {
  if (access.shadow != nullptr && access.shadow->written.is_complete()) return;
  const ptx::Effects& effects = op.instruction->effects();
  const bool loads_matrix = effects.meeting == ptx::Meeting::Aligned && !is_stack(access.space);
  if (op.instruction->opcode() != Opcode::Ld && effects.kind != ptx::Class::Copy && !loads_matrix)
    return;
  for (const unsigned lane : exec::each_lane(access.lanes)) {
    Marks& marks = pending_.loaded[lane];
    if (!read_marks(warp, op, access, lane, marks)) continue;
    std::fill(marks.begin() + access.bytes, marks.end(), Mark{});
    Pending& pending = begin(warp, op);
    pending.loading |= exec::lane_bit(lane);
    for (uint32_t i = 0; loads_matrix && i < access.bytes; ++i) {
      if (!marks[i]) continue;
      pending.any = marks[i];
      pending.unwritten.push_back(host_of(warp, access, access.addresses[lane] + i));
    }
  }
}

void ValueChecker::mark_loaded(exec::Warp& warp, const exec::Op& op) {
  FrameTaints& taints = taints_of(warp);
  const uint32_t bytes = op.details_as<exec::movement::Transfer>().element_bytes;
  const std::span<const ptx::Operand> results = op.instruction->operands[0].members();
  for (const unsigned lane : exec::each_lane(pending_.loading)) {
    for (size_t element = 0; element < results.size(); ++element) {
      uint64_t bits = 0;
      Mark mark;
      for (uint32_t i = 0; i < std::min<uint32_t>(bytes, sizeof bits); ++i) {
        const Mark own = pending_.loaded[lane][element * bytes + i];
        if (!own) continue;
        bits |= uint64_t{0xff} << 8 * i;
        mark = own;
      }
      if (mark && results[element].is(OperandKind::Register))
        taints.set(results[element].index, lane, bits, mark);
    }
  }
}

void ValueChecker::on_store(exec::Warp& warp, const exec::Op& op, const ValidAccess& access) {
  const bool is_pending = pending_.op == &op;
  const bool may_be_tainted =
      warps_[warp.index()].has_taints && op.instruction->opcode() == Opcode::St;
  if (access.shadow != nullptr && access.shadow->written.is_complete() && !may_be_tainted &&
      !is_pending)
    return;
  for (const unsigned lane : exec::each_lane(access.lanes)) {
    Marks marks;
    const Marks* stored = may_be_tainted && stored_marks(warp, op, lane, marks) ? &marks : nullptr;
    if (is_pending && exec::has_lane(pending_.loading, lane)) stored = &pending_.loaded[lane];
    // The store of a matrix or to a surface.
    if (is_pending && access.shadow != nullptr && pending_.marks[lane].is_computed)
      report(warp, op, lane, pending_.marks[lane], kStoredUse);
    write_marks(warp, op, access, lane, stored);
  }
  if (is_pending) pending_.loading &= ~access.lanes;
}

void ValueChecker::on_access(exec::Warp& warp, const exec::Op& op, const ValidAccess& access) {
  if (access.space == Space::Param) return;
  if (access.bytes > kMaxBytes)
    fail<Unsupported>("check cannot follow an access of {} bytes", access.bytes);
  if (access.kind == AccessKind::Load) return on_load(warp, op, access);
  if (access.kind == AccessKind::Store) return on_store(warp, op, access);
  if (access.shadow != nullptr && access.shadow->written.is_complete()) return;
  for (const unsigned lane : exec::each_lane(access.lanes)) {
    Marks marks;
    if (!read_marks(warp, op, access, lane, marks)) continue;
    const Mark mark = *std::ranges::find_if(marks, [](Mark own) { return static_cast<bool>(own); });
    if (op.instruction->effects().update != ptx::Update::Exchange)
      report(warp, op, lane, mark, "an atomic operation builds on it");
    write_marks(warp, op, access, lane, nullptr);
  }
}

void ValueChecker::on_call(exec::Warp& warp, const exec::Op& call, LaneMask lanes) {
  const exec::Frame& frame = warp.frame();
  const exec::Routine& callee = *frame.routine;
  const std::vector<exec::Place>& arguments = call.details_as<exec::CallDetails>().arguments;
  warps_[warp.index()].frames.erase(&frame);
  for (const unsigned lane : exec::each_lane(lanes)) {
    const uint32_t frame_bytes = frame.stack_top - frame.stack_base;
    std::fill_n(marks_at(warp, Space::Local, lane, frame.stack_base, frame_bytes), frame_bytes,
                Mark{Mark::kUnread});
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

void ValueChecker::on_library_call(exec::Warp& warp, const exec::Op& call, LaneMask lanes) {
  for (const exec::Place& result : call.details_as<exec::CallDetails>().results)
    pass(warp, warp.frame(), result, nullptr, {}, lanes);
}

/// What does not come from the stack counts as defined.
void ValueChecker::pass(const exec::Warp& warp, const exec::Frame& to_frame, const exec::Place& to,
                        const exec::Frame* from_frame, const exec::Place& from, LaneMask lanes) {
  if (!to.on_stack) return;
  for (const unsigned lane : exec::each_lane(lanes)) {
    const uint32_t passed = from.on_stack ? std::min(from.bytes, to.bytes) : 0;
    std::fill_n(marks_at(warp, Space::Local, lane, to_frame.stack_base + to.offset, to.bytes),
                to.bytes, Mark{});
    if (passed == 0) continue;
    const Mark* source =
        marks_at(warp, Space::Local, lane, from_frame->stack_base + from.offset, passed);
    std::copy_n(source, passed,
                marks_at(warp, Space::Local, lane, to_frame.stack_base + to.offset, passed));
  }
}

}  // namespace warpglass::check
