// Branches, barriers, calls and the stack. The warp itself carries most of them out.

#include <algorithm>

#include "exec/address_map.h"
#include "exec/barrier.h"
#include "exec/call.h"
#include "exec/movement/lane_loops.h"
#include "exec/movement/movement.h"
#include "support/text.h"

namespace warpglass::exec::movement {
namespace {

using Kind = ptx::Operand::Kind;

Place place_of_argument(Decoder& decoder, const ptx::Operand& operand) {
  if (operand.is_literal()) {
    const Width width = operand.is(Kind::Float32) ? Width::Bits32 : Width::Bits64;
    return {.bytes = static_cast<uint32_t>(lane_bytes(width)),
            .slot = decoder.source(operand, width)};
  }
  if (operand.is(Kind::Variable) &&
      decoder.kernel().program().variables[operand.index].space != ptx::Space::Argument) {
    decoder.refuse("arguments and results must be registers or .param variables");
  }
  return Place::of(decoder.kernel(), decoder.routine(), operand);
}

Handler decode_library_call(Decoder& decoder, const std::string& name) {
  if (!device_runtime_name(name).empty()) decoder.note_device_runtime();
  if (const Handler handler = library_function(name, decoder.operand(2).elements.size()))
    return handler;
  const bool is_device_runtime = name.starts_with("cuda") || name.starts_with("__cuda");
  decoder.refuse(is_device_runtime
                     ? fmt::format("of the device runtime, Warpglass lacks {}", name)
                     : fmt::format("function {} is declared but never defined", demangle(name)));
}

void allocate_on_stack(Warp& warp, const Op& op, LaneMask lanes) {
  // The lanes share the frame's top, so each gets as much as the greediest.
  uint64_t bytes = 0;
  for (const unsigned lane : each_lane(lanes))
    bytes = std::max(bytes, read_lane(warp, op, 1, lane));
  const uint64_t start = round_up(warp.frame().stack_top, op.offset);
  warp.set_stack_top(op, start + std::min(bytes, kWindowBytes));
  broadcast(warp, op, lanes, start);
}

void save_stack(Warp& warp, const Op& op, LaneMask lanes) {
  broadcast(warp, op, lanes, warp.frame().stack_top);
}

void restore_stack(Warp& warp, const Op& op, LaneMask lanes) {
  Frame& frame = warp.frame();
  if (lanes != frame.lanes) return;  // The others may still be using what lies above.
  uint64_t top = frame.stack_base + frame.routine->code.frame_bytes;
  for (const unsigned lane : each_lane(lanes)) top = std::max(top, read_lane(warp, op, 0, lane));
  warp.set_stack_top(op, top);
}

Handler decode_cluster_barrier(Decoder& decoder) {
  if (!decoder.take_one_of({"arrive", "wait"})) decoder.refuse("it needs a mode");
  decoder.take("aligned");
  take_ordering(decoder);
  decoder.expect_operands(0);
  decoder.op().flow = Flow::Gate;
  return nullptr;
}

}  // namespace

Handler decode_barrier(Decoder& decoder) {
  using BarrierKind = BarrierDetails::Kind;
  if (decoder.take("cluster")) return decode_cluster_barrier(decoder);
  if (decoder.take("warp")) {
    decoder.take("sync");
    decoder.expect_operands(1);
    decoder.synchronise(decoder.operand(0));
    return do_nothing;
  }
  decoder.take("cta");
  decoder.take("aligned");
  decoder.take("red");
  const auto kind = decoder.take_one_of({"sync", "arrive", "popc", "and", "or"});
  if (!kind) decoder.refuse("it needs a mode");
  BarrierDetails details{.kind = static_cast<BarrierKind>(*kind)};
  const size_t first = details.reduces() ? 1 : 0;
  details.number = decoder.source(decoder.operand(first), Width::Bits32);
  const bool counts_threads = decoder.operand_count() > 2 * first + 1;
  details.threads = counts_threads ? decoder.source(decoder.operand(first + 1), Width::Bits32)
                                   : decoder.constant(0, Width::Bits32);
  if (details.reduces()) {
    decoder.bind_destination(decoder.operand(0),
                             details.kind == BarrierKind::Count ? Width::Bits32 : Width::Predicate);
    decoder.bind_source(decoder.instruction().operands.back(), Width::Predicate);
  }
  decoder.set_details(details);
  decoder.op().flow = Flow::Barrier;
  return nullptr;
}

Handler decode_branch(Decoder& decoder) {
  decoder.take("uni");
  Op& op = decoder.op();
  if (decoder.opcode() == ptx::Opcode::Brx) {
    decoder.take("idx");
    decoder.bind_source(decoder.operand(0), Width::Bits32);
    op.flow = Flow::IndexedBranch;
  } else {
    op.flow = Flow::Branch;
    op.offset = int64_t{decoder.operand(0).index} - op.position;
  }
  return nullptr;
}

Handler decode_call(Decoder& decoder) {
  decoder.take("uni");
  CallDetails details;
  for (const ptx::Operand& result : decoder.operand(0).elements) {
    if (result.is_literal())
      decoder.refuse("its result must go to a register or a .param variable");
    details.results.push_back(place_of_argument(decoder, result));
  }
  for (const ptx::Operand& argument : decoder.operand(2).elements) {
    details.arguments.push_back(place_of_argument(decoder, argument));
  }
  const ptx::Operand& target = decoder.operand(1);
  Handler handler = nullptr;
  if (target.is(Kind::Function)) {
    details.callee = decoder.kernel().routine_of(target.index);
    const ptx::Function& function = decoder.kernel().program().functions[target.index];
    if (function.is_kernel) decoder.refuse("a kernel cannot be called");
    if (details.callee == nullptr) handler = decode_library_call(decoder, function.name);
  } else {
    decoder.bind_source(target, Width::Bits64);
  }
  if (handler == nullptr) decoder.op().flow = Flow::Call;
  decoder.set_details(std::move(details));
  return handler;
}

Handler decode_stack(Decoder& decoder) {
  constexpr int64_t kLeastAlignment = 16;
  constexpr int64_t kGreatestAlignment = 1 << 16;
  const Width width = ptx::bits_of(decoder.type()) == 64 ? Width::Bits64 : Width::Bits32;
  if (decoder.opcode() == ptx::Opcode::Stackrestore) {
    decoder.bind_source(decoder.operand(0), width);
    return restore_stack;
  }
  decoder.bind_destination(decoder.operand(0), width);
  if (decoder.opcode() == ptx::Opcode::Stacksave) return save_stack;
  decoder.bind_source(decoder.operand(1), width);
  decoder.op().offset = std::clamp(decoder.operand_count() > 2 ? decoder.literal(2) : 0,
                                   kLeastAlignment, kGreatestAlignment);
  return allocate_on_stack;
}

}  // namespace warpglass::exec::movement
