#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "support/units.h"

namespace warpglass::probe {

extern const char* const kArithmeticKernels;
extern const char* const kMemoryKernels;

template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;
using Buffer = Owned<cl_mem>;
using Program = Owned<cl_program>;

/// A kernel's argument: a buffer, an image or a 32-bit number.
struct Argument {
  Argument(const Buffer& buffer) : memory(buffer.get()) {}
  Argument(uint64_t value) : number(value) {}

  cl_mem memory = nullptr;
  cl_uint number = 0;
};

struct Kernel {
  Owned<cl_kernel> handle;
  size_t most_threads = 0;  ///< In a work-group; a power of two.
};

/// Every device of every platform.
std::vector<cl_device_id> all_devices();
std::string name_of(cl_device_id device);

/// An OpenCL device, and the means to time kernels on it. Failures are Errors.
class Bench {
 public:
  /// A simulated device's times have no noise, so far shorter runs will do.
  Bench(cl_device_id device, bool is_noiseless);

  template <class T>
  T info(cl_device_info name) const {
    T value{};
    clGetDeviceInfo(device_, name, sizeof value, &value, nullptr);
    return value;
  }
  bool is_noiseless() const { return is_noiseless_; }
  bool has_nvidia_driver() const;
  bool offers(std::string_view extension) const;

  /// Null if it does not compile here; `log` then says why.
  Program build(const char* source, const std::string& options, std::string* log = nullptr) const;
  Kernel kernel(const Program& program, const char* name) const;
  /// With `is_zeroed` false, its contents are whatever they are.
  Buffer buffer(Bytes size, bool is_zeroed = true) const;
  /// Of four 32-bit channels. Null if the device has no such images.
  Buffer image_of(const Buffer& buffer, Bytes size) const;
  std::vector<cl_ulong> read(const Buffer& buffer, size_t count) const;

  Nanoseconds launch(const Kernel& kernel, size_t groups, size_t threads,
                     const std::vector<Argument>& arguments) const;
  Nanoseconds upload_pinned(Bytes size) const;

  /// The least of a few tries, or the one try of a noiseless device.
  Nanoseconds best_of(const std::function<Nanoseconds()>& run) const;
  /// What one more round adds to `run(rounds)`, found from two long runs so that fixed costs
  /// cancel. A noiseless device runs `least_rounds` and twice that.
  Nanoseconds time_per_round(uint32_t least_rounds,
                             const std::function<Nanoseconds(uint32_t)>& run) const;

 private:
  cl_device_id device_;
  bool is_noiseless_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
};

}  // namespace warpglass::probe
