#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS
#include <CL/cl_icd.h>

#include <functional>
#include <memory>
#include <vector>

// OpenCL's objects and their handles. All of this is guarded by the device's mutex.

namespace warpglass::api::opencl {

/// Thrown to make the API call return this status.
struct Failure {
  cl_int status;
};

inline void require(bool holds, cl_int status = CL_INVALID_VALUE) {
  if (!holds) throw Failure{status};
}

const cl_icd_dispatch& dispatch_table();

/// Calls a function of the program's once the API call has let go of the mutex.
void call_after_return(std::function<void()> callback);

/// What a handle points to. The loader finds our functions through its first word.
struct Handle {
  const cl_icd_dispatch* dispatch = &dispatch_table();
};

/// It lives while the program or another object refers to it.
class Object : public std::enable_shared_from_this<Object> {
 public:
  Object();
  virtual ~Object();
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  /// Null if it is no live object's handle.
  static Object* find(const void* handle);

  void retain();
  /// False if the program held no reference.
  bool release();
  cl_uint references() const { return references_; }

  /// Run in reverse order when it is destroyed.
  std::vector<std::function<void()>> destructor_callbacks;

 protected:
  Handle handle_;

 private:
  cl_uint references_ = 0;
  std::shared_ptr<Object> self_;
};

/// `kInvalid` is the status for a handle that is not of this kind.
template <class Self, class ApiHandle, cl_int kInvalid>
class Kind : public Object {
  friend Self;
  Kind() = default;

 public:
  static Self& of(const void* handle, cl_int status = kInvalid) {
    auto* const object = dynamic_cast<Self*>(find(handle));
    require(object != nullptr, status);
    return *object;
  }

  ApiHandle handle() { return reinterpret_cast<ApiHandle>(&handle_); }
  std::shared_ptr<Self> share() { return std::static_pointer_cast<Self>(shared_from_this()); }
  /// Gives the program a reference.
  ApiHandle publish() {
    retain();
    return handle();
  }

  static void retain_handle(ApiHandle handle) { of(handle).retain(); }
  static void release_handle(ApiHandle handle) { require(of(handle).release(), kInvalid); }
};

cl_platform_id the_platform();
/// Those that CUDA_VISIBLE_DEVICES leaves.
const std::vector<cl_device_id>& all_devices();
/// Fails unless it is one of them.
unsigned index_of(cl_device_id device);
inline void check_device(cl_device_id device) { index_of(device); }
/// Fails unless the type is a valid one that includes a device.
std::vector<cl_device_id> devices_of_type(cl_device_type type);

struct Context : Kind<Context, cl_context, CL_INVALID_CONTEXT> {
  std::vector<cl_context_properties> properties;
  /// The first holds the context's buffers and programs, and the others have access to it.
  std::vector<cl_device_id> devices;

  unsigned home() const { return index_of(devices.front()); }
};

struct Sampler : Kind<Sampler, cl_sampler, CL_INVALID_SAMPLER> {
  std::shared_ptr<Context> context;
  cl_bool is_normalized = CL_TRUE;
  cl_addressing_mode addressing = CL_ADDRESS_CLAMP;
  cl_filter_mode filter = CL_FILTER_NEAREST;
  std::vector<cl_sampler_properties> properties;

  /// As OpenCL C writes it: the CLK_ flags together.
  uint64_t bits() const;
};

}  // namespace warpglass::api::opencl
