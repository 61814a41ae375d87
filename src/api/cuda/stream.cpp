#include "api/cuda/stream.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/cuda/memory/pool.h"
#include "api/entry/binding.h"
#include "api/nccl/open_groups.h"

namespace warpglass::api {
namespace {

using Owner = LaunchAttributes::Owner;

bool is_blocking(const Stream& stream) { return stream.flags != CU_STREAM_NON_BLOCKING; }

Stream* add_stream(Context& context, unsigned flags) {
  return Streams::add(context.streams.emplace_back(
      std::make_shared<Stream>(Stream{.context = &context, .flags = flags})));
}

Stream& legacy_stream() { return legacy_stream_of(current_context()); }

Stream& per_thread_stream() {
  // Never destroyed, since a thread's other variables may use the API as they are.
  thread_local auto& by_legacy_stream = *new std::map<uint64_t, Stream*>;
  Stream*& stream = by_legacy_stream[legacy_stream().queue.id];
  if (stream == nullptr) stream = add_stream(current_context(), 0);
  return *stream;
}

/// What work that is now put in the stream would wait for, and a wait for the stream too.
std::vector<device::TaskRef> last_tasks_for(const Stream& stream) {
  if (!stream.is_legacy()) return {stream.queue.last};
  if (Capture* capture = stream.implicit_capture())
    capture->spoil(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  std::vector<device::TaskRef> tasks;
  for (const auto& other : stream.context->streams) {
    if (is_blocking(*other)) tasks.push_back(other->queue.last);
  }
  return tasks;
}

void create_with_priority(Stream** stream, unsigned flags, int priority) {
  require(stream != nullptr && flags <= CU_STREAM_NON_BLOCKING);
  *stream = add_stream(*legacy_stream().context, flags);
  (*stream)->attributes.set_priority(priority);
}

void create_with_flags(Stream** stream, unsigned flags) { create_with_priority(stream, flags, 0); }
void create(Stream** stream) { create_with_flags(stream, 0); }

void destroy(Stream* handle) {
  require_no_known_fault();
  Stream& stream = Streams::get(handle);
  if (const auto capture = std::exchange(stream.capture, nullptr);
      capture && capture->origin == handle)
    capture->is_invalidated = true;
  stream.is_destroyed = true;
  Streams::remove(handle);
  std::erase_if(stream.context->streams, [](const std::shared_ptr<Stream>& each) {
    return each->is_destroyed && is_done(each->queue.last);
  });
}

void get_priority_range(int* least, int* greatest) {
  set_if_wanted(least, 0);
  set_if_wanted(greatest, kGreatestPriority);
}

void get_priority(Stream* stream, int* priority) {
  at(priority) = stream_of(stream).attributes.priority();
}

void get_flags(Stream* stream, unsigned* flags) { at(flags) = stream_of(stream).flags; }
void get_id(Stream* stream, uint64_t* id) { at(id) = stream_of(stream).queue.id + 1; }

void get_device(Stream* stream, int* ordinal) {
  at(ordinal) = ordinal_of_device(stream_of(stream).queue.device);
}

void get_context(Stream* stream, Context** context) { at(context) = stream_of(stream).context; }

void get_contexts(Stream* stream, Context** context, void** green_context) {
  if (context != nullptr) get_context(stream, context);
  set_if_wanted(green_context, nullptr);
}

void get_attribute(Stream* stream, int attribute, CUlaunchAttributeValue* value) {
  at(value) = stream_of(stream).attributes.get(Owner::Stream, attribute);
}

void set_attribute(Stream* stream, int attribute, const CUlaunchAttributeValue* value) {
  stream_of(stream).attributes.set(Owner::Stream, attribute, at(value));
}

void copy_attributes(Stream* to, Stream* from) {
  stream_of(to).attributes = stream_of(from).attributes;
}

Stream& awaitable_stream(Stream* handle) {
  Stream& stream = stream_of(handle);
  stream.forbid_capture();
  if (stream.implicit_capture() == nullptr) forbid_while_capturing();
  return stream;
}

void synchronise_stream(Stream* handle) {
  Stream& stream = awaitable_stream(handle);
  nccl::warn_of_open_group(&stream);
  stream.synchronise();
  release_unused_pool_memory();
}

void query(Stream* handle) {
  Stream& stream = awaitable_stream(handle);
  require(std::ranges::all_of(last_tasks_for(stream), device::is_done), CUDA_ERROR_NOT_READY);
  stream.synchronise();
}

void launch_host_function(Stream* stream, CUhostFn function, void* data) {
  require(function != nullptr);
  enqueue(stream_of(stream), HostOperation{function, data});
}

void add_callback(CUstream handle, CUstreamCallback callback, void* data, unsigned flags) {
  require(callback != nullptr && flags == 0);
  Stream& stream = stream_of(handle);
  stream.forbid_capture();
  call_program(
      stream.ordered_queue(),
      [=, device = stream.queue.device] {
        callback(handle, static_cast<CUresult>(fault_status(device)), data);
      },
      reinterpret_cast<const void*>(callback));
}

const Bindings kBindings{
    bind<create>(API(cudaStreamCreate)),
    bind<create_with_flags>(API(cuStreamCreate), API(cudaStreamCreateWithFlags)),
    bind<create_with_priority>(API(cuStreamCreateWithPriority), API(cudaStreamCreateWithPriority)),
    bind<destroy, Needs::Driver>(API(cuStreamDestroy), API(cudaStreamDestroy), "cuStreamDestroy"),
    bind<get_priority_range>(API(cuCtxGetStreamPriorityRange),
                             API(cudaDeviceGetStreamPriorityRange)),
    bind<get_priority>(API(cuStreamGetPriority), API(cudaStreamGetPriority)),
    bind<get_flags>(API(cuStreamGetFlags), API(cudaStreamGetFlags)),
    bind<get_id>(API(cuStreamGetId), API(cudaStreamGetId)),
    bind<get_device>(API(cuStreamGetDevice), API(cudaStreamGetDevice)),
    bind<get_context, Needs::Driver>(API(cuStreamGetCtx)),
    bind<get_contexts, Needs::Driver>("cuStreamGetCtx_v2"),
    bind<get_attribute>(API(cuStreamGetAttribute), API(cudaStreamGetAttribute)),
    bind<set_attribute>(API(cuStreamSetAttribute), API(cudaStreamSetAttribute)),
    bind<copy_attributes>(API(cuStreamCopyAttributes), API(cudaStreamCopyAttributes)),
    bind<synchronise_stream>(API(cuStreamSynchronize), API(cudaStreamSynchronize)),
    bind<query>(API(cuStreamQuery), API(cudaStreamQuery)),
    bind<launch_host_function>(API(cuLaunchHostFunc), API(cudaLaunchHostFunc)),
    bind<add_callback>(API(cuStreamAddCallback), API(cudaStreamAddCallback)),
};

}  // namespace

void Capture::spoil(int status) {
  is_invalidated = true;
  refuse(status);
}

void Frontier::add(Node* node, CUgraphEdgeData edge) {
  if (std::ranges::count(nodes, node) > 0) return;
  nodes.push_back(node);
  edges.push_back(edge);
}

void Frontier::remove(const Node* node) {
  const auto found = std::ranges::find(nodes, node);
  if (found == nodes.end()) return;
  edges.erase(edges.begin() + (found - nodes.begin()));
  nodes.erase(found);
}

Stream& stream_of(const void* handle) {
  if (handle == nullptr)
    handle = current_call().per_thread_stream ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  if (handle == CU_STREAM_LEGACY) return legacy_stream();
  return handle == CU_STREAM_PER_THREAD ? per_thread_stream() : Streams::get(handle);
}

Stream& legacy_stream_of(Context& context) {
  return context.streams.empty() ? *add_stream(context, 0) : *context.streams.front();
}

void require_stream_on(unsigned device, const Stream& stream, const char* what) {
  if (stream.queue.device == device) return;
  refuse(CUDA_ERROR_INVALID_HANDLE,
         fmt::format("{} is on device {}, and cannot be put in a stream of device {}", what, device,
                     stream.queue.device));
}

Capture* Stream::implicit_capture() const {
  if (!is_legacy()) return nullptr;
  for (const auto& other : context->streams) {
    if (other->capture != nullptr && is_blocking(*other)) return other->capture.get();
  }
  return nullptr;
}

device::Stream& Stream::ordered_queue() {
  if (is_legacy()) {
    queue.awaited = last_tasks_for(*this);
  } else if (is_blocking(*this)) {
    queue.awaited.push_back(context->streams.front()->queue.last);
  }
  return queue;
}

void Stream::synchronise() {
  forbid_capture();
  // The wait is the host's alone: work that other threads submit meanwhile does not follow it.
  device::Stream host{.awaited = last_tasks_for(*this)};
  api::synchronise(the_device().mark(host), queue.device);
}

void Stream::follow(Stream& other) {
  const std::vector<device::TaskRef> tasks = last_tasks_for(other);
  std::ranges::copy(tasks, std::back_inserter(ordered_queue().awaited));
  the_device().mark(queue);
}

void Stream::forbid_capture() const {
  if (capture != nullptr) capture->spoil(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

std::vector<device::TaskRef> last_tasks_of(const Context& context) {
  std::vector<device::TaskRef> tasks;
  tasks.reserve(context.streams.size());
  for (const auto& stream : context.streams) tasks.push_back(stream->queue.last);
  return tasks;
}

void destroy_streams_of(Context& context) {
  for (const auto& stream : std::exchange(context.streams, {})) Streams::all().erase(stream.get());
}

}  // namespace warpglass::api
