#include "exec/arithmetic/families.h"
#include "exec/movement/lane_loops.h"
#include "exec/movement/movement.h"

namespace warpglass::exec::movement {
namespace {

using ptx::Opcode;

void trap(Warp& warp, const Op& op, LaneMask lanes) {
  warp.fault(FaultKind::Trap, op, first_lane(lanes), "the kernel executed a trap");
}

void sleep(Warp& warp, const Op& /*op*/, LaneMask /*lanes*/) { warp.end_turn(); }

/// Hints to caches and to the profiler change no result.
Handler decode_hint(Decoder& decoder) {
  decoder.take_prefixed("");
  return do_nothing;
}

Handler decode_cache_policy(Decoder& decoder) {
  decoder.take_prefixed("");
  decoder.bind_destination(decoder.operand(0), Width::Bits64);
  return [](Warp& warp, const Op& op, LaneMask lanes) { broadcast(warp, op, lanes, 0); };
}

Handler decode_exit(Decoder& decoder) {
  decoder.take("uni");
  decoder.expect_operands(0);
  decoder.op().flow = decoder.opcode() == Opcode::Ret ? Flow::Return : Flow::Exit;
  return nullptr;
}

}  // namespace

Handler decode(Decoder& decoder) {
  using ptx::Family;
  switch (ptx::family_of(decoder.opcode())) {
    case Family::Arithmetic: return arithmetic::decode_arithmetic(decoder);
    case Family::Carry: return arithmetic::decode_carry(decoder);
    case Family::Approximation: return arithmetic::decode_approximation(decoder);
    case Family::Logic: return arithmetic::decode_logic(decoder);
    case Family::BitField: return arithmetic::decode_bit_field(decoder);
    case Family::Comparison: return arithmetic::decode_comparison(decoder);
    case Family::Selection: return arithmetic::decode_selection(decoder);
    case Family::Conversion: return arithmetic::decode_conversion(decoder);
    case Family::ScalarVideo: return arithmetic::decode_scalar_video(decoder);
    case Family::PackedVideo: return arithmetic::decode_packed_video(decoder);
    case Family::Matrix: return arithmetic::decode_matrix(decoder);
    case Family::Texture: return arithmetic::decode_texture_fetch(decoder);
    case Family::Surface: return arithmetic::decode_surface_access(decoder);
    case Family::ImageQuery: return arithmetic::decode_image_query(decoder);
    case Family::Move: return decode_move(decoder);
    case Family::AddressConversion: return decode_address_conversion(decoder);
    case Family::SpaceTest: return decode_space_test(decoder);
    case Family::Load: return decode_load(decoder);
    case Family::Store: return decode_store(decoder);
    case Family::Atomic: return decode_atomic(decoder);
    case Family::Fence: return decode_fence(decoder);
    case Family::Copy: return decode_copy(decoder);
    case Family::Mbarrier: return decode_mbarrier(decoder);
    case Family::Shuffle: return decode_shuffle(decoder);
    case Family::Vote: return decode_vote(decoder);
    case Family::Match: return decode_match(decoder);
    case Family::Redux: return decode_redux(decoder);
    case Family::Elect: return decode_elect(decoder);
    case Family::ActiveMask: return decode_active_mask(decoder);
    case Family::Barrier: return decode_barrier(decoder);
    case Family::Branch: return decode_branch(decoder);
    case Family::Call: return decode_call(decoder);
    case Family::Exit: return decode_exit(decoder);
    case Family::Stack: return decode_stack(decoder);
    case Family::CachePolicy: return decode_cache_policy(decoder);
    case Family::Hint: return decode_hint(decoder);
    case Family::Trap: return trap;
    case Family::Sleep: return sleep;
    case Family::Cluster: return decode_cluster(decoder);
    case Family::TensorMap: return decode_tensor_map_edit(decoder);
    case Family::Wgmma: return arithmetic::decode_warpgroup(decoder);
    case Family::Unsupported: break;
  }
  decoder.refuse();
}

}  // namespace warpglass::exec::movement
