#include "api/cuda/operation.h"

#include "api/cuda/graph/graph.h"
#include "api/cuda/memory/buffer.h"
#include "api/cuda/stream.h"

namespace warpglass::api {
namespace {

struct Submit {
  Stream& stream;

  void operator()(EmptyOperation /*nothing*/) const {}
  void operator()(KernelOperation kernel) const {
    the_device().launch(stream.ordered_queue(), std::move(kernel.call));
  }
  void operator()(CopyOperation copy) const {
    the_device().copy(stream.ordered_queue(), std::move(copy.copy));
  }
  void operator()(device::Fill fill) const {
    the_device().fill(stream.ordered_queue(), std::move(fill));
  }
  void operator()(device::LibraryCall call) const {
    the_device().call_library(stream.ordered_queue(), std::move(call));
  }
  void operator()(HostOperation host) const {
    the_device().call_host(stream.ordered_queue(), [host] { host.function(host.data); });
  }
  void operator()(const ChildOperation& child) const { run_graph(stream, child.graph); }
  void operator()(const ConditionalOperation& conditional) const {
    run_conditional(stream, conditional);
  }
  void operator()(const WaitOperation& wait) const {
    stream.queue.awaited.push_back(wait.event->task);
    the_device().mark(stream.ordered_queue());
  }
  void operator()(const RecordOperation& record) const {
    record.event->task = the_device().mark(stream.ordered_queue());
    record.event->capture.reset();
  }
  void operator()(const AllocateOperation& allocate) const { add_buffer(allocate.buffer); }
  void operator()(FreeOperation free) const {
    auto buffer = take_buffer(free.address);
    if (buffer) the_device().discard(stream.ordered_queue(), buffer->allocation);
    the_device().mark(stream.ordered_queue(), std::move(buffer));
  }
};

}  // namespace

void enqueue(Stream& stream, Operation operation) {
  if (stream.capture == nullptr) {
    std::visit(Submit{stream}, std::move(operation));
    return;
  }
  require(!stream.capture->is_invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  stream.frontier = {stream.capture->graph->add(std::move(operation), stream.frontier)};
}

}  // namespace warpglass::api
