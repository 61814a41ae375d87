#pragma once

#include <cstring>
#include <optional>
#include <ranges>
#include <tuple>
#include <type_traits>

#include "records/fields.h"
#include "support/error.h"

// The form in which records are held in memory and passed between processes. Only one build of
// Warpglass ever reads it, so it has no keys and no version.

namespace warpglass::records {

template <class Type, template <class...> class Template>
inline constexpr bool kIsA = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool kIsA<Template<Arguments...>, Template> = true;

template <class Type>
concept Tuple = requires { std::tuple_size<Type>::value; };

/// Adds a value to `bytes`.
template <class Value>
void encode(const Value& value, std::string& bytes) {
  if constexpr (Record<Value>) {
    Value::fields(value, [&](const char*, const auto& field, Presence) { encode(field, bytes); });
  } else if constexpr (kIsA<Value, std::optional>) {
    encode(value.has_value(), bytes);
    if (value) encode(*value, bytes);
  } else if constexpr (kIsA<Value, Named>) {
    encode(value.members, bytes);
  } else if constexpr (Tuple<Value>) {
    std::apply([&](const auto&... parts) { (encode(parts, bytes), ...); }, value);
  } else if constexpr (std::is_same_v<Value, std::string>) {
    encode(static_cast<uint32_t>(value.size()), bytes);
    bytes += value;
  } else if constexpr (kIsA<Value, std::vector>) {
    encode(static_cast<uint32_t>(value.size()), bytes);
    for (const auto& element : value) encode(element, bytes);
  } else {
    static_assert(std::is_trivially_copyable_v<Value> && !std::is_pointer_v<Value>);
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
}

inline std::string_view take(std::string_view& bytes, size_t count) {
  if (count > bytes.size()) fail("a record ends too soon");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

/// Takes a value from the front of `bytes`, and reuses what storage `value` has.
template <class Value>
void decode(Value& value, std::string_view& bytes) {
  if constexpr (Record<Value>) {
    Value::fields(value, [&](const char*, auto& field, Presence) { decode(field, bytes); });
  } else if constexpr (kIsA<Value, std::optional>) {
    value.reset();
    if (take(bytes, 1)[0] != 0) decode(value.emplace(typename Value::value_type{}), bytes);
  } else if constexpr (kIsA<Value, Named>) {
    decode(value.members, bytes);
  } else if constexpr (Tuple<Value>) {
    std::apply([&](auto&... parts) { (decode(parts, bytes), ...); }, value);
  } else if constexpr (std::ranges::range<Value>) {
    uint32_t size = 0;
    decode(size, bytes);
    if constexpr (std::is_same_v<Value, std::string>) {
      value = take(bytes, size);
    } else {
      if (size > bytes.size()) fail("a record ends too soon");
      value.resize(size);
      for (auto& element : value) decode(element, bytes);
    }
  } else {
    std::memcpy(static_cast<void*>(&value), take(bytes, sizeof value).data(), sizeof value);
  }
}

/// What `bytes` has in common with `similar` takes next to no room, but is needed to get it back.
std::string compress(std::string_view bytes, std::string_view similar = {});
std::string decompress(std::string_view compressed, std::string_view similar = {});

}  // namespace warpglass::records
