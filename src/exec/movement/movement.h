#pragma once

#include "exec/decoder.h"

// The instructions that move data, touch memory or steer threads. Arithmetic is in `arithmetic/`.

namespace warpglass::exec::movement {

/// Decodes any instruction. The handler is null where `Op::flow` says all.
Handler decode(Decoder& decoder);

// moves.cpp
Handler decode_move(Decoder& decoder);
Handler decode_address_conversion(Decoder& decoder);
Handler decode_space_test(Decoder& decoder);

// special_registers.cpp
Handler decode_special_register(Decoder& decoder);

// load_store.cpp
Handler decode_load(Decoder& decoder);
Handler decode_store(Decoder& decoder);

// atomics.cpp
Handler decode_atomic(Decoder& decoder);
Handler decode_fence(Decoder& decoder);

// collectives.cpp
Handler decode_shuffle(Decoder& decoder);
Handler decode_vote(Decoder& decoder);
Handler decode_match(Decoder& decoder);
Handler decode_redux(Decoder& decoder);
Handler decode_elect(Decoder& decoder);
Handler decode_active_mask(Decoder& decoder);

// mbarrier.cpp
Handler decode_mbarrier(Decoder& decoder);
Handler decode_arrival_after_copies(Decoder& decoder);

// copy.cpp, bulk.cpp, tensor_copy.cpp and tensor_map_edits.cpp
Handler decode_copy(Decoder& decoder);
Handler decode_bulk_copy(Decoder& decoder);
Handler decode_bulk_store(Decoder& decoder);
Handler decode_tensor_copy(Decoder& decoder);
Handler decode_tensor_map_edit(Decoder& decoder);

// cluster.cpp
Handler decode_cluster(Decoder& decoder);

// control.cpp
Handler decode_barrier(Decoder& decoder);
Handler decode_branch(Decoder& decoder);
Handler decode_call(Decoder& decoder);
Handler decode_stack(Decoder& decoder);

// library.cpp: null if the driver supplies no function of that name.
Handler library_function(std::string_view name, size_t argument_count);
/// The host's name, less its "cuda", of a function of the device runtime; empty for any other.
std::string_view device_runtime_name(std::string_view symbol);

inline void do_nothing(Warp& /*warp*/, const Op& /*op*/, LaneMask /*lanes*/) {}

/// Takes the modifiers that only advise caches.
inline void take_cache_hints(Decoder& decoder) {
  decoder.take_prefixed("L1::");
  decoder.take_prefixed("L2::");
  decoder.take_one_of({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
}

/// Takes a memory order and a scope. True if the access is more than a weak one.
inline bool take_ordering(Decoder& decoder) {
  decoder.take("weak");
  decoder.take("mmio");
  decoder.take_one_of({"cta", "cluster", "gpu", "sys"});
  return decoder.take_one_of({"volatile", "relaxed", "acquire", "release", "acq_rel", "sc"})
      .has_value();
}

}  // namespace warpglass::exec::movement
