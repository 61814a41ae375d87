// A graph, its nodes and its copies.

#include "api/cuda/graph/graph.h"

#include <algorithm>
#include <queue>

#include "api/entry/binding.h"
#include "support/files.h"
#include "support/text.h"

namespace warpglass::api {
namespace {

uint64_t nodes_made = 0;

/// A library's work counts as a kernel.
struct TypeOf {
  using Type = CUgraphNodeType;

  Type operator()(const EmptyOperation& /*each*/) { return CU_GRAPH_NODE_TYPE_EMPTY; }
  Type operator()(const KernelOperation& /*each*/) { return CU_GRAPH_NODE_TYPE_KERNEL; }
  Type operator()(const ExchangeOperation& /*each*/) { return CU_GRAPH_NODE_TYPE_KERNEL; }
  Type operator()(const device::LibraryCall& /*each*/) { return CU_GRAPH_NODE_TYPE_KERNEL; }
  Type operator()(const CopyOperation& /*each*/) { return CU_GRAPH_NODE_TYPE_MEMCPY; }
  Type operator()(const device::Fill& /*each*/) { return CU_GRAPH_NODE_TYPE_MEMSET; }
  Type operator()(const HostOperation& /*each*/) { return CU_GRAPH_NODE_TYPE_HOST; }
  Type operator()(const BatchOperation& /*each*/) { return CU_GRAPH_NODE_TYPE_BATCH_MEM_OP; }
  Type operator()(const WaitOperation& /*each*/) { return CU_GRAPH_NODE_TYPE_WAIT_EVENT; }
  Type operator()(const RecordOperation& /*each*/) { return CU_GRAPH_NODE_TYPE_EVENT_RECORD; }
  Type operator()(const AllocateOperation& /*each*/) { return CU_GRAPH_NODE_TYPE_MEM_ALLOC; }
  Type operator()(const FreeOperation& /*each*/) { return CU_GRAPH_NODE_TYPE_MEM_FREE; }
  Type operator()(const ChildOperation& /*each*/) { return CU_GRAPH_NODE_TYPE_GRAPH; }
  Type operator()(const ConditionalOperation& /*each*/) { return CU_GRAPH_NODE_TYPE_CONDITIONAL; }
};

void create(Graph** graph, unsigned flags) {
  require(graph != nullptr && flags == 0);
  *graph = Graphs::create();
}

void destroy(Graph* graph) {
  require(!Graphs::get(graph).is_inner);
  require(!is_being_captured(*graph), CUDA_ERROR_ILLEGAL_STATE);
  Graphs::remove(graph);
}

void clone(Graph** copy, Graph* graph) {
  require(copy != nullptr);
  require(!Graphs::get(graph).is_unique(), CUDA_ERROR_NOT_SUPPORTED);
  *copy = Graphs::add(graph->clone());
  (*copy)->is_inner = false;
}

void find_in_clone(Node** found, Node* original, Graph* clone) {
  at(found) = Graphs::get(clone).find_clone_of(Nodes::get(original));
  require(*found != nullptr);
}

void destroy_node(Node* node) {
  Graph& graph = *Nodes::get(node).graph;
  require(!graph.has_memory_nodes(), CUDA_ERROR_NOT_SUPPORTED);
  require(!is_being_captured(graph), CUDA_ERROR_ILLEGAL_STATE);
  std::erase(graph.nodes, node);
  std::erase_if(graph.clones, [&](const auto& entry) { return entry.second == node; });
  for (Node* other : graph.nodes) other->dependencies.remove(node);
  for (const auto& inner : node->inner_graphs()) Graphs::all().erase(inner.get());
  Nodes::remove(node);
}

void get_type(Node* node, CUgraphNodeType* type) { at(type) = Nodes::get(node).type(); }

/// The flags choose details that this drawing does not have.
void print_dot(Graph* graph, const char* path) {
  require(path != nullptr);
  std::string text = "digraph {\n";
  for (const Node* node : Graphs::get(graph).nodes) {
    const auto* kernel = std::get_if<KernelOperation>(&node->operation);
    const std::string label = kernel != nullptr ? kernel->call.function->kernel().name()
                                                : fmt::format("node of type {}", int{node->type()});
    text += fmt::format("  {} [label=\"{}\"];\n", node->id, label);
    for (const Node* from : node->dependencies.nodes)
      text += fmt::format("  {} -> {};\n", from->id, node->id);
  }
  try {
    write_file(path, text + "}\n");
  } catch (const Error&) {
    refuse(CUDA_ERROR_OPERATING_SYSTEM);
  }
}

const Bindings kBindings{
    bind<create>(API(cuGraphCreate), API(cudaGraphCreate)),
    bind<destroy, Needs::Driver>(API(cuGraphDestroy), API(cudaGraphDestroy)),
    bind<clone>(API(cuGraphClone), API(cudaGraphClone)),
    bind<find_in_clone>(API(cuGraphNodeFindInClone), API(cudaGraphNodeFindInClone)),
    bind<destroy_node>(API(cuGraphDestroyNode), API(cudaGraphDestroyNode)),
    bind<get_type>(API(cuGraphNodeGetType), API(cudaGraphNodeGetType)),
    bind<print_dot>(API(cuGraphDebugDotPrint), API(cudaGraphDebugDotPrint)),
};

}  // namespace

CUgraphNodeType type_of(const Operation& operation) { return std::visit(TypeOf{}, operation); }

CUgraphNodeType Node::type() const { return type_of(operation); }

std::span<std::shared_ptr<Graph>> Node::inner_graphs() {
  if (auto* child = std::get_if<ChildOperation>(&operation)) return {&child->graph, 1};
  if (auto* conditional = std::get_if<ConditionalOperation>(&operation)) return conditional->bodies;
  return {};
}

Graph::~Graph() {
  for (Node* node : nodes) {
    for (const auto& inner : node->inner_graphs()) Graphs::all().erase(inner.get());
    Nodes::remove(node);
  }
}

Node* Graph::add(Operation operation, Frontier dependencies) {
  return nodes.emplace_back(
      Nodes::create(this, std::move(operation), std::move(dependencies), nodes_made++));
}

std::vector<Node*> Graph::in_order() const {
  std::unordered_map<const Node*, std::vector<size_t>> dependents;
  std::vector<size_t> waits_for(nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Node* dependency : nodes[i]->dependencies.nodes) dependents[dependency].push_back(i);
    waits_for[i] = nodes[i]->dependencies.nodes.size();
    if (waits_for[i] == 0) ready.push(i);
  }
  std::vector<Node*> order;
  while (!ready.empty()) {
    order.push_back(nodes[ready.top()]);
    ready.pop();
    for (const size_t next : dependents[order.back()]) {
      if (--waits_for[next] == 0) ready.push(next);
    }
  }
  return order;
}

std::shared_ptr<Graph> Graph::clone() const {
  auto copy = std::make_shared<Graph>();
  copy->user_objects = user_objects;
  copy->conditions = conditions;
  copy->is_inner = true;
  for (const Node* node : nodes) {
    Node* made = copy->clones[node->id] = copy->add(node->operation, node->dependencies);
    for (auto& inner : made->inner_graphs()) inner = inner->clone();
  }
  for (Node* node : copy->nodes) {
    for (Node*& dependency : node->dependencies.nodes) dependency = copy->clones.at(dependency->id);
  }
  return copy;
}

Node* Graph::find_clone_of(const Node& original) const {
  if (const auto found = clones.find(original.id); found != clones.end()) return found->second;
  for (Node* node : nodes) {
    for (const auto& inner : node->inner_graphs()) {
      if (Node* found = inner->find_clone_of(original)) return found;
    }
  }
  return nullptr;
}

void Graph::for_each_node(const std::function<void(Node&)>& visit) const {
  for (Node* node : nodes) {
    visit(*node);
    for (const auto& inner : node->inner_graphs()) inner->for_each_node(visit);
  }
}

bool Graph::has_memory_nodes() const {
  bool found = false;
  for_each_node([&](const Node& node) {
    found |=
        node.type() == CU_GRAPH_NODE_TYPE_MEM_ALLOC || node.type() == CU_GRAPH_NODE_TYPE_MEM_FREE;
  });
  return found;
}

bool Graph::is_unique() const {
  bool has_conditional = false;
  for_each_node(
      [&](const Node& node) { has_conditional |= node.type() == CU_GRAPH_NODE_TYPE_CONDITIONAL; });
  return has_conditional || has_memory_nodes();
}

}  // namespace warpglass::api
