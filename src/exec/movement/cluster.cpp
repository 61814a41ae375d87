// `mapa`, `getctarank` and `clusterlaunchcontrol`.

#include "exec/movement/bulk.h"
#include "exec/movement/lane_loops.h"
#include "exec/movement/movement.h"

namespace warpglass::exec::movement {
namespace {

using ptx::Opcode;
using ptx::Space;

template <class Address>
Handler decode_address_query(Decoder& decoder) {
  if (decoder.opcode() == Opcode::Getctarank) {
    return vectorised(decoder, [](Address address) {
      return static_cast<uint32_t>(address) >> kSharedRankShift;
    });
  }
  return vectorised(decoder, [](Address address, uint32_t rank) {
    return static_cast<Address>(in_block(address, rank));
  });
}

struct Cancellation {
  AddressOperand response;
  AddressOperand barrier;
  bool tells_all;
};

/// A request to take over a cluster that has not started may always be turned down, and here it is.
void refuse_cancellation(Warp& warp, const Op& op, LaneMask lanes) {
  constexpr uint32_t kResponseBytes = 16;
  const auto& [response, barrier, tells_all] = op.details_as<Cancellation>();
  Block& block = warp.block();
  const uint32_t ranks =
      tells_all ? (1U << block.launch().cluster.count()) - 1 : 1U << block.rank();
  for (const unsigned lane : each_lane(lanes)) {
    for (const unsigned rank : each_lane(ranks)) {
      const auto in_rank = [&](const AddressOperand& operand) {
        return in_block(static_cast<uint32_t>(addresses_of(warp, operand)[lane]), rank);
      };
      const Block::SharedPlace place = block.locate_shared(in_rank(response), true);
      if (show_shared(warp, op, AccessKind::Store, lane, place, kResponseBytes)) {
        std::fill_n(resolve_shared(warp, op, place.owner, AccessKind::Store, lane,
                                   {place.offset, kResponseBytes}),
                    kResponseBytes, std::byte{0});
      }
      complete_bytes(warp, op, lane, Space::Shared, in_rank(barrier), kResponseBytes);
    }
  }
}

/// No cluster was cancelled, and the coordinates of none are undefined.
void answer_query(Warp& warp, const Op& op, LaneMask lanes) {
  if (op.widths[0] == Width::Predicate) return warp.set_predicate(op.slots[0], 0, lanes);
  for (size_t slot = 0; slot < op.destination_count; ++slot)
    write_lanes(warp.lanes<uint32_t>(op.slots[slot]), lanes, [](unsigned) { return 0U; });
}

Handler decode_launch_control(Decoder& decoder) {
  decoder.expect_operands(2);
  if (decoder.take("query_cancel")) {
    const Width width = decoder.take("is_canceled") ? Width::Predicate : Width::Bits32;
    decoder.take_prefixed("get_first_ctaid");
    decoder.take("v4");
    for (const ptx::Operand& result : decoder.operand(0).members())
      decoder.bind_destination(result, width);
    return answer_query;
  }
  if (!decoder.take("try_cancel") || !decoder.take("mbarrier::complete_tx::bytes"))
    decoder.refuse();
  decoder.take("async");
  const Space space = decoder.take_space();
  decoder.set_details(Cancellation{decoder.address(decoder.operand(0), space),
                                   decoder.address(decoder.operand(1), space),
                                   decoder.take("multicast::cluster::all")});
  return refuse_cancellation;
}

}  // namespace

Handler decode_cluster(Decoder& decoder) {
  if (decoder.opcode() == Opcode::Clusterlaunchcontrol) return decode_launch_control(decoder);
  decoder.take("shared::cluster");
  return ptx::bits_of(decoder.type()) == 64 ? decode_address_query<uint64_t>(decoder)
                                            : decode_address_query<uint32_t>(decoder);
}

}  // namespace warpglass::exec::movement
