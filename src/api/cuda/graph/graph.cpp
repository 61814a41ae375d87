// A graph's shape: its nodes and edges, its copies, and running it.

#include "api/cuda/graph/graph.h"

#include <algorithm>
#include <queue>

#include "api/entry/binding.h"
#include "support/files.h"
#include "support/text.h"

namespace warpglass::api {
namespace {

using NodeList = std::vector<Node*>;
using UserObjects = Registry<UserObject, CUDA_ERROR_INVALID_VALUE>;

std::span<std::shared_ptr<Graph>> graphs_in(Operation& operation) {
  if (auto* child = std::get_if<ChildOperation>(&operation)) return {&child->graph, 1};
  if (auto* conditional = std::get_if<ConditionalOperation>(&operation)) return conditional->bodies;
  return {};
}

void create(Graph** graph, unsigned flags) {
  require(flags == 0);
  at(graph) = Graphs::create();
}

void destroy(Graph* graph) { Graphs::remove(graph); }
void clone(Graph** copy, Graph* graph) { at(copy) = Graphs::add(Graphs::get(graph).clone()); }

void find_in_clone(Node** found, Node* original, Graph* clone) {
  require(Graphs::get(clone).clone_of.contains(original));
  at(found) = &Nodes::get(clone->clone_of.at(original));
}

void destroy_node(Node* node) {
  Graph& graph = *Nodes::get(node).graph;
  std::erase(graph.nodes, node);
  for (Node* other : graph.nodes) std::erase(other->dependencies, node);
  Nodes::remove(node);
}

void get_type(Node* node, CUgraphNodeType* type) { at(type) = Nodes::get(node).type(); }

/// With nowhere to write, gives the count. Else fills `*count` places and says how many are used.
void hand_out(const NodeList& list, Node** places, size_t* count,
              CUgraphEdgeData* edges = nullptr) {
  if (places == nullptr) {
    at(count) = list.size();
    return;
  }
  std::fill_n(places, at(count), nullptr);
  if (edges != nullptr) std::fill_n(edges, *count, CUgraphEdgeData{});
  *count = std::min(*count, list.size());
  std::copy_n(list.begin(), *count, places);
}

NodeList nodes_where(const Graph& graph, auto condition) {
  NodeList chosen;
  std::ranges::copy_if(graph.nodes, std::back_inserter(chosen), condition);
  return chosen;
}

void get_nodes(Graph* graph, Node** nodes, size_t* count) {
  hand_out(Graphs::get(graph).nodes, nodes, count);
}

void get_roots(Graph* graph, Node** nodes, size_t* count) {
  const auto is_root = [](const Node* node) { return node->dependencies.empty(); };
  hand_out(nodes_where(Graphs::get(graph), is_root), nodes, count);
}

void get_edges(Graph* graph, Node** from, Node** to, CUgraphEdgeData* edges, size_t* count) {
  NodeList sources;
  NodeList targets;
  for (Node* node : Graphs::get(graph).nodes) {
    sources.insert(sources.end(), node->dependencies.begin(), node->dependencies.end());
    targets.resize(sources.size(), node);
  }
  require((from == nullptr) == (to == nullptr));
  size_t places = at(count);
  hand_out(sources, from, &places, edges);
  hand_out(targets, to, count);
}

void get_dependencies(Node* node, Node** nodes, CUgraphEdgeData* edges, size_t* count) {
  hand_out(Nodes::get(node).dependencies, nodes, count, edges);
}

void get_dependents(Node* node, Node** nodes, CUgraphEdgeData* edges, size_t* count) {
  const auto depends = [&](const Node* other) {
    return std::ranges::count(other->dependencies, node) > 0;
  };
  hand_out(nodes_where(*Nodes::get(node).graph, depends), nodes, count, edges);
}

/// An edge's data can only let work overlap sooner, so every edge is taken as a full dependency.
template <bool kAdds>
void change_edges(Graph* graph, Node* const* from, Node* const* to,
                  const CUgraphEdgeData* /*edges*/, size_t count) {
  require(count == 0 || (from != nullptr && to != nullptr));
  for (size_t i = 0; i < count; ++i) {
    require(Nodes::get(from[i]).graph == graph && Nodes::get(to[i]).graph == graph &&
            from[i] != to[i]);
    NodeList& dependencies = to[i]->dependencies;
    require(std::ranges::count(dependencies, from[i]) == (kAdds ? 0 : 1));
    if (kAdds) {
      dependencies.push_back(from[i]);
    } else {
      std::erase(dependencies, from[i]);
    }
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

void instantiate_with_flags(Graph** executable, Graph* graph, uint64_t flags) {
  if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) {
    fail<Unsupported>("a graph cannot be launched from a kernel, which is dynamic parallelism");
  }
  Graphs::get(graph).in_order();
  clone(executable, graph);
  (*executable)->instantiation_flags = flags;
}

void instantiate(Graph** executable, Graph* graph) { instantiate_with_flags(executable, graph, 0); }

void instantiate_with_parameters(Graph** executable, Graph* graph,
                                 CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
  at(parameters).result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
  parameters->hErrNode_out = nullptr;
  instantiate_with_flags(executable, graph, parameters->flags);
  parameters->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
}

void get_flags(Graph* executable, uint64_t* flags) {
  at(flags) = Graphs::get(executable).instantiation_flags;
}

void launch(Graph* executable, Stream* handle) {
  Stream& stream = stream_of(handle);
  const auto graph = Graphs::share(executable);
  enqueue(stream, ChildOperation{stream.capture != nullptr ? graph->clone() : graph});
}

void upload(Graph* executable) { Graphs::get(executable); }

void update(Graph* executable, Graph* graph, CUgraphExecUpdateResultInfo* info) {
  const NodeList& old_nodes = Graphs::get(executable).nodes;
  const NodeList& new_nodes = Graphs::get(graph).nodes;
  const auto expect = [&](bool holds, CUgraphExecUpdateResult otherwise, Node* node) {
    at(info) = {holds ? CU_GRAPH_EXEC_UPDATE_SUCCESS : otherwise,
                holds ? nullptr : reinterpret_cast<CUgraphNode>(node)};
    require(holds, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  };
  expect(old_nodes.size() == new_nodes.size(), CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED,
         nullptr);
  std::unordered_map<const Node*, Node*> counterpart;
  for (size_t i = 0; i < new_nodes.size(); ++i) counterpart[new_nodes[i]] = old_nodes[i];
  for (Node* node : new_nodes) {
    const Node& old = *counterpart[node];
    expect(std::ranges::equal(node->dependencies, old.dependencies, {},
                              [&](const Node* dependency) { return counterpart[dependency]; }),
           CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, node);
    expect(node->type() == old.type(), CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, node);
  }
  const auto copy = graph->clone();
  for (size_t i = 0; i < old_nodes.size(); ++i) old_nodes[i]->operation = copy->nodes[i]->operation;
  executable->user_objects = graph->user_objects;
  executable->conditions = graph->conditions;
}

void print_dot(Graph* graph, const char* path) {
  std::string text = "digraph {\n";
  for (const Node* node : Graphs::get(graph).nodes) {
    const auto* kernel = std::get_if<KernelOperation>(&node->operation);
    const std::string label = kernel != nullptr ? kernel->call.function->kernel().name()
                                                : fmt::format("node of type {}", int{node->type()});
    text += fmt::format("  \"{}\" [label=\"{}\"];\n", static_cast<const void*>(node), label);
    for (const void* from : node->dependencies) {
      text += fmt::format("  \"{}\" -> \"{}\";\n", from, static_cast<const void*>(node));
    }
  }
  write_file(&at(path), text + "}\n");
}

void create_user_object(UserObject** object, void* data, CUhostFn destroy, unsigned references) {
  require(destroy != nullptr && references > 0);
  at(object) = UserObjects::create(destroy, data);
  (*object)->program_references = references;
}

void retain_user_object(UserObject* object, unsigned count) {
  UserObjects::get(object).program_references += count;
}

void release_user_object(UserObject* object, unsigned count) {
  require(UserObjects::get(object).program_references >= count);
  object->program_references -= count;
  if (object->program_references == 0) UserObjects::remove(object);
}

void give_user_object(Graph* graph, UserObject* object, unsigned count, unsigned flags) {
  auto& held = Graphs::get(graph).user_objects;
  held.insert(held.end(), count, UserObjects::share(object));
  if (flags == CU_GRAPH_USER_OBJECT_MOVE) release_user_object(object, count);
}

void take_user_object(Graph* graph, UserObject* object, unsigned count) {
  std::erase_if(Graphs::get(graph).user_objects, [&](const auto& held) {
    const bool goes = held.get() == object && count > 0;
    count -= goes ? 1 : 0;
    return goes;
  });
}

const Bindings kBindings{
    bind<create>(API(cuGraphCreate), API(cudaGraphCreate)),
    bind<destroy, Needs::kDriver>(API(cuGraphDestroy), API(cudaGraphDestroy),
                                  API(cuGraphExecDestroy), API(cudaGraphExecDestroy)),
    bind<clone>(API(cuGraphClone), API(cudaGraphClone)),
    bind<find_in_clone>(API(cuGraphNodeFindInClone), API(cudaGraphNodeFindInClone)),
    bind<destroy_node>(API(cuGraphDestroyNode), API(cudaGraphDestroyNode)),
    bind<get_type>(API(cuGraphNodeGetType), API(cudaGraphNodeGetType)),
    bind<get_nodes>(API(cuGraphGetNodes), API(cudaGraphGetNodes)),
    bind<get_roots>(API(cuGraphGetRootNodes), API(cudaGraphGetRootNodes)),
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
    bind<instantiate_with_flags>(API(cuGraphInstantiateWithFlags),
                                 API(cudaGraphInstantiateWithFlags), API(cudaGraphInstantiate)),
    bind<instantiate>("cuGraphInstantiate", "cuGraphInstantiate_v2"),
    bind<instantiate_with_parameters>(API(cuGraphInstantiateWithParams),
                                      API(cudaGraphInstantiateWithParams)),
    bind<get_flags>(API(cuGraphExecGetFlags), API(cudaGraphExecGetFlags)),
    bind<launch>(API(cuGraphLaunch), API(cudaGraphLaunch)),
    bind<upload>(API(cuGraphUpload), API(cudaGraphUpload)),
    bind<update>(API(cuGraphExecUpdate), API(cudaGraphExecUpdate)),
    bind<print_dot>(API(cuGraphDebugDotPrint), API(cudaGraphDebugDotPrint)),
    bind<create_user_object>(API(cuUserObjectCreate), API(cudaUserObjectCreate)),
    bind<retain_user_object>(API(cuUserObjectRetain), API(cudaUserObjectRetain)),
    bind<release_user_object>(API(cuUserObjectRelease), API(cudaUserObjectRelease)),
    bind<give_user_object>(API(cuGraphRetainUserObject), API(cudaGraphRetainUserObject)),
    bind<take_user_object>(API(cuGraphReleaseUserObject), API(cudaGraphReleaseUserObject)),
};

}  // namespace

CUgraphNodeType Node::type() const {
  // In the order of Operation's alternatives. A library's work counts as a kernel.
  static constexpr std::array<CUgraphNodeType, std::variant_size_v<Operation>> kTypes{
      CU_GRAPH_NODE_TYPE_EMPTY,      CU_GRAPH_NODE_TYPE_KERNEL,
      CU_GRAPH_NODE_TYPE_MEMCPY,     CU_GRAPH_NODE_TYPE_MEMSET,
      CU_GRAPH_NODE_TYPE_HOST,       CU_GRAPH_NODE_TYPE_GRAPH,
      CU_GRAPH_NODE_TYPE_WAIT_EVENT, CU_GRAPH_NODE_TYPE_EVENT_RECORD,
      CU_GRAPH_NODE_TYPE_MEM_ALLOC,  CU_GRAPH_NODE_TYPE_MEM_FREE,
      CU_GRAPH_NODE_TYPE_KERNEL,     CU_GRAPH_NODE_TYPE_CONDITIONAL};
  return kTypes[operation.index()];
}

UserObject::~UserObject() {
  device::Stream own;
  the_device().call_host(own, [destroy = destroy, data = data] { destroy(data); });
}

Graph::~Graph() {
  for (Node* node : nodes) {
    for (const auto& inner : graphs_in(node->operation)) Graphs::all().erase(inner.get());
    Nodes::remove(node);
  }
}

Node* Graph::add(Operation operation, std::span<Node* const> dependencies) {
  nodes.push_back(Nodes::create(this, std::move(operation),
                                NodeList(dependencies.begin(), dependencies.end())));
  return nodes.back();
}

NodeList Graph::in_order() const {
  std::unordered_map<const Node*, std::vector<size_t>> dependents;
  std::vector<size_t> waits_for(nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Node* dependency : nodes[i]->dependencies) dependents[dependency].push_back(i);
    waits_for[i] = nodes[i]->dependencies.size();
    if (waits_for[i] == 0) ready.push(i);
  }
  NodeList order;
  while (!ready.empty()) {
    order.push_back(nodes[ready.top()]);
    ready.pop();
    for (const size_t next : dependents[order.back()]) {
      if (--waits_for[next] == 0) ready.push(next);
    }
  }
  require(order.size() == nodes.size());
  return order;
}

std::shared_ptr<Graph> Graph::clone() const {
  auto copy = std::make_shared<Graph>();
  copy->user_objects = user_objects;
  copy->conditions = conditions;
  for (const Node* node : nodes) {
    Node* made = copy->clone_of[node] = copy->add(node->operation, node->dependencies);
    made->attributes = node->attributes;
    made->is_enabled = node->is_enabled;
    for (auto& inner : graphs_in(made->operation)) inner = inner->clone();
  }
  for (Node* node : copy->nodes) {
    for (Node*& dependency : node->dependencies) dependency = copy->clone_of.at(dependency);
  }
  return copy;
}

void add_node(Node** node, Graph* graph, Node* const* dependencies, size_t count,
              Operation operation) {
  require(node != nullptr && (count == 0 || dependencies != nullptr));
  const std::span given(dependencies, count);
  for (const Node* dependency : given) require(Nodes::get(dependency).graph == graph);
  *node = Graphs::get(graph).add(std::move(operation), given);
}

}  // namespace warpglass::api
