#include <algorithm>
#include <unordered_set>

#include "api/cuda/graph/graph.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

uint64_t captures_begun = 0;
thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

/// Those that have not expired are under way.
std::vector<std::weak_ptr<Capture>>& captures() {
  static auto& all = *new std::vector<std::weak_ptr<Capture>>;
  return all;
}

void start(Stream* handle, const std::shared_ptr<Graph>& graph, Frontier frontier,
           CUstreamCaptureMode mode) {
  Stream& stream = stream_of(handle);
  require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  require(!stream.is_legacy(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(stream.capture == nullptr, CUDA_ERROR_ILLEGAL_STATE);
  Graphs::add(graph);
  stream.capture = std::make_shared<Capture>(graph, ++captures_begun, &stream, mode);
  stream.frontier = std::move(frontier);
  std::erase_if(captures(), [](const auto& capture) { return capture.expired(); });
  captures().push_back(stream.capture);
}

void begin_into(Stream* stream, Graph* graph, Node* const* dependencies,
                const CUgraphEdgeData* edges, size_t count, CUstreamCaptureMode mode) {
  start(stream, Graphs::share(graph), dependencies_in(graph, dependencies, edges, count), mode);
}

void begin(Stream* stream, CUstreamCaptureMode mode) {
  start(stream, std::make_shared<Graph>(), {}, mode);
}

/// Whether the origin stream has waited for all that the others captured.
bool is_joined(const Stream& origin) {
  std::unordered_set<const Node*> behind;
  for (std::vector<Node*> open = origin.frontier.nodes; !open.empty();) {
    const Node* node = open.back();
    open.pop_back();
    if (behind.insert(node).second)
      open.insert(open.end(), node->dependencies.nodes.begin(), node->dependencies.nodes.end());
  }
  return std::ranges::all_of(Streams::all(), [&](const auto& entry) {
    return entry.second->capture != origin.capture ||
           std::ranges::all_of(entry.second->frontier.nodes,
                               [&](const Node* node) { return behind.contains(node); });
  });
}

void end(Stream* handle, Graph** graph) {
  const Stream& stream = stream_of(handle);
  const auto capture = stream.capture;
  set_if_wanted(graph, nullptr);
  require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  if (capture->origin != &stream) capture->spoil(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  const bool joined = is_joined(stream);
  for (const auto& [key, member] : Streams::all()) {
    if (member->capture != capture) continue;
    member->capture = nullptr;
    member->frontier = {};
  }
  require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
              capture->thread == std::this_thread::get_id(),
          CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  require(!capture->is_invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  require(joined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  set_if_wanted(graph, capture->graph.get());
}

void get_status(Stream* stream, CUstreamCaptureStatus* status) {
  const auto& capture = stream_of(stream).capture;
  at(status) = CU_STREAM_CAPTURE_STATUS_NONE;
  require(stream_of(stream).implicit_capture() == nullptr, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (capture == nullptr) return;
  *status = capture->is_invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                    : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

void get_id(Stream* stream, CUstreamCaptureStatus* status, uint64_t* id) {
  get_status(stream, status);
  if (const auto& capture = stream_of(stream).capture) set_if_wanted(id, capture->id);
}

void get_info(Stream* handle, CUstreamCaptureStatus* status, uint64_t* id, Graph** graph,
              Node* const** frontier, const CUgraphEdgeData** edges, size_t* count) {
  require(edges == nullptr || frontier != nullptr);
  get_id(handle, status, id);
  const Stream& stream = stream_of(handle);
  if (stream.capture == nullptr) return;
  if (frontier != nullptr && edges == nullptr) require_plain(stream.frontier.edges);
  set_if_wanted(graph, stream.capture->graph.get());
  set_if_wanted(frontier, stream.frontier.nodes.data());
  set_if_wanted(edges, stream.frontier.edges.data());
  set_if_wanted(count, stream.frontier.nodes.size());
}

void get_frontier(Stream* stream, CUstreamCaptureStatus* status, uint64_t* id, Graph** graph,
                  Node* const** frontier, size_t* count) {
  get_info(stream, status, id, graph, frontier, nullptr, count);
}

void set_frontier_with_edges(Stream* handle, Node* const* nodes, const CUgraphEdgeData* edges,
                             size_t count, unsigned flags) {
  Stream& stream = stream_of(handle);
  require(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES);
  require(stream.capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  const Frontier given = dependencies_in(stream.capture->graph.get(), nodes, edges, count);
  if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES) stream.frontier = {};
  for (size_t i = 0; i < count; ++i) stream.frontier.add(given.nodes[i], given.edges[i]);
}

void set_frontier(Stream* stream, Node* const* nodes, size_t count, unsigned flags) {
  set_frontier_with_edges(stream, nodes, nullptr, count, flags);
}

void exchange_mode(CUstreamCaptureMode* mode) { std::swap(at(mode), thread_mode); }

const Bindings kBindings{
    bind<begin>(API(cuStreamBeginCapture), API(cudaStreamBeginCapture)),
    bind<begin_into>(API(cuStreamBeginCaptureToGraph), API(cudaStreamBeginCaptureToGraph)),
    bind<end>(API(cuStreamEndCapture), API(cudaStreamEndCapture)),
    bind<get_status>(API(cuStreamIsCapturing), API(cudaStreamIsCapturing)),
    bind<get_id>("cuStreamGetCaptureInfo", "cudaStreamGetCaptureInfo@12"),
    bind<get_frontier>("cuStreamGetCaptureInfo_v2", "cudaStreamGetCaptureInfo_v2"),
    bind<get_info>(API(cuStreamGetCaptureInfo), API(cudaStreamGetCaptureInfo),
                   "cudaStreamGetCaptureInfo_v3"),
    bind<set_frontier>("cuStreamUpdateCaptureDependencies",
                       "cudaStreamUpdateCaptureDependencies@12"),
    bind<set_frontier_with_edges>(API(cuStreamUpdateCaptureDependencies),
                                  API(cudaStreamUpdateCaptureDependencies),
                                  "cudaStreamUpdateCaptureDependencies_v2"),
    bind<exchange_mode, Needs::Driver>(API(cuThreadExchangeStreamCaptureMode),
                                       API(cudaThreadExchangeStreamCaptureMode)),
};

}  // namespace

bool is_being_captured(const Graph& graph) {
  return std::ranges::any_of(captures(), [&](const std::weak_ptr<Capture>& capture) {
    return !capture.expired() && capture.lock()->graph.get() == &graph;
  });
}

void forbid_while_capturing() {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (const std::weak_ptr<Capture>& known : captures()) {
    const std::shared_ptr<Capture> capture = known.lock();
    if (capture == nullptr || capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
    const bool binds_all = capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                           thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (binds_all || capture->thread == std::this_thread::get_id())
      capture->spoil(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
}

}  // namespace warpglass::api
