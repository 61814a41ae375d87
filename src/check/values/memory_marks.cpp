// Follows undefined values into and out of memory. A computed one is reported when it is stored in
// global memory, so marks there are only of bytes that were copied or partly written.

#include <fmt/core.h>

#include <algorithm>

#include "check/transactions/transaction.h"
#include "check/values/value_checker.h"
#include "exec/movement/load_store.h"

namespace warpglass::check {
namespace {

using exec::AccessKind;
using exec::LaneMask;
using ptx::Class;
using ptx::Opcode;
using ptx::Space;
using OperandKind = ptx::Operand::Kind;

constexpr const char* kStoredUse = "a result computed from it is stored";

const char* advice_for(Space space, const Shadow* shadow) {
  if (shadow != nullptr)
    return "new device memory holds anything: cudaMemset it, or copy to or write all of it first";
  if (space == Space::Shared)
    return "shared memory starts with anything in it: write every element, then __syncthreads()";
  return "initialise the whole of the local variable";
}

uint32_t element_bytes_of(const ptx::Instruction& instruction) {
  return ptx::bytes_of(instruction.type());
}

/// CUB's kernels compute, branch and store on the unused ends of their own tiles, and drop the
/// result.
bool is_toolkits_own(const exec::Kernel& kernel, const ptx::Instruction& read) {
  const auto has_line = [](const ptx::Instruction& any) { return any.source.file != ptx::kNone; };
  const auto is_toolkits = [&](const ptx::Instruction& any) {
    return has_line(any) && ptx::is_toolkit_header(kernel.program().files[any.source.file]);
  };
  const auto first = std::ranges::find_if(kernel.entry().body, has_line);
  return is_toolkits(read) && first != kernel.entry().body.end() && is_toolkits(*first);
}

/// The host may write there next, unseen.
bool is_always_defined(const Shadow& shadow) {
  const exec::MemoryKind kind = shadow.allocation.kind;
  return kind == exec::MemoryKind::Mapped || is_host_visible(kind);
}

}  // namespace

ValueChecker::Store ValueChecker::store_of(Shadow* shadow, const exec::Block* owner) {
  if (shadow != nullptr) return {shadow->marks, shadow->allocation.address};
  return {owner == nullptr || owner == block_ ? shared_ : peers_.of(*owner).shared_, 0};
}

Mark* ValueChecker::stack_marks(const exec::Warp& warp, unsigned lane, uint64_t address,
                                uint32_t bytes) {
  std::vector<Mark>& stack = warps_[warp.index()].stacks[lane];
  if (stack.size() < address + bytes) {
    stack.resize(std::max<uint64_t>(address + bytes, warp.frame().stack_top), Mark::unread());
    warps_[warp.index()].has_stack = true;
  }
  return stack.data() + address;
}

Mark ValueChecker::attribute(Mark mark, const exec::Warp& warp, const exec::Op& op, unsigned lane,
                             const Site& site, Space space, const Shadow* shadow,
                             uint64_t address) {
  if (mark.source != Mark::kUnread) return mark;
  mark.source =
      context_.sources
          .mark_for(
              op,
              [&] {
                return Finding{
                    .kind = Kind::Uninitialised,
                    .is_note =
                        shadow == nullptr && is_toolkits_own(context_.kernel(), *op.instruction),
                    .event = context_.event(warp, op, lane, site.action()),
                    .message = fmt::format("{} finds nothing written yet at {}", site.action(),
                                           context_.describe(space, shadow, address)),
                    .advice = advice_for(space, shadow),
                    .allocation = shadow != nullptr ? shadow->description : nullptr};
              })
          .source;
  return mark;
}

/// False if every byte is defined.
bool ValueChecker::read_marks(exec::Warp& warp, const exec::Op& op, const ValidAccess& access,
                              unsigned lane, Marks& marks) {
  const uint64_t address = access.addresses[lane];
  if (is_stack(access.space)) {
    const Mark* kept = stack_marks(warp, lane, address, access.bytes);
    if (std::none_of(kept, kept + access.bytes, [](Mark mark) { return static_cast<bool>(mark); }))
      return false;
    std::copy_n(kept, access.bytes, marks.begin());
  } else {
    const Store store = store_of(access.shadow, access.owner);
    if (store.marks.are_defined(address - store.start, access.bytes)) return false;
    for (uint32_t i = 0; i < access.bytes; ++i)
      marks[i] = store.marks.at(address - store.start + i);
  }
  Mark attributed;
  for (uint32_t i = 0; i < access.bytes; ++i) {
    if (marks[i].source != Mark::kUnread) continue;
    if (!attributed) {
      attributed = attribute(marks[i], warp, op, lane, context_.sites[access.site], access.space,
                             access.shadow, address + i);
    }
    marks[i].source = attributed.source;
  }
  std::fill(marks.begin() + access.bytes, marks.end(), Mark{});
  return true;
}

/// Null `marks` stand for a defined value.
void ValueChecker::write_marks(exec::Warp& warp, const exec::Op& op, const ValidAccess& access,
                               unsigned lane, const Marks* marks) {
  const uint64_t address = access.addresses[lane];
  if (is_stack(access.space)) {
    Mark* kept = stack_marks(warp, lane, address, access.bytes);
    marks != nullptr ? std::copy_n(marks->begin(), access.bytes, kept)
                     : std::fill_n(kept, access.bytes, Mark{});
    return;
  }
  const Store store = store_of(access.shadow, access.owner);
  store.marks.define(address - store.start, access.bytes);
  if (marks == nullptr) return;
  const std::span stored(marks->data(), access.bytes);
  if (access.shadow != nullptr) {
    const auto computed =
        std::ranges::find_if(stored, [](Mark mark) { return mark.is_computed || mark.is_shifted; });
    if (computed != stored.end()) return report(warp, op, lane, *computed, kStoredUse);
    if (is_always_defined(*access.shadow)) return;
  }
  for (uint32_t i = 0; i < access.bytes; ++i) {
    Mark mark = stored[i];
    if (!mark) continue;
    if (access.shadow != nullptr && mark.bits == 0xff && mark.is_set_by_bits == 0)
      mark = Mark::unread();
    if (access.shadow != nullptr) context_.sources.keep(mark);
    store.marks.set(address - store.start + i, mark);
  }
}

/// Of an operand's bytes. False if every one is defined.
bool ValueChecker::marks_of(const exec::Warp& warp, const ptx::Operand& value,
                            uint32_t element_bytes, unsigned lane, Marks& marks) {
  const FrameTaints& taints = taints_of(warp);
  bool has_any = false;
  Mark* next = marks.data();
  for (const ptx::Operand& element : value.members()) {
    const uint64_t bits = taints.bits_of(element, lane);
    for (uint32_t i = 0; i < element_bytes; ++i, ++next) {
      *next = {};
      if (i >= sizeof bits || (bits >> 8 * i & 0xff) == 0) continue;
      *next = taints[element.index].marks[lane];
      next->is_set_by_bits = 0;
      if (8 * element_bytes < bits_of(warp.frame().routine->code.registers[element.index]))
        next->is_shifted = 0;
      next->bits = bits >> 8 * i & 0xff;
      has_any = true;
    }
  }
  return has_any;
}

/// Leaves out the runs in which, gaps and all, everything is defined.
LaneMask ValueChecker::lanes_near_marks(const ValidAccess& access) {
  if (is_stack(access.space)) return access.lanes;
  const Store store = store_of(access.shadow, access.owner);
  if (store.marks.is_complete()) return 0;
  LaneMask lanes = 0;
  for (const Run& run : access.runs)
    lanes |= store.marks.are_defined(run.address - store.start, run.span) ? 0 : run.lanes;
  return lanes;
}

void ValueChecker::on_load(exec::Warp& warp, const exec::Op& op, const ValidAccess& access) {
  const bool is_plain =
      op.instruction->opcode() == Opcode::Ld || op.instruction->kind() == Class::Copy;
  if (access.is_stray || (!is_plain && is_stack(access.space))) return;
  for (const unsigned lane : exec::each_lane(lanes_near_marks(access))) {
    Marks& marks = pending_.loaded[lane];
    if (!read_marks(warp, op, access, lane, marks)) continue;
    Pending& pending = begin(warp, op);
    pending.loading |= exec::lane_bit(lane);
    for (uint32_t i = 0; !is_plain && i < access.bytes; ++i) {
      if (!marks[i]) continue;
      const uint64_t address = access.addresses[lane] + i;
      exec::Block& owner = access.owner != nullptr ? *access.owner : warp.block();
      pending.any = worse(pending.any, marks[i]);
      pending.unwritten.push_back(access.shadow != nullptr ? access.shadow->host_of(address)
                                                           : owner.shared() + address);
    }
  }
}

void ValueChecker::mark_loaded(exec::Warp& warp, const exec::Op& op) {
  FrameTaints& taints = taints_of(warp);
  const uint32_t bytes = element_bytes_of(*op.instruction);
  const std::span<const ptx::Operand> results = op.instruction->operands[0].members();
  for (const unsigned lane : exec::each_lane(pending_.loading)) {
    for (size_t element = 0; element < results.size(); ++element) {
      uint64_t bits = 0;
      Mark mark;
      for (uint32_t i = 0; i < std::min<uint32_t>(bytes, sizeof bits); ++i) {
        const Mark own = pending_.loaded[lane][element * bytes + i];
        bits |= uint64_t{own.bits} << 8 * i;
        mark = worse(mark, own);
      }
      if (!mark || !results[element].is(OperandKind::Register)) continue;
      if (is_signed(op.instruction->type()) && bytes < sizeof bits && bits >> (8 * bytes - 1) != 0)
        bits |= ~uint64_t{0} << 8 * bytes;
      const ptx::RegisterId id = results[element].index;
      taints.set(id, lane, bits & Register(id, warp.frame()).all_bits(), mark);
    }
  }
}

void ValueChecker::on_store(exec::Warp& warp, const exec::Op& op, const ValidAccess& access) {
  const bool is_pending = pending_.op == &op;
  LaneMask marked = is_pending ? access.lanes : 0;
  const bool is_plain = op.instruction->opcode() == Opcode::St;
  if (is_plain && warps_[warp.index()].has_taints) {
    for (const ptx::Operand& element : op.instruction->operands[1].members()) {
      if (element.is(OperandKind::Register)) marked |= taints_of(warp).lanes_of(element.index);
    }
  }
  LaneMask rest = access.lanes;
  if (!is_stack(access.space)) {
    const Store store = store_of(access.shadow, access.owner);
    if (marked == 0 && store.marks.is_complete()) return;
    for (const Run& run : access.runs) {
      if (run.stride > access.bytes || (run.lanes & marked) != 0) continue;
      store.marks.define(run.address - store.start, run.span);
      rest &= ~run.lanes;
    }
  }
  for (const unsigned lane : exec::each_lane(rest)) {
    Marks marks;
    const Marks* stored = nullptr;
    if (is_plain && exec::has_lane(marked, lane) &&
        marks_of(warp, op.instruction->operands[1], element_bytes_of(*op.instruction), lane, marks))
      stored = &marks;
    if (is_pending && exec::has_lane(pending_.loading, lane)) stored = &pending_.loaded[lane];
    if (is_pending && pending_.any && !is_stack(access.space) &&
        op.instruction->kind() == Class::Store) {
      pending_.targets.push_back({access.shadow,
                                  access.owner != nullptr ? access.owner : &warp.block(),
                                  {access.addresses[lane], access.bytes}});
    }
    write_marks(warp, op, access, lane, stored);
  }
  if (is_pending) pending_.loading &= ~access.lanes;
}

void ValueChecker::on_access(exec::Warp& warp, const exec::Op& op, const ValidAccess& access) {
  if (access.bytes > kMaxBytes)
    fail<Unsupported>("check cannot follow an access of {} bytes", access.bytes);
  if (context_.transaction != nullptr && access.shadow != nullptr) {
    // A transaction moves only defined values to or from global memory, and sees to the loads.
    if (access.kind == AccessKind::Load || !warps_[warp.index()].has_taints) return;
    op.instruction->for_each_read([&](ptx::RegisterId id) {
      if ((taints_of(warp).lanes_of(id) & access.lanes) != 0) throw Abort{};
    });
    return;
  }
  if (access.kind != AccessKind::Store && may_meet_host(access.shadow)) {
    for (const Run& run : access.runs) access.shadow->note_host_writes(run.address, run.span);
  }
  if (access.kind == AccessKind::Load) return on_load(warp, op, access);
  if (access.kind == AccessKind::Store) return on_store(warp, op, access);
  const LaneMask lanes = warps_[warp.index()].has_taints ? access.lanes : lanes_near_marks(access);
  for (const unsigned lane : exec::each_lane(lanes)) on_atomic(warp, op, access, lane);
}

void ValueChecker::on_range_access(exec::Warp& warp, const exec::Op& op,
                                   const ValidRanges& access) {
  if (access.is_tensor_map) return;
  const Store store = store_of(access.shadow, access.owner);
  for (const exec::Range range : access.ranges) {
    const Target place{access.shadow, access.owner != nullptr ? access.owner : &warp.block(),
                       range};
    if (access.kind != AccessKind::Store && may_meet_host(access.shadow))
      access.shadow->note_host_writes(range.address, range.bytes);
    const uint64_t offset = range.address - store.start;
    const bool reads_marks =
        access.kind != AccessKind::Store && !store.marks.are_defined(offset, range.bytes);
    for (uint64_t i = 0; reads_marks && i < range.bytes; ++i) {
      Mark mark = store.marks.at(offset + i);
      if (!mark) continue;
      Pending& pending = begin(warp, op);
      if (mark.source != Mark::kUnread || !pending.any || access.kind == AccessKind::Atomic) {
        mark = attribute(mark, warp, op, access.lane, context_.sites[access.site], access.space,
                         access.shadow, range.address + i);
      }
      if (access.kind == AccessKind::Atomic) {
        report(warp, op, access.lane, mark, "a reduction builds on it");
        break;
      }
      pending.any = worse(pending.any, mark);
      pending.unwritten.push_back(place.host() + i);
    }
    if (access.kind == AccessKind::Load) continue;
    store.marks.define(offset, range.bytes);
    if (pending_.op == &op && pending_.any) pending_.targets.push_back(place);
  }
}

/// Finds out where undefined bits have gone, by making the store again with other bits.
void ValueChecker::mark_stored(exec::Warp& warp, const exec::Op& op, LaneMask lanes) {
  std::vector<std::span<std::byte>> written;
  written.reserve(pending_.targets.size());
  for (const Target& target : pending_.targets)
    written.emplace_back(target.host(), target.range.bytes);
  const std::vector<uint8_t> changes =
      propagation_.follow_store(warp, op, lanes, taints_of(warp), pending_.unwritten, written);
  Mark mark = pending_.any;
  mark.is_computed |= op.instruction->effects().update != ptx::Update::None;
  const uint8_t* next = changes.data();
  for (const Target& target : pending_.targets) {
    const Store store = store_of(target.shadow, target.owner);
    for (uint64_t i = 0; i < target.range.bytes; ++i) {
      mark.bits = *next++;
      if (mark.bits == 0) continue;
      if (target.shadow != nullptr && mark.is_computed)
        return report(warp, op, exec::first_lane(lanes), mark, kStoredUse);
      if (target.shadow == nullptr || !is_always_defined(*target.shadow))
        store.marks.set(target.range.address - store.start + i,
                        target.shadow != nullptr ? Mark::unread() : mark);
    }
  }
}

}  // namespace warpglass::check
