// The edges of a graph: adding and removing them, and listing nodes by them.

#include <algorithm>
#include <cstring>

#include "api/cuda/graph/graph.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

bool is_plain(const CUgraphEdgeData& edge) {
  constexpr CUgraphEdgeData kPlain{};
  return std::memcmp(&edge, &kPlain, sizeof edge) == 0;
}

/// Unlike `Frontier::add`, this lets a node come twice.
void append(Frontier& list, Node* node, CUgraphEdgeData edge = {}) {
  list.nodes.push_back(node);
  list.edges.push_back(edge);
}

/// With nowhere to write, gives the count. Else fills `*count` places and says how many are used.
void hand_out(const Frontier& list, Node** nodes, CUgraphEdgeData* edges, size_t* count) {
  if (nodes == nullptr) {
    require(edges == nullptr);
    at(count) = list.nodes.size();
    return;
  }
  require(at(count) > 0);
  if (edges == nullptr) require_plain(list.edges);
  std::fill_n(nodes, *count, nullptr);
  if (edges != nullptr) std::fill_n(edges, *count, CUgraphEdgeData{});
  *count = std::min(*count, list.nodes.size());
  std::copy_n(list.nodes.begin(), *count, nodes);
  if (edges != nullptr) std::copy_n(list.edges.begin(), *count, edges);
}

template <bool kOnlyRoots>
void get_nodes(Graph* graph, Node** nodes, size_t* count) {
  Frontier list;
  for (Node* node : Graphs::get(graph).nodes) {
    if (!kOnlyRoots || node->dependencies.nodes.empty()) append(list, node);
  }
  hand_out(list, nodes, nullptr, count);
}

void get_edges(Graph* graph, Node** from, Node** to, CUgraphEdgeData* edges, size_t* count) {
  require((from == nullptr) == (to == nullptr));
  Frontier sources;
  Frontier targets;
  for (Node* node : Graphs::get(graph).nodes) {
    for (size_t i = 0; i < node->dependencies.nodes.size(); ++i) {
      append(sources, node->dependencies.nodes[i], node->dependencies.edges[i]);
      append(targets, node);
    }
  }
  size_t places = at(count);
  hand_out(sources, from, edges, &places);
  hand_out(targets, to, nullptr, count);
}

void get_dependencies(Node* node, Node** nodes, CUgraphEdgeData* edges, size_t* count) {
  hand_out(Nodes::get(node).dependencies, nodes, edges, count);
}

void get_dependents(Node* node, Node** nodes, CUgraphEdgeData* edges, size_t* count) {
  Frontier list;
  for (Node* other : Nodes::get(node).graph->nodes) {
    const auto& [sources, data] = other->dependencies;
    const auto found = std::ranges::find(sources, node);
    if (found != sources.end()) append(list, other, data[found - sources.begin()]);
  }
  hand_out(list, nodes, edges, count);
}

/// As on a GPU, the edges before a bad one stay changed.
template <bool kAdds>
void change_edges(Graph* graph, Node* const* from, Node* const* to, const CUgraphEdgeData* edges,
                  size_t count) {
  require(count == 0 || (from != nullptr && to != nullptr));
  require(kAdds || !Graphs::get(graph).has_memory_nodes(), CUDA_ERROR_NOT_SUPPORTED);
  for (size_t i = 0; i < count; ++i) {
    require(Nodes::get(from[i]).graph == graph && Nodes::get(to[i]).graph == graph &&
            from[i] != to[i]);
    Frontier& dependencies = to[i]->dependencies;
    require(std::ranges::count(dependencies.nodes, from[i]) == (kAdds ? 0 : 1));
    const CUgraphEdgeData edge = edges != nullptr ? edges[i] : CUgraphEdgeData{};
    check_edge(*from[i], to[i]->type(), edge);
    kAdds ? dependencies.add(from[i], edge) : dependencies.remove(from[i]);
  }
}

// Before CUDA 13 these took no edge data.
void get_plain_edges(Graph* graph, Node** from, Node** to, size_t* count) {
  get_edges(graph, from, to, nullptr, count);
}

template <auto Get>
void get_plain_neighbours(Node* node, Node** nodes, size_t* count) {
  Get(node, nodes, nullptr, count);
}

template <bool kAdds>
void change_plain_edges(Graph* graph, Node* const* from, Node* const* to, size_t count) {
  change_edges<kAdds>(graph, from, to, nullptr, count);
}

const Bindings kBindings{
    bind<get_nodes<false>>(API(cuGraphGetNodes), API(cudaGraphGetNodes)),
    bind<get_nodes<true>>(API(cuGraphGetRootNodes), API(cudaGraphGetRootNodes)),
    bind<get_edges>(API(cuGraphGetEdges), API(cudaGraphGetEdges), "cudaGraphGetEdges_v2"),
    bind<get_plain_edges>("cuGraphGetEdges", "cudaGraphGetEdges@12"),
    bind<get_dependencies>(API(cuGraphNodeGetDependencies), API(cudaGraphNodeGetDependencies),
                           "cudaGraphNodeGetDependencies_v2"),
    bind<get_plain_neighbours<get_dependencies>>("cuGraphNodeGetDependencies",
                                                 "cudaGraphNodeGetDependencies@12"),
    bind<get_dependents>(API(cuGraphNodeGetDependentNodes), API(cudaGraphNodeGetDependentNodes),
                         "cudaGraphNodeGetDependentNodes_v2"),
    bind<get_plain_neighbours<get_dependents>>("cuGraphNodeGetDependentNodes",
                                               "cudaGraphNodeGetDependentNodes@12"),
    bind<change_edges<true>>(API(cuGraphAddDependencies), API(cudaGraphAddDependencies),
                             "cudaGraphAddDependencies_v2"),
    bind<change_plain_edges<true>>("cuGraphAddDependencies", "cudaGraphAddDependencies@12"),
    bind<change_edges<false>>(API(cuGraphRemoveDependencies), API(cudaGraphRemoveDependencies),
                              "cudaGraphRemoveDependencies_v2"),
    bind<change_plain_edges<false>>("cuGraphRemoveDependencies", "cudaGraphRemoveDependencies@12"),
};

}  // namespace

void check_edge(const Node& from, CUgraphNodeType to, const CUgraphEdgeData& edge) {
  if (is_plain(edge)) return;
  require(from.type() == CU_GRAPH_NODE_TYPE_KERNEL && edge.to_port == 0);
  if (edge.type == CU_GRAPH_DEPENDENCY_TYPE_DEFAULT)
    return require(edge.from_port == CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER);
  require(edge.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC && to == CU_GRAPH_NODE_TYPE_KERNEL &&
          (edge.from_port == CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC ||
           edge.from_port == CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER));
}

void require_plain(std::span<const CUgraphEdgeData> edges) {
  require(std::ranges::all_of(edges, is_plain), CUDA_ERROR_LOSSY_QUERY);
}

Frontier dependencies_in(const Graph* graph, Node* const* nodes, const CUgraphEdgeData* edges,
                         size_t count) {
  require(Graphs::contains(graph) && (count == 0 || nodes != nullptr));
  Frontier dependencies;
  for (size_t i = 0; i < count; ++i) {
    require(Nodes::get(nodes[i]).graph == graph);
    append(dependencies, nodes[i], edges != nullptr ? edges[i] : CUgraphEdgeData{});
  }
  std::vector<Node*> sorted = dependencies.nodes;
  std::ranges::sort(sorted);
  require(std::ranges::adjacent_find(sorted) == sorted.end());
  return dependencies;
}

}  // namespace warpglass::api
