#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// A record is a struct that lists its fields once, each with its key in JSON:
//
//   static void fields(auto& self, auto&& visit) { visit("time_ns", self.time, Always); }
//
// Every way of storing, writing or reading a record follows that list. A field is a number, a
// quantity, a bool, a string, an Outcome or a record, or else an optional, array, tuple, vector,
// Named or List of those.

namespace warpglass::records {

/// When a field is in the JSON.
enum class Presence : uint8_t {
  Always,
  Added,     ///< Always written, but files from earlier releases lack it.
  IfSet,     ///< Unless it is empty.
  Internal,  ///< Never: it only travels from a program's processes to the command line.
  Spread,    ///< A Named<double> whose members stand among the record's own.
};
using enum Presence;

template <class Type>
concept Record = requires(Type& record) { Type::fields(record, [](auto&&...) {}); };

/// Values by name, in the order in which they were added. In JSON it is an object.
template <class Value>
struct Named {
  std::vector<std::pair<std::string, Value>> members;

  void add(std::string_view name, Value value) { members.emplace_back(name, std::move(value)); }

  Value value_or(std::string_view name, Value otherwise) const {
    const auto found = std::ranges::find(members, name, &std::pair<std::string, Value>::first);
    return found != members.end() ? found->second : otherwise;
  }

  bool empty() const { return members.empty(); }
  auto begin() const { return members.begin(); }
  auto end() const { return members.end(); }
};

}  // namespace warpglass::records
