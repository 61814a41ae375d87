#include "api/cuda/memory/pool.h"
#include "api/cuda/shared_event.h"
#include "api/cuda/stream.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

constexpr double kNanosecondsPerMillisecond = 1e6;

void create_with_flags(Event** event, unsigned flags) {
  require(flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS));
  require((flags & CU_EVENT_INTERPROCESS) == 0 || (flags & CU_EVENT_DISABLE_TIMING) != 0);
  at(event) = Events::create(flags);
}

void create(Event** event) { create_with_flags(event, 0); }

void destroy(Event* event) {
  require_no_known_fault();
  Events::remove(event);
}

/// The one flag of a record or a wait says that it is to become a node of the graph being captured.
bool is_external(const Stream& stream, unsigned flags) {
  static_assert(int{CU_EVENT_RECORD_EXTERNAL} == int{CU_EVENT_WAIT_EXTERNAL});
  require(flags <= CU_EVENT_RECORD_EXTERNAL);
  require(flags == 0 || stream.capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  return flags != 0;
}

void record_with_flags(Event* event, Stream* stream, unsigned flags) {
  record_event(event, stream_of(stream), flags);
}

void record(Event* event, Stream* stream) { record_with_flags(event, stream, 0); }

/// Null if the event was not recorded in a capture. Once that has ended, the event means nothing.
std::shared_ptr<Capture> capture_of(const Event& event) {
  std::shared_ptr<Capture> capture = event.capture.lock();
  require(capture != nullptr || !event.is_captured);
  return capture;
}

void make_stream_wait(Stream* stream_handle, Event* handle, unsigned flags) {
  const auto event = Events::share(handle);
  Stream& stream = stream_of(stream_handle);
  if (is_external(stream, flags)) return enqueue(stream, WaitOperation{event});
  const auto capture = capture_of(*event);
  if (capture == nullptr) {
    if (stream.capture == nullptr) return enqueue(stream, WaitOperation{event});
    if (event->task != nullptr) stream.capture->spoil(CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    return;
  }
  if (stream.is_legacy()) capture->spoil(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (stream.capture != nullptr && stream.capture != capture) {
    stream.capture->is_invalidated = true;
    capture->spoil(CUDA_ERROR_STREAM_CAPTURE_MERGE);
  }
  stream.capture = capture;
  for (size_t i = 0; i < event->frontier.nodes.size(); ++i)
    stream.frontier.add(event->frontier.nodes[i], event->frontier.edges[i]);
}

device::TaskRef awaitable_task(Event* handle) {
  Event& event = Events::get(handle);
  if (const auto capture = capture_of(event)) capture->spoil(CUDA_ERROR_CAPTURED_EVENT);
  forbid_while_capturing();
  catch_up(event);
  return event.task;
}

void synchronise_event(Event* event) {
  synchronise(awaitable_task(event), Events::get(event).device);
  release_unused_pool_memory();
}

void query(Event* event) {
  require(!is_pending_elsewhere(Events::get(event)), CUDA_ERROR_NOT_READY);
  const device::TaskRef task = awaitable_task(event);
  require(is_done(task), CUDA_ERROR_NOT_READY);
  synchronise(task, event->device);
}

void get_elapsed(float* milliseconds, Event* first, Event* second) {
  require(milliseconds != nullptr, status_for(CUDA_ERROR_INVALID_HANDLE, cudaErrorInvalidValue));
  for (Event* handle : {first, second}) {
    const Event& event = Events::get(handle);
    require(capture_of(event) == nullptr, CUDA_ERROR_CAPTURED_EVENT);
    require(event.task != nullptr && (event.flags & CU_EVENT_DISABLE_TIMING) == 0,
            CUDA_ERROR_INVALID_HANDLE);
  }
  require(first->device == second->device, CUDA_ERROR_INVALID_HANDLE);
  require(first->task->is_done && second->task->is_done, CUDA_ERROR_NOT_READY);
  const Nanoseconds elapsed = the_device().elapsed(*first->task, *second->task);
  *milliseconds = static_cast<float>(elapsed.count() / kNanosecondsPerMillisecond);
}

const Bindings kBindings{
    bind<create>(API(cudaEventCreate)),
    bind<create_with_flags>(API(cuEventCreate), API(cudaEventCreateWithFlags)),
    bind<destroy, Needs::Driver>(API(cuEventDestroy), API(cudaEventDestroy), "cuEventDestroy"),
    bind<record>(API(cuEventRecord), API(cudaEventRecord)),
    bind<record_with_flags>(API(cuEventRecordWithFlags), API(cudaEventRecordWithFlags)),
    bind<make_stream_wait>(API(cuStreamWaitEvent), API(cudaStreamWaitEvent)),
    bind<synchronise_event>(API(cuEventSynchronize), API(cudaEventSynchronize)),
    bind<query>(API(cuEventQuery), API(cudaEventQuery)),
    bind<get_elapsed>(API(cuEventElapsedTime), API(cudaEventElapsedTime), "cuEventElapsedTime",
                      "cudaEventElapsedTime_v2"),
};

}  // namespace

void record_event(Event* handle, Stream& stream, unsigned flags) {
  const auto event = Events::share(handle);
  require_stream_on(event->device, stream, "an event");
  require(event->context == stream.context->id, CUDA_ERROR_INVALID_HANDLE);
  if (is_external(stream, flags) || stream.capture == nullptr)
    return enqueue(stream, RecordOperation{event});
  require(!stream.capture->is_invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  event->is_captured = true;
  event->capture = stream.capture;
  event->frontier = stream.frontier;
}

}  // namespace warpglass::api
