// What each kind of node does. The calls that add a node, change it, and change it in an
// executable graph all take the same description, so `Calls` makes the three from one function.

#include <algorithm>
#include <span>
#include <utility>

#include "api/cuda/code/library.h"
#include "api/cuda/graph/executable.h"
#include "api/cuda/graph/memory.h"
#include "api/cuda/memory/buffer.h"
#include "api/cuda/memory/copy.h"
#include "api/cuda/memory/location.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

/// A kernel keeps its attributes.
void replace(Node& node, Operation operation) {
  require(node.operation.index() == operation.index());
  if (auto* kernel = std::get_if<KernelOperation>(&operation))
    apply_attributes(*kernel, std::get<KernelOperation>(node.operation).attributes);
  for (const auto& inner : node.inner_graphs()) Graphs::all().erase(inner.get());
  node.operation = std::move(operation);
}

void update_node(Executable* executable, Node* original, Operation operation) {
  Node& node = node_to_update(executable, original);
  require(node.type() == type_of(operation) && has_same_shape(node.operation, operation));
  const auto* child = std::get_if<ChildOperation>(&operation);
  if (child == nullptr) return replace(node, std::move(operation));
  CUgraphExecUpdateResultInfo result;
  update_graph(*node.inner_graphs().front(), *child->graph, executable->flags, result);
}

/// The operation is made last, since making some has effects.
template <class Make>
void add_node(Node** node, Graph* graph, Node* const* after, const CUgraphEdgeData* edges,
              size_t count, Make make) {
  require(node != nullptr);
  Frontier dependencies = dependencies_in(graph, after, edges, count);
  Operation operation = make();
  for (size_t i = 0; i < count; ++i)
    check_edge(*dependencies.nodes[i], type_of(operation), dependencies.edges[i]);
  *node = graph->add(std::move(operation), std::move(dependencies));
}

template <auto Make>
struct Calls;

template <class... Parameters, Operation (*Make)(Parameters...)>
struct Calls<Make> {
  static void add(Node** node, Graph* graph, Node* const* after, size_t count,
                  Parameters... given) {
    add_node(node, graph, after, nullptr, count, [&] { return Make(given...); });
  }
  static void set(Node* node, Parameters... given) { replace(Nodes::get(node), Make(given...)); }
  static void update(Executable* executable, Node* node, Parameters... given) {
    update_node(executable, node, Make(given...));
  }
};

template <class Kind>
Kind& operation_of(Node* node) {
  return at(std::get_if<Kind>(&Nodes::get(node).operation));
}

/// The runtime's parameters are laid out as the start of the driver's.
Operation kernel(const CUDA_KERNEL_NODE_PARAMS* parameters) {
  const CUDA_KERNEL_NODE_PARAMS& given = at(parameters);
  const bool names_kernel = given.func == nullptr && !called_through_runtime();
  return make_launch(names_kernel ? static_cast<void*>(given.kern) : given.func,
                     {given.gridDimX, given.gridDimY, given.gridDimZ},
                     {given.blockDimX, given.blockDimY, given.blockDimZ}, given.sharedMemBytes,
                     given.kernelParams, given.extra);
}

Operation node_copy(const CUDA_MEMCPY3D& described) {
  require(described.WidthInBytes > 0 && described.Height > 0 && described.Depth > 0);
  return make_copy(described);
}

Operation driver_copy(const CUDA_MEMCPY3D* copy) { return node_copy(at(copy)); }
Operation runtime_copy(const cudaMemcpy3DParms* copy) { return node_copy(describe_copy(at(copy))); }

Operation linear_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, cudaMemcpyKind kind) {
  return node_copy(describe_copy(to, from, bytes, kind));
}

Operation copy_to_symbol(const void* symbol, CUdeviceptr from, size_t bytes, size_t offset,
                         cudaMemcpyKind kind) {
  return node_copy(describe_copy_to_symbol(symbol, from, bytes, offset, kind));
}

Operation copy_from_symbol(CUdeviceptr to, const void* symbol, size_t bytes, size_t offset,
                           cudaMemcpyKind kind) {
  return node_copy(describe_copy_from_symbol(to, symbol, bytes, offset, kind));
}

Operation fill(const CUDA_MEMSET_NODE_PARAMS* parameters) {
  const CUDA_MEMSET_NODE_PARAMS& given = at(parameters);
  require(given.width > 0 && given.height > 0);
  return make_fill({given.dst, given.pitch}, {given.width, given.height}, given.value,
                   given.elementSize);
}

Operation host(const CUDA_HOST_NODE_PARAMS* parameters) {
  require(at(parameters).fn != nullptr);
  return HostOperation{parameters->fn, parameters->userData};
}

Operation child(CUgraph handle) {
  const Graph& graph = Graphs::get(handle);
  require(!graph.is_unique(), CUDA_ERROR_NOT_SUPPORTED);
  return ChildOperation{graph.clone()};
}

Operation moved_child(const Graph* parent, CUgraph handle) {
  const std::shared_ptr<Graph> graph = Graphs::share(handle);
  require(graph.get() != parent && !std::exchange(graph->is_inner, true));
  return ChildOperation{graph};
}

std::shared_ptr<Event> event_of(CUevent event) {
  return Events::share(&at(reinterpret_cast<Event*>(event)));
}

Operation empty() { return EmptyOperation{}; }
Operation record(CUevent event) { return RecordOperation{event_of(event)}; }
Operation wait(CUevent event) { return WaitOperation{event_of(event)}; }

Operation batch(const CUDA_BATCH_MEM_OP_NODE_PARAMS* parameters) {
  return make_batch(at(parameters).paramArray, parameters->count, parameters->flags);
}

Operation allocation(const Graph& graph, CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
  const CUmemPoolProps& place = at(parameters).poolProps;
  require(parameters->bytesize > 0 && place.allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
          is_device(place.location) && exists(place.location));
  require(place.handleTypes == CU_MEM_HANDLE_TYPE_NONE, CUDA_ERROR_NOT_SUPPORTED);
  const OnDevice on_device(device_index(place.location.id));
  AllocateOperation allocate = make_graph_allocation(graph, parameters->bytesize);
  parameters->dptr = allocate.buffer->allocation->address;
  if (device_count() == 1) return allocate;
  const auto grant = [&](int ordinal, exec::Rights rights) {
    allocate.buffer->allocation =
        the_device().memory().set_rights(parameters->dptr, rights, device_index(ordinal));
  };
  require(parameters->accessDescCount == 0 || parameters->accessDescs != nullptr);
  for (const CUmemAccessDesc& access :
       std::span(parameters->accessDescs, parameters->accessDescCount))
    grant(access.location.id, rights_of(access.flags));
  grant(place.location.id, exec::Rights::ReadWrite);
  return allocate;
}

void add_allocation(Node** node, Graph* graph, Node* const* after, size_t count,
                    CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
  add_node(node, graph, after, nullptr, count, [&] { return allocation(*graph, parameters); });
}

void add_free(Node** node, Graph* graph, Node* const* after, size_t count, CUdeviceptr address) {
  add_node(node, graph, after, nullptr, count, [&] { return make_graph_free(*graph, address); });
}

/// Of the kinds whose parameters can be changed.
Operation any(CUgraphNodeParams* parameters) {
  void* own = at(parameters).reserved1;
  switch (parameters->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: return kernel(static_cast<CUDA_KERNEL_NODE_PARAMS*>(own));
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return called_through_runtime()
                 ? runtime_copy(&static_cast<cudaMemcpyNodeParams*>(own)->copyParams)
                 : driver_copy(&parameters->memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET: return fill(static_cast<CUDA_MEMSET_NODE_PARAMS*>(own));
    case CU_GRAPH_NODE_TYPE_HOST: return host(static_cast<CUDA_HOST_NODE_PARAMS*>(own));
    case CU_GRAPH_NODE_TYPE_GRAPH: return child(parameters->graph.graph);
    case CU_GRAPH_NODE_TYPE_EMPTY: return empty();
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT: return wait(parameters->eventWait.event);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD: return record(parameters->eventRecord.event);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      return batch(static_cast<CUDA_BATCH_MEM_OP_NODE_PARAMS*>(own));
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
    case CU_GRAPH_NODE_TYPE_CONDITIONAL: refuse(CUDA_ERROR_NOT_SUPPORTED);
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
      fail<Unsupported>("{}: semaphore nodes are not supported", current_call().name);
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

Operation any_new(const Graph& graph, CUgraphNodeParams& parameters) {
  require(parameters.reserved2 == 0 && std::ranges::count(parameters.reserved0, 0) == 3);
  void* own = parameters.reserved1;
  switch (parameters.type) {
    case CU_GRAPH_NODE_TYPE_GRAPH:
      return parameters.graph.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE
                 ? moved_child(&graph, parameters.graph.graph)
                 : child(parameters.graph.graph);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
      return allocation(graph, static_cast<CUDA_MEM_ALLOC_NODE_PARAMS*>(own));
    case CU_GRAPH_NODE_TYPE_MEM_FREE: return make_graph_free(graph, parameters.free.dptr);
    case CU_GRAPH_NODE_TYPE_CONDITIONAL: return make_conditional(parameters.conditional);
    default: return any(&parameters);
  }
}

void add_any(Node** node, Graph* graph, Node* const* after, const CUgraphEdgeData* edges,
             size_t count, CUgraphNodeParams* parameters) {
  add_node(node, graph, after, edges, count, [&] { return any_new(*graph, at(parameters)); });
}

void add_any_plainly(Node** node, Graph* graph, Node* const* after, size_t count,
                     CUgraphNodeParams* parameters) {
  add_any(node, graph, after, nullptr, count, parameters);
}

void get_kernel(Node* node, cudaKernelNodeParams* parameters) {
  auto& [call, handle, attributes] = operation_of<KernelOperation>(node);
  node->arguments.clear();
  for (const auto& parameter : call.function->kernel().parameters()) {
    node->arguments.push_back(&call.parameters[parameter.offset]);
  }
  void* function = called_through_runtime() ? const_cast<void*>(handle) : &kernel_of(handle);
  at(parameters) = {function, std::bit_cast<dim3>(call.grid), std::bit_cast<dim3>(call.block),
                    static_cast<unsigned>(call.dynamic_shared.count()), node->arguments.data()};
}

void get_kernel_in_context(Node* node, CUDA_KERNEL_NODE_PARAMS* parameters) {
  get_kernel(node, reinterpret_cast<cudaKernelNodeParams*>(parameters));
  parameters->kern = reinterpret_cast<CUkernel>(parameters->func);
  parameters->ctx = reinterpret_cast<CUcontext>(&current_context());
}

void get_batch(Node* node, CUDA_BATCH_MEM_OP_NODE_PARAMS* parameters) {
  auto& steps = operation_of<BatchOperation>(node).steps;
  at(parameters) = {reinterpret_cast<CUcontext>(&current_context()),
                    static_cast<unsigned>(steps.size()), steps.data()};
}

void get_driver_copy(Node* node, CUDA_MEMCPY3D* copy) {
  at(copy) = operation_of<CopyOperation>(node).described;
}

void get_runtime_copy(Node* node, cudaMemcpy3DParms* copy) {
  at(copy) = in_runtime_form(operation_of<CopyOperation>(node).described);
}

void get_fill(Node* node, CUDA_MEMSET_NODE_PARAMS* parameters) {
  const auto& [region, extent, pattern, is_flag] = operation_of<device::Fill>(node);
  at(parameters) = {region.address,
                    region.row_pitch,
                    0,
                    static_cast<unsigned>(pattern.size()),
                    extent.width / pattern.size(),
                    extent.height};
  pattern.copy(reinterpret_cast<char*>(&parameters->value), sizeof parameters->value);
}

void get_host(Node* node, HostOperation* parameters) {
  at(parameters) = operation_of<HostOperation>(node);
}
void get_child(Node* node, Graph** graph) {
  at(graph) = Graphs::add(operation_of<ChildOperation>(node).graph);
}

template <class Kind>
void get_event(Node* node, Event** event) {
  at(event) = operation_of<Kind>(node).event.get();
}

void get_allocation(Node* node, CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
  const exec::Allocation& allocated = *operation_of<AllocateOperation>(node).buffer->allocation;
  at(parameters) = {.poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}},
                    .bytesize = allocated.size,
                    .dptr = allocated.address};
}

void get_release(Node* node, CUdeviceptr* address) {
  at(address) = operation_of<FreeOperation>(node).address;
}

void get_attribute(Node* node, int attribute, CUlaunchAttributeValue* value) {
  at(value) =
      operation_of<KernelOperation>(node).attributes.get(LaunchAttributes::Owner::Node, attribute);
}

void set_attribute(Node* node, int attribute, const CUlaunchAttributeValue* value) {
  auto& launch = operation_of<KernelOperation>(node);
  LaunchAttributes attributes = launch.attributes;
  attributes.set(LaunchAttributes::Owner::Node, attribute, at(value));
  apply_attributes(launch, std::move(attributes));
}

void copy_attributes(Node* to, Node* from) {
  apply_attributes(operation_of<KernelOperation>(to),
                   operation_of<KernelOperation>(from).attributes);
}

#define TWINS(name) API(cuGraph##name), API(cudaGraph##name)
#define RUNTIME_COPY(make, form)                                       \
  bind<Calls<make>::add>(API(cudaGraphAddMemcpyNode##form)),           \
      bind<Calls<make>::set>(API(cudaGraphMemcpyNodeSetParams##form)), \
      bind<Calls<make>::update>(API(cudaGraphExecMemcpyNodeSetParams##form))

const Bindings kBindings{
    bind<Calls<kernel>::add>(TWINS(AddKernelNode), "cuGraphAddKernelNode"),
    bind<Calls<kernel>::set>(TWINS(KernelNodeSetParams), "cuGraphKernelNodeSetParams"),
    bind<Calls<kernel>::update>(TWINS(ExecKernelNodeSetParams), "cuGraphExecKernelNodeSetParams"),
    bind<get_kernel>(API(cudaGraphKernelNodeGetParams), "cuGraphKernelNodeGetParams"),
    bind<get_kernel_in_context>(API(cuGraphKernelNodeGetParams)),
    bind<copy_attributes>(TWINS(KernelNodeCopyAttributes)),
    bind<get_attribute>(TWINS(KernelNodeGetAttribute)),
    bind<set_attribute>(TWINS(KernelNodeSetAttribute)),
    bind<Calls<driver_copy>::add>(API(cuGraphAddMemcpyNode)),
    bind<Calls<driver_copy>::set>(API(cuGraphMemcpyNodeSetParams)),
    bind<Calls<driver_copy>::update>(API(cuGraphExecMemcpyNodeSetParams)),
    bind<get_driver_copy>(API(cuGraphMemcpyNodeGetParams)),
    bind<get_runtime_copy>(API(cudaGraphMemcpyNodeGetParams)),
    RUNTIME_COPY(runtime_copy, ),
    RUNTIME_COPY(linear_copy, 1D),
    RUNTIME_COPY(copy_to_symbol, ToSymbol),
    RUNTIME_COPY(copy_from_symbol, FromSymbol),
    bind<Calls<fill>::add>(TWINS(AddMemsetNode)),
    bind<Calls<fill>::set>(TWINS(MemsetNodeSetParams)),
    bind<Calls<fill>::update>(TWINS(ExecMemsetNodeSetParams)),
    bind<get_fill>(TWINS(MemsetNodeGetParams)),
    bind<Calls<host>::add>(TWINS(AddHostNode)),
    bind<Calls<host>::set>(TWINS(HostNodeSetParams)),
    bind<Calls<host>::update>(TWINS(ExecHostNodeSetParams)),
    bind<get_host>(TWINS(HostNodeGetParams)),
    bind<Calls<child>::add>(TWINS(AddChildGraphNode)),
    bind<Calls<child>::update>(TWINS(ExecChildGraphNodeSetParams)),
    bind<get_child>(TWINS(ChildGraphNodeGetGraph)),
    bind<Calls<empty>::add>(TWINS(AddEmptyNode)),
    bind<Calls<record>::add>(TWINS(AddEventRecordNode)),
    bind<Calls<record>::set>(TWINS(EventRecordNodeSetEvent)),
    bind<Calls<record>::update>(TWINS(ExecEventRecordNodeSetEvent)),
    bind<get_event<RecordOperation>>(TWINS(EventRecordNodeGetEvent)),
    bind<Calls<wait>::add>(TWINS(AddEventWaitNode)),
    bind<Calls<wait>::set>(TWINS(EventWaitNodeSetEvent)),
    bind<Calls<wait>::update>(TWINS(ExecEventWaitNodeSetEvent)),
    bind<get_event<WaitOperation>>(TWINS(EventWaitNodeGetEvent)),
    bind<add_allocation>(TWINS(AddMemAllocNode)),
    bind<get_allocation>(TWINS(MemAllocNodeGetParams)),
    bind<add_free>(TWINS(AddMemFreeNode)),
    bind<get_release>(TWINS(MemFreeNodeGetParams)),
    bind<add_any>(TWINS(AddNode), "cudaGraphAddNode_v2"),
    bind<add_any_plainly>("cuGraphAddNode", "cudaGraphAddNode@12"),
    bind<Calls<any>::set>(TWINS(NodeSetParams)),
    bind<Calls<any>::update>(TWINS(ExecNodeSetParams)),
    bind<Calls<batch>::add>(API(cuGraphAddBatchMemOpNode)),
    bind<Calls<batch>::set>(API(cuGraphBatchMemOpNodeSetParams)),
    bind<Calls<batch>::update>(API(cuGraphExecBatchMemOpNodeSetParams)),
    bind<get_batch>(API(cuGraphBatchMemOpNodeGetParams)),
};

}  // namespace
}  // namespace warpglass::api
