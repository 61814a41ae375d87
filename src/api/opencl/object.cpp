#include <ranges>
#include <unordered_map>
#include <utility>

#include "api/entry/own_stack.h"
#include "api/entry/refused_work.h"
#include "api/opencl/entry.h"
#include "api/opencl/queue.h"
#include "api/system.h"
#include "check/host/api_call.h"
#include "guest/heap.h"

namespace warpglass::api::opencl {
namespace {

// Never destroyed, since programs release objects from their exit handlers.
std::unordered_map<const void*, Object*>& live_objects() {
  static auto& objects = *new std::unordered_map<const void*, Object*>;
  return objects;
}

/// Those of the API call that this thread is in.
thread_local std::vector<std::function<void()>>* pending_callbacks = nullptr;

template <class Function>
struct Refusal;

/// For the optional features that the device says it lacks. A last `cl_int*` takes the status.
template <class Result, class... Args>
struct Refusal<Result (*)(Args...)> {
  static Result call(Args... args) {
    const auto report = []<class Arg>([[maybe_unused]] Arg arg) {
      if constexpr (std::is_same_v<Arg, cl_int*>) {
        if (arg != nullptr) *arg = CL_INVALID_OPERATION;
      }
    };
    (report(args), ...);
    if constexpr (std::is_same_v<Result, cl_int>) return CL_INVALID_OPERATION;
    return Result();
  }
};

template <class... Function>
void refuse(Function&... slots) {
  ((slots = Refusal<Function>::call), ...);
}

cl_icd_dispatch make_dispatch_table() {
  cl_icd_dispatch table{};
  refuse(table.clCreateFromGLBuffer, table.clCreateFromGLTexture2D, table.clCreateFromGLTexture3D,
         table.clCreateFromGLRenderbuffer, table.clGetGLObjectInfo, table.clGetGLTextureInfo,
         table.clEnqueueAcquireGLObjects, table.clEnqueueReleaseGLObjects,
         table.clGetGLContextInfoKHR, table.clCreateFromGLTexture, table.clCreateEventFromGLsyncKHR,
         table.clCreateFromEGLImageKHR, table.clEnqueueAcquireEGLObjectsKHR,
         table.clEnqueueReleaseEGLObjectsKHR, table.clCreateEventFromEGLSyncKHR,
         table.clCreateSubDevicesEXT, table.clRetainDeviceEXT, table.clReleaseDeviceEXT,
         table.clSetCommandQueueProperty, table.clEnqueueNativeKernel, table.clCreatePipe,
         table.clGetPipeInfo, table.clSVMAlloc, table.clSVMFree, table.clEnqueueSVMFree,
         table.clEnqueueSVMMemcpy, table.clEnqueueSVMMemFill, table.clEnqueueSVMMap,
         table.clEnqueueSVMUnmap, table.clEnqueueSVMMigrateMem, table.clSetKernelArgSVMPointer,
         table.clSetKernelExecInfo, table.clCreateProgramWithIL,
         table.clSetProgramSpecializationConstant, table.clSetProgramReleaseCallback,
         table.clSetDefaultDeviceCommandQueue, table.clGetDeviceAndHostTimer, table.clGetHostTimer);
  for (const auto add :
       {add_platform_entries, add_context_entries, add_queue_entries, add_buffer_entries,
        add_image_entries, add_transfer_entries, add_program_entries, add_kernel_entries}) {
    add(table);
  }
  return table;
}

cl_int status_of(const std::function<void()>& body) {
  try {
    body();
    return CL_SUCCESS;
  } catch (const Failure& failure) {
    return failure.status;
  } catch (const std::bad_alloc&) {
    return CL_OUT_OF_HOST_MEMORY;
  } catch (const std::exception& error) {
    the_session().report_problem(device::Outcome::Unsupported, error.what());
    return CL_OUT_OF_RESOURCES;
  }
}

}  // namespace

const cl_icd_dispatch& dispatch_table() {
  static const cl_icd_dispatch table = make_dispatch_table();
  return table;
}

void call_after_return(std::function<void()> callback) {
  pending_callbacks->push_back(std::move(callback));
}

cl_int run_entry(const std::function<void()>& body, bool enqueues) {
  std::vector<std::function<void()>> callbacks;
  cl_int status = CL_SUCCESS;
  {
    const check::ApiCall in_progress;
    const std::lock_guard lock(the_system().mutex());
    const device::HostClock::Pause paused(the_system().clock());
    pending_callbacks = &callbacks;
    start_sharing_heap();
    call_on_own_stack([&] {
      status = status_of(body);
      if (enqueues && status != CL_SUCCESS)
        note_refused_work({"a clEnqueue call", status, fmt::format("status {}", status)});
      retire_finished_commands();
    });
  }
  for (const auto& callback : callbacks) callback();
  return status;
}

Object::Object() { live_objects()[&handle_] = this; }

Object::~Object() {
  live_objects().erase(&handle_);
  for (auto& callback : std::views::reverse(destructor_callbacks))
    call_after_return(std::move(callback));
}

Object* Object::find(const void* handle) {
  const auto found = live_objects().find(handle);
  return found != live_objects().end() ? found->second : nullptr;
}

void Object::retain() {
  if (references_++ == 0) self_ = shared_from_this();
}

bool Object::release() {
  if (references_ == 0) return false;
  const std::shared_ptr<Object> last = --references_ == 0 ? std::move(self_) : nullptr;
  return true;
}

}  // namespace warpglass::api::opencl

/// For the small library that the OpenCL loader opens.
extern "C" [[gnu::visibility("default")]] const cl_icd_dispatch* warpglass_opencl_dispatch() {
  return &warpglass::api::opencl::dispatch_table();
}
