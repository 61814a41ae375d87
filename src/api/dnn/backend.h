#pragma once

#include <cstring>
#include <map>

#include "api/dnn/descriptors.h"

namespace warpglass::api::dnn {

/// One of the graph API's descriptors. It keeps copies of those that it is given.
struct Node {
  struct Attribute {
    int type = 0;
    std::string bytes;
    std::vector<Node> nodes;
  };

  int kind = 0;
  bool is_final = false;
  std::map<int, Attribute> attributes;

  const Attribute& needed(int name) const {
    require(attributes.contains(name));
    return attributes.at(name);
  }
  const Node& node(int name) const {
    require(!needed(name).nodes.empty());
    return needed(name).nodes.front();
  }
  template <class Value>
  std::vector<Value> list(int name) const {
    const std::string& bytes = needed(name).bytes;
    std::vector<Value> values(bytes.size() / sizeof(Value));
    std::memcpy(values.data(), bytes.data(), values.size() * sizeof(Value));
    return values;
  }
  /// Any attribute that is one number or flag.
  double number(int name, double otherwise) const;
};

/// Refuses a graph that is malformed, and fails for one that the stand-in cannot run.
void check_graph(const Node& graph);

/// Whether it works on 32-bit floats, for which a GPU has engines with and without TF32.
bool multiplies_floats(const Node& graph);

/// `addresses` has one for each tensor that is not virtual, by its id.
void enqueue_graph(Stream& stream, const Node& graph, bool allows_tf32,
                   const std::map<int64_t, Address>& addresses);

}  // namespace warpglass::api::dnn
