// Kernels that launch kernels.
// nvcc: -rdc=true

#include "topics.h"

#define NOTE(expression) printf("%s = %d\n", #expression, static_cast<int>(expression))

int* zeros(size_t count) { return upload(std::vector<int>(count)); }

/// The digits of the result tell the order of the launches.
__global__ void append(int* number, int digit) { *number = *number * 10 + digit; }

__global__ void descend(int* counts, int depth) {
  atomicAdd(&counts[depth], 1);
  if (depth < 5 && threadIdx.x == 0) descend<<<2, 3>>>(counts, depth + 1);
}

void nesting() {
  int* const counts = zeros(6);
  descend<<<1, 1>>>(counts, 0);
  show("counts", counts, 6);
}

__global__ void append_through_child(int* number, int digit) { append<<<1, 1>>>(number, digit); }

__global__ void order_children(int* numbers) {
  int* const own = numbers + blockIdx.x;
  *own = 1;
  append_through_child<<<1, 1, 0, cudaStreamTailLaunch>>>(own, 6);
  append<<<1, 1, 0, cudaStreamTailLaunch>>>(own, 7);
  append_through_child<<<1, 1>>>(own, 2);
  append<<<1, 1>>>(own, 3);
  cudaStream_t first;
  cudaStream_t second;
  cudaEvent_t event;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaEventRecord(event, nullptr);
  cudaStreamWaitEvent(second, event, 0);
  append<<<1, 1, 0, second>>>(own, 4);
  cudaEventRecord(event, second);
  cudaStreamWaitEvent(first, event, 0);
  append<<<1, 1, 0, first>>>(own, 5);
  append<<<1, 1, 0, cudaStreamFireAndForget>>>(own + gridDim.x, 9);
  cudaEventDestroy(event);
  cudaStreamDestroy(first);
  cudaStreamDestroy(second);
}

void order() {
  int* const numbers = zeros(4);
  order_children<<<2, 1>>>(numbers);
  append<<<1, 1>>>(numbers, 8);
  for (const int number : download(numbers, 4)) SHOW(number);
}

void in_a_graph() {
  int* const number = zeros(1);
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  append_through_child<<<1, 1, 0, stream>>>(number, 1);
  append<<<1, 1, 0, stream>>>(number, 2);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  for (int i = 0; i < 2; ++i) CHECK(cudaGraphLaunch(executable, stream));
  show("number", number, 1);
}

struct Large {
  char tag;
  double values[40];
};

__global__ void unpack(char first, Large large, int* out) {
  extern __shared__ int tile[];
  tile[threadIdx.x] = first + large.tag + static_cast<int>(large.values[threadIdx.x]);
  __syncthreads();
  out[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

__global__ void release(int* memory) { NOTE(cudaFree(memory)); }

__global__ void use_memory(int* out) {
  Large large{2};
  for (int i = 0; i < 40; ++i) large.values[i] = i * i;
  int* scratch = nullptr;
  NOTE(cudaMalloc(&scratch, 8 * sizeof(int)));
  unpack<<<1, 8, 8 * sizeof(int)>>>(1, large, scratch);
  NOTE(cudaMemcpyAsync(out, scratch, 16, cudaMemcpyDeviceToDevice));
  NOTE(cudaMemsetAsync(out + 4, 0, 2));
  NOTE(cudaMemcpy2DAsync(out + 5, 4, scratch + 4, 8, 4, 2, cudaMemcpyDeviceToDevice));
  NOTE(cudaMemset2DAsync(out + 7, 8, 0, 1, 2));
  release<<<1, 1>>>(scratch);
}

void memory() {
  int* const out = upload(std::vector<int>(10, -1));
  use_memory<<<1, 1>>>(out);
  SHOW(cudaDeviceSynchronize());
  show("out", out, 10);
}

__global__ void __launch_bounds__(64) narrow() {}

__global__ void make_mistakes(int* number) {
  append<<<0, 1>>>(number, 1);
  NOTE(cudaPeekAtLastError());
  printf("%s: %s\n", cudaGetErrorName(cudaPeekAtLastError()),
         cudaGetErrorString(cudaPeekAtLastError()));
  NOTE(cudaGetLastError());
  NOTE(cudaGetLastError());
  append<<<1, 2048>>>(number, 2);
  NOTE(cudaGetLastError());
  append<<<1, 1, 100000>>>(number, 3);
  NOTE(cudaGetLastError());
  narrow<<<1, 128>>>();
  NOTE(cudaGetLastError());
  cudaStream_t stream;
  cudaEvent_t event;
  NOTE(cudaStreamCreateWithFlags(&stream, cudaStreamDefault));
  NOTE(cudaEventCreateWithFlags(&event, cudaEventDefault));
  NOTE(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  NOTE(cudaEventRecord(event, cudaStreamTailLaunch));
  NOTE(cudaEventRecord(event, cudaStreamFireAndForget));
  NOTE(cudaMemcpyAsync(number, number + 1, 4, cudaMemcpyHostToDevice));
  void* memory = nullptr;
  NOTE(cudaMalloc(&memory, 1 << 30));
}

void mistakes() {
  int* const number = zeros(2);
  make_mistakes<<<1, 1>>>(number);
  SHOW(cudaDeviceSynchronize());
  show("number", number, 1);
}

__global__ void ask() {
  int value = -1;
  size_t limit = 0;
  cudaFuncAttributes attributes;
  NOTE((cudaGetDevice(&value), value));
  NOTE((cudaGetDeviceCount(&value), value));
  NOTE((cudaDeviceGetAttribute(&value, cudaDevAttrMultiProcessorCount, 0), value));
  NOTE(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 1));
  NOTE((cudaDeviceGetLimit(&limit, cudaLimitDevRuntimePendingLaunchCount), limit));
  NOTE((cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize), limit));
  NOTE((cudaFuncGetAttributes(&attributes, narrow), attributes.maxThreadsPerBlock));
  NOTE((cudaOccupancyMaxActiveBlocksPerMultiprocessor(&value, append, 512, 0), value));
}

void questions() {
  CHECK(cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 4096));
  ask<<<1, 1>>>();
  SHOW(cudaDeviceSynchronize());
}

void faulting_child() {
  append_through_child<<<1, 1>>>(nullptr, 1);
  SHOW(cudaDeviceSynchronize());
}

int main(int, char** argv) {
  return run_topic(argv, {TOPIC(nesting), TOPIC(order), TOPIC(in_a_graph), TOPIC(memory),
                          TOPIC(mistakes), TOPIC(questions), TOPIC(faulting_child)});
}
