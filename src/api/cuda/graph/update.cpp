// Updating an executable graph from another of the same shape.

#include <unordered_set>

#include "api/cuda/graph/executable.h"

namespace warpglass::api {
namespace {

std::vector<Node*> exits_of(const Graph& graph) {
  std::unordered_set<const Node*> inner;
  for (const Node* node : graph.nodes)
    inner.insert(node->dependencies.nodes.begin(), node->dependencies.nodes.end());
  std::vector<Node*> exits = graph.nodes;
  std::erase_if(exits, [&](const Node* node) { return inner.contains(node); });
  return exits;
}

const device::Extent* extent_of(const Operation& operation) {
  if (const auto* copy = std::get_if<CopyOperation>(&operation)) return &copy->copy.extent;
  if (const auto* fill = std::get_if<device::Fill>(&operation)) return &fill->extent;
  return nullptr;
}

/// Pairs the nodes of two graphs: first those that nothing depends on, in the order in which they
/// were made, and from there along the edges, in the order in which those were made.
class Update {
 public:
  Update(uint64_t instantiation_flags, CUgraphExecUpdateResultInfo& result)
      : uses_priorities_((instantiation_flags & CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY) !=
                         0),
        result_(result) {}

  void match(Graph& graph, const Graph& model) {
    graphs_.emplace_back(&graph, &model);
    const std::vector<Node*> exits = exits_of(graph);
    const std::vector<Node*> model_exits = exits_of(model);
    expect(graph.nodes.size() == model.nodes.size() && model_exits.size() >= exits.size(), kShape);
    if (model_exits.size() > exits.size()) expect(false, kShape, model_exits.back());
    std::vector<Pair> open;
    for (size_t i = 0; i < exits.size(); ++i) add_pair(exits[i], model_exits[i], nullptr, open);
    while (!open.empty()) {
      const auto [node, wanted] = open.back();
      open.pop_back();
      const std::vector<Node*>& before = node->dependencies.nodes;
      expect(before.size() == wanted->dependencies.nodes.size(), kShape, wanted);
      for (size_t i = 0; i < before.size(); ++i)
        add_pair(before[i], wanted->dependencies.nodes[i], wanted, open);
      match_contents(*node, *wanted);
    }
  }

  void apply() const {
    for (const auto& [node, wanted] : model_of_) {
      if (auto* conditional = std::get_if<ConditionalOperation>(&node->operation)) {
        conditional->condition = std::get<ConditionalOperation>(wanted->operation).condition;
      } else if (node->inner_graphs().empty()) {
        node->operation = wanted->operation;
      }
    }
    for (const auto& [graph, model] : graphs_) {
      graph->user_objects = model->user_objects;
      graph->conditions = model->conditions;
    }
  }

 private:
  using Pair = std::pair<Node*, Node*>;

  static constexpr auto kShape = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
  static constexpr auto kParameters = CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;

  void expect(bool holds, CUgraphExecUpdateResult otherwise, Node* node = nullptr,
              Node* from = nullptr) {
    if (holds) return;
    result_ = {otherwise, reinterpret_cast<CUgraphNode>(node), reinterpret_cast<CUgraphNode>(from)};
    refuse(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  }

  void add_pair(Node* node, Node* wanted, Node* dependent, std::vector<Pair>& open) {
    const auto [known, is_new] = model_of_.emplace(node, wanted);
    expect(is_new ? paired_models_.insert(wanted).second : known->second == wanted, kShape,
           dependent, wanted);
    if (is_new) open.emplace_back(node, wanted);
  }

  void match_contents(Node& node, Node& wanted) {
    expect(node.type() == wanted.type(), CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, &wanted);
    expect(has_same_shape(node.operation, wanted.operation), kParameters, &wanted);
    const auto* kernel = std::get_if<KernelOperation>(&node.operation);
    const auto* wanted_kernel = std::get_if<KernelOperation>(&wanted.operation);
    if (kernel != nullptr && wanted_kernel != nullptr) {
      expect(kernel->call.cooperative == wanted_kernel->call.cooperative &&
                 (!uses_priorities_ ||
                  kernel->attributes.priority() == wanted_kernel->attributes.priority()),
             CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED, &wanted);
    }
    if (const auto* conditional = std::get_if<ConditionalOperation>(&node.operation)) {
      const auto& other = std::get<ConditionalOperation>(wanted.operation);
      expect(conditional->type == other.type && conditional->bodies.size() == other.bodies.size(),
             kParameters, &wanted);
    }
    try {
      for (size_t i = 0; i < node.inner_graphs().size(); ++i)
        match(*node.inner_graphs()[i], *wanted.inner_graphs()[i]);
    } catch (const Refusal&) {
      expect(false, result_.result, &wanted);
    }
  }

  const bool uses_priorities_;
  CUgraphExecUpdateResultInfo& result_;
  std::unordered_map<Node*, Node*> model_of_;
  std::unordered_set<const Node*> paired_models_;
  std::vector<std::pair<Graph*, const Graph*>> graphs_;
};

}  // namespace

bool has_same_shape(const Operation& before, const Operation& after) {
  const device::Extent* first = extent_of(before);
  const device::Extent* second = extent_of(after);
  if (first == nullptr || second == nullptr) return true;
  const bool is_linear = first->height == 1 && first->depth == 1;
  return first->height == second->height && first->depth == second->depth &&
         (is_linear || first->width == second->width);
}

void update_graph(Graph& graph, const Graph& model, uint64_t instantiation_flags,
                  CUgraphExecUpdateResultInfo& result) {
  Update update(instantiation_flags, result);
  update.match(graph, model);
  update.apply();
  result = {CU_GRAPH_EXEC_UPDATE_SUCCESS};
}

}  // namespace warpglass::api
