// Command queues and events.

#include "api/opencl/queue.h"

#include <algorithm>
#include <condition_variable>
#include <list>
#include <utility>

#include "api/opencl/entry.h"
#include "api/system.h"

namespace warpglass::api::opencl {
namespace {

using Events = std::vector<std::shared_ptr<Event>>;

struct Pending {
  std::shared_ptr<Event> event;
  Command command;
  Events awaited;
  Events earlier;  ///< In its queue. Unlike the awaited ones, they may fail without stopping it.
};

struct Commands {
  std::list<Pending> held;
  std::list<Pending> running;
  std::condition_variable released;
};

Commands& commands() {
  static Commands& all = *new Commands;
  return all;
}

Nanoseconds now() {
  return api::the_device().is_timed() ? the_system().tasks().host_time() : device::real_time();
}
Nanoseconds end_of(const device::Task& task) {
  return api::the_device().is_timed() ? task.end : task.real_end;
}

void add_callback(Event& event, std::function<void(cl_int)> callback) {
  if (event.is_held) {
    event.callbacks.push_back(std::move(callback));
  } else if (device::is_done(event.end)) {
    call_after_return(
        [callback = std::move(callback), status = event.status()] { callback(status); });
  } else {
    device::Stream own = api::the_device().make_stream();
    own.awaited = {event.end};
    api::the_device().call_host(own, [callback = std::move(callback)] { callback(CL_COMPLETE); });
  }
}

void release(Event& event) {
  event.is_held = false;
  for (auto& callback : std::exchange(event.callbacks, {}))
    add_callback(event, std::move(callback));
  commands().released.notify_all();
}

bool is_ready(const Pending& pending) {
  const auto is_held = [](const std::shared_ptr<Event>& event) { return event->is_held; };
  return std::ranges::none_of(pending.awaited, is_held) &&
         std::ranges::none_of(pending.earlier, is_held);
}

void submit(Pending pending) {
  Event& event = *pending.event;
  Queue& queue = *event.queue;
  const bool awaits_all = is_among(event.type, cl_command_type{CL_COMMAND_MARKER},
                                   cl_command_type{CL_COMMAND_BARRIER}) &&
                          pending.awaited.empty();
  std::optional<device::Stream> own;
  if ((queue.flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0 && !awaits_all &&
      api::the_device().is_checked()) {
    own = device_of(queue.stream).make_stream();
    own->awaited = {queue.last_barrier};
  }
  device::Stream& stream = own ? *own : queue.stream;
  for (const auto& awaited : std::exchange(pending.awaited, {})) {
    if (awaited->error != CL_SUCCESS) event.error = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    stream.awaited.push_back(awaited->end);
  }
  pending.earlier.clear();
  event.begin = api::the_device().mark(stream);
  if (event.error == CL_SUCCESS && pending.command.submit) pending.command.submit(stream);
  event.end = stream.last;
  if (event.type == CL_COMMAND_BARRIER) queue.last_barrier = event.end;
  if (own) {
    queue.stream.awaited.push_back(event.end);
    api::the_device().mark(queue.stream);
  }
  release(event);
  commands().running.push_back(std::move(pending));
}

/// The mutex is released while a command runs, so the list is searched afresh each time.
void submit_ready_commands() {
  std::list<Pending>& held = commands().held;
  for (auto ready = std::ranges::find_if(held, is_ready); ready != held.end();
       ready = std::ranges::find_if(held, is_ready)) {
    Pending pending = std::move(*ready);
    held.erase(ready);
    submit(std::move(pending));
  }
}

void wait_for(const std::shared_ptr<Event>& event) {
  std::unique_lock lock(the_system().mutex(), std::adopt_lock);
  commands().released.wait(lock, [&] { return !event->is_held; });
  lock.release();
  api::the_device().synchronise(event->end);
}

void check_for_fault(const Context& context) {
  for (cl_device_id device : context.devices)
    require(!device_at(index_of(device)).fault(), CL_OUT_OF_RESOURCES);
}

Events held_in(const Queue& queue) {
  Events events;
  for (const Pending& pending : commands().held) {
    if (pending.event->queue.get() == &queue) events.push_back(pending.event);
  }
  return events;
}

cl_command_queue make_queue(cl_context context, cl_device_id device,
                            cl_command_queue_properties flags,
                            std::vector<cl_queue_properties> properties) {
  const auto queue = std::make_shared<Queue>();
  queue->context = Context::of(context).share();
  require(std::ranges::count(queue->context->devices, device) > 0, CL_INVALID_DEVICE);
  queue->device_handle = device;
  queue->stream = device_at(index_of(device)).make_stream();
  require(flags < 2 * CL_QUEUE_ON_DEVICE_DEFAULT);
  require(flags < CL_QUEUE_ON_DEVICE, CL_INVALID_QUEUE_PROPERTIES);
  queue->flags = flags;
  queue->properties = std::move(properties);
  return queue->publish();
}

cl_command_queue create_queue(cl_context context, cl_device_id device,
                              cl_command_queue_properties flags) {
  require(flags < CL_QUEUE_ON_DEVICE);
  return make_queue(context, device, flags, {});
}

cl_command_queue create_queue_with_properties(cl_context context, cl_device_id device,
                                              const cl_queue_properties* list) {
  cl_command_queue_properties flags = 0;
  auto properties = read_properties(list, CL_INVALID_VALUE,
                                    [&](cl_queue_properties name, cl_queue_properties value) {
                                      flags = value;
                                      return name == CL_QUEUE_PROPERTIES;
                                    });
  return make_queue(context, device, flags, std::move(properties));
}

Info queue_info(cl_command_queue handle, cl_command_queue_info name) {
  const Queue& queue = Queue::of(handle);
  switch (name) {
    case CL_QUEUE_CONTEXT: return queue.context->handle();
    case CL_QUEUE_DEVICE: return queue.device_handle;
    case CL_QUEUE_REFERENCE_COUNT: return queue.references();
    case CL_QUEUE_PROPERTIES: return queue.flags;
    case CL_QUEUE_PROPERTIES_ARRAY: return queue.properties;
    case CL_QUEUE_DEVICE_DEFAULT: return cl_command_queue{};
    case CL_QUEUE_SIZE: throw Failure{CL_INVALID_COMMAND_QUEUE};
    default: unknown_query();
  }
}

void flush(cl_command_queue handle) { Queue::of(handle); }

void finish(cl_command_queue handle) {
  const std::shared_ptr<Queue> queue = Queue::of(handle).share();
  for (const auto& event : held_in(*queue)) wait_for(event);
  api::the_device().synchronise(queue->stream.last);
  check_for_fault(*queue->context);
}

Events events_in(cl_uint count, const cl_event* list, cl_int status) {
  Events events;
  for (cl_uint i = 0; i < count; ++i) events.push_back(Event::of(list[i], status).share());
  return events;
}

void wait_for_events(cl_uint count, const cl_event* list) {
  require(count > 0 && list != nullptr);
  const Events events = events_in(count, list, CL_INVALID_EVENT);
  for (const auto& event : events)
    require(event->context == events[0]->context, CL_INVALID_CONTEXT);
  for (const auto& event : events) wait_for(event);
  for (const auto& event : events)
    require(event->status() == CL_COMPLETE, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
}

Info event_info(cl_event handle, cl_event_info name) {
  const Event& event = Event::of(handle);
  switch (name) {
    case CL_EVENT_COMMAND_QUEUE: return event.queue ? event.queue->handle() : nullptr;
    case CL_EVENT_CONTEXT: return event.context->handle();
    case CL_EVENT_COMMAND_TYPE: return event.type;
    case CL_EVENT_COMMAND_EXECUTION_STATUS:
      // Polling until a command is complete orders it before later ones, as waiting does.
      if (event.status() == CL_COMPLETE) api::the_device().synchronise(event.end);
      return event.status();
    case CL_EVENT_REFERENCE_COUNT: return event.references();
    default: unknown_query();
  }
}

Info profiling_info(cl_event handle, cl_profiling_info name) {
  const Event& event = Event::of(handle);
  require(event.queue && (event.queue->flags & CL_QUEUE_PROFILING_ENABLE) != 0 &&
              event.status() == CL_COMPLETE,
          CL_PROFILING_INFO_NOT_AVAILABLE);
  require(name >= CL_PROFILING_COMMAND_QUEUED && name <= CL_PROFILING_COMMAND_COMPLETE);
  const Nanoseconds time =
      name <= CL_PROFILING_COMMAND_SUBMIT
          ? event.queued
          : end_of(name == CL_PROFILING_COMMAND_START ? *event.begin : *event.end);
  return static_cast<cl_ulong>(time.count());
}

cl_event create_user_event(cl_context context) {
  const auto event = std::make_shared<Event>();
  event->context = Context::of(context).share();
  return event->publish();
}

void set_user_event_status(cl_event handle, cl_int status) {
  Event& event = Event::of(handle);
  require(!event.queue, CL_INVALID_EVENT);
  require(status <= CL_COMPLETE);
  require(event.is_held, CL_INVALID_OPERATION);
  event.error = status;
  release(event);
  submit_ready_commands();
}

void set_event_callback(cl_event handle, cl_int stage, void (*callback)(cl_event, cl_int, void*),
                        void* data) {
  Event& event = Event::of(handle);
  require(callback != nullptr && stage >= CL_COMPLETE && stage <= CL_SUBMITTED);
  // The program may use the event from its callback, even if it has released it by then.
  event.retain();
  add_callback(event, [=](cl_int status) {
    callback(handle, status < 0 ? status : stage, data);
    entry<Event::release_handle>(handle);
  });
}

template <cl_command_type kType>
void enqueue_marker_after(cl_command_queue queue, cl_uint count, const cl_event* list,
                          cl_event* event) {
  enqueue(Queue::of(queue), {kType}, {count, list, event});
}

void enqueue_marker(cl_command_queue queue, cl_event* event) {
  Queue::of(queue);
  require(event != nullptr);
  enqueue_marker_after<CL_COMMAND_MARKER>(queue, 0, nullptr, event);
}

void enqueue_barrier(cl_command_queue queue) {
  enqueue_marker_after<CL_COMMAND_BARRIER>(queue, 0, nullptr, nullptr);
}

void enqueue_wait(cl_command_queue queue, cl_uint count, const cl_event* list) {
  require(count > 0 && list != nullptr);
  events_in(count, list, CL_INVALID_EVENT);
  enqueue_marker_after<CL_COMMAND_BARRIER>(queue, count, list, nullptr);
}

}  // namespace

cl_int Event::status() const {
  if (is_held) return queue ? CL_QUEUED : CL_SUBMITTED;
  if (error != CL_SUCCESS) return error;
  if (!device::is_done(end)) return device::is_done(begin) ? CL_RUNNING : CL_SUBMITTED;
  return queue && device_of(queue->stream).fault() ? CL_OUT_OF_RESOURCES : CL_COMPLETE;
}

void enqueue(Queue& queue, Command command, Dependencies dependencies) {
  require((dependencies.count == 0) == (dependencies.list == nullptr), CL_INVALID_EVENT_WAIT_LIST);
  const auto event = std::make_shared<Event>();
  Pending pending{event, std::move(command),
                  events_in(dependencies.count, dependencies.list, CL_INVALID_EVENT_WAIT_LIST)};
  for (const auto& awaited : pending.awaited)
    require(awaited->context == queue.context, CL_INVALID_CONTEXT);
  event->context = queue.context;
  event->queue = queue.share();
  event->type = pending.command.type;
  event->queued = now();

  const bool is_fence = event->type == CL_COMMAND_MARKER || event->type == CL_COMMAND_BARRIER;
  if (is_fence && dependencies.count == 0) pending.earlier = held_in(queue);
  if (const auto blocker = queue.blocker.lock()) pending.earlier.push_back(blocker);
  if ((queue.flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0 ||
      event->type == CL_COMMAND_BARRIER)
    queue.blocker = event;

  const bool blocks = pending.command.blocks;
  commands().held.push_back(std::move(pending));
  submit_ready_commands();
  if (blocks) {
    wait_for(event);
    require(event->error == CL_SUCCESS, event->error);
    check_for_fault(*queue.context);
  }
  if (dependencies.event != nullptr) *dependencies.event = event->publish();
}

void retire_finished_commands() {
  std::list<Pending>& running = commands().running;
  while (!running.empty() && device::is_done(running.front().event->end)) running.pop_front();
}

void add_queue_entries(cl_icd_dispatch& table) {
  table.clCreateCommandQueue = entry<create_queue>;
  table.clCreateCommandQueueWithProperties = entry<create_queue_with_properties>;
  table.clRetainCommandQueue = entry<Queue::retain_handle>;
  table.clReleaseCommandQueue = entry<Queue::release_handle>;
  table.clGetCommandQueueInfo = entry<queue_info>;
  table.clFlush = entry<flush>;
  table.clFinish = entry<finish>;
  table.clWaitForEvents = entry<wait_for_events>;
  table.clGetEventInfo = entry<event_info>;
  table.clGetEventProfilingInfo = entry<profiling_info>;
  table.clRetainEvent = entry<Event::retain_handle>;
  table.clReleaseEvent = entry<Event::release_handle>;
  table.clCreateUserEvent = entry<create_user_event>;
  table.clSetUserEventStatus = entry<set_user_event_status>;
  table.clSetEventCallback = entry<set_event_callback>;
  table.clEnqueueMarker = entry<enqueue_marker>;
  table.clEnqueueBarrier = entry<enqueue_barrier>;
  table.clEnqueueWaitForEvents = entry<enqueue_wait>;
  table.clEnqueueMarkerWithWaitList = entry<enqueue_marker_after<CL_COMMAND_MARKER>>;
  table.clEnqueueBarrierWithWaitList = entry<enqueue_marker_after<CL_COMMAND_BARRIER>>;
}

}  // namespace warpglass::api::opencl
