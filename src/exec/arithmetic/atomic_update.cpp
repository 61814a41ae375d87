#include <algorithm>

#include "exec/arithmetic/arithmetic.h"
#include "exec/arithmetic/float_formats.h"

namespace warpglass::exec::arithmetic {
namespace {

using ptx::Space;
using ptx::Type;

using Operation = AtomicOperation;

template <class T, class Meaning>
AtomicUpdate on_integers(Meaning /*meaning*/) {
  return [](uint64_t old_value, uint64_t operand, Space /*space*/) -> uint64_t {
    return static_cast<Word<T>>(Meaning{}(static_cast<T>(old_value), static_cast<T>(operand)));
  };
}

template <class T>
AtomicUpdate integer_update(Operation operation) {
  using Bits = Word<T>;
  switch (operation) {
    case Operation::Add: return on_integers<Bits>([](Bits a, Bits b) { return a + b; });
    case Operation::Min: return on_integers<T>([](T a, T b) { return std::min(a, b); });
    case Operation::Max: return on_integers<T>([](T a, T b) { return std::max(a, b); });
    case Operation::And: return on_integers<Bits>([](Bits a, Bits b) { return a & b; });
    case Operation::Or: return on_integers<Bits>([](Bits a, Bits b) { return a | b; });
    case Operation::Xor: return on_integers<Bits>([](Bits a, Bits b) { return a ^ b; });
    case Operation::Increment:
      return on_integers<Bits>([](Bits a, Bits limit) { return a >= limit ? 0 : a + 1; });
    default:
      return on_integers<Bits>(
          [](Bits a, Bits limit) { return a == 0 || a > limit ? limit : a - 1; });
  }
}

/// The adders beside the L2 cache flush subnormals; shared memory uses the ordinary ones.
uint64_t add_singles(uint64_t old_value, uint64_t operand, Space space) {
  const Flush flush(space != Space::Shared);
  return to_bits(canonical(flush(flush(to_float(old_value)) + flush(to_float(operand)))));
}

/// They also pass on a NaN unchanged.
uint64_t add_doubles(uint64_t old_value, uint64_t operand, Space space) {
  const double a = to_double(old_value);
  const double b = to_double(operand);
  if (space != Space::Shared && std::isunordered(a, b)) return std::isnan(b) ? operand : old_value;
  return to_bits(propagate_nan(a + b, a, b));
}

template <FloatFormat kFormat, Operation kOperation>
uint64_t update_halves(uint64_t old_value, uint64_t operand, Space /*space*/) {
  const auto half = [&](unsigned shift) {
    const float a = widen(kFormat, old_value >> shift);
    const float b = widen(kFormat, operand >> shift);
    if (kOperation == Operation::Add) return narrow(kFormat, a + b);
    return narrow(kFormat, kOperation == Operation::Min ? minimum(a, b) : maximum(a, b));
  };
  return half(0) | half(16) << 16;
}

template <FloatFormat kFormat>
AtomicUpdate half_update(Operation operation) {
  if (operation == Operation::Add) return update_halves<kFormat, Operation::Add>;
  if (operation == Operation::Min) return update_halves<kFormat, Operation::Min>;
  return update_halves<kFormat, Operation::Max>;
}

}  // namespace

AtomicOperation take_atomic_operation(Decoder& decoder) {
  const auto choice = decoder.take_one_of({"add", "min", "max", "and", "or", "xor", "inc", "dec"});
  if (!choice) decoder.refuse("it names no operation");
  return static_cast<Operation>(*choice);
}

AtomicUpdate atomic_update(AtomicOperation operation, Type type) {
  if (stands_for<uint32_t>(type)) return integer_update<uint32_t>(operation);
  if (stands_for<int32_t>(type)) return integer_update<int32_t>(operation);
  if (stands_for<uint64_t>(type)) return integer_update<uint64_t>(operation);
  if (stands_for<int64_t>(type)) return integer_update<int64_t>(operation);
  if (operation == Operation::Add && type == Type::F32) return add_singles;
  if (operation == Operation::Add && type == Type::F64) return add_doubles;
  if (!is_among(operation, Operation::Add, Operation::Min, Operation::Max) || !is_half(type))
    return nullptr;
  return format_of(type) == kHalf ? half_update<kHalf>(operation) : half_update<kBfloat>(operation);
}

AtomicUpdate decode_atomic_update(Decoder& decoder) {
  const AtomicUpdate update = atomic_update(take_atomic_operation(decoder), decoder.type());
  if (update == nullptr) decoder.refuse("it has no form for this type");
  if (is_half(decoder.type())) decoder.take("noftz");
  return update;
}

}  // namespace warpglass::exec::arithmetic
