// Streams, events, host functions and waits for values.

#include "work.h"

void creation() {
  cudaStream_t stream;
  unsigned flags;
  int priority, least, greatest, device;
  unsigned long long id, other_id;
  CUcontext context, current;
  SHOW(cudaStreamCreate(nullptr));
  SHOW(cudaStreamCreateWithFlags(&stream, 2));
  SHOW(cuStreamCreate(&stream, 2));
  GET(cudaDeviceGetStreamPriorityRange(&least, &greatest), least * 100 + greatest);
  GET(cuCtxGetStreamPriorityRange(nullptr, &greatest), greatest);
  for (const int wanted : {-100, -3, 7}) {
    SHOW(cudaStreamCreateWithPriority(&stream, 1, wanted));
    GET(cudaStreamGetPriority(stream, &priority), priority);
    SHOW(cuStreamDestroy(stream));
  }
  SHOW(cuStreamCreateWithPriority(&stream, 1, -1));
  GET(cuStreamGetPriority(stream, &priority), priority);
  for (cudaStream_t each : {stream, cudaStream_t{}, cudaStreamLegacy, cudaStreamPerThread}) {
    GET(cudaStreamGetFlags(each, &flags), flags);
    GET(cuStreamGetFlags(each, &flags), flags);
    GET(cudaStreamGetDevice(each, &device), device);
    GET(cuStreamGetDevice(each, &device), device);
    cuCtxGetCurrent(&current);
    GET(cuStreamGetCtx(each, &context), context == current);
  }
  CUgreenCtx green;
  GET(cuStreamGetCtx_v2(stream, &context, &green), green == nullptr);
  SHOW(cudaStreamGetId(stream, &id));
  GET(cuStreamGetId(nullptr, &other_id), id != other_id);
  BOTH(StreamGetFlags, stream, nullptr);
  BOTH(StreamGetPriority, stream, nullptr);
  BOTH(StreamGetId, stream, nullptr);
  BOTH(StreamDestroy, nullptr);
  BOTH(StreamDestroy, cudaStreamLegacy);
  BOTH(StreamDestroy, cudaStreamPerThread);
  SHOW(cudaStreamDestroy(stream));
}

void attributes() {
  cudaStream_t stream = new_stream(), other = new_stream();
  for (int id = 0; id < 18; ++id) {
    cudaLaunchAttributeValue value{};
    const auto name = cudaLaunchAttributeID(id);
    const int got = cudaStreamGetAttribute(stream, name, &value);
    printf("attribute %d: get %d, value %d, ", id, got, value.priority);
    printf("set %d\n", cudaStreamSetAttribute(stream, name, &value));
  }
  const auto set = [&](int id, int number) {
    CUlaunchAttributeValue value{};
    value.priority = number;
    const int status = cuStreamSetAttribute(stream, CUlaunchAttributeID(id), &value);
    value = {};
    cuStreamGetAttribute(stream, CUlaunchAttributeID(id), &value);
    printf("attribute %d to %d: %d, then %d\n", id, number, status, value.priority);
  };
  for (const int id : {3, 8, 9, 10})
    for (const int number : {0, 1, 2, 4, 5, 0x0500, -2, -9}) set(id, number);
  int priority;
  GET(cudaStreamGetPriority(stream, &priority), priority);
  BOTH(StreamCopyAttributes, other, stream);
  GET(cudaStreamGetPriority(other, &priority), priority);

  cudaLaunchAttributeValue value{};
  const auto window = [&](size_t bytes, float ratio, int hit, int miss) {
    value.accessPolicyWindow = {new_words(), bytes, ratio, cudaAccessProperty(hit),
                                cudaAccessProperty(miss)};
    return cudaStreamSetAttribute(stream, cudaLaunchAttributeAccessPolicyWindow, &value);
  };
  SHOW(window(256, 0.5F, 2, 1));
  GET(cudaStreamGetAttribute(stream, cudaLaunchAttributeAccessPolicyWindow, &value),
      value.accessPolicyWindow.hitProp);
  SHOW(window(256, 1.5F, 2, 1));
  SHOW(window(256, -0.5F, 2, 1));
  SHOW(window(256, 0.5F, 3, 1));
  SHOW(window(256, 0.5F, 2, 2));
  SHOW(window(size_t{1} << 40, 0.5F, 2, 1));
}

void events() {
  load_kernels();
  cudaEvent_t first = new_event(), second = new_event(), untimed = new_event(2), event;
  cudaStream_t stream = new_stream();
  float time = -1;
  for (unsigned flags = 0; flags < 10; ++flags)
    printf("flags %u: %d %d\n", flags, cudaEventCreateWithFlags(&event, flags),
           cuEventCreate(&event, flags));
  SHOW(cudaEventCreate(nullptr));
  BOTH(EventQuery, first);
  BOTH(EventSynchronize, first);
  BOTH(EventElapsedTime, &time, first, second);
  BOTH(StreamWaitEvent, stream, first, 0);
  BOTH(StreamWaitEvent, stream, first, 1);
  BOTH(StreamWaitEvent, stream, first, 2);
  BOTH(StreamWaitEvent, stream, nullptr, 0);
  BOTH(EventRecordWithFlags, first, stream, 1);
  BOTH(EventRecordWithFlags, first, stream, 2);
  BOTH(EventRecord, nullptr, stream);
  BOTH(EventRecord, first, stream);
  BOTH(EventRecord, untimed, stream);
  BOTH(StreamSynchronize, stream);
  {
    Gate gate(stream);
    BOTH(EventRecord, second, stream);
    BOTH(EventQuery, second);
    BOTH(StreamQuery, stream);
    BOTH(EventElapsedTime, &time, first, second);
    BOTH(EventElapsedTime, &time, second, untimed);
    SHOW(cudaGetLastError());
  }
  BOTH(EventElapsedTime, nullptr, first, second);
  GET(cudaEventElapsedTime(&time, first, second), time >= 0);
  GET(cudaEventElapsedTime(&time, second, first), time <= 0);
  GET(cudaEventElapsedTime(&time, first, first), time == 0);
  BOTH(EventDestroy, nullptr);
  SHOW(cudaEventDestroy(first));
  SHOW(cuEventDestroy(second));
}

/// Which streams are busy while one of them is held.
void queries() {
  load_kernels();
  const cudaStream_t streams[] = {cudaStreamLegacy, cudaStreamPerThread, new_stream(0),
                                  new_stream(0), new_stream()};
  for (cudaStream_t held : streams) {
    Gate gate(held);
    for (cudaStream_t stream : streams) printf("%d ", cudaStreamQuery(stream));
    printf("\n");
  }
}

cudaStream_t idle_stream;
cudaEvent_t idle_event;
int* idle_word;

void call_cuda(void*) {
  int number;
  void* memory;
  CUcontext context;
  SHOW(cudaStreamQuery(idle_stream));
  SHOW(cudaGetLastError());
  SHOW(cudaEventRecord(idle_event, idle_stream));
  SHOW(cudaEventQuery(idle_event));
  SHOW(cudaMalloc(&memory, 4));
  SHOW(cudaFree(idle_word));
  SHOW(cudaGetDevice(&number));
  SHOW(cudaSetDevice(0));
  SHOW(cudaGetDeviceCount(&number));
  SHOW(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 0));
  SHOW(cudaDriverGetVersion(&number));
  SHOW(cuCtxGetCurrent(&context));
  SHOW(cuDeviceGetCount(&number));
  SHOW(cuStreamQuery(idle_stream));
  SHOW(cuEventDestroy(idle_event));
}

void host_functions() {
  idle_stream = new_stream(), idle_event = new_event(), idle_word = new_words();
  cudaStream_t stream = new_stream();
  BOTH(LaunchHostFunc, stream, nullptr, nullptr);
  BOTH(LaunchHostFunc, stream, do_nothing, nullptr);
  SHOW(cudaStreamAddCallback(stream, nullptr, nullptr, 0));
  SHOW(cuStreamAddCallback(stream, [](CUstream, CUresult, void*) {}, nullptr, 1));
  CHECK(cudaLaunchHostFunc(stream, call_cuda, nullptr));
  CHECK(cudaStreamSynchronize(stream));
  const auto report = [](cudaStream_t given, cudaError_t status, void*) {
    printf("stream %p, status %d\n", static_cast<void*>(given), status);
    SHOW(cudaStreamQuery(idle_stream));
  };
  for (cudaStream_t each : {cudaStream_t{}, cudaStreamLegacy, cudaStreamPerThread}) {
    CHECK(cudaStreamAddCallback(each, report, nullptr, 0));
    CHECK(cudaDeviceSynchronize());
  }
}

void callbacks_after_a_fault() {
  load_kernels();
  cudaFuncAttributes attributes;
  cudaFuncGetAttributes(&attributes, put);
  cudaStream_t stream = new_stream();
  static std::atomic<int> status = -1, called = 0;
  Gate gate(stream);
  put<<<1, 1, 0, stream>>>(nullptr, 1);
  cudaStreamAddCallback(stream, [](cudaStream_t, cudaError_t s, void*) { status = s; }, nullptr, 0);
  cudaLaunchHostFunc(stream, [](void*) { called = 1; }, nullptr);
  gate.open();
  SHOW(cudaStreamSynchronize(stream));
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  SHOW(status);
  SHOW(called);
}

void values() {
  load_kernels();
  cudaStream_t waiter = new_stream(), writer = new_stream();
  int* words = new_words();
  const auto at = reinterpret_cast<CUdeviceptr>(words);
  int on_stack = 0;
  for (const unsigned flags : {0U, 1U, 2U, 4U}) SHOW(cuStreamWriteValue32(writer, at, 0, flags));
  for (const unsigned flags : {0U, 1U, 3U, 4U, 1U << 30})
    SHOW(cuStreamWaitValue32(waiter, at, 0, flags));
  SHOW(cuStreamWriteValue32(writer, at + 2, 0, 0));
  SHOW(cuStreamWriteValue64(writer, at + 4, 0, 0));
  SHOW(cuStreamWaitValue64(waiter, at + 4, 0, 0));
  SHOW(cuStreamWriteValue32(writer, 0, 0, 0));
  SHOW(cuStreamWriteValue32(writer, reinterpret_cast<CUdeviceptr>(&on_stack), 0, 0));
  CHECK(cudaDeviceSynchronize());

  CHECK(cuStreamWaitValue64(waiter, at, 7, CU_STREAM_WAIT_VALUE_GEQ));
  add<<<1, 1, 0, waiter>>>(words + 2, 1);
  put<<<1, 1, 0, writer>>>(words + 2, 41);
  SHOW(cudaStreamSynchronize(writer));
  SHOW(cudaStreamQuery(waiter));
  CHECK(cuStreamWriteValue64(writer, at, 9, 0));
  SHOW(word_at(words + 2));

  CUstreamBatchMemOpParams batch[3] = {};
  batch[0].writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, at + 16, {5}};
  batch[1].waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_32, at + 16, {4}, CU_STREAM_WAIT_VALUE_AND};
  batch[2].memoryBarrier = {CU_STREAM_MEM_OP_BARRIER, 0};
  SHOW(cuStreamBatchMemOp(writer, 3, batch, 0));
  SHOW(word_at(words + 4));
  SHOW(cuStreamBatchMemOp(writer, 3, batch, 1));
  SHOW(cuStreamBatchMemOp(writer, 0, batch, 0));

  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaGraphNode_t nodes[4];
  size_t count = 4;
  CUgraphNodeType type;
  cudaStreamBeginCapture(writer, cudaStreamCaptureModeGlobal);
  SHOW(cuStreamWriteValue32(writer, at + 32, 6, 0));
  SHOW(cuStreamWaitValue32(writer, at + 32, 6, 1));
  SHOW(cudaStreamEndCapture(writer, &graph));
  GET(cudaGraphGetNodes(graph, nodes, &count), count);
  GET(cuGraphNodeGetType(nodes[0], &type), type);
  CHECK(cudaGraphInstantiate(&executable, graph));
  CHECK(cudaGraphLaunch(executable, writer));
  SHOW(word_at(words + 8));
}

__global__ void play(volatile int* ball, int first, int turns) {
  const long long limit = clock64() + 20'000'000'000;
  for (int turn = first; turn < turns; turn += 2) {
    while (*ball != turn && clock64() < limit) continue;
    if (*ball == turn) *ball = turn + 1;
  }
}

void kernels_that_wait_for_each_other() {
  int* ball = new_words();
  play<<<1, 1>>>(ball, 0, 0);
  CHECK(cudaDeviceSynchronize());
  cudaStream_t first = new_stream(), second = new_stream();
  play<<<1, 1, 0, first>>>(ball, 1, 4);
  play<<<1, 1, 0, second>>>(ball, 0, 4);
  SHOW(word_at(ball));
}

/// What a call does to a capture in another stream, in each mode.
void calls_during_capture() {
  load_kernels();
  cudaStream_t captured = new_stream(), blocking = new_stream(0), other = new_stream();
  cudaEvent_t event = new_event(), later = new_event();
  cudaEventRecord(event, other), cudaEventRecord(later, other);
  int* word = new_words();
  float time;
  size_t limit;
  cudaGraph_t graph;
  cudaStreamCaptureStatus state;
#define DURING(stream, call)                                                    \
  printf("%s in %s:", #call, #stream);                                          \
  for (const int mode : {0, 1, 2}) {                                            \
    for (const bool elsewhere : {false, true}) {                                \
      int status = 0;                                                           \
      const auto act = [&] { status = (call); };                                \
      cudaStreamBeginCapture(stream, cudaStreamCaptureMode(mode));              \
      elsewhere ? std::thread([&] { cudaSetDevice(0), act(); }).join() : act(); \
      printf(" %d/%d", status, cudaStreamEndCapture(stream, &graph));           \
    }                                                                           \
  }                                                                             \
  printf("\n")
  DURING(captured, cudaStreamSynchronize(other));
  DURING(captured, cudaStreamSynchronize(captured));
  DURING(captured, cudaStreamQuery(other));
  DURING(captured, cudaStreamQuery(captured));
  DURING(captured, cudaEventQuery(event));
  DURING(captured, cudaEventSynchronize(event));
  DURING(captured, cudaEventElapsedTime(&time, event, later));
  DURING(captured, cudaDeviceSynchronize());
  DURING(captured, cudaMemcpy(&time, word, 4, cudaMemcpyDeviceToHost));
  DURING(captured, cudaMemset(word, 0, 4));
  DURING(captured, cudaDeviceSetLimit(cudaLimitStackSize, 2048));
  DURING(captured, cudaDeviceGetLimit(&limit, cudaLimitStackSize));
  DURING(captured, cudaStreamDestroy(new_stream()));
  DURING(captured, cudaEventDestroy(new_event()));
  DURING(captured, cudaLaunchHostFunc(other, do_nothing, nullptr));
  DURING(captured, cudaStreamAddCallback(captured, [](cudaStream_t, cudaError_t, void*) {}, 0, 0));
  DURING(captured, cudaStreamWaitEvent(captured, event));
  DURING(captured, cudaStreamWaitEvent(captured, new_event()));
  DURING(captured, cudaStreamWaitEvent(captured, event, cudaEventWaitExternal));
  DURING(captured, cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
  DURING(captured, cudaLaunchKernel((void*)nothing, 1, 2000, nullptr, 0, captured));
  DURING(captured, cudaLaunchKernel((void*)nothing, 1, 1, nullptr, 0, nullptr));
  DURING(blocking, cudaLaunchKernel((void*)nothing, 1, 1, nullptr, 0, nullptr));
  DURING(blocking, cudaStreamQuery(nullptr));
  DURING(blocking, cudaStreamSynchronize(nullptr));
  DURING(blocking, cudaStreamIsCapturing(nullptr, &state));
  DURING(blocking, cudaEventRecord(later, nullptr));
  DURING(blocking, cudaStreamWaitEvent(nullptr, event));
}

void capture() {
  load_kernels();
  cudaStream_t stream = new_stream(), side = new_stream(), rival = new_stream();
  cudaEvent_t fork = new_event(), join = new_event();
  cudaGraph_t graph, seen;
  cudaStreamCaptureStatus state;
  CUstreamCaptureStatus driver_state;
  unsigned long long id;
  cuuint64_t driver_id;
  const cudaGraphNode_t* frontier;
  const cudaGraphEdgeData* edges;
  size_t count;
  float time;
  const auto global = cudaStreamCaptureModeGlobal;
  SHOW(cudaStreamBeginCapture(cudaStreamLegacy, global));
  SHOW(cudaStreamBeginCapture(stream, cudaStreamCaptureMode(3)));
  BOTH(StreamEndCapture, stream, &graph);
  GET(cudaStreamGetCaptureInfo(stream, &state, &id), state);
  BOTH(StreamIsCapturing, stream, nullptr);
  SHOW(cudaStreamUpdateCaptureDependencies(stream, nullptr, nullptr, 0, 1));
  auto mode = cudaStreamCaptureMode(3);
  SHOW(cudaThreadExchangeStreamCaptureMode(&mode));
  auto driver_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  GET(cuThreadExchangeStreamCaptureMode(&driver_mode), driver_mode);

  SHOW(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  nothing<<<1, 1, 0, stream>>>();
  GET(cudaStreamGetCaptureInfo(stream, &state, &id, &seen, &frontier, &edges, &count), count);
  SHOW(cudaStreamGetCaptureInfo(stream, &state, &id, &seen, nullptr, &edges, &count));
  GET(cuStreamGetCaptureInfo(stream, &driver_state, &driver_id, 0, 0, 0, 0), driver_id == id);
  cudaGraphNode_t first = frontier[0];
  SHOW(cudaStreamUpdateCaptureDependencies(stream, &first, nullptr, 1, 2));
  SHOW(cuStreamUpdateCaptureDependencies(stream, &first, nullptr, 1, 0));
  GET(cudaStreamGetCaptureInfo(stream, &state, &id, &seen, &frontier, &edges, &count), count);
  SHOW(cudaGraphDestroy(seen));
  cudaEventRecord(fork, stream);
  cudaStreamWaitEvent(side, fork);
  GET(cuStreamIsCapturing(side, &driver_state), driver_state);
  nothing<<<1, 1, 0, side>>>();
  cudaEventRecord(join, side);
  cudaStreamWaitEvent(stream, join);
  GET(cudaStreamGetCaptureInfo(stream, &state, &id, &seen, &frontier, &edges, &count), count);
  GET(cuStreamEndCapture(stream, &graph), graph == seen);
  BOTH(EventQuery, fork);
  BOTH(EventSynchronize, fork);
  BOTH(EventElapsedTime, &time, fork, join);
  BOTH(StreamWaitEvent, side, fork, 0);
  GET(cudaStreamIsCapturing(side, &state), state);

#define SPOILT(steps)                                       \
  printf("%s:", #steps);                                    \
  cudaStreamBeginCapture(stream, global);                   \
  nothing<<<1, 1, 0, stream>>>();                           \
  cudaEventRecord(fork, stream);                            \
  printf(" %d", int(steps));                                \
  cudaStreamIsCapturing(stream, &state);                    \
  printf(", state %d", state);                              \
  printf(", record %d", cudaEventRecord(join, stream));     \
  printf(", end %d", cudaStreamEndCapture(stream, &graph)); \
  printf(", null %d\n", graph == nullptr);                  \
  cudaGetLastError()
  SPOILT(cudaEventQuery(fork));
  SPOILT(cudaEventSynchronize(fork));
  SPOILT(cudaEventElapsedTime(&time, fork, fork));
  SPOILT(cudaStreamWaitEvent(side, fork));
  SPOILT((cudaStreamWaitEvent(side, fork), cudaLaunchHostFunc(side, do_nothing, nullptr)));
  SPOILT((cudaStreamWaitEvent(side, fork), cudaStreamEndCapture(side, &graph)));
  SPOILT(cudaStreamWaitEvent(nullptr, fork));
  SPOILT(cudaStreamWaitEvent(side, fork, cudaEventWaitExternal));
  SPOILT((cudaStreamBeginCapture(rival, global), cudaStreamWaitEvent(rival, fork)));
  SHOW(cudaStreamEndCapture(rival, &graph));

  cudaStreamBeginCapture(stream, global);
  std::thread([&] { SHOW(cudaStreamEndCapture(stream, &graph)); }).join();
  SHOW(cudaStreamEndCapture(stream, &graph));
  cudaStreamBeginCapture(stream, global);
  SHOW(cudaStreamEndCapture(stream, nullptr));

  cudaGraphCreate(&graph, 0);
  SHOW(cudaStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0, global));
  nothing<<<1, 1, 0, stream>>>();
  GET(cudaStreamEndCapture(stream, &seen), seen == graph);
  SHOW(cuStreamBeginCaptureToGraph(stream, graph, &first, nullptr, 1, driver_mode));
  SHOW(cuStreamBeginCaptureToGraph(stream, nullptr, nullptr, nullptr, 0, driver_mode));
}

int main(int, char** argv) {
  return run_topic(
      argv, {TOPIC(creation), TOPIC(attributes), TOPIC(events), TOPIC(queries),
             TOPIC(host_functions), TOPIC(callbacks_after_a_fault), TOPIC(values),
             TOPIC(kernels_that_wait_for_each_other), TOPIC(calls_during_capture), TOPIC(capture)});
}
