#pragma once

namespace warpglass {

template <class Value, class... Choices>
constexpr bool is_among(Value value, Choices... choices) {
  return ((value == choices) || ...);
}

}  // namespace warpglass
