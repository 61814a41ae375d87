// Instantiating a graph, and launching it.

#include "api/cuda/graph/executable.h"

#include <algorithm>

#include "api/cuda/graph/memory.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

constexpr uint64_t kAutoFree = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
constexpr uint64_t kDeviceLaunch = CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH;
constexpr uint64_t kKnownFlags = kAutoFree | kDeviceLaunch | CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD |
                                 CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;

bool may_be_in_body(const Node& node) {
  constexpr std::array kAllowed{CU_GRAPH_NODE_TYPE_KERNEL, CU_GRAPH_NODE_TYPE_EMPTY,
                                CU_GRAPH_NODE_TYPE_GRAPH,  CU_GRAPH_NODE_TYPE_MEMSET,
                                CU_GRAPH_NODE_TYPE_MEMCPY, CU_GRAPH_NODE_TYPE_CONDITIONAL};
  return std::ranges::count(kAllowed, node.type()) > 0;
}

void validate(const Graph& graph, bool is_body, CUDA_GRAPH_INSTANTIATE_PARAMS& result) {
  const auto expect = [&](bool holds, CUgraphInstantiateResult otherwise, Node* node = nullptr) {
    if (holds) return;
    result.result_out = otherwise;
    result.hErrNode_out = reinterpret_cast<CUgraphNode>(node);
    refuse(CUDA_ERROR_INVALID_VALUE);
  };
  expect(graph.in_order().size() == graph.nodes.size(), CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE);
  for (const auto& condition : graph.conditions)
    expect(condition->has_node, CUDA_GRAPH_INSTANTIATE_CONDITIONAL_HANDLE_UNUSED);
  for (Node* node : graph.nodes) {
    expect(!is_body || may_be_in_body(*node), CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED,
           node);
    for (const auto& inner : node->inner_graphs())
      validate(*inner, is_body || node->type() == CU_GRAPH_NODE_TYPE_CONDITIONAL, result);
  }
}

void instantiate_with_parameters(Executable** handle, Graph* graph,
                                 CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
  at(parameters).result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
  parameters->hErrNode_out = nullptr;
  const uint64_t flags = parameters->flags;
  require(handle != nullptr && (flags & ~kKnownFlags) == 0 &&
          (flags & (kAutoFree | kDeviceLaunch)) != (kAutoFree | kDeviceLaunch));
  if ((flags & kDeviceLaunch) != 0)
    fail<Unsupported>("a graph cannot be launched from a kernel, which is dynamic parallelism");
  if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD) != 0)
    stream_of(parameters->hUploadStream).forbid_capture();
  require(!Graphs::get(graph).is_unique() || graph->executable.expired(), CUDA_ERROR_NOT_SUPPORTED);
  require(!graph->is_inner, CUDA_ERROR_NOT_SUPPORTED);
  validate(*graph, false, *parameters);
  const auto executable = std::make_shared<Executable>(graph->clone(), flags);
  graph->executable = executable;
  *handle = Executables::add(executable);
  parameters->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
}

void instantiate_with_flags(Executable** executable, Graph* graph, uint64_t flags) {
  require((flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD) == 0);  // That needs a stream.
  CUDA_GRAPH_INSTANTIATE_PARAMS parameters{.flags = flags};
  instantiate_with_parameters(executable, graph, &parameters);
}

void instantiate(Executable** executable, Graph* graph) {
  instantiate_with_flags(executable, graph, 0);
}

void destroy(Executable* executable) { Executables::remove(executable); }

void get_flags(Executable* executable, uint64_t* flags) {
  at(flags) = Executables::get(executable).flags & (kAutoFree | kDeviceLaunch);
}

/// The stream, once it has been told to wait for the graph's last launch.
device::Stream& queue_for(const Executable& executable, Stream& stream) {
  device::Stream& queue = stream.ordered_queue();
  queue.awaited.push_back(executable.last_launch);
  return queue;
}

void launch(Executable* handle, Stream* stream_handle) {
  Executable& executable = Executables::get(handle);
  Stream& stream = stream_of(stream_handle);
  stream.forbid_capture();
  if (executable.plan == nullptr) executable.plan = std::make_shared<Plan>(*executable.graph);
  prepare_memory(*executable.graph, (executable.flags & kAutoFree) != 0);
  device::Stream& queue = queue_for(executable, stream);
  const device::TaskGraph::Submission submission(the_system().tasks());
  Plan::submit(executable.plan, queue);
  executable.last_launch = queue.last;
}

/// There is nothing to upload, but an upload has its place in the order.
void upload(Executable* handle, Stream* stream_handle) {
  Executable& executable = Executables::get(handle);
  Stream& stream = stream_of(stream_handle);
  stream.forbid_capture();
  executable.last_launch = the_device().mark(queue_for(executable, stream));
}

void update(Executable* handle, Graph* graph, CUgraphExecUpdateResultInfo* wanted) {
  CUgraphExecUpdateResultInfo unwanted;
  CUgraphExecUpdateResultInfo& result = wanted != nullptr ? *wanted : unwanted;
  result = {CU_GRAPH_EXEC_UPDATE_ERROR};
  Executable& executable = Executables::get(handle);
  update_graph(*executable.graph, Graphs::get(graph), executable.flags, result);
  executable.plan = nullptr;
}

Node& switchable_node(Executable* executable, Node* original) {
  Node& node = node_to_update(executable, original);
  require(node.type() == CU_GRAPH_NODE_TYPE_KERNEL || node.type() == CU_GRAPH_NODE_TYPE_MEMCPY ||
          node.type() == CU_GRAPH_NODE_TYPE_MEMSET);
  return node;
}

void set_enabled(Executable* executable, Node* node, unsigned is_enabled) {
  switchable_node(executable, node).is_enabled = is_enabled != 0;
}

void get_enabled(Executable* executable, Node* node, unsigned* is_enabled) {
  at(is_enabled) = switchable_node(executable, node).is_enabled ? 1 : 0;
}

const Bindings kBindings{
    bind<instantiate_with_flags>(API(cuGraphInstantiateWithFlags),
                                 API(cudaGraphInstantiateWithFlags), API(cudaGraphInstantiate)),
    bind<instantiate>("cuGraphInstantiate", "cuGraphInstantiate_v2"),
    bind<instantiate_with_parameters>(API(cuGraphInstantiateWithParams),
                                      API(cudaGraphInstantiateWithParams)),
    bind<destroy, Needs::Driver>(API(cuGraphExecDestroy), API(cudaGraphExecDestroy)),
    bind<get_flags>(API(cuGraphExecGetFlags), API(cudaGraphExecGetFlags)),
    bind<launch>(API(cuGraphLaunch), API(cudaGraphLaunch)),
    bind<upload>(API(cuGraphUpload), API(cudaGraphUpload)),
    bind<update>(API(cuGraphExecUpdate), API(cudaGraphExecUpdate)),
    bind<set_enabled>(API(cuGraphNodeSetEnabled), API(cudaGraphNodeSetEnabled)),
    bind<get_enabled>(API(cuGraphNodeGetEnabled), API(cudaGraphNodeGetEnabled)),
};

}  // namespace

Node& node_to_update(Executable* executable, Node* original) {
  Node* node = Executables::get(executable).graph->find_clone_of(Nodes::get(original));
  executable->plan = nullptr;
  return at(node);
}

}  // namespace warpglass::api
