#include "api/cuda/stream.h"

#include <algorithm>
#include <atomic>

#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

constexpr int kGreatestPriority = -5;

Stream& legacy_stream() {
  static Stream& stream = *Streams::create();
  return stream;
}

Stream& per_thread_stream() {
  thread_local Stream* const stream = Streams::create();
  return *stream;
}

void create_with_priority(Stream** stream, unsigned flags, int priority) {
  require(flags <= CU_STREAM_NON_BLOCKING);
  legacy_stream();  // It is to be number 0.
  at(stream) = Streams::create();
  (*stream)->flags = flags;
  (*stream)->priority = std::clamp(priority, kGreatestPriority, 0);
}

void create_with_flags(Stream** stream, unsigned flags) { create_with_priority(stream, flags, 0); }
void create(Stream** stream) { create_with_flags(stream, 0); }

void destroy(Stream* handle) {
  const Stream& stream = Streams::get(handle);
  if (stream.flags != CU_STREAM_NON_BLOCKING && !is_done(stream.queue.last)) {
    legacy_stream().queue.awaited.push_back(stream.queue.last);
  }
  Streams::remove(handle);
}

void get_priority_range(int* least, int* greatest) {
  set_if_wanted(least, 0);
  set_if_wanted(greatest, kGreatestPriority);
}

void get_priority(Stream* stream, int* priority) { at(priority) = stream_of(stream).priority; }
void get_flags(Stream* stream, unsigned* flags) { at(flags) = stream_of(stream).flags; }
void get_id(Stream* stream, uint64_t* id) { at(id) = stream_of(stream).queue.id + 1; }

void get_device(Stream* stream, int* ordinal) {
  stream_of(stream);
  at(ordinal) = 0;
}

void get_context(Stream* stream, Context** context) {
  stream_of(stream);
  at(context) = &current_context();
}

void get_contexts(Stream* stream, Context** context, void** green_context) {
  if (context != nullptr) get_context(stream, context);
  set_if_wanted(green_context, nullptr);
}

void get_attribute(Stream* stream, int attribute, CUlaunchAttributeValue* value) {
  at(value) = stream_of(stream).attributes[attribute];
}

void set_attribute(Stream* stream, int attribute, const CUlaunchAttributeValue* value) {
  stream_of(stream).attributes[attribute] = at(value);
}

void copy_attributes(Stream* to, Stream* from) {
  stream_of(to).attributes = stream_of(from).attributes;
}

void synchronise_stream(Stream* stream) { stream_of(stream).synchronise(); }

void query(Stream* handle) {
  Stream& stream = stream_of(handle);
  stream.forbid_capture();
  require(stream.is_idle(), CUDA_ERROR_NOT_READY);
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
  the_device().call_host(stream.ordered_queue(), [=] {
    callback(handle, the_device().fault() ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS, data);
  });
}

template <class Word>
device::Region word_at(CUdeviceptr address) {
  device::Region region{address};
  require(region.locate(the_device().memory(), {sizeof(Word)}) && region.allocation != nullptr &&
          address % sizeof(Word) == 0);
  return region;
}

template <class Word>
void write_value(Stream* stream, CUdeviceptr address, Word value) {
  const std::string bytes(reinterpret_cast<const char*>(&value), sizeof value);
  enqueue(stream_of(stream), device::Fill{word_at<Word>(address), {sizeof value}, bytes});
}

template <class Word>
bool satisfies(Word found, Word wanted, unsigned flags) {
  switch (flags & ~unsigned{CU_STREAM_WAIT_VALUE_FLUSH}) {
    case CU_STREAM_WAIT_VALUE_EQ: return found == wanted;
    case CU_STREAM_WAIT_VALUE_AND: return (found & wanted) != 0;
    case CU_STREAM_WAIT_VALUE_NOR: return static_cast<Word>(~(found | wanted)) != 0;
    default: return static_cast<std::make_signed_t<Word>>(found - wanted) >= 0;
  }
}

template <class Word>
void wait_for_value(Stream* handle, CUdeviceptr address, Word value, unsigned flags) {
  Stream& stream = stream_of(handle);
  stream.forbid_capture();
  the_device().wait_for_value(
      stream.ordered_queue(), address, [region = word_at<Word>(address), value, flags] {
        return satisfies(std::atomic_ref(*reinterpret_cast<Word*>(region.host)).load(), value,
                         flags);
      });
}

const Bindings kBindings{
    bind<create>(API(cudaStreamCreate)),
    bind<create_with_flags>(API(cuStreamCreate), API(cudaStreamCreateWithFlags)),
    bind<create_with_priority>(API(cuStreamCreateWithPriority), API(cudaStreamCreateWithPriority)),
    bind<destroy, Needs::kDriver>(API(cuStreamDestroy), API(cudaStreamDestroy), "cuStreamDestroy"),
    bind<get_priority_range>(API(cuCtxGetStreamPriorityRange),
                             API(cudaDeviceGetStreamPriorityRange)),
    bind<get_priority>(API(cuStreamGetPriority), API(cudaStreamGetPriority)),
    bind<get_flags>(API(cuStreamGetFlags), API(cudaStreamGetFlags)),
    bind<get_id>(API(cuStreamGetId), API(cudaStreamGetId)),
    bind<get_device>(API(cuStreamGetDevice), API(cudaStreamGetDevice)),
    bind<get_context, Needs::kDriver>(API(cuStreamGetCtx)),
    bind<get_contexts, Needs::kDriver>("cuStreamGetCtx_v2"),
    bind<get_attribute>(API(cuStreamGetAttribute), API(cudaStreamGetAttribute)),
    bind<set_attribute>(API(cuStreamSetAttribute), API(cudaStreamSetAttribute)),
    bind<copy_attributes>(API(cuStreamCopyAttributes), API(cudaStreamCopyAttributes)),
    bind<synchronise_stream>(API(cuStreamSynchronize), API(cudaStreamSynchronize)),
    bind<query>(API(cuStreamQuery), API(cudaStreamQuery)),
    bind<launch_host_function>(API(cuLaunchHostFunc), API(cudaLaunchHostFunc)),
    bind<add_callback>(API(cuStreamAddCallback), API(cudaStreamAddCallback)),
    bind<write_value<uint32_t>>(API(cuStreamWriteValue32), "cuStreamWriteValue32"),
    bind<write_value<uint64_t>>(API(cuStreamWriteValue64), "cuStreamWriteValue64"),
    bind<wait_for_value<uint32_t>>(API(cuStreamWaitValue32), "cuStreamWaitValue32"),
    bind<wait_for_value<uint64_t>>(API(cuStreamWaitValue64), "cuStreamWaitValue64"),
};

}  // namespace

Stream& stream_of(const void* handle) {
  Stream& legacy = legacy_stream();
  if (handle == nullptr) return current_call().per_thread_stream ? per_thread_stream() : legacy;
  if (handle == CU_STREAM_LEGACY) return legacy;
  return handle == CU_STREAM_PER_THREAD ? per_thread_stream() : Streams::get(handle);
}

device::Stream& Stream::ordered_queue() {
  if (flags == CU_STREAM_NON_BLOCKING) return queue;
  if (this != &legacy_stream()) {
    queue.awaited.push_back(legacy_stream().queue.last);
    return queue;
  }
  for (const auto& [handle, other] : Streams::all()) {
    if (other->flags == CU_STREAM_NON_BLOCKING) continue;
    if (other->capture != nullptr) {
      other->capture->is_invalidated = true;
      refuse(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    }
    queue.awaited.push_back(other->queue.last);
  }
  return queue;
}

bool Stream::is_idle() {
  const size_t own_waits = queue.awaited.size();
  const auto& awaited = this == &legacy_stream() ? ordered_queue().awaited : queue.awaited;
  const bool idle = is_done(queue.last) && std::ranges::all_of(awaited, device::is_done);
  queue.awaited.resize(own_waits);
  return idle;
}

void Stream::synchronise() {
  forbid_capture();
  api::synchronise(the_device().mark(this == &legacy_stream() ? ordered_queue() : queue));
}

void Stream::forbid_capture() const {
  if (capture == nullptr) return;
  capture->is_invalidated = true;
  refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

}  // namespace warpglass::api
