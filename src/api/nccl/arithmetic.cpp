#include "api/nccl/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "exec/arithmetic/float_formats.h"

namespace warpglass::api::nccl {
namespace {

namespace formats = exec::arithmetic;

// How elements are stored, and the `Value` in which they are worked on.

template <class Number>
struct Plain {
  using Stored = Number;
  using Value = Number;
  static Value widen(Stored stored) { return stored; }
  static Stored narrow(Value value) { return value; }
};

template <class Bits, const formats::FloatFormat& kFormat>
struct Narrow {
  using Stored = Bits;
  using Value = float;
  static Value widen(Stored stored) { return formats::widen(kFormat, stored); }
  static Stored narrow(Value value) {
    const float largest = widen(kFormat.infinity() - 1);
    return formats::narrow(kFormat,
                           sizeof(Bits) == 1 ? std::clamp(value, -largest, largest) : value);
  }
};

void with_element(Type type, auto visit) {
  switch (type) {
    case Type::I8: return visit(Plain<int8_t>{});
    case Type::U8: return visit(Plain<uint8_t>{});
    case Type::I32: return visit(Plain<int32_t>{});
    case Type::U32: return visit(Plain<uint32_t>{});
    case Type::I64: return visit(Plain<int64_t>{});
    case Type::U64: return visit(Plain<uint64_t>{});
    case Type::F32: return visit(Plain<float>{});
    case Type::F64: return visit(Plain<double>{});
    case Type::F16: return visit(Narrow<uint16_t, formats::kHalf>{});
    case Type::Bf16: return visit(Narrow<uint16_t, formats::kBfloat>{});
    case Type::E4M3: return visit(Narrow<uint8_t, formats::kE4M3>{});
    default: return visit(Narrow<uint8_t, formats::kE5M2>{});
  }
}

template <class Element>
Element::Value load(const std::byte* place) {
  typename Element::Stored stored;
  std::memcpy(&stored, place, sizeof stored);
  return Element::widen(stored);
}

/// `change` is given each element's value and its offset in bytes.
template <class Element>
void change_each(std::span<std::byte> elements, auto change) {
  for (size_t offset = 0; offset < elements.size(); offset += sizeof(typename Element::Stored)) {
    const auto result = Element::narrow(change(load<Element>(&elements[offset]), offset));
    std::memcpy(&elements[offset], &result, sizeof result);
  }
}

/// Integers wrap round.
template <class Value>
using Wrapping = std::conditional_t<std::is_integral_v<Value>, uint64_t, Value>;

template <class Value>
Value sum(Value a, Value b) {
  return static_cast<Value>(static_cast<Wrapping<Value>>(a) + static_cast<Wrapping<Value>>(b));
}

template <class Value>
Value product(Value a, Value b) {
  return static_cast<Value>(static_cast<Wrapping<Value>>(a) * static_cast<Wrapping<Value>>(b));
}

}  // namespace

bool is_integer(Type type) { return type <= Type::U64; }

Scalar reciprocal(Type type, unsigned number) {
  Scalar scalar{};
  with_element(type, [&]<class Element>(Element) {
    const auto stored = Element::narrow(static_cast<Element::Value>(1.0 / number));
    std::memcpy(scalar.data(), &stored, sizeof stored);
  });
  return scalar;
}

void scale(Type type, std::span<std::byte> elements, const Scalar& factor) {
  with_element(type, [&]<class Element>(Element) {
    change_each<Element>(elements, [by = load<Element>(factor.data())](auto value, size_t) {
      return product(value, by);
    });
  });
}

void combine(Type type, Reduction reduction, std::span<std::byte> results,
             const std::byte* others) {
  with_element(type, [&]<class Element>(Element) {
    change_each<Element>(results, [=](auto value, size_t offset) {
      const auto other = load<Element>(others + offset);
      switch (reduction) {
        case Reduction::Product: return product(value, other);
        case Reduction::Max: return other > value || std::isnan(value) ? other : value;
        case Reduction::Min: return other < value || std::isnan(value) ? other : value;
        default: return sum(value, other);
      }
    });
  });
}

void divide(Type type, std::span<std::byte> elements, unsigned divisor) {
  with_element(type, [&]<class Element>(Element) {
    change_each<Element>(elements, [by = static_cast<Element::Value>(divisor)](auto value, size_t) {
      return value / by;
    });
  });
}

}  // namespace warpglass::api::nccl
