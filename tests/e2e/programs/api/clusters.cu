// Clusters, tensor maps and programmatic dependent launch.

#include <cooperative_groups.h>

#include <functional>

#include "topics.h"

namespace cg = cooperative_groups;

/// Each block notes its cluster's shape and its own place, and what its neighbour holds.
__device__ void describe(int* out) {
  __shared__ int value;
  const cg::cluster_group cluster = cg::this_cluster();
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  value = block;
  cluster.sync();
  const int next =
      *cluster.map_shared_rank(&value, (cluster.block_rank() + 1) % cluster.num_blocks());
  cluster.sync();
  out[block] = __clusterDimIsSpecified() * 1000000 + cluster.num_blocks() * 10000 +
               cluster.block_rank() * 100 + next;
}

__global__ void plain(int* out) { describe(out); }
__global__ void __cluster_dims__(2, 1, 1) pairs(int* out) { describe(out); }
__global__ void __cluster_dims__() unsized(int* out) { describe(out); }
__global__ void __launch_bounds__(128, 1, 4) bounded(int* out) { describe(out); }
__global__ void __block_size__((32, 1, 1), (2, 1, 1)) counted_in_clusters(int* out) {
  describe(out);
}

struct Configuration : cudaLaunchConfig_t {
  cudaLaunchAttribute attribute{cudaLaunchAttributeClusterDimension};

  Configuration(dim3 grid, dim3 cluster, int threads = 32, size_t shared = 0)
      : cudaLaunchConfig_t{grid, dim3(threads), shared, nullptr, &attribute, 1} {
    attribute.val.clusterDim = {cluster.x, cluster.y, cluster.z};
  }
};

int* results() {
  static int* const device = upload(std::vector<int>(256));
  return device;
}

int launch(void (*kernel)(int*), dim3 grid, dim3 cluster) {
  const Configuration configuration(grid, cluster);
  return cudaLaunchKernelEx(&configuration, kernel, results());
}

int launch(void (*kernel)(int*), dim3 grid) {
  cudaGetLastError();
  kernel<<<grid, 32>>>(results());
  return cudaGetLastError();
}

void shapes() {
  SHOW(launch(plain, 2));
  show("none", results(), 2);
  SHOW(launch(plain, 2, 1));
  show("one", results(), 2);
  SHOW(launch(plain, 6, 3));
  show("three", results(), 6);
  SHOW(launch(plain, {4, 2, 4}, {2, 2, 2}));
  show("cube", results(), 32);
  SHOW(launch(pairs, {2, 2}));
  show("pairs", results(), 4);
  SHOW(launch(counted_in_clusters, 3));
  show("counted", results(), 8);
  CHECK(cudaFuncSetAttribute(plain, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  SHOW(launch(plain, 16, 16));
  show("sixteen", results(), 16);
}

void refusals() {
  SHOW(launch(plain, 5, 2));
  SHOW(launch(plain, 9, 9));
  SHOW(launch(plain, 4, {0, 0, 0}));
  SHOW(launch(plain, 4, {2, 0, 1}));
  SHOW(launch(plain, 4, {1, 2, 1}));
  SHOW(launch(pairs, 3));
  SHOW(launch(pairs, 4, 2));
  SHOW(launch(pairs, 4, 4));
  SHOW(launch(pairs, 4, 1));
  SHOW(launch(unsized, 4));
  SHOW(launch(unsized, 4, 2));
  SHOW(launch(bounded, 8, 4));
  SHOW(launch(bounded, 8, 8));
  CHECK(cudaFuncSetAttribute(plain, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  SHOW(launch(plain, 9, 9));
  SHOW(launch(plain, 17, 17));
  SHOW(cudaDeviceSynchronize());
}

void show_attributes(const char* name, void (*kernel)(int*)) {
  cudaFuncAttributes attributes;
  CHECK(cudaFuncGetAttributes(&attributes, kernel));
  printf("%s: must be set %d, required %d %d %d\n", name, attributes.clusterDimMustBeSet,
         attributes.requiredClusterWidth, attributes.requiredClusterHeight,
         attributes.requiredClusterDepth);
}

void attributes() {
  int value = 0;
  CHECK(cudaDeviceGetAttribute(&value, cudaDevAttrClusterLaunch, 0));
  SHOW(value);
  show_attributes("plain", plain);
  show_attributes("pairs", pairs);
  show_attributes("unsized", unsized);
  SHOW(cudaFuncSetAttribute(pairs, cudaFuncAttributeRequiredClusterWidth, 2));
  SHOW(cudaFuncSetAttribute(pairs, cudaFuncAttributeRequiredClusterWidth, 4));
  SHOW(cudaFuncSetAttribute(plain, cudaFuncAttributeRequiredClusterWidth, 4));
  SHOW(launch(plain, 4));
  SHOW(cudaFuncSetAttribute(plain, cudaFuncAttributeRequiredClusterHeight, 1));
  SHOW(cudaFuncSetAttribute(plain, cudaFuncAttributeRequiredClusterDepth, 1));
  show_attributes("plain", plain);
  SHOW(launch(plain, 4));
  show("required", results(), 4);
  SHOW(launch(plain, 4, 2));
}

/// A failure is its status, negated.
int clusters(void (*kernel)(int*), dim3 grid, dim3 cluster, int threads, size_t shared = 0) {
  const Configuration configuration(grid, cluster, threads, shared);
  int count = -1;
  const int status = cudaOccupancyMaxActiveClusters(&count, kernel, &configuration);
  return status != 0 ? -status : count;
}

int largest(void (*kernel)(int*), dim3 grid, int threads, size_t shared = 0) {
  Configuration configuration(grid, 1, threads, shared);
  configuration.numAttrs = 0;
  int size = -1;
  const int status = cudaOccupancyMaxPotentialClusterSize(&size, kernel, &configuration);
  return status != 0 ? -status : size;
}

// How many fit depends on which units a card has lost, so only what all cards share is shown.
void occupancy() {
  CHECK(cudaFuncSetAttribute(plain, cudaFuncAttributeMaxDynamicSharedMemorySize, 200000));
  SHOW(clusters(plain, 16, 1, 128, 200000));
  SHOW(clusters(plain, 16, 2, 128, 200000));
  SHOW(clusters(plain, 16, 2, 1024));
  SHOW(clusters(plain, 16, 1, 32));
  SHOW(clusters(plain, 16, 2, 32));
  SHOW(clusters(plain, 16, 2, 128));
  SHOW(clusters(plain, 16, 2, 128, 210000));
  SHOW(clusters(plain, 16, 2, 2048));
  SHOW(clusters(plain, 16, 2, 0));
  SHOW(clusters(plain, 15, 2, 1024));
  SHOW(clusters(plain, 0, 2, 1024));
  SHOW(clusters(plain, 16, 16, 128));
  SHOW(clusters(plain, 16, {0, 0, 0}, 1024));
  SHOW(clusters(pairs, 16, {0, 0, 0}, 1024));
  SHOW(clusters(pairs, 16, 4, 1024));
  SHOW(largest(plain, 32, 128));
  SHOW(largest(plain, 6, 128));
  SHOW(largest(plain, 32, 128, 210000));
  SHOW(largest(pairs, 32, 128));
  SHOW(largest(bounded, 32, 128));
  CHECK(cudaFuncSetAttribute(plain, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  SHOW(largest(plain, 32, 128, 200000));
}

void run_graph(const char* label, cudaGraph_t graph) {
  cudaGraphExec_t executable = nullptr;
  const int status = cudaGraphInstantiate(&executable, graph);
  printf("%s: instantiated with %d\n", label, status);
  if (status != 0) return;
  CHECK(cudaGraphLaunch(executable, nullptr));
  show(label, results(), 4);
}

void graph_nodes() {
  cudaGraph_t graph;
  cudaGraphNode_t node;
  int* out = results();
  void* arguments[] = {&out};
  cudaKernelNodeParams parameters{reinterpret_cast<void*>(plain), 4, 32, 0, arguments};
  CHECK(cudaGraphCreate(&graph, 0));
  CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters));
  cudaLaunchAttributeValue value{};
  value.clusterDim = {3, 1, 1};
  SHOW(cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributeClusterDimension, &value));
  value.clusterDim = {2, 1, 1};
  SHOW(cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributeClusterDimension, &value));
  run_graph("set", graph);

  parameters.func = reinterpret_cast<void*>(pairs);
  CHECK(cudaGraphCreate(&graph, 0));
  CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters));
  CHECK(cudaGraphKernelNodeGetAttribute(node, cudaLaunchAttributeClusterDimension, &value));
  SHOW(value.clusterDim.x);
  run_graph("compiled", graph);

  Configuration configuration(4, 4);
  CHECK(cudaStreamCreate(&configuration.stream));
  CHECK(cudaStreamBeginCapture(configuration.stream, cudaStreamCaptureModeGlobal));
  CHECK(cudaLaunchKernelEx(&configuration, plain, out));
  CHECK(cudaStreamEndCapture(configuration.stream, &graph));
  size_t count = 1;
  CHECK(cudaGraphGetNodes(graph, &node, &count));
  CHECK(cudaGraphKernelNodeGetAttribute(node, cudaLaunchAttributeClusterDimension, &value));
  SHOW(value.clusterDim.x);
  run_graph("captured", graph);
}

/// Half the warps, and then half the blocks, leave before the barrier.
__global__ void leave_early(int* out) {
  if (threadIdx.x >= 32 || blockIdx.x % 2 == 1) return;
  cg::this_cluster().sync();
  atomicAdd(out, 1);
}

void early_exits() {
  const Configuration configuration(8, 4, 64);
  SHOW(cudaLaunchKernelEx(&configuration, leave_early, results()));
  show("passed", results(), 1);
}

__global__ void reach_too_far(int* out) {
  __shared__ int value;
  *out = *cg::this_cluster().map_shared_rank(&value, 5);
  cg::this_cluster().sync();
}

void missing_block() {
  SHOW(launch(reach_too_far, 2, 2));
  SHOW(cudaDeviceSynchronize());
}

__global__ void step(int* value) {
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
  *value = *value * 2 + 1;
}

void dependent_launches() {
  Configuration configuration(1, 1, 1);
  configuration.attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  configuration.attribute.val.programmaticStreamSerializationAllowed = 1;
  CHECK(cudaStreamCreate(&configuration.stream));
  int* const value = results();
  for (int i = 0; i < 3; ++i) CHECK(cudaLaunchKernelEx(&configuration, step, value));
  show("launched", value, 1);

  cudaGraph_t graph;
  CHECK(cudaStreamBeginCapture(configuration.stream, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < 2; ++i) CHECK(cudaLaunchKernelEx(&configuration, step, value));
  CHECK(cudaStreamEndCapture(configuration.stream, &graph));
  cudaGraphNode_t from;
  cudaGraphNode_t to;
  cudaGraphEdgeData edge;
  size_t count = 1;
  CHECK(cudaGraphGetEdges(graph, &from, &to, &edge, &count));
  SHOW(edge.type);
  SHOW(edge.from_port);
  run_graph("captured", graph);
}

/// The arguments of the two functions that make tensor maps, at first valid.
struct Map {
  int offset = 0;
  int type = CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
  unsigned rank = 3;
  char* address = reinterpret_cast<char*>(results());
  cuuint64_t sizes[6] = {16, 4, 4, 1, 1, 1};
  cuuint64_t strides[5] = {64, 256, 1024, 1024, 1024};
  cuuint32_t box[6] = {8, 2, 2, 1, 1, 1};
  cuuint32_t steps[6] = {1, 1, 1, 1, 1, 1};
  int lower[4] = {};
  int upper[4] = {};
  int interleave = 0;
  int swizzle = 0;
  int promotion = 0;
  int fill = 0;
  bool is_im2col = false;
  alignas(128) char bytes[256];

  CUtensorMap* map() { return reinterpret_cast<CUtensorMap*>(bytes + offset); }

  int encode() {
    const auto call = [&](auto function, auto... middle) {
      return function(map(), CUtensorMapDataType(type), rank, address, sizes, strides, middle...,
                      steps, CUtensorMapInterleave(interleave), CUtensorMapSwizzle(swizzle),
                      CUtensorMapL2promotion(promotion), CUtensorMapFloatOOBfill(fill));
    };
    return is_im2col ? call(cuTensorMapEncodeIm2col, lower, upper, box[0], box[1])
                     : call(cuTensorMapEncodeTiled, box);
  }
};

#define ENCODE(...)                                         \
  do {                                                      \
    Map m;                                                  \
    __VA_ARGS__;                                            \
    const int tiled = m.encode();                           \
    m.is_im2col = true;                                     \
    printf("%s: %d %d\n", #__VA_ARGS__, tiled, m.encode()); \
  } while (false)

void encodings() {
  ENCODE(m.offset = 64);
  ENCODE(m.offset = 32);
  ENCODE(m.type = 12);
  ENCODE(m.type = 13, m.box[0] = 32);
  ENCODE(m.type = 16);
  ENCODE(m.rank = 0);
  ENCODE(m.rank = 1);
  ENCODE(m.rank = 2);
  ENCODE(m.rank = 5);
  ENCODE(m.rank = 6);
  ENCODE(m.address = nullptr);
  ENCODE(m.address += 16);
  ENCODE(m.address += 8);
  ENCODE(m.address = m.bytes);
  ENCODE(m.address = reinterpret_cast<char*>(1ULL << 60));
  ENCODE(m.sizes[0] = 0);
  ENCODE(m.sizes[2] = 0);
  ENCODE(m.sizes[2] = 1ULL << 32);
  ENCODE(m.sizes[2] = (1ULL << 32) + 1);
  ENCODE(m.strides[0] = 0);
  ENCODE(m.strides[0] = 16);
  ENCODE(m.strides[0] = 72);
  ENCODE(m.strides[1] = (1ULL << 40) - 16);
  ENCODE(m.strides[1] = 1ULL << 40);
  ENCODE(m.box[0] = 0);
  ENCODE(m.box[0] = 6);
  ENCODE(m.box[0] = 256);
  ENCODE(m.box[0] = 260);
  ENCODE(m.box[1] = 0);
  ENCODE(m.box[1] = 257);
  ENCODE(m.box[1] = 1024);
  ENCODE(m.box[1] = 1025);
  ENCODE(m.box[0] = 256, m.box[1] = 227, m.box[2] = 1);
  ENCODE(m.box[0] = 256, m.box[1] = 228, m.box[2] = 1);
  ENCODE(m.box[0] = 256, m.box[1] = 229, m.box[2] = 1);
  ENCODE(m.box[0] = 256, m.box[1] = 256, m.box[2] = 1);
  ENCODE(m.box[0] = 256, m.box[1] = 256, m.box[2] = 1, m.steps[1] = 2);
  ENCODE(m.box[0] = m.box[1] = m.box[2] = 256);
  ENCODE(m.box[0] = 256, m.box[1] = 256, m.box[2] = 1, m.steps[0] = 2);
  ENCODE(m.box[0] = 256, m.box[1] = 229, m.box[2] = 3, m.steps[1] = m.steps[2] = 2);
  ENCODE(m.steps[0] = 0);
  ENCODE(m.steps[0] = 2);
  ENCODE(m.steps[0] = 9);
  ENCODE(m.steps[1] = 8);
  ENCODE(m.steps[1] = 9);
  ENCODE(m.interleave = 1);
  ENCODE(m.interleave = 1, m.rank = 2);
  ENCODE(m.interleave = 1, m.box[0] = 3);
  ENCODE(m.interleave = 1, m.box[0] = 64, m.swizzle = 1);
  ENCODE(m.interleave = 2);
  ENCODE(m.interleave = 2, m.swizzle = 1);
  ENCODE(m.interleave = 2, m.swizzle = 2);
  ENCODE(m.interleave = 2, m.swizzle = 1, m.address += 16);
  ENCODE(m.interleave = 2, m.swizzle = 1, m.strides[0] = 80);
  ENCODE(m.interleave = 3);
  ENCODE(m.swizzle = 1);
  ENCODE(m.swizzle = 1, m.box[0] = 12);
  ENCODE(m.swizzle = 3, m.box[0] = 32);
  ENCODE(m.swizzle = 3, m.box[0] = 36);
  ENCODE(m.swizzle = 4);
  ENCODE(m.swizzle = 7);
  ENCODE(m.promotion = 3);
  ENCODE(m.promotion = 4);
  ENCODE(m.fill = 1);
  ENCODE(m.fill = 1, m.type = CU_TENSOR_MAP_DATA_TYPE_INT32);
  ENCODE(m.fill = 2);
  ENCODE(m.lower[0] = -32768);
  ENCODE(m.lower[0] = -32769);
  ENCODE(m.upper[0] = 32768);
  ENCODE(m.rank = 4, m.upper[1] = 127);
  ENCODE(m.rank = 4, m.upper[1] = 128);
  ENCODE(m.rank = 5, m.lower[2] = -16);
  ENCODE(m.rank = 5, m.lower[2] = -17);
  ENCODE(m.lower[0] = 2, m.upper[0] = -1);
  ENCODE(m.lower[0] = 2, m.upper[0] = -2);
  ENCODE(m.lower[0] = 2, m.upper[0] = -3);
  Map m;
  CHECK(m.encode());
  SHOW(cuTensorMapReplaceAddress(m.map(), m.address + 16));
  SHOW(cuTensorMapReplaceAddress(m.map(), m.address + 8));
  SHOW(cuTensorMapReplaceAddress(m.map(), nullptr));
}

/// Copies a box of 64 bytes into shared memory, and then to the start of the tensor.
__global__ void move_box(const __grid_constant__ CUtensorMap map, int from, int to, int offset) {
  __shared__ alignas(128) char tile[256];
  __shared__ uint64_t signal;
  const unsigned place = __cvta_generic_to_shared(tile + offset);
  const unsigned barrier = __cvta_generic_to_shared(&signal);
  asm volatile(
      "{ .reg .pred done, again; .reg .b32 tries; mov.b32 tries, 0;\n"
      "mbarrier.init.shared.b64 [%2], 1; fence.proxy.async;\n"
      "mbarrier.arrive.expect_tx.shared.b64 _, [%2], 64;\n"
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%3, 1}], [%2];\n"
      "retry: mbarrier.try_wait.parity.shared.b64 done, [%2], 0; add.s32 tries, tries, 1;\n"
      "setp.lt.and.s32 again, tries, 1000, !done; @again bra retry;\n"
      "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%1, {%4, 0}], [%0];\n"
      "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; }" ::"r"(place),
      "l"(&map), "r"(barrier), "r"(from), "r"(to)
      : "memory");
}

void move(int from, int to, int offset, const std::function<void(Map&)>& change = {}) {
  std::vector<int> numbers(128);
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = i;
  int* const tensor = upload(numbers);
  Map m;
  m.rank = 2;
  CHECK(m.encode());
  CHECK(cuTensorMapReplaceAddress(m.map(), tensor));
  if (change) change(m);
  move_box<<<1, 1>>>(*m.map(), from, to, offset);
  const int status = cudaDeviceSynchronize();
  SHOW(status);
  if (status == 0) show("tensor", tensor, 24);
}

void replaced_address() { move(4, 0, 0); }
void unaligned_box() { move(1, 0, 0); }
void unaligned_tile() { move(0, 0, 16); }
void negative_store() { move(0, -4, 0); }
void other_rank() {
  move(0, 0, 0, [](Map& m) { m.rank = 3, m.box[2] = 1, m.encode(); });
}
void blank_map() {
  move(0, 0, 0, [](Map& m) { memset(m.bytes, 0, sizeof m.bytes); });
}
void unmapped_tensor() {
  move(0, 0, 0, [](Map& m) { m.address = reinterpret_cast<char*>(4096), m.encode(); });
}

int main(int, char** argv) {
  return run_topic(argv, {TOPIC(shapes), TOPIC(refusals), TOPIC(attributes), TOPIC(occupancy),
                          TOPIC(graph_nodes), TOPIC(early_exits), TOPIC(missing_block),
                          TOPIC(dependent_launches), TOPIC(encodings), TOPIC(replaced_address),
                          TOPIC(unaligned_box), TOPIC(unaligned_tile), TOPIC(negative_store),
                          TOPIC(other_rank), TOPIC(blank_map), TOPIC(unmapped_tensor)});
}
