// The shape of graphs, and what may be instantiated and updated.

#include "graph.h"

void shape() {
  cudaGraph_t graph = new_graph(), other = new_graph(), copy;
  cudaGraphNode_t a = add_empty(graph), b = add_empty(graph, {a}), c = add_empty(graph, {a, b});
  cudaGraphNode_t stranger = add_empty(other), node, nodes[8], ends[8], twice[] = {a, a};
  cudaGraphExec_t executable;
  size_t count = 8;
  BOTH(GraphCreate, &copy, 1);
  BOTH(GraphCreate, nullptr, 0);
  BOTH(GraphAddEmptyNode, &node, graph, twice, 2);
  BOTH(GraphAddEmptyNode, &node, graph, &stranger, 1);
  BOTH(GraphAddEmptyNode, &node, graph, nullptr, 1);
  BOTH(GraphAddEmptyNode, nullptr, graph, nullptr, 0);
  GET(cuGraphGetNodes(graph, nodes, &count), count);
  SHOW(nodes[0] == a && nodes[2] == c && nodes[3] == nullptr);
  GET((count = 0, cudaGraphGetNodes(graph, nodes, &count)), count);
  BOTH(GraphGetNodes, graph, nodes, nullptr);
  GET(cudaGraphGetRootNodes(graph, nullptr, &count), count);
  GET(cuGraphGetRootNodes(graph, nodes, &count), nodes[0] == a);
  GET(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &count), count);
  SHOW(cuGraphGetEdges(graph, nodes, ends, nullptr, &count));
  for (size_t i = 0; i < count; ++i) printf("%d to %d\n", nodes[i] == b, 1 + (ends[i] == c));
  BOTH(GraphGetEdges, graph, nodes, nullptr, nullptr, &count);
  GET(cudaGraphNodeGetDependencies(c, nullptr, nullptr, &count), count);
  GET(cuGraphNodeGetDependencies(c, nodes, nullptr, &count), nodes[0] == a);
  GET(cudaGraphNodeGetDependentNodes(a, nullptr, nullptr, &count), count);
  GET(cuGraphNodeGetDependentNodes(a, nodes, nullptr, &count), nodes[0] == b);
  BOTH(GraphAddDependencies, graph, &a, &b, nullptr, 1);
  BOTH(GraphAddDependencies, graph, &a, &a, nullptr, 1);
  BOTH(GraphAddDependencies, graph, &a, &stranger, nullptr, 1);
  BOTH(GraphAddDependencies, graph, nullptr, nullptr, nullptr, 0);
  BOTH(GraphRemoveDependencies, graph, &a, &c, nullptr, 1);
  cudaGraphNode_t from[] = {a, a}, to[] = {c, b};
  SHOW(cudaGraphAddDependencies(graph, from, to, nullptr, 2));
  GET(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &count), count);
  SHOW(cudaGraphAddDependencies(graph, &c, &a, nullptr, 1));
  SHOW(cudaGraphInstantiate(&executable, graph));
  cudaGraphInstantiateParams parameters{};
  GET(cudaGraphInstantiateWithParams(&executable, graph, &parameters), parameters.result_out);
  SHOW(cudaGraphRemoveDependencies(graph, &c, &a, nullptr, 1));
  BOTH(GraphClone, &copy, graph);
  BOTH(GraphNodeFindInClone, &node, b, copy);
  BOTH(GraphNodeFindInClone, &node, stranger, copy);
  BOTH(GraphNodeFindInClone, &node, b, other);
  SHOW(cudaGraphDestroyNode(node));
  BOTH(GraphNodeFindInClone, &node, b, copy);
  SHOW(cuGraphDestroyNode(b));
  BOTH(GraphDestroyNode, nullptr);
  BOTH(GraphDestroy, nullptr);
  BOTH(GraphExecDestroy, nullptr);
  BOTH(GraphLaunch, nullptr, nullptr);
  BOTH(GraphDebugDotPrint, graph, "/no/such/folder/graph.dot", 0);
  BOTH(GraphDebugDotPrint, graph, "/dev/null", 1);
  SHOW(cudaGraphDestroy(copy));
  SHOW(cuGraphDestroy(graph));
}

void edge_data() {
  int* word = new_words();
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t a = add_addition(graph, word, 1), b = add_addition(graph, word + 1, 2);
  cudaGraphNode_t empty = add_empty(graph), from, to;
  for (unsigned char port = 0; port < 4; ++port) {
    for (unsigned char type = 0; type < 3; ++type) {
      printf("port %d, type %d:", port, type);
      const cudaGraphEdgeData edge{port, 0, type};
      for (auto [x, y] : {std::pair(a, b), std::pair(a, empty), std::pair(empty, b)}) {
        const int status = cudaGraphAddDependencies(graph, &x, &y, &edge, 1);
        printf(" %d", status);
        if (status == 0) cudaGraphRemoveDependencies(graph, &x, &y, &edge, 1);
      }
      printf("\n");
    }
  }
  cudaGraphEdgeData edge{0, 1, 0};
  SHOW(cudaGraphAddDependencies(graph, &a, &b, &edge, 1));
  edge = {1, 0, 1};
  SHOW(cudaGraphAddDependencies(graph, &a, &b, &edge, 1));
  SHOW(cudaGraphAddDependencies(graph, &a, &b, nullptr, 1));
  size_t count = 1;
  edge = {};
  SHOW(cudaGraphGetEdges(graph, &from, &to, nullptr, &count));
  GET(cudaGraphGetEdges(graph, &from, &to, &edge, &count), edge.from_port * 10 + edge.type);
  SHOW(cudaGraphNodeGetDependencies(b, &from, nullptr, &count));
  SHOW(cudaGraphNodeGetDependentNodes(a, &to, nullptr, &count));
  SHOW(cudaGraphNodeGetDependencies(b, nullptr, &edge, &count));
  SHOW(cudaGraphRemoveDependencies(graph, &a, &b, nullptr, 1));
  SHOW(result_of(instantiate(graph), word));
}

void instantiation() {
  int* word = new_words();
  cudaGraph_t graph = new_graph();
  add_addition(graph, word, 3);
  cudaGraphExec_t executable;
  unsigned long long flags;
  cuuint64_t driver_flags;
  for (const unsigned long long given : {0, 1, 2, 5, 8, 9, 16}) {
    const int status = cuGraphInstantiate(&executable, graph, given);
    printf("flags %llu: %d\n", given, status);
    if (status == 0) GET(cudaGraphExecGetFlags(executable, &flags), flags);
  }
  CUDA_GRAPH_INSTANTIATE_PARAMS parameters{2 | 8};
  GET(cuGraphInstantiateWithParams(&executable, graph, &parameters), parameters.result_out);
  GET(cuGraphExecGetFlags(executable, &driver_flags), driver_flags);
  BOTH(GraphUpload, executable, nullptr);
  BOTH(GraphLaunch, executable, nullptr);
  SHOW(word_at(word));
  SHOW(cudaGraphInstantiate(nullptr, graph));
  SHOW(cudaGraphInstantiate(&executable, nullptr));
  cudaStream_t stream = new_stream();
  cudaGraph_t outer;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  SHOW(cudaGraphLaunch(executable, stream));
  SHOW(cudaStreamEndCapture(stream, &outer));
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  SHOW(cudaGraphUpload(executable, stream));
  SHOW(cudaStreamEndCapture(stream, &outer));
  SHOW(cudaGraphExecDestroy(executable));
  SHOW(cuGraphExecDestroy(instantiate(new_graph())));
}

void show_update(const char* what, cudaGraph_t before, cudaGraph_t after) {
  cudaGraphExecUpdateResultInfo info{};
  const int status = cudaGraphExecUpdate(instantiate(before), after, &info);
  printf("%s: %d, result %d, node %d, from %d\n", what, status, info.result,
         info.errorNode != nullptr, info.errorFromNode != nullptr);
}

void updates() {
  int *word = new_words(4096), *other = new_words(), *pinned;
  cudaMallocHost(&pinned, 256);
#define UPDATE(before, after)                                                   \
  show_update(#before " to " #after, captured([&](cudaStream_t s) { before; }), \
              captured([&](cudaStream_t s) { after; }))
#define KERNEL(f, ...) (f<<<1, 1, 0, s>>>(__VA_ARGS__))
  const auto any = cudaMemcpyDefault;
  UPDATE(KERNEL(nothing), KERNEL(put, word, 1));
  UPDATE(KERNEL(nothing), (KERNEL(nothing), KERNEL(nothing)));
  UPDATE(KERNEL(nothing), cudaMemsetAsync(word, 0, 4, s));
  UPDATE(KERNEL(nothing), cudaLaunchCooperativeKernel((void*)nothing, 1, 1, nullptr, 0, s));
  UPDATE(cudaMemsetAsync(word, 0, 4, s), cudaMemsetAsync(other, 1, 8, s));
  UPDATE(cudaMemsetAsync(word, 0, 4, s), cudaMemsetAsync(pinned, 1, 4, s));
  UPDATE(cudaMemsetAsync(word, 0, 4, s), cudaMemset2DAsync(word, 64, 0, 4, 2, s));
  UPDATE(cudaMemset2DAsync(word, 64, 0, 4, 2, s), cudaMemset2DAsync(other, 64, 1, 4, 2, s));
  UPDATE(cudaMemset2DAsync(word, 64, 0, 4, 2, s), cudaMemset2DAsync(word, 64, 0, 8, 2, s));
  UPDATE(cudaMemcpyAsync(word, other, 4, any, s), cudaMemcpyAsync(other, word, 8, any, s));
  UPDATE(cudaMemcpyAsync(word, other, 4, any, s), cudaMemcpyAsync(word, pinned, 4, any, s));
  UPDATE(cudaMemcpyAsync(word, other, 4, any, s),
         cudaMemcpy2DAsync(word, 64, other, 64, 4, 2, any, s));
  UPDATE(cudaMemcpy2DAsync(word, 64, other, 64, 4, 2, any, s),
         cudaMemcpy2DAsync(word, 64, other, 64, 8, 2, any, s));
  UPDATE(cudaLaunchHostFunc(s, do_nothing, word), cudaLaunchHostFunc(s, do_nothing, other));

  // Three nodes, joined by the edges given as pairs of digits.
  const auto joined = [&](const char* edges) {
    cudaGraph_t graph = new_graph();
    cudaGraphNode_t nodes[3];
    for (int i = 0; i < 3; ++i) nodes[i] = add_addition(graph, word + i, 1);
    for (; *edges != 0; edges += 2)
      cudaGraphAddDependencies(graph, &nodes[edges[0] - '0'], &nodes[edges[1] - '0'], nullptr, 1);
    return graph;
  };
  for (const char* before : {"0112", "0102", "0212", "01"}) {
    for (const char* after : {"0112", "2110", "0102", "1012", "0212", "1202", "01", "12", ""}) {
      printf("%s to ", before);
      show_update(after, joined(before), joined(after));
    }
  }
  const auto holding = [&](cudaGraph_t inner) {
    cudaGraph_t graph = new_graph();
    cudaGraphNode_t node;
    cudaGraphAddChildGraphNode(&node, graph, nullptr, 0, inner);
    return graph;
  };
  show_update("same child", holding(joined("0112")), holding(joined("2110")));
  show_update("other child", holding(joined("0112")), holding(joined("01")));
  cudaGraph_t graph = new_graph(), changed = new_graph();
  cudaGraphNode_t node = add_addition(graph, word, 1), later = add_addition(changed, word, 5);
  cudaGraphExec_t executable = instantiate(graph);
  CUgraphExecUpdateResultInfo info;
  unsigned is_enabled;
  SHOW(cudaGraphExecUpdate(executable, changed, nullptr));
  SHOW(cudaGraphNodeSetEnabled(executable, node, 0));
  SHOW(cuGraphExecUpdate(executable, changed, &info));
  GET(cudaGraphNodeGetEnabled(executable, node, &is_enabled), is_enabled);
  SHOW(cuGraphNodeGetEnabled(executable, later, &is_enabled));
  SHOW(result_of(executable, word));
  SHOW(cuGraphNodeSetEnabled(executable, node, 1));
  SHOW(result_of(executable, word));
}

cudaGraphNodeParams allocation_of(size_t bytes) {
  cudaGraphNodeParams parameters{};
  parameters.type = cudaGraphNodeTypeMemAlloc;
  parameters.alloc.poolProps = {.allocType = cudaMemAllocationTypePinned,
                                .location = {cudaMemLocationTypeDevice, 0}};
  parameters.alloc.bytesize = bytes;
  return parameters;
}

void memory() {
  cudaGraph_t graph = new_graph(), other = new_graph(), third = new_graph(), copy;
  cudaGraphNode_t made, freed, node;
  cudaGraphExec_t executable, second;
  cudaMemAllocNodeParams parameters{allocation_of(0).alloc.poolProps};
  SHOW(cudaGraphAddMemAllocNode(&made, graph, nullptr, 0, &parameters));
  parameters.bytesize = 256;
  parameters.poolProps.location.id = 9;
  SHOW(cudaGraphAddMemAllocNode(&made, graph, nullptr, 0, &parameters));
  parameters.poolProps.location.id = 0;
  parameters.poolProps.allocType = cudaMemAllocationTypeInvalid;
  SHOW(cudaGraphAddMemAllocNode(&made, graph, nullptr, 0, &parameters));
  parameters.poolProps.allocType = cudaMemAllocationTypePinned;
  SHOW(cudaGraphAddMemAllocNode(&made, graph, nullptr, 0, &parameters));
  int* word = static_cast<int*>(parameters.dptr);
  CUDA_MEM_ALLOC_NODE_PARAMS driver_form;
  GET(cuGraphMemAllocNodeGetParams(made, &driver_form), driver_form.bytesize);
  GET(cudaGraphMemAllocNodeGetParams(made, &parameters), parameters.dptr == word);
  SHOW(cudaFree(word));
  SHOW(cudaGraphAddMemFreeNode(&freed, other, nullptr, 0, new_words()));
  SHOW(cudaGraphAddMemFreeNode(&freed, other, nullptr, 0, word + 1));
  SHOW(cudaGraphAddMemFreeNode(&freed, graph, nullptr, 0, word));
  SHOW(cudaGraphClone(&copy, graph));
  SHOW(cudaGraphAddChildGraphNode(&node, other, nullptr, 0, graph));
  node = add_empty(graph, {made});
  SHOW(cudaGraphRemoveDependencies(graph, &made, &node, nullptr, 1));
  SHOW(cudaGraphDestroyNode(node));

  graph = new_graph();
  SHOW(cuGraphAddMemAllocNode(&made, graph, nullptr, 0, &driver_form));
  word = reinterpret_cast<int*>(driver_form.dptr);
  SHOW(cudaGraphInstantiate(&executable, graph));
  SHOW(cudaGraphInstantiate(&second, graph));
  SHOW(cudaGraphLaunch(executable, nullptr));
  SHOW(cudaGraphLaunch(executable, nullptr));
  SHOW(cudaMemset(word, 1, 4));
  SHOW(word_at(word));
  SHOW(cudaFreeAsync(word, nullptr));
  SHOW(cudaGraphLaunch(executable, nullptr));
  SHOW(cudaFree(word));
  SHOW(cudaFree(word));
  SHOW(cuGraphAddMemFreeNode(&freed, other, nullptr, 0, driver_form.dptr));
  SHOW(cudaGraphAddMemFreeNode(&node, other, nullptr, 0, word));
  SHOW(cudaGraphAddMemFreeNode(&node, third, nullptr, 0, word));
  CUdeviceptr address;
  GET(cuGraphMemFreeNodeGetParams(freed, &address), address == driver_form.dptr);
  SHOW(cudaGraphMemFreeNodeGetParams(freed, &address));
  second = instantiate(other);
  SHOW(cudaGraphLaunch(second, nullptr));
  SHOW(cudaGraphLaunch(executable, nullptr));
  SHOW(cudaGraphLaunch(second, nullptr));
  SHOW(cudaGraphLaunch(executable, nullptr));
  SHOW(cudaGraphExecDestroy(executable));
  SHOW(cudaFree(word));
  executable = instantiate(graph, cudaGraphInstantiateFlagAutoFreeOnLaunch);
  SHOW(cudaGraphLaunch(executable, nullptr));
  SHOW(cudaGraphLaunch(executable, nullptr));

  graph = captured([&](cudaStream_t stream) {
    cudaMallocAsync(&word, 4, stream);
    cudaFreeAsync(word, stream);
  });
  SHOW(cudaGraphAddMemFreeNode(&node, third, nullptr, 0, word));
  const auto scratch = [&](size_t bytes) {
    return captured([&](cudaStream_t stream) {
      cudaMallocAsync(&word, bytes, stream);
      put<<<1, 1, 0, stream>>>(word, 1);
      cudaFreeAsync(word, stream);
    });
  };
  executable = instantiate(scratch(4));
  cudaGraphExecUpdateResultInfo info;
  GET(cudaGraphExecUpdate(executable, scratch(1 << 22), &info), info.result);
  SHOW(cudaGraphLaunch(executable, nullptr));
  SHOW(cudaDeviceSynchronize());
}

__global__ void count_down(cudaGraphConditionalHandle handle, int* left) {
  cudaGraphSetConditional(handle, --*left);
}

void conditionals() {
  int* words = new_words();
  cudaGraphNode_t node;
  cudaGraphExec_t executable;
  cudaGraphNodeParams parameters{};
  cudaGraphConditionalHandle handle;
  const auto conditional = [&](cudaGraph_t graph, int type, unsigned size) {
    parameters = {};
    parameters.type = cudaGraphNodeTypeConditional;
    parameters.conditional = {handle, cudaGraphConditionalNodeType(type), size};
    return cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &parameters);
  };
  for (int type = 0; type < 4; ++type) {
    for (unsigned size = 0; size < 4; ++size) {
      printf("type %d, size %u:", type, size);
      for (unsigned value = 0; value < (type == 1 ? 1 : 4); ++value) {
        cudaGraph_t graph = new_graph();
        cudaGraphConditionalHandleCreate(&handle, graph, value, cudaGraphCondAssignDefault);
        const int status = conditional(graph, type, size);
        for (unsigned i = 0; status == 0 && i < size; ++i)
          add_addition(parameters.conditional.phGraph_out[i], words, 10 + i);
        printf(" %d", status != 0 ? -status : result_of(instantiate(graph), words));
      }
      printf("\n");
    }
  }
  cudaGraph_t graph = new_graph(), other = new_graph(), copy;
  CUcontext context;
  cuCtxGetCurrent(&context);
  SHOW(cudaGraphConditionalHandleCreate(&handle, graph, 0, 2));
  SHOW(cudaGraphConditionalHandleCreate(nullptr, graph, 0, 0));
  CUgraphConditionalHandle driver_handle;
  SHOW(cuGraphConditionalHandleCreate(&driver_handle, graph, context, 1, 1));
  handle = driver_handle;
  SHOW(cudaGraphInstantiate(&executable, graph));
  SHOW(conditional(graph, cudaGraphCondTypeWhile, 1));
  cudaGraph_t body = parameters.conditional.phGraph_out[0];
  const cudaGraphNode_t loop = node;
  SHOW(cudaGraphNodeSetParams(loop, &parameters));
  SHOW(conditional(graph, cudaGraphCondTypeIf, 1));
  SHOW(cudaGraphClone(&copy, graph));
  SHOW(cudaGraphAddChildGraphNode(&node, other, nullptr, 0, graph));
  SHOW(cudaGraphDestroy(body));
  void* arguments[] = {&handle, &words};
  const cudaKernelNodeParams launch{(void*)count_down, dim3(1), dim3(1), 0, arguments, nullptr};
  CHECK(cudaGraphAddKernelNode(&node, body, nullptr, 0, &launch));
  add_addition(body, words + 1, 2);
  put<<<1, 1>>>(words, 5);
  SHOW(result_of(executable = instantiate(graph), words + 1));
  cudaGraphExec_t second;
  SHOW(cudaGraphInstantiate(&second, graph));
  cudaGraphExecDestroy(executable);
  const cudaHostNodeParams host{do_nothing, nullptr};
  SHOW(cudaGraphAddHostNode(&node, body, nullptr, 0, &host));
  cudaGraphInstantiateParams result{};
  GET(cudaGraphInstantiateWithParams(&executable, graph, &result), result.result_out);
}

__global__ void count_runs(cudaGraphConditionalHandle handle, int* runs) {
  cudaGraphSetConditional(handle, ++*runs % 3 != 0);
}

/// A loop of three turns holds another, whose condition is never set again by a kernel.
void nested_loops() {
  for (const bool is_made_in_body : {false, true}) {
    int* runs = new_words();
    cudaGraph_t graph = new_graph(), body = graph;
    for (int depth = 0; depth < 2; ++depth) {
      cudaGraphNodeParams parameters{};
      cudaGraphNode_t node;
      parameters.type = cudaGraphNodeTypeConditional;
      parameters.conditional = {0, cudaGraphCondTypeWhile, 1};
      CHECK(cudaGraphConditionalHandleCreate(&parameters.conditional.handle,
                                             is_made_in_body ? body : graph, 1,
                                             cudaGraphCondAssignDefault));
      CHECK(cudaGraphAddNode(&node, body, nullptr, nullptr, 0, &parameters));
      body = parameters.conditional.phGraph_out[0];
      int* own = runs + depth;
      void* arguments[] = {&parameters.conditional.handle, &own};
      const cudaKernelNodeParams launch{(void*)count_runs, dim3(1), dim3(1), 0, arguments, nullptr};
      CHECK(cudaGraphAddKernelNode(&node, body, nullptr, 0, &launch));
    }
    SHOW(result_of(instantiate(graph), runs + 1));
  }
}

void memory_counts() {
  const auto show_counts = [] {
    for (int attribute = 0; attribute < 4; ++attribute) {
      size_t bytes = 7;
      cuDeviceGetGraphMemAttribute(0, CUgraphMem_attribute(attribute), &bytes);
      printf("%zu ", bytes);
    }
    printf("\n");
  };
  void* memory;
  cudaGraphExec_t executable =
      instantiate(captured([&](cudaStream_t stream) { cudaMallocAsync(&memory, 1000, stream); }));
  show_counts();
  CHECK(cudaGraphLaunch(executable, nullptr));
  CHECK(cudaDeviceSynchronize());
  BOTH(DeviceGraphMemTrim, 0);
  show_counts();
  CHECK(cudaFree(memory));
  show_counts();
  SHOW(cudaDeviceGraphMemTrim(0));
  show_counts();
  size_t bytes = 0;
  SHOW(cuDeviceSetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT, &bytes));
  SHOW(cuDeviceSetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH, &bytes));
  SHOW(cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttrReservedMemHigh, &bytes));
  GET(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrUsedMemHigh, &bytes), bytes);
}

void user_objects() {
  static std::atomic<int> destroyed = 0;
  const auto count = [](void*) { ++destroyed; };
  const auto settled = [] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return destroyed.load();
  };
  cudaUserObject_t object;
  cudaGraph_t graph = new_graph();
  BOTH(UserObjectCreate, &object, nullptr, count, 1, 0);
  BOTH(UserObjectCreate, &object, nullptr, count, 0, 1);
  BOTH(UserObjectCreate, &object, nullptr, nullptr, 1, 1);
  SHOW(cuUserObjectCreate(&object, nullptr, count, 1, 1));
  BOTH(UserObjectRetain, object, 0);
  BOTH(UserObjectRetain, object, 1);
  BOTH(UserObjectRelease, object, 0);
  BOTH(UserObjectRelease, object, 1);
  BOTH(GraphRetainUserObject, graph, object, 0, 0);
  BOTH(GraphRetainUserObject, graph, object, 1, 2);
  BOTH(GraphRetainUserObject, graph, object, 1, 0);
  BOTH(GraphReleaseUserObject, graph, object, 0);
  BOTH(GraphReleaseUserObject, graph, object, 1);
  SHOW(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
  cudaGraphExec_t executable = instantiate(graph);
  cudaGraphDestroy(graph);
  SHOW(settled());
  cudaGraphExecDestroy(executable);
  cudaDeviceSynchronize();
  SHOW(settled());
}

int main(int, char** argv) {
  return run_topic(
      argv, {TOPIC(shape), TOPIC(edge_data), TOPIC(instantiation), TOPIC(updates), TOPIC(memory),
             TOPIC(conditionals), TOPIC(nested_loops), TOPIC(memory_counts), TOPIC(user_objects)});
}
