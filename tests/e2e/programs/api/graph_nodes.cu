// Adding, reading and changing each kind of node.

#include "graph.h"

__device__ int variable[4];

CUcontext current_context() {
  CUcontext context = nullptr;
  cudaFree(nullptr);
  cuCtxGetCurrent(&context);
  return context;
}

void kernels() {
  int* word = new_words();
  cudaGraph_t graph = new_graph();
  Addition one(word, 1), two(word, 2);
  cudaGraphNode_t node = add_addition(graph, word, 1), second, empty = add_empty(graph);
  cudaKernelNodeParams seen;
  CUDA_KERNEL_NODE_PARAMS driver_form;
  GET(cudaGraphKernelNodeGetParams(node, &seen), seen.func == (void*)add);
  SHOW(*static_cast<int*>(seen.kernelParams[1]));
  cudaFunction_t function;
  cudaGetFuncBySymbol(&function, (void*)add);
  GET(cuGraphKernelNodeGetParams(node, &driver_form), driver_form.func == function);
  SHOW(driver_form.ctx == current_context());
  SHOW(cuGraphAddKernelNode(&second, graph, &node, 1, &driver_form));
  SHOW(cudaGraphKernelNodeGetParams(empty, &seen));
  SHOW(cudaGraphKernelNodeSetParams(empty, &two.runtime));
  SHOW(cudaGraphKernelNodeSetParams(node, &two.runtime));
  driver_form.kernelParams = one.arguments;
  SHOW(cuGraphKernelNodeSetParams(second, &driver_form));
  cudaGraphExec_t executable = instantiate(graph);
  SHOW(result_of(executable, word));
  one.value = 10, two.value = 20;
  SHOW(cudaGraphExecKernelNodeSetParams(executable, node, &two.runtime));
  SHOW(cuGraphExecKernelNodeSetParams(executable, second, &driver_form));
  SHOW(result_of(executable, word));
  SHOW(cudaGraphNodeSetEnabled(executable, empty, 0));
  SHOW(cudaGraphExecKernelNodeSetParams(executable, add_addition(graph, word, 1), &two.runtime));
  two.runtime.blockDim = dim3(2000);
  SHOW(cudaGraphAddKernelNode(&second, graph, nullptr, 0, &two.runtime));
  SHOW(cudaGraphExecKernelNodeSetParams(executable, node, &two.runtime));
  two.runtime = {(void*)add, dim3(0), dim3(1), 0, two.arguments};
  SHOW(cudaGraphAddKernelNode(&second, graph, nullptr, 0, &two.runtime));
  two.runtime = {nullptr, dim3(1), dim3(1), 0, two.arguments};
  SHOW(cudaGraphAddKernelNode(&second, graph, nullptr, 0, &two.runtime));
}

void kernel_attributes() {
  int* word = new_words();
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t node = add_addition(graph, word, 1), other = add_addition(graph, word + 1, 1);
  for (int id = 0; id < 18; ++id) {
    cudaLaunchAttributeValue value{};
    const auto name = cudaLaunchAttributeID(id);
    const int got = cudaGraphKernelNodeGetAttribute(node, name, &value);
    printf("attribute %d: get %d, value %d, ", id, got, value.priority);
    printf("set %d\n", cudaGraphKernelNodeSetAttribute(node, name, &value));
  }
  for (const int id : {2, 5, 8, 10, 14}) {
    for (const int number : {1, 2, 3, 101, -2, -9, 0}) {
      CUlaunchAttributeValue value{};
      value.priority = number;
      const int status = cuGraphKernelNodeSetAttribute(node, CUlaunchAttributeID(id), &value);
      cuGraphKernelNodeGetAttribute(node, CUlaunchAttributeID(id), &value);
      printf("attribute %d to %d: %d, then %d\n", id, number, status, value.priority);
    }
  }
  cudaLaunchAttributeValue value{};
  value.priority = -1;
  cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributePriority, &value);
  BOTH(GraphKernelNodeCopyAttributes, other, node);
  GET(cudaGraphKernelNodeGetAttribute(other, cudaLaunchAttributePriority, &value), value.priority);
  SHOW(cudaGraphKernelNodeGetAttribute(add_empty(graph), cudaLaunchAttributePriority, &value));

  cudaStream_t urgent;
  cudaStreamCreateWithPriority(&urgent, 0, -2);
  cudaStreamBeginCapture(urgent, cudaStreamCaptureModeGlobal);
  nothing<<<100000, 1, 0, urgent>>>();
  cudaStreamEndCapture(urgent, &graph);
  node = first_node(graph);
  GET(cudaGraphKernelNodeGetAttribute(node, cudaLaunchAttributePriority, &value), value.priority);
  value.cooperative = 1;
  SHOW(cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributeCooperative, &value));
}

void copies() {
  int *from = upload(std::vector{1, 2, 3, 4, 5, 6, 7, 8}), *to = new_words(), *pinned;
  cudaMallocHost(&pinned, 64);
  const auto any = cudaMemcpyDefault;
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t node, other, in, out;
  SHOW(cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, to, from, 0, any));
  graph = new_graph();
  SHOW(cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, to, from, 4, any));
  SHOW(cudaGraphMemcpyNodeSetParams1D(node, to, from + 1, 4, any));
  cudaMemcpy3DParms runtime_form;
  CUDA_MEMCPY3D driver_form;
  GET(cudaGraphMemcpyNodeGetParams(node, &runtime_form), runtime_form.extent.width);
  GET(cuGraphMemcpyNodeGetParams(node, &driver_form), driver_form.WidthInBytes);
  SHOW(cudaGraphMemcpyNodeSetParams(node, &runtime_form));
  SHOW(cuGraphMemcpyNodeSetParams(node, &driver_form));
  SHOW(cudaGraphAddMemcpyNode(&other, graph, &node, 1, &runtime_form));
  SHOW(cuGraphAddMemcpyNode(&other, new_graph(), nullptr, 0, &driver_form, current_context()));
  SHOW(cudaGraphAddMemcpyNodeToSymbol(&in, graph, nullptr, 0, variable, from, 4, 0, any));
  SHOW(cudaGraphAddMemcpyNodeFromSymbol(&out, graph, &in, 1, to + 1, variable, 4, 0, any));
  SHOW(cudaGraphMemcpyNodeSetParamsToSymbol(in, variable, from + 2, 4, 4, any));
  SHOW(cudaGraphMemcpyNodeSetParamsFromSymbol(out, to + 1, variable, 4, 4, any));
  SHOW(cudaGraphMemcpyNodeSetParamsFromSymbol(out, to + 1, variable, 4, 16, any));
  cudaGraphExec_t executable = instantiate(graph);
  SHOW(result_of(executable, to));
  SHOW(word_at(to + 1));
  SHOW(cudaGraphExecMemcpyNodeSetParams(executable, node, &runtime_form));
  SHOW(cuGraphExecMemcpyNodeSetParams(executable, node, &driver_form, current_context()));
  SHOW(cudaGraphExecMemcpyNodeSetParamsToSymbol(executable, in, variable, from + 4, 4, 8, any));
  SHOW(cudaGraphExecMemcpyNodeSetParamsFromSymbol(executable, out, to + 1, variable, 4, 8, any));
  SHOW(result_of(executable, to + 1));
  SHOW(cudaGraphExecMemcpyNodeSetParams1D(executable, node, to + 4, from, 8, any));
  SHOW(cudaGraphExecMemcpyNodeSetParams1D(executable, node, to + 4, from, 0, any));
  SHOW(cudaGraphExecMemcpyNodeSetParams1D(executable, node, pinned, from, 8, any));
  runtime_form.extent.height = 2;
  runtime_form.srcPtr.pitch = runtime_form.dstPtr.pitch = 8;
  runtime_form.srcPtr.ysize = runtime_form.dstPtr.ysize = 2;
  SHOW(cudaGraphExecMemcpyNodeSetParams(executable, node, &runtime_form));

  // A node reads pageable memory when it runs, not when it is made.
  int pageable = 1;
  graph = captured([&](cudaStream_t s) { SHOW(cudaMemcpyAsync(to, &pageable, 4, any, s)); });
  executable = instantiate(graph);
  pageable = 2;
  SHOW(result_of(executable, to));
}

void fills() {
  int *word = new_words(), *pinned;
  cudaMallocHost(&pinned, 64);
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t node, other;
  const auto fill = [&](cudaMemsetParams given) {
    return cudaGraphAddMemsetNode(&other, new_graph(), nullptr, 0, &given);
  };
  SHOW(fill({word, 0, 1, 3, 1, 1}));
  SHOW(fill({word, 0, 1, 8, 1, 1}));
  SHOW(fill({word, 0, 1, 4, 0, 1}));
  SHOW(fill({word, 0, 1, 4, 1, 0}));
  SHOW(fill({word, 0, 0x100, 1, 1, 1}));
  SHOW(fill({word, 4, 1, 4, 2, 2}));
  SHOW(fill({word, 0, 1, 4, 1 << 24, 1}));
  cudaMemsetParams parameters{word, 0, 7, 4, 1, 1};
  CUDA_MEMSET_NODE_PARAMS driver_form;
  SHOW(cudaGraphAddMemsetNode(&node, graph, nullptr, 0, &parameters));
  GET(cuGraphMemsetNodeGetParams(node, &driver_form), driver_form.value);
  SHOW(cuGraphAddMemsetNode(&other, new_graph(), nullptr, 0, &driver_form, current_context()));
  driver_form.value = 8;
  SHOW(cuGraphMemsetNodeSetParams(node, &driver_form));
  GET(cudaGraphMemsetNodeGetParams(node, &parameters), parameters.value);
  SHOW(cudaGraphMemsetNodeSetParams(node, &parameters));
  cudaGraphExec_t executable = instantiate(graph);
  driver_form.value = 9;
  SHOW(cuGraphExecMemsetNodeSetParams(executable, node, &driver_form, current_context()));
  SHOW(result_of(executable, word));
  const auto update = [&](cudaMemsetParams given) {
    return cudaGraphExecMemsetNodeSetParams(executable, node, &given);
  };
  SHOW(update({word, 0, 7, 4, 2, 1}));
  SHOW(update({word, 16, 7, 4, 2, 2}));
  SHOW(update({pinned, 0, 7, 4, 1, 1}));
}

void host_and_events() {
  static int total = 0;
  const auto count = [](void* step) { total += *static_cast<int*>(step); };
  int steps[] = {1, 10, 100};
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t first, second, record, wait;
  cudaHostNodeParams parameters{nullptr, steps};
  CUDA_HOST_NODE_PARAMS driver_form;
  SHOW(cudaGraphAddHostNode(&first, graph, nullptr, 0, &parameters));
  parameters.fn = count;
  SHOW(cudaGraphAddHostNode(&first, graph, nullptr, 0, &parameters));
  GET(cuGraphHostNodeGetParams(first, &driver_form), driver_form.userData == steps);
  SHOW(cuGraphAddHostNode(&second, graph, &first, 1, &driver_form));
  SHOW(cudaGraphHostNodeGetParams(second, &parameters));
  SHOW(cudaGraphHostNodeSetParams(first, &parameters));
  SHOW(cuGraphHostNodeSetParams(second, &driver_form));

  cudaEvent_t event = new_event(), other = new_event(), seen;
  BOTH(GraphAddEventRecordNode, &record, graph, &second, 1, event);
  BOTH(GraphAddEventWaitNode, &wait, graph, nullptr, 0, other);
  BOTH(GraphAddEventWaitNode, &wait, graph, nullptr, 0, nullptr);
  BOTH(GraphEventRecordNodeSetEvent, record, event);
  BOTH(GraphEventWaitNodeSetEvent, wait, other);
  BOTH(GraphEventRecordNodeGetEvent, record, &seen);
  SHOW(seen == event);
  BOTH(GraphEventWaitNodeGetEvent, wait, &seen);
  BOTH(GraphEventWaitNodeGetEvent, record, &seen);
  cudaGraphExec_t executable = instantiate(graph);
  parameters.userData = steps + 1, driver_form.userData = steps + 2;
  SHOW(cudaGraphExecHostNodeSetParams(executable, first, &parameters));
  SHOW(cuGraphExecHostNodeSetParams(executable, second, &driver_form));
  BOTH(GraphExecEventRecordNodeSetEvent, executable, record, event);
  BOTH(GraphExecEventWaitNodeSetEvent, executable, wait, other);
  SHOW(cudaGraphNodeSetEnabled(executable, first, 0));
  cudaStream_t stream = new_stream();
  {
    Gate gate(stream);
    SHOW(cudaGraphLaunch(executable, stream));
    SHOW(cudaEventQuery(event));
  }
  SHOW(cudaEventQuery(event));
  SHOW(total);
}

void children() {
  int* word = new_words();
  cudaGraph_t graph = new_graph(), inner = new_graph(), changed = new_graph(), held;
  add_addition(inner, word, 1), add_addition(changed, word, 50);
  cudaGraphNode_t first, second;
  SHOW(cudaGraphAddChildGraphNode(&first, graph, nullptr, 0, inner));
  SHOW(cuGraphAddChildGraphNode(&second, graph, &first, 1, inner));
  BOTH(GraphChildGraphNodeGetGraph, first, &held);
  SHOW(held != inner);
  SHOW(cudaGraphDestroy(held));
  cudaGraphExec_t executable = instantiate(graph);
  SHOW(result_of(executable, word));
  BOTH(GraphExecChildGraphNodeSetParams, executable, second, changed);
  SHOW(result_of(executable, word));
  add_empty(changed);
  BOTH(GraphExecChildGraphNodeSetParams, executable, second, changed);

  cudaGraphNodeParams parameters{};
  parameters.type = cudaGraphNodeTypeGraph;
  parameters.graph = {inner, cudaGraphChildGraphOwnershipMove};
  graph = new_graph();
  SHOW(cudaGraphAddNode(&first, graph, nullptr, nullptr, 0, &parameters));
  GET(cudaGraphChildGraphNodeGetGraph(first, &held), held == inner);
  SHOW(cudaGraphDestroy(inner));
  SHOW(cudaGraphInstantiate(&executable, inner));
  SHOW(result_of(instantiate(graph), word));
}

void any_kind() {
  int* word = new_words();
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t node, other;
  CUgraphNodeParams parameters{CU_GRAPH_NODE_TYPE_MEMSET};
  auto& runtime_form = reinterpret_cast<cudaGraphNodeParams&>(parameters);
  parameters.memset = {reinterpret_cast<CUdeviceptr>(word), 0, 3, 4, 1, 1, current_context()};
  SHOW(cuGraphAddNode(&node, graph, nullptr, nullptr, 0, &parameters));
  cudaGraphNodeType type;
  GET(cudaGraphNodeGetType(node, &type), type);
  SHOW(cuGraphNodeSetParams(node, &parameters));
  cudaGraphExec_t executable = instantiate(graph);
  parameters.memset.value = 4;
  SHOW(cuGraphExecNodeSetParams(executable, node, &parameters));
  SHOW(result_of(executable, word));
  parameters.memset.ctx = nullptr;
  SHOW(cudaGraphExecNodeSetParams(executable, node, &runtime_form));
  parameters.reserved2 = 1;
  SHOW(cuGraphAddNode(&other, graph, nullptr, nullptr, 0, &parameters));
  parameters = {CU_GRAPH_NODE_TYPE_EMPTY};
  SHOW(cudaGraphNodeSetParams(node, &runtime_form));
  parameters = {CUgraphNodeType(99)};
  SHOW(cuGraphAddNode(&other, graph, nullptr, nullptr, 0, &parameters));
}

void batches() {
  int* word = new_words();
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t node;
  CUstreamBatchMemOpParams write{};
  write.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, reinterpret_cast<CUdeviceptr>(word), {5}};
  CUDA_BATCH_MEM_OP_NODE_PARAMS parameters{current_context(), 1, &write, 0}, seen;
  SHOW(cuGraphAddBatchMemOpNode(&node, graph, nullptr, 0, &parameters));
  write.writeValue.value = 6;
  SHOW(cuGraphBatchMemOpNodeSetParams(node, &parameters));
  GET(cuGraphBatchMemOpNodeGetParams(node, &seen), seen.paramArray[0].writeValue.value);
  cudaGraphExec_t executable = instantiate(graph);
  write.writeValue.value = 7;
  SHOW(cuGraphExecBatchMemOpNodeSetParams(executable, node, &parameters));
  SHOW(result_of(executable, word));
}

int main(int, char** argv) {
  return run_topic(argv,
                   {TOPIC(kernels), TOPIC(kernel_attributes), TOPIC(copies), TOPIC(fills),
                    TOPIC(host_and_events), TOPIC(children), TOPIC(any_kind), TOPIC(batches)});
}
