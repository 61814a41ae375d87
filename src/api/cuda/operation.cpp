#include "api/cuda/operation.h"

#include "api/cuda/device_runtime/device_runtime.h"
#include "api/cuda/graph/graph.h"
#include "api/cuda/graph/memory.h"
#include "api/cuda/memory/buffer.h"
#include "api/cuda/memory/peak.h"
#include "api/cuda/shared_event.h"
#include "api/cuda/stream.h"
#include "api/cupti/activity.h"
#include "support/error.h"

namespace warpglass::api {
namespace {

struct Submit {
  device::Stream& queue;

  void operator()(EmptyOperation /*nothing*/) const {}
  void operator()(KernelOperation kernel) const {
    if (kernel.call.function->kernel().uses_device_runtime())
      return launch_parent(queue, std::move(kernel.call));
    device::Device& device = kernel.call.function->module().device();
    device.launch(queue, std::move(kernel.call));
  }
  void operator()(CopyOperation copy) const { device_of(queue).copy(queue, std::move(copy.copy)); }
  void operator()(device::Fill fill) const { device_of(queue).fill(queue, std::move(fill)); }
  void operator()(device::LibraryCall call) const {
    device_of(queue).call_library(queue, std::move(call));
  }
  void operator()(HostOperation host) const {
    call_program(
        queue,
        [host, device = queue.device] {
          if (fault_status(device) == CUDA_SUCCESS) host.function(host.data);
        },
        reinterpret_cast<const void*>(host.function));
  }
  void operator()(const BatchOperation& batch) const { submit_batch(queue, batch); }
  void operator()(const WaitOperation& wait) const {
    catch_up(*wait.event);
    queue.awaited.push_back(wait.event->task);
    device_of(queue).mark(queue);
  }
  void operator()(const RecordOperation& record) const {
    const device::TaskGraph::Submission submission(the_system().tasks());
    record.event->task = device_of(queue).mark(queue);
    announce_record(*record.event, queue);
    record.event->is_captured = false;
    record.event->capture.reset();
  }
  void operator()(const AllocateOperation& allocate) const {
    add_buffer(allocate.buffer);
    const exec::AllocationRef& made = allocate.buffer->allocation;
    device_of(queue).hand_over(queue, {device::Handover::Kind::Allocated,
                                       {.address = made->address, .allocation = made},
                                       {made->size}});
  }
  void operator()(FreeOperation free) const {
    const device::TaskGraph::Submission submission(the_system().tasks());
    auto buffer = take_buffer(free.address);
    if (buffer) device_of(queue).discard(queue, buffer->allocation);
    note_free(free.address, device_of(queue).mark(queue, std::move(buffer)));
  }
  void operator()(const ExchangeOperation& exchange) const { exchange.submit(queue); }
  void operator()(const ChildOperation& /*child*/) const { fail("a graph needs a plan to run"); }
  void operator()(const ConditionalOperation& /*conditional*/) const { (*this)(ChildOperation{}); }
};

void make_programmatic(Frontier& frontier) {
  for (size_t i = 0; i < frontier.nodes.size(); ++i) {
    if (!std::holds_alternative<KernelOperation>(frontier.nodes[i]->operation)) continue;
    frontier.edges[i] = {.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                         .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
  }
}

}  // namespace

void submit(device::Stream& queue, Operation operation) {
  note_memory_use();
  const auto submit_now = [&](Operation work) { std::visit(Submit{queue}, std::move(work)); };
  cupti::is_tracing() ? cupti::trace(queue, std::move(operation), submit_now)
                      : submit_now(std::move(operation));
}

void enqueue(Stream& stream, Operation operation) {
  if (stream.capture == nullptr) {
    // Another thread may destroy the stream while this one is running the work.
    const auto kept = Streams::share(&stream);
    return submit(stream.ordered_queue(), std::move(operation));
  }
  require(!stream.capture->is_invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  if (auto* call = std::get_if<device::LibraryCall>(&operation)) call->device = stream.queue.device;
  const auto* kernel = std::get_if<KernelOperation>(&operation);
  if (kernel != nullptr && kernel->call.may_start_early) make_programmatic(stream.frontier);
  Node* node = stream.capture->graph->add(std::move(operation), stream.frontier);
  stream.frontier = {};
  stream.frontier.add(node);
}

}  // namespace warpglass::api
