// `atom`, `red` and fences. Lanes take their turns in ascending order.

#include "exec/movement/atomics.h"

#include "exec/address_map.h"
#include "exec/movement/bulk.h"
#include "exec/movement/indivisible.h"
#include "exec/movement/lane_loops.h"
#include "exec/movement/movement.h"

namespace warpglass::exec::movement {
namespace {

using ptx::Space;

/// Returns the old value. Shared memory belongs to one host thread, so it needs no host atomics.
template <class T>
T apply(const Atomic& atomic, Space space, T& target, T operand, T replacement) {
  const auto updated = [&](T old) -> T {
    switch (atomic.kind) {
      case Atomic::Kind::AddInteger: return old + operand;
      case Atomic::Kind::Exchange: return operand;
      case Atomic::Kind::CompareAndSwap: return old == operand ? replacement : old;
      default: return atomic.update(old, operand, space);
    }
  };
  if (space != Space::Global) return std::exchange(target, updated(target));
  const std::atomic_ref shared(target);
  if (atomic.kind == Atomic::Kind::AddInteger) return shared.fetch_add(operand);
  T old = shared.load();
  for (T next = updated(old); next != old && !shared.compare_exchange_weak(old, next);)
    next = updated(old);
  return old;
}

template <class T>
void update_memory(Warp& warp, const Op& op, LaneMask lanes) {
  using Register = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  const auto& atomic = op.details_as<Atomic>();
  const size_t count = atomic.operands.size();
  const PerLane<uint64_t> addresses = addresses_of(warp, atomic.address);
  const auto hosts = resolve(warp, op, atomic.address.space, AccessKind::Atomic, addresses, lanes,
                             sizeof(T) * count);
  const Register* const replacements = warp.lanes<Register>(atomic.replacement);
  for (size_t i = 0; i < count; ++i) {
    const Register* const operands = warp.lanes<Register>(atomic.operands[i]);
    Register* const results =
        atomic.results.empty() ? nullptr : warp.lanes<Register>(atomic.results[i]);
    for (const unsigned lane : each_lane(lanes)) {
      const Space space =
          atomic.address.space == Space::Generic ? space_of(addresses[lane]) : atomic.address.space;
      const T old = apply<T>(atomic, space, reinterpret_cast<T*>(hosts[lane])[i], operands[lane],
                             replacements[lane]);
      if (results != nullptr) results[lane] = old;
    }
  }
  if (atomic.barrier) complete_each(warp, op, lanes, *atomic.barrier, sizeof(T));
}

void exchange_wide(Warp& warp, const Op& op, LaneMask lanes) {
  using Wide = std::array<uint64_t, 2>;
  const auto& atomic = op.details_as<Atomic>();
  const auto hosts = resolve(warp, op, atomic.address.space, AccessKind::Atomic,
                             addresses_of(warp, atomic.address), lanes, kWideBytes);
  for (const unsigned lane : each_lane(lanes)) {
    const auto lock = lock_wide(hosts[lane]);
    Wide& target = *reinterpret_cast<Wide*>(hosts[lane]);
    const Wide old = target;
    if (atomic.kind == Atomic::Kind::Exchange ||
        old == warp.lanes<Wide>(atomic.operands[0])[lane]) {
      target = warp.lanes<Wide>(atomic.replacement)[lane];
    }
    warp.lanes<Wide>(atomic.results[0])[lane] = old;
  }
}

/// A read-modify-write orders like a fence, and unlike a fence ThreadSanitizer understands it.
void fence(Warp& /*warp*/, const Op& /*op*/, LaneMask /*lanes*/) {
  static std::atomic<unsigned> order;
  order.fetch_add(1);
}

}  // namespace

void reduce_global(const Atomic& atomic, std::byte* target, uint64_t operand) {
  const auto reduce = [&]<class T>(T value) {
    apply<T>(atomic, Space::Global, *reinterpret_cast<T*>(target), value, value);
  };
  if (atomic.element_bytes == sizeof(uint16_t)) return reduce(static_cast<uint16_t>(operand));
  if (atomic.element_bytes == sizeof(uint32_t)) return reduce(static_cast<uint32_t>(operand));
  reduce(operand);
}

Handler decode_atomic(Decoder& decoder) {
  decoder.take("async");
  take_ordering(decoder);
  take_cache_hints(decoder);
  decoder.take_one_of({"v2", "v4", "v8"});
  const Space space = decoder.take_space();
  if (space != Space::Generic && space != Space::Global && space != Space::Shared) {
    decoder.refuse("atomics work on global and shared memory");
  }
  const bool has_result = decoder.opcode() == ptx::Opcode::Atom;
  const size_t count = decoder.instruction().mnemonic->vector_size;
  const Width width = width_of(decoder.type());
  Atomic atomic{.element_bytes = ptx::bytes_of(decoder.type())};
  if (has_result && decoder.take("cas")) {
    atomic.kind = Atomic::Kind::CompareAndSwap;
  } else if (has_result && decoder.take("exch")) {
    atomic.kind = Atomic::Kind::Exchange;
  } else {
    const bool adds_integers = decoder.instruction().has("add") && !ptx::is_float(decoder.type());
    if (adds_integers) atomic.kind = Atomic::Kind::AddInteger;
    atomic.update = arithmetic::decode_atomic_update(decoder);
  }
  const size_t first = has_result ? 1 : 0;
  if (has_result) atomic.results = decoder.destinations(decoder.operand(0), width, count);
  atomic.address = decoder.address(decoder.operand(first), space);
  atomic.operands = decoder.sources(decoder.operand(first + 1), width, count);
  atomic.replacement = atomic.kind == Atomic::Kind::CompareAndSwap
                           ? decoder.source(decoder.operand(3), width)
                           : atomic.operands[0];
  if (!has_result && decoder.take("mbarrier::complete_tx::bytes"))
    atomic.barrier = decoder.address(decoder.operand(2), space);
  const uint32_t bytes = atomic.element_bytes;
  const bool only_exchanges = atomic.update == nullptr;
  decoder.set_details(std::move(atomic));
  if (bytes == 2) return update_memory<uint16_t>;
  if (bytes == 4) return update_memory<uint32_t>;
  if (bytes == 8) return update_memory<uint64_t>;
  if (bytes == kWideBytes && only_exchanges) return exchange_wide;
  decoder.refuse("it has no form for this type");
}

Handler decode_fence(Decoder& decoder) {
  const bool is_within_block = decoder.instruction().has("cta");
  decoder.take_prefixed("");
  return is_within_block ? do_nothing : fence;
}

}  // namespace warpglass::exec::movement
