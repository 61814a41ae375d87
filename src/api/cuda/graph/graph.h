#pragma once

#include <span>
#include <unordered_map>

#include "api/cuda/stream.h"

namespace warpglass::api {

struct Node {
  Graph* graph = nullptr;
  Operation operation;
  /// An edge's data can only let work overlap sooner, so every edge is run as a full dependency.
  Frontier dependencies;
  /// Unlike its address, this is never another node's.
  uint64_t id = 0;
  bool is_enabled = true;
  std::vector<void*> arguments;  ///< Points into a kernel's parameters, for those who ask.

  CUgraphNodeType type() const;
  /// A child graph, or the bodies of a conditional.
  std::span<std::shared_ptr<Graph>> inner_graphs();
};

/// Calls the program's destructor when the last reference goes.
struct UserObject;

/// The word in device memory that a conditional node reads. Its address is its handle.
struct Condition {
  std::shared_ptr<Buffer> word;
  std::optional<unsigned> initial;  ///< What each launch first sets it to.
  bool has_node = false;
};

struct Executable;

struct Graph {
  Graph() = default;
  Graph(const Graph&) = delete;
  ~Graph();

  Node* add(Operation operation, Frontier dependencies);
  /// Each node after those that it depends on. Some are left out if there is a cycle.
  std::vector<Node*> in_order() const;
  /// Inner graphs are copied too.
  std::shared_ptr<Graph> clone() const;
  /// Here or in an inner graph, the copy of a node of the graph that this was cloned from; or null.
  Node* find_clone_of(const Node& original) const;

  /// Calls `visit` on each node, and on those of inner graphs.
  void for_each_node(const std::function<void(Node&)>& visit) const;
  bool has_memory_nodes() const;
  /// Whether it has addresses or conditions of its own, and so cannot have a copy.
  bool is_unique() const;

  std::vector<Node*> nodes;
  std::unordered_map<uint64_t, Node*>
      clones;  ///< By the ids of the nodes that they were made from.
  std::vector<std::shared_ptr<UserObject>> user_objects;
  std::vector<std::shared_ptr<Condition>> conditions;
  bool is_inner = false;  ///< A node owns it.
  std::weak_ptr<Executable> executable;
  /// The streams that it runs in, besides the one that it is launched into.
  std::vector<uint64_t> branches;
};

using Nodes = Registry<Node, CUDA_ERROR_INVALID_VALUE>;
using Graphs = Registry<Graph, CUDA_ERROR_INVALID_VALUE>;

/// The dependencies that a program gives, checked. `edges` may be null.
Frontier dependencies_in(const Graph* graph, Node* const* nodes, const CUgraphEdgeData* edges,
                         size_t count);
void check_edge(const Node& from, CUgraphNodeType to, const CUgraphEdgeData& edge);
/// Refuses a query that has no room for the data of these edges, unless they have none.
void require_plain(std::span<const CUgraphEdgeData> edges);

CUgraphNodeType type_of(const Operation& operation);

/// Also gives the program the empty bodies to fill.
ConditionalOperation make_conditional(CUDA_CONDITIONAL_NODE_PARAMS& driver_form);

bool is_being_captured(const Graph& graph);

}  // namespace warpglass::api
