#pragma once

#include <thread>

#include "api/cuda/operation.h"

namespace warpglass::api {

struct Node;
struct SharedEvent;

/// One run of stream capture, which events may spread over several streams.
struct Capture {
  std::shared_ptr<Graph> graph;
  uint64_t id = 0;
  const Stream* origin = nullptr;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::thread::id thread = std::this_thread::get_id();
  bool is_invalidated = false;

  /// Refuses a call, and spoils the capture as CUDA does.
  [[noreturn]] void spoil(int status);
};

/// What the next captured operation is to depend on.
struct Frontier {
  std::vector<Node*> nodes;
  std::vector<CUgraphEdgeData> edges;  ///< One for each node.

  /// Does nothing if the node is there already.
  void add(Node* node, CUgraphEdgeData edge = {});
  void remove(const Node* node);
};

struct Stream {
  Context* context = &current_context();
  device::Stream queue = device_at(context->device).make_stream();
  unsigned flags = 0;
  LaunchAttributes attributes;
  bool is_destroyed = false;

  std::shared_ptr<Capture> capture;
  Frontier frontier;

  bool is_legacy() const { return this == context->streams.front().get(); }
  /// The queue, once it has been told to wait as the rules of the legacy stream demand.
  device::Stream& ordered_queue();
  void synchronise();
  /// Makes it wait for all that work in the other would wait for.
  void follow(Stream& other);
  /// Refuses a call that cannot be captured.
  void forbid_capture() const;
  /// If this is the legacy stream, a capture in a stream that it would have to wait for; else null.
  Capture* implicit_capture() const;
};

struct Event {
  unsigned flags = 0;
  uint64_t context = current_context().id;
  unsigned device = current_context().device;
  device::TaskRef task;                 ///< Null until it is recorded.
  std::shared_ptr<SharedEvent> shared;  ///< If other processes may hold it.

  bool is_captured = false;        ///< Whether it was last recorded during a capture,
  std::weak_ptr<Capture> capture;  ///< that capture, until it ends,
  Frontier frontier;               ///< and what the event stands for there.
};

using Streams = Registry<Stream>;
using Events = Registry<Event>;

/// The stream of a handle, which may be one of the default streams'.
Stream& stream_of(const void* handle);
Stream& legacy_stream_of(Context& context);

/// Refuses, and tells the user why, unless the stream is on the device of `what`.
void require_stream_on(unsigned device, const Stream& stream, const char* what);

void record_event(Event* event, Stream& stream, unsigned flags);

/// The tasks that all the work of a context ends with.
std::vector<device::TaskRef> last_tasks_of(const Context& context);
void destroy_streams_of(Context& context);

/// For calls that wait for the device or change its memory. The modes of the captures that are
/// under way decide whether they are refused.
void forbid_while_capturing();

}  // namespace warpglass::api
