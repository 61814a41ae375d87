#pragma once

#include <cmath>
#include <nlohmann/json.hpp>

#include "records/documents.h"
#include "records/json/tree.h"

namespace warpglass::records {

/// Fills records from trees of JSON, and fails on a key that is missing or holds the wrong thing.
class Converter {
 public:
  /// Adds an element to the newest list of its type.
  template <class Element>
  void add_to_list(const Json& tree, std::string_view key) {
    Element element;
    convert(tree, element, key);
    std::get<std::vector<List<Element>>>(lists_).back().push_back(element);
  }

  /// Starts a list, and returns what stands for it in the document's tree.
  template <class Element>
  Json start_list() {
    auto& lists = std::get<std::vector<List<Element>>>(lists_);
    if (!lists.empty()) lists.back().shrink_to_fit();
    lists.emplace_back();
    return Json::binary({}, lists.size() - 1);
  }

  template <class Value>
  void convert(const Json& tree, Value& value, std::string_view key) {
    if constexpr (Record<Value>) {
      require(tree.is_object(), key, "an object");
      convert_fields(tree.get_ref<const Json::object_t&>(), value);
    } else if constexpr (kIsA<Value, std::optional>) {
      convert(tree, value.emplace(typename Value::value_type{}), key);
    } else if constexpr (kIsA<Value, Named>) {
      require(tree.is_object(), key, "an object");
      for (const auto& [name, member] : tree.get_ref<const Json::object_t&>()) {
        if (member.is_null()) continue;  // A figure that was not a number.
        value.add(name, {});
        convert(member, value.members.back().second, key);
      }
    } else if constexpr (kIsA<Value, List>) {
      require(tree.is_binary(), key, "a list");
      value = std::move(std::get<std::vector<Value>>(lists_).at(tree.get_binary().subtype()));
    } else if constexpr (kIsA<Value, std::vector>) {
      require(tree.is_array(), key, "a list");
      for (const Json& element : tree) convert(element, value.emplace_back(), key);
    } else if constexpr (Tuple<Value>) {
      require(tree.is_array() && tree.size() == std::tuple_size_v<Value>, key,
              "of the right length");
      size_t index = 0;
      std::apply([&](auto&... parts) { (convert(tree[index++], parts, key), ...); }, value);
    } else {
      convert_plain(tree, value, key);
    }
  }

 private:
  /// Sums of quantities stay finite below this.
  static constexpr double kLargestQuantity = 1e30;

  static void require(bool holds, std::string_view key, const char* what) {
    if (!holds) fail("\"{}\" is not {}", key, what);
  }

  template <class Value>
  void convert_fields(const Json::object_t& object, Value& record) {
    const Json::object_t::Container& members = object;
    std::vector<bool> is_taken(members.size());
    Named<double>* spread = nullptr;
    size_t next = 0;  // Members are nearly always in the order of the fields.
    Value::fields(record, [&]<class Field>(std::string_view key, Field& field, Presence presence) {
      if constexpr (std::is_same_v<Field, Named<double>>) {
        if (presence == Spread) spread = &field;
      }
      if (presence == Internal || presence == Spread) return;
      for (size_t tried = 0; tried < members.size(); ++tried, ++next) {
        next %= members.size();
        if (members[next].first != key) continue;
        is_taken[next] = true;
        return convert(members[next++].second, field, key);
      }
      if (presence == Always) fail("\"{}\" is missing", key);
    });
    for (size_t i = 0; spread != nullptr && i < members.size(); ++i) {
      if (!is_taken[i] && members[i].second.is_number())
        spread->add(members[i].first, members[i].second.get<double>());
    }
  }

  template <class Value>
  static void convert_plain(const Json& tree, Value& value, std::string_view key) {
    if constexpr (kIsA<Value, Quantity>) {
      auto count = value.count();
      convert_plain(tree, count, key);
      require(tree >= 0 && tree < kLargestQuantity, key, "a possible amount");
      value = Value(count);
    } else if constexpr (std::is_same_v<Value, Outcome>) {
      const auto outcome = outcome_named(tree.is_string() ? tree.get<std::string>() : "");
      require(outcome.has_value(), key, "one that this version knows");
      value = *outcome;
    } else if constexpr (std::is_same_v<Value, std::string>) {
      require(tree.is_string(), key, "text");
      tree.get_to(value);
    } else if constexpr (std::is_same_v<Value, bool>) {
      require(tree.is_boolean(), key, "true or false");
      tree.get_to(value);
    } else {
      require(tree.is_number(), key, "a number");
      if constexpr (std::is_integral_v<Value>) {
        const auto number = tree.get<double>();
        require(number == std::floor(number) && number >= 0 &&
                    number < std::ldexp(1.0, std::numeric_limits<Value>::digits),
                key, "a whole number within its range");
      }
      tree.get_to(value);
    }
  }

  std::tuple<std::vector<List<Launch>>, std::vector<List<Transfer>>, std::vector<List<LibraryCall>>>
      lists_;
};

}  // namespace warpglass::records
