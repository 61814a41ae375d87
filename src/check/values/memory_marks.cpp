// Follows undefined values into and out of memory. A computed one is reported when it is stored in
// global memory, so marks there are only of bytes that were copied or partly written.

#include <fmt/core.h>

#include <algorithm>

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
        std::ranges::find_if(stored, [](Mark mark) { return mark.is_computed != 0; });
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
    // The store of a matrix or to a surface.
    if (is_pending && access.shadow != nullptr && pending_.marks[lane].is_computed)
      report(warp, op, lane, pending_.marks[lane], kStoredUse);
    write_marks(warp, op, access, lane, stored);
  }
  if (is_pending) pending_.loading &= ~access.lanes;
}

void ValueChecker::on_access(exec::Warp& warp, const exec::Op& op, const ValidAccess& access) {
  if (access.bytes > kMaxBytes)
    fail<Unsupported>("check cannot follow an access of {} bytes", access.bytes);
  if (access.kind == AccessKind::Load) return on_load(warp, op, access);
  if (access.kind == AccessKind::Store) return on_store(warp, op, access);
  const LaneMask lanes = warps_[warp.index()].has_taints ? access.lanes : lanes_near_marks(access);
  for (const unsigned lane : exec::each_lane(lanes)) on_atomic(warp, op, access, lane);
}

/// Where a tensor's box or a product's operand goes byte by byte is not followed. It counts as
/// undefined only if all of it is, since the edges of a tile may well be.
void ValueChecker::on_range_access(exec::Warp& warp, const exec::Op& op,
                                   const ValidRanges& access) {
  if (access.is_tensor_map || access.ranges.empty()) return;
  const Store store = store_of(access.shadow, access.owner);
  const Site& site = context_.sites[access.site];
  const uint64_t first = access.ranges.front().address;
  uint64_t bytes = 0;
  for (const exec::Range range : access.ranges) bytes += range.bytes;
  const auto count_undefined = [&] {
    uint64_t count = 0;
    for (const exec::Range range : access.ranges)
      count += store.marks.count_undefined(range.address - store.start, range.bytes);
    return count;
  };
  const auto first_mark = [&] {
    return attribute(store.marks.at(first - store.start), warp, op, access.lane, site, access.space,
                     access.shadow, first);
  };

  if (access.kind == AccessKind::Load) {
    source_ = {&store.marks, first - store.start, bytes, count_undefined()};
    if (source_.undefined == bytes) source_.mark = first_mark();
    for (const exec::Range range : access.ranges) {
      if (source_.undefined == 0 || source_.mark.is_computed) break;
      source_.mark =
          worse(source_.mark, store.marks.find(range.address - store.start, range.bytes,
                                               [](Mark mark) { return mark.is_computed != 0; }));
    }
    if (op.instruction->kind() == Class::Product && source_.undefined == bytes) {
      begin(warp, op).any = source_.mark;
      propagation_.make_all_undefined(warp, op);
    }
    return;
  }

  const Source source = source_;
  if (access.kind == AccessKind::Atomic && count_undefined() == bytes)
    report(warp, op, access.lane, first_mark(), "a reduction builds on it");
  const bool takes_all = bytes == source.bytes;
  const bool is_reported = access.shadow != nullptr && takes_all && source.mark.is_computed;
  if (is_reported) report(warp, op, access.lane, source.mark, kStoredUse);
  const bool keeps_marks = source.undefined != 0 && takes_all && !is_reported &&
                           (access.shadow == nullptr || !is_always_defined(*access.shadow));
  for (const exec::Range range : access.ranges) {
    const uint64_t offset = range.address - store.start;
    store.marks.define(offset, range.bytes);
    const bool is_linear = !op.instruction->effects().is_tensor;
    for (uint64_t i = 0; keeps_marks && i < range.bytes; ++i) {
      Mark mark = is_linear ? source.marks->at(source.offset + i) : Mark{};
      if (source.undefined == source.bytes && (!is_linear || mark == Mark::unread()))
        mark = source.mark;
      store.marks.set(offset + i, mark && access.shadow != nullptr ? Mark::unread() : mark);
    }
  }
}

}  // namespace warpglass::check
