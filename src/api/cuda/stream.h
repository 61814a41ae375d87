#pragma once

#include <thread>

#include "api/cuda/operation.h"

namespace warpglass::api {

struct Node;

/// One run of stream capture, which events may spread over several streams.
struct Capture {
  std::shared_ptr<Graph> graph;
  uint64_t id = 0;
  const Stream* origin = nullptr;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::thread::id thread = std::this_thread::get_id();
  bool is_invalidated = false;
};

struct Stream {
  device::Stream queue = the_device().make_stream();
  unsigned flags = 0;
  int priority = 0;
  std::map<int, CUlaunchAttributeValue> attributes;

  std::shared_ptr<Capture> capture;
  std::vector<Node*> frontier;  ///< What the next captured operation depends on.

  /// The queue, once it has been told to wait as the rules of the legacy stream demand.
  device::Stream& ordered_queue();
  bool is_idle();
  void synchronise();
  /// Refuses a call that cannot be captured, and spoils the capture as CUDA does.
  void forbid_capture() const;
};

struct Event {
  unsigned flags = 0;
  device::TaskRef task;  ///< Null until it is recorded.

  std::weak_ptr<Capture> capture;  ///< If it was last recorded during one,
  std::vector<Node*> frontier;     ///< and what it stands for there.
};

using Streams = Registry<Stream>;
using Events = Registry<Event>;

/// The stream of a handle, which may be one of the default streams'.
Stream& stream_of(const void* handle);

/// For calls that wait for the whole device or change its memory, which a capture cannot hold.
void forbid_while_capturing();

}  // namespace warpglass::api
