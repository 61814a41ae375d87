// Nodes that run their bodies according to a word in device memory, whose address is their handle.

#include "api/cuda/graph/graph.h"
#include "api/cuda/memory/buffer.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

std::map<uint64_t, std::weak_ptr<Condition>>& conditions() {
  static auto& by_handle = *new std::map<uint64_t, std::weak_ptr<Condition>>;
  return by_handle;
}

void create_handle(uint64_t* handle, Graph* graph, unsigned initial, unsigned flags) {
  require(handle != nullptr && flags <= CU_GRAPH_COND_ASSIGN_DEFAULT);
  const auto& condition = Graphs::get(graph).conditions.emplace_back(
      std::make_shared<Condition>(make_buffer(sizeof initial, exec::MemoryKind::Device),
                                  flags != 0 ? std::optional(initial) : std::nullopt));
  *handle = condition->word->allocation->address;
  std::erase_if(conditions(), [](const auto& entry) { return entry.second.expired(); });
  conditions()[*handle] = condition;
}

void create_handle_in_context(uint64_t* handle, Graph* graph, Context* /*context*/,
                              unsigned initial, unsigned flags) {
  create_handle(handle, graph, initial, flags);
}

unsigned most_bodies(CUgraphConditionalNodeType type) {
  switch (type) {
    case CU_GRAPH_COND_TYPE_IF: return 2;
    case CU_GRAPH_COND_TYPE_WHILE: return 1;
    case CU_GRAPH_COND_TYPE_SWITCH: return UINT32_MAX;
    default: return 0;
  }
}

const Bindings kBindings{
    bind<create_handle>(API(cudaGraphConditionalHandleCreate)),
    bind<create_handle_in_context>(API(cuGraphConditionalHandleCreate)),
};

}  // namespace

ConditionalOperation make_conditional(CUDA_CONDITIONAL_NODE_PARAMS& driver_form) {
  // The runtime's parameters are laid out as the start of the driver's.
  require(driver_form.size >= 1 && driver_form.size <= most_bodies(driver_form.type));
  const std::shared_ptr<Condition> condition = conditions()[driver_form.handle].lock();
  require(condition != nullptr && !std::exchange(condition->has_node, true));
  ConditionalOperation conditional{
      condition, driver_form.type, {}, std::make_shared<std::vector<CUgraph>>()};
  for (unsigned i = 0; i < driver_form.size; ++i) {
    Graph* body = Graphs::add(conditional.bodies.emplace_back(std::make_shared<Graph>()));
    body->is_inner = true;
    conditional.handles->push_back(reinterpret_cast<CUgraph>(body));
  }
  driver_form.phGraph_out = conditional.handles->data();
  return conditional;
}

}  // namespace warpglass::api
